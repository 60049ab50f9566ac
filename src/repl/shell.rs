//! Runs statements and commands, for every mode.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::catalog::{self, Names};
use super::evaluate::{Evaluator, Place, evaluate};
use super::input::Input;
use super::journal::Journal;
use super::program::{Program, ScriptFile};
use super::signals::Signals;
use super::{commands, echo, report};
use crate::api::{Conf, SparkContext};
use crate::lang::{Console, ErrorKind, Outcome, ScriptError, Session, SourceId, Sources, Stream};
use crate::ui::{Look, Terminal, Ui};
use crate::value::Owned;
use crate::{script, ui};

/// The source name of what is typed or piped in.
pub const CONSOLE: &str = "<console>";

pub type Result<T = ()> = std::result::Result<T, ScriptError>;

/// What becomes of a statement's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Results {
    /// As at the prompt: it is shown, and bound to `resN` if it has no name.
    Echo,
    /// As in a script.
    Drop,
}

/// What the command line fixes for every session.
pub struct Settings {
    pub conf: Conf,
    pub args: Vec<String>,
    pub quiet: bool,
}

/// All that `:reset` forgets.
pub struct Workspace {
    pub session: Session,
    pub sc: SparkContext,
    pub ui: Ui,
    pub journal: Journal,
    next_result: u64,
    /// The variable that a leading `.` continues.
    last_result: Option<String>,
    /// The fields of the maps that were echoed, by variable.
    fields: BTreeMap<String, Vec<String>>,
}

pub struct Shell {
    pub workspace: Workspace,
    pub terminal: Terminal,
    pub signals: Signals,
    /// Where entries come from, if somebody can be asked for one.
    pub input: Option<Input>,
    /// What was entered, oldest first, earlier sessions' history included.
    pub entries: Vec<String>,
    /// The number of the next line entered.
    pub line: usize,
    /// Set by `:silent`.
    pub silent: bool,
    /// Set by `:time`.
    pub timed: bool,
    /// How many files are running, one inside the other.
    depth: usize,
    settings: Settings,
    sources: Sources,
    paths: HashMap<SourceId, String>,
}

/// How deeply files may load one another.
const MAX_DEPTH: usize = 32;

impl Workspace {
    fn new(settings: &Settings, terminal: &Terminal, signals: &Signals, sources: &Sources) -> Result<Self> {
        let console: Arc<dyn Console> = Arc::new(terminal.clone());
        let interrupt = &signals.interrupt;
        let sc = SparkContext::new(settings.conf.clone(), console.clone(), interrupt.clone(), sources.clone())?;
        let mut session =
            Session::new(console, interrupt.clone(), settings.conf.seed, sources.clone(), settings.conf.compile);
        script::install(&mut session, &sc);
        ui::install(&mut session, &sc, terminal);
        session.set_global("args", Owned::build(|arena| arena.collect(settings.args.iter().map(|arg| arena.str(arg)))));
        let levels = session.get("StorageLevel").map(catalog::fields_of).unwrap_or_default();
        let fields = BTreeMap::from([("StorageLevel".to_owned(), levels)]);
        let ui = Ui::attach(&sc, terminal, settings.quiet);
        Ok(Self { session, sc, ui, journal: Journal::default(), next_result: 0, last_result: None, fields })
    }

    /// Notes that `name` holds the latest result.
    fn bound(&mut self, name: &str) {
        if let Some(number) = name.strip_prefix("res").and_then(|number| number.parse::<u32>().ok()) {
            self.next_result = self.next_result.max(u64::from(number) + 1);
        }
        self.last_result = Some(name.to_owned());
    }
}

impl Shell {
    pub fn new(settings: Settings, terminal: Terminal, signals: Signals) -> Result<Self> {
        let sources = Sources::default();
        Ok(Self {
            workspace: Workspace::new(&settings, &terminal, &signals, &sources)?,
            terminal,
            signals,
            input: None,
            entries: Vec::new(),
            line: 1,
            silent: false,
            timed: false,
            depth: 0,
            settings,
            sources,
            paths: HashMap::new(),
        })
    }

    /// Starts a new session with a new context, and gives back the old one.
    pub fn start_afresh(&mut self) -> Result<Workspace> {
        let fresh = Workspace::new(&self.settings, &self.terminal, &self.signals, &self.sources)?;
        Ok(self.switch_to(fresh))
    }

    /// Goes on in `workspace`, and gives back the present one.
    pub fn switch_to(&mut self, workspace: Workspace) -> Workspace {
        let mut old = std::mem::replace(&mut self.workspace, workspace);
        self.workspace.ui.adopt_page(&mut old.ui);
        old
    }

    /// Runs what was typed or pasted.
    pub fn enter(&mut self, text: &str) -> Result {
        let program = Program::parse(text);
        let source = self.console_source(&program.code);

        self.run(&program, source, Results::Echo).map(drop)
    }

    /// Registers lines that were entered, and counts them.
    pub fn console_source(&mut self, code: &str) -> SourceId {
        let source = self.sources.add(CONSOLE, self.line, code);
        self.line += code.lines().count().max(1);
        source
    }

    /// Runs a file, if all of it is well-formed. Says whether the session's result is its final value.
    pub fn run_file(&mut self, file: &ScriptFile, results: Results) -> Result<bool> {
        let program = Program::parse(&file.text);
        self.inside_file(file, &program, |shell, source| {
            shell.workspace.session.check(source)?;
            shell.run(&program, source, results)
        })
    }

    /// Registers a file's code for `run` to run.
    pub fn inside_file<T>(
        &mut self,
        file: &ScriptFile,
        program: &Program,
        run: impl FnOnce(&mut Self, SourceId) -> Result<T>,
    ) -> Result<T> {
        if self.depth == MAX_DEPTH {
            let message = format!("files load one another more than {MAX_DEPTH} deep");
            return Err(ScriptError::new(message).help(format!("see whether {} loads itself", file.path)));
        }
        let source = self.sources.add_file(&file.name, 1, &program.code, Some(file.path.clone().into()));
        self.paths.insert(source, file.path.clone());
        self.depth += 1;
        let result = run(self, source);
        self.depth -= 1;
        result
    }

    fn run(&mut self, program: &Program, source: SourceId, results: Results) -> Result<bool> {
        let declared = self.declare_functions(program, source);
        let mut has_value = false;
        for index in 0..program.items.len() {
            let outcome = self.run_item(program, source, index, results);
            if matches!(outcome, Err(_) | Ok(Outcome::Returned)) {
                // These exist, though the run will not reach them.
                let later = declared.iter().filter(|later| **later > index);
                later.for_each(|later| self.workspace.journal.add(program.item_text(*later)));
            }
            has_value = match outcome? {
                Outcome::Returned => return Ok(true),
                outcome => matches!(outcome, Outcome::Value) && !program.items[index].is_command,
            };
        }
        self.journal_comments(program, program.items.len());
        Ok(has_value)
    }

    /// Lets `program` call its `fn`s from above their definitions. Gives the items that define new ones.
    pub fn declare_functions(&mut self, program: &Program, source: SourceId) -> Vec<usize> {
        let definitions = program.first_definitions();
        let first_other = (0..program.items.len()).find(|index| !program.item_text(*index).starts_with("fn "));
        if definitions.is_empty() || first_other.is_none() {
            return Vec::new();
        }
        let Workspace { session, journal, .. } = &mut self.workspace;
        let signatures = |session: &Session| -> Vec<(String, usize)> {
            session.functions().into_iter().map(|(name, parameters)| (name, parameters.len())).collect()
        };
        let before = signatures(session);
        session.declare_functions(source);
        let after = signatures(session);
        let parses = |session: &Session, text| session.check(self.sources.add("", 1, text)).is_ok();
        let mut new = Vec::new();
        for (signature, index) in definitions.into_iter().filter(|(signature, _)| after.contains(signature)) {
            if !before.contains(&signature) {
                new.push(index);
            } else if Some(index) > first_other && parses(session, program.item_text(index)) {
                // In the saved script this is a redefinition, which applies only from where it stands.
                journal.add(program.item_text(index));
            }
        }
        new
    }

    /// Runs one statement or command of `program`, whose code is registered as `source`.
    pub fn run_item(&mut self, program: &Program, source: SourceId, index: usize, results: Results) -> Result<Outcome> {
        if self.signals.interrupted() {
            return Err(ScriptError::interrupted());
        }
        let item = &program.items[index];
        let text = program.item_text(index);
        self.journal_comments(program, index);
        if item.is_command {
            commands::run(self, text, &Place::new(&self.sources, source, item.span.start), results)?;
            return Ok(Outcome::Value);
        }
        let started = self.timed.then(Instant::now);
        let outcome = self.statement(text, source, item.span.clone(), results)?;
        if let Some(started) = started {
            self.print_time(started)?;
        }
        Ok(outcome)
    }

    fn journal_comments(&mut self, program: &Program, index: usize) {
        let (after_previous, lines) = program.gap_before(index);
        // A block comment may start in one part and end in the other.
        self.workspace.journal.add_comments(&format!("{after_previous}\n{lines}"));
    }

    /// Evaluates the statement `text`, which stands at `span` of `source`.
    pub fn statement(&mut self, text: &str, source: SourceId, span: Range<usize>, results: Results) -> Result<Outcome> {
        let place = Place::new(&self.sources, source, span.start);
        if text.starts_with('.') && !text.starts_with("..") && !text[1..].starts_with(|c: char| c.is_ascii_digit()) {
            let Some(last) = &self.workspace.last_result else {
                let error = ScriptError::new("a leading `.` continues the last result, and there is none yet");
                return Err(error.at(place.site(text)));
            };
            let text = format!("{last}{text}");
            return self.statement(&text, place.source(&text), 0..text.len(), results);
        }
        let workspace = &mut self.workspace;
        let outcome = match evaluate(&mut workspace.session, &self.terminal, source, span)? {
            Outcome::Value | Outcome::Returned if results == Results::Echo && !workspace.session.result().is_unit() => {
                let name = format!("res{}", workspace.next_result);
                workspace.session.bind_result(&name);
                workspace.journal.add_result(&name, text);
                Outcome::Bound(vec![name])
            }
            outcome @ Outcome::Returned => outcome,
            outcome => {
                workspace.journal.add(text);
                outcome
            }
        };
        if let Outcome::Bound(names) = &outcome {
            names.iter().for_each(|name| workspace.bound(name));
        }
        workspace.ui.refresh(&Evaluator { session: &mut workspace.session, terminal: &self.terminal, place: &place });
        workspace.sc.free_unused_code();
        if self.signals.is_out_of_memory() {
            // The alarm came with the statement's last step.
            return Err(ScriptError::interrupted().at(place.site(text)));
        }
        if results == Results::Echo && !self.silent {
            self.echo(&outcome)?;
        }
        Ok(outcome)
    }

    fn echo(&mut self, outcome: &Outcome) -> Result {
        match outcome {
            Outcome::Bound(names) => names.iter().try_for_each(|name| {
                let Some(value) = self.workspace.session.get(name) else { return Ok(()) };
                self.workspace.fields.insert(name.clone(), catalog::fields_of(value));
                self.print(&echo::binding(name, value, self.look().columns))
            }),
            Outcome::Defined(signature) => self.print(&format!("defined fn {signature}")),
            Outcome::Value | Outcome::Returned => Ok(()),
        }
    }

    pub fn print_time(&self, started: Instant) -> Result {
        self.print(&format!("time: {}", ui::time(started.elapsed())))
    }

    /// The room and the colours on stdout.
    pub fn look(&self) -> Look {
        self.terminal.look(Stream::Out)
    }

    /// Prints lines on stdout at once.
    pub fn print(&self, text: &str) -> Result {
        self.terminal.print(Stream::Out, text).and_then(|()| self.terminal.flush()).map_err(write_failed)
    }

    /// Shows an error on stderr.
    pub fn report(&self, error: &ScriptError) {
        let scene = report::Scene { sources: &self.sources, paths: &self.paths, names: &self.names() };
        report::print(&self.terminal, error, Some(&scene));
    }

    /// Reports a failure so that the session can go on. Only a request to exit comes back.
    pub fn recover(&self, result: Result) -> Result {
        let result = match result.map_err(|error| self.signals.explain(error)) {
            Err(error) if matches!(error.kind, ErrorKind::Exit(_)) || self.signals.ending() => Err(error),
            Err(error) => {
                self.report(&error);
                Ok(())
            }
            Ok(()) => Ok(()),
        };
        self.signals.resume();
        result
    }

    /// What the session has defined, for completion and advice.
    pub fn names(&self) -> Names {
        let mut fields = self.workspace.fields.clone();
        // The columns of the last table belong to no variable.
        fields.insert(String::new(), self.terminal.shown_fields());
        Names::of(&self.workspace.session, self.workspace.last_result.clone(), fields)
    }
}

/// Ends the run with `status`, without a message.
pub fn exit(status: i32) -> ScriptError {
    ScriptError::of(ErrorKind::Exit(status), "exit")
}

/// A reader that has had enough, as `head` has, is no failure.
pub fn write_failed(error: io::Error) -> ScriptError {
    match error.kind() {
        io::ErrorKind::BrokenPipe => exit(0),
        _ => ScriptError::new(format!("cannot write the output: {error}")),
    }
}

//! The pages of `:help`.

use super::catalog::{self, Function, Names};
use super::commands::{self, Command};
use super::shell::Result;
use crate::lang::ScriptError;
use crate::script::Kind;
use crate::ui::{Look, Tone};

const LANGUAGE: &str = include_str!("../../assets/help-rhai.txt");
const KEYS: &[(&str, &str)] = &[
    ("Tab", "Complete a variable, method, field, command or path"),
    ("Up, Down", "Earlier entries, whole"),
    ("Ctrl-R", "Search the history"),
    ("Right", "Take the grey suggestion from the history"),
    ("Alt-Enter", "Start a new line without running the entry"),
    ("Ctrl-C", "Drop the entry, or stop the running statement"),
    ("Ctrl-D", "Leave"),
];

/// Every word that has a page.
pub fn topics() -> impl Iterator<Item = &'static str> {
    let functions = catalog::functions().iter().flat_map(|function| [function.name, function.receiver]);
    let words = ["rhai", "editing", "functions", "sc"].into_iter().chain(commands::all().map(Command::name));
    words.chain(functions).filter(|topic| !topic.is_empty())
}

/// The page about `topic`, or the overview if that is empty.
pub fn page(topic: &str, look: Look, names: &Names) -> Result<String> {
    let mut page = Page { look, lines: Vec::new() };
    match topic.trim_end_matches("()") {
        "" => page.overview(),
        "rhai" => page.lines.push(LANGUAGE.trim_end().to_owned()),
        "editing" => page.table(KEYS),
        "functions" => page.index(catalog::functions().iter().filter(|function| function.is_plain())),
        command if command.starts_with(':') => page.command(commands::find(&command[1..])?),
        topic => page.about(topic, names),
    }
    if page.lines.is_empty() {
        let name = topic.rsplit('.').next().unwrap_or(topic);
        let help = match super::advice::other_name(name).or_else(|| catalog::closest(name, topics())) {
            Some(guess) => format!("did you mean `:help {guess}`?"),
            None => "`:help RDD`, `:help string` and `:help functions` list what there is".to_owned(),
        };
        return Err(ScriptError::new(format!("there is no help on `{topic}`")).help(help));
    }
    Ok(page.lines.join("\n"))
}

struct Page {
    look: Look,
    lines: Vec<String>,
}

impl Page {
    fn overview(&mut self) {
        for (title, own) in [("The session", true), ("Seeing inside", false)] {
            self.heading(title);
            let group = commands::all().filter(|command| matches!(command, Command::Own(_)) == own);
            self.table(&group.map(Command::manual).map(|[usage, summary, _]| (usage, summary)).collect::<Vec<_>>());
        }
        self.heading("More help");
        self.table(&[
            (":help rhai", "The language on one screen, beside Scala and Python"),
            (":help RDD", "A type's methods; also sc, string, array, map, functions"),
            (":help join", "One method or command, with an example"),
            (":help editing", "The keys at the prompt"),
        ]);
    }

    /// All that goes by this name: `join`, `rdd.join`, a command, a type, or a variable's type.
    fn about(&mut self, topic: &str, names: &Names) {
        let type_of = |word: &str| {
            let mut types = catalog::functions().iter().map(|function| function.receiver);
            let named = types.find(|name| name.eq_ignore_ascii_case(catalog::family(word)));
            named.or(names.variables.get(word).map(String::as_str)).filter(|name| !name.is_empty())
        };
        let (owner, name) = topic.rsplit_once('.').map_or((None, topic), |(owner, name)| (type_of(owner), name));
        for function in catalog::named(name).filter(|function| owner.is_none_or(|owner| function.applies_to(owner))) {
            self.function(function);
        }
        if let Some(command) = commands::all().find(|command| command.name() == topic) {
            self.command(command);
        }
        if let Some(type_name) = type_of(topic) {
            self.index(catalog::methods_of(type_name));
        }
        for (name, parameters) in names.functions.iter().filter(|(name, _)| name == topic) {
            self.heading(&format!("fn {name}({})", parameters.join(", ")));
            self.text(2, "Defined in this session.");
        }
    }

    fn function(&mut self, function: &Function) {
        let owner = match function.receiver {
            "" | "any" => String::new(),
            catalog::CONTEXT => "sc.".to_owned(),
            other => format!("{other}."),
        };
        let signatures: Vec<String> =
            function.signatures.iter().map(|signature| format!("{owner}{signature}")).collect();
        self.heading(&signatures.join("\n"));
        match function.kind {
            None | Some(Kind::Other) => self.text(2, function.summary),
            Some(kind) => self.text(2, &format!("{} It is {}.", function.summary, kind.describe())),
        }
        if !function.example.is_empty() {
            self.lines.push(format!("  {} {}", self.look.paint(Tone::Faint, "rhai>"), function.example));
        }
        if !function.result.is_empty() {
            self.lines.extend(function.result.lines().map(|line| format!("  {line}")));
        }
    }

    fn command(&mut self, command: Command) {
        let [usage, summary, help] = command.manual();
        self.heading(usage);
        self.text(2, &format!("{}.", summary.trim_end_matches('.')));
        for line in help.lines() {
            if line.starts_with(' ') || line.is_empty() {
                self.lines.push(line.replacen(' ', "   ", 1))
            } else {
                self.text(2, line)
            }
        }
    }

    /// Names only, grouped by what calling them does.
    fn index(&mut self, functions: impl Iterator<Item = &'static Function>) {
        let mut groups: indexmap::IndexMap<String, Vec<&str>> = indexmap::IndexMap::new();
        for function in functions {
            let title = match (function.receiver, function.kind) {
                (catalog::RDD, Some(Kind::Narrow)) => "Transformations".to_owned(),
                (catalog::RDD, Some(Kind::Wide | Kind::Keyed)) => "Transformations that shuffle".to_owned(),
                (catalog::RDD, Some(Kind::Action)) => "Actions".to_owned(),
                (catalog::RDD, _) => "About an RDD".to_owned(),
                ("", _) => "Functions".to_owned(),
                ("any", _) => "For any value".to_owned(),
                (receiver, _) => format!("Methods of {receiver}"),
            };
            groups.entry(title).or_default().push(function.name);
        }
        for (title, mut names) in groups {
            names.sort_unstable();
            names.dedup();
            self.heading(&title);
            self.text(2, &names.join(" "));
        }
    }

    fn heading(&mut self, text: &str) {
        if !self.lines.is_empty() {
            self.lines.push(String::new());
        }
        self.lines.push(self.look.paint(Tone::Strong, text));
    }

    fn text(&mut self, indent: usize, text: &str) {
        self.lines.extend(self.look.paragraph(Tone::Plain, indent, text));
    }

    /// Two columns. A term too long for the first, or a narrow terminal, puts the meaning on a line of its own.
    fn table(&mut self, rows: &[(&str, &str)]) {
        const TERM: usize = 22;
        let indent = if self.look.width() < 60 { 4 } else { TERM + 2 };
        for (term, meaning) in rows {
            let mut lines = self.look.paragraph(Tone::Plain, indent, meaning);
            match lines.first_mut() {
                Some(first) if term.len() + 3 < indent => first.replace_range(2..2 + term.len(), term),
                _ => self.text(2, term),
            }
            self.lines.extend(lines);
        }
    }
}

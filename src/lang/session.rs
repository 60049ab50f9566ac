//! The driver's variables and `fn`s, which last from one statement to the next.

#![allow(unsafe_code, reason = "keeps values beside the arena that they borrow")]

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::evaluator::{Completion, Scope, Statement, Variable};
use super::runtime::context::{CONTEXT, Context, Random};
use super::runtime::{Caller, Program};
use super::syntax::tree::{Expr, Function, Kind, Name, Usage};
use super::syntax::{Parsed, Sites, parse};
use super::{Console, Host, Interrupt, ScriptError, Site, SourceId, Sources, compiler, rules, split};
use crate::value::{Abandoned, Arena, Owned, Region, Value, cancellable};

/// Between statements, collecting garbage may take one part of the time in this many.
const COLLECTING_SHARE: u32 = 20;

/// What a statement did.
#[derive(Debug)]
pub enum Outcome {
    /// It has a value, perhaps `()`, which is [`Session::result`] until the next one runs.
    Value,
    /// These variables were declared, or one was assigned to as a whole.
    Bound(Vec<String>),
    /// A `fn` was defined, given as `f(a, b)`.
    Defined(String),
    /// `return` outside any function, which ends a script. Its value is the result.
    Returned,
}

pub struct Session {
    // These borrow from the arena, and are the roots of its collections.
    scope: Scope<'static>,
    result: Value<'static>,
    program: Program,
    arena: Box<Arena>,
    sources: Sources,
    console: Arc<dyn Console>,
    random: Random,
    /// When the next collection between statements is due, however little garbage there seems to be.
    tidy_at: Instant,
    /// Set while a failure would end the process, so that a statement need not leave its variables whole.
    pub is_failure_final: bool,
}

impl Session {
    /// Unless it may `compile`, all code is left to the evaluator.
    pub fn new(console: Arc<dyn Console>, interrupt: Interrupt, seed: u64, sources: Sources, compile: bool) -> Self {
        let mut program = Program::new(Arc::default(), interrupt, compile.then_some(compiler::HOT_AFTER));
        program.sources = Some(sources.clone());
        program.next_seed.set(seed);
        let (scope, result, arena, random) = (Vec::new(), Value::UNIT, Box::default(), Random::new(!seed, 0));
        Self {
            scope,
            result,
            program,
            arena,
            sources,
            console,
            random,
            tidy_at: Instant::now(),
            is_failure_final: false,
        }
    }

    #[cfg(any(test, fuzzing))]
    pub(super) fn compile_after(&mut self, turns: usize) {
        self.program.hot_after = Some(turns);
    }

    pub fn add_host(&mut self, host: impl Host + 'static) {
        self.program.hosts.push(Box::new(host));
    }

    fn arena(&self) -> &'static Arena {
        // SAFETY: it is boxed, and dropped after all that borrows it. No value leaves the session for longer than `self`.
        unsafe { &*std::ptr::from_ref(&*self.arena) }
    }

    /// Makes a constant that every statement and `fn` sees.
    pub fn set_global(&mut self, name: &str, value: Owned) {
        let cell = self.arena().cell(self.arena().adopt(value)).retain();
        self.program.change_environment(|all| all.globals.insert(name.into(), cell));
    }

    /// The value of the last statement.
    pub fn result(&self) -> Value<'_> {
        self.result
    }

    /// Makes the result a variable, as `let` does.
    pub fn bind_result(&mut self, name: &str) {
        self.scope.push(Variable::new(self.arena(), name.into(), self.result, false));
        self.drop_shadowed(self.scope.len() - 1);
    }

    pub fn get(&self, name: &str) -> Option<Value<'_>> {
        let name = Name::new(name);
        let own = self.scope.iter().rfind(|variable| variable.name == name).map(Variable::get);
        own.or_else(|| self.program.environment().globals.get(&name).map(|cell| cell.children()[0]))
    }

    /// Every name that has a value, with the value.
    pub fn variables(&self) -> Vec<(&str, Value<'_>)> {
        let environment = self.program.environment();
        let is_visible = |name: &Name| name.text() == name.written() && !self.scope.iter().any(|own| own.name == *name);
        let globals = environment
            .globals
            .iter()
            .filter(|(name, _)| is_visible(name))
            .map(|(name, cell)| (name.text(), cell.children()[0]));
        globals.chain(self.scope.iter().map(|variable| (variable.name.text(), variable.get()))).collect()
    }

    /// Every `fn`, with its parameters.
    pub fn functions(&self) -> Vec<(String, Vec<String>)> {
        let environment = self.program.environment();
        let visible = environment.functions.iter().filter(|(name, _)| name.text() == name.written());
        visible
            .map(|(name, function)| (name.to_string(), function.params.iter().map(ToString::to_string).collect()))
            .collect()
    }

    fn parse(&self, id: SourceId, span: Range<usize>) -> Result<Parsed, ScriptError> {
        let source = self.sources.get(id).ok_or_else(|| ScriptError::new("the source is unknown"))?;
        parse(Sites::In(id, &source), &source.text, span)
    }

    /// Reports the first syntax error of a source, without running any of it.
    pub fn check(&self, source: SourceId) -> Result<(), ScriptError> {
        let text = self.sources.get(source);
        text.iter().flat_map(|found| split(&found.text).spans).try_for_each(|span| self.parse(source, span).map(drop))
    }

    /// Defines each `fn` of a file as the file first does, so that it can be called from above.
    pub fn declare_functions(&mut self, source: SourceId) {
        let Some(found) = self.sources.get(source) else { return };
        let is_fn =
            |span: &Range<usize>| ["fn", "private"].iter().any(|word| found.text[span.clone()].starts_with(word));
        let mut first: Vec<Function> = Vec::new();
        // Errors are reported when the definition itself is reached.
        for parsed in
            split(&found.text).spans.into_iter().filter(is_fn).filter_map(|span| self.parse(source, span).ok())
        {
            let new = parsed
                .functions
                .into_iter()
                .find(|function| !first.iter().any(|known| known.has_signature_of(function)));
            first.extend(new);
        }
        self.define(first);
    }

    fn define(&mut self, functions: Vec<Function>) {
        for function in functions.into_iter().map(|written| Arc::new(rules::function(written, None))) {
            function
                .name
                .into_iter()
                .for_each(|name| self.program.change_environment(|all| all.functions.define(name, function.clone())));
        }
    }

    /// Runs one statement, as [`split`] found it.
    pub fn eval(&mut self, source: SourceId, statement: Range<usize>) -> Result<Outcome, ScriptError> {
        let (console, interrupt, random) =
            (Some(self.console.clone()), self.program.interrupt.clone(), Some(self.random.clone()));
        CONTEXT.set(Context { console, interrupt, random, ..Context::default() });
        self.program.measure_stack();
        let start = Site::new(source, statement.start);
        let Parsed { statements, functions, .. } = self.parse(source, statement)?;
        let signature = |function: &Function| {
            let params: Vec<_> = function.params.iter().map(ToString::to_string).collect();
            format!("{}({})", function.name.map_or("", Name::text), params.join(", "))
        };
        let mut outcome = functions.last().map(signature).map_or(Outcome::Value, Outcome::Defined);
        self.define(functions);
        self.result = Value::UNIT;
        for statement in statements {
            // Assigning `()` is how users free memory.
            let frees = matches!(&statement.kind, Kind::Assign { value, .. } if matches!(value.kind, Kind::Const(c) if c.get().is_unit()));
            let result = self.run(statement);
            self.tidy(frees || result.is_err());
            outcome = result.map_err(|error| error.at(start))?;
        }
        Ok(outcome)
    }

    fn run(&mut self, code: Expr) -> Result<Outcome, ScriptError> {
        let (site, declared, is_let) = (code.site, self.scope.len(), matches!(code.kind, Kind::Let { .. }));
        let assigned =
            if let Kind::Assign { target, .. } = &code.kind { target.as_var().map(|var| var.name) } else { None };
        // SAFETY: the program is not replaced while the statement runs, and no value borrows from it for longer than we do.
        let program = unsafe { &*std::ptr::from_ref(&self.program) };
        let caller = Caller { arena: self.arena(), site, program, depth: 0 };
        let statement =
            Statement { code, usage: Usage::Dropped, namespace: None, is_failure_final: self.is_failure_final };
        let work = AssertUnwindSafe(|| statement.run(caller, &mut self.scope, None));
        let result = cancellable(&caller.program.interrupt, || catch_unwind(work)).unwrap_or_else(|payload| {
            // Nothing is running any more.
            self.program
                .modules
                .borrow_mut()
                .iter_mut()
                .filter(|module| module.is_running)
                .for_each(|module| module.path.clear());
            Err(payload.downcast_ref::<Abandoned>().map(ScriptError::from).unwrap_or_else(|| resume_unwind(payload)))
        });
        let completion = result.inspect_err(|_| self.scope.truncate(declared))?;
        let names = self.scope[declared..].iter().map(|variable| variable.name.to_string()).collect();
        for constant in self.scope[declared..].iter().filter(|variable| variable.is_const) {
            self.program.change_environment(|all| all.globals.insert(constant.name, constant.cell.retain()));
        }
        self.drop_shadowed(declared);
        let (Completion::Finished(value) | Completion::Returned(value)) = completion;
        self.result = value;
        Ok(match (completion, assigned) {
            (Completion::Returned(_), _) => Outcome::Returned,
            _ if is_let => Outcome::Bound(names),
            (_, Some(name)) => Outcome::Bound(vec![name.to_string()]),
            _ => Outcome::Value,
        })
    }

    /// Ends the variables whose names those from `first_new` on have taken.
    fn drop_shadowed(&mut self, first_new: usize) {
        for new in self.scope.split_off(first_new) {
            self.scope.extract_if(.., |old| old.name == new.name).for_each(Variable::end);
            self.scope.push(new);
        }
    }

    /// Frees garbage between statements. That is done often, since an RDD's shuffles and caches go only with its handle.
    fn tidy(&mut self, is_wanted: bool) {
        let (arena, started) = (self.arena(), Instant::now());
        let is_cheap = arena.level() < compiler::garbage_allowed(false);
        if !(is_wanted || is_cheap || started >= self.tidy_at || arena.level() > arena.due_level(Region::default(), 0))
        {
            return;
        }
        let (scope, result) = (&mut self.scope, &raw mut self.result);
        self.program.change_environment(|all| {
            let cells = scope
                .iter_mut()
                .map(|variable| &raw mut variable.cell)
                .chain(all.globals.values_mut().map(std::ptr::from_mut));
            // SAFETY: no code is running, and these are all the values that the session keeps.
            unsafe { arena.collect_garbage(Region::default(), cells.chain([result])) };
        });
        self.tidy_at = Instant::now() + started.elapsed().min(Duration::from_secs(1)) * COLLECTING_SHARE;
    }
}

//! The driver's interpreter: variables and `fn`s that last from one statement to the next.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rhai::{Dynamic, Engine, FnPtr, ModuleResolver, NativeCallContext, Position, Scope};

use super::context::{CONTEXT, Chance, Context};
use super::machine::{Machine, SharedProgram};
use super::parse::{Parsed, parse};
use super::tree::{Expr, Function, Kind};
use super::{Closure, Console, Interrupt, ScriptError, Site, SourceId, Sources, capture, rewrite, split};

/// What a statement did.
#[derive(Debug)]
pub enum Outcome {
    /// `()` for a statement without a value.
    Value(Dynamic),
    /// `let` or `const` bound this name.
    Bound(String),
    /// This variable was assigned to as a whole.
    Assigned(String),
    /// A `fn` was defined, given as `f(a, b)`.
    Defined(String),
    /// `return` outside any function, which ends a script.
    Returned(Dynamic),
}

/// Lets a function that is registered with Rhai see where it was called, and capture closures.
#[derive(Clone)]
pub struct Bridge {
    program: SharedProgram,
    sources: Sources,
    next_seed: Arc<AtomicU64>,
}

impl Bridge {
    pub fn site(&self, context: &NativeCallContext) -> Site {
        self.program.0.read().positions.site(context.call_position()).unwrap_or_default()
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// Fixes the values and `fn`s that a closure uses. Refuses one that could not work in a task.
    pub fn capture(&self, context: &NativeCallContext, pointer: &FnPtr) -> Result<Arc<Closure>, ScriptError> {
        let seed = self.next_seed.fetch_add(0x9e37_79b9_7f4a_7c15, Ordering::Relaxed);
        capture::capture(&self.program.0.read(), context, pointer, seed).map(Arc::new)
    }
}

pub struct Session {
    machine: Machine,
    scope: Scope<'static>,
    bridge: Bridge,
    console: Arc<dyn Console>,
    interrupt: Interrupt,
    chance: Chance,
    /// The `fn`s as they were written. What the rewrite makes of a call depends on which `fn`s exist.
    written: Vec<Function>,
}

impl Session {
    pub fn new(console: Arc<dyn Console>, interrupt: Interrupt, seed: u64, sources: Sources) -> Self {
        let mut machine = Machine::new(interrupt.clone());
        machine.engine.set_module_resolver(rhai::module_resolvers::FileModuleResolver::new());
        machine.program.0.write().sources = Some(sources.clone());
        let bridge = Bridge { program: machine.program.clone(), sources, next_seed: Arc::new(AtomicU64::new(seed)) };
        let chance = Chance::new(!seed, 0);
        Self { machine, scope: Scope::new(), bridge, console, interrupt, chance, written: Vec::new() }
    }

    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.machine.engine
    }

    pub fn bridge(&self) -> Bridge {
        self.bridge.clone()
    }

    /// Makes a constant that every statement and `fn` sees.
    pub fn set_global(&mut self, name: &str, value: Dynamic) {
        self.machine.program.0.write().globals.insert(name.to_owned(), value);
    }

    /// Sets a variable, as `let` does.
    pub fn bind(&mut self, name: &str, value: Dynamic) {
        while self.scope.remove::<Dynamic>(name).is_some() {}
        self.scope.push(name, value);
    }

    pub fn get(&self, name: &str) -> Option<Dynamic> {
        self.with_value(name, Dynamic::clone)
    }

    /// Looks at a variable without copying it.
    pub fn with_value<T>(&self, name: &str, look: impl FnOnce(&Dynamic) -> T) -> Option<T> {
        match self.scope.get(name) {
            Some(value) => value.read_lock::<Dynamic>().map(|value| look(&value)),
            None => self.machine.program.0.read().globals.get(name).map(look),
        }
    }

    /// Every name that has a value, with the value's type.
    pub fn variables(&self) -> Vec<(String, String)> {
        let program = self.machine.program.0.read();
        let globals = program.globals.iter().filter(|(name, _)| !self.scope.contains(name));
        let all = globals
            .map(|(name, value)| (name.as_str(), value))
            .chain(self.scope.iter_raw().map(|(name, _, value)| (name, value)));
        all.map(|(name, value)| (name.to_owned(), self.type_name(value))).collect()
    }

    /// Every `fn`, with its parameters.
    pub fn functions(&self) -> Vec<(String, Vec<String>)> {
        let params = |function: &Function| function.params.iter().map(ToString::to_string).collect();
        self.written
            .iter()
            .map(|function| (function.name.as_deref().unwrap_or_default().to_owned(), params(function)))
            .collect()
    }

    pub fn type_name(&self, value: &Dynamic) -> String {
        self.machine.engine.map_type_name(value.type_name()).to_owned()
    }

    /// What `to_debug` gives.
    pub fn debug_text(&self, value: &Dynamic) -> String {
        let text = self.machine.call_library("to_debug", &mut [value.flatten_clone()]);
        text.map_or_else(|_| format!("{value:?}"), |text| text.to_string())
    }

    fn parse(&self, source: SourceId, span: Range<usize>) -> Result<Parsed, ScriptError> {
        let found = self.bridge.sources.get(source).ok_or_else(|| ScriptError::new("the source is unknown"))?;
        parse(source, &found.text, span)
    }

    /// Reports the first syntax error of a source, without running any of it.
    pub fn check(&self, source: SourceId) -> Result<(), ScriptError> {
        let text = self.bridge.sources.get(source);
        text.iter().flat_map(|found| split(&found.text).spans).try_for_each(|span| self.parse(source, span).map(drop))
    }

    /// Defines each `fn` of a file as the file first does, so that it can be called from above.
    pub fn declare_functions(&mut self, source: SourceId) {
        let Some(found) = self.bridge.sources.get(source) else { return };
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
        drop(self.define(first));
    }

    fn define(&mut self, new: Vec<Function>) -> Result<(), ScriptError> {
        let names: Vec<_> = new.iter().filter_map(|function| function.name.clone()).collect();
        let mentions_new = |function: &Function| {
            function.body.any(|expr| matches!(&expr.kind, Kind::Call(call) if names.contains(&call.name)))
        };
        self.written.retain(|known| !new.iter().any(|function| function.has_signature_of(known)));
        let mut stale: Vec<Function> = self.written.iter().filter(|known| mentions_new(known)).cloned().collect();
        stale.extend(new.iter().cloned());
        self.written.extend(new);
        {
            let functions = &mut self.machine.program.0.write().functions;
            stale.iter().for_each(|function| functions.define(Arc::new(function.clone())));
            for function in &mut stale {
                rewrite::function(function, functions);
                functions.define(Arc::new(function.clone()));
            }
        }
        stale.iter().try_for_each(|function| self.machine.load(function))
    }

    /// Runs one statement, as [`split`] found it.
    pub fn eval(&mut self, source: SourceId, statement: Range<usize>) -> Result<Outcome, ScriptError> {
        let (console, interrupt, chance) =
            (Some(self.console.clone()), self.interrupt.clone(), Some(self.chance.clone()));
        CONTEXT.set(Context { console, interrupt, chance, ..Context::default() });
        let start = Site { source, offset: statement.start as u32 };
        let Parsed { statements, functions } = self.parse(source, statement)?;
        let mut outcome = Outcome::Value(Dynamic::UNIT);
        if let Some(function) = functions.last() {
            let name = function.name.as_deref().unwrap_or_default();
            outcome = Outcome::Defined(format!("{name}({})", function.params.join(", ")));
            self.define(functions)?;
        }
        for mut statement in statements {
            rewrite::statement(&mut statement, &self.machine.program.0.read().functions);
            outcome = self.run(statement).map_err(|error| error.at(start))?;
        }
        Ok(outcome)
    }

    fn run(&mut self, statement: Expr) -> Result<Outcome, ScriptError> {
        let site = statement.site;
        let (code, binding) = match statement.kind {
            Kind::Let { name, value, is_const } => (*value, Some((name, is_const))),
            Kind::Import { path, alias } => return self.import(&path, &alias),
            _ => (statement, None),
        };
        let assigned = match &code.kind {
            Kind::Assign { target, .. } if matches!(target.kind, Kind::Var(_)) => target.place_root().cloned(),
            _ => None,
        };
        // Rhai gives a `return` like any other value, so the value of a statement that runs to its end is boxed.
        fn returns(expr: &Expr) -> bool {
            matches!(expr.kind, Kind::Return(_)) || expr.parts().into_iter().any(returns)
        }
        let value = if returns(&code) {
            const FINISHED: &str = "__finished";
            let flag = Box::new(Expr { kind: Kind::Var(FINISHED.into()), site });
            let store =
                Kind::Assign { target: flag, op: None, value: Box::new(Expr { kind: Kind::Array(vec![code]), site }) };
            self.bind(FINISHED, Dynamic::UNIT);
            let returned = self.machine.eval(&mut self.scope, &Expr { kind: store, site });
            match self.scope.remove::<Dynamic>(FINISHED).and_then(|boxed| boxed.into_array().ok()?.pop()) {
                Some(value) => value,
                None => return returned.map(Outcome::Returned),
            }
        } else {
            self.machine.eval(&mut self.scope, &code)?
        };
        Ok(match (binding, assigned) {
            (Some((name, true)), _) => {
                while self.scope.remove::<Dynamic>(&name).is_some() {}
                self.scope.push_constant(&*name, value.clone());
                self.set_global(&name, value);
                Outcome::Bound(name.to_string())
            }
            (Some((name, false)), _) => {
                self.bind(&name, value);
                Outcome::Bound(name.to_string())
            }
            (None, Some(name)) => Outcome::Assigned(name.to_string()),
            (None, None) => Outcome::Value(value),
        })
    }

    /// Rhai forgets an import with its statement, so the module is given to the engine for good.
    fn import(&mut self, path: &Expr, alias: &str) -> Result<Outcome, ScriptError> {
        let name = self.machine.eval(&mut self.scope, path)?.to_string();
        let resolver = rhai::module_resolvers::FileModuleResolver::new();
        let module = resolver.resolve(&self.machine.engine, None, &name, Position::NONE);
        let module = module.map_err(|error| super::translate::plain(&error).at(path.site))?;
        self.machine.engine.register_static_module(alias, module);
        Ok(Outcome::Value(Dynamic::UNIT))
    }
}

//! A Rhai engine that runs our trees. The driver has one, and so has each interpreted closure.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use hashbrown::{HashMap, HashSet};
use parking_lot::RwLock;
use rhai::packages::Package;
use rhai::{AST, Dynamic, Engine, EvalAltResult, FnPtr, Module, NativeCallContext, Position, Scope, ScriptFuncPayload};

use super::access::{self, Link};
use super::emit::{Emitter, Positions};
use super::functions::Functions;
use super::shared::TaskContext;
use super::translate::{self, MAX_CALL_DEPTH};
use super::tree::{BinaryOp, Expr, Function, Kind, Name};
use super::{Interrupt, ScriptError, Sources, Stream, compare, context, library, shared};

/// Recursion stops while this much stack is left for the deepest native call.
pub const STACK_RESERVE: usize = 1 << 20;

static MODULES: LazyLock<[Arc<Module>; 2]> = LazyLock::new(|| {
    let mut ours = Module::new();
    access::install(&mut ours);
    compare::install(&mut ours);
    library::install(&mut ours);
    shared::install(&mut ours);
    [rhai::packages::StandardPackage::new().as_shared_module(), Arc::new(ours)]
});

/// A closure that an engine has parsed.
#[derive(Clone)]
pub(super) struct KnownClosure {
    pub function: Arc<Function>,
    /// The variables that its pointer's first curried values stand for.
    pub captures: Vec<Name>,
}

/// What an engine's callbacks and our registered functions need to know of the code that it runs.
#[derive(Default)]
pub(super) struct Program {
    pub positions: Positions,
    pub functions: Functions,
    /// By Rhai's name for each.
    pub closures: HashMap<String, KnownClosure>,
    /// Names that every `fn` sees.
    pub globals: HashMap<String, Dynamic>,
    /// Only the driver has them.
    pub sources: Option<Sources>,
}

#[derive(Clone, Default)]
pub(super) struct SharedProgram(pub Arc<RwLock<Program>>);

impl SharedProgram {
    /// The program of the engine that made a call.
    pub fn of(context: &NativeCallContext) -> Self {
        context.tag().and_then(|tag| tag.read_lock::<Self>()).map(|program| program.clone()).unwrap_or_default()
    }
}

pub struct Machine {
    pub(super) engine: Engine,
    pub(super) program: SharedProgram,
    /// The names of the prelude's functions that the engine has.
    preluded: HashSet<Name>,
}

impl Machine {
    #[allow(deprecated, reason = "Rhai marks as deprecated the callbacks that may change, and its version is pinned")]
    pub fn new(interrupt: Interrupt) -> Self {
        let program = SharedProgram::default();
        program.0.write().globals.insert("TaskContext".to_owned(), Dynamic::from(TaskContext));
        let mut engine = Engine::new_raw();
        for module in MODULES.iter() {
            engine.register_global_module(module.clone());
        }
        // Nesting was checked when the user's own text was parsed.
        engine.set_max_expr_depths(0, 0).set_max_call_levels(MAX_CALL_DEPTH).set_max_strings_interned(0);
        engine.set_optimization_level(rhai::OptimizationLevel::None).set_default_tag(Dynamic::from(program.clone()));
        // Only `eval` and imported files print this way, where there is nobody to tell of a failure.
        engine.on_print(|line| drop(context::print(Stream::Out, line)));
        engine.on_debug(|line, _, _| drop(context::print(Stream::Out, line)));
        engine.on_progress(move |number| {
            super::growth::step(number);
            if interrupt.load(Ordering::Relaxed) {
                Some(Dynamic::from(ScriptError::interrupted()))
            } else {
                stacker::remaining_stack()
                    .filter(|left| *left < STACK_RESERVE)
                    .map(|_| Dynamic::from(ScriptError::too_much_recursion()))
            }
        });
        let known = program.clone();
        engine.on_var(move |name, index, context| {
            if index > 0 || context.scope().contains(name) {
                return Ok(None);
            }
            let program = known.0.read();
            let function = || program.functions.is_value(name).then(|| FnPtr::new(name).ok().map(Dynamic::from))?;
            Ok(program.globals.get(name).cloned().or_else(function))
        });
        engine.on_missing_function(|name, args, is_method, mut context| {
            library::with_ranges_expanded(name, args, |args| context.call_fn_raw(name, is_method, is_method, args))
                .transpose()
        });
        Self { engine, program, preluded: HashSet::new() }
    }

    pub(super) fn translate(&self, error: &EvalAltResult) -> ScriptError {
        let program = self.program.0.read();
        translate::located(error, |position| program.positions.site(position))
    }

    /// Has Rhai parse what `write` emits, and notes its closures.
    fn parse(&self, write: impl FnOnce(&mut Emitter)) -> Result<AST, ScriptError> {
        let program = &mut *self.program.0.write();
        let mut emitter = Emitter::new(&mut program.positions, &program.functions);
        write(&mut emitter);
        let emitted = emitter.finish();
        let ast = self.engine.compile(&emitted.text).map_err(|error| {
            translate::located(&EvalAltResult::ErrorParsing(*error.0, error.1), |position| {
                program.positions.site(position)
            })
        })?;
        for def in ast.iter_fn_def() {
            if !rhai::is_valid_identifier(&def.name)
                && let ScriptFuncPayload::Statements(body) = &def.body
                && let Some(rhai::Stmt::Expr(first)) = body.statements().first()
                && let rhai::Expr::IntegerConstant(position, _) = **first
                && let Some(function) = emitted.closures.get(position as usize).cloned()
            {
                let captures = &def.params[..def.params.len() - function.params.len()];
                let captures = captures.iter().map(|name| name.as_str().into()).collect();
                program.closures.insert(def.name.to_string(), KnownClosure { function, captures });
            }
        }
        Ok(ast)
    }

    /// The prelude is given to the engine piece by piece, which keeps start-up short.
    fn load_prelude_for(&mut self, code: &Expr) -> Result<(), ScriptError> {
        let mut names = Vec::new();
        code.walk(&mut |expr| match &expr.kind {
            Kind::Call(call) if call.is_method() && self.program.0.read().functions.called_by(call).is_none() => {
                names.push(call.name.clone());
            }
            _ => {}
        });
        for name in names {
            if self.preluded.insert(name.clone()) {
                library::prelude(&name).iter().try_for_each(|function| self.load(function))?;
            }
        }
        Ok(())
    }

    /// Makes a `fn` callable, in place of any with its signature.
    pub(super) fn load(&mut self, function: &Function) -> Result<(), ScriptError> {
        self.load_prelude_for(&function.body)?;
        let ast = self.parse(|emitter| emitter.function(function))?;
        self.engine.register_global_module(ast.shared_lib().clone());
        Ok(())
    }

    pub(super) fn eval(&mut self, scope: &mut Scope, code: &Expr) -> Result<Dynamic, ScriptError> {
        self.load_prelude_for(code)?;
        let checkpoint = self.program.0.read().positions.checkpoint();
        let ast = self.parse(|emitter| emitter.statement(code))?;
        let result = self.engine.eval_ast_with_scope(scope, &ast).map_err(|error| self.translate(&error));
        if !ast.has_functions() {
            self.program.0.write().positions.rewind(checkpoint);
        }
        result
    }

    fn with_context<T>(&self, work: impl FnOnce(&NativeCallContext) -> T) -> T {
        let global = self.engine.new_global_runtime_state();
        work(&NativeCallContext::new_with_all_fields(&self.engine, "", None, &global, Position::NONE))
    }

    pub fn call_pointer(&self, pointer: &FnPtr, args: Vec<Dynamic>) -> Result<Dynamic, ScriptError> {
        self.with_context(|context| pointer.call_raw(context, None, args)).map_err(|error| self.translate(&error))
    }

    /// Calls one function or operator of the library. It may change its first argument.
    pub fn call_library(&self, name: &str, args: &mut [Dynamic]) -> Result<Dynamic, ScriptError> {
        let name = library::renamed(name, args.len()).unwrap_or(name);
        let args = &mut args.iter_mut().collect::<Vec<_>>();
        let is_by_reference = !args.is_empty();
        let result = self.with_context(|context| {
            let call = |args: &mut [&mut Dynamic]| context.call_native_fn_raw(name, is_by_reference, args);
            call(args).or_else(|error| library::with_ranges_expanded(name, args, call).unwrap_or(Err(error)))
        });
        result.map_err(|error| translate::plain(&error))
    }

    /// `a op b`, as the interpreter works it out.
    pub fn binary(&self, op: BinaryOp, a: Dynamic, b: Dynamic) -> Result<Dynamic, ScriptError> {
        self.call_library(if op.is_comparison() { compare::function_name(op) } else { op.symbol() }, &mut [a, b])
    }

    /// Runs a line of plain Rhai on the variables `a`, `b` and `c`, and gives `a` afterwards.
    fn update(&self, code: &str, values: Vec<Dynamic>) -> Result<Dynamic, ScriptError> {
        let mut scope = Scope::new();
        for (name, value) in ["a", "b", "c"].into_iter().zip(values) {
            scope.push_dynamic(name, value);
        }
        self.engine.run_with_scope(&mut scope, code).map_err(|error| translate::plain(&error))?;
        Ok(scope.remove("a").unwrap_or_default())
    }

    /// What `a op= b` leaves in `a`.
    pub fn compound(&self, op: BinaryOp, a: Dynamic, b: Dynamic) -> Result<Dynamic, ScriptError> {
        self.update(&format!("a {}= b", op.symbol()), vec![a, b])
    }

    /// `base[key]` or `base.key`.
    pub fn read(&self, base: Dynamic, key: Dynamic, link: Link) -> Result<Dynamic, ScriptError> {
        self.call_library(access::READ, &mut [base, vec![key, link.encode().into()].into()])
    }

    /// What `base[key] = value` or `base.key = value` leaves in `base`.
    pub fn write(&self, base: Dynamic, key: Dynamic, link: Link, value: Dynamic) -> Result<Dynamic, ScriptError> {
        let mut args = [base, vec![key.clone(), link.encode().into()].into()];
        self.call_library(access::CHECK_NEW, &mut args).map(drop)?;
        let code = if link.is_field { format!("a.{key} = c") } else { "a[b] = c".to_owned() };
        // Rhai blames the index where a range cannot be written to, and otherwise the assignment.
        let is_range = args[0].is::<std::ops::Range<i64>>() || args[0].is::<std::ops::RangeInclusive<i64>>();
        let written = self.update(&code, vec![args[0].take(), key, value]);
        written.map_err(|error| if is_range { error.at(link.site) } else { error })
    }
}

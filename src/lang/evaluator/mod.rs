//! Runs a tree as it is: all code on the driver, and any closure that a task cannot compile.
//!
//! It says what compiled code must do. Loops and functions that turn out hot are handed to the compiler: see `hot`.

mod calls;
mod expressions;
mod holding;
mod hot;
mod invoke;
mod loops;
mod modules;
mod variables;

use std::cell::Cell;

pub(super) use holding::{Held, Operands};
pub(super) use hot::ReadyCalls;
pub(super) use invoke::{Invocation, Place, call_value, function_value, is_function_name, may_change_this, perform};
pub(super) use variables::{Home, Permission, Scope, Variable};

use super::library::Outcome;
use super::rules::{self, Namespace, Outer, Surroundings};
use super::runtime::Caller;
use super::syntax::tree::{Expr, Function, Name, Usage};
use super::{MAX_CALL_DEPTH, ScriptError};
use crate::value::Value;

/// Why an expression has no value. That of a `break` or a `return` waits in the frame.
enum Exit {
    Error(ScriptError),
    Break,
    Continue,
    Return,
}

impl<E: Into<ScriptError>> From<E> for Exit {
    #[inline]
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

type Flow<'a, T = Value<'a>> = Result<T, Exit>;

/// One call of a function.
struct Frame<'a, 'f> {
    caller: Caller<'a>,
    function: &'f Function,
    /// A variable's value, or its cell if a closure captures it.
    slots: &'f [Cell<Value<'a>>],
    /// The slots from here on are empty.
    top: usize,
    captures: &'f [Value<'a>],
    this: Option<Home<'a>>,
    /// The variables that are known by name.
    scope: &'f mut Scope<'a>,
    is_result_used: bool,
    leaving_with: Option<Held<'a>>,
}

/// What a call is given besides its arguments.
struct Setting<'a, 'f> {
    captures: &'f [Value<'a>],
    this: Option<Home<'a>>,
    scope: &'f mut Scope<'a>,
    is_result_used: bool,
}

/// Runs `work` in a new frame for `function`.
#[inline]
fn in_frame<'a, T>(
    caller: Caller<'a>,
    function: &Function,
    setting: Setting<'a, '_>,
    work: impl FnOnce(&mut Frame<'a, '_>) -> T,
) -> T {
    const FEW: usize = 8;
    let (few, many);
    let slots = if function.slots.len() <= FEW {
        few = [const { Cell::new(Value::UNIT) }; FEW];
        &few[..]
    } else {
        many = vec![Cell::new(Value::UNIT); function.slots.len()];
        &many[..]
    };
    let Setting { captures, this, scope, is_result_used } = setting;
    work(&mut Frame { caller, function, slots, top: 0, captures, this, scope, is_result_used, leaving_with: None })
}

/// Calls a `fn` or a closure, which must take this many arguments.
#[inline]
fn run<'a>(caller: &Caller<'a>, function: &Function, setting: Setting<'a, '_>, args: Operands<'a>) -> Outcome<'a> {
    let caller = Caller { depth: caller.depth + 1, ..*caller };
    caller.check()?;
    match hot::kernel_for(caller.program, function, &setting, &args) {
        Some(kernel) => hot::call(&kernel, &caller, &setting, &args.into_temporaries()),
        None => evaluate(caller, function, setting, args),
    }
}

/// Like `run`, for compiled code, whose arguments are temporaries.
#[inline(always)]
pub(super) fn run_from_kernel<'a>(
    caller: &Caller<'a>,
    function: &Function,
    captures: &[Value<'a>],
    this: Option<Home<'a>>,
    args: &[Value<'a>],
    is_result_used: bool,
) -> Outcome<'a> {
    let caller = Caller { depth: caller.depth + 1, ..*caller };
    caller.check()?;
    let setting = Setting { captures, this, scope: &mut Vec::new(), is_result_used };
    match hot::kernel_for(caller.program, function, &setting, args) {
        Some(kernel) => hot::call(&kernel, &caller, &setting, args),
        None => evaluate(caller, function, setting, Operands::of(args)),
    }
}

#[inline(never)]
fn evaluate<'a>(caller: Caller<'a>, function: &Function, setting: Setting<'a, '_>, args: Operands<'a>) -> Outcome<'a> {
    let start = caller.program.count_work();
    in_frame(caller, function, setting, |frame| {
        let result = frame.scoped(|frame| {
            frame.name_captures();
            function.params.iter().zip(args.iter()).try_for_each(|(param, arg)| frame.bind(param, *arg, false))?;
            drop(args);
            frame.expr(&function.body)
        });
        hot::warm(function, caller.program.heat(1, start));
        frame.finish(result).map(Completion::value)
    })
}

impl Caller<'_> {
    /// Fails if the script is to stop, or has recursed too deeply.
    #[inline]
    fn check(&self) -> Result<(), ScriptError> {
        if self.depth > MAX_CALL_DEPTH || std::ptr::from_ref(self).addr() < self.program.stack_limit.get() {
            return Err(ScriptError::too_much_recursion());
        }
        self.check_interrupt()
    }

    #[inline]
    fn check_interrupt(&self) -> Result<(), ScriptError> {
        if self.program.interrupt.load(std::sync::atomic::Ordering::Relaxed) {
            Err(ScriptError::interrupted())
        } else {
            Ok(())
        }
    }
}

/// How a statement ended.
pub(super) enum Completion<'a> {
    Finished(Value<'a>),
    Returned(Value<'a>),
}

impl<'a> Completion<'a> {
    fn value(self) -> Value<'a> {
        let (Self::Finished(value) | Self::Returned(value)) = self;
        value
    }
}

impl<'a> Frame<'a, '_> {
    #[inline]
    fn finish(&mut self, result: Flow<'a>) -> Result<Completion<'a>, ScriptError> {
        match result {
            Ok(value) => Ok(Completion::Finished(value)),
            Err(Exit::Error(error)) => Err(error),
            Err(_) => Ok(Completion::Returned(self.left_with())),
        }
    }

    /// The value of the `break` or `return` that has just arrived.
    #[inline]
    fn left_with(&mut self) -> Value<'a> {
        self.leaving_with.take().map_or(Value::UNIT, Held::hand_over)
    }
}

/// A statement outside any function: at the prompt, in a script or a module, or given to `eval`.
pub(super) struct Statement<'s> {
    pub code: Expr,
    pub usage: Usage,
    pub namespace: Option<&'s Namespace>,
    /// If it fails, nobody will look at the variables.
    pub is_failure_final: bool,
}

impl Statement<'_> {
    /// What it declares is added to `scope`.
    pub fn run<'a>(
        self,
        caller: Caller<'a>,
        scope: &mut Scope<'a>,
        this: Option<Home<'a>>,
    ) -> Result<Completion<'a>, ScriptError> {
        let find = |name: Name| scope.iter().rfind(|variable| variable.name == name);
        let outer = |name| {
            find(name).map(|Variable { cell, is_const, .. }| Outer {
                is_const: *is_const,
                may_be_moved: self.is_failure_final && !is_const && cell.holders() == Some(1),
            })
        };
        let function =
            rules::statement(self.code, self.usage, &Surroundings { variables: &outer, namespace: self.namespace });
        let captures: Vec<_> =
            function.captures.iter().filter_map(|capture| Some(find(capture.variable.name)?.cell)).collect();
        caller.check()?;
        in_frame(caller, &function, Setting { captures: &captures, this, scope, is_result_used: true }, |frame| {
            let result = frame.expr(&function.body);
            frame.finish(result)
        })
    }
}

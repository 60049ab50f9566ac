//! Printing, checking and ending a script, and what a task can ask and tell.

use std::any::TypeId;

use rhai::{Dynamic, Module};

use super::Type::{Any, Counter, Int, Task, Unit};
use super::{Argument, Native, Outcome, added, decline, register, twin};
use crate::lang::context::{self, CONTEXT};
use crate::lang::shared::TaskContext;
use crate::lang::{Accumulator, ErrorKind, ScriptError, Stream, TaskInfo, compare};
use crate::value::{Value, View};

pub const ALL: &[Native] = &[
    twin("print", &[Any], Unit, |_, a| print(Stream::Out, a[0])),
    twin("println", &[Any], Unit, |_, a| print(Stream::Out, a[0])),
    twin("eprintln", &[Any], Unit, |_, a| print(Stream::Err, a[0])),
    added("assert_eq", &[Any, Any], Unit, |_, a| match compare::same(a[0], a[1]) {
        true => Ok(Value::UNIT),
        false => Err(ScriptError::new(format!(
            "assert_eq failed: got {}, want {}",
            a[0].abbreviated(2000),
            a[1].abbreviated(2000)
        ))),
    }),
    added("exit", &[], Unit, |_, _| Err(exit(0))),
    added("exit", &[Int], Unit, |_, a| Err(exit(a[0].whole()))),
    added("add", &[Counter, Any], Unit, |_, a| {
        let View::Foreign(counter) = a[0].view() else { return Err(decline()) };
        counter.read_lock::<Accumulator>().ok_or_else(decline)?.add(a[1]).map(|()| Value::UNIT)
    }),
    added("partitionId", &[Task], Int, |_, a| task(a[0], |task| task.partition)).property(),
    added("getPartitionId", &[Task], Int, |_, a| task(a[0], |task| task.partition)).property(),
    added("stageId", &[Task], Int, |_, a| task(a[0], |task| task.stage)).property(),
    added("attemptNumber", &[Task], Int, |_, a| task(a[0], |task| task.attempt)).property(),
];

fn print<'a>(stream: Stream, value: Value) -> Outcome<'a> {
    match value.as_str() {
        Some(text) => context::print(stream, text)?,
        None if value.is_plain() => context::print(stream, &value.to_string())?,
        None => return Err(decline()),
    }
    Ok(Value::UNIT)
}

fn exit(status: i64) -> ScriptError {
    match u8::try_from(status) {
        _ if CONTEXT.with_borrow(|context| context.task.is_some()) => {
            ScriptError::new("a task cannot `exit`").help("`throw` fails the job")
        }
        Ok(status) => ScriptError::of(ErrorKind::Exit(status.into()), "exit"),
        Err(_) => ScriptError::new(format!("an exit status goes from 0 to 255, not {status}")),
    }
}

fn task<'a>(receiver: Value, pick: fn(TaskInfo) -> usize) -> Outcome<'a> {
    if !matches!(receiver.view(), View::Foreign(value) if value.is::<TaskContext>()) {
        return Err(decline());
    }
    let task = CONTEXT.with_borrow(|context| context.task);
    let task = task.ok_or_else(|| ScriptError::new("`TaskContext` works only in a closure that a task runs"))?;
    Ok(Value::int(pick(task) as i64))
}

/// The interpreter prints through `to_string`, which registered types provide for themselves.
pub(super) fn install(module: &mut Module) {
    let printers = [
        ("__print", "to_string", Stream::Out),
        ("println", "to_string", Stream::Out),
        ("eprintln", "to_string", Stream::Err),
        ("__debug", "to_debug", Stream::Out),
    ];
    for (name, formatter, stream) in printers {
        register(module, name, &[], move |_, _| Ok(context::print(stream, "")?.into()));
        register(module, name, &[TypeId::of::<Dynamic>()], move |call, args| {
            Ok(context::print(stream, &call.call_native_fn_raw(formatter, true, args)?.to_string())?.into())
        });
    }
}

//! Printing, checking and ending a script, and the methods of what tasks share with the driver.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Type::{self, Any, Bool, Closure, Float, Int, Text, Unit};
use super::{Argument, Native, Outcome, edits, gives, truth};
use crate::lang::runtime::context::{self, CONTEXT};
use crate::lang::runtime::{Accumulator, Broadcast, Code, Pointer, Stream, TaskInfo, compare, interrupt};
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{Arena, Value};

/// How often a sleeper looks for Ctrl-C.
const NAP: Duration = Duration::from_millis(20);

const COUNTER: &[Type] = &[Type::Accumulator];
const SHARED: &[Type] = &[Type::Broadcast];
const TASK: &[Type] = &[Type::TaskContext];

pub const ALL: &[Native] = &[
    gives("print", &[Any], Unit, |_, a| print(Stream::Out, a)),
    gives("print", &[], Unit, |_, a| print(Stream::Out, a)),
    gives("println", &[Any], Unit, |_, a| print(Stream::Out, a)),
    gives("println", &[], Unit, |_, a| print(Stream::Out, a)),
    gives("eprintln", &[Any], Unit, |_, a| print(Stream::Err, a)),
    gives("eprintln", &[], Unit, |_, a| print(Stream::Err, a)),
    gives("debug", &[Any], Unit, |_, a| context::print(Stream::Out, &format!("{:?}", a[0])).map(|()| Value::UNIT)),
    gives("assert_eq", &[Any, Any], Unit, |_, a| match compare::same(a[0], a[1]) {
        true => Ok(Value::UNIT),
        false => Err(ScriptError::new(format!(
            "assert_eq failed: got {}, want {}",
            a[0].abbreviated(2000),
            a[1].abbreviated(2000)
        ))),
    }),
    gives("exit", &[], Unit, |_, _| Err(exit(Value::int(0)))),
    gives("exit", &[Any], Unit, |_, a| Err(exit(a[0]))),
    gives("sleep", &[Int], Unit, sleep),
    gives("sleep", &[Float], Unit, sleep),
    edits("take", &[Any], Any, |mut variable, _| Ok(variable.replace(Value::UNIT))),
    gives("name", &[Closure], Text, |_, a| Ok(Value::str(name_of(a[0]).unwrap_or("<closure>")))).property(),
    gives("is_anonymous", &[Closure], Bool, |_, a| truth(name_of(a[0]).is_none())).property(),
    gives("add", &[Type::Accumulator, Any], Unit, |_, a| counter(a, |counter| counter.add(a[1]).map(|()| Value::UNIT))),
    gives("value", COUNTER, Any, |arena, a| counter(a, |counter| counter.value(arena))).property(),
    gives("sum", COUNTER, Any, |arena, a| counter(a, |counter| counter.value(arena))).property(),
    gives("count", COUNTER, Int, |_, a| counter(a, |counter| counter.count().map(Value::int))).property(),
    gives("isZero", COUNTER, Bool, |_, a| counter(a, |counter| truth(counter.count()? == 0))).property(),
    gives("avg", COUNTER, Float, |arena, a| {
        counter(a, |counter| {
            let sum = counter
                .value(arena)?
                .as_number()
                .ok_or_else(|| ScriptError::new("a collectionAccumulator has no `avg`"))?;
            Ok(Value::float(sum / counter.count()? as f64))
        })
    })
    .property(),
    gives("reset", COUNTER, Unit, |_, a| counter(a, |counter| counter.reset().map(|()| Value::UNIT))).property(),
    gives("name", COUNTER, Any, |arena, a| {
        counter(a, |counter| Ok(counter.name().map_or(Value::UNIT, |name| arena.str(name))))
    })
    .property(),
    gives("id", COUNTER, Int, |_, a| counter(a, |counter| Ok(Value::int(counter.id() as i64)))).property(),
    gives("value", SHARED, Any, |arena, a| {
        Ok(a[0].as_object::<Broadcast>().map_or(Value::UNIT, |b| arena.borrow(b.value())))
    })
    .property(),
    gives("id", SHARED, Int, |_, a| Ok(Value::int(a[0].as_object::<Broadcast>().map_or(0, |b| b.id() as i64))))
        .property(),
    // A broadcast is freed with its last user, so these have nothing left to do.
    gives("unpersist", SHARED, Unit, |_, _| Ok(Value::UNIT)).property(),
    gives("destroy", SHARED, Unit, |_, _| Ok(Value::UNIT)).property(),
    gives("get", TASK, Type::TaskContext, |_, a| Ok(a[0])).property(),
    gives("partitionId", TASK, Int, |_, _| task(|task| task.partition)).property(),
    gives("getPartitionId", TASK, Int, |_, _| task(|task| task.partition)).property(),
    gives("stageId", TASK, Int, |_, _| task(|task| task.stage)).property(),
    gives("attemptNumber", TASK, Int, |_, _| task(|task| task.attempt)).property(),
];

fn print<'a>(stream: Stream, a: &[Value]) -> Outcome<'a> {
    match a.first().map_or(Some(""), |value| value.as_str()) {
        Some(text) => context::print(stream, text)?,
        None => context::print(stream, &a[0].to_string())?,
    }
    Ok(Value::UNIT)
}

fn exit(status: Value) -> ScriptError {
    match status.as_int().map(u8::try_from) {
        _ if CONTEXT.with_borrow(|context| context.task.is_some()) => {
            ScriptError::new("a task cannot `exit`").help("`throw` fails the job")
        }
        Some(Ok(status)) => ScriptError::of(ErrorKind::Exit(status.into()), "exit"),
        Some(Err(_)) => ScriptError::new(format!("an exit status goes from 0 to 255, not {status}")),
        // In Rhai, the value is the script's result.
        None => ScriptError::of(ErrorKind::Exit(0), "exit"),
    }
}

fn sleep<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let wanted = Duration::try_from_secs_f64(a[0].number().max(0.0)).unwrap_or(Duration::MAX);
    let (start, stop) = (Instant::now(), interrupt());
    while let Some(left) = wanted.checked_sub(start.elapsed()) {
        if stop.load(Relaxed) {
            return Err(ScriptError::interrupted());
        }
        std::thread::sleep(left.min(NAP));
    }
    Ok(Value::UNIT)
}

fn name_of(function: Value) -> Option<&'static str> {
    if let Code::Named(name) = Pointer::of(function)?.code { Some(name.written()) } else { None }
}

#[inline]
fn counter<'a>(a: &[Value], work: impl FnOnce(&Accumulator) -> Outcome<'a>) -> Outcome<'a> {
    a[0].as_object().map_or(Ok(Value::UNIT), work)
}

fn task<'a>(pick: fn(TaskInfo) -> usize) -> Outcome<'a> {
    let task = CONTEXT.with_borrow(|context| context.task);
    let task = task.ok_or_else(|| ScriptError::new("`TaskContext` works only in a closure that a task runs"))?;
    Ok(Value::int(pick(task) as i64))
}

//! A range works wherever an array is taken.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use rhai::packages::{Package, StandardPackage};
use rhai::{Array, Dynamic, Engine, EvalAltResult, GlobalRuntimeState};

use super::{Fallible, Outcome, entries};
use crate::lang::{ScriptError, changes_receiver, interrupt};
use crate::value::{Arena, Value};

/// The longest range that is turned into an array.
const MAX_EXPANDED: usize = 100_000_000;

/// Ranges with a step, `chars(range)` and `bits()`, whose types Rhai keeps to itself.
fn is_stream(value: &Dynamic) -> bool {
    value.is_variant() && ["StepRange", "CharsStream", "BitRange"].iter().any(|name| value.type_name().contains(name))
}

fn expand(items: impl Iterator<Item = impl Into<Dynamic>>) -> Result<Array, ScriptError> {
    check_expandable(items.size_hint().0)?;
    let interrupt = interrupt();
    let item = |(count, item): (usize, _)| match interrupt.load(Ordering::Relaxed) {
        true => Err(ScriptError::interrupted()),
        false => check_expandable(count).map(|()| Into::into(item)),
    };
    items.enumerate().map(item).collect()
}

fn check_expandable(len: usize) -> Result<(), ScriptError> {
    if len <= MAX_EXPANDED {
        return Ok(());
    }
    let error = ScriptError::new(format!("a range of more than {MAX_EXPANDED} numbers cannot be used as an array"));
    Err(error.help("loop over it with `for`, or make it an RDD with `sc.range`"))
}

/// The array of a range's numbers, for compiled code, which has them as a start and a count.
pub(super) fn numbers(arena: &Arena, start: i64, count: usize) -> Outcome<'_> {
    check_expandable(count)?;
    let items = arena.filled(count, Value::UNIT);
    items.iter_mut().zip(0..).for_each(|(item, i)| *item = Value::int(start + i));
    Ok(Value::array(items))
}

/// The items of an array, a range or `chars()`; `None` for anything else.
pub fn as_array(value: &Dynamic) -> Option<Result<Array, ScriptError>> {
    if let Ok(items) = value.as_array_ref() {
        Some(Ok(items.clone()))
    } else if let Some(range) = value.read_lock::<Range<i64>>() {
        Some(expand(range.clone()))
    } else if let Some(range) = value.read_lock::<RangeInclusive<i64>>() {
        Some(expand(range.clone()))
    } else {
        // Only a module that was imported tells how to go through a type.
        static STANDARD: LazyLock<GlobalRuntimeState> = LazyLock::new(|| {
            let (mut state, mut module) =
                (Engine::new_raw().new_global_runtime_state(), (*StandardPackage::new().as_shared_module()).clone());
            module.build_index();
            state.push_import("standard", module);
            state
        });
        let items = is_stream(value).then(|| STANDARD.get_iter(value.type_id()))??;
        Some(expand(items(value.flatten_clone()).map_while(Result::ok)))
    }
}

/// After a call of one of the array functions has failed: tries again with its ranges as arrays, if it had any.
pub fn with_ranges_expanded(
    name: &str,
    args: &mut [&mut Dynamic],
    call: impl FnOnce(&mut [&mut Dynamic]) -> Fallible,
) -> Option<Fallible> {
    let is_range = |value: &Dynamic| value.is::<Range<i64>>() || value.is::<RangeInclusive<i64>>() || is_stream(value);
    let is_on_items = args.first().is_some_and(|first| first.is_array() || is_range(first));
    let takes_arrays = || name == "+" || entries().iter().any(|entry| entry.name == name && entry.receiver == "array");
    if !is_on_items || !args.iter().any(|arg| is_range(arg)) || !takes_arrays() {
        return None;
    }
    // A variable that holds a range stays a range, unless the call is meant to change it.
    let receiver = (is_range(args[0]) && !changes_receiver(name, args.len() - 1)).then(|| args[0].clone());
    for arg in args.iter_mut().filter(|arg| is_range(arg)) {
        match as_array(arg)? {
            Ok(items) => **arg = items.into(),
            Err(error) => return Some(Err(error.into())),
        }
    }
    let result = call(args);
    if let Some(range) = receiver {
        *args[0] = range;
    }
    // The first error has the position, and the types as they were written.
    Some(result).filter(|result| {
        !result.as_ref().is_err_and(|error| matches!(**error, EvalAltResult::ErrorFunctionNotFound(..)))
    })
}

//! A range works wherever an array is taken.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use rhai::{AST, Array, Dynamic, Engine, EvalAltResult, Scope};

use super::{Fallible, entries};
use crate::lang::{ScriptError, changes_receiver, interrupt, translate};

/// The longest range that is turned into an array.
const MAX_EXPANDED: usize = 100_000_000;

/// Ranges with a step, `chars()` and `bits()`, whose types Rhai keeps to itself.
fn is_stream(value: &Dynamic) -> bool {
    value.is_variant() && ["StepRange", "CharsStream", "BitRange"].iter().any(|name| value.type_name().contains(name))
}

fn expand(items: impl Iterator<Item = i64>) -> Result<Array, ScriptError> {
    if items.size_hint().0 > MAX_EXPANDED {
        let error = ScriptError::new(format!("a range of more than {MAX_EXPANDED} numbers cannot be used as an array"));
        return Err(error.help("loop over it with `for`, or make it an RDD with `sc.range`"));
    }
    let interrupt = interrupt();
    items
        .map(|n| if interrupt.load(Ordering::Relaxed) { Err(ScriptError::interrupted()) } else { Ok(n.into()) })
        .collect()
}

/// The items of an array, a range or `chars()`; `None` for anything else.
pub fn as_array(value: &Dynamic) -> Option<Result<Array, ScriptError>> {
    static COLLECT: LazyLock<(Engine, AST)> = LazyLock::new(|| {
        let engine = Engine::new();
        let code = format!(
            "let all = []; for x in items {{ if all.len >= {MAX_EXPANDED} {{ throw `the range is too long for an array` }} all.push(x) }} all"
        );
        let ast = engine.compile(code).unwrap_or_default();
        (engine, ast)
    });
    if let Ok(items) = value.as_array_ref() {
        Some(Ok(items.clone()))
    } else if let Some(range) = value.read_lock::<Range<i64>>() {
        Some(expand(range.clone()))
    } else if let Some(range) = value.read_lock::<RangeInclusive<i64>>() {
        Some(expand(range.clone()))
    } else {
        is_stream(value).then(|| {
            let mut scope = Scope::new();
            scope.push_dynamic("items", value.flatten_clone());
            COLLECT.0.eval_ast_with_scope(&mut scope, &COLLECT.1).map_err(|error| translate::plain(&error))
        })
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

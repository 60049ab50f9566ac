//! Rhai's own library, for the functions on numbers, text and blobs that ours lacks. Each call converts its arguments.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, LazyLock};

use hashbrown::HashSet;
use rhai::packages::{Package, StandardPackage};
use rhai::{Dynamic, Engine, EvalAltResult, Module, NativeCallContext, Position};

use crate::lang::library::check_len;
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{Arena, IntRange, Object, RangeKind, Value, View};

/// These see the state of Rhai's interpreter, which runs nothing here.
const WITHHELD: &[&str] = &["tag", "get$tag", "set_tag", "get_fn_metadata_list"];

static PACKAGE: LazyLock<Arc<Module>> = LazyLock::new(|| StandardPackage::new().as_shared_module());

thread_local! {
    /// Threads share no engine, since a contended lock in Rhai sleeps for 10 ms and then fails.
    static ENGINE: Engine = {
        let mut engine = Engine::new_raw();
        engine.set_max_strings_interned(0).register_global_module(PACKAGE.clone());
        engine
    };
}

/// A value of one of Rhai's own types: so far only what `timestamp()` gives.
struct Stock(Dynamic);

impl Object for Stock {
    fn type_name(&self) -> &'static str {
        self.0.type_name()
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

pub fn has_function(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let names =
            ENGINE.with(|engine| engine.collect_fn_metadata(None, |info| Some(info.metadata.name.to_string()), true));
        names.into_iter().filter(|name| !WITHHELD.contains(&name.as_str())).collect()
    });
    NAMES.contains(name)
}

fn to_dynamic(value: Value) -> Option<Dynamic> {
    Some(match value.view() {
        View::Unit => Dynamic::UNIT,
        View::Bool(yes) => yes.into(),
        View::Int(n) => n.into(),
        View::Float(x) => x.into(),
        View::Char(c) => c.into(),
        View::Str(text) => rhai::ImmutableString::from(text).into(),
        View::Blob(bytes) => Dynamic::from_blob(bytes.to_vec()),
        View::Range(range) if range.kind == RangeKind::Exclusive => Dynamic::from(range.start..range.end),
        View::Range(range) if range.kind == RangeKind::Inclusive => Dynamic::from(range.start..=range.end),
        _ => value.as_object::<Stock>()?.0.clone(),
    })
}

pub fn as_range(value: &Dynamic) -> Option<IntRange> {
    let exclusive = value.read_lock::<Range<i64>>().map(|range| IntRange::new(range.start, range.end, false));
    exclusive.or_else(|| {
        value.read_lock::<RangeInclusive<i64>>().map(|range| IntRange::new(*range.start(), *range.end(), true))
    })
}

/// `None` unless it is `()`, a bool, a number or a char.
pub fn as_scalar(value: &Dynamic) -> Option<Value<'static>> {
    let number = value.as_int().map(Value::int).or_else(|_| value.as_float().map(Value::float));
    let other = |_| value.as_bool().map(Value::bool).or_else(|_| value.as_char().map(Value::char));
    number.or_else(other).ok().or(value.is_unit().then_some(Value::UNIT))
}

fn from_dynamic<'a>(arena: &'a Arena, value: &Dynamic) -> Result<Value<'a>, ScriptError> {
    Ok(if let Some(scalar) = as_scalar(value) {
        scalar
    } else if let Ok(text) = value.as_immutable_string_ref() {
        check_len(text.len()).map(|()| arena.str(&text))?
    } else if let Ok(bytes) = value.as_blob_ref() {
        check_len(bytes.len()).map(|()| Value::blob(arena.slice(&bytes)))?
    } else if let Ok(items) = value.as_array_ref() {
        arena.array(&items.iter().map(|item| from_dynamic(arena, item)).collect::<Result<Vec<_>, _>>()?)
    } else {
        as_range(value).map_or_else(|| arena.object(Stock(value.clone())), |range| arena.range(range))
    })
}

/// Calls a function or an operator, which may replace its first argument. `None` if there is none for these types.
#[cold]
pub fn call<'a>(arena: &'a Arena, name: &str, args: &mut [Value<'a>]) -> Result<Option<Value<'a>>, ScriptError> {
    let Some(mut converted) = args.iter().map(|arg| to_dynamic(*arg)).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    if name.starts_with(char::is_alphabetic) && !has_function(name) {
        return Ok(None);
    }
    let result = ENGINE.with(|engine| {
        let global = engine.new_global_runtime_state();
        let context = NativeCallContext::new_with_all_fields(engine, "", None, &global, Position::NONE);
        context.call_native_fn_raw(name, !args.is_empty(), &mut converted.iter_mut().collect::<Vec<_>>())
    });
    match result {
        Ok(value) => {
            if let Some(first) = args
                .first_mut()
                .filter(|_| crate::lang::library::changes_receiver(name.into(), converted.len()) || name == "split")
            {
                *first = from_dynamic(arena, &converted[0])?;
            }
            from_dynamic(arena, &value).map(Some)
        }
        Err(error) if matches!(*error, EvalAltResult::ErrorFunctionNotFound(..) | EvalAltResult::ErrorDotExpr(..)) => {
            Ok(None)
        }
        Err(error) => Err(self::error(error.unwrap_inner())),
    }
}

/// An error in Rhai's words. It must have no position.
#[cold]
pub fn error(error: &EvalAltResult) -> ScriptError {
    use EvalAltResult::{ErrorArithmetic, ErrorArrayBounds, ErrorBitFieldBounds, ErrorStringBounds};
    let kind = match error {
        ErrorArithmetic(..) => ErrorKind::Arithmetic,
        ErrorArrayBounds(..) | ErrorStringBounds(..) | ErrorBitFieldBounds(..) => ErrorKind::OutOfBounds,
        _ => ErrorKind::Runtime,
    };
    ScriptError::of(kind, error.to_string())
}

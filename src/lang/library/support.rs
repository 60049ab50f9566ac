//! The hidden functions that the rules and the prelude call, and errors that the evaluator and compiled code share.

use super::Type::{Any, Array, Bool, Int, Text, Unit};
use super::{Argument, Native, Outcome, check_len, edits, gives, truth};
use crate::lang::runtime::{compare, iterate};
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{Arena, Tag, Value, View};

/// Takes an item and the name of the variable that gets its position, and fails if the item is a pair.
pub const NO_PAIR: &str = "__no_pair";
/// Takes an item out of its place, and leaves `()` there.
pub const MOVE: &str = "__move";
/// More than this is asked for only as it is needed, in case the loop that fills it fails early.
const MAX_AT_ONCE: usize = 1 << 24;

pub const ALL: &[Native] = &[
    gives(NO_PAIR, &[Any, Text], Unit, |_, a| no_pair(a[0], &a[1].text())),
    edits(MOVE, &[Any], Any, |mut place, _| Ok(place.replace(Value::UNIT))),
    gives("__with_capacity", &[Int], Array, |arena, a| {
        let len = a[0].whole() as usize;
        check_len(len).map(|()| arena.with_capacity(Tag::Array, len.min(MAX_AT_ONCE)))
    }),
    gives("__identical", &[Any, Any], Bool, |_, a| truth(compare::identical(a[0], a[1]))),
    gives("__is_before", &[Any], Bool, |_, a| match a[0].view() {
        View::Bool(yes) => truth(yes),
        View::Int(_) | View::Float(_) => truth(a[0].number() < 0.0),
        _ => Err(ScriptError::new(format!("sort's closure gave {}", a[0].described()))
            .help("it compares two items and gives a number or a bool; to sort by a key, use `sort_by_key`")),
    }),
    gives("__items", &[Any], Array, |arena, a| match iterate::expanded(arena, a[0])? {
        items if items.tag() == Tag::Array => Ok(items),
        _ if a[0].is_unit() => Ok(Value::array(&[])),
        _ => Err(ScriptError::new(format!("flat_map's closure must give an array or (), not {}", a[0].described()))),
    })
    .sharing_nothing(),
];

/// `position` is the name or the pattern that would be given the item's position.
pub fn no_pair<'a>(item: Value, position: &dyn std::fmt::Display) -> Outcome<'a> {
    if item.as_pair().is_none() {
        return Ok(Value::UNIT);
    }
    let error =
        ScriptError::new(format!("`{position}` would be the position of {} in its array, not its value", item.brief()));
    Err(error.help("unpack a pair in brackets, as in `|[k, v]|` and `for [k, v] in pairs`, or name the position `i`"))
}

#[cold]
pub fn not_a_bool(value: Value) -> ScriptError {
    ScriptError::new(format!("expected true or false, not {}", value.described()))
        .help("compare it with something: `x != 0`, `x != ()`, `x != \"\"`")
}

/// What `catch (error)` binds: the value that was thrown, or else a map with the fields that Rhai gives it.
pub fn caught<'a>(arena: &'a Arena, error: &ScriptError) -> Value<'a> {
    let kind = match &error.kind {
        ErrorKind::Thrown(value) => return arena.copy(value.get()),
        ErrorKind::Syntax => "ErrorParsing",
        ErrorKind::Arithmetic => "ErrorArithmetic",
        ErrorKind::OutOfBounds => "ErrorArrayBounds",
        ErrorKind::UnknownVariable(_) => "ErrorVariableNotFound",
        ErrorKind::UnknownFunction { .. } => "ErrorFunctionNotFound",
        ErrorKind::UnknownProperty { .. } => "ErrorPropertyNotFound",
        _ => "ErrorRuntime",
    };
    let site = error.site.unwrap_or_default();
    let values =
        [Value::str(kind), arena.str(&error.message), Value::int(site.line.into()), Value::int(site.column.into())];
    arena.map(&Vec::from_iter(["error", "message", "line", "position"].map(Value::str).into_iter().zip(values)))
}

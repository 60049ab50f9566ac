//! What `for` goes through, and ranges where an array is wanted.

use super::Caller;
use crate::lang::ScriptError;
use crate::lang::library::{FloatRange, Outcome};
use crate::value::{Arena, Tag, Value, View, advance};

/// The longest range that is turned into an array.
const MAX_EXPANDED: usize = 100_000_000;

fn check_expandable(len: usize) -> Result<(), ScriptError> {
    if len <= MAX_EXPANDED {
        return Ok(());
    }
    let error = ScriptError::new(format!("a range of more than {MAX_EXPANDED} numbers cannot be used as an array"));
    Err(error.help("loop over it with `for`, or make it an RDD with `sc.range`"))
}

pub fn is_range(value: Value) -> bool {
    value.tag() == Tag::Range || value.as_object::<FloatRange>().is_some()
}

/// The array of a range's numbers; anything else as it is.
pub fn expanded<'a>(arena: &'a Arena, value: Value<'a>) -> Outcome<'a> {
    let counted = |number| {
        advance(size_of::<Value>());
        number
    };
    if let Some(range) = value.as_range() {
        check_expandable(range.len())?;
        Ok(arena.collect(range.iter().map(Value::int).map(counted)))
    } else if let Some(range) = value.as_object::<FloatRange>() {
        check_expandable(range.estimated_len())?;
        let mut cursor = 0;
        Ok(arena.collect(std::iter::from_fn(|| range.next(&mut cursor)).map(Value::float).map(counted)))
    } else {
        Ok(value)
    }
}

/// The items of an array or a range; `None` for anything else.
pub fn as_array<'a>(arena: &'a Arena, value: Value<'a>) -> Result<Option<&'a [Value<'a>]>, ScriptError> {
    expanded(arena, value).map(Value::as_array)
}

/// The next item of `subject`. `cursor` starts at 0, and for an array or a range it is the position.
#[inline]
pub fn next<'a>(caller: &Caller<'a>, subject: Value<'a>, cursor: &mut usize) -> Result<Option<Value<'a>>, ScriptError> {
    let at = *cursor;
    let (step, item) = match subject.view() {
        View::Array(items) => (1, items.get(at).copied()),
        View::Range(range) => (1, (at < range.len()).then(|| Value::int(range.at(at)))),
        View::Str(text) => text[at..].chars().next().map_or((0, None), |c| (c.len_utf8(), Some(Value::char(c)))),
        View::Blob(bytes) => (1, bytes.get(at).map(|byte| Value::int((*byte).into()))),
        View::Dict(fields) => fields
            .entry_from(at)
            .map_or((0, None), |(found, key, value)| (found + 1 - at, Some(caller.arena.holding(&[key, value])))),
        _ => return next_of_other(caller, subject, cursor),
    };
    *cursor += step;
    Ok(item)
}

#[cold]
fn next_of_other<'a>(
    caller: &Caller<'a>,
    subject: Value,
    cursor: &mut usize,
) -> Result<Option<Value<'a>>, ScriptError> {
    if let Some(range) = subject.as_object::<FloatRange>() {
        return Ok(range.next(cursor).map(Value::float));
    }
    caller.program.hosts.iter().find_map(|host| host.next(caller, subject)).unwrap_or_else(|| {
        let error = ScriptError::new("For loop expects iterable type");
        Err(if subject.tag() == Tag::Map {
            error.help("`for [key, value] in map.pairs()` goes through a map")
        } else {
            error
        })
    })
}

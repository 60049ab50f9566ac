//! What operators require of records and of closures' results, and what they say otherwise.

use super::Origin;
use crate::lang::{Closure, ScriptError, as_array};
use crate::value::{Arena, Tag, Value};

#[cold]
pub fn not_a_pair(record: Value, origin: &Origin) -> ScriptError {
    let error = ScriptError::new(format!("{} needs [key, value] pairs, not {}", origin.method, record.described()));
    error.help("make pairs first, with `map(|x| [key, value])` or `keyBy(|x| key)`").at(origin.site)
}

#[cold]
pub fn not_a_verdict(result: Value, origin: &Origin, closure: &Closure) -> ScriptError {
    let error =
        ScriptError::new(format!("{}'s closure must give true or false, not {}", origin.method, result.described()));
    error.help("compare it with something: `x != 0`, `x != ()`, `x != \"\"`").at(closure.site())
}

/// The records that a closure such as `flatMap`'s gave: an array's, a range's, or none for `()`.
pub fn items<'a>(arena: &'a Arena, returned: Value<'a>, origin: &Origin) -> Result<&'a [Value<'a>], ScriptError> {
    if returned.is_unit() {
        return Ok(&[]);
    }
    as_array(arena, returned).map_err(|error| error.at(origin.site))?.ok_or_else(|| {
        let message =
            format!("{}'s closure must give an array, or () for nothing, not {}", origin.method, returned.described());
        let help = match returned.tag() {
            Tag::Str => "`split(\" \")` gives a text's words, and `to_chars()` its characters",
            Tag::Map | Tag::Dict => "`pairs()` gives its entries as an array",
            _ => "for one record, give `[record]`",
        };
        ScriptError::new(message).help(help).at(origin.site)
    })
}

/// The arguments for a closure that is offered `args`: the same, or the items of a lone array for `|k, v|`.
#[inline]
pub fn arguments<'v, 'a: 'v>(
    closure: &Closure,
    origin: &Origin,
    args: &'v [Value<'a>],
) -> Result<&'v [Value<'a>], ScriptError> {
    if closure.accepts(args.len()) {
        return Ok(args);
    }
    match args {
        [record]
            if let Some(items) = record.as_array().filter(|items| items.len() > 1 && closure.accepts(items.len())) =>
        {
            Ok(items)
        }
        _ => Err(wrong_arguments(closure, origin, args)),
    }
}

#[cold]
pub fn wrong_arguments(closure: &Closure, origin: &Origin, args: &[Value]) -> ScriptError {
    let (method, arity) = (&origin.method, closure.arity());
    let error = match args {
        [record] if arity > 1 => ScriptError::new(format!(
            "{method}'s closure unpacks an array of {arity}, but the record is {}",
            record.described()
        ))
        .help("take the record whole, with `|x|`"),
        _ => ScriptError::new(format!("{method} passes {} to its closure, which takes {arity}", counted(args.len()))),
    };
    error.at(closure.site())
}

fn counted(arguments: usize) -> String {
    format!("{arguments} argument{}", if arguments == 1 { "" } else { "s" })
}

/// Adds to an error what the closure was given.
#[cold]
pub fn blame(mut error: ScriptError, closure: &Closure, args: &[Value]) -> ScriptError {
    if error.is_failure() {
        error.record.get_or_insert_with(|| args.iter().map(|arg| arg.brief()).collect::<Vec<_>>().join(", "));
    }
    error.at(closure.site())
}

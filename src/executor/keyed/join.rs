//! What joins, `intersection` and `subtract` make of the records of a `cogroup`.

use crate::executor::stream::{Flow, Sink, emit, emit_pairs};
use crate::storage::BATCH;
use crate::value::Value;

/// The key and each side's values.
#[inline]
fn two_sides<'a>(group: &Value<'a>) -> Option<(Value<'a>, &'a [Value<'a>], &'a [Value<'a>])> {
    let (key, sides) = group.as_pair()?;
    let (left, right) = sides.as_pair()?;
    Some((key, left.as_array()?, right.as_array()?))
}

/// Passes on `[key, [left, right]]` for each match. A side that is kept without a match meets `()`.
pub fn join(groups: &[Value], keep_left: bool, keep_right: bool, out: &mut Sink) -> Flow {
    let mut flush =
        |matches: &[(Value, [Value; 2])]| emit_pairs(matches.iter().map(|(key, both)| [*key, Value::array(both)]), out);
    let mut matches = Vec::with_capacity(BATCH);
    for (key, left, right) in groups.iter().filter_map(two_sides) {
        let left = if left.is_empty() && keep_right { &[Value::UNIT] } else { left };
        let right = if right.is_empty() && keep_left { &[Value::UNIT] } else { right };
        for x in left {
            for y in right {
                matches.push((key, [*x, *y]));
                if matches.len() == BATCH {
                    flush(&matches)?;
                    matches.clear();
                }
            }
        }
    }
    flush(&matches)
}

/// Passes on the groups that have values on every side.
pub fn in_all(groups: &[Value], out: &mut Sink) -> Flow {
    let is_full = |group: &Value| {
        let sides = group.as_pair().and_then(|(_, sides)| sides.as_array()).unwrap_or_default();
        sides.iter().all(|side| side.as_array().is_some_and(|values| !values.is_empty()))
    };
    emit(groups.iter().copied().filter(is_full), out)
}

/// Passes on the left side's pairs for the keys that the right side lacks.
pub fn only_left(groups: &[Value], out: &mut Sink) -> Flow {
    let unmatched = groups.iter().filter_map(two_sides).filter(|(_, _, right)| right.is_empty());
    emit_pairs(unmatched.flat_map(|(key, left, _)| left.iter().map(move |value| [key, *value])), out)
}

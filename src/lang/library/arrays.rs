//! Functions on arrays that call no closure.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::Type::{Any, Array, Bool, Char, Dict, Float, Int, Text};
use super::{Argument, Native, Outcome, added, count, decline, truth, twin, window};
use crate::lang::{ScriptError, compare};
use crate::value::{Arena, Tag, Value, View, deeper, float_word};

pub const ALL: &[Native] = &[
    twin("len", &[Array], Int, |_, a| count(a[0].items().len())).property(),
    twin("is_empty", &[Array], Bool, |_, a| truth(a[0].items().is_empty())).property(),
    twin("get", &[Array, Int], Any, |_, a| {
        let (items, index) = (a[0].items(), a[1].whole());
        let position = if index < 0 { index + items.len() as i64 } else { index };
        Ok(items.get(position as usize).copied().unwrap_or(Value::UNIT))
    }),
    twin("contains", &[Array, Any], Bool, |_, a| truth(position(a[0].items(), a[1])?.is_some())),
    twin("index_of", &[Array, Any], Int, |_, a| position(a[0].items(), a[1])?.map_or(Ok(Value::int(-1)), count)),
    twin("extract", &[Array, Int], Array, |_, a| part(a[0], a[1].whole(), i64::MAX)),
    twin("extract", &[Array, Int, Int], Array, |_, a| part(a[0], a[1].whole(), a[2].whole())),
    twin("truncate", &[Array, Int], Array, |_, a| part(a[0], 0, a[1].whole())).updating(),
    twin("chop", &[Array, Int], Array, |_, a| part(a[0], -a[1].whole().max(0), a[1].whole())).updating(),
    twin("reverse", &[Array], Array, |arena, a| Ok(arena.collect(a[0].items().iter().rev().copied()))).updating(),
    twin("pad", &[Array, Int, Any], Array, |arena, a| {
        let (items, len) = (a[0].items(), a[1].whole().max(0) as usize);
        if len > super::lengthy::LONG_PAD {
            return Err(decline());
        }
        let padded = arena.filled(len.max(items.len()), a[2]);
        padded[..items.len()].copy_from_slice(items);
        Ok(Value::array(padded))
    })
    .updating(),
    added("dedup", &[Array], Array, |arena, a| {
        Ok(arena.collect(a[0].items().chunk_by(|x, y| compare::same(*x, *y)).map(|run| run[0])))
    })
    .updating(),
    added("sort", &[Array], Array, |arena, a| sorted(arena, a[0].items(), false)).updating(),
    added("order", &[Array], Array, |arena, a| sorted(arena, a[0].items(), false)),
    added("sort_desc", &[Array], Array, |arena, a| sorted(arena, a[0].items(), true)).updating(),
    added("sort_by_key", &[Array], Array, |arena, a| {
        let keys = pairs("sort_by_key", a[0])?.into_iter().map(|(key, _)| key);
        sorted_by(arena, a[0].items(), arena.collect(keys).items(), false)
    })
    .updating(),
    added("__sorted_by", &[Array, Array], Array, |arena, a| sorted_by(arena, a[0].items(), a[1].items(), false)),
    added("take", &[Array, Int], Array, |_, a| part(a[0], 0, a[1].whole())),
    added("zip", &[Array, Array], Array, |arena, a| {
        Ok(arena.collect(a[0].items().iter().zip(a[1].items()).map(|(left, right)| arena.pair(*left, *right))))
    }),
    added("sum", &[Array], Any, |_, a| sum(a[0].items())).property(),
    added("mean", &[Array], Float, |_, a| {
        let items = not_empty("mean", a[0])?;
        let total = items.iter().try_fold(0.0, |total, item| item.as_number().map(|x| total + x).ok_or(*item));
        Ok(Value::float(total.map_err(|item| not_a_number("mean", item))? / items.len() as f64))
    })
    .property(),
    added("min", &[Array], Any, |_, a| extreme(not_empty("min", a[0])?, Ordering::Less)).property(),
    added("max", &[Array], Any, |_, a| extreme(not_empty("max", a[0])?, Ordering::Greater)).property(),
    added("join", &[Array], Text, |arena, a| join(arena, a[0].items(), "")),
    added("join", &[Array, Text], Text, |arena, a| join(arena, a[0].items(), a[1].text())),
    added("join", &[Array, Char], Text, |arena, a| join(arena, a[0].items(), a[1].letter().encode_utf8(&mut [0; 4]))),
    added("to_dict", &[Array], Dict, |arena, a| Ok(arena.dict(&pairs("to_dict", a[0])?))),
];

fn position(items: &[Value], wanted: Value) -> Result<Option<usize>, ScriptError> {
    // A foreign value may be a closure, or have an `==` of its own.
    if wanted.tag() == Tag::Foreign {
        return Err(decline());
    }
    // Items are nearly always of the wanted type, and those that are scalars can be told apart by their words.
    let is_exact = matches!(wanted.tag(), Tag::Int | Tag::Char);
    let is_wanted = |item: &Value| {
        if is_exact && item.words().0 == wanted.words().0 {
            item.words() == wanted.words()
        } else {
            compare::same(*item, wanted)
        }
    };
    Ok(items.iter().position(is_wanted))
}

fn part<'a>(array: Value<'a>, start: i64, len: i64) -> Outcome<'a> {
    let items = array.items();
    Ok(Value::array(&items[window(items.len(), start, len)]))
}

fn pairs<'a>(function: &str, array: Value<'a>) -> Result<Vec<(Value<'a>, Value<'a>)>, ScriptError> {
    let refuse =
        |item: &Value| ScriptError::new(format!("{function} needs [key, value] pairs, not {}", item.described()));
    array.items().iter().map(|item| item.as_pair().ok_or_else(|| refuse(item))).collect()
}

fn not_empty<'a>(function: &str, array: Value<'a>) -> Result<&'a [Value<'a>], ScriptError> {
    let refuse = || ScriptError::new(format!("an empty array has no {function}")).help("check `is_empty()` first");
    Some(array.items()).filter(|items| !items.is_empty()).ok_or_else(refuse)
}

#[cold]
fn not_a_number(function: &str, item: Value) -> ScriptError {
    let error = ScriptError::new(format!("{function} needs numbers, not {}", item.described()));
    if item.tag() == Tag::Str { error.help("turn text into numbers with `parse_int` or `parse_float`") } else { error }
}

/// An int, until a float comes.
fn sum<'a>(items: &[Value]) -> Outcome<'a> {
    let mut whole: i64 = 0;
    for (i, item) in items.iter().enumerate() {
        let Some(n) = item.as_int() else {
            let total = items[i..]
                .iter()
                .try_fold(whole as f64, |total, item| item.as_number().map(|x| total + x).ok_or(*item));
            return total.map(Value::float).map_err(|item| not_a_number("sum", item));
        };
        whole = whole.checked_add(n).ok_or_else(|| ScriptError::new(format!("Addition overflow: {whole} + {n}")))?;
    }
    Ok(Value::int(whole))
}

fn extreme<'a>(items: &[Value<'a>], wanted: Ordering) -> Outcome<'a> {
    items[1..].iter().try_fold(items[0], |best, item| Ok(if item.compare(best)? == wanted { *item } else { best }))
}

fn join<'a>(arena: &'a Arena, items: &[Value<'a>], separator: &str) -> Outcome<'a> {
    let refuse = || {
        ScriptError::new("join needs plain values, and makes at most 2 GiB of text")
            .help("call `to_string` on each item first")
    };
    arena.joined(items, separator).ok_or_else(refuse)
}

fn sorted<'a>(arena: &'a Arena, items: &[Value<'a>], descending: bool) -> Outcome<'a> {
    let all = |tag| items.iter().all(|item| item.tag() == tag);
    let sorted = if all(Tag::Char) {
        let sorted = arena.slice(items);
        sorted.sort_unstable_by_key(|item| item.words().1);
        sorted
    } else if all(Tag::Int) {
        let numbers = arena.filled(items.len(), 0);
        numbers.iter_mut().zip(items).for_each(|(n, item)| *n = item.whole());
        numbers.sort_unstable();
        let sorted = arena.filled(items.len(), Value::UNIT);
        sorted.iter_mut().zip(numbers).for_each(|(item, n)| *item = Value::int(*n));
        sorted
    } else if all(Tag::Str) {
        let sorted = arena.slice(items);
        sorted.sort_unstable_by_key(|item| item.text());
        sorted
    } else {
        return sorted_by(arena, items, items, descending);
    };
    if descending {
        sorted.reverse();
    }
    Ok(Value::array(sorted))
}

/// An order among all values, which the standard sort insists on. It is the real order wherever there is one.
#[inline]
fn total_order(a: Value, b: Value) -> Ordering {
    let rank = |value: Value| if value.tag() == Tag::Float { Tag::Int } else { value.tag() };
    match (a.view(), b.view()) {
        (View::Array(a), View::Array(b)) => a
            .iter()
            .zip(b)
            .map(|(a, b)| if a.tag() == Tag::Array { deeper(|| total_order(*a, *b)) } else { total_order(*a, *b) })
            .find(|order| order.is_ne())
            .unwrap_or(a.len().cmp(&b.len())),
        _ if rank(a) != rank(b) || a.tag() > Tag::Array => rank(a).cmp(&rank(b)),
        _ => a.compare(b).unwrap_or(Ordering::Equal),
    }
}

fn sorted_by<'a>(arena: &'a Arena, items: &[Value<'a>], keys: &[Value<'a>], descending: bool) -> Outcome<'a> {
    let all = |tag| keys.iter().all(|key| key.tag() == tag);
    if all(Tag::Int) {
        return Ok(in_order_of(arena, items, keys.iter().map(|key| key.whole()), descending));
    }
    if all(Tag::Float) {
        return Ok(in_order_of(arena, items, keys.iter().map(|key| float_word(key.number())), descending));
    }
    if all(Tag::Str) {
        return Ok(in_order_of(arena, items, keys.iter().map(|key| key.text()), descending));
    }
    let mut keyed: Vec<_> = keys.iter().copied().zip(items.iter().copied()).collect();
    keyed.sort_by(|(a, _), (b, _)| if descending { total_order(*b, *a) } else { total_order(*a, *b) });
    // Keys that have no real order end up next to each other somewhere.
    keyed.windows(2).try_for_each(|neighbours| neighbours[0].0.compare(neighbours[1].0).map(drop))?;
    Ok(arena.collect(keyed.into_iter().map(|(_, item)| item)))
}

/// A stable sort by keys of one plain type.
fn in_order_of<'a, K: Ord>(
    arena: &'a Arena,
    items: &[Value<'a>],
    keys: impl Iterator<Item = K>,
    descending: bool,
) -> Value<'a> {
    let mut keyed: SmallVec<[(K, Value); 16]> = keys.zip(items.iter().copied()).collect();
    keyed.sort_by(|(a, _), (b, _)| if descending { b.cmp(a) } else { a.cmp(b) });
    arena.collect(keyed.into_iter().map(|(_, item)| item))
}

//! Functions on arrays that call no closure.

use std::cmp::Ordering;
use std::ops::Range;

use super::Type::{Any, Array, Bool, Char, Dict, Float, Int, Text, Unit};
use super::sorting::{sorted, sorted_by};
use super::{Argument, Native, Outcome, check_len, count, done, edits, gives, replaces, truth, window};
use crate::lang::runtime::access::resolve;
use crate::lang::runtime::compare;
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{Arena, Editor, Tag, Value, ValueError};

pub const ALL: &[Native] = &[
    gives("len", &[Array], Int, |_, a| count(a[0].items().len())).property(),
    gives("is_empty", &[Array], Bool, |_, a| truth(a[0].items().is_empty())).property(),
    gives("get", &[Array, Int], Any, |_, a| Ok(at(a).map_or(Value::UNIT, |at| a[0].items()[at]))).sharing_nothing(),
    gives("contains", &[Array, Any], Bool, |_, a| truth(position(a[0].items(), a[1]).is_some())),
    gives("index_of", &[Array, Any], Int, index_of),
    gives("index_of", &[Array, Any, Int], Int, index_of),
    gives("extract", &[Array, Int], Array, |arena, a| part(arena, a[0], a[1].whole(), i64::MAX)).sharing_nothing(),
    gives("extract", &[Array, Int, Int], Array, |arena, a| part(arena, a[0], a[1].whole(), a[2].whole()))
        .sharing_nothing()
        .or_range(),
    gives("take", &[Array, Int], Array, |arena, a| part(arena, a[0], 0, a[1].whole())).sharing_nothing(),
    edits("push", &[Array, Any], Unit, |mut array, a| done(array.splice(end(a), &a[1..]))),
    edits("append", &[Array, Array], Unit, |mut array, a| done(array.splice(end(a), a[1].items()))),
    edits("insert", &[Array, Int, Any], Unit, |mut array, a| done(array.splice(span(a, a[1].whole(), 0), &a[2..]))),
    edits("set", &[Array, Int, Any], Unit, |array, a| {
        at(a).map(|at| array.item(at)).transpose()?.flatten().into_iter().for_each(|mut item| item.set(a[2]));
        Ok(Value::UNIT)
    }),
    edits("pop", &[Array], Any, |array, a| remove(array, resolve(-1, a[0].items().len()))),
    edits("shift", &[Array], Any, |array, a| remove(array, resolve(0, a[0].items().len()))),
    edits("remove", &[Array, Int], Any, |array, a| remove(array, at(a))),
    edits("clear", &[Array], Unit, |mut array, a| done(array.splice(span(a, 0, i64::MAX), &[]))),
    edits("truncate", &[Array, Int], Unit, |mut array, a| {
        done(array.splice(span(a, a[1].whole().max(0), i64::MAX), &[]))
    }),
    edits("chop", &[Array, Int], Unit, |mut array, a| {
        done(array.splice(0..a[0].items().len().saturating_sub(a[1].whole().max(0) as usize), &[]))
    }),
    edits("splice", &[Array, Int, Int, Array], Unit, |mut array, a| {
        done(array.splice(span(a, a[1].whole(), a[2].whole()), a[3].items()))
    })
    .or_range(),
    edits("split", &[Array, Int], Array, |array, a| drain(array, span(a, a[1].whole(), i64::MAX))),
    edits("drain", &[Array, Int, Int], Array, |array, a| drain(array, span(a, a[1].whole(), a[2].whole()))).or_range(),
    edits("retain", &[Array, Int, Int], Array, |mut array, a| {
        let (items, kept) = (a[0].items(), span(a, a[1].whole(), a[2].whole()));
        let others = array.arena().holding(&[&items[..kept.start], &items[kept.end..]].concat());
        array.set(array.arena().holding(&items[kept]));
        Ok(others)
    })
    .or_range(),
    edits("pad", &[Array, Int, Any], Unit, |mut array, a| {
        let len = a[1].whole().max(0) as usize;
        check_len(len).and_then(|()| done(array.pad(len, a[2])))
    }),
    replaces("reverse", &[Array], Array, |arena, a| Ok(arena.collect(a[0].items().iter().rev().copied()))),
    replaces("dedup", &[Array], Array, |arena, a| {
        Ok(arena.collect(a[0].items().chunk_by(|x, y| compare::same(*x, *y)).map(|run| run[0])))
    }),
    replaces("sort", &[Array], Array, |arena, a| sorted(arena, a[0].items(), false)),
    gives("order", &[Array], Array, |arena, a| sorted(arena, a[0].items(), false)),
    replaces("sort_desc", &[Array], Array, |arena, a| sorted(arena, a[0].items(), true)),
    gives("order_desc", &[Array], Array, |arena, a| sorted(arena, a[0].items(), true)),
    replaces("sort_by_key", &[Array], Array, |arena, a| {
        let keys = pairs("sort_by_key", a[0])?.into_iter().map(|(key, _)| key);
        sorted_by(arena, a[0].items(), arena.collect(keys).items(), false)
    }),
    gives("__sorted_by", &[Array, Array], Array, |arena, a| sorted_by(arena, a[0].items(), a[1].items(), false)),
    gives("zip", &[Array, Array], Array, |arena, a| {
        Ok(arena.collect(
            a[0].items().iter().zip(a[1].items()).map(|(left, right)| arena.holding(&[*left, *right]).retain()),
        ))
    })
    .sharing_nothing(),
    gives("sum", &[Array], Any, |_, a| sum(a[0].items())).property().sharing_nothing(),
    gives("mean", &[Array], Float, |_, a| {
        let items = not_empty("mean", a[0])?;
        let total = items.iter().try_fold(0.0, |total, item| item.as_number().map(|x| total + x).ok_or(*item));
        Ok(Value::float(total.map_err(|item| not_a_number("mean", item))? / items.len() as f64))
    })
    .property(),
    gives("min", &[Array], Any, |_, a| extreme(not_empty("min", a[0])?, Ordering::Less)).property().sharing_nothing(),
    gives("max", &[Array], Any, |_, a| extreme(not_empty("max", a[0])?, Ordering::Greater))
        .property()
        .sharing_nothing(),
    gives("join", &[Array], Text, |arena, a| join(arena, a[0].items(), "")),
    gives("join", &[Array, Text], Text, |arena, a| join(arena, a[0].items(), a[1].text())),
    gives("join", &[Array, Char], Text, |arena, a| join(arena, a[0].items(), a[1].letter().encode_utf8(&mut [0; 4]))),
    gives("to_dict", &[Array], Dict, |arena, a| Ok(arena.dict(&pairs("to_dict", a[0])?))),
];

/// The position in the array that the second argument stands for.
#[inline]
fn at(a: &[Value]) -> Option<usize> {
    resolve(a[1].whole(), a[0].items().len())
}

#[inline]
fn end(a: &[Value]) -> Range<usize> {
    a[0].items().len()..a[0].items().len()
}

#[inline]
fn span(a: &[Value], start: i64, len: i64) -> Range<usize> {
    window(a[0].items().len(), start, len)
}

#[inline]
fn remove<'a>(mut array: Editor<'a, '_>, position: Option<usize>) -> Outcome<'a> {
    let Some(at) = position else { return Ok(Value::UNIT) };
    let removed = array.get().items()[at];
    Ok(array.splice(at..at + 1, &[]).map(|()| removed)?)
}

fn drain<'a>(mut array: Editor<'a, '_>, span: Range<usize>) -> Outcome<'a> {
    let drained = array.arena().part_of(array.get(), &array.get().items()[span.clone()]);
    Ok(array.splice(span, &[]).map(|()| drained)?)
}

fn index_of<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let start = span(a, a.get(2).map_or(0, |start| start.whole()), 0).start;
    position(&a[0].items()[start..], a[1]).map_or(Ok(Value::int(-1)), |at| count(start + at))
}

fn position(items: &[Value], wanted: Value) -> Option<usize> {
    // Items are nearly always of the wanted type, and those that are scalars can be told apart by their words.
    let is_exact = matches!(wanted.tag(), Tag::Int | Tag::Char);
    let is_wanted = |item: &Value| {
        if is_exact && item.words().0 == wanted.words().0 {
            item.words() == wanted.words()
        } else {
            compare::same(*item, wanted)
        }
    };
    items.iter().position(is_wanted)
}

fn part<'a>(arena: &'a Arena, array: Value<'a>, start: i64, len: i64) -> Outcome<'a> {
    let items = array.items();
    Ok(arena.part_of(array, &items[window(items.len(), start, len)]))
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
        whole = whole
            .checked_add(n)
            .ok_or_else(|| ScriptError::of(ErrorKind::Arithmetic, format!("Addition overflow: {whole} + {n}")))?;
    }
    Ok(Value::int(whole))
}

fn extreme<'a>(items: &[Value<'a>], wanted: Ordering) -> Outcome<'a> {
    items[1..].iter().try_fold(items[0], |best, item| Ok(if item.compare(best)? == wanted { *item } else { best }))
}

fn join<'a>(arena: &'a Arena, items: &[Value<'a>], separator: &str) -> Outcome<'a> {
    Ok(arena.joined(items, separator).ok_or(ValueError::TooLong)?)
}

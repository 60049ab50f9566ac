//! Sorting arrays. It is stable, and a long sort heeds Ctrl-C.

use std::cmp::Ordering;

use super::{Argument, Outcome};
use crate::value::{Arena, Tag, Value, View, advance, deeper, float_word};

/// A longer sort is done in pieces of this size, between which it can be stopped.
const PIECE: usize = 1 << 18;

/// Sorts items of which no two are equal, or whose order then does not matter.
fn sort_by<T>(mut items: &mut [T], order: &impl Fn(&T, &T) -> Ordering) {
    while items.len() > PIECE {
        advance(size_of_val(items));
        if items.is_sorted_by(|a, b| order(a, b).is_le()) {
            return;
        }
        let (low, _, high) = items.select_nth_unstable_by(items.len() / 2, order);
        sort_by(low, order);
        items = high;
    }
    advance(size_of_val(items));
    items.sort_unstable_by(order);
}

pub(super) fn sorted<'a>(arena: &'a Arena, items: &[Value<'a>], descending: bool) -> Outcome<'a> {
    let all = |tag| items.iter().all(|item| item.tag() == tag);
    let sorted = if all(Tag::Char) {
        let sorted = arena.slice(items);
        sort_by(sorted, &|a, b| a.words().1.cmp(&b.words().1));
        sorted
    } else if all(Tag::Int) {
        let numbers = arena.filled(items.len(), 0);
        numbers.iter_mut().zip(items).for_each(|(n, item)| *n = item.whole());
        sort_by(numbers, &i64::cmp);
        let sorted = arena.filled(items.len(), Value::UNIT);
        sorted.iter_mut().zip(numbers).for_each(|(item, n)| *item = Value::int(*n));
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
    let rank = |value: Value| match value.tag() {
        Tag::Float => Tag::Int as u8,
        Tag::Date => Tag::Timestamp as u8,
        tag => tag as u8,
    };
    match (a.view(), b.view()) {
        (View::Array(a), View::Array(b)) => a
            .iter()
            .zip(b)
            .map(|(a, b)| if a.tag() == Tag::Array { deeper(|| total_order(*a, *b)) } else { total_order(*a, *b) })
            .find(|order| order.is_ne())
            .unwrap_or(a.len().cmp(&b.len())),
        _ if rank(a) != rank(b) || a.tag().is_container() => rank(a).cmp(&rank(b)),
        _ => a.compare(b).unwrap_or(Ordering::Equal),
    }
}

/// The start of a key, as a number that never sorts against the key's own order among keys that start alike in type.
#[inline]
fn prefix(key: Value) -> u64 {
    match key.view() {
        View::Int(n) => n as u64 ^ 1 << 63,
        View::Float(x) => float_word(x),
        View::Str(text) => {
            text.bytes().take(8).zip((0..8).rev()).fold(0, |word, (byte, at)| word | u64::from(byte) << (8 * at))
        }
        View::Timestamp(time) => time.seconds() as u64 ^ 1 << 63,
        View::Date(date) => date.days() as u64 ^ 1 << 63,
        _ => 0,
    }
}

pub(super) fn sorted_by<'a>(
    arena: &'a Arena,
    items: &[Value<'a>],
    keys: &[Value<'a>],
    descending: bool,
) -> Outcome<'a> {
    let first = |key: &Value<'a>| key.as_array().map_or(*key, |parts| parts.first().copied().unwrap_or(Value::UNIT));
    let kind = |key: &Value<'a>| (key.tag(), first(key).tag());
    let are_alike = keys.iter().all(|key| kind(key) == kind(&keys[0]));
    let is_whole = are_alike && keys.first().is_none_or(|key| matches!(key.tag(), Tag::Int | Tag::Float | Tag::Date));
    let flip = if descending { u64::MAX } else { 0 };
    let order = arena.filled(keys.len(), (0, 0));
    for (position, (entry, key)) in order.iter_mut().zip(keys).enumerate() {
        *entry = (if are_alike { prefix(first(key)) ^ flip } else { 0 }, position);
    }
    sort_by(order, &Ord::cmp);
    for run in order.chunk_by_mut(|a, b| a.0 == b.0).filter(|run| run.len() > 1 && !is_whole) {
        sort_by(run, &|&(_, a), &(_, b)| {
            let (low, high) = if descending { (b, a) } else { (a, b) };
            total_order(keys[low], keys[high]).then(a.cmp(&b))
        });
        // Keys that have no real order end up next to each other somewhere.
        run.windows(2).try_for_each(|pair| keys[pair[0].1].compare(keys[pair[1].1]).map(drop))?;
    }
    Ok(arena.collect(order.iter().map(|(_, position)| items[*position])))
}

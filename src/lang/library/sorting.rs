//! Sorting arrays. It is stable, and a long sort heeds Ctrl-C.

use super::{Argument, Outcome};
use crate::value::sort::{order, sort_in_pieces};
use crate::value::{Arena, Tag, Value};

pub(super) fn sorted<'a>(arena: &'a Arena, items: &[Value<'a>], descending: bool) -> Outcome<'a> {
    if items.iter().any(|item| item.tag() != Tag::Int) {
        return sorted_by(arena, items, items, descending);
    }
    let flip = if descending { -1 } else { 0 };
    let mut numbers: Vec<_> = items.iter().map(|item| item.whole() ^ flip).collect();
    sort_in_pieces(&mut numbers);
    Ok(arena.collect(numbers.into_iter().map(|n| Value::int(n ^ flip))))
}

pub(super) fn sorted_by<'a>(arena: &'a Arena, items: &[Value<'a>], keys: &[Value], descending: bool) -> Outcome<'a> {
    Ok(arena.collect(order(keys, !descending)?.into_iter().map(|item| items[item.position()])))
}

//! Brings scattered values into the processor's cache before they are worked on.

use std::hint::black_box;

use crate::value::{Value, View};

/// Reads a little of each value's contents. In so tight a loop the cache misses overlap; in real work they queue up.
#[inline]
pub fn warm<'a>(values: impl Iterator<Item = Value<'a>>) {
    black_box(values.fold(0, |sum, value| sum ^ ends(value)));
}

/// Something from the first and last of the contents. A copied container's last item lies behind the others.
#[inline(always)]
fn ends(value: Value) -> u8 {
    let of_text = |text: &str| text.bytes().next().unwrap_or(0) ^ text.bytes().next_back().unwrap_or(0);
    let items = match value.view() {
        View::Str(text) => return of_text(text),
        _ => value.children(),
    };
    let (Some(first), Some(last)) = (items.first(), items.last()) else { return 0 };
    value.holders().unwrap_or(0) as u8 ^ first.tag() as u8 ^ last.as_str().map_or(0, of_text)
}

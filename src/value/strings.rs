//! Cutting text up and putting it together, which is much of what closures do.

use std::cell::RefCell;
use std::fmt::Write;

use super::{Arena, MAX_LEN, Value};

thread_local! {
    static BUFFER: RefCell<String> = const { RefCell::new(String::new()) };
}

/// A buffer that has grown past this is not kept.
const KEPT_BUFFER: usize = 1 << 20;

impl Arena {
    /// The pieces of `text` between occurrences of `separator`. They borrow from `text`.
    #[inline]
    pub fn split<'a>(&'a self, text: &'a str, separator: &str) -> Value<'a> {
        let mut start = 0;
        let piece = |end: usize| Value::str(&text[std::mem::replace(&mut start, end + separator.len())..end]);
        match separator.as_bytes() {
            [] => self.array(&[Value::str(text)]),
            [byte] => self.collect(memchr::memchr_iter(*byte, text.as_bytes()).chain([text.len()]).map(piece)),
            bytes => self.collect(memchr::memmem::find_iter(text.as_bytes(), bytes).chain([text.len()]).map(piece)),
        }
    }

    /// The values as `print` shows them, with `separator` between. `None` if one is not plain, or the text too long.
    pub fn joined<'a>(&'a self, values: &[Value], separator: &str) -> Option<Value<'a>> {
        BUFFER.with_borrow_mut(|buffer| {
            buffer.clear();
            for (i, value) in values.iter().enumerate() {
                if i > 0 && !separator.is_empty() {
                    buffer.push_str(separator);
                }
                match (value.as_str(), value.as_int()) {
                    (Some(text), _) => buffer.push_str(text),
                    (_, Some(n)) => buffer.push_str(itoa::Buffer::new().format(n)),
                    _ if value.is_plain() => write!(buffer, "{value}").ok()?,
                    _ => return None,
                }
                if buffer.len() > MAX_LEN {
                    *buffer = String::new();
                    return None;
                }
            }
            let joined = self.str(buffer);
            if buffer.capacity() > KEPT_BUFFER {
                *buffer = String::new();
            }
            Some(joined)
        })
    }
}

//! The functions on blobs that a loop is likely to call, or that could be asked for too much memory. Rhai has the rest.

use super::Type::{Blob, Bool, Int, Unit};
use super::{Argument, Native, Outcome, check_len, count, done, edits, gives, replaces, truth};
use crate::lang::runtime::access::resolve;
use crate::value::{Arena, Value, View};

pub const ALL: &[Native] = &[
    gives("blob", &[Int], Blob, |arena, a| padded(arena, &[], a[0], Value::int(0))),
    gives("blob", &[Int, Int], Blob, |arena, a| padded(arena, &[], a[0], a[1])),
    replaces("pad", &[Blob, Int, Int], Blob, |arena, a| padded(arena, bytes(a[0]), a[1], a[2])),
    gives("len", &[Blob], Int, |_, a| count(bytes(a[0]).len())).property(),
    gives("is_empty", &[Blob], Bool, |_, a| truth(bytes(a[0]).is_empty())).property(),
    gives("get", &[Blob, Int], Int, |_, a| count(at(a).map_or(0, |at| bytes(a[0])[at].into()))),
    edits("set", &[Blob, Int, Int], Unit, |mut blob, a| {
        done(at(a).map_or(Ok(()), |at| blob.splice_bytes(at..at + 1, &[a[2].whole() as u8])))
    }),
    edits("push", &[Blob, Int], Unit, |mut blob, a| {
        done(blob.splice_bytes(bytes(a[0]).len()..bytes(a[0]).len(), &[a[1].whole() as u8]))
    }),
    edits("append", &[Blob, Blob], Unit, |mut blob, a| {
        done(blob.splice_bytes(bytes(a[0]).len()..bytes(a[0]).len(), bytes(a[1])))
    }),
];

fn bytes(blob: Value<'_>) -> &[u8] {
    if let View::Blob(bytes) = blob.view() { bytes } else { &[] }
}

fn at(a: &[Value]) -> Option<usize> {
    resolve(a[1].whole(), bytes(a[0]).len())
}

fn padded<'a>(arena: &'a Arena, start: &[u8], len: Value, byte: Value) -> Outcome<'a> {
    let len = start.len().max(len.whole().max(0) as usize);
    check_len(len)?;
    let bytes = arena.filled(len, byte.whole() as u8);
    bytes[..start.len()].copy_from_slice(start);
    Ok(Value::blob(bytes))
}

//! Reading and changing items and fields. Unlike in Rhai, a missing field is an error, and an int has no items.

use rhai::{EvalAltResult, Position};

use super::{Caller, dispatch, operators, stock};
use crate::lang::library::{Outcome, check_len};
use crate::lang::syntax::tree::{Access, BinaryOp, Key, Name};
use crate::lang::{ErrorKind, ScriptError, Site};
use crate::value::{Arena, Editor, Fields, IntRange, RangeKind, Tag, Value, View};

/// The most fields that an error lists.
const LISTED_FIELDS: usize = 30;

/// One step along a path: an index or a field in the code.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub site: Site,
    /// The name in `base.name`.
    pub field: Option<Name>,
    pub optional: bool,
    pub lenient: bool,
}

impl Link {
    #[inline]
    pub fn of(access: &Access, site: Site) -> Self {
        let field = if let Key::Field(name) = access.key { Some(name) } else { None };
        Self { site, field, optional: access.optional, lenient: access.lenient }
    }
}

/// The position that `index` stands for among `len` items. A negative one counts from the end.
#[inline]
pub fn resolve(index: i64, len: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|at| *at < len)
}

/// Whether `key` is one that this map or dictionary could have.
#[inline]
fn could_hold(base: Value, key: Value, link: &Link) -> bool {
    (base.tag() == Tag::Map && key.tag() == Tag::Str) || (base.tag() == Tag::Dict && link.field.is_none())
}

/// Where a container holds the item for `key`.
#[inline]
pub fn position(base: Value, key: Value, link: &Link) -> Option<usize> {
    match base.view() {
        View::Array(items) => resolve(key.as_int()?, items.len()),
        View::Map(fields) | View::Dict(fields) if could_hold(base, key, link) => fields.position(key),
        _ => None,
    }
}

/// `base[key]` or `base.key`.
#[inline]
pub fn read<'a>(caller: &Caller<'a>, base: Value<'a>, key: Value<'a>, link: &Link) -> Outcome<'a> {
    match position(base, key, link) {
        Some(position) => Ok(base.children()[position]),
        None => compute(caller, base, key, link),
    }
}

/// Reads what `base` does not hold as an item.
pub fn compute<'a>(caller: &Caller<'a>, base: Value<'a>, key: Value<'a>, link: &Link) -> Outcome<'a> {
    let arena = caller.arena;
    let result = match (base.view(), key.view(), link.field) {
        _ if link.lenient && could_hold(base, key, link) => Ok(Value::UNIT),
        (View::Unit, ..) if link.optional => Ok(Value::UNIT),
        (View::Map(fields), View::Str(name), _) => Err(missing_field(name, fields)),
        (.., Some(name)) => dispatch::property(&caller.at(link.site), name, base),
        (View::Str(text), View::Int(index), _) => {
            letter(arena, text, index).map(Value::char).ok_or_else(|| past_text(arena, text, index))
        }
        (View::Str(text), View::Range(range), _) if range.kind != RangeKind::Stepped => {
            Ok(Value::str(&text[span(arena, text, *range)]))
        }
        (View::Array(items), View::Int(index), _) => Err(past_items(items.len(), index)),
        (View::Blob(bytes), View::Int(index), _) => resolve(index, bytes.len())
            .map(|at| Value::int(bytes[at].into()))
            .ok_or_else(|| past_items(bytes.len(), index)),
        (View::Range(range), View::Int(index), _) => {
            resolve(index, range.len()).map(|at| Value::int(range.at(at))).ok_or_else(|| past_items(range.len(), index))
        }
        (View::Foreign(_), ..) if super::iterate::is_range(base) => {
            read(caller, super::iterate::expanded(arena, base)?, key, link)
        }
        _ => Err(cannot_index(base, key)),
    };
    result.map_err(|error| error.at(link.site))
}

#[inline]
fn letter_offset(arena: &Arena, text: &str, index: i64) -> Option<usize> {
    match usize::try_from(index) {
        Ok(position) => Some(arena.char_offset(text, position)).filter(|at| *at < text.len()),
        Err(_) => text.char_indices().nth_back(usize::try_from(-(index + 1)).ok()?).map(|(at, _)| at),
    }
}

/// `text[index]`
#[inline]
pub fn letter(arena: &Arena, text: &str, index: i64) -> Option<char> {
    text[letter_offset(arena, text, index)?..].chars().next()
}

/// The bytes of `text[range]`. Negative ends count from the end.
fn span(arena: &Arena, text: &str, range: IntRange) -> std::ops::Range<usize> {
    let position = |n: i64| if n < 0 { (n + arena.char_count(text) as i64).max(-1) } else { n };
    let end = position(range.end).saturating_add((range.kind == RangeKind::Inclusive).into());
    let [start, end] = [position(range.start), end].map(|at| arena.char_offset(text, at.max(0) as usize));
    start..end.max(start)
}

#[cold]
fn past_items(len: usize, index: i64) -> ScriptError {
    stock::error(&EvalAltResult::ErrorArrayBounds(len, index, Position::NONE))
}

#[cold]
fn past_text(arena: &Arena, text: &str, index: i64) -> ScriptError {
    stock::error(&EvalAltResult::ErrorStringBounds(arena.char_count(text), index, Position::NONE))
}

#[cold]
fn cannot_index(base: Value, key: Value) -> ScriptError {
    match base.tag() {
        Tag::Map => ScriptError::new(format!("the keys of an object map are text, not {}", key.described()))
            .help("use `key.to_string()`, or a dictionary: `pairs.to_dict()`"),
        Tag::Dict => ScriptError::new(format!("the dictionary has no key {}", key.described()))
            .help("allow for that with `d[key] ?? 0` or `key in d`"),
        Tag::Int => ScriptError::new(format!("cannot index {}: it is a number, not an array", base.described()))
            .help("for one bit of an int, use `get_bit`"),
        _ => ScriptError::new(format!("cannot index {} with {}", base.described(), key.described())),
    }
}

#[cold]
fn missing_field(name: &str, map: Fields) -> ScriptError {
    let fields: Vec<String> = map.keys().take(LISTED_FIELDS).map(|key| key.to_string()).collect();
    let listing = match (fields.is_empty(), map.len() - fields.len()) {
        (true, _) => "the map is empty".to_owned(),
        (_, 0) => format!("the fields are {}", fields.join(", ")),
        (_, unlisted) => format!("the fields are {} and {unlisted} more", fields.join(", ")),
    };
    let kind = ErrorKind::UnknownProperty { name: name.to_owned(), owner: "map".to_owned(), fields };
    ScriptError::of(kind, format!("there is no field {name:?}; {listing}"))
        .help("where a field may be missing, give a default: `r.x ?? 0`, `m[k] ?? 0`")
}

/// The editor of `base[key]`. Where there is no such item, as for a letter of a text, changes go to a copy.
#[inline]
pub fn descend<'a: 's, 's>(
    caller: &Caller<'a>,
    base: Editor<'a, 's>,
    key: Value<'a>,
    link: &Link,
) -> Result<Editor<'a, 's>, ScriptError> {
    let old = base.get();
    match position(old, key, link).map(|position| base.item(position)).transpose()?.flatten() {
        Some(item) => Ok(item),
        None => Ok(Editor::of_copy(caller.arena, compute(caller, old, key, link)?)),
    }
}

/// A map is getting `value` under `key`. If that is a closure, calls of that name must look for it from now on.
#[inline]
pub fn note_field(key: Value, value: Value) {
    if value.tag() == Tag::Closure {
        key.as_str().into_iter().for_each(|name| _ = Name::new(name).mark_as_method());
    }
}

/// `base[key] = value` or `base.key = value`.
#[inline]
pub fn store<'a>(
    caller: &Caller<'a>,
    base: Editor<'a, '_>,
    key: Value<'a>,
    link: &Link,
    value: Value<'a>,
) -> Result<(), ScriptError> {
    let old = base.get();
    let item = if could_hold(old, key, link) {
        note_field(key, value);
        base.entry(key, link.field.is_some())?
    } else if let Some(position) = position(old, key, link) {
        base.item(position)?
    } else {
        return store_elsewhere(caller, base, key, link, value);
    };
    item.into_iter().for_each(|mut item| item.set(value));
    Ok(())
}

fn store_elsewhere<'a>(
    caller: &Caller<'a>,
    mut base: Editor<'a, '_>,
    key: Value<'a>,
    link: &Link,
    value: Value<'a>,
) -> Result<(), ScriptError> {
    let (arena, old) = (caller.arena, base.get());
    let wrong = |wanted| ScriptError::new(format!("Data type incorrect: {} (expecting {wanted})", value.type_name()));
    if link.field.is_none() {
        compute(caller, old, key, link)?;
    }
    let (text, replaced) = match (old.view(), key.view(), value.view(), link.field) {
        (View::Blob(bytes), View::Int(index), View::Int(byte), _) if let Some(at) = resolve(index, bytes.len()) => {
            return Ok(base.splice_bytes(at..at + 1, &[byte as u8])?);
        }
        (View::Blob(_), View::Int(_), ..) => return Err(wrong("INT")),
        (View::Str(text), View::Int(index), View::Char(_), _) if let Some(at) = letter_offset(arena, text, index) => {
            (text, at..text.ceil_char_boundary(at + 1))
        }
        (View::Str(_), View::Int(_), ..) => return Err(wrong("char")),
        (View::Str(text), View::Range(range), View::Str(_), _) => (text, span(arena, text, *range)),
        (View::Str(_), View::Range(_), ..) => return Err(wrong("string")),
        (.., Some(name)) => {
            return Err(ScriptError::new(format!("{} has no field `{name}` to set", old.described())).at(link.site));
        }
        _ => return Err(ScriptError::new(format!("the items of {} cannot be changed", old.described())).at(link.site)),
    };
    check_len(text.len() + value.raw_len())?;
    let parts = [Value::str(&text[..replaced.start]), value, Value::str(&text[replaced.end..])];
    base.set(arena.joined(&parts, "").unwrap_or(old));
    Ok(())
}

/// `base[key] op= value`
#[inline]
pub fn update<'a>(
    caller: &Caller<'a>,
    base: Editor<'a, '_>,
    key: Value<'a>,
    link: &Link,
    op: BinaryOp,
    value: Value<'a>,
) -> Result<(), ScriptError> {
    if let Some(position) = position(base.get(), key, link) {
        return base.item(position)?.map_or(Ok(()), |item| operators::update(item, op, value));
    }
    let mut item = Editor::of_copy(caller.arena, compute(caller, base.get(), key, link)?);
    operators::update(item.reborrow(), op, value)?;
    store(caller, base, key, link, item.get())
}

/// The error for a value that does not fit an array pattern of `len` items.
#[cold]
pub fn misfit(value: Value, len: usize) -> ScriptError {
    let items = if len == 1 { "1 item".to_owned() } else { format!("{len} items") };
    let error = ScriptError::new(format!("this pattern takes an array of {items}, not {}", value.described()));
    match value.as_array() {
        Some(found) => error.help(format!("give it one name, or `_`, for each item; this array has {}", found.len())),
        None => error,
    }
}

/// The items that an array pattern of `len` items binds.
#[inline]
pub fn unpack<'a>(arena: &'a Arena, value: Value<'a>, len: usize) -> Result<&'a [Value<'a>], ScriptError> {
    match value.view() {
        View::Array(items) if items.len() == len => Ok(items),
        View::Range(range) if range.len() == len => Ok(super::as_array(arena, value)?.unwrap_or_default()),
        _ => Err(misfit(value, len)),
    }
}

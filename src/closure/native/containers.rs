//! Indexes and fields, where compiled code does not find them by itself. What is rare or wrong is left to Rhai.

use std::cell::Cell;

use super::library::{CallSite, ask_rhai, with_rhai};
use crate::lang::library::Outcome;
use crate::lang::{Link, ScriptError, as_array};
use crate::value::{Arena, Editor, Fields, Tag, Value, View};

/// Where one `r.name` last found its field: rows that share that shape have it at the same offset.
#[derive(Clone, Default)]
pub struct FieldCache {
    pub shape: Cell<usize>,
    pub offset: Cell<usize>,
}

/// One index or field in the code.
pub struct Lookup {
    pub link: Link,
    pub reading: Reading,
    /// For a key that is constant text.
    pub cache: Option<usize>,
}

pub enum Reading {
    Index,
    /// A field, which on anything but a map is this property.
    Field(CallSite),
    /// The method `get`.
    Get,
}

/// Where a container holds the item for `key`.
#[inline]
pub fn position(base: Value, key: Value, link: Link) -> Option<usize> {
    match base.view() {
        View::Map(fields) if key.tag() == Tag::Str => fields.shape.position(key),
        View::Dict(fields) if !link.is_field => fields.shape.position(key),
        View::Array(items) => {
            let index = key.as_int()?;
            usize::try_from(if index < 0 { index + items.len() as i64 } else { index })
                .ok()
                .filter(|at| *at < items.len())
        }
        _ => None,
    }
}

/// Whether `key` is one that this map or dictionary could have.
fn could_hold(base: Value, key: Value, link: Link) -> bool {
    (base.tag() == Tag::Map && key.tag() == Tag::Str) || (base.tag() == Tag::Dict && !link.is_field)
}

#[inline]
pub fn find<'a>(
    arena: &'a Arena,
    caches: &[FieldCache],
    lookup: &Lookup,
    base: Value<'a>,
    key: Value<'a>,
) -> Result<&'a Value<'a>, ScriptError> {
    let link = lookup.link;
    if let Some(position) = position(base, key, link) {
        let Some(fields) = base.as_fields() else { return Ok(&base.as_array().unwrap_or_default()[position]) };
        if let (Some(cache), Some(shape)) = (lookup.cache, fields.shape.as_shared()) {
            caches[cache].shape.set(std::ptr::from_ref(shape).addr());
            caches[cache].offset.set(position * size_of::<Value>());
        }
        return Ok(&fields.values[position]);
    }
    let value = match (&lookup.reading, base.view()) {
        _ if link.lenient && could_hold(base, key, link) => Value::UNIT,
        (_, View::Unit) if link.optional => Value::UNIT,
        (Reading::Get, View::Array(_)) if key.tag() == Tag::Int => Value::UNIT,
        (Reading::Get | Reading::Index, View::Str(text))
            if let Some(c) = key.as_int().and_then(|at| letter(text, at)) =>
        {
            Value::char(c)
        }
        (Reading::Get, _) => ask_rhai(arena, "get", &[base, key])?,
        (Reading::Field(site), _) if let Some(value) = site.property(arena, base) => value?,
        _ => read_elsewhere(arena, base, key, link)?,
    };
    Ok(&arena.slice(&[value])[0])
}

/// A slot that holds `text[index]`, if the text is ASCII that far.
#[inline(always)]
pub fn ascii_letter(text: Value, index: Value) -> Option<&'static Value<'static>> {
    static LETTERS: [Value; 128] = {
        let (mut letters, mut code) = ([Value::UNIT; 128], 0);
        while code < 128 {
            letters[code] = Value::char(code as u8 as char);
            code += 1;
        }
        letters
    };
    let start = text.as_str()?.as_bytes().get(..=usize::try_from(index.as_int()?).ok()?)?;
    LETTERS.get(usize::from(*start.last()?)).filter(|_| start.is_ascii())
}

fn letter(text: &str, index: i64) -> Option<char> {
    match usize::try_from(index) {
        Ok(at) => text.chars().nth(at),
        Err(_) => text.chars().rev().nth(usize::try_from(-(index + 1)).ok()?),
    }
}

/// Reads what is not simply an item of `base`.
#[cold]
pub fn read_elsewhere<'a>(arena: &'a Arena, base: Value<'a>, key: Value<'a>, link: Link) -> Outcome<'a> {
    with_rhai(arena, |rhai| rhai.read(base.to_dynamic()?, key.to_dynamic()?, link))
}

/// The slot of `base[key]`. Where there is none, as for a letter of a text, changes go to a copy.
#[inline]
pub fn descend<'a: 's, 's>(
    arena: &'a Arena,
    base: Editor<'a, 's>,
    key: Value<'a>,
    link: Link,
) -> Result<&'s mut Value<'a>, ScriptError> {
    let old = base.get();
    match position(old, key, link).map(|position| base.item(position)).transpose()?.flatten() {
        Some(item) => Ok(item.into_slot()),
        None => Ok(&mut arena.slice(&[read_elsewhere(arena, old, key, link)?.shared()])[0]),
    }
}

#[inline]
pub fn store<'a>(
    arena: &'a Arena,
    mut base: Editor<'a, '_>,
    key: Value<'a>,
    link: Link,
    value: Value<'a>,
) -> Result<(), ScriptError> {
    let old = base.get();
    let item = if could_hold(old, key, link) {
        base.entry(key)?
    } else if let Some(position) = position(old, key, link) {
        base.item(position)?
    } else if link.is_field && key.as_str() == Some("tag") {
        return Err(ScriptError::new(format!(
            "a record cannot carry a tag, so {} cannot be given one",
            old.described()
        )));
    } else {
        base.set(with_rhai(arena, |rhai| rhai.write(old.to_dynamic()?, key.to_dynamic()?, link, value.to_dynamic()?))?);
        None
    };
    item.into_iter().for_each(|mut item| item.set(value));
    Ok(())
}

/// Gives a map the fields of another.
pub fn mix_in<'a>(mut target: Editor<'a, '_>, more: Fields<'a>) -> Result<(), ScriptError> {
    for (key, value) in more.iter() {
        target.reborrow().entry(key)?.into_iter().for_each(|mut item| item.set(value));
    }
    Ok(())
}

/// What a `for` loop goes through, as an array.
pub fn iterable<'a>(arena: &'a Arena, value: Value<'a>) -> Outcome<'a> {
    Ok(match value.view() {
        View::Array(_) => value,
        View::Str(text) => arena.collect(text.chars().map(Value::char)),
        View::Dict(fields) => arena.collect(fields.iter().map(|(key, value)| arena.pair(key, value))),
        View::Blob(bytes) => arena.collect(bytes.iter().map(|byte| Value::int((*byte).into()))),
        View::Foreign(foreign) if let Some(items) = as_array(foreign) => arena.import(&items?.into())?,
        _ => return Err(ScriptError::new(rhai::EvalAltResult::ErrorFor(rhai::Position::NONE).to_string())),
    })
}

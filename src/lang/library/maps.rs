//! Functions on object maps and on dictionaries.

use super::Type::{Any, Array, Bool, Dict, Int, Map, Text, Unit};
use super::{Native, Outcome, count, edits, gives, replaces, truth};
use crate::lang::ScriptError;
use crate::lang::runtime::access::note_field;
use crate::value::{Arena, Editor, Fields, Value};

pub const ALL: &[Native] = &[
    gives("len", &[Map], Int, |_, a| count(len(a[0]))),
    gives("len", &[Dict], Int, |_, a| count(len(a[0]))).property(),
    gives("is_empty", &[Map], Bool, |_, a| truth(len(a[0]) == 0)),
    gives("is_empty", &[Dict], Bool, |_, a| truth(len(a[0]) == 0)).property(),
    gives("contains", &[Map, Text], Bool, |_, a| truth(get(a).is_some())),
    gives("contains", &[Dict, Any], Bool, |_, a| truth(get(a).is_some())),
    gives("get", &[Map, Text], Any, |_, a| Ok(get(a).unwrap_or(Value::UNIT))).sharing_nothing(),
    gives("get", &[Dict, Any], Any, |_, a| Ok(get(a).unwrap_or(Value::UNIT))).sharing_nothing(),
    // Keys are never released, so holding one needs no count.
    gives("keys", &[Map], Array, |arena, a| list(arena, a[0], |key, _| key)).sharing_nothing(),
    gives("keys", &[Dict], Array, |arena, a| list(arena, a[0], |key, _| key)).property().sharing_nothing(),
    gives("values", &[Map], Array, values).sharing_nothing(),
    gives("values", &[Dict], Array, values).property().sharing_nothing(),
    gives("pairs", &[Map], Array, pairs).sharing_nothing(),
    gives("pairs", &[Dict], Array, pairs).property().sharing_nothing(),
    gives("to_dict", &[Map], Dict, |arena, a| {
        Ok(arena.dict(&Vec::from_iter(a[0].as_fields().into_iter().flat_map(Fields::iter))))
    }),
    edits("set", &[Map, Text, Any], Unit, set),
    edits("set", &[Dict, Any, Any], Unit, set),
    edits("remove", &[Map, Text], Any, |mut map, a| Ok(map.remove(a[1])?.unwrap_or(Value::UNIT))),
    edits("remove", &[Dict, Any], Any, |mut dict, a| Ok(dict.remove(a[1])?.unwrap_or(Value::UNIT))),
    replaces("clear", &[Map], Map, |arena, _| Ok(arena.map(&[]))).sharing_nothing(),
    replaces("clear", &[Dict], Dict, |arena, _| Ok(arena.dict(&[]))).sharing_nothing(),
    edits("mixin", &[Map, Map], Unit, |map, a| {
        a[1].as_fields().map_or(Ok(()), |more| mix_in(map, more, true)).map(|()| Value::UNIT)
    }),
    edits("fill_with", &[Map, Map], Unit, |map, a| {
        a[1].as_fields().map_or(Ok(()), |more| mix_in(map, more, false)).map(|()| Value::UNIT)
    }),
];

#[inline]
fn len(table: Value) -> usize {
    table.as_fields().map_or(0, Fields::len)
}

#[inline]
fn get<'a>(a: &[Value<'a>]) -> Option<Value<'a>> {
    a[0].as_fields()?.get(a[1])
}

fn set<'a>(table: Editor<'a, '_>, a: &[Value<'a>]) -> Outcome<'a> {
    note_field(a[1], a[2]);
    table.entry(a[1], false)?.into_iter().for_each(|mut item| item.set(a[2]));
    Ok(Value::UNIT)
}

fn list<'a>(arena: &'a Arena, table: Value<'a>, pick: impl Fn(Value<'a>, Value<'a>) -> Value<'a>) -> Outcome<'a> {
    let items = arena.filled(len(table), Value::UNIT);
    items
        .iter_mut()
        .zip(table.as_fields().into_iter().flat_map(Fields::iter))
        .for_each(|(item, (key, value))| *item = pick(key, value));
    Ok(Value::array(items))
}

/// An array that counts its items, if any needs that, so that they are free again once it is gone.
fn counting<'a>(arena: &'a Arena, array: Value<'a>) -> Value<'a> {
    if array.children().iter().any(|item| item.is_counted()) { arena.holding(array.children()) } else { array }
}

fn values<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    list(arena, a[0], |_, value| value).map(|all| counting(arena, all))
}

fn pairs<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    list(arena, a[0], |key, value| arena.holding(&[key, value])).map(|all| counting(arena, all))
}

/// Gives a map the fields of another: all of them if it `replaces`, or else those that it lacks.
pub fn mix_in<'a>(mut target: Editor<'a, '_>, more: Fields<'a>, replaces: bool) -> Result<(), ScriptError> {
    for (key, value) in more.iter() {
        if replaces || get(&[target.get(), key]).is_none() {
            target.reborrow().entry(key, more.as_row().is_some())?.into_iter().for_each(|mut item| item.set(value));
        }
    }
    Ok(())
}

//! Functions on object maps and on dictionaries.

use std::sync::Arc;

use rhai::{Dynamic, FuncRegistration, Module, NativeCallContext};

use super::Type::{self, Any, Array, Bool, Int, Map, Text};
use super::{Fallible, Native, Outcome, added, count, truth, twin};
use crate::lang::ScriptError;
use crate::value::{Arena, Dict, Owned, Value};

const DICT: Type = Type::Dict;

pub const ALL: &[Native] = &[
    twin("len", &[Map], Int, |_, a| count(len(a[0]))),
    twin("len", &[DICT], Int, |_, a| count(len(a[0]))).property(),
    twin("is_empty", &[Map], Bool, |_, a| truth(len(a[0]) == 0)),
    twin("is_empty", &[DICT], Bool, |_, a| truth(len(a[0]) == 0)).property(),
    twin("contains", &[Map, Text], Bool, |_, a| truth(get(a).is_some())),
    twin("contains", &[DICT, Any], Bool, |_, a| truth(get(a).is_some())),
    twin("get", &[Map, Text], Any, |_, a| Ok(get(a).unwrap_or(Value::UNIT))),
    twin("get", &[DICT, Any], Any, |_, a| Ok(get(a).unwrap_or(Value::UNIT))),
    twin("keys", &[Map], Array, |arena, a| list(arena, a[0], |key, _| key)),
    added("keys", &[DICT], Array, |arena, a| list(arena, a[0], |key, _| key)).property(),
    twin("values", &[Map], Array, |arena, a| list(arena, a[0], |_, value| value)),
    added("values", &[DICT], Array, |arena, a| list(arena, a[0], |_, value| value)).property(),
    added("pairs", &[Map], Array, |arena, a| list(arena, a[0], |key, value| arena.pair(key, value))),
    added("pairs", &[DICT], Array, |arena, a| list(arena, a[0], |key, value| arena.pair(key, value))).property(),
    added("to_dict", &[Map], DICT, |arena, a| Ok(arena.dict(&a[0].entries().unwrap_or_default()))),
];

#[inline]
fn len(table: Value) -> usize {
    table.as_fields().map_or(0, |fields| fields.len())
}

#[inline]
fn get<'a>(a: &[Value<'a>]) -> Option<Value<'a>> {
    a[0].as_fields()?.get(a[1])
}

fn list<'a>(arena: &'a Arena, table: Value<'a>, pick: impl Fn(Value<'a>, Value<'a>) -> Value<'a>) -> Outcome<'a> {
    Ok(arena.collect(table.entries().into_iter().flatten().map(|(key, value)| pick(key, value))))
}

fn key(key: &Dynamic) -> Fallible<Owned> {
    Ok(Owned::import(key).map_err(ScriptError::from)?)
}

/// What must not copy the whole dictionary works on the interpreter's own form of it.
pub(super) fn install(module: &mut Module) {
    module.set_custom_type::<Dict>("dictionary");
    let get =
        |dict: &mut Dict, wanted: Dynamic| -> Fallible { Ok(dict.0.get(&key(&wanted)?).cloned().unwrap_or_default()) };
    let set = |dict: &mut Dict, new: Dynamic, value: Dynamic| -> Fallible<()> {
        Arc::make_mut(&mut dict.0).insert(key(&new)?, value.flatten());
        Ok(())
    };
    for named in [FuncRegistration::new, FuncRegistration::new_getter] {
        named("len").set_into_module(module, |dict: &mut Dict| dict.0.len() as i64);
        named("is_empty").set_into_module(module, |dict: &mut Dict| dict.0.is_empty());
    }
    FuncRegistration::new("get").set_into_module(module, get);
    FuncRegistration::new_index_getter().set_into_module(module, get);
    FuncRegistration::new("set").with_purity(false).set_into_module(module, set);
    FuncRegistration::new_index_setter().set_into_module(module, set);
    FuncRegistration::new("contains").set_into_module(module, |dict: &mut Dict, wanted: Dynamic| -> Fallible<bool> {
        Ok(dict.0.contains_key(&key(&wanted)?))
    });
    FuncRegistration::new("remove").with_purity(false).set_into_module(
        module,
        |dict: &mut Dict, old: Dynamic| -> Fallible {
            Ok(Arc::make_mut(&mut dict.0).shift_remove(&key(&old)?).unwrap_or_default())
        },
    );
    // Registered types among the values print in their own way.
    for name in ["to_string", "to_debug"] {
        FuncRegistration::new(name).set_into_module(
            module,
            |context: NativeCallContext, dict: &mut Dict| -> Fallible<String> {
                let entry = |(key, value): (&Owned, &Dynamic)| {
                    Ok(format!("{key:?}: {}", context.call_native_fn_raw("to_debug", true, &mut [&mut value.clone()])?))
                };
                Ok(format!("{{{}}}", dict.0.iter().map(entry).collect::<Fallible<Vec<_>>>()?.join(", ")))
            },
        );
    }
    module.set_iter_result(std::any::TypeId::of::<Dict>(), |dict| {
        let entries = dict.try_cast::<Dict>().unwrap_or_default().0;
        Box::new((0..entries.len()).map(move |position| {
            let Some((key, value)) = entries.get_index(position) else { return Ok(Dynamic::UNIT) };
            Ok(Dynamic::from_array(vec![key.get().to_dynamic().map_err(ScriptError::from)?, value.clone()]))
        }))
    });
}

//! Indexes and fields in the interpreter. Rhai would give `()` for a missing field and a bit for `n[0]`.

use std::any::TypeId;
use std::sync::LazyLock;

use rhai::{AST, Array, Dynamic, Engine, EvalAltResult, Module, NativeCallContext, Scope};

use super::library::{Fallible, as_array, describe, register};
use super::tree::{Access, Key};
use super::{Broadcast, ErrorKind, ScriptError, Site, SourceId, translate};
use crate::value::{Dict, Owned};

// Each takes a variable and an array that holds a key and an encoded `Link` for every step from it.
/// Gives the value at the end of the path.
pub const READ: &str = "__read";
/// Gives `()` if the path leads to a place that can be changed, or else its value in an array.
pub const PROBE: &str = "__probe";
/// Fails unless the path exists.
pub const CHECK: &str = "__check";
/// Fails unless the path exists but for its last field.
pub const CHECK_NEW: &str = "__check_new";

/// The most fields that an error lists.
const LISTED_FIELDS: usize = 30;

/// What the interpreter needs to know of one step along a path.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub site: Site,
    pub is_field: bool,
    pub optional: bool,
    pub lenient: bool,
}

impl Link {
    pub fn of(access: &Access, site: Site) -> Self {
        Self { site, is_field: matches!(access.key, Key::Field(_)), optional: access.optional, lenient: access.lenient }
    }

    pub fn encode(self) -> i64 {
        let flags = i64::from(self.is_field) | i64::from(self.optional) << 1 | i64::from(self.lenient) << 2;
        i64::from(self.site.source.0) << 35 | i64::from(self.site.offset) << 3 | flags
    }

    pub fn decode(code: i64) -> Self {
        let site = Site { source: SourceId((code >> 35) as u32), offset: (code >> 3) as u32 };
        Self { site, is_field: code & 1 != 0, optional: code & 2 != 0, lenient: code & 4 != 0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Read,
    Probe,
    /// A probe that has passed a getter, so there is no place any more.
    ProbeComputed,
    Check,
    CheckNew,
}

pub(super) fn install(module: &mut Module) {
    for (name, goal) in [(READ, Goal::Read), (PROBE, Goal::Probe), (CHECK, Goal::Check), (CHECK_NEW, Goal::CheckNew)] {
        register(module, name, &[TypeId::of::<Dynamic>(), TypeId::of::<Array>()], move |context, args| {
            let path = args[1].as_array_ref().map_err(|_| ScriptError::new("a path is an array"))?;
            follow(context, args[0], &path, goal)
        });
    }
}

fn follow(context: &NativeCallContext, base: &Dynamic, path: &[Dynamic], goal: Goal) -> Fallible {
    let [key, link, rest @ ..] = path else {
        return Ok(match goal {
            Goal::Read => base.flatten_clone(),
            Goal::ProbeComputed => Dynamic::from_array(vec![base.flatten_clone()]),
            _ => Dynamic::UNIT,
        });
    };
    let link = Link::decode(link.as_int().unwrap_or_default());
    let fail = |error: ScriptError| Err(error.at(link.site).into());
    let go_on = |item: &Dynamic| follow(context, item, rest, goal);
    let go_on_from_copy = |item: Dynamic| match goal {
        Goal::Read if rest.is_empty() => Ok(item),
        Goal::Read => go_on(&item),
        Goal::Probe | Goal::ProbeComputed => follow(context, &item, rest, Goal::ProbeComputed),
        Goal::Check | Goal::CheckNew => Ok(Dynamic::UNIT),
    };
    let may_be_missing = link.lenient || (goal == Goal::CheckNew && rest.is_empty());

    if let Ok(map) = base.as_map_ref() {
        let Ok(name) = key.as_immutable_string_ref() else {
            let error = ScriptError::new(format!("the keys of an object map are text, not {}", describe(context, key)));
            return fail(error.help("use `key.to_string()`, or a dictionary: `pairs.to_dict()`"));
        };
        return match map.get(name.as_str()) {
            Some(item) => go_on(item),
            None if may_be_missing => go_on_from_copy(Dynamic::UNIT),
            None => fail(missing_field(&name, map.keys().map(|field| field.as_str()))),
        };
    }
    if link.optional && base.is_unit() {
        return go_on_from_copy(Dynamic::UNIT);
    }
    if link.is_field {
        let name = key.to_string();
        if let Some(broadcast) = base.read_lock::<Broadcast>().filter(|_| name == "value") {
            return follow(
                context,
                broadcast.dynamic()?,
                rest,
                if goal == Goal::Probe { Goal::ProbeComputed } else { goal },
            );
        }
        return match property(context, base, &name) {
            Ok(value) => go_on_from_copy(value),
            Err(error) => fail(error),
        };
    }
    if let (Ok(items), Ok(index)) = (base.as_array_ref(), key.as_int()) {
        let position =
            if index < 0 { items.len().checked_sub(index.unsigned_abs() as usize) } else { Some(index as usize) };
        return match position.and_then(|position| items.get(position)) {
            Some(item) => go_on(item),
            None => fail(translate::plain(&EvalAltResult::ErrorArrayBounds(items.len(), index, rhai::Position::NONE))),
        };
    }
    if let Some(dict) = base.read_lock::<Dict>() {
        return match dict.0.get(&Owned::import(key).map_err(ScriptError::from)?) {
            Some(item) => go_on(item),
            None if may_be_missing => go_on_from_copy(Dynamic::UNIT),
            None => {
                let error = ScriptError::new(format!("the dictionary has no key {}", describe(context, key)));
                fail(error.help("allow for that with `d[key] ?? 0` or `key in d`"))
            }
        };
    }
    if base.is_int() {
        let error = ScriptError::new(format!("cannot index {}: it is a number, not an array", describe(context, base)));
        return fail(error.help("for one bit of an int, use `get_bit`"));
    }
    match as_array(base).filter(|_| !base.is_array()) {
        Some(items) => follow(context, &Dynamic::from_array(items?), path, goal),
        None => index_as_rhai_does(context, base, key).map_or_else(fail, |item| go_on(&item)),
    }
}

fn missing_field<'k>(name: &str, fields: impl ExactSizeIterator<Item = &'k str>) -> ScriptError {
    let unlisted = fields.len().saturating_sub(LISTED_FIELDS);
    let fields: Vec<String> = fields.take(LISTED_FIELDS).map(str::to_owned).collect();
    let listing = match (fields.is_empty(), unlisted) {
        (true, _) => "the map is empty".to_owned(),
        (_, 0) => format!("the fields are {}", fields.join(", ")),
        _ => format!("the fields are {} and {unlisted} more", fields.join(", ")),
    };
    let kind = ErrorKind::UnknownProperty { name: name.to_owned(), owner: "map".to_owned(), fields };
    ScriptError::of(kind, format!("there is no field {name:?}; {listing}"))
        .help("where a field may be missing, give a default: `r.x ?? 0`, `m[k] ?? 0`")
}

fn property(context: &NativeCallContext, base: &Dynamic, name: &str) -> Result<Dynamic, ScriptError> {
    if name == "len"
        && let Ok(items) = base.as_array_ref()
    {
        return Ok((items.len() as i64).into());
    }
    let result = context.call_native_fn_raw(format!("get${name}"), true, &mut [&mut base.flatten_clone()]);
    result.or_else(|error| match (&*error, as_array(base).filter(|_| !base.is_array())) {
        (EvalAltResult::ErrorDotExpr(..), Some(items)) if name == "len" => Ok((items?.len() as i64).into()),
        (EvalAltResult::ErrorDotExpr(..), _) => {
            let owner = context.engine().map_type_name(base.type_name()).to_owned();
            let kind = ErrorKind::UnknownProperty { name: name.to_owned(), owner, fields: Vec::new() };
            Err(ScriptError::of(kind, format!("{} has no property `{name}`", describe(context, base))))
        }
        _ => Err(translate::plain(&error)),
    })
}

/// Text, blobs and registered types.
fn index_as_rhai_does(context: &NativeCallContext, base: &Dynamic, key: &Dynamic) -> Result<Dynamic, ScriptError> {
    static INDEX: LazyLock<AST> = LazyLock::new(|| Engine::new_raw().compile("base[key]").unwrap_or_default());
    let mut scope = Scope::new();
    scope.push_dynamic("base", base.flatten_clone()).push_dynamic("key", key.clone());
    context.engine().eval_ast_with_scope(&mut scope, &INDEX).map_err(|error| match *error {
        EvalAltResult::ErrorIndexingType(..) | EvalAltResult::ErrorMismatchDataType(..) => {
            ScriptError::new(format!("cannot index {} with {}", describe(context, base), describe(context, key)))
        }
        _ => translate::plain(&error),
    })
}

//! The hidden functions that rewritten code and the prelude call.

use std::any::TypeId;

use rhai::{Array, Dynamic, FnPtr, ImmutableString, Module, NativeCallContext, Position};

use super::Type::{self, Any, Bool, Int, Text, Unit};
use super::{Argument, Fallible, Native, Outcome, added, as_array, describe, register, truth};
use crate::lang::machine::SharedProgram;
use crate::lang::{ErrorKind, ScriptError, names_a_position, translate};
use crate::value::{Arena, Owned, Value, View};

/// Gives its argument, which is then no longer a place.
pub const COPY: &str = "__copy";
/// Gives its argument, if that is a bool.
pub const CONDITION: &str = "__condition";
/// Takes an item and the name of the variable that gets its position, and fails if the item is a pair.
pub const NO_PAIR: &str = "__no_pair";
/// Turns Rhai's description of a caught error into ours.
pub const CAUGHT: &str = "__caught";
/// `x.__method(name, [args])` calls the library's method, and only if there is none a `fn` of that name.
pub const METHOD: &str = "__method";
/// See the prelude.
pub const VISIT: &str = "__visit";
pub const IS_FN: &str = "__is_fn";
/// Takes a start and a count, and gives that many numbers.
pub const NUMBERS: &str = "__numbers";

/// Rhai's `print` and `debug` cannot fail, and so could not stop at a closed pipe.
pub fn renamed(name: &str, arguments: usize) -> Option<&'static str> {
    match (name, arguments) {
        ("print", 0 | 1) => Some("__print"),
        ("debug", 1) => Some("__debug"),
        _ => None,
    }
}

pub const ALL: &[Native] = &[
    added(NO_PAIR, &[Any, Text], Unit, |_, a| no_pair(a[0], a[1].text())),
    added(NUMBERS, &[Int, Int], Type::Array, |arena, a| {
        super::ranges::numbers(arena, a[0].whole(), a[1].whole() as usize)
    }),
    added("__is_before", &[Any], Bool, |_, a| match a[0].view() {
        View::Bool(yes) => truth(yes),
        View::Int(_) | View::Float(_) => truth(a[0].number() < 0.0),
        _ => Err(ScriptError::new(format!("sort's closure gave {}", a[0].described()))
            .help("it compares two items and gives a number or a bool; to sort by a key, use `sort_by_key`")),
    }),
    added("__items", &[Any], Type::Array, |arena, a| match a[0].view() {
        View::Array(_) => Ok(a[0]),
        View::Unit => Ok(Value::array(&[])),
        View::Foreign(value) if let Some(items) = as_array(value) => Ok(arena.import(&items?.into())?),
        _ => Err(ScriptError::new(format!("flat_map's closure must give an array or (), not {}", a[0].described()))),
    }),
];

fn no_pair<'a>(item: Value, name: &str) -> Outcome<'a> {
    if item.as_pair().is_none() {
        return Ok(Value::UNIT);
    }
    let error =
        ScriptError::new(format!("`{name}` would be the position of {} in its array, not its value", item.brief()));
    Err(error.help(
        "only RDD methods unpack pairs: take one `pair` and use `pair[0]` and `pair[1]`, or name the position `i`",
    ))
}

#[cold]
pub fn not_a_bool(described: &str) -> ScriptError {
    ScriptError::new(format!("expected true or false, not {described}"))
        .help("compare it with something: `x != 0`, `x != ()`, `x != \"\"`")
}

/// What `catch (error)` binds: the value that was thrown, or else a map with the message.
pub fn caught(error: &ScriptError) -> Owned {
    match &error.kind {
        ErrorKind::Thrown(value) => value.clone(),
        _ => Owned::build(|arena| arena.map(&[(Value::str("message"), arena.str(&error.message))])),
    }
}

/// On the driver, the map also says where the error was.
fn interpret_caught(context: &NativeCallContext, value: Dynamic) -> Fallible {
    let program = SharedProgram::of(context);
    let program = program.0.read();
    let is_from_rhai = value
        .as_map_ref()
        .is_ok_and(|map| map.contains_key("error") && map.contains_key("message") && map.contains_key("line"));
    let (error, mut fields) = match value.read_lock::<ScriptError>().map(|own| own.clone()) {
        Some(own) => (own, rhai::Map::new()),
        None if is_from_rhai => {
            let fields = value.cast::<rhai::Map>();
            let number = |name: &str| fields.get(name).and_then(|n| n.as_int().ok()).unwrap_or(1).max(1) as u16;
            let site = program.positions.site(Position::new(number("line"), number("position")));
            (translate::from_words(&fields["message"].to_string()).at(site.unwrap_or_default()), fields)
        }
        None => return Ok(value),
    };
    let mut result = caught(&error).get().to_dynamic().map_err(ScriptError::from)?;
    if !matches!(error.kind, ErrorKind::Thrown(_))
        && let (Some(sources), Ok(mut map)) = (&program.sources, result.as_map_mut())
    {
        fields.retain(|name, _| !matches!(name.as_str(), "message" | "line" | "position"));
        map.append(&mut fields);
        if let Some((site, source)) =
            error.site.and_then(|site| Some((site.offset as usize, sources.get(site.source)?)))
        {
            let column = source.text[..site].rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            map.extend(
                [("line", source.line(site)), ("position", column)].map(|(name, n)| (name.into(), (n as i64).into())),
            );
        }
    }
    Ok(result)
}

fn visit(context: &NativeCallContext, args: &mut [&mut Dynamic]) -> Fallible {
    let program = SharedProgram::of(context);
    // Rhai also takes a `fn`'s name.
    let by_name = |name: &str| program.0.read().functions.is_value(name).then(|| FnPtr::new(name).ok())?;
    let pointer = args[0].read_lock::<FnPtr>().map(|pointer| pointer.clone());
    let Some(pointer) = pointer.or_else(|| by_name(&args[0].as_immutable_string_ref().ok()?)) else {
        let error = ScriptError::new(format!("expected a closure, not {}", describe(context, args[0])));
        return Err(error.help("a closure reads `|x| x + 1`").into());
    };
    let (mut item, position) = (args[1].take(), args[2].take());
    let mut passed: Vec<Dynamic> = args[3..].iter_mut().map(|first| first.take()).collect();
    let (function, captures) = {
        let program = program.0.read();
        match program.closures.get(pointer.fn_name()) {
            Some(known) => (Some(known.function.clone()), known.captures.len()),
            None => {
                (program.functions.named(pointer.fn_name()).min_by_key(|function| function.params.len()).cloned(), 0)
            }
        }
    };
    let params = function.as_ref().and_then(|function| function.params.get(pointer.curry().len() - captures..));
    match params {
        Some(params) if params.len() == passed.len() => return pointer.call_raw(context, Some(&mut item), passed),
        Some(params) if params.len() == passed.len() + 2 => {
            if passed.is_empty() && !names_a_position(&params[1]) {
                no_pair(Arena::new().import(&item).map_err(ScriptError::from)?, &params[1])?;
            }
            passed.extend([item, position]);
        }
        _ => passed.push(item),
    }
    pointer.call_raw(context, None, passed)
}

fn method(context: &NativeCallContext, args: &mut [&mut Dynamic]) -> Fallible {
    let [receiver, name, rest] = args else { return Ok(Dynamic::UNIT) };
    let (name, mut rest) = (name.to_string(), rest.take().into_array().unwrap_or_default());
    let has_fn = SharedProgram::of(context).0.read().functions.function(&name, rest.len()).is_some();
    let args = &mut std::iter::once(&mut **receiver).chain(&mut rest).collect::<Vec<_>>();
    context.call_native_fn_raw(&name, true, args).or_else(|error| match *error {
        rhai::EvalAltResult::ErrorFunctionNotFound(..) if has_fn => context.call_fn_raw(&name, true, true, args),
        _ => Err(error),
    })
}

pub(super) fn install(module: &mut Module) {
    let any = TypeId::of::<Dynamic>();
    register(module, COPY, &[any], |_, args| Ok(args[0].flatten_clone()));
    register(module, IS_FN, &[any], |_, args| Ok(args[0].is_fnptr().into()));
    register(module, CAUGHT, &[any], |context, args| interpret_caught(context, args[0].take()));
    register(module, CONDITION, &[any], |context, args| match args[0].as_bool() {
        Ok(yes) => Ok(yes.into()),
        Err(_) => Err(not_a_bool(&describe(context, args[0])).into()),
    });
    register(module, METHOD, &[any, TypeId::of::<ImmutableString>(), TypeId::of::<Array>()], method);
    register(module, VISIT, &[any, any, TypeId::of::<i64>()], visit);
    register(module, VISIT, &[any, any, TypeId::of::<i64>(), any], visit);
}

//! Gives the library to Rhai.

use std::any::TypeId;
use std::sync::Arc;

use rhai::{Dynamic, EvalAltResult, FuncRegistration, Module, NativeCallContext, RhaiFunc};
use smallvec::SmallVec;

use super::{Native, Regex, Type, dict, natives, patterns, script, support};
use crate::lang::shared::TaskContext;
use crate::lang::{Accumulator, ScriptError};
use crate::value::{Arena, Dict, Tag, Value};

pub type Fallible<T = Dynamic> = Result<T, Box<EvalAltResult>>;

/// Registers a function that gets its first argument by reference and leaves it as it is.
pub fn register(
    module: &mut Module,
    name: &str,
    types: &[TypeId],
    run: impl Fn(&NativeCallContext, &mut [&mut Dynamic]) -> Fallible + Send + Sync + 'static,
) {
    register_with_purity(module, name, types, true, run);
}

fn register_with_purity(
    module: &mut Module,
    name: &str,
    types: &[TypeId],
    is_pure: bool,
    run: impl Fn(&NativeCallContext, &mut [&mut Dynamic]) -> Fallible + Send + Sync + 'static,
) {
    let func = Arc::new(move |context: Option<NativeCallContext>, args: &mut [&mut Dynamic]| {
        run(&context.ok_or_else(|| ScriptError::new("Rhai made a call without its context"))?, args)
    });
    let func = RhaiFunc::Method { func, has_context: true, is_pure, is_volatile: true };
    FuncRegistration::new(name).set_into_module_raw(module, types, func);
}

/// Runs `work` on Rhai's values as ours.
pub fn borrow<'a, T>(
    arena: &'a Arena,
    values: &[&mut Dynamic],
    work: impl FnOnce(&[Value<'a>]) -> Result<T, ScriptError>,
) -> Result<T, ScriptError> {
    work(&values.iter().map(|value| arena.import(value)).collect::<Result<SmallVec<[Value; 4]>, _>>()?)
}

/// A value and its type, for an error message.
pub fn describe(context: &NativeCallContext, value: &Dynamic) -> String {
    match Arena::new().import(value) {
        Ok(plain) if plain.tag() != Tag::Foreign || plain.type_name().starts_with("range") => plain.described(),
        _ => context.engine().map_type_name(value.type_name()).to_owned(),
    }
}

fn type_id(param: Type) -> TypeId {
    match param {
        Type::Any => TypeId::of::<Dynamic>(),
        Type::Unit => TypeId::of::<()>(),
        Type::Bool => TypeId::of::<bool>(),
        Type::Int => TypeId::of::<i64>(),
        Type::Float => TypeId::of::<f64>(),
        Type::Char => TypeId::of::<char>(),
        Type::Text => TypeId::of::<rhai::ImmutableString>(),
        Type::Array => TypeId::of::<rhai::Array>(),
        Type::Map => TypeId::of::<rhai::Map>(),
        Type::Dict => TypeId::of::<Dict>(),
        Type::Pattern => TypeId::of::<Regex>(),
        Type::Counter => TypeId::of::<Accumulator>(),
        Type::Task => TypeId::of::<TaskContext>(),
    }
}

fn run(native: &Native, args: &mut [&mut Dynamic]) -> Fallible {
    let arena = Arena::new();
    let result = borrow(&arena, args, |values| Ok((native.run)(&arena, values)?.to_dynamic()?))?;
    if !native.updates {
        return Ok(result);
    }
    *args[0].write_lock::<Dynamic>().ok_or_else(|| ScriptError::new("the variable is in use"))? = result;
    Ok(Dynamic::UNIT)
}

pub fn install(module: &mut Module) {
    for native in natives().filter(|native| !native.is_twin) {
        let types: SmallVec<[TypeId; 4]> = native.params.iter().copied().map(type_id).collect();
        register_with_purity(module, native.name, &types, !native.updates, move |_, args| run(native, args));
        if native.is_property {
            register(module, &format!("get${}", native.name), &types, move |_, args| run(native, args));
        }
    }
    dict::install(module);
    super::lengthy::install(module);
    patterns::install(module);
    script::install(module);
    support::install(module);
}

//! Finds the function that a call of the library means: one of ours, one of the host's, or else one of Rhai's.

use smallvec::SmallVec;

use super::{Caller, iterate, stock};
use crate::lang::library::{Action, Family, Native, Outcome, family};
use crate::lang::syntax::tree::Name;
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{Arena, Editor, RangeKind, Tag, Value};

/// `None` if there is no such function for these arguments.
pub type Found<'a> = Result<Option<Value<'a>>, ScriptError>;

type Args<'a> = SmallVec<[Value<'a>; 4]>;

/// Calls a function that leaves its arguments as they are.
#[inline]
pub fn run<'a>(arena: &'a Arena, native: &Native, args: &[Value<'a>]) -> Outcome<'a> {
    native.keep_shared(args);
    match native.action {
        Action::Gives(run) | Action::Replaces(run) => run(arena, args),
        Action::Edits(_) => Err(ScriptError::new(format!("internal error: `{}` needs a place", native.name))),
    }
}

/// Calls a function with its first argument in `target`, where it may change it.
#[inline]
fn run_on<'a>(native: &Native, mut target: Editor<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    match native.action {
        Action::Gives(_) => run(target.arena(), native, args),
        Action::Replaces(_) => run(target.arena(), native, args).map(|new| target.set(new)).map(|()| Value::UNIT),
        Action::Edits(edit) => edit(target, args),
    }
}

/// The overload that takes `args` once their ranges are a start and a length, or else arrays.
#[cold]
fn with_ranges_adapted<'a>(
    arena: &'a Arena,
    family: &Family,
    args: &[Value<'a>],
) -> Result<Option<(&'static Native, Args<'a>)>, ScriptError> {
    let stand_in = |value: &Value<'a>| if iterate::is_range(*value) { Value::array(&[]) } else { *value };
    let mut forms = vec![(SmallVec::<[Value; 4]>::from_slice(args), false)];
    if let Some(part) = args.get(1).and_then(|arg| arg.as_range()).filter(|range| range.kind != RangeKind::Stepped) {
        let start = part.start.max(0);
        let len = part.end.saturating_sub(start).saturating_add((part.kind == RangeKind::Inclusive).into());
        forms.insert(
            0,
            (
                [args[0], Value::int(start), Value::int(len)].into_iter().chain(args[2..].iter().copied()).collect(),
                true,
            ),
        );
    }
    for (mut form, is_part) in forms {
        let stand_ins: SmallVec<[Value; 4]> = form.iter().map(stand_in).collect();
        if let Some(native) = family.select(&stand_ins).filter(|native| native.takes_range || !is_part) {
            for (arg, _) in form.iter_mut().zip(native.params).filter(|(_, param)| param.tag() == Some(Tag::Array)) {
                *arg = iterate::expanded(arena, *arg)?;
            }
            return Ok(Some((native, form)));
        }
    }
    Ok(None)
}

/// Calls a function of the library, or a method of one of the host's handles. If it [`Family::changes`] its first
/// argument, `target` must hold that.
#[inline]
pub fn call<'a>(
    caller: &Caller<'a>,
    name: Name,
    family: &Family,
    target: Option<Editor<'a, '_>>,
    args: &[Value<'a>],
) -> Found<'a> {
    if args.first().is_some_and(|first| first.tag() == Tag::Foreign)
        && let Some(result) = caller.ask_hosts(name, args, false)
    {
        return result.map(Some);
    }
    match (family.select(args), target) {
        (Some(native), Some(target)) => run_on(native, target, args).map(Some),
        (Some(native), None) => run(caller.arena, native, args).map(Some),
        (None, target) => call_other(caller.arena, name, family, target, args),
    }
}

#[cold]
fn call_other<'a>(
    arena: &'a Arena,
    name: Name,
    family: &Family,
    target: Option<Editor<'a, '_>>,
    args: &[Value<'a>],
) -> Found<'a> {
    if args.iter().any(|arg| iterate::is_range(*arg))
        && let Some((native, args)) = with_ranges_adapted(arena, family, args)?
    {
        let Some(mut target) = target else { return run(arena, native, &args).map(Some) };
        target.set(args[0]);
        return run_on(native, target, &args).map(Some);
    }
    let mut args = SmallVec::<[Value; 4]>::from_slice(args);
    let result = stock::call(arena, &name, &mut args)?;
    target.filter(|_| result.is_some()).into_iter().for_each(|mut target| target.set(args[0]));
    Ok(result)
}

/// `base.name`, where `base` is no map.
pub fn property<'a>(caller: &Caller<'a>, name: Name, base: Value<'a>) -> Outcome<'a> {
    let (arena, family) = (caller.arena, family(name));
    if let Some(native) = family.select(&[base]).filter(|native| native.is_property) {
        return run(arena, native, &[base]);
    }
    if iterate::is_range(base) && family.select(&[Value::array(&[])]).is_some_and(|native| native.is_property) {
        return property(caller, name, iterate::expanded(arena, base)?);
    }
    if let Some(result) = caller.ask_hosts(name, &[base], true) {
        return result;
    }
    stock::call(arena, &format!("get${name}"), &mut [base])?.ok_or_else(|| {
        let (owner, fields) = (base.type_name().to_owned(), Vec::new());
        let kind = ErrorKind::UnknownProperty { name: name.to_string(), owner, fields };
        ScriptError::of(kind, format!("{} has no property `{name}`", base.described()))
    })
}

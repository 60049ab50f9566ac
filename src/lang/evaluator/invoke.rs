//! Makes a call whose arguments are evaluated. Compiled code comes here for what it cannot decide beforehand.
//!
//! A call means the first of these that takes it: the closure in a map's field, a `fn`, an intrinsic, the prelude, the
//! library, the closure in a variable of that name, and the host.

use super::holding::{Held, Operands, outliving};
use super::{Home, Permission, Setting, run};
use crate::lang::ScriptError;
use crate::lang::library::{Family, Intrinsic, Outcome, family, gives_changed_copy, no_pair};
use crate::lang::rules::{Receiver, names_a_position};
use crate::lang::runtime::access::{self, Link};
use crate::lang::runtime::{Caller, Code, Pointer, dispatch, iterate, stock};
use crate::lang::syntax::tree::{Callee, Function, Name};
use crate::value::{Arena, Editor, Tag, Value};

/// Where the first argument of a call came from: a variable, and the keys that lead into it.
#[derive(Clone, Copy)]
pub struct Place<'a, 'p> {
    pub name: Name,
    pub home: Home<'a>,
    pub keys: &'p [Value<'a>],
    pub links: &'p [Link],
}

impl<'a> Place<'a, '_> {
    /// Its editor, with all on the way made the variable's own, and the container that it is in.
    #[inline]
    fn edit<'s>(&self, caller: &Caller<'a>) -> Result<(Editor<'a, 's>, *mut Value<'a>), ScriptError> {
        let (mut editor, mut container) = (self.home.edit(caller.arena, self.name)?, std::ptr::null_mut());
        for (key, link) in self.keys.iter().zip(self.links) {
            container = editor.slot();
            editor = access::descend(caller, editor, *key, link)?;
        }
        Ok((editor, container))
    }
}

pub struct Invocation<'a, 'p> {
    pub callee: Callee,
    pub family: &'static Family,
    pub place: Option<Place<'a, 'p>>,
    pub receiver: Receiver,
    pub is_result_used: bool,
    /// The value of the variable that has the function's name.
    pub variable: Option<Value<'a>>,
}

pub fn function_value(arena: &Arena, name: Name) -> Value<'_> {
    arena.closure(&[Value::str(name.text())])
}

#[inline]
fn call_function<'a>(
    caller: &Caller<'a>,
    function: &Function,
    this: Option<Home<'a>>,
    args: Operands<'a>,
    is_result_used: bool,
) -> Outcome<'a> {
    run(caller, function, Setting { captures: &[], this, scope: &mut Vec::new(), is_result_used }, args)
}

/// Calls a closure or a function's name, which must be held.
#[inline]
pub fn call_value<'a>(
    caller: &Caller<'a>,
    f: Value<'a>,
    this: Option<Home<'a>>,
    mut args: Operands<'a>,
    is_result_used: bool,
) -> Outcome<'a> {
    let pointer = Pointer::of(f)
        .ok_or_else(|| ScriptError::new(format!("Data type incorrect: {} (expecting Fn)", f.type_name())))?;
    args.prepend(pointer.curried);
    let name = match pointer.code {
        Code::Lambda(function, _) if function.params.len() == args.len() => {
            return run(
                caller,
                function,
                Setting { captures: pointer.captures, this, scope: &mut Vec::new(), is_result_used },
                args,
            );
        }
        Code::Lambda(..) => return Err(ScriptError::new("the closure was called with the wrong number of arguments")),
        Code::Named(name) => name,
    };
    let function = caller.program.environment().functions.function(name, args.len()).cloned();
    if let Some(function) = function {
        return call_function(caller, &function, this, args, is_result_used);
    }
    args.prepend(this.map(Home::get).as_slice());
    let invocation = Invocation {
        callee: Callee { name, arguments: args.len(), is_method: false, is_for_library: true },
        family: family(name),
        place: this.map(|home| Place { name: "this".into(), home, keys: &[], links: &[] }),
        receiver: if gives_changed_copy(name) { Receiver::CopyGiven } else { Receiver::Place },
        is_result_used,
        variable: None,
    };
    perform(caller, &invocation, args)
}

/// Runs a method with the first of `args` as `this`: in its place if there is one to change, and else in a copy.
/// With `is_given`, a result of `()` becomes the new `this`.
#[allow(unsafe_code, reason = "reads the container that the place is in")]
fn on_receiver<'a>(
    caller: &Caller<'a>,
    place: Option<Place<'a, '_>>,
    is_given: bool,
    mut args: Operands<'a>,
    method: impl FnOnce(Option<Home<'a>>, Operands<'a>) -> Outcome<'a>,
) -> Outcome<'a> {
    let mut own = args.take_first();
    let home = match place {
        Some(place) if place.home.permission == Permission::Write => {
            drop(own);
            let (mut editor, container) = place.edit(caller)?;
            // While we hold the container, nobody else can move its items.
            // SAFETY: it is the slot that was just gone through, if there was any.
            own = Held::new(unsafe { container.as_ref() }.copied().unwrap_or(Value::UNIT));
            Home {
                slot: editor.slot(),
                ..if place.keys.is_empty() { place.home } else { Home::at(editor.slot(), false) }
            }
        }
        _ => Home {
            permission: place.map_or(Permission::Write, |place| place.home.permission),
            ..Home::at(own.slot(), false)
        },
    };
    let result = method(Some(home), args)?;
    Ok(outliving(if is_given && result.is_unit() { home.get() } else { result }, own))
}

pub fn may_change_this(caller: &Caller, f: Value) -> bool {
    match Pointer::of(f).map(|pointer| pointer.code) {
        Some(Code::Lambda(function, _)) => function.may_change_this,
        Some(Code::Named(name)) => {
            let environment = caller.program.environment();
            environment.functions.named(name).iter().any(|function| function.may_change_this)
                || family(name).always_changes(2)
        }
        None => false,
    }
}

/// Calls the closure `f` with the first of `args` as `this`.
fn call_as_method<'a>(
    caller: &Caller<'a>,
    invocation: &Invocation<'a, '_>,
    f: Held<'a>,
    args: Operands<'a>,
) -> Outcome<'a> {
    let place = invocation.place.filter(|_| may_change_this(caller, f.get()));
    let result = on_receiver(caller, place, false, args, |this, args| {
        call_value(caller, f.get(), this, args, invocation.is_result_used)
    })?;
    Ok(outliving(result, f))
}

#[inline]
pub fn perform<'a>(caller: &Caller<'a>, invocation: &Invocation<'a, '_>, mut args: Operands<'a>) -> Outcome<'a> {
    let Invocation { callee, family, place, is_result_used, .. } = *invocation;
    if callee.is_method {
        let field =
            || args[0].as_fields()?.get(Value::str(callee.name.written())).filter(|field| field.tag() == Tag::Closure);
        if let Some(f) = (args[0].tag() == Tag::Map && callee.name.is_method()).then(field).flatten() {
            return call_as_method(caller, invocation, Held::new(f), args);
        }
        let function = caller.program.environment().functions.method(callee, args[0]).cloned();
        if let Some(function) = function {
            let place = place.filter(|_| function.may_change_this);
            return on_receiver(caller, place, false, args, |this, args| {
                call_function(caller, &function, this, args, is_result_used)
            });
        }
    }
    if invocation.variable.is_some_and(|f| f.tag() == Tag::Closure)
        && family.is_empty()
        && !stock::has_function(&callee.name)
    {
        return perform_other(caller, invocation, args);
    }
    if let Some(intrinsic) = family.intrinsic {
        return perform_intrinsic(caller, invocation, intrinsic, args);
    }
    if let Some(function) = from_prelude(family, &args) {
        if args[0].tag() == Tag::Foreign {
            args.replace_first(iterate::expanded(caller.arena, args[0])?);
        }
        let place = place.filter(|_| function.may_change_this && invocation.receiver.is_place());
        let is_given = invocation.receiver.is_given();
        return on_receiver(caller, place, is_given, args, |this, args| {
            call_function(caller, function, this, args, true)
        });
    }
    let found = if family.changes(&args) {
        change(caller, invocation, &mut args)?
    } else {
        dispatch::call(caller, callee.name, family, None, &args)?
    };
    match found {
        Some(result) => Ok(outliving(result, args)),
        None => perform_other(caller, invocation, args),
    }
}

#[inline]
fn from_prelude(family: &'static Family, args: &[Value]) -> Option<&'static std::sync::Arc<Function>> {
    let receiver = args.first()?;
    let function =
        family.prelude(if iterate::is_range(*receiver) { Tag::Array } else { receiver.tag() }, args.len())?;
    (args[1..].iter().any(|arg| arg.tag() == Tag::Closure) || !family.has_natives_for(args.len())).then_some(function)
}

/// Calls a function of the library that changes its first argument.
fn change<'a>(caller: &Caller<'a>, invocation: &Invocation<'a, '_>, args: &mut Operands<'a>) -> dispatch::Found<'a> {
    let Invocation { callee, family, receiver, .. } = *invocation;
    let values = smallvec::SmallVec::<[Value; 4]>::from_slice(args);
    let mut own = args.replace_first(Value::UNIT);
    let is_handle = values[0].tag() == Tag::Foreign;
    let mut editor = match invocation
        .place
        .filter(|place| receiver.is_place() && (!is_handle || place.home.permission == Permission::Write))
    {
        Some(place) if place.home.permission == Permission::Const => {
            return Err(ScriptError::new(format!("Non-pure method '{}' cannot be called on constant", callee.name)));
        }
        Some(place) => {
            own = Held::new(Value::UNIT);
            place.edit(caller)?.0
        }
        None => own.edit(caller.arena),
    };
    let found = dispatch::call(caller, callee.name, family, Some(editor.reborrow()), &values)?;
    let result = found.map(|result| if receiver.is_given() && result.is_unit() { editor.get() } else { result });
    // The arguments are wanted again if nothing has taken them.
    args.replace_first(result.unwrap_or(values[0]));
    drop(own);
    Ok(result)
}

#[inline(never)]
fn perform_other<'a>(caller: &Caller<'a>, invocation: &Invocation<'a, '_>, args: Operands<'a>) -> Outcome<'a> {
    let Invocation { callee, is_result_used, .. } = *invocation;
    let constant = || {
        caller
            .program
            .environment()
            .globals
            .get(&callee.name)
            .map(|cell| cell.children()[0])
            .filter(|_| !callee.is_method)
    };
    if let Some(f) = invocation.variable.or_else(constant).filter(|f| f.tag() == Tag::Closure).map(Held::new) {
        return call_value(caller, f.get(), None, args, is_result_used).map(|result| outliving(result, f));
    }
    if let Some(result) = caller.ask_hosts(callee.name, &args, false) {
        return result.map(|result| outliving(result, args));
    }
    // A `fn` that does not use `this` hides no method, but can still be called as one.
    let function =
        callee.is_method.then(|| caller.program.environment().functions.function(callee.name, args.len() - 1).cloned());
    match function.flatten() {
        Some(function) => on_receiver(caller, None, false, args, |this, args| {
            call_function(caller, &function, this, args, is_result_used)
        }),
        None => Err(ScriptError::unknown_function(callee.name.written(), &args)),
    }
}

fn perform_intrinsic<'a>(
    caller: &Caller<'a>,
    invocation: &Invocation<'a, '_>,
    intrinsic: Intrinsic,
    mut args: Operands<'a>,
) -> Outcome<'a> {
    let is_closure = |value: &Value| value.tag() == Tag::Closure;
    match (intrinsic, &args[..]) {
        (Intrinsic::Call, [receiver, f, ..])
            if invocation.callee.is_method && !is_closure(receiver) && is_closure(f) =>
        {
            let (receiver, f) = (args.take_first(), args.take_first());
            args.prepend(&[receiver.hand_over()]);
            call_as_method(caller, invocation, f, args)
        }
        (Intrinsic::Call, [_, ..]) => {
            let f = args.take_first();
            call_value(caller, f.get(), None, args, invocation.is_result_used).map(|result| outliving(result, f))
        }
        (Intrinsic::Curry, [f, more @ ..]) if is_closure(f) => {
            Ok(outliving(caller.arena.closure(&[f.children(), more].concat()), args))
        }
        (Intrinsic::Fn, [name]) if let Some(name) = name.as_str().filter(|name| is_function_name(name)) => {
            Ok(function_value(caller.arena, name.into()))
        }
        (Intrinsic::Fn, [name]) if let Some(name) = name.as_str() => Err(ScriptError::unknown_function(name, &[])),
        (Intrinsic::IsDefFn, [of_type @ .., name, count])
            if let (Some(name), Some(count), ..2) = (name.as_str(), count.as_int(), of_type.len()) =>
        {
            let wanted = of_type.first().and_then(|name| name.as_str()).map(Name::new);
            let environment = caller.program.environment();
            let mut all = environment.functions.named(name.into()).iter();
            Ok(Value::bool(all.any(|function| function.params.len() as i64 == count && function.this_type == wanted)))
        }
        (Intrinsic::Visit, [_, _, _, ..]) => visit(caller, args, invocation.is_result_used),
        (Intrinsic::Arity, [f]) => {
            Ok(Value::int(parameters(caller, as_closure(caller, *f)?, |params| params.map_or(0, <[_]>::len)) as i64))
        }
        _ => perform_other(caller, invocation, args),
    }
}

pub(in crate::lang) fn is_function_name(name: &str) -> bool {
    name.rsplit([':', '#']).next().is_some_and(rhai::is_valid_function_name)
}

/// Rhai also takes a `fn`'s name where it wants a closure.
fn as_closure<'a>(caller: &Caller<'a>, f: Value<'a>) -> Outcome<'a> {
    match f.as_str().map(Name::of_pointer) {
        _ if f.tag() == Tag::Closure => Ok(f),
        Some(name) if caller.program.environment().functions.is_value(name) => Ok(function_value(caller.arena, name)),
        _ => {
            Err(ScriptError::new(format!("expected a closure, not {}", f.described()))
                .help("a closure reads `|x| x + 1`"))
        }
    }
}

/// Shows `look` the parameters that a closure still takes, unless it is a function of the library.
#[inline]
fn parameters<T>(
    caller: &Caller,
    f: Value,
    look: impl FnOnce(Option<&[crate::lang::syntax::tree::Pattern]>) -> T,
) -> T {
    let environment = caller.program.environment();
    look(Pointer::of(f).and_then(|pointer| {
        let function = match pointer.code {
            Code::Lambda(function, _) => function,
            Code::Named(name) => {
                environment.functions.named(name).iter().min_by_key(|function| function.params.len())?
            }
        };
        function.params.get(pointer.curried.len()..)
    }))
}

/// The prelude's `__visit(f, item, position [, first])`.
fn visit<'a>(caller: &Caller<'a>, mut args: Operands<'a>, is_result_used: bool) -> Outcome<'a> {
    let f = Held::new(as_closure(caller, args[0])?);
    args.take_first();
    let (mut item, position, given) = (args.take_first(), args.take_first(), args.len());
    let taken = parameters(caller, f.get(), |params| match params {
        Some([_, second]) if given == 0 && !names_a_position(second) => no_pair(item.get(), second).map(|_| 2),
        _ => Ok(params.map_or(1, |params| params.len().wrapping_sub(given))),
    })?;
    let result = if taken == 0 {
        call_value(caller, f.get(), Some(Home::at(item.slot(), false)), args, is_result_used)?
    } else {
        args.push(std::mem::replace(&mut item, Held::new(Value::UNIT)).hand_over());
        if taken == 2 {
            args.push(position.get());
        }
        call_value(caller, f.get(), None, args, is_result_used)?
    };
    Ok(outliving(result, (f, item)))
}

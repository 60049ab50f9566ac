//! Decides what a call means, in the evaluator's order. What cannot be decided while compiling is left to the evaluator.

use std::sync::Arc;

use super::access::Place;
use super::builder::{Compiler, Cond, helper};
use super::closures::{Callback, Target};
use super::helpers::{Deferred, Indirect};
use super::val::Val;
use super::variables::Scope;
use super::{Emit, Stop};
use crate::lang::evaluator::is_function_name;
use crate::lang::library::{Family, Intrinsic, family, gives_changed_copy};
use crate::lang::rules::Receiver;
use crate::lang::runtime::stock;
use crate::lang::syntax::tree::{Call, Callee, Function, Location, Name, Style, Usage, Var};
use crate::value::{Tag, Value};

/// A call whose arguments are evaluated.
#[derive(Clone)]
pub(super) struct Invocation {
    pub callee: Callee,
    pub family: &'static Family,
    pub place: Option<Place>,
    pub receiver: Receiver,
    pub is_result_used: bool,
    /// Temporaries.
    pub args: Vec<Val>,
    /// The value of the variable that has the function's name.
    pub variable: Option<Val>,
}

impl Invocation {
    pub fn of_library(name: Name, args: Vec<Val>) -> Self {
        let callee = Callee { name, arguments: args.len(), is_method: false, is_for_library: true };
        let receiver = if gives_changed_copy(name) { Receiver::CopyGiven } else { Receiver::Copy };
        Self { callee, family: family(name), place: None, receiver, is_result_used: true, args, variable: None }
    }
}

impl Compiler<'_, '_> {
    pub fn call_expr(&mut self, call: &Call) -> Emit {
        let (family, is_outer_result_used) =
            (family(call.name), self.inlined.last().is_none_or(|call| call.is_result_used));
        if call.style == Style::InCallersScope
            || matches!(family.intrinsic, Some(Intrinsic::Eval | Intrinsic::IsDefVar))
        {
            return self.refuse(format!(
                "it uses `{}{}`",
                call.name,
                if call.style == Style::InCallersScope { "!" } else { "" }
            ));
        }
        let (first, is_result_used) =
            (self.held.len(), call.usage == Usage::Used || (call.usage == Usage::Returned && is_outer_result_used));
        if let Some(function) = self.functions().called_by(call.callee()).filter(|_| !call.is_method()) {
            let args = self.operands(&call.args)?;
            self.pass_on(first, &call.args, &args);
            return self.call_function(function, args, is_result_used);
        }
        let (place, args) = self.receiver_and_arguments(call)?;
        let is_absent =
            if call.style == Style::OptionalMethod { self.has_tag(&args[0], Tag::Unit) } else { Cond::Known(false) };
        let place = place.filter(|_| call.is_method() || family.always_changes(args.len()) || family.may_cut());
        let variable = call
            .variable
            .or((!call.is_method()).then(|| Var::new(call.name, Location::Global)))
            .and_then(|var| self.lookup(&var));
        let variable =
            variable.map(|variable| self.peek(variable)).filter(|val| val.tag().is_none_or(|tag| tag == Tag::Closure));
        // The library only looks at its arguments, which stay held until it has.
        let is_only_library = !family.takes_closures() && family.intrinsic.is_none() && variable.is_none();
        if !(is_only_library && !call.name.is_method() && self.functions().named(call.name).is_empty()) {
            self.pass_on(first, &call.args[usize::from(place.is_some())..], &args);
        }
        let is_shared = |var: &Var| {
            matches!(var.location, Location::Capture(_) | Location::Named)
                && place.as_ref().is_some_and(|place| !self.is_constant(place.variable))
        };
        let receiver = Receiver::of(call, is_outer_result_used, is_shared);
        let invocation = Invocation { callee: call.callee(), family, place, receiver, is_result_used, args, variable };
        self.decide(is_absent, |_| Ok(Val::Unit), |this| this.invoke(invocation))
    }

    /// A variable is read after the arguments, and a path is checked before them too.
    fn receiver_and_arguments(&mut self, call: &Call) -> Emit<(Option<Place>, Vec<Val>)> {
        let Some(place) = call.receiver().map(|receiver| self.place(receiver, &call.args[1..])).transpose()?.flatten()
        else {
            return Ok((None, self.operands(&call.args)?));
        };
        let early = (!place.keys.is_empty()).then(|| self.follow(&place)).transpose()?;
        let before = (self.written.len(), self.evaluator_calls);
        let rest = self.operands(&call.args[1..])?;
        // A captured variable and `this` may be one and the same.
        let is_stale = (self.written.len(), self.evaluator_calls) != before && self.is_changing(place.variable);
        let receiver = early.filter(|_| !is_stale).map_or_else(|| self.follow(&place), Ok)?;
        Ok((Some(place), [vec![receiver], rest].concat()))
    }

    fn invoke(&mut self, call: Invocation) -> Emit {
        let Invocation { callee, args, .. } = &call;
        if !(callee.is_method && callee.name.is_method()) {
            return self.invoke_function(call);
        }
        let field = |shape: &crate::value::Shape| shape.position(Value::str(callee.name.written()));
        match &args[0] {
            Val::Row(shape, values) if let Some(Val::Callback(f)) = field(shape).map(|at| &values[at]) => {
                self.call_on(&f.clone(), call)
            }
            Val::Row(shape, _) if field(shape).is_none() => self.invoke_function(call),
            receiver => {
                let (is_map, name) = (self.has_tag(receiver, Tag::Map), Val::Const(Value::str(callee.name.written())));
                let f = self.choose(is_map, |this| this.get(receiver, &name), |_| Ok(Val::Unit))?;
                let is_closure = self.has_tag(&f, Tag::Closure);
                self.choose(is_closure, |this| this.call_field(&f, &call), |this| this.invoke_function(call.clone()))
            }
        }
    }

    /// Calls the closure that a field of the receiver turns out to hold.
    fn call_field(&mut self, f: &Val, call: &Invocation) -> Emit {
        self.hold(f);
        let on = |may_change| {
            move |this: &mut Self| {
                this.with_this(call.clone(), may_change, |this, variable, args, is_result_used| {
                    this.call_as_value(f.clone(), Some(variable), args, is_result_used)
                })
            }
        };
        if call.place.is_none() {
            return on(false)(self);
        }
        let part = self.int(self.part);
        let may_change = self.call_with(helper!(may_change_this), &[part], &[f])?;
        let may_change = self.verdict(&may_change, Self::fail)?;
        self.decide(may_change, on(true), on(false))
    }

    fn invoke_function(&mut self, call: Invocation) -> Emit {
        let Invocation { callee, family, .. } = call;
        let mut methods = self.functions().candidates(callee).filter(|_| callee.is_method);
        if let Some(function) = methods.next() {
            if function.this_type.is_some() || methods.next().is_some() {
                return self.defer(&call, true);
            }
            return self.with_this(call, function.may_change_this, |this, variable, args, is_result_used| {
                if this.times_inlined(function) > 0 {
                    return this.call_indirect(Some(function.clone()), Some(variable), &args, is_result_used);
                }
                this.inline(function, &function.body, vec![("this".into(), variable)], args, is_result_used)
            });
        }
        if let Some(f) = call.variable.clone().filter(|_| family.is_empty() && !stock::has_function(&callee.name)) {
            let is_closure = self.has_tag(&f, Tag::Closure);
            let otherwise = Invocation { variable: None, ..call.clone() };
            return self.choose(
                is_closure,
                |this| this.call_val(f, call.args, call.is_result_used),
                |this| this.library_call(otherwise),
            );
        }
        match family.intrinsic {
            Some(intrinsic) => self.intrinsic(intrinsic, call),
            None if family.has_prelude_for(call.args.len()) => self.maybe_prelude(call),
            None => self.library_call(call),
        }
    }

    /// Calls a value that should be a closure.
    pub fn call_val(&mut self, f: Val, args: Vec<Val>, is_result_used: bool) -> Emit {
        match f {
            Val::Callback(f) => self.call_back(&f, None, args, is_result_used),
            _ => self.call_as_value(f, None, args, is_result_used),
        }
    }

    /// Calls what should be a closure, with the variable `this` if one is given.
    pub fn call_as_value(&mut self, f: Val, this: Option<usize>, args: Vec<Val>, is_result_used: bool) -> Emit {
        self.holding(|compiler| {
            let f = compiler.built(&f)?;
            compiler.hold(&f);
            compiler.call_indirect(None, this, &[vec![f], args].concat(), is_result_used)
        })
    }

    fn call_indirect(
        &mut self,
        function: Option<Arc<Function>>,
        this: Option<usize>,
        args: &[Val],
        is_result_used: bool,
    ) -> Emit {
        self.note_script()?;
        let is_const = this.is_some_and(|variable| self.is_constant(variable));
        let slot = match this {
            Some(variable) if is_const => {
                let val = self.peek(variable);
                self.arguments(&[val])?[0]
            }
            Some(variable) => self.slot_to_change(variable, None)?,
            None => self.int(0),
        };
        let call =
            self.constant(Indirect { function, is_result_used, is_const, part: self.part, site: self.user_site() });
        let [start, count] = self.arguments(args)?;
        self.call(helper!(call_indirect), &[call, slot, start, count, self.depth])
    }

    /// Notes that code which is not known may run here, and change what closures have captured.
    fn note_script(&mut self) -> Emit<()> {
        self.evaluator_calls += 1;
        let is_news = !std::mem::replace(&mut self.unit.learned.calls_evaluator, true);
        if is_news && self.unit.has_volatile { Err(Stop::Learned) } else { Ok(()) }
    }

    /// Calls a function of the library that was passed around by name.
    pub fn call_library_value(&mut self, name: Name, args: Vec<Val>, is_result_used: bool) -> Emit {
        self.invoke_function(Invocation { is_result_used, ..Invocation::of_library(name, args) })
    }

    /// Leaves a call to the evaluator. Unless it `may_run_script`, it is one for a host, or an error.
    pub fn defer(&mut self, call: &Invocation, may_run_script: bool) -> Emit {
        if may_run_script {
            self.note_script()?;
        }
        let mut argument = |arg: &Val| match arg {
            Val::Callback(f) if !may_run_script => self.build_closure(f, true),
            _ => self.built(arg),
        };
        let args = call.args.iter().map(&mut argument).collect::<Emit<Vec<_>>>()?;
        let is_closure = args.first().is_some_and(|first| first.tag() == Some(Tag::Closure));
        let place = call.place.as_ref().filter(|_| may_run_script && !is_closure);
        let is_const = place.is_some_and(|place| self.is_constant(place.variable));
        let slot = match place.filter(|_| !is_const) {
            Some(place) => {
                args[1..].iter().for_each(|arg| _ = self.hold(arg));
                self.slot_of_receiver(place)?
            }
            None => self.int(0),
        };
        let Invocation { callee, family, receiver, is_result_used, .. } = *call;
        let deferred = self.constant(Deferred {
            callee,
            family,
            receiver,
            is_result_used,
            is_const,
            part: self.part,
            site: self.user_site(),
        });
        let [start, count] = self.arguments(&args)?;
        self.call(helper!(perform), &[deferred, slot, start, count, self.depth])
    }

    /// The address at which a script may change `place`.
    fn slot_of_receiver(&mut self, Place { variable, keys }: &Place) -> Emit<cranelift_codegen::ir::Value> {
        let Some((last, outer)) = keys.split_last() else { return self.slot_to_change(*variable, None) };
        let container = self.slot_within(*variable, outer, Some(keys))?;
        let slot = self.slot_of_item(container, last)?;
        // While we hold the container, nobody else can move its items.
        let container = self.load_value(super::builder::MEMORY, container, 0, None, true);
        self.hold(&container);
        Ok(slot)
    }

    /// Runs a method with its receiver as a variable: its place if it `may_change` that, and else a copy.
    fn with_this(
        &mut self,
        mut call: Invocation,
        may_change: bool,
        method: impl FnOnce(&mut Self, usize, Vec<Val>, bool) -> Emit,
    ) -> Emit {
        let receiver = call.args.remove(0);
        let variable = match call.place.filter(|_| may_change) {
            Some(place) if self.is_constant(place.variable) => self.new_variable("this".into(), receiver, true)?,
            Some(place) if place.keys.is_empty() => place.variable,
            Some(place) => {
                let held: Vec<_> = call.args.iter().filter_map(|arg| self.hold(arg)).collect();
                let slot = self.slot_of_receiver(&place)?;
                self.end_temporaries(held, false);
                self.add_slot(slot, false)
            }
            None => self.new_variable("this".into(), receiver, false)?,
        };
        method(self, variable, call.args, call.is_result_used)
    }

    /// Calls the closure `f` with the first argument as `this`.
    fn call_on(&mut self, f: &Callback, call: Invocation) -> Emit {
        let may_change = self.parameters(f).is_none_or(|(function, _)| function.may_change_this);
        self.with_this(call, may_change, |this, variable, args, is_result_used| {
            this.call_back(f, Some(variable), args, is_result_used)
        })
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, mut call: Invocation) -> Emit {
        let is_result_used = call.is_result_used;
        match (intrinsic, call.args.clone().as_slice()) {
            (Intrinsic::Call, [Val::Callback(f), rest @ ..]) => self.call_back(f, None, rest.to_vec(), is_result_used),
            (Intrinsic::Call, [receiver, Val::Callback(f), ..])
                if call.callee.is_method && receiver.tag() != Some(Tag::Closure) =>
            {
                let (is_closure, whole) =
                    (self.has_tag(receiver, Tag::Closure), Invocation { place: None, ..call.clone() });
                call.args.remove(1);
                self.choose(is_closure, |this| this.defer(&whole, true), |this| this.call_on(f, call))
            }
            (Intrinsic::Call, [f, rest @ ..]) => {
                // `x.call(f)` makes `x` the closure's `this`.
                let may_be_method = call.callee.is_method
                    && rest.first().is_some_and(|first| first.tag().is_none_or(|tag| tag == Tag::Closure));
                let is_plain = if may_be_method { self.has_tag(f, Tag::Closure) } else { Cond::Known(true) };
                self.mostly(
                    is_plain,
                    |this| this.call_as_value(f.clone(), None, rest.to_vec(), is_result_used),
                    |this| this.defer(&call, true),
                )
            }
            (Intrinsic::Visit, [Val::Callback(f), item, position, first @ ..]) => {
                self.visit(f, item.clone(), position.clone(), first.to_vec(), is_result_used)
            }
            (Intrinsic::Curry, [Val::Callback(f), rest @ ..]) => Ok(Val::Callback(f.curry(rest))),
            (Intrinsic::Fn, [text]) if let Some(name) = text.text().filter(|name| is_function_name(name)) => {
                Ok(Val::callback(Target::Named(name.into())))
            }
            (Intrinsic::Arity, [Val::Callback(f)]) if let Some((_, params)) = self.parameters(f) => {
                Ok(Val::Int(self.int(params.len())))
            }
            _ => self.defer(&Invocation { place: None, ..call }, true),
        }
    }

    /// A call that the prelude takes for the right receiver: always, or if the library has others, only with a closure.
    fn maybe_prelude(&mut self, call: Invocation) -> Emit {
        if !call.family.has_natives_for(call.args.len()) {
            return self.prelude_method(call);
        }
        let mut has_none = Cond::Known(true);
        for arg in &call.args[1..] {
            let is_closure = self.has_tag(arg, Tag::Closure);
            let is_other = self.not(is_closure);
            has_none = self.both(has_none, is_other);
        }
        let is_known = call.args[1..].iter().any(|arg| matches!(arg, Val::Callback(_)));
        self.mostly(
            has_none,
            |this| this.library_call(call.clone()),
            |this| if is_known { this.prelude_method(call.clone()) } else { this.defer(&call, true) },
        )
    }

    fn prelude_method(&mut self, call: Invocation) -> Emit {
        let for_tag = |tag| call.family.prelude(tag, call.args.len());
        let receiver = &call.args[0];
        // These can be gone through as they are, but not built.
        if let Some(function) = for_tag(Tag::Array).filter(|_| receiver.is_sequence()) {
            return self.on_a_copy(function, &call, receiver.clone());
        }
        let with_tag = |this: &mut Self, tag, receiver: &Val, otherwise: &dyn Fn(&mut Self) -> Emit| {
            let Some(function) = for_tag(tag) else { return otherwise(this) };
            let has_tag = this.has_tag(receiver, tag);
            let run = |this: &mut Self| {
                let receiver = this.narrowed(receiver, Some(tag));
                this.on_a_copy(function, &call, receiver)
            };
            this.mostly(has_tag, run, otherwise)
        };
        let is_array = self.has_tag(receiver, Tag::Array);
        let is_container = receiver.tag().is_some_and(Tag::is_container);
        let expand = |this: &mut Self| if is_container { this.built(receiver) } else { this.expanded(receiver) };
        let receiver = self.mostly(is_array, |this| this.built(receiver), expand)?;
        let elsewhere = |this: &mut Self| match call.variable {
            None if !call.callee.is_method || this.functions().named(call.callee.name).is_empty() => {
                this.defer(&call, false)
            }
            _ => this.library_call(call.clone()),
        };
        with_tag(self, Tag::Array, &receiver, &|this| with_tag(this, Tag::Map, &receiver, &elsewhere))
    }

    /// Inlines a method of the prelude. If it changes its receiver, that is stored back at the end.
    fn on_a_copy(&mut self, function: &Arc<Function>, call: &Invocation, receiver: Val) -> Emit {
        self.holding(|this| {
            let variable = this.new_variable("this".into(), receiver, false)?;
            let scope: Scope = vec![("this".into(), variable)];
            let result = this.inline(function, &function.body, scope, call.args[1..].to_vec(), true)?;
            let changed = this.peek(variable);
            if let Some(place) = call.place.as_ref().filter(|_| function.may_change_this && call.receiver.is_place()) {
                this.hold(&result);
                this.assign_to(place, None, &changed)?;
            }
            Ok(if call.receiver.is_given() { changed } else { result })
        })
    }
}

//! Calls of `fn`s and closures. They are inlined, unless they are recursive or the kernel has grown large.

use std::mem::offset_of;
use std::rc::Rc;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_module::Module;

use super::builder::{Compiler, FIXED, Join, helper};
use super::val::Val;
use super::variables::Scope;
use super::{Emit, Outlined, Stop};
use crate::closure::native::Frame;
use crate::lang::library::{self, NO_PAIR};
use crate::lang::tree::{Call, Expr, Function, Name, Style};
use crate::lang::{Functions, MAX_CALL_DEPTH, Site, changes_receiver, names_a_position};
use crate::value::{Owned, Tag, Value};

/// Past this many instructions, a `fn` is called rather than copied once more.
const MAX_INLINING: usize = 10_000;
/// Closures that call each other deeper than this are taken to be recursive.
const MAX_INLINE_DEPTH: usize = 64;

/// A closure or a function pointer that is known while compiling.
pub(super) struct Callback {
    pub target: Target,
    pub curried: Vec<Val>,
}

#[derive(Clone)]
pub(super) enum Target {
    /// With the variables that it sees.
    Lambda(Arc<Function>, Scope),
    Named(Name),
    /// The one at this position.
    OneOf(ir::Value, Vec<Rc<Callback>>),
}

/// A call whose body is being compiled in place.
pub(super) struct Inlined {
    pub site: Site,
    pub function: u64,
    returns: Join,
}

impl<'u> Compiler<'_, 'u> {
    pub fn functions(&self) -> &'u Functions {
        static NONE: Functions = Functions::NONE;
        self.unit.closures[self.part].map_or(&NONE, |closure| &closure.functions)
    }

    pub fn script_function(&self, call: &Call) -> Option<&'u Arc<Function>> {
        self.functions().called_by(call)
    }

    pub fn leave_function(&mut self, val: Val) -> Emit {
        let Some(mut innermost) = self.inlined.pop() else { return self.refuse("it returns from outside a function") };
        self.arrive(&mut innermost.returns, Ok(val))?;
        self.inlined.push(innermost);
        Err(Stop::Diverged)
    }

    /// Compiles `body` as that of `function`, which sees `scope` and takes `args` as its last parameters.
    pub fn inline(&mut self, function: &Function, body: &Expr, scope: Scope, args: Vec<Val>) -> Emit {
        if self.inlined.len() >= MAX_INLINE_DEPTH {
            return self.refuse("its closures call each other too deeply");
        }
        let outer = std::mem::replace(&mut self.scope, scope);
        self.inlined.push(Inlined { site: self.site, function: function.id, returns: Join::default() });
        let params = &function.params[function.params.len() - args.len()..];
        let declared = params.iter().zip(args).try_for_each(|(param, arg)| self.declare(param, arg).map(drop));
        let result = declared.and_then(|()| self.expr(body));
        let mut returns = self.inlined.pop().map(|call| call.returns).unwrap_or_default();
        self.scope = outer;
        self.arrive(&mut returns, result)?;
        self.meet(returns)
    }

    /// Inlines a method, with `this` as a new variable, which it gives too.
    fn inline_on(
        &mut self,
        function: &Function,
        mut scope: Scope,
        receiver: Val,
        args: Vec<Val>,
    ) -> Emit<(Val, usize)> {
        let variable = self.declare(&"this".into(), receiver)?;
        scope.extend(self.scope.pop());
        Ok((self.inline(function, &function.body, scope, args)?, variable))
    }

    fn call_function(&mut self, function: &Arc<Function>, args: Vec<Val>) -> Emit {
        let is_recursive = self.inlined.iter().any(|call| call.function == function.id);
        if !is_recursive && (self.size() < MAX_INLINING || args.iter().any(Val::is_abstract)) {
            return self.inline(function, &function.body, Scope::new(), args);
        }
        let tags: Vec<_> = args.iter().map(Val::tag).collect();
        let is_this_one =
            |known: &&Outlined| known.function.id == function.id && known.tags == tags && known.part == self.part;
        let id = match self.unit.outlined.iter().find(is_this_one) {
            Some(known) => known.id,
            None => {
                let id = self.unit.declare(1 + 2 * args.len())?;
                self.unit.outlined.push(Outlined { id, part: self.part, function: function.clone(), tags });
                id
            }
        };
        let words = [vec![self.frame, self.depth], self.all_words(&args)?].concat();
        let callee = self.unit.module.declare_func_in_func(id, self.b.func);
        let call = self.b.ins().call(callee, &words);
        self.checked([self.b.inst_results(call)[0], self.b.inst_results(call)[1]])
    }

    /// The body of a `fn` that is called. `words` holds the depth of its caller, and then its arguments.
    pub fn outlined_body(&mut self, position: usize, words: &[ir::Value]) -> Emit {
        let Outlined { part, function, tags, .. } = &self.unit.outlined[position];
        let (part, function, tags) = (*part, function.clone(), tags.clone());
        self.enter_part(part)?;
        self.depth = self.b.ins().iadd_imm_s(words[0], 1);
        let (stack, limit) = (
            self.b.ins().get_stack_pointer(I64),
            self.b.ins().load(I64, FIXED, self.frame, offset_of!(Frame, stack_limit) as i32),
        );
        let (is_shallow, has_stack) = (
            self.compare_with(IntCC::SignedLessThan, self.depth, MAX_CALL_DEPTH as i64),
            self.compare(IntCC::UnsignedGreaterThan, stack, limit),
        );
        let may_go_deeper = self.both(is_shallow, has_stack);
        self.unless(may_go_deeper, |this| this.fail_with(helper!(too_deep), &[], &[]))?;
        self.check_interrupt()?;
        let arg = |(words, tag): (&[ir::Value], Option<Tag>)| {
            self.narrowed(&Val::Boxed { head: words[0], data: words[1], tag: None }, tag)
        };
        let args = words[1..].chunks(2).zip(tags).map(arg).collect();
        self.inline(&function, &function.body, Scope::new(), args)
    }

    pub fn call_named(&mut self, name: &str, args: Vec<Val>) -> Emit {
        match self.functions().function(name, args.len()) {
            Some(function) => self.call_function(function, args),
            None => self.library_function(name, args),
        }
    }

    pub fn call_back(&mut self, callback: &Callback, args: Vec<Val>) -> Emit {
        let args = [callback.curried.clone(), args].concat();
        match &callback.target {
            Target::Lambda(function, scope) if function.params.len() == args.len() => {
                self.inline(function, &function.body, scope.clone(), args)
            }
            Target::Lambda(..) => self.refuse("it calls a closure with the wrong number of arguments"),
            Target::Named(name) => self.call_named(name, args),
            Target::OneOf(position, choices) => {
                self.branch_on(*position, choices, &|this, chosen| this.call_back(chosen, args.clone()))
            }
        }
    }

    /// The prelude's `__visit`, as in the interpreter.
    pub fn visit(&mut self, callback: &Callback, item: Val, position: Val, mut passed: Vec<Val>) -> Emit {
        let (function, scope) = match &callback.target {
            Target::Lambda(function, scope) => (Some(function), scope.clone()),
            Target::Named(name) => {
                (self.functions().named(name).min_by_key(|function| function.params.len()), Scope::new())
            }
            Target::OneOf(chosen, choices) => {
                return self.branch_on(*chosen, choices, &|this, chosen| {
                    let chosen = Self::curried(chosen, callback.curried.clone());
                    this.visit(&chosen, item.clone(), position.clone(), passed.clone())
                });
            }
        };
        match function.and_then(|function| Some((function, function.params.get(callback.curried.len()..)?))) {
            Some((function, params)) if params.len() == passed.len() => {
                return Ok(self.inline_on(function, scope, item, [callback.curried.clone(), passed].concat())?.0);
            }
            Some((_, params)) if params.len() == passed.len() + 2 => {
                if passed.is_empty() && !names_a_position(&params[1]) {
                    self.native(NO_PAIR, &[item.clone(), Val::Const(Owned::new(Value::str(&params[1])))])?;
                }
                passed.extend([item, position]);
            }
            _ => passed.push(item),
        }
        self.call_back(callback, passed)
    }

    pub fn call_expr(&mut self, call: &Call) -> Emit {
        match call.style {
            Style::InCallersScope => self.refuse("it calls a function in its caller's scope"),
            Style::Function if self.script_function(call).is_some() || call.args.is_empty() => {
                let args = self.exprs(&call.args)?;
                self.call_named(&call.name, args)
            }
            _ => self.call_on_receiver(call),
        }
    }

    /// A method, or a function of the library, whose first argument need not be copied.
    fn call_on_receiver(&mut self, call: &Call) -> Emit {
        let (receiver, rest) = (&call.args[0], &call.args[1..]);
        let place = self.place(receiver)?;
        let early = match &place {
            // A variable is read after the arguments, and a path is checked before them too.
            Some(place) if place.keys.is_empty() => None,
            Some(place) => Some(self.follow(place)?),
            None => Some((self.expr(receiver)?, None)),
        };
        let written = self.written.len();
        let args = self.exprs(rest)?;
        let found = match (early, &place) {
            (Some(found), _) if self.written.len() == written => found,
            (_, Some(place)) => self.follow(place)?,
            (found, None) => found.unwrap_or((Val::Unit, None)),
        };
        let is_absent = match call.style {
            Style::OptionalMethod => self.has_tag(&found.0, Tag::Unit),
            _ => super::builder::Cond::Known(false),
        };
        self.decide(
            is_absent,
            |_| Ok(Val::Unit),
            |this| {
                let has_closure = args.iter().any(|arg| matches!(arg, Val::Callback(_)));
                let from_prelude =
                    library::prelude(&call.name).iter().any(|function| function.params.len() == args.len());
                match this.script_function(call) {
                    Some(function) => this.script_method(call, function, place, found, args),
                    None if call.is_method() && from_prelude && has_closure => {
                        this.prelude_method(&call.name, place, found, args)
                    }
                    None if call.is_method()
                        && library::calls_back(&call.name, args.len())
                        && !matches!(&*call.name, "retain" | "drain") =>
                    {
                        this.refuse(format!("the closure for `{}` is not known until it runs", call.name))
                    }
                    None => this.library_call(call, place, found, args),
                }
            },
        )
    }

    fn script_method(
        &mut self,
        call: &Call,
        function: &Function,
        place: Option<super::access::Place>,
        found: super::access::Found,
        args: Vec<Val>,
    ) -> Emit {
        if self.functions().named(&call.name).any(|function| function.this_type.is_some()) {
            return self.refuse(format!("`{}` is defined for a type", call.name));
        }
        if let Some(place) = place.as_ref().filter(|place| place.keys.is_empty()) {
            return self.inline(function, &function.body, vec![("this".into(), place.variable)], args);
        }
        let receiver = self.keep(found)?;
        self.method_on_copy(function, place.as_ref(), receiver, args)
    }

    /// Inlines a method on a copy of its receiver, which is stored back if the method changes it.
    fn method_on_copy(
        &mut self,
        function: &Function,
        place: Option<&super::access::Place>,
        receiver: Val,
        args: Vec<Val>,
    ) -> Emit {
        let (result, this) = self.inline_on(function, Scope::new(), receiver, args)?;
        if let Some(place) = place.filter(|_| self.is_changing(this)) {
            let changed = self.peek(this);
            self.assign_to(place, None, &changed)?;
        }
        Ok(result)
    }

    fn prelude_method(
        &mut self,
        name: &str,
        place: Option<super::access::Place>,
        found: super::access::Found,
        args: Vec<Val>,
    ) -> Emit {
        let for_type = |wanted: &str| {
            library::prelude(name)
                .iter()
                .find(|function| function.params.len() == args.len() && function.this_type.as_deref() == Some(wanted))
        };
        let place = place.as_ref().filter(|_| changes_receiver(name, args.len()));
        let receiver = self.keep(found)?;
        let is_map = for_type("map").map_or(super::builder::Cond::Known(false), |_| self.has_tag(&receiver, Tag::Map));
        let run = |this: &mut Self, wanted: &str, receiver: Val| match for_type(wanted) {
            Some(function) => this.method_on_copy(function, place, receiver, args.clone()),
            None => this.refuse(format!("`{name}` is not compiled for this type")),
        };
        let on_map = |this: &mut Self| {
            let map = this.narrowed(&receiver, Some(Tag::Map));
            run(this, "map", map)
        };
        let on_array = |this: &mut Self| {
            // These only loop over their receiver, so a range need not become an array.
            let only_loops =
                matches!(name, "map" | "filter" | "flat_map" | "foreach" | "some" | "all" | "find" | "find_map");
            let cannot_be_built = receiver.is_abstract() && receiver.tag() == Some(Tag::Array);
            if cannot_be_built || (only_loops && matches!(receiver, Val::Range { .. })) {
                return run(this, "array", receiver.clone());
            }
            let receiver = this.expanded(&receiver)?;
            let is_array = this.has_tag(&receiver, Tag::Array);
            let array = this.mostly(
                is_array,
                |this| this.built(&receiver),
                |this| this.receiver_items(name, &receiver, &args),
            )?;
            let array = this.narrowed(&array, Some(Tag::Array));
            run(this, "array", array)
        };
        let is_no_map = self.not(is_map);
        self.mostly(is_no_map, on_array, on_map)
    }

    /// `f.curry(args)`
    pub fn curried(callback: &Callback, args: Vec<Val>) -> Rc<Callback> {
        Rc::new(Callback { target: callback.target.clone(), curried: [callback.curried.clone(), args].concat() })
    }
}

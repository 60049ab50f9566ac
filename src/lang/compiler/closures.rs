//! Closures that are known while compiling. They are inlined where they are called, and built only if they are kept.

use std::rc::Rc;
use std::sync::Arc;

use cranelift_codegen::ir;

use super::Emit;
use super::builder::{Compiler, helper};
use super::val::Val;
use super::variables::Scope;
use crate::lang::library::NO_PAIR;
use crate::lang::rules::names_a_position;
use crate::lang::syntax::tree::{Constant, Function, Name, Pattern};

/// A closure that is being inlined this many times over is taken to be recursive, and is called as a value.
const MAX_NESTED: usize = 3;

pub(super) struct Callback {
    pub target: Target,
    pub curried: Vec<Val>,
    /// The same as a value, if there already is one.
    pub built: Option<Val>,
}

#[derive(Clone)]
pub(super) enum Target {
    /// With the variables that it sees.
    Lambda(Arc<Function>, Scope),
    Named(Name),
    /// The one at this position.
    OneOf(ir::Value, Vec<Rc<Callback>>),
}

impl Val {
    pub fn callback(target: Target) -> Self {
        Self::Callback(Rc::new(Callback { target, curried: Vec::new(), built: None }))
    }
}

impl Callback {
    /// `f.curry(args)`
    pub fn curry(&self, args: &[Val]) -> Rc<Self> {
        let built = self.built.clone().filter(|_| args.is_empty());
        Rc::new(Self { target: self.target.clone(), curried: [&self.curried, args].concat(), built })
    }
}

impl<'u> Compiler<'_, 'u> {
    /// The closure as a value. A `snapshot` has copies of its variables, which is all that a host takes anyway.
    pub fn build_closure(&mut self, callback: &Callback, is_snapshot: bool) -> Emit {
        if let Some(built) = &callback.built {
            return Ok(built.clone());
        }
        let (code, mut parts) = match &callback.target {
            Target::Lambda(function, scope) => {
                let cell = |capture: &crate::lang::syntax::tree::Capture| {
                    let found = scope.iter().rfind(|(name, _)| *name == capture.variable.name);
                    match found.map(|(_, variable)| *variable) {
                        Some(variable) if is_snapshot => self.copy_in_cell(variable),
                        Some(variable) => self.cell_of(variable, capture.may_change),
                        None => self.refuse(format!("`{}` is not known", capture.variable.name)),
                    }
                };
                let cells = function.captures.iter().map(cell).collect::<Emit<Vec<_>>>()?;
                (self.constant(function.clone()), cells)
            }
            Target::Named(name) => (self.int(0), vec![Val::Const(Constant::text(name).get())]),
            Target::OneOf(position, choices) => {
                return self.branch_on(*position, choices, &|this, chosen| {
                    this.build_closure(&chosen.curry(&callback.curried), is_snapshot)
                });
            }
        };
        parts.extend_from_slice(&callback.curried);
        let [start, count] = self.arguments(&parts)?;
        let closure = self.call(helper!(closure), &[code, start, count])?;
        Ok(self.narrowed(&closure, Some(crate::value::Tag::Closure)))
    }

    /// Calls a closure, with the variable `this` if one is given. The arguments are temporaries.
    pub fn call_back(
        &mut self,
        callback: &Callback,
        this: Option<usize>,
        args: Vec<Val>,
        is_result_used: bool,
    ) -> Emit {
        let all = [&callback.curried[..], &args].concat();
        let with_this =
            |scope: &Scope| scope.iter().copied().chain(this.map(|variable| ("this".into(), variable))).collect();
        match &callback.target {
            Target::Lambda(function, scope)
                if function.params.len() == all.len() && self.times_inlined(function) < MAX_NESTED =>
            {
                self.inline(function, &function.body, with_this(scope), all, is_result_used)
            }
            Target::Named(name) if let Some(function) = self.functions().function(*name, all.len()) => match this {
                Some(_) if function.uses_this => {
                    self.inline(function, &function.body, with_this(&Scope::new()), all, is_result_used)
                }
                _ => self.call_function(function, all, is_result_used),
            },
            Target::Named(name) if this.is_none() => self.call_library_value(*name, all, is_result_used),
            Target::OneOf(position, choices) => self.branch_on(*position, choices, &|compiler, chosen| {
                compiler.call_back(chosen, this, all.clone(), is_result_used)
            }),
            _ => {
                let f = self.build_closure(callback, false)?;
                self.call_as_value(f, this, args, is_result_used)
            }
        }
    }

    /// The code of a closure and the parameters that it still takes, unless it is a function of the library.
    pub fn parameters<'c>(&self, callback: &'c Callback) -> Option<(&'c Function, &'c [Pattern])>
    where
        'u: 'c,
    {
        let function = match &callback.target {
            Target::Lambda(function, _) => function,
            Target::Named(name) => self.functions().named(*name).iter().min_by_key(|function| function.params.len())?,
            Target::OneOf(..) => return None,
        };
        Some((function, function.params.get(callback.curried.len()..)?))
    }

    /// The prelude's `__visit`, as in the evaluator.
    pub fn visit(
        &mut self,
        callback: &Callback,
        item: Val,
        position: Val,
        mut passed: Vec<Val>,
        is_result_used: bool,
    ) -> Emit {
        if let Target::OneOf(chosen, choices) = &callback.target {
            return self.branch_on(*chosen, choices, &|this, chosen| {
                this.visit(
                    &chosen.curry(&callback.curried),
                    item.clone(),
                    position.clone(),
                    passed.clone(),
                    is_result_used,
                )
            });
        }
        match self.parameters(callback).map(|(_, params)| params) {
            Some(params) if params.len() == passed.len() => {
                let this = self.new_variable("this".into(), item, false)?;
                return self.call_back(callback, Some(this), passed, is_result_used);
            }
            Some(params) if params.len() == passed.len() + 2 => {
                if passed.is_empty() && !names_a_position(&params[1]) {
                    self.native(NO_PAIR, &[item.clone(), Val::Const(Constant::text(&params[1].to_string()).get())])?;
                }
                passed.extend([item, position]);
            }
            _ => passed.push(item),
        }
        self.call_back(callback, None, passed, is_result_used)
    }
}

//! What code sees besides its own variables: the `fn`s in force and the top-level constants.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use foldhash::fast::{FixedState, RandomState};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::TaskContext;
use crate::lang::syntax::tree::{Callee, Expr, Function, Kind, Location, Name, Var};
use crate::lang::{Site, library};
use crate::value::{Owned, Value, View};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(Name, Arc<Function>)>", into = "Vec<(Name, Arc<Function>)>")]
pub struct Functions {
    by_name: IndexMap<Name, Vec<Arc<Function>>, RandomState>,
    /// Equal only for the same code under the same names.
    fingerprint: u64,
}

impl From<Vec<(Name, Arc<Function>)>> for Functions {
    fn from(all: Vec<(Name, Arc<Function>)>) -> Self {
        let mut functions = Self::default();
        all.into_iter().for_each(|(name, function)| functions.define(name, function));
        functions
    }
}

impl From<Functions> for Vec<(Name, Arc<Function>)> {
    fn from(functions: Functions) -> Self {
        functions.iter().map(|(name, function)| (name, function.clone())).collect()
    }
}

impl Functions {
    /// Adds a `fn` under `name`, in place of any there for its type and number of parameters.
    pub fn define(&mut self, name: Name, function: Arc<Function>) {
        self.fingerprint = FixedState::default().hash_one((self.fingerprint, name.text(), function.id));
        let known = self.by_name.entry(name).or_default();
        known.retain(|old| old.params.len() != function.params.len() || old.this_type != function.this_type);
        known.push(function);
    }

    /// Forgets the names that start with `prefix`.
    pub fn forget(&mut self, prefix: &str) {
        self.fingerprint = FixedState::default().hash_one((self.fingerprint, prefix));
        self.by_name.retain(|name, _| !name.starts_with(prefix));
    }

    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub fn iter(&self) -> impl Iterator<Item = (Name, &Arc<Function>)> {
        self.by_name.iter().flat_map(|(name, functions)| functions.iter().map(|function| (*name, function)))
    }

    #[inline]
    pub fn named(&self, name: Name) -> &[Arc<Function>] {
        self.by_name.get(&name).map_or(&[], Vec::as_slice)
    }

    /// Whether a name that is no variable stands for a function.
    pub fn is_value(&self, name: Name) -> bool {
        !self.named(name).is_empty() || library::is_passable(&name)
    }

    /// The `fn` that `name(...)` calls with this many arguments.
    #[inline]
    pub fn function(&self, name: Name, arguments: usize) -> Option<&Arc<Function>> {
        self.named(name).iter().find(|function| function.params.len() == arguments && function.this_type.is_none())
    }

    /// The `fn`s that a call may mean in place of the library's. A `fn` hides a method only if it uses `this`.
    #[inline]
    pub fn candidates(&self, callee: Callee) -> impl Iterator<Item = &Arc<Function>> {
        let (is_method, params) = (callee.is_method, callee.arguments - usize::from(callee.is_method));
        let named = if callee.is_for_library { &[] } else { self.named(callee.name) };
        named
            .iter()
            .filter(move |f| f.params.len() == params && if is_method { f.uses_this } else { f.this_type.is_none() })
    }

    #[inline]
    pub fn called_by(&self, callee: Callee) -> Option<&Arc<Function>> {
        self.candidates(callee).next()
    }

    /// The `fn` that a call means on this receiver. One that is defined for its type comes first.
    #[inline]
    pub fn method(&self, callee: Callee, receiver: Value) -> Option<&Arc<Function>> {
        let fits = |function: &&Arc<Function>| function.this_type.is_none_or(|name| *name == *receiver.type_name());
        self.candidates(callee).filter(fits).max_by_key(|function| function.this_type.is_some())
    }
}

#[derive(Clone, Debug)]
pub struct Environment {
    pub functions: Functions,
    /// A cell for each constant. Whoever owns the environment keeps their memory.
    pub globals: IndexMap<Name, Value<'static>, RandomState>,
}

impl Default for Environment {
    fn default() -> Self {
        static TASK: LazyLock<Owned> =
            LazyLock::new(|| Owned::build(|arena| arena.fixed_cell(arena.object(TaskContext))));
        Self { functions: Functions::default(), globals: [("TaskContext".into(), TASK.get())].into_iter().collect() }
    }
}

impl Environment {
    /// The names that `code` itself may look up here.
    pub fn names_in(&self, code: &Function) -> Vec<Mention> {
        let is_plain_name = |arg: &Expr| matches!(arg.kind, Kind::Const(name) if name.get().as_str().is_some_and(rhai::is_valid_identifier));
        let is_outside = |var: &Var| matches!(var.location, Location::Named | Location::Global);
        let mut all = Vec::new();
        code.body.walk(&mut |expr| {
            let mut names: Vec<_> = expr.own_variables().into_iter().filter(is_outside).map(|var| var.name).collect();
            match &expr.kind {
                // Any `fn` may be meant.
                Kind::Call(call) if matches!(&*call.name, "Fn" | "eval") && !call.args.iter().all(is_plain_name) => {
                    names.extend(self.functions.by_name.keys().chain([&call.name]));
                }
                Kind::Call(call) => names.push(call.name),
                // It may be given to `Fn`.
                Kind::Const(value) if let Some(text) = value.get().as_str() => {
                    names.extend(self.functions.by_name.keys().filter(|name| ***name == *text));
                }
                _ => {}
            }
            let is_call = matches!(expr.kind, Kind::Call(_) | Kind::Const(_));
            all.extend(names.into_iter().map(|name| Mention { name, site: expr.site, is_call }));
        });
        all
    }

    /// The constants that `code` may read, itself or through `fn`s.
    pub fn globals_reached(&self, code: &Function) -> Vec<Name> {
        let (mut names, mut done): (IndexSet<Name>, _) =
            (self.names_in(code).iter().map(|mention| mention.name).collect(), 0);
        while let Some(name) = names.get_index(done) {
            let inner: Vec<_> =
                self.functions.named(*name).iter().flat_map(|function| self.names_in(function)).collect();
            names.extend(inner.iter().map(|mention| mention.name));
            done += 1;
        }
        names.into_iter().filter(|name| self.globals.contains_key(name)).collect()
    }
}

/// One use of a name in the code.
pub struct Mention {
    pub name: Name,
    pub site: Site,
    /// It can stand only for a function or a closure.
    pub is_call: bool,
}

/// A closure or a function's name as a value, taken apart.
#[derive(Clone, Copy)]
pub struct Pointer<'a> {
    pub code: Code<'a>,
    /// A cell for each of the code's captures.
    pub captures: &'a [Value<'a>],
    /// Leading arguments, from `curry`.
    pub curried: &'a [Value<'a>],
}

#[derive(Clone, Copy)]
pub enum Code<'a> {
    /// With the handle that holds it.
    Lambda(&'a Function, Value<'a>),
    /// A `fn`, or a function of the library.
    Named(Name),
}

impl<'a> Pointer<'a> {
    #[inline]
    pub fn of(value: Value<'a>) -> Option<Self> {
        let View::Closure([code, rest @ ..]) = value.view() else { return None };
        Some(match code.as_object::<Function>() {
            Some(function) => {
                let (captures, curried) = rest.split_at_checked(function.captures.len())?;
                Self { code: Code::Lambda(function, *code), captures, curried }
            }
            None => Self { code: Code::Named(Name::of_pointer(code.as_str()?)), captures: &[], curried: rest },
        })
    }
}

//! The `fn`s in force, and which of them a call means.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tree::{Call, Function};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Functions(Vec<Defined>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Defined {
    function: Arc<Function>,
    uses_this: bool,
}

impl Function {
    /// Whether defining one replaces the other.
    pub(super) fn has_signature_of(&self, other: &Function) -> bool {
        self.name == other.name && self.params.len() == other.params.len() && self.this_type == other.this_type
    }
}

impl Functions {
    pub const NONE: Self = Self(Vec::new());

    /// Adds a `fn` in place of any with its name, type and number of parameters.
    pub fn define(&mut self, function: Arc<Function>) {
        self.0.retain(|known| !known.function.has_signature_of(&function));
        self.0.push(Defined { uses_this: function.uses_this(), function });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.0.iter().map(|known| &known.function)
    }

    pub fn named<'f>(&'f self, name: &'f str) -> impl Iterator<Item = &'f Arc<Function>> {
        self.iter().filter(move |function| function.name.as_deref() == Some(name))
    }

    fn matching<'f>(&'f self, name: &str, params: usize) -> impl Iterator<Item = &'f Defined> {
        self.0
            .iter()
            .filter(move |known| known.function.name.as_deref() == Some(name) && known.function.params.len() == params)
    }

    /// Whether a name that is no variable stands for a function.
    pub fn is_value(&self, name: &str) -> bool {
        self.named(name).next().is_some() || super::library::is_passable(name)
    }

    /// The `fn` that `name(...)` calls with this many arguments.
    pub fn function(&self, name: &str, arguments: usize) -> Option<&Arc<Function>> {
        self.matching(name, arguments).map(|known| &known.function).find(|function| function.this_type.is_none())
    }

    /// The `fn` that a call means in place of the library's. A `fn` hides a method only if it uses `this`.
    pub fn called_by(&self, call: &Call) -> Option<&Arc<Function>> {
        if call.is_method() {
            self.matching(&call.name, call.args.len() - 1).find(|known| known.uses_this).map(|known| &known.function)
        } else {
            self.function(&call.name, call.args.len())
        }
    }

    /// Whether Rhai, left to itself, would let a `fn` without `this` hide this method.
    pub fn would_wrongly_hide(&self, call: &Call) -> bool {
        call.is_method() && self.called_by(call).is_none() && self.function(&call.name, call.args.len() - 1).is_some()
    }
}

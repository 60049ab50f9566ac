//! One overload of one of the library's functions, written in Rust.

use super::{FloatRange, Outcome, Regex};
use crate::lang::runtime::{Accumulator, Broadcast, TaskContext};
use crate::value::{Arena, Editor, Tag, Value};

pub type NativeFn = for<'a> fn(&'a Arena, &[Value<'a>]) -> Outcome<'a>;
/// The first of the arguments is what the editor holds, and must not be read once that has changed.
pub type EditFn = for<'a, 's> fn(Editor<'a, 's>, &[Value<'a>]) -> Outcome<'a>;

/// What a [`Native`] takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Any,
    Unit,
    Bool,
    Int,
    Float,
    Char,
    Date,
    Timestamp,
    Text,
    Blob,
    Array,
    Map,
    Dict,
    Range,
    Closure,
    FloatRange,
    Regex,
    Accumulator,
    Broadcast,
    TaskContext,
}

impl Type {
    pub fn tag(self) -> Option<Tag> {
        Some(match self {
            Self::Any => return None,
            Self::Unit => Tag::Unit,
            Self::Bool => Tag::Bool,
            Self::Int => Tag::Int,
            Self::Float => Tag::Float,
            Self::Char => Tag::Char,
            Self::Date => Tag::Date,
            Self::Timestamp => Tag::Timestamp,
            Self::Text => Tag::Str,
            Self::Blob => Tag::Blob,
            Self::Array => Tag::Array,
            Self::Map => Tag::Map,
            Self::Dict => Tag::Dict,
            Self::Range => Tag::Range,
            Self::Closure => Tag::Closure,
            Self::FloatRange | Self::Regex | Self::Accumulator | Self::Broadcast | Self::TaskContext => Tag::Foreign,
        })
    }

    /// Whether a value that has this type's tag is of this type.
    #[inline]
    pub(super) fn has_handle(self, value: Value) -> bool {
        match self {
            Self::FloatRange => value.as_object::<FloatRange>().is_some(),
            Self::Regex => value.as_object::<Regex>().is_some(),
            Self::Accumulator => value.as_object::<Accumulator>().is_some(),
            Self::Broadcast => value.as_object::<Broadcast>().is_some(),
            Self::TaskContext => value.as_object::<TaskContext>().is_some(),
            _ => true,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Action {
    /// It changes nothing.
    Gives(NativeFn),
    /// Its result becomes the receiver, and the call gives `()`.
    Replaces(NativeFn),
    /// It changes the receiver where it is.
    Edits(EditFn),
}

pub struct Native {
    pub name: &'static str,
    pub params: &'static [Type],
    pub gives: Type,
    pub action: Action,
    /// It also works without `()`.
    pub is_property: bool,
    /// It also takes a range in place of its start and length.
    pub takes_range: bool,
    /// Its result may hold its arguments or their items without counting that.
    pub shares: bool,
}

const fn new(name: &'static str, params: &'static [Type], gives: Type, action: Action) -> Native {
    let shares =
        matches!(gives, Type::Any | Type::Array | Type::Map | Type::Dict) && !matches!(action, Action::Edits(_));
    Native { name, params, gives, action, is_property: false, takes_range: false, shares }
}

pub(super) const fn gives(name: &'static str, params: &'static [Type], gives: Type, run: NativeFn) -> Native {
    new(name, params, gives, Action::Gives(run))
}

pub(super) const fn replaces(name: &'static str, params: &'static [Type], gives: Type, run: NativeFn) -> Native {
    new(name, params, gives, Action::Replaces(run))
}

pub(super) const fn edits(name: &'static str, params: &'static [Type], gives: Type, edit: EditFn) -> Native {
    new(name, params, gives, Action::Edits(edit))
}

impl Native {
    pub(super) const fn property(self) -> Self {
        Self { is_property: true, ..self }
    }

    pub(super) const fn or_range(self) -> Self {
        Self { takes_range: true, ..self }
    }

    /// For a function that gives a mere item, or that counts what its result holds.
    pub(super) const fn sharing_nothing(self) -> Self {
        Self { shares: false, ..self }
    }

    pub fn changes(&self) -> bool {
        !matches!(self.action, Action::Gives(_))
    }

    /// Gives the arguments one more holder for ever if the result may share them. Their next change then copies,
    /// which costs no more than the function itself.
    #[inline]
    pub fn keep_shared(&self, args: &[Value]) {
        if self.shares {
            args.iter().for_each(|arg| _ = arg.retain());
        }
    }
}

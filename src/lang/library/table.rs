//! All that the library has under each name.

use std::sync::{Arc, LazyLock};

use hashbrown::HashMap;

use super::prelude::{Definition, definitions};
use super::{Native, arrays, blobs, maps, numbers, patterns, ranges, script, support, text, time};
use crate::lang::syntax::tree::{Function, Name};
use crate::value::{Tag, Value};

/// Methods that change their receiver and give nothing. Where their value is used, it is a changed copy.
const GIVING_A_COPY: &[&str] = &[
    "trim",
    "replace",
    "crop",
    "pad",
    "truncate",
    "make_upper",
    "make_lower",
    "sort",
    "sort_by",
    "sort_desc",
    "sort_by_key",
    "reverse",
    "dedup",
];

/// The functions of Rhai's own library that change their receiver, unless one of ours with their name does.
const CHANGING_IN_RHAI: &[&str] = &["set_bit", "set_bits", "write_le", "write_be", "write_utf8", "write_ascii"];

/// A function that needs more than its arguments' values, and so is part of the evaluator and of the compiler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intrinsic {
    Call,
    Curry,
    Fn,
    Eval,
    IsDefVar,
    IsDefFn,
    /// See the prelude.
    Visit,
    Arity,
}

const INTRINSICS: [(&str, Intrinsic); 8] = [
    ("call", Intrinsic::Call),
    ("curry", Intrinsic::Curry),
    ("Fn", Intrinsic::Fn),
    ("eval", Intrinsic::Eval),
    ("is_def_var", Intrinsic::IsDefVar),
    ("is_def_fn", Intrinsic::IsDefFn),
    ("__visit", Intrinsic::Visit),
    ("__arity", Intrinsic::Arity),
];

/// An overload, with its parameters' tags a byte each, and a mask of the bytes that matter.
struct Overload {
    native: &'static Native,
    tags: u64,
    mask: u64,
    takes_handles: bool,
}

/// Packs a byte for each parameter, after a 1 that tells how many there are.
#[inline]
fn pack(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(1, |all, byte| all << 8 | u64::from(byte))
}

#[derive(Default)]
pub struct Family {
    overloads: Vec<Overload>,
    prelude: Vec<Definition>,
    pub intrinsic: Option<Intrinsic>,
    gives_changed_copy: bool,
    /// A bit for each number of arguments with which it changes the first.
    changing: u64,
}

pub fn natives() -> impl Iterator<Item = &'static Native> {
    [
        text::ALL,
        numbers::ALL,
        arrays::ALL,
        maps::ALL,
        blobs::ALL,
        ranges::ALL,
        patterns::ALL,
        time::ALL,
        script::ALL,
        support::ALL,
    ]
    .into_iter()
    .flatten()
}

static FAMILIES: LazyLock<(HashMap<Name, Family>, Family)> = LazyLock::new(|| {
    let mut all = HashMap::<Name, Family>::new();
    for native in natives() {
        let family = all.entry(native.name.into()).or_default();
        let bytes = |byte: fn(Tag) -> u8| native.params.iter().map(move |param| param.tag().map_or(0, byte));
        let takes_handles = native.params.iter().any(|param| param.tag() == Some(Tag::Foreign));
        let mask = pack(bytes(|_| 0xff)) | u64::MAX << (8 * native.params.len());
        family.overloads.push(Overload { native, tags: pack(bytes(|tag| tag as u8)), mask, takes_handles });
        // `split` changes an array, but is far more often given text. `take` changes only what it is given alone.
        family.changing |= match native.name {
            "split" => 0,
            "take" => u64::from(native.changes()) << native.params.len(),
            _ if native.changes() => u64::MAX,
            _ => 0,
        };
    }
    for definition in definitions() {
        let family = all.entry(definition.name.into()).or_default();
        family.changing |= if definition.changes() { u64::MAX } else { 0 };
        family.prelude.push(definition);
    }
    CHANGING_IN_RHAI.iter().for_each(|name| all.entry((*name).into()).or_default().changing = u64::MAX);
    GIVING_A_COPY.iter().for_each(|name| all.entry((*name).into()).or_default().gives_changed_copy = true);
    INTRINSICS.iter().for_each(|(name, intrinsic)| all.entry((*name).into()).or_default().intrinsic = Some(*intrinsic));
    (all, Family::default())
});

/// It is empty if the library lacks the name.
#[inline]
pub fn family(name: Name) -> &'static Family {
    FAMILIES.0.get(&name).unwrap_or(&FAMILIES.1)
}

/// Whether the function of this name changes the first of this many arguments, whatever they are.
pub fn changes_receiver(name: Name, arguments: usize) -> bool {
    family(name).always_changes(arguments)
}

pub fn gives_changed_copy(name: Name) -> bool {
    family(name).gives_changed_copy
}

/// Whether the library has the function, and it never changes its receiver.
pub fn only_reads(name: Name) -> bool {
    let family = family(name);
    !family.is_empty() && family.intrinsic.is_none() && family.changing == 0 && !family.natives().any(Native::changes)
}

impl Family {
    pub fn is_empty(&self) -> bool {
        self.overloads.is_empty() && self.prelude.is_empty() && self.intrinsic.is_none() && self.changing == 0
    }

    pub fn natives(&self) -> impl Iterator<Item = &'static Native> {
        self.overloads.iter().map(|overload| overload.native)
    }

    /// The overload that takes these arguments.
    #[inline]
    pub fn select(&self, args: &[Value]) -> Option<&'static Native> {
        let tags = if args.len() < 8 { pack(args.iter().map(|arg| arg.tag() as u8)) } else { 0 };
        let fits = |overload: &&Overload| {
            tags & overload.mask == overload.tags
                && (!overload.takes_handles
                    || overload.native.params.iter().zip(args).all(|(param, arg)| param.has_handle(*arg)))
        };
        self.overloads.iter().find(fits).map(|overload| overload.native)
    }

    #[inline]
    pub fn always_changes(&self, arguments: usize) -> bool {
        arguments > 0 && self.changing >> arguments.min(63) & 1 == 1
    }

    /// Whether it changes the first of these arguments.
    #[inline]
    pub fn changes(&self, args: &[Value]) -> bool {
        let is_cut_in_two = || matches!(args, [whole, at] if at.tag() == Tag::Int && matches!(whole.tag(), Tag::Array | Tag::Blob | Tag::Range));
        self.always_changes(args.len()) || (is_cut_in_two() && self.may_cut())
    }

    /// Whether it is `split`, which changes an array that it is to cut at a position.
    pub fn may_cut(&self) -> bool {
        self.overloads.first().is_some_and(|first| first.native.name == "split")
    }

    /// The prelude's method for this type of receiver and this many arguments, the receiver included.
    #[inline]
    pub fn prelude(&'static self, receiver: Tag, arguments: usize) -> Option<&'static Arc<Function>> {
        self.prelude.iter().find(|method| method.receiver == receiver && method.params + 1 == arguments)?.function()
    }

    pub fn takes_closures(&self) -> bool {
        !self.prelude.is_empty()
    }

    pub fn has_prelude_for(&self, arguments: usize) -> bool {
        self.prelude.iter().any(|method| method.params + 1 == arguments)
    }

    /// Whether a call with this many arguments is one for the prelude only if it is given a closure.
    #[inline]
    pub fn has_natives_for(&self, arguments: usize) -> bool {
        self.natives().any(|native| {
            native.params.len() == arguments || (native.takes_range && native.params.len() == arguments + 1)
        })
    }
}

//! Kernels for one whole call of a `fn` or a closure, which take its variables as they come.
//!
//! They serve the evaluator, and compiled code that cannot know which closure it calls.

use cranelift_codegen::ir;

use super::Emit;
use super::builder::{Compiler, MEMORY};
use super::variables::Scope;
use crate::lang::evaluator::{Home, Permission};
use crate::lang::syntax::tree::Function;
use crate::value::{Tag, Value};

/// How many arguments' tags a kernel is compiled for.
const TYPED: usize = 4;

/// What a kernel knows of a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallForm {
    /// One more than the tag of each of the first arguments, a byte each.
    tags: u32,
    /// A bit for each capture that cannot be changed.
    fixed: u32,
    /// Whether there is a `this` and whether it can be changed, and whether the result is used.
    flags: u8,
}

const HAS_THIS: u8 = 1;
const CHANGES_THIS: u8 = 2;
const IS_RESULT_USED: u8 = 4;

impl CallForm {
    /// `None` if it has too many captures.
    #[inline]
    pub fn of(args: &[Value], captures: &[Value], this: Option<Home>, is_result_used: bool) -> Option<Self> {
        let tags = args.iter().take(TYPED).rev().fold(0, |tags, arg| tags << 8 | (arg.tag() as u32 + 1));
        let fixed = captures.iter().rev().fold(0, |bits, cell| bits << 1 | u32::from(!cell.is_counted()));
        let this = this
            .map_or(0, |home| if home.permission == Permission::Write { HAS_THIS | CHANGES_THIS } else { HAS_THIS });
        (captures.len() <= 32).then_some(Self {
            tags,
            fixed,
            flags: this | if is_result_used { IS_RESULT_USED } else { 0 },
        })
    }

    /// The same for arguments of any type.
    pub fn untyped(self) -> Self {
        Self { tags: 0, ..self }
    }

    fn tag(self, argument: usize) -> Option<Tag> {
        Tag::ALL.get(usize::from(self.tags.to_le_bytes().get(argument)?.checked_sub(1)?)).copied()
    }
}

impl Compiler<'_, '_> {
    /// The words are the addresses of the arguments, which are temporaries, of the captures' cells, and of `this`.
    pub fn body(&mut self, function: &Function, form: CallForm, [args, captures, this]: [ir::Value; 3]) -> Emit {
        self.enter_part(0)?;
        self.may_recurse = true;
        let mut scope = Scope::new();
        for (at, capture) in function.captures.iter().enumerate() {
            let slot = self.load(captures, at * size_of::<Value>() + 8);
            let is_fixed = capture.variable.is_const || form.fixed >> at & 1 == 1;
            scope.push((
                capture.variable.name,
                if is_fixed { self.constant_at(slot) } else { self.add_slot(slot, true) },
            ));
        }
        if form.flags & HAS_THIS != 0 {
            let variable =
                if form.flags & CHANGES_THIS != 0 { self.add_slot(this, false) } else { self.constant_at(this) };
            scope.push(("this".into(), variable));
        }
        let argument = |at| self.load_value(MEMORY, args, at * size_of::<Value>(), form.tag(at), true);
        let args = (0..function.params.len()).map(argument).collect();
        self.inline(function, &function.body, scope, args, form.flags & IS_RESULT_USED != 0)
    }

    fn constant_at(&mut self, slot: ir::Value) -> usize {
        let val = self.load_value(MEMORY, slot, 0, None, true);
        self.add_constant(val)
    }
}

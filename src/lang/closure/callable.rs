//! One closure, called or folded with directly.

#![allow(unsafe_code, reason = "calls kernels")]

use std::cell::OnceCell;
use std::sync::Arc;

use super::interpreted::Interpreted;
use super::{Closure, Origin, Runtime};
use crate::lang::ScriptError;
use crate::lang::compiler::{Instance, Purpose};
use crate::value::{Arena, Value};

/// The most arguments that an operator passes to a closure.
const MAX_ARGUMENTS: usize = 4;

/// An array that is too large to have in memory whole. A compiled closure can loop over it and ask for its length.
pub trait Pieces {
    fn count(&self) -> usize;

    /// The items from the first on that are at hand. There is one at least, unless the array is empty.
    fn first_piece(&self) -> &[Value<'_>];

    /// `None` if it cannot be read, which stops the closure.
    fn get<'a>(&'a self, position: usize, arena: &'a Arena) -> Option<Value<'a>>;
}

/// `None` if the closure cannot be compiled.
type Compiled = OnceCell<Option<Box<Instance>>>;

/// A closure for one task. It is compiled for each way in which it is used, when it is first used so.
pub struct Callable {
    runtime: Runtime,
    pub(super) closure: Arc<Closure>,
    origin: Origin,
    partition: usize,
    pub(super) interpreted: Interpreted,
    /// By the number of arguments.
    calls: [Compiled; MAX_ARGUMENTS + 1],
    /// With the number of arguments that it is for, and of those in pieces.
    call_with_pieces: (OnceCell<(usize, usize)>, Compiled),
    fold_each: Compiled,
    fold_all: Compiled,
}

impl Callable {
    pub(super) fn new(runtime: Runtime, closure: &Arc<Closure>, origin: &Origin, partition: usize) -> Self {
        Self {
            interpreted: Interpreted::new(&runtime, closure, origin, partition),
            runtime,
            closure: closure.clone(),
            origin: origin.clone(),
            partition,
            calls: Default::default(),
            call_with_pieces: Default::default(),
            fold_each: OnceCell::new(),
            fold_all: OnceCell::new(),
        }
    }

    #[inline]
    fn compiled<'s>(&'s self, cell: &'s Compiled, purpose: Purpose<'s>) -> Option<&'s Instance> {
        let compile = || {
            let mut instance = self.runtime.instance(purpose, std::iter::once(&self.origin), self.partition).ok()?;
            instance.draw_from(self.interpreted.random.clone());
            Some(Box::new(instance))
        };
        cell.get_or_init(compile).as_deref()
    }

    pub(super) fn for_keyed_folds(&self) -> Option<&Instance> {
        self.compiled(&self.fold_each, Purpose::FoldEach(&self.closure))
    }

    pub(super) fn for_whole_folds(&self) -> Option<&Instance> {
        self.compiled(&self.fold_all, Purpose::FoldAll(&self.closure))
    }

    /// A lone array is unpacked for a closure such as `|k, v|`.
    pub fn call<'a>(&'a self, arena: &'a Arena, args: &[Value<'a>]) -> Result<Value<'a>, ScriptError> {
        let purpose = Purpose::Call { closure: &self.closure, arguments: args.len(), in_pieces: 0 };
        match self.calls.get(args.len()).and_then(|cell| self.compiled(cell, purpose)) {
            // SAFETY: each number of arguments has its own kernel.
            Some(instance) => unsafe { instance.call(arena, args, &[]) },
            None => self.interpreted.call(arena, args),
        }
    }

    fn for_pieces(&self, arguments: usize, in_pieces: usize) -> Option<&Instance> {
        let (counts, cell) = &self.call_with_pieces;
        let cell = (*counts.get_or_init(|| (arguments, in_pieces)) == (arguments, in_pieces)).then_some(cell)?;
        self.compiled(cell, Purpose::Call { closure: &self.closure, arguments, in_pieces })
    }

    /// Whether all the `arrays` that follow its `leading` arguments may be in pieces. Only the first counts asked for can.
    pub fn takes_pieces(&self, leading: usize, arrays: usize) -> bool {
        self.for_pieces(leading + arrays, arrays).is_some()
    }

    /// The last of `args` are the first pieces of `arrays`, if there are any: then it must [`Callable::takes_pieces`].
    pub fn call_with_pieces<'a>(
        &'a self,
        arena: &'a Arena,
        args: &[Value<'a>],
        arrays: &[&'a dyn Pieces],
    ) -> Result<Value<'a>, ScriptError> {
        if arrays.is_empty() {
            return self.call(arena, args);
        }
        let refused = || ScriptError::new("internal error: this closure needs its arrays whole");
        let instance = self.for_pieces(args.len(), arrays.len()).ok_or_else(refused)?;
        // SAFETY: the kernel is for these counts.
        unsafe { instance.call(arena, args, arrays) }
    }
}

//! One closure, called or folded with directly.

use std::cell::OnceCell;
use std::sync::Arc;

use super::compiler::Purpose;
use super::interpreted::Interpreted;
use super::native::Instance;
use super::{Origin, Runtime};
use crate::lang::{Closure, ScriptError};
use crate::value::{Arena, Value};

/// The most arguments that an operator passes to a closure.
const MAX_ARGUMENTS: usize = 4;

/// `None` if the closure cannot be compiled.
type Compiled = OnceCell<Option<Box<Instance>>>;

/// A closure for one task. It is compiled for each way in which it is used, when it is first used so.
pub struct Callable {
    runtime: Runtime,
    closure: Arc<Closure>,
    origin: Origin,
    partition: usize,
    pub(super) interpreted: Interpreted,
    /// By the number of arguments.
    calls: [Compiled; MAX_ARGUMENTS + 1],
    fold_each: Compiled,
    fold_all: Compiled,
}

impl Callable {
    pub(super) fn new(runtime: Runtime, closure: &Arc<Closure>, origin: &Origin, partition: usize) -> Self {
        Self {
            runtime,
            closure: closure.clone(),
            origin: origin.clone(),
            partition,
            interpreted: Interpreted::new(closure, origin, partition),
            calls: Default::default(),
            fold_each: OnceCell::new(),
            fold_all: OnceCell::new(),
        }
    }

    #[inline]
    fn compiled<'s>(&'s self, cell: &'s Compiled, purpose: Purpose<'s>) -> Option<&'s Instance> {
        let compile = || {
            let mut instance = self.runtime.instance(purpose, std::iter::once(&self.origin), self.partition).ok()?;
            instance.draw_from(self.interpreted.chance());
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
        let purpose = Purpose::Call { closure: &self.closure, arguments: args.len() };
        match self.calls.get(args.len()).and_then(|cell| self.compiled(cell, purpose)) {
            Some(instance) => instance.call(arena, args),
            None => self.interpreted.call(arena, args),
        }
    }
}

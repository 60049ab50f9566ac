//! Compiling hot code a second time, for the types that it has met.
//!
//! A kernel first notes which way each of its tests of a type has gone. The second time, a branch that was never taken
//! leaves for a general copy of the closure, which starts the record again. The paths then never meet, so values keep
//! their types and stay in registers. Only a closure without effects can be started again, so only those are refined.

use std::hash::BuildHasher;
use std::mem::offset_of;
use std::panic::Location;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::{I8, I64};
use hashbrown::HashSet;

use super::builder::{Compiler, FIXED, Join, MEMORY};
use super::kernel::Frame;
use super::val::Val;
use super::{Emit, Stop};

/// A test in the code, and one of its outcomes.
pub type Branch = (u64, bool);

/// How a kernel deals with tests of types.
#[derive(Clone, Copy)]
pub enum Tier<'t> {
    General,
    Observing,
    /// With the branches that were taken.
    Refined(&'t HashSet<Branch>),
}

impl Compiler<'_, '_> {
    /// A hash of `what` and of where the compiler is in the code. It is the same each time that the kernel is compiled.
    pub fn code_key(&self, what: impl std::hash::Hash) -> u64 {
        let callers: Vec<_> = self.inlined.iter().map(|call| (call.site, call.function)).collect();
        foldhash::fast::FixedState::default().hash_one((self.part, callers, self.site, what))
    }

    /// Compiles the current part's closure with `body`, twice if it is being refined.
    pub fn speculating(&mut self, body: impl Fn(&mut Self) -> Emit) -> Emit {
        let has_effects =
            self.unit.closures[self.part].is_none_or(|f| f.prints() || f.uses_accumulators() || f.uses_random());
        if has_effects || matches!(self.unit.tier, Tier::General) {
            return body(self);
        }
        self.restarts = Some(Join::default());
        let (result, mut join) = (self.holding(&body), Join::default());
        let restarts = self.restarts.take().unwrap_or_default();
        self.arrive(&mut join, result)?;
        let result = self.meet(restarts).and_then(|_| self.holding(&body));
        self.arrive(&mut join, result)?;
        self.meet(join)
    }

    /// Whether this outcome of a test is one that refined code leaves to the general copy.
    pub fn is_never_taken(&self, test: &Location, outcome: bool) -> bool {
        let Tier::Refined(taken) = self.unit.tier else { return false };
        let test = self.code_key(test);
        self.restarts.is_some() && !taken.contains(&(test, outcome)) && taken.contains(&(test, !outcome))
    }

    /// Starts one branch of a test: notes that it is taken, or leaves if it never was.
    pub fn take_branch(&mut self, test: &Location, outcome: bool) -> Emit<()> {
        let is_never_taken = self.is_never_taken(test, outcome);
        let Some(mut restarts) = self.restarts.take() else { return Ok(()) };
        if is_never_taken {
            self.b.current_block().into_iter().for_each(|block| self.b.set_cold_block(block));
            self.arrive(&mut restarts, Ok(Val::Unit))?;
        } else if matches!(self.unit.tier, Tier::Observing) {
            let (flags, yes) = (
                self.b.ins().load(I64, FIXED, self.frame, offset_of!(Frame, taken) as i32),
                self.b.ins().iconst(I8, 1),
            );
            self.b.ins().store(MEMORY, yes, flags, self.unit.branches.len() as i32);
            let test = self.code_key(test);
            self.unit.branches.push((test, outcome));
        }
        self.restarts = Some(restarts);
        if is_never_taken { Err(Stop::Diverged) } else { Ok(()) }
    }
}

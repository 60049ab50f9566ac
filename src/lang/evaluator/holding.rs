//! Temporaries that count as holders while other code runs, so that it cannot change them. See `value/counts.rs`.
//!
//! Dropping one may release what it holds. A result that is to outlive it must itself be held until then.

#![allow(unsafe_code, reason = "pairs each retain with one release")]

use smallvec::SmallVec;

use crate::value::{Arena, Editor, Value};

pub struct Held<'a>(Value<'a>);

impl<'a> Held<'a> {
    #[inline(always)]
    pub fn new(value: Value<'a>) -> Self {
        Self(value.retain())
    }

    #[inline(always)]
    pub fn get(&self) -> Value<'a> {
        self.0
    }

    /// Gives the value on as a mere temporary.
    #[inline(always)]
    pub fn hand_over(self) -> Value<'a> {
        // SAFETY: `new` has counted us, and we are not dropped.
        unsafe { std::mem::ManuallyDrop::new(self).0.hand_over() }
    }

    #[inline]
    pub fn slot(&mut self) -> *mut Value<'a> {
        &raw mut self.0
    }

    /// The arguments of the change must be held.
    #[inline]
    pub fn edit(&mut self, arena: &'a Arena) -> Editor<'a, '_> {
        // SAFETY: the slot is counted, and an editor does not collect garbage.
        unsafe { Editor::new(arena, &mut self.0) }
    }
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `new` has counted us.
        unsafe { self.0.release() };
    }
}

/// Keeps `result` whole while `spent` is dropped.
#[inline(always)]
pub fn outliving<'a, T>(result: Value<'a>, spent: T) -> Value<'a> {
    let result = Held::new(result);
    drop(spent);
    result.hand_over()
}

/// Several held values.
#[derive(Default)]
pub struct Operands<'a>(SmallVec<[Value<'a>; 4]>);

impl<'a> Operands<'a> {
    #[inline]
    pub fn of(values: &[Value<'a>]) -> Self {
        let mut operands = Self::default();
        values.iter().for_each(|value| operands.push(*value));
        operands
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value<'a>) {
        self.0.push(value.retain());
    }

    #[inline]
    pub fn prepend(&mut self, values: &[Value<'a>]) {
        values.iter().rev().for_each(|value| self.0.insert(0, value.retain()));
    }

    /// Puts `value` in place of the first, which there must be, and gives that.
    #[inline]
    pub fn replace_first(&mut self, value: Value<'a>) -> Held<'a> {
        Held(std::mem::replace(&mut self.0[0], value.retain()))
    }

    /// Gives them all on as mere temporaries.
    #[inline]
    pub fn into_temporaries(mut self) -> SmallVec<[Value<'a>; 4]> {
        self.0.iter().for_each(|value| _ = Held(*value).hand_over());
        std::mem::take(&mut self.0)
    }

    /// There must be one.
    #[inline]
    pub fn take_first(&mut self) -> Held<'a> {
        Held(self.0.remove(0))
    }
}

impl<'a> std::ops::Deref for Operands<'a> {
    type Target = [Value<'a>];

    #[inline(always)]
    fn deref(&self) -> &[Value<'a>] {
        &self.0
    }
}

impl Drop for Operands<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.iter().for_each(|value| drop(Held(*value)));
    }
}

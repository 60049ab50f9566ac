//! Kernels that take over from the evaluator: at the start of a function's body, or between two turns of a loop.

#![allow(unsafe_code, reason = "runs generated machine code")]

use std::mem::offset_of;

use cranelift_codegen::ir;

use super::builder::{Compiler, Join, MEMORY};
use super::kernel::{FieldCache, Frame};
use super::loops::{Items, Sequence};
use super::val::Val;
use super::{Emit, Kernel, Purpose, Refusal, Signature, Tier, compile_with};
use crate::lang::ScriptError;
use crate::lang::runtime::{Caller, Functions};
use crate::lang::syntax::tree::{Expr, Function, Kind};
use crate::value::{Tag, Value, View};

/// The body of `function`, or a loop in it.
#[derive(Clone, Copy)]
pub struct Fragment<'f> {
    pub function: &'f Function,
    pub expr: &'f Expr,
    /// `None` for the body.
    pub resumption: Option<Resumption>,
    pub is_result_used: bool,
}

/// The tag of what a loop goes through, which is `()` unless it is a `for`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Resumption(Tag);

/// How far a loop has come.
pub struct Progress<'a> {
    /// Whoever runs the loop holds it.
    pub subject: Value<'a>,
    pub cursor: usize,
    /// How many turns are done.
    pub position: usize,
    /// What is left of an array or a range: the first address or number, the step, and how many.
    start: i64,
    step: i64,
    pub count: usize,
    /// The kernel ended in a `return`.
    pub has_returned: bool,
}

impl<'a> Progress<'a> {
    #[inline]
    pub fn new(subject: Value<'a>) -> Self {
        Self { subject, cursor: 0, position: 0, start: 0, step: 0, count: 0, has_returned: false }
    }

    pub fn resumption(&self) -> Resumption {
        Resumption(self.subject.tag())
    }

    /// Works out what is left.
    pub fn look_ahead(&mut self) {
        (self.start, self.step, self.count) = match self.subject.view() {
            View::Array(items) => (
                items[self.cursor..].as_ptr().expose_provenance() as i64,
                size_of::<Value>() as i64,
                items.len() - self.cursor,
            ),
            View::Range(range) => (range.at(self.cursor), range.step, range.len() - self.cursor),
            _ => (0, 0, 0),
        };
    }
}

pub struct HotKernel {
    kernel: Kernel,
    field_caches: Vec<FieldCache>,
}

impl HotKernel {
    pub fn compile(fragment: Fragment, signature: &Signature, functions: &Functions) -> Result<Self, Refusal> {
        let kernel = compile_with(Purpose::Fragment(fragment), signature, &[functions], Tier::General)?;
        Ok(Self { field_caches: kernel.new_field_caches(), kernel })
    }

    /// # Safety
    /// `inputs` must have come with the signature that this was compiled for, and their variables must still be in
    /// scope. A loop's `progress` must have just looked ahead, and be that of the signature's resumption.
    pub unsafe fn run<'a>(
        &self,
        caller: &Caller<'a>,
        inputs: &[Value<'a>],
        progress: &mut Progress<'a>,
    ) -> Result<Value<'a>, ScriptError> {
        let frame = Frame::new(&self.kernel, *caller, inputs, &self.field_caches);
        // SAFETY: as promised by the caller. No value points into a kernel, so the result may outlive ours.
        unsafe { frame.run([std::ptr::from_mut(progress).expose_provenance(), 0, 0]).map(|value| value.detach()) }
    }
}

impl Compiler<'_, '_> {
    pub fn fragment(&mut self, fragment: Fragment, progress: ir::Value) -> Emit {
        self.enter_part(0)?;
        let scope = self.bound(self.unit.signature.variables.iter().map(|(name, binding)| (*name, binding)))?;
        let (finished, returns) = self.within(fragment.function, scope, fragment.is_result_used, |this| {
            match (&fragment.expr.kind, fragment.resumption) {
                (Kind::For { item, counter, over, body }, Some(Resumption(tag))) => {
                    let (sequence, done) =
                        (this.rest_of(tag, progress), this.load(progress, offset_of!(Progress, position)));
                    this.at(fragment.expr.site, |this| this.for_each(sequence, done, [counter, item], over, body))
                }
                _ => this.expr(fragment.expr),
            }
        });
        let mut join = Join::default();
        self.arrive(&mut join, finished)?;
        let returned = self.meet(returns).inspect(|_| {
            let yes = self.flag(super::builder::Cond::Known(true));
            cranelift_codegen::ir::InstBuilder::store(
                self.b.ins(),
                MEMORY,
                yes,
                progress,
                offset_of!(Progress, has_returned) as i32,
            );
        });
        self.arrive(&mut join, returned)?;
        self.meet(join)
    }

    /// What is left of the subject of the evaluator's loop.
    fn rest_of(&mut self, tag: Tag, progress: ir::Value) -> Sequence {
        let [start, step, count] =
            [offset_of!(Progress, start), offset_of!(Progress, step), offset_of!(Progress, count)]
                .map(|at| self.load(progress, at));
        let items = match tag {
            Tag::Array => Items::InMemory(true),
            Tag::Range => Items::Numbers,
            _ => {
                let (subject, cursor): (Val, _) = (
                    self.load_value(MEMORY, progress, offset_of!(Progress, subject), Some(tag), true),
                    self.load(progress, offset_of!(Progress, cursor)),
                );
                Items::Of(subject, self.on_stack(&[cursor]))
            }
        };
        Sequence { start, step, count, items }
    }
}

//! Kernels that take over from the evaluator between two turns of a loop.

use std::mem::offset_of;

use cranelift_codegen::ir;

use super::Emit;
use super::builder::{Compiler, Join, MEMORY};
use super::loops::{Items, Sequence};
use super::val::Val;
use crate::lang::syntax::tree::{Expr, Function, Kind};
use crate::value::{Tag, Value, View};

/// A loop in `function`.
#[derive(Clone, Copy)]
pub struct Fragment<'f> {
    pub function: &'f Function,
    pub expr: &'f Expr,
    /// The tag of what it goes through, which is `()` unless it is a `for`.
    pub subject: Tag,
    pub is_result_used: bool,
}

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

impl Compiler<'_, '_> {
    pub fn fragment(&mut self, fragment: Fragment, progress: ir::Value) -> Emit {
        self.enter_part(0)?;
        let scope = self.bound(self.unit.signature.variables.iter().map(|(name, binding)| (*name, binding)))?;
        let (finished, returns) =
            self.within(fragment.function, scope, fragment.is_result_used, |this| match &fragment.expr.kind {
                Kind::For { item, counter, over, body } => {
                    let (sequence, done) =
                        (this.rest_of(fragment.subject, progress), this.load(progress, offset_of!(Progress, position)));
                    this.at(fragment.expr.site, |this| this.for_each(sequence, done, [counter, item], over, body))
                }
                _ => this.expr(fragment.expr),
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

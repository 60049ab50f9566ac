//! Captured values. They are a kernel's parameters, so a loop that changes them reuses the code.

use std::mem::offset_of;
use std::rc::Rc;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I64;
use rhai::Dynamic;

use super::builder::{Compiler, FIXED};
use super::calls::{Callback, Target};
use super::val::Val;
use super::{Emit, Purpose};
use crate::closure::native::Frame;
use crate::lang::tree::Name;
use crate::lang::{self, Captured, Closure, Code, TaskContext};
use crate::value::{Owned, Shape, Tag, Value};

/// All that a kernel's code depends on, and the values that it takes.
#[derive(Default)]
pub(in crate::closure) struct Signature {
    pub key: Vec<u64>,
    pub captures: Vec<Owned>,
}

/// The values that a capture comes down to, where it is not made of other captures.
fn leaves(captured: &Captured) -> Vec<Owned> {
    let foreign = |value: Dynamic| Owned::build(|arena| arena.foreign(value));
    match captured {
        Captured::Plain(value) => vec![value.clone()],
        Captured::Broadcast(broadcast) => vec![broadcast.value().clone()],
        Captured::Range { start, end, .. } => vec![Owned::new(Value::int(*start)), Owned::new(Value::int(*end))],
        Captured::Regex(regex) => vec![foreign(Dynamic::from(regex.clone()))],
        Captured::Accumulator(accumulator) => vec![foreign(Dynamic::from(accumulator.clone()))],
        Captured::TaskContext => vec![foreign(Dynamic::from(TaskContext))],
        Captured::Array(_) | Captured::Map(_) | Captured::Callback(_) => Vec::new(),
    }
}

impl Signature {
    pub fn of(purpose: Purpose) -> Self {
        let mut signature = Self::default();
        signature.note(&std::mem::discriminant(&purpose));
        match purpose {
            Purpose::Steps { steps, from_range } => {
                signature.note(&from_range);
                steps.iter().for_each(|step| signature.note(&std::mem::discriminant(&step.kind)));
            }
            Purpose::Call { arguments, in_pieces, .. } => signature.note(&(arguments, in_pieces)),
            Purpose::FoldEach(_) | Purpose::FoldAll(_) => {}
        }
        purpose.closures().into_iter().flatten().for_each(|closure| signature.closure(closure));
        signature
    }

    fn note(&mut self, fact: &impl std::hash::Hash) {
        struct Recorder<'k>(&'k mut Vec<u64>);
        impl std::hash::Hasher for Recorder<'_> {
            fn write(&mut self, bytes: &[u8]) {
                self.0.extend(
                    bytes.chunks(8).map(|chunk| chunk.iter().fold(0, |word, byte| word << 8 | u64::from(*byte))),
                );
            }

            fn finish(&self) -> u64 {
                0
            }
        }
        fact.hash(&mut Recorder(&mut self.key));
    }

    fn closure(&mut self, closure: &Closure) {
        self.note(&closure.functions.iter().map(|function| function.id).collect::<Vec<_>>());
        self.named(&closure.globals);
        self.callback(&closure.callback);
    }

    fn named(&mut self, values: &[(Name, Captured)]) {
        self.note(&values.len());
        for (name, value) in values {
            self.note(name);
            self.captured(value);
        }
    }

    fn all(&mut self, values: &[Captured]) {
        self.note(&values.len());
        values.iter().for_each(|value| self.captured(value));
    }

    fn callback(&mut self, callback: &lang::Callback) {
        match &callback.code {
            Code::Lambda { function, captures } => {
                self.note(&function.id);
                self.named(captures);
            }
            Code::Named(name) => self.note(&(0, name)),
        }
        self.all(&callback.curried);
    }

    fn captured(&mut self, captured: &Captured) {
        self.note(&std::mem::discriminant(captured));
        match captured {
            Captured::Array(items) => self.all(items),
            Captured::Map(fields) => self.named(fields),
            Captured::Callback(callback) => self.callback(callback),
            Captured::Range { inclusive, .. } => self.note(inclusive),
            _ => {}
        }
        for leaf in leaves(captured) {
            self.note(&leaf.get().tag());
            self.captures.push(leaf);
        }
    }
}

impl Compiler<'_, '_> {
    /// Turns to the closure of one part of the kernel, and gives it as a value. It reads the captures in the order in
    /// which [`Signature`] lists them.
    pub fn enter_part(&mut self, part: usize) -> Emit<Option<Rc<Callback>>> {
        self.part = part;
        let Some(closure) = self.unit.closures[part] else { return Ok(None) };
        let mut earlier = Signature::default();
        self.unit.closures[..part].iter().flatten().for_each(|closure| earlier.closure(closure));
        let mut next = earlier.captures.len();
        self.globals = self.captured_scope(&closure.globals, &mut next)?;
        self.captured_callback(&closure.callback, &mut next).map(Some)
    }

    fn captured_scope(&mut self, values: &[(Name, Captured)], next: &mut usize) -> Emit<Vec<(Name, usize)>> {
        let outer = std::mem::take(&mut self.scope);
        for (name, value) in values {
            let val = self.captured(value, next)?;
            self.declare_constant(name, val);
        }
        Ok(std::mem::replace(&mut self.scope, outer))
    }

    fn captured_callback(&mut self, callback: &lang::Callback, next: &mut usize) -> Emit<Rc<Callback>> {
        let target = match &callback.code {
            Code::Lambda { function, captures } => {
                Target::Lambda(function.clone(), self.captured_scope(captures, next)?)
            }
            Code::Named(name) => Target::Named(name.clone()),
        };
        let curried = callback.curried.iter().map(|value| self.captured(value, next)).collect::<Emit<_>>()?;
        Ok(Rc::new(Callback { target, curried }))
    }

    fn next_capture(&mut self, tag: Tag, next: &mut usize) -> Val {
        let captures = self.b.ins().load(I64, FIXED, self.frame, offset_of!(Frame, captures) as i32);
        *next += 1;
        self.load_value(FIXED, captures, (*next - 1) * size_of::<Value>(), Some(tag))
    }

    fn captured(&mut self, captured: &Captured, next: &mut usize) -> Emit {
        Ok(match captured {
            Captured::Plain(value) => self.next_capture(value.get().tag(), next),
            Captured::Broadcast(broadcast) => {
                Val::Broadcast(Box::new(self.next_capture(broadcast.value().get().tag(), next)))
            }
            Captured::Regex(_) | Captured::Accumulator(_) | Captured::TaskContext => {
                self.next_capture(Tag::Foreign, next)
            }
            Captured::Range { inclusive, .. } => {
                let [start, end] = [(); 2].map(|()| self.next_capture(Tag::Int, next));
                Val::Range { start: self.payload(&start)?, end: self.payload(&end)?, inclusive: *inclusive }
            }
            Captured::Array(items) => {
                Val::Tuple(items.iter().map(|item| self.captured(item, next)).collect::<Emit<_>>()?)
            }
            Captured::Map(fields) => {
                let shape = Shape::shared(&fields.iter().map(|(name, _)| name).collect::<Vec<_>>());
                Val::Row(shape, fields.iter().map(|(_, value)| self.captured(value, next)).collect::<Emit<_>>()?)
            }
            Captured::Callback(callback) => Val::Callback(self.captured_callback(callback, next)?),
        })
    }
}

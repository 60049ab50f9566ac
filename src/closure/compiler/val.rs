//! What the compiler knows of a value. Pairs, rows, ranges and closures are not built unless something needs them.

use std::rc::Rc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};

use super::Emit;
use super::builder::{Compiler, Cond, helper};
use super::calls::Callback;
use crate::lang::tree::BinaryOp;
use crate::value::{LEN_SHIFT, Owned, Shape, Tag, View};

#[derive(Clone)]
pub(super) enum Val {
    Unit,
    Bool(ir::Value),
    Int(ir::Value),
    Float(ir::Value),
    Char(ir::Value),
    /// The two words of a value. Its room is not to be trusted.
    Boxed {
        head: ir::Value,
        data: ir::Value,
        tag: Option<Tag>,
    },
    /// Constant text, or a constant container.
    Const(Owned),
    Tuple(Vec<Val>),
    Row(&'static Shape<'static>, Vec<Val>),
    Range {
        start: ir::Value,
        end: ir::Value,
        inclusive: bool,
    },
    Callback(Rc<Callback>),
    Broadcast(Box<Val>),
    /// An array that is not in memory whole: the address of its [`crate::closure::Pieces`], and the first of them.
    Pieces {
        address: ir::Value,
        first: Box<Val>,
    },
}

/// A form that values from several paths can all take.
#[derive(Clone)]
pub(super) enum Ty {
    One(Option<Tag>),
    Tuple(Vec<Ty>),
    Row(&'static Shape<'static>, Vec<Ty>),
}

/// The machine type of a scalar that has a payload.
pub(super) fn machine_type(tag: Tag) -> Option<ir::Type> {
    match tag {
        Tag::Bool => Some(I8),
        Tag::Int | Tag::Char => Some(I64),
        Tag::Float => Some(F64),
        _ => None,
    }
}

pub(super) fn common(a: Option<Tag>, b: Option<Tag>) -> Option<Tag> {
    a.filter(|_| a == b)
}

impl Val {
    pub fn scalar(tag: Tag, payload: ir::Value) -> Self {
        match tag {
            Tag::Bool => Self::Bool(payload),
            Tag::Float => Self::Float(payload),
            Tag::Char => Self::Char(payload),
            _ => Self::Int(payload),
        }
    }

    pub fn tag(&self) -> Option<Tag> {
        Some(match self {
            Self::Unit => Tag::Unit,
            Self::Bool(_) => Tag::Bool,
            Self::Int(_) => Tag::Int,
            Self::Float(_) => Tag::Float,
            Self::Char(_) => Tag::Char,
            Self::Boxed { tag, .. } => return *tag,
            Self::Const(value) => value.get().tag(),
            Self::Tuple(_) | Self::Pieces { .. } => Tag::Array,
            Self::Row(..) => Tag::Map,
            Self::Range { .. } | Self::Callback(_) | Self::Broadcast(_) => Tag::Foreign,
        })
    }

    pub fn ty(&self) -> Ty {
        match self {
            Self::Tuple(items) => Ty::Tuple(items.iter().map(Self::ty).collect()),
            Self::Row(shape, values) => Ty::Row(shape, values.iter().map(Self::ty).collect()),
            _ => Ty::One(self.tag()),
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Const(value) = self { value.get().as_str() } else { None }
    }

    /// Whether it holds something that exists only while compiling.
    pub fn is_abstract(&self) -> bool {
        match self {
            Self::Tuple(items) | Self::Row(_, items) => items.iter().any(Self::is_abstract),
            _ => matches!(self, Self::Callback(_) | Self::Broadcast(_) | Self::Pieces { .. }),
        }
    }

    /// The number of values in it that are not built yet.
    pub fn weight(&self) -> usize {
        match self {
            Self::Tuple(items) | Self::Row(_, items) => 1 + items.iter().map(Self::weight).sum::<usize>(),
            _ => 1,
        }
    }
}

impl Ty {
    fn tag(&self) -> Option<Tag> {
        match self {
            Self::One(tag) => *tag,
            Self::Tuple(_) => Some(Tag::Array),
            Self::Row(..) => Some(Tag::Map),
        }
    }

    pub fn join(self, other: Self) -> Self {
        let each = |a: Vec<Self>, b| a.into_iter().zip(b).map(|(a, b)| a.join(b)).collect();
        match (self, other) {
            (Self::Tuple(a), Self::Tuple(b)) if a.len() == b.len() => Self::Tuple(each(a, b)),
            (Self::Row(shape, a), Self::Row(other, b)) if std::ptr::eq(shape, other) => Self::Row(shape, each(a, b)),
            (a, b) => Self::One(common(a.tag(), b.tag())),
        }
    }

    /// The opposite of [`Compiler::spread`].
    pub fn assemble(&self, next: &mut dyn FnMut(ir::Type) -> ir::Value) -> Val {
        match self {
            Self::One(Some(Tag::Unit)) => Val::Unit,
            Self::One(Some(tag)) if let Some(payload) = machine_type(*tag) => Val::scalar(*tag, next(payload)),
            Self::One(tag) => Val::Boxed { head: next(I64), data: next(I64), tag: *tag },
            Self::Tuple(items) => Val::Tuple(items.iter().map(|item| item.assemble(next)).collect()),
            Self::Row(shape, values) => Val::Row(shape, values.iter().map(|value| value.assemble(next)).collect()),
        }
    }
}

impl Compiler<'_, '_> {
    pub fn literal(&mut self, value: &Owned) -> Val {
        match value.get().view() {
            View::Unit => Val::Unit,
            View::Bool(yes) => self.truth(Cond::Known(yes)),
            View::Int(n) => Val::Int(self.int(n)),
            View::Float(x) => Val::Float(self.b.ins().f64const(x)),
            View::Char(c) => Val::Char(self.int(u32::from(c))),
            _ => Val::Const(value.clone()),
        }
    }

    pub fn truth(&mut self, cond: Cond) -> Val {
        Val::Bool(self.flag(cond))
    }

    /// Lists the machine values of `val` in the form `ty`.
    pub fn spread(&mut self, val: &Val, ty: &Ty, parts: &mut Vec<ir::Value>) -> Emit<()> {
        match (val, ty) {
            (Val::Tuple(items), Ty::Tuple(types)) | (Val::Row(_, items), Ty::Row(_, types)) => {
                items.iter().zip(types).try_for_each(|(item, ty)| self.spread(item, ty, parts))?;
            }
            (_, Ty::One(Some(Tag::Unit))) => {}
            (Val::Bool(payload) | Val::Int(payload) | Val::Float(payload) | Val::Char(payload), Ty::One(Some(_))) => {
                parts.push(*payload)
            }
            _ => parts.extend(self.words(val)?),
        }
        Ok(())
    }

    fn head(&mut self, tag: Tag, len: usize) -> ir::Value {
        self.int(tag as u64 | (len as u64) << LEN_SHIFT)
    }

    /// Builds the value, and gives its two words.
    pub fn words(&mut self, val: &Val) -> Emit<[ir::Value; 2]> {
        Ok(match val {
            Val::Unit => [self.head(Tag::Unit, 0), self.int(0)],
            Val::Bool(flag) => [self.head(Tag::Bool, 0), self.b.ins().uextend(I64, *flag)],
            Val::Int(n) => [self.head(Tag::Int, 0), *n],
            Val::Float(x) => [self.head(Tag::Float, 0), self.b.ins().bitcast(I64, MemFlagsData::new(), *x)],
            Val::Char(c) => [self.head(Tag::Char, 0), *c],
            Val::Boxed { head, data, .. } => [*head, *data],
            Val::Const(value) => {
                self.unit.constants.push(std::sync::Arc::new(value.clone()));
                let (head, data) = value.get().words();
                [self.int(head as i64), self.int(data as i64)]
            }
            Val::Tuple(items) => {
                let words = self.all_words(items)?;
                [self.head(Tag::Array, items.len()), self.on_heap(&words)?]
            }
            Val::Row(shape, values) => {
                let words =
                    [vec![self.int(std::ptr::from_ref(*shape).expose_provenance())], self.all_words(values)?].concat();
                let start = self.on_heap(&words)?;
                [self.head(Tag::Map, values.len()), self.b.ins().iadd_imm_s(start, 8)]
            }
            Val::Range { start, end, inclusive } => {
                let op = self.int(if *inclusive { BinaryOp::RangeInclusive } else { BinaryOp::Range } as u8);
                let range = self.call_with(helper!(binary), &[op], &[&Val::Int(*start), &Val::Int(*end)])?;
                self.words(&range)?
            }
            Val::Callback(_) => {
                return self.refuse("it stores a closure, or passes one to a function that is not compiled");
            }
            Val::Broadcast(_) => return self.refuse("it uses a broadcast other than by `.value`"),
            Val::Pieces { .. } => return self.refuse("it needs a whole partition"),
        })
    }

    pub fn all_words<'v>(&mut self, vals: impl IntoIterator<Item = &'v Val>) -> Emit<Vec<ir::Value>> {
        Ok(vals.into_iter().map(|val| self.words(val)).collect::<Emit<Vec<_>>>()?.concat())
    }

    /// The same value, built.
    pub fn built(&mut self, val: &Val) -> Emit {
        if val.tag().is_some_and(|tag| tag < Tag::Str) {
            return Ok(val.clone());
        }
        let [head, data] = self.words(val)?;
        Ok(Val::Boxed { head, data, tag: val.tag() })
    }

    /// The second word: an int, or the address of the contents.
    pub fn payload(&mut self, val: &Val) -> Emit<ir::Value> {
        Ok(self.words(val)?[1])
    }

    /// The number of bytes or items.
    pub fn length(&mut self, val: &Val) -> Emit<ir::Value> {
        match val {
            Val::Tuple(items) | Val::Row(_, items) => Ok(self.int(items.len())),
            Val::Pieces { address, .. } => self.call_for_word(helper!(count_of_pieces), &[*address]),
            _ => {
                let [head, _] = self.words(val)?;
                Ok(self.b.ins().ushr_imm_u(head, i64::from(LEN_SHIFT)))
            }
        }
    }

    pub fn has_tag(&mut self, val: &Val, wanted: Tag) -> Cond {
        match val {
            Val::Boxed { head, tag: None, .. } => {
                // A scalar's head is nothing but its tag.
                let tag = if wanted < Tag::Str { *head } else { self.b.ins().ireduce(I8, *head) };
                self.compare_with(IntCC::Equal, tag, wanted as i64)
            }
            _ => Cond::Known(val.tag() == Some(wanted)),
        }
    }

    /// The same value, where it is known to have this tag.
    pub fn narrowed(&mut self, val: &Val, tag: Option<Tag>) -> Val {
        match (val, tag) {
            (Val::Boxed { .. }, Some(Tag::Unit)) => Val::Unit,
            (Val::Boxed { data, .. }, Some(Tag::Bool)) => Val::Bool(self.b.ins().ireduce(I8, *data)),
            (Val::Boxed { data, .. }, Some(Tag::Float)) => {
                Val::Float(self.b.ins().bitcast(F64, MemFlagsData::new(), *data))
            }
            (Val::Boxed { data, .. }, Some(tag @ (Tag::Int | Tag::Char))) => Val::scalar(tag, *data),
            (Val::Boxed { head, data, .. }, Some(_)) => Val::Boxed { head: *head, data: *data, tag },
            _ => val.clone(),
        }
    }

    /// The value in a slot.
    pub fn load_value(&mut self, flags: MemFlagsData, address: ir::Value, offset: usize, tag: Option<Tag>) -> Val {
        let [head, data] = [offset, offset + 8].map(|offset| self.b.ins().load(I64, flags, address, offset as i32));
        self.narrowed(&Val::Boxed { head, data, tag: None }, tag)
    }

    /// Whether a value is true. If it is no bool, `otherwise` must fail.
    pub fn verdict(&mut self, val: &Val, otherwise: impl FnOnce(&mut Self) -> Emit) -> Emit<Cond> {
        let is_bool = self.has_tag(val, Tag::Bool);
        self.unless(is_bool, otherwise)?;
        Ok(match self.narrowed(val, Some(Tag::Bool)) {
            Val::Bool(flag) => self.known(flag).map_or(Cond::Runtime(flag), |known| Cond::Known(known != 0)),
            _ => Cond::Known(false),
        })
    }
}

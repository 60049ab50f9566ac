//! What the compiler knows of a value. Pairs, rows, ranges and closures are not built unless something needs them.

use std::rc::Rc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};

use super::builder::{Compiler, Cond, helper};
use super::closures::Callback;
use super::{Emit, Stop};
use crate::lang::syntax::tree::{BinaryOp, Name};
use crate::value::{COUNTED, LEN_SHIFT, SHAPE_OFFSET, Shape, Tag, Value, View};

#[derive(Clone)]
pub(super) enum Val {
    Unit,
    Bool(ir::Value),
    Int(ir::Value),
    Float(ir::Value),
    Char(ir::Value),
    /// The two words of a value.
    Boxed {
        head: ir::Value,
        data: ir::Value,
        tag: Option<Tag>,
        /// If not, nobody can change it or anything in it, so its count is ignored even if it has one.
        is_counted: bool,
    },
    /// Constant text, or a constant container.
    Const(Value<'static>),
    Tuple(Vec<Val>),
    Row(&'static Shape<'static>, Vec<Val>),
    Range {
        start: ir::Value,
        end: ir::Value,
        inclusive: bool,
    },
    Callback(Rc<Callback>),
    Broadcast {
        handle: Box<Val>,
        value: Box<Val>,
    },
    /// An array that is not in memory whole: the address of its [`crate::lang::closure::Pieces`], and the first of them.
    Pieces {
        address: ir::Value,
        first: Box<Val>,
    },
}

/// A form that values from several paths can all take.
#[derive(Clone)]
pub(super) enum Ty {
    /// With whether it may be counted.
    One(Option<Tag>, bool),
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

pub(super) fn may_be_counted(tag: Option<Tag>) -> bool {
    tag.is_none_or(|tag| tag.is_container() || tag == Tag::Blob)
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
            Self::Const(value) => value.tag(),
            Self::Tuple(_) | Self::Pieces { .. } => Tag::Array,
            Self::Row(..) => Tag::Map,
            Self::Range { .. } => Tag::Range,
            Self::Callback(_) => Tag::Closure,
            Self::Broadcast { .. } => Tag::Foreign,
        })
    }

    pub fn ty(&self) -> Ty {
        match self {
            Self::Tuple(items) => Ty::Tuple(items.iter().map(Self::ty).collect()),
            Self::Row(shape, values) => Ty::Row(shape, values.iter().map(Self::ty).collect()),
            _ => Ty::One(self.tag(), self.is_counted()),
        }
    }

    pub fn text(&self) -> Option<&'static str> {
        if let Self::Const(value) = self { value.as_str() } else { None }
    }

    fn any(&self, test: fn(&Self) -> bool) -> bool {
        if let Self::Tuple(items) | Self::Row(_, items) = self {
            items.iter().any(|item| item.any(test))
        } else {
            test(self)
        }
    }

    /// Whether it holds something that is far better left unbuilt.
    pub fn is_abstract(&self) -> bool {
        self.any(|val| matches!(val, Self::Callback(_) | Self::Broadcast { .. } | Self::Pieces { .. }))
    }

    pub fn has_callback(&self) -> bool {
        self.any(|val| matches!(val, Self::Callback(_)))
    }

    /// Whether it is an array or a range that a loop goes through without building it.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::Range { .. }) || (self.is_abstract() && self.tag() == Some(Tag::Array))
    }

    /// Whether it may be counted, once it is built.
    pub fn is_counted(&self) -> bool {
        self.any(|val| matches!(val, Self::Boxed { is_counted: true, .. } | Self::Callback(_)))
    }

    /// The same value, where nobody can change it.
    pub fn uncounted(self) -> Self {
        match self {
            Self::Boxed { head, data, tag, .. } => Self::Boxed { head, data, tag, is_counted: false },
            Self::Tuple(items) => Self::Tuple(items.into_iter().map(Self::uncounted).collect()),
            Self::Row(shape, values) => Self::Row(shape, values.into_iter().map(Self::uncounted).collect()),
            other => other,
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
            Self::One(tag, _) => *tag,
            Self::Tuple(_) => Some(Tag::Array),
            Self::Row(..) => Some(Tag::Map),
        }
    }

    fn is_counted(&self) -> bool {
        match self {
            Self::One(_, is_counted) => *is_counted,
            Self::Tuple(items) | Self::Row(_, items) => items.iter().any(Self::is_counted),
        }
    }

    pub fn join(self, other: Self) -> Self {
        let each = |a: Vec<Self>, b| a.into_iter().zip(b).map(|(a, b)| a.join(b)).collect();
        match (self, other) {
            (Self::Tuple(a), Self::Tuple(b)) if a.len() == b.len() => Self::Tuple(each(a, b)),
            (Self::Row(shape, a), Self::Row(other, b)) if std::ptr::eq(shape, other) => Self::Row(shape, each(a, b)),
            (a, b) => Self::One(common(a.tag(), b.tag()), a.is_counted() || b.is_counted()),
        }
    }

    /// The opposite of [`Compiler::spread`].
    pub fn assemble(&self, next: &mut dyn FnMut(ir::Type) -> ir::Value) -> Val {
        match self {
            Self::One(Some(Tag::Unit), _) => Val::Unit,
            Self::One(Some(tag), _) if let Some(payload) = machine_type(*tag) => Val::scalar(*tag, next(payload)),
            &Self::One(tag, is_counted) => Val::Boxed { head: next(I64), data: next(I64), tag, is_counted },
            Self::Tuple(items) => Val::Tuple(items.iter().map(|item| item.assemble(next)).collect()),
            Self::Row(shape, values) => Val::Row(shape, values.iter().map(|value| value.assemble(next)).collect()),
        }
    }
}

impl Compiler<'_, '_> {
    pub fn literal(&mut self, value: Value<'static>) -> Val {
        match value.view() {
            View::Unit => Val::Unit,
            View::Bool(yes) => self.truth(Cond::Known(yes)),
            View::Int(n) => Val::Int(self.int(n)),
            View::Float(x) => Val::Float(self.b.ins().f64const(x)),
            View::Char(c) => Val::Char(self.int(u32::from(c))),
            _ => Val::Const(value),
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
            (_, Ty::One(Some(Tag::Unit), _)) => {}
            (
                Val::Bool(payload) | Val::Int(payload) | Val::Float(payload) | Val::Char(payload),
                Ty::One(Some(_), _),
            ) => parts.push(*payload),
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
            // Whoever gets these words must not count on a count that we do not keep.
            Val::Boxed { head, data, tag, is_counted: false } if may_be_counted(*tag) => {
                [self.b.ins().band_imm_s(*head, !COUNTED as i64), *data]
            }
            Val::Boxed { head, data, .. } => [*head, *data],
            Val::Const(value) => [self.int(value.words().0 as i64), self.int(value.words().1 as i64)],
            Val::Tuple(items) => self.container(None, items)?,
            Val::Row(shape, values) => self.container(Some(shape), values)?,
            Val::Range { start, end, inclusive } => {
                let op = self.int(if *inclusive { BinaryOp::RangeInclusive } else { BinaryOp::Range } as u8);
                let range = self.call_with(helper!(binary), &[op], &[&Val::Int(*start), &Val::Int(*end)])?;
                self.words(&range)?
            }
            Val::Callback(callback) => {
                let closure = self.build_closure(callback, false)?;
                self.words(&closure)?
            }
            Val::Broadcast { handle, .. } => self.words(handle)?,
            Val::Pieces { .. } => return self.refuse("it needs a whole partition"),
        })
    }

    /// Builds an array, or a map of this shape. It is counted if any of its items is.
    fn container(&mut self, shape: Option<&'static Shape<'static>>, items: &[Val]) -> Emit<[ir::Value; 2]> {
        let keys = shape.iter().flat_map(|shape| shape.keys()).filter_map(|key| key.as_str());
        let methods = keys.zip(items).filter(|(_, item)| item.tag() == Some(Tag::Closure));
        if methods.fold(false, |is_news, (key, _)| Name::new(key).mark_as_method() || is_news) {
            return Err(Stop::Learned);
        }
        let (words, address) =
            (self.all_words(items)?, shape.map(|shape| self.int(std::ptr::from_ref(shape).expose_provenance())));
        let heads = words.iter().step_by(2).zip(items).filter(|(_, item)| item.is_counted()).map(|(head, _)| *head);
        let heads = heads.collect::<Vec<_>>().into_iter().reduce(|all, head| self.b.ins().bor(all, head));
        let (has_counted, tag) = (
            heads.map_or(Cond::Known(false), |heads| self.is_counted(heads)),
            if shape.is_some() { Tag::Map } else { Tag::Array },
        );
        let plain = |this: &mut Self| {
            let start = this.on_heap(&[address.as_slice(), &words].concat())?;
            let data = this.b.ins().iadd_imm_s(start, if shape.is_some() { SHAPE_OFFSET as i64 } else { 0 });
            Ok(Val::Boxed { head: this.head(tag, items.len()), data, tag: Some(tag), is_counted: true })
        };
        let counted = |this: &mut Self| {
            let words = [address.unwrap_or_else(|| this.int(0)), this.on_stack(&words), this.int(items.len())];
            this.call(helper!(container), &words)
        };
        let has_none = self.not(has_counted);
        let built = self.usually(has_none, plain, counted)?;
        self.words(&built)
    }

    pub fn all_words<'v>(&mut self, vals: impl IntoIterator<Item = &'v Val>) -> Emit<Vec<ir::Value>> {
        Ok(vals.into_iter().map(|val| self.words(val)).collect::<Emit<Vec<_>>>()?.concat())
    }

    /// The same value, built.
    pub fn built(&mut self, val: &Val) -> Emit {
        if matches!(val, Val::Boxed { .. }) || val.tag().is_some_and(Tag::is_scalar) {
            return Ok(val.clone());
        }
        let [head, data] = self.words(val)?;
        Ok(Val::Boxed { head, data, tag: val.tag(), is_counted: val.is_counted() })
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
            Val::Boxed { head, .. } => Ok(self.b.ins().ushr_imm_u(*head, i64::from(LEN_SHIFT))),
            _ => {
                let [head, _] = self.words(val)?;
                Ok(self.b.ins().ushr_imm_u(head, i64::from(LEN_SHIFT)))
            }
        }
    }

    pub fn has_tag(&mut self, val: &Val, wanted: Tag) -> Cond {
        match val {
            Val::Boxed { head, tag: None, .. } => {
                // The head of any scalar but a timestamp is nothing but its tag.
                let tag = if wanted.is_scalar() && wanted != Tag::Timestamp {
                    *head
                } else {
                    self.b.ins().ireduce(I8, *head)
                };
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
            (&Val::Boxed { head, data, is_counted, .. }, Some(_)) => {
                Val::Boxed { head, data, tag, is_counted: is_counted && may_be_counted(tag) }
            }
            _ => val.clone(),
        }
    }

    /// The value in a slot.
    pub fn load_value(
        &mut self,
        flags: MemFlagsData,
        address: ir::Value,
        offset: usize,
        tag: Option<Tag>,
        is_counted: bool,
    ) -> Val {
        let [head, data] = [offset, offset + 8].map(|offset| self.b.ins().load(I64, flags, address, offset as i32));
        self.narrowed(&Val::Boxed { head, data, tag: None, is_counted }, tag)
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

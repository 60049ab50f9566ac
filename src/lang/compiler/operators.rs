//! Operators: instructions for ints and floats, and a helper for everything else and for every error.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};

use super::Emit;
use super::builder::{Compiler, Cond, helper};
use super::val::Val;
use crate::lang::syntax::tree::{BinaryOp, Expr, Kind, UnaryOp};
use crate::value::Tag;

/// Constant text up to this long is compared inline.
const MAX_INLINE_TEXT: usize = 32;
/// Ints up to this size are exact as floats.
const MAX_EXACT: i64 = 1 << 53;

fn relations(op: BinaryOp) -> (IntCC, FloatCC) {
    match op {
        BinaryOp::Equal => (IntCC::Equal, FloatCC::Equal),
        BinaryOp::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
        BinaryOp::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
        BinaryOp::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        BinaryOp::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        _ => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
    }
}

impl Compiler<'_, '_> {
    pub fn both_have(&mut self, a: &Val, b: &Val, tag: Tag) -> Cond {
        if [a, b].iter().any(|val| val.tag().is_some_and(|known| known != tag)) {
            return Cond::Known(false);
        }
        let (a, b) = (self.has_tag(a, tag), self.has_tag(b, tag));
        self.both(a, b)
    }

    pub fn is_number(&mut self, val: &Val) -> Cond {
        match val {
            Val::Boxed { head, tag: None, .. } => {
                const { assert!(Tag::Int as u8 | 1 == Tag::Float as u8) };
                let either = self.b.ins().bor_imm_s(*head, 1);
                self.compare_with(IntCC::Equal, either, Tag::Float as i64)
            }
            _ => Cond::Known(matches!(val, Val::Int(_) | Val::Float(_))),
        }
    }

    pub fn are_numbers(&mut self, a: &Val, b: &Val) -> Cond {
        let (a, b) = (self.is_number(a), self.is_number(b));
        self.both(a, b)
    }

    /// A value that is known to be a number, as a float.
    pub fn as_float(&mut self, val: &Val) -> ir::Value {
        match *val {
            Val::Float(x) => x,
            Val::Int(n) => self.b.ins().fcvt_from_sint(F64, n),
            Val::Boxed { head, data, .. } => {
                let is_int = self.b.ins().icmp_imm_s(IntCC::Equal, head, Tag::Int as i64);
                let (converted, as_it_is) =
                    (self.b.ins().fcvt_from_sint(F64, data), self.b.ins().bitcast(F64, MemFlagsData::new(), data));
                self.b.ins().select(is_int, converted, as_it_is)
            }
            _ => self.b.ins().f64const(f64::NAN),
        }
    }

    pub fn unary(&mut self, op: UnaryOp, val: &Val) -> Emit {
        let elsewhere = |this: &mut Self| {
            let op = this.int(op as u8);
            this.call_with(helper!(unary), &[op], &[val])
        };
        match op {
            UnaryOp::Not => {
                let cond = self.verdict(val, |this| elsewhere(this).and_then(|_| this.fail()))?;
                let opposite = self.not(cond);
                Ok(self.truth(opposite))
            }
            UnaryOp::Plus => {
                let is_number = self.is_number(val);
                self.mostly(is_number, |_| Ok(val.clone()), elsewhere)
            }
            UnaryOp::Negate => {
                let (is_int, is_float) = (self.has_tag(val, Tag::Int), self.has_tag(val, Tag::Float));
                let of_int = |this: &mut Self| {
                    let n = this.payload(val)?;
                    let fits = this.compare_with(IntCC::NotEqual, n, i64::MIN);
                    this.unless(fits, |this| elsewhere(this).and_then(|_| this.fail()))?;
                    Ok(Val::Int(this.b.ins().ineg(n)))
                };
                let of_float = |this: &mut Self| {
                    let x = this.narrowed(val, Some(Tag::Float));
                    let x = this.as_float(&x);
                    Ok(Val::Float(this.b.ins().fneg(x)))
                };
                self.choose(is_int, of_int, |this| this.mostly(is_float, of_float, elsewhere))
            }
        }
    }

    pub fn binary_expr(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Emit {
        if op == BinaryOp::Add {
            let terms = self.terms(left, right)?;
            return self.total(terms);
        }
        let a = self.expr(left)?;
        if self.may_write(right) {
            self.hold(&a);
        }
        let b = self.expr(right)?;
        self.binary(op, &a, &b)
    }

    /// A sum: either its value, or several parts that are known to make text.
    fn terms(&mut self, left: &Expr, right: &Expr) -> Emit<Vec<Val>> {
        let mut terms = match &left.kind {
            Kind::Binary(BinaryOp::Add, a, b) => self.at(left.site, |this| this.terms(a, b))?,
            _ => vec![self.expr(left)?],
        };
        let must_hold = self.may_write(right);
        let held: Vec<_> = terms.iter().filter(|_| must_hold).filter_map(|term| self.hold(term)).collect();
        let last = self.expr(right)?;
        if let [only] = terms.as_slice()
            && ![only, &last].iter().any(|term| term.tag() == Some(Tag::Str))
        {
            self.end_temporaries(held, false);
            // If nobody else holds the left side, it can become the sum.
            let tag = (only.tag() == Some(Tag::Array) && last.tag() == Some(Tag::Array)).then_some(Tag::Array);
            let sum = self.arithmetic(BinaryOp::Add, only, &last, |this| {
                this.pass_on(this.held.len(), std::slice::from_ref(left), &[only.clone(), last.clone()]);
                this.binary_elsewhere(BinaryOp::Add, only, &last, tag)
            });
            return Ok(vec![sum?]);
        }
        terms.push(last);
        Ok(terms)
    }

    fn total(&mut self, mut terms: Vec<Val>) -> Emit {
        if terms.len() == 1 { Ok(terms.remove(0)) } else { self.text_from(helper!(concatenate), &terms) }
    }

    pub fn text_from(&mut self, helper: *const (), parts: &[Val]) -> Emit {
        let args = self.arguments(parts)?;
        let text = self.call(helper, &args)?;
        Ok(self.narrowed(&text, Some(Tag::Str)))
    }

    fn binary_elsewhere(&mut self, op: BinaryOp, a: &Val, b: &Val, tag: Option<Tag>) -> Emit {
        let code = self.int(op as u8);
        let result = self.call_with(helper!(binary), &[code], &[a, b])?;
        // Only a sum can be a container, and one of uncounted parts is not worth counting.
        let result =
            if op == BinaryOp::Add && (a.is_counted() || b.is_counted()) { result } else { result.uncounted() };
        Ok(self.narrowed(&result, tag))
    }

    pub fn binary(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Emit {
        if op.is_comparison() {
            return self.comparison(op, a, b);
        }
        if matches!(op, BinaryOp::Range | BinaryOp::RangeInclusive) {
            return self.range(op, a, b);
        }
        // Only `+` makes anything but a number of a number, and `-` with a time on its left.
        let has = |tag| a.tag() == Some(tag) || b.tag() == Some(tag);
        let tag = match op {
            BinaryOp::Add => (a.tag() == Some(Tag::Array) && b.tag() == Some(Tag::Array)).then_some(Tag::Array),
            BinaryOp::Subtract => a.tag().filter(|tag| *tag == Tag::Float),
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => Some(Tag::Int),
            BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor => has(Tag::Int).then_some(Tag::Int),
            _ => has(Tag::Float).then_some(Tag::Float),
        };
        self.arithmetic(op, a, b, |this| this.binary_elsewhere(op, a, b, tag))
    }

    /// `a op b` for numbers, and `otherwise` for anything else.
    pub fn arithmetic(&mut self, op: BinaryOp, a: &Val, b: &Val, otherwise: impl FnOnce(&mut Self) -> Emit) -> Emit {
        let are_ints = self.both_have(a, b, Tag::Int);
        self.choose(
            are_ints,
            |this| this.int_arithmetic(op, a, b),
            |this| {
                if op as u8 > BinaryOp::Power as u8 {
                    return otherwise(this);
                }
                // What is not known to be an int is usually a float, which then needs no converting.
                let [is_a, is_b] = [a, b].map(|val| {
                    if matches!(val, Val::Int(_)) { Cond::Known(true) } else { this.has_tag(val, Tag::Float) }
                });
                let are_floats = this.both(is_a, is_b);
                let as_floats = |this: &mut Self| {
                    let [a, b] = [a, b].map(|val| this.narrowed(val, Some(Tag::Float)));
                    this.float_arithmetic(op, &a, &b)
                };
                this.choose(are_floats, as_floats, |this| {
                    let are_numbers = this.are_numbers(a, b);
                    this.mostly(are_numbers, |this| this.float_arithmetic(op, a, b), otherwise)
                })
            },
        )
    }

    fn float_arithmetic(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Emit {
        let (x, y) = (self.as_float(a), self.as_float(b));
        Ok(Val::Float(match op {
            BinaryOp::Add => self.b.ins().fadd(x, y),
            BinaryOp::Subtract => self.b.ins().fsub(x, y),
            BinaryOp::Multiply => self.b.ins().fmul(x, y),
            BinaryOp::Divide => self.b.ins().fdiv(x, y),
            _ => return self.binary_elsewhere(op, &Val::Float(x), &Val::Float(y), Some(Tag::Float)),
        }))
    }

    fn int_arithmetic(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Emit {
        let (x, y) = (self.payload(a)?, self.payload(b)?);
        let elsewhere = |this: &mut Self| this.binary_elsewhere(op, &Val::Int(x), &Val::Int(y), Some(Tag::Int));
        let (result, overflowed) = match op {
            BinaryOp::Add => self.b.ins().sadd_overflow(x, y),
            BinaryOp::Subtract => self.b.ins().ssub_overflow(x, y),
            BinaryOp::Multiply => self.b.ins().smul_overflow(x, y),
            BinaryOp::BitAnd => return Ok(Val::Int(self.b.ins().band(x, y))),
            BinaryOp::BitOr => return Ok(Val::Int(self.b.ins().bor(x, y))),
            BinaryOp::BitXor => return Ok(Val::Int(self.b.ins().bxor(x, y))),
            BinaryOp::Divide | BinaryOp::Remainder => {
                let is_usual = self
                    .known(y)
                    .map_or_else(|| self.compare_with(IntCC::SignedGreaterThan, y, 0), |y| Cond::Known(y > 0));
                let divide = |this: &mut Self| {
                    Ok(Val::Int(if op == BinaryOp::Divide { this.b.ins().sdiv(x, y) } else { this.b.ins().srem(x, y) }))
                };
                return self.mostly(is_usual, divide, elsewhere);
            }
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
                let is_usual = self.known(y).map_or_else(
                    || self.compare_with(IntCC::UnsignedLessThan, y, 64),
                    |y| Cond::Known((0..64).contains(&y)),
                );
                let shift = |this: &mut Self| {
                    Ok(Val::Int(if op == BinaryOp::ShiftLeft {
                        this.b.ins().ishl(x, y)
                    } else {
                        this.b.ins().sshr(x, y)
                    }))
                };
                return self.mostly(is_usual, shift, elsewhere);
            }
            _ => return elsewhere(self),
        };
        let (error, fine) = (self.b.create_block(), self.b.create_block());
        self.b.ins().brif(overflowed, error, &[], fine, &[]);
        self.b.set_cold_block(error);
        self.b.switch_to_block(error);
        let code = self.int(op as u8);
        super::builder::reached(self.fail_with::<()>(helper!(binary), &[code], &[&Val::Int(x), &Val::Int(y)]))?;
        self.b.switch_to_block(fine);
        Ok(Val::Int(result))
    }

    pub fn range(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Emit {
        // `start..` has no end.
        let open_end = matches!((a, b), (Val::Int(_), Val::Unit)).then(|| Val::Int(self.int(i64::MAX)));
        let b = open_end.as_ref().unwrap_or(b);
        let are_ints = self.both_have(a, b, Tag::Int);
        if matches!(are_ints, Cond::Known(false)) {
            return self.binary_elsewhere(op, a, b, None);
        }
        // That fails unless what is not an int is `()`, which leaves that end open.
        self.unless(are_ints, |this| this.binary_elsewhere(op, a, b, None))?;
        let mut bound = |val: &Val, open: i64| {
            let (is_int, n, open) = (self.has_tag(val, Tag::Int), self.payload(val)?, self.int(open));
            Ok(if let Cond::Runtime(is_int) = is_int { self.b.ins().select(is_int, n, open) } else { n })
        };
        Ok(Val::Range { start: bound(a, 0)?, end: bound(b, i64::MAX)?, inclusive: op == BinaryOp::RangeInclusive })
    }

    pub fn is_within(&mut self, n: ir::Value, start: ir::Value, end: ir::Value, inclusive: bool) -> Val {
        let below = if inclusive { IntCC::SignedLessThanOrEqual } else { IntCC::SignedLessThan };
        let (low, high) = (self.compare(IntCC::SignedGreaterThanOrEqual, n, start), self.compare(below, n, end));
        let within = self.both(low, high);
        self.truth(within)
    }

    /// Whether a number can be compared as a float without rounding.
    fn is_exact_float(&mut self, val: &Val) -> Emit<Cond> {
        let Val::Int(n) = *val else { return Ok(self.has_tag(val, Tag::Float)) };
        if let Some(n) = self.known(n) {
            return Ok(Cond::Known((-MAX_EXACT..MAX_EXACT).contains(&n)));
        }
        let shifted = self.b.ins().iadd_imm_s(n, MAX_EXACT);
        Ok(self.compare_with(IntCC::UnsignedLessThan, shifted, 2 * MAX_EXACT))
    }

    fn comparison(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Emit {
        let is_equality = matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
        let answer = |this: &mut Self, are_equal: Cond| {
            let holds = if op == BinaryOp::Equal { are_equal } else { this.not(are_equal) };
            Ok(this.truth(holds))
        };
        let elsewhere = |this: &mut Self| this.binary_elsewhere(op, a, b, Some(Tag::Bool));
        match (a, b) {
            (Val::Unit, other) | (other, Val::Unit) if is_equality => {
                let is_unit = self.has_tag(other, Tag::Unit);
                return answer(self, is_unit);
            }
            (Val::Const(text), other) | (other, Val::Const(text))
                if is_equality && let Some(text) = text.as_str().filter(|text| text.len() <= MAX_INLINE_TEXT) =>
            {
                let is_text = self.has_tag(other, Tag::Str);
                return self.mostly(
                    is_text,
                    |this| this.equals_text(other, text).and_then(|same| answer(this, same)),
                    elsewhere,
                );
            }
            _ => {}
        }
        let (int_relation, float_relation) = relations(op);
        let tag = [a, b]
            .iter()
            .find_map(|val| val.tag().filter(|tag| matches!(tag, Tag::Bool | Tag::Char)))
            .unwrap_or(Tag::Int);
        let are_alike = self.both_have(a, b, tag);
        let by_payload = |this: &mut Self| {
            let (x, y) = (this.payload(a)?, this.payload(b)?);
            Ok(Val::Bool(this.b.ins().icmp(int_relation, x, y)))
        };
        self.choose(are_alike, by_payload, |this| {
            let (x, y) = (this.is_exact_float(a)?, this.is_exact_float(b)?);
            let are_floats = this.both(x, y);
            let as_floats = |this: &mut Self| {
                let [x, y] = [a, b].map(|val| {
                    let val = this.narrowed(val, Some(Tag::Float));
                    this.as_float(&val)
                });
                Ok(Val::Bool(this.b.ins().fcmp(float_relation, x, y)))
            };
            this.choose(are_floats, as_floats, |this| {
                let are_chars = if tag == Tag::Int { this.both_have(a, b, Tag::Char) } else { Cond::Known(false) };
                this.choose(are_chars, by_payload, elsewhere)
            })
        })
    }

    /// Whether a value that is known to be text is this text.
    fn equals_text(&mut self, val: &Val, text: &str) -> Emit<Cond> {
        let (len, start) = (self.length(val)?, self.payload(val)?);
        let is_as_long = self.compare_with(IntCC::Equal, len, text.len() as i64);
        let same_bytes = |this: &mut Self| {
            let (mut same, mut at) = (Cond::Known(true), 0);
            while let Some(width) =
                [I64, I32, I16, I8].into_iter().find(|width| at + width.bytes() as usize <= text.len())
            {
                let wanted = text.as_bytes()[at..at + width.bytes() as usize]
                    .iter()
                    .rev()
                    .fold(0, |word, byte| word << 8 | i64::from(*byte));
                let (found, wanted) = (
                    this.b.ins().load(width, MemFlagsData::new().with_notrap(), start, at as i32),
                    this.b.ins().iconst(width, wanted),
                );
                let these_match = this.compare(IntCC::Equal, found, wanted);
                (same, at) = (this.both(same, these_match), at + width.bytes() as usize);
            }
            Ok(this.truth(same))
        };
        let same = self.decide(is_as_long, same_bytes, |this| Ok(this.truth(Cond::Known(false))))?;
        self.verdict(&same, Self::fail)
    }
}

//! The operators. Odd pairs of operands, and the errors of arithmetic, are left to Rhai's.

use super::{compare, iterate, stock};
use crate::lang::ScriptError;
use crate::lang::library::{Outcome, mix_in, time_arithmetic};
use crate::lang::syntax::tree::{BinaryOp, UnaryOp};
use crate::value::{Arena, Editor, IntRange, MAX_LEN, Tag, Value, ValueError, View};

/// A sum that starts with this much text is given space to grow, since it is likely to be added to again.
const LONG_TEXT: usize = 256;

/// `None` where Rhai has an error, or a rule of its own.
#[inline(always)]
pub fn arithmetic<'a>(op: BinaryOp, left: Value, right: Value) -> Option<Value<'a>> {
    if let (Some(a), Some(b)) = (left.as_int(), right.as_int()) {
        let small = u32::try_from(b).ok();
        return Some(Value::int(match op {
            BinaryOp::Add => a.checked_add(b)?,
            BinaryOp::Subtract => a.checked_sub(b)?,
            BinaryOp::Multiply => a.checked_mul(b)?,
            BinaryOp::Divide => a.checked_div(b)?,
            BinaryOp::Remainder => a.checked_rem(b)?,
            BinaryOp::Power => a.checked_pow(small?)?,
            BinaryOp::ShiftLeft => a.checked_shl(small?)?,
            BinaryOp::ShiftRight => a.checked_shr(small?)?,
            BinaryOp::BitAnd => a & b,
            BinaryOp::BitOr => a | b,
            BinaryOp::BitXor => a ^ b,
            _ => return None,
        }));
    }
    let (a, b) = (left.as_number()?, right.as_number()?);
    Some(Value::float(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Divide => a / b,
        BinaryOp::Remainder => a % b,
        BinaryOp::Power => a.powf(b),
        _ => return None,
    }))
}

fn from_rhai<'a>(arena: &'a Arena, symbol: &str, operands: &mut [Value<'a>]) -> Outcome<'a> {
    stock::call(arena, symbol, operands)?.ok_or_else(|| ScriptError::unknown_function(symbol, operands))
}

pub fn unary<'a>(arena: &'a Arena, op: UnaryOp, operand: Value<'a>) -> Outcome<'a> {
    match (op, operand.view()) {
        (UnaryOp::Not, View::Bool(yes)) => Ok(Value::bool(!yes)),
        (UnaryOp::Negate, View::Int(n)) if n != i64::MIN => Ok(Value::int(-n)),
        (UnaryOp::Negate, View::Float(x)) => Ok(Value::float(-x)),
        (UnaryOp::Plus, View::Int(_) | View::Float(_)) => Ok(operand),
        _ => from_rhai(arena, op.symbol(), &mut [operand]),
    }
}

/// Whether `+` with text on its other side just adds what `print` shows.
#[inline]
fn adds_as_printed(value: &Value) -> bool {
    value.tag() != Tag::Blob
}

/// Both operands are temporaries. If nobody holds the left one, it may be changed into the result.
pub fn binary<'a>(arena: &'a Arena, op: BinaryOp, left: Value<'a>, right: Value<'a>) -> Outcome<'a> {
    if op.is_comparison() {
        return compare::apply(op, left, right).map(Value::bool);
    }
    if let Some(number) = arithmetic(op, left, right) {
        return Ok(number);
    }
    let end = |value: Value, open| if value.is_unit() { Some(open) } else { value.as_int() };
    match (op, left.tag(), right.tag()) {
        (BinaryOp::Add, Tag::Str, _) | (BinaryOp::Add, _, Tag::Str) if [left, right].iter().all(adds_as_printed) => {
            template(arena, &[left, right])
        }
        (BinaryOp::Add, Tag::Array | Tag::Range, Tag::Array | Tag::Range) | (BinaryOp::Add, Tag::Map, Tag::Map) => {
            join(arena, iterate::expanded(arena, left)?, iterate::expanded(arena, right)?)
        }
        (BinaryOp::Range | BinaryOp::RangeInclusive, ..)
            if let Some((start, end)) = end(left, 0).zip(end(right, i64::MAX)) =>
        {
            Ok(arena.range(IntRange::new(start, end, op == BinaryOp::RangeInclusive)))
        }
        (BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor, Tag::Bool, Tag::Bool) => {
            let [a, b] = [left, right].map(|flag| Value::int(flag.words().1 as i64));
            Ok(Value::bool(arithmetic(op, a, b) == Some(Value::int(1))))
        }
        _ => time_arithmetic(op, left, right).unwrap_or_else(|| from_rhai(arena, op.symbol(), &mut [left, right])),
    }
}

/// Two arrays or two maps as one.
#[allow(unsafe_code, reason = "edits a temporary")]
fn join<'a>(arena: &'a Arena, left: Value<'a>, right: Value<'a>) -> Outcome<'a> {
    if let (Some((_, values)), Some(more)) = (left.as_fields().and_then(|fields| fields.as_row()), right.as_fields())
        && !values.iter().copied().chain(more.values()).any(Value::is_counted)
    {
        // Rows stay rows, with a shape that others share.
        let entries: Vec<_> = left.as_fields().into_iter().chain([more]).flat_map(|fields| fields.iter()).collect();
        return Ok(arena.map(&entries));
    }
    let (mut sum, right) = (left.retain(), right.retain());
    // SAFETY: `sum` and `right` are counted until they are handed over, and nothing is collected meanwhile.
    unsafe {
        let done = append(Editor::new(arena, &mut sum), right);
        right.release();
        done.map(|_| sum.hand_over())
    }
}

/// `target += value` where that adds to a container, or else `false`.
#[inline]
fn append<'a>(mut target: Editor<'a, '_>, value: Value<'a>) -> Result<bool, ScriptError> {
    let (arena, old) = (target.arena(), target.get());
    match (old.view(), value.view()) {
        (View::Str(_), View::Str(more)) => target.set(arena.append_text(old, more)?),
        (View::Str(_), View::Char(c)) => target.set(arena.append_text(old, c.encode_utf8(&mut [0; 4]))?),
        (View::Str(_), _) if adds_as_printed(&value) => {
            target.set(arena.append_text(old, template(arena, &[value])?.as_str().unwrap_or_default())?);
        }
        (View::Array(items), View::Array(more)) => target.splice(items.len()..items.len(), more)?,
        (View::Array(items), _) => target.splice(items.len()..items.len(), &[value])?,
        (View::Map(_), View::Map(more)) => mix_in(target, more, true)?,
        (View::Blob(bytes), View::Int(byte)) => target.splice_bytes(bytes.len()..bytes.len(), &[byte as u8])?,
        (View::Blob(bytes), View::Blob(more)) => target.splice_bytes(bytes.len()..bytes.len(), more)?,
        (View::Blob(bytes), View::Str(_) | View::Char(_)) => {
            target.splice_bytes(bytes.len()..bytes.len(), value.to_string().as_bytes())?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// `target op= value`
#[inline]
pub fn update<'a>(mut target: Editor<'a, '_>, op: BinaryOp, value: Value<'a>) -> Result<(), ScriptError> {
    if let Some(number) = arithmetic(op, target.get(), value) {
        target.set(number);
    } else if !(op == BinaryOp::Add && append(target.reborrow(), value)?) {
        // The slot's own count keeps the old value from being changed.
        target.set(binary(target.arena(), op, target.get(), value)?);
    }
    Ok(())
}

/// `target = target + value`
pub fn grow<'a>(mut target: Editor<'a, '_>, value: Value<'a>) -> Result<(), ScriptError> {
    // Only where `+` and `+=` agree can it be done in place.
    if target.get().tag() == Tag::Str || target.get().tag() == value.tag() {
        return update(target, BinaryOp::Add, value);
    }
    target.set(binary(target.arena(), BinaryOp::Add, target.get(), value)?);
    Ok(())
}

/// The sum of parts, of whose first two at least one is text.
#[inline]
pub fn concatenate<'a>(arena: &'a Arena, parts: &[Value<'a>]) -> Outcome<'a> {
    if parts.iter().all(adds_as_printed) {
        return template(arena, parts);
    }
    parts[1..].iter().try_fold(parts[0], |sum, part| binary(arena, BinaryOp::Add, sum, *part))
}

/// The parts as `print` shows them, one after another.
#[inline(always)]
pub fn template<'a>(arena: &'a Arena, parts: &[Value<'a>]) -> Outcome<'a> {
    let joined = |parts| arena.joined(parts, "").ok_or(ValueError::TooLong);
    Ok(match parts {
        [first, rest @ ..] if first.as_str().is_some_and(|text| (LONG_TEXT..MAX_LEN).contains(&text.len())) => {
            lengthened(arena, *first, joined(rest)?)?
        }
        _ => joined(parts)?,
    })
}

#[inline(never)]
fn lengthened<'a>(arena: &'a Arena, start: Value<'a>, rest: Value) -> Result<Value<'a>, ValueError> {
    arena.append_text(start, rest.as_str().unwrap_or_default())
}

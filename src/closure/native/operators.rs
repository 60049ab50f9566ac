//! The operators, where compiled code has no instruction for them. What is rare or wrong is left to Rhai.

use super::library::{ask_rhai, with_rhai};
use crate::lang::library::{Outcome, check_len};
use crate::lang::tree::BinaryOp;
use crate::lang::{ScriptError, compare};
use crate::value::{Arena, Editor, Tag, Value, View};

/// `None` where Rhai has an error, or a rule of its own.
#[inline]
fn arithmetic<'a>(op: BinaryOp, left: Value, right: Value) -> Option<Value<'a>> {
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

/// Whether `+` with text on its other side just adds what `print` shows.
#[inline]
fn adds_as_printed(value: &Value) -> bool {
    value.tag() <= Tag::Str
}

pub fn binary<'a>(arena: &'a Arena, op: BinaryOp, left: Value<'a>, right: Value<'a>) -> Outcome<'a> {
    if (op, left.tag(), right.tag()) == (BinaryOp::Add, Tag::Str, Tag::Str) {
        return template(arena, &[left, right]);
    }
    let is_plain = left.tag() != Tag::Foreign && right.tag() != Tag::Foreign;
    if op.is_comparison() && is_plain {
        return compare::apply(op, left, right).map(Value::bool);
    }
    if let Some(number) = arithmetic(op, left, right) {
        return Ok(number);
    }
    match (op, left.view(), right.view()) {
        (BinaryOp::Add, View::Str(_), _) | (BinaryOp::Add, _, View::Str(_))
            if [left, right].iter().all(adds_as_printed) =>
        {
            template(arena, &[left, right])
        }
        (BinaryOp::Add, View::Array(first), View::Array(second)) => {
            check_len(first.len() + second.len())?;
            Ok(arena.collect(first.iter().chain(second).copied()))
        }
        (BinaryOp::Add, View::Map(first), View::Map(second)) => {
            Ok(arena.map(&first.iter().chain(second.iter()).collect::<Vec<_>>()))
        }
        (BinaryOp::Range, View::Int(start), View::Int(end)) => Ok(arena.foreign(rhai::Dynamic::from(start..end))),
        (BinaryOp::RangeInclusive, View::Int(start), View::Int(end)) => {
            Ok(arena.foreign(rhai::Dynamic::from(start..=end)))
        }
        _ => with_rhai(arena, |rhai| rhai.binary(op, left.to_dynamic()?, right.to_dynamic()?)),
    }
}

/// Adds in place where `+` and `+=` agree on what that means, and says whether it has.
#[inline]
fn append<'a>(arena: &'a Arena, target: &mut Editor<'a, '_>, value: Value<'a>) -> Result<bool, ScriptError> {
    match (target.get().view(), value.view()) {
        (View::Str(_), View::Str(more)) => target.append_text(more)?,
        (View::Str(_), View::Char(c)) => target.append_text(c.encode_utf8(&mut [0; 4]))?,
        (View::Str(_), _) if adds_as_printed(&value) => {
            target.append_text(template(arena, &[value])?.as_str().unwrap_or_default())?
        }
        (View::Array(items), View::Array(more)) => target.splice(items.len()..items.len(), more)?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// `target = target + value`
pub fn grow<'a>(arena: &'a Arena, mut target: Editor<'a, '_>, value: Value<'a>) -> Result<(), ScriptError> {
    if !append(arena, &mut target, value)? {
        target.set(binary(arena, BinaryOp::Add, target.get(), value)?);
    }
    Ok(())
}

/// `target op= value`
#[inline]
pub fn update<'a>(
    arena: &'a Arena,
    mut target: Editor<'a, '_>,
    op: BinaryOp,
    value: Value<'a>,
) -> Result<(), ScriptError> {
    let old = target.get();
    if let Some(number) = arithmetic(op, old, value) {
        target.set(number);
    } else if !(op == BinaryOp::Add && append(arena, &mut target, value)?) {
        match (op, old.view(), value.view()) {
            (BinaryOp::Add, View::Array(items), _) if value.tag() != Tag::Foreign => {
                target.splice(items.len()..items.len(), &[value])?
            }
            (BinaryOp::Add, View::Map(_), View::Map(more)) => super::containers::mix_in(target, more)?,
            _ => target.set(with_rhai(arena, |rhai| rhai.compound(op, old.to_dynamic()?, value.to_dynamic()?))?),
        }
    }
    Ok(())
}

/// The sum of parts, of whose first two at least one is text.
pub fn concatenate<'a>(arena: &'a Arena, parts: &[Value<'a>]) -> Outcome<'a> {
    if parts.iter().all(adds_as_printed) {
        return template(arena, parts);
    }
    parts[1..].iter().try_fold(parts[0], |sum, part| binary(arena, BinaryOp::Add, sum, *part))
}

#[inline]
pub fn template<'a>(arena: &'a Arena, parts: &[Value<'a>]) -> Outcome<'a> {
    arena.joined(parts, "").map_or_else(|| template_with_rhai(arena, parts), Ok)
}

#[cold]
fn template_with_rhai<'a>(arena: &'a Arena, parts: &[Value<'a>]) -> Outcome<'a> {
    let text =
        |part: &Value<'a>| if part.tag() == Tag::Str { Ok(*part) } else { ask_rhai(arena, "to_string", &[*part]) };
    let texts = parts.iter().map(text).collect::<Result<Vec<_>, _>>()?;
    Ok(arena.joined(&texts, "").ok_or(crate::value::ValueError::TooLong)?)
}

/// Equal, and of the same type throughout.
pub fn identical(left: Value, right: Value) -> bool {
    match (left.view(), right.view()) {
        (View::Float(a), View::Float(b)) => a.to_bits() == b.to_bits(),
        (View::Array(a), View::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| identical(*a, *b)),
        (View::Map(a), View::Map(b)) => {
            a.len() == b.len() && b.iter().all(|(key, b)| a.get(key).is_some_and(|a| identical(a, b)))
        }
        _ => left.tag() == right.tag() && left == right,
    }
}

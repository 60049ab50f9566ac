//! The functions that compiled code calls. Each takes the frame and at most five more words.

#![allow(unsafe_code, reason = "takes pointers from generated machine code")]

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::boundary::Words;
use super::{CallSite, FAILED, Frame, Lookup, containers, library, operators};
use crate::closure::{Pieces, checks};
use crate::lang::library::{NativeFn, Outcome, caught, not_a_bool};
use crate::lang::tree::{BinaryOp, UnaryOp};
use crate::lang::{Chance, Link, ScriptError};
use crate::value::{Arena, Editor, Owned, Value};

/// A loop collects its garbage once it has made this much more than it holds.
pub const LOOP_GARBAGE: usize = 4 << 20;

/// Values that compiled code has put in a row.
#[repr(C)]
pub struct Args<'a>(*const Value<'a>, usize);

impl<'a> Args<'a> {
    #[inline]
    fn get(&self) -> &[Value<'a>] {
        // SAFETY: the compiler passes the address and the number of values that it has just stored.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

impl<'a> Frame<'a> {
    #[inline(always)]
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Outcome<'a>) -> Words {
        match catch_unwind(AssertUnwindSafe(|| work(self))) {
            Ok(Ok(value)) => return Words(value.words().0, value.words().1),
            Ok(Err(error)) => self.error = Some(error),
            Err(panic) => (self.panic, self.is_fatal) = (Some(panic), true),
        }
        Words(FAILED, 0)
    }

    #[inline]
    fn edit<'s>(&self, slot: &'s mut Value<'a>) -> Editor<'a, 's> {
        // SAFETY: compiled code passes only slots whose room is true: its variables, and what `descend` gave.
        unsafe { Editor::new(self.arena, slot) }
    }

    /// Takes the error, with its sites.
    fn located(&mut self, trail: usize) -> ScriptError {
        let error = self.error.take().unwrap_or_else(ScriptError::interrupted);
        self.instance.trail(trail).iter().copied().fold(error, ScriptError::called_from)
    }
}

fn address<'a>(slot: *const Value) -> Value<'a> {
    Value::int(slot.expose_provenance() as i64)
}

pub extern "C" fn allocate(frame: &mut Frame, bytes: usize) -> Words {
    frame.attempt(|frame| Ok(address(frame.arena.alloc(bytes).cast())))
}

/// Copies a value into the arena, so that it outlives the batch that it came in.
pub extern "C" fn keep<'a>(frame: &mut Frame<'a>, value: Value) -> Words {
    frame.attempt(|frame| Ok(frame.arena.copy(value)))
}

/// Frees what a loop has made since `mark`, but for what its variables hold. Gives the size at which to do so again.
pub extern "C" fn collect<'a>(frame: &mut Frame<'a>, mark: usize, roots: *const *mut Value<'a>, count: usize) -> Words {
    frame.attempt(|frame| {
        let aside = Arena::new();
        // SAFETY: the roots are the variables that the loop changes. Nothing else that is still in use points to what
        // the loop has made, and they point to the side while that is freed.
        unsafe {
            let roots = std::slice::from_raw_parts(roots, count);
            roots.iter().for_each(|root| **root = aside.relocate(**root).detach());
            frame.arena.rewind(mark);
            roots.iter().for_each(|root| **root = frame.arena.relocate(**root));
        }
        Ok(Value::int((frame.arena.bytes() + 2 * aside.bytes() + LOOP_GARBAGE) as i64))
    })
}

pub extern "C" fn flush(frame: &mut Frame) -> Words {
    frame.attempt(|frame| if frame.flush() { Ok(Value::UNIT) } else { Err(ScriptError::interrupted()) })
}

pub extern "C" fn select_chance(frame: &mut Frame, part: usize) -> Words {
    frame.attempt(|frame| {
        frame.instance.parts[part].chance.iter().for_each(Chance::select);
        Ok(Value::UNIT)
    })
}

pub extern "C" fn unary<'a>(frame: &mut Frame<'a>, op: usize, operand: Value<'a>) -> Words {
    frame.attempt(|frame| library::ask_rhai(frame.arena, UnaryOp::ALL[op].symbol(), &[operand]))
}

pub extern "C" fn binary<'a>(frame: &mut Frame<'a>, op: usize, left: Value<'a>, right: Value<'a>) -> Words {
    frame.attempt(|frame| operators::binary(frame.arena, BinaryOp::ALL[op], left, right))
}

/// `slot op= value`
pub extern "C" fn update<'a>(frame: &mut Frame<'a>, slot: &mut Value<'a>, op: usize, value: Value<'a>) -> Words {
    frame.attempt(|frame| {
        operators::update(frame.arena, frame.edit(slot), BinaryOp::ALL[op], value).map(|()| Value::UNIT)
    })
}

/// `slot = slot + value`
pub extern "C" fn grow<'a>(frame: &mut Frame<'a>, slot: &mut Value<'a>, value: Value<'a>) -> Words {
    frame.attempt(|frame| operators::grow(frame.arena, frame.edit(slot), value).map(|()| Value::UNIT))
}

/// A sum that is known to be text.
pub extern "C" fn concatenate<'a>(frame: &mut Frame<'a>, parts: Args<'a>) -> Words {
    frame.attempt(|frame| operators::concatenate(frame.arena, parts.get()))
}

pub extern "C" fn template<'a>(frame: &mut Frame<'a>, parts: Args<'a>) -> Words {
    frame.attempt(|frame| operators::template(frame.arena, parts.get()))
}

/// Whether a `switch` would take one for the other.
pub extern "C" fn identical(frame: &mut Frame, left: Value, right: Value) -> Words {
    frame.attempt(|_| Ok(Value::bool(operators::identical(left, right))))
}

/// Gives the address of a slot that holds `base[key]`.
pub extern "C" fn find<'a>(frame: &mut Frame<'a>, lookup: &Lookup, base: Value<'a>, key: Value<'a>) -> Words {
    match containers::ascii_letter(base, key) {
        Some(slot) => frame.attempt(|_| Ok(address(slot))),
        None => find_item(frame, lookup, base, key),
    }
}

/// Apart, so that a walk along a text does not pay for all the registers that this needs.
#[inline(never)]
extern "C" fn find_item<'a>(frame: &mut Frame<'a>, lookup: &Lookup, base: Value<'a>, key: Value<'a>) -> Words {
    frame.attempt(|frame| {
        containers::find(frame.arena, &frame.instance.field_caches, lookup, base, key).map(|slot| address(slot))
    })
}

/// Gives the address of the slot of `slot[key]`, to be changed.
pub extern "C" fn descend<'a>(frame: &mut Frame<'a>, link: &Link, slot: &mut Value<'a>, key: Value<'a>) -> Words {
    frame.attempt(|frame| containers::descend(frame.arena, frame.edit(slot), key, *link).map(|slot| address(slot)))
}

/// `slot[key] = value`, where `pair` holds the key and the value.
pub extern "C" fn store<'a>(frame: &mut Frame<'a>, link: &Link, slot: &mut Value<'a>, pair: &[Value<'a>; 2]) -> Words {
    frame.attempt(|frame| {
        containers::store(frame.arena, frame.edit(slot), pair[0], *link, pair[1]).map(|()| Value::UNIT)
    })
}

/// `slot[key] op= value`
pub extern "C" fn update_at<'a>(
    frame: &mut Frame<'a>,
    link: &Link,
    slot: &mut Value<'a>,
    pair: &[Value<'a>; 2],
    op: usize,
) -> Words {
    frame.attempt(|frame| {
        let (arena, [key, value]) = (frame.arena, *pair);
        if containers::position(*slot, key, *link).is_some() {
            let item = containers::descend(arena, frame.edit(slot), key, *link)?;
            return operators::update(arena, frame.edit(item), BinaryOp::ALL[op], value).map(|()| Value::UNIT);
        }
        let mut item = containers::read_elsewhere(arena, *slot, key, *link)?.shared();
        operators::update(arena, frame.edit(&mut item), BinaryOp::ALL[op], value)?;
        containers::store(arena, frame.edit(slot), key, *link, item).map(|()| Value::UNIT)
    })
}

pub extern "C" fn call<'a>(frame: &mut Frame<'a>, site: &CallSite, args: Args<'a>) -> Words {
    frame.attempt(|frame| site.call(frame.arena, args.get()))
}

#[allow(improper_ctypes_definitions, reason = "compiled code only hands the pointer on")]
pub extern "C" fn call_native<'a>(frame: &mut Frame<'a>, site: &CallSite, args: Args<'a>, native: NativeFn) -> Words {
    frame.attempt(|frame| site.run(native, frame.arena, args.get()))
}

/// Calls a method that changes its receiver, which is in `slot` and is also the first of `args`.
pub extern "C" fn change<'a>(frame: &mut Frame<'a>, site: &CallSite, slot: &mut Value<'a>, args: Args<'a>) -> Words {
    frame.attempt(|frame| site.change(frame.arena, frame.edit(slot), args.get()))
}

/// Gives the array of what a `for` loop goes through.
pub extern "C" fn iterable<'a>(frame: &mut Frame<'a>, value: Value<'a>) -> Words {
    frame.attempt(|frame| containers::iterable(frame.arena, value))
}

pub extern "C" fn count_of_pieces(frame: &mut Frame, array: &&dyn Pieces) -> Words {
    frame.attempt(|_| Ok(Value::int(array.count() as i64)))
}

pub extern "C" fn item_of_pieces<'a>(frame: &mut Frame<'a>, array: &&'a dyn Pieces, position: usize) -> Words {
    frame.attempt(|frame| array.get(position, frame.arena).ok_or_else(ScriptError::interrupted))
}

/// Gives a method's receiver as an array, or fails as Rhai would.
pub extern "C" fn receiver_items<'a>(frame: &mut Frame<'a>, site: &CallSite, args: Args<'a>) -> Words {
    frame.attempt(|frame| site.receiver_items(frame.arena, args.get()))
}

/// Gives the array of what a `flatMap`'s closure returned.
pub extern "C" fn step_items<'a>(frame: &mut Frame<'a>, part: usize, value: Value<'a>) -> Words {
    frame.attempt(|frame| checks::items(frame.arena, value, &frame.instance.parts[part].origin).map(Value::array))
}

/// Gives what `catch` binds, or fails again if the error is not to be caught.
pub extern "C" fn catch(frame: &mut Frame) -> Words {
    frame.attempt(|frame| match frame.error.take().unwrap_or_else(ScriptError::interrupted) {
        error if frame.is_fatal || !error.is_catchable() => Err(error),
        error => Ok(frame.arena.copy(caught(&error).get())),
    })
}

// The rest always fail.

/// Places the error, as it leaves a function that was not inlined.
pub extern "C" fn locate(frame: &mut Frame, trail: usize) -> Words {
    frame.attempt(|frame| Err(frame.located(trail)))
}

/// Places the error, and adds what the closure was given.
pub extern "C" fn blame(frame: &mut Frame, trail: usize, part: usize, args: Args) -> Words {
    frame.attempt(|frame| {
        let error = frame.located(trail);
        Err(frame.instance.parts[part]
            .closure
            .iter()
            .fold(error, |error, closure| checks::blame(error, closure, args.get())))
    })
}

pub extern "C" fn interrupted(frame: &mut Frame) -> Words {
    frame.attempt(|_| Err(ScriptError::interrupted()))
}

pub extern "C" fn too_deep(frame: &mut Frame) -> Words {
    frame.is_fatal = true;
    frame.attempt(|_| Err(ScriptError::too_much_recursion()))
}

pub extern "C" fn throw(frame: &mut Frame, value: Value) -> Words {
    frame.attempt(|_| Err(ScriptError::thrown(Owned::new(value))))
}

pub extern "C" fn not_a_condition(frame: &mut Frame, value: Value) -> Words {
    frame.attempt(|_| Err(not_a_bool(&value.described())))
}

pub extern "C" fn not_a_pair(frame: &mut Frame, part: usize, record: Value) -> Words {
    frame.attempt(|frame| Err(checks::not_a_pair(record, &frame.instance.parts[part].origin)))
}

pub extern "C" fn not_a_verdict(frame: &mut Frame, part: usize, result: Value) -> Words {
    frame.attempt(|frame| {
        let part = &frame.instance.parts[part];
        part.closure.as_ref().map_or(Ok(Value::UNIT), |f| Err(checks::not_a_verdict(result, &part.origin, f)))
    })
}

pub extern "C" fn wrong_arguments(frame: &mut Frame, part: usize, args: Args) -> Words {
    frame.attempt(|frame| {
        let part = &frame.instance.parts[part];
        part.closure.as_ref().map_or(Ok(Value::UNIT), |f| Err(checks::wrong_arguments(f, &part.origin, args.get())))
    })
}

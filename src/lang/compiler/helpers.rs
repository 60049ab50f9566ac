//! The functions that compiled code calls. Each takes the frame and at most five more words.
//!
//! They trust the compiler: each reference must be to what its type says, each slot must count as a holder of its
//! value, and temporaries that the code still needs must be held wherever the helper may change or release something.

#![allow(unsafe_code, reason = "takes pointers from generated machine code")]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use smallvec::SmallVec;

use super::kernel::{ABSENT, FAILED, Frame, Words};
use crate::lang::closure::{Pieces, checks};
use crate::lang::evaluator::{self, Held, Home, Invocation, Operands, Place};
use crate::lang::library::{Family, NativeFn, Outcome, caught, family, not_a_bool};
use crate::lang::rules::Receiver;
use crate::lang::runtime::access::{self, Link};
use crate::lang::runtime::context::Random;
use crate::lang::runtime::{Caller, Code, Pointer, compare, dispatch, iterate, operators};
use crate::lang::syntax::tree::{BinaryOp, Callee, Case, Function, Name, UnaryOp};
use crate::lang::{ScriptError, Site};
use crate::value::{Editor, Region, Shape, Tag, Value};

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

/// One index or field in the code.
#[derive(Clone, Copy)]
pub struct Lookup {
    pub link: Link,
    /// For a key that is constant text.
    pub cache: Option<usize>,
    /// It is a call of `get`.
    pub is_get: bool,
    pub site: Site,
}

/// One call of the library in the code.
pub struct CallSite {
    pub name: Name,
    pub family: &'static Family,
    /// The call gives its changed receiver.
    pub is_given: bool,
    /// The code has something else to try if no function takes the arguments.
    pub may_be_absent: bool,
    pub site: Site,
}

/// One call that is left to the evaluator.
pub struct Deferred {
    pub callee: Callee,
    pub family: &'static Family,
    pub receiver: Receiver,
    pub is_result_used: bool,
    /// Its receiver belongs to a constant.
    pub is_const: bool,
    pub part: usize,
    pub site: Site,
}

/// One call of a closure that is not known while compiling, or of a method that is not inlined.
pub struct Indirect {
    /// Without it, the first argument is the closure.
    pub function: Option<Arc<Function>>,
    pub is_result_used: bool,
    /// Its `this` is a constant.
    pub is_const: bool,
    pub part: usize,
    pub site: Site,
}

impl<'a> Frame<'a> {
    /// What the evaluator is to run a script with, from code of this part that is `depth` calls deep.
    #[inline]
    fn caller_in(&self, part: usize, site: Site, depth: usize) -> Caller<'a> {
        let program = self.parts.get(part).map_or(self.caller.program, |part| &part.program);
        program.stack_limit.set(self.stack_limit);
        Caller { program, depth, ..self.caller.at(site) }
    }

    #[inline(always)]
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Outcome<'a>) -> Words {
        self.search(|frame| work(frame).map(Some))
    }

    #[inline(always)]
    fn search(&mut self, work: impl FnOnce(&mut Self) -> dispatch::Found<'a>) -> Words {
        match catch_unwind(AssertUnwindSafe(|| work(self))) {
            Ok(Ok(Some(value))) => return Words(value.words().0, value.words().1),
            Ok(Ok(None)) => return Words(ABSENT, 0),
            Ok(Err(error)) => self.error = Some(error),
            Err(panic) => self.panic = Some(panic),
        }
        Words(FAILED, 0)
    }

    #[inline]
    fn edit<'s>(&self, slot: &'s mut Value<'a>) -> Editor<'a, 's> {
        // SAFETY: compiled code passes only its variables, and what `descend` gave.
        unsafe { Editor::new(self.arena, slot) }
    }

    /// Takes the error, with its sites.
    fn located(&mut self, trail: usize) -> ScriptError {
        let error = self.error.take().unwrap_or_else(ScriptError::interrupted);
        self.kernel.trails[trail].iter().copied().fold(error, ScriptError::called_from)
    }

    /// Lets the code find this item by itself in the next map of the same shape.
    #[inline]
    fn remember(&self, lookup: &Lookup, base: Value, position: impl FnOnce() -> Option<usize>) {
        if let Some(cache) = lookup.cache
            && let Some((shape, _)) = base.as_fields().and_then(|fields| fields.as_row())
            && let Some(position) = position()
        {
            // SAFETY: there is a cache for each number that the compiler gave out.
            let cache = unsafe { &*self.field_caches.add(cache) };
            cache.shape.set(std::ptr::from_ref(shape).addr());
            cache.offset.set(position * size_of::<Value>());
        }
    }
}

fn address<'a>(slot: *const Value) -> Value<'a> {
    Value::int(slot.expose_provenance() as i64)
}

pub extern "C" fn allocate(frame: &mut Frame, bytes: usize) -> Words {
    frame.attempt(|frame| Ok(address(frame.arena.alloc(bytes).cast())))
}

/// An array, or with a shape a map, of items that may be counted.
pub extern "C" fn container<'a>(
    frame: &mut Frame<'a>,
    shape: Option<&'static Shape<'static>>,
    items: Args<'a>,
) -> Words {
    frame.attempt(|Frame { arena, .. }| {
        let Some(shape) = shape else { return Ok(arena.holding(items.get())) };
        shape.keys().iter().zip(items.get()).for_each(|(key, value)| access::note_field(*key, *value));
        Ok(arena.row_holding(shape, items.get()))
    })
}

pub extern "C" fn cell<'a>(frame: &mut Frame<'a>, value: Value<'a>) -> Words {
    frame.attempt(|frame| Ok(frame.arena.cell(value)))
}

/// Without code, the first of the parts is a function's name.
pub extern "C" fn closure<'a>(frame: &mut Frame<'a>, code: Option<&Arc<Function>>, parts: Args<'a>) -> Words {
    frame.attempt(|Frame { arena, .. }| {
        let captures = code.iter().flat_map(|function| &function.captures).zip(parts.get());
        captures.filter(|(capture, _)| capture.may_change).for_each(|(_, cell)| cell.mark_changed_by_closure());
        let code = code.map(|function| arena.shared_object(function.clone()));
        Ok(arena.closure(&code.into_iter().chain(parts.get().iter().copied()).collect::<SmallVec<[Value; 8]>>()))
    })
}

/// For a value whose last holder has let go.
pub extern "C" fn release_contents(_: &mut Frame, value: Value) -> Words {
    // SAFETY: the code has just brought its count to zero, with every temporary that it still needs held.
    unsafe { value.release_contents() };
    Words(0, 0)
}

/// Copies a value into the arena, so that it outlives the batch that it came in.
pub extern "C" fn keep<'a>(frame: &mut Frame<'a>, value: Value) -> Words {
    frame.attempt(|frame| Ok(frame.arena.copy(value)))
}

/// Frees a region's garbage if that is due, and gives the level at which it next is.
pub extern "C" fn collect<'a>(
    frame: &mut Frame<'a>,
    region: Region,
    slack: usize,
    roots: *const *mut Value<'a>,
    count: usize,
) -> Words {
    frame.attempt(|frame| {
        // SAFETY: the roots are the variables that the code has written since it began the region. Nothing else that
        // is still in use points into it, but for cells.
        let due = unsafe {
            frame.arena.collect_if_due(region, slack, std::slice::from_raw_parts(roots, count).iter().copied())
        };
        Ok(Value::int(due as i64))
    })
}

pub extern "C" fn flush(frame: &mut Frame) -> Words {
    frame.attempt(|frame| if frame.flush() { Ok(Value::UNIT) } else { Err(ScriptError::interrupted()) })
}

pub extern "C" fn select_random(frame: &mut Frame, part: usize) -> Words {
    frame.attempt(|frame| {
        frame.parts[part].random.iter().for_each(Random::select);
        Ok(Value::UNIT)
    })
}

pub extern "C" fn unary<'a>(frame: &mut Frame<'a>, op: usize, operand: Value<'a>) -> Words {
    frame.attempt(|frame| operators::unary(frame.arena, UnaryOp::ALL[op], operand))
}

pub extern "C" fn binary<'a>(frame: &mut Frame<'a>, op: usize, left: Value<'a>, right: Value<'a>) -> Words {
    frame.attempt(|frame| operators::binary(frame.arena, BinaryOp::ALL[op], left, right))
}

/// `slot op= value`
pub extern "C" fn update<'a>(frame: &mut Frame<'a>, slot: &mut Value<'a>, op: usize, value: Value<'a>) -> Words {
    frame.attempt(|frame| {
        operators::update(frame.edit(slot), BinaryOp::ALL[op], Held::new(value).get()).map(|()| Value::UNIT)
    })
}

/// `slot = slot + value`
pub extern "C" fn grow<'a>(frame: &mut Frame<'a>, slot: &mut Value<'a>, value: Value<'a>) -> Words {
    frame.attempt(|frame| operators::grow(frame.edit(slot), Held::new(value).get()).map(|()| Value::UNIT))
}

/// Adds an item, which must be held, to an array that is full or shared.
pub extern "C" fn push<'a>(frame: &mut Frame<'a>, slot: &mut Value<'a>, item: Value<'a>) -> Words {
    let end = slot.raw_len();
    frame.attempt(|frame| Ok(frame.edit(slot).splice(end..end, &[item]).map(|()| Value::UNIT)?))
}

/// A sum that is known to be text.
pub extern "C" fn concatenate<'a>(frame: &mut Frame<'a>, parts: Args<'a>) -> Words {
    frame.attempt(|frame| operators::concatenate(frame.arena, parts.get()))
}

pub extern "C" fn template<'a>(frame: &mut Frame<'a>, parts: Args<'a>) -> Words {
    frame.attempt(|frame| operators::template(frame.arena, parts.get()))
}

pub extern "C" fn matches(frame: &mut Frame, case: &Case, subject: Value) -> Words {
    frame.attempt(|_| Ok(Value::bool(compare::matches(subject, case))))
}

/// Gives the address of a slot that holds `base[key]`.
pub extern "C" fn find<'a>(frame: &mut Frame<'a>, lookup: &Lookup, base: Value<'a>, key: Value<'a>) -> Words {
    match ascii_letter(base, key) {
        Some(slot) => frame.attempt(|_| Ok(address(slot))),
        None => find_item(frame, lookup, base, key),
    }
}

/// A slot that holds `text[index]`, if that is near the start and the text is ASCII that far.
#[inline(always)]
fn ascii_letter(text: Value, index: Value) -> Option<&'static Value<'static>> {
    static LETTERS: [Value; 128] = {
        let (mut letters, mut code) = ([Value::UNIT; 128], 0);
        while code < 128 {
            letters[code] = Value::char(code as u8 as char);
            code += 1;
        }
        letters
    };
    let start = text.as_str()?.as_bytes().get(..=usize::from(u8::try_from(index.as_int()?).ok()?))?;
    LETTERS.get(usize::from(*start.last()?)).filter(|_| start.is_ascii())
}

/// Apart, so that a walk along a text does not pay for all the registers that this needs.
#[inline(never)]
extern "C" fn find_item<'a>(frame: &mut Frame<'a>, lookup: &Lookup, base: Value<'a>, key: Value<'a>) -> Words {
    static NOTHING: Value = Value::UNIT;
    frame.attempt(|frame| {
        if let Some(position) = access::position(base, key, &lookup.link) {
            frame.remember(lookup, base, || Some(position));
            return Ok(address(&base.children()[position]));
        }
        let caller = frame.caller.at(lookup.site);
        let value = if lookup.is_get && !matches!((base.tag(), key.tag()), (Tag::Map, Tag::Str) | (Tag::Dict, _)) {
            let name = Name::of_pointer("get");
            let site =
                CallSite { name, family: family(name), is_given: false, may_be_absent: false, site: lookup.site };
            site.call(&caller, None, &[base, key])?.unwrap_or(Value::UNIT)
        } else {
            access::compute(&caller, base, key, &lookup.link)?
        };
        Ok(address(if value.is_unit() { &NOTHING } else { &frame.arena.slice(&[value])[0] }))
    })
}

/// Gives the address of the slot of `slot[key]`, to be changed.
pub extern "C" fn descend<'a>(frame: &mut Frame<'a>, lookup: &Lookup, slot: &mut Value<'a>, key: Value<'a>) -> Words {
    frame.attempt(|frame| {
        frame.remember(lookup, *slot, || access::position(*slot, key, &lookup.link));
        access::descend(&frame.caller.at(lookup.site), frame.edit(slot), key, &lookup.link)
            .map(|mut item| address(item.slot()))
    })
}

/// `slot[key] = value`, where `pair` holds the key and the value.
pub extern "C" fn store<'a>(
    frame: &mut Frame<'a>,
    lookup: &Lookup,
    slot: &mut Value<'a>,
    pair: &[Value<'a>; 2],
) -> Words {
    frame.attempt(|frame| {
        frame.remember(lookup, *slot, || access::position(*slot, pair[0], &lookup.link));
        access::store(&frame.caller, frame.edit(slot), pair[0], &lookup.link, pair[1]).map(|()| Value::UNIT)
    })
}

/// `slot[key] op= value`
pub extern "C" fn update_at<'a>(
    frame: &mut Frame<'a>,
    lookup: &Lookup,
    slot: &mut Value<'a>,
    pair: &[Value<'a>; 2],
    op: usize,
) -> Words {
    frame.attempt(|frame| {
        frame.remember(lookup, *slot, || access::position(*slot, pair[0], &lookup.link));
        access::update(&frame.caller, frame.edit(slot), pair[0], &lookup.link, BinaryOp::ALL[op], pair[1])
            .map(|()| Value::UNIT)
    })
}

/// Gives the array that a pattern of `len` items takes apart.
pub extern "C" fn unpack<'a>(frame: &mut Frame<'a>, len: usize, value: Value<'a>) -> Words {
    frame.attempt(|frame| access::unpack(frame.arena, value, len).map(Value::array))
}

impl CallSite {
    #[inline]
    fn call<'a>(
        &self,
        caller: &Caller<'a>,
        mut target: Option<Editor<'a, '_>>,
        args: &[Value<'a>],
    ) -> dispatch::Found<'a> {
        match dispatch::call(caller, self.name, self.family, target.as_mut().map(Editor::reborrow), args)? {
            Some(result) => {
                Ok(Some(target.filter(|_| self.is_given && result.is_unit()).map_or(result, |changed| changed.get())))
            }
            None if self.may_be_absent => Ok(None),
            None => caller
                .ask_hosts(self.name, args, false)
                .unwrap_or_else(|| Err(ScriptError::unknown_function(self.name.written(), args)))
                .map(Some),
        }
    }
}

/// Calls a function of the library. If that changes its receiver, it changes a copy.
pub extern "C" fn call<'a>(frame: &mut Frame<'a>, site: &CallSite, args: Args<'a>) -> Words {
    frame.search(|frame| {
        let (caller, args) = (frame.caller.at(site.site), args.get());
        if !site.family.changes(args) {
            return site.call(&caller, None, args);
        }
        // With two holds, even a temporary is left as it is, in case the code uses it again.
        let (held, mut own) = (Operands::of(args), Held::new(args[0]));
        let result = site.call(&caller, Some(own.edit(frame.arena)), args)?.map(Held::new);
        drop(own);
        held.into_temporaries();
        Ok(result.map(Held::hand_over))
    })
}

#[allow(improper_ctypes_definitions, reason = "compiled code only hands the pointer on")]
pub extern "C" fn call_native<'a>(frame: &mut Frame<'a>, args: Args<'a>, native: NativeFn) -> Words {
    frame.attempt(|frame| native(frame.arena, args.get()))
}

/// Calls a function that changes its receiver, which is in `slot` and is also the first of `args`.
pub extern "C" fn change<'a>(frame: &mut Frame<'a>, site: &CallSite, slot: &mut Value<'a>, args: Args<'a>) -> Words {
    frame.search(|frame| site.call(&frame.caller.at(site.site), Some(frame.edit(slot)), args.get()))
}

/// Has the evaluator make a call. `slot` is null unless it holds the receiver, which may then be changed there.
pub extern "C" fn perform<'a>(
    frame: &mut Frame<'a>,
    call: &Deferred,
    slot: *mut Value<'a>,
    args: Args<'a>,
    depth: usize,
) -> Words {
    frame.attempt(|frame| {
        let (caller, mut fixed) = (frame.caller_in(call.part, call.site, depth), args.get().first().copied());
        let slot = if call.is_const { fixed.as_mut().map_or(slot, std::ptr::from_mut) } else { slot };
        let place = (!slot.is_null()).then(|| Place {
            name: Name::of_pointer("this"),
            home: Home::at(slot, call.is_const),
            keys: &[],
            links: &[],
        });
        let Deferred { callee, family, receiver, is_result_used, .. } = *call;
        evaluator::perform(
            &caller,
            &Invocation { callee, family, place, receiver, is_result_used, variable: None },
            Operands::of(args.get()),
        )
    })
}

/// `this` is null, or the slot of the method's receiver. A closure must be held.
pub extern "C" fn call_indirect<'a>(
    frame: &mut Frame<'a>,
    call: &Indirect,
    this: *mut Value<'a>,
    args: Args<'a>,
    depth: usize,
) -> Words {
    frame.attempt(|frame| {
        let (caller, this) =
            (frame.caller_in(call.part, call.site, depth), (!this.is_null()).then(|| Home::at(this, call.is_const)));
        let (function, captures, args) = match (&call.function, args.get()) {
            (Some(function), args) => (&**function, &[][..], args),
            (None, args) => match Pointer::of(args[0]) {
                Some(Pointer { code: Code::Lambda(function, _), captures, curried: [] })
                    if function.params.len() == args.len() - 1 =>
                {
                    (function, captures, &args[1..])
                }
                _ => {
                    return evaluator::call_value(
                        &caller,
                        args[0],
                        this,
                        Operands::of(&args[1..]),
                        call.is_result_used,
                    );
                }
            },
        };
        evaluator::run_from_kernel(&caller, function, captures, this, args, call.is_result_used)
    })
}

pub extern "C" fn may_change_this(frame: &mut Frame, part: usize, f: Value) -> Words {
    frame.attempt(|frame| Ok(Value::bool(evaluator::may_change_this(&frame.caller_in(part, Site::default(), 0), f))))
}

/// Gives the next item of what a `for` loop goes through, if there is one.
pub extern "C" fn next<'a>(frame: &mut Frame<'a>, site: &Site, cursor: &mut usize, subject: Value<'a>) -> Words {
    frame.search(|frame| iterate::next(&frame.caller.at(*site), subject, cursor))
}

pub extern "C" fn expanded<'a>(frame: &mut Frame<'a>, value: Value<'a>) -> Words {
    frame.attempt(|frame| iterate::expanded(frame.arena, value))
}

pub extern "C" fn count_of_pieces(frame: &mut Frame, array: &&dyn Pieces) -> Words {
    frame.attempt(|_| Ok(Value::int(array.count() as i64)))
}

pub extern "C" fn item_of_pieces<'a>(frame: &mut Frame<'a>, array: &&'a dyn Pieces, position: usize) -> Words {
    frame.attempt(|frame| array.get(position, frame.arena).ok_or_else(ScriptError::interrupted))
}

/// Gives the array of what a `flatMap`'s closure returned.
pub extern "C" fn step_items<'a>(frame: &mut Frame<'a>, part: usize, value: Value<'a>) -> Words {
    frame.attempt(|frame| checks::items(frame.arena, value, &frame.parts[part].origin).map(Value::array))
}

/// Gives what `catch` binds, if that `is_wanted`, or fails again if the error is not to be caught.
pub extern "C" fn catch(frame: &mut Frame, trail: usize, is_wanted: usize) -> Words {
    frame.attempt(|frame| match frame.error.take().unwrap_or_else(ScriptError::interrupted) {
        error if frame.panic.is_some() || !error.is_catchable() => Err(error),
        _ if is_wanted == 0 => Ok(Value::UNIT),
        error => {
            frame.error = Some(error);
            Ok(caught(frame.arena, &frame.located(trail)))
        }
    })
}

// The rest always fail.

/// Places the error, as it leaves a function that was not inlined.
pub extern "C" fn locate(frame: &mut Frame, trail: usize) -> Words {
    frame.attempt(|frame| Err(frame.located(trail)))
}

/// Places the error, and adds what the closure was given. A fold's `running` value may have been changed or freed
/// since, so it is read from its slot.
pub extern "C" fn blame<'a>(
    frame: &mut Frame,
    trail: usize,
    part: usize,
    args: Args<'a>,
    running: Option<&Value<'a>>,
) -> Words {
    frame.attempt(|frame| {
        let (error, mut args) = (frame.located(trail), args.get().to_vec());
        if let Some(now) = running.filter(|_| args[0].is_counted()) {
            args.splice(..1, Some(*now).filter(|now| !now.is_unit()));
        }
        Err(frame.parts[part].closure.iter().fold(error, |error, closure| checks::blame(error, closure, &args)))
    })
}

pub extern "C" fn interrupted(frame: &mut Frame) -> Words {
    frame.attempt(|_| Err(ScriptError::interrupted()))
}

pub extern "C" fn too_deep(frame: &mut Frame) -> Words {
    frame.attempt(|_| Err(ScriptError::too_much_recursion()))
}

pub extern "C" fn throw(frame: &mut Frame, value: Value) -> Words {
    frame.attempt(|_| Err(ScriptError::thrown(value)))
}

pub extern "C" fn not_a_condition(frame: &mut Frame, value: Value) -> Words {
    frame.attempt(|_| Err(not_a_bool(value)))
}

pub extern "C" fn not_a_pair(frame: &mut Frame, part: usize, record: Value) -> Words {
    frame.attempt(|frame| Err(checks::not_a_pair(record, &frame.parts[part].origin)))
}

pub extern "C" fn not_a_verdict(frame: &mut Frame, part: usize, result: Value) -> Words {
    frame.attempt(|frame| {
        let part = &frame.parts[part];
        part.closure.as_ref().map_or(Ok(Value::UNIT), |f| Err(checks::not_a_verdict(result, &part.origin, f)))
    })
}

pub extern "C" fn wrong_arguments(frame: &mut Frame, part: usize, args: Args) -> Words {
    frame.attempt(|frame| {
        let part = &frame.parts[part];
        part.closure.as_ref().map_or(Ok(Value::UNIT), |f| Err(checks::wrong_arguments(f, &part.origin, args.get())))
    })
}

//! Loops. Each turn checks for Ctrl-C, and a loop that allocates frees its garbage now and then.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, InstBuilder};

use super::builder::{Compiler, Cond, FIXED, Join, MEMORY, helper, reached};
use super::kernel::{ABSENT, Frame};
use super::val::Val;
use super::{Emit, Stop, garbage_allowed};
use crate::lang::syntax::tree::{Expr, Kind, Pattern, Style};
use crate::value::{Arena, Tag, Value};

#[derive(Default)]
pub(super) struct Loop {
    exits: Join,
    turns: Join,
    /// How many holders there were before it.
    held: usize,
}

/// A point from which garbage can be collected, with what the compiler had emitted by then.
struct Region {
    address: ir::Value,
    level: ir::Value,
    first_limit: ir::Value,
    variables: usize,
    written: usize,
    allocations: usize,
}

/// What a loop does between turns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Upkeep {
    /// A closure's own loop.
    Collect,
    /// A loop over records, which hands on those that wait before it frees them.
    FlushAndCollect,
    /// A loop whose caller sees to everything.
    Nothing,
}

/// What the numbers of a [`Sequence`] stand for.
pub(super) enum Items {
    Numbers,
    /// The values at those addresses, with whether they may be counted.
    InMemory(bool),
    /// The values at those positions of a [`Val::Pieces`] with this address.
    InPieces(ir::Value),
    /// The values at those positions among these, which cannot be built.
    Among(Vec<Val>),
    /// As `InMemory` if this is an array, and otherwise what it gives with the cursor at this address.
    Of(Val, ir::Value),
}

/// `count` numbers, `step` apart.
pub(super) struct Sequence {
    pub start: ir::Value,
    pub step: ir::Value,
    pub count: ir::Value,
    pub items: Items,
}

impl Compiler<'_, '_> {
    pub fn leave_loop(&mut self, val: Val) -> Emit {
        self.leave_turn(val, |innermost| &mut innermost.exits)
    }

    pub fn continue_loop(&mut self) -> Emit {
        self.leave_turn(Val::Unit, |innermost| &mut innermost.turns)
    }

    fn leave_turn(&mut self, val: Val, target: fn(&mut Loop) -> &mut Join) -> Emit {
        let Some(mut innermost) = self.loops.pop() else { return self.refuse("it leaves a loop that it is not in") };
        self.release_from(innermost.held, &val);
        self.arrive(target(&mut innermost), Ok(val))?;
        self.loops.push(innermost);
        Err(Stop::Diverged)
    }

    fn stay_while(&mut self, cond: Cond) -> Emit {
        self.decide(cond, |_| Ok(Val::Unit), |this| this.leave_loop(Val::Unit))
    }

    pub fn check_interrupt(&mut self) -> Emit<()> {
        let flag = self.b.ins().load(I64, FIXED, self.frame, offset_of!(Frame, interrupt) as i32);
        let flag = self.b.ins().atomic_load(I8, MEMORY, flag);
        let may_go_on = self.compare_with(IntCC::Equal, flag, 0);
        self.unless(may_go_on, |this| this.fail_with(helper!(interrupted), &[], &[]))
    }

    /// Runs `turn` and then `after`, which is where `continue` goes, until one of them leaves.
    fn repeat(
        &mut self,
        upkeep: Upkeep,
        turn: impl FnOnce(&mut Self) -> Emit,
        after: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        let (region, limit) = (self.begin_region(), self.b.declare_var(I64));
        self.b.def_var(limit, region.first_limit);
        let top = self.b.create_block();
        self.b.ins().jump(top, &[]);
        self.b.switch_to_block(top);
        self.loops.push(Loop { held: self.held.len(), ..Loop::default() });
        reached(self.scoped(|this| turn(this).map(|_| Val::Unit)).and_then(|_| self.continue_loop()))?;
        let turns = self.loops.last_mut().map(|innermost| std::mem::take(&mut innermost.turns)).unwrap_or_default();
        let again = self.meet(turns).and_then(|_| after(self)).and_then(|_| {
            if upkeep != Upkeep::Nothing {
                self.check_interrupt()?;
            }
            if upkeep != Upkeep::Nothing && self.allocations > region.allocations {
                let (level, allowed) = (self.level(), self.b.use_var(limit));
                let has_room = self.compare(IntCC::UnsignedLessThanOrEqual, level, allowed);
                self.unless(has_room, |this| {
                    if upkeep == Upkeep::FlushAndCollect {
                        this.call(helper!(flush), &[])?;
                    }
                    let next_limit = this.collect(&region, None)?;
                    this.b.def_var(limit, next_limit);
                    Ok(Val::Unit)
                })?;
            }
            self.b.ins().jump(top, &[]);
            Ok(())
        });
        reached(again)?;
        let exits = self.loops.pop().unwrap_or_default().exits;
        self.meet(exits)
    }

    /// The arena's level.
    pub fn level(&mut self) -> ir::Value {
        let (next, bias) = (self.load(self.arena, Arena::NEXT_OFFSET), self.load(self.arena, Arena::BIAS_OFFSET));
        self.b.ins().iadd(next, bias)
    }

    fn begin_region(&mut self) -> Region {
        let (address, level) = (self.load(self.arena, Arena::NEXT_OFFSET), self.level());
        let first_limit = self.b.ins().iadd_imm_s(level, garbage_allowed(self.may_recurse) as i64);
        Region {
            address,
            level,
            first_limit,
            variables: self.variables.len(),
            written: self.written.len(),
            allocations: self.allocations,
        }
    }

    /// Collects a region if that is due, and gives the level at which it next is. The roots are the older variables
    /// that the code has written, and the slot `extra`.
    fn collect(&mut self, region: &Region, extra: Option<ir::Value>) -> Emit<ir::Value> {
        let mut roots: Vec<usize> =
            self.written[region.written..].iter().copied().filter(|id| *id < region.variables).collect();
        roots.sort_unstable();
        roots.dedup();
        let slots: Vec<_> = roots.into_iter().filter_map(|root| self.slot_of(root)).chain(extra).collect();
        let slack = self.int(garbage_allowed(self.may_recurse));
        let words = [region.address, region.level, slack, self.on_stack(&slots), self.int(slots.len())];
        self.call_for_word(helper!(collect), &words)
    }

    /// Frees the garbage of `body`, for code that may be recursive and so has no loop to do that.
    pub fn collecting(&mut self, body: impl FnOnce(&mut Self) -> Emit) -> Emit {
        let region = self.begin_region();
        let result = body(self)?;
        if self.allocations == region.allocations
            || matches!(result, Val::Tuple(_) | Val::Row(..))
            || result.is_abstract()
        {
            return Ok(result);
        }
        let level = self.level();
        let has_room = self.compare(IntCC::UnsignedLessThanOrEqual, level, region.first_limit);
        let Val::Boxed { tag, is_counted, .. } = result else {
            return self.unless(has_room, |this| this.collect(&region, None).map(Val::Int)).map(|()| result);
        };
        let collected = |this: &mut Self| {
            let words = this.words(&result)?;
            let slot = this.on_stack(&words);
            this.collect(&region, Some(slot))?;
            Ok(this.load_value(MEMORY, slot, 0, tag, is_counted))
        };
        self.usually(has_room, |_| Ok(result.clone()), collected)
    }

    pub fn while_loop(&mut self, test: &Expr, body: &Expr) -> Emit {
        let turn =
            |this: &mut Self| this.test(test).and_then(|cond| this.stay_while(cond)).and_then(|_| this.expr(body));
        self.repeat(Upkeep::Collect, turn, |_| Ok(Val::Unit))
    }

    pub fn do_loop(&mut self, body: &Expr, test: &Expr) -> Emit {
        self.repeat(
            Upkeep::Collect,
            |this| this.expr(body),
            |this| this.test(test).and_then(|cond| this.stay_while(cond)),
        )
    }

    /// Runs `body` on each item of a sequence and its position.
    pub fn each(
        &mut self,
        sequence: Sequence,
        upkeep: Upkeep,
        body: impl FnOnce(&mut Self, Val, ir::Value) -> Emit,
    ) -> Emit {
        let (current, position, zero) = (self.b.declare_var(I64), self.b.declare_var(I64), self.int(0));
        self.b.def_var(current, sequence.start);
        self.b.def_var(position, zero);
        let turn = |this: &mut Self| {
            let (number, done) = (this.b.use_var(current), this.b.use_var(position));
            let go_on = |this: &mut Self| {
                let has_more = this.compare(IntCC::NotEqual, done, sequence.count);
                this.stay_while(has_more)
            };
            let in_memory =
                |this: &mut Self, is_counted| go_on(this).map(|_| this.load_value(MEMORY, number, 0, None, is_counted));
            let item = match &sequence.items {
                Items::Numbers => go_on(this).map(|_| Val::Int(number))?,
                Items::InMemory(is_counted) => in_memory(this, *is_counted)?,
                Items::InPieces(address) => {
                    go_on(this).and_then(|_| this.call(helper!(item_of_pieces), &[*address, number]))?.uncounted()
                }
                Items::Among(items) => go_on(this).and_then(|_| this.pick(number, items))?,
                Items::Of(subject, cursor) => {
                    let is_array = this.has_tag(subject, Tag::Array);
                    this.mostly(
                        is_array,
                        |this| in_memory(this, subject.is_counted()),
                        |this| this.next_of(subject, *cursor),
                    )?
                }
            };
            body(this, item, done)
        };
        self.repeat(upkeep, turn, |this| {
            let (number, done) = (this.b.use_var(current), this.b.use_var(position));
            let (number, done) = (this.b.ins().iadd(number, sequence.step), this.b.ins().iadd_imm_s(done, 1));
            this.b.def_var(current, number);
            this.b.def_var(position, done);
            Ok(Val::Unit)
        })
    }

    /// The next item of something that is no array, or else the end of the loop.
    fn next_of(&mut self, subject: &Val, cursor: ir::Value) -> Emit {
        if subject.tag() != Some(Tag::Str) {
            return self.next_elsewhere(subject, cursor);
        }
        let (at, len, start) = (self.load(cursor, 0), self.length(subject)?, self.payload(subject)?);
        let has_more = self.compare(IntCC::UnsignedLessThan, at, len);
        self.stay_while(has_more)?;
        let address = self.b.ins().iadd(start, at);
        let byte = self.b.ins().uload8(I64, MEMORY, address, 0);
        let ascii = |this: &mut Self| {
            let next = this.b.ins().iadd_imm_s(at, 1);
            this.store(cursor, 0, &[next]);
            Ok(Val::Char(byte))
        };
        let is_ascii = self.compare_with(IntCC::UnsignedLessThan, byte, 128);
        self.usually(is_ascii, ascii, |this| this.next_elsewhere(subject, cursor))
    }

    fn next_elsewhere(&mut self, subject: &Val, cursor: ir::Value) -> Emit {
        let site = self.constant(self.user_site());
        let item = self.call_with(helper!(next), &[site, cursor], &[subject])?;
        let [head, _] = self.words(&item)?;
        let has_more = self.compare_with(IntCC::NotEqual, head, ABSENT as i64);
        self.stay_while(has_more)?;
        let tag = match subject.tag() {
            Some(Tag::Str) => Some(Tag::Char),
            Some(Tag::Range | Tag::Blob) => Some(Tag::Int),
            _ => None,
        };
        Ok(self.narrowed(&if subject.is_counted() { item } else { item.uncounted() }, tag))
    }

    /// What a `for` loop goes through.
    pub fn sequence(&mut self, val: &Val) -> Emit<Sequence> {
        if let Val::Range { start, end, inclusive } = *val {
            let step = self.int(1);
            let span = self.b.ins().isub(end, start);
            let span = self.b.ins().iadd_imm_s(span, i64::from(inclusive));
            return Ok(self.numbers(start, end, step, span));
        }
        let unbuilt = match val {
            Val::Pieces { address, .. } => Some(Items::InPieces(*address)),
            Val::Tuple(items) if val.is_abstract() => Some(Items::Among(items.clone())),
            _ => None,
        };
        if let Some(items) = unbuilt {
            return Ok(Sequence { start: self.int(0), step: self.int(1), count: self.length(val)?, items });
        }
        let (subject, zero) = (self.built(val)?, self.int(0));
        let (start, count, is_counted) = (self.payload(&subject)?, self.length(&subject)?, subject.is_counted());
        let items = if subject.tag() == Some(Tag::Array) {
            Items::InMemory(is_counted)
        } else {
            Items::Of(subject, self.on_stack(&[zero]))
        };
        Ok(Sequence { start, step: self.int(size_of::<Value>()), count, items })
    }

    /// `count` numbers from `start`, or none if `end` is on the wrong side of it.
    fn numbers(&mut self, start: ir::Value, end: ir::Value, step: ir::Value, count: ir::Value) -> Sequence {
        let (rises, falls) = (
            self.b.ins().icmp(IntCC::SignedLessThanOrEqual, start, end),
            self.b.ins().icmp(IntCC::SignedGreaterThan, start, end),
        );
        let goes_up = self.b.ins().icmp_imm_s(IntCC::SignedGreaterThan, step, 0);
        let (arrives, none) = (self.b.ins().select(goes_up, rises, falls), self.int(0));
        Sequence { start, step, count: self.b.ins().select(arrives, count, none), items: Items::Numbers }
    }

    /// The numbers of `range(start, end, step)`, whose step is an int.
    fn stepped(&mut self, args: &[Val], step: ir::Value) -> Emit<Sequence> {
        let conds = [
            self.has_tag(&args[0], Tag::Int),
            self.has_tag(&args[1], Tag::Int),
            self.compare_with(IntCC::NotEqual, step, 0),
        ];
        let is_valid = conds.into_iter().fold(Cond::Known(true), |all, cond| self.both(all, cond));
        self.unless(is_valid, |this| this.native("range", args).and_then(|_| this.fail()))?;
        let (start, end) = (self.payload(&args[0])?, self.payload(&args[1])?);
        let (high, low) = (self.b.ins().smax(start, end), self.b.ins().smin(start, end));
        let (span, stride) = (self.b.ins().isub(high, low), self.b.ins().iabs(step));
        let (whole, rest) = (self.b.ins().udiv(span, stride), self.b.ins().urem(span, stride));
        let has_rest = self.b.ins().icmp_imm_s(IntCC::NotEqual, rest, 0);
        let partial = self.b.ins().uextend(I64, has_rest);
        let count = self.b.ins().iadd(whole, partial);
        Ok(self.numbers(start, end, step, count))
    }

    fn loop_subject(&mut self, over: &Expr) -> Emit<Sequence> {
        let val = match &over.kind {
            Kind::Call(call)
                if (&*call.name, call.args.len(), call.style) == ("range", 3, Style::Function)
                    && self.functions().called_by(call.callee()).is_none() =>
            {
                let args = self.operands(&call.args)?;
                match args[2] {
                    Val::Int(step) => return self.stepped(&args, step),
                    _ => self.native("range", &args)?,
                }
            }
            _ => self.expr(over)?,
        };
        let val = if val.is_sequence() { val } else { self.built(&val)? };
        self.hold(&val);
        self.sequence(&val)
    }

    pub fn for_loop(&mut self, item: &Pattern, counter: &Pattern, over: &Expr, body: &Expr) -> Emit {
        let (sequence, zero) = (self.at(over.site, |this| this.loop_subject(over))?, self.int(0));
        self.for_each(sequence, zero, [counter, item], over, body)
    }

    /// `done` is the position of the sequence's first item.
    pub fn for_each(
        &mut self,
        sequence: Sequence,
        done: ir::Value,
        patterns: [&Pattern; 2],
        over: &Expr,
        body: &Expr,
    ) -> Emit {
        let site = self.site;
        self.at(over.site, |this| {
            this.each(sequence, Upkeep::Collect, |this, item, position| {
                let position = Val::Int(this.b.ins().iadd(position, done));
                this.at(site, |this| {
                    [position, item]
                        .into_iter()
                        .zip(patterns)
                        .try_for_each(|(val, pattern)| this.bind(&[pattern], vec![val], false))
                })?;
                this.expr(body)
            })
        })
    }
}

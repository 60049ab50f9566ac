//! Loops. Each turn checks for Ctrl-C, and a loop that allocates frees its garbage now and then.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, InstBuilder};

use super::builder::{Compiler, Cond, FIXED, Join, MEMORY, helper, reached};
use super::val::Val;
use super::{Emit, Stop};
use crate::closure::native::Frame;
use crate::closure::native::helpers::LOOP_GARBAGE;
use crate::lang::tree::{Expr, Kind, Name, Style};
use crate::value::{Arena, Tag, Value};

#[derive(Default)]
pub(super) struct Loop {
    exits: Join,
    turns: Join,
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
    /// The values at those addresses.
    InMemory,
    /// The values at those positions of a [`Val::Pieces`] with this address.
    InPieces(ir::Value),
    /// The values at those positions among these, which cannot be built.
    Among(Vec<Val>),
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
        let mark = self.load(self.arena, Arena::NEXT_OFFSET);
        let (limit, filled) = (self.b.declare_var(I64), self.load(self.arena, Arena::FILLED_OFFSET));
        let first_limit = self.b.ins().iadd_imm_s(filled, LOOP_GARBAGE as i64);
        self.b.def_var(limit, first_limit);
        let (outer_variables, written, allocations) = (self.variables.len(), self.written.len(), self.allocations);
        let top = self.b.create_block();
        self.b.ins().jump(top, &[]);
        self.b.switch_to_block(top);
        self.loops.push(Loop::default());
        reached(self.scoped(turn).and_then(|_| self.continue_loop()))?;
        let turns = self.loops.last_mut().map(|innermost| std::mem::take(&mut innermost.turns)).unwrap_or_default();
        let again = self.meet(turns).and_then(|_| after(self)).and_then(|_| {
            if upkeep != Upkeep::Nothing {
                self.check_interrupt()?;
            }
            if upkeep != Upkeep::Nothing && self.allocations > allocations {
                let mut roots: Vec<usize> =
                    self.written[written..].iter().copied().filter(|id| *id < outer_variables).collect();
                roots.sort_unstable();
                roots.dedup();
                self.collect_garbage(upkeep, mark, limit, &roots)?;
            }
            self.b.ins().jump(top, &[]);
            Ok(())
        });
        reached(again)?;
        let exits = self.loops.pop().unwrap_or_default().exits;
        self.meet(exits)
    }

    fn collect_garbage(
        &mut self,
        upkeep: Upkeep,
        mark: ir::Value,
        limit: cranelift_frontend::Variable,
        roots: &[usize],
    ) -> Emit<()> {
        let (filled, allowed) = (self.load(self.arena, Arena::FILLED_OFFSET), self.b.use_var(limit));
        let has_room = self.compare(IntCC::UnsignedLessThanOrEqual, filled, allowed);
        self.unless(has_room, |this| {
            if upkeep == Upkeep::FlushAndCollect {
                this.call(helper!(flush), &[])?;
            }
            let slots: Vec<_> = roots.iter().filter_map(|root| this.slot_of(*root)).collect();
            let words = [mark, this.on_stack(&slots), this.int(slots.len())];
            let next_limit = this.call_for_word(helper!(collect), &words)?;
            this.b.def_var(limit, next_limit);
            Ok(Val::Unit)
        })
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
            let has_more = this.compare(IntCC::NotEqual, done, sequence.count);
            this.stay_while(has_more)?;
            let item = match &sequence.items {
                Items::Numbers => Val::Int(number),
                Items::InMemory => this.load_value(MEMORY, number, 0, None),
                Items::InPieces(address) => this.call(helper!(item_of_pieces), &[*address, number])?,
                Items::Among(items) => this.pick(number, items)?,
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

    /// The numbers of a range, or the items of an array. `convert` makes an array of anything else, or fails.
    pub fn sequence(&mut self, val: &Val, convert: impl FnOnce(&mut Self) -> Emit) -> Emit<Sequence> {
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
        let is_array = self.has_tag(val, Tag::Array);
        let array = self.mostly(is_array, |this| this.built(val), convert)?;
        let (start, count) = (self.payload(&array)?, self.length(&array)?);
        Ok(Sequence { start, step: self.int(size_of::<Value>()), count, items: Items::InMemory })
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
                    && self.script_function(call).is_none() =>
            {
                let args = self.exprs(&call.args)?;
                match args[2] {
                    Val::Int(step) => return self.stepped(&args, step),
                    _ => self.native("range", &args)?,
                }
            }
            _ => self.expr(over)?,
        };
        self.sequence(&val, |this| this.call_with(helper!(iterable), &[], &[&val]))
    }

    pub fn for_loop(&mut self, item: &Name, counter: Option<&Name>, over: &Expr, body: &Expr) -> Emit {
        let sequence = self.at(over.site, |this| this.loop_subject(over))?;
        self.each(sequence, Upkeep::Collect, |this, val, position| {
            counter.map(|name| this.declare(name, Val::Int(position))).transpose()?;
            this.declare(item, val)?;
            this.expr(body)
        })
    }
}

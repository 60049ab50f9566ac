//! Keeps the counts of `value/counts.rs`, for variables and for temporaries that wait while other code runs.
//!
//! Most values in a task are known never to be counted, and for those no code is emitted.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, Block, InstBuilder};
use cranelift_frontend::Variable as Register;

use super::Emit;
use super::builder::{Compiler, Cond, MEMORY, helper};
use super::val::Val;
use crate::lang::library::{family, only_reads};
use crate::lang::syntax::tree::{Expr, Kind};
use crate::value::{COUNT_OFFSET, COUNTED};

/// Something that counts as a holder until its scope ends.
#[derive(Clone)]
pub(super) enum Holder {
    /// The heads and addresses of values. A head is cleared if its value is released earlier.
    Values(Vec<(Register, ir::Value)>),
    Slot(ir::Value),
}

pub(super) struct Holding {
    holder: Holder,
    /// Within a `try`: the handler that releases it, and the one that comes after that.
    handlers: Option<(Block, Block)>,
}

/// The words of each value within `val` that may be counted.
fn counted_words(val: &Val) -> Vec<[ir::Value; 2]> {
    match val {
        Val::Boxed { head, data, is_counted: true, .. } => vec![[*head, *data]],
        Val::Tuple(items) | Val::Row(_, items) => items.iter().flat_map(counted_words).collect(),
        Val::Callback(callback) => callback.curried.iter().flat_map(counted_words).collect(),
        _ => Vec::new(),
    }
}

impl Compiler<'_, '_> {
    pub fn is_counted(&mut self, head: ir::Value) -> Cond {
        if self.known(head).is_some_and(|head| head as u64 & COUNTED == 0) {
            return Cond::Known(false);
        }
        let flag = self.b.ins().band_imm_u(head, COUNTED as i64);
        self.compare_with(IntCC::NotEqual, flag, 0)
    }

    pub fn holders(&mut self, data: ir::Value) -> ir::Value {
        self.b.ins().load(I64, MEMORY, data, -(COUNT_OFFSET as i32))
    }

    /// Does `body` if the value is counted. It must not fail.
    fn if_counted(&mut self, head: ir::Value, body: impl FnOnce(&mut Self)) {
        let Cond::Runtime(is_counted) = self.is_counted(head) else { return };
        let (yes, after) = (self.b.create_block(), self.b.create_block());
        self.b.ins().brif(is_counted, yes, &[], after, &[]);
        self.inherit_coldness(yes);
        self.inherit_coldness(after);
        self.b.switch_to_block(yes);
        body(self);
        self.b.ins().jump(after, &[]);
        self.b.switch_to_block(after);
    }

    fn add_holders(&mut self, data: ir::Value, change: i64) -> ir::Value {
        let count = self.holders(data);
        let count = self.b.ins().iadd_imm_s(count, change);
        self.b.ins().store(MEMORY, count, data, -(COUNT_OFFSET as i32));
        count
    }

    fn change_count(&mut self, val: &Val, change: i64) {
        counted_words(val)
            .into_iter()
            .for_each(|[head, data]| self.if_counted(head, |this| _ = this.add_holders(data, change)));
    }

    pub fn retain(&mut self, val: &Val) {
        self.change_count(val, 1);
    }

    fn release_counted(&mut self, [head, data]: [ir::Value; 2]) {
        let (count, last, after) = (self.add_holders(data, -1), self.b.create_block(), self.b.create_block());
        self.b.ins().brif(count, after, &[], last, &[]);
        self.b.set_cold_block(last);
        self.inherit_coldness(after);
        self.b.switch_to_block(last);
        self.call_unchecked(helper!(release_contents), &[head, data]);
        self.b.ins().jump(after, &[]);
        self.b.switch_to_block(after);
    }

    /// Every temporary that is still needed must be held.
    pub fn release(&mut self, words: [ir::Value; 2]) {
        self.if_counted(words[0], |this| this.release_counted(words));
    }

    /// Releases what a slot holds, and leaves `()` there if it was counted.
    pub fn empty_slot(&mut self, address: ir::Value) {
        let words = [self.load(address, 0), self.load(address, 8)];
        self.if_counted(words[0], |this| {
            let unit = this.int(0);
            this.store(address, 0, &[unit, unit]);
            this.release_counted(words);
        });
    }

    fn release_holder(&mut self, holder: &Holder) {
        match holder {
            Holder::Values(values) => {
                for (head, data) in values {
                    let head = self.b.use_var(*head);
                    self.release([head, *data]);
                }
            }
            Holder::Slot(address) => self.empty_slot(*address),
        }
    }

    /// Adds something that is already counted to what the innermost scope releases, and gives its position.
    pub fn add_holder(&mut self, holder: Holder) -> usize {
        let handlers = (self.tries > 0).then(|| {
            let own = self.new_handler();
            (own, std::mem::replace(&mut self.handler, own))
        });
        self.held.push(Holding { holder, handlers });
        self.held.len() - 1
    }

    /// Counts the innermost scope as a holder of `val`. `None` if that needs no code.
    pub fn hold(&mut self, val: &Val) -> Option<usize> {
        let words = Some(counted_words(val)).filter(|words| !words.is_empty())?;
        self.retain(val);
        let in_register = |[head, data]: [ir::Value; 2]| {
            let register = self.b.declare_var(I64);
            self.b.def_var(register, head);
            (register, data)
        };
        let holder = Holder::Values(words.into_iter().map(in_register).collect());
        Some(self.add_holder(holder))
    }

    /// Releases one holder early, on this path.
    pub fn end_hold(&mut self, position: usize) {
        let holder = self.held[position].holder.clone();
        self.release_holder(&holder);
        if let Holder::Values(values) = holder {
            let cleared = self.int(0);
            values.iter().for_each(|(head, _)| self.b.def_var(*head, cleared));
        }
    }

    /// Ends the holds on temporaries at these positions, on every path. They are released, or else handed over as they are.
    pub fn end_temporaries(&mut self, positions: impl IntoIterator<Item = usize>, is_release: bool) {
        for position in positions {
            match std::mem::replace(&mut self.held[position].holder, Holder::Values(Vec::new())) {
                Holder::Values(values) if !is_release => {
                    for (head, data) in values {
                        let head = self.b.use_var(head);
                        self.if_counted(head, |this| _ = this.add_holders(data, -1));
                    }
                }
                holder => self.release_holder(&holder),
            }
        }
    }

    /// Releases the holders from `first` on, for a path that leaves their scopes with `result`.
    pub fn release_from(&mut self, first: usize, result: &Val) {
        let is_needed = |holder: &Holder| !matches!(holder, Holder::Values(values) if values.is_empty());
        let holders: Vec<_> = self.held[first..].iter().map(|held| held.holder.clone()).filter(is_needed).collect();
        // A closure that is not built still reads the variables that it captures.
        if !holders.is_empty() && !result.has_callback() {
            self.retain(result);
            holders.iter().rev().for_each(|holder| self.release_holder(holder));
            self.change_count(result, -1);
        }
    }

    /// Releases at its end whatever `body` holds.
    pub fn holding(&mut self, body: impl FnOnce(&mut Self) -> Emit) -> Emit {
        let first = self.held.len();
        let result = body(self);
        result.iter().for_each(|result| self.release_from(first, result));
        for Holding { holder, handlers } in self.held.split_off(first).into_iter().rev() {
            if let Some((own, next)) = handlers {
                self.handler = next;
                self.cleanups.push((own, holder, next));
            }
        }
        result
    }

    /// Fills the handlers that release what is held when an error is on its way to a `catch`.
    pub fn emit_cleanups(&mut self) {
        for (own, holder, next) in std::mem::take(&mut self.cleanups) {
            self.b.switch_to_block(own);
            let trail = self.b.block_params(own)[0];
            self.release_holder(&holder);
            self.b.ins().jump(next, &[trail.into()]);
        }
    }

    /// Whether running it could change or end a variable.
    pub fn may_write(&self, expr: &Expr) -> bool {
        let is_harmless = match &expr.kind {
            Kind::Call(call) => {
                (only_reads(call.name) || *call.name == *super::operations::LASTING)
                    && !family(call.name).takes_closures()
                    && call.variable.is_none()
                    && !call.name.is_method()
                    && self.functions().named(call.name).is_empty()
            }
            Kind::Assign { .. } | Kind::Let { .. } | Kind::For { .. } => false,
            Kind::Binary(_, left, _) => left.as_var().is_none_or(|var| !var.is_last_use),
            _ => true,
        };
        !is_harmless || expr.parts().into_iter().any(|part| self.may_write(part))
    }

    /// Evaluates each in turn. Those that the others might change are held, and so are those that may be new.
    pub fn operands(&mut self, exprs: &[Expr]) -> Emit<Vec<Val>> {
        let last_writer = exprs.iter().rposition(|expr| self.may_write(expr)).unwrap_or(0);
        let operand = |(position, expr): (usize, &Expr)| {
            let val = self.expr(expr)?;
            if position < last_writer || matches!(expr.kind, Kind::Call(_) | Kind::Block(_)) {
                self.hold(&val);
            }
            Ok(val)
        };
        exprs.iter().enumerate().map(operand).collect()
    }

    /// Makes `vals` ready for something that keeps them: ends the variables among `exprs` that are not used again,
    /// and the holds from `first` on.
    pub fn pass_on(&mut self, first: usize, exprs: &[Expr], vals: &[Val]) {
        let ending: Vec<_> = exprs
            .iter()
            .filter_map(Expr::as_var)
            .filter(|var| var.is_last_use)
            .filter_map(|var| self.lookup(var))
            .collect();
        if ending.iter().any(|variable| self.may_be_counted(*variable)) {
            vals.iter().for_each(|val| _ = self.hold(val));
            ending.into_iter().for_each(|variable| self.end_variable(variable));
        }
        self.end_temporaries(first..self.held.len(), false);
    }

    /// The same value with a holder for ever, so that it needs no counting from here on.
    pub fn for_good(&mut self, val: Val) -> Val {
        self.retain(&val);
        val.uncounted()
    }
}

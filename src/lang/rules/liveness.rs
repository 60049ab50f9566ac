//! Finds the last use of each variable, so that `a = add(a, x)` can give `add` the only hold on the array.
//!
//! It walks a function backwards with the set of variables that may still be read. Only a use that hands the value on
//! is marked: an argument, the right side of `let` or `=`, and the left of `+`. The variable ends once all the
//! operands are evaluated.

use super::changes::could_change;
use crate::lang::library::{MOVE, family};
use crate::lang::runtime::compare;
use crate::lang::syntax::tree::{BinaryOp, Call, Expr, Key, Kind, Location, Pattern, Style, Var};

/// By slot, and then by capture.
type Live = Vec<bool>;

struct Liveness {
    slots: usize,
    /// What is live wherever an error may come: what must not be moved, and what an enclosing `catch` may read.
    pinned: Live,
    at_return: Live,
    /// What is live after a turn of the innermost loop, or after the loop.
    in_loop: Live,
}

pub(super) fn mark_last_uses(body: &mut Expr, slots: usize, movable: &[bool]) {
    let at_return: Live = (0..movable.len()).map(|at| at >= slots).collect();
    let pinned = movable.iter().map(|is_movable| !is_movable).collect();
    Liveness { slots, pinned, at_return: at_return.clone(), in_loop: at_return.clone() }.expr(body, &mut { at_return });
}

fn merge(live: &mut Live, other: &Live) {
    live.iter_mut().zip(other).for_each(|(a, b)| *a |= b);
}

fn kill(pattern: &Pattern, live: &mut Live) {
    pattern.each_variable(&mut |_, slot| slot.into_iter().for_each(|slot| live[slot as usize] = false));
}

/// Whether two paths are spelled alike, with only variables and literals for indexes.
fn is_same_place(a: &Expr, b: &Expr) -> bool {
    match (&a.kind, &b.kind) {
        (Kind::Var(a), Kind::Var(b)) => (a.name, a.location) == (b.name, b.location),
        (Kind::Const(a), Kind::Const(b)) => compare::identical(a.get(), b.get()),
        (Kind::Access(a), Kind::Access(b)) if !b.optional && is_same_place(&a.base, &b.base) => {
            match (&a.key, &b.key) {
                (Key::Field(a), Key::Field(b)) => a == b,
                (Key::Index(a), Key::Index(b)) => is_same_place(a, b),
                _ => false,
            }
        }
        _ => false,
    }
}

/// Makes `t.left = insert(t.left, x)` take the item out of its place, if no other argument could miss it. No closure
/// or handler may see the target's variables.
fn move_into_call(target: &Expr, value: &mut Expr) {
    let (Kind::Call(call), Some(root)) = (&mut value.kind, target.place_root()) else { return };
    let Some(at) = call.args.iter().position(|arg| is_same_place(target, arg)) else { return };
    let interferes =
        |expr: &Expr| could_change(expr).is_some() || expr.own_variables().iter().any(|var| var.name == root.name);
    let is_alone = call.args.iter().enumerate().all(|(other, arg)| other == at || !arg.any(interferes));
    if is_alone && call.style == Style::Function && family(call.name).is_empty() {
        let (site, item) = (call.args[at].site, std::mem::take(&mut call.args[at]));
        call.args[at] = Expr { kind: Kind::Call(Box::new(Call::new(MOVE.into(), vec![item], Style::Method))), site };
    }
}

impl Liveness {
    fn index(&self, var: &Var) -> Option<usize> {
        match var.location {
            Location::Slot(slot) => Some(slot as usize),
            Location::Capture(at) => Some(self.slots + at as usize),
            _ => None,
        }
    }

    fn read<'v>(&self, vars: impl IntoIterator<Item = &'v Var>, live: &mut Live) {
        vars.into_iter().filter_map(|var| self.index(var)).for_each(|at| live[at] = true);
    }

    /// `operands` go to something that keeps the first `kept` of them.
    fn operands(&mut self, mut operands: Vec<&mut Expr>, kept: usize, live: &mut Live) {
        for operand in operands.iter_mut().take(kept) {
            if let Kind::Var(var) = &mut operand.kind {
                var.is_last_use = self.index(var).is_some_and(|at| !live[at] && !self.pinned[at]);
            }
        }
        // A place is read last.
        self.read(operands.iter().filter_map(|operand| operand.place_root()), live);
        operands.into_iter().rev().for_each(|operand| self.expr(operand, live));
    }

    /// Code that may be passed over.
    fn optional(&mut self, expr: &mut Expr, after: &Live, live: &mut Live) {
        let mut before = after.clone();
        self.expr(expr, &mut before);
        merge(live, &before);
    }

    fn expr(&mut self, expr: &mut Expr, live: &mut Live) {
        self.read(&expr.own_variables(), live);
        if matches!(expr.kind, Kind::While { .. } | Kind::DoWhile { .. } | Kind::For { .. }) {
            return self.repeated(expr, live);
        }
        match &mut expr.kind {
            Kind::Block(statements) => statements.iter_mut().rev().for_each(|statement| self.expr(statement, live)),
            Kind::Let { pattern, value, .. } => {
                kill(pattern, live);
                self.operands(vec![value], 1, live);
            }
            Kind::Assign { target, op: None, value } if let Some(var) = target.as_var() => {
                self.index(var).into_iter().for_each(|at| live[at] = false);
                self.operands(vec![value], 1, live);
            }
            Kind::Assign { target, op, value } => {
                let is_own = |var: &Var| self.index(var).is_some_and(|at| !self.pinned[at]);
                if op.is_none()
                    && target.place_root().is_some_and(|root| !root.is_const)
                    && target.outer_variables().iter().all(is_own)
                {
                    move_into_call(target, value);
                }
                self.expr(target, live);
                self.expr(value, live);
            }
            Kind::Call(call) => {
                // A method's receiver may be changed where it is, and so is not given away.
                let receiver = call.args.first().and_then(Expr::place_root).filter(|_| call.is_method());
                self.read(receiver, live);
                self.operands(call.args.iter_mut().collect(), usize::MAX, live);
            }
            Kind::Binary(BinaryOp::Add, left, right) => self.operands(vec![left, right], 1, live),
            Kind::Logic(_, left, right) => {
                self.optional(right, &live.clone(), live);
                self.expr(left, live);
            }
            Kind::If { test, then, otherwise } => {
                let after = live.clone();
                self.expr(then, live);
                self.optional(otherwise, &after, live);
                self.expr(test, live);
            }
            Kind::Switch { subject, arms } => {
                let after = live.clone();
                arms.iter_mut().for_each(|arm| self.optional(&mut arm.body, &after, live));
                // Guards are not tried in the order written, so none has a last use.
                arms.iter()
                    .filter_map(|arm| arm.guard.as_ref())
                    .for_each(|guard| self.read(&guard.outer_variables(), live));
                self.expr(subject, live);
            }
            Kind::Try { body, handler, .. } => {
                let (mut on_error, outer) = (live.clone(), self.pinned.clone());
                self.expr(handler, &mut on_error);
                merge(&mut self.pinned, &on_error);
                self.expr(body, live);
                merge(live, &on_error);
                self.pinned = outer;
            }
            kind => {
                match kind {
                    Kind::Return(_) => live.clone_from(&self.at_return),
                    Kind::Break(_) | Kind::Continue => live.clone_from(&self.in_loop),
                    _ => {}
                }
                self.operands(expr.parts_mut(), 0, live);
            }
        }
    }

    /// All that a loop uses from outside is taken to be live between its turns.
    fn repeated(&mut self, expr: &mut Expr, live: &mut Live) {
        self.read(&expr.outer_variables(), live);
        let outer = std::mem::replace(&mut self.in_loop, live.clone());
        expr.parts_mut().into_iter().for_each(|part| self.expr(part, &mut live.clone()));
        self.in_loop = outer;
    }
}

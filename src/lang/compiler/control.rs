//! Expressions in general, and the statements that choose between paths.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;

use super::builder::{Compiler, Cond, Join, helper, reached};
use super::closures::Target;
use super::kernel::FAILED;
use super::val::Val;
use super::{Emit, Stop};
use crate::lang::syntax::tree::{Arm, BinaryOp, Case, Expr, Keys, Kind, LogicOp, Pattern};
use crate::value::{RangeKind, Tag};

/// A literal with more values than this is built at once.
const MAX_UNBUILT: usize = 48;
/// The same for one that holds a closure, whose calls can be inlined only while it is not built.
const MAX_WITH_CLOSURES: usize = 512;

impl Compiler<'_, '_> {
    /// Compiles `body` as if it stood at the site of `expr`.
    pub fn at<T>(&mut self, site: crate::lang::Site, body: impl FnOnce(&mut Self) -> Emit<T>) -> Emit<T> {
        let outer = std::mem::replace(&mut self.site, site);
        let result = body(self);
        self.site = outer;
        result
    }

    pub fn expr(&mut self, expr: &Expr) -> Emit {
        self.check_size()?;
        self.at(expr.site, |this| match &expr.kind {
            // Its variables last beyond it.
            Kind::Let { .. } => this.kind(expr),
            Kind::Call(_) if this.may_recurse && this.loops.is_empty() => {
                this.collecting(|this| this.holding(|this| this.kind(expr)))
            }
            _ => this.holding(|this| this.kind(expr)),
        })
    }

    /// The value of an expression that is about to be kept.
    pub fn kept(&mut self, expr: &Expr) -> Emit {
        let (first, val) = (self.held.len(), self.expr(expr)?);
        self.pass_on(first, std::slice::from_ref(expr), std::slice::from_ref(&val));
        Ok(val)
    }

    fn kind(&mut self, expr: &Expr) -> Emit {
        match &expr.kind {
            Kind::Const(value) => Ok(self.literal(value.get())),
            Kind::Var(_) | Kind::Access(_) => self.read(expr),
            Kind::Array(items) => self.operands(items).and_then(|items| self.bounded(Val::Tuple(items))),
            Kind::Map(Keys(shape), values) => {
                self.operands(values).and_then(|values| self.bounded(Val::Row(shape, values)))
            }
            Kind::Template(parts) => {
                let parts = self.operands(parts)?;
                self.text_from(helper!(template), &parts)
            }
            Kind::Lambda(function) => {
                let captured = function
                    .captures
                    .iter()
                    .filter_map(|capture| Some((capture.variable.name, self.lookup(&capture.variable)?)));
                Ok(Val::callback(Target::Lambda(function.clone(), captured.collect())))
            }
            Kind::Unary(op, operand) => {
                let operand = self.expr(operand)?;
                self.unary(*op, &operand)
            }
            Kind::Binary(op, left, right) => self.binary_expr(*op, left, right),
            Kind::Logic(op, left, right) => self.logic(*op, left, right),
            Kind::Call(call) => self.call_expr(call),
            Kind::Block(statements) => {
                self.scoped(|this| statements.iter().try_fold(Val::Unit, |_, statement| this.expr(statement)))
            }
            Kind::Let { pattern, value, is_const } => {
                let val = self.kept(value)?;
                self.bind(&[pattern], vec![val], *is_const).map(|()| Val::Unit)
            }
            Kind::Assign { target, op, value } => self.assignment(target, *op, value).map(|()| Val::Unit),
            Kind::If { test, then, otherwise } => {
                let cond = self.test(test)?;
                self.decide(cond, |this| this.expr(then), |this| this.expr(otherwise))
            }
            Kind::Switch { subject, arms } => self.switch(subject, arms),
            Kind::While { test, body } => self.while_loop(test, body),
            Kind::DoWhile { body, test } => self.do_loop(body, test),
            Kind::For { item, counter, over, body } => self.for_loop(item, counter, over, body),
            Kind::Break(value) => self.expr(value).and_then(|val| self.leave_loop(val)),
            Kind::Continue => self.continue_loop(),
            Kind::Return(value) => self.expr(value).and_then(|val| self.leave_function(val)),
            Kind::Throw(value) => self.expr(value).and_then(|val| self.fail_with(helper!(throw), &[], &[&val])),
            Kind::Try { body, error, handler } => self.attempt(body, error, handler),
            Kind::Rethrow => self.refuse("it throws a caught error again"),
            Kind::Import { .. } => self.refuse("it imports a file"),
        }
    }

    /// Keeps what is not built yet small, since each use of it repeats its parts.
    fn bounded(&mut self, val: Val) -> Emit {
        if val.weight() > if val.is_abstract() { MAX_WITH_CLOSURES } else { MAX_UNBUILT } {
            self.built(&val)
        } else {
            Ok(val)
        }
    }

    pub fn test(&mut self, test: &Expr) -> Emit<Cond> {
        let val = self.expr(test)?;
        self.at(test.site, |this| this.verdict(&val, |this| this.fail_with(helper!(not_a_condition), &[], &[&val])))
    }

    fn logic(&mut self, op: LogicOp, left: &Expr, right: &Expr) -> Emit {
        if op == LogicOp::Coalesce {
            let left = self.expr(left)?;
            let is_missing = self.has_tag(&left, Tag::Unit);
            return self.decide(is_missing, |this| this.expr(right), |_| Ok(left.clone()));
        }
        let left = self.test(left)?;
        let goes_on = if op == LogicOp::And { left } else { self.not(left) };
        self.decide(
            goes_on,
            |this| this.test(right).map(|right| this.truth(right)),
            |this| Ok(this.truth(Cond::Known(op == LogicOp::Or))),
        )
    }

    fn attempt(&mut self, body: &Expr, error: &Pattern, handler: &Expr) -> Emit {
        let mut join = Join::default();
        self.tries += 1;
        let (result, caught, trail) = self.handling(|this| this.expr(body));
        self.tries -= 1;
        self.arrive(&mut join, result)?;
        self.b.switch_to_block(caught);
        let is_wanted = self.int(!matches!(error, Pattern::Ignore));
        let [head, data] = self.call_unchecked(helper!(catch), &[trail, is_wanted]);
        self.allocations += 1;
        let is_caught = self.compare_with(IntCC::NotEqual, head, FAILED as i64);
        self.unless(is_caught, |this| {
            this.b.ins().jump(this.handler, &[trail.into()]);
            Err(Stop::Diverged)
        })?;
        let result = self.scoped(|this| {
            this.bind(&[error], vec![Val::Boxed { head, data, tag: None, is_counted: false }], false)?;
            this.expr(handler)
        });
        self.arrive(&mut join, result)?;
        self.meet(join)
    }

    fn switch(&mut self, subject: &Expr, arms: &[Arm]) -> Emit {
        let subject = self.expr(subject)?;
        let subject = self.built(&subject)?;
        if arms.iter().filter_map(|arm| arm.guard.as_ref()).any(|guard| self.may_write(guard)) {
            self.hold(&subject);
        }
        let mut entries: Vec<Join> = arms.iter().map(|_| Join::default()).collect();
        let mut join = Join::default();
        let unmatched = self.find_arm(&subject, arms, &mut entries).map(|()| Val::Unit);
        self.arrive(&mut join, unmatched)?;
        for (arm, entry) in arms.iter().zip(entries) {
            let result = self.meet(entry).and_then(|_| self.expr(&arm.body));
            self.arrive(&mut join, result)?;
        }
        self.meet(join)
    }

    /// Tries the arms with an equal value, then those with a range, then `_`. It goes on if none is taken.
    fn find_arm(&mut self, subject: &Val, arms: &[Arm], entries: &mut [Join]) -> Emit<()> {
        for wants_ranges in [false, true] {
            for (arm, entry) in arms.iter().zip(&mut *entries) {
                for case in arm.cases.iter().filter(|case| matches!(case, Case::Within(_)) == wants_ranges) {
                    let matches = self.matches(subject, case)?;
                    let matches = self.verdict(&matches, Self::fail)?;
                    let take = |this: &mut Self| this.arrive(entry, Ok(Val::Unit)).and(Err(Stop::Diverged));
                    let guarded = |this: &mut Self| {
                        let passes = arm.guard.as_ref().map_or(Ok(Cond::Known(true)), |guard| this.test(guard))?;
                        this.decide(passes, take, |_| Ok(Val::Unit))
                    };
                    self.decide(matches, guarded, |_| Ok(Val::Unit))?;
                }
            }
        }
        match arms.iter().zip(entries).find(|(arm, _)| arm.cases.is_empty()) {
            Some((_, entry)) => reached(self.arrive(entry, Ok(Val::Unit))).and(Err(Stop::Diverged)),
            None => Ok(()),
        }
    }

    fn matches(&mut self, subject: &Val, case: &Case) -> Emit {
        let no = |this: &mut Self| Ok(this.truth(Cond::Known(false)));
        let elsewhere = |this: &mut Self| {
            let case = this.constant(case.clone());
            let matches = this.call_with(helper!(matches), &[case], &[subject])?;
            Ok(this.narrowed(&matches, Some(Tag::Bool)))
        };
        match case {
            Case::Equals(value) => {
                let (tag, wanted) = (value.get().tag(), self.literal(value.get()));
                let has_tag = self.has_tag(subject, tag);
                let equals = |this: &mut Self| match (tag, this.narrowed(subject, Some(tag))) {
                    (Tag::Float | Tag::Array | Tag::Map, _) => elsewhere(this),
                    (_, subject) => this.binary(BinaryOp::Equal, &subject, &wanted),
                };
                self.choose(has_tag, equals, no)
            }
            Case::Within(range) => {
                let is_int = self.has_tag(subject, Tag::Int);
                let of_int = |this: &mut Self| {
                    let (n, start, end) = (this.payload(subject)?, this.int(range.start), this.int(range.end));
                    Ok(this.is_within(n, start, end, range.kind == RangeKind::Inclusive))
                };
                self.choose(is_int, of_int, elsewhere)
            }
        }
    }
}

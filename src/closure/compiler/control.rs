//! Expressions in general, and the statements that choose between paths.

use std::rc::Rc;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};

use super::builder::{Compiler, Cond, Join, helper, reached};
use super::calls::{Callback, Target};
use super::val::Val;
use super::{Emit, Stop};
use crate::lang::tree::{Arm, BinaryOp, Expr, Kind, LogicOp, Name, Pattern};
use crate::value::{Arena, Owned, Shape, Tag, Value};

/// A literal with more values than this is built at once.
const MAX_UNBUILT: usize = 48;
/// The same for one that holds a closure, where building means that the compiler gives up.
const MAX_WITH_CLOSURES: usize = 512;

/// The value of a literal whose items are all constants.
fn constant<'a>(arena: &'a Arena, expr: &'a Expr) -> Option<Value<'a>> {
    match &expr.kind {
        Kind::Const(value) => Some(value.get()),
        Kind::Array(items) => {
            Some(arena.array(&items.iter().map(|item| constant(arena, item)).collect::<Option<Vec<_>>>()?))
        }
        Kind::Map(fields) => {
            let entries = fields.iter().map(|(name, value)| Some((Value::str(name), constant(arena, value)?)));
            Some(arena.map(&entries.collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}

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
        self.at(expr.site, |this| this.kind(expr))
    }

    pub fn exprs(&mut self, exprs: &[Expr]) -> Emit<Vec<Val>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn kind(&mut self, expr: &Expr) -> Emit {
        match &expr.kind {
            Kind::Const(value) => Ok(self.literal(value)),
            Kind::Var(_) | Kind::Access(_) => self.read(expr),
            Kind::Array(_) | Kind::Map(_) if let Some(value) = constant(&Arena::new(), expr).map(Owned::new) => {
                Ok(Val::Const(value))
            }
            Kind::Array(items) => {
                let items = self.exprs(items)?;
                self.bounded(Val::Tuple(items))
            }
            Kind::Map(fields) => self.row(fields),
            Kind::Template(parts) => {
                let parts = self.exprs(parts)?;
                self.text_from(helper!(template), &parts)
            }
            Kind::Lambda(function) => {
                let scope = self.scope.iter().filter(|(name, _)| &**name != "this").cloned().collect();
                Ok(Val::Callback(Rc::new(Callback {
                    target: Target::Lambda(function.clone(), scope),
                    curried: Vec::new(),
                })))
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
            Kind::Let { name, value, is_const } => {
                let val = self.expr(value)?;
                if *is_const {
                    self.declare_constant(name, val);
                } else {
                    self.declare(name, val)?;
                }
                Ok(Val::Unit)
            }
            Kind::Assign { target, op, value } => self.assignment(target, *op, value).map(|()| Val::Unit),
            Kind::If { test, then, otherwise } => {
                let cond = self.test(test)?;
                self.decide(cond, |this| this.expr(then), |this| this.expr(otherwise))
            }
            Kind::Switch { subject, arms } => self.switch(subject, arms),
            Kind::While { test, body } => self.while_loop(test, body),
            Kind::DoWhile { body, test } => self.do_loop(body, test),
            Kind::For { item, counter, over, body } => self.for_loop(item, counter.as_ref(), over, body),
            Kind::Break(value) => self.expr(value).and_then(|val| self.leave_loop(val)),
            Kind::Continue => self.continue_loop(),
            Kind::Return(value) => self.expr(value).and_then(|val| self.leave_function(val)),
            Kind::Throw(value) => self.expr(value).and_then(|val| self.fail_with(helper!(throw), &[], &[&val])),
            Kind::Try { body, error, handler } => self.attempt(body, error.as_ref(), handler),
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

    fn row(&mut self, fields: &[(Name, Expr)]) -> Emit {
        let mut values = fields.iter().map(|(name, value)| Ok((name, self.expr(value)?))).collect::<Emit<Vec<_>>>()?;
        values.sort_by_key(|(name, _)| *name);
        let (names, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        self.bounded(Val::Row(Shape::shared(&names), values))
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

    fn attempt(&mut self, body: &Expr, error: Option<&Name>, handler: &Expr) -> Emit {
        let rethrows = |expr: &Expr| matches!(&expr.kind, Kind::Throw(value) if matches!(&value.kind, Kind::Const(c) if c.get().is_unit()));
        if handler.any(rethrows) {
            return self.refuse("it throws a caught error again");
        }
        let mut join = Join::default();
        let (result, caught, trail) = self.handling(|this| this.expr(body));
        self.arrive(&mut join, result)?;
        self.b.switch_to_block(caught);
        let [head, data] = self.call_unchecked(helper!(catch), &[]);
        self.allocations += 1;
        let is_caught = self.compare_with(IntCC::NotEqual, head, crate::closure::native::FAILED as i64);
        self.unless(is_caught, |this| {
            this.b.ins().jump(this.handler, &[trail.into()]);
            Err(Stop::Diverged)
        })?;
        let result = self.scoped(|this| {
            error.map(|name| this.declare(name, Val::Boxed { head, data, tag: None })).transpose()?;
            this.expr(handler)
        });
        self.arrive(&mut join, result)?;
        self.meet(join)
    }

    fn switch(&mut self, subject: &Expr, arms: &[Arm]) -> Emit {
        let subject = self.expr(subject)?;
        let subject = self.built(&subject)?;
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
                for pattern in
                    arm.patterns.iter().filter(|pattern| matches!(pattern, Pattern::Between { .. }) == wants_ranges)
                {
                    let matches = self.matches(subject, pattern)?;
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
        match arms.iter().zip(entries).find(|(arm, _)| arm.patterns.is_empty()) {
            Some((_, entry)) => reached(self.arrive(entry, Ok(Val::Unit))).and(Err(Stop::Diverged)),
            None => Ok(()),
        }
    }

    fn matches(&mut self, subject: &Val, pattern: &Pattern) -> Emit {
        let no = |this: &mut Self| Ok(this.truth(Cond::Known(false)));
        match pattern {
            Pattern::Equals(value) => {
                let (tag, wanted) = (value.get().tag(), self.literal(value));
                let has_tag = self.has_tag(subject, tag);
                let equals = |this: &mut Self| match (tag, this.narrowed(subject, Some(tag))) {
                    (Tag::Float | Tag::Array | Tag::Map, subject) => {
                        this.call_with(helper!(identical), &[], &[&subject, &wanted])
                    }
                    (_, subject) => this.binary(BinaryOp::Equal, &subject, &wanted),
                };
                self.choose(has_tag, equals, no)
            }
            &Pattern::Between { start, end, inclusive } => {
                let is_number = self.is_number(subject);
                let is_int = self.has_tag(subject, Tag::Int);
                let as_int = |this: &mut Self| {
                    let n = this.payload(subject)?;
                    let below = if inclusive { IntCC::SignedLessThanOrEqual } else { IntCC::SignedLessThan };
                    let (low, high) = (
                        this.compare_with(IntCC::SignedGreaterThanOrEqual, n, start),
                        this.compare_with(below, n, end),
                    );
                    let within = this.both(low, high);
                    Ok(this.truth(within))
                };
                let as_float = |this: &mut Self| {
                    let x = this.as_float(subject);
                    let [start, end] = [start, end].map(|bound| this.b.ins().f64const(bound as f64));
                    let below = if inclusive { FloatCC::LessThanOrEqual } else { FloatCC::LessThan };
                    let (low, high) =
                        (this.b.ins().fcmp(FloatCC::GreaterThanOrEqual, x, start), this.b.ins().fcmp(below, x, end));
                    Ok(Val::Bool(this.b.ins().band(low, high)))
                };
                self.choose(is_int, as_int, |this| this.choose(is_number, as_float, no))
            }
        }
    }
}

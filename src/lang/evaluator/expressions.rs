//! Each kind of expression, but for calls and loops.

use std::sync::Arc;

use smallvec::SmallVec;

use super::holding::{Held, Operands, outliving};
use super::variables::{discard, not_found};
use super::{Exit, Flow, Frame, function_value};
use crate::lang::library::{caught, not_a_bool};
use crate::lang::runtime::access::{self, Link};
use crate::lang::runtime::{compare, operators};
use crate::lang::syntax::tree::{Access, Arm, BinaryOp, Case, Expr, Function, Key, Keys, Kind, LogicOp, Pattern, Var};
use crate::lang::{ErrorKind, ScriptError, Site};
use crate::value::Value;

/// The keys that lead from a variable to a place within it.
#[derive(Default)]
pub(super) struct Path<'a> {
    pub keys: Operands<'a>,
    pub links: SmallVec<[Link; 2]>,
}

/// Places the error of a result, unless it has a place.
#[inline(always)]
pub(super) fn at<T, E: Into<ScriptError>>(site: Site, result: Result<T, E>) -> Result<T, Exit> {
    result.map_err(|error| Exit::Error(error.into().at(site)))
}

impl<'a> Frame<'a, '_> {
    #[inline(always)]
    pub(super) fn expr(&mut self, expr: &Expr) -> Flow<'a> {
        match &expr.kind {
            Kind::Const(value) => Ok(value.get()),
            Kind::Var(var) => match self.home(var) {
                Some(home) => Ok(home.get()),
                None => at(expr.site, self.function_named(var)),
            },
            _ => self.compound(expr),
        }
    }

    fn compound(&mut self, expr: &Expr) -> Flow<'a> {
        let site = expr.site;
        match &expr.kind {
            Kind::Const(_) | Kind::Var(_) => self.expr(expr),
            Kind::Binary(op, left, right) => self.binary(*op, left, right, site),
            Kind::Logic(op, left, right) => self.logic(*op, left, right),
            Kind::Access(access) => self.read(access, expr),
            Kind::Call(call) => self.call(call, site),
            Kind::Block(statements) => self.block(statements),
            Kind::Let { pattern, value, is_const } => self.declare(pattern, value, *is_const),
            Kind::Assign { target, op, value } => self.assign(target, *op, value, site),
            Kind::If { test, then, otherwise } => {
                let chosen = if self.test(test)? { then } else { otherwise };
                self.expr(chosen)
            }
            Kind::While { .. } | Kind::DoWhile { .. } | Kind::For { .. } => self.repeat(expr),
            Kind::Continue => Err(Exit::Continue),
            _ => self.less_common(expr),
        }
    }

    #[inline(never)]
    fn less_common(&mut self, expr: &Expr) -> Flow<'a> {
        let (arena, site) = (self.caller.arena, expr.site);
        match &expr.kind {
            Kind::Array(items) => self.operands(items).map(|items| outliving(arena.holding(&items), items)),
            Kind::Map(keys, values) => self.row(*keys, values),
            Kind::Template(parts) => {
                self.operands(parts).and_then(|parts| at(site, operators::template(arena, &parts)))
            }
            Kind::Lambda(function) => self.closure(function),
            Kind::Unary(op, operand) => {
                self.expr(operand).and_then(|operand| at(site, operators::unary(arena, *op, operand)))
            }
            Kind::Switch { subject, arms } => self.switch(subject, arms),
            Kind::Break(value) | Kind::Return(value) => {
                self.leaving_with = Some(Held::new(self.expr(value)?));
                Err(if matches!(expr.kind, Kind::Break(_)) { Exit::Break } else { Exit::Return })
            }
            Kind::Throw(value) => Err(ScriptError::thrown(self.expr(value)?).at(site).into()),
            Kind::Try { body, error, handler } => self.attempt(body, error, handler),
            Kind::Import { path, alias } => {
                let path_value = self.expr(path)?;
                at(path.site, super::modules::import(&self.caller.at(site), path_value, *alias)).map(|()| Value::UNIT)
            }
            // Its handler knows what to throw.
            Kind::Rethrow => Err(ScriptError::of(ErrorKind::Rethrown, "").into()),
            _ => self.compound(expr),
        }
    }

    #[cold]
    fn function_named(&self, var: &Var) -> Result<Value<'a>, ScriptError> {
        let is_function = self.caller.program.environment().functions.is_value(var.name);
        if is_function { Ok(function_value(self.caller.arena, var.name)) } else { Err(not_found(var)) }
    }

    #[inline]
    pub(super) fn operands(&mut self, exprs: &[Expr]) -> Flow<'a, Operands<'a>> {
        let mut values = Operands::default();
        for expr in exprs {
            values.push(self.expr(expr)?);
        }
        Ok(values)
    }

    #[inline]
    pub(super) fn test(&mut self, test: &Expr) -> Flow<'a, bool> {
        let value = self.expr(test)?;
        at(test.site, value.as_bool().ok_or_else(|| not_a_bool(value)))
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr, site: Site) -> Flow<'a> {
        let a = Held::new(self.expr(left)?);
        let b = self.expr(right)?;
        if op.is_comparison() {
            return at(site, compare::apply(op, a.get(), b)).map(Value::bool);
        }
        if let Some(number) = operators::arithmetic(op, a.get(), b) {
            return Ok(number);
        }
        let b = Held::new(b);
        self.end_last_uses(std::slice::from_ref(left));
        let sum = at(site, operators::binary(self.caller.arena, op, a.hand_over(), b.get()))?;
        Ok(outliving(sum, b))
    }

    fn logic(&mut self, op: LogicOp, left: &Expr, right: &Expr) -> Flow<'a> {
        match op {
            LogicOp::And => Ok(Value::bool(self.test(left)? && self.test(right)?)),
            LogicOp::Or => Ok(Value::bool(self.test(left)? || self.test(right)?)),
            LogicOp::Coalesce => {
                self.expr(left).and_then(|value| if value.is_unit() { self.expr(right) } else { Ok(value) })
            }
        }
    }

    fn block(&mut self, statements: &[Expr]) -> Flow<'a> {
        let Some((last, others)) = statements.split_last() else { return Ok(Value::UNIT) };
        self.scoped(|this| {
            for statement in others {
                discard(this.expr(statement)?);
            }
            this.expr(last)
        })
    }

    fn declare(&mut self, pattern: &Pattern, value: &Expr, is_const: bool) -> Flow<'a> {
        let held = Held::new(self.expr(value)?);
        self.end_last_uses(std::slice::from_ref(value));
        self.bind(pattern, held.get(), is_const)?;
        Ok(Value::UNIT)
    }

    fn row(&mut self, Keys(shape): Keys, values: &[Expr]) -> Flow<'a> {
        let values = self.operands(values)?;
        shape.keys().iter().zip(values.iter()).for_each(|(key, value)| access::note_field(*key, *value));
        Ok(outliving(self.caller.arena.row_holding(shape, &values), values))
    }

    fn closure(&mut self, function: &Arc<Function>) -> Flow<'a> {
        let arena = self.caller.arena;
        let mut parts = SmallVec::<[Value; 4]>::from_slice(&[arena.shared_object(function.clone())]);
        for capture in &function.captures {
            let cell = match self.home(&capture.variable) {
                Some(home) => home.cell,
                None if capture.is_only_called => arena.cell(Value::UNIT),
                None => arena.cell(at(capture.site, self.function_named(&capture.variable))?),
            };
            if capture.may_change {
                cell.mark_changed_by_closure();
            }
            parts.push(cell);
        }
        Ok(arena.closure(&parts))
    }

    #[inline]
    fn key(&mut self, access: &Access) -> Flow<'a> {
        match &access.key {
            Key::Field(name) => Ok(Value::str(name.text())),
            Key::Index(index) => self.expr(index),
        }
    }

    /// Evaluates the indexes of a chain, and gives what it starts from.
    pub(super) fn path<'e>(&mut self, expr: &'e Expr, path: &mut Path<'a>) -> Flow<'a, &'e Expr> {
        let Kind::Access(access) = &expr.kind else { return Ok(expr) };
        let root = self.path(&access.base, path)?;
        path.keys.push(self.key(access)?);
        path.links.push(Link::of(access, expr.site));
        Ok(root)
    }

    fn read(&mut self, access: &Access, expr: &Expr) -> Flow<'a> {
        if access.base.as_var().is_some() {
            let key = Held::new(self.key(access)?);
            let base = self.expr(&access.base)?;
            return Ok(access::read(&self.caller, base, key.get(), &Link::of(access, expr.site))?);
        }
        let mut root = &access.base;
        while let Kind::Access(inner) = &root.kind {
            root = &inner.base;
        }
        let (computed, mut path) =
            (root.as_var().is_none().then(|| self.expr(root).map(Held::new)).transpose()?, Path::default());
        self.path(expr, &mut path)?;
        let mut value = computed.as_ref().map_or_else(|| self.expr(root), |root| Ok(root.get()))?;
        for (key, link) in path.keys.iter().zip(&path.links) {
            value = access::read(&self.caller, value, *key, link)?;
        }
        Ok(outliving(value, computed))
    }

    fn assign(&mut self, target: &Expr, op: Option<BinaryOp>, value: &Expr, site: Site) -> Flow<'a> {
        let (held, mut path) = (Held::new(self.expr(value)?), Path::default());
        self.end_last_uses(std::slice::from_ref(value));
        let root = self.path(target, &mut path)?;
        let Some(var) = root.as_var() else {
            return at(site, Err(ScriptError::new("only a variable, or a part of one, can be assigned to")));
        };
        let (caller, home) = (&self.caller, at(root.site, self.home(var).ok_or_else(|| not_found(var)))?);
        let mut editor = at(root.site, home.edit(caller.arena, var.name))?;
        let (Some((key, outer)), Some(link)) = (path.keys.split_last(), path.links.last()) else {
            match op {
                Some(op) => at(site, operators::update(editor, op, held.get()))?,
                None => editor.set(held.get()),
            }
            return Ok(Value::UNIT);
        };
        for (key, link) in outer.iter().zip(&path.links) {
            editor = access::descend(caller, editor, *key, link)?;
        }
        match op {
            Some(op) => at(site, access::update(caller, editor, *key, link, op, held.get())),
            None => at(site, access::store(caller, editor, *key, link, held.get())),
        }
        .map(|()| Value::UNIT)
    }

    /// Tries the arms with an equal value, then those with a range, then `_`.
    fn switch(&mut self, subject: &Expr, arms: &[Arm]) -> Flow<'a> {
        let subject = Held::new(self.expr(subject)?);
        let mut chosen = arms.iter().find(|arm| arm.cases.is_empty());
        'search: for wants_ranges in [false, true] {
            for arm in arms {
                for case in arm.cases.iter().filter(|case| matches!(case, Case::Within(_)) == wants_ranges) {
                    if compare::matches(subject.get(), case)
                        && arm.guard.as_ref().map_or(Ok(true), |guard| self.test(guard))?
                    {
                        chosen = Some(arm);
                        break 'search;
                    }
                }
            }
        }
        drop(subject);
        chosen.map_or(Ok(Value::UNIT), |arm| self.expr(&arm.body))
    }

    fn attempt(&mut self, body: &Expr, name: &Pattern, handler: &Expr) -> Flow<'a> {
        let error = match self.expr(body) {
            Err(Exit::Error(error)) if error.is_catchable() => error,
            other => return other,
        };
        let result = self.scoped(|this| {
            if !matches!(name, Pattern::Ignore) {
                this.bind(name, caught(this.caller.arena, &error), false)?;
            }
            this.expr(handler)
        });
        match result {
            Err(Exit::Error(again)) if again.kind == ErrorKind::Rethrown => Err(error.into()),
            other => other,
        }
    }
}

//! Name resolution: says where each variable lives, what each closure captures, and which names are a module's own.

use std::sync::Arc;

use hashbrown::HashSet;

use super::changes::could_change;
use super::{fresh_id, liveness};
use crate::lang::Site;
use crate::lang::runtime::Functions;
use crate::lang::syntax::tree::{Call, Capture, Constant, Expr, Function, Kind, Location, Name, Pattern, Style, Var};

/// A variable that exists before a statement runs.
pub struct Outer {
    pub is_const: bool,
    /// Nobody would see it if the statement failed between giving its value away and assigning a new one.
    pub may_be_moved: bool,
}

/// What a statement stands in.
pub struct Surroundings<'s> {
    pub variables: &'s dyn Fn(Name) -> Option<Outer>,
    pub namespace: Option<&'s Namespace>,
}

/// What a module defines. Those names get a prefix, and then share one table with the session's.
pub struct Namespace {
    pub prefix: String,
    /// Under the names that the module's text has for them.
    pub functions: Functions,
    pub constants: HashSet<Name>,
}

impl Namespace {
    pub fn qualified(&self, name: &str) -> Name {
        Name::new(&format!("{}{name}", self.prefix))
    }

    fn value(&self, name: Name) -> Option<Name> {
        let is_own = self.constants.contains(&name) || !self.functions.named(name).is_empty() || name.contains("::");
        is_own.then(|| self.qualified(&name))
    }

    fn call(&self, call: &mut Call) {
        if let ("Fn", [Expr { kind: Kind::Const(name), .. }]) = (&*call.name, call.args.as_mut_slice())
            && let Some(own) = name.get().as_str().and_then(|name| self.value(name.into()))
        {
            *name = Constant::text(&own);
        }
        let is_constant = !call.is_method() && self.constants.contains(&call.name);
        if self.functions.called_by(call.callee()).is_some() || call.name.contains("::") {
            call.name = self.qualified(&call.name);
        } else {
            call.is_for_library = true;
            call.variable =
                call.variable.or(is_constant.then(|| Var::new(self.qualified(&call.name), Location::Global)));
        }
    }
}

/// One function that is being resolved.
#[derive(Default)]
struct Scope {
    /// Innermost last.
    visible: Vec<Var>,
    slots: Vec<bool>,
    captures: Vec<Capture>,
    /// For each capture, whether a closure in here captures it in turn.
    passed_on: Vec<bool>,
    is_open: bool,
}

/// Why a name is looked up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Value,
    /// The module has a constant or a `fn` that a variable would hide.
    ValueIfAny,
    Callee,
}

struct Resolver<'r> {
    /// Outermost first.
    scopes: Vec<Scope>,
    surroundings: &'r Surroundings<'r>,
}

pub(super) fn function(function: &mut Function, namespace: Option<&Namespace>) {
    Resolver { scopes: Vec::new(), surroundings: &Surroundings { variables: &|_| None, namespace } }
        .function(function, false);
    function.name = function.name.map(|name| namespace.map_or(name, |namespace| namespace.qualified(&name)));
}

pub(super) fn statement(mut statement: Function, surroundings: &Surroundings) -> Function {
    Resolver { scopes: Vec::new(), surroundings }.function(&mut statement, true);
    statement
}

fn looks_into_scope(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Call(call) if call.style == Style::InCallersScope || matches!(&*call.name, "eval" | "is_def_var"))
}

impl Resolver<'_> {
    fn function(&mut self, function: &mut Function, is_statement: bool) {
        let mut scope = Scope::default();
        function.body.walk_own(&mut |expr| scope.is_open |= looks_into_scope(expr));
        self.scopes.push(scope);
        function.params.iter_mut().for_each(|param| self.declare(param, false));
        match &mut function.body.kind {
            // What it declares outlasts the statement.
            Kind::Let { value, .. } if is_statement => self.expr(value),
            _ => self.expr(&mut function.body),
        }
        let Scope { slots, mut captures, passed_on, is_open, .. } = self.scopes.pop().unwrap_or_default();
        function.uses_this = function.this_type.is_some();
        function.body.walk_own(&mut |expr| {
            function.uses_this |= expr.as_var().is_some_and(|var| var.location == Location::This);
            let by_closure = match &expr.kind {
                Kind::Lambda(inner) => inner.captures.iter().filter(|c| c.may_change).map(|c| &c.variable).collect(),
                _ => Vec::new(),
            };
            for var in by_closure.into_iter().chain(could_change(expr)) {
                match var.location {
                    Location::This => function.may_change_this = true,
                    Location::Capture(at) => captures[at as usize].may_change = true,
                    _ => {}
                }
            }
        });
        let may_be_moved = |(capture, is_passed_on): (&Capture, bool)| {
            is_statement
                && !is_passed_on
                && (self.surroundings.variables)(capture.variable.name).is_some_and(|outer| outer.may_be_moved)
        };
        let movable: Vec<_> = slots
            .iter()
            .map(|is_captured| !is_captured)
            .chain(captures.iter().zip(passed_on).map(may_be_moved))
            .collect();
        liveness::mark_last_uses(&mut function.body, slots.len(), &movable);
        (function.id, function.slots, function.captures, function.is_open) = (fresh_id(), slots, captures, is_open);
    }

    fn declare(&mut self, pattern: &mut Pattern, is_const: bool) {
        match (pattern, self.scopes.last_mut()) {
            (Pattern::Variable { name, slot }, Some(scope)) => {
                *slot = (!scope.is_open).then_some(scope.slots.len() as u32);
                scope.slots.extend(slot.map(|_| false));
                scope.visible.push(Var { is_const, ..Var::new(*name, slot.map_or(Location::Named, Location::Slot)) });
            }
            (Pattern::Array(items, _), _) => items.iter_mut().for_each(|item| self.declare(item, is_const)),
            _ => {}
        }
    }

    /// The variable as the function at `depth` sees it. It is captured by each function on the way.
    fn find(&mut self, name: Name, site: Site, depth: usize, wanted: Wanted) -> Option<Var> {
        let scope = &self.scopes[depth];
        if let Some(var) = scope.visible.iter().rfind(|var| var.name == name) {
            return Some(*var);
        }
        let known = scope.captures.iter().position(|capture| capture.variable.name == name);
        let outer = match depth.checked_sub(1) {
            // `eval` may have declared it.
            None if scope.is_open => {
                return (wanted == Wanted::Value || (self.surroundings.variables)(name).is_some())
                    .then(|| Var::new(name, Location::Named));
            }
            None => Var { is_const: (self.surroundings.variables)(name)?.is_const, ..Var::new(name, Location::Named) },
            Some(above) => {
                let outer = self.find(name, site, above, wanted)?;
                match outer.location {
                    Location::Slot(slot) => self.scopes[above].slots[slot as usize] = true,
                    Location::Capture(at) => self.scopes[above].passed_on[at as usize] = true,
                    _ => {}
                }
                outer
            }
        };
        let scope = &mut self.scopes[depth];
        if known.is_none() {
            scope.captures.push(Capture { variable: outer, site, may_change: scope.is_open, is_only_called: true });
            scope.passed_on.push(false);
        }
        let at = known.unwrap_or(scope.captures.len() - 1);
        scope.captures[at].is_only_called &= wanted == Wanted::Callee;
        Some(Var { location: if scope.is_open { Location::Named } else { Location::Capture(at as u32) }, ..outer })
    }

    fn variable(&mut self, var: &mut Var, site: Site) {
        let own = self.surroundings.namespace.and_then(|namespace| namespace.value(var.name));
        let wanted = if own.is_some() { Wanted::ValueIfAny } else { Wanted::Value };
        let found = (var.location == Location::Named).then(|| self.find(var.name, site, self.scopes.len() - 1, wanted));
        *var = found.flatten().or(own.map(|name| Var::new(name, Location::Global))).unwrap_or(*var);
    }

    /// Forgets the names that `body` declares.
    fn scoped(&mut self, body: impl FnOnce(&mut Self)) {
        let outer = self.scopes.last().map_or(0, |scope| scope.visible.len());
        body(self);
        self.scopes.last_mut().into_iter().for_each(|scope| scope.visible.truncate(outer));
    }

    fn expr(&mut self, expr: &mut Expr) {
        match &mut expr.kind {
            Kind::Var(var) => self.variable(var, expr.site),
            Kind::Lambda(function) => self.function(Arc::make_mut(function), false),
            Kind::Block(statements) => {
                self.scoped(|this| statements.iter_mut().for_each(|statement| this.expr(statement)))
            }
            Kind::Let { pattern, value, is_const } => {
                self.expr(value);
                self.declare(pattern, *is_const);
            }
            Kind::For { item, counter, over, body } => {
                self.expr(over);
                self.scoped(|this| {
                    this.declare(counter, false);
                    this.declare(item, false);
                    this.expr(body);
                });
            }
            Kind::Try { body, error, handler } => {
                self.expr(body);
                self.scoped(|this| {
                    this.declare(error, false);
                    this.expr(handler);
                });
            }
            Kind::Call(call) => {
                call.args.iter_mut().for_each(|arg| self.expr(arg));
                if call.style == Style::Function {
                    call.variable = self.find(call.name, expr.site, self.scopes.len() - 1, Wanted::Callee);
                }
                self.surroundings.namespace.into_iter().for_each(|namespace| namespace.call(call));
            }
            Kind::Import { path, alias } => {
                self.expr(path);
                *alias = alias.map(|alias| self.surroundings.namespace.map_or(alias, |own| own.qualified(&alias)));
            }
            _ => expr.parts_mut().into_iter().for_each(|part| self.expr(part)),
        }
    }
}

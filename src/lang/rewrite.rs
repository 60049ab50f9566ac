//! The one pass that turns Rhai's silent mistakes into what was meant, or into errors.
//!
//! It runs before both the interpreter and the compiler, so each rule here is written once. Rules that depend on
//! values live in `compare`, `access` and the library, which both of them call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::functions::Functions;
use super::tree::{Call, Expr, Function, Key, Kind, LogicOp, Name, Style};
use super::{Site, library};
use crate::value::{Owned, Value};

/// Methods that change their receiver and give nothing. Where their value is used, it is a changed copy.
const IN_PLACE: &[&str] = &[
    "trim",
    "replace",
    "crop",
    "pad",
    "truncate",
    "make_upper",
    "make_lower",
    "sort",
    "sort_by",
    "sort_desc",
    "sort_by_key",
    "reverse",
    "dedup",
];

/// The other methods of the library that change their receiver.
const CHANGING: &[&str] = &[
    "push",
    "append",
    "insert",
    "pop",
    "shift",
    "remove",
    "clear",
    "set",
    "splice",
    "chop",
    "drain",
    "retain",
    "mixin",
    "fill_with",
    "set_bit",
    "set_bits",
    "set_tag",
    "for_each",
];

/// Names that say that a second variable is meant to be a position.
const POSITION_NAMES: &[&str] = &["i", "j", "idx", "index"];

/// Whether the library's method of this name, with this many arguments after its receiver, changes the receiver.
pub fn changes_receiver(name: &str, arguments: usize) -> bool {
    IN_PLACE.contains(&name)
        || CHANGING.contains(&name)
        || (name, arguments) == ("take", 0)
        || name.starts_with("write_")
}

pub fn names_a_position(name: &str) -> bool {
    POSITION_NAMES.contains(&name)
}

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Dropped,
    Used,
    /// It is the function's result, which callers may or may not use.
    Returned,
}

pub(super) fn statement(expr: &mut Expr, functions: &Functions) {
    Rewriter { functions }.expr(expr, Use::Dropped);
}

pub(super) fn function(function: &mut Function, functions: &Functions) {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    function.id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    Rewriter { functions }.expr(&mut function.body, Use::Returned);
}

struct Rewriter<'f> {
    functions: &'f Functions,
}

fn call(name: &str, args: Vec<Expr>, site: Site) -> Expr {
    Expr { kind: Kind::Call(Box::new(Call { name: name.into(), args, style: Style::Function })), site }
}

fn variable(name: &str, site: Site) -> Expr {
    Expr { kind: Kind::Var(name.into()), site }
}

fn declare(name: &str, value: Expr) -> Expr {
    Expr { site: value.site, kind: Kind::Let { name: name.into(), value: Box::new(value), is_const: false } }
}

fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::unit(expr.site))
}

/// Lets the fields of a path be missing.
fn make_lenient(expr: &mut Expr) {
    if let Kind::Access(access) = &mut expr.kind {
        access.lenient = true;
        access.optional |= matches!(access.base.kind, Kind::Access(_));
        make_lenient(&mut access.base);
    }
}

impl Rewriter<'_> {
    fn expr(&self, expr: &mut Expr, usage: Use) {
        let site = expr.site;
        match &mut expr.kind {
            Kind::Lambda(function) => self::function(Arc::make_mut(function), self.functions),
            Kind::Block(statements) => {
                let last = statements.len().saturating_sub(1);
                for (i, statement) in statements.iter_mut().enumerate() {
                    self.expr(statement, if i == last { usage } else { Use::Dropped });
                }
            }
            Kind::If { test, then, otherwise } => {
                self.expr(test, Use::Used);
                self.expr(then, usage);
                self.expr(otherwise, usage);
            }
            Kind::Switch { subject, arms } => {
                self.expr(subject, Use::Used);
                for arm in arms {
                    arm.guard.iter_mut().for_each(|guard| self.expr(guard, Use::Used));
                    self.expr(&mut arm.body, usage);
                }
            }
            Kind::Try { body, handler, .. } => {
                self.expr(body, usage);
                self.expr(handler, usage);
            }
            Kind::While { test, body } | Kind::DoWhile { body, test } => {
                self.expr(test, Use::Used);
                self.expr(body, Use::Dropped);
            }
            Kind::For { item, counter, over, body } => {
                self.expr(over, Use::Used);
                self.expr(body, Use::Dropped);
                if let Some(counter) = counter.as_ref().filter(|counter| !names_a_position(counter)) {
                    let name = Expr { kind: Kind::Const(Owned::new(Value::str(counter))), site };
                    let check = call(library::NO_PAIR, vec![variable(item, site), name], site);
                    body.kind = Kind::Block(vec![check, take(body)]);
                }
            }
            _ => {
                expr.parts_mut().into_iter().for_each(|part| self.expr(part, Use::Used));
                match &mut expr.kind {
                    Kind::Logic(LogicOp::Coalesce, left, _) => make_lenient(left),
                    Kind::Access(access) if access.optional => make_lenient(&mut access.base),
                    Kind::Call(_) => self.call(expr, usage),
                    _ => {}
                }
            }
        }
    }

    fn call(&self, expr: &mut Expr, usage: Use) {
        let site = expr.site;
        let Kind::Call(call) = &mut expr.kind else { return };
        let Some(arguments) = call.args.len().checked_sub(1) else { return };
        if call.style == Style::OptionalMethod {
            make_lenient(&mut call.args[0]);
        }
        if call.style == Style::InCallersScope || self.functions.called_by(call).is_some() {
            return;
        }
        let changes = changes_receiver(&call.name, arguments);
        let calls_back = library::calls_back(&call.name, arguments);
        if !call.is_method() {
            // `push(a, x)` is `a.push(x)`, but only a variable is passed in a way that lets it change.
            if !(changes || calls_back || &*call.name == "contains") {
                return;
            }
            call.style = Style::Method;
            if changes && !matches!(call.args[0].kind, Kind::Var(_)) {
                call.args[0] = self::call(library::COPY, vec![take(&mut call.args[0])], site);
            }
        }
        let root = call.args[0].place_root().cloned();
        let has_closure = call.args[1..].iter().any(|arg| matches!(arg.kind, Kind::Lambda(_)));
        let in_place = IN_PLACE.contains(&&*call.name);
        let is_on_this = root.as_deref() == Some("this");
        if in_place && (root.is_none() || usage == Use::Used || (usage == Use::Returned && !is_on_this)) {
            return on_a_copy(expr, Copy::IsTheValue);
        }
        // A method's caller may want the change, or the value.
        if in_place && usage == Use::Returned && has_plain_indexes(&call.args[0]) {
            let changed = Box::new(call.args[0].clone());
            expr.kind = Kind::Logic(LogicOp::Coalesce, Box::new(take(expr)), changed);
            return;
        }
        let Some(root) = root else { return };
        // Rhai locks a captured receiver during the call, so a closure that reads it would meet a "data race".
        if changes && call.args[1..].iter().any(|arg| closure_uses(arg, &root)) && has_plain_indexes(&call.args[0]) {
            on_a_copy(expr, Copy::IsStoredBack);
        } else if !changes && (calls_back || has_closure) && &*call.name != "call" {
            call.args[0] = self::call(library::COPY, vec![take(&mut call.args[0])], site);
        }
    }
}

fn closure_uses(arg: &Expr, variable: &Name) -> bool {
    matches!(arg.kind, Kind::Lambda(_)) && arg.any(|expr| matches!(&expr.kind, Kind::Var(name) if name == variable))
}

/// Whether a place can be evaluated twice without anyone noticing.
fn has_plain_indexes(place: &Expr) -> bool {
    let has_call = |index: &Expr| index.any(|expr| matches!(expr.kind, Kind::Call(_) | Kind::Assign { .. }));
    place.path().1.iter().all(|(access, _)| !matches!(&access.key, Key::Index(index) if has_call(index)))
}

enum Copy {
    IsTheValue,
    IsStoredBack,
}

/// Calls a method on a copy of its receiver.
fn on_a_copy(expr: &mut Expr, copy: Copy) {
    const COPY: &str = "__changed";
    const RESULT: &str = "__result";
    let site = expr.site;
    let Kind::Call(call) = &mut expr.kind else { return };
    let receiver = std::mem::replace(&mut call.args[0], variable(COPY, site));
    let changed = Box::new(variable(COPY, site));
    expr.kind = Kind::Block(match copy {
        // A map's own closure may go by the same name, and give a value.
        Copy::IsTheValue => {
            let value = Expr { kind: Kind::Logic(LogicOp::Coalesce, Box::new(take(expr)), changed), site };
            vec![declare(COPY, receiver), value]
        }
        Copy::IsStoredBack => {
            let store = Kind::Assign { target: Box::new(receiver.clone()), op: None, value: changed };
            vec![
                declare(COPY, receiver),
                declare(RESULT, take(expr)),
                Expr { kind: store, site },
                variable(RESULT, site),
            ]
        }
    });
}

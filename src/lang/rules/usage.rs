//! Notes what becomes of each call's value, which fields may be missing, and where a pair must not pass for an item.

use std::sync::Arc;

use super::names_a_position;
use crate::lang::library::NO_PAIR;
use crate::lang::syntax::tree::{Constant, Expr, Kind, Location, LogicOp, Pattern, Style, Usage, Var};

pub(super) fn note(expr: &mut Expr, usage: Usage) {
    let site = expr.site;
    match &mut expr.kind {
        Kind::Lambda(function) => note(&mut Arc::make_mut(function).body, Usage::Returned),
        Kind::Block(statements) => {
            let last = statements.len().saturating_sub(1);
            for (i, statement) in statements.iter_mut().enumerate() {
                note(statement, if i == last { usage } else { Usage::Dropped });
            }
        }
        Kind::If { test, then, otherwise } => {
            note(test, Usage::Used);
            note(then, usage);
            note(otherwise, usage);
        }
        Kind::Switch { subject, arms } => {
            note(subject, Usage::Used);
            for arm in arms {
                arm.guard.iter_mut().for_each(|guard| note(guard, Usage::Used));
                note(&mut arm.body, usage);
            }
        }
        Kind::Try { body, handler, .. } => {
            note(body, usage);
            note(handler, usage);
            find_rethrows(handler);
        }
        Kind::While { test, body } | Kind::DoWhile { body, test } => {
            note(test, Usage::Used);
            note(body, Usage::Dropped);
        }
        Kind::For { item, counter, over, body } => {
            note(over, Usage::Used);
            note(body, Usage::Dropped);
            if let Some(name) =
                item.name().filter(|_| !matches!(**counter, Pattern::Ignore) && !names_a_position(counter))
            {
                let args =
                    [Kind::Var(Var::new(name, Location::Named)), Kind::Const(Constant::text(&counter.to_string()))];
                let check = Expr::call(NO_PAIR, args.map(|kind| Expr { kind, site }).into(), site);
                body.kind = Kind::Block(vec![check, std::mem::replace(body, Expr::unit(site))]);
            }
        }
        _ => {
            expr.parts_mut().into_iter().for_each(|part| note(part, Usage::Used));
            match &mut expr.kind {
                Kind::Logic(LogicOp::Coalesce, left, _) => make_lenient(left),
                Kind::Access(access) if access.optional => make_lenient(&mut access.base),
                Kind::Call(call) => {
                    call.usage = usage;
                    if call.style == Style::OptionalMethod {
                        make_lenient(&mut call.args[0]);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Lets the fields of a path be missing.
fn make_lenient(expr: &mut Expr) {
    if let Kind::Access(access) = &mut expr.kind {
        access.lenient = true;
        access.optional |= matches!(access.base.kind, Kind::Access(_));
        make_lenient(&mut access.base);
    }
}

fn find_rethrows(expr: &mut Expr) {
    match &expr.kind {
        Kind::Throw(value) if matches!(value.kind, Kind::Const(value) if value.get().is_unit()) => {
            expr.kind = Kind::Rethrow
        }
        _ => expr.parts_mut().into_iter().for_each(find_rethrows),
    }
}

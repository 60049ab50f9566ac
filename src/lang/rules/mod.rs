//! What the language's rules make of a parsed tree. The evaluator and the compiler both read the result, so each rule
//! is written once. Rules that depend on values are in the `runtime` and the `library`, which both of them call.

mod changes;
mod liveness;
mod resolve;
mod usage;

use std::hash::BuildHasher;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) use changes::{Receiver, names_a_position};
pub(super) use resolve::{Namespace, Outer, Surroundings};

use super::syntax::tree::{Expr, Function, Usage};

/// Makes a `fn` ready to run.
pub(super) fn function(mut function: Function, namespace: Option<&Namespace>) -> Function {
    usage::note(&mut function.body, Usage::Returned);
    resolve::function(&mut function, namespace);
    function
}

/// Makes a top-level statement ready to run, as a function that captures the variables that it uses.
pub(super) fn statement(mut body: Expr, usage: Usage, surroundings: &Surroundings) -> Function {
    usage::note(&mut body, usage);
    resolve::statement(Function { site: body.site, body, ..Function::default() }, surroundings)
}

/// Random, since a cluster's workers make functions of their own beside those of the driver.
fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    static HASHER: LazyLock<std::hash::RandomState> = LazyLock::new(Default::default);
    HASHER.hash_one(NEXT.fetch_add(1, Relaxed))
}

//! Which calls change their receiver, and when they leave it alone and give a changed copy instead.

use crate::lang::library;
use crate::lang::syntax::tree::{Call, Expr, Kind, Location, Pattern, Usage, Var};

/// Names that say that a second variable is meant to be a position.
const POSITION_NAMES: &[&str] = &["i", "j", "idx", "index"];

pub fn names_a_position(pattern: &Pattern) -> bool {
    pattern.name().is_some_and(|name| POSITION_NAMES.contains(&&*name))
}

/// What a library function that changes its first argument is called on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    /// The place. The call gives what the function does.
    Place,
    /// The place, whose new value the call gives.
    PlaceGiven,
    /// A copy, which is dropped.
    Copy,
    /// A copy, which the call gives.
    CopyGiven,
}

impl Receiver {
    /// `is_result_used` says whether the caller of the enclosing function uses its result. `is_shared` says whether
    /// the place belongs to a captured variable that may be changed.
    pub fn of(call: &Call, is_result_used: bool, is_shared: impl FnOnce(&Var) -> bool) -> Self {
        let root = call.receiver().and_then(Expr::place_root);
        match (root, call.usage) {
            _ if !library::gives_changed_copy(call.name) => root.map_or(Self::Copy, |_| Self::Place),
            (Some(_), Usage::Dropped) => Self::Place,
            // The caller of a method may want the change, or the value.
            (Some(Var { location: Location::This, .. }), Usage::Returned) => Self::PlaceGiven,
            (Some(root), Usage::Returned) if (call.is_terminated || !is_result_used) && is_shared(root) => {
                Self::PlaceGiven
            }
            _ => Self::CopyGiven,
        }
    }

    pub fn is_place(self) -> bool {
        matches!(self, Self::Place | Self::PlaceGiven)
    }

    pub fn is_given(self) -> bool {
        matches!(self, Self::PlaceGiven | Self::CopyGiven)
    }
}

/// The variable that this expression itself could change, whatever functions are defined later.
pub(super) fn could_change(expr: &Expr) -> Option<&Var> {
    match &expr.kind {
        Kind::Assign { target, .. } => target.place_root(),
        Kind::Call(call) if call.usage == Usage::Used && library::gives_changed_copy(call.name) => None,
        Kind::Call(call) if library::only_reads(call.name) => None,
        Kind::Call(call) if call.is_method() || library::changes_receiver(call.name, call.args.len()) => {
            call.receiver()?.place_root()
        }
        _ => None,
    }
}

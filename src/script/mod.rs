//! `sc` and RDDs as Rhai sees them. One table of methods gives registration, help, completion and the reference.

mod args;
mod convert;
mod method;
mod reference;
mod register;
mod table;
mod types;

pub use method::{Kind, Method};
pub use reference::reference;
pub use register::install;

/// Every method, in the order of the reference.
pub fn methods() -> impl Iterator<Item = &'static Method> {
    table::SECTIONS.iter().flat_map(|section| section.methods)
}

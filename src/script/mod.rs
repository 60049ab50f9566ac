//! `sc` and RDDs as scripts see them. One table of methods gives calls, help, completion and the reference.

mod args;
mod convert;
mod host;
mod method;
mod reference;
mod table;
mod types;

pub use host::install;
pub use method::{Kind, Method};
pub use reference::reference;

/// Every method, in the order of the reference.
pub fn methods() -> impl Iterator<Item = &'static Method> {
    table::SECTIONS.iter().flat_map(|section| section.methods)
}

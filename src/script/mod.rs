//! `sc` and RDDs bound into Rhai.

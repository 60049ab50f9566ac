//! The SparkContext, transformations and actions as a Rust API.

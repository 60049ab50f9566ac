//! Stands in for the executor until it is built.
#![allow(dead_code)]
use crate::closure::{Origin, Runtime};
use crate::lang::{Console, ScriptError};
use crate::rdd::{Merge, Partitioner};
use crate::value::{Owned, Value};
use std::sync::Arc;
pub struct LocalConfig {
    pub threads: usize,
    pub memory: Option<u64>,
    pub local_dir: Option<std::path::PathBuf>,
}
pub fn start(_: LocalConfig, _: Arc<Runtime>, _: Arc<dyn Console>) -> super::Result<Box<dyn crate::executor::Backend>> {
    Err(ScriptError::new("no executor yet"))
}
pub fn merge<'v>(
    _: &Runtime,
    _: &Merge,
    _: &Origin,
    _: impl Iterator<Item = Value<'v>>,
) -> super::Result<Option<Owned>> {
    Err(ScriptError::new("no executor yet"))
}
pub fn partition_of(_: &Runtime, _: &Partitioner, _: &Origin, _: Value) -> super::Result<usize> {
    Err(ScriptError::new("no executor yet"))
}

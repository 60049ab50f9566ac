//! Text, CSV, JSON and object files: splits in, committed output out.
#![allow(dead_code, reason = "the readers and writers follow")]

mod error;
mod options;

use serde::{Deserialize, Serialize};

use crate::value::Value;
pub use error::IoError;
pub use options::{Format, ReadOptions, WriteOptions};

/// The input of one partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Split(ReadOptions);

/// Where and how the tasks of one save write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target(WriteOptions);

#[derive(Clone, Copy, Debug, Default)]
pub struct ReadStats {
    pub skipped_rows: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WriteStats {
    pub escaped_cells: u64,
}

fn pending() -> IoError {
    IoError::new("files are not implemented yet")
}

pub fn plan(_path: &str, _options: &ReadOptions, _min_partitions: usize) -> Result<Vec<Split>, IoError> {
    Err(pending())
}

pub fn read<E: From<IoError>>(_: &Split, _: &mut dyn FnMut(&[Value]) -> Result<(), E>) -> Result<ReadStats, E> {
    Err(pending().into())
}

pub struct Staging(Target);

impl Staging {
    pub fn begin(_path: &str, options: WriteOptions) -> Result<Self, IoError> {
        Ok(Self(Target(options)))
    }

    pub fn target(&self) -> Target {
        self.0.clone()
    }

    pub fn commit(self, _partitions: usize) -> Result<(), IoError> {
        Err(pending())
    }
}

pub struct PartWriter;

impl PartWriter {
    pub fn create(_target: &Target, _partition: usize) -> Result<Self, IoError> {
        Err(pending())
    }

    pub fn write(&mut self, _records: &[Value]) -> Result<(), IoError> {
        Err(pending())
    }

    pub fn finish(self) -> Result<WriteStats, IoError> {
        Err(pending())
    }
}

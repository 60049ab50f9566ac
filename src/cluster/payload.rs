//! What the shell and the workers say to each other. The bridge carries it unread.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::executor::{CachedPartition, TaskFailure, TaskMetrics, TaskOutput};
use crate::rdd::RddId;

/// Numbers the contexts that share one application. There are several after `:reset`, and during a lesson.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ContextId(pub i64);

impl ContextId {
    const SHIFT: u32 = 40;

    /// One of this context's ids, made unique in the application.
    pub fn qualify(self, id: u64) -> i64 {
        self.0 << Self::SHIFT | id as i64
    }

    /// The id that `qualify` was given, if it is one of this context's.
    pub fn own(self, id: i64) -> Option<u64> {
        (id >> Self::SHIFT == self.0).then_some(id as u64 & ((1 << Self::SHIFT) - 1))
    }
}

/// All that a worker needs for the tasks of one set.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub context: ContextId,
    pub compile: bool,
    /// How many tasks share a worker's memory.
    pub threads: usize,
    /// The orders that some worker may not have seen yet, each with its number.
    pub orders: Vec<(u64, Order)>,
    pub broadcasts: Vec<u64>,
    /// A `TaskSet` that names its broadcasts by id.
    pub tasks: ByteBuf,
}

/// Something for every worker to let go of, before its next task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    DropCache(ContextId, RddId, Option<usize>),
    ReleaseCache(ContextId, RddId),
    DropBroadcast(ContextId, u64),
    Close(ContextId),
}

/// How a task ended. A script's error is part of it, so that Spark does not retry the task.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub result: Result<TaskOutput, TaskFailure>,
    pub metrics: TaskMetrics,
    pub holdings: Holdings,
}

/// What a worker held for the task's context when the task ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holdings {
    /// By the worker's clock, since its reports can overtake one another.
    pub at: SystemTime,
    /// The number of the first order that it has not carried out.
    pub next_order: u64,
    pub cached: Vec<(RddId, Vec<CachedPartition>)>,
}

//! The facts about a job, for listeners while it runs and for the history afterwards.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::executor::{StageId, TaskMetrics};
use crate::lang::closure::Origin;
use crate::rdd::{RddId, RddInfo, ShuffleId};

pub type JobId = usize;

#[derive(Clone, Debug)]
pub struct JobRecord {
    pub id: JobId,
    pub origin: Origin,
    /// As in `count at <console>:2`.
    pub call_site: String,
    /// What the job is for, if the user did not plainly ask for it.
    pub label: Option<String>,
    /// From `setJobDescription`.
    pub description: Option<Arc<str>>,
    pub log_level: LogLevel,
    pub status: JobStatus,
    pub error: Option<String>,
    pub started: Instant,
    pub duration: Duration,
    /// How many tasks can run at once.
    pub slots: usize,
    /// Parents first, and last the result stage. A job on no partitions has none.
    pub stages: Vec<StageRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobStatus {
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

/// What a stage is, whichever job it is in.
#[derive(Debug)]
pub struct StageInfo {
    pub id: StageId,
    /// The shuffle that it writes. A result stage writes none.
    pub shuffle: Option<ShuffleId>,
    pub partitions: usize,
    /// Parents first. Never empty.
    pub rdds: Vec<Arc<RddInfo>>,
    pub parents: Vec<StageId>,
}

/// What a stage did in one job.
#[derive(Clone, Debug)]
pub struct StageRecord {
    pub info: Arc<StageInfo>,
    pub status: StageStatus,
    /// The tasks that the job needs of it.
    pub planned: usize,
    /// How many of those make a lost map output again.
    pub lost: usize,
    /// How many lost partitions its persisted RDDs had when it was planned.
    pub lost_cached: usize,
    /// Its persisted RDDs, each with the number of partitions that were cached when it was planned.
    pub cached: Vec<(RddId, usize)>,
    pub launched: usize,
    pub running: usize,
    pub done: usize,
    pub failures: usize,
    pub totals: Totals,
    /// When it was first submitted, counted from the start of the job.
    pub start: Duration,
    pub duration: Duration,
    /// The tasks that have ended. The history drops those of old jobs when it holds too many.
    pub tasks: Vec<TaskRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageStatus {
    Pending,
    Running,
    Ran,
    Skipped(Skip),
    Failed,
    /// Its job ended first.
    Cancelled,
}

/// Why a stage need not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// Its output exists; `job` wrote the newest of it.
    Reused {
        shuffle: ShuffleId,
        job: JobId,
    },
    /// The output of a later stage exists, so nothing asks for this one's.
    LaterShuffle {
        shuffle: ShuffleId,
        stage: StageId,
    },
    /// An RDD after it is wholly cached.
    Cached {
        rdd: RddId,
    },
    NoPartitions,
}

/// The sums over a stage's successful tasks.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub records: u64,
    pub shuffle_records: u64,
    pub shuffle_bytes: u64,
    pub spilled_bytes: u64,
    pub skipped_rows: u64,
    pub escaped_cells: u64,
    pub task_time: Duration,
    /// RDDs, each with the number of its partitions that were read from the cache.
    pub cache_hits: Vec<(RddId, usize)>,
}

#[derive(Clone, Debug)]
pub struct TaskRecord {
    pub partition: usize,
    pub attempt: usize,
    /// The thread or core that ran it.
    pub slot: usize,
    /// Counted from the start of the job.
    pub start: Duration,
    pub status: TaskStatus,
    pub metrics: TaskMetrics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskStatus {
    Succeeded,
    Failed,
    Cancelled,
}

/// The levels of `setLogLevel`, the most talkative first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    All,
    Trace,
    Debug,
    Info,
    #[default]
    Warn,
    Error,
    Fatal,
    Off,
}

impl LogLevel {
    pub const NAMED: [(&str, Self); 8] = [
        ("ALL", Self::All),
        ("TRACE", Self::Trace),
        ("DEBUG", Self::Debug),
        ("INFO", Self::Info),
        ("WARN", Self::Warn),
        ("ERROR", Self::Error),
        ("FATAL", Self::Fatal),
        ("OFF", Self::Off),
    ];

    /// The level of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, level)| *level)
    }

    pub fn shows_info(self) -> bool {
        self <= Self::Info
    }
}

impl JobStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl StageStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Ran => "ran",
            Self::Skipped(_) => "skipped",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl StageInfo {
    /// The RDD in which the stage ends.
    pub fn rdd(&self) -> &Arc<RddInfo> {
        &self.rdds[self.rdds.len() - 1]
    }
}

impl StageRecord {
    pub(super) fn new(info: Arc<StageInfo>) -> Self {
        Self {
            info,
            status: StageStatus::Pending,
            planned: 0,
            lost: 0,
            lost_cached: 0,
            cached: Vec::new(),
            launched: 0,
            running: 0,
            done: 0,
            failures: 0,
            totals: Totals::default(),
            start: Duration::ZERO,
            duration: Duration::ZERO,
            tasks: Vec::new(),
        }
    }
}

impl Totals {
    pub(super) fn add(&mut self, task: &TaskMetrics) {
        self.records += task.records;
        self.shuffle_records += task.shuffle_records;
        self.shuffle_bytes += task.shuffle_bytes;
        self.spilled_bytes += task.spilled_bytes;
        self.skipped_rows += task.skipped_rows;
        self.escaped_cells += task.escaped_cells;
        self.task_time += task.duration;
        for rdd in &task.cache_hits {
            match self.cache_hits.binary_search_by_key(rdd, |(known, _)| *known) {
                Ok(at) => self.cache_hits[at].1 += 1,
                Err(at) => self.cache_hits.insert(at, (*rdd, 1)),
            }
        }
    }
}

//! The jobs that have ended, as far back as there is room.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{JobId, JobRecord, Skip, StageInfo, StageRecord, StageStatus};

const MAX_JOBS: usize = 1000;
/// Past this, the oldest jobs keep their stages' totals and lose their single tasks.
const MAX_TASKS: usize = 200_000;
/// Each job of a loop may skip the stages of all rounds before it. Once a job with more stages than
/// `MANY_STAGES` is older than the latest `RECENT_JOBS`, only the identity and reason of each skip are kept.
const MANY_STAGES: usize = 32;
const RECENT_JOBS: usize = 16;

/// The latest jobs. Clones share them, and any thread may read while a job runs.
#[derive(Clone, Default)]
pub struct History(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    jobs: VecDeque<Entry>,
    tasks: usize,
    /// How many of the oldest jobs have lost their tasks.
    trimmed: usize,
}

struct Entry {
    job: Arc<JobRecord>,
    /// The stages that were taken out of `job`, each with its position.
    skipped: Vec<(usize, Arc<StageInfo>, Skip)>,
}

impl Entry {
    fn tasks(&self) -> usize {
        self.job.stages.iter().map(|stage| stage.tasks.len()).sum()
    }

    fn pack(&mut self) {
        if self.job.stages.len() > MANY_STAGES {
            let stages = &mut Arc::make_mut(&mut self.job).stages;
            for (position, stage) in std::mem::take(stages).into_iter().enumerate() {
                match stage.status {
                    StageStatus::Skipped(why) => self.skipped.push((position, stage.info, why)),
                    _ => stages.push(stage),
                }
            }
            self.skipped.shrink_to_fit();
        }
    }

    fn unpacked(&self) -> Arc<JobRecord> {
        let mut job = self.job.clone();
        if !self.skipped.is_empty() {
            let stages = &mut Arc::make_mut(&mut job).stages;
            let mut others = std::mem::take(stages).into_iter();
            for (position, info, why) in &self.skipped {
                stages.extend(others.by_ref().take(position - stages.len()));
                stages.push(StageRecord { status: StageStatus::Skipped(*why), ..StageRecord::new(info.clone()) });
            }
            stages.extend(others);
        }
        job
    }
}

impl History {
    /// Oldest first.
    pub fn jobs(&self) -> Vec<Arc<JobRecord>> {
        self.0.lock().jobs.iter().map(Entry::unpacked).collect()
    }

    pub fn job(&self, id: JobId) -> Option<Arc<JobRecord>> {
        let kept = self.0.lock();
        kept.jobs.get(id.checked_sub(kept.jobs.front()?.job.id)?).map(Entry::unpacked)
    }

    pub(super) fn push(&self, job: JobRecord) {
        let kept = &mut *self.0.lock();
        let entry = Entry { job: Arc::new(job), skipped: Vec::new() };
        kept.tasks += entry.tasks();
        kept.jobs.push_back(entry);
        if let Some(older) = kept.jobs.iter_mut().nth_back(RECENT_JOBS) {
            older.pack();
        }
        if kept.jobs.len() > MAX_JOBS {
            kept.tasks -= kept.jobs.pop_front().map_or(0, |oldest| oldest.tasks());
            kept.trimmed = kept.trimmed.saturating_sub(1);
        }
        while kept.tasks > MAX_TASKS && kept.trimmed + 1 < kept.jobs.len() {
            let entry = &mut kept.jobs[kept.trimmed];
            kept.tasks -= entry.tasks();
            Arc::make_mut(&mut entry.job).stages.iter_mut().for_each(|stage| stage.tasks = Vec::new());
            kept.trimmed += 1;
        }
    }
}

//! The jobs that have ended, as far back as there is room.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{JobId, JobRecord};

const MAX_JOBS: usize = 1000;
/// Past this, the oldest jobs keep their stages' totals and lose their single tasks.
const MAX_TASKS: usize = 200_000;

/// The latest jobs. Clones share them, and any thread may read while a job runs.
#[derive(Clone, Default)]
pub struct History(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    jobs: VecDeque<Arc<JobRecord>>,
    tasks: usize,
    /// How many of the oldest jobs have lost their tasks.
    trimmed: usize,
}

fn tasks(job: &JobRecord) -> usize {
    job.stages.iter().map(|stage| stage.tasks.len()).sum()
}

impl History {
    /// Oldest first.
    pub fn jobs(&self) -> Vec<Arc<JobRecord>> {
        self.0.lock().jobs.iter().cloned().collect()
    }

    pub fn job(&self, id: JobId) -> Option<Arc<JobRecord>> {
        let kept = self.0.lock();
        kept.jobs.get(id.checked_sub(kept.jobs.front()?.id)?).cloned()
    }

    pub(super) fn push(&self, job: JobRecord) {
        let kept = &mut *self.0.lock();
        kept.tasks += tasks(&job);
        kept.jobs.push_back(Arc::new(job));
        if kept.jobs.len() > MAX_JOBS {
            kept.tasks -= kept.jobs.pop_front().map_or(0, |oldest| tasks(&oldest));
            kept.trimmed = kept.trimmed.saturating_sub(1);
        }
        while kept.tasks > MAX_TASKS && kept.trimmed + 1 < kept.jobs.len() {
            let job = Arc::make_mut(&mut kept.jobs[kept.trimmed]);
            kept.tasks -= tasks(job);
            job.stages.iter_mut().for_each(|stage| stage.tasks = Vec::new());
            kept.trimmed += 1;
        }
    }
}

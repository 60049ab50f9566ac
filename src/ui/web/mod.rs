//! The views as a web page: served live, or written to one file.

mod page;
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use page::{is_ours, report};
use parking_lot::Mutex;
pub use server::Server;

use super::words::Names;
use crate::api::{SparkContext, StorageState};
use crate::scheduler::{Event, JobRecord, Listener};

/// How often the page's copy of a running job is renewed.
const RENEWAL: Duration = Duration::from_millis(100);

/// The job that runs now, which the history doesn't have yet. It is copied only once a page wants it.
#[derive(Default)]
pub struct RunningJob {
    wanted: AtomicBool,
    copy: Mutex<Option<(Instant, Arc<JobRecord>)>>,
}

impl Listener for Arc<RunningJob> {
    fn on_event(&mut self, event: &Event, job: &JobRecord) {
        if !self.wanted.load(Ordering::Relaxed) {
            return;
        }
        let mut copy = self.copy.lock();
        if matches!(event, Event::JobEnded) {
            *copy = None;
        } else if copy.as_ref().map_or(job.started, |(made, _)| *made).elapsed() >= RENEWAL {
            *copy = Some((Instant::now(), Arc::new(JobRecord { duration: job.started.elapsed(), ..job.clone() })));
        }
    }
}

/// Everything that a page shows of one context.
#[derive(Clone)]
pub struct Scene {
    sc: SparkContext,
    running: Arc<RunningJob>,
    names: Arc<Names>,
    /// As it was when the scheduler was last free to say.
    storage: Arc<StorageState>,
}

impl Scene {
    pub fn new(sc: &SparkContext, running: &Arc<RunningJob>, names: Names) -> Self {
        Self { sc: sc.clone(), running: running.clone(), names: Arc::new(names), storage: Arc::new(sc.storage()) }
    }

    /// Oldest first, with the running one last.
    fn jobs(&self) -> Vec<Arc<JobRecord>> {
        let running = self.running.copy.lock().as_ref().map(|(_, job)| job.clone());
        let mut jobs = self.sc.history().jobs();
        let newest = jobs.last().map(|job| job.id);
        jobs.extend(running.filter(|job| Some(job.id) > newest));
        jobs
    }
}

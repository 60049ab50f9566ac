//! The scheduler's decisions as Spark's INFO log words them.

use super::Terminal;
use super::text::escape;
use super::words;
use crate::executor::StageId;
use crate::lang::Sources;
use crate::rdd::RddInfo;
use crate::scheduler::{Event, JobRecord, JobStatus, Listener, StageRecord, StageStatus};

const SCHEDULER: &str = "DAGScheduler";
const TASKS: &str = "TaskSetManager";

pub struct InfoLog {
    terminal: Terminal,
    sources: Sources,
}

impl Listener for InfoLog {
    fn on_event(&mut self, event: &Event, job: &JobRecord) {
        if matches!(event, Event::Tick) {
            // What a long job prints should not wait in the buffer. A failure comes back with the next flush.
            let _ = self.terminal.flush();
        } else if job.log_level.shows_info() {
            let (logger, messages) = self.messages(event, job);
            let now = jiff::ZonedDateTime::now().strftime("%y/%m/%d %H:%M:%S").to_string();
            let lines = messages.iter().map(|message| format!("{now} INFO {logger}: {}", escape(message)));
            self.terminal.report(&lines.collect::<Vec<_>>());
        }
    }
}

impl InfoLog {
    pub fn new(terminal: &Terminal, sources: &Sources) -> Self {
        Self { terminal: terminal.clone(), sources: sources.clone() }
    }

    fn messages(&self, event: &Event, job: &JobRecord) -> (&'static str, Vec<String>) {
        let at = |position: &usize| &job.stages[*position];
        match event {
            Event::JobStarted => (SCHEDULER, self.plan(job)),
            Event::StageWaiting { stage, missing } if at(stage).info.shuffle.is_none() => {
                (SCHEDULER, vec![format!("Missing parents: {}", parents(missing))])
            }
            Event::StageSubmitted { stage, tasks } => {
                let rdd = at(stage).info.rdd();
                let stage = format!("{} ({} at {})", name(at(stage)), words::class(rdd), self.call_site(rdd));
                let ready = format!("Submitting {stage}, which has no missing parents");
                (SCHEDULER, vec![ready, format!("Submitting {tasks} missing tasks from {stage}")])
            }
            Event::TaskStarted { stage, partition, attempt } => {
                (TASKS, vec![format!("Starting task {partition}.{attempt} in stage {}", at(stage).info.id)])
            }
            Event::TaskEnded { stage } => (TASKS, task_end(at(stage)).into_iter().collect()),
            Event::OutputLost { stage, shuffle, map } => {
                let cause = format!("map output {map} of shuffle {shuffle} is lost");
                (SCHEDULER, vec![format!("Resubmitting {} due to fetch failure: {cause}", name(at(stage)))])
            }
            Event::StageEnded { stage } => {
                let stage = at(stage);
                let ending = if matches!(stage.status, StageStatus::Ran) { "finished" } else { stage.status.name() };
                let took = stage.duration.as_millis();
                (SCHEDULER, vec![format!("{} {ending} in {took} ms", self.described(stage, job))])
            }
            Event::JobEnded => {
                let ending = if matches!(job.status, JobStatus::Succeeded) { "finished" } else { job.status.name() };
                let took = job.duration.as_secs_f64() * 1e3;
                (SCHEDULER, vec![format!("Job {} {ending}: {}, took {took:.3} ms", job.id, job.call_site)])
            }
            Event::StageWaiting { .. } | Event::Tick => (SCHEDULER, Vec::new()),
        }
    }

    fn plan(&self, job: &JobRecord) -> Vec<String> {
        let partitions = job.stages.last().map_or(0, |last| last.planned);
        let mut messages = vec![format!("Got job {} ({}) with {partitions} output partitions", job.id, job.call_site)];
        for stage in &job.stages {
            if let StageStatus::Skipped(skip) = &stage.status {
                messages.push(format!("Skipping {}: {}", self.described(stage, job), words::skip_reason(skip)));
            }
        }
        if let Some(last) = job.stages.last() {
            messages.push(format!("Final stage: {}", self.described(last, job)));
            messages.push(format!("Parents of final stage: {}", parents(&last.info.parents)));
        }
        messages
    }

    /// A map stage is known by its last RDD's call, and the result stage by the action's.
    fn described(&self, stage: &StageRecord, job: &JobRecord) -> String {
        let call = if stage.info.shuffle.is_some() { self.call_site(stage.info.rdd()) } else { job.call_site.clone() };
        format!("{} ({call})", name(stage))
    }

    fn call_site(&self, rdd: &RddInfo) -> String {
        format!("{} at {}", rdd.origin.method, self.sources.describe(rdd.origin.site))
    }
}

fn name(stage: &StageRecord) -> String {
    format!("{} {}", if stage.info.shuffle.is_some() { "ShuffleMapStage" } else { "ResultStage" }, stage.info.id)
}

fn parents(stages: &[StageId]) -> String {
    format!("List({})", stages.iter().map(|id| format!("ShuffleMapStage {id}")).collect::<Vec<_>>().join(", "))
}

fn task_end(stage: &StageRecord) -> Option<String> {
    let task = stage.tasks.last()?;
    let ending = if matches!(task.status, crate::scheduler::TaskStatus::Succeeded) { "Finished" } else { "Lost" };
    let (took, id) = (task.metrics.duration.as_millis(), stage.info.id);
    Some(format!(
        "{ending} task {}.{} in stage {id} in {took} ms ({}/{})",
        task.partition, task.attempt, stage.done, stage.planned
    ))
}

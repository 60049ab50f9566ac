//! One job from start to end: submits stages as their parents finish, and recovers from lost outputs.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hashbrown::HashMap;

use super::plan::{Stage, input_demands};
use super::{Event, Job, JobRecord, JobStatus, MapOutput, Outcome, Scheduler, StageStatus, TaskRecord, TaskStatus};
use crate::executor::{Output, TaskEvent, TaskFailure, TaskId, TaskMetrics, TaskOutput, TaskSet};
use crate::lang::{AccumulatorUpdate, ErrorKind, ScriptError};
use crate::rdd::ShuffleId;
use crate::value::Owned;

/// How long to wait for the backend before looking for Ctrl-C and telling listeners that time passes.
const TICK: Duration = Duration::from_millis(25);
/// How often one map output may be lost in one job before the job gives up.
const MAX_LOSSES: usize = 10;

pub(super) struct Run<'a> {
    scheduler: &'a mut Scheduler,
    job: JobRecord,
    stages: Vec<Stage>,
    /// One for each stage.
    progress: Vec<Progress>,
    sets: HashMap<u64, Submission>,
    request: Job<'a>,
    results: HashMap<usize, Owned>,
    /// With the stage and partition that made them.
    updates: Vec<((usize, usize), Vec<AccumulatorUpdate>)>,
    losses: HashMap<(ShuffleId, usize), usize>,
    /// Why the job is ending early, once it is.
    failure: Option<ScriptError>,
    traceless: bool,
}

#[derive(Default)]
struct Progress {
    /// Whether it waits for parents or has tasks out.
    active: bool,
    waiting_for: usize,
    /// The stages that wait for this one.
    children: Vec<usize>,
    /// Shuffles that a task failed to read. They are needed, whatever the cache seems to cover.
    needs: Vec<ShuffleId>,
    submitted: bool,
}

/// A task set that the backend has not yet ended.
struct Submission {
    stage: usize,
    unfinished: usize,
    /// The slot and start of each running task, by partition and attempt.
    running: HashMap<(usize, usize), (usize, Duration)>,
    lacks_input: bool,
    /// The latest error of a task that had attempts left.
    error: Option<ScriptError>,
}

impl<'a> Run<'a> {
    pub fn new(
        scheduler: &'a mut Scheduler,
        job: JobRecord,
        stages: Vec<Stage>,
        request: Job<'a>,
        traceless: bool,
    ) -> Self {
        Self {
            scheduler,
            job,
            progress: stages.iter().map(|_| Progress::default()).collect(),
            stages,
            sets: HashMap::new(),
            request,
            results: HashMap::new(),
            updates: Vec::new(),
            losses: HashMap::new(),
            failure: None,
            traceless,
        }
    }

    /// Returns once no task of the job runs any more.
    pub fn finish(mut self) -> (JobRecord, Outcome) {
        self.tell(Event::JobStarted);
        if let Some(result_stage) = self.stages.len().checked_sub(1) {
            self.submit(result_stage);
        }
        while !self.sets.is_empty() {
            if self.failure.is_none() && self.scheduler.interrupt.load(Ordering::Relaxed) {
                self.abort(ScriptError::interrupted());
            }
            match self.scheduler.blocks.backend.next_event(TICK) {
                Some(TaskEvent::Started { task, slot, at }) => {
                    self.task_started(task, slot, at.saturating_duration_since(self.job.started));
                }
                Some(TaskEvent::Ended { task, result, metrics }) => self.task_ended(task, result, metrics),
                Some(TaskEvent::Lost { set, outputs }) => self.outputs_lost(set, &outputs),
                Some(TaskEvent::SetEnded { set }) => self.set_ended(set),
                None => self.tell(Event::Tick),
            }
        }
        self.conclude()
    }

    fn tell(&mut self, event: Event) {
        if !self.traceless {
            self.job.duration = self.job.started.elapsed();
            self.scheduler.listeners.iter_mut().for_each(|listener| listener.on_event(&event, &self.job));
        }
    }

    /// Launches the stage, or else the missing ancestors that can start now.
    fn submit(&mut self, stage: usize) {
        let mut stack = vec![stage];
        while let Some(stage) = stack.pop() {
            if std::mem::replace(&mut self.progress[stage].active, true) {
                continue;
            }
            self.job.stages[stage].status = StageStatus::Pending;
            let missing = self.missing_parents(stage);
            let ids = missing.iter().map(|parent| self.job.stages[*parent].info.id).collect();
            self.tell(Event::StageWaiting { stage, missing: ids });
            self.progress[stage].waiting_for = missing.len();
            missing.iter().for_each(|parent| self.progress[*parent].children.push(stage));
            if missing.is_empty() {
                self.launch(stage);
            }
            stack.extend(missing.into_iter().rev());
        }
    }

    fn missing_parents(&self, stage: usize) -> Vec<usize> {
        let blocks = &self.scheduler.blocks;
        let mut missing = self.stages[stage].inputs.clone();
        missing.retain(|(shuffle, _)| !blocks.shuffles[shuffle].is_complete());
        if !missing.is_empty() {
            let demands = input_demands(blocks, &self.job.stages[stage].info);
            missing.retain(|(shuffle, _)| demands[shuffle].is_ok() || self.progress[stage].needs.contains(shuffle));
        }
        missing.into_iter().map(|(_, parent)| parent).collect()
    }

    fn missing_partitions(&self, stage: usize) -> Vec<usize> {
        match &self.stages[stage].shuffle {
            Some(shuffle) => self.scheduler.blocks.shuffles[&shuffle.id].missing().collect(),
            None => self
                .request
                .partitions
                .iter()
                .copied()
                .filter(|partition| !self.results.contains_key(partition))
                .collect(),
        }
    }

    fn launch(&mut self, stage: usize) {
        let partitions = self.missing_partitions(stage);
        let tasks = partitions.len();
        let record = &mut self.job.stages[stage];
        record.status = StageStatus::Running;
        record.planned = record.done + tasks;
        let first = !std::mem::replace(&mut self.progress[stage].submitted, true);
        if first {
            record.start = self.job.started.elapsed();
        }
        let output = match &self.stages[stage].shuffle {
            Some(shuffle) => {
                if first {
                    record.lost = self.scheduler.blocks.shuffles[&shuffle.id].lost();
                }
                Output::Shuffle(shuffle.clone())
            }
            None => Output::Result(self.request.action.clone(), self.job.origin.clone()),
        };
        let info = record.info.clone();
        let filter =
            self.request.filter.as_ref().filter(|_| info.shuffle.is_none()).map(|op| (op, self.request.origin));
        let plan = Arc::new(self.stages[stage].for_tasks(&info, &self.job.stages, filter, output));
        let id = self.scheduler.next_set;
        self.scheduler.next_set += 1;
        self.sets.insert(
            id,
            Submission { stage, unfinished: tasks, running: HashMap::new(), lacks_input: false, error: None },
        );
        self.tell(Event::StageSubmitted { stage, tasks });
        self.scheduler.blocks.backend.submit(TaskSet {
            id,
            stage: info.id,
            plan,
            partitions,
            max_failures: self.scheduler.settings.max_failures.max(1),
            delay: if self.traceless { Duration::ZERO } else { self.scheduler.settings.delay }.into(),
            traceless: self.traceless,
        });
    }

    fn task_started(&mut self, task: TaskId, slot: usize, start: Duration) {
        let Some(set) = self.sets.get_mut(&task.set) else { return };
        set.running.insert((task.partition, task.attempt), (slot, start));
        let stage = set.stage;
        self.job.stages[stage].launched += 1;
        self.job.stages[stage].running += 1;
        self.tell(Event::TaskStarted { stage, partition: task.partition, attempt: task.attempt });
    }

    fn task_ended(&mut self, task: TaskId, result: Result<TaskOutput, TaskFailure>, metrics: TaskMetrics) {
        let Some(set) = self.sets.get_mut(&task.set) else { return };
        let stage = set.stage;
        let record = &mut self.job.stages[stage];
        let started = set.running.remove(&(task.partition, task.attempt));
        record.running -= usize::from(started.is_some());
        let status = match &result {
            Ok(_) => {
                set.unfinished -= 1;
                record.done += 1;
                record.totals.add(&metrics);
                TaskStatus::Succeeded
            }
            Err(TaskFailure::Cancelled) => TaskStatus::Cancelled,
            Err(failure) => {
                set.lacks_input |= matches!(failure, TaskFailure::Fetch { .. });
                record.failures += 1;
                TaskStatus::Failed
            }
        };
        let written = MapOutput { job: self.job.id, records: metrics.shuffle_records, bytes: metrics.shuffle_bytes };
        let (slot, start) = started.unwrap_or_default();
        record.tasks.push(TaskRecord {
            partition: task.partition,
            attempt: task.attempt,
            slot,
            start,
            status,
            metrics,
        });
        self.tell(Event::TaskEnded { stage });
        match result {
            Ok(output) => self.keep(stage, task, output, written),
            Err(TaskFailure::Fetch { shuffle, map }) => self.output_lost(stage, task.set, shuffle, map),
            Err(TaskFailure::Error(error)) => self.task_failed(stage, task, error),
            Err(TaskFailure::Evicted | TaskFailure::Cancelled) => {}
        }
    }

    fn keep(&mut self, stage: usize, task: TaskId, output: TaskOutput, written: MapOutput) {
        if !output.accumulators.is_empty() {
            self.updates.push(((stage, task.partition), output.accumulators));
        }
        let blocks = &mut self.scheduler.blocks;
        if let Some(known) =
            self.stages[stage].shuffle.as_ref().and_then(|shuffle| blocks.shuffles.get_mut(&shuffle.id))
        {
            return known.add(task.partition, written, task.set);
        }
        self.results.insert(task.partition, output.value);
    }

    fn task_failed(&mut self, stage: usize, task: TaskId, mut error: ScriptError) {
        if !error.is_catchable() {
            return self.abort(error);
        }
        let tries = task.attempt + 1;
        let place = format!("in stage {}, partition {}", self.job.stages[stage].info.id, task.partition);
        error.notes.push(if tries > 1 { format!("{place}, after {tries} attempts") } else { place });
        if tries >= self.scheduler.settings.max_failures {
            self.fail(stage, error);
        } else if let Some(set) = self.sets.get_mut(&task.set) {
            set.error = Some(error);
        }
    }

    fn outputs_lost(&mut self, id: u64, outputs: &[(ShuffleId, usize)]) {
        let Some(set) = self.sets.get_mut(&id) else { return };
        set.lacks_input = true;
        let stage = set.stage;
        outputs.iter().for_each(|(shuffle, map)| self.output_lost(stage, id, *shuffle, *map));
    }

    fn output_lost(&mut self, stage: usize, set: u64, shuffle: ShuffleId, map: usize) {
        if !self.progress[stage].needs.contains(&shuffle) {
            self.progress[stage].needs.push(shuffle);
        }
        // Many tasks report one loss, and a late one may be speaking of an output that has been made anew.
        let blocks = &mut self.scheduler.blocks;
        if blocks.shuffles.get(&shuffle).and_then(|known| known.written_by(map)).is_none_or(|writer| writer > set) {
            return;
        }
        blocks.lose_output(shuffle, map);
        if let Some((_, parent)) = self.stages[stage].inputs.iter().find(|(id, _)| *id == shuffle) {
            self.job.stages[*parent].lost += 1;
        } else {
            // The stage has lost some of its own output before it finished.
            self.job.stages[stage].lost += 1;
        }
        self.tell(Event::OutputLost { stage, shuffle, map });
        let losses = self.losses.entry((shuffle, map)).or_default();
        *losses += 1;
        if *losses >= MAX_LOSSES {
            let message =
                format!("output {map} of shuffle {shuffle} was lost or damaged {MAX_LOSSES} times in one job");
            self.fail(stage, ScriptError::new(message).help("check the disk that holds spark.local.dir"));
        }
    }

    fn set_ended(&mut self, id: u64) {
        let Some(Submission { stage, unfinished, lacks_input, error, .. }) = self.sets.remove(&id) else { return };
        if unfinished > 0 && !lacks_input {
            // The backend gave up, perhaps on an error that no further attempt would cure.
            match error {
                Some(error) => self.fail(stage, error),
                None => self.abort(ScriptError::interrupted()),
            }
        }
        self.progress[stage].active = false;
        let complete = self.missing_partitions(stage).is_empty();
        if !complete && self.failure.is_none() {
            return self.submit(stage);
        }
        let record = &mut self.job.stages[stage];
        record.duration = self.job.started.elapsed().saturating_sub(record.start);
        if record.status != StageStatus::Failed {
            record.status = if complete { StageStatus::Ran } else { StageStatus::Cancelled };
        }
        self.tell(Event::StageEnded { stage });
        for child in std::mem::take(&mut self.progress[stage].children) {
            self.progress[child].waiting_for -= 1;
            if self.progress[child].waiting_for == 0 && self.failure.is_none() {
                self.progress[child].active = false;
                self.submit(child);
            }
        }
    }

    fn fail(&mut self, stage: usize, error: ScriptError) {
        if self.failure.is_none() {
            self.job.stages[stage].status = StageStatus::Failed;
            self.abort(error);
        }
    }

    /// Ends the job early. Tasks that finish meanwhile still leave their map outputs for the next job.
    fn abort(&mut self, error: ScriptError) {
        if self.failure.is_none() {
            self.failure = Some(error);
            self.scheduler.blocks.backend.cancel();
        }
    }

    fn conclude(mut self) -> (JobRecord, Outcome) {
        for record in self.job.stages.iter_mut().filter(|record| record.status == StageStatus::Pending) {
            record.status = StageStatus::Cancelled;
        }
        let results = match self.failure.take() {
            None => Ok(self.request.partitions.iter().filter_map(|partition| self.results.remove(partition)).collect()),
            Some(mut error) => {
                let action = self.job.origin.site;
                if error.site.is_some_and(|site| site != action) {
                    error.callers.push(action);
                }
                Err(error.at(action))
            }
        };
        (self.job.status, self.job.error) = match &results {
            Ok(_) => (JobStatus::Succeeded, None),
            Err(error) if matches!(error.kind, ErrorKind::Interrupted | ErrorKind::Exit(_)) => {
                (JobStatus::Cancelled, None)
            }
            Err(error) => (JobStatus::Failed, Some(error.message.clone())),
        };
        self.tell(Event::JobEnded);
        self.updates.sort_by_key(|(task, _)| *task);
        let accumulators = self.updates.into_iter().flat_map(|(_, updates)| updates).collect();
        (self.job, Outcome { results, accumulators })
    }
}

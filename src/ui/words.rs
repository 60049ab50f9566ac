//! What happened to jobs and stages, in the words that every view uses.

use std::collections::{BTreeMap, HashMap};

use super::text::{Tone, bytes, count, cut, escape, ids, number, time};
use crate::rdd::{Rdd, RddId, RddInfo};
use crate::scheduler::{JobRecord, JobStatus, Skip, StageRecord, StageStatus};

pub const NO_STAGES: &str = "no stages: there are no partitions to compute";
/// The most columns that a user's name for something gets.
const NAME_WIDTH: usize = 32;

/// The variables that hold RDDs, by which people know them.
#[derive(Clone, Debug, Default)]
pub struct Names(HashMap<RddId, String>);

impl Names {
    pub fn new(variables: &[(String, Rdd)]) -> Self {
        let is_result = |name: &str| name.strip_prefix("res").is_some_and(|n| n.parse::<usize>().is_ok());
        let (results, chosen): (Vec<_>, Vec<_>) = variables.iter().partition(|(name, _)| is_result(name));
        Self(results.into_iter().chain(chosen).map(|(name, rdd)| (rdd.id(), name.clone())).collect())
    }

    /// The RDD's variable, or else the name given with `setName`.
    pub fn of(&self, rdd: &RddInfo) -> Option<String> {
        let name = self.0.get(&rdd.id).map(String::as_str).or(rdd.name.as_deref())?;
        Some(cut(&escape(name), NAME_WIDTH).into_owned())
    }

    /// "counts = reduceByKey", or just the method if no variable holds the RDD.
    pub fn step(&self, rdd: &RddInfo) -> String {
        match (self.of(rdd), self.0.contains_key(&rdd.id)) {
            (Some(variable), true) => format!("{variable} = {}", rdd.origin.method),
            (Some(name), false) => format!("{} ({name})", rdd.origin.method),
            (None, _) => rdd.origin.method.to_string(),
        }
    }
}

/// "ShuffledRDD[4]".
pub fn class(rdd: &RddInfo) -> String {
    format!("{}[{}]", rdd.class, rdd.id)
}

/// What a job is for, if that is not plain from its call or the user has said.
pub fn job_purpose(job: &JobRecord) -> String {
    let purposes: Vec<&str> = job.label.as_deref().into_iter().chain(job.description.as_deref()).collect();
    escape(&purposes.join("; ")).into_owned()
}

pub fn job_title(job: &JobRecord) -> String {
    let ending = match job.status {
        JobStatus::Failed => " failed",
        JobStatus::Cancelled => " cancelled",
        JobStatus::Running | JobStatus::Succeeded => "",
    };
    let title = format!("Job {}{ending}: {}", job.id, escape(&job.call_site));
    match job_purpose(job) {
        purpose if purpose.is_empty() => title,
        purpose => format!("{title} ({purpose})"),
    }
}

pub fn is_skipped(stage: &StageRecord) -> bool {
    matches!(stage.status, StageStatus::Skipped(_))
}

pub fn tone(status: &StageStatus) -> Tone {
    match status {
        StageStatus::Pending => Tone::Plain,
        StageStatus::Running => Tone::Running,
        StageStatus::Ran => Tone::Ran,
        StageStatus::Skipped(_) => Tone::Skipped,
        StageStatus::Failed => Tone::Failed,
        StageStatus::Cancelled => Tone::Faint,
    }
}

pub fn skip_reason(skip: &Skip) -> String {
    match skip {
        Skip::Reused { shuffle, job } => format!("shuffle {shuffle} reused from job {job}"),
        Skip::LaterShuffle { shuffle, .. } => format!("not needed: shuffle {shuffle} is reused"),
        Skip::Cached { rdd } => format!("not needed: RDD {rdd} is cached"),
        Skip::NoPartitions => "it has no partitions".to_owned(),
    }
}

/// "4 tasks", or "1 of 4 tasks" if the job needs only some of the stage's partitions.
pub fn tasks(stage: &StageRecord) -> String {
    let all = count(stage.info.partitions, "task");
    if stage.planned < stage.info.partitions { format!("{} of {all}", number(stage.planned)) } else { all }
}

/// Whether stages are a forecast or belong to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tense {
    Forecast,
    Recorded,
}

/// A stage's fate in a few words: "ran 3 tasks", "would be skipped".
pub fn verdict(stage: &StageRecord, tense: Tense) -> String {
    match (&stage.status, tense) {
        (StageStatus::Skipped(_), Tense::Forecast) => "would be skipped".to_owned(),
        (_, Tense::Forecast) => format!("would run {}", tasks(stage)),
        (StageStatus::Pending, _) => format!("waits to run {}", tasks(stage)),
        (StageStatus::Running, _) => format!("running, {} of {} done", stage.done, count(stage.planned, "task")),
        (StageStatus::Ran, _) => format!("ran {}", tasks(stage)),
        (status, _) => status.name().to_owned(),
    }
}

/// Why a stage was skipped, or what is unusual about its run.
pub fn remarks(stage: &StageRecord) -> Vec<String> {
    if let StageStatus::Skipped(skip) = &stage.status {
        return vec![skip_reason(skip)];
    }
    let totals = &stage.totals;
    let mut remarks = Vec::new();
    if stage.lost > 0 {
        remarks.push(format!("redoes {}", count(stage.lost, "lost map output")));
    }
    if stage.lost_cached > 0 {
        remarks.push(format!("redoes {}", count(stage.lost_cached, "lost cached partition")));
    }
    for (rdd, hits) in &totals.cache_hits {
        remarks.push(format!("{} of RDD {rdd} from cache", count(hits, "partition")));
    }
    if stage.failures > 0 {
        remarks.push(count(stage.failures, "failed attempt"));
    }
    if totals.spilled_bytes > 0 {
        remarks.push(format!("{} spilled to disk", bytes(totals.spilled_bytes)));
    }
    remarks.extend(changes_to_data(totals.skipped_rows, totals.escaped_cells));
    remarks
}

/// What readers left out and writers altered, which no report may hide.
pub fn changes_to_data(skipped_rows: u64, escaped_cells: u64) -> impl Iterator<Item = String> {
    let rows = (skipped_rows > 0).then(|| format!("{} dropped", count(skipped_rows, "malformed row")));
    let cells = (escaped_cells > 0).then(|| format!("{} given a leading '", count(escaped_cells, "formula cell")));
    rows.into_iter().chain(cells)
}

/// What a stage made and how long that took: "10 records to shuffle 0, 0.2 ms".
pub fn output(stage: &StageRecord) -> String {
    let took = time(stage.duration);
    match stage.info.shuffle {
        Some(shuffle) => format!("{} to shuffle {shuffle}, {took}", count(stage.totals.shuffle_records, "record")),
        None => format!("{}, {took}", count(stage.totals.records, "record")),
    }
}

/// Stands for stages that a view leaves out: "6 more stages (2-7): 4 ran, 2 skipped".
pub fn more_stages(stages: &[&StageRecord], tense: Tense) -> String {
    let mut fates = BTreeMap::new();
    for stage in stages {
        let fate = match tense {
            Tense::Forecast if is_skipped(stage) => "would be skipped",
            Tense::Forecast => "would run",
            Tense::Recorded => stage.status.name(),
        };
        *fates.entry(fate).or_insert(0) += 1;
    }
    let how_many = |n: usize| if n == stages.len() { "all".to_owned() } else { number(n) };
    let fates: Vec<String> = fates.iter().map(|(fate, n)| format!("{} {fate}", how_many(*n))).collect();
    let which = ids(stages.iter().map(|stage| stage.info.id));
    format!("{} ({which}): {}", count(stages.len(), "more stage"), fates.join(", "))
}

/// An RDD's name if it has one, and else "RDD 4".
pub fn known_as(rdd: &RddInfo, names: &Names) -> String {
    names.of(rdd).unwrap_or_else(|| format!("RDD {}", rdd.id))
}

/// "Stage 2", "Jobs 0-3".
pub fn numbered(noun: &str, numbers: Vec<usize>) -> String {
    format!("{noun}{} {}", if numbers.len() == 1 { "" } else { "s" }, ids(numbers))
}

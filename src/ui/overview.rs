//! The tables of jobs, stages and storage, which the terminal and the page both show.

use std::sync::Arc;

use super::table::{Column, Table};
use super::text::{bytes, escape, ids, number, time};
use super::words::{self, Names, is_skipped};
use crate::api::{CacheState, ShuffleState};
use crate::scheduler::{JobRecord, StageRecord, StageStatus, TaskStatus};

pub const NO_JOBS: &str = "No job has run yet. An action such as count or collect starts one.";
pub const STAGES_LEGEND: &str =
    "records: made by the stage's last RDD. skew: the most that one task made, over the mean.";
pub const SHUFFLES_TITLE: &str = "Shuffle-id-to-stage map";
pub const SHUFFLES_LEGEND: &str = "A job skips a stage whose map outputs are all here.";
pub const NO_SHUFFLES: &str = "No job has needed a shuffle yet.";
pub const CACHES_TITLE: &str = "Cached RDDs";
pub const NO_CACHES: &str = "Nothing is cached. After cache(), the next action keeps an RDD's partitions.";

/// Blank for zero, so that what did happen stands out.
fn unless_zero(n: u64, show: fn(u64) -> String) -> String {
    if n == 0 { String::new() } else { show(n) }
}

pub fn jobs(jobs: &[Arc<JobRecord>]) -> Table {
    let row = |job: &Arc<JobRecord>| {
        let sum = |part: fn(&StageRecord) -> u64| job.stages.iter().map(part).sum::<u64>();
        vec![
            job.id.to_string(),
            escape(&job.call_site).into_owned(),
            job.status.name().to_owned(),
            number(sum(|stage| matches!(stage.status, StageStatus::Ran).into())),
            number(sum(|stage| is_skipped(stage).into())),
            number(sum(|stage| stage.launched as u64)),
            time(job.duration),
            unless_zero(sum(|stage| stage.totals.shuffle_bytes), bytes),
            unless_zero(sum(|stage| stage.totals.spilled_bytes), bytes),
        ]
    };
    let mut columns = vec![Column::number("job"), Column::text("action"), Column::text("status")];
    columns.extend(["stages\nrun", "stages\nskipped", "tasks", "time", "shuffled", "spilled"].map(Column::number));
    Table { columns, rows: jobs.iter().map(row).collect() }.without_blank_columns()
}

/// What the table of jobs has no room for.
pub fn job_notes(jobs: &[Arc<JobRecord>]) -> Vec<String> {
    footnotes("Job", jobs.iter().map(|job| (job.id, words::job_purpose(job))).collect())
}

/// What the table of stages has no room for.
pub fn stage_notes<'a>(stages: impl Iterator<Item = &'a StageRecord>) -> Vec<String> {
    footnotes("Stage", stages.map(|stage| (stage.info.id, words::remarks(stage).join("; "))).collect())
}

/// Neighbours with the same note share a line.
fn footnotes(noun: &str, notes: Vec<(usize, String)>) -> Vec<String> {
    let runs = notes.chunk_by(|a, b| a.1 == b.1).filter(|run| !run[0].1.is_empty());
    runs.map(|run| format!("{}: {}", words::numbered(noun, run.iter().map(|(id, _)| *id).collect()), run[0].1))
        .collect()
}

pub fn stages<'a>(stages: impl Iterator<Item = &'a StageRecord>) -> Table {
    let row = |stage: &StageRecord| {
        let mut row = vec![stage.info.id.to_string(), stage.status.name().to_owned()];
        row.push(format!("{}/{}", stage.done, stage.info.partitions));
        if stage.launched > 0 {
            let totals = &stage.totals;
            let slowest = stage.tasks.iter().map(|task| task.metrics.duration).max();
            row.extend([
                time(stage.duration),
                slowest.map(time).unwrap_or_default(),
                number(totals.records),
                skew(stage),
            ]);
            let written = [number(totals.shuffle_records), bytes(totals.shuffle_bytes)];
            row.extend(if stage.info.shuffle.is_some() { written } else { Default::default() });
            row.push(unless_zero(totals.spilled_bytes, bytes));
        }
        row.resize(10, String::new());
        row
    };
    let mut columns = vec![Column::number("stage"), Column::text("status")];
    let figures =
        ["tasks", "time", "slowest\ntask", "records", "skew", "shuffle\nrecords", "shuffle\nbytes", "spilled"];
    columns.extend(figures.map(Column::number));
    Table { columns, rows: stages.map(row).collect() }.without_blank_columns()
}

/// The largest task's records over the mean. Unlike times, records are the same in every run.
fn skew(stage: &StageRecord) -> String {
    let succeeded = stage.tasks.iter().filter(|task| matches!(task.status, TaskStatus::Succeeded));
    let records: Vec<u64> = succeeded.map(|task| task.metrics.records).collect();
    match records.iter().max() {
        Some(most @ 1..) => format!("{:.1}x", *most as f64 * records.len() as f64 / records.iter().sum::<u64>() as f64),
        _ => String::new(),
    }
}

pub fn shuffles(shuffles: &[ShuffleState]) -> Table {
    let row = |shuffle: &ShuffleState| {
        let outputs = || shuffle.outputs.iter().flatten();
        let lost = if shuffle.lost > 0 { format!(", {} lost", shuffle.lost) } else { String::new() };
        vec![
            shuffle.id.to_string(),
            shuffle.stage.to_string(),
            shuffle.origin.method.to_string(),
            format!("{} of {}{lost}", outputs().count(), shuffle.outputs.len()),
            ids(outputs().map(|output| output.job)),
            number(outputs().map(|output| output.records).sum::<u64>()),
            bytes(outputs().map(|output| output.bytes).sum()),
        ]
    };
    let mut columns = vec![Column::number("shuffle"), Column::number("stage"), Column::text("for")];
    columns.extend([
        Column::text("map outputs"),
        Column::text("from job"),
        Column::number("records"),
        Column::number("size"),
    ]);
    Table { columns, rows: shuffles.iter().map(row).collect() }
}

pub fn caches(caches: &[CacheState], names: &Names) -> Table {
    let row = |cache: &CacheState| {
        let unused = if cache.reachable { "" } else { " (no longer in use)" };
        vec![
            cache.rdd.id.to_string(),
            names.step(&cache.rdd) + unused,
            format!("{} of {}", cache.cached.len(), cache.rdd.partitions),
            bytes(cache.cached.iter().map(|partition| partition.memory_bytes).sum()),
            bytes(cache.cached.iter().map(|partition| partition.disk_bytes).sum()),
        ]
    };
    let mut columns = vec![Column::number("RDD"), Column::text("made by"), Column::text("partitions cached")];
    columns.extend(["in memory", "on disk"].map(Column::number));
    Table { columns, rows: caches.iter().map(row).collect() }
}

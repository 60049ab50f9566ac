//! A job's tasks on the threads over time, as text and as a picture.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::picture::{self, class};
use super::text::{Look, Tone, count, fit, gap, time};
use super::words::{self, is_skipped};
use crate::executor::StageId;
use crate::scheduler::{JobRecord, StageRecord, TaskRecord, TaskStatus};

/// How many stages get a row of their own.
const MOST_STAGES: usize = 14;
/// Threads past this many get a row only if they ran something.
const MOST_IDLE_THREADS: usize = 8;
/// The picture's measures: the room for row labels, the time axis, and one row.
const LABELS: f64 = 84.0;
const AXIS: f64 = 760.0;
const ROW: f64 = 32.0;

struct Timeline<'a> {
    /// Each thread with its tasks in the order they started.
    threads: BTreeMap<usize, Vec<(StageId, &'a TaskRecord)>>,
    stages: Vec<&'a StageRecord>,
    end: Duration,
}

impl<'a> Timeline<'a> {
    fn new(job: &'a JobRecord) -> Option<Self> {
        let mut threads: BTreeMap<_, _> =
            (0..job.slots.min(MOST_IDLE_THREADS)).map(|slot| (slot, Vec::new())).collect();
        let stages: Vec<_> = job.stages.iter().filter(|stage| !stage.tasks.is_empty()).collect();
        for stage in &stages {
            stage.tasks.iter().for_each(|task| threads.entry(task.slot).or_default().push((stage.info.id, task)));
        }
        threads.values_mut().for_each(|tasks| tasks.sort_by_key(|(_, task)| task.start));
        let end = stages.iter().map(|stage| extent(stage).end).max()?;
        Some(Self { threads, stages, end: end.max(Duration::from_nanos(1)) })
    }

    /// Where a moment falls on an axis of this length.
    fn at(&self, moment: Duration, length: f64) -> f64 {
        moment.div_duration_f64(self.end) * length
    }

    /// The cells that a stretch of time covers, at least one.
    fn cells(&self, stretch: Range<Duration>, width: usize) -> Range<usize> {
        let [start, end] = [stretch.start, stretch.end].map(|moment| self.at(moment, width as f64).round() as usize);
        let start = start.min(width - 1);
        start..end.clamp(start + 1, width)
    }
}

fn span(task: &TaskRecord) -> Range<Duration> {
    task.start..task.start + task.metrics.duration
}

/// From the start of a stage's first task to the end of its last.
fn extent(stage: &StageRecord) -> Range<Duration> {
    let spans = || stage.tasks.iter().map(span);
    spans().map(|span| span.start).min().unwrap_or_default()..spans().map(|span| span.end).max().unwrap_or_default()
}

fn task_tone(stage: StageId, task: &TaskRecord) -> Tone {
    if matches!(task.status, TaskStatus::Succeeded) { Tone::Series(stage) } else { Tone::Failed }
}

/// How much ran and how busy it kept the threads, or why there is nothing to draw.
pub fn summary(job: &JobRecord) -> String {
    let skipped: Vec<usize> = job.stages.iter().filter(|stage| is_skipped(stage)).map(|stage| stage.info.id).collect();
    let skipped =
        if skipped.is_empty() { String::new() } else { format!(" {}: skipped.", words::numbered("Stage", skipped)) };
    let Some(timeline) = Timeline::new(job) else {
        let forgotten = job.stages.iter().any(|stage| stage.done > 0);
        return if forgotten { "Its tasks are too old to be kept." } else { "No task has ended." }.to_owned()
            + &*skipped;
    };
    let tasks = || timeline.stages.iter().flat_map(|stage| &stage.tasks);
    let busy = timeline.at(tasks().map(|task| task.metrics.duration).sum(), 100.0) / job.slots.max(1) as f64;
    let (tasks, threads) = (count(tasks().count(), "task"), count(job.slots, "thread"));
    format!("{tasks} kept {threads} busy for {busy:.0}% of {}.{skipped}", time(timeline.end))
}

pub fn text(job: &JobRecord, look: Look) -> Vec<String> {
    let mut lines = look.paragraph(Tone::Strong, 0, &words::job_title(job));
    lines.extend(look.paragraph(Tone::Plain, 0, &summary(job)));
    let Some(timeline) = Timeline::new(job) else { return lines };
    let last_stage = timeline.stages.iter().map(|stage| stage.info.id).max().unwrap_or(0);
    let labels = format!("thread {}", job.slots).len().max(format!("stage {last_stage}").len()) + 1;
    let width = look.width().saturating_sub(labels + 1).max(4);

    lines.push(String::new());
    for (slot, tasks) in &timeline.threads {
        let mut cells = vec![(' ', Tone::Plain); width];
        for (stage, task) in tasks {
            let place = timeline.cells(span(task), width);
            for (at, c) in place.clone().zip(task_text(*stage, task, place.len()).chars()) {
                cells[at] = (c, task_tone(*stage, task));
            }
        }
        cells.truncate(cells.iter().rposition(|(c, _)| *c != ' ').map_or(0, |last| last + 1));
        let runs = cells.chunk_by(|a, b| a.1 == b.1);
        let runs = runs.map(|run| look.paint(run[0].1, run.iter().map(|(c, _)| c).collect::<String>()));
        let row = if tasks.is_empty() { look.paint(Tone::Faint, "idle") } else { runs.collect() };
        lines.push(fit(&format!("thread {slot}"), labels) + &*row);
    }
    let end = format!(" {}", time(timeline.end));
    lines.push(" ".repeat(labels) + &*look.paint(Tone::Faint, format!("0 {end:─>room$}", room = width - 2)));
    let hidden = gap(timeline.stages.len(), MOST_STAGES);
    for (at, stage) in timeline.stages.iter().enumerate() {
        if at == hidden.start {
            lines.push(look.paint(Tone::Faint, format!("... {}", count(hidden.len(), "more stage"))));
        } else if !hidden.contains(&at) {
            let place = timeline.cells(extent(stage), width);
            let line = look.paint(Tone::Series(stage.info.id), "━".repeat(place.len()));
            lines.push(fit(&format!("stage {}", stage.info.id), labels + place.start) + &*line);
        }
    }
    lines.push(String::new());
    lines.extend(look.paragraph(
        Tone::Faint,
        0,
        "[2.0===] is the task of stage 2 for partition 0, and | a very short one.",
    ));
    lines
}

fn task_text(stage: StageId, task: &TaskRecord, width: usize) -> String {
    let Some(room) = width.checked_sub(2) else { return "|".to_owned() };
    let name = Some(format!("{stage}.{}", task.partition)).filter(|name| name.len() <= room).unwrap_or_default();
    if matches!(task.status, TaskStatus::Succeeded) { format!("[{name:=<room$}]") } else { format!("[{name:x<room$}]") }
}

/// The picture, if any task has ended.
pub fn svg(job: &JobRecord) -> Option<String> {
    let timeline = Timeline::new(job)?;
    let bottom = 8.0 + ROW * timeline.threads.len() as f64;
    let mut shapes = Vec::new();
    for tick in 0..=4 {
        let x = LABELS + AXIS * f64::from(tick) / 4.0;
        let label = if tick == 0 { "0".to_owned() } else { time(timeline.end * tick / 4) };
        shapes.push(format!(r#"<path class="grid" d="M{x} 4V{bottom}"/>"#));
        shapes.push(picture::text("tick", x, bottom + 16.0, &label));
    }
    for (row, (slot, tasks)) in timeline.threads.iter().enumerate() {
        let y = 8.0 + ROW * row as f64;
        shapes.push(picture::text("", 8.0, y + 18.0, &format!("thread {slot}")));
        let mut drawn_to = 0.0;
        for (stage, task) in tasks {
            let [start, end] = [task.start, span(task).end].map(|moment| LABELS + timeline.at(moment, AXIS));
            // A task that ends inside the sliver of the one before adds nothing to see.
            if end > drawn_to {
                shapes.push(task_shape(*stage, task, start, y, (end - start).max(2.0)));
                drawn_to = end.max(start + 2.0);
            }
        }
    }
    let listed = timeline.stages.iter().take(MOST_STAGES);
    let mut height = bottom + 28.0;
    for (at, stage) in listed.enumerate() {
        let (x, y) = (LABELS + 108.0 * (at % 7) as f64, bottom + 30.0 + 22.0 * (at / 7) as f64);
        let class = class(Tone::Series(stage.info.id));
        shapes.push(format!(r#"<rect class="{class}" x="{x}" y="{y}" width="14" height="14" rx="3"/>"#));
        shapes.push(picture::text("", x + 20.0, y + 12.0, &format!("stage {}", stage.info.id)));
        height = y + 22.0;
    }
    Some(picture::picture(&summary(job), LABELS + AXIS + 36.0, height, &shapes.join("\n")))
}

fn task_shape(stage: StageId, task: &TaskRecord, x: f64, y: f64, width: f64) -> String {
    let name = format!("stage {stage}, partition {}", task.partition);
    let tip = format!("{name}: {}, {}", count(task.metrics.records, "record"), time(task.metrics.duration));
    let labels = [name, format!("partition {}", task.partition), task.partition.to_string()];
    let label = labels.iter().find(|label| label.len() as f64 * 7.8 + 8.0 < width);
    format!(
        r#"<rect class="task {}" x="{x:.1}" y="{y}" width="{width:.1}" height="26" rx="3"><title>{tip}</title></rect>{}"#,
        class(task_tone(stage, task)),
        label.map(|label| picture::text("on-task", x + 5.0, y + 18.0, label)).unwrap_or_default()
    )
}

//! The job report: Spark's progress bar while tasks run, and a line for each stage afterwards.

use std::time::{Duration, Instant};

use super::Terminal;
use super::text::{Look, Tone, count, cut, number, time};
use super::words::{self, Tense, is_skipped};
use crate::lang::Stream;
use crate::scheduler::{Event, JobRecord, JobStatus, Listener, Skip, StageRecord, StageStatus};

/// How many of a statement's jobs get a report of their own.
const MOST_JOBS: usize = 5;
/// How many skipped stages of a job get a line of their own, and how many others.
const MOST_SKIPS: usize = 4;
const MOST_STAGES: usize = 16;
/// How many bars move at once.
const MOST_LIVE: usize = 8;
/// The time between two drawings of the bars. A shorter job draws none.
const FRAME: Duration = Duration::from_millis(60);
const WIDEST_BAR: usize = 60;
const NARROWEST_BAR: usize = 34;
/// The room that a bar leaves for the usual note.
const NOTE_WIDTH: usize = 39;

/// Draws the bars and leaves the reports.
pub struct Reporter {
    terminal: Terminal,
    next_frame: Instant,
}

impl Reporter {
    pub fn new(terminal: &Terminal) -> Self {
        Self { terminal: terminal.clone(), next_frame: Instant::now() }
    }
}

impl Listener for Reporter {
    fn on_event(&mut self, event: &Event, job: &JobRecord) {
        let terminal = &self.terminal;
        match event {
            Event::JobStarted => self.next_frame = job.started + FRAME,
            Event::JobEnded if terminal.folds(job) => {}
            Event::JobEnded => terminal.report(&final_lines(job, terminal.look(Stream::Err))),
            _ if terminal.can_animate() && Instant::now() >= self.next_frame => {
                terminal.animate(&live_lines(job, terminal.look(Stream::Err)));
                self.next_frame = Instant::now() + FRAME;
            }
            _ => {}
        }
    }
}

/// Lines stop short of the last column, where some terminals wrap.
fn inside(look: Look) -> Look {
    Look { columns: look.columns.map(|columns| columns.saturating_sub(1).max(1)), ..look }
}

/// One line when redirected, and as many as it takes on a terminal.
fn wrapped(look: Look, tone: Tone, indent: usize, text: &str) -> Vec<String> {
    match look.columns {
        Some(_) => look.paragraph(tone, indent, text),
        None => vec![format!("{:indent$}{}", "", look.paint(tone, text))],
    }
}

fn live_lines(job: &JobRecord, look: Look) -> Vec<String> {
    let look = inside(look);
    let first_running = job.stages.iter().position(|stage| matches!(stage.status, StageStatus::Running));
    let first = first_running.unwrap_or(0).saturating_sub(1).min(job.stages.len().saturating_sub(MOST_LIVE));
    let title = look.paint(Tone::Strong, cut(&words::job_title(job), look.width()));
    let bars = job.stages[first..].iter().take(MOST_LIVE).flat_map(|stage| stage_lines(stage, look));
    std::iter::once(title).chain(bars).collect()
}

fn final_lines(job: &JobRecord, look: Look) -> Vec<String> {
    let look = inside(look);
    let mut lines = wrapped(look, Tone::Strong, 0, &words::job_title(job));
    if job.stages.is_empty() {
        lines.extend(wrapped(look, Tone::Faint, 0, words::NO_STAGES));
    }
    let hidden = hidden_stages(&job.stages);
    let stages = || job.stages.iter().zip(&hidden);
    let mut folded: Vec<&StageRecord> = stages().filter(|(_, hidden)| **hidden).map(|(stage, _)| stage).collect();
    for (stage, hidden) in stages() {
        if !hidden {
            lines.extend(stage_lines(stage, look));
        } else if !folded.is_empty() {
            lines.extend(wrapped(look, Tone::Faint, 0, &folded_stages(&std::mem::take(&mut folded))));
        }
    }
    lines
}

/// Which stages fold. The last ones stay, and of the skipped ones first those whose output is reused.
fn hidden_stages(stages: &[StageRecord]) -> Vec<bool> {
    let (mut skipped, others): (Vec<usize>, Vec<usize>) =
        (0..stages.len()).rev().partition(|at| is_skipped(&stages[*at]));
    skipped.sort_by_key(|at| matches!(stages[*at].status, StageStatus::Skipped(Skip::LaterShuffle { .. })));
    let mut hidden = vec![false; stages.len()];
    for (group, most) in [(skipped, MOST_SKIPS), (others, MOST_STAGES)] {
        for at in group.iter().skip(most - 1).filter(|_| group.len() > most) {
            hidden[*at] = !matches!(stages[*at].status, StageStatus::Failed);
        }
    }
    hidden
}

fn folded_stages(stages: &[&StageRecord]) -> String {
    let mut parts = vec![format!("... {}", words::more_stages(stages, Tense::Recorded))];
    let mut reasons = Vec::new();
    for stage in stages {
        let reason = match stage.status {
            StageStatus::Skipped(Skip::Reused { .. }) => "shuffle output is reused",
            StageStatus::Skipped(Skip::LaterShuffle { .. }) => "a later shuffle is reused",
            StageStatus::Skipped(Skip::Cached { .. }) => "an RDD is cached",
            StageStatus::Skipped(Skip::NoPartitions) => "there are no partitions",
            _ => continue,
        };
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    if !reasons.is_empty() {
        parts[0] += &format!(", as {}", reasons.join(" or "));
    }
    let skipped_rows = stages.iter().map(|stage| stage.totals.skipped_rows).sum();
    let escaped_cells = stages.iter().map(|stage| stage.totals.escaped_cells).sum();
    parts.extend(words::changes_to_data(skipped_rows, escaped_cells));
    parts.join("; ")
}

/// A stage's bar and notes. Notes that don't fit beside the bar go under it.
fn stage_lines(stage: &StageRecord, look: Look) -> Vec<String> {
    let mut notes = Vec::new();
    if matches!(stage.status, StageStatus::Ran) {
        notes.push(words::output(stage));
        notes.extend((stage.planned < stage.info.partitions).then(|| words::tasks(stage)));
    }
    notes.extend(words::remarks(stage));

    let columns = look.columns.unwrap_or(usize::MAX);
    let bar = bar(stage, columns.saturating_sub(NOTE_WIDTH).clamp(NARROWEST_BAR, WIDEST_BAR), columns);
    let beside = (0..=notes.len()).rfind(|n| bar.len() + 2 + notes[..*n].join("; ").len() <= columns).unwrap_or(0);
    let mut lines = vec![look.paint(words::tone(&stage.status), bar)];
    if beside > 0 {
        lines[0] += &format!("  {}", notes[..beside].join("; "));
    }
    if beside < notes.len() {
        lines.extend(look.paragraph(Tone::Plain, 2, &notes[beside..].join("; ")));
    }
    lines
}

/// `[Stage 0:=====>    (1 + 2) / 4]`, `width` wide if its words allow, and never wider than `most`.
fn bar(stage: &StageRecord, width: usize, most: usize) -> String {
    let total = if is_skipped(stage) { stage.info.partitions } else { stage.planned };
    let word = match &stage.status {
        StageStatus::Pending | StageStatus::Running | StageStatus::Ran => String::new(),
        status => format!(" {}", status.name()),
    };
    let head = format!("[Stage {}:", stage.info.id);
    let tail = format!("{word} ({} + {}) / {total}]", stage.done, stage.running);
    let room = width.min(most).saturating_sub(head.len() + tail.len());
    let track = match stage.status {
        StageStatus::Skipped(_) => "-".repeat(room),
        _ if room == 0 || stage.launched == 0 => String::new(),
        _ => "=".repeat((room - 1) * stage.done.min(total) / total.max(1)) + ">",
    };
    let mut bar = format!("{head}{track:room$}{tail}");
    bar.truncate(most);
    bar
}

/// The jobs of one statement, and the sums of those that came too late for a report of their own.
#[derive(Default)]
pub struct Folded {
    reported: usize,
    jobs: Option<(usize, usize)>,
    count: usize,
    unfinished: usize,
    ran: usize,
    skipped: usize,
    skipped_rows: u64,
    escaped_cells: u64,
    duration: Duration,
}

impl Folded {
    /// Takes the job in, unless there is still room for its report.
    pub fn take(&mut self, job: &JobRecord) -> bool {
        if self.reported < MOST_JOBS {
            self.reported += 1;
            return false;
        }
        self.jobs.get_or_insert((job.id, job.id)).1 = job.id;
        self.count += 1;
        self.unfinished += usize::from(!matches!(job.status, JobStatus::Succeeded));
        self.duration += job.duration;
        for stage in &job.stages {
            self.ran += usize::from(matches!(stage.status, StageStatus::Ran));
            self.skipped += usize::from(is_skipped(stage));
            self.skipped_rows += stage.totals.skipped_rows;
            self.escaped_cells += stage.totals.escaped_cells;
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn lines(&self, look: Look) -> Vec<String> {
        let Some((first, last)) = self.jobs else { return Vec::new() };
        let which = if first == last { first.to_string() } else { format!("{first}-{last}") };
        let (jobs, ran, skipped) = (count(self.count, "more job"), count(self.ran, "stage"), number(self.skipped));
        let mut parts = vec![format!("... {jobs} ({which}): {ran} ran, {skipped} skipped, {}", time(self.duration))];
        parts.extend((self.unfinished > 0).then(|| format!("{} did not succeed", count(self.unfinished, "job"))));
        parts.extend(words::changes_to_data(self.skipped_rows, self.escaped_cells));
        wrapped(inside(look), Tone::Faint, 0, &parts.join("; "))
    }
}

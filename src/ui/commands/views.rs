//! The commands that only look.

use super::Reply;
use super::request::{Request, file};
use crate::lang::ScriptError;
use crate::scheduler::JobRecord;
use crate::ui::dag::{self, Subject};
use crate::ui::table::Table;
use crate::ui::text::{Look, Tone, escape, gap, number};
use crate::ui::words::{self, Tense};
use crate::ui::{explain, overview, peek, timeline};

const DEFAULT_JOBS: usize = 20;
/// How many jobs `:stages` covers unless one is named, and how many of their stages or stored things get a row.
const RECENT_JOBS: usize = 3;
const MOST_ROWS: usize = 40;

pub fn explain(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    let rdd = request.rdd(args)?;
    Ok(explain::explain(&request.ui.sc, &rdd, &request.names(), request.look())?.into())
}

pub fn peek(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    let rdd = request.rdd(args)?;
    Ok(peek::peek(&request.ui.sc, &rdd, &request.names(), request.look())?.into())
}

pub fn timeline(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    Ok(timeline::text(&*request.job(args)?, request.look()).into())
}

pub fn dag(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    // A `>` inside a closure has a closing bracket after it.
    let redirected =
        args.rsplit_once('>').filter(|(_, rest)| !rest.contains(')') || matches!(&*file(rest).1, "svg" | "dot"));
    let (what, target) = redirected.map_or((args, None), |(what, path)| (what.trim(), Some(file(path))));
    let draw = |request: &Request, subject: &Subject| match &target {
        None => Ok(dag::text(subject, request.look()).into()),
        Some((path, extension)) if extension == "svg" => request.save(path, &dag::svg(subject, true)),
        Some((path, extension)) if extension == "dot" => request.save(path, &dag::dot(subject)),
        Some((path, _)) => {
            Err(request.misuse(format!("a graph is saved as .svg or .dot, not as `{}`", path.display())))
        }
    };
    let names = request.names();
    if matches!(what.split_whitespace().next(), None | Some("job")) {
        return draw(request, &Subject::job(&*request.job(what)?, &names));
    }
    let rdd = request.rdd(what)?;
    let title = format!("If an action ran on {} now", words::known_as(&*rdd.info()?, &names));
    draw(request, &Subject { title, stages: &request.ui.sc.forecast(&rdd)?, action: None, names: &names })
}

pub fn jobs(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    let most = if args.is_empty() { DEFAULT_JOBS } else { request.number("the count", args)?.max(1) };
    let jobs = request.ui.sc.history().jobs();
    if jobs.is_empty() {
        return Ok(request.say(overview::NO_JOBS));
    }
    let look = request.look();
    let mut lines = newest(&jobs, most, overview::jobs, look);
    let notes = overview::job_notes(&jobs[jobs.len().saturating_sub(most)..]);
    lines.extend(notes.iter().flat_map(|note| look.paragraph(Tone::Plain, 0, note)));
    Ok(lines.into())
}

pub fn stages(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    let jobs = if args.is_empty() { request.ui.sc.history().jobs() } else { vec![request.job(args)?] };
    if jobs.is_empty() {
        return Ok(request.say(overview::NO_JOBS));
    }
    let look = request.look();
    let recent = &jobs[jobs.len().saturating_sub(RECENT_JOBS)..];
    let mut lines: Vec<String> = recent.iter().flat_map(|job| stages_of(job, look)).collect();
    lines.extend(look.paragraph(Tone::Faint, 0, overview::STAGES_LEGEND));
    Ok(lines.into())
}

fn stages_of(job: &JobRecord, look: Look) -> Vec<String> {
    let mut lines = look.paragraph(Tone::Strong, 0, &words::job_title(job));
    let mut shown: Vec<_> = job.stages.iter().collect();
    let hidden: Vec<_> = shown.drain(gap(shown.len(), MOST_ROWS)).collect();
    if shown.is_empty() {
        lines.push(words::NO_STAGES.to_owned());
    } else {
        lines.extend(overview::stages(shown.iter().copied()).ruled(look));
    }
    if !hidden.is_empty() {
        lines.extend(look.paragraph(Tone::Faint, 0, &format!("... {}", words::more_stages(&hidden, Tense::Recorded))));
    }
    lines.extend(overview::stage_notes(shown.into_iter()).iter().flat_map(|note| look.paragraph(Tone::Plain, 0, note)));
    lines.extend(job.error.iter().flat_map(|error| look.paragraph(Tone::Failed, 0, &escape(error))));
    lines.push(String::new());
    lines
}

pub fn storage(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    if !args.is_empty() {
        return Err(request.misuse(":storage takes no arguments"));
    }
    let (storage, names, look) = (request.ui.sc.storage(), request.names(), request.look());
    let mut lines = look.paragraph(Tone::Strong, 0, overview::SHUFFLES_TITLE);
    if storage.shuffles.is_empty() {
        lines.extend(look.paragraph(Tone::Faint, 0, overview::NO_SHUFFLES));
    } else {
        lines.extend(newest(&storage.shuffles, MOST_ROWS, overview::shuffles, look));
        lines.extend(look.paragraph(Tone::Faint, 0, overview::SHUFFLES_LEGEND));
    }
    lines.extend([String::new(), look.paint(Tone::Strong, overview::CACHES_TITLE)]);
    if storage.caches.is_empty() {
        lines.extend(look.paragraph(Tone::Faint, 0, overview::NO_CACHES));
    } else {
        lines.extend(newest(&storage.caches, MOST_ROWS, |caches| overview::caches(caches, &names), look));
    }
    Ok(lines.into())
}

/// The table of the last `most` items.
fn newest<T>(items: &[T], most: usize, table: impl Fn(&[T]) -> Table, look: Look) -> Vec<String> {
    let mut lines = table(&items[items.len().saturating_sub(most)..]).ruled(look);
    if items.len() > most {
        lines.push(look.paint(Tone::Faint, format!("The last {} of {}.", number(most), number(items.len()))));
    }
    lines
}

//! `:explain`: what an action would do, from the scheduler's own planner.

use std::collections::HashSet;

use super::text::{Look, Tone, count, cut, escape, gap, ids, number};
use super::words::{self, Names, Tense, is_skipped};
use crate::api::SparkContext;
use crate::lang::{ScriptError, Site};
use crate::rdd::Rdd;
use crate::scheduler::StageRecord;

const MOST_STAGES: usize = 30;
/// With more stages than this, only those that would run list their steps.
const FEW_STAGES: usize = 6;
const MOST_STEPS: usize = 12;
const MOST_CLOSURES: usize = 20;

pub fn explain(sc: &SparkContext, rdd: &Rdd, names: &Names, look: Look) -> Result<Vec<String>, ScriptError> {
    let stages = sc.forecast(rdd)?;
    let mut lines = look.paragraph(Tone::Strong, 0, &headline(&words::known_as(&*rdd.info()?, names), &stages));
    lines.push(String::new());
    let hidden = gap(stages.len(), MOST_STAGES);
    for (at, stage) in stages.iter().enumerate() {
        if at == hidden.start {
            let folded = words::more_stages(&stages[hidden.clone()].iter().collect::<Vec<_>>(), Tense::Forecast);
            lines.extend(look.paragraph(Tone::Faint, 0, &format!("... {folded}")));
        } else if !hidden.contains(&at) {
            lines.extend(verdict(stage, look));
            if stages.len() <= FEW_STAGES || !is_skipped(stage) {
                lines.extend(look.paragraph(Tone::Plain, 2, &steps(stage, names)));
            }
        }
    }
    lines.extend(closure_lines(sc, rdd, look));
    Ok(lines)
}

fn headline(rdd: &str, stages: &[StageRecord]) -> String {
    if stages.is_empty() {
        return format!("An action on {rdd} would have {}.", words::NO_STAGES);
    }
    let running = || stages.iter().filter(|stage| !is_skipped(stage));
    let tasks = count(running().map(|stage| stage.planned).sum::<usize>(), "task");
    let skipped = match stages.len() - running().count() {
        0 => String::new(),
        n => format!(", and skip {}", count(n, "stage")),
    };
    format!("An action on {rdd} would run {tasks} in {}{skipped}.", count(running().count(), "stage"))
}

fn verdict(stage: &StageRecord, look: Look) -> Vec<String> {
    let mut remarks = words::remarks(stage);
    if !is_skipped(stage) {
        let cached = stage.cached.iter().filter(|(_, partitions)| *partitions > 0);
        remarks
            .extend(cached.map(|(rdd, partitions)| format!("RDD {rdd} has {} cached", count(partitions, "partition"))));
    }
    let mut heading = format!("Stage {} {}", stage.info.id, words::verdict(stage, Tense::Forecast));
    if !remarks.is_empty() {
        heading += &format!(" ({})", remarks.join("; "));
    }
    look.paragraph(if is_skipped(stage) { Tone::Skipped } else { Tone::Running }, 0, &heading)
}

/// "shuffle 0 -> reduceByKey, map -> shuffle 1": what the stage reads, its calls, and where its records go.
fn steps(stage: &StageRecord, names: &Names) -> String {
    let rdds = &stage.info.rdds;
    let calls = rdds.chunk_by(|rdd, next| rdd.origin == next.origin).filter_map(<[_]>::last);
    let mut calls: Vec<String> = calls.map(|rdd| names.step(rdd)).collect();
    let hidden = gap(calls.len(), MOST_STEPS);
    if !hidden.is_empty() {
        calls.splice(hidden.clone(), [format!("{} more", number(hidden.len()))]);
    }
    let read: HashSet<usize> = rdds.iter().flat_map(|rdd| &rdd.parents).filter_map(|(_, shuffle)| *shuffle).collect();
    let input = match read.len() {
        0 => String::new(),
        1 => format!("shuffle {} -> ", ids(read)),
        _ => format!("shuffles {} -> ", ids(read)),
    };
    let output = stage.info.shuffle.map_or("the action".to_owned(), |shuffle| format!("shuffle {shuffle}"));
    format!("{input}{} -> {output}", calls.join(", "))
}

/// Each closure of the lineage once, the interpreted ones first, since they are the ones to fix.
fn closure_lines(sc: &SparkContext, rdd: &Rdd, look: Look) -> Vec<String> {
    let mut seen = HashSet::new();
    let closures = rdd.lineage().into_iter().flat_map(|rdd| rdd.closures()).filter(|(_, f)| seen.insert(f.site()));
    let mut closures: Vec<_> = closures.map(|(origin, f)| (origin.method, f.site(), sc.why_interpreted(&f))).collect();
    if closures.is_empty() {
        return Vec::new();
    }
    closures.sort_by_key(|(_, _, obstacle)| obstacle.is_none());
    let compiled = closures.iter().filter(|(_, _, obstacle)| obstacle.is_none()).count();
    let summary = format!("Closures: {compiled} of {} compiled to machine code.", closures.len());
    let mut lines = vec![String::new()];
    lines.extend(look.paragraph(Tone::Strong, 0, &summary));
    let place = |site: Site| escape(&sc.sources().describe(site)).into_owned();
    for (method, site, obstacle) in closures.iter().take(MOST_CLOSURES) {
        let call = format!("{method} at {}", place(*site));
        let Some((at, why)) = obstacle else {
            lines.extend(look.paragraph(Tone::Plain, 2, &format!("{call} is compiled")));
            continue;
        };
        lines.extend(look.paragraph(Tone::Skipped, 2, &format!("{call} is interpreted: {}", escape(why))));
        if let Some(code) = source_line(sc, *at, *site) {
            let quote = format!("    {}: {}", place(*at), escape(&code));
            lines.push(look.paint(Tone::Faint, cut(&quote, look.width())));
        }
    }
    if closures.len() > MOST_CLOSURES {
        lines.push(format!("  ... {}", count(closures.len() - MOST_CLOSURES, "more closure")));
    }
    lines
}

/// The line that holds `site`, without what comes before the closure, so that a long chain doesn't hide it.
fn source_line(sc: &SparkContext, site: Site, closure: Site) -> Option<String> {
    let source = sc.sources().get(site.source)?;
    let mut start = source.text.get(..site.offset as usize)?.rfind('\n').map_or(0, |end| end + 1);
    if closure.source == site.source && closure.offset <= site.offset {
        start = start.max(closure.offset as usize);
    }
    Some(source.text.get(start..)?.lines().next()?.trim().to_owned())
}

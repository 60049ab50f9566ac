//! `:peek`: the first records of each partition, at each step of a lineage.

use std::collections::{HashMap, HashSet};

use unicode_width::UnicodeWidthStr;

use super::text::{Look, Tone, count, cut, escape, gap, listed};
use super::words::{self, Names};
use crate::api::SparkContext;
use crate::lang::ScriptError;
use crate::rdd::{Rdd, RddId};
use crate::value::Value;

const MOST_STEPS: usize = 12;
const MOST_PARTITIONS: usize = 8;
const MOST_RECORDS: usize = 10;

pub fn peek(sc: &SparkContext, rdd: &Rdd, names: &Names, look: Look) -> Result<Vec<String>, ScriptError> {
    let lineage = rdd.lineage();
    let inner = inner_rdds(&lineage);
    let by_id: HashMap<RddId, &Rdd> = lineage.iter().map(|rdd| (rdd.id(), rdd)).collect();
    let mut steps: Vec<Rdd> = lineage.iter().filter(|rdd| !inner.contains(&rdd.id())).cloned().collect();
    let hidden = gap(steps.len(), MOST_STEPS);
    steps.drain(hidden.clone());
    // One record more than is shown tells whether there are more.
    let samples = sc.peek(&steps, MOST_PARTITIONS, MOST_RECORDS + 1)?;

    let mut lines = Vec::new();
    for (at, (step, partitions)) in steps.iter().zip(&samples).enumerate() {
        if at == hidden.start {
            lines.push(look.paint(Tone::Faint, format!("... {}", count(hidden.len(), "more step"))));
        }
        let info = step.info()?;
        let (inputs, shuffled) = inputs(step, &inner);
        let inputs =
            inputs.iter().filter_map(|id| by_id.get(id)).map(|input| Ok(words::known_as(&*input.info()?, names)));
        let inputs = inputs.collect::<Result<Vec<_>, ScriptError>>()?;
        let mut heading = format!("{} = {}", words::known_as(&info, names), info.origin.method);
        if !inputs.is_empty() {
            heading += &format!(" of {}", listed(inputs, 4));
        }
        if shuffled {
            heading += ", with a shuffle that moves records";
        }
        lines.extend(look.paragraph(if shuffled { Tone::Shuffle } else { Tone::Strong }, 0, &heading));
        for (partition, records) in partitions.iter().enumerate() {
            let label = format!("  partition {partition} │ ");
            let records = first_records(records.items(), look.width().saturating_sub(label.width()));
            lines.push(look.paint(Tone::Faint, label) + &*records);
        }
        match info.partitions.saturating_sub(partitions.len()) {
            0 if partitions.is_empty() => lines.push(look.paint(Tone::Faint, "  no partitions")),
            0 => {}
            more => lines.push(look.paint(Tone::Faint, format!("  ... {}", count(more, "more partition")))),
        }
    }
    Ok(lines)
}

/// The RDDs that a call made on the way to the one it returned, such as the `cogroup` inside a `join`.
fn inner_rdds(lineage: &[Rdd]) -> HashSet<RddId> {
    let mut inner = HashSet::new();
    for child in lineage {
        for parent in child.dependencies().into_iter().map(|dependency| dependency.rdd) {
            // A loop makes the same call again and again, and each of its rounds is a step.
            let repeated =
                || parent.class() == child.class() && !parent.closures().is_empty() && !child.closures().is_empty();
            if parent.origin() == child.origin() && !repeated() {
                inner.insert(parent.id());
            }
        }
    }
    inner
}

/// The steps that `step` reads, and whether a shuffle lies on the way from any of them.
fn inputs(step: &Rdd, inner: &HashSet<RddId>) -> (Vec<RddId>, bool) {
    let (mut inputs, mut shuffled) = (Vec::new(), false);
    let mut seen = HashSet::new();
    let mut waiting: Vec<_> = step.dependencies().into_iter().rev().collect();
    while let Some(dependency) = waiting.pop() {
        shuffled |= dependency.shuffle.is_some();
        match dependency.rdd.id() {
            id if !seen.insert(id) => {}
            id if inner.contains(&id) => waiting.extend(dependency.rdd.dependencies().into_iter().rev()),
            id => inputs.push(id),
        }
    }
    (inputs, shuffled)
}

/// As many whole records as fit, and an ellipsis if there are more.
fn first_records(records: &[Value], width: usize) -> String {
    let shown: Vec<String> = records.iter().map(|record| escape(&record.abbreviated(width)).into_owned()).collect();
    let line = |n: usize| shown[..n].join("  ") + if n < shown.len() { "  …" } else { "" };
    match shown.len() {
        0 => "(empty)".to_owned(),
        len => (1..=len.min(MOST_RECORDS))
            .rev()
            .map(line)
            .find(|line| line.width() <= width)
            .unwrap_or_else(|| cut(&line(1), width).into_owned()),
    }
}

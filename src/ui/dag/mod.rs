//! The stage graph: RDDs inside stage boxes, joined by shuffles. One model, drawn as text, SVG or DOT.

mod dot;
mod layout;
mod rails;
mod svg;
mod text;

use std::collections::HashMap;
use std::ops::Range;

pub use dot::dot;
pub use svg::svg;
pub use text::text;

use super::text::{Tone, count, gap, ids};
use super::words::{self, Names, Tense};
use crate::rdd::{RddId, RddInfo, ShuffleId};
use crate::scheduler::{JobRecord, StageRecord, StageStatus};

/// How many boxes a folded graph has at most, and how many rows each box.
const MOST_STAGES: usize = 8;
const MOST_NODES: usize = 14;

/// Stages to draw, and what to call them.
pub struct Subject<'a> {
    pub title: String,
    /// Parents first.
    pub stages: &'a [StageRecord],
    /// The action that ends the last stage, or `None` for a forecast.
    pub action: Option<&'a str>,
    pub names: &'a Names,
}

impl<'a> Subject<'a> {
    pub fn job(job: &'a JobRecord, names: &'a Names) -> Self {
        Self { title: words::job_title(job), stages: &job.stages, action: Some(&job.origin.method), names }
    }

    fn tense(&self) -> Tense {
        if self.action.is_some() { Tense::Recorded } else { Tense::Forecast }
    }
}

struct Graph {
    boxes: Vec<StageBox>,
    links: Vec<Link>,
}

/// A stage, or a run of stages folded into one box without a title.
struct StageBox {
    title: String,
    verdict: String,
    remarks: Vec<String>,
    tone: Tone,
    /// Parents first. The last is where the stage's records go.
    nodes: Vec<Node>,
}

/// A shuffle, from the last node of one box to a node of another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Link {
    from: usize,
    to: usize,
    node: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    /// The RDDs that one call made.
    #[default]
    Rdd,
    Cached,
    Shuffle,
    Action,
    Folded,
}

#[derive(Default)]
struct Node {
    kind: Kind,
    label: String,
    class: String,
    partitions: String,
    cache: String,
    /// Whether the job has no need of it, because its stage is skipped or a later RDD is cached.
    idle: bool,
    parents: Vec<usize>,
    reads: Vec<ShuffleId>,
}

impl Graph {
    fn new(subject: &Subject, folded: bool) -> Self {
        let stages = subject.stages;
        let hidden = gap(stages.len(), if folded { MOST_STAGES } else { usize::MAX });
        let mut boxes = Vec::new();
        let mut writers = HashMap::new();
        for (at, stage) in stages.iter().enumerate() {
            if at == hidden.start {
                boxes.push(StageBox::folded(&stages[hidden.clone()], subject.tense()));
            } else if !hidden.contains(&at) {
                boxes.push(StageBox::new(stage, subject, folded));
            }
            writers.extend(stage.info.shuffle.map(|shuffle| (shuffle, boxes.len() - 1)));
        }
        let mut links = Vec::new();
        for (to, stage) in boxes.iter().enumerate() {
            for (node, reader) in stage.nodes.iter().enumerate() {
                let sources = reader.reads.iter().filter_map(|shuffle| writers.get(shuffle).copied());
                links.extend(sources.filter(|from| *from < to).map(|from| Link { from, to, node }));
            }
        }
        links.sort_unstable();
        links.dedup();
        Self { boxes, links }
    }
}

impl StageBox {
    fn new(stage: &StageRecord, subject: &Subject, folded: bool) -> Self {
        let mut nodes = nodes(stage, subject);
        if folded {
            let hidden = gap(nodes.len(), MOST_NODES);
            nodes = fold(nodes, hidden);
        }
        let forecast_to_run = subject.action.is_none() && matches!(stage.status, StageStatus::Pending);
        Self {
            title: format!("Stage {}", stage.info.id),
            verdict: words::verdict(stage, subject.tense()),
            remarks: words::remarks(stage),
            tone: if forecast_to_run { Tone::Running } else { words::tone(&stage.status) },
            nodes,
        }
    }

    fn folded(stages: &[StageRecord], tense: Tense) -> Self {
        let rdds = stages.iter().flat_map(|stage| &stage.info.rdds);
        let reads = rdds.flat_map(|rdd| &rdd.parents).filter_map(|(_, shuffle)| *shuffle).collect();
        let label = words::more_stages(&stages.iter().collect::<Vec<_>>(), tense);
        let writes = format!("write shuffles {}", ids(stages.iter().filter_map(|stage| stage.info.shuffle)));
        let idle = stages.iter().all(words::is_skipped);
        let nodes = vec![
            Node { kind: Kind::Folded, label, reads, idle, ..Node::default() },
            Node { kind: Kind::Shuffle, label: writes, parents: vec![0], idle, ..Node::default() },
        ];
        Self { title: String::new(), verdict: String::new(), remarks: Vec::new(), tone: Tone::Faint, nodes }
    }
}

/// A stage's shuffle reads, its RDDs by call, and its output.
fn nodes(stage: &StageRecord, subject: &Subject) -> Vec<Node> {
    let rdds = &stage.info.rdds;
    let cached = cached_at_start(stage, subject.stages);
    let mut children: HashMap<RddId, usize> = HashMap::new();
    for (parent, _) in rdds.iter().flat_map(|rdd| &rdd.parents).filter(|(_, shuffle)| shuffle.is_none()) {
        *children.entry(*parent).or_default() += 1;
    }
    let one_call = |rdd: &RddInfo, next: &RddInfo| {
        let plain_link = next.parents == [(rdd.id, None)] && children.get(&rdd.id) == Some(&1);
        plain_link && next.origin == rdd.origin && !cached.contains_key(&rdd.id)
    };

    let mut nodes = Vec::new();
    let mut node_of = HashMap::new();
    let mut fully_cached = Vec::new();
    for call in rdds.chunk_by(|rdd, next| one_call(rdd, next)) {
        let (first, last) = (&call[0], &call[call.len() - 1]);
        let mut parents = Vec::new();
        for (parent, shuffle) in &first.parents {
            if let Some(shuffle) = shuffle {
                parents.push(nodes.len());
                let label = format!("read shuffle {shuffle}");
                nodes.push(Node { kind: Kind::Shuffle, label, reads: vec![*shuffle], ..Node::default() });
            } else {
                parents.extend(node_of.get(parent));
            }
        }
        parents.sort_unstable();
        parents.dedup();
        let cache = match cached.get(&last.id) {
            None => String::new(),
            Some(0) => "to be cached".to_owned(),
            Some(n) if *n < last.partitions => format!("{n} of {} cached", last.partitions),
            Some(_) => {
                fully_cached.push(nodes.len());
                "cached".to_owned()
            }
        };
        node_of.insert(last.id, nodes.len());
        nodes.push(Node {
            kind: if cache.is_empty() { Kind::Rdd } else { Kind::Cached },
            label: subject.names.step(last),
            class: if call.len() == 1 {
                words::class(last)
            } else {
                format!("{}[{}-{}]", first.class, first.id, last.id)
            },
            partitions: count(last.partitions, "partition"),
            cache,
            parents,
            ..Node::default()
        });
    }
    let (kind, label) = match stage.info.shuffle {
        Some(shuffle) => (Kind::Shuffle, format!("write shuffle {shuffle}")),
        None => (Kind::Action, subject.action.unwrap_or("the action").to_owned()),
    };
    nodes.push(Node { kind, label, parents: nodes.len().checked_sub(1).into_iter().collect(), ..Node::default() });

    let mut needed = vec![false; nodes.len()];
    needed[nodes.len() - 1] = !words::is_skipped(stage);
    for (at, node) in nodes.iter_mut().enumerate().rev() {
        node.idle = !needed[at];
        if needed[at] && fully_cached.binary_search(&at).is_err() {
            node.parents.iter().for_each(|parent| needed[*parent] = true);
        }
    }
    nodes
}

/// How many partitions of each persisted RDD the stage finds in the cache.
/// The plan knows only those from earlier jobs, but a parent stage that runs first caches the rest.
fn cached_at_start(stage: &StageRecord, all: &[StageRecord]) -> HashMap<RddId, usize> {
    let mut cached: HashMap<RddId, usize> = stage.cached.iter().copied().collect();
    if cached.is_empty() {
        return cached;
    }
    let missed = |rdd| stage.status == StageStatus::Ran && stage.totals.cache_hits.iter().all(|(hit, _)| *hit != rdd);
    let parents = all.iter().filter(|other| stage.info.parents.contains(&other.info.id));
    let whole = parents.filter(|parent| !words::is_skipped(parent) && parent.planned == parent.info.partitions);
    for rdd in whole.flat_map(|parent| &parent.info.rdds).filter(|rdd| !missed(rdd.id)) {
        cached.entry(rdd.id).and_modify(|partitions| *partitions = rdd.partitions);
    }
    cached
}

/// Contracts a run of nodes into one. As parents come first, this cannot make a cycle.
fn fold(mut nodes: Vec<Node>, hidden: Range<usize>) -> Vec<Node> {
    if hidden.is_empty() {
        return nodes;
    }
    let inner: Vec<Node> = nodes.drain(hidden.clone()).collect();
    let cached = inner.iter().filter(|node| node.kind == Kind::Cached).count();
    let node = Node {
        kind: Kind::Folded,
        label: count(inner.len(), "more step"),
        cache: if cached > 0 { format!("{cached} persisted") } else { String::new() },
        idle: inner.iter().all(|node| node.idle),
        parents: inner.iter().flat_map(|node| &node.parents).copied().filter(|at| *at < hidden.start).collect(),
        reads: inner.iter().flat_map(|node| &node.reads).copied().collect(),
        ..Node::default()
    };
    nodes.insert(hidden.start, node);
    for node in &mut nodes[hidden.start..] {
        for parent in node.parents.iter_mut().filter(|parent| **parent >= hidden.start) {
            *parent = parent.saturating_sub(hidden.len() - 1).max(hidden.start);
        }
        node.parents.sort_unstable();
        node.parents.dedup();
    }
    nodes
}

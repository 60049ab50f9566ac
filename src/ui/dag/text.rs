//! The graph in the terminal. Boxes stand under one another, so any graph fits the width:
//! narrow dependencies run in lanes inside a box, and shuffles in lanes to the left of the boxes.

use unicode_width::UnicodeWidthStr;

use super::rails::{Rails, lanes};
use super::{Graph, Kind, Node, StageBox, Subject};
use crate::ui::text::{Look, Tone, cut, fit};
use crate::ui::words;

/// The least room for labels, however many lanes there are.
const NARROWEST_TEXT: usize = 8;
/// A label is cut to this before the columns beside it are given up.
const SHORT_LABEL: usize = 20;

enum Row<'a> {
    Top(&'a StageBox),
    Remark(&'a StageBox, String),
    Node(&'a StageBox, &'a Node),
    Bottom(&'a StageBox),
}

pub fn text(subject: &Subject, look: Look) -> Vec<String> {
    let mut lines = look.paragraph(Tone::Strong, 0, &subject.title);
    let graph = Graph::new(subject, true);
    if graph.boxes.is_empty() {
        lines.push(words::NO_STAGES.to_owned());
        return lines;
    }
    let sheet = Sheet::new(&graph, look);
    let rails = sheet.rails(&graph);
    lines.extend(sheet.rows.iter().enumerate().map(|(y, row)| sheet.line(row, &rails, y)));
    lines.extend(look.paragraph(Tone::Faint, 0, &legend(&graph)));
    lines
}

/// Where everything goes.
struct Sheet<'a> {
    look: Look,
    rows: Vec<Row<'a>>,
    /// For each box: the rows of its top and of its first node, and the lane of each node.
    boxes: Vec<(usize, usize, Vec<usize>)>,
    /// The lane of each box's output.
    shuffle_lanes: Vec<usize>,
    /// The columns of the boxes' left border, and of the labels.
    border: usize,
    margin: usize,
    /// The room from the margin to the right border, and the widths of the columns in it. An unused one has 0.
    room: usize,
    columns: [usize; 4],
}

impl<'a> Sheet<'a> {
    fn new(graph: &'a Graph, look: Look) -> Self {
        // Only the order of rows matters to lanes, so nodes are numbered before any remark is wrapped.
        let ends: Vec<usize> =
            graph.boxes.iter().scan(0, |n, stage| Some(*n + stage.nodes.len()).inspect(|end| *n = *end)).collect();
        let position = |stage: usize, node: usize| ends[stage] - graph.boxes[stage].nodes.len() + node;
        let spans = (0..graph.boxes.len() - 1).map(|from| {
            let readers = graph.links.iter().filter(|link| link.from == from);
            (ends[from] - 1, readers.map(|link| position(link.to, link.node)).max().unwrap_or(ends[from] - 1))
        });
        let shuffle_lanes = lanes(&spans.collect::<Vec<_>>());
        let node_lanes: Vec<Vec<usize>> = graph.boxes.iter().map(|stage| lanes(&node_spans(&stage.nodes))).collect();
        let border = shuffle_lanes.iter().max().map_or(0, |lane| 2 * lane + 2);
        let margin = border + 3 + 2 * node_lanes.iter().flatten().max().map_or(0, |lane| lane + 1);

        let available = look.width().saturating_sub(margin + 2).max(NARROWEST_TEXT);
        let columns = column_widths(graph, available);
        let headings = graph.boxes.iter().map(|stage| heading(stage).width());
        let folds = graph
            .boxes
            .iter()
            .filter(|stage| stage.title.is_empty())
            .flat_map(|stage| &stage.nodes)
            .map(|node| node.label.width());
        let room = headings.chain(folds).fold(total(&columns), usize::max).min(available);

        let mut sheet = Self { look, rows: vec![], boxes: vec![], shuffle_lanes, border, margin, room, columns };
        for (stage, lanes) in graph.boxes.iter().zip(node_lanes) {
            let top = sheet.rows.len();
            sheet.rows.push(Row::Top(stage));
            if heading(stage).width() > sheet.inner() - 2 {
                let text = [std::slice::from_ref(&stage.verdict), &stage.remarks].concat().join("; ");
                let remarks = textwrap::wrap(&text, sheet.inner()).into_iter().map(|line| line.into_owned());
                sheet.rows.extend(remarks.map(|line| Row::Remark(stage, line)));
            }
            sheet.boxes.push((top, sheet.rows.len(), lanes));
            sheet.rows.extend(stage.nodes.iter().map(|node| Row::Node(stage, node)));
            sheet.rows.push(Row::Bottom(stage));
        }
        sheet
    }

    /// The width inside a box, less a space at each side.
    fn inner(&self) -> usize {
        self.margin + self.room - self.border - 2
    }

    fn rails(&self, graph: &Graph) -> Rails {
        let mut rails = Rails::new(self.margin, self.rows.len());
        let place =
            |stage: usize, node: usize| (self.border + 3 + 2 * self.boxes[stage].2[node], self.boxes[stage].1 + node);
        for (at, stage) in graph.boxes.iter().enumerate() {
            let (top, bottom) = (self.boxes[at].0, self.boxes[at].1 + stage.nodes.len());
            rails.down(self.border, top, bottom, stage.tone);
            rails.across(top, self.border, self.border + 1, stage.tone);
            rails.across(bottom, self.border, self.border + 1, stage.tone);
            for (child, node) in stage.nodes.iter().enumerate() {
                let (x, y) = place(at, child);
                for (parent_x, parent_y) in node.parents.iter().map(|parent| place(at, *parent)) {
                    rails.down(parent_x, parent_y, y, Tone::Faint);
                    rails.across(y, parent_x, x, Tone::Faint);
                }
            }
        }
        for link in &graph.links {
            let lane = self.border - 2 - 2 * self.shuffle_lanes[link.from];
            let (from_x, from_y) = place(link.from, graph.boxes[link.from].nodes.len() - 1);
            let (to_x, to_y) = place(link.to, link.node);
            rails.down(lane, from_y, to_y, Tone::Shuffle);
            rails.across(from_y, lane, from_x, Tone::Shuffle);
            rails.across(to_y, lane, to_x, Tone::Shuffle);
            rails.mark(to_x - 1, to_y, '>', Tone::Shuffle);
        }
        for (at, stage) in graph.boxes.iter().enumerate() {
            for (index, node) in stage.nodes.iter().enumerate() {
                let (x, y) = place(at, index);
                rails.mark(x, y, symbol(node), node_tone(node));
            }
        }
        rails
    }

    fn line(&self, row: &Row, rails: &Rails, y: usize) -> String {
        let look = self.look;
        let outside = rails.row(y, self.border + 2, look);
        match row {
            Row::Top(stage) => {
                let whole = heading(stage);
                let heading = if whole.width() > self.inner() - 2 { &stage.title } else { &whole };
                let heading =
                    if heading.is_empty() { String::new() } else { format!(" {} ", cut(heading, self.inner() - 2)) };
                let rule = "─".repeat(self.inner() + 1 - heading.width());
                outside + &*look.paint(stage.tone, format!("{heading}{rule}╮"))
            }
            Row::Remark(stage, text) => outside + &*look.paint(stage.tone, format!("{} │", fit(text, self.inner()))),
            Row::Bottom(stage) => outside + &*look.paint(stage.tone, format!("{}╯", "─".repeat(self.inner() + 1))),
            Row::Node(stage, node) => {
                format!("{}{} {}", rails.row(y, self.margin, look), self.cells(node), look.paint(stage.tone, '│'))
            }
        }
    }

    fn cells(&self, node: &Node) -> String {
        let tones = [node_tone(node), Tone::Faint, Tone::Faint, Tone::Cached];
        if texts(node)[1..].iter().all(|text| text.is_empty()) {
            return self.look.paint(tones[0], fit(&node.label, self.room));
        }
        let cells = texts(node).into_iter().zip(self.columns).zip(tones).filter(|((_, width), _)| *width > 0);
        let cells: Vec<String> = cells.map(|((text, width), tone)| self.look.paint(tone, fit(text, width))).collect();
        cells.join("  ") + &*" ".repeat(self.room - total(&self.columns))
    }
}

/// Each node's line runs down to its last child.
fn node_spans(nodes: &[Node]) -> Vec<(usize, usize)> {
    let last_child = |parent| nodes.iter().rposition(|node| node.parents.contains(&parent)).unwrap_or(parent);
    (0..nodes.len()).map(|at| (at, last_child(at))).collect()
}

fn texts(node: &Node) -> [&str; 4] {
    [&node.label, &node.class, &node.partitions, &node.cache]
}

fn total(columns: &[usize]) -> usize {
    columns.iter().filter(|width| **width > 0).map(|width| width + 2).sum::<usize>().saturating_sub(2)
}

/// When room is short, partitions go first, then classes, then the cache's state.
fn column_widths(graph: &Graph, available: usize) -> [usize; 4] {
    let nodes = || graph.boxes.iter().filter(|stage| !stage.title.is_empty()).flat_map(|stage| &stage.nodes);
    let mut widths = [0, 1, 2, 3].map(|at| nodes().map(|node| texts(node)[at].width()).max().unwrap_or(0));
    let label = widths[0];
    widths[0] = label.min(SHORT_LABEL).min(available);
    for spare in [2, 1, 3] {
        if total(&widths) > available {
            widths[spare] = 0;
        }
    }
    widths[0] = label.min(widths[0] + available - total(&widths));
    widths
}

fn heading(stage: &StageBox) -> String {
    match &stage.remarks[..] {
        _ if stage.title.is_empty() => String::new(),
        [] => format!("{} {}", stage.title, stage.verdict),
        remarks => format!("{} {} ─ {}", stage.title, stage.verdict, remarks.join("; ")),
    }
}

fn symbol(node: &Node) -> char {
    match (node.kind, node.idle) {
        (Kind::Rdd, false) => '●',
        (Kind::Rdd, true) => '○',
        (Kind::Cached, false) => '■',
        (Kind::Cached, true) => '□',
        (Kind::Shuffle, false) => '◆',
        (Kind::Shuffle, true) => '◇',
        (Kind::Action, _) => '▼',
        (Kind::Folded, _) => '┊',
    }
}

fn node_tone(node: &Node) -> Tone {
    match node.kind {
        _ if node.idle => Tone::Faint,
        Kind::Rdd | Kind::Folded => Tone::Plain,
        Kind::Cached => Tone::Cached,
        Kind::Shuffle => Tone::Shuffle,
        Kind::Action => Tone::Strong,
    }
}

fn legend(graph: &Graph) -> String {
    let any = |test: fn(&Node) -> bool| graph.boxes.iter().flat_map(|stage| &stage.nodes).any(test);
    let entries = [
        (true, "Records flow down.  ● RDD"),
        (any(|node| node.kind == Kind::Cached), "■ persisted RDD"),
        (any(|node| node.kind == Kind::Shuffle), "◆ shuffle"),
        (any(|node| node.idle), "○ ◇ not computed"),
    ];
    entries.iter().filter(|(used, _)| *used).map(|(_, entry)| *entry).collect::<Vec<_>>().join("  ")
}

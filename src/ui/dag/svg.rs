//! The graph as an SVG picture, for a file or the page.

use html_escape::encode_text;
use unicode_width::UnicodeWidthStr;

use super::layout::{Layout, Rect};
use super::{Graph, Kind, Node, StageBox, Subject};
use crate::ui::picture::{class, picture, text};

/// The advance of one character of the monospaced labels and of the details, a little generous.
const LABEL_CHAR: f64 = 9.1;
const DETAIL_CHAR: f64 = 7.3;
/// The part of a stage's box that holds its title, and how many characters fit on a line there.
const PANEL: f64 = 150.0;
const PANEL_CHARS: usize = 17;
const LINE: f64 = 17.0;
const PADDING: f64 = 12.0;
const TITLE: f64 = 36.0;
const NODE_SPACING: (f64, f64) = (16.0, 22.0);
const STAGE_SPACING: (f64, f64) = (28.0, 44.0);

const ARROWS: &str = r#"<defs>
<marker id="narrow" class="head" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
<marker id="wide" class="head shuffle" viewBox="0 0 8 8" refX="6" refY="4" markerWidth="11" markerHeight="11" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
</defs>"#;

/// The picture. A page has its own heading, so only a file gets one.
pub fn svg(subject: &Subject, with_title: bool) -> String {
    let graph = Graph::new(subject, true);
    let insides: Vec<Inside> = graph.boxes.iter().map(Inside::new).collect();
    let mut edges: Vec<(usize, usize)> = graph.links.iter().map(|link| (link.from, link.to)).collect();
    edges.dedup();
    let outer = Layout::new(&insides.iter().map(|inside| inside.size).collect::<Vec<_>>(), &edges, STAGE_SPACING);

    let mut shapes: Vec<String> = insides.iter().zip(&outer.boxes).map(|(inside, place)| inside.draw(*place)).collect();
    let node = |stage: usize, node: usize| insides[stage].node(node).moved(outer.boxes[stage].x, outer.boxes[stage].y);
    for link in &graph.links {
        let (from, to) = (node(link.from, graph.boxes[link.from].nodes.len() - 1), node(link.to, link.node));
        let path = outer.path(link.from, link.to, (from.middle(), from.bottom()), (to.middle(), to.y - 2.0));
        let idle = if graph.boxes[link.to].nodes[link.node].idle { " idle" } else { "" };
        shapes.push(format!(r#"<path class="edge shuffle{idle}" d="{path}" marker-end="url(#wide)"/>"#));
    }

    let (mut width, mut top, mut title) = (outer.width, PADDING, String::new());
    if with_title {
        title = text("heading", PADDING, TITLE - 8.0, &subject.title);
        (width, top) = (width.max(subject.title.width() as f64 * 9.7), top + TITLE);
    }
    let body = format!("{ARROWS}\n{title}<g transform=\"translate({PADDING} {top})\">\n{}\n</g>", shapes.join("\n"));
    picture(&subject.title, width + 2.0 * PADDING, top + outer.height + PADDING, &body)
}

/// A stage's box, laid out from its own corner.
struct Inside<'a> {
    stage: &'a StageBox,
    verdict: Vec<String>,
    remarks: Vec<String>,
    layout: Layout,
    /// Where the nodes start.
    corner: (f64, f64),
    size: (f64, f64),
}

impl<'a> Inside<'a> {
    fn new(stage: &'a StageBox) -> Self {
        let wrap = |text: &String| textwrap::wrap(text, PANEL_CHARS).into_iter().map(String::from).collect::<Vec<_>>();
        let (verdict, remarks) = (wrap(&stage.verdict), stage.remarks.iter().flat_map(wrap).collect::<Vec<_>>());
        let layout = Layout::new(&stage.nodes.iter().map(size).collect::<Vec<_>>(), &edges(stage), NODE_SPACING);
        let (corner, size) = if stage.title.is_empty() {
            ((0.0, 0.0), (layout.width, layout.height))
        } else {
            let panel = 30.0 + LINE * (verdict.len() + remarks.len()) as f64;
            ((PANEL, PADDING), (PANEL + layout.width + PADDING, layout.height.max(panel) + 2.0 * PADDING))
        };
        Self { stage, verdict, remarks, layout, corner, size }
    }

    fn node(&self, at: usize) -> Rect {
        self.layout.boxes[at].moved(self.corner.0, self.corner.1)
    }

    fn draw(&self, place: Rect) -> String {
        let (stage, layout) = (self.stage, &self.layout);
        let mut shapes = Vec::new();
        if !stage.title.is_empty() {
            shapes.push(format!(
                r#"<rect class="frame" width="{:.1}" height="{:.1}" rx="12"/>"#,
                place.width, place.height
            ));
            shapes.push(text("heading", PADDING, PADDING + 16.0, &stage.title));
            let lines = self
                .verdict
                .iter()
                .map(|line| ("verdict", line))
                .chain(self.remarks.iter().map(|line| ("remark", line)));
            shapes.extend(
                lines.zip(1..).map(|((class, line), n)| text(class, PADDING, 32.0 + LINE * f64::from(n), line)),
            );
        }
        shapes.push(format!(r#"<g transform="translate({} {})">"#, self.corner.0, self.corner.1));
        for (from, to) in edges(stage) {
            let (parent, child) = (layout.boxes[from], layout.boxes[to]);
            // Edges from several parents arrive apart, each on its own side.
            let lean = ((parent.middle() - child.middle()) / 3.0).clamp(-child.width / 3.0, child.width / 3.0);
            let path =
                layout.path(from, to, (parent.middle(), parent.bottom()), (child.middle() + lean, child.y - 1.0));
            let idle = if stage.nodes[from].idle { " idle" } else { "" };
            shapes.push(format!(r#"<path class="edge{idle}" d="{path}" marker-end="url(#narrow)"/>"#));
        }
        shapes.extend(stage.nodes.iter().zip(&layout.boxes).map(|(node, place)| draw_node(node, *place)));
        let (class, x, y) = (class(stage.tone), place.x, place.y);
        format!("<g class=\"stage {class}\" transform=\"translate({x:.1} {y:.1})\">\n{}\n</g></g>", shapes.join("\n"))
    }
}

fn edges(stage: &StageBox) -> Vec<(usize, usize)> {
    let nodes = stage.nodes.iter().enumerate();
    nodes.flat_map(|(child, node)| node.parents.iter().map(move |parent| (*parent, child))).collect()
}

/// The small lines under a node's label.
fn details(node: &Node) -> Vec<String> {
    let state = [&node.partitions, &node.cache].into_iter().filter(|text| !text.is_empty()).cloned();
    [node.class.clone(), state.collect::<Vec<_>>().join(", ")].into_iter().filter(|line| !line.is_empty()).collect()
}

fn size(node: &Node) -> (f64, f64) {
    let details = details(node);
    let widths = details.iter().map(|line| line.width() as f64 * DETAIL_CHAR);
    (widths.fold(node.label.width() as f64 * LABEL_CHAR, f64::max) + 20.0, 27.0 + 14.0 * details.len() as f64)
}

fn draw_node(node: &Node, place: Rect) -> String {
    let (kind, radius) = match node.kind {
        Kind::Rdd => ("rdd", 5),
        Kind::Cached => ("cached", 5),
        Kind::Shuffle => ("shuffle", 13),
        Kind::Action => ("action", 13),
        Kind::Folded => ("folded", 5),
    };
    let Rect { x, y, width, height } = place;
    let (idle, tip) = if node.idle {
        (" idle", format!("<title>{}: not computed</title>", encode_text(&node.label)))
    } else {
        Default::default()
    };
    let details = details(node).into_iter().zip(1..);
    let details: String =
        details.map(|(line, n)| text("detail", place.middle(), y + 19.0 + 14.0 * f64::from(n), &line)).collect();
    format!(
        r#"<g class="node {kind}{idle}">{tip}<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" rx="{radius}"/>{}{details}</g>"#,
        text("label", place.middle(), y + 18.5, &node.label)
    )
}

//! The graph for Graphviz. It is never folded.

use super::{Graph, Kind, Subject};
use crate::ui::text::Tone;

pub fn dot(subject: &Subject) -> String {
    let graph = Graph::new(subject, false);
    let mut lines = vec![
        "digraph stages {".to_owned(),
        format!("  label={}; labelloc=t; fontname=Helvetica;", quoted([subject.title.as_str()])),
        "  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=Helvetica];".to_owned(),
    ];
    for (at, stage) in graph.boxes.iter().enumerate() {
        let heading = format!("{} {}", stage.title, stage.verdict);
        let label = quoted(std::iter::once(&heading).chain(&stage.remarks).map(String::as_str));
        let style = match stage.tone {
            Tone::Skipped => "style=\"rounded,dashed\"; color=darkorange3",
            Tone::Failed => "style=rounded; color=red3",
            _ => "style=rounded; color=darkgreen",
        };
        lines.push(format!("  subgraph cluster_{at} {{"));
        lines.push(format!("    label={label}; labeljust=l; {style};"));
        for (index, node) in stage.nodes.iter().enumerate() {
            let label = quoted([&node.label, &node.class, &node.partitions, &node.cache].map(String::as_str));
            let fill = match node.kind {
                Kind::Cached => ", fillcolor=lightcyan",
                Kind::Shuffle => ", fillcolor=lavender",
                Kind::Rdd | Kind::Action | Kind::Folded => "",
            };
            let ink = if node.idle { ", color=gray50, fontcolor=gray40" } else { "" };
            lines.push(format!("    n{at}_{index} [label={label}{fill}{ink}];"));
            lines.extend(node.parents.iter().map(|parent| format!("    n{at}_{parent} -> n{at}_{index};")));
        }
        lines.push("  }".to_owned());
    }
    for link in &graph.links {
        let last = graph.boxes[link.from].nodes.len() - 1;
        lines.push(format!("  n{}_{last} -> n{}_{} [color=purple, penwidth=2];", link.from, link.to, link.node));
    }
    lines.join("\n") + "\n}\n"
}

/// A label of several lines. Graphviz reads backslash escapes and HTML entities in labels, so both are disarmed.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let lines = lines.into_iter().filter(|line| !line.is_empty());
    let lines: Vec<String> =
        lines.map(|line| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")).collect();
    format!("\"{}\"", lines.join(r"\n"))
}

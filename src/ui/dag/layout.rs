//! Places boxes in rows with layout-rs. It knows no clusters, so each stage is laid out by itself,
//! and then the stages are laid out as boxes of that size.

use std::collections::HashMap;

use layout::core::base::Orientation;
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use layout::topo::placer::Placer;

#[derive(Clone, Copy, Debug, Default)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn moved(self, x: f64, y: f64) -> Self {
        Self { x: self.x + x, y: self.y + y, ..self }
    }

    pub fn middle(self) -> f64 {
        self.x + self.width / 2.0
    }

    pub fn bottom(self) -> f64 {
        self.y + self.height
    }
}

/// Boxes whose outline starts at (0, 0).
#[derive(Default)]
pub struct Layout {
    pub boxes: Vec<Rect>,
    pub width: f64,
    pub height: f64,
    /// The top and bottom of each row, and the row of each box.
    rows: Vec<(f64, f64)>,
    row_of: Vec<usize>,
    /// For each edge, where it passes the rows between its ends.
    passes: HashMap<(usize, usize), Vec<f64>>,
}

impl Layout {
    /// Boxes without a parent all go in the first row, in their order. `edges` has no cycle and no edge twice.
    pub fn new(sizes: &[(f64, f64)], edges: &[(usize, usize)], spacing: (f64, f64)) -> Self {
        if sizes.is_empty() {
            return Self::default();
        }
        let mut graph = VisualGraph::new(Orientation::TopToBottom);
        let add = |(width, height): &(f64, f64)| {
            let size = Point::new(*width, *height);
            let mut element =
                Element::create(ShapeKind::new_box(""), StyleAttr::simple(), Orientation::TopToBottom, size);
            element.pos = Position::new(Point::zero(), size, Point::zero(), Point::new(spacing.0, spacing.1));
            graph.add_node(element)
        };
        let handles: Vec<_> = sizes.iter().map(add).collect();
        for (from, to) in edges {
            graph.add_edge(Arrow::simple(""), handles[*from], handles[*to]);
        }
        // Ranks stay as they are first given, because a shuffle must reach its reader from straight above.
        graph.to_valid_dag();
        graph.split_long_edges(true);
        layout::topo::optimizer::EdgeCrossOptimizer::new(&mut graph.dag).optimize();
        Placer::new(&mut graph).layout(false);

        let corners: Vec<(Point, Point)> = graph.iter_nodes().map(|node| graph.pos(node).bbox(false)).collect();
        let left = corners.iter().map(|(low, _)| low.x).fold(f64::MAX, f64::min);
        let right = corners.iter().map(|(_, high)| high.x).fold(f64::MIN, f64::max);
        let mut placed = Self { width: right - left, ..Self::default() };
        placed.row_of = handles.iter().map(|handle| graph.dag.level(*handle)).collect();
        for row in 0..graph.dag.num_levels() {
            let heights = sizes.iter().zip(&placed.row_of).filter(|(_, at)| **at == row).map(|(size, _)| size.1);
            let top = if row == 0 { 0.0 } else { placed.height + spacing.1 };
            placed.height = top + heights.fold(0.0, f64::max);
            placed.rows.push((top, placed.height));
        }
        for (at, handle) in handles.iter().enumerate() {
            let ((width, height), (top, bottom)) = (sizes[at], placed.rows[placed.row_of[at]]);
            placed.boxes.push(Rect { x: corners[at].0.x - left, y: (top + bottom - height) / 2.0, width, height });
            for mut next in graph.succ(*handle).iter().copied() {
                let mut passes = Vec::new();
                while let (true, Some(after)) = (graph.is_connector(next), graph.succ(next).first()) {
                    passes.push(graph.pos(next).center().x - left);
                    next = *after;
                }
                placed.passes.insert((at, next.get_index()), passes);
            }
        }
        placed
    }

    /// An SVG path for an edge from `start` in box `from` to `end` in box `to`.
    /// It runs straight through rows and bends only between them, so it never crosses a box.
    pub fn path(&self, from: usize, to: usize, start: (f64, f64), end: (f64, f64)) -> String {
        let mut path = format!("M{:.1} {:.1}", start.0, start.1);
        let mut x = start.0;
        let passes = self.passes.get(&(from, to)).into_iter().flatten().chain([&end.0]);
        for (next, rows) in passes.zip(self.rows[self.row_of[from]..].windows(2)) {
            let (above, below) = (rows[0].1, rows[1].0 - ARROW_HEAD);
            let middle = (above + below) / 2.0;
            path += &format!("V{above:.1}C{x:.1} {middle:.1} {next:.1} {middle:.1} {next:.1} {below:.1}");
            x = *next;
        }
        path + &*format!("V{:.1}", end.1)
    }
}

/// An edge ends in a straight piece this long.
const ARROW_HEAD: f64 = 7.0;

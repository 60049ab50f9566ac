//! A grid of character cells in which lines join into box-drawing characters.

use crate::ui::text::{Look, Tone};

const UP: u8 = 1;
const DOWN: u8 = 2;
const LEFT: u8 = 4;
const RIGHT: u8 = 8;
/// The character for each set of directions.
const GLYPHS: [char; 16] = [' ', '│', '│', '│', '─', '╯', '╮', '┤', '─', '╰', '╭', '├', '─', '┴', '┬', '┼'];

#[derive(Clone, Copy)]
struct Cell {
    directions: u8,
    /// A horizontal line ends here. Elsewhere it passes under a vertical one.
    joint: bool,
    mark: Option<char>,
    tone: Tone,
}

pub struct Rails(Vec<Vec<Cell>>);

impl Rails {
    pub fn new(columns: usize, rows: usize) -> Self {
        Self(vec![vec![Cell { directions: 0, joint: false, mark: None, tone: Tone::Plain }; columns]; rows])
    }

    pub fn down(&mut self, x: usize, top: usize, bottom: usize, tone: Tone) {
        for y in top..=bottom {
            let cell = &mut self.0[y][x];
            cell.directions |= if y > top { UP } else { 0 } | if y < bottom { DOWN } else { 0 };
            cell.tone = tone;
        }
    }

    pub fn across(&mut self, y: usize, from: usize, to: usize, tone: Tone) {
        let (left, right) = (from.min(to), from.max(to));
        for x in left..=right {
            let cell = &mut self.0[y][x];
            if cell.directions & (UP | DOWN) == 0 {
                cell.tone = tone;
            }
            cell.directions |= if x > left { LEFT } else { 0 } | if x < right { RIGHT } else { 0 };
            cell.joint |= x == left || x == right;
        }
    }

    pub fn mark(&mut self, x: usize, y: usize, mark: char, tone: Tone) {
        let cell = &mut self.0[y][x];
        (cell.mark, cell.tone) = (Some(mark), tone);
    }

    /// The first `columns` cells of a row.
    pub fn row(&self, y: usize, columns: usize, look: Look) -> String {
        let glyph = |cell: &Cell| match cell.mark {
            Some(mark) => mark,
            None if cell.directions == UP | DOWN | LEFT | RIGHT && !cell.joint => '│',
            None => GLYPHS[usize::from(cell.directions)],
        };
        let runs = self.0[y][..columns].chunk_by(|a, b| a.tone == b.tone);
        runs.map(|run| look.paint(run[0].tone, run.iter().map(glyph).collect::<String>())).collect()
    }
}

/// A lane for each line that runs down from row `.0` to row `.1`, given in the order of their first rows.
/// A line may start where another ends, and then goes on in its lane.
pub fn lanes(spans: &[(usize, usize)]) -> Vec<usize> {
    let mut ends: Vec<usize> = Vec::new();
    let lane = |(top, bottom): &(usize, usize)| {
        let continued = ends.iter().position(|end| end == top);
        let lane = continued.or_else(|| ends.iter().position(|end| end < top)).unwrap_or(ends.len());
        ends.resize(ends.len().max(lane + 1), 0);
        ends[lane] = *bottom;
        lane
    };
    spans.iter().map(lane).collect()
}

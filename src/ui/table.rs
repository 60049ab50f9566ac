//! Rows of text under headings, for the terminal or a page.

use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{CellAlignment, ContentArrangement, ContentLineStyle, LineStyle, Row, TableStyle};
use html_escape::encode_text;

use super::text::{Look, Tone};

const RULED: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('─'));
const BARS: ContentLineStyle = ContentLineStyle::new('│', '│', '│');
const BOXED: TableStyle = UTF8_FULL_CONDENSED
    .with_rounded_corners()
    .header_lines(BARS)
    .content_lines(BARS)
    .header_separator(LineStyle::new('├', '─', '┼', '┤'));

pub struct Column {
    pub heading: String,
    pub numeric: bool,
}

impl Column {
    pub fn text(heading: &str) -> Self {
        Self { heading: heading.to_owned(), numeric: false }
    }

    pub fn number(heading: &str) -> Self {
        Self { heading: heading.to_owned(), numeric: true }
    }
}

/// Its cells hold no control characters: whoever fills it escapes them.
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Leaves out the columns that have nothing in any row.
    pub fn without_blank_columns(mut self) -> Self {
        for at in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[at].is_empty()) {
                self.columns.remove(at);
                for row in &mut self.rows {
                    row.remove(at);
                }
            }
        }
        self
    }

    /// With a rule under the headings. Long cells wrap.
    pub fn ruled(&self, look: Look) -> Vec<String> {
        let mut table = self.arranged(RULED, look, None);
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        table.column_iter_mut().last().map(|column| column.set_padding((0, 0)));
        let lines: Vec<String> = table.lines().map(|line| line.trim_end().to_owned()).collect();
        let rule = lines.iter().position(|line| line.starts_with('─')).unwrap_or(0);
        let tone = |at: usize| match at.cmp(&rule) {
            std::cmp::Ordering::Less => Tone::Strong,
            std::cmp::Ordering::Equal => Tone::Faint,
            std::cmp::Ordering::Greater => Tone::Plain,
        };
        lines.iter().enumerate().map(|(at, line)| look.paint(tone(at), line)).collect()
    }

    /// With a border round every column. Long cells are cut.
    pub fn boxed(&self, look: Look) -> Vec<String> {
        self.arranged(BOXED, look, Some(1)).lines().collect()
    }

    fn arranged(&self, style: TableStyle, look: Look, height: Option<usize>) -> comfy_table::Table {
        let row = |mut row: Row| {
            row.max_height(height.unwrap_or(usize::MAX));
            row
        };
        let mut table = comfy_table::Table::new();
        table.load_style(style).set_truncation_indicator("…");
        if let Some(width) = look.columns.and_then(|columns| u16::try_from(columns).ok()) {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        table.set_header(row(self.columns.iter().map(|column| &column.heading).into()));
        table.add_rows(self.rows.iter().map(|cells| row(cells.into())));
        for (shown, column) in table.column_iter_mut().zip(&self.columns) {
            shown.set_cell_alignment(if column.numeric { CellAlignment::Right } else { CellAlignment::Left });
            if height.is_some() {
                // No cell holds a line break, so this cuts at the last column that fits, not at the last space.
                shown.set_delimiter('\n');
            }
        }
        table
    }

    /// As HTML. For each row, `attributes` gives those of its `tr` and `link` where its first cell leads, both as HTML.
    pub fn html(&self, attributes: impl Fn(usize) -> String, link: impl Fn(usize) -> Option<String>) -> String {
        let cell = |tag: &str, column: &Column, html: &str| {
            format!("<{tag}{}>{html}</{tag}>", if column.numeric { " class=\"number\"" } else { "" })
        };
        let head: String =
            self.columns.iter().map(|column| cell("th", column, &encode_text(&column.heading))).collect();
        let rows = self.rows.iter().enumerate().map(|(at, row)| {
            let mut link = link(at);
            let cells = self.columns.iter().zip(row).map(|(column, text)| match link.take() {
                Some(target) => cell("td", column, &format!("<a href=\"{target}\">{}</a>", encode_text(text))),
                None => cell("td", column, &encode_text(text)),
            });
            format!("<tr {}>{}</tr>\n", attributes(at), cells.collect::<String>())
        });
        format!("<table><thead><tr>{head}</tr></thead><tbody>\n{}</tbody></table>\n", rows.collect::<String>())
    }
}

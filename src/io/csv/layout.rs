//! What the top of a file says: its separator, its header, and whether a title is in the way.

use serde::{Deserialize, Serialize};

use super::cells::plain_float;
use super::rows::{Field, Flaw, Rows, filled_width, is_blank};
use crate::io::options::repeated;
use crate::io::text::Lines;
use crate::io::{IoError, ReadOptions, Stop};
use crate::value::Value;

/// In order of preference.
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The layout is judged on this many rows.
const ROWS_JUDGED: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Layout {
    pub separator: u8,
    /// The text up to the first row of data: skipped lines and the header.
    pub preamble: String,
    /// Rows may end in empty fields up to this width, because the header or the first row does.
    pub padded_width: usize,
    pub width: usize,
    /// Whether the fields that a row leaves out at its end count as blank.
    pub pads_short_rows: bool,
}

/// A row that is not blank.
struct Row<'a> {
    start: usize,
    end: usize,
    fields: Vec<Field<'a>>,
    flaw: Option<Flaw>,
}

/// What the start of a file has shown.
pub(super) enum Top {
    NeedsMore,
    Empty,
    /// With the names of its columns.
    Found(Layout, Vec<String>),
}

impl Layout {
    /// Judges `text`, the start of a file. Unless `must_decide`, it waits to see enough rows.
    pub fn find(text: &str, is_last: bool, must_decide: bool, options: &ReadOptions) -> Result<Top, Stop> {
        let mut lines = Lines::new(text, is_last);
        if (lines.by_ref().take(options.skip_lines as usize).count() as u64) < options.skip_lines {
            return Ok(if is_last { Top::Empty } else { Top::NeedsMore });
        }
        // Excel's way to name the separator.
        let (start, named) = match (lines.done, lines.next().map(|line| line.trim_matches('"').as_bytes())) {
            (_, Some([b's', b'e', b'p', b'=', separator])) => (lines.done, Some(*separator)),
            (start, _) => (start, None),
        };
        let top = |separator| top_rows(text, start, separator, is_last);
        let separator = options.separator.or(named).unwrap_or_else(|| {
            SEPARATORS.into_iter().rev().max_by_key(|separator| evidence(&top(*separator))).unwrap_or(b',')
        });
        let rows = top(separator);
        let Some(first) = rows.first().filter(|_| is_last || must_decide || rows.len() == ROWS_JUDGED) else {
            return Ok(if is_last { Top::Empty } else { Top::NeedsMore });
        };
        let names = match &options.columns {
            Some(names) => names.clone(),
            None if options.has_header => header(text, first, &rows[1..])?,
            None => (0..first.fields.len()).map(unnamed).collect(),
        };
        let data_start = if options.has_header { first.end } else { start };
        let padded_width = rows.iter().take(2).map(|row| row.fields.len()).fold(names.len(), usize::max);
        let layout = Self {
            separator,
            preamble: text[..data_start].to_owned(),
            padded_width,
            width: names.len(),
            pads_short_rows: options.pad_short_rows,
        };
        Ok(Top::Found(layout, names))
    }

    #[inline]
    pub fn fits(&self, row: &[Field]) -> bool {
        row.len() == self.width
            || (self.pads_short_rows && row.len() < self.width)
            || ((self.width..=self.padded_width).contains(&row.len()) && filled_width(row) <= self.width)
    }

    pub fn wrong_width(&self, fields: usize, row: &str) -> IoError {
        let fix = match fields < self.width {
            true => r#"take missing fields as blank with #{shortRows: "pad"}"#.to_owned(),
            false => format!("put quotes around a field that holds {:?}", char::from(self.separator)),
        };
        let fields = if fields == 1 { "1 field".to_owned() } else { format!("{fields} fields") };
        IoError::new(format!("the row has {fields}, but the header has {}: {}", self.width, Value::str(row).brief()))
            .help(format!(
                "{fix}, or drop such rows with #{{malformed: \"skip\"}}; \
                 #{{skipLines: n}} skips a title above the header, and #{{separator: \";\"}} names the separator"
            ))
    }
}

fn top_rows(text: &str, start: usize, separator: u8, is_last: bool) -> Vec<Row<'_>> {
    let mut rows = Rows::new(&text[start..], separator, is_last);
    let next = || {
        let (from, mut fields) = (start + rows.done, Vec::new());
        let flaw = rows.next(&mut fields)?.err();
        Some(Row { start: from, end: start + rows.done, fields, flaw })
    };
    std::iter::from_fn(next).filter(|row| !is_blank(&row.fields)).take(ROWS_JUDGED).collect()
}

/// The width that most sound rows have, and how many have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let count = |width| rows.iter().filter(|row| row.fields.len() == width && row.flaw.is_none()).count();
    rows.iter().map(|row| (row.fields.len(), count(row.fields.len()))).max_by_key(|(_, n)| *n).unwrap_or_default()
}

/// How well a separator explains the rows; larger is better.
fn evidence(rows: &[Row]) -> (u8, usize, usize) {
    let width = rows.first().filter(|first| first.flaw.is_none()).map_or(0, |first| first.fields.len());
    let alike = rows.iter().filter(|row| row.fields.len() == width && row.flaw.is_none()).count();
    match usual_width(rows) {
        _ if width > 1 && alike * 2 > rows.len() => (3, alike, width),
        // Only rows further down split, as they would under a title.
        (usual, count) if usual > 1 && count > 1 && count * 2 > rows.len() => (1 + u8::from(width > 1), count, usual),
        _ if width > 1 => (1, alike, width),
        _ => (0, 0, 0),
    }
}

/// Spark's name for a column that has none.
fn unnamed(position: usize) -> String {
    format!("_c{position}")
}

fn header(text: &str, header: &Row, rows: &[Row]) -> Result<Vec<String>, Stop> {
    let line = text[header.start..header.end].trim_end();
    let fail = |error| Err(Stop::At(header.start, error));
    let named = filled_width(&header.fields).max(1);
    if let Some(real) = row_under_title(named, rows).or_else(|| row_under_groups(&header.fields[..named], rows)) {
        let skip = Lines::new(&text[..real.start], true).count();
        let (line, width) = (Value::str(line).brief(), filled_width(&real.fields));
        return fail(
            IoError::new(format!("{line} looks like a title, not the header of rows with {width} fields")).help(
                format!(
                    "start at line {} with #{{skipLines: {skip}}}; if this is the header, name the separator with \
                 #{{separator: \",\"}}, or every column with #{{header: true, columns: [\"a\", \"b\"]}}",
                    skip + 1
                ),
            ),
        );
    }
    if let Some(flaw) = header.flaw {
        return fail(flaw.error(line));
    }
    let name = |(position, field): (usize, &Field)| match field.unescaped().trim() {
        "" => unnamed(position),
        name => name.to_owned(),
    };
    let names: Vec<String> = header.fields[..named].iter().enumerate().map(name).collect();
    match repeated(&names) {
        None => Ok(names),
        Some(name) => fail(IoError::new(format!("the header has the column {name:?} twice")).help(
            r#"rename one, or name all with #{header: true, columns: ["a", "b"]}; if it is no header, pass #{header: false}"#,
        )),
    }
}

/// The real header, if the first row, with `named` fields, is too narrow for all that follows it.
fn row_under_title<'r, 'a>(named: usize, rows: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    let is_wider = |row: &Row| filled_width(&row.fields) > named;
    let (usual, _) = usual_width(&rows[rows.iter().position(is_wider)?..]);
    let from = rows.iter().position(|row| is_wider(row) && row.fields.len() == usual)?;
    let table = &rows[from..];
    let wider = table.iter().filter(|row| is_wider(row) && row.fields.len() == usual).count();
    // A few ragged rows under a true header are not a table of their own.
    (wider > 1 && wider * 4 >= table.len() * 3 && (wider > from || named == 1)).then_some(&table[0])
}

/// The real header, if the first row has the gaps that merged cells leave, above names that are above numbers.
fn row_under_groups<'r, 'a>(first: &[Field], rows: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    let [second, third, ..] = rows else { return None };
    let is_number = |field: &Field| plain_float(field.text).is_some();
    let has_gaps = first.iter().skip(1).any(|field| field.text.is_empty());
    let is_names = second.fields.iter().all(|field| !field.text.is_empty() && !is_number(field));
    (has_gaps && is_names && third.fields.iter().any(is_number)).then_some(second)
}

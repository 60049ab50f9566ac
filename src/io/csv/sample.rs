//! Learning the layouts of files and the types of their columns from their first rows.

use std::sync::Arc;

use indexmap::IndexMap;

use super::cells::{Column, inferred};
use super::layout::{Layout, Top};
use super::rows::{Rows, is_blank};
use crate::io::input::{END, Input};
use crate::io::options::ColumnType;
use crate::io::{IoError, MAX_RECORD_BYTES, ReadOptions, Stop, window};

/// A column's type is that of its first this many values, over all files.
pub(super) const SAMPLED_VALUES: usize = 10_000;
/// With this much text in view, a layout is judged on the rows that there are.
const ENOUGH_BYTES: usize = 1 << 20;

/// What has been seen of each column, by name.
type Seen = IndexMap<String, Evidence>;

struct Evidence {
    kind: ColumnType,
    count: usize,
    /// The value that made the column text, if it is a number with a decimal comma.
    decimal_comma: Option<String>,
    /// The value that made the column float, while all its points could be grouping thousands.
    grouped: Option<String>,
}

impl Evidence {
    const NONE: Self = Self { kind: ColumnType::Int, count: 0, decimal_comma: None, grouped: None };

    /// Takes a value into account, unless the type is settled.
    fn learn(&mut self, text: &str, decimal_comma: bool) -> bool {
        if self.count == SAMPLED_VALUES || self.kind == ColumnType::Text {
            return false;
        }
        let is_grouped = |(whole, rest): (&str, &str)| {
            matches!(whole.trim_start_matches('-').as_bytes(), [b'1'..=b'9', more @ ..] if more.len() < 3)
                && rest.len() == 3
        };
        let kind = inferred(text, decimal_comma);
        match kind {
            ColumnType::Int => {}
            ColumnType::Float if text.split_once('.').is_some_and(is_grouped) => {
                self.grouped = self.grouped.take().or_else(|| (self.kind == ColumnType::Int).then(|| text.into()));
            }
            ColumnType::Float => self.grouped = None,
            _ => (self.grouped, self.decimal_comma) = (None, (inferred(text, true) < kind).then(|| text.into())),
        }
        (self.kind, self.count) = (self.kind.max(kind), self.count + 1);
        true
    }
}

/// A file with its layout and its columns.
type Described = (Arc<Input>, Layout, Vec<Column>);

/// Describes each file that has a header or rows.
pub(super) fn describe(inputs: &[Arc<Input>], options: &ReadOptions) -> Result<Vec<Described>, IoError> {
    let (mut seen, mut files) = (Seen::new(), Vec::new());
    for input in inputs {
        files.extend(sample(input, options, &mut seen)?.map(|(layout, names)| (input, layout, names)));
    }
    let is_missing = |wanted: &&String| !seen.is_empty() && !seen.keys().any(|name| same_name(name, wanted));
    if let Some(missing) = options.types.iter().map(|(name, _)| name).find(is_missing) {
        let names: Vec<_> = seen.keys().take(50).map(|name| format!("{name:?}")).collect();
        return Err(IoError::new(format!("types names the column {missing:?}, which the header lacks"))
            .help(format!("the columns are {}; #{{skipLines: n}} skips a title above the header", names.join(", ")))
            .in_file(&files[0].0.path));
    }
    check_points(&seen, options).map_err(|error| error.in_file(&files[0].0.path))?;
    let describe = |(input, layout, names): (&Arc<Input>, Layout, Vec<String>)| {
        let inferred = |name: &String| Column { name: name.clone(), kind: seen[name].kind, is_declared: false };
        let mut columns: Vec<Column> = names.iter().map(inferred).collect();
        for (name, kind) in &options.types {
            let exact = columns.iter().position(|column| column.name == *name);
            let alike = || columns.iter().position(|column| !column.is_declared && same_name(&column.name, name));
            if let Some(position) = exact.or_else(alike) {
                columns[position] = Column { name: name.clone(), kind: *kind, is_declared: true };
            }
        }
        (input.clone(), layout, columns)
    };
    Ok(files.into_iter().map(describe).collect())
}

/// In a table with decimal commas, `1.234` is more likely a thousand than a fraction, so we do not guess.
fn check_points(seen: &Seen, options: &ReadOptions) -> Result<(), IoError> {
    let undeclared = || seen.iter().filter(|(name, _)| !options.types.iter().any(|(given, _)| same_name(given, name)));
    let comma = undeclared().find_map(|(_, evidence)| evidence.decimal_comma.as_ref());
    let point = undeclared().find_map(|(name, evidence)| Some((name, evidence.grouped.as_ref()?)));
    let (Some(comma), Some((name, point))) = (comma, point) else { return Ok(()) };
    Err(IoError::new(format!("{point} in column {name:?} may group thousands, as another column has {comma}")).help(
        format!(
            r#"pass #{{decimal: ","}}, which keeps {point} as text; if it is a fraction, #{{types: #{{{name:?}: "float"}}}}"#
        ),
    ))
}

fn same_name(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}

/// Reads one file until each of its columns has enough values.
fn sample(input: &Input, options: &ReadOptions, seen: &mut Seen) -> Result<Option<(Layout, Vec<String>)>, IoError> {
    let mut found: Option<(Layout, Vec<String>)> = None;
    let mut positions = Vec::new();
    let scanned = window::scan(input, 0..END, MAX_RECORD_BYTES, |text, is_last| {
        let mut start = 0;
        if found.is_none()
            && let Top::Found(layout, names) = Layout::find(text, is_last, text.len() > ENOUGH_BYTES, options)?
        {
            start = layout.preamble.len();
            positions.extend(names.iter().map(|name| {
                let entry = seen.entry(name.clone());
                let position = entry.index();
                entry.or_insert(Evidence::NONE);
                position
            }));
            found = Some((layout, names));
        }
        let Some((layout, _)) = &found else { return Ok(0) };
        let (mut rows, mut row) = (Rows::new(&text[start..], layout.separator, is_last), Vec::new());
        while let Some(read) = rows.next(&mut row) {
            if read.is_err() || is_blank(&row) || !layout.fits(&row) {
                continue;
            }
            let mut is_learning = false;
            for (field, position) in row.iter().zip(&positions) {
                is_learning |= seen[*position].learn(field.text, options.decimal_comma);
            }
            if !is_learning {
                return Err(Stop::Refused);
            }
        }
        Ok(start + rows.done)
    });
    match scanned {
        // Once the layout is known, a fault is the task's to report, after the rows that come before it.
        Err(Stop::Failed(error)) if found.is_none() => Err(error),
        _ => Ok(found),
    }
}

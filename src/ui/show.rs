//! `show`: records as an aligned table.

use indexmap::IndexSet;
use unicode_width::UnicodeWidthStr;

use super::table::{Column, Table};
use super::text::{Look, Tone, count, cut, escape, listed};
use crate::value::{Value, View};

/// How many characters of a cell are shown at most, even where the width is no limit.
const CELL_CHARS: usize = 500;
/// A column is left out if it would get less room than this and its cells need more.
const NARROWEST_COLUMN: usize = 10;
/// The border and the padding of one column.
const COLUMN_FRAME: usize = 3;
/// Longer arrays stay in one cell.
const MOST_ITEM_COLUMNS: usize = 64;

/// The table of `records`. `more` says that they are only the first.
pub fn table(records: &[Value], more: bool, look: Look) -> Vec<String> {
    if records.is_empty() {
        return vec![look.paint(Tone::Faint, if more { "no records shown" } else { "no records" })];
    }
    let mut columns = split_into_columns(records);
    let mut room = look.columns.unwrap_or(usize::MAX).saturating_sub(1);
    let fitting = columns.iter().take_while(|(column, cells)| {
        let widest = cells.iter().chain([&column.heading]).map(|cell| cell.width()).max().unwrap_or(0);
        let needed = COLUMN_FRAME + if column.numeric { widest } else { widest.min(NARROWEST_COLUMN) };
        room.checked_sub(needed).map(|left| room = left).is_some()
    });
    let fitting = fitting.count().max(1);
    let left_out = columns.split_off(fitting);

    let rows = (0..records.len()).map(|row| columns.iter().map(|(_, cells)| cells[row].clone()).collect()).collect();
    let mut lines = Table { rows, columns: columns.into_iter().map(|(column, _)| column).collect() }.boxed(look);
    if more {
        lines.extend(look.paragraph(Tone::Faint, 0, &format!("only the first {}", count(records.len(), "record"))));
    }
    if !left_out.is_empty() {
        let names = listed(left_out.iter().map(|(column, _)| column.heading.clone()), 30);
        let note = format!("no room for {}: {names}", count(left_out.len(), "more column"));
        lines.extend(look.paragraph(Tone::Faint, 0, &note));
    }
    lines
}

/// The records' fields in the order they first appear, or none unless all the records are maps.
pub fn fields<'a>(records: &[Value<'a>]) -> IndexSet<&'a str> {
    let maps = records.iter().map(|record| if let View::Map(map) = record.view() { Some(map) } else { None });
    let maps: Vec<_> = maps.collect::<Option<_>>().unwrap_or_default();
    maps.into_iter().flat_map(|map| map.iter().filter_map(|(key, _)| key.as_str())).collect()
}

/// A column for each field of maps, or each item of arrays. Other records get one column.
fn split_into_columns(records: &[Value]) -> Vec<(Column, Vec<String>)> {
    let keys = fields(records);
    if !keys.is_empty() {
        let values = |key| records.iter().map(move |record| record.as_fields()?.get(Value::str(key)));
        return keys.into_iter().map(|key| column(key, values(key))).collect();
    }
    let arrays: Vec<_> = records.iter().map(|record| record.as_array()).collect::<Option<_>>().unwrap_or_default();
    let items = |at: usize| arrays.iter().map(move |array| array.get(at).copied());
    match arrays.iter().map(|array| array.len()).max() {
        Some(2) if arrays.iter().all(|array| array.len() == 2) => {
            vec![column("key", items(0)), column("value", items(1))]
        }
        Some(len @ 1..=MOST_ITEM_COLUMNS) => (0..len).map(|at| column(&format!("[{at}]"), items(at))).collect(),
        _ => vec![column("value", records.iter().copied().map(Some))],
    }
}

fn column<'a>(heading: &str, values: impl Iterator<Item = Option<Value<'a>>> + Clone) -> (Column, Vec<String>) {
    let mut present = values.clone().flatten().filter(|value| !value.is_unit());
    let numeric = present.all(|value| value.as_number().is_some());
    let column = Column { heading: label(Value::str(heading)), numeric };
    (column, values.map(|value| value.map(label).unwrap_or_default()).collect())
}

/// A value as one line: text without its quotes, and anything else as it is written.
pub fn label(value: Value) -> String {
    match value.as_str() {
        Some(text) => cut(&escape(&text.chars().take(CELL_CHARS + 1).collect::<String>()), CELL_CHARS).into_owned(),
        None => escape(&value.abbreviated(CELL_CHARS)).into_owned(),
    }
}

//! The option maps of the reading and saving methods.

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::IoError;
use crate::value::{Value, View};

/// The kinds of file. `WholeText` is only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Text,
    WholeText,
    Csv,
    Json,
    Objects,
}

/// What a CSV column's values become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum ColumnType {
    Int,
    Float,
    Bool,
    Text,
}

/// How to read a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadOptions {
    pub(super) format: Format,
    /// The name of an encoding that `encoding_rs` knows.
    pub(super) encoding: Option<String>,
    pub(super) replace_invalid: bool,
    pub(super) skip_malformed: bool,
    pub(super) pad_short_rows: bool,
    pub(super) multi_line: bool,
    pub(super) separator: Option<u8>,
    pub(super) decimal_comma: bool,
    pub(super) skip_lines: u64,
    pub(super) has_header: bool,
    /// The names of a CSV file's columns, in place of its header's.
    pub(super) columns: Option<Vec<String>>,
    pub(super) types: Vec<(String, ColumnType)>,
}

impl ReadOptions {
    /// Checks the options that `method` was given: an object map, or `()` for none.
    pub fn parse(method: &str, format: Format, options: Value) -> Result<Self, IoError> {
        let known: &[&str] = match format {
            Format::Text | Format::WholeText => &["encoding", "invalid"],
            Format::Csv => &[
                "types",
                "separator",
                "decimal",
                "skipLines",
                "header",
                "columns",
                "shortRows",
                "malformed",
                "encoding",
                "invalid",
            ],
            Format::Json => &["multiLine", "malformed", "encoding", "invalid"],
            Format::Objects => &[],
        };
        let given = Given::new(method, options, known)?;
        let encoding = |value: Value| Encoding::for_label_no_replacement(value.as_str()?.as_bytes());
        let names = |value: Value| value.as_array()?.iter().map(|name| Some(name.as_str()?.to_owned())).collect();
        let columns: Option<Vec<String>> = given.get("columns", "an array of names", names)?;
        check_distinct(method, columns.as_deref().unwrap_or_default())?;
        let types = r#"a map from columns to "string", "int", "float" or "bool""#;
        Ok(Self {
            format,
            encoding: given
                .get("encoding", r#"a name such as "utf-8", "utf-16le", "windows-1252" or "shift_jis""#, encoding)?
                .map(|encoding| encoding.name().to_owned()),
            replace_invalid: given.either("invalid", "error", "replace")?,
            skip_malformed: given.either("malformed", "error", "skip")?,
            pad_short_rows: given.either("shortRows", "error", "pad")?,
            multi_line: given.flag("multiLine")?,
            separator: given.separator()?,
            decimal_comma: given.either("decimal", ".", ",")?,
            skip_lines: given.get("skipLines", "a count of lines", |n| n.as_int()?.try_into().ok())?.unwrap_or(0),
            has_header: given.get("header", "true or false", |value| value.as_bool())?.unwrap_or(columns.is_none()),
            columns,
            types: given.get("types", types, column_types)?.unwrap_or_default(),
        })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub(super) fn encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label(self.encoding.as_ref()?.as_bytes())
    }
}

fn column_types(types: Value) -> Option<Vec<(String, ColumnType)>> {
    let entry = |(name, kind): (Value, Value)| {
        let kind = match kind.as_str()?.to_ascii_lowercase().as_str() {
            "int" | "i64" | "long" | "integer" => ColumnType::Int,
            "float" | "f64" | "double" => ColumnType::Float,
            "bool" | "boolean" => ColumnType::Bool,
            "string" | "text" => ColumnType::Text,
            _ => return None,
        };
        Some((name.as_str()?.to_owned(), kind))
    };
    types.as_fields()?.iter().map(entry).collect()
}

/// How to save.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteOptions {
    pub(super) format: Format,
    pub(super) overwrite: bool,
    pub(super) columns: Vec<String>,
    pub(super) separator: u8,
    pub(super) keep_formulas: bool,
    pub(super) byte_order_mark: bool,
}

impl WriteOptions {
    /// Checks the options that `method` was given: an object map, or `()` for none. CSV needs `columns`.
    pub fn parse(method: &str, format: Format, columns: Option<Vec<String>>, options: Value) -> Result<Self, IoError> {
        let is_csv = format == Format::Csv;
        let known: &[&str] = if is_csv { &["overwrite", "formulas", "separator", "bom"] } else { &["overwrite"] };
        let given = Given::new(method, options, known)?;
        let columns = columns.unwrap_or_default();
        if is_csv && columns.is_empty() {
            return Err(IoError::new(format!("{method} needs the names of the columns"))
                .help(format!(r#"list them in order, as in {method}("out.csv", ["name", "total"])"#)));
        }
        check_distinct(method, &columns)?;
        Ok(Self {
            format,
            columns,
            overwrite: given.flag("overwrite")?,
            separator: given.separator()?.unwrap_or(b','),
            keep_formulas: given.flag("formulas")?,
            byte_order_mark: given.flag("bom")?,
        })
    }
}

fn check_distinct(method: &str, columns: &[String]) -> Result<(), IoError> {
    let Some(name) = repeated(columns) else { return Ok(()) };
    Err(IoError::new(format!("{method} was given the column {name:?} twice")).help("give each column its own name"))
}

/// The first name that comes twice.
pub(super) fn repeated(names: &[String]) -> Option<&String> {
    let mut seen = hashbrown::HashSet::new();
    names.iter().find(|name| !seen.insert(*name))
}

/// An option map whose keys are all known.
struct Given<'a> {
    method: &'a str,
    options: Value<'a>,
}

impl<'a> Given<'a> {
    fn new(method: &'a str, options: Value<'a>, known: &[&str]) -> Result<Self, IoError> {
        let refuse = |problem: String| {
            Err(IoError::new(problem).help(match known {
                [] => format!("{method} has no options"),
                _ => format!("its options are {}", known.join(", ")),
            }))
        };
        let Some(entries) = options
            .as_fields()
            .map(|fields| Vec::from_iter(fields.iter()))
            .or_else(|| options.is_unit().then(Vec::new))
        else {
            return refuse(format!("{method} takes its options as a map, #{{…}}, not {}", options.described()));
        };
        match entries.iter().find(|(key, _)| !key.as_str().is_some_and(|key| known.contains(&key))) {
            Some((key, _)) => refuse(format!("{method} has no option {}", key.brief())),
            None => Ok(Self { method, options }),
        }
    }

    /// The option's value if it is given, as long as `convert` takes it.
    fn get<T>(&self, name: &str, wanted: &str, convert: impl Fn(Value) -> Option<T>) -> Result<Option<T>, IoError> {
        let value = self.options.as_fields().and_then(|fields| fields.get(Value::str(name)));
        let wrong = |value: Value| {
            IoError::new(format!("{}'s option {name} cannot be {}", self.method, value.described()))
                .help(format!("{name} takes {wanted}"))
        };
        value.map(|value| convert(value).ok_or_else(|| wrong(value))).transpose()
    }

    fn flag(&self, name: &str) -> Result<bool, IoError> {
        Ok(self.get(name, "true or false", |value| value.as_bool())?.unwrap_or(false))
    }

    /// Whether the option is `other` rather than its `default`.
    fn either(&self, name: &str, default: &str, other: &str) -> Result<bool, IoError> {
        let convert = |value: Value| [default, other].iter().position(|word| *word == value.to_string());
        Ok(self.get(name, &format!("{default:?} or {other:?}"), convert)? == Some(1))
    }

    fn separator(&self) -> Result<Option<u8>, IoError> {
        self.get("separator", r#"one ASCII character, such as ";", "|" or "\t""#, |value| {
            let is_text = matches!(value.view(), View::Str(_) | View::Char(_));
            match *value.to_string().as_bytes() {
                [byte] if is_text && !b"\"\r\n".contains(&byte) => Some(byte),
                _ => None,
            }
        })
    }
}

//! The names that exist: documented functions, and what a session has defined.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::lang::{self, Session};
use crate::script::{self, Kind};
use crate::value::{Value, View};

pub const RDD: &str = "RDD";
pub const CONTEXT: &str = "SparkContext";

/// A method or function, from whichever table documents it.
pub struct Function {
    pub name: &'static str,
    /// The type that it is a method of. Empty for a plain function.
    pub receiver: &'static str,
    pub signatures: Vec<&'static str>,
    pub summary: &'static str,
    pub example: &'static str,
    /// What the example gives, or nothing.
    pub result: &'static str,
    /// `None` for the language's own library.
    pub kind: Option<Kind>,
}

impl Function {
    /// Whether a value of the type named `type_name` has this method.
    pub fn applies_to(&self, type_name: &str) -> bool {
        let family = family(type_name);
        family == self.receiver
            || (family == "range" && self.receiver == "array")
            || (self.receiver == "any" && !matches!(family, "" | RDD | CONTEXT))
    }

    /// Whether it is usually written without a receiver, as `sqrt(x)` is. Rhai allows that for any method.
    pub fn is_plain(&self) -> bool {
        matches!(self.receiver, "" | "any" | "number") || self.name.contains("parse_")
    }

    /// The signatures with the receiver as the first argument.
    pub fn plain_signatures(&self) -> impl Iterator<Item = String> {
        self.signatures.iter().map(|signature| {
            let first = if self.receiver == "any" { "value" } else { self.receiver };
            match signature.split_once('(').filter(|_| !first.is_empty()) {
                Some((name, ")")) => format!("{name}({first})"),
                Some((name, rest)) if rest.starts_with('[') => format!("{name}({first} [, {}", &rest[1..]),
                Some((name, rest)) => format!("{name}({first}, {rest}"),
                None => (*signature).to_owned(),
            }
        })
    }
}

/// The one name under which a type's methods are filed.
pub fn family(type_name: &str) -> &str {
    match type_name {
        "i64" | "f64" | "int" | "float" => "number",
        "range=" => "range",
        "date" => "timestamp",
        other => other,
    }
}

/// Spark's API, then the language's library.
pub fn functions() -> &'static [Function] {
    static ALL: LazyLock<Vec<Function>> = LazyLock::new(|| {
        let spark = script::methods().map(|method| Function {
            name: method.name,
            receiver: method.receiver,
            signatures: method.signatures.to_vec(),
            summary: method.summary,
            example: method.example,
            result: method.result,
            kind: Some(method.kind),
        });
        let library = lang::library().iter().map(|entry| Function {
            name: entry.name,
            receiver: entry.receiver,
            signatures: vec![entry.signature],
            summary: entry.summary,
            example: entry.example,
            result: "",
            kind: None,
        });
        spark.chain(library).collect()
    });
    &ALL
}

pub fn named(name: &str) -> impl Iterator<Item = &'static Function> {
    functions().iter().filter(move |function| function.name == name)
}

pub fn methods_of(type_name: &str) -> impl Iterator<Item = &'static Function> {
    functions().iter().filter(move |function| function.applies_to(type_name))
}

/// What a session has defined, taken at one moment.
#[derive(Default)]
pub struct Names {
    /// With the names of their types.
    pub variables: BTreeMap<String, String>,
    /// With their parameters.
    pub functions: Vec<(String, Vec<String>)>,
    /// The variable that a leading `.` continues.
    pub last_result: Option<String>,
    /// For each variable that was seen to hold a map, or an array of them: the fields.
    pub fields: BTreeMap<String, Vec<String>>,
}

impl Names {
    pub fn of(session: &Session, last_result: Option<String>, fields: BTreeMap<String, Vec<String>>) -> Self {
        Self {
            variables: session
                .variables()
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value.type_name().to_owned()))
                .collect(),
            functions: session.functions(),
            last_result,
            fields,
        }
    }

    /// The fields that a record may have.
    pub fn record_fields(&self) -> impl Iterator<Item = &str> {
        self.fields
            .iter()
            .filter(|(name, _)| *name != "StorageLevel")
            .flat_map(|(_, fields)| fields)
            .map(String::as_str)
    }
}

/// The field names of a map. For anything else, those of the first maps found inside it.
pub fn fields_of(value: Value) -> Vec<String> {
    const MOST_FIELDS: usize = 200;
    const MOST_ITEMS: usize = 10;
    const MOST_LEVELS: usize = 4;
    fn collect(value: Value, levels: usize, fields: &mut Vec<String>) {
        match value.view() {
            View::Map(map) => fields.extend(map.keys().take(MOST_FIELDS).map(|key| key.to_string())),
            View::Array(items) if levels > 0 => {
                items.iter().take(MOST_ITEMS).for_each(|item| collect(*item, levels - 1, fields))
            }
            _ => {}
        }
    }
    let mut fields = Vec::new();
    collect(value, MOST_LEVELS, &mut fields);
    fields.sort_unstable();
    fields.dedup();
    fields
}

/// A name without what tells `Unit Price`, `unit_price` and `unitPrice` apart.
pub fn letters(name: &str) -> String {
    name.to_lowercase().replace(['_', ' ', '-'], "")
}

/// The candidate that `wrong` most likely stands for: the same but for case and underscores, or a slip away.
pub fn closest<'c>(wrong: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let wanted = letters(wrong);
    let slips = (wanted.chars().count() / 3).min(3);
    let near = candidates.into_iter().filter(|name| *name != wrong && name.len().abs_diff(wrong.len()) < 8);
    let scored = near.map(|name| (strsim::osa_distance(&wanted, &letters(name)), name));
    scored.filter(|(distance, _)| *distance <= slips).min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}

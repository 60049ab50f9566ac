//! The table of methods as the page `docs/api.md`.

use super::table::SECTIONS;
use super::{Kind, Method};

/// The page, in Markdown.
pub fn reference() -> String {
    let mut page = include_str!("reference.md").to_owned();
    for section in SECTIONS {
        let links: Vec<_> = section.methods.iter().map(|method| format!("`{}`", method.name)).collect();
        page += &format!("\n## {}\n\n{}\n", section.title, links.join(" "));
        page.extend(section.methods.iter().map(entry));
    }
    page
}

fn entry(method: &Method) -> String {
    let receiver = match method.receiver {
        "" => String::new(),
        "SparkContext" => "sc.".to_owned(),
        name => format!("{}.", if name == "RDD" { "rdd" } else { name }),
    };
    let signatures: Vec<_> = method.signatures.iter().map(|signature| format!("`{receiver}{signature}`")).collect();
    let kind = match method.kind {
        Kind::Other => String::new(),
        kind => format!(" It is {}.", kind.describe()),
    };
    let result = if method.result.is_empty() { String::new() } else { format!("\n// {}", method.result) };
    format!("\n### {}\n\n{}{kind}\n\n```rhai\n{}{result}\n```\n", signatures.join(", "), method.summary, method.example)
}

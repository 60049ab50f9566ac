//! What can be told about unfinished code without running it.

use crate::lang::{Token, TokenKind, scan};
use crate::repl::catalog::{self, CONTEXT, Names, RDD};
use crate::script::Kind;

/// What methods give: the receiver (empty for any), the result's type, and the methods.
/// An RDD's transformations are not listed, since they all give an RDD.
#[rustfmt::skip]
const RESULTS: &[(&str, &str, &[&str])] = &[
    (CONTEXT, RDD, &["parallelize", "makeRDD", "range", "emptyRDD", "union", "textFile", "wholeTextFiles", "csvFile",
                     "jsonFile", "objectFile"]),
    (CONTEXT, "array", &["jobs"]),
    (CONTEXT, "string", &["master", "appName", "version"]),
    (CONTEXT, "Broadcast", &["broadcast"]),
    (CONTEXT, "Accumulator", &["longAccumulator", "doubleAccumulator", "collectionAccumulator"]),
    (RDD, RDD, &["cache", "persist", "unpersist", "setName", "localCheckpoint"]),
    (RDD, "array", &["collect", "take", "top", "takeOrdered", "takeSample", "lookup", "randomSplit", "histogram",
                     "dependencies", "toLocalIterator"]),
    (RDD, "dictionary", &["countByKey", "countByValue", "collectAsMap", "reduceByKeyLocally"]),
    (RDD, "number", &["count", "id", "getNumPartitions", "stdev", "variance", "countApproxDistinct"]),
    (RDD, "string", &["toDebugString"]),
    ("array", "array", &["map", "filter", "take", "zip", "flat_map", "sort", "sort_by_key", "reverse", "dedup", "extract"]),
    ("range", "array", &["map", "filter", "take", "zip", "flat_map"]),
    ("array", "string", &["join"]),
    ("array", "dictionary", &["to_dict"]),
    ("", "string", &["to_upper", "to_lower", "trim", "replace", "sub_string", "to_string", "to_json", "to_fixed", "format_time"]),
    ("", "array", &["split", "find_all", "captures", "keys", "values", "pairs"]),
    ("", "number", &["len", "sum", "mean", "to_int", "to_float", "parse_int", "parse_float", "parse_time", "abs", "round"]),
];

/// Tokens without the comments, with brackets paired.
pub struct Code<'t> {
    text: &'t str,
    pub tokens: Vec<Token>,
    partners: Vec<Option<usize>>,
    /// The brackets left open, outermost first.
    pub open: Vec<usize>,
}

impl<'t> Code<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut tokens = scan(text);
        tokens.retain(|token| token.kind != TokenKind::Comment);
        let mut code = Self { text, partners: vec![None; tokens.len()], tokens, open: Vec::new() };
        for index in 0..code.tokens.len() {
            match (code.tokens[index].kind, code.open.last()) {
                (TokenKind::Open, _) => code.open.push(index),
                (TokenKind::Close, Some(&open)) if code.closer(open) == code.word(index) => {
                    code.open.pop();
                    code.partners[open] = Some(index);
                    code.partners[index] = Some(open);
                }
                _ => {}
            }
        }
        code
    }

    /// The text of a token, or nothing if there is no such token.
    pub fn word(&self, index: usize) -> &'t str {
        self.tokens.get(index).map_or("", |token| &self.text[token.span.clone()])
    }

    pub fn kind(&self, index: usize) -> Option<TokenKind> {
        self.tokens.get(index).map(|token| token.kind)
    }

    pub fn partner(&self, index: usize) -> Option<usize> {
        self.partners[index]
    }

    /// The bracket that would close the one at `open`.
    pub fn closer(&self, open: usize) -> &'static str {
        match self.word(open) {
            "(" => ")",
            "[" | "?[" => "]",
            _ => "}",
        }
    }

    pub fn follows_dot(&self, index: usize) -> bool {
        index > 0 && matches!(self.word(index - 1), "." | "?.")
    }

    /// The type of what stands before the dot at `dot`.
    pub fn receiver<'n>(&self, dot: usize, names: &'n Names) -> Option<&'n str> {
        match dot.checked_sub(1) {
            Some(last) => self.type_ending_at(last, names),
            None => names.variables.get(names.last_result.as_ref()?).map(String::as_str),
        }
    }

    fn type_ending_at<'n>(&self, last: usize, names: &'n Names) -> Option<&'n str> {
        match self.tokens[last].kind {
            TokenKind::Text => Some("string"),
            TokenKind::Number => Some("number"),
            TokenKind::Name if self.follows_dot(last) => self.result(last, names),
            TokenKind::Name => self.variable(last, names),
            TokenKind::Close => {
                let open = self.partner(last)?;
                let before = open.checked_sub(1).and_then(|before| self.kind(before));
                match (self.word(open), before) {
                    ("(", Some(TokenKind::Name)) => self.result(open - 1, names),
                    ("(", _) if (open..last).any(|inner| matches!(self.word(inner), "to" | ".." | "..=")) => {
                        Some("range")
                    }
                    ("(", _) => self.type_ending_at(last - 1, names),
                    ("[", Some(TokenKind::Name | TokenKind::Close | TokenKind::Text)) => None,
                    ("[", _) => Some("array"),
                    ("#{", _) => Some("map"),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The type that the method or function named at `index` gives.
    fn result<'n>(&self, index: usize, names: &'n Names) -> Option<&'n str> {
        let name = self.word(index);
        let receiver = if self.follows_dot(index) { self.receiver(index - 1, names) } else { None };
        let listed = |wanted: &str| RESULTS.iter().find(|(of, _, methods)| *of == wanted && methods.contains(&name));
        let transforms = || {
            catalog::methods_of(RDD)
                .any(|f| f.name == name && matches!(f.kind, Some(Kind::Narrow | Kind::Wide | Kind::Keyed)))
        };
        match receiver.and_then(|receiver| listed(catalog::family(receiver))) {
            Some((_, result, _)) => Some(result),
            None if receiver == Some(RDD) && transforms() => Some(RDD),
            None => listed("").map(|(_, result, _)| *result),
        }
    }

    /// A variable's type: from a `let` earlier in this code, or else from the session.
    fn variable<'n>(&self, index: usize, names: &'n Names) -> Option<&'n str> {
        let name = self.word(index);
        let Some(declared) = (0..index).rfind(|at| self.word(*at) == name && self.declares(*at)) else {
            return names.variables.get(name).map(String::as_str);
        };
        if self.word(declared + 1) != "=" {
            return None;
        }
        // The value ends at a `;`, or at a line that does not start with a dot.
        let mut last = declared + 2;
        while last < index {
            last = self.partner(last).filter(|partner| *partner > last).unwrap_or(last);
            let gap = &self.text[self.tokens[last].span.end..self.tokens.get(last + 1)?.span.start];
            if last < index && (self.word(last + 1) == ";" || (gap.contains('\n') && self.word(last + 1) != ".")) {
                return self.type_ending_at(last, names);
            }
            last += 1;
        }
        names.variables.get(name).map(String::as_str)
    }

    /// Whether the name at `index` is introduced there, by `let`, `const`, `for` or a closure.
    pub fn declares(&self, index: usize) -> bool {
        let (before, after) = (self.word(index.wrapping_sub(1)), self.word(index + 1));
        let is_parameter = matches!((before, after), ("|", "|" | ",") | (",", "|"));
        self.kind(index) == Some(TokenKind::Name) && (is_parameter || matches!(before, "let" | "const" | "for"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_method_exists() {
        for (receiver, result, methods) in RESULTS {
            for name in *methods {
                let exists = catalog::named(name).any(|f| receiver.is_empty() || f.applies_to(receiver));
                assert!(exists, "{receiver}.{name}");
            }
            assert!(catalog::methods_of(result).next().is_some(), "{result}");
        }
    }
}

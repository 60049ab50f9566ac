//! Hides from Rhai's parser what it would refuse or forget: array patterns, reserved words as fields, and the order of
//! a map's fields. Each gets a stand-in that the parser takes, and that `parse` turns back.

use std::ops::Range;

use super::scan::{Token, TokenKind};

const FIELD: &str = "field__";
const PATTERN: &str = "pattern__";
/// A map's keys start with their number in this many digits, so that sorting them keeps their order.
const DIGITS: usize = 8;
const MAX_PATTERN_DEPTH: usize = 64;

/// Text to put in place of a span of the source.
pub(super) type Edit = (Range<usize>, String);

/// A pattern as it was written, with offsets for sites.
#[derive(Clone)]
pub(super) enum Written {
    Name(String),
    Ignore,
    Array(Vec<Written>, usize),
}

#[derive(Default)]
pub(super) struct Disguises {
    fields: Vec<String>,
    patterns: Vec<Written>,
    /// The offset of each key of a map.
    keys: Vec<usize>,
}

impl Disguises {
    pub fn field<'n>(&'n self, name: &'n str) -> &'n str {
        name.strip_prefix(FIELD).and_then(|n| self.fields.get(n.parse::<usize>().ok()?)).map_or(name, String::as_str)
    }

    pub fn pattern(&self, name: &str) -> Written {
        let known = name.strip_prefix(PATTERN).and_then(|n| self.patterns.get(n.parse::<usize>().ok()?));
        known.cloned().unwrap_or_else(|| Written::Name(name.to_owned()))
    }

    /// A map's key, and its offset.
    pub fn key<'n>(&self, name: &'n str) -> Option<(&'n str, usize)> {
        let (number, key) = name.split_at_checked(DIGITS)?;
        Some((key, *self.keys.get(number.parse::<usize>().ok()?)?))
    }
}

struct Finder<'t> {
    text: &'t str,
    tokens: &'t [Token],
    found: Disguises,
    edits: Vec<Edit>,
}

/// `tokens` must have no comments. `closures` lists those that open a closure's parameters.
pub(super) fn disguise(text: &str, tokens: &[Token], closures: &[usize]) -> (Disguises, Vec<Edit>) {
    let mut finder = Finder { text, tokens, found: Disguises::default(), edits: Vec::new() };
    let mut brackets = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let (spelling, before) = (finder.spelling(at), at.checked_sub(1).map_or("", |at| finder.spelling(at)));
        let is_key = brackets.last() == Some(&"#{") && matches!(before, "#{" | ",") && finder.spelling(at + 1) == ":";
        match (token.kind, spelling) {
            (TokenKind::Name | TokenKind::Text, _) if is_key => finder.key(token),
            (TokenKind::Name, _) if matches!(before, "." | "?.") && !rhai::is_valid_function_name(spelling) => {
                finder.edits.push((token.span.clone(), format!("{FIELD}{}", finder.found.fields.len())));
                finder.found.fields.push(spelling.to_owned());
            }
            (TokenKind::Keyword, "for" | "catch") if finder.spelling(at + 1) == "(" => finder.parameters(at + 2),
            (TokenKind::Keyword, "let" | "const" | "for") => _ = finder.binding(at + 1),
            (TokenKind::Keyword, "fn") => {
                // The name may have a type and a dot before it.
                (at + 2..=at + 4)
                    .find(|at| finder.spelling(*at) == "(")
                    .into_iter()
                    .for_each(|at| finder.parameters(at + 1));
            }
            (TokenKind::Symbol, "|") if closures.binary_search(&token.span.start).is_ok() => finder.parameters(at + 1),
            (TokenKind::Open, _) => brackets.push(spelling),
            (TokenKind::Close, _) => _ = brackets.pop(),
            _ => {}
        }
    }
    (finder.found, finder.edits)
}

impl<'t> Finder<'t> {
    fn spelling(&self, at: usize) -> &'t str {
        self.tokens.get(at).map_or("", |token| &self.text[token.span.clone()])
    }

    fn key(&mut self, token: &Token) {
        let (spelling, number) = (&self.text[token.span.clone()], format!("{:0DIGITS$}", self.found.keys.len()));
        let new = match spelling.split_once('"') {
            _ if token.kind == TokenKind::Name => format!("\"{number}{spelling}\""),
            Some((hashes, rest)) if hashes.bytes().all(|byte| byte == b'#') => format!("{hashes}\"{number}{rest}"),
            _ => return,
        };
        self.edits.push((token.span.clone(), new));
        self.found.keys.push(token.span.start);
    }

    fn parameters(&mut self, mut at: usize) {
        while let Some(next) = self.binding(at).filter(|next| self.spelling(*next) == ",") {
            at = next + 1;
        }
    }

    /// Disguises the pattern that starts at token `at`, unless it is a plain name, and gives the token after it.
    fn binding(&mut self, at: usize) -> Option<usize> {
        let (pattern, next) = self.pattern(at, 0)?;
        if !matches!(pattern, Written::Name(_)) {
            let span = self.tokens[at].span.start..self.tokens[next - 1].span.end;
            // The space parts it from a keyword, as in `let[a]`.
            self.edits.push((span, format!(" {PATTERN}{} ", self.found.patterns.len())));
            self.found.patterns.push(pattern);
        }
        Some(next)
    }

    fn pattern(&self, at: usize, depth: usize) -> Option<(Written, usize)> {
        match self.spelling(at) {
            "_" => Some((Written::Ignore, at + 1)),
            "[" if depth < MAX_PATTERN_DEPTH => {
                let (mut items, mut next) = (Vec::new(), at + 1);
                while self.spelling(next) != "]" {
                    let (item, after) = self
                        .pattern(next, depth + 1)
                        .filter(|(_, after)| matches!(self.spelling(*after), "," | "]"))?;
                    items.push(item);
                    next = after + usize::from(self.spelling(after) == ",");
                }
                Some((Written::Array(items, self.tokens[at].span.start), next + 1))
            }
            name => rhai::is_valid_function_name(name).then(|| (Written::Name(name.to_owned()), at + 1)),
        }
    }
}

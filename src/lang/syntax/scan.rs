//! Cuts text into tokens without ever failing, for line breaks, highlighting and completion.
//!
//! Rhai's own tokenizer cannot do this alone: it needs the parser to get out of `${ }`, and it has no byte offsets.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Name,
    Keyword,
    Number,
    /// A string, a char, or the part of a template between its `${ }`.
    Text,
    Comment,
    /// `(`, `[`, `?[`, `{`, `#{` or `${`.
    Open,
    Close,
    Symbol,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Range<usize>,
    /// A text or comment that lacks its end.
    pub unclosed: bool,
}

pub const KEYWORDS: &[&str] = &[
    "as", "break", "catch", "const", "continue", "do", "else", "export", "false", "fn", "for", "if", "import", "in",
    "let", "loop", "private", "return", "switch", "this", "throw", "true", "try", "until", "while",
];

/// Longest first.
const SYMBOLS: &[&str] = &[
    "**=", "<<=", ">>=", "..=", "==", "!=", "<=", ">=", "=>", "&&", "||", "??", "?.", "..", "::", "**", "<<", ">>",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];

pub fn scan(text: &str) -> Vec<Token> {
    let mut scanner = Scanner { text, at: 0, tokens: Vec::new(), braces: Vec::new() };
    while let Some(first) = scanner.rest().chars().next() {
        scanner.token(first);
    }
    scanner.tokens
}

struct Scanner<'t> {
    text: &'t str,
    at: usize,
    tokens: Vec<Token>,
    /// For each open brace, whether it is a template's.
    braces: Vec<bool>,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn run(text: &str, wanted: impl Fn(char) -> bool) -> usize {
    text.find(|c| !wanted(c)).unwrap_or(text.len())
}

impl<'t> Scanner<'t> {
    fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    fn push(&mut self, kind: TokenKind, len: usize) {
        self.tokens.push(Token { kind, span: self.at..self.at + len, unclosed: false });
        self.at += len;
    }

    /// `Ok` holds the length of a whole token, `Err` that of one without its end.
    fn push_delimited(&mut self, kind: TokenKind, len: Result<usize, usize>) {
        let (Ok(end) | Err(end)) = len;
        self.tokens.push(Token { kind, span: self.at..self.at + end, unclosed: len.is_err() });
        self.at += end;
    }

    fn token(&mut self, first: char) {
        let rest = self.rest();
        let hashes = run(rest, |c| c == '#');
        match first {
            _ if first.is_whitespace() || first == '\u{feff}' => self.at += first.len_utf8(),
            _ if rest.starts_with("//") || (self.at == 0 && rest.starts_with("#!")) => {
                self.push(TokenKind::Comment, run(rest, |c| c != '\n'));
            }
            _ if rest.starts_with("/*") => self.push_delimited(TokenKind::Comment, block_comment(rest)),
            '"' | '\'' => self.push_delimited(TokenKind::Text, quoted(rest, first)),
            '`' => self.template(1),
            '#' if rest[hashes..].starts_with('"') => {
                let end = format!("\"{}", &rest[..hashes]);
                let len = rest[hashes + 1..].find(&end).map(|at| hashes + 1 + at + end.len());
                self.push_delimited(TokenKind::Text, len.ok_or(rest.len()));
            }
            _ if first == '{' || rest.starts_with("#{") => {
                self.braces.push(false);
                self.push(TokenKind::Open, hashes + 1);
            }
            '#' => self.push(TokenKind::Symbol, hashes),
            '}' => {
                self.push(TokenKind::Close, 1);
                if self.braces.pop() == Some(true) {
                    self.template(0);
                }
            }
            '(' | '[' => self.push(TokenKind::Open, 1),
            '?' if rest.starts_with("?[") => self.push(TokenKind::Open, 2),
            ')' | ']' => self.push(TokenKind::Close, 1),
            '0'..='9' => self.push(TokenKind::Number, number(rest)),
            _ if is_word(first) => {
                let word = &rest[..run(rest, is_word)];
                let is_keyword = KEYWORDS.contains(&word) && !self.is_field(&rest[word.len()..]);
                self.push(if is_keyword { TokenKind::Keyword } else { TokenKind::Name }, word.len());
            }
            '!' if rest.starts_with("!in") && !rest[3..].starts_with(is_word) => self.push(TokenKind::Symbol, 3),
            _ => {
                let symbol = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
                self.push(TokenKind::Symbol, symbol.map_or(first.len_utf8(), |symbol| symbol.len()));
            }
        }
    }

    /// Whether the word that comes next, with `after` after it, names a field.
    fn is_field(&self, after: &str) -> bool {
        let before = self.tokens.iter().rfind(|token| token.kind != TokenKind::Comment);
        match before.map_or("", |token| &self.text[token.span.clone()]) {
            "." | "?." => true,
            "#{" | "," => after.trim_start().starts_with(':'),
            _ => false,
        }
    }

    /// Reads a template's text from `skip` bytes on, up to its end or its next `${`.
    fn template(&mut self, skip: usize) {
        let rest = self.rest().as_bytes();
        let mut at = skip;
        loop {
            match &rest[at..] {
                [] => return self.push_delimited(TokenKind::Text, Err(at)),
                [b'`', b'`', ..] | [b'\\', b'$', ..] => at += 2,
                [b'`', ..] => return self.push(TokenKind::Text, at + 1),
                [b'$', b'{', ..] => {
                    self.push(TokenKind::Text, at);
                    self.braces.push(true);
                    return self.push(TokenKind::Open, 2);
                }
                _ => at += 1,
            }
        }
    }
}

/// Block comments nest.
fn block_comment(text: &str) -> Result<usize, usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match &text.as_bytes()[at..] {
            [] => return Err(at),
            [b'/', b'*', ..] => (at, depth) = (at + 2, depth + 1),
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Ok(at)
}

fn quoted(text: &str, quote: char) -> Result<usize, usize> {
    let mut at = 1;
    loop {
        match &text.as_bytes()[at..] {
            [] | [b'\n', ..] => return Err(at),
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', _, ..] => at += 2,
            [b'"', b'"', ..] if quote == '"' => at += 2,
            [byte, ..] if char::from(*byte) == quote => return Ok(at + 1),
            _ => at += 1,
        }
    }
}

fn number(text: &str) -> usize {
    let bytes = text.as_bytes();
    let (mut at, mut has_point) = (0, false);
    loop {
        match &bytes[at..] {
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] if !text.starts_with("0x") => at += 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || *byte == b'_' => at += 1,
            [b'.', after @ ..]
                if !has_point && !after.first().is_some_and(|c| c.is_ascii_alphabetic() || b"._".contains(c)) =>
            {
                (at, has_point) = (at + 1, true);
            }
            _ => return at,
        }
    }
}

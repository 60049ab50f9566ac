//! Where statements end. A line break supplies a missing `;`, and `to` between operands is `..=`.

use std::ops::Range;

use super::scan::{Token, TokenKind, scan};

/// The top-level statements of a text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statements {
    /// Each without the comments around it or its `;`.
    pub spans: Vec<Range<usize>>,
    /// The last statement, or a comment, needs more lines.
    pub incomplete: bool,
}

pub fn split(text: &str) -> Statements {
    read(text).statements
}

/// The text as Rhai's parser should see it. Every byte keeps its offset.
pub(super) fn prepare(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for edit in read(text).edits {
        match edit {
            Edit::Blank(span) => bytes[span].fill(b' '),
            Edit::Write(at, new) => bytes[at..at + new.len()].copy_from_slice(new.as_bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

enum Edit {
    Blank(Range<usize>),
    Write(usize, &'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bracket {
    /// Holds statements.
    Block,
    /// Holds statements, and `while` or `until` must follow.
    Do,
    /// Holds statements, and `catch` must follow.
    Try,
    /// Holds arguments, items, fields or the arms of a `switch`.
    List,
}

struct Frame {
    bracket: Bracket,
    /// What the next `{` opens, for each keyword here that still awaits one.
    awaited: Vec<Bracket>,
}

struct Reader<'t> {
    text: &'t str,
    top: Frame,
    open: Vec<Frame>,
    previous: Option<Token>,
    /// The bracket that the previous token closed.
    closed: Option<Bracket>,
    /// The first token of the top-level statement that is being read.
    first: Option<Token>,
    statements: Statements,
    edits: Vec<Edit>,
}

fn read(text: &str) -> Reader<'_> {
    let mut reader = Reader {
        text,
        top: Frame { bracket: Bracket::Block, awaited: Vec::new() },
        open: Vec::new(),
        previous: None,
        closed: None,
        first: None,
        statements: Statements::default(),
        edits: Vec::new(),
    };
    let tokens = scan(text);
    // A quoted string cannot go on, so its error should show at once.
    let is_broken = |token: &Token| {
        let text = &text[token.span.clone()];
        token.unclosed && text.starts_with(['"', '\'']) && !text.ends_with('\\')
    };
    for token in &tokens {
        if token.kind != TokenKind::Comment {
            reader.token(token);
        } else if token.unclosed {
            // It stays, for Rhai to report.
            reader.first.get_or_insert_with(|| token.clone());
            reader.previous = Some(token.clone());
        } else {
            reader.edits.push(Edit::Blank(token.span.clone()));
        }
    }
    let is_unfinished = reader.first.is_some() && !(reader.open.is_empty() && reader.could_end(true));
    let is_unclosed = tokens.last().is_some_and(|token| token.unclosed);
    reader.statements.incomplete = (is_unfinished || is_unclosed) && !tokens.iter().any(is_broken);
    reader.end_statement();
    reader
}

/// After a `|`, tells `|x|` and `|a, b|` from a bitwise or, which people write with spaces.
fn starts_parameters(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    rest.len() < text.len() && !text.starts_with(|c: char| c.is_ascii_digit()) && rest.starts_with(['|', ','])
}

impl<'t> Reader<'t> {
    fn spelling(&self, token: &Token) -> &'t str {
        &self.text[token.span.clone()]
    }

    fn frame(&mut self) -> &mut Frame {
        self.open.last_mut().unwrap_or(&mut self.top)
    }

    /// Whether the previous token ends an operand.
    fn after_operand(&self) -> bool {
        self.previous.as_ref().is_some_and(|token| match token.kind {
            TokenKind::Name | TokenKind::Number | TokenKind::Text | TokenKind::Close => true,
            _ => matches!(self.spelling(token), "true" | "false" | "this" | "continue"),
        })
    }

    /// Whether a statement could end after the previous token. A bare `return` can, if no value follows.
    fn could_end(&mut self, no_value_follows: bool) -> bool {
        let previous = self.previous.as_ref().map_or("", |token| self.spelling(token));
        let is_whole = self.after_operand() || (no_value_follows && matches!(previous, "return" | "break" | "throw"));
        let frame = self.frame();
        is_whole
            && frame.bracket != Bracket::List
            && frame.awaited.is_empty()
            && !matches!(self.closed, Some(Bracket::Do | Bracket::Try))
    }

    fn could_start(&self, token: &Token) -> bool {
        let (spelling, after) = (self.spelling(token), &self.text[token.span.end..]);
        match token.kind {
            TokenKind::Name | TokenKind::Number | TokenKind::Text => true,
            TokenKind::Keyword => !matches!(spelling, "else" | "catch" | "in" | "as" | "until"),
            TokenKind::Open => !matches!(spelling, "?[" | "${"),
            _ => {
                spelling == "!"
                    || (spelling == "-" && !after.starts_with(char::is_whitespace))
                    || (spelling == "|" && starts_parameters(after))
            }
        }
    }

    /// `if`, `fn` and their kin need no `;` after their last `}`.
    fn ends_by_itself(&mut self, next: &str) -> bool {
        let first = self.first.as_ref().map_or("", |token| self.spelling(token));
        matches!(first, "if" | "while" | "loop" | "for" | "switch" | "try" | "fn" | "private" | "{")
            && self.open.is_empty()
            && self.previous.as_ref().is_some_and(|token| self.spelling(token) == "}")
            && next != "else"
            && self.could_end(false)
    }

    fn end_statement(&mut self) {
        if let (Some(first), Some(last)) = (self.first.take(), &self.previous) {
            self.statements.spans.push(first.span.start..last.span.end);
        }
        self.top.awaited.clear();
    }

    fn token(&mut self, token: &Token) {
        let spelling = self.spelling(token);
        let gap_start = self.previous.as_ref().map_or(0, |previous| previous.span.end);
        let line_break = self.text[gap_start..token.span.start].find('\n').map(|at| gap_start + at);
        let is_declaration = matches!(spelling, "let" | "const" | "fn");
        let supplied = line_break.filter(|_| self.could_start(token) && self.could_end(is_declaration));
        if let Some(at) = supplied {
            self.edits.push(Edit::Write(at, ";"));
        }
        if self.open.is_empty() && (supplied.is_some() || spelling == ";" || self.ends_by_itself(spelling)) {
            self.end_statement();
        }
        if spelling != ";" {
            self.first.get_or_insert_with(|| token.clone());
        }
        let mut token = token.clone();
        let closed = self.closed.take();
        match (token.kind, spelling) {
            (TokenKind::Name, "to") if supplied.is_none() && self.after_operand() && closed != Some(Bracket::Block) => {
                self.range_operator(&token);
                token.kind = TokenKind::Symbol;
            }
            (TokenKind::Keyword, "while") if closed == Some(Bracket::Do) => {}
            (TokenKind::Keyword, "if" | "while" | "for" | "fn" | "catch") => self.frame().awaited.push(Bracket::Block),
            (TokenKind::Keyword, "switch") => self.frame().awaited.push(Bracket::List),
            (TokenKind::Keyword, "do") => self.frame().awaited.push(Bracket::Do),
            (TokenKind::Keyword, "try") => self.frame().awaited.push(Bracket::Try),
            // An arm's `if` has no block.
            (TokenKind::Symbol, "=>") => self.frame().awaited.clear(),
            (TokenKind::Open, _) => {
                let bracket = match spelling {
                    "{" => self.frame().awaited.pop().unwrap_or(Bracket::Block),
                    "${" => Bracket::Block,
                    _ => Bracket::List,
                };
                self.open.push(Frame { bracket, awaited: Vec::new() });
            }
            (TokenKind::Close, _) => self.closed = self.open.pop().map(|frame| frame.bracket),
            _ => {}
        }
        self.previous = Some(token);
    }

    /// `..=` is a byte longer than `to`, so it takes a neighbouring space.
    fn range_operator(&mut self, token: &Token) {
        let is_space = |at: usize| self.text.as_bytes().get(at).is_some_and(u8::is_ascii_whitespace);
        if is_space(token.span.start - 1) {
            self.edits.push(Edit::Write(token.span.start - 1, "..="));
        } else if is_space(token.span.end) {
            self.edits.push(Edit::Write(token.span.start, "..="));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(text: &str) -> Vec<&str> {
        split(text).spans.into_iter().map(|span| &text[span]).collect()
    }

    #[test]
    fn a_line_break_ends_a_statement_that_could_end() {
        assert_eq!(statements("let a = 1 // one\n[a]\n(a)\n-a\n- a"), ["let a = 1", "[a]", "(a)", "-a\n- a"]);
        assert_eq!(statements("a\n| b | c\n|x| x\n|k, v| k"), ["a\n| b | c", "|x| x", "|k, v| k"]);
        assert_eq!(statements("a\n  .b()\n  .c\nd +\n1"), ["a\n  .b()\n  .c", "d +\n1"]);
        assert_eq!(
            statements("if a\n{ 1 }\nelse { 2 } x; fn f() {} y"),
            ["if a\n{ 1 }\nelse { 2 }", "x", "fn f() {}", "y"]
        );
        assert_eq!(
            statements("do { }\nwhile a\ntry { }\ncatch { }\nb"),
            ["do { }\nwhile a", "try { }\ncatch { }", "b"]
        );
        assert_eq!(statements("`a;${ `}` };`\n#\"\"\n;\"#"), ["`a;${ `}` };`", "#\"\"\n;\"#"]);
    }

    #[test]
    fn unfinished_input_asks_for_more() {
        for text in ["f(", "a +", "if a", "`a", "/* a", "try { }", "let f = |x|", "1 to", "`${a", "a."] {
            assert!(split(text).incomplete, "{text}");
        }
        for text in ["", "// a", "a;", "f(\"a)", "return", "a)", "|from, to| to", "1."] {
            assert!(!split(text).incomplete, "{text}");
        }
    }

    #[test]
    fn preparing_keeps_offsets() {
        assert_eq!(prepare("{ let to = 1 to 3 // é\n to }"), "{ let to = 1..= 3      ; to }");
        assert_eq!(prepare("[a\nb]; switch a { 1 if b => c\n}"), "[a\nb]; switch a { 1 if b => c\n}");
    }
}

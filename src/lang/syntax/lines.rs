//! Where statements end. A line break supplies a missing `;`, and `to` between operands is `..=`.

use std::ops::Range;

use super::disguise::{Disguises, Edit, disguise};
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

/// The text as Rhai's parser should see it.
pub(super) struct Prepared {
    pub text: String,
    pub disguises: Disguises,
    /// Where each edit that changed the length ends here, and where in the source.
    shifts: Vec<(usize, usize)>,
}

impl Prepared {
    pub fn new(source: &str) -> Self {
        let Reader { mut edits, code, closures, .. } = read(source);
        let (disguises, more) = disguise(source, &code, &closures);
        edits.extend(more);
        edits.sort_by_key(|(span, _)| span.start);
        let (mut text, mut shifts, mut copied) = (String::new(), Vec::new(), 0);
        // A comment within a pattern goes with the pattern.
        for (span, new) in edits {
            if span.start >= copied {
                text.extend([&source[copied..span.start], &new]);
                shifts.extend(
                    (new.len() != span.len())
                        .then_some([(text.len() - new.len(), span.start), (text.len(), span.end)])
                        .into_iter()
                        .flatten(),
                );
                copied = span.end;
            }
        }
        Self { text: text + &source[copied..], disguises, shifts }
    }

    pub fn offset_in_source(&self, offset: usize) -> usize {
        let next = self.shifts.partition_point(|(here, _)| *here <= offset);
        let (here, there) = next.checked_sub(1).map_or((0, 0), |at| self.shifts[at]);
        // All of an edit stands where its start does.
        if next % 2 == 1 { there } else { there + offset - here }
    }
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
    /// The tokens but for comments.
    code: Vec<Token>,
    /// The offset of each `|` that opens a closure's parameters.
    closures: Vec<usize>,
    in_parameters: bool,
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
        code: Vec::new(),
        closures: Vec::new(),
        in_parameters: false,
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
            reader.edits.push((token.span.clone(), " ".repeat(token.span.len())));
        }
    }
    let is_unfinished = reader.first.is_some() && !(reader.open.is_empty() && reader.could_end(true));
    let is_unclosed = tokens.last().is_some_and(|token| token.unclosed);
    reader.statements.incomplete = (is_unfinished || is_unclosed) && !tokens.iter().any(is_broken);
    reader.end_statement();
    reader
}

/// After a `|`, tells `|x|`, `|a, b|` and `|[a, b]|` from a bitwise or, which people write with spaces.
fn starts_parameters(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    let is_name = rest.len() < text.len() && !text.starts_with(|c: char| c.is_ascii_digit());
    text.starts_with('[') || (is_name && rest.starts_with(['|', ',']))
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
            // The line break may be within a comment, which is then all replaced.
            let comment =
                self.edits.iter_mut().rev().take_while(|(span, _)| span.end > at).find(|(span, _)| span.start <= at);
            match comment {
                Some((_, blanks)) => blanks.replace_range(..1, ";"),
                None => self.edits.push((at..at + 1, ";".to_owned())),
            }
        }
        if self.open.is_empty() && (supplied.is_some() || spelling == ";" || self.ends_by_itself(spelling)) {
            self.end_statement();
        }
        if spelling != ";" {
            self.first.get_or_insert_with(|| token.clone());
        }
        self.code.push(token.clone());
        let mut token = token.clone();
        let closed = self.closed.take();
        match (token.kind, spelling) {
            (TokenKind::Name, "to") if supplied.is_none() && self.after_operand() && closed != Some(Bracket::Block) => {
                self.edits.push((token.span.clone(), " ..=".to_owned()));
                token.kind = TokenKind::Symbol;
            }
            (TokenKind::Keyword, "while") if closed == Some(Bracket::Do) => {}
            (TokenKind::Keyword, "if" | "while" | "for" | "fn" | "catch") => self.frame().awaited.push(Bracket::Block),
            (TokenKind::Keyword, "switch") => self.frame().awaited.push(Bracket::List),
            (TokenKind::Keyword, "do") => self.frame().awaited.push(Bracket::Do),
            (TokenKind::Keyword, "try") => self.frame().awaited.push(Bracket::Try),
            (TokenKind::Symbol, "|") => {
                self.in_parameters = !self.in_parameters && (supplied.is_some() || !self.after_operand());
                self.closures.extend(self.in_parameters.then_some(token.span.start));
            }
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
    fn prepared_text_leads_back_to_the_source() {
        let source = "{ let [a, /* b */ _] = 1 to 3 // é\n to.if /*\n*/ end }";
        let prepared = Prepared::new(source);
        assert_eq!(prepared.text, "{ let  pattern__0  = 1  ..= 3      ; to.field__0 ;     end }");
        for (here, there) in [("..=", "to 3"), ("field__0", "if"), ("end", "end")] {
            assert_eq!(Some(prepared.offset_in_source(prepared.text.find(here).unwrap())), source.find(there));
        }
        assert_eq!(Prepared::new("[a\nb]; switch a { 1 if b => c\n}").text, "[a\nb]; switch a { 1 if b => c\n}");
    }
}

//! Tab completion.

use std::path::PathBuf;

use rustyline::completion::Pair;

use super::infer::Code;
use crate::lang::{KEYWORDS, TokenKind};
use crate::repl::catalog::{self, CONTEXT, Names, RDD, letters};
use crate::repl::commands::{self, Takes};
use crate::repl::help;
use crate::repl::program::{command_parts, is_command};
use crate::ui::escape;

/// The most candidates offered at once.
const MOST: usize = 2000;

/// Where the word that ends `text` starts, and what it could become.
pub fn at_end_of(text: &str, names: &Names) -> (usize, Vec<Pair>) {
    let line = text.rsplit('\n').next().unwrap_or(text).trim_start();
    let (length, mut pairs) = if is_command(line) { command(line, names) } else { code(text, names, Vec::new()) };
    pairs.sort_by(|a, b| a.display.cmp(&b.display));
    pairs.dedup_by(|a, b| a.display == b.display);
    pairs.truncate(MOST);
    (text.len() - length, pairs)
}

/// The length of the partial word, and the candidates.
type Completions = (usize, Vec<Pair>);

fn words<'w>(partial: &str, candidates: impl IntoIterator<Item = &'w str>) -> Completions {
    let candidates: Vec<&str> = candidates.into_iter().filter(|word| escape(word) == *word).collect();
    let mut found: Vec<&str> = candidates.iter().copied().filter(|word| word.starts_with(partial)).collect();
    if found.is_empty() {
        // `reduce_by` and `flatmap` find Spark's spelling.

        found = candidates.into_iter().filter(|word| letters(word).starts_with(&letters(partial))).collect();
    }
    found.sort_unstable();
    found.dedup();
    (
        partial.len(),
        found.into_iter().map(|word| Pair { display: word.to_owned(), replacement: word.to_owned() }).collect(),
    )
}

fn command(line: &str, names: &Names) -> Completions {
    let Some((_, arguments)) = line.split_once(char::is_whitespace) else {
        let all: Vec<String> = commands::all().map(|command| format!(":{}", command.name())).collect();
        return words(line, all.iter().map(String::as_str));
    };
    let Ok(command) = commands::find(command_parts(line).0) else { return (0, Vec::new()) };
    let arguments = arguments.trim_start();
    let last_word = arguments.rsplit(' ').next().unwrap_or(arguments);
    let as_typed = |name: &str| name.to_owned();
    match command.takes() {
        Takes::Nothing => (0, Vec::new()),
        Takes::Topic => words(last_word, help::topics()),
        Takes::Text => words(last_word, command.words()),
        Takes::Path if command.name() == "sh" => paths(last_word, |name| shell_words::quote(name).into_owned(), ""),
        Takes::Path => paths(arguments.trim_start_matches("-f ").trim_start_matches(['"', '\'']), as_typed, ""),
        Takes::Code if command.name() == "dag" && arguments.ends_with(&format!("> {last_word}")) => {
            paths(last_word, as_typed, "")
        }
        Takes::Code => code(arguments, names, command.words()),
    }
}

fn code(text: &str, names: &Names, extra: Vec<&'static str>) -> Completions {
    let code = Code::new(text);
    let mut next = code.tokens.len();
    let mut partial = "";
    match code.tokens.last() {
        Some(last) if !text[last.span.end..].rsplit('\n').next().is_none_or(|rest| rest.trim().is_empty()) => {
            return (0, Vec::new());
        }
        Some(last) if last.span.end == text.len() => match last.kind {
            TokenKind::Text if last.unclosed => return in_string(&code, next - 1, names),
            TokenKind::Name | TokenKind::Keyword => {
                next -= 1;
                partial = code.word(next);
            }
            TokenKind::Text | TokenKind::Number | TokenKind::Close => return (0, Vec::new()),
            _ => {}
        },
        _ => {}
    }
    if code.follows_dot(next) {
        let (length, mut pairs) = words(partial, members(&code, next - 1, names));
        // A field such as `Unit Price` needs brackets, which take the dot's place.
        if let [only] = &mut pairs[..]
            && !rhai::is_valid_identifier(&only.replacement)
        {
            only.replacement = format!("[{:?}]", only.replacement);
            return (text.len() - code.tokens[next - 1].span.end + 1, pairs);
        }
        return (length, pairs);
    }
    let declared = (0..next).filter(|index| code.declares(*index)).map(|index| code.word(index));
    let own = names.variables.keys().chain(names.functions.iter().map(|(name, _)| name)).map(String::as_str);
    let plain = catalog::functions().iter().filter(|function| function.is_plain()).map(|function| function.name);
    // With nothing typed, the session's own names are what one is looking for.
    let built_in = plain.chain(KEYWORDS.iter().copied()).filter(|_| !partial.is_empty());
    words(partial, declared.chain(own).chain(built_in).chain(extra))
}

/// What may follow the dot at `dot`.
fn members<'n>(code: &Code, dot: usize, names: &'n Names) -> Vec<&'n str> {
    match code.receiver(dot, names) {
        Some(type_name) => {
            let fields = names.fields.get(code.word(dot.wrapping_sub(1))).filter(|_| type_name == "map");
            let fields = fields.into_iter().flatten().map(String::as_str);
            fields.chain(catalog::methods_of(type_name).map(|function| function.name)).collect()
        }
        // Most likely a record, which may have any field seen so far and is never one of Spark's objects.
        None => {
            let methods =
                catalog::functions().iter().filter(|function| !matches!(function.receiver, "" | RDD | CONTEXT));
            let methods = methods.filter(|function| function.kind.is_none()).map(|function| function.name);
            names.record_fields().chain(methods).collect()
        }
    }
}

fn in_string(code: &Code, index: usize, names: &Names) -> Completions {
    let Some(typed) = code.word(index).strip_prefix('"') else { return (0, Vec::new()) };
    if code.word(index.wrapping_sub(1)) == "[" && code.kind(index.wrapping_sub(2)) == Some(TokenKind::Name) {
        return words(typed, names.record_fields());
    }
    let typed = typed.rsplit(',').next().unwrap_or(typed);
    paths(typed, |name| name.replace('\\', "\\\\").replace('"', "\\\""), "\"")
}

/// The files that `typed` could become. `quote` spells a name for where it is typed, and `end` follows a file.
fn paths(typed: &str, quote: impl Fn(&str) -> String, end: &str) -> Completions {
    let (folder, partial) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    // No reader expands `~`, so the completion does.
    let folder = match folder.strip_prefix('~').filter(|rest| rest.starts_with('/')).zip(dirs::home_dir()) {
        Some((rest, home)) => format!("{}{rest}", home.display()),
        None => folder.to_owned(),
    };
    let entries = std::fs::read_dir(PathBuf::from(".").join(&folder)).into_iter().flatten().flatten();
    let pairs = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let hidden = name.starts_with('.') && partial.is_empty();
        if hidden || !name.starts_with(partial) || escape(&name) != name {
            return None;
        }
        let (shown_end, end) = if entry.path().is_dir() { ("/", "/") } else { ("", end) };
        Some(Pair { replacement: format!("{folder}{}{end}", quote(&name)), display: name + shown_end })
    });
    (typed.len(), pairs.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offered(text: &str) -> Vec<String> {
        let variables = [("sc", CONTEXT), ("lines", RDD), ("title", "string"), ("row", "map")];
        let names = Names {
            variables: variables.into_iter().map(|(name, of)| (name.to_owned(), of.to_owned())).collect(),
            functions: vec![("linger".to_owned(), vec![])],
            last_result: Some("lines".to_owned()),
            fields: [("row".to_owned(), vec!["status".to_owned(), "Unit Price".to_owned()])].into(),
        };
        let (start, pairs) = at_end_of(text, &names);
        pairs.into_iter().map(|pair| format!("{}{}", &text[..start], pair.replacement)).collect()
    }

    #[test]
    fn each_text_has_one_completion() {
        for (typed, rest) in [
            ("sc.textF", "ile"),
            ("sc.textFile(\"a\").flatMapV", "alues"),
            ("lines.map(|x| [x, f(1)]).cache.groupByK", "ey"),
            ("lines\n  .filter(|x| true) // some\n  .zipWithI", "ndex"),
            ("lines.collect().flat_m", "ap"),
            ("title.trim().to_up", "per"),
            (".zipWithI", "ndex"),
            ("let a = lines.distinct()\na.zipWithI", "ndex"),
            ("lines.map(|word| wor", "d"),
            ("lines.map(|r| r.statu", "s"),
            ("row.statu", "s"),
            ("ling", "er"),
            (":sil", "ent"),
            (":explain lines.zipWithI", "ndex"),
            (":help takeOrd", "ered"),
            (":load Cargo.t", "oml"),
            ("sc.textFile(\"sr", "c/"),
            ("sc.textFile(\"src/mai", "n.rs\""),
        ] {
            assert_eq!(offered(typed), [format!("{typed}{rest}")]);
        }
    }

    #[test]
    fn another_spelling_completes_to_the_right_one() {
        assert_eq!(offered("lines.group_by_k"), ["lines.groupByKey"]);
        assert_eq!(offered("lines.map(|r| r.unit"), ["lines.map(|r| r[\"Unit Price\"]"]);
    }

    #[test]
    fn nothing_is_offered_where_it_would_be_wrong() {
        for typed in ["title.reduceByK", "lines.to_up", "lines.map(|lines| lines.reduceByK", "1 // lin", ":nothing x"] {
            assert_eq!(offered(typed), [""; 0], "{typed}");
        }
    }
}

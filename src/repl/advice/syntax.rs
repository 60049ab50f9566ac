//! Other languages' syntax, recognised in a line that has failed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use regex::Regex;

use crate::lang::{ErrorKind, ScriptError, TokenKind, scan};

/// A pattern, what is wrong, and what works. The group `at` gets the caret, and `${name}` quotes a group.
/// Patterns see the line with the inside of its strings and its comments blanked. The first match counts.
type Rule = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const NOTHING_TO_IMPORT: Rule =
    (r"^\s*(?<at>import)\s+\w", "there is nothing to import", "`sc` and every function are already there; `import \"file\" as name` loads your own code");

/// For lines that do not parse.
#[rustfmt::skip]
const SYNTAX: &[Rule] = &[
    (r"^\s*(?<at>#)[^{\x22#]", "`#` does not start a comment", "a comment starts with `//`"),
    (r"^\s*(?:(?<at>from)\s+[\w.]+\s+import\b)", "there is nothing to import", "`sc` and every function are already there; `:load FILE` runs your own code"),
    NOTHING_TO_IMPORT,
    (r"^\s*(?<at>!)(?<rest>[a-z]+ .*)", "`!` does not run a shell command", "write `:sh ${rest}`"),
    (r"^\s*(?<at>%)time\w*\s*(?<rest>.*)", "commands start with `:`", "write `:time ${rest}`"),
    (r"\b(?<at>case class|class|object|struct)\s+[A-Z]", "Rhai has no classes", "a record with named fields is a map: `#{name: \"Ada\", age: 36}`"),
    (r"\b(?:val|var|let|const)\s+(?<at>\()\s*(?<a>\w+)\s*,\s*(?<b>\w+)", "a pair is an array", "write `let [${a}, ${b}] = ...`"),
    (r"\b(?<at>val|var)\s+(?<name>\w+)", "Rhai has no `${at}`", "write `let ${name} = ...`"),
    (r"\b(?<at>def|function|func|fun)\s+(?<name>\w+)", "Rhai has no `${at}`", "write `fn ${name}(x) { ... }`, without types; its last value is the result"),
    (r"\b(?<at>function)\s*\((?<names>[\w, ]*)\)", "Rhai has no `function`", "a closure is written `|${names}| ...`"),
    (r"\b(?<at>lambda)\b\s*(?<names>[\w, ]*):", "Rhai has no `lambda`", "a closure is written `|${names}| ...`"),
    (r"[{(]\s*(?<at>case)\s*\((?<names>[\w, ]+)\)\s*=>", "Rhai has no `case`", "a closure unpacks a pair by itself: `map(|${names}| ...)`"),
    (r"\b(?<at>match)\s*\{", "Rhai has no `match`", "write `switch x { 1 => \"one\", _ => \"more\" }`"),
    (r"\((?<names>[\w, :]*)\)\s*(?<at>=>)", "`=>` does not make a closure", "a closure is written `|${names}| ...`"),
    (r"(?:[(,=]|\.\w+\s*\{)\s*(?<names>[A-Za-z_]\w*)\s*(?<at>=>|->)", "`${at}` does not make a closure", "a closure is written `|${names}| ...`, as in `rdd.map(|${names}| ...)`"),
    (r"\|(?<at>\((?<names>[\w, ]+)\))\|", "a pattern takes square brackets", "write `|[${names}]| ...`"),
    (r"\|[\w, (\[]*,\s*(?<at>\((?<names>[\w, ]+)\))[\w, )\]]*\|", "a pattern takes square brackets", "write `[${names}]`, as in `|k, [${names}]| ...`"),
    (r"\((?<at>_)\s*(?<op>[-+*/]|max|min)\s*_\)", "`_` does not make a closure", "name both parameters: `|a, b| a ${op} b`"),
    (r"[(,]\s*(?<at>_)\._(?<n>[12])\b", "`_` does not make a closure", "write `|k, v| ...`, or `|pair| pair[0]` for `_._1` and `|pair| pair[1]` for `_._2`"),
    (r"[(,]\s*(?<at>_)(?<rest>[. ][^()]*(?:\([^()]*\))?[^()]*)\)", "`_` does not make a closure", "name the parameter: `|x| x${rest}`"),
    (r"(?<name>\w+)\.(?<at>_1|0)\b", "a pair is an array", "write `${name}[0]`, or unpack it with `|k, v| ...`"),
    (r"(?<name>[A-Za-z_]\w*)\.(?<at>_2|1)\b", "a pair is an array", "write `${name}[1]`, or unpack it with `|k, v| ...`"),
    (r"\b(?<name>[A-Za-z_]\w*)\.(?<at>\d[\w-]*|[A-Za-z]\w*(?: [A-Z]\w*)+)", "this field's name cannot follow a dot", "write `${name}[\"${at}\"]`, or `${name}[2]` for an item of an array"),
    (r"\bfor\s*\(\s*(?<name>\w+)\s*(?<at><-)", "Rhai has no `<-`", "write `for ${name} in 1 to 10 { ... }`"),
    (r"\bfor\s*(?<at>\()\s*(?:let|const)?\s*(?<name>\w+)\s+(?:of|in)\s+(?<items>\w+)", "`for` takes no brackets", "write `for ${name} in ${items} { ... }`"),
    (r"\bfor\s*(?<at>\()\s*(?:let|int)?\s*(?<name>\w+)\s*=", "`for` goes over a range or an array", "write `for ${name} in 0..10 { ... }`"),
    (r"\[\s*(?<body>[^\[\]]+?)\s+(?<at>for)\s+(?<name>\w+)\s+in\s+(?<items>\w+)", "Rhai has no comprehensions", "write `${items}.map(|${name}| ${body})`, with `.filter(...)` for a condition"),
    (r"^\s*(?<word>for|while|if|else|try)\b.*?(?<at>:)(?:\s|$)", "a block takes braces, not `:`", "write `${word} ... { ... }`"),
    (r"\b(?<at>elif|elsif)\b", "Rhai has no `${at}`", "write `else if`"),
    (r"\b(?<at>except|finally)\b", "Rhai has no `${at}`", "write `try { ... } catch (error) { ... }`"),
    (r"[\w)\]\x22]\s+(?<at>if)\b[^{]*\belse\b", "`if` comes before its values", "write `if condition { a } else { b }`, which has a value"),
    (r"\b(?<at>if)\s*\([^{]*\)\s*[^\s{][^{]*$", "the branches of `if` need braces", "write `if condition { a } else { b }`, which has a value"),
    (r"\s(?<at>\?)\s.*\s:\s", "Rhai has no `? :`", "write `if condition { a } else { b }`, which has a value"),
    (r"\b(?<at>not in)\b", "Rhai has no `not in`", "write `!in`"),
    (r"\b(?<at>is not|is)\s+(?:None|null)", "Rhai has no `is`, and no value is `()`", "write `x == ()` or `x != ()`"),
    (r"\s(?<at>and)\s", "Rhai has no `and`", "write `&&`"),
    (r"\s(?<at>or)\s", "Rhai has no `or`", "write `||`"),
    (r"\b(?<at>not)\s+[\w(]", "Rhai has no `not`", "write `!`, as in `!line.contains(\"x\")`"),
    (r"(?<at>(?<op>[=!]=)=)", "Rhai has no `${at}`", "write `${op}`"),
    (r"(?<name>\w+)(?<at>(?<op>\+)\+)\s*(?:$|[;)}])", "Rhai has no `++`", "write `${name} += 1`"),
    (r"\s(?<at>\+\+)\s", "Rhai has no `++`", "`+` joins arrays, and `a.union(b)` joins RDDs"),
    (r"(?<from>\w+)\s+(?<at>until)\s+(?<to>\w+)", "`until` makes no range", "write `${from}..${to}`"),
    (r"[\w)]\s+(?<at>by)\s+(?<step>-?\w+)", "`by` makes no range", "write `range(from, until, ${step})`"),
    (r"(?<at>\x22\x22\x22)", "Rhai has no triple quotes", "text in backticks may span lines, and `#\"...\"#` takes no escapes"),
    (r"\b(?<at>[sf])[\x22']", "Rhai has no `${at}\"...\"`", "text in backticks takes values: `total: $${n}`"),
    (r"\b(?<at>r|raw)[\x22']", "Rhai has no `${at}\"...\"`", "text without escapes is written `#\"\\d+\"#`"),
    (r"(?<at>'(?<text>[^'\\]{2,}|[^'\\]+\\[^']+|)')", "single quotes hold one character", "text takes double quotes: `\"${text}\"`"),
    (r"[(,=]\s*(?<at>/(?<text>[^/]+)/[gimsu]*)", "Rhai has no regex literals", "write `regex(#\"${text}\"#)`"),
    (r"\b(?<at>null|nil|undefined)\b", "Rhai has no `${at}`", "no value is written `()`, and `x ?? 0` supplies a default"),
    (r"\b(?<at>new)\s+(?<name>\w+)", "Rhai has no `new`", "`sc` is already there, `[]` is an array, `#{}` a map, and `HashPartitioner(4)` needs no `new`"),
    (r"\bMap\(.*?(?<at>->)", "Rhai has no `->`", "a map is written `#{a: 1, b: 2}`"),
    (r"(?<a>\w+|\x22[^\x22]*\x22)\s*(?<at>->)\s*(?<b>\w+)", "Rhai has no `->`", "a pair is an array: `[${a}, ${b}]`"),
    (r"(?:^|[=(,\[|])\s*(?<at>\{)\s*(?:\w+|\x22[^\x22]*\x22)\s*:[^:]", "a map starts with `#{`", "write `#{name: \"Ada\", age: 36}`"),
    (r"(?<at>#?\{)\s*(?<a>\w+\.(?<x>\w+))\s*,\s*(?<b>\w+\.(?<y>\w+))", "these braces hold neither an array nor a map", "write `[${a}, ${b}]`, or `#{${x}: ${a}, ${y}: ${b}}`"),
    (r"(?:\b(?:let|const)\s+\w+|\bfn\s+\w+\s*\([\w, ]+|\|[\w, ]+)(?<at>:\s*\w+)", "Rhai has no type annotations", "leave out `${at}`"),
    (r"(?<name>\w+)\[(?<at>-?\w*:-?\w*)\]", "Rhai has no `[a:b]`", "write `${name}.extract(1..3)` for an array, or `${name}.sub_string(1..3)` for text"),
    (r"\.(?<name>\w+)\s*(?<at>\{)", "a method's arguments take round brackets", "write `.${name}(|x| { ... })`"),
    (r"\.(?<name>\w+)\([^()]*(?:\([^()]*\))?[^()]*(?<at>\)\()", "a method has one list of arguments", "join the lists, as in `fold(0, |a, b| a + b)`; `:help ${name}` shows the order"),
    (r"[(,]\s*(?<at>(?<name>[A-Za-z_]\w*)\s*=)[^=]", "arguments have no names", "give the value alone, in its place; options of readers go in a map: `#{${name}: ...}`"),
    (r"(?:^|[^\w\s)\]])\s*(?<at>\((?<items>(?:[^(),]|\([^()]*\))+,(?:[^()]|\([^()]*\))+)\))", "Rhai has no tuples", "a pair is an array: `[${items}]`"),
    (r"^\s*(?<name>print|println)\s+(?<at>[\w\x22].*)", "a call needs brackets", "write `${name}(${at})`"),
    (r"\b(?<at>(?<digits>\d+)[Ll])\b", "a number takes no suffix", "write `${digits}`: every int has 64 bits"),
    (r"(?<at>\x22(?<text>[^\x22]*\\[dswDSWb.(\[|][^\x22]*)\x22)", "this text has an escape that Rhai does not know", "a pattern is written `regex(#\"${text}\"#)`"),
    (r"(?<at>[“”‘’])", "these are typographic quotes", "text takes straight quotes: `\"...\"`"),
    (r"\s(?<at>#)\s", "`#` does not start a comment", "a comment starts with `//`"),
];

/// For lines that parse, but not as their author meant. The match must hold the caret.
#[rustfmt::skip]
const UNKNOWN_NAME: &[Rule] = &[
    NOTHING_TO_IMPORT,
    (r"(?<name>\w+)?\.(?<at>_1)\b", "a pair is an array", "write `${name}[0]`, or unpack it with `|k, v| ...`"),
    (r"(?<name>\w+)?\.(?<at>_2)\b", "a pair is an array", "write `${name}[1]`, or unpack it with `|k, v| ...`"),
    (r"\b(?<at>console\.log|System\.out\.println)\b", "Rhai has no `${at}`", "write `println(...)`"),
    (r"\b(?<at>[Mm]ath\.)(?<name>\w+)", "functions on numbers need no `${at}`", "write `${name}(...)`; `:help number` lists them"),
    (r"\b(?<at>JSON\.parse|json\.loads)\b", "Rhai has no `${at}`", "write `parse_json(text)`"),
    (r"\b(?<at>JSON\.stringify|json\.dumps)\b", "Rhai has no `${at}`", "write `to_json(value)`"),
    (r"\b(?<at>spark\.sparkContext)\b", "there is no `spark`", "the context is `sc`"),
    (r"\b(?<at>Object)\.(?<name>keys|values)\b", "Rhai has no `Object`", "write `m.${name}()`"),
];

/// For lines that fail while running, with a message that holds the given words. So must these matches.
#[rustfmt::skip]
const RUNNING: &[(&str, Rule)] = &[
    ("true or false", (r"\|[\w, ]*\|\s*(?<left>[\w.\[\]\x22]+)\s*(?<at>=)[^=]", "`=` assigns, and gives no answer", "compare with `${left} == ...`")),
    ("cannot index RDD", (r"(?<name>\w+)\s*(?<at>\[[^\]]*\])", "an RDD has no index", "`${name}.take(n)` gives its first records, and `${name}.map(|r| r${at})` a part of each")),
    ("expects iterable", (r"\bin\s+(?<at>[^{]*[^{\s])", "`for` goes over an array, a range, text or a dictionary", "an RDD needs `.collect()` first, a map `.pairs()`, and a number `0..n`")),
];

/// A recognised habit.
pub struct Habit {
    pub message: String,
    pub help: String,
    pub mark: Range<usize>,
    /// The parser stopped within the match, so the habit is what stopped it.
    pub is_certain: bool,
}

/// Longer lines are data, not something that a person typed.
const MAX_LINE: usize = 4000;

/// Compiling all the patterns takes far longer than the rest of an error's report, so it is done once.
fn compiled(pattern: &'static str) -> Option<Rc<Regex>> {
    thread_local!(static KNOWN: RefCell<HashMap<&'static str, Option<Rc<Regex>>>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| known.entry(pattern).or_insert_with(|| Regex::new(pattern).ok().map(Rc::new)).clone())
}

/// The habit in `line` that explains `error` at `caret`.
pub fn find(line: &str, error: &ScriptError, caret: &Range<usize>) -> Option<Habit> {
    let rules: Vec<&Rule> = match error.kind {
        _ if line.len() > MAX_LINE => return None,
        ErrorKind::Syntax => SYNTAX.iter().collect(),
        ErrorKind::UnknownVariable(_) | ErrorKind::UnknownProperty { .. } => UNKNOWN_NAME.iter().collect(),
        _ => RUNNING.iter().filter(|(words, _)| error.message.contains(words)).map(|(_, rule)| rule).collect(),
    };
    let masked = mask(line);
    rules.into_iter().find_map(|(pattern, message, help)| {
        let pattern = compiled(pattern)?;
        let explains = |found: &regex::Captures| {
            let whole = found.get_match().range();
            match error.kind {
                // The parser stops at or after the start of what it cannot read.
                ErrorKind::Syntax => whole.start <= caret.end,
                _ => whole.start <= caret.end && caret.start < whole.end,
            }
        };
        let found = pattern.captures_iter(&masked).find(explains)?;
        // The groups' text comes from the line itself, which has its strings whole.
        let fill = |template: &str| {
            let groups = pattern.capture_names().flatten();
            let filled = groups.fold(template.to_owned(), |text, group| {
                text.replace(
                    &format!("${{{group}}}"),
                    found.name(group).map_or("", |group| line[group.range()].trim_end()),
                )
            });
            filled.replace("$${", "${")
        };
        let is_certain = caret.start <= found.get_match().end() + 1;
        Some(Habit { message: fill(message), help: fill(help), mark: found.name("at")?.range(), is_certain })
    })
}

/// `line` with each character at its offset, with comments as spaces and the words and signs inside strings as `x`.
fn mask(line: &str) -> String {
    let mut masked = line.to_owned();
    for token in scan(line) {
        let text = &line[token.span.clone()];
        let hidden: String = match token.kind {
            TokenKind::Comment => " ".repeat(text.len()),
            TokenKind::Text => {
                let is_end = |at: usize| at == 0 || at + 1 == text.len() || text.starts_with("\"\"\"") && at < 3;
                let escapes = |at: usize| {
                    text.starts_with('"') && (text.as_bytes()[at] == b'\\' || text.as_bytes()[at - 1] == b'\\')
                };
                let hide = |(at, c): (usize, char)| match c {
                    '“' | '”' | '‘' | '’' => '…',
                    _ if !c.is_ascii() || is_end(at) || escapes(at) => c,
                    _ => 'x',
                };
                text.char_indices().map(hide).collect()
            }
            _ => continue,
        };
        masked.replace_range(token.span, &hidden);
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_compiles_and_places_a_caret() {
        for (pattern, ..) in SYNTAX.iter().chain(UNKNOWN_NAME).chain(RUNNING.iter().map(|(_, rule)| rule)) {
            assert!(Regex::new(pattern).unwrap().capture_names().any(|name| name == Some("at")), "{pattern}");
        }
    }

    #[test]
    fn strings_and_comments_hold_no_habits() {
        assert!(
            find("f(\"val x and é\" 1) // lambda x: 1", &ScriptError::of(ErrorKind::Syntax, ""), &(17..18)).is_none()
        );
    }
}

//! Regular expressions.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use regex::bytes::{CaptureLocations, RegexBuilder};
use rhai::{Dynamic, FuncRegistration, Module};
use serde::{Deserialize, Serialize};

use super::Type::{Any, Array, Bool, Pattern, Text};
use super::backtracker::Backtracker;
use super::{Argument, Native, Outcome, added, check_len, decline, truth};
use crate::lang::ScriptError;
use crate::value::{Arena, Value, View};

/// How many compiled patterns each thread keeps.
const KEPT: usize = 64;

/// A valid pattern. Each thread compiles its own matcher, so that threads share nothing while they search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Regex(Arc<str>);

struct Matcher {
    regex: regex::bytes::Regex,
    groups: CaptureLocations,
    /// Only for ASCII text, and made when groups are first wanted.
    backtracker: Option<OnceCell<Option<Backtracker>>>,
}

struct Compiled {
    pattern: Regex,
    unicode: Matcher,
    /// Gives the same matches on ASCII text, several times faster, since its classes are small.
    ascii: Option<Matcher>,
}

thread_local! {
    static COMPILED: RefCell<Vec<Compiled>> = const { RefCell::new(Vec::new()) };
}

fn compile(pattern: &str) -> Result<Compiled, ScriptError> {
    let build = |unicode| {
        let regex = RegexBuilder::new(pattern).unicode(unicode).build()?;
        Ok(Matcher { groups: regex.capture_locations(), regex, backtracker: (!unicode).then(OnceCell::new) })
    };
    // The matchers work on bytes; this refuses a pattern that could match half a character.
    let unicode = regex::Regex::new(pattern).and_then(|_| build(true)).map_err(|error: regex::Error| {
        let reason = error.to_string();
        let reason = reason.rsplit("error: ").next().unwrap_or_default();
        ScriptError::new(format!("{pattern:?} is not a valid regex: {reason}"))
    })?;
    Ok(Compiled {
        pattern: Regex(pattern.into()),
        unicode,
        ascii: pattern.is_ascii().then(|| build(false).ok()).flatten(),
    })
}

fn with_compiled<T>(pattern: &str, work: impl FnOnce(&mut Compiled) -> T) -> Result<T, ScriptError> {
    COMPILED.with_borrow_mut(|kept| {
        if let Some(known) = kept.iter_mut().rev().find(|known| &*known.pattern.0 == pattern) {
            return Ok(work(known));
        }
        let mut compiled = compile(pattern)?;
        let result = work(&mut compiled);
        kept.drain(..kept.len().saturating_sub(KEPT - 1));
        kept.push(compiled);
        Ok(result)
    })
}

/// Runs `work` on the text and the regex that are a call's first two arguments.
fn search<'a>(a: &[Value<'a>], work: impl FnOnce(&'a str, &mut Matcher) -> Outcome<'a>) -> Outcome<'a> {
    let View::Foreign(regex) = a[1].view() else { return Err(decline()) };
    let text = a[0].text();
    with_compiled(&regex.read_lock::<Regex>().ok_or_else(decline)?.0, |compiled| {
        work(text, compiled.ascii.as_mut().filter(|_| text.is_ascii()).unwrap_or(&mut compiled.unicode))
    })?
}

/// The matches, but for empty ones inside a character.
fn matches<'t>(text: &'t str, matcher: &'t Matcher) -> impl Iterator<Item = std::ops::Range<usize>> + 't {
    matcher
        .regex
        .find_iter(text.as_bytes())
        .map(|found| found.range())
        .filter(|found| text.is_char_boundary(found.start))
}

pub const ALL: &[Native] = &[
    added("regex", &[Text], Pattern, |arena, a| {
        with_compiled(a[0].text(), |compiled| arena.foreign(Dynamic::from(compiled.pattern.clone())))
    }),
    added("contains", &[Text, Pattern], Bool, |_, a| {
        search(a, |text, matcher| truth(matcher.regex.is_match(text.as_bytes())))
    }),
    added("find_all", &[Text, Pattern], Array, |arena, a| {
        search(a, |text, matcher| Ok(arena.collect(matches(text, matcher).map(|found| Value::str(&text[found])))))
    }),
    added("split", &[Text, Pattern], Array, |arena, a| search(a, |text, matcher| Ok(between(arena, text, matcher)))),
    added("captures", &[Text, Pattern], Any, |arena, a| search(a, |text, matcher| Ok(captures(arena, text, matcher)))),
    added("replace", &[Text, Pattern, Text], Text, |arena, a| {
        search(a, |text, matcher| match a[2].text() {
            template if template.contains('$') => expand(arena, text, matcher, template),
            plain => arena.joined(between(arena, text, matcher).items(), plain).ok_or_else(decline),
        })
    })
    .updating(),
];

fn captures<'a>(arena: &'a Arena, text: &'a str, Matcher { regex, groups, backtracker }: &mut Matcher) -> Value<'a> {
    let count = groups.len();
    let pieces = |is_found: bool, span: &dyn Fn(usize) -> Option<(usize, usize)>| {
        let piece = |group| span(group).and_then(|(start, end)| text.get(start..end)).map_or(Value::UNIT, Value::str);
        if is_found { arena.collect((0..count).map(piece)) } else { Value::UNIT }
    };
    if let Some(cell) = backtracker {
        cell.get_or_init(|| Backtracker::new(regex.as_str(), count));
        if let Some(Some(quick)) = cell.get_mut()
            && let Some(is_found) = quick.search(text)
        {
            return pieces(is_found, &|group| quick.group(group));
        }
    }
    pieces(regex.captures_read(groups, text.as_bytes()).is_some(), &|group| groups.get(group))
}

fn between<'a>(arena: &'a Arena, text: &'a str, matcher: &Matcher) -> Value<'a> {
    let mut start = 0;
    let ends = matches(text, matcher).chain(std::iter::once(text.len()..text.len()));
    arena.collect(ends.map(|found| Value::str(&text[std::mem::replace(&mut start, found.end)..found.start])))
}

/// Replaces each match with `template`, in which `$1` and `${name}` stand for groups.
fn expand<'a>(arena: &'a Arena, text: &str, matcher: &Matcher, template: &str) -> Outcome<'a> {
    // The library would read `$1_` as a group of that name, and put nothing in its place.
    let numbered = with_numbers_braced(template);
    let replaced = matcher.regex.replace_all(text.as_bytes(), numbered.as_bytes());
    check_len(replaced.len())?;
    Ok(arena.str(&String::from_utf8_lossy(&replaced)))
}

fn with_numbers_braced(template: &str) -> String {
    let mut braced = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        let digits = after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len());
        let taken = if after.starts_with('$') { 1 } else { digits };
        let (open, close) = if digits > 0 { ("${", "}") } else { ("$", "") };
        braced.extend([before, open, &after[..taken], close]);
        rest = &after[taken..];
    }
    braced + rest
}

pub(super) fn install(module: &mut Module) {
    module.set_custom_type::<Regex>("regex");
    for name in ["to_string", "to_debug"] {
        FuncRegistration::new(name).set_into_module(module, |regex: &mut Regex| format!("regex(#\"{}\"#)", regex.0));
    }
}

//! Regular expressions.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;
use regex::bytes::{CaptureLocations, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::Type::{Any, Array, Bool, Regex as Pattern, Text};
use super::backtracker::Backtracker;
use super::{Argument, Native, Outcome, check_len, gives, replaces, truth};
use crate::lang::ScriptError;
use crate::value::{Arena, Object, Value, ValueError};

/// A thread keeps the matchers of all patterns in use, and of others until it has twice as many and this many more.
const SPARE: usize = 1024;

/// A valid pattern. Each thread compiles its own matcher, so that threads share nothing while they search.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Regex(Arc<str>);

impl Object for Regex {
    fn type_name(&self) -> &'static str {
        "regex"
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "regex(#\"{}\"#)", self.0)
    }

    fn equals(&self, other: &dyn Object) -> bool {
        other.downcast() == Some(self)
    }
}

struct Matcher {
    regex: regex::bytes::Regex,
    groups: CaptureLocations,
    /// Only for ASCII text, and made when groups are first wanted.
    backtracker: Option<OnceCell<Option<Backtracker>>>,
}

struct Compiled {
    /// Gives the same matches on ASCII text, several times faster, since its classes are small.
    ascii: Option<Matcher>,
    /// Made for the first text that needs it.
    unicode: Option<Matcher>,
}

#[derive(Default)]
struct Cache {
    compiled: HashMap<Arc<str>, Compiled>,
    /// How many were left when those out of use were last dropped.
    in_use: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

fn invalid(pattern: &str, error: &regex::Error) -> ScriptError {
    let reason = error.to_string();
    ScriptError::new(format!(
        "{pattern:?} is not a valid regex: {}",
        reason.rsplit("error: ").next().unwrap_or_default()
    ))
}

impl Matcher {
    fn new(pattern: &str, unicode: bool) -> Result<Self, ScriptError> {
        let regex = RegexBuilder::new(pattern).unicode(unicode).build().map_err(|error| invalid(pattern, &error))?;
        Ok(Self { groups: regex.capture_locations(), regex, backtracker: (!unicode).then(OnceCell::new) })
    }
}

impl Cache {
    fn add(&mut self, pattern: &Arc<str>) -> &mut Compiled {
        if self.compiled.len() >= 2 * self.in_use + SPARE {
            self.compiled.retain(|pattern, _| Arc::strong_count(pattern) > 1);
            self.in_use = self.compiled.len();
        }
        let ascii = pattern.is_ascii().then(|| Matcher::new(pattern, false).ok()).flatten();
        self.compiled.entry(pattern.clone()).or_insert(Compiled { ascii, unicode: None })
    }
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, ScriptError> {
        CACHE.with_borrow_mut(|cache| {
            if let Some((known, _)) = cache.compiled.get_key_value(pattern) {
                return Ok(Self(known.clone()));
            }
            // The matchers work on bytes; this refuses a pattern that could match half a character.
            regex::Regex::new(pattern).map_err(|error| invalid(pattern, &error))?;
            let pattern = pattern.into();
            cache.add(&pattern);
            Ok(Self(pattern))
        })
    }
}

/// Runs `work` on the text and the regex that are a call's first two arguments.
fn search<'a>(a: &[Value<'a>], work: impl FnOnce(&'a str, &mut Matcher) -> Outcome<'a>) -> Outcome<'a> {
    let (text, Some(Regex(pattern))) = (a[0].text(), a[1].as_object()) else { return Ok(Value::UNIT) };
    CACHE.with_borrow_mut(|cache| {
        let compiled = match cache.compiled.get_mut(pattern) {
            Some(known) => known,
            None => cache.add(pattern),
        };
        match (compiled.ascii.as_mut().filter(|_| text.is_ascii()), &mut compiled.unicode) {
            (Some(matcher), _) | (None, Some(matcher)) => work(text, matcher),
            (None, unicode) => work(text, unicode.insert(Matcher::new(pattern, true)?)),
        }
    })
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
    gives("regex", &[Text], Pattern, |arena, a| Regex::new(a[0].text()).map(|regex| arena.object(regex))),
    gives("contains", &[Text, Pattern], Bool, |_, a| {
        search(a, |text, matcher| truth(matcher.regex.is_match(text.as_bytes())))
    }),
    gives("find_all", &[Text, Pattern], Array, |arena, a| {
        search(a, |text, matcher| Ok(arena.collect(matches(text, matcher).map(|found| Value::str(&text[found])))))
    }),
    gives("split", &[Text, Pattern], Array, |arena, a| search(a, |text, matcher| Ok(between(arena, text, matcher)))),
    gives("captures", &[Text, Pattern], Any, |arena, a| search(a, |text, matcher| Ok(captures(arena, text, matcher)))),
    replaces("replace", &[Text, Pattern, Text], Text, |arena, a| {
        search(a, |text, matcher| match a[2].text() {
            template if template.contains('$') => expand(arena, text, matcher, template),
            plain => Ok(arena.joined(between(arena, text, matcher).items(), plain).ok_or(ValueError::TooLong)?),
        })
    }),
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

/// Replaces each match with `template`, in which `$1`, `$name` and `${name}` stand for groups.
fn expand<'a>(arena: &'a Arena, text: &str, matcher: &Matcher, template: &str) -> Outcome<'a> {
    let (pieces, mut replaced, mut copied) = (pieces(template, &matcher.regex)?, String::new(), 0);
    for groups in matcher.regex.captures_iter(text.as_bytes()) {
        let group = |number| groups.get(number).and_then(|found| text.get(found.range())).unwrap_or_default();
        let found = groups.get_match().range();
        if text.is_char_boundary(found.start) {
            replaced.push_str(&text[std::mem::replace(&mut copied, found.end)..found.start]);
            replaced.extend(pieces.iter().flat_map(|(plain, number)| [*plain, number.map_or("", group)]));
            check_len(replaced.len())?;
        }
    }
    replaced.push_str(&text[copied..]);
    check_len(replaced.len()).map(|()| arena.str(&replaced))
}

/// A template as runs of plain text, each with the number of the group that follows it.
fn pieces<'t>(template: &'t str, regex: &regex::bytes::Regex) -> Result<Vec<(&'t str, Option<usize>)>, ScriptError> {
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some((before, after)) = rest.split_once('$') {
        let run = |wanted: fn(char) -> bool| after.split_at(after.find(|c| !wanted(c)).unwrap_or(after.len()));
        let (name, next) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None if after.starts_with(|c: char| c.is_ascii_digit()) => run(|c| c.is_ascii_digit()),
            None => run(|c| c.is_ascii_alphanumeric() || c == '_'),
        };
        if name.is_empty() {
            pieces.push((&rest[..=before.len()], None));
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        }
        let number = name.parse().ok().or_else(|| regex.capture_names().position(|known| known == Some(name)));
        let number = number.filter(|number| *number < regex.captures_len()).ok_or_else(|| {
            ScriptError::new(format!("the replacement {template:?} names the group `{name}`, which the regex lacks"))
                .help("write `$$` for a dollar sign, and `${name}` where letters follow a group's name")
        })?;
        pieces.push((before, Some(number)));
        rest = next;
    }
    pieces.push((rest, None));
    Ok(pieces)
}

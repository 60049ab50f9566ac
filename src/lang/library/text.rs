//! Functions on text. Where they can, they give parts of their argument and copy nothing.

use super::Type::{Any, Array, Bool, Char, Int, Text};
use super::{Argument, Native, Outcome, added, check_len, count, decline, truth, twin, window};
use crate::lang::ScriptError;
use crate::value::{Arena, Value, View};

pub const ALL: &[Native] = &[
    twin("len", &[Text], Int, |_, a| count(chars_in(a[0].text()))).property(),
    twin("bytes", &[Text], Int, |_, a| count(a[0].text().len())).property(),
    twin("is_empty", &[Text], Bool, |_, a| truth(a[0].text().is_empty())).property(),
    twin("to_upper", &[Text], Text, upper),
    twin("to_lower", &[Text], Text, lower),
    twin("make_upper", &[Text], Text, upper).updating(),
    twin("make_lower", &[Text], Text, lower).updating(),
    twin("to_upper", &[Char], Char, |_, a| ascii(a[0]).map(|c| Value::char(c.to_ascii_uppercase()))),
    twin("to_lower", &[Char], Char, |_, a| ascii(a[0]).map(|c| Value::char(c.to_ascii_lowercase()))),
    twin("trim", &[Text], Text, |_, a| Ok(Value::str(a[0].text().trim()))).updating(),
    twin("contains", &[Text, Text], Bool, |_, a| truth(a[0].text().contains(a[1].text()))),
    twin("contains", &[Text, Char], Bool, |_, a| truth(a[0].text().contains(a[1].letter()))),
    twin("starts_with", &[Text, Text], Bool, |_, a| truth(a[0].text().starts_with(a[1].text()))),
    twin("starts_with", &[Text, Char], Bool, |_, a| truth(a[0].text().starts_with(a[1].letter()))),
    twin("ends_with", &[Text, Text], Bool, |_, a| truth(a[0].text().ends_with(a[1].text()))),
    twin("ends_with", &[Text, Char], Bool, |_, a| truth(a[0].text().ends_with(a[1].letter()))),
    twin("index_of", &[Text, Text], Int, index_of),
    twin("index_of", &[Text, Char], Int, index_of),
    twin("index_of", &[Text, Text, Int], Int, index_of),
    twin("index_of", &[Text, Char, Int], Int, index_of),
    twin("get", &[Text, Int], Any, |_, a| {
        let letter = part(a[0].text(), a[1].whole(), 1).chars().next();
        letter.filter(|_| a[1].whole() >= 0).map(Value::char).ok_or_else(decline)
    }),
    twin("sub_string", &[Text, Int], Text, sub_string),
    twin("sub_string", &[Text, Int, Int], Text, sub_string),
    twin("crop", &[Text, Int], Text, sub_string).updating(),
    twin("crop", &[Text, Int, Int], Text, sub_string).updating(),
    twin("truncate", &[Text, Int], Text, |_, a| Ok(Value::str(part(a[0].text(), 0, a[1].whole())))).updating(),
    twin("replace", &[Text, Text, Text], Text, replace).updating(),
    twin("replace", &[Text, Text, Char], Text, replace).updating(),
    twin("replace", &[Text, Char, Text], Text, replace).updating(),
    twin("replace", &[Text, Char, Char], Text, replace).updating(),
    twin("pad", &[Text, Int, Char], Text, pad).updating(),
    twin("pad", &[Text, Int, Text], Text, pad).updating(),
    twin("to_chars", &[Text], Array, chars),
    // Rhai's gives a stream, which only `for` can use.
    added("chars", &[Text], Array, chars).property(),
    added("chars", &[Text, Int], Array, chars),
    added("chars", &[Text, Int, Int], Array, chars),
    twin("remove", &[Text, Text], Text, |arena, a| replace(arena, &[a[0], a[1], Value::str("")])).updating(),
    twin("remove", &[Text, Char], Text, |arena, a| replace(arena, &[a[0], a[1], Value::str("")])).updating(),
    twin("split", &[Text], Array, |arena, a| match a[0].text() {
        "" => Ok(arena.array(a)),
        text => Ok(arena.collect(text.split_whitespace().map(Value::str))),
    }),
    added("split", &[Text, Text], Array, split),
    twin("split", &[Text, Char], Array, split),
    twin("split", &[Text, Text, Int], Array, |arena, a| split_limited(arena, a, false)),
    twin("split", &[Text, Char, Int], Array, |arena, a| split_limited(arena, a, false)),
    twin("split_rev", &[Text, Text], Array, |arena, a| split_limited(arena, a, true)),
    twin("split_rev", &[Text, Char], Array, |arena, a| split_limited(arena, a, true)),
    twin("split_rev", &[Text, Text, Int], Array, |arena, a| split_limited(arena, a, true)),
    twin("split_rev", &[Text, Char, Int], Array, |arena, a| split_limited(arena, a, true)),
    twin("min", &[Text, Text], Text, |_, a| Ok(Value::str(a[0].text().min(a[1].text())))),
    twin("max", &[Text, Text], Text, |_, a| Ok(Value::str(a[0].text().max(a[1].text())))),
    twin("to_string", &[Any], Text, |arena, a| arena.joined(&a[..1], "").ok_or_else(decline)),
    twin("type_of", &[Any], Text, |_, a| match a[0].view() {
        View::Foreign(_) => Err(decline()),
        _ => Ok(Value::str(a[0].type_name())),
    }),
    added("parse_json", &[Text], Any, |arena, a| {
        arena
            .parse_json(a[0].text())
            .map_err(|error| ScriptError::new(format!("{} is not JSON: {error}", a[0].brief())))
    }),
    added("to_json", &[Any], Text, to_json),
    // Rhai's own, for maps, would win over the overload for any type.
    added("to_json", &[super::Type::Map], Text, to_json),
];

#[inline]
fn chars_in(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

fn ascii(letter: Value) -> Result<char, ScriptError> {
    Some(letter.letter()).filter(char::is_ascii).ok_or_else(decline)
}

/// An argument that is text or a char.
#[inline]
fn piece<'a>(arena: &'a Arena, value: Value<'a>) -> &'a str {
    value.as_str().unwrap_or_else(|| arena.str(value.letter().encode_utf8(&mut [0; 4])).text())
}

fn upper<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(match a[0].text() {
        text if text.is_ascii() => arena.edited_str(text, str::make_ascii_uppercase),
        // Rhai leaves text alone unless it has a letter to change.
        text if text.chars().all(char::is_uppercase) => a[0],
        text => arena.str(&text.to_uppercase()),
    })
}

fn lower<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(match a[0].text() {
        text if text.is_ascii() => arena.edited_str(text, str::make_ascii_lowercase),
        text if text.chars().all(char::is_lowercase) => a[0],
        text => arena.str(&text.to_lowercase()),
    })
}

/// Up to `len` chars from `start`, which counts from the end if negative.
#[inline]
fn part(text: &str, start: i64, len: i64) -> &str {
    // Only the bytes up to the end of the part matter, which keeps a walk along a long text quick.
    let reach = if start < 0 { text.len() } else { window(text.len(), start, len).end };
    if text.as_bytes()[..reach].is_ascii() {
        return &text[window(text.len(), start, len)];
    }
    let chars = window(text.chars().count(), start, len);
    let byte_at = |position| text.char_indices().nth(position).map_or(text.len(), |(at, _)| at);
    &text[byte_at(chars.start)..byte_at(chars.end)]
}

fn sub_string<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::str(part(a[0].text(), a[1].whole(), a.get(2).map_or(i64::MAX, |len| len.whole()))))
}

fn chars<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let text = if a.len() > 1 { sub_string(arena, a)? } else { a[0] }.text();
    let letters = arena.filled(chars_in(text), Value::UNIT);
    letters.iter_mut().zip(text.chars()).for_each(|(slot, c)| *slot = Value::char(c));
    Ok(Value::array(letters))
}

fn index_of<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let (text, wanted) = (a[0].text(), piece(arena, a[1]));
    let rest = a.get(2).map_or(text, |start| part(text, start.whole(), i64::MAX));
    let found = match wanted.as_bytes() {
        [] => return Err(decline()),
        [byte] => memchr::memchr(*byte, rest.as_bytes()),
        bytes => memchr::memmem::find(rest.as_bytes(), bytes),
    };
    found.map_or(Ok(Value::int(-1)), |at| count(chars_in(&text[..text.len() - rest.len() + at])))
}

fn replace<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let (text, from, to) = (a[0].text(), piece(arena, a[1]), piece(arena, a[2]));
    if text.is_empty() || from.is_empty() {
        return Err(decline());
    }
    if !text.contains(from) {
        return Ok(a[0]);
    }
    let pieces = arena.split(text, from).items();
    check_len(text.len().saturating_add(pieces.len().saturating_mul(to.len())))?;
    arena.joined(pieces, to).ok_or_else(decline)
}

fn pad<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let (text, filler) = (a[0].text(), piece(arena, a[2]));
    let missing = (a[1].whole().max(0) as usize).saturating_sub(chars_in(text));
    if filler.is_empty() || missing > super::lengthy::LONG_PAD {
        return Err(decline());
    }
    let padding: String = filler.chars().cycle().take(missing).collect();
    arena.joined(&[a[0], Value::str(&padding)], "").ok_or_else(decline)
}

/// Whether a separator that is not in the text was surely meant as a pattern.
fn looks_like_a_regex(separator: &str) -> bool {
    let has_class = separator.as_bytes().windows(2).any(|pair| pair[0] == b'\\' && b"sSdDwWbt.|".contains(&pair[1]));
    let is_set = separator.starts_with('[') && separator.trim_end_matches(['+', '*']).ends_with(']');
    has_class || (is_set && separator.len() > 3) || matches!(separator, " +" | " *" | "\t+" | ", *")
}

fn split<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let (text, separator) = (a[0].text(), piece(arena, a[1]));
    if separator.is_empty() && !text.is_empty() {
        return Ok(arena.collect(text.split("").map(Value::str)));
    }
    let pieces = arena.split(text, separator);
    if separator.len() > 1 && pieces.items().len() == 1 && looks_like_a_regex(separator) {
        let error = ScriptError::new(format!("split takes {separator:?} literally, and the text does not contain it"));
        return Err(error
            .help(format!("for a pattern, use `split(regex(#\"{separator}\"#))`; `split()` splits at white space")));
    }
    Ok(pieces)
}

fn split_limited<'a>(arena: &'a Arena, a: &[Value<'a>], from_the_end: bool) -> Outcome<'a> {
    let (text, separator) = (a[0].text(), piece(arena, a[1]));
    let limit = a.get(2).map_or(usize::MAX, |limit| limit.whole().max(1) as usize);
    Ok(match (separator.chars().next().filter(|c| c.len_utf8() == separator.len()), from_the_end) {
        _ if text.is_empty() => arena.array(&a[..1]),
        (Some(c), false) => arena.collect(text.splitn(limit, c).map(Value::str)),
        (Some(c), true) => arena.collect(text.rsplitn(limit, c).map(Value::str)),
        (None, false) => arena.collect(text.splitn(limit, separator).map(Value::str)),
        (None, true) => arena.collect(text.rsplitn(limit, separator).map(Value::str)),
    })
}

fn to_json<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let mut json = Vec::with_capacity(128);
    a[0].write_json(&mut json).map_err(|error| ScriptError::new(error.to_string()))?;
    check_len(json.len())?;
    Ok(arena.str(&String::from_utf8_lossy(&json)))
}

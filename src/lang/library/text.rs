//! Functions on text. Where they can, they give parts of their argument and copy nothing.

use super::Type::{Any, Array, Bool, Char, Int, Text, Unit};
use super::{Argument, Native, Outcome, check_len, count, edits, gives, replaces, truth};
use crate::lang::ScriptError;
use crate::lang::runtime::{access, operators};
use crate::lang::syntax::tree::BinaryOp;
use crate::value::{Arena, Value, ValueError, advance};

pub const ALL: &[Native] = &[
    gives("len", &[Text], Int, |arena, a| count(arena.char_count(a[0].text()))).property(),
    gives("bytes", &[Text], Int, |_, a| count(a[0].text().len())).property(),
    gives("is_empty", &[Text], Bool, |_, a| truth(a[0].text().is_empty())).property(),
    gives("to_upper", &[Text], Text, upper),
    gives("to_lower", &[Text], Text, lower),
    replaces("make_upper", &[Text], Text, upper),
    replaces("make_lower", &[Text], Text, lower),
    gives("to_upper", &[Char], Char, |_, a| Ok(one_letter(a[0], a[0].letter().to_uppercase()))),
    gives("to_lower", &[Char], Char, |_, a| Ok(one_letter(a[0], a[0].letter().to_lowercase()))),
    replaces("trim", &[Text], Text, |_, a| Ok(Value::str(a[0].text().trim()))),
    gives("contains", &[Text, Text], Bool, |_, a| truth(a[0].text().contains(a[1].text()))),
    gives("contains", &[Text, Char], Bool, |_, a| truth(a[0].text().contains(a[1].letter()))),
    gives("starts_with", &[Text, Text], Bool, |_, a| truth(a[0].text().starts_with(a[1].text()))),
    gives("starts_with", &[Text, Char], Bool, |_, a| truth(a[0].text().starts_with(a[1].letter()))),
    gives("ends_with", &[Text, Text], Bool, |_, a| truth(a[0].text().ends_with(a[1].text()))),
    gives("ends_with", &[Text, Char], Bool, |_, a| truth(a[0].text().ends_with(a[1].letter()))),
    gives("index_of", &[Text, Text], Int, index_of),
    gives("index_of", &[Text, Char], Int, index_of),
    gives("index_of", &[Text, Text, Int], Int, index_of),
    gives("index_of", &[Text, Char, Int], Int, index_of),
    gives("get", &[Text, Int], Any, |arena, a| {
        Ok(access::letter(arena, a[0].text(), a[1].whole()).map_or(Value::UNIT, Value::char))
    }),
    edits("append", &[Text, Any], Unit, |text, a| operators::update(text, BinaryOp::Add, a[1]).map(|()| Value::UNIT)),
    edits("pop", &[Text], Any, |mut text, a| {
        let mut letters = a[0].text().chars();
        let last = letters.next_back();
        text.set(Value::str(letters.as_str()));
        Ok(last.map_or(Value::UNIT, Value::char))
    }),
    gives("sub_string", &[Text, Int], Text, sub_string),
    gives("sub_string", &[Text, Int, Int], Text, sub_string).or_range(),
    replaces("crop", &[Text, Int], Text, sub_string),
    replaces("crop", &[Text, Int, Int], Text, sub_string).or_range(),
    replaces("truncate", &[Text, Int], Text, |arena, a| Ok(Value::str(part(arena, a[0].text(), 0, a[1].whole())))),
    replaces("replace", &[Text, Text, Text], Text, replace),
    replaces("replace", &[Text, Text, Char], Text, replace),
    replaces("replace", &[Text, Char, Text], Text, replace),
    replaces("replace", &[Text, Char, Char], Text, replace),
    replaces("pad", &[Text, Int, Char], Text, pad),
    replaces("pad", &[Text, Int, Text], Text, pad),
    gives("to_chars", &[Text], Array, chars),
    gives("chars", &[Text], Array, chars).property(),
    gives("chars", &[Text, Int], Array, chars),
    gives("chars", &[Text, Int, Int], Array, chars).or_range(),
    replaces("remove", &[Text, Text], Text, |arena, a| replace(arena, &[a[0], a[1], Value::str("")])),
    replaces("remove", &[Text, Char], Text, |arena, a| replace(arena, &[a[0], a[1], Value::str("")])),
    gives("split", &[Text], Array, |arena, a| match a[0].text() {
        "" => Ok(arena.array(a)),
        text => Ok(arena.collect(text.split_whitespace().map(Value::str))),
    }),
    gives("split", &[Text, Text], Array, split),
    gives("split", &[Text, Char], Array, split),
    gives("split", &[Text, Text, Int], Array, |arena, a| split_limited(arena, a, false)),
    gives("split", &[Text, Char, Int], Array, |arena, a| split_limited(arena, a, false)),
    gives("split_rev", &[Text, Text], Array, |arena, a| split_limited(arena, a, true)),
    gives("split_rev", &[Text, Char], Array, |arena, a| split_limited(arena, a, true)),
    gives("split_rev", &[Text, Text, Int], Array, |arena, a| split_limited(arena, a, true)),
    gives("split_rev", &[Text, Char, Int], Array, |arena, a| split_limited(arena, a, true)),
    gives("min", &[Text, Text], Text, |_, a| Ok(Value::str(a[0].text().min(a[1].text())))),
    gives("max", &[Text, Text], Text, |_, a| Ok(Value::str(a[0].text().max(a[1].text())))),
    gives("to_string", &[Char], Text, |arena, a| Ok(Value::str(piece(arena, a[0])))),
    gives("to_string", &[Any], Text, |arena, a| joined(arena, &a[..1], "")),
    gives("to_debug", &[Any], Text, |arena, a| match a[0].as_str() {
        Some(text) => checked(arena, &format!("{text:?}")),
        None if a[0].is_unit() || a[0].as_number().is_some() => checked(arena, &format!("{:?}", a[0])),
        None => joined(arena, &a[..1], ""),
    }),
    gives("type_of", &[Any], Text, |_, a| Ok(Value::str(a[0].type_name()))),
    gives("parse_json", &[Text], Any, |arena, a| {
        arena
            .parse_json(a[0].text())
            .map_err(|error| ScriptError::new(format!("{} is not JSON: {error}", a[0].brief())))
    }),
    gives("to_json", &[Any], Text, to_json),
];

fn joined<'a>(arena: &'a Arena, values: &[Value], separator: &str) -> Outcome<'a> {
    Ok(arena.joined(values, separator).ok_or(ValueError::TooLong)?)
}

fn checked<'a>(arena: &'a Arena, text: &str) -> Outcome<'a> {
    check_len(text.len()).map(|()| arena.str(text))
}

/// A letter in its other case, unless that takes several.
fn one_letter<'a>(old: Value<'a>, mut new: impl Iterator<Item = char>) -> Value<'a> {
    new.next().filter(|_| new.next().is_none()).map_or(old, Value::char)
}

/// An argument that is text or a char.
#[inline(always)]
fn piece<'a>(arena: &'a Arena, value: Value<'a>) -> &'a str {
    value.as_str().unwrap_or_else(|| spelled(arena, value.letter()))
}

fn spelled(arena: &Arena, letter: char) -> &str {
    const PRINTABLE: &str =
        r##" !"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\]^_`abcdefghijklmnopqrstuvwxyz{|}~"##;
    let known = (letter as usize).checked_sub(' ' as usize).and_then(|at| PRINTABLE.get(at..at + 1));
    known.unwrap_or_else(|| arena.str(letter.encode_utf8(&mut [0; 4])).text())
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
#[inline(always)]
fn part<'t>(arena: &Arena, text: &'t str, start: i64, len: i64) -> &'t str {
    let len = len.max(0) as usize;
    let Ok(start) = usize::try_from(start) else {
        let from = text.char_indices().nth_back((start.unsigned_abs() - 1) as usize).map_or(0, |(at, _)| at);
        return &text[from..][..arena.char_offset(&text[from..], len)];
    };
    let end = start.saturating_add(len).min(text.len());
    if end <= 32 && text.as_bytes()[..end].iter().all(u8::is_ascii) {
        return &text[start.min(end)..end];
    }
    &text[arena.char_offset(text, start)..arena.char_offset(text, start.saturating_add(len))]
}

fn sub_string<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::str(part(arena, a[0].text(), a[1].whole(), a.get(2).map_or(i64::MAX, |len| len.whole()))))
}

fn chars<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let text = if a.len() > 1 { sub_string(arena, a)? } else { a[0] }.text();
    let letters = arena.filled(arena.char_count(text), Value::UNIT);
    letters.iter_mut().zip(text.chars()).for_each(|(slot, c)| *slot = Value::char(c));
    Ok(Value::array(letters))
}

fn index_of<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let (text, wanted) = (a[0].text(), piece(arena, a[1]));
    let rest = a.get(2).map_or(text, |start| part(arena, text, start.whole(), i64::MAX));
    let found = match wanted.as_bytes() {
        [] => Some(0).filter(|_| !rest.is_empty()),
        [byte] => memchr::memchr(*byte, rest.as_bytes()),
        bytes => memchr::memmem::find(rest.as_bytes(), bytes),
    };
    found.map_or(Ok(Value::int(-1)), |at| count(arena.char_count(&text[..text.len() - rest.len() + at])))
}

fn replace<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let (text, from, to) = (a[0].text(), piece(arena, a[1]), piece(arena, a[2]));
    if text.is_empty() || !text.contains(from) {
        return Ok(a[0]);
    }
    let pieces = if from.is_empty() { arena.collect(text.split("").map(Value::str)) } else { arena.split(text, from) };
    joined(arena, pieces.items(), to)
}

fn pad<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let (text, filler) = (a[0].text(), piece(arena, a[2]));
    let missing = (a[1].whole().max(0) as usize).saturating_sub(arena.char_count(text));
    let Some(whole) = missing.checked_div(filler.chars().count()) else { return Ok(a[0]) };
    let last = part(arena, filler, 0, (missing % filler.chars().count()) as i64);
    let len = whole.saturating_mul(filler.len()).saturating_add(text.len() + last.len());
    check_len(len)?;
    let padded = arena.filled(len, 0_u8);
    padded[..text.len()].copy_from_slice(text.as_bytes());
    for piece in padded[text.len()..].chunks_mut(filler.len()) {
        advance(piece.len());
        piece.copy_from_slice(&filler.as_bytes()[..piece.len()]);
    }
    Ok(Value::str(str::from_utf8(padded).unwrap_or(text)))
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

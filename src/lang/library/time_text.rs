//! Times from text and to text, and the names of zones.

use jiff::civil;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::lang::ScriptError;
use crate::value::{Timestamp, Value};

/// Why text is no time, and what would help.
struct Unreadable(String, Option<&'static str>);

impl From<jiff::Error> for Unreadable {
    fn from(error: jiff::Error) -> Self {
        Self(error.to_string(), None)
    }
}

/// `Z`, `UTC` or `GMT`, an offset such as `+2`, `-0530` or `+05:30`, or one after the other. East is positive.
fn offset(name: &str) -> Option<Offset> {
    let upper = name.to_ascii_uppercase();
    let rest =
        ["UTC", "GMT", "UT", "Z"].iter().find_map(|word| upper.strip_prefix(word)).unwrap_or(&upper).trim_start();
    let Some(digits) = rest.strip_prefix(['+', '-']) else {
        return (rest.is_empty() && !name.is_empty()).then_some(Offset::UTC);
    };
    let parts: Vec<&str> = match digits.len() {
        _ if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') => return None,
        _ if digits.contains(':') => digits.split(':').collect(),
        1 | 2 => vec![digits],
        len @ (3 | 4) => vec![&digits[..len - 2], &digits[len - 2..]],
        6 => vec![&digits[..2], &digits[2..4], &digits[4..]],
        _ => return None,
    };
    let seconds = |(part, unit): (&&str, i32)| Some(i32::from(part.parse::<u8>().ok().filter(|n| *n < 60)?) * unit);
    let total = parts.iter().zip([3600, 60, 1]).map(seconds).sum::<Option<i32>>().filter(|_| parts.len() <= 3)?;
    Offset::from_seconds(if rest.starts_with('-') { -total } else { total }).ok()
}

pub fn zone(name: &str) -> Result<TimeZone, ScriptError> {
    // POSIX would read `XYZ+2` as two hours west. Its full rules, with commas, are surely meant so.
    let known =
        || if name.contains(',') { DateTimeParser::new().parse_time_zone(name) } else { TimeZone::get(name) }.ok();
    offset(name.trim()).map(TimeZone::fixed).or_else(known).ok_or_else(|| {
        ScriptError::new(format!("there is no time zone {name:?}"))
            .help("give a name such as \"Europe/Paris\", or an offset such as \"+02:00\"")
    })
}

/// When clocks in `zone` show `time`. Of a time that they skip or repeat, it takes the offset before the change.
fn in_zone(time: civil::DateTime, zone: Option<&TimeZone>) -> Result<Timestamp, Unreadable> {
    let offset = zone.map_or(Offset::UTC, |zone| match zone.to_ambiguous_timestamp(time).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
    });
    Timestamp::from_civil(time, offset.seconds())
        .ok_or_else(|| Unreadable("times go from the year 1 to 9999".to_owned(), None))
}

fn read_iso(text: &str, zone: Option<TimeZone>) -> Result<Timestamp, Unreadable> {
    let pieces = Pieces::parse(text)?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
    match pieces.to_numeric_offset() {
        Some(Offset::UTC) => in_zone(time, None),
        Some(offset) => in_zone(time, Some(&TimeZone::fixed(offset))),
        None => in_zone(time, pieces.to_time_zone()?.or(zone).as_ref()),
    }
}

/// ISO 8601, in UTC unless it says otherwise.
pub fn parse_iso(text: &str) -> Option<Timestamp> {
    read_iso(text, None).ok()
}

/// The span of the first field of `format` that ends in one of `letters`, and where it starts in `text`.
fn locate(format: &str, letters: &[char], text: &str) -> Result<Option<(std::ops::Range<usize>, usize)>, Unreadable> {
    let mut from = 0;
    while let Some(start) = format[from..].find('%').map(|at| from + at) {
        let Some(len) = format[start + 1..].find(|c: char| c.is_ascii_alphabetic() || c == '%') else { break };
        from = start + len + 2;
        if format[..from].ends_with(letters) {
            let before = format[..start].trim_end();
            let taken = if before.is_empty() { 0 } else { BrokenDownTime::parse_prefix(before, text)?.1 };
            return Ok(Some((start..from, text.len() - text.get(taken..).unwrap_or_default().trim_start().len())));
        }
    }
    Ok(None)
}

fn read_with(format: &str, text: &str, mut zone: Option<TimeZone>) -> Result<Timestamp, Unreadable> {
    let parts = BrokenDownTime::parse(format, text);
    // People write zones in more ways than `%z` has, so one that it refuses is taken out and read here.
    if parts.is_err()
        && let Some((field, start)) = locate(format, &['z', 'Z'], text)?
    {
        let len = text[start..]
            .find(|c: char| !c.is_ascii_alphanumeric() && !"+-:/_".contains(c))
            .unwrap_or(text.len() - start);
        let name = &text[start..start + len];
        let found =
            offset(name).map(TimeZone::fixed).or_else(|| name.contains('/').then(|| TimeZone::get(name).ok())?);
        let help = "abbreviations such as CST mean several zones; spell it out in the format, and give `to_timestamp` the zone";
        zone = Some(found.ok_or_else(|| {
            Unreadable(format!("{name:?} is no offset, and no name such as Europe/Paris"), Some(help))
        })?);
        return read_with(
            &format!("{} {}", &format[..field.start], &format[field.end..]),
            &format!("{} {}", &text[..start], &text[start + len..]),
            zone,
        );
    }
    let parts = parts?;
    if parts.year().is_some_and(|year| year < 1000)
        && let Some((_, start)) = locate(format, &['Y', 'F'], text)?
        && text[start..].bytes().take_while(u8::is_ascii_digit).count() < 4
    {
        return Err(Unreadable(
            "%Y is a year of four digits".to_owned(),
            Some("%y is a year of two, from 1969 to 2068"),
        ));
    }
    match (parts.timestamp(), parts.offset(), parts.iana_time_zone()) {
        (Some(_), ..) => in_zone(Offset::UTC.to_datetime(parts.to_timestamp()?), None),
        (_, Some(offset), _) => in_zone(parts.to_datetime()?, Some(&TimeZone::fixed(offset))),
        (.., Some(name)) => in_zone(parts.to_datetime()?, Some(&TimeZone::get(name)?)),
        _ => in_zone(parts.to_datetime()?, zone.as_ref()),
    }
}

/// Java's `yyyy-MM-dd` would otherwise be printed as it stands.
fn check_format(format: &str) -> Result<&str, ScriptError> {
    if format.contains('%') {
        return Ok(format);
    }
    Err(ScriptError::new(format!("the time format {format:?} has no % field"))
        .help("formats are strftime's: \"%Y-%m-%d %H:%M:%S\""))
}

/// `zone` is for text that names none.
pub fn parse(
    function: &str,
    text: &str,
    format: Option<&str>,
    zone: Option<TimeZone>,
) -> Result<Timestamp, ScriptError> {
    let parsed = match format {
        Some(format) => read_with(check_format(format)?, text.trim(), zone),
        None => read_iso(text.trim(), zone),
    };
    parsed.map_err(|Unreadable(reason, help)| {
        let mut error = ScriptError::new(format!("{function} cannot read {}: {reason}", Value::str(text).brief()));
        let give_one = || format!("without a format it reads ISO 8601; give one, as in `{function}(s, \"%d/%m/%Y\")`");
        error.help = help.map(str::to_owned).or_else(|| format.is_none().then(give_one));
        error
    })
}

pub fn format(time: Timestamp, format: &str, zone: Option<TimeZone>) -> Result<String, ScriptError> {
    let (format, zone) = (check_format(format)?, zone.unwrap_or(TimeZone::UTC));
    let fail = |reason: jiff::Error| ScriptError::new(format!("format_time cannot write {time}: {reason}"));
    let parts = match jiff::Timestamp::new(time.seconds(), time.nanos() as i32) {
        Ok(instant) => BrokenDownTime::from(&instant.to_zoned_datetime(zone)),
        // The library's instants end a day before its calendar does.
        Err(_) => {
            let offset = zone.to_offset(jiff::Timestamp::MAX);
            let mut parts =
                BrokenDownTime::from(time.civil().checked_add(offset.duration_since(Offset::UTC)).map_err(fail)?);
            parts.set_offset(Some(offset));
            parts
        }
    };
    let mut text = String::with_capacity(2 * format.len() + 16);
    parts.format(format, &mut text).map(|()| text).map_err(fail)
}

//! Times, as ints that count seconds since 1970.

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};

use super::Type::{Float, Int, Text};
use super::{Argument, Native, Outcome, added};
use crate::lang::ScriptError;
use crate::value::{Arena, Value, exact_int};

const ISO_8601: &str = "%Y-%m-%dT%H:%M:%SZ";

pub const ALL: &[Native] = &[
    added("now", &[], Int, |_, _| Ok(Value::int(Timestamp::now().as_second()))),
    added("parse_time", &[Text], Int, parse),
    added("parse_time", &[Text, Text], Int, parse),
    added("format_time", &[Int], Text, format),
    added("format_time", &[Int, Text], Text, format),
    added("format_time", &[Int, Text, Text], Text, format),
    added("format_time", &[Float], Text, format),
    added("format_time", &[Float, Text], Text, format),
    added("format_time", &[Float, Text, Text], Text, format),
];

fn parse_iso(text: &str) -> Result<Timestamp, jiff::Error> {
    let pieces = Pieces::parse(text)?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
    match (pieces.to_numeric_offset(), pieces.to_time_zone()?) {
        (None, Some(zone)) => zone.to_timestamp(time),
        (offset, _) => offset.unwrap_or(Offset::UTC).to_timestamp(time),
    }
}

fn parse_with(format: &str, text: &str) -> Result<Timestamp, jiff::Error> {
    let parts = strtime::parse(format, text)?;
    if parts.offset().is_some() || parts.timestamp().is_some() {
        parts.to_timestamp()
    } else if parts.iana_time_zone().is_some() {
        Ok(parts.to_zoned_datetime()?.timestamp())
    } else {
        Offset::UTC.to_timestamp(parts.to_datetime()?)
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

fn parse<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let text = a[0].text().trim();
    let parsed = match a.get(1) {
        Some(format) => parse_with(check_format(format.text())?, text),
        None => parse_iso(text),
    };
    // Rounds down, also before 1970.
    parsed.map(|time| Value::int(time.as_second() - i64::from(time.subsec_nanosecond() < 0))).map_err(|reason| {
        let error = ScriptError::new(format!("parse_time cannot read {}: {reason}", a[0].brief()));
        if a.len() > 1 {
            error
        } else {
            error.help("without a format it reads ISO 8601; give one, as in `parse_time(s, \"%d/%m/%Y\")`")
        }
    })
}

fn format<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let seconds = a[0].as_int().or_else(|| exact_int(a[0].number().floor())).unwrap_or(i64::MAX);
    let fail = |reason: jiff::Error| ScriptError::new(format!("format_time cannot write {}: {reason}", a[0]));
    let time = Timestamp::from_second(seconds)
        .map_err(|reason| fail(reason).help("times are in seconds, not milliseconds"))?;
    let zone =
        a.get(2).map_or(Ok(TimeZone::UTC), |name| DateTimeParser::new().parse_time_zone(name.text())).map_err(fail)?;
    let format = a.get(1).map_or(Ok(ISO_8601), |format| check_format(format.text()))?;
    Ok(arena.str(&BrokenDownTime::from(&time.to_zoned_datetime(zone)).to_string(format).map_err(fail)?))
}

//! Functions and arithmetic on dates and timestamps.

use super::Type::{Any, Date as Day, Int, Text, Timestamp as Time};
use super::time_text::{format, parse, zone};
use super::{Argument, Native, Outcome, gives};
use crate::lang::syntax::tree::BinaryOp;
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{Arena, Date, Timestamp, Value, View};

const NANOS: i128 = 1_000_000_000;

/// A field of a timestamp in UTC, and the same of a date's midnight.
macro_rules! with_fields {
    ([$($name:literal $get:expr),*] $($rest:expr,)*) => {
        &[$(
            gives($name, &[Time], Int, |_, a| field(a[0], $get)).property(),
            gives($name, &[Day], Int, |_, a| field(a[0], $get)).property(),
        )* $($rest),*]
    };
}

pub const ALL: &[Native] = with_fields![
    [
        "year" |time| time.civil().year().into(),
        "month" |time| time.civil().month().into(),
        "day" |time| time.civil().day().into(),
        "hour" |time| time.seconds().rem_euclid(86_400) / 3600,
        "minute" |time| time.seconds().rem_euclid(3600) / 60,
        "second" |time| time.seconds().rem_euclid(60),
        "nanosecond" |time| time.nanos().into(),
        // 1970 began on a Thursday.
        "weekday" |time| (time.date().days() + 3).rem_euclid(7),
        "seconds" Timestamp::seconds
    ]
    gives("now", &[], Int, |_, _| Ok(Value::int(jiff::Timestamp::now().as_second()))),
    gives("to_timestamp", &[Any], Time, |_, a| instant("to_timestamp", a).map(Value::timestamp)),
    gives("to_timestamp", &[Any, Any], Time, |_, a| instant("to_timestamp", a).map(Value::timestamp)),
    gives("to_timestamp", &[Any, Any, Text], Time, |_, a| instant("to_timestamp", a).map(Value::timestamp)),
    gives("to_date", &[Any], Day, |_, a| instant("to_date", a).map(|time| Value::date(time.date()))),
    gives("to_date", &[Any, Any], Day, |_, a| instant("to_date", a).map(|time| Value::date(time.date()))),
    gives("parse_time", &[Text], Int, parse_time),
    gives("parse_time", &[Text, Text], Int, parse_time),
    gives("format_time", &[Any], Text, format_time),
    gives("format_time", &[Any, Text], Text, format_time),
    gives("format_time", &[Any, Text, Text], Text, format_time),
    gives("min", &[Time, Time], Time, |_, a| Ok(a[usize::from(a[1].as_instant() < a[0].as_instant())])),
    gives("min", &[Day, Day], Day, |_, a| Ok(a[usize::from(a[1].as_instant() < a[0].as_instant())])),
    gives("max", &[Time, Time], Time, |_, a| Ok(a[usize::from(a[1].as_instant() > a[0].as_instant())])),
    gives("max", &[Day, Day], Day, |_, a| Ok(a[usize::from(a[1].as_instant() > a[0].as_instant())])),
];

#[inline]
fn field<'a>(time: Value, get: fn(Timestamp) -> i64) -> Outcome<'a> {
    Ok(Value::int(time.as_instant().map_or(0, get)))
}

/// A number of seconds as nanoseconds. A float gets the fewest decimals that give it back: 0.1 means a tenth.
fn nanos_in(seconds: Value) -> Option<i128> {
    if let Some(whole) = seconds.as_int() {
        return Some(i128::from(whole) * NANOS);
    }
    let x = seconds.as_number().filter(|x| x.abs() < 1e18)?;
    let rounded = |scale: f64| ((x - x.trunc()) * scale).round();
    let scale = [1e3, 1e6].into_iter().find(|scale| x.trunc() + rounded(*scale) / scale == x).unwrap_or(1e9);
    Some(x.trunc() as i128 * NANOS + rounded(scale) as i128 * (NANOS / scale as i128))
}

/// What a value, a format and a zone stand for.
fn instant(function: &str, a: &[Value]) -> Result<Timestamp, ScriptError> {
    let refuse = |why: &str| ScriptError::new(format!("{function} cannot read {}: {why}", a[0].described()));
    let format = a.get(1).filter(|format| !format.is_unit()).map(|format| {
        format.as_str().ok_or_else(|| {
            ScriptError::new(format!("{function} needs text or () for its format, not {}", format.described()))
        })
    });
    let (format, zone) = (format.transpose()?, a.get(2).map(|name| zone(name.text())).transpose()?);
    match (a[0].view(), format) {
        (View::Str(text), _) => parse(function, text, format, zone),
        (View::Int(digits), Some(_)) => parse(function, &digits.to_string(), format, zone),
        (View::Timestamp(time), _) => Ok(time),
        (View::Date(date), _) => parse(function, &date.to_string(), None, zone),
        (View::Int(_) | View::Float(_), None) => nanos_in(a[0]).and_then(Timestamp::from_nanos).ok_or_else(|| {
            refuse("times go from the year 1 to 9999")
                .help("a number counts seconds since 1970; divide milliseconds by 1000.0")
        }),
        (View::Unit, _) => Err(refuse("it is missing").about_a_missing_value()),
        _ => Err(refuse("it takes text, seconds since 1970, a date or a timestamp")),
    }
}

fn parse_time<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let time = instant("parse_time", a)?;
    if time.nanos() == 0 {
        return Ok(Value::int(time.seconds()));
    }
    Err(ScriptError::new(format!("parse_time gives whole seconds, and would drop the fraction of {}", a[0].brief()))
        .help("`to_timestamp` keeps it, and `to_timestamp(text).seconds` drops it on purpose"))
}

fn format_time<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let refuse = || ScriptError::new(format!("format_time cannot write {}", a[0].described()));
    let time = match a[0].as_instant() {
        Some(time) => time,
        None if a[0].as_number().is_none() => {
            return Err(refuse().help("it takes a timestamp, a date, or seconds since 1970"));
        }
        None => nanos_in(a[0])
            .and_then(Timestamp::from_nanos)
            .ok_or_else(|| refuse().help("times are in seconds, not milliseconds"))?,
    };
    let is_date = matches!(a[0].view(), View::Date(_));
    let Some(pattern) = a.get(1) else {
        return Ok(arena.str(&if is_date { a[0].to_string() } else { time.to_string() }));
    };
    // A date is the same day in every zone.
    let zone = a.get(2).map(|name| zone(name.text())).transpose()?.filter(|_| !is_date);
    format(time, pattern.text(), zone).map(|text| arena.str(&text))
}

/// `None` unless the operator takes these operands, of which one is a date or a timestamp.
pub fn time_arithmetic<'a>(op: BinaryOp, left: Value, right: Value) -> Option<Outcome<'a>> {
    let sign = match op {
        BinaryOp::Add if left.as_number().is_some() && right.as_instant().is_some() => {
            return time_arithmetic(op, right, left);
        }
        BinaryOp::Add => 1,
        BinaryOp::Subtract => -1,
        _ => return None,
    };
    let start = left.as_instant()?;
    let result = match (left.view(), right.view()) {
        (View::Date(a), View::Date(b)) if sign < 0 => Some(Value::int(a.days() - b.days())),
        (View::Date(date), View::Int(days)) => {
            date.days().checked_add(days.saturating_mul(sign)).and_then(Date::from_days).map(Value::date)
        }
        (View::Timestamp(_), View::Int(_) | View::Float(_)) => nanos_in(right)
            .and_then(|nanos| Timestamp::from_nanos(start.total_nanos() + nanos * i128::from(sign)))
            .map(Value::timestamp),
        _ if sign < 0 => {
            Some(Value::float((start.total_nanos() - right.as_instant()?.total_nanos()) as f64 / NANOS as f64))
        }
        _ => return None,
    };
    let outside = || format!("{left} {} {right} is outside the years 1 to 9999", op.symbol());
    Some(result.ok_or_else(|| ScriptError::of(ErrorKind::Arithmetic, outside())))
}

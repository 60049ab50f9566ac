//! Dates and timestamps, in the years 1 to 9999 of UTC.

use std::fmt;

use jiff::{SignedDuration, civil};

const DAY: i64 = 86_400;
const NANOS: i64 = 1_000_000_000;
const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
/// From 0001-01-01 to 9999-12-31.
const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

/// A day, as the number of days since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub(super) i64);

/// An instant, as seconds since 1970 and the nanoseconds after them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    pub(super) seconds: i64,
    pub(super) nanos: u32,
}

impl Date {
    /// `None` outside the years 1 to 9999, as with every constructor here.
    pub fn from_days(days: i64) -> Option<Self> {
        DAYS.contains(&days).then_some(Self(days))
    }

    pub fn from_civil(date: civil::Date) -> Option<Self> {
        Timestamp::from_civil(date.into(), 0).map(Timestamp::date)
    }

    pub const fn days(self) -> i64 {
        self.0
    }

    /// Midnight in UTC.
    pub fn start(self) -> Timestamp {
        Timestamp { seconds: self.0 * DAY, nanos: 0 }
    }
}

impl Timestamp {
    pub fn new(seconds: i64, nanos: u32) -> Option<Self> {
        (DAYS.contains(&seconds.div_euclid(DAY)) && i64::from(nanos) < NANOS).then_some(Self { seconds, nanos })
    }

    pub fn from_nanos(nanos: i128) -> Option<Self> {
        Self::new(nanos.div_euclid(NANOS.into()).try_into().ok()?, nanos.rem_euclid(NANOS.into()) as u32)
    }

    /// The instant at which clocks that are `offset` seconds ahead of UTC show `time`.
    pub fn from_civil(time: civil::DateTime, offset: i32) -> Option<Self> {
        let since = EPOCH.duration_until(time);
        let seconds = since.as_secs() - i64::from(since.subsec_nanos() < 0);
        Self::new(seconds - i64::from(offset), time.subsec_nanosecond() as u32)
    }

    pub const fn seconds(self) -> i64 {
        self.seconds
    }

    pub const fn nanos(self) -> u32 {
        self.nanos
    }

    pub fn millis(self) -> i64 {
        self.seconds * 1000 + i64::from(self.nanos / 1_000_000)
    }

    /// Nanoseconds since 1970.
    pub fn total_nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS) + i128::from(self.nanos)
    }

    /// Its day in UTC.
    pub fn date(self) -> Date {
        Date(self.seconds.div_euclid(DAY))
    }

    /// What clocks show in UTC.
    pub fn civil(self) -> civil::DateTime {
        EPOCH.saturating_add(SignedDuration::new(self.seconds, self.nanos as i32))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.start().civil().date())
    }
}

/// ISO 8601 in UTC, with 0, 3, 6 or 9 decimals.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = [0, 3, 6].into_iter().find(|kept| self.nanos.is_multiple_of(10_u32.pow(9 - kept))).unwrap_or(9);
        write!(f, "{:.*}Z", decimals as usize, self.civil())
    }
}

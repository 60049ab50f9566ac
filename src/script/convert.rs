//! The results of the API as a script's values.

use super::types::{LocalIterator, SparkConf};
use crate::api::Stats;
use crate::lang::{Accumulator, Broadcast, ScriptError};
use crate::rdd::{Dependency, Partitioner, Rdd, StorageLevel};
use crate::value::{Arena, Owned, Value};

/// A result that is about to join the script's values.
pub(super) type Answer = Box<dyn for<'a> FnOnce(&'a Arena) -> Value<'a>>;
pub(super) type Given = Result<Answer, ScriptError>;

pub(super) trait IntoValue {
    fn into_value(self, arena: &Arena) -> Value<'_>;
}

pub(super) fn give(result: impl IntoValue + 'static) -> Given {
    Ok(Box::new(|arena| result.into_value(arena)))
}

/// The items of some arrays as one.
pub(super) fn concatenated(arrays: Vec<Owned>) -> Given {
    Ok(Box::new(|arena| arena.adopt_items(arrays)))
}

/// The pairs in some arrays as a dictionary.
pub(super) fn dictionary(arrays: Vec<Owned>) -> Given {
    Ok(Box::new(|arena| {
        let pairs = arena.adopt_items(arrays).as_array().unwrap_or_default();
        arena.dict(&pairs.iter().filter_map(|pair| pair.as_pair()).collect::<Vec<_>>())
    }))
}

macro_rules! into_value {
    ($($($type:ty),+ => |$this:pat_param, $arena:pat_param| $body:expr;)+) => {$($(
        impl IntoValue for $type {
            fn into_value(self, $arena: &Arena) -> Value<'_> {
                let $this = self;
                $body
            }
        }
    )+)+};
}

into_value! {
    () => |(), _| Value::UNIT;
    bool => |yes, _| Value::bool(yes);
    i64 => |n, _| Value::int(n);
    usize => |n, _| Value::int(n as i64);
    f64 => |x, _| Value::float(x);
    String => |text, arena| arena.str(&text);
    Owned => |value, arena| arena.adopt(value);
    Rdd, Partitioner, StorageLevel, SparkConf, LocalIterator, Accumulator => |handle, arena| arena.object(handle);
    Broadcast => |handle, arena| {
        arena.add_pressure(handle.value().bytes());
        arena.object(handle)
    };
    Dependency => |parent, arena| {
        let shuffle = parent.shuffle.map(|shuffle| shuffle.id);
        map(arena, [("rdd", arena.object(parent.rdd)), ("shuffleId", shuffle.into_value(arena))])
    };
    // A plain map, so that closures can capture it.
    Stats => |stats, arena| {
        let floats = STATISTICS.iter().map(|(name, get)| (*name, Value::float(get(stats))));
        map(arena, [("count", Value::int(stats.count))].into_iter().chain(floats))
    };
}

/// `()` for `None`.
impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self, arena: &Arena) -> Value<'_> {
        self.map_or(Value::UNIT, |value| value.into_value(arena))
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self, arena: &Arena) -> Value<'_> {
        arena.collect(self.into_iter().map(|item| item.into_value(arena)))
    }
}

impl<A: IntoValue, B: IntoValue> IntoValue for (A, B) {
    fn into_value(self, arena: &Arena) -> Value<'_> {
        arena.pair(self.0.into_value(arena), self.1.into_value(arena))
    }
}

pub(super) fn map<'a>(arena: &'a Arena, fields: impl IntoIterator<Item = (&'static str, Value<'a>)>) -> Value<'a> {
    arena.map(&fields.into_iter().map(|(name, value)| (Value::str(name), value)).collect::<Vec<_>>())
}

type Statistic = fn(Stats) -> f64;

/// The floats of `stats()`, by Spark's names.
pub(super) const STATISTICS: [(&str, Statistic); 10] = [
    ("mean", |stats| stats.mean),
    ("stdev", |stats| stats.variance().sqrt()),
    ("min", |stats| stats.min),
    ("max", |stats| stats.max),
    ("sum", |stats| stats.mean * stats.count as f64),
    ("variance", Stats::variance),
    ("sampleStdev", |stats| stats.sample_variance().sqrt()),
    ("sampleVariance", Stats::sample_variance),
    ("popStdev", |stats| stats.variance().sqrt()),
    ("popVariance", Stats::variance),
];

//! The results of the API as Rhai values.

use std::sync::Arc;

use rhai::{Array, Dynamic, Map};

use crate::api::{Entries, Stats};
use crate::lang::ScriptError;
use crate::rdd::Dependency;
use crate::scheduler::{JobRecord, StageRecord};
use crate::storage::within_budget;
use crate::value::{Dict, Owned};

pub(super) type Given = Result<Dynamic, ScriptError>;

/// A value that Rhai takes as it is.
pub(super) fn give<T: Clone + Send + Sync + 'static>(value: T) -> Given {
    Ok(Dynamic::from(value))
}

pub(super) fn int(n: usize) -> Dynamic {
    Dynamic::from_int(n as i64)
}

/// `()` for `None`.
pub(super) fn maybe<T: Clone + Send + Sync + 'static>(value: Option<T>) -> Dynamic {
    value.map_or(Dynamic::UNIT, Dynamic::from)
}

pub(super) fn array<T: Clone + Send + Sync + 'static>(items: impl IntoIterator<Item = T>) -> Dynamic {
    Dynamic::from_array(items.into_iter().map(Dynamic::from).collect())
}

pub(super) fn record(value: Owned) -> Given {
    Ok(value.get().to_dynamic()?)
}

pub(super) fn records(values: Vec<Owned>) -> Given {
    values.into_iter().map(record).collect::<Result<_, _>>().map(Dynamic::from_array)
}

/// The items of some arrays as one. Each is freed once it is converted.
pub(super) fn concatenated(arrays: Vec<Owned>) -> Result<Array, ScriptError> {
    let len: usize = arrays.iter().map(|array| array.items().len()).sum();
    let mut all = within_budget(len * size_of::<Dynamic>(), || Array::with_capacity(len));
    for array in arrays {
        for item in array.items() {
            all.push(item.to_dynamic()?);
        }
    }
    Ok(all)
}

pub(super) fn dictionary(entries: Entries) -> Given {
    let entries = entries.into_iter().map(|(key, value)| Ok((key, record(value)?)));
    give(Dict(Arc::new(entries.collect::<Result<_, ScriptError>>()?)))
}

fn object<const N: usize>(fields: [(&str, Dynamic); N]) -> Dynamic {
    Dynamic::from_map(fields.into_iter().map(|(name, value)| (name.into(), value)).collect::<Map>())
}

type Statistic = fn(Stats) -> f64;

/// The floats of `stats()`, by Spark's names.
pub(super) const STATISTICS: [(&str, Statistic); 10] = [
    ("mean", |stats| stats.mean),
    ("sum", |stats| stats.mean * stats.count as f64),
    ("min", |stats| stats.min),
    ("max", |stats| stats.max),
    ("variance", Stats::variance),
    ("popVariance", Stats::variance),
    ("sampleVariance", Stats::sample_variance),
    ("stdev", |stats| stats.variance().sqrt()),
    ("popStdev", |stats| stats.variance().sqrt()),
    ("sampleStdev", |stats| stats.sample_variance().sqrt()),
];

/// A plain map, so that closures can capture it.
pub(super) fn statistics(stats: Stats) -> Dynamic {
    let floats = STATISTICS.iter().map(|(name, get)| ((*name).into(), get(stats).into()));
    Dynamic::from_map(floats.chain([("count".into(), stats.count.into())]).collect())
}

pub(super) fn dependency(parent: Dependency) -> Dynamic {
    object([("rdd", Dynamic::from(parent.rdd)), ("shuffleId", maybe(parent.shuffle.map(|shuffle| int(shuffle.id))))])
}

pub(super) fn job(job: &JobRecord) -> Dynamic {
    let stage = |stage: &StageRecord| {
        object([
            ("id", int(stage.info.id)),
            ("rdd", int(stage.info.rdd().id)),
            ("status", stage.status.name().into()),
            ("tasks", int(stage.launched)),
            ("shuffleRecords", Dynamic::from_int(stage.totals.shuffle_records as i64)),
        ])
    };
    object([("id", int(job.id)), ("status", job.status.name().into()), ("stages", array(job.stages.iter().map(stage)))])
}

//! Every method: its signatures, a sentence, an example and its body.

mod about;
mod actions;
mod context;
mod files;
mod helpers;
mod jobs;
mod numbers;
mod pairs;
mod transformations;

use super::args::{Args, number};
use super::{Kind, Method};
use crate::lang::ScriptError;

pub const CONTEXT: &str = "SparkContext";
pub const RDD: &str = "RDD";
pub const PARTITIONER: &str = "Partitioner";
pub const LEVEL: &str = "StorageLevel";
pub const CONF: &str = "SparkConf";
pub const ITERATOR: &str = "Iterator";

/// A part of the reference.
pub struct Section {
    pub title: &'static str,
    pub methods: &'static [Method],
}

pub static SECTIONS: &[Section] = &[
    Section { title: "The context", methods: context::METHODS },
    Section { title: "Files", methods: files::METHODS },
    Section { title: "Jobs", methods: jobs::METHODS },
    Section { title: "Transformations", methods: transformations::METHODS },
    Section { title: "On pairs", methods: pairs::METHODS },
    Section { title: "Actions", methods: actions::METHODS },
    Section { title: "On numbers", methods: numbers::METHODS },
    Section { title: "About an RDD", methods: about::METHODS },
    Section { title: "Partitioners, storage levels, settings and iterators", methods: helpers::METHODS },
];

const fn on_sc(signatures: &'static [&'static str]) -> Method {
    Method::new(CONTEXT, Kind::Other, signatures)
}

const fn on_rdd(kind: Kind, signatures: &'static [&'static str]) -> Method {
    Method::new(RDD, kind, signatures)
}

/// The most times that a sample with replacement may repeat a record on average.
const MAX_REPEATS: f64 = 1e9;

/// The rates at which records can be sampled, and how to say so.
fn fractions(with_replacement: bool) -> (std::ops::RangeInclusive<f64>, String) {
    let most = if with_replacement { MAX_REPEATS } else { 1.0 };
    (0.0..=most, format!("from 0 to {most}"))
}

fn fraction(args: &Args, at: usize, with_replacement: bool) -> Result<f64, ScriptError> {
    let (range, words) = fractions(with_replacement);
    args.get(at, &format!("a number {words}"), |value| number(value).filter(|rate| range.contains(rate)))
}

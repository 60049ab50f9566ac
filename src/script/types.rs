//! The small types that only scripts need.

use std::sync::Arc;

use parking_lot::Mutex;
use rhai::{Dynamic, EvalAltResult};

use super::convert::concatenated;
use crate::api::{Call, SparkContext};
use crate::lang::{ScriptError, Site};
use crate::rdd::{Rdd, StorageLevel};

pub(super) const STORAGE_LEVELS: [(&str, StorageLevel); 6] = [
    ("NONE", StorageLevel::NONE),
    ("MEMORY_ONLY", StorageLevel::MEMORY_ONLY),
    ("MEMORY_ONLY_SER", StorageLevel { deserialized: false, ..StorageLevel::MEMORY_ONLY }),
    ("MEMORY_AND_DISK", StorageLevel::MEMORY_AND_DISK),
    ("MEMORY_AND_DISK_SER", StorageLevel { deserialized: false, ..StorageLevel::MEMORY_AND_DISK }),
    ("DISK_ONLY", StorageLevel { disk: true, ..StorageLevel::NONE }),
];

/// What `sc.getConf` gives.
#[derive(Clone)]
pub(super) struct SparkConf;

/// The records of an RDD, fetched a partition at a time. Clones share the position.
#[derive(Clone)]
pub(super) struct LocalIterator {
    sc: SparkContext,
    site: Site,
    rdd: Rdd,
    cursor: Arc<Mutex<Cursor>>,
}

struct Cursor {
    partitions: std::ops::Range<usize>,
    fetched: std::vec::IntoIter<Dynamic>,
}

impl LocalIterator {
    pub fn new(sc: SparkContext, site: Site, rdd: Rdd) -> Result<Self, ScriptError> {
        let cursor = Cursor { partitions: 0..rdd.partitions()?, fetched: Vec::new().into_iter() };
        Ok(Self { sc, site, rdd, cursor: Arc::new(Mutex::new(cursor)) })
    }

    /// Runs jobs until there is a record at hand or no partition left.
    pub fn has_next(&self, call: &Call) -> Result<bool, ScriptError> {
        let cursor = &mut *self.cursor.lock();
        while cursor.fetched.len() == 0 && !cursor.partitions.is_empty() {
            cursor.fetched = concatenated(call.collect_partition(&self.rdd, cursor.partitions.start)?)?.into_iter();
            cursor.partitions.start += 1;
        }
        Ok(cursor.fetched.len() > 0)
    }

    pub fn try_next(&self, call: &Call) -> Result<Option<Dynamic>, ScriptError> {
        self.has_next(call).map(|_| self.cursor.lock().fetched.next())
    }
}

impl Iterator for LocalIterator {
    type Item = Result<Dynamic, Box<EvalAltResult>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.try_next(&self.sc.call("toLocalIterator", self.site)).map_err(Into::into).transpose()
    }
}

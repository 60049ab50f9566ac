//! The handles that scripts hold, and the small types that only they need.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::table::{CONF, CONTEXT, ITERATOR, LEVEL, PARTITIONER, RDD};
use crate::api::{Call, SparkContext};
use crate::lang::{ScriptError, Site};
use crate::rdd::{Partitioner, Rdd, StorageLevel};
use crate::value::{Object, Owned};

pub(super) const STORAGE_LEVELS: [(&str, StorageLevel); 6] = [
    ("NONE", StorageLevel::NONE),
    ("MEMORY_ONLY", StorageLevel::MEMORY_ONLY),
    ("MEMORY_ONLY_SER", StorageLevel { deserialized: false, ..StorageLevel::MEMORY_ONLY }),
    ("MEMORY_AND_DISK", StorageLevel::MEMORY_AND_DISK),
    ("MEMORY_AND_DISK_SER", StorageLevel { deserialized: false, ..StorageLevel::MEMORY_AND_DISK }),
    ("DISK_ONLY", StorageLevel { disk: true, ..StorageLevel::NONE }),
];

/// Makes a type a handle, given its name, its text, and when two are equal.
macro_rules! handle {
    ($type:ty, $name:expr, $text:expr, $same:expr) => {
        impl Object for $type {
            fn type_name(&self) -> &'static str {
                $name
            }

            fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let text: fn(&Self) -> String = $text;
                f.write_str(&text(self))
            }

            fn equals(&self, other: &dyn Object) -> bool {
                let same: fn(&Self, &Self) -> bool = $same;
                other.downcast().is_some_and(|other| same(self, other))
            }
        }
    };
}

handle!(SparkContext, CONTEXT, describe_context, |a, b| a.app_id() == b.app_id());
handle!(Rdd, RDD, Rdd::to_string, |a, b| a.id() == b.id());
handle!(Partitioner, PARTITIONER, Partitioner::to_string, Partitioner::agrees_with);
handle!(StorageLevel, LEVEL, describe_level, StorageLevel::eq);
handle!(SparkConf, CONF, |_| CONF.to_owned(), |_, _| true);
handle!(LocalIterator, ITERATOR, |_| "<iterator>".to_owned(), |a, b| Arc::ptr_eq(&a.cursor, &b.cursor));

fn describe_context(sc: &SparkContext) -> String {
    format!("SparkContext(master = {}, app id = {})", sc.master(), sc.app_id())
}

fn describe_level(level: &StorageLevel) -> String {
    format!("StorageLevel.{}", STORAGE_LEVELS.iter().find(|(_, known)| known == level).map_or("", |(name, _)| name))
}

/// What `sc.getConf` gives.
pub(super) struct SparkConf;

/// The records of an RDD, fetched a partition at a time. Clones share the position.
#[derive(Clone)]
pub(super) struct LocalIterator {
    pub site: Site,
    rdd: Rdd,
    cursor: Arc<Mutex<Cursor>>,
}

struct Cursor {
    partitions: Range<usize>,
    /// An array, and the positions in it that are left.
    fetched: Owned,
    left: Range<usize>,
}

impl LocalIterator {
    pub fn new(site: Site, rdd: Rdd) -> Result<Self, ScriptError> {
        let cursor = Cursor { partitions: 0..rdd.partitions()?, fetched: Owned::UNIT, left: 0..0 };
        Ok(Self { site, rdd, cursor: Arc::new(Mutex::new(cursor)) })
    }

    /// Runs jobs until there is a record at hand or no partition left.
    pub fn has_next(&self, call: &Call) -> Result<bool, ScriptError> {
        let cursor = &mut *self.cursor.lock();
        while cursor.left.is_empty() && !cursor.partitions.is_empty() {
            // The old records go before the new ones come.
            cursor.fetched = Owned::UNIT;
            cursor.fetched = call.collect_partition(&self.rdd, cursor.partitions.start)?.pop().unwrap_or(Owned::UNIT);
            cursor.left = 0..cursor.fetched.items().len();
            cursor.partitions.start += 1;
        }
        Ok(!cursor.left.is_empty())
    }

    pub fn try_next(&self, call: &Call) -> Result<Option<Owned>, ScriptError> {
        self.has_next(call)?;
        let cursor = &mut *self.cursor.lock();
        Ok(cursor.left.next().map(|at| cursor.fetched.part(|array| array.as_array().unwrap_or_default()[at])))
    }
}

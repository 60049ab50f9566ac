//! `toDebugString`, laid out as Spark lays it out.

use super::{Rdd, RddId, StorageLevel};
use crate::lang::ScriptError;

/// A shared ancestor is printed once for each path to it, so the text can grow exponentially.
const MAX_LINES: usize = 10_000;
/// Each shuffle indents by one level.
const MAX_LEVELS: usize = 200;

/// How much of an RDD is cached.
#[derive(Clone, Copy, Default)]
pub struct CacheUse {
    pub partitions: usize,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

impl StorageLevel {
    pub const NONE: Self = Self { memory: false, disk: false, deserialized: false };
    pub const MEMORY_ONLY: Self = Self { memory: true, disk: false, deserialized: true };
    pub const MEMORY_AND_DISK: Self = Self { memory: true, disk: true, deserialized: true };

    /// Whether partitions are kept anywhere.
    pub fn keeps(self) -> bool {
        self.memory || self.disk
    }

    /// As in `Memory Deserialized 1x Replicated`.
    pub fn description(self) -> String {
        let disk = if self.disk { "Disk " } else { "" };
        let memory = if self.memory { "Memory " } else { "" };
        let form = if self.deserialized { "Deserialized" } else { "Serialized" };
        format!("{disk}{memory}{form} 1x Replicated")
    }
}

/// How an RDD hangs under its child.
enum Link {
    Top,
    Narrow,
    Wide { last: bool },
}

impl Rdd {
    /// The lineage as a tree that is indented at each shuffle.
    pub fn debug_string(&self, cache: impl Fn(RddId) -> CacheUse) -> Result<String, ScriptError> {
        // Spark shows the level of the RDD that was asked on every line.
        let level = if self.storage().keeps() { self.storage().description() } else { String::new() };
        let mut lines = Vec::new();
        let mut stack = vec![(self.clone(), String::new(), Link::Top, 0)];
        while let Some((rdd, prefix, link, depth)) = stack.pop() {
            if lines.len() >= MAX_LINES || depth > MAX_LEVELS {
                let limit =
                    if depth > MAX_LEVELS { format!("{MAX_LEVELS} levels") } else { format!("{MAX_LINES} lines") };
                lines.push(format!("... the lineage goes on; toDebugString stops after {limit}"));
                break;
            }
            let count = format!("({})", rdd.partitions()?);
            let left = (count.len() - 1) / 2;
            let rail = format!("{}|{}", " ".repeat(left), " ".repeat(count.len() - left));
            let (head, below) = match link {
                Link::Top => (format!("{count} "), rail),
                Link::Narrow => (prefix.clone(), prefix),
                Link::Wide { last } => {
                    let outer = prefix.trim_end().strip_suffix('|').unwrap_or(&prefix);
                    (format!("{outer}+-{count} "), format!("{outer}{}{rail}", if last { "  " } else { "| " }))
                }
            };
            lines.push(format!("{head}{rdd} [{level}]"));
            let cached = if rdd.storage().keeps() { cache(rdd.id()) } else { CacheUse::default() };
            if cached.partitions > 0 {
                let gap = if matches!(link, Link::Top) { " " } else { "" };
                let (memory, disk) = (size(cached.memory_bytes), size(cached.disk_bytes));
                let count = cached.partitions;
                lines
                    .push(format!("{below}{gap}    CachedPartitions: {count}; MemorySize: {memory}; DiskSize: {disk}"));
            }
            for (from_end, parent) in rdd.dependencies().into_iter().rev().enumerate() {
                let wide = parent.shuffle.is_some();
                let link = if wide { Link::Wide { last: from_end == 0 } } else { Link::Narrow };
                stack.push((parent.rdd, below.clone(), link, depth + usize::from(wide)));
            }
        }
        Ok(lines.join("\n"))
    }
}

fn size(bytes: u64) -> impl std::fmt::Display {
    bytesize::ByteSize(bytes).display().iec()
}

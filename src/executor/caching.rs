//! Reads a persisted RDD: from the cache, or by computing a partition and keeping it as its storage level says.

use super::pipeline::{Part, Task};
use super::stream::{Flow, Sink, Stop};
use crate::rdd::StorageLevel;
use crate::storage::{BlockWriter, Cached, Claim, Keep, Lease, Lookup, Memory};
use crate::value::{Rows, Value};

/// A partition on its way into the cache.
enum Filling {
    Rows(Rows, Lease),
    Blocks(BlockWriter),
}

impl Filling {
    fn new(level: StorageLevel, memory: &Memory) -> Self {
        match level {
            StorageLevel { memory: false, .. } => Self::Blocks(BlockWriter::new(Keep::OnDisk)),
            StorageLevel { deserialized: true, .. } => Self::Rows(Rows::new(), memory.cache_lease()),
            StorageLevel { disk: true, .. } => Self::Blocks(BlockWriter::new(Keep::Anywhere)),
            StorageLevel { disk: false, .. } => Self::Blocks(BlockWriter::new(Keep::InMemory)),
        }
    }

    /// Adds `batch`, and says whether the partition still has room to stay.
    fn add(&mut self, batch: &[Value], part: Part, memory: &Memory) -> Flow<bool> {
        let (rdd, disk) = (part.node.rdd, part.node.storage.disk);
        match self {
            Self::Rows(rows, lease) => {
                rows.extend(batch);
                let fits = memory.grow_cache(rdd, lease, rows.bytes())?;
                if !fits && disk {
                    *self = Self::Blocks(memory.spill_rows(rows)?);
                }
                Ok(fits || disk)
            }
            Self::Blocks(writer) => {
                batch.iter().try_for_each(|record| writer.push(memory, *record))?;
                Ok(disk || memory.grow_cache(rdd, &mut memory.cache_lease(), 0)?)
            }
        }
    }

    fn finish(self, level: StorageLevel, memory: &Memory) -> Flow<Cached> {
        Ok(match self {
            Self::Rows(rows, lease) => Cached::Rows(rows, lease),
            Self::Blocks(writer) => {
                let blocks = writer.finish(memory)?;
                if level.memory && level.deserialized {
                    memory.count_as_spilled(&blocks);
                }
                Cached::Blocks(blocks)
            }
        })
    }
}

impl<'t> Task<'t> {
    pub fn read_persisted(&self, part: Part<'t>, out: &mut Sink) -> Flow {
        let (cache, rdd) = (self.memory.store().cache(), part.node.rdd);
        let records = match cache.lookup(rdd, part.index) {
            Lookup::Hit(records) => {
                self.metrics.borrow_mut().cache_hits.push(rdd);
                records
            }
            Lookup::Miss(claim) if self.stage.tasks.traceless => {
                drop(claim);
                return self.compute(part, out);
            }
            Lookup::Miss(claim) => match self.fill(part, claim, out)? {
                Some((claim, records)) => claim.fill(records, part.node.storage.disk),
                None => return Ok(()),
            },
        };
        records.read(out).inspect_err(|stop| {
            if matches!(stop, Stop::Damaged(_)) {
                cache.remove(rdd, Some(part.index));
            }
        })
    }

    /// Computes the whole partition. If it turns out not to fit, it all goes to `out` instead.
    fn fill<'c>(&self, part: Part<'t>, claim: Claim<'c>, out: &mut Sink) -> Flow<Option<(Claim<'c>, Cached)>> {
        let level = part.node.storage;
        let mut kept = Some((claim, Filling::new(level, &self.memory)));
        // Nothing is passed on before the end, as if the partition had fitted, if a script could tell.
        let mut held_back = self.stage.is_observed.then(|| BlockWriter::new(Keep::Scratch));
        let mut pass_on = |batch: &[Value]| match &mut held_back {
            Some(writer) => Ok(batch.iter().try_for_each(|record| writer.push(&self.memory, *record))?),
            None => out(batch),
        };
        self.compute(part.whole(), &mut |batch| {
            self.check_cancelled()?;
            let Some((_, filling)) = &mut kept else { return pass_on(batch) };
            if !filling.add(batch, part, &self.memory)?
                && let Some((claim, filling)) = kept.take()
            {
                drop(claim);
                filling.finish(level, &self.memory)?.read(&mut pass_on)?;
            }
            Ok(())
        })?;
        if let Some(writer) = held_back {
            Cached::Blocks(writer.finish(&self.memory)?).read(out)?;
        }
        kept.map(|(claim, filling)| Ok((claim, filling.finish(level, &self.memory)?))).transpose()
    }
}

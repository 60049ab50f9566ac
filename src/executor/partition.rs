//! The map side of a shuffle: finds each record's partition, and packs it into that partition's blocks.

use super::pipeline::Task;
use super::sort::Bounds;
use super::stream::{Flow, Source, failure, pair, unsortable};
use crate::lang::ScriptError;
use crate::lang::closure::{Callable, Origin, Runtime};
use crate::rdd::{Partitioner, Shuffle};
use crate::storage::{BlockWriter, Keep, KeyKinds, MapOutput, Parcel, StorageError};
use crate::value::{Arena, Value};

/// A [`Partitioner`] that is ready to run.
enum Placer<'p> {
    Hash(i32),
    Range { bounds: Bounds<'p>, ascending: bool },
    Custom { partitions: usize, f: Box<Callable>, arena: Arena },
    RoundRobin { partitions: usize, last: usize },
    OfKey(Box<Placer<'p>>),
}

impl<'p> Placer<'p> {
    fn new(runtime: &Runtime, partitioner: &'p Partitioner, origin: &Origin, map: usize) -> Self {
        let partitions = partitioner.partitions().max(1);
        match partitioner {
            Partitioner::Hash(_) => Self::Hash(i32::try_from(partitions).unwrap_or(i32::MAX)),
            Partitioner::Range { bounds, ascending } => {
                Self::Range { bounds: Bounds::new(bounds.items()), ascending: *ascending }
            }
            Partitioner::Custom { f, .. } => {
                Self::Custom { partitions, f: Box::new(runtime.callable(f, origin, map)), arena: Arena::new() }
            }
            Partitioner::RoundRobin(_) => Self::RoundRobin { partitions, last: map % partitions },
            Partitioner::OfKey(inner) => Self::OfKey(Box::new(Self::new(runtime, inner, origin, map))),
        }
    }

    #[inline]
    fn place(&mut self, key: Value, origin: &Origin) -> Result<usize, ScriptError> {
        match self {
            Self::Hash(partitions) => Ok(key.spark_hash().rem_euclid(*partitions) as usize),
            _ => self.place_otherwise(key, origin),
        }
    }

    fn place_otherwise(&mut self, key: Value, origin: &Origin) -> Result<usize, ScriptError> {
        match self {
            Self::Hash(_) => self.place(key, origin),
            Self::Range { bounds, ascending } => {
                let below = bounds.count_below(key).map_err(|error| unsortable(origin, error))?;
                Ok(if *ascending { below } else { bounds.len() - below })
            }
            Self::Custom { partitions, f, arena } => {
                arena.reset();
                let answer = f.call(arena, &[key])?;
                let valid = answer.as_int().and_then(|n| usize::try_from(n).ok()).filter(|n| n < partitions);
                valid.ok_or_else(|| {
                    let (last, answer, key) = (*partitions - 1, answer.described(), key.brief());
                    failure(
                        origin,
                        format_args!("needs a partition from 0 to {last}, but got {answer} for the key {key}"),
                    )
                    .help(format!("end the closure with something like `abs(n) % {partitions}`"))
                })
            }
            Self::RoundRobin { partitions, last } => {
                *last = if *last + 1 == *partitions { 0 } else { *last + 1 };
                Ok(*last)
            }
            Self::OfKey(inner) => inner.place(pair(key, origin)?.0, origin),
        }
    }
}

/// The partition that `key` belongs in.
pub fn partition_of(
    runtime: &Runtime,
    partitioner: &Partitioner,
    origin: &Origin,
    key: Value,
) -> Result<usize, ScriptError> {
    Placer::new(runtime, partitioner, origin, 0).place(key, origin)
}

/// The blocks for one reducer, or for one section of its range.
struct Outlet {
    reducer: usize,
    section: usize,
    writer: BlockWriter,
}

impl Outlet {
    /// `place` is the reducer; or the section, if there is a placer to find the reducer of its `first` key.
    #[cold]
    fn new(
        place: usize,
        places: usize,
        reducers: Option<&mut Placer>,
        first: Value,
        origin: &Origin,
    ) -> Flow<Box<Self>> {
        let (reducer, section) = match reducers {
            Some(reducers) => (reducers.place(first, origin)?, place),
            None => (place, 0),
        };
        Ok(Box::new(Self { reducer, section, writer: BlockWriter::one_of(places, Keep::Anywhere) }))
    }
}

impl Task<'_> {
    /// Writes `input` as the output of map task `map`.
    pub fn write_shuffle(&self, shuffle: &Shuffle, map: usize, input: &mut Source) -> Flow<MapOutput> {
        let Shuffle { partitioner, combiner, sections, origin, .. } = shuffle;
        let memory = &self.memory;
        let finest = sections.as_ref().unwrap_or(partitioner);
        let mut placer = Placer::new(self.runtime, finest, origin, map);
        let mut reducers = sections.as_ref().map(|_| Placer::new(self.runtime, partitioner, origin, map));
        let mut keys = (!matches!(partitioner, Partitioner::RoundRobin(_))).then(KeyKinds::default);
        // With many partitions most get nothing from one task, so writers are made as they are needed.
        let mut writers: Vec<Option<Box<Outlet>>> = Vec::new();
        let places = finest.partitions().max(1);
        writers.resize_with(places, || None);
        let (mut lease, mut open_bytes) = (memory.lease(), 0);
        let (is_keyed, mut placed) = (keys.is_some(), Vec::new());
        let mut write = |batch: &[Value]| {
            // With the writing out of the way, the searches for places overlap.
            placed.clear();
            for record in batch {
                placed.push(placer.place(split_record(*record, is_keyed, origin)?.0, origin)?);
            }
            for (record, &place) in batch.iter().zip(&placed) {
                let (key, value) = split_record(*record, is_keyed, origin)?;
                let Outlet { writer, .. } = &mut **match &mut writers[place] {
                    Some(outlet) => outlet,
                    unused => unused.insert(Outlet::new(place, places, reducers.as_mut(), key, origin)?),
                };
                open_bytes -= writer.open_bytes();
                let written = match &mut keys {
                    Some(keys) => {
                        keys.note(key);
                        writer.push_pair(memory, key, value)
                    }
                    None => writer.push(memory, *record),
                };
                written.map_err(|error| unwritable(error, origin))?;
                open_bytes += writer.open_bytes();
            }
            if !memory.grow(&mut lease, open_bytes)? {
                writers.iter_mut().flatten().try_for_each(|outlet| outlet.writer.close_block(memory))?;
                open_bytes = 0;
            }
            Ok(())
        };
        match combiner {
            Some(combiner) => self.combine(combiner, false, origin, map, input, &mut write)?,
            None => input(&mut write)?,
        }
        drop(lease);
        let mut blocks = Vec::new();
        for Outlet { reducer, section, writer } in writers.into_iter().flatten().map(|outlet| *outlet) {
            blocks.extend(writer.finish(memory)?.into_iter().map(|block| (reducer, Parcel { section, block })));
        }
        let mut metrics = self.metrics.borrow_mut();
        metrics.shuffle_records = blocks.iter().map(|(_, parcel)| parcel.block.records() as u64).sum();
        metrics.shuffle_bytes = blocks.iter().map(|(_, parcel)| parcel.block.bytes() as u64).sum();
        Ok(MapOutput { blocks, keys })
    }
}

/// A record without a key stands for both halves.
#[inline(always)]
fn split_record<'a>(record: Value<'a>, is_keyed: bool, origin: &Origin) -> Result<(Value<'a>, Value<'a>), ScriptError> {
    if is_keyed { pair(record, origin) } else { Ok((record, record)) }
}

#[cold]
fn unwritable(error: StorageError, origin: &Origin) -> ScriptError {
    match error {
        StorageError::Value(cause) => failure(origin, format_args!("cannot shuffle a record: {cause}")),
        _ => error.into(),
    }
}

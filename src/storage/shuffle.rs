//! The outputs of map tasks, kept for the reducers and for later jobs.

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::{Block, KeyKinds};
use crate::rdd::ShuffleId;

/// A block of a shuffle.
#[derive(Clone)]
pub struct Parcel {
    /// Which of a sort's sections its keys are in; otherwise 0.
    pub section: usize,
    pub block: Block,
}

/// What one map task wrote.
pub struct MapOutput {
    /// Each block with the reducer that it is for. A reducer's blocks are in order.
    pub blocks: Vec<(usize, Parcel)>,
    /// `None` if the records were dealt without keys, and so were not written as pairs.
    pub keys: Option<KeyKinds>,
}

/// One reducer's input.
#[derive(Default)]
pub struct Fetched {
    /// Each block with the map task that wrote it, by section and then in order.
    pub blocks: Vec<(usize, Parcel)>,
    /// As in [`MapOutput`], over the whole shuffle.
    pub keys: Option<KeyKinds>,
}

/// All that exists of a shuffle, for looking at.
#[derive(Default)]
pub struct ShuffleBlocks {
    /// Each block after its map task and its reducer, and sorted by them.
    pub blocks: Vec<(usize, usize, Block)>,
    /// Whether the records were written as pairs.
    pub is_keyed: bool,
}

/// A map task whose output is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LostOutput {
    pub shuffle: ShuffleId,
    pub map: usize,
}

/// Where a task gets its shuffle input.
pub trait ShuffleSource {
    /// What the `maps` map tasks of `shuffle` wrote for `reducer`.
    fn fetch(&self, shuffle: ShuffleId, maps: usize, reducer: usize) -> Result<Fetched, LostOutput>;
}

/// The map outputs of this process.
#[derive(Default)]
pub struct ShuffleStore(Mutex<HashMap<ShuffleId, Outputs>>);

/// Filed by reducer, so that a fetch costs nothing for the map tasks that wrote it nothing.
#[derive(Default)]
struct Outputs {
    finished: hashbrown::HashSet<usize>,
    by_reducer: HashMap<usize, Vec<(usize, Parcel)>>,
    /// The kinds of keys, and the first map task that had any: its example is the same on every run.
    keys: Option<(usize, KeyKinds)>,
}

impl Outputs {
    fn remove(&mut self, map: usize) {
        if self.finished.remove(&map) {
            self.by_reducer.values_mut().for_each(|blocks| blocks.retain(|(writer, _)| *writer != map));
        }
    }
}

impl ShuffleStore {
    /// Keeps a map task's output, in place of any earlier one.
    pub fn put(&self, shuffle: ShuffleId, map: usize, output: MapOutput) {
        let mut shuffles = self.0.lock();
        let outputs = shuffles.entry(shuffle).or_default();
        outputs.remove(map);
        outputs.finished.insert(map);
        if let Some(mut kinds) = output.keys {
            let (first, all) = outputs.keys.get_or_insert_with(|| (usize::MAX, KeyKinds::default()));
            if map < *first && !output.blocks.is_empty() {
                *first = map;
                std::mem::swap(all, &mut kinds);
            }
            all.absorb(&kinds);
        }
        for (reducer, block) in output.blocks {
            outputs.by_reducer.entry(reducer).or_default().push((map, block));
        }
    }

    pub fn blocks(&self, shuffle: ShuffleId) -> ShuffleBlocks {
        let shuffles = self.0.lock();
        let Some(outputs) = shuffles.get(&shuffle) else { return ShuffleBlocks::default() };
        let mut blocks = Vec::new();
        for (reducer, parcels) in &outputs.by_reducer {
            blocks.extend(parcels.iter().map(|(map, parcel)| (*map, *reducer, parcel.block.clone())));
        }
        blocks.sort_by_key(|(map, reducer, _)| (*map, *reducer));
        ShuffleBlocks { blocks, is_keyed: outputs.keys.is_some() }
    }

    /// Drops one map task's output, or with `None` the whole shuffle.
    pub fn remove(&self, shuffle: ShuffleId, map: Option<usize>) {
        let mut shuffles = self.0.lock();
        match (map, shuffles.get_mut(&shuffle)) {
            (Some(map), Some(outputs)) => outputs.remove(map),
            _ => drop(shuffles.remove(&shuffle)),
        }
    }
}

impl ShuffleSource for ShuffleStore {
    fn fetch(&self, shuffle: ShuffleId, maps: usize, reducer: usize) -> Result<Fetched, LostOutput> {
        let shuffles = self.0.lock();
        let Some(outputs) = shuffles.get(&shuffle) else {
            return if maps == 0 { Ok(Fetched::default()) } else { Err(LostOutput { shuffle, map: 0 }) };
        };
        if outputs.finished.len() < maps {
            let map = (0..maps).find(|map| !outputs.finished.contains(map)).unwrap_or_default();
            return Err(LostOutput { shuffle, map });
        }
        let mut blocks = outputs.by_reducer.get(&reducer).cloned().unwrap_or_default();
        let keys = outputs.keys.as_ref().map(|(_, kinds)| kinds.clone());
        drop(shuffles);
        blocks.sort_by_key(|(map, parcel)| (parcel.section, *map));
        Ok(Fetched { blocks, keys })
    }
}

//! A map task's output as records of a Spark shuffle, and back.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::lang::ScriptError;
use crate::rdd::ShuffleId;
use crate::storage::{
    Fetched, Keep, KeyKinds, LostOutput, MapOutput, Memory, Parcel, ShuffleSource, ShuffleStore, StorageError,
};
use crate::value::{Packed, wire};

/// Every map task sends every reducer at least one piece. So a reducer can tell a task that had nothing for it
/// from one that met an error, which Spark takes for a success.
#[derive(Serialize, Deserialize)]
struct Piece {
    map: usize,
    /// Its place among this map task's pieces for this reducer. Spark keeps no order.
    index: usize,
    /// Only in the first.
    keys: Option<KeyKinds>,
    /// With their section.
    records: Option<(usize, Arc<Packed>)>,
}

/// Passes each piece to `out`, with its reducer.
pub fn cut(
    output: MapOutput,
    map: usize,
    reducers: usize,
    mut out: impl FnMut(usize, &[u8]) -> std::io::Result<()>,
) -> Result<(), ScriptError> {
    let failed = |cause: &dyn std::fmt::Display| ScriptError::new(format!("cannot send a shuffle block: {cause}"));
    let mut send = |reducer, index, records| {
        let keys = if index == 0 { output.keys.clone() } else { None };
        let bytes = wire::to_bytes(&Piece { map, index, keys, records }).map_err(|error| failed(&error))?;
        out(reducer, &bytes).map_err(|error| failed(&error))
    };
    let mut sent = vec![0; reducers];
    for (reducer, Parcel { section, block }) in output.blocks {
        send(reducer, sent[reducer], Some((section, block.load()?)))?;
        sent[reducer] += 1;
    }
    (0..reducers).filter(|reducer| sent[*reducer] == 0).try_for_each(|reducer| send(reducer, 0, None))
}

/// One reducer's input, in the order that a local run gives it. A map task whose pieces are missing counts as lost.
pub fn join(
    pieces: impl Iterator<Item = Vec<u8>>,
    shuffle: ShuffleId,
    maps: usize,
    memory: &Memory,
) -> Result<Result<Fetched, LostOutput>, StorageError> {
    let mut outputs: BTreeMap<usize, (Option<KeyKinds>, BTreeMap<usize, Parcel>)> = BTreeMap::new();
    for bytes in pieces {
        let piece: Piece = wire::from_bytes(&bytes).map_err(|error| StorageError::Damaged(error.to_string()))?;
        let (keys, blocks) = outputs.entry(piece.map).or_default();
        *keys = keys.take().or(piece.keys);
        if let Some((section, records)) = piece.records {
            let block = memory.keep(Arc::unwrap_or_clone(records), Keep::Scratch)?;
            blocks.insert(piece.index, Parcel { section, block });
        }
    }
    let store = ShuffleStore::default();
    for (map, (keys, blocks)) in outputs {
        store.put(shuffle, map, MapOutput { blocks: blocks.into_values().map(|block| (0, block)).collect(), keys });
    }
    Ok(store.fetch(shuffle, maps, 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{Block, Budget, Store};
    use crate::value::{Arena, Value};

    /// The pieces for reducer 1 from three map tasks, of which the second has nothing for it.
    fn pieces(memory: &Memory) -> Vec<Vec<u8>> {
        let block = |(reducer, n)| {
            let mut records = Packed::new();
            records.push(Value::int(n)).unwrap();
            (reducer, Parcel { section: 0, block: memory.keep(records, Keep::Anywhere).unwrap() })
        };
        let mut pieces = Vec::new();
        for (map, blocks) in [vec![(1, 10), (0, 0), (1, 11)], vec![(0, 0)], vec![(1, 30)]].into_iter().enumerate() {
            let output = MapOutput { blocks: blocks.into_iter().map(block).collect(), keys: None };
            cut(output, map, 2, |reducer, bytes| {
                pieces.extend((reducer == 1).then(|| bytes.to_vec()));
                Ok(())
            })
            .unwrap();
        }
        pieces
    }

    #[test]
    fn the_order_of_arrival_does_not_show() {
        let store = Store::new(Budget::new(Some(1 << 20), 1), None).unwrap();
        let fetched = join(pieces(&store.memory()).into_iter().rev(), 7, 3, &store.memory()).unwrap().unwrap();
        let first = |block: &Block| block.load().unwrap().reader().next(&Arena::new()).unwrap().as_int().unwrap();
        let records: Vec<_> = fetched.blocks.iter().map(|(map, parcel)| (*map, first(&parcel.block))).collect();
        assert_eq!(records, [(0, 10), (0, 11), (2, 30)]);
    }

    #[test]
    fn a_silent_map_task_is_lost_and_not_empty() {
        let store = Store::new(Budget::new(Some(1 << 20), 1), None).unwrap();
        let mut pieces = pieces(&store.memory());
        pieces.remove(2);
        let lost = join(pieces.into_iter(), 7, 3, &store.memory()).unwrap().err();
        assert_eq!(lost, Some(LostOutput { shuffle: 7, map: 1 }));
    }
}

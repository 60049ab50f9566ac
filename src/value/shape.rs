//! The keys of maps. Rows with the same fields share one list of keys, so a row is just its values.

#![allow(unsafe_code, reason = "shared shapes are never freed")]

use std::cell::{Cell, RefCell};
use std::sync::LazyLock;

use hashbrown::{HashMap, HashTable};
use parking_lot::Mutex;

use super::{Arena, Tag, Value};

/// Up to this many keys are searched in turn; more get a hash index.
const UNINDEXED_KEYS: usize = 8;
/// Key lists found in data are shared only within these bounds, since a shared list is never freed.
const MAX_SHARED_FROM_DATA: usize = 4096;
const MAX_SHARED_KEYS: usize = 128;
const MAX_SHARED_KEY_BYTES: usize = 4096;

/// The distinct keys of a map, in the order of its values.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub(super) keys: &'a [Value<'a>],
    /// Open addressing; a slot holds a position plus one, and above that some bits of the hash. Empty when there are few keys.
    pub(super) index: &'a [u32],
    pub(super) is_shared: bool,
    /// The address of the values of the one map that may add keys in place, or 0.
    pub(super) owner: usize,
}

/// The entries of a map or a dictionary.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub shape: &'a Shape<'a>,
    /// In the order of the shape's keys.
    pub values: &'a [Value<'a>],
}

/// The length of the index for a map with room for `keys` keys.
pub(super) fn index_len(keys: usize) -> usize {
    if keys <= UNINDEXED_KEYS { 0 } else { (keys * 2).next_power_of_two() }
}

/// The slot of the index where a new key belongs.
#[derive(Default)]
pub(super) struct Vacancy {
    pub slot: usize,
    mark: u32,
}

impl Vacancy {
    /// What the slot must hold for the key at `position`.
    pub fn entry(&self, position: usize) -> u32 {
        self.mark | (position as u32 + 1)
    }
}

/// The position of `key`.
#[inline]
pub(super) fn search(keys: &[Value], index: &[u32], key: Value) -> Result<usize, Vacancy> {
    if index.is_empty() {
        return keys.iter().position(|known| *known == key).ok_or_else(Vacancy::default);
    }
    let mask = index.len() - 1;
    let hash = key.key_hash();
    // The mark spares most looks at other keys, each of which may miss the cache.
    let (mut slot, mark) = (hash as usize & mask, (hash >> 32) as u32 & !(mask as u32));
    loop {
        match (index[slot], (index[slot] ^ mark) as usize) {
            (0, _) => return Err(Vacancy { slot, mark }),
            (_, number) if number <= mask && keys[number - 1] == key => return Ok(number - 1),
            _ => slot = (slot + 1) & mask,
        }
    }
}

/// Enters distinct `keys` into an index of zeros.
pub(super) fn fill_index(keys: &[Value], index: &mut [u32]) {
    if !index.is_empty() {
        for (position, key) in keys.iter().enumerate() {
            if let Err(vacancy) = search(keys, index, *key) {
                index[vacancy.slot] = vacancy.entry(position);
            }
        }
    }
}

type Shared = &'static Shape<'static>;

static SHARED: LazyLock<Mutex<HashMap<Vec<String>, Shared>>> = LazyLock::new(Mutex::default);

thread_local! {
    /// Spares the lock for the key lists that this thread has met.
    static MET: RefCell<HashTable<(u64, Shared)>> = const { RefCell::new(HashTable::new()) };
    /// Spares hashing the keys, too, for the few lists that most data keeps to.
    static RECENT: [Cell<Option<Shared>>; 256] = const { [const { Cell::new(None) }; _] };
}

impl<'a> Shape<'a> {
    /// The one shape with these distinct keys, in this order. It is never freed.
    pub fn shared<S: AsRef<str>>(keys: &[S]) -> Shared {
        let keys: Vec<String> = keys.iter().map(|key| key.as_ref().to_owned()).collect();
        SHARED.lock().entry(keys).or_insert_with_key(|keys| {
            let keys: &[Value] = keys.iter().map(|key| Value::str(key.clone().leak())).collect::<Vec<_>>().leak();
            let index = vec![0; index_len(keys.len())].leak();
            fill_index(keys, index);
            Box::leak(Box::new(Shape { keys, index, is_shared: true, owner: 0 }))
        })
    }

    /// Like [`Shape::shared`], for keys found in data: `None` if they repeat or are not worth keeping.
    #[inline]
    fn shared_from_data<'k>(keys: impl ExactSizeIterator<Item = Value<'k>> + Clone) -> Option<Shared> {
        let glance =
            |key: Value| key.as_str().and_then(|name| Some(name.len() * 7 + usize::from(name.bytes().next()?)));
        let slot = keys.clone().fold(0, |slot, key| (slot * 31 + glance(key).unwrap_or(0)) % 256);
        RECENT.with(|recent| {
            let known = recent[slot].get().filter(|shape| keys.clone().eq(shape.keys.iter().copied()));
            known.or_else(|| Self::look_up(keys).inspect(|shape| recent[slot].set(Some(shape))))
        })
    }

    fn look_up<'k>(keys: impl ExactSizeIterator<Item = Value<'k>> + Clone) -> Option<Shared> {
        if keys.len() > MAX_SHARED_KEYS {
            return None;
        }
        let hash = keys.clone().fold(0, |hash: u64, key| hash.rotate_left(5) ^ key.key_hash());
        MET.with_borrow_mut(|met| {
            if let Some((_, shape)) = met.find(hash, |(_, shape)| keys.clone().eq(shape.keys.iter().copied())) {
                return Some(*shape);
            }
            if met.len() >= MAX_SHARED_FROM_DATA {
                return None;
            }
            let names: Vec<&str> = keys.map(Value::as_str).collect::<Option<_>>()?;
            let repeats = names.iter().enumerate().any(|(i, name)| names[..i].contains(name));
            if repeats || names.iter().map(|name| name.len()).sum::<usize>() > MAX_SHARED_KEY_BYTES {
                return None;
            }
            let shape = Self::shared(&names);
            met.insert_unique(hash, (hash, shape), |(hash, _)| *hash);
            Some(shape)
        })
    }

    #[inline]
    pub fn keys(&self) -> &'a [Value<'a>] {
        self.keys
    }

    #[inline]
    pub fn position(&self, key: Value) -> Option<usize> {
        search(self.keys, self.index, key).ok()
    }

    /// This shape, if it is shared: then its address stands for its keys.
    #[inline]
    pub fn as_shared(&self) -> Option<Shared> {
        // SAFETY: shared shapes and their keys are leaked.
        self.is_shared.then(|| unsafe { &*std::ptr::from_ref(self).cast::<Shape<'static>>() })
    }
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.values.len()
    }

    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    #[inline]
    pub fn get(self, key: Value) -> Option<Value<'a>> {
        self.shape.position(key).map(|position| self.values[position])
    }

    /// The entries in the order they are stored, which is a dictionary's order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (Value<'a>, Value<'a>)> + Clone {
        self.shape.keys.iter().copied().zip(self.values.iter().copied())
    }

    /// The entries by key, which is an object map's order.
    pub fn sorted(self) -> Vec<(Value<'a>, Value<'a>)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_unstable_by_key(|(key, _)| key.as_str());
        entries
    }
}

impl<'a> Value<'a> {
    /// The entries of a map or a dictionary, in the order that users see.
    pub fn entries(self) -> Option<Vec<(Value<'a>, Value<'a>)>> {
        let fields = self.as_fields()?;
        Some(if self.tag() == Tag::Map { fields.sorted() } else { fields.iter().collect() })
    }
}

impl Arena {
    /// An object map with a value for each of the shape's keys.
    #[inline]
    pub fn row<'a>(&'a self, shape: &'a Shape<'a>, values: &[Value<'a>]) -> Value<'a> {
        self.fill_map(Tag::Map, shape, |slots| slots.copy_from_slice(values))
    }

    /// An object map. The keys must be text; of equal ones, the last wins.
    pub fn map<'a>(&'a self, entries: &[(Value<'a>, Value<'a>)]) -> Value<'a> {
        match Shape::shared_from_data(entries.iter().map(|(key, _)| *key)) {
            Some(shape) => self.fill_map(Tag::Map, shape, |slots| {
                slots.iter_mut().zip(entries).for_each(|(slot, (_, value))| *slot = *value);
            }),
            None => self.table(Tag::Map, entries),
        }
    }

    /// A dictionary. Of equal keys, the first keeps its place and the last gives the value.
    pub fn dict<'a>(&'a self, entries: &[(Value<'a>, Value<'a>)]) -> Value<'a> {
        self.table(Tag::Dict, entries)
    }

    /// A map or a dictionary with a shape of its own.
    pub(super) fn table<'a>(&'a self, tag: Tag, entries: &[(Value<'a>, Value<'a>)]) -> Value<'a> {
        let keys = self.filled(entries.len(), Value::UNIT);
        let index = self.filled(index_len(entries.len()), 0);
        let mut values = Vec::with_capacity(entries.len());
        for &(key, value) in entries {
            match search(&keys[..values.len()], index, key) {
                Ok(position) => values[position] = value,
                Err(vacancy) => {
                    keys[values.len()] = key;
                    values.push(value);
                    if let Some(slot) = index.get_mut(vacancy.slot) {
                        *slot = vacancy.entry(values.len() - 1);
                    }
                }
            }
        }
        let shape = self.own_shape(&keys[..values.len()], index);
        self.fill_map(tag, shape, |slots| slots.copy_from_slice(&values))
    }

    pub(super) fn own_shape<'a>(&'a self, keys: &'a [Value<'a>], index: &'a [u32]) -> &'a Shape<'a> {
        &self.slice(&[Shape { keys, index, is_shared: false, owner: 0 }])[0]
    }
}

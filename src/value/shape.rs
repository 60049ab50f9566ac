//! The keys of maps. Rows with the same fields share one list of keys, so a row is just its values.

#![allow(unsafe_code, reason = "shared shapes are never freed")]

use std::cell::{Cell, RefCell};
use std::sync::LazyLock;

use hashbrown::{HashMap, HashTable};
use parking_lot::Mutex;

use super::strings::same_bytes;
use super::{Arena, Tag, Value, exact_int};

/// Up to this many keys are searched in turn; more get a hash index.
const UNINDEXED_KEYS: usize = 8;
/// A shared list of keys is never freed, so one found in data is shared only within these bounds.
const MAX_SHARED_KEYS: usize = 128;
const MAX_SHARED_KEY_BYTES: usize = 4096;
/// A thread shares this many lists on sight. Later ones must recur first, and more often the more there are.
const SHARED_ON_SIGHT: usize = 4096;

/// The distinct keys of a map, in the order of its values.
///
/// It is neither `Copy` nor `Clone`, since a shared one is known by its address.
#[repr(C)]
pub struct Shape<'a> {
    pub(super) keys: *const Value<'a>,
    /// Open addressing; a slot holds a position plus one, and above that some bits of the hash. Empty when there are few keys.
    pub(super) index: *const u32,
    pub(super) len: usize,
    pub(super) index_len: usize,
    /// How many keys fit. Unless it is 0, the shape belongs to one map, which changes it in place.
    pub(super) capacity: usize,
    /// How many of the keys are [`Value::HOLE`]s, where entries were removed. Only a shape with a capacity has any.
    pub(super) holes: usize,
    /// Where a shape with a capacity last found a key. The next lookup is often for that one, or the one after it.
    recent: Cell<u32>,
    is_shared: bool,
}

// SAFETY: a shape is two borrowed slices, and only one that a single thread holds is ever changed.
unsafe impl Sync for Shape<'_> {}

/// The entries of a map or a dictionary, in the order they were added.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub(super) shape: &'a Shape<'a>,
    /// In the order of the shape's keys, with `()` for each hole.
    pub(super) values: &'a [Value<'a>],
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

/// The slot to start at, and the mark. Ints that lie together get slots that do, which spares cache misses.
#[inline(always)]
fn first_probe(key: Value, mask: usize) -> Vacancy {
    let whole = if key.tag() == Tag::Float { key.as_number().and_then(exact_int) } else { key.as_int() };
    let hash = match whole {
        Some(n) => Value::int(n >> 3).key_hash().wrapping_add((n as u64 & 7) * (1 << 61 | 1)),
        None => key.key_hash(),
    };
    // The mark spares most looks at other keys, each of which may miss the cache.
    Vacancy { slot: hash as usize & mask, mark: (hash >> 32) as u32 & !(mask as u32) }
}

#[inline(always)]
fn is_key(known: Value, key: Value) -> bool {
    match (known.as_str(), key.as_str()) {
        (Some(known), Some(key)) => same_bytes(known.as_bytes(), key.as_bytes()),
        _ => known.words() == key.words() || ((known.tag(), key.tag()) != (Tag::Int, Tag::Int) && known == key),
    }
}

/// The position of `key`.
#[inline(always)]
fn search(keys: &[Value], index: &[u32], key: Value) -> Result<usize, Vacancy> {
    if index.is_empty() {
        return keys.iter().position(|known| is_key(*known, key)).ok_or_else(Vacancy::default);
    }
    let mask = index.len() - 1;
    let Vacancy { mut slot, mark } = first_probe(key, mask);
    loop {
        match (index[slot], (index[slot] ^ mark) as usize) {
            (0, _) => return Err(Vacancy { slot, mark }),
            (_, number) if number <= mask && is_key(keys[number - 1], key) => return Ok(number - 1),
            _ => slot = (slot + 1) & mask,
        }
    }
}

/// Enters distinct `keys` into an index of zeros.
pub(super) fn fill_index(keys: &[Value], index: &mut [u32]) {
    let Some(mask) = index.len().checked_sub(1) else { return };
    for (position, key) in keys.iter().enumerate() {
        let mut vacancy = first_probe(*key, mask);
        while index[vacancy.slot] != 0 {
            vacancy.slot = (vacancy.slot + 1) & mask;
        }
        index[vacancy.slot] = vacancy.entry(position);
    }
}

type Shared = &'static Shape<'static>;

static SHARED: LazyLock<Mutex<HashMap<Vec<String>, Shared>>> = LazyLock::new(Mutex::default);

thread_local! {
    /// Spares the lock for the key lists that this thread has met.
    static MET: RefCell<HashTable<(u64, Shared)>> = const { RefCell::new(HashTable::new()) };
    /// Spares hashing the keys, too, for the few lists that most data keeps to.
    static RECENT: [Cell<Option<Shared>>; 256] = const { [const { Cell::new(None) }; _] };
    /// The hashes of lists that are not shared yet, with how often each has come.
    static SIGHTINGS: [Cell<(u32, u32)>; 256] = const { [const { Cell::new((0, 0)) }; _] };
}

/// Counts a sighting of the list with this hash, and says whether it has now earned its place among `shared` others.
fn has_recurred(hash: u64, shared: usize) -> bool {
    SIGHTINGS.with(|sightings| {
        let (slot, mark) = (&sightings[hash as usize % 256], (hash >> 32) as u32);
        let count = Some(slot.get()).filter(|(known, _)| *known == mark).map_or(1, |(_, count)| count + 1);
        slot.set((mark, count));
        count as usize >= (4 * shared / SHARED_ON_SIGHT).pow(2)
    })
}

impl<'a> Shape<'a> {
    fn new(keys: &'a [Value<'a>], index: &'a [u32], is_shared: bool) -> Self {
        let (len, index_len) = (keys.len(), index.len());
        Self {
            keys: keys.as_ptr(),
            index: index.as_ptr(),
            len,
            index_len,
            capacity: 0,
            holes: 0,
            recent: Cell::new(0),
            is_shared,
        }
    }

    /// The one shape with these distinct keys, in this order. It is never freed.
    pub fn shared<S: AsRef<str>>(keys: &[S]) -> Shared {
        let keys: Vec<String> = keys.iter().map(|key| key.as_ref().to_owned()).collect();
        SHARED.lock().entry(keys).or_insert_with_key(|keys| {
            let keys: &[Value] = keys.iter().map(|key| Value::str(key.clone().leak())).collect::<Vec<_>>().leak();
            let index = vec![0; index_len(keys.len())].leak();
            fill_index(keys, index);
            Box::leak(Box::new(Shape::new(keys, index, true)))
        })
    }

    /// Like [`Shape::shared`], for keys found in data: `None` if they repeat or are not worth keeping.
    #[inline]
    pub(super) fn shared_from_data<'k>(keys: impl ExactSizeIterator<Item = Value<'k>> + Clone) -> Option<Shared> {
        let glance =
            |key: Value| key.as_str().and_then(|name| Some(name.len() * 7 + usize::from(name.bytes().next()?)));
        let slot = keys.clone().fold(0, |slot, key| (slot * 31 + glance(key).unwrap_or(0)) % 256);
        RECENT.with(|recent| {
            let known = recent[slot].get().filter(|shape| keys.clone().eq(shape.keys().iter().copied()));
            known.or_else(|| Self::look_up(keys).inspect(|shape| recent[slot].set(Some(shape))))
        })
    }

    fn look_up<'k>(keys: impl ExactSizeIterator<Item = Value<'k>> + Clone) -> Option<Shared> {
        if keys.len() > MAX_SHARED_KEYS {
            return None;
        }
        let hash = keys.clone().fold(0, |hash: u64, key| hash.rotate_left(5) ^ key.key_hash());
        MET.with_borrow_mut(|met| {
            if let Some((_, shape)) = met.find(hash, |(_, shape)| keys.clone().eq(shape.keys().iter().copied())) {
                return Some(*shape);
            }
            if met.len() >= SHARED_ON_SIGHT && !has_recurred(hash, met.len()) {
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
        // SAFETY: they were a slice that lasts for `'a`, and an editor keeps `len` true.
        unsafe { std::slice::from_raw_parts(self.keys, self.len) }
    }

    #[inline]
    pub(super) fn index(&self) -> &'a [u32] {
        // SAFETY: as for the keys.
        unsafe { std::slice::from_raw_parts(self.index, self.index_len) }
    }

    #[inline]
    pub fn position(&self, key: Value) -> Option<usize> {
        self.find(key).ok()
    }

    pub(super) fn find(&self, key: Value) -> Result<usize, Vacancy> {
        let (keys, recent) = (self.keys(), self.recent.get() as usize);
        if self.capacity == 0 {
            return search(keys, self.index(), key);
        }
        let found = match keys.get(recent..).unwrap_or_default() {
            [last, ..] if last.words() == key.words() => recent,
            [_, next, ..] if next.words() == key.words() => recent + 1,
            _ => search(keys, self.index(), key)?,
        };
        self.recent.set(found as u32);
        Ok(found)
    }

    /// This shape, if it is shared: then its address stands for its keys.
    #[inline]
    pub fn as_shared(&self) -> Option<Shared> {
        // SAFETY: shared shapes and their keys are leaked, and nobody can move one out of its reference.
        self.is_shared.then(|| unsafe { &*std::ptr::from_ref(self).cast::<Shape<'static>>() })
    }
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.values.len() - self.shape.holes
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Where the value for `key` is stored, for [`Fields::at`]. In maps of one shared shape it is the same.
    #[inline]
    pub fn position(self, key: Value) -> Option<usize> {
        self.shape.position(key)
    }

    #[inline]
    pub fn at(self, position: usize) -> &'a Value<'a> {
        &self.values[position]
    }

    #[inline]
    pub fn get(self, key: Value) -> Option<Value<'a>> {
        self.position(key).map(|position| self.values[position])
    }

    /// The shape and the values in its order, if the shape is shared.
    #[inline]
    pub fn as_row(self) -> Option<(Shared, &'a [Value<'a>])> {
        Some((self.shape.as_shared()?, self.values))
    }

    /// The first entry that is stored at `position` or later, and where it is.
    pub fn entry_from(self, position: usize) -> Option<(usize, Value<'a>, Value<'a>)> {
        let position = (position..self.values.len()).find(|at| !self.shape.keys()[*at].is_hole())?;
        Some((position, self.shape.keys()[position], self.values[position]))
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> + Clone {
        self.shape.keys().iter().copied().zip(self.values.iter().copied()).filter(|(key, _)| !key.is_hole())
    }

    #[inline]
    pub fn keys(self) -> impl Iterator<Item = Value<'a>> + Clone {
        self.iter().map(|(key, _)| key)
    }

    #[inline]
    pub fn values(self) -> impl Iterator<Item = Value<'a>> + Clone {
        self.iter().map(|(_, value)| value)
    }
}

impl Value<'_> {
    /// Stands in place of a key that was removed: a cell that holds nothing, and so equals nothing.
    // SAFETY: it is empty, so its address need only be aligned.
    pub(super) const HOLE: Self = unsafe { Self::from_words(Tag::Cell as u64, align_of::<Value>() as u64) };

    #[inline]
    fn is_hole(self) -> bool {
        self.tag() == Tag::Cell
    }
}

impl Arena {
    /// An object map with a value for each of the shape's keys.
    #[inline]
    pub fn row<'a>(&'a self, shape: &'a Shape<'a>, values: &[Value<'a>]) -> Value<'a> {
        self.fill_map(Tag::Map, shape, |slots| slots.copy_from_slice(values))
    }

    /// An object map. The keys must be text; of equal ones, the first keeps its place and the last gives the value.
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
    fn table<'a>(&'a self, tag: Tag, entries: &[(Value<'a>, Value<'a>)]) -> Value<'a> {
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

    #[allow(clippy::mut_from_ref, reason = "each call hands out fresh memory")]
    pub(super) fn own_shape<'a>(&'a self, keys: &'a [Value<'a>], index: &'a [u32]) -> &'a mut Shape<'a> {
        let shape = self.alloc(size_of::<Shape>()).cast::<Shape>();
        // SAFETY: the memory is fresh, aligned and large enough.
        unsafe {
            shape.write(Shape::new(keys, index, false));
            &mut *shape
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_recur_are_shared_however_many_came_before() {
        let arena = Arena::new();
        let is_shared = |key: &str| arena.map(&[(arena.str(key), Value::UNIT)]).as_fields().unwrap().as_row().is_some();
        assert_eq!((0..10_000).filter(|n| is_shared(&format!("once {n}"))).count(), SHARED_ON_SIGHT);
        assert!((0..20).any(|_| is_shared("again")));
    }
}

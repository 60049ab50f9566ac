//! Accumulators and broadcasts: the variables that tasks share with the driver.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::context::CONTEXT;
use crate::lang::ScriptError;
use crate::value::{Arena, Object, Owned, Packed, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccumulatorKind {
    Long,
    Double,
    Collection,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Total {
    Long(i64),
    Double(f64),
    Collection(Packed),
}

/// A total and the number of values in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tally {
    total: Total,
    count: i64,
}

impl Tally {
    fn new(kind: AccumulatorKind) -> Self {
        let total = match kind {
            AccumulatorKind::Long => Total::Long(0),
            AccumulatorKind::Double => Total::Double(0.0),
            AccumulatorKind::Collection => Total::Collection(Packed::new()),
        };
        Self { total, count: 0 }
    }

    #[inline]
    fn add(&mut self, value: Value) -> Result<(), ScriptError> {
        let refuse = |kind, takes| ScriptError::new(format!("a {kind} adds {takes}, not {}", value.described()));
        match &mut self.total {
            Total::Long(sum) => {
                let n = value.as_int().ok_or_else(|| refuse("longAccumulator", "ints"))?;
                *sum =
                    sum.checked_add(n).ok_or_else(|| ScriptError::new(format!("accumulator overflow: {sum} + {n}")))?;
            }
            Total::Double(sum) => *sum += value.as_number().ok_or_else(|| refuse("doubleAccumulator", "numbers"))?,
            Total::Collection(items) => items.push(value)?,
        }
        self.count += 1;
        Ok(())
    }

    fn value<'a>(&'a self, arena: &'a Arena) -> Value<'a> {
        match &self.total {
            Total::Long(sum) => Value::int(*sum),
            Total::Double(sum) => Value::float(*sum),
            Total::Collection(items) => {
                let mut reader = items.reader();
                arena.collect(std::iter::from_fn(|| reader.next(arena)))
            }
        }
    }
}

/// What one task added to one accumulator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AccumulatorUpdate {
    pub id: u64,
    tally: Tally,
}

#[derive(Debug, Serialize, Deserialize)]
struct AccumulatorState {
    id: u64,
    kind: AccumulatorKind,
    name: Option<String>,
    /// Stays on the driver.
    #[serde(skip)]
    tally: Mutex<Option<Tally>>,
}

/// A total that tasks add to and the driver reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accumulator(Arc<AccumulatorState>);

#[derive(Clone, Debug)]
pub struct WeakAccumulator(Weak<AccumulatorState>);

impl WeakAccumulator {
    pub fn upgrade(&self) -> Option<Accumulator> {
        self.0.upgrade().map(Accumulator)
    }
}

impl Accumulator {
    pub fn new(id: u64, kind: AccumulatorKind, name: Option<String>) -> Self {
        Self(Arc::new(AccumulatorState { id, kind, name, tally: Mutex::default() }))
    }

    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub fn downgrade(&self) -> WeakAccumulator {
        WeakAccumulator(Arc::downgrade(&self.0))
    }

    fn with_tally<T>(&self, work: impl FnOnce(&mut Tally) -> T) -> T {
        work(self.0.tally.lock().get_or_insert_with(|| Tally::new(self.0.kind)))
    }

    /// Adds what a finished task added.
    pub fn apply(&self, update: &AccumulatorUpdate) -> Result<(), ScriptError> {
        let arena = Arena::new();
        let added = update.tally.value(&arena);
        self.with_tally(|tally| {
            let count = tally.count + update.tally.count;
            added.as_array().unwrap_or(&[added]).iter().try_for_each(|item| tally.add(*item))?;
            tally.count = count;
            Ok(())
        })
    }

    /// In a task, this counts only once the task has succeeded.
    #[inline]
    pub fn add(&self, value: Value) -> Result<(), ScriptError> {
        CONTEXT.with_borrow_mut(|context| {
            if context.task.is_none() {
                return self.with_tally(|tally| tally.add(value));
            }
            let position = context.updates.iter().position(|update| update.id == self.0.id).unwrap_or_else(|| {
                context.updates.push(AccumulatorUpdate { id: self.0.id, tally: Tally::new(self.0.kind) });
                context.updates.len() - 1
            });
            context.updates[position].tally.add(value)
        })
    }

    fn on_driver<T>(&self, work: impl FnOnce(&mut Tally) -> T) -> Result<T, ScriptError> {
        if CONTEXT.with_borrow(|context| context.task.is_some()) {
            let error = ScriptError::new("a task can only `add` to an accumulator");
            return Err(error.help("read its value outside the closure, after the action"));
        }
        Ok(self.with_tally(work))
    }

    pub fn value<'a>(&self, arena: &'a Arena) -> Result<Value<'a>, ScriptError> {
        self.on_driver(|tally| arena.copy(tally.value(&Arena::new())))
    }

    /// How many values were added.
    pub fn count(&self) -> Result<i64, ScriptError> {
        self.on_driver(|tally| tally.count)
    }

    pub fn reset(&self) -> Result<(), ScriptError> {
        self.on_driver(|tally| *tally = Tally::new(self.0.kind))
    }

    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }
}

impl Object for Accumulator {
    fn type_name(&self) -> &'static str {
        "Accumulator"
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name().map(|name| format!("name: {name:?}, ")).unwrap_or_default();
        let value = self.with_tally(|tally| tally.value(&Arena::new()).brief());
        write!(f, "{:?}Accumulator(id: {}, {name}value: {value})", self.0.kind, self.0.id)
    }

    fn equals(&self, other: &dyn Object) -> bool {
        other.downcast::<Self>().is_some_and(|other| other.id() == self.id())
    }
}

/// A value that every task can read without a copy.
#[derive(Clone, Debug)]
pub struct Broadcast {
    id: u64,
    value: Arc<Owned>,
}

/// Tells whether anything still holds a broadcast.
pub struct WeakBroadcast(Weak<Owned>);

impl WeakBroadcast {
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

thread_local! {
    /// The broadcasts that ids stand for, during [`Broadcast::by_id`].
    static BY_ID: RefCell<Option<HashMap<u64, Broadcast>>> = const { RefCell::new(None) };
}

/// The id, and the value unless it travels on its own.
impl Serialize for Broadcast {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let noted = BY_ID.with_borrow_mut(|table| table.as_mut().map(|table| table.insert(self.id, self.clone())));
        (self.id, noted.is_none().then_some(&*self.value)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Broadcast {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (id, value) = <(u64, Option<Owned>)>::deserialize(deserializer)?;
        let known = || BY_ID.with_borrow(|table| table.as_ref()?.get(&id).cloned());
        let broadcast = value.map(|value| Self::new(id, value)).or_else(known);
        broadcast.ok_or_else(|| serde::de::Error::custom(format!("the value of broadcast {id} is missing")))
    }
}

impl Broadcast {
    /// Runs `work` with broadcasts stored as bare ids: reading looks them up in `table`, and writing adds them to it.
    pub fn by_id<T>(table: HashMap<u64, Self>, work: impl FnOnce() -> T) -> (T, HashMap<u64, Self>) {
        BY_ID.set(Some(table));
        (work(), BY_ID.take().unwrap_or_default())
    }

    pub fn downgrade(&self) -> WeakBroadcast {
        WeakBroadcast(Arc::downgrade(&self.value))
    }

    pub fn new(id: u64, value: Owned) -> Self {
        Self { id, value: Arc::new(value) }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn value(&self) -> &Owned {
        &self.value
    }
}

impl Object for Broadcast {
    fn type_name(&self) -> &'static str {
        "Broadcast"
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Broadcast({})", self.id)
    }

    fn equals(&self, other: &dyn Object) -> bool {
        other.downcast::<Self>().is_some_and(|other| other.id == self.id)
    }
}

/// The type of the global `TaskContext`.
#[derive(Clone, Copy, Debug)]
pub struct TaskContext;

impl Object for TaskContext {
    fn type_name(&self) -> &'static str {
        "TaskContext"
    }

    fn equals(&self, other: &dyn Object) -> bool {
        other.downcast::<Self>().is_some()
    }
}

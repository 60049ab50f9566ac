//! Accumulators and broadcasts: the variables that tasks share with the driver.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rhai::{Dynamic, FuncRegistration, Module};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::ScriptError;
use super::context::CONTEXT;
use super::library::Fallible;
use crate::value::{Arena, Owned, Packed, Value};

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

    fn on_driver(&self, work: impl FnOnce(&mut Tally) -> Result<Dynamic, ScriptError>) -> Fallible {
        if CONTEXT.with_borrow(|context| context.task.is_some()) {
            let error = ScriptError::new("a task can only `add` to an accumulator");
            return Err(error.help("read its value outside the closure, after the action").into());
        }
        Ok(self.with_tally(work)?)
    }

    fn describe(&self) -> String {
        let name = self.0.name.as_ref().map(|name| format!("name: {name:?}, ")).unwrap_or_default();
        let value = self.with_tally(|tally| tally.value(&Arena::new()).brief());
        format!("{:?}Accumulator(id: {}, {name}value: {value})", self.0.kind, self.0.id)
    }
}

/// A value that every task can read without a copy.
#[derive(Clone, Debug)]
pub struct Broadcast {
    id: u64,
    value: Owned,
    dynamic: Arc<OnceLock<Dynamic>>,
}

/// Tells whether anything still holds a broadcast.
pub struct WeakBroadcast(Weak<OnceLock<Dynamic>>);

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
        (self.id, noted.is_none().then_some(&self.value)).serialize(serializer)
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
        WeakBroadcast(Arc::downgrade(&self.dynamic))
    }

    pub fn new(id: u64, value: Owned) -> Self {
        Self { id, value, dynamic: Arc::default() }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn value(&self) -> &Owned {
        &self.value
    }

    /// The value for the interpreter, converted once.
    pub(super) fn dynamic(&self) -> Result<&Dynamic, ScriptError> {
        if let Some(known) = self.dynamic.get() {
            return Ok(known);
        }
        let converted = self.value.get().to_dynamic()?;
        Ok(self.dynamic.get_or_init(|| converted))
    }
}

/// The type of the global `TaskContext`.
#[derive(Clone, Copy, Debug)]
pub struct TaskContext;

/// Registers a method that takes no arguments, with and without `()`.
fn nullary<T: Clone + Send + Sync + 'static>(module: &mut Module, name: &str, get: fn(&mut T) -> Fallible) {
    FuncRegistration::new(name).set_into_module(module, get);
    FuncRegistration::new_getter(name).set_into_module(module, get);
}

pub(super) fn install(module: &mut Module) {
    module.set_custom_type::<Accumulator>("Accumulator");
    module.set_custom_type::<Broadcast>("Broadcast");
    module.set_custom_type::<TaskContext>("TaskContext");
    for name in ["value", "sum"] {
        nullary::<Accumulator>(module, name, |a| a.on_driver(|tally| Ok(tally.value(&Arena::new()).to_dynamic()?)));
    }
    nullary::<Accumulator>(module, "count", |a| a.on_driver(|tally| Ok(tally.count.into())));
    nullary::<Accumulator>(module, "isZero", |a| a.on_driver(|tally| Ok((tally.count == 0).into())));
    nullary::<Accumulator>(module, "avg", |a| {
        a.on_driver(|tally| {
            let sum = tally.value(&Arena::new()).as_number();
            Ok((sum.ok_or_else(|| ScriptError::new("a collectionAccumulator has no `avg`"))? / tally.count as f64)
                .into())
        })
    });
    nullary::<Accumulator>(module, "reset", |a| {
        a.on_driver(|tally| {
            *tally = Tally::new(a.0.kind);
            Ok(Dynamic::UNIT)
        })
    });
    nullary::<Accumulator>(module, "name", |a| Ok(a.0.name.clone().map_or(Dynamic::UNIT, Dynamic::from)));
    nullary::<Accumulator>(module, "id", |a| Ok((a.id() as i64).into()));
    nullary::<Broadcast>(module, "value", |b| Ok(b.value.get().to_dynamic().map_err(ScriptError::from)?));
    nullary::<Broadcast>(module, "id", |b| Ok((b.id as i64).into()));
    // A broadcast is freed with its last user, so these have nothing left to do.
    nullary::<Broadcast>(module, "unpersist", |_| Ok(Dynamic::UNIT));
    nullary::<Broadcast>(module, "destroy", |_| Ok(Dynamic::UNIT));
    nullary::<TaskContext>(module, "get", |context| Ok(Dynamic::from(*context)));
    for name in ["to_string", "to_debug"] {
        nullary::<Accumulator>(module, name, |a| Ok(a.describe().into()));
        nullary::<Broadcast>(module, name, |b| Ok(format!("Broadcast({})", b.id).into()));
    }
}

//! The arguments of one call, and the errors for those that do not fit.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rhai::{Dynamic, FnPtr, NativeCallContext};

use super::Method;
use crate::api::{Call, Items, SparkContext};
use crate::lang::{Bridge, Closure, ScriptError, as_array};
use crate::rdd::{MAX_PARTITIONS, Merge, Partitioner, Rdd};
use crate::value::{Arena, Owned, Value, View, wire};

type Result<T> = std::result::Result<T, ScriptError>;

/// Positions count from 0, after the receiver.
pub(super) struct Args<'a> {
    pub method: &'static Method,
    pub sc: &'a SparkContext,
    pub call: Call<'a>,
    pub bridge: &'a Bridge,
    pub context: &'a NativeCallContext<'a>,
    pub receiver: Dynamic,
    pub values: &'a [Dynamic],
}

impl Args<'_> {
    pub fn this<T: Clone + 'static>(&self) -> Result<T> {
        cast(&self.receiver)
            .ok_or_else(|| ScriptError::new(format!("{} needs a {}", self.method.name, self.method.receiver)))
    }

    /// The receiver of a method of RDDs.
    pub fn rdd(&self) -> Result<Rdd> {
        self.this()
    }

    pub fn usage(&self) -> String {
        format!("call it as {}, as in {}", self.method.signatures.join(" or "), self.method.example)
    }

    /// The error for an argument that is not what was `wanted`.
    pub fn wrong(&self, at: usize, wanted: &str) -> ScriptError {
        let name =
            self.method.parameters(self.values.len()).and_then(|mut names| names.nth(at)).unwrap_or("an argument");
        let given = self.values.get(at).map_or_else(|| "nothing".to_owned(), |value| self.describe(value));
        ScriptError::new(format!("{} needs {wanted} for `{name}`, not {given}", self.method.name)).help(self.usage())
    }

    fn describe(&self, value: &Dynamic) -> String {
        match Arena::new().import(value) {
            _ if value.is_fnptr() => "a closure".to_owned(),
            Ok(plain) if plain.is_plain() => plain.described(),
            _ => format!("a value of type {}", self.context.engine().map_type_name(value.type_name())),
        }
    }

    /// The argument, if `convert` takes it.
    pub fn get<T>(&self, at: usize, wanted: &str, convert: impl FnOnce(&Dynamic) -> Option<T>) -> Result<T> {
        self.values.get(at).and_then(convert).ok_or_else(|| self.wrong(at, wanted))
    }

    /// Reads an argument that may be left out.
    pub fn optional<T>(&self, at: usize, read: impl FnOnce(&Self, usize) -> Result<T>) -> Result<Option<T>> {
        (at < self.values.len()).then(|| read(self, at)).transpose()
    }

    pub fn int(&self, at: usize) -> Result<i64> {
        self.get(at, "an int", |value| value.as_int().ok())
    }

    pub fn count(&self, at: usize) -> Result<usize> {
        self.get(at, "an int of 0 or more", |value| value.as_int().ok()?.try_into().ok())
    }

    pub fn int_within(&self, at: usize, range: RangeInclusive<usize>) -> Result<usize> {
        let wanted = format!("an int from {} to {}", range.start(), range.end());
        self.get(at, &wanted, |value| int_within(value, range))
    }

    pub fn partitions(&self, at: usize) -> Result<usize> {
        let wanted = format!("a number of partitions from 1 to {MAX_PARTITIONS}");
        self.get(at, &wanted, |value| int_within(value, 1..=MAX_PARTITIONS))
    }

    pub fn flag(&self, at: usize) -> Result<bool> {
        self.get(at, "true or false", |value| value.as_bool().ok())
    }

    pub fn flag_or(&self, at: usize, default: bool) -> Result<bool> {
        Ok(self.optional(at, Self::flag)?.unwrap_or(default))
    }

    pub fn text(&self, at: usize) -> Result<String> {
        self.get(at, "text", text)
    }

    pub fn seed(&self, at: usize) -> Result<u64> {
        Ok(self.optional(at, Self::int)?.map_or_else(|| self.sc.fresh_seed(), i64::cast_unsigned))
    }

    /// An array or a range, each of whose items `convert` takes.
    pub fn list<T>(&self, at: usize, wanted: &str, convert: impl Fn(&Dynamic) -> Option<T>) -> Result<Vec<T>> {
        let items = self.get(at, wanted, as_array)??;
        items.iter().map(convert).collect::<Option<_>>().ok_or_else(|| self.wrong(at, wanted))
    }

    /// Anything that can be a record.
    pub fn plain(&self, at: usize) -> Result<Owned> {
        self.import(at, self.values.get(at).unwrap_or(&Dynamic::UNIT))
    }

    fn import(&self, at: usize, value: &Dynamic) -> Result<Owned> {
        let imported = Owned::import(value)?;
        match foreign_part(imported.get()) {
            None => Ok(imported),
            Some(_) if matches!(imported.get().view(), View::Foreign(_)) => match as_array(value) {
                Some(items) => self.import(at, &items?.into()),
                None => Err(self.wrong(at, "plain data")),
            },
            // Packing turns the ranges within a value into arrays.
            Some(_)
                if let Ok(bytes) = wire::to_bytes(&imported)
                    && let Ok(unpacked) = wire::from_bytes(&bytes) =>
            {
                Ok(unpacked)
            }
            Some(part) => {
                let message = format!(
                    "{} needs plain data, but was given one that holds {}",
                    self.method.name,
                    self.describe(part)
                );
                Err(ScriptError::new(message)
                    .help("a record is (), a bool, a number, a char, text, a blob, an array or a map"))
            }
        }
    }

    /// The records of an array, or of a range without listing them.
    pub fn items(&self, at: usize) -> Result<Items> {
        let ints = |value: &Dynamic| match cast::<Range<i64>>(value) {
            Some(range) => Some((range.start, i128::from(range.end))),
            None => cast::<RangeInclusive<i64>>(value).map(|range| (*range.start(), i128::from(*range.end()) + 1)),
        };
        if let Some((start, end)) = self.values.get(at).and_then(ints) {
            return Items::range(start, end, 1).ok_or_else(|| self.wrong(at, "a range whose length fits in an int"));
        }
        let records = match self.values.get(at) {
            Some(array) if array.is_array() => self.import(at, array)?,
            _ => self.import(at, &self.get(at, "an array or a range", as_array)??.into())?,
        };
        Ok(Items::Array(records))
    }

    pub fn other(&self, at: usize) -> Result<Rdd> {
        self.get(at, "an RDD", cast)
    }

    /// The receiver and the first argument.
    pub fn both(&self) -> Result<[Rdd; 2]> {
        Ok([self.rdd()?, self.other(0)?])
    }

    /// The receiver, and the arguments before `end`.
    pub fn all(&self, end: usize) -> Result<Vec<Rdd>> {
        std::iter::once(self.rdd()).chain((0..end).map(|at| self.other(at))).collect()
    }

    /// A closure that will be called with `arguments` arguments. One that is given a record may unpack it.
    pub fn closure(&self, at: usize, arguments: usize) -> Result<Arc<Closure>> {
        let f = self.bridge.capture(self.context, &self.get(at, "a closure", cast::<FnPtr>)?)?;
        if f.accepts(arguments) || (arguments == 1 && f.arity() > 1) {
            return Ok(f);
        }
        let passed = if arguments == 1 { "1 argument".to_owned() } else { format!("{arguments} arguments") };
        let message = format!("{} passes {passed} to this closure, which takes {}", self.method.name, f.arity());
        Err(ScriptError::new(message).help(self.usage()).at(f.site()))
    }

    /// A closure whose value is used.
    pub fn function(&self, at: usize, arguments: usize) -> Result<Arc<Closure>> {
        let f = self.closure(at, arguments)?;
        f.check_gives_value(self.method.name).map(|()| f)
    }

    pub fn of_record(&self, at: usize) -> Result<Arc<Closure>> {
        self.function(at, 1)
    }

    pub fn merge(&self, at: usize) -> Result<Merge> {
        self.function(at, 2).map(Merge::Call)
    }

    pub fn partitioner(&self, at: usize) -> Result<Partitioner> {
        let wanted = format!("a partitioner, or a number of partitions from 1 to {MAX_PARTITIONS},");
        self.get(at, &wanted, |value| {
            cast(value).or_else(|| int_within(value, 1..=MAX_PARTITIONS).map(Partitioner::Hash))
        })
    }

    /// The partitioner that may end the arguments of a method with a shuffle.
    pub fn placement(&self, at: usize) -> Result<Option<Partitioner>> {
        self.optional(at, Self::partitioner)
    }

    /// All the arguments: a partitioner, a number, or a number and a closure.
    pub fn any_partitioner(&self) -> Result<Partitioner> {
        match self.values.len() {
            1 => self.partitioner(0),
            _ => Ok(Partitioner::Custom { partitions: self.partitions(0)?, f: self.of_record(1)? }),
        }
    }
}

pub(super) fn cast<T: Clone + 'static>(value: &Dynamic) -> Option<T> {
    value.read_lock::<T>().map(|value| value.clone())
}

pub(super) fn text(value: &Dynamic) -> Option<String> {
    value.as_immutable_string_ref().ok().map(|text| text.to_string())
}

/// An int or a float.
pub(super) fn number(value: &Dynamic) -> Option<f64> {
    value.as_float().ok().or_else(|| value.as_int().ok().map(|n| n as f64))
}

fn int_within(value: &Dynamic, range: RangeInclusive<usize>) -> Option<usize> {
    usize::try_from(value.as_int().ok()?).ok().filter(|n| range.contains(n))
}

/// Something in the value that is not plain data. Importing has limited the depth.
fn foreign_part<'a>(value: Value<'a>) -> Option<&'a Dynamic> {
    match value.view() {
        View::Foreign(part) => Some(part),
        View::Array(items) => items.iter().copied().find_map(foreign_part),
        View::Map(fields) | View::Dict(fields) => fields.iter().find_map(|(_, item)| foreign_part(item)),
        _ => None,
    }
}

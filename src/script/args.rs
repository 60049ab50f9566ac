//! The arguments of one call, and the errors for those that do not fit.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Method;
use crate::api::{Call, Items, SparkContext};
use crate::lang::{Caller, Closure, ScriptError, as_array};
use crate::rdd::{MAX_PARTITIONS, Merge, Partitioner, Rdd};
use crate::value::{Arena, Object, Owned, Packed, RangeKind, Tag, Value, ValueError};

type Result<T> = std::result::Result<T, ScriptError>;

/// Positions count from 0, after the receiver.
pub(super) struct Args<'a> {
    pub method: &'static Method,
    pub sc: &'a SparkContext,
    pub call: Call<'a>,
    pub caller: &'a Caller<'a>,
    pub receiver: Value<'a>,
    pub values: &'a [Value<'a>],
}

impl Args<'_> {
    pub fn this<T: Object + Clone>(&self) -> Result<T> {
        cast(self.receiver)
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
        let given = self.values.get(at).map_or_else(|| "nothing".to_owned(), |value| describe(*value));
        ScriptError::new(format!("{} needs {wanted} for `{name}`, not {given}", self.method.name)).help(self.usage())
    }

    /// The argument, if `convert` takes it.
    pub fn get<T>(&self, at: usize, wanted: &str, convert: impl FnOnce(Value) -> Option<T>) -> Result<T> {
        self.values.get(at).copied().and_then(convert).ok_or_else(|| self.wrong(at, wanted))
    }

    /// Reads an argument that may be left out.
    pub fn optional<T>(&self, at: usize, read: impl FnOnce(&Self, usize) -> Result<T>) -> Result<Option<T>> {
        (at < self.values.len()).then(|| read(self, at)).transpose()
    }

    pub fn int(&self, at: usize) -> Result<i64> {
        self.get(at, "an int", |value| value.as_int())
    }

    pub fn count(&self, at: usize) -> Result<usize> {
        self.get(at, "an int of 0 or more", |value| value.as_int()?.try_into().ok())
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
        self.get(at, "true or false", |value| value.as_bool())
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
    pub fn list<T>(&self, at: usize, wanted: &str, convert: impl Fn(Value) -> Option<T>) -> Result<Vec<T>> {
        let arena = Arena::new();
        let items = as_array(&arena, self.value(at))?.ok_or_else(|| self.wrong(at, wanted))?;
        items.iter().copied().map(convert).collect::<Option<_>>().ok_or_else(|| self.wrong(at, wanted))
    }

    /// `()` if it was left out.
    fn value(&self, at: usize) -> Value<'_> {
        self.values.get(at).copied().unwrap_or(Value::UNIT)
    }

    /// Anything that can be a record. Ranges become arrays.
    pub fn plain(&self, at: usize) -> Result<Owned> {
        let (arena, value) = (Arena::new(), self.value(at));
        let value = match as_array(&arena, value)? {
            None if matches!(value.tag(), Tag::Closure | Tag::Foreign) => return Err(self.wrong(at, "plain data")),
            items => items.map_or(value, Value::array),
        };
        let copy = Owned::new(value);
        if copy.get().is_plain() {
            copy.get().children().iter().try_for_each(|record| record.check_depth())?;
            return Ok(copy);
        }
        let mut packed = Packed::new();
        match packed.push(value) {
            Ok(()) => Ok(packed.reader().next(&arena).map_or(Owned::UNIT, Owned::new)),
            Err(ValueError::NotPlain(part)) => {
                let message = format!(
                    "{} needs plain data, but was given one that holds a value of type {part}",
                    self.method.name
                );
                Err(ScriptError::new(message)
                    .help("a record is (), a bool, a number, a char, text, a time, a blob, an array or a map"))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The records of an array, or of a range without listing them.
    pub fn items(&self, at: usize) -> Result<Items> {
        match self.value(at).as_range() {
            Some(range) => {
                let end = i128::from(range.end) + i128::from(range.kind == RangeKind::Inclusive);
                Items::range(range.start, end, range.step)
                    .ok_or_else(|| self.wrong(at, "a range whose length fits in an int"))
            }
            None if matches!(self.value(at).type_name(), "array" | "range") => self.plain(at).map(Items::Array),
            None => Err(self.wrong(at, "an array or a range")),
        }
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
        let f = self.get(at, "a closure", |value| Closure::capture(self.caller, value))??;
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

fn describe(value: Value) -> String {
    match value.tag() {
        Tag::Closure => "a closure".to_owned(),
        _ if value.is_plain() => value.described(),
        _ => format!("a value of type {}", value.type_name()),
    }
}

pub(super) fn cast<T: Object + Clone>(value: Value) -> Option<T> {
    value.as_object().cloned()
}

pub(super) fn text(value: Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// An int or a float.
pub(super) fn number(value: Value) -> Option<f64> {
    value.as_number()
}

fn int_within(value: Value, range: RangeInclusive<usize>) -> Option<usize> {
    usize::try_from(value.as_int()?).ok().filter(|n| range.contains(n))
}

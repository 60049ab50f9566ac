//! Gives a session `sc`, and answers its calls from the table of methods.

use std::time::Instant;

use hashbrown::HashMap;

use super::args::Args;
use super::convert::{STATISTICS, map};
use super::table::{CONF, CONTEXT, ITERATOR, LEVEL, PARTITIONER, RDD};
use super::types::{LocalIterator, STORAGE_LEVELS};
use super::{Method, methods};
use crate::api::SparkContext;
use crate::lang::{Caller, Host, ScriptError, Session};
use crate::value::{Owned, Tag, Value};

/// What a call is taken to leave with its handles at the least. It leaves a byte more for each nanosecond that it
/// takes, since shuffles and caches are freed only with the handles of their RDDs.
const BYTES_PER_CALL: usize = 16 << 10;

type Outcome<'a> = Result<Value<'a>, ScriptError>;

/// Gives the session `sc`, `StorageLevel` and every method that the table has a body for.
pub fn install(session: &mut Session, sc: &SparkContext) {
    let runnable = methods().filter(|method| method.body.is_some());
    session.add_host(Api {
        sc: sc.clone(),
        methods: runnable.map(|method| ((method.receiver, method.name), method)).collect(),
    });
    let levels = Owned::build(|arena| map(arena, STORAGE_LEVELS.map(|(name, level)| (name, arena.object(level)))));
    session.set_global("StorageLevel", levels);
    session.set_global("sc", Owned::object(sc.clone()));
}

struct Api {
    sc: SparkContext,
    /// By receiver and name.
    methods: HashMap<(&'static str, &'static str), &'static Method>,
}

impl Api {
    /// Each method takes any arguments and checks them itself, so that its errors can say what would work.
    fn run<'a>(
        &self,
        caller: &Caller<'a>,
        method: &'static Method,
        receiver: Value,
        values: &[Value],
    ) -> Option<Outcome<'a>> {
        let (sc, body, started) = (&self.sc, method.body?, Instant::now());
        let args = Args { method, sc, call: sc.call(method.name, caller.site), caller, receiver, values };
        if method.parameters(values.len()).is_none() {
            let message = match values.len() {
                0 => format!("{} needs arguments", method.name),
                1 => format!("{} cannot be called with 1 argument", method.name),
                given => format!("{} cannot be called with {given} arguments", method.name),
            };
            return Some(Err(ScriptError::new(message).help(args.usage())));
        }
        let answer = body(&args);
        caller.arena.add_pressure(BYTES_PER_CALL + started.elapsed().as_nanos() as usize);
        Some(answer.map(|answer| answer(caller.arena)))
    }
}

impl Host for Api {
    fn call<'a>(&self, caller: &Caller<'a>, name: &str, args: &[Value<'a>], is_property: bool) -> Option<Outcome<'a>> {
        let find = |receiver| self.methods.get(&(receiver, name)).copied();
        match args {
            [receiver, values @ ..] if let Some(method) = find(receiver.type_name()) => {
                self.run(caller, method, *receiver, values)
            }
            [handle]
                if name == "toString"
                    && [CONTEXT, RDD, PARTITIONER, LEVEL, CONF, ITERATOR].contains(&handle.type_name()) =>
            {
                Some(Ok(caller.arena.str(&handle.to_string())))
            }
            [stats] if stats.tag() == Tag::Map => statistic(*stats, name),
            _ => self.run(caller, find("").filter(|_| !is_property)?, Value::UNIT, args),
        }
    }

    fn next<'a>(&self, caller: &Caller<'a>, iterator: Value) -> Option<Result<Option<Value<'a>>, ScriptError>> {
        let iterator = iterator.as_object::<LocalIterator>()?;
        let next = iterator.try_next(&self.sc.call("toLocalIterator", iterator.site));
        Some(next.map(|record| record.map(|record| caller.arena.copy(record.get()))))
    }
}

/// The fields of `stats()` are methods in Spark, so they too may be followed by `()`.
fn statistic<'a>(stats: Value<'a>, name: &str) -> Option<Outcome<'a>> {
    let missing =
        || ScriptError::new(format!("this map has no `{name}`")).help("values() gives its values as an array");
    let is_statistic = name == "count" || STATISTICS.iter().any(|(known, _)| *known == name);
    is_statistic.then(|| stats.as_fields().and_then(|fields| fields.get(Value::str(name))).ok_or_else(missing))
}

//! Puts the table of methods, the types and the globals into a session.

use std::sync::Arc;

use rhai::{Dynamic, Engine, EvalAltResult, Map, NativeCallContext};

use super::args::Args;
use super::convert::STATISTICS;
use super::method::Body;
use super::table::{CONF, CONTEXT, ITERATOR, LEVEL, PARTITIONER, RDD};
use super::types::{LocalIterator, STORAGE_LEVELS, SparkConf};
use super::{Method, methods};
use crate::api::SparkContext;
use crate::lang::{Bridge, ScriptError, Session, growth};
use crate::rdd::{Partitioner, Rdd, StorageLevel};

type Fallible = Result<Dynamic, Box<EvalAltResult>>;

/// Gives the session `sc`, `StorageLevel` and every method that the table has a body for.
pub fn install(session: &mut Session, sc: &SparkContext) {
    let host = Arc::new(Host { sc: sc.clone(), bridge: session.bridge() });
    let engine = session.engine_mut();
    add_type(engine, &host, CONTEXT, |sc: &SparkContext| {
        format!("SparkContext(master = {}, app id = {})", sc.master(), sc.app_id())
    });
    add_type(engine, &host, RDD, Rdd::to_string);
    add_type(engine, &host, PARTITIONER, Partitioner::to_string);
    add_type(engine, &host, CONF, |_: &SparkConf| CONF.to_owned());
    add_type(engine, &host, ITERATOR, |_: &LocalIterator| "<iterator>".to_owned());
    add_type(engine, &host, LEVEL, |level: &StorageLevel| {
        let name = STORAGE_LEVELS.iter().find(|(_, known)| known == level).map_or("", |(name, _)| name);
        format!("StorageLevel.{name}")
    });
    add_equality(engine, |a: &Rdd, b| a.id() == b.id());
    add_equality(engine, Partitioner::agrees_with);
    add_equality(engine, StorageLevel::eq);
    engine.register_iterator_result::<LocalIterator, Dynamic>();
    add_functions(engine, &host);
    for name in STATISTICS.iter().map(|(name, _)| *name).chain(["count"]) {
        // The fields of `stats()` are methods in Spark, so they too may be followed by `()`.
        engine.register_fn(name, move |stats: &mut Map| -> Fallible {
            let missing =
                || ScriptError::new(format!("this map has no `{name}`")).help("values() gives its values as an array");
            Ok(stats.get(name).ok_or_else(missing)?.clone())
        });
    }
    let levels = STORAGE_LEVELS.iter().map(|(name, level)| ((*name).into(), Dynamic::from(*level)));
    session.set_global("StorageLevel", Dynamic::from_map(levels.collect()));
    session.set_global("sc", Dynamic::from(sc.clone()));
}

struct Host {
    sc: SparkContext,
    bridge: Bridge,
}

/// A method, ready to be called.
#[derive(Clone)]
struct Bound {
    host: Arc<Host>,
    method: &'static Method,
    body: Body,
}

impl Bound {
    fn all(host: &Arc<Host>, receiver: &str) -> impl Iterator<Item = Self> {
        let own = methods().filter(move |method| method.receiver == receiver);
        own.filter_map(|method| Some(Self { host: host.clone(), method, body: method.body? }))
    }

    fn call(&self, context: &NativeCallContext, receiver: Dynamic, values: &[Dynamic]) -> Fallible {
        let (Host { sc, bridge }, method) = (&*self.host, self.method);
        let call = sc.call(method.name, bridge.site(context));
        let args = Args { method, sc, call, bridge, context, receiver, values };
        if method.parameters(values.len()).is_none() {
            let message = match values.len() {
                0 => format!("{} needs arguments", method.name),
                1 => format!("{} cannot be called with 1 argument", method.name),
                given => format!("{} cannot be called with {given} arguments", method.name),
            };
            return Err(ScriptError::new(message).help(args.usage()).into());
        }
        let result = (self.body)(&args);
        // The budget has already allowed for an action's result.
        growth::forget();
        Ok(result?)
    }
}

/// Each method takes any arguments and checks them itself, so that its errors can say what would work.
fn add_type<T: Clone + Send + Sync + 'static>(
    engine: &mut Engine,
    host: &Arc<Host>,
    name: &str,
    text: fn(&T) -> String,
) {
    engine.register_type_with_name::<T>(name);
    for printer in ["to_string", "to_debug", "toString"] {
        engine.register_fn(printer, move |this: &mut T| text(this));
    }
    for bound in Bound::all(host, name) {
        macro_rules! register {
            ($name:expr $(, $value:ident)*) => {{
                let bound = bound.clone();
                engine.register_fn($name, move |context: NativeCallContext, this: &mut T $(, $value: Dynamic)*| {
                    bound.call(&context, Dynamic::from(this.clone()), &[$($value),*])
                });
            }};
        }
        let name = bound.method.name;
        register!(format!("get${name}"));
        register!(name);
        register!(name, a);
        register!(name, a, b);
        register!(name, a, b, c);
        register!(name, a, b, c, d);
        register!(name, a, b, c, d, e);
    }
}

fn add_functions(engine: &mut Engine, host: &Arc<Host>) {
    for bound in Bound::all(host, "") {
        macro_rules! register {
            ($($value:ident),*) => {{
                let bound = bound.clone();
                engine.register_fn(bound.method.name, move |context: NativeCallContext $(, $value: Dynamic)*| {
                    bound.call(&context, Dynamic::UNIT, &[$($value),*])
                });
            }};
        }
        register!();
        register!(a);
        register!(a, b);
        register!(a, b, c);
    }
}

fn add_equality<T: Clone + Send + Sync + 'static>(engine: &mut Engine, same: fn(&T, &T) -> bool) {
    engine.register_fn("==", move |a: &mut T, b: T| same(a, &b));
    engine.register_fn("!=", move |a: &mut T, b: T| !same(a, &b));
}

//! Cuts a closure loose from the session, or says why it cannot run in a task.

use std::sync::{Arc, OnceLock};

use super::captured::{Callback, Captured, Closure, Code, Reach};
use crate::lang::library::{FloatRange, Regex, changes_receiver};
use crate::lang::rules::Receiver;
use crate::lang::runtime::{self, Environment, Functions, Mention, Pointer, TaskContext};
use crate::lang::syntax::tree::{Expr, Function, Kind, Location, Name};
use crate::lang::{Accumulator, Broadcast, Caller, ScriptError, Site};
use crate::value::{Fields, MAX_DEPTH, Owned, Tag, Value, ValueError, View, deeper};

type Result<T> = std::result::Result<T, ScriptError>;

impl Closure {
    /// `None` unless `value` is a closure, or a function as a value.
    pub fn capture(caller: &Caller, value: Value) -> Option<Result<Arc<Self>>> {
        let (pointer, environment) = (Pointer::of(value)?, caller.program.environment());
        let site = match pointer.code {
            runtime::Code::Lambda(function, _) => function.site,
            runtime::Code::Named(_) => caller.site,
        };
        let seed = caller.program.next_seed.replace(caller.program.next_seed.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mut capturer =
            Capturer { environment: &environment, reach: Reach::default(), changing_methods: Vec::new(), depth: 0 };
        let callback = capturer.callback(pointer, site);
        Some(
            callback.map(|callback| {
                Arc::new(Self { callback, reach: capturer.reach, seed, site, revived: OnceLock::new() })
            }),
        )
    }
}

struct Capturer<'c> {
    environment: &'c Environment,
    reach: Reach,
    /// The fields of captured maps that hold a closure which changes its map.
    changing_methods: Vec<Name>,
    depth: usize,
}

impl Capturer<'_> {
    fn changes(&self) -> Changes<'_> {
        Changes { functions: &self.environment.functions, methods: &self.changing_methods }
    }

    fn callback(&mut self, pointer: Pointer, site: Site) -> Result<Callback> {
        let code = match pointer.code {
            runtime::Code::Lambda(function, handle) => {
                let captures = function.captures.iter().zip(pointer.captures).map(|(capture, cell)| {
                    let value =
                        Some(cell.children()[0]).filter(|value| !capture.is_only_called || value.tag() == Tag::Closure);
                    self.value(&capture.variable.name, value.unwrap_or(Value::UNIT), capture.site)
                });
                let captures = captures.collect::<Result<_>>()?;
                if let Some((at, site)) = self.changes().to_captures(function).first() {
                    return Err(ScriptError::lost_change(function.captures[*at].variable.name).at(*site));
                }
                self.follow(function)?;
                Code::Lambda(handle.to_object().unwrap_or_default(), captures)
            }
            runtime::Code::Named(name) => {
                self.name(Mention { name, site, is_call: true }).map(|()| Code::Named(name))?
            }
        };
        let curried = pointer.curried.iter().map(|value| self.value("a curried argument", *value, site));
        Ok(Callback { code, curried: curried.collect::<Result<_>>()? })
    }

    /// Takes along all that the names in `code` stand for.
    fn follow(&mut self, code: &Function) -> Result<()> {
        self.environment.names_in(code).into_iter().try_for_each(|mention| self.name(mention))
    }

    fn name(&mut self, Mention { name, site, is_call }: Mention) -> Result<()> {
        self.reach.prints |= matches!(&*name, "print" | "println" | "eprintln" | "debug" | "eval");
        self.reach.uses_random |= matches!(&*name, "rand" | "rand_normal" | "eval");
        let constant = self.environment.globals.get(&name).map(|cell| cell.children()[0]);
        if let Some(value) = constant.filter(|value| !is_call || value.tag() == Tag::Closure)
            && self.reach.globals.iter().all(|(known, _)| *known != name)
        {
            // It is listed first, in case its code leads back to it.
            let at = self.reach.globals.len();
            self.reach.globals.push((name, Captured::Plain(Owned::UNIT)));
            self.reach.globals[at].1 = self.value(name.written(), value, site)?;
        }
        if self.reach.functions.named(name).is_empty() {
            let reached = self.environment.functions.named(name);
            reached.iter().for_each(|function| self.reach.functions.define(name, function.clone()));
            reached.iter().try_for_each(|function| deeper(|| self.follow(function)))?;
        }
        Ok(())
    }

    fn value(&mut self, name: &str, value: Value, site: Site) -> Result<Captured> {
        self.depth += 1;
        // The copy comes first: it runs out of memory where shared parts would keep a mere walk busy for ever.
        let copy = (value.tag() != Tag::Closure).then(|| Owned::new(value)).filter(|copy| copy.get().is_plain());
        let captured = match copy {
            Some(copy) => copy.get().check_depth().map(|()| Captured::Plain(copy)).map_err(Into::into),
            None if self.depth <= MAX_DEPTH => self.special(name, value, site),
            None if value.first_not_plain().is_some_and(|part| part.tag() == Tag::Closure) => {
                Err(ScriptError::new(format!("`{name}` captures itself; write it as a `fn`")))
            }
            None => Err(ValueError::TooDeep.into()),
        };
        self.depth -= 1;
        captured.map_err(|error| error.at(site))
    }

    fn entries(&mut self, name: &str, fields: Fields, site: Site) -> Result<Vec<[Captured; 2]>> {
        let entry = |(key, value): (Value, Value)| {
            if let (Some(key), Some(runtime::Code::Lambda(function, _))) =
                (key.as_str(), Pointer::of(value).map(|f| f.code))
                && self.changes().to_this(function, 0)
            {
                self.changing_methods.push(key.into());
            }
            Ok([self.value(name, key, site)?, self.value(name, value, site)?])
        };
        fields.iter().map(entry).collect()
    }

    /// Captures a value that is not plain data.
    fn special(&mut self, name: &str, value: Value, site: Site) -> Result<Captured> {
        Ok(match value.view() {
            View::Array(items) => {
                Captured::Array(items.iter().map(|item| self.value(name, *item, site)).collect::<Result<_>>()?)
            }
            View::Map(fields) => Captured::Map(self.entries(name, fields, site)?),
            View::Dict(fields) => Captured::Dict(self.entries(name, fields, site)?),
            View::Range(range) => Captured::Range(*range),
            _ if let Some(pointer) = Pointer::of(value) => Captured::Callback(self.callback(pointer, site)?),
            _ if let Some(range) = value.as_object::<FloatRange>() => Captured::FloatRange(*range),
            _ if let Some(regex) = value.as_object::<Regex>() => Captured::Regex(regex.clone()),
            _ if let Some(broadcast) = value.as_object::<Broadcast>() => Captured::Broadcast(broadcast.clone()),
            _ if let Some(accumulator) = value.as_object::<Accumulator>() => {
                self.reach.uses_accumulators = true;
                Captured::Accumulator(accumulator.clone())
            }
            _ if value.as_object::<TaskContext>().is_some() => Captured::TaskContext,
            _ => return Err(stays_on_driver(name, value.type_name())),
        })
    }
}

fn stays_on_driver(name: &str, kind: &str) -> ScriptError {
    match kind {
        "RDD" | "SparkContext" => {
            ScriptError::new(format!("`{name}` cannot be used inside a task: only the driver has the {kind}"))
                .help("`join` the two RDDs, or `collect` the small one first and use the result or a `broadcast` of it")
        }
        _ => ScriptError::new(format!("`{name}` cannot be sent to a task: a {kind} is not plain data"))
            .help("copy the fields that the task needs into variables first"),
    }
}

/// Finds the changes that are plain to see, so that they are refused before any job. The evaluator refuses the rest.
struct Changes<'c> {
    functions: &'c Functions,
    methods: &'c [Name],
}

impl Changes<'_> {
    /// The position of each capture that it changes, and where it does.
    fn to_captures(&self, function: &Function) -> Vec<(usize, Site)> {
        let mut changed = Vec::new();
        function.body.walk_own(&mut |expr| match &expr.kind {
            Kind::Lambda(inner) => {
                changed.extend(
                    self.to_captures(inner).into_iter().map(|(at, site)| (inner.captures[at].variable.location, site)),
                );
            }
            _ => changed.extend(self.place(expr, 0).map(|location| (location, expr.site))),
        });
        let captured =
            |(location, site)| if let Location::Capture(at) = location { Some((at as usize, site)) } else { None };
        changed.into_iter().filter_map(captured).collect()
    }

    /// `depth` counts the methods on the way here. One that calls itself changes nothing by that alone.
    fn to_this(&self, function: &Function, depth: usize) -> bool {
        const MAX_METHOD_DEPTH: usize = 4;
        let mut changes = false;
        if depth < MAX_METHOD_DEPTH {
            function.body.walk_own(&mut |inner| changes |= self.place(inner, depth + 1) == Some(Location::This));
        }
        changes
    }

    /// The variable that this expression itself changes, if any.
    fn place(&self, expr: &Expr, depth: usize) -> Option<Location> {
        let call = match &expr.kind {
            Kind::Assign { target, .. } => return Some(target.place_root()?.location),
            Kind::Call(call) if call.is_method() => call,
            _ => return None,
        };
        let changes =
            match (self.functions.called_by(call.callee()), &*call.name, call.args.last().map(|last| &last.kind)) {
                (Some(function), ..) | (None, "for_each", Some(Kind::Lambda(function))) => {
                    self.to_this(function, depth)
                }
                (None, "split", Some(Kind::Const(at))) => at.get().as_int().is_some(),
                _ if self.methods.contains(&call.name) => true,
                _ => changes_receiver(call.name, call.args.len()) && Receiver::of(call, true, |_| false).is_place(),
            };
        Some(call.receiver().filter(|_| changes)?.place_root()?.location)
    }
}

//! A closure cut loose from the session: its code, the `fn`s it reaches and the values it uses.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rhai::{Dynamic, FnPtr, NativeCallContext, Scope};
use serde::{Deserialize, Serialize};

use super::functions::Functions;
use super::library::Regex;
use super::machine::{Machine, Program};
use super::shared::TaskContext;
use super::tree::{Call, Expr, Function, Kind, Name};
use super::{Accumulator, Broadcast, Interrupt, ScriptError, Site, changes_receiver};
use crate::value::{MAX_DEPTH, Owned};

/// Everything that a task needs to run one closure.
#[derive(Debug, Serialize, Deserialize)]
pub struct Closure {
    pub callback: Callback,
    /// The `fn`s that it reaches, as they were when it was captured.
    pub functions: Functions,
    /// The constants that those `fn`s use.
    pub globals: Vec<(Name, Captured)>,
    /// Seeds `rand()`, together with the partition.
    pub seed: u64,
    site: Site,
    effects: Effects,
}

/// What a closure may do besides giving a value.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Effects {
    prints: bool,
    uses_accumulators: bool,
    uses_chance: bool,
}

/// A function pointer, as data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Callback {
    pub code: Code,
    /// Leading arguments, from `curry`.
    pub curried: Vec<Captured>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Code {
    Lambda {
        function: Arc<Function>,
        captures: Vec<(Name, Captured)>,
    },
    /// A `fn`, or a function of the library.
    Named(Name),
}

/// A value that a closure uses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Captured {
    Plain(Owned),
    /// An array with something in it that is not plain.
    Array(Vec<Captured>),
    Map(Vec<(Name, Captured)>),
    Callback(Callback),
    Range {
        start: i64,
        end: i64,
        inclusive: bool,
    },
    Regex(Regex),
    Accumulator(Accumulator),
    Broadcast(Broadcast),
    TaskContext,
}

impl Closure {
    /// How many arguments it takes. For a function of the library, which may take several numbers of them, 1.
    pub fn arity(&self) -> usize {
        let params = match &self.callback.code {
            Code::Lambda { function, .. } => Some(function.params.len()),
            Code::Named(name) => self.functions.named(name).map(|function| function.params.len()).min(),
        };
        params.map_or(1, |params| params.saturating_sub(self.callback.curried.len()))
    }

    /// Whether it can be called with this many arguments.
    pub fn accepts(&self, arguments: usize) -> bool {
        match &self.callback.code {
            Code::Lambda { .. } => self.arity() == arguments,
            Code::Named(name) => {
                self.functions.named(name).next().is_none()
                    || self.functions.function(name, arguments + self.callback.curried.len()).is_some()
            }
        }
    }

    pub fn site(&self) -> Site {
        self.site
    }

    pub fn prints(&self) -> bool {
        self.effects.prints
    }

    pub fn uses_accumulators(&self) -> bool {
        self.effects.uses_accumulators
    }

    pub fn uses_chance(&self) -> bool {
        self.effects.uses_chance
    }

    /// Refuses a closure that ends in `push` or its kin, which give `()`.
    pub fn check_gives_value(&self, method: &str) -> Result<(), ScriptError> {
        fn leaves_with_value(expr: &Expr) -> bool {
            let is_unit = |value: &Expr| matches!(&value.kind, Kind::Const(value) if value.get().is_unit());
            matches!(&expr.kind, Kind::Return(value) | Kind::Break(value) if !is_unit(value))
        }
        fn last_call(expr: &Expr) -> Option<(&Call, Site)> {
            match &expr.kind {
                Kind::Block(statements) => last_call(statements.last()?),
                Kind::Return(value) => last_call(value),
                Kind::If { then, otherwise, .. } => last_call(then).or_else(|| last_call(otherwise)),
                Kind::For { body, .. } | Kind::While { body, .. } if !body.any(leaves_with_value) => last_call(body),
                Kind::Call(call) if matches!(&*call.name, "push" | "append" | "insert") => Some((call, expr.site)),
                _ => None,
            }
        }
        let function = match &self.callback.code {
            Code::Lambda { function, .. } => Some(function),
            Code::Named(name) => self.functions.named(name).next(),
        };
        match function.and_then(|function| last_call(&function.body)) {
            Some((call, site)) if self.functions.called_by(call).is_none() => {
                let array = call.args.first().and_then(Expr::place_root).filter(|name| !name.starts_with("__"));
                let error = ScriptError::new(format!("{method}'s closure ends in `{}`, which gives ()", call.name));
                Err(error
                    .help(format!("end it with the array: `...; {}`", array.map_or("items", |name| name)))
                    .at(site))
            }
            _ => Ok(()),
        }
    }

    /// An engine of its own that runs this closure, and the pointer to call there.
    pub fn instantiate(&self, interrupt: Interrupt) -> Result<(Machine, FnPtr), ScriptError> {
        let mut machine = Machine::new(interrupt);
        machine.program.0.write().functions = self.functions.clone();
        self.functions.iter().try_for_each(|function| machine.load(function))?;
        for (name, value) in &self.globals {
            let value = value.revive(&mut machine)?;
            machine.program.0.write().globals.insert(name.to_string(), value);
        }
        let pointer = self.callback.revive(&mut machine)?;
        Ok((machine, pointer))
    }
}

impl Callback {
    fn revive(&self, machine: &mut Machine) -> Result<FnPtr, ScriptError> {
        let pointer = match &self.code {
            Code::Named(name) => FnPtr::new(&**name).ok(),
            Code::Lambda { function, captures } => {
                let mut scope = Scope::new();
                for (name, value) in captures {
                    scope.push_dynamic(&**name, value.revive(machine)?);
                }
                machine
                    .eval(&mut scope, &Expr { kind: Kind::Lambda(function.clone()), site: function.site })?
                    .try_cast()
            }
        };
        let mut pointer = pointer.ok_or_else(|| ScriptError::new("a closure could not be rebuilt"))?;
        for value in &self.curried {
            pointer.add_curry(value.revive(machine)?);
        }
        Ok(pointer)
    }
}

impl Captured {
    /// The value for the interpreter.
    pub fn revive(&self, machine: &mut Machine) -> Result<Dynamic, ScriptError> {
        Ok(match self {
            Self::Plain(value) => value.get().to_dynamic()?,
            Self::Array(items) => {
                Dynamic::from_array(items.iter().map(|item| item.revive(machine)).collect::<Result<_, _>>()?)
            }
            Self::Map(fields) => {
                let fields = fields.iter().map(|(name, value)| Ok(((&**name).into(), value.revive(machine)?)));
                Dynamic::from_map(fields.collect::<Result<_, ScriptError>>()?)
            }
            Self::Callback(callback) => callback.revive(machine)?.into(),
            Self::Range { start, end, inclusive: false } => Dynamic::from(*start..*end),
            Self::Range { start, end, inclusive: true } => Dynamic::from(*start..=*end),
            Self::Regex(regex) => Dynamic::from(regex.clone()),
            Self::Accumulator(accumulator) => Dynamic::from(accumulator.clone()),
            Self::Broadcast(broadcast) => Dynamic::from(broadcast.clone()),
            Self::TaskContext => Dynamic::from(TaskContext),
        })
    }
}

pub(super) fn capture(
    program: &Program,
    context: &NativeCallContext,
    pointer: &FnPtr,
    seed: u64,
) -> Result<Closure, ScriptError> {
    let call_site = program.positions.site(context.call_position()).unwrap_or_default();
    let site = program.closures.get(pointer.fn_name()).map_or(call_site, |known| known.function.site);
    let mut gathered = Gathered::default();
    let callback = Capturer { program, context, gathered: &mut gathered, depth: 0 }.callback(pointer, site)?;
    let Gathered { functions, globals, effects, .. } = gathered;
    Ok(Closure { callback, functions, globals, seed, site, effects })
}

#[derive(Default)]
struct Gathered {
    functions: Functions,
    globals: Vec<(Name, Captured)>,
    effects: Effects,
    changing_methods: Vec<Name>,
}

struct Capturer<'c> {
    program: &'c Program,
    context: &'c NativeCallContext<'c>,
    gathered: &'c mut Gathered,
    depth: usize,
}

/// The variables that a function uses but does not declare, each with its first use.
fn free_variables(function: &Function) -> Vec<(Name, Site)> {
    let mut free: Vec<(Name, Site)> = Vec::new();
    function.walk_scoped(&mut |expr, declared| match &expr.kind {
        Kind::Var(name) if !declared.contains(&name) && !free.iter().any(|(known, _)| known == name) => {
            free.push((name.clone(), expr.site));
        }
        _ => {}
    });
    free
}

fn is_plain_name(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Const(value) if value.get().as_str().is_some_and(rhai::is_valid_identifier))
}

impl Capturer<'_> {
    fn changes(&self) -> Changes<'_> {
        Changes { functions: &self.program.functions, methods: &self.gathered.changing_methods }
    }

    fn callback(&mut self, pointer: &FnPtr, site: Site) -> Result<Callback, ScriptError> {
        let mut values = pointer.curry().iter();
        let code = match self.program.closures.get(pointer.fn_name()) {
            Some(known) => {
                let uses = free_variables(&known.function);
                let captures = known.captures.iter().zip(&mut values).map(|(name, value)| {
                    let site = uses.iter().find(|(used, _)| used == name).map_or(site, |(_, site)| *site);
                    Ok((name.clone(), self.value(name, value, site)?))
                });
                let captures = captures.collect::<Result<_, ScriptError>>()?;
                self.code(&known.function)?;
                Code::Lambda { function: known.function.clone(), captures }
            }
            None if pointer.is_anonymous() => {
                return Err(
                    ScriptError::new("a closure made by `eval` or an imported file cannot run in a task").at(site)
                );
            }
            None => {
                self.name(pointer.fn_name())?;
                Code::Named(pointer.fn_name().into())
            }
        };
        let curried = values.map(|value| self.value("a curried argument", value, site)).collect::<Result<_, _>>()?;
        Ok(Callback { code, curried })
    }

    /// Takes along every `fn` of this name.
    fn name(&mut self, name: &str) -> Result<(), ScriptError> {
        self.gathered.effects.prints |= matches!(name, "print" | "println" | "eprintln" | "debug" | "eval");
        self.gathered.effects.uses_chance |= matches!(name, "rand" | "rand_normal" | "eval");
        if self.gathered.functions.named(name).next().is_some() {
            return Ok(());
        }
        let reached: Vec<_> = self.program.functions.named(name).collect();
        reached.iter().for_each(|function| self.gathered.functions.define((*function).clone()));
        for function in reached {
            for (name, site) in free_variables(function) {
                self.global(&name, site)?;
            }
            self.code(function)?;
        }
        Ok(())
    }

    fn global(&mut self, name: &Name, site: Site) -> Result<(), ScriptError> {
        match self.program.globals.get(&**name) {
            Some(_) if self.gathered.globals.iter().any(|(known, _)| known == name) => {}
            Some(value) => {
                let value = self.value(name, value, site)?;
                self.gathered.globals.push((name.clone(), value));
            }
            None => self.name(name)?,
        }
        Ok(())
    }

    /// Follows the calls in a function, and refuses it if it changes what it captured.
    fn code(&mut self, function: &Function) -> Result<(), ScriptError> {
        let (mut names, mut changed, mut imported) = (Vec::new(), None, None);
        function.walk_scoped(&mut |expr, declared| {
            match &expr.kind {
                Kind::Var(name) if name.contains("::") => imported = Some((name.clone(), expr.site)),
                Kind::Call(call) if call.name.contains("::") => imported = Some((call.name.clone(), expr.site)),
                // Any `fn` may be meant.
                Kind::Call(call) if matches!(&*call.name, "Fn" | "eval") && !call.args.iter().all(is_plain_name) => {
                    let known = self.program.functions.iter().filter_map(|function| function.name.as_deref());
                    names.extend(known.chain([&*call.name]).map(str::to_owned));
                }
                Kind::Call(call) => names.push(call.name.to_string()),
                // It may be given to `Fn`.
                Kind::Const(value) => {
                    let is_fn = |name: &&str| self.program.functions.named(name).next().is_some();
                    names.extend(value.get().as_str().filter(is_fn).map(str::to_owned));
                }
                _ => {}
            }
            let root = self.changes().place(expr, 0).and_then(Expr::place_root);
            if let Some(root) = root.filter(|root| !declared.contains(root) && &***root != "this") {
                changed.get_or_insert((root.clone(), expr.site));
            }
        });
        if let Some((name, site)) = imported {
            let error = ScriptError::new(format!("a task cannot use `{name}`: imported modules stay on the driver"));
            return Err(error
                .help("load the file with `:load` or `-i`, which makes its `fn`s the session's own")
                .at(site));
        }
        if let Some((name, site)) = changed {
            let error = ScriptError::new(format!(
                "a task cannot change `{name}`: it has only a copy, so the change would be lost"
            ));
            return Err(error
                .help(
                    "call `add(x)` on an accumulator (`sc.longAccumulator`), or use `reduce`, `aggregate` or `collect`",
                )
                .at(site));
        }
        names.iter().try_for_each(|name| self.name(name))
    }

    fn value(&mut self, name: &str, value: &Dynamic, site: Site) -> Result<Captured, ScriptError> {
        self.depth += 1;
        let captured = match Owned::import(value) {
            _ if self.depth > MAX_DEPTH => {
                Err(ScriptError::new(format!("`{name}` captures itself; write it as a `fn`")))
            }
            Ok(plain) if plain.get().is_plain() => Ok(Captured::Plain(plain)),
            Ok(_) => self.special(name, value, site),
            Err(error) => Err(error.into()),
        };
        self.depth -= 1;
        captured.map_err(|error| error.at(site))
    }

    fn special(&mut self, name: &str, value: &Dynamic, site: Site) -> Result<Captured, ScriptError> {
        let value = &value.flatten_clone();
        Ok(if let Ok(items) = value.as_array_ref() {
            Captured::Array(items.iter().map(|item| self.value(name, item, site)).collect::<Result<_, _>>()?)
        } else if let Ok(map) = value.as_map_ref() {
            let fields = map.iter().map(|(key, item)| Ok((key.as_str().into(), self.value(name, item, site)?)));
            let fields: Vec<(Name, Captured)> = fields.collect::<Result<_, ScriptError>>()?;
            for (key, field) in &fields {
                if let Captured::Callback(Callback { code: Code::Lambda { function, .. }, .. }) = field
                    && self.changes().changes_this(function, 0)
                {
                    self.gathered.changing_methods.push(key.clone());
                }
            }
            Captured::Map(fields)
        } else if let Some(pointer) = value.read_lock::<FnPtr>() {
            Captured::Callback(self.callback(&pointer, site)?)
        } else if let Some(range) = value.read_lock::<Range<i64>>() {
            Captured::Range { start: range.start, end: range.end, inclusive: false }
        } else if let Some(range) = value.read_lock::<RangeInclusive<i64>>() {
            Captured::Range { start: *range.start(), end: *range.end(), inclusive: true }
        } else if let Some(regex) = value.read_lock::<Regex>() {
            Captured::Regex(regex.clone())
        } else if let Some(accumulator) = value.read_lock::<Accumulator>() {
            self.gathered.effects.uses_accumulators = true;
            Captured::Accumulator(accumulator.clone())
        } else if let Some(broadcast) = value.read_lock::<Broadcast>() {
            Captured::Broadcast(broadcast.clone())
        } else if value.is::<TaskContext>() {
            Captured::TaskContext
        } else if let Some(items) = super::as_array(value) {
            Captured::Plain(Owned::import(&items?.into())?)
        } else {
            let kind = self.context.engine().map_type_name(value.type_name());
            return Err(match kind {
                "RDD" | "SparkContext" => ScriptError::new(format!(
                    "`{name}` cannot be used inside a task: only the driver has the {kind}"
                ))
                .help(
                    "`join` the two RDDs, or `collect` the small one first and use the result or a `broadcast` of it",
                ),
                _ => ScriptError::new(format!("`{name}` cannot be sent to a task: a {kind} is not plain data"))
                    .help("copy the fields that the task needs into variables first"),
            });
        })
    }
}

/// Tells which expressions change a place.
struct Changes<'c> {
    functions: &'c Functions,
    /// The fields of captured maps that hold a closure which changes its map.
    methods: &'c [Name],
}

impl Changes<'_> {
    /// `depth` counts the methods on the way here. One that calls itself changes nothing by that alone.
    fn changes_this(&self, function: &Function, depth: usize) -> bool {
        const MAX_METHOD_DEPTH: usize = 4;
        let is_this = |place: &Expr| place.place_root().is_some_and(|root| &**root == "this");
        depth < MAX_METHOD_DEPTH && function.body.any(|inner| self.place(inner, depth + 1).is_some_and(is_this))
    }

    /// The place that this expression itself changes, if any.
    fn place<'e>(&self, expr: &'e Expr, depth: usize) -> Option<&'e Expr> {
        let call = match &expr.kind {
            Kind::Assign { target, .. } => return Some(target),
            Kind::Call(call) if call.is_method() => call,
            _ => return None,
        };
        let changes = match (self.functions.called_by(call), &*call.name, call.args.last().map(|last| &last.kind)) {
            (Some(function), ..) | (None, "for_each", Some(Kind::Lambda(function))) => {
                self.changes_this(function, depth)
            }
            (None, "split", Some(Kind::Const(at))) => at.get().as_int().is_some(),
            _ => changes_receiver(&call.name, call.args.len() - 1) || self.methods.contains(&call.name),
        };
        call.args.first().filter(|_| changes)
    }
}

//! A closure as data that can be sent anywhere: its code, the `fn`s it reaches and the values it uses.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::lang::library::{FloatRange, Regex};
use crate::lang::runtime::context::Random;
use crate::lang::runtime::{Environment, Functions, TaskContext, access};
use crate::lang::syntax::tree::{Call, Expr, Function, Kind, Name};
use crate::lang::{Accumulator, Broadcast, ScriptError, Site};
use crate::value::{Arena, IntRange, Owned, Value};

/// Everything that a task needs to run one closure.
#[derive(Debug, Serialize, Deserialize)]
pub struct Closure {
    pub(super) callback: Callback,
    pub(super) reach: Reach,
    /// Seeds `rand()`, together with the partition.
    pub(super) seed: u64,
    pub(super) site: Site,
    #[serde(skip)]
    pub(super) revived: OnceLock<Revived>,
}

/// What a closure uses besides its variables, and what it may do besides giving a value.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Reach {
    /// As they were when it was captured.
    pub functions: Functions,
    pub globals: Vec<(Name, Captured)>,
    pub prints: bool,
    pub uses_accumulators: bool,
    pub uses_random: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Callback {
    pub code: Code,
    /// Leading arguments, from `curry`.
    pub curried: Vec<Captured>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Code {
    /// With a value for each of its captures.
    Lambda(Arc<Function>, Vec<Captured>),
    /// A `fn`, or a function of the library.
    Named(Name),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Captured {
    Plain(Owned),
    /// Containers with something in them that is not plain.
    Array(Vec<Captured>),
    Map(Vec<[Captured; 2]>),
    Dict(Vec<[Captured; 2]>),
    Callback(Callback),
    Range(IntRange),
    FloatRange(FloatRange),
    Regex(Regex),
    Accumulator(Accumulator),
    Broadcast(Broadcast),
    TaskContext,
}

/// The same as values, which all the tasks of a process share.
#[derive(Debug)]
pub(super) struct Revived {
    /// The closure, and then the cell of each constant.
    values: Owned,
    environment: Arc<Environment>,
}

impl Closure {
    /// The closure as a value, and what its code sees. Neither may be used once `self` is gone.
    #[allow(unsafe_code, reason = "keeps values beside the arena that they borrow")]
    pub(in crate::lang) fn revived(&self) -> (Value<'_>, &Arc<Environment>) {
        let Reach { functions, globals, .. } = &self.reach;
        let revived = self.revived.get_or_init(|| {
            let values = Owned::build(|arena| {
                let cells = globals.iter().map(|(_, value)| arena.fixed_cell(value.revive(arena)));
                arena.collect(std::iter::once(self.callback.revive(arena)).chain(cells))
            });
            // SAFETY: the values are kept with the environment, and whoever clones that holds the closure too.
            let cells = values.items()[1..].iter().map(|cell| unsafe { cell.detach() });
            let mut environment = Environment { functions: functions.clone(), ..Environment::default() };
            environment.globals.extend(globals.iter().map(|(name, _)| *name).zip(cells));
            Revived { values, environment: Arc::new(environment) }
        });
        (revived.values.items()[0], &revived.environment)
    }

    /// Its code; for a name, that of the `fn` with the fewest parameters.
    fn function(&self) -> Option<&Arc<Function>> {
        match &self.callback.code {
            Code::Lambda(function, _) => Some(function),
            Code::Named(name) => self.reach.functions.named(*name).iter().min_by_key(|function| function.params.len()),
        }
    }

    /// How many arguments it takes. For a function of the library, which may take several numbers of them, 1.
    pub fn arity(&self) -> usize {
        self.function().map_or(1, |function| function.params.len().saturating_sub(self.callback.curried.len()))
    }

    /// Whether it can be called with this many arguments.
    pub fn accepts(&self, arguments: usize) -> bool {
        let (functions, all) = (&self.reach.functions, arguments + self.callback.curried.len());
        match &self.callback.code {
            Code::Lambda(function, _) => function.params.len() == all,
            Code::Named(name) => functions.named(*name).is_empty() || functions.function(*name, all).is_some(),
        }
    }

    pub fn site(&self) -> Site {
        self.site
    }

    pub fn prints(&self) -> bool {
        self.reach.prints
    }

    pub fn uses_accumulators(&self) -> bool {
        self.reach.uses_accumulators
    }

    pub fn uses_random(&self) -> bool {
        self.reach.uses_random
    }

    /// Its stream of random numbers for one partition, if it draws any.
    pub(in crate::lang) fn random(&self, partition: usize) -> Option<Random> {
        self.uses_random().then(|| Random::new(self.seed, partition))
    }

    /// Refuses a closure that ends in `push` or its kin, which give `()`.
    pub fn check_gives_value(&self, method: &str) -> Result<(), ScriptError> {
        match self.function().and_then(|function| last_addition(&function.body)) {
            Some((call, site)) if self.reach.functions.called_by(call.callee()).is_none() => {
                let array = call.args.first().and_then(Expr::place_root).map_or("items", |var| var.name.written());
                let error = ScriptError::new(format!("{method}'s closure ends in `{}`, which gives ()", call.name));
                Err(error.help(format!("end it with the array: `...; {array}`")).at(site))
            }
            _ => Ok(()),
        }
    }
}

/// The call that adds to an array, if that is what the code ends in.
fn last_addition(expr: &Expr) -> Option<(&Call, Site)> {
    let is_unit = |value: &Expr| matches!(&value.kind, Kind::Const(value) if value.get().is_unit());
    let leaves_with_value =
        |expr: &Expr| matches!(&expr.kind, Kind::Return(value) | Kind::Break(value) if !is_unit(value));
    match &expr.kind {
        Kind::Block(statements) => last_addition(statements.last()?),
        Kind::Return(value) => last_addition(value),
        Kind::If { then, otherwise, .. } => last_addition(then).or_else(|| last_addition(otherwise)),
        Kind::For { body, .. } | Kind::While { body, .. } if !body.any(leaves_with_value) => last_addition(body),
        Kind::Call(call) if matches!(&*call.name, "push" | "append" | "insert") => Some((call, expr.site)),
        _ => None,
    }
}

fn revive_all<'a>(values: &[Captured], arena: &'a Arena) -> Vec<Value<'a>> {
    values.iter().map(|value| value.revive(arena)).collect()
}

fn revive_entries<'a>(entries: &[[Captured; 2]], arena: &'a Arena) -> Vec<(Value<'a>, Value<'a>)> {
    let entries = entries.iter().map(|[key, value]| (key.revive(arena), value.revive(arena)));
    entries.inspect(|(key, value)| access::note_field(*key, *value)).collect()
}

impl Callback {
    fn revive<'a>(&self, arena: &'a Arena) -> Value<'a> {
        let (code, captures) = match &self.code {
            Code::Lambda(function, captures) => (arena.shared_object(function.clone()), revive_all(captures, arena)),
            Code::Named(name) => (Value::str(name.text()), Vec::new()),
        };
        arena.fixed_closure(code, &captures, &revive_all(&self.curried, arena))
    }
}

impl Captured {
    fn revive<'a>(&self, arena: &'a Arena) -> Value<'a> {
        match self {
            Self::Plain(value) => arena.borrow(value),
            Self::Array(items) => arena.array(&revive_all(items, arena)),
            Self::Map(entries) => arena.map(&revive_entries(entries, arena)),
            Self::Dict(entries) => arena.dict(&revive_entries(entries, arena)),
            Self::Callback(callback) => callback.revive(arena),
            Self::Range(range) => arena.range(*range),
            Self::FloatRange(range) => arena.object(*range),
            Self::Regex(regex) => arena.object(regex.clone()),
            Self::Accumulator(accumulator) => arena.object(accumulator.clone()),
            Self::Broadcast(broadcast) => arena.object(broadcast.clone()),
            Self::TaskContext => arena.object(TaskContext),
        }
    }
}

//! The state that all the code of a session, or of one closure in a task, runs with.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::sync::Arc;

use super::{Environment, Interrupt};
use crate::lang::evaluator::ReadyCalls;
use crate::lang::library::Outcome;
use crate::lang::syntax::tree::Name;
use crate::lang::{ScriptError, Site, Sources};
use crate::value::{Arena, Owned, Value};

/// Recursion stops while this much stack is left for the deepest call of the library.
pub const STACK_RESERVE: usize = 1 << 20;

/// Functions that the driver has besides the library's, such as the methods of RDDs.
pub trait Host {
    /// `None` unless it has this function for these arguments. A method's receiver comes first. `is_property` says
    /// that it was written without `()`.
    fn call<'a>(&self, caller: &Caller<'a>, name: &str, args: &[Value<'a>], is_property: bool) -> Option<Outcome<'a>>;

    /// The next item for a `for` loop. `None` unless `iterator` is one of its own.
    fn next<'a>(&self, _caller: &Caller<'a>, _iterator: Value) -> Option<Result<Option<Value<'a>>, ScriptError>> {
        None
    }
}

/// A file that has been imported.
pub struct Module {
    pub path: PathBuf,
    pub text: String,
    pub is_running: bool,
    /// The cells of its constants.
    pub kept: Vec<Owned>,
}

pub struct Program {
    environment: RefCell<Arc<Environment>>,
    pub hosts: Vec<Box<dyn Host>>,
    /// Only the driver has them.
    pub sources: Option<Sources>,
    pub modules: RefCell<Vec<Module>>,
    pub interrupt: Interrupt,
    /// How many turns or calls make code worth compiling. `None` if none is to be.
    pub hot_after: Option<usize>,
    /// How many turns and calls the evaluator has made.
    pub work: Cell<usize>,
    pub ready_calls: RefCell<ReadyCalls>,
    /// The address below which the stack is too full for another call.
    pub stack_limit: Cell<usize>,
    /// Gives each closure that is captured for a task its seed.
    pub next_seed: Cell<u64>,
}

impl Program {
    pub fn new(environment: Arc<Environment>, interrupt: Interrupt, hot_after: Option<usize>) -> Self {
        let (hosts, sources, modules, work, ready_calls, stack_limit, next_seed) = Default::default();
        let environment = environment.into();
        let program = Self {
            environment,
            hosts,
            sources,
            modules,
            interrupt,
            hot_after,
            work,
            ready_calls,
            stack_limit,
            next_seed,
        };
        program.measure_stack();
        program
    }

    /// Notes where the stack of the thread that is about to run code ends.
    pub fn measure_stack(&self) {
        let here = std::ptr::from_ref(&self).addr();
        self.stack_limit.set(here.saturating_sub(stacker::remaining_stack().unwrap_or(here)) + STACK_RESERVE);
    }

    /// It must not be held while a script runs, which may change it.
    #[inline]
    pub fn environment(&self) -> std::cell::Ref<'_, Arc<Environment>> {
        self.environment.borrow()
    }

    /// Defines a constant of a module, which keeps the cell's memory.
    #[allow(unsafe_code, reason = "keeps a value beside what it borrows")]
    pub fn keep_global(&self, name: Name, module: usize, cell: Owned) {
        // SAFETY: modules last as long as the program, whose scripts alone use its environment.
        self.change_environment(|all| all.globals.insert(name, unsafe { cell.get().detach() }));
        self.modules.borrow_mut()[module].kept.push(cell);
    }

    pub fn change_environment<T>(&self, change: impl FnOnce(&mut Environment) -> T) -> T {
        self.ready_calls.take();
        change(Arc::make_mut(&mut self.environment.borrow_mut()))
    }
}

/// The code that makes a call.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub arena: &'a Arena,
    /// The innermost call in progress that a user wrote.
    pub site: Site,
    pub(in crate::lang) program: &'a Program,
    /// How many calls are in progress.
    pub(in crate::lang) depth: usize,
}

impl<'a> Caller<'a> {
    #[inline]
    pub(in crate::lang) fn at(self, site: Site) -> Self {
        Self { site: if site.is_in_source() { site } else { self.site }, ..self }
    }

    pub(in crate::lang) fn ask_hosts(&self, name: Name, args: &[Value<'a>], is_property: bool) -> Option<Outcome<'a>> {
        self.program.hosts.iter().find_map(|host| host.call(self, &name, args, is_property))
    }
}

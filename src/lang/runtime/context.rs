//! What the code that runs on this thread prints to, is stopped by, and draws random numbers from.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::AccumulatorUpdate;
use crate::lang::{ErrorKind, ScriptError};

/// The stack that a thread needs to run scripts. Only what is used takes memory.
pub const STACK_BYTES: usize = 256 << 20;

/// Set to stop whatever is running.
pub type Interrupt = Arc<AtomicBool>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Stream {
    Out,
    Err,
}

/// Where prints go.
pub trait Console: Send + Sync {
    /// Writes `line` and a line break.
    fn print(&self, stream: Stream, line: &str) -> std::io::Result<()>;
}

/// What `TaskContext` tells a script.
#[derive(Clone, Copy, Debug)]
pub struct TaskInfo {
    pub stage: usize,
    pub partition: usize,
    pub attempt: usize,
}

/// A stream of random numbers. Clones share it.
#[derive(Clone)]
pub struct Random(Rc<RefCell<Xoshiro256PlusPlus>>);

impl Random {
    pub fn new(seed: u64, partition: usize) -> Self {
        let seed = seed ^ (partition as u64).wrapping_mul(0xd134_2543_de82_ef95);
        Self(Rc::new(RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed))))
    }

    /// Makes `rand()` on this thread draw from this stream.
    pub fn select(&self) {
        CONTEXT.with_borrow_mut(|context| context.random = Some(self.clone()));
    }
}

#[derive(Default)]
pub(in crate::lang) struct Context {
    pub console: Option<Arc<dyn Console>>,
    pub interrupt: Interrupt,
    pub task: Option<TaskInfo>,
    pub updates: Vec<AccumulatorUpdate>,
    pub random: Option<Random>,
}

thread_local! {
    pub(in crate::lang) static CONTEXT: RefCell<Context> = RefCell::default();
}

/// The flag that stops the code on this thread.
pub fn interrupt() -> Interrupt {
    CONTEXT.with_borrow(|context| context.interrupt.clone())
}

pub(in crate::lang) fn draw<T>(from: impl FnOnce(&mut Xoshiro256PlusPlus) -> T) -> T {
    CONTEXT.with_borrow_mut(|context| from(&mut context.random.get_or_insert_with(|| Random::new(0, 0)).0.borrow_mut()))
}

/// Prints a line as a script would.
pub fn print(stream: Stream, line: &str) -> Result<(), ScriptError> {
    let Some(console) = CONTEXT.with_borrow(|context| context.console.clone()) else { return Ok(()) };
    console.print(stream, line).map_err(|error| ScriptError::of_print(&error))
}

impl ScriptError {
    /// What it means for a script that its line could not be written.
    pub fn of_print(error: &std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::BrokenPipe => Self::of(ErrorKind::Exit(0), "the output was closed"),
            _ => Self::new(format!("cannot print: {error}")),
        }
    }
}

/// While this lives, the code on this thread belongs to one task.
pub struct TaskScope {
    outer: Context,
}

impl TaskScope {
    pub fn enter(task: TaskInfo, console: Arc<dyn Console>, cancel: Interrupt) -> Self {
        let context = Context { console: Some(console), interrupt: cancel, task: Some(task), ..Context::default() };
        Self { outer: CONTEXT.replace(context) }
    }

    /// What the task added to accumulators.
    pub fn finish(self) -> Vec<AccumulatorUpdate> {
        CONTEXT.with_borrow_mut(|context| std::mem::take(&mut context.updates))
    }
}

impl Drop for TaskScope {
    fn drop(&mut self) {
        CONTEXT.with_borrow_mut(|context| std::mem::swap(context, &mut self.outer));
    }
}

//! Calls into compiled code. Together with `helpers`, this is all that trusts the compiler.

#![allow(unsafe_code, reason = "runs generated machine code")]

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cranelift_jit::JITModule;
use parking_lot::Mutex;

use super::FieldCache;
use crate::closure::compiler::Way;
use crate::closure::runtime::Warming;
use crate::closure::{Batch, Origin, Pieces};
use crate::lang::{Chance, Closure, Interrupt, STACK_RESERVE, ScriptError, Site, interrupt};
use crate::value::{Arena, Owned, Value};

/// The head of the result of a call that failed. The frame says why.
pub const FAILED: u64 = 0xff;

/// What compiled code and its helpers return: a value, or [`FAILED`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Words(pub u64, pub u64);

/// A slot, and a value to fold into it.
pub type Work<'a> = (u32, Value<'a>);

/// Takes the records that compiled code has made; `false` stops it.
pub type Sink<'s> = &'s mut dyn FnMut(&[Value]) -> bool;

/// Every kernel's signature. The compiler's `Purpose` says what the three words are.
type Entry = unsafe extern "C" fn(*mut Frame, usize, usize, usize) -> Words;

/// A piece of compiled code, with the data that it points to.
pub struct Kernel {
    entry: Entry,
    module: Mutex<Option<JITModule>>,
    /// For each place that can fail, its site and those of the calls around it.
    pub trails: Vec<Vec<Site>>,
    ways: Vec<Way>,
    pub(in crate::closure) warming: Warming,
    field_caches: usize,
    _constants: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Kernel {
    /// `entry` must be the compiler's, in `module`.
    pub(in crate::closure) fn new(
        module: JITModule,
        entry: *const u8,
        trails: Vec<Vec<Site>>,
        ways: Vec<Way>,
        field_caches: usize,
        constants: Vec<Arc<dyn Any + Send + Sync>>,
    ) -> Self {
        // SAFETY: the compiler gives every kernel this signature.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(entry) };
        Self {
            entry,
            module: Mutex::new(Some(module)),
            trails,
            ways,
            warming: Warming::default(),
            field_caches,
            _constants: constants,
        }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().take() {
            // SAFETY: whatever runs the code holds the kernel.
            unsafe { module.free_memory() };
        }
    }
}

/// The state of one call of a kernel.
pub struct Frame<'a> {
    pub arena: &'a Arena,
    pub interrupt: &'a AtomicBool,
    pub captures: *const Value<'static>,
    pub field_caches: *const FieldCache,
    /// A flag for each of the kernel's ways.
    pub taken: *const Cell<bool>,
    /// Where the next record goes, and the end of the room for records.
    pub out_next: *mut Value<'a>,
    pub out_end: *mut Value<'a>,
    pub stack_limit: usize,
    pub(super) out_start: *mut Value<'a>,
    pub(super) sink: Option<Sink<'a>>,
    pub(super) instance: &'a Instance,
    pub(super) error: Option<ScriptError>,
    /// No `catch` may stop the error.
    pub(super) is_fatal: bool,
    /// A panic cannot cross compiled code, so it is carried.
    pub(super) panic: Option<Box<dyn Any + Send>>,
}

impl Frame<'_> {
    /// Hands the waiting records to the sink, and says whether to go on.
    pub(super) fn flush(&mut self) -> bool {
        // SAFETY: compiled code has written whole values from `out_start` up to `out_next`.
        let records =
            unsafe { std::slice::from_raw_parts(self.out_start, self.out_next.offset_from_unsigned(self.out_start)) };
        self.out_next = self.out_start;
        records.is_empty() || self.sink.as_mut().is_none_or(|sink| sink(records))
    }
}

/// What the values that a kernel makes may point into, besides its arena and its input.
pub struct Resources {
    kernel: Arc<Kernel>,
    captures: Vec<Owned>,
}

/// One of a kernel's steps, or its only closure.
pub struct Part {
    pub origin: Origin,
    pub closure: Option<Arc<Closure>>,
    pub chance: Option<Chance>,
}

/// A kernel with the values that its closures captured, for one task.
pub struct Instance {
    pub resources: Arc<Resources>,
    pub(super) parts: Vec<Part>,
    captures: Vec<Value<'static>>,
    pub(super) field_caches: Vec<FieldCache>,
    taken: Vec<Cell<bool>>,
    interrupt: Interrupt,
    stack_limit: usize,
}

impl Instance {
    /// `captures` must be those of closures with the signature that the kernel was compiled for.
    pub fn new<'p>(
        kernel: Arc<Kernel>,
        captures: Vec<Owned>,
        parts: impl Iterator<Item = (&'p Origin, Option<&'p Arc<Closure>>)>,
        partition: usize,
    ) -> Self {
        let part = |(origin, closure): (&Origin, Option<&Arc<Closure>>)| Part {
            origin: origin.clone(),
            chance: closure.filter(|f| f.uses_chance()).map(|f| Chance::new(f.seed, partition)),
            closure: closure.cloned(),
        };
        let (field_caches, taken) =
            (vec![FieldCache::default(); kernel.field_caches], vec![Cell::new(false); kernel.ways.len()]);
        let resources = Arc::new(Resources { kernel, captures });
        // SAFETY: `resources` keeps the contents for as long as we keep the values.
        let captures = resources.captures.iter().map(|value| unsafe { value.get().detach() }).collect();
        let here = std::ptr::from_ref(&partition).addr();
        let stack_limit = here.saturating_sub(stacker::remaining_stack().unwrap_or(here)) + STACK_RESERVE / 4;
        Self {
            resources,
            parts: parts.map(part).collect(),
            captures,
            field_caches,
            taken,
            interrupt: interrupt(),
            stack_limit,
        }
    }

    /// The kernel, if it notes the ways that it takes.
    pub fn observing(&self) -> Option<&Arc<Kernel>> {
        Some(&self.resources.kernel).filter(|_| !self.taken.is_empty())
    }

    pub(in crate::closure) fn ways_taken(&self) -> impl Iterator<Item = Way> {
        self.resources.kernel.ways.iter().zip(&self.taken).filter(|(_, taken)| taken.get()).map(|(way, _)| *way)
    }

    /// Goes on with other code for the same closures.
    pub fn switch_to(&mut self, kernel: Arc<Kernel>) {
        (self.field_caches, self.taken) =
            (vec![FieldCache::default(); kernel.field_caches], vec![Cell::new(false); kernel.ways.len()]);
        self.resources = Arc::new(Resources { kernel, captures: self.resources.captures.clone() });
    }

    /// Makes a kernel of one closure go on with a stream of random numbers that the closure already has.
    pub fn draw_from(&mut self, chance: Option<Chance>) {
        self.parts.iter_mut().for_each(|part| part.chance.clone_from(&chance));
    }

    pub(super) fn trail(&self, index: usize) -> &[Site] {
        &self.resources.kernel.trails[index]
    }

    /// # Safety
    /// `words` must be what this kernel takes, and what they point to must last for `'a`.
    unsafe fn run<'a>(
        &'a self,
        arena: &'a Arena,
        words: [usize; 3],
        out: &mut [Value<'static>],
        sink: Option<Sink<'a>>,
    ) -> Result<Value<'a>, ScriptError> {
        let out = out.as_mut_ptr_range();
        let mut frame = Frame {
            arena,
            interrupt: &self.interrupt,
            captures: self.captures.as_ptr(),
            field_caches: self.field_caches.as_ptr(),
            taken: self.taken.as_ptr(),
            out_start: out.start.cast(),
            out_next: out.start.cast(),
            out_end: out.end.cast(),
            stack_limit: self.stack_limit,
            sink,
            instance: self,
            error: None,
            is_fatal: false,
            panic: None,
        };
        // SAFETY: as promised by the caller.
        let Words(head, data) = unsafe { (self.resources.kernel.entry)(&raw mut frame, words[0], words[1], words[2]) };
        if let Some(panic) = frame.panic.take() {
            std::panic::resume_unwind(panic);
        }
        // The records before a failed one still count, and what the sink makes of them comes first.
        if !frame.flush() || head == FAILED {
            return Err(frame.error.unwrap_or_else(ScriptError::interrupted));
        }
        // SAFETY: a kernel that has not failed returns a value.
        Ok(unsafe { Value::from_words(head, data) })
    }

    /// Runs a kernel for `Purpose::Steps`, whose `from_range` must match `input`. `out` holds records for the sink.
    pub fn push(&self, arena: &Arena, input: Batch, out: &mut [Value<'static>], sink: Sink) -> Result<(), ScriptError> {
        let words = match input {
            Batch::Values(values) => [values.as_ptr().expose_provenance(), size_of::<Value>(), values.len()],
            Batch::Range { start, step, count } => [start as usize, step as usize, count as usize],
        };
        assert!(!out.is_empty(), "compiled code needs room for a record");
        // SAFETY: these are the words of a kernel for steps.
        unsafe { self.run(arena, words, out, Some(&mut |records| sink(records))).map(drop) }
    }

    /// Runs a kernel for `Purpose::Call` with this many arguments, and this many of them in pieces.
    pub fn call<'a>(
        &'a self,
        arena: &'a Arena,
        args: &[Value<'a>],
        in_pieces: &[&'a dyn Pieces],
    ) -> Result<Value<'a>, ScriptError> {
        let words = [args.as_ptr().expose_provenance(), in_pieces.as_ptr().expose_provenance(), 0];
        // SAFETY: these are the words of a kernel for calls.
        unsafe { self.run(arena, words, &mut [], None).map(Value::shared) }
    }

    /// Runs a kernel for `Purpose::FoldEach`, until the work is done or the arena has grown, and says how much is done.
    ///
    /// # Safety
    /// Each slot must be the only holder of a value with room, and may come to point into `arena` and our resources.
    pub unsafe fn fold_each(
        &self,
        arena: &Arena,
        slots: &mut [Value<'static>],
        work: &[Work],
    ) -> Result<usize, ScriptError> {
        assert!(work.iter().all(|(slot, _)| (*slot as usize) < slots.len()), "a fold has no such slot");
        let words = [work.as_ptr().expose_provenance(), slots.as_mut_ptr().expose_provenance(), work.len()];
        // SAFETY: these are the words of a kernel for keyed folds.
        unsafe { self.run(arena, words, &mut [], None).map(|done| done.words().1 as usize) }
    }

    /// The same for `Purpose::FoldAll`, with one slot.
    ///
    /// # Safety
    /// As for [`Instance::fold_each`].
    pub unsafe fn fold_all(
        &self,
        arena: &Arena,
        slot: &mut Value<'static>,
        values: &[Value],
    ) -> Result<usize, ScriptError> {
        let words = [values.as_ptr().expose_provenance(), std::ptr::from_mut(slot).expose_provenance(), values.len()];
        // SAFETY: these are the words of a kernel for whole folds.
        unsafe { self.run(arena, words, &mut [], None).map(|done| done.words().1 as usize) }
    }
}

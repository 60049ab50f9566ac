//! Calls into compiled code. Together with `helpers`, this is all that trusts the compiler.

#![allow(unsafe_code, reason = "runs generated machine code")]

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cranelift_jit::JITModule;
use parking_lot::Mutex;

use super::{Branch, Progress, Purpose, Refusal, Signature, Tier, compile_with};
use crate::lang::closure::{Batch, Closure, Origin, Pieces, Profile};
use crate::lang::runtime::context::Random;
use crate::lang::runtime::{Caller, Functions, Program};
use crate::lang::{ScriptError, Site, interrupt};
use crate::value::{Arena, Value};

/// The head of the result of a call that failed. The frame says why.
pub const FAILED: u64 = 0xff;
/// The head of the result of a helper that found nothing.
pub const ABSENT: u64 = 0xfe;

/// Where one `r.name` last found its field: rows that share that shape have it at the same offset.
#[derive(Clone, Default)]
pub struct FieldCache {
    pub shape: Cell<usize>,
    pub offset: Cell<usize>,
}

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
    branches: Vec<Branch>,
    pub profile: Profile,
    field_caches: usize,
    _constants: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Kernel {
    /// `entry` must be the compiler's, in `module`. Only the compiler calls this.
    pub(super) fn new(
        module: JITModule,
        entry: *const u8,
        trails: Vec<Vec<Site>>,
        branches: Vec<Branch>,
        field_caches: usize,
        constants: Vec<Arc<dyn Any + Send + Sync>>,
    ) -> Self {
        // SAFETY: the compiler gives every kernel this signature.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(entry) };
        Self {
            entry,
            module: Mutex::new(Some(module)),
            trails,
            branches,
            profile: Profile::default(),
            field_caches,
            _constants: constants,
        }
    }

    fn new_field_caches(&self) -> Vec<FieldCache> {
        vec![FieldCache::default(); self.field_caches]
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
    pub inputs: *const Value<'a>,
    pub field_caches: *const FieldCache,
    /// A flag for each of the kernel's branches.
    pub taken: *const Cell<bool>,
    /// Where the next record goes, and the end of the space for records.
    pub out_next: *mut Value<'a>,
    pub out_end: *mut Value<'a>,
    pub stack_limit: usize,
    /// How many calls are in progress around the kernel.
    pub depth: usize,
    pub(super) out_start: *mut Value<'a>,
    pub(super) sink: Option<Sink<'a>>,
    pub(super) kernel: &'a Kernel,
    pub(super) caller: Caller<'a>,
    /// None in a kernel for the evaluator.
    pub(super) parts: &'a [Part],
    pub(super) error: Option<ScriptError>,
    /// A panic cannot cross compiled code, so it is carried.
    pub(super) panic: Option<Box<dyn Any + Send>>,
}

impl<'a> Frame<'a> {
    #[inline]
    pub(super) fn new(
        kernel: &'a Kernel,
        caller: Caller<'a>,
        inputs: &[Value<'a>],
        field_caches: &[FieldCache],
    ) -> Self {
        let nowhere = std::ptr::NonNull::dangling().as_ptr();
        Self {
            arena: caller.arena,
            interrupt: &caller.program.interrupt,
            inputs: inputs.as_ptr(),
            field_caches: field_caches.as_ptr(),
            taken: std::ptr::null(),
            out_start: nowhere,
            out_next: nowhere,
            out_end: nowhere,
            stack_limit: caller.program.stack_limit.get(),
            depth: caller.depth,
            sink: None,
            kernel,
            caller,
            parts: &[],
            error: None,
            panic: None,
        }
    }

    /// # Safety
    /// The frame's inputs, caches and flags must be those of its kernel's signature, and `words` what its purpose
    /// takes. All that they point to must last for `'a`.
    #[inline]
    pub(super) unsafe fn run(mut self, words: [usize; 3]) -> Result<Value<'a>, ScriptError> {
        // SAFETY: as promised by the caller.
        let Words(head, data) = unsafe { (self.kernel.entry)(&raw mut self, words[0], words[1], words[2]) };
        if let Some(panic) = self.panic.take() {
            std::panic::resume_unwind(panic);
        }
        // The records before a failed one still count, and what the sink makes of them comes first.
        if (self.sink.is_some() && !self.flush()) || head == FAILED {
            return Err(self.error.unwrap_or_else(ScriptError::interrupted));
        }
        // SAFETY: a kernel that has not failed returns a value.
        Ok(unsafe { Value::from_words(head, data) })
    }

    /// Hands the waiting records to the sink, and says whether to go on.
    pub(super) fn flush(&mut self) -> bool {
        // SAFETY: compiled code has written whole values from `out_start` up to `out_next`.
        let records =
            unsafe { std::slice::from_raw_parts(self.out_start, self.out_next.offset_from_unsigned(self.out_start)) };
        self.out_next = self.out_start;
        records.is_empty() || self.sink.as_mut().is_none_or(|sink| sink(records))
    }
}

/// A kernel for the evaluator, on one thread. No value points into it, so results may outlive it.
pub struct HotKernel {
    kernel: Kernel,
    field_caches: Vec<FieldCache>,
}

impl HotKernel {
    pub fn compile(purpose: Purpose, signature: &Signature, functions: &Functions) -> Result<Self, Refusal> {
        let kernel = compile_with(purpose, signature, &[functions], Tier::General)?;
        Ok(Self { field_caches: kernel.new_field_caches(), kernel })
    }

    /// # Safety
    /// The kernel must be for `Purpose::Fragment`. `inputs` must have come with its signature, and their variables must
    /// still be in scope. `progress` must have just looked ahead, with a subject that has the fragment's tag.
    pub unsafe fn resume<'a>(
        &self,
        caller: &Caller<'a>,
        inputs: &[Value<'a>],
        progress: &mut Progress<'a>,
    ) -> Result<Value<'a>, ScriptError> {
        let frame = Frame::new(&self.kernel, *caller, inputs, &self.field_caches);
        // SAFETY: as promised by the caller.
        unsafe { frame.run([std::ptr::from_mut(progress).expose_provenance(), 0, 0]).map(|value| value.detach()) }
    }

    /// # Safety
    /// The kernel must be for `Purpose::Body`, with the function and the form of this call. `inputs` must have come
    /// with its signature. The captures' closure must be held, and `this` must be null or count as a holder.
    #[inline(always)]
    pub unsafe fn call<'a>(
        &self,
        caller: &Caller<'a>,
        inputs: &[Value<'a>],
        args: &[Value<'a>],
        captures: &[Value<'a>],
        this: *mut Value<'a>,
    ) -> Result<Value<'a>, ScriptError> {
        let words = [args.as_ptr(), captures.as_ptr(), this].map(<*const _>::expose_provenance);
        // SAFETY: as promised by the caller.
        unsafe { Frame::new(&self.kernel, *caller, inputs, &self.field_caches).run(words).map(|value| value.detach()) }
    }
}

/// One of a kernel's steps, or its only closure.
pub struct Part {
    pub origin: Origin,
    pub closure: Option<Arc<Closure>>,
    pub random: Option<Random>,
    /// For what the code leaves to the evaluator.
    pub program: Program,
}

/// A kernel with the values that its closures captured, for one task.
pub struct Instance {
    kernel: Arc<Kernel>,
    parts: Vec<Part>,
    /// They borrow from the parts' closures.
    inputs: Vec<Value<'static>>,
    field_caches: Vec<FieldCache>,
    taken: Vec<Cell<bool>>,
}

impl Instance {
    /// # Safety
    /// `inputs` and the kernel's signature must be what `Signature::of` gave for the parts' closures.
    pub unsafe fn new<'p>(
        kernel: Arc<Kernel>,
        inputs: &[Value<'p>],
        parts: impl Iterator<Item = (&'p Origin, Option<&'p Arc<Closure>>)>,
        partition: usize,
    ) -> Self {
        let part = |(origin, closure): (&Origin, Option<&Arc<Closure>>)| Part {
            origin: origin.clone(),
            random: closure.and_then(|f| f.random(partition)),
            program: Program::new(
                closure.map(|f| f.revived().1.clone()).unwrap_or_default(),
                interrupt(),
                Some(super::HOT_AFTER),
            ),
            closure: closure.cloned(),
        };
        // SAFETY: the parts keep the closures for as long as we keep the values.
        let inputs = inputs.iter().map(|value| unsafe { value.detach() }).collect();
        let (field_caches, taken) = (kernel.new_field_caches(), vec![Cell::new(false); kernel.branches.len()]);
        Self { kernel, parts: parts.map(part).collect(), inputs, field_caches, taken }
    }

    /// The kernel, if it notes the branches that it takes.
    pub fn observing(&self) -> Option<&Arc<Kernel>> {
        Some(&self.kernel).filter(|_| !self.taken.is_empty())
    }

    pub fn branches_taken(&self) -> impl Iterator<Item = Branch> {
        self.kernel.branches.iter().zip(&self.taken).filter(|(_, taken)| taken.get()).map(|(branch, _)| *branch)
    }

    /// Goes on with other code.
    ///
    /// # Safety
    /// It must have the same signature.
    pub unsafe fn switch_to(&mut self, kernel: Arc<Kernel>) {
        (self.field_caches, self.taken) = (kernel.new_field_caches(), vec![Cell::new(false); kernel.branches.len()]);
        self.kernel = kernel;
    }

    /// Makes a kernel of one closure go on with a stream of random numbers that the closure already has.
    pub fn draw_from(&mut self, random: Option<Random>) {
        self.parts.iter_mut().for_each(|part| part.random.clone_from(&random));
    }

    #[inline]
    fn frame<'a>(&'a self, arena: &'a Arena) -> Frame<'a> {
        arena.forget_texts();
        // A task may have moved to another stack since.
        self.parts[0].program.measure_stack();
        let caller = Caller { arena, site: Site::default(), program: &self.parts[0].program, depth: 0 };
        Frame {
            taken: self.taken.as_ptr(),
            parts: &self.parts,
            ..Frame::new(&self.kernel, caller, &self.inputs, &self.field_caches)
        }
    }

    /// `out` holds records for the sink.
    ///
    /// # Safety
    /// The kernel must be for `Purpose::Steps`, with a `from_range` that matches `input`.
    pub unsafe fn push(
        &self,
        arena: &Arena,
        input: Batch,
        out: &mut [Value<'static>],
        sink: Sink,
    ) -> Result<(), ScriptError> {
        let words = match input {
            Batch::Values(values) => [values.as_ptr().expose_provenance(), size_of::<Value>(), values.len()],
            Batch::Range { start, step, count } => [start as usize, step as usize, count as usize],
        };
        assert!(!out.is_empty(), "compiled code needs room for a record");
        let (out, sink) = (out.as_mut_ptr_range(), &mut |records: &[Value]| sink(records));
        let frame = Frame {
            out_start: out.start.cast(),
            out_next: out.start.cast(),
            out_end: out.end.cast(),
            sink: Some(sink),
            ..self.frame(arena)
        };
        // SAFETY: these are the words of a kernel for steps.
        unsafe { frame.run(words).map(drop) }
    }

    /// # Safety
    /// The kernel must be for `Purpose::Call`, with this many arguments and this many of them in pieces.
    pub unsafe fn call<'a>(
        &'a self,
        arena: &'a Arena,
        args: &[Value<'a>],
        in_pieces: &[&'a dyn Pieces],
    ) -> Result<Value<'a>, ScriptError> {
        let words = [args.as_ptr().expose_provenance(), in_pieces.as_ptr().expose_provenance(), 0];
        // SAFETY: these are the words of a kernel for calls.
        unsafe { self.frame(arena).run(words) }
    }

    /// Runs a kernel for `Purpose::FoldEach`, until the work is done or the arena has grown, and says how much is done.
    ///
    /// # Safety
    /// The kernel must be for that purpose. Each slot must be counted as a holder of its value, and may come to point
    /// into `arena` and into the closure.
    pub unsafe fn fold_each(
        &self,
        arena: &Arena,
        slots: &mut [Value<'static>],
        work: &[Work],
    ) -> Result<usize, ScriptError> {
        assert!(work.iter().all(|(slot, _)| (*slot as usize) < slots.len()), "a fold has no such slot");
        let words = [work.as_ptr().expose_provenance(), slots.as_mut_ptr().expose_provenance(), work.len()];
        // SAFETY: these are the words of a kernel for keyed folds.
        unsafe { self.frame(arena).run(words).map(|done| done.words().1 as usize) }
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
        unsafe { self.frame(arena).run(words).map(|done| done.words().1 as usize) }
    }
}

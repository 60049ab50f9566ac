//! Hands hot loops and functions to the compiler, which takes over between two turns or for a whole call.
//!
//! A loop is compiled for the types that its variables have at that moment, and writes to them where they are. So an
//! error or Ctrl-C leaves them as the evaluator would.

#![allow(unsafe_code, reason = "runs compiled code on the frame's variables")]

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;

use super::{Exit, Flow, Frame, Held, Setting};
use crate::lang::compiler::{CallForm, Fragment, HotKernel, Progress, Purpose, Signature, SignatureBuilder};
use crate::lang::library::Outcome;
use crate::lang::runtime::{Caller, Environment, Program};
use crate::lang::syntax::tree::{Expr, Function, Location, Name, Var};
use crate::value::Value;

/// All code is forgotten once there are this many pieces.
const MAX_PIECES: usize = 1024;
/// Past this many combinations of types, a loop is left to the evaluator and a function takes any types.
const MAX_VARIANTS: usize = 12;
/// So many turns and calls within a turn or a call count as one of its own, since its code is that much longer.
const NESTED_SHARE: usize = 8;

enum Variant {
    /// Its heat so far.
    Cold(usize),
    Compiled(Rc<HotKernel>),
    Refused,
}

/// One loop, or one function.
struct Piece {
    variables: Vec<Var>,
    variants: HashMap<Signature, Variant>,
}

/// The constants that a function reaches, by its id and the state of the environment.
type Reached = HashMap<(u64, u64, usize), Rc<[Name]>>;

/// A thread's code.
#[derive(Default)]
struct Cache {
    /// By the function's id and the loop's address.
    pieces: HashMap<(u64, usize), Piece>,
    reached: Reached,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// A kernel with its inputs.
type Ready<'a> = (Rc<HotKernel>, Vec<Value<'a>>);

/// The kernels that a program has called functions with. Their inputs are its constants, so they go when those change.
#[derive(Default)]
pub struct ReadyCalls(HashMap<(u64, CallForm, u64), Rc<Ready<'static>>>);

impl Cache {
    fn piece(&mut self, function: &Function, code: Option<&Expr>) -> (&mut Piece, &mut Reached) {
        if self.pieces.len().max(self.reached.len()) >= MAX_PIECES {
            *self = Self::default();
        }
        let new = || Piece { variables: code.map(Expr::outer_variables).unwrap_or_default(), variants: HashMap::new() };
        let key = (function.id, code.map_or(0, |expr| std::ptr::from_ref(expr).addr()));
        (self.pieces.entry(key).or_insert_with(new), &mut self.reached)
    }
}

fn globals(reached: &mut Reached, environment: &Environment, code: &Function) -> Rc<[Name]> {
    let key = (code.id, environment.functions.fingerprint(), environment.globals.len());
    reached.entry(key).or_insert_with(|| environment.globals_reached(code).into()).clone()
}

impl Piece {
    /// Adds to a variant's `heat`, and compiles it once that reaches `needed`.
    fn kernel(
        &mut self,
        purpose: Purpose,
        signature: &Signature,
        environment: &Environment,
        heat: usize,
        needed: usize,
    ) -> Option<Rc<HotKernel>> {
        if !self.variants.contains_key(signature) {
            self.variants.insert(signature.clone(), Variant::Cold(0));
        }
        let variant = self.variants.get_mut(signature)?;
        if let Variant::Cold(so_far) = variant {
            *so_far += heat;
            if *so_far >= needed {
                let compiled = HotKernel::compile(purpose, signature, &environment.functions);
                *variant = compiled.map_or(Variant::Refused, |kernel| Variant::Compiled(Rc::new(kernel)));
            }
        }
        if let Variant::Compiled(kernel) = variant { Some(kernel.clone()) } else { None }
    }
}

impl Program {
    /// Counts a turn or a call, and gives the count.
    #[inline]
    pub(super) fn count_work(&self) -> usize {
        self.work.replace(self.work.get() + 1) + 1
    }

    /// The heat of `own` turns or calls that began when the count of work was `start`.
    #[inline]
    pub(super) fn heat(&self, own: usize, start: usize) -> usize {
        own + (self.work.get() - start) / NESTED_SHARE
    }
}

/// Notes that the evaluator has run a function. The prelude's time is all in its loops.
#[inline]
pub(super) fn warm(function: &Function, heat: usize) {
    if function.site.is_in_source() {
        // Threads may lose each other's counts, which does no harm.
        let before = function.heat.load(Relaxed);
        function.heat.store(before.max((before as usize + heat).min(u32::MAX as usize - 1) as u32), Relaxed);
    }
}

/// The kernel for a call, if the function is hot.
#[inline(always)]
pub(super) fn kernel_for(
    program: &Program,
    function: &Function,
    setting: &Setting,
    args: &[Value],
) -> Option<Rc<Ready<'static>>> {
    let heat = function.heat.load(Relaxed);
    if heat == u32::MAX || (heat as usize) < program.hot_after? || !setting.scope.is_empty() {
        return None;
    }
    let form = CallForm::of(args, setting.captures, setting.this, setting.is_result_used)?;
    let known = program.ready_calls.borrow().0.get(&(function.id, form, Name::methods_marked())).cloned();
    known.or_else(|| prepare_call(program, function, form))
}

/// Makes a call with the kernel that [`kernel_for`] has just given for it. The arguments are temporaries.
#[inline(always)]
pub(super) fn call<'a>(
    (kernel, inputs): &Ready<'static>,
    caller: &Caller<'a>,
    setting: &Setting<'a, '_>,
    args: &[Value<'a>],
) -> Outcome<'a> {
    let this = setting.this.map_or(std::ptr::null_mut(), |home| home.slot);
    // SAFETY: the kernel is for this function and this form of call, and the constants are as they were.
    unsafe { kernel.call(caller, inputs, args, setting.captures, this) }
}

#[cold]
fn prepare_call(program: &Program, function: &Function, form: CallForm) -> Option<Rc<Ready<'static>>> {
    let environment = program.environment();
    let ready = CACHE.with_borrow_mut(|cache| {
        let (piece, reached) = cache.piece(function, None);
        let purpose = Purpose::Body(function, if piece.variants.len() < MAX_VARIANTS { form } else { form.untyped() });
        let builder = SignatureBuilder::for_evaluator();
        let (signature, inputs) =
            builder.finish_for(purpose, function, &environment, |code| globals(reached, &environment, code));
        Some(Rc::new((piece.kernel(purpose, &signature, &environment, 0, 0)?, inputs)))
    });
    let ReadyCalls(calls) = &mut *program.ready_calls.borrow_mut();
    match &ready {
        None => function.heat.store(u32::MAX, Relaxed),
        Some(_) if calls.len() >= MAX_PIECES => calls.clear(),
        Some(ready) => _ = calls.insert((function.id, form, Name::methods_marked()), ready.clone()),
    }
    ready
}

impl<'a> Frame<'a, '_> {
    /// Runs the rest of a loop as compiled code, if it is hot with this much more `heat`.
    #[inline(never)]
    pub(super) fn compiled_loop(&mut self, expr: &Expr, progress: &mut Progress<'a>, heat: usize) -> Option<Flow<'a>> {
        progress.look_ahead();
        let (kernel, inputs) = CACHE.with_borrow_mut(|cache| self.prepare_loop(cache, expr, progress, heat))?;
        // SAFETY: the kernel was compiled for this signature, whose variables are in scope until it ends.
        Some(match unsafe { kernel.resume(&self.caller, &inputs, progress) } {
            Ok(value) if progress.has_returned => {
                self.leaving_with = Some(Held::new(value));
                Err(Exit::Return)
            }
            result => result.map_err(Exit::Error),
        })
    }

    fn prepare_loop(&self, cache: &mut Cache, expr: &Expr, progress: &Progress, heat: usize) -> Option<Ready<'a>> {
        let (environment, function) = (self.caller.program.environment(), self.function);
        let ((piece, reached), mut builder) = (cache.piece(function, Some(expr)), SignatureBuilder::for_evaluator());
        for var in &piece.variables {
            let is_own = !matches!(var.location, Location::Named | Location::Global) || self.named(var).is_some();
            self.home(var).filter(|_| is_own).into_iter().for_each(|home| builder.add_variable(var.name, home));
        }
        let fragment =
            Fragment { function, expr, subject: progress.subject.tag(), is_result_used: self.is_result_used };
        let purpose = Purpose::Fragment(fragment);
        let (signature, inputs) =
            builder.finish_for(purpose, function, &environment, |code| globals(reached, &environment, code));
        if piece.variants.len() >= MAX_VARIANTS && !piece.variants.contains_key(&signature) {
            return None;
        }
        // A loop that is known to be long need not prove it first.
        let needed = self.caller.program.hot_after?.saturating_sub(progress.count);
        Some((piece.kernel(purpose, &signature, &environment, heat, needed)?, inputs))
    }
}

//! Hands hot loops and functions to the compiler, which takes over between two turns or at the start of a call.
//!
//! Code is compiled for the types that its variables have at that moment, and writes to them where they are. So an
//! error or Ctrl-C leaves them as the evaluator would.

#![allow(unsafe_code, reason = "runs compiled code on the frame's variables")]

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;

use super::{Exit, Flow, Frame, Held};
use crate::lang::compiler::{Fragment, HotKernel, Progress, Signature, SignatureBuilder};
use crate::lang::syntax::tree::{Expr, Function, Location, Name, Var};
use crate::value::Value;

/// A thread forgets all its code once it has this many pieces.
const MAX_PIECES: usize = 1024;
/// Code that meets more combinations of types than this is left to the evaluator for the others.
const MAX_VARIANTS: usize = 16;
/// A function's calls are first only counted, which is cheaper than telling its variants apart.
const UNCOUNTED_SHARE: usize = 8;

enum Variant {
    /// How many turns or calls it has had.
    Cold(usize),
    Compiled(Rc<HotKernel>),
    Refused,
}

/// One loop, or one function's body.
struct Piece {
    variables: Rc<[Var]>,
    variants: HashMap<Signature, Variant>,
}

#[derive(Default)]
struct Cache {
    /// By the function's id and the expression's address.
    pieces: HashMap<(u64, usize), Piece>,
    /// The constants that a function reaches, by its id and the state of the environment.
    globals: HashMap<(u64, u64, usize), Rc<[Name]>>,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

impl<'a> Frame<'a, '_> {
    /// Runs the function's body as compiled code, if it is hot.
    #[inline]
    pub(super) fn compiled_body(&mut self) -> Option<Flow<'a>> {
        let (function, hot_after) = (self.function, self.caller.program.hot_after?);
        let calls = function.calls.load(Relaxed);
        if (calls as usize) < hot_after / UNCOUNTED_SHARE {
            // Threads may lose each other's counts, which does no harm. The prelude's time is all in its loops.
            function.calls.store(calls + u32::from(function.site.is_in_source()), Relaxed);
            return None;
        }
        (calls != u32::MAX).then(|| self.compiled(&function.body, None, 1))?
    }

    /// Runs the rest of a loop as compiled code, if it is hot after `turns` more.
    pub(super) fn compiled_loop(&mut self, expr: &Expr, progress: &mut Progress<'a>, turns: usize) -> Option<Flow<'a>> {
        progress.look_ahead();
        self.compiled(expr, Some(progress), turns)
    }

    #[inline(never)]
    fn compiled(&mut self, expr: &Expr, progress: Option<&mut Progress<'a>>, heat: usize) -> Option<Flow<'a>> {
        let (kernel, inputs) =
            CACHE.with_borrow_mut(|cache| self.find_kernel(cache, expr, progress.as_deref(), heat))?;
        let mut own = Progress::new(Value::UNIT);
        let progress = progress.unwrap_or(&mut own);
        // SAFETY: the kernel was compiled for this signature, whose variables are in scope until it ends.
        Some(match unsafe { kernel.run(&self.caller, &inputs, progress) } {
            Ok(value) if progress.has_returned => {
                self.leaving_with = Some(Held::new(value));
                Err(Exit::Return)
            }
            result => result.map_err(Exit::Error),
        })
    }

    fn find_kernel(
        &self,
        cache: &mut Cache,
        expr: &Expr,
        progress: Option<&Progress>,
        heat: usize,
    ) -> Option<(Rc<HotKernel>, Vec<Value<'a>>)> {
        if cache.pieces.len().max(cache.globals.len()) >= MAX_PIECES {
            *cache = Cache::default();
        }
        let (environment, function) = (self.caller.program.environment(), self.function);
        let piece = cache.pieces.entry((function.id, std::ptr::from_ref(expr).addr()));
        let piece =
            piece.or_insert_with(|| Piece { variables: expr.outer_variables().into(), variants: HashMap::new() });
        let mut builder = SignatureBuilder::for_evaluator();
        for var in piece.variables.iter() {
            let is_own = !matches!(var.location, Location::Named | Location::Global) || self.named(var).is_some();
            self.home(var).filter(|_| is_own).into_iter().for_each(|home| builder.add_variable(var.name, home));
        }
        let globals = |code: &Function| {
            let key = (code.id, environment.functions.fingerprint(), environment.globals.len());
            cache.globals.entry(key).or_insert_with(|| environment.globals_reached(code).into()).clone()
        };
        let fragment = Fragment {
            function,
            expr,
            resumption: progress.map(Progress::resumption),
            is_result_used: self.is_result_used,
        };
        let (signature, inputs) = builder.finish_fragment(fragment, &environment, globals);
        if !piece.variants.contains_key(&signature) && piece.variants.len() < MAX_VARIANTS {
            piece.variants.insert(signature.clone(), Variant::Cold(0));
        }
        let variant = piece.variants.get_mut(&signature)?;
        if let Variant::Cold(so_far) = variant {
            *so_far += heat;
            // A loop that is known to be long need not prove it first.
            if so_far.saturating_add(progress.map_or(0, |progress| progress.count)) >= self.caller.program.hot_after? {
                let compiled = HotKernel::compile(fragment, &signature, &environment.functions);
                *variant = compiled.map_or(Variant::Refused, |kernel| Variant::Compiled(Rc::new(kernel)));
            }
        }
        match variant {
            Variant::Compiled(kernel) => Some((kernel.clone(), inputs)),
            Variant::Refused if progress.is_none() => {
                function.calls.store(u32::MAX, Relaxed);
                None
            }
            _ => None,
        }
    }
}

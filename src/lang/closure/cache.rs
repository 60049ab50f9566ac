//! Makes closures ready to run, and keeps the code that it has compiled.

#![allow(unsafe_code, reason = "pairs kernels with their inputs")]

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use hashbrown::HashSet;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::{Callable, Chain, Closure, Origin, Step};
use crate::lang::Site;
use crate::lang::compiler::{Branch, HOT_AFTER, Instance, Kernel, Purpose, Refusal, Signature, Tier, compile};

/// The most kernels kept for reuse. Each takes a page or two, and the one that was used longest ago goes first.
const MAX_KERNELS: usize = 256;

/// Code that has run this long is worth compiling again, which takes about as long.
const HOT: Duration = Duration::from_millis(4);

/// What all tasks together have seen of a kernel for steps, and the refined kernel that came of it.
#[derive(Default)]
pub struct Profile {
    seen: Mutex<(Duration, HashSet<Branch>)>,
    refined: OnceLock<Option<Arc<Kernel>>>,
}

#[derive(Default)]
struct Entry {
    compiled: Arc<OnceLock<Result<Arc<Kernel>, Refusal>>>,
    /// The closures that it was last wanted for.
    users: Vec<Weak<Closure>>,
}

/// By signature, the one used last at the end.
type Kernels = IndexMap<Signature, Entry, foldhash::fast::RandomState>;

/// Clones share their code.
#[derive(Clone)]
pub struct Runtime {
    /// `None` if every closure is to be interpreted.
    kernels: Option<Arc<Mutex<Kernels>>>,
    pub(in crate::lang) hot: Duration,
}

impl Runtime {
    pub fn new(compile: bool) -> Self {
        Self { kernels: compile.then(Arc::default), hot: HOT }
    }

    /// Steps fused into one loop. `partition` seeds `rand()`. With `one_by_one`, each record is passed on before the
    /// next is made; otherwise they go in batches.
    pub fn chain(&self, steps: &[Step], partition: usize, one_by_one: bool) -> Chain {
        Chain::new(self.clone(), steps, partition, one_by_one)
    }

    pub fn callable(&self, f: &Arc<Closure>, origin: &Origin, partition: usize) -> Callable {
        Callable::new(self.clone(), f, origin, partition)
    }

    /// What keeps a closure from being compiled, if anything does.
    pub fn why_interpreted(&self, f: &Arc<Closure>) -> Option<(Site, String)> {
        let purpose = Purpose::Call { closure: f, arguments: f.arity(), in_pieces: 0 };
        let Refusal { site, reason, .. } = self.kernel(purpose, &Signature::of(purpose).0).err()?;
        Some((if site.is_in_source() { site } else { f.site() }, reason))
    }

    /// Why each kernel that was wanted could not be compiled.
    #[cfg(test)]
    pub(in crate::lang) fn refusals(&self) -> Vec<String> {
        let reason = |entry: &Entry| Some(entry.compiled.get()?.as_ref().err()?.reason.clone());
        self.kernels.iter().flat_map(|kernels| kernels.lock().values().filter_map(reason).collect::<Vec<_>>()).collect()
    }

    #[cfg(test)]
    pub(in crate::lang) fn kernels_kept(&self) -> usize {
        self.kernels.as_ref().map_or(0, |kernels| kernels.lock().len())
    }

    /// When the evaluator hands a closure's loops to the compiler.
    pub(super) fn hot_after(&self) -> Option<usize> {
        self.kernels.as_ref().map(|_| HOT_AFTER)
    }

    /// Frees the code of closures that are gone. Within a statement it is better kept: a loop makes them anew.
    pub fn sweep(&self) {
        let is_in_use = |entry: &Entry| entry.users.iter().all(|closure| closure.strong_count() > 0);
        self.kernels.iter().for_each(|kernels| kernels.lock().retain(|_, entry| is_in_use(entry)));
    }

    fn kernel(&self, purpose: Purpose, signature: &Signature) -> Result<Arc<Kernel>, Refusal> {
        let Some(kernels) = &self.kernels else {
            return Err(Refusal { part: 0, site: Site::default(), reason: "ferro.compile is false".to_owned() });
        };
        let compiled = {
            let mut kernels = kernels.lock();
            let entry = kernels.entry(signature.clone());
            let (position, entry) = (entry.index(), entry.or_default());
            entry.users = purpose.closures().into_iter().flatten().map(Arc::downgrade).collect();
            let compiled = entry.compiled.clone();
            let newest = kernels.len() - 1;
            kernels.move_index(position, newest);
            if kernels.len() > MAX_KERNELS {
                kernels.shift_remove_index(0);
            }
            compiled
        };
        let tier = if matches!(purpose, Purpose::Steps { .. }) { Tier::Observing } else { Tier::General };
        let kernel = compiled.get_or_init(|| compile(purpose, signature, tier).map(Arc::new)).clone()?;
        Ok(kernel.profile.refined.get().cloned().flatten().unwrap_or(kernel))
    }

    /// Notes that `instance` has run for a while longer, and gives it refined code once its kernel is hot.
    ///
    /// # Safety
    /// The instance must have been made for `purpose`.
    pub(super) unsafe fn warm(&self, instance: &mut Instance, purpose: Purpose, elapsed: Duration) {
        let Some(profile) = instance.observing().map(|kernel| &kernel.profile) else { return };
        let refined = profile.refined.get().cloned().or_else(|| {
            // Another task may be compiling, and there is no need to wait for it.
            let mut seen = profile.seen.try_lock()?;
            seen.0 += elapsed;
            seen.1.extend(instance.branches_taken());
            let refine = || compile(purpose, &Signature::of(purpose).0, Tier::Refined(&seen.1)).ok().map(Arc::new);
            (seen.0 >= self.hot).then(|| profile.refined.get_or_init(refine).clone())
        });
        if let Some(kernel) = refined.flatten() {
            // SAFETY: it was compiled for the signature of an instance of the same kernel.
            unsafe { instance.switch_to(kernel) };
        }
    }

    /// Compiled code for one task. `origins` has one for each part of the kernel.
    pub(super) fn instance<'o>(
        &self,
        purpose: Purpose<'o>,
        origins: impl Iterator<Item = &'o Origin>,
        partition: usize,
    ) -> Result<Instance, Refusal> {
        let (signature, inputs) = Signature::of(purpose);
        let kernel = self.kernel(purpose, &signature)?;
        // SAFETY: the kernel is that of this signature, which came with these inputs for these closures.
        Ok(unsafe { Instance::new(kernel, &inputs, origins.zip(purpose.closures()), partition) })
    }
}

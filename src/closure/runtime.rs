//! Makes closures ready to run, and keeps the code that it has compiled.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::compiler::{Purpose, Refusal, Signature, compile};
use super::native::{Instance, Kernel};
use super::{Callable, Chain, Origin, Step};
use crate::lang::{Closure, Site};

/// The most kernels kept for reuse. Each takes a page or two, and the one that was used longest ago goes first.
const MAX_KERNELS: usize = 256;

type Compiled = Arc<OnceLock<Result<Arc<Kernel>, Refusal>>>;

/// Clones share their code.
#[derive(Clone)]
pub struct Runtime {
    /// `None` if every closure is to be interpreted.
    kernels: Option<Arc<Mutex<IndexMap<Vec<u64>, Compiled>>>>,
}

impl Runtime {
    pub fn new(compile: bool) -> Self {
        Self { kernels: compile.then(Arc::default) }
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
        let purpose = Purpose::Call { closure: f, arguments: f.arity() };
        let Refusal { site, reason, .. } = self.kernel(purpose, Signature::of(purpose).key).err()?;
        Some((if site.is_in_source() { site } else { f.site() }, reason))
    }

    /// Why each kernel that was wanted could not be compiled.
    #[cfg(test)]
    pub(super) fn refusals(&self) -> Vec<String> {
        let kernels = self.kernels.iter().flat_map(|kernels| kernels.lock().clone().into_values());
        kernels.filter_map(|compiled| Some(compiled.get()?.as_ref().err()?.reason.clone())).collect()
    }

    fn kernel(&self, purpose: Purpose, key: Vec<u64>) -> Result<Arc<Kernel>, Refusal> {
        let Some(kernels) = &self.kernels else {
            return Err(Refusal { part: 0, site: Site::default(), reason: "ferro.compile is false".to_owned() });
        };
        let compiled = {
            let mut kernels = kernels.lock();
            let entry = kernels.entry(key);
            let (position, compiled) = (entry.index(), entry.or_default().clone());
            let newest = kernels.len() - 1;
            kernels.move_index(position, newest);
            if kernels.len() > MAX_KERNELS {
                kernels.shift_remove_index(0);
            }
            compiled
        };
        compiled.get_or_init(|| compile(purpose).map(Arc::new)).clone()
    }

    /// Compiled code for one task. `origins` has one for each part of the kernel.
    pub(super) fn instance<'o>(
        &self,
        purpose: Purpose<'o>,
        origins: impl Iterator<Item = &'o Origin>,
        partition: usize,
    ) -> Result<Instance, Refusal> {
        let Signature { key, captures } =
            if self.kernels.is_some() { Signature::of(purpose) } else { Signature::default() };
        Ok(Instance::new(self.kernel(purpose, key)?, captures, origins.zip(purpose.closures()), partition))
    }
}

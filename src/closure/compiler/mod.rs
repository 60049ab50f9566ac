//! Turns closures into machine code with Cranelift.
//!
//! The compiler walks a closure's tree and works out a typed form of each expression as it goes: a [`Val`]. Where
//! a type is not known, the code tests the tag, does the common cases inline and calls a helper for the rest. Nothing
//! is ever run twice, so effects happen once whatever types turn up. Closures and `fn`s are inlined.

mod access;
mod builder;
mod calls;
mod captures;
mod choices;
mod control;
mod kernels;
mod library;
mod loops;
mod operators;
mod speculation;
mod val;
mod variables;

use std::any::Any;
use std::sync::{Arc, LazyLock};

use cranelift_codegen::ir::{self, AbiParam, types::I64};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module};
use hashbrown::HashMap;

pub(super) use captures::Signature;
pub(super) use speculation::{Tier, Way};

use super::Step;
use super::native::Kernel;
use crate::lang::tree::Function;
use crate::lang::{Closure, Site};
use crate::value::Tag;
use builder::Compiler;
use val::Val;

/// What a kernel does, and so what its three words mean.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'p> {
    /// Sends records through steps: the first record's address or number, the stride, and the count.
    Steps { steps: &'p [Step], from_range: bool },
    /// Calls a closure once: the address of its arguments, and that of the [`super::Pieces`] of the last few.
    Call { closure: &'p Arc<Closure>, arguments: usize, in_pieces: usize },
    /// Folds values into slots: the address of the work, the address of the slots, and the count.
    FoldEach(&'p Arc<Closure>),
    /// Folds values into one slot: the address of the values, the address of the slot, and the count.
    FoldAll(&'p Arc<Closure>),
}

impl<'p> Purpose<'p> {
    /// The closure of each part of the kernel.
    pub fn closures(self) -> Vec<Option<&'p Arc<Closure>>> {
        match self {
            Self::Steps { steps, .. } => steps.iter().map(|step| step.kind.closure()).collect(),
            Self::Call { closure, .. } | Self::FoldEach(closure) | Self::FoldAll(closure) => vec![Some(closure)],
        }
    }
}

/// Why a closure is left to the interpreter.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    /// Which step has the closure.
    pub part: usize,
    pub site: Site,
    pub reason: String,
}

/// Why an expression has no value to go on with.
enum Stop {
    /// Control has left: by `return`, `break`, `throw`, or an error that is certain.
    Diverged,
    /// A variable needs more general storage than it got, so the kernel is begun again.
    Widened,
    Refused(Refusal),
}

type Emit<T = Val> = Result<T, Stop>;

/// A `fn` that is called rather than inlined, for arguments with these tags.
struct Outlined {
    id: FuncId,
    part: usize,
    function: Arc<Function>,
    tags: Vec<Option<Tag>>,
}

/// What the functions of one kernel share.
struct Unit<'u> {
    module: &'u mut JITModule,
    closures: Vec<Option<&'u Arc<Closure>>>,
    /// For each variable that changes, the tag that it keeps, if any. This is what a new attempt learns from the last.
    changing: &'u mut HashMap<u64, Option<Tag>>,
    tier: Tier<'u>,
    /// The ways that the code notes as taken, in the order of their flags.
    ways: Vec<Way>,
    outlined: Vec<Outlined>,
    trails: Vec<Vec<Site>>,
    field_caches: usize,
    constants: Vec<Arc<dyn Any + Send + Sync>>,
}

static ISA: LazyLock<Result<OwnedTargetIsa, String>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    let verify = if cfg!(test) { "true" } else { "false" };
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_verifier", verify),
        ("unwind_info", "false"),
        ("preserve_frame_pointers", "true"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    // Helpers return two words in registers, as the conventions of Unix on these processors have it.
    if !cfg!(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))) {
        return Err("closures are compiled only on Linux and macOS, for x86-64 and Arm".to_owned());
    }
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
});

/// The signature of kernels, helpers and `fn`s: the frame and some words in, a value out.
fn signature(module: &JITModule, words: usize) -> ir::Signature {
    let mut signature = module.make_signature();
    signature.params = vec![AbiParam::new(I64); words + 1];
    signature.returns = vec![AbiParam::new(I64); 2];
    signature
}

fn failure(reason: impl ToString) -> Stop {
    Stop::Refused(Refusal { part: 0, site: Site::default(), reason: reason.to_string() })
}

impl Unit<'_> {
    fn declare(&mut self, words: usize) -> Emit<FuncId> {
        let signature = signature(self.module, words);
        self.module.declare_anonymous_function(&signature).map_err(failure)
    }

    fn build(&mut self, id: FuncId, body: impl FnOnce(&mut Compiler, &[ir::Value]) -> Emit) -> Emit<ir::Function> {
        let mut function = ir::Function::new();
        function.signature = self.module.declarations().get_function_decl(id).signature.clone();
        let mut context = FunctionBuilderContext::new();
        Compiler::build(FunctionBuilder::new(&mut function, &mut context), self, body)?;
        Ok(function)
    }

    fn compile(&mut self, purpose: Purpose) -> Emit<*const u8> {
        let entry = self.declare(3)?;
        let mut functions = vec![(entry, self.build(entry, |compiler, words| compiler.kernel(purpose, words))?)];
        while let Some(outlined) = self.outlined.get(functions.len() - 1) {
            let (id, position) = (outlined.id, functions.len() - 1);
            functions.push((id, self.build(id, |compiler, words| compiler.outlined_body(position, words))?));
        }
        let mut context = self.module.make_context();
        for (id, function) in functions {
            context.func = function;
            self.module.define_function(id, &mut context).map_err(|error| failure(format!("{error:?}")))?;
            self.module.clear_context(&mut context);
        }
        self.module.finalize_definitions().map_err(failure)?;
        Ok(self.module.get_finalized_function(entry))
    }
}

pub(super) fn compile(purpose: Purpose, tier: Tier) -> Result<Kernel, Refusal> {
    let refusal = |reason: &str| Refusal { part: 0, site: Site::default(), reason: reason.to_owned() };
    let isa = ISA.as_ref().map_err(|reason| refusal(reason))?;
    let mut changing = HashMap::new();
    // Each attempt widens a variable, and a variable widens at most twice.
    loop {
        let mut module = JITModule::new(JITBuilder::with_isa(isa.clone(), cranelift_module::default_libcall_names()));
        let mut unit = Unit {
            module: &mut module,
            closures: purpose.closures(),
            changing: &mut changing,
            tier,
            ways: Vec::new(),
            outlined: Vec::new(),
            trails: Vec::new(),
            field_caches: 0,
            constants: Vec::new(),
        };
        match unit.compile(purpose) {
            Ok(entry) => {
                let Unit { trails, ways, field_caches, constants, .. } = unit;
                return Ok(Kernel::new(module, entry, trails, ways, field_caches, constants));
            }
            Err(Stop::Widened) => {}
            Err(Stop::Refused(refusal)) => return Err(refusal),
            Err(Stop::Diverged) => return Err(refusal("the compiler lost track of control")),
        }
    }
}

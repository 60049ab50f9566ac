//! Turns trees into machine code with Cranelift: the closures of tasks, and the evaluator's hot loops and functions.
//!
//! The compiler walks a tree and works out a typed form of each expression as it goes: a [`Val`]. Where a type is not
//! known, the code tests the tag, does the common cases inline and calls a helper for the rest. Closures and `fn`s are
//! inlined. The result is a [`Kernel`].

mod access;
mod body;
mod builder;
mod calls;
mod choices;
mod closures;
mod control;
mod fragment;
mod functions;
mod helpers;
mod holding;
mod inputs;
mod kernel;
mod library;
mod loops;
mod operations;
mod operators;
mod signature;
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
use hashbrown::{HashMap, HashSet};

pub(super) use body::CallForm;
pub(super) use fragment::{Fragment, Progress};
pub(super) use kernel::{HotKernel, Instance, Kernel, Work};
pub(super) use signature::{Signature, SignatureBuilder};
pub(super) use speculation::{Branch, Tier};

use super::Site;
use super::closure::{Closure, Step};
use super::runtime::Functions;
use super::syntax::tree::Function;
use crate::value::Tag;
use builder::Compiler;
use val::Val;

/// So many turns of a loop, or calls of a function, take the evaluator about as long as compiling them does.
pub(super) const HOT_AFTER: usize = 4000;

/// How much garbage a loop or a call may leave before it is collected. In a recursion, each level may leave as much.
#[inline]
pub(super) fn garbage_allowed(is_recursive: bool) -> usize {
    match is_recursive {
        // Generated programs are small, and should meet the collector too.
        _ if cfg!(any(test, fuzzing)) => 64,
        true => 32 << 10,
        false => 2 << 20,
    }
}

/// What a kernel does, and so what its three words mean.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'p> {
    /// Sends records through steps: the first record's address or number, the stride, and the count.
    Steps { steps: &'p [Step], from_range: bool },
    /// Calls a closure once: the address of its arguments, and that of the [`super::closure::Pieces`] of the last few.
    Call { closure: &'p Arc<Closure>, arguments: usize, in_pieces: usize },
    /// Folds values into slots: the address of the work, the address of the slots, and the count.
    FoldEach(&'p Arc<Closure>),
    /// Folds values into one slot: the address of the values, the address of the slot, and the count.
    FoldAll(&'p Arc<Closure>),
    /// Goes on where the evaluator is: the address of its [`Progress`].
    Fragment(Fragment<'p>),
    /// Makes one call for the evaluator: see [`Compiler::body`].
    Body(&'p Function, CallForm),
}

impl<'p> Purpose<'p> {
    /// The closure of each part of the kernel.
    pub fn closures(self) -> Vec<Option<&'p Arc<Closure>>> {
        match self {
            Self::Steps { steps, .. } => steps.iter().map(|step| step.kind.closure()).collect(),
            Self::Call { closure, .. } | Self::FoldEach(closure) | Self::FoldAll(closure) => vec![Some(closure)],
            Self::Fragment(_) | Self::Body(..) => vec![None],
        }
    }
}

/// Why code is left to the evaluator.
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
    /// Something was added to what is [`Learned`], so the kernel is begun again.
    Learned,
    Refused(Refusal),
}

type Emit<T = Val> = Result<T, Stop>;

/// A `fn` that is called rather than inlined.
#[derive(Clone)]
struct Outlined {
    id: FuncId,
    part: usize,
    function: Arc<Function>,
    /// For each argument, its tag if that is known, and whether it may be counted.
    types: Vec<(Option<Tag>, bool)>,
    is_result_used: bool,
}

/// What one attempt at a kernel finds out too late, for the next to know from the start.
#[derive(Default)]
struct Learned {
    /// For each variable that changes, the tag that it keeps, if any.
    changing: HashMap<u64, Option<Tag>>,
    /// The variables that a closure shares which is built as a value.
    cells: HashSet<u64>,
    /// The code has the evaluator run closures, which may change the variables that they capture.
    calls_evaluator: bool,
}

/// What the functions of one kernel share.
struct Unit<'u> {
    module: &'u mut JITModule,
    signature: &'u Signature,
    /// The closure of each part, and the `fn`s that it sees.
    closures: Vec<Option<&'u Arc<Closure>>>,
    functions: &'u [&'u Functions],
    learned: &'u mut Learned,
    is_for_evaluator: bool,
    /// One of the evaluator's variables may be changed by a closure.
    has_volatile: bool,
    tier: Tier<'u>,
    /// The branches that the code notes as taken, in the order of their flags.
    branches: Vec<Branch>,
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

/// Compiles a kernel for a task.
pub(super) fn compile(purpose: Purpose, signature: &Signature, tier: Tier) -> Result<Kernel, Refusal> {
    let none = Functions::default();
    let functions: Vec<_> =
        purpose.closures().into_iter().map(|closure| closure.map_or(&none, |f| &f.revived().1.functions)).collect();
    compile_with(purpose, signature, &functions, tier)
}

fn compile_with(
    purpose: Purpose,
    signature: &Signature,
    functions: &[&Functions],
    tier: Tier,
) -> Result<Kernel, Refusal> {
    let refusal = |reason: &str| Refusal { part: 0, site: Site::default(), reason: reason.to_owned() };
    let isa = ISA.as_ref().map_err(|reason| refusal(reason))?;
    let mut learned = Learned::default();
    // Each attempt learns something, and there are at most three things to learn of each variable.
    loop {
        let mut module = JITModule::new(JITBuilder::with_isa(isa.clone(), cranelift_module::default_libcall_names()));
        let mut unit = Unit {
            module: &mut module,
            signature,
            closures: purpose.closures(),
            functions,
            learned: &mut learned,
            is_for_evaluator: matches!(purpose, Purpose::Fragment(_) | Purpose::Body(..)),
            has_volatile: false,
            tier,
            branches: Vec::new(),
            outlined: Vec::new(),
            trails: Vec::new(),
            field_caches: 0,
            constants: Vec::new(),
        };
        match unit.compile(purpose) {
            Ok(entry) => {
                let Unit { trails, branches, field_caches, constants, .. } = unit;
                return Ok(Kernel::new(module, entry, trails, branches, field_caches, constants));
            }
            Err(Stop::Learned) => {}
            Err(Stop::Refused(refusal)) => return Err(refusal),
            Err(Stop::Diverged) => return Err(refusal("the compiler lost track of control")),
        }
    }
}

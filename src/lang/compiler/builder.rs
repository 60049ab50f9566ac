//! The compiler's state, and its ways to branch, to call helpers and to fail.

use std::any::Any;
use std::mem::offset_of;
use std::panic::Location;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, Block, BlockArg, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind};
use cranelift_frontend::FunctionBuilder;
use cranelift_module::Module;
use hashbrown::HashMap;

use super::functions::Inlined;
use super::holding::{Holder, Holding};
use super::kernel::{FAILED, Frame};
use super::loops::Loop;
use super::val::{Ty, Val};
use super::variables::{Scope, Variable};
use super::{Emit, Refusal, Stop, Unit, helpers, signature};
use crate::lang::Site;
use crate::value::Arena;

/// Past this many instructions, compiling would take longer than it is likely to save.
const MAX_INSTRUCTIONS: usize = 200_000;

/// The address of a function in [`helpers`].
macro_rules! helper {
    ($name:ident) => {
        $crate::lang::compiler::helpers::$name as *const ()
    };
}
pub(super) use helper;

pub(super) const MEMORY: MemFlagsData = MemFlagsData::trusted();
/// Memory that stays as it is while a kernel runs, so its loads can be moved out of loops or dropped.
pub(super) const FIXED: MemFlagsData = MemFlagsData::trusted().with_readonly().with_can_move();

/// Something that is true or false, which the compiler may already know.
#[derive(Clone, Copy)]
pub(super) enum Cond {
    Known(bool),
    Runtime(ir::Value),
}

/// Paths that meet, each waiting in a block of its own until the type of them all is known.
#[derive(Default)]
pub(super) struct Join(Vec<(Block, Val)>);

pub(super) struct Compiler<'c, 'u> {
    pub b: FunctionBuilder<'c>,
    pub unit: &'c mut Unit<'u>,
    pub frame: ir::Value,
    pub arena: ir::Value,
    /// How many calls that were not inlined are under way.
    pub depth: ir::Value,
    /// The step whose closure is being compiled.
    pub part: usize,
    /// The expression that is being compiled, which errors point to.
    pub site: Site,
    /// Where errors go. It takes the position of a trail.
    pub handler: Block,
    pub variables: Vec<Variable>,
    pub scope: Scope,
    pub globals: Scope,
    /// The evaluator's variables, by the position of their addresses among the inputs.
    pub outer_variables: HashMap<usize, usize>,
    /// What is to be released when its scope ends, innermost last.
    pub held: Vec<Holding>,
    /// Handlers that are still to be filled: each releases something and goes on to another.
    pub cleanups: Vec<(Block, Holder, Block)>,
    /// How many `try`s are around the code.
    pub tries: usize,
    /// How many places so far may have the evaluator run a script.
    pub evaluator_calls: usize,
    /// It is a function that is called rather than inlined.
    pub may_recurse: bool,
    pub loops: Vec<Loop>,
    pub inlined: Vec<Inlined>,
    /// The variables written so far, in order.
    pub written: Vec<usize>,
    /// How many places so far may allocate.
    pub allocations: usize,
    /// While a closure that can be started again is being compiled, the paths that do so.
    pub restarts: Option<Join>,
    signatures: HashMap<usize, ir::SigRef>,
}

impl<'c, 'u> Compiler<'c, 'u> {
    /// Makes a whole function, which returns the value of `body`.
    pub fn build(
        mut b: FunctionBuilder<'c>,
        unit: &'c mut Unit<'u>,
        body: impl FnOnce(&mut Self, &[ir::Value]) -> Emit,
    ) -> Emit<()> {
        let (entry, handler) = (b.create_block(), b.create_block());
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        let params = b.block_params(entry).to_vec();
        let frame = params[0];
        let mut this = Self {
            arena: b.ins().load(I64, FIXED, frame, offset_of!(Frame, arena) as i32),
            depth: b.ins().load(I64, FIXED, frame, offset_of!(Frame, depth) as i32),
            b,
            unit,
            frame,
            part: 0,
            site: Site::default(),
            handler,
            variables: Vec::new(),
            scope: Scope::new(),
            globals: Scope::new(),
            outer_variables: HashMap::new(),
            held: Vec::new(),
            cleanups: Vec::new(),
            tries: 0,
            evaluator_calls: 0,
            may_recurse: false,
            loops: Vec::new(),
            inlined: Vec::new(),
            written: Vec::new(),
            allocations: 0,
            restarts: None,
            signatures: HashMap::new(),
        };
        let trail = this.b.append_block_param(handler, I64);
        let result = body(&mut this, &params[1..]).and_then(|result| this.words(&result));
        if let Some(words) = reached(result)? {
            this.b.ins().return_(&words);
        }
        this.emit_cleanups();
        this.b.set_cold_block(handler);
        this.b.switch_to_block(handler);
        let failed = this.call_unchecked(helper!(locate), &[trail]);
        this.b.ins().return_(&failed);
        this.b.seal_all_blocks();
        this.b.finalize(this.unit.module.target_config());
        Ok(())
    }

    pub fn refuse<T>(&self, reason: impl Into<String>) -> Emit<T> {
        Err(Stop::Refused(Refusal { part: self.part, site: self.user_site(), reason: reason.into() }))
    }

    /// The innermost site that is not in the library's own code.
    pub fn user_site(&self) -> Site {
        self.trail().into_iter().next().unwrap_or_default()
    }

    pub fn size(&self) -> usize {
        self.b.func.dfg.num_insts()
    }

    pub fn check_size(&self) -> Emit<()> {
        if self.size() > MAX_INSTRUCTIONS { self.refuse("it is too long") } else { Ok(()) }
    }

    pub fn int(&mut self, n: impl TryInto<i64>) -> ir::Value {
        self.b.ins().iconst(I64, n.try_into().unwrap_or_default())
    }

    /// The number that `value` is, if it is a constant.
    pub fn known(&self, value: ir::Value) -> Option<i64> {
        match self.b.func.dfg.insts[self.b.func.dfg.value_def(value).inst()?] {
            ir::InstructionData::UnaryImm { opcode: ir::Opcode::Iconst, imm } => Some(imm.bits()),
            _ => None,
        }
    }

    /// The address of data that lives as long as the kernel.
    pub fn constant<T: Any + Send + Sync>(&mut self, data: T) -> ir::Value {
        let data = Arc::new(data);
        let address = self.int(Arc::as_ptr(&data).expose_provenance());
        self.unit.constants.push(data);
        address
    }

    pub fn load(&mut self, address: ir::Value, offset: usize) -> ir::Value {
        self.b.ins().load(I64, MEMORY, address, offset as i32)
    }

    pub fn store(&mut self, address: ir::Value, offset: usize, words: &[ir::Value]) {
        for (i, word) in words.iter().enumerate() {
            self.b.ins().store(MEMORY, *word, address, (offset + 8 * i) as i32);
        }
    }

    /// The address of a copy of `words` on the stack.
    pub fn on_stack(&mut self, words: &[ir::Value]) -> ir::Value {
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * words.len().max(1) as u32, 3);
        let slot = self.b.create_sized_stack_slot(data);
        let address = self.b.ins().stack_addr(I64, slot, 0);
        self.store(address, 0, words);
        address
    }

    /// The address of a copy of `words` in the arena.
    pub fn on_heap(&mut self, words: &[ir::Value]) -> Emit<ir::Value> {
        let bytes = 8 * words.len().max(1);
        let (start, end) = (self.load(self.arena, Arena::NEXT_OFFSET), self.load(self.arena, Arena::END_OFFSET));
        let next = self.b.ins().iadd_imm_s(start, bytes as i64);
        let fits = self.compare(IntCC::UnsignedLessThanOrEqual, next, end);
        let address = self.fork(
            fits,
            true,
            |this| {
                this.store(this.arena, Arena::NEXT_OFFSET, &[next]);
                Ok(Val::Int(start))
            },
            |this| {
                let bytes = this.int(bytes);
                this.call_for_word(helper!(allocate), &[bytes]).map(Val::Int)
            },
        )?;
        let address = self.payload(&address)?;
        self.store(address, 0, words);
        Ok(address)
    }

    pub fn compare(&mut self, relation: IntCC, a: ir::Value, b: ir::Value) -> Cond {
        Cond::Runtime(self.b.ins().icmp(relation, a, b))
    }

    pub fn compare_with(&mut self, relation: IntCC, a: ir::Value, b: i64) -> Cond {
        Cond::Runtime(self.b.ins().icmp_imm_s(relation, a, b))
    }

    pub fn both(&mut self, a: Cond, b: Cond) -> Cond {
        match (a, b) {
            (Cond::Known(true), other) | (other, Cond::Known(true)) => other,
            (Cond::Runtime(a), Cond::Runtime(b)) => Cond::Runtime(self.b.ins().band(a, b)),
            _ => Cond::Known(false),
        }
    }

    pub fn not(&mut self, cond: Cond) -> Cond {
        match cond {
            Cond::Known(yes) => Cond::Known(!yes),
            Cond::Runtime(flag) => self.compare_with(IntCC::Equal, flag, 0),
        }
    }

    pub fn flag(&mut self, cond: Cond) -> ir::Value {
        match cond {
            Cond::Known(yes) => self.b.ins().iconst(I8, i64::from(yes)),
            Cond::Runtime(flag) => flag,
        }
    }

    /// Goes on only if `cond` holds. Otherwise control goes to the block that this gives.
    pub fn branch_unless(&mut self, cond: Cond, is_rare: bool) -> Block {
        let (flag, yes, no) = (self.flag(cond), self.b.create_block(), self.b.create_block());
        self.b.ins().brif(flag, yes, &[], no, &[]);
        self.inherit_coldness(yes);
        self.inherit_coldness(no);
        if is_rare {
            self.b.set_cold_block(no);
        }
        self.b.switch_to_block(yes);
        no
    }

    pub fn inherit_coldness(&mut self, block: Block) {
        if self.b.current_block().is_some_and(|current| self.b.func.layout.is_cold(current)) {
            self.b.set_cold_block(block);
        }
    }

    /// Ends a path at `join`, unless it has ended elsewhere.
    pub fn arrive(&mut self, join: &mut Join, result: Emit) -> Emit<()> {
        if let Some(val) = reached(result)? {
            let landing = self.b.create_block();
            self.inherit_coldness(landing);
            self.b.ins().jump(landing, &[]);
            join.0.push((landing, val));
        }
        Ok(())
    }

    /// Goes on from where the paths meet.
    pub fn meet(&mut self, Join(mut arrivals): Join) -> Emit {
        if arrivals.len() <= 1 {
            let (landing, val) = arrivals.pop().ok_or(Stop::Diverged)?;
            self.b.switch_to_block(landing);
            return Ok(val);
        }
        let ty = arrivals.iter().map(|(_, val)| val.ty()).reduce(Ty::join).unwrap_or(Ty::One(None, true));
        let meeting = self.b.create_block();
        if arrivals.iter().all(|(landing, _)| self.b.func.layout.is_cold(*landing)) {
            self.b.set_cold_block(meeting);
        }
        for (landing, val) in arrivals {
            self.b.switch_to_block(landing);
            let mut parts = Vec::new();
            self.spread(&val, &ty, &mut parts)?;
            self.b.ins().jump(meeting, &parts.into_iter().map(BlockArg::Value).collect::<Vec<_>>());
        }
        let val = ty.assemble(&mut |part| self.b.append_block_param(meeting, part));
        self.b.switch_to_block(meeting);
        Ok(val)
    }

    fn fork(
        &mut self,
        cond: Cond,
        is_rare: bool,
        yes: impl FnOnce(&mut Self) -> Emit,
        no: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        if let Cond::Known(known) = cond {
            return if known { self.holding(yes) } else { self.holding(no) };
        }
        let (mut join, otherwise) = (Join::default(), self.branch_unless(cond, is_rare));
        let result = self.holding(yes);
        self.arrive(&mut join, result)?;
        self.b.switch_to_block(otherwise);
        let result = self.holding(no);
        self.arrive(&mut join, result)?;
        self.meet(join)
    }

    /// A choice that the script makes.
    pub fn decide(
        &mut self,
        cond: Cond,
        yes: impl FnOnce(&mut Self) -> Emit,
        no: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        self.fork(cond, false, yes, no)
    }

    #[track_caller]
    fn dispatch(
        &mut self,
        cond: Cond,
        is_rare: bool,
        yes: impl FnOnce(&mut Self) -> Emit,
        no: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        let test = Location::caller();
        if matches!(cond, Cond::Known(_)) {
            return self.decide(cond, yes, no);
        }
        let is_rare = is_rare && !self.is_never_taken(test, true);
        self.fork(
            cond,
            is_rare,
            |this| this.take_branch(test, true).and_then(|()| yes(this)),
            |this| this.take_branch(test, false).and_then(|()| no(this)),
        )
    }

    /// A choice by the type of a value, which tends to go the same way every time.
    #[track_caller]
    pub fn choose(
        &mut self,
        cond: Cond,
        yes: impl FnOnce(&mut Self) -> Emit,
        no: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        self.dispatch(cond, false, yes, no)
    }

    /// Like `choose`, where `cond` nearly always holds.
    #[track_caller]
    pub fn mostly(
        &mut self,
        cond: Cond,
        yes: impl FnOnce(&mut Self) -> Emit,
        no: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        self.dispatch(cond, true, yes, no)
    }

    /// A choice where `cond` nearly always holds, and that refined code still makes.
    pub fn usually(
        &mut self,
        cond: Cond,
        yes: impl FnOnce(&mut Self) -> Emit,
        no: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        self.fork(cond, true, yes, no)
    }

    /// Does `otherwise` in the rare case that `cond` does not hold.
    pub fn unless(&mut self, cond: Cond, otherwise: impl FnOnce(&mut Self) -> Emit) -> Emit<()> {
        self.fork(cond, true, |_| Ok(Val::Unit), |this| otherwise(this).map(|_| Val::Unit)).map(drop)
    }

    /// The site of the current expression, and those of the calls around it.
    fn trail(&self) -> Vec<Site> {
        let callers = self.inlined.iter().rev().map(|call| call.site);
        std::iter::once(self.site).chain(callers).filter(|site| site.is_in_source()).collect()
    }

    /// Goes to the handler with the error that the frame holds.
    pub fn fail<T>(&mut self) -> Emit<T> {
        let trail = self.trail();
        if self.unit.trails.last() != Some(&trail) {
            self.unit.trails.push(trail);
        }
        let position = self.int(self.unit.trails.len() - 1);
        self.b.ins().jump(self.handler, &[position.into()]);
        Err(Stop::Diverged)
    }

    pub fn call_unchecked(&mut self, helper: *const (), words: &[ir::Value]) -> [ir::Value; 2] {
        let (b, module) = (&mut self.b, &*self.unit.module);
        let signature =
            *self.signatures.entry(words.len()).or_insert_with(|| b.import_signature(signature(module, words.len())));
        let callee = self.int(helper.expose_provenance());
        let call = self.b.ins().call_indirect(signature, callee, &[&[self.frame], words].concat());
        [self.b.inst_results(call)[0], self.b.inst_results(call)[1]]
    }

    /// Fails if the call that gave these words has.
    pub fn checked(&mut self, [head, data]: [ir::Value; 2]) -> Emit {
        self.allocations += 1;
        let succeeded = self.compare_with(IntCC::NotEqual, head, FAILED as i64);
        self.unless(succeeded, Self::fail)?;
        Ok(Val::Boxed { head, data, tag: None, is_counted: true })
    }

    pub fn call(&mut self, helper: *const (), words: &[ir::Value]) -> Emit {
        let result = self.call_unchecked(helper, words);
        self.checked(result)
    }

    /// Calls a helper that gives an address or a number.
    pub fn call_for_word(&mut self, helper: *const (), words: &[ir::Value]) -> Emit<ir::Value> {
        let result = self.call(helper, words)?;
        self.payload(&result)
    }

    /// Calls a helper with some words and then some values.
    pub fn call_with(&mut self, helper: *const (), words: &[ir::Value], vals: &[&Val]) -> Emit {
        let words = [words, &self.all_words(vals.iter().copied())?].concat();
        self.call(helper, &words)
    }

    /// Calls a helper that is sure to fail.
    pub fn fail_with<T>(&mut self, helper: *const (), words: &[ir::Value], vals: &[&Val]) -> Emit<T> {
        let words = [words, &self.all_words(vals.iter().copied())?].concat();
        self.call_unchecked(helper, &words);
        self.fail()
    }

    /// The two words of [`helpers::Args`].
    pub fn arguments(&mut self, vals: &[Val]) -> Emit<[ir::Value; 2]> {
        const { assert!(size_of::<helpers::Args>() == 16) };
        let words = self.all_words(vals)?;
        Ok([self.on_stack(&words), self.int(vals.len())])
    }

    /// A block for errors, which takes the position of a trail.
    pub fn new_handler(&mut self) -> Block {
        let handler = self.b.create_block();
        self.b.append_block_param(handler, I64);
        self.b.set_cold_block(handler);
        handler
    }

    /// Sends the errors of `body` to a new handler, and gives that with the trail that it takes.
    pub fn handling(&mut self, body: impl FnOnce(&mut Self) -> Emit) -> (Emit, Block, ir::Value) {
        let handler = self.new_handler();
        let (trail, outer) = (self.b.block_params(handler)[0], std::mem::replace(&mut self.handler, handler));
        let result = self.holding(body);
        self.handler = outer;
        (result, handler, trail)
    }
}

/// `None` if control has left.
pub(super) fn reached<T>(result: Emit<T>) -> Emit<Option<T>> {
    match result {
        Err(Stop::Diverged) => Ok(None),
        other => other.map(Some),
    }
}

//! The bodies of `fn`s and closures. They are inlined, unless they are recursive or the kernel has grown large.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_module::Module;

use super::builder::{Compiler, FIXED, Join, helper};
use super::kernel::Frame;
use super::val::Val;
use super::variables::Scope;
use super::{Emit, Outlined, Stop};
use crate::lang::runtime::Functions;
use crate::lang::syntax::tree::{Expr, Function};
use crate::lang::{MAX_CALL_DEPTH, Site};

/// Past this many instructions, a `fn` is called rather than copied once more.
const MAX_INLINING: usize = 10_000;
const MAX_INLINE_DEPTH: usize = 64;

/// A call whose body is being compiled in place.
pub(super) struct Inlined {
    pub site: Site,
    pub function: u64,
    pub is_result_used: bool,
    /// How many holders there were before it.
    held: usize,
    returns: Join,
}

impl<'u> Compiler<'_, 'u> {
    pub fn functions(&self) -> &'u Functions {
        self.unit.functions[self.part]
    }

    pub fn times_inlined(&self, function: &Function) -> usize {
        self.inlined.iter().filter(|call| call.function == function.id).count()
    }

    pub fn leave_function(&mut self, val: Val) -> Emit {
        let Some(mut innermost) = self.inlined.pop() else { return self.refuse("it returns from outside a function") };
        self.release_from(innermost.held, &val);
        self.arrive(&mut innermost.returns, Ok(val))?;
        self.inlined.push(innermost);
        Err(Stop::Diverged)
    }

    /// Compiles `body` as code of `function` that sees `scope`, and gives its value apart from the paths that `return`.
    pub fn within(
        &mut self,
        function: &Function,
        scope: Scope,
        is_result_used: bool,
        body: impl FnOnce(&mut Self) -> Emit,
    ) -> (Emit, Join) {
        let outer = std::mem::replace(&mut self.scope, scope);
        self.inlined.push(Inlined {
            site: self.site,
            function: function.id,
            is_result_used,
            held: self.held.len(),
            returns: Join::default(),
        });
        let result = self.holding(body);
        self.scope = outer;
        (result, self.inlined.pop().map(|call| call.returns).unwrap_or_default())
    }

    /// Compiles `body` as that of `function`, which sees `scope` and takes `args` as its last parameters.
    pub fn inline(
        &mut self,
        function: &Function,
        body: &Expr,
        scope: Scope,
        args: Vec<Val>,
        is_result_used: bool,
    ) -> Emit {
        if self.inlined.len() >= MAX_INLINE_DEPTH {
            return self.refuse("its functions call each other too deeply");
        }
        let params: Vec<_> = function.params[function.params.len() - args.len()..].iter().collect();
        let (result, mut returns) = self.within(function, scope, is_result_used, |this| {
            this.bind(&params, args, false)?;
            this.expr(body)
        });
        self.arrive(&mut returns, result)?;
        self.meet(returns)
    }

    /// The arguments are temporaries.
    pub fn call_function(&mut self, function: &Arc<Function>, args: Vec<Val>, is_result_used: bool) -> Emit {
        if self.times_inlined(function) == 0 && (self.size() < MAX_INLINING || args.iter().any(Val::is_abstract)) {
            return self.inline(function, &function.body, Scope::new(), args, is_result_used);
        }
        let args = args.iter().map(|arg| self.built(arg)).collect::<Emit<Vec<_>>>()?;
        let types: Vec<_> = args.iter().map(|arg| (arg.tag(), arg.is_counted())).collect();
        let is_this_one = |known: &&Outlined| {
            (known.function.id, &known.types, known.part, known.is_result_used)
                == (function.id, &types, self.part, is_result_used)
        };
        let id = match self.unit.outlined.iter().find(is_this_one) {
            Some(known) => known.id,
            None => {
                let id = self.unit.declare(1 + 2 * args.len())?;
                self.unit.outlined.push(Outlined {
                    id,
                    part: self.part,
                    function: function.clone(),
                    types,
                    is_result_used,
                });
                id
            }
        };
        // The callee may call a closure that it is given, or that is among its arguments' items.
        self.evaluator_calls += 1;
        let words = [vec![self.frame, self.depth], self.all_words(&args)?].concat();
        let callee = self.unit.module.declare_func_in_func(id, self.b.func);
        let call = self.b.ins().call(callee, &words);
        self.checked([self.b.inst_results(call)[0], self.b.inst_results(call)[1]])
    }

    /// The body of a `fn` that is called. `words` holds the depth of its caller, and then its arguments.
    pub fn outlined_body(&mut self, position: usize, words: &[ir::Value]) -> Emit {
        let Outlined { part, function, types, is_result_used, .. } = self.unit.outlined[position].clone();
        self.enter_part(part)?;
        (self.depth, self.may_recurse) = (self.b.ins().iadd_imm_s(words[0], 1), true);
        let (stack, limit) = (
            self.b.ins().get_stack_pointer(I64),
            self.b.ins().load(I64, FIXED, self.frame, offset_of!(Frame, stack_limit) as i32),
        );
        let (is_shallow, has_stack) = (
            self.compare_with(IntCC::SignedLessThan, self.depth, MAX_CALL_DEPTH as i64),
            self.compare(IntCC::UnsignedGreaterThan, stack, limit),
        );
        let may_go_deeper = self.both(is_shallow, has_stack);
        self.unless(may_go_deeper, |this| this.fail_with(helper!(too_deep), &[], &[]))?;
        self.check_interrupt()?;
        let arg = |(words, (tag, is_counted)): (&[ir::Value], _)| {
            self.narrowed(&Val::Boxed { head: words[0], data: words[1], tag: None, is_counted }, tag)
        };
        let args = words[1..].chunks(2).zip(types).map(arg).collect();
        self.inline(&function, &function.body, Scope::new(), args, is_result_used)
    }
}

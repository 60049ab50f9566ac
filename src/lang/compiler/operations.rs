//! The loops around closures: a run of steps, a fold, or a single call.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};

use super::builder::{Compiler, Join, MEMORY, helper, reached};
use super::closures::Target;
use super::kernel::{Frame, Work};
use super::loops::{Items, Sequence, Upkeep};
use super::val::Val;
use super::{Emit, Purpose, garbage_allowed};
use crate::lang::closure::{Pieces, Step, StepKind};
use crate::lang::syntax::tree::{Expr, Function, Key, Kind, Location, Name, Var};
use crate::value::{Tag, Value};

/// The name under which a fold's closure sees its slot, whatever it does with its own parameter's name.
const RUNNING: &str = "__running";
/// The function that [`Compiler::lasting`] compiles.
pub(super) const LASTING: &str = "__lasting";

/// Makes a fold's closure store its result in its slot. Where the result is the running value, or that plus
/// something, nothing is then copied.
fn store_result(expr: &mut Expr) {
    match &mut expr.kind {
        Kind::Block(statements) if statements.last().is_some_and(|last| !matches!(last.kind, Kind::Let { .. })) => {
            statements.last_mut().into_iter().for_each(store_result);
        }
        Kind::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|branch| store_result(branch)),
        Kind::Return(_) => {}
        _ => {
            let (target, value) = (
                Expr { kind: Kind::Var(Var::new(RUNNING.into(), Location::Named)), site: expr.site },
                std::mem::replace(expr, Expr::unit(expr.site)),
            );
            expr.kind = Kind::Assign { target: Box::new(target), op: None, value: Box::new(value) };
        }
    }
}

fn store_returns(expr: &mut Expr) {
    expr.parts_mut().into_iter().for_each(store_returns);
    if let Kind::Return(value) = &mut expr.kind {
        store_result(value);
    }
}

fn is_in(expr: &Expr, variable: Name) -> bool {
    expr.place_root().is_some_and(|root| root.name == variable)
}

/// Whether a variable is used only to read items or fields of it, each at most once.
fn reads_only_items(expr: &Expr, variable: Name) -> bool {
    let mentions = |expr: &Expr| expr.any(|inner| inner.own_variables().iter().any(|var| var.name == variable));
    match &expr.kind {
        Kind::Access(_) if is_in(expr, variable) => {
            expr.path().1.iter().all(|(access, _)| !matches!(&access.key, Key::Index(index) if mentions(index)))
        }
        Kind::Var(_) | Kind::Lambda(_) | Kind::While { .. } | Kind::DoWhile { .. } | Kind::For { .. } => {
            !mentions(expr)
        }
        Kind::Assign { target, .. } if mentions(target) => false,
        Kind::Call(call) if call.name == variable || call.args.first().is_some_and(|first| is_in(first, variable)) => {
            false
        }
        _ => expr.parts().into_iter().all(|part| reads_only_items(part, variable)),
    }
}

fn make_items_last(expr: &mut Expr, variable: Name) {
    if is_in(expr, variable) {
        *expr = Expr::call(LASTING, vec![std::mem::take(expr)], Default::default());
    } else {
        expr.parts_mut().into_iter().for_each(|part| make_items_last(part, variable));
    }
}

impl Compiler<'_, '_> {
    pub fn kernel(&mut self, purpose: Purpose, words: &[ir::Value]) -> Emit {
        let &[first, second, count] = words else { return self.refuse("a kernel takes three words") };
        match purpose {
            Purpose::Steps { steps, from_range } => {
                let items = if from_range { Items::Numbers } else { Items::InMemory(false) };
                let records = Sequence { start: first, step: second, count, items };
                self.each(records, Upkeep::FlushAndCollect, |this, record, _| this.feed(steps, 0, record))
            }
            Purpose::Call { arguments, in_pieces, .. } => {
                let mut args: Vec<_> = (0..arguments)
                    .map(|i| self.load_value(MEMORY, first, i * size_of::<Value>(), None, false))
                    .collect();
                for (i, arg) in args[arguments - in_pieces..].iter_mut().enumerate() {
                    let address = self.b.ins().iadd_imm_s(second, (i * size_of::<&dyn Pieces>()) as i64);
                    *arg = Val::Pieces { address, first: Box::new(arg.clone()) };
                }
                self.apply(0, &args, |_, result| Ok(result))
            }
            Purpose::FoldEach(_) => self.fold_loop(first, size_of::<Work>(), count, |this, work| {
                let slot = this.b.ins().load(types::I32, MEMORY, work, offset_of!(Work, 0) as i32);
                let slot = this.b.ins().uextend(types::I64, slot);
                let offset = this.b.ins().imul_imm_s(slot, size_of::<Value>() as i64);
                (this.b.ins().iadd(second, offset), this.load_value(MEMORY, work, offset_of!(Work, 1), None, false))
            }),
            Purpose::Fragment(fragment) => self.fragment(fragment, first),
            Purpose::Body(function, form) => self.body(function, form, [first, second, count]),
            Purpose::FoldAll(_) => self.fold_loop(first, size_of::<Value>(), count, |this, value| {
                (second, this.load_value(MEMORY, value, 0, None, false))
            }),
        }
    }

    /// Compiles `body` for one part, and tells its errors what the part's closure was given. A fold has a `slot`.
    fn blaming(
        &mut self,
        part: usize,
        args: &[Val],
        slot: Option<ir::Value>,
        body: impl FnOnce(&mut Self, &Val) -> Emit,
    ) -> Emit {
        let Some(callback) = self.enter_part(part)? else { return Ok(Val::Unit) };
        let position = self.int(part);
        if self.unit.closures[part].is_some_and(|closure| closure.uses_random()) {
            self.call(helper!(select_random), &[position])?;
        }
        let mut join = Join::default();
        let (result, handler, trail) = self.handling(|this| body(this, &callback));
        self.arrive(&mut join, result)?;
        self.b.switch_to_block(handler);
        let shown = |arg: &Val| if let Val::Pieces { first, .. } = arg { (**first).clone() } else { arg.clone() };
        let [start, count] = self.arguments(&args.iter().map(shown).collect::<Vec<_>>())?;
        let slot = slot.unwrap_or_else(|| self.int(0));
        reached(self.fail_with::<()>(helper!(blame), &[trail, position, start, count, slot], &[]))?;
        self.meet(join)
    }

    /// Calls a part's closure, and `check` on its result.
    fn apply(&mut self, part: usize, args: &[Val], check: impl Fn(&mut Self, Val) -> Emit) -> Emit {
        self.blaming(part, args, None, |this, callback| {
            let args = this.offered(args)?;
            this.speculating(|this| {
                let result = this.call_val(callback.clone(), args.clone(), true)?;
                // Later steps may see it twice, or start again with it.
                let result = if result.is_abstract() { this.built(&result)? } else { result };
                let result = this.for_good(result);
                check(this, result)
            })
        })
    }

    /// The arguments for the current part's closure, as `checks::arguments` has them.
    fn offered(&mut self, args: &[Val]) -> Emit<Vec<Val>> {
        let Some(closure) = self.unit.closures[self.part].filter(|closure| !closure.accepts(args.len())) else {
            return Ok(args.to_vec());
        };
        let refuse = |this: &mut Self| {
            let ([start, count], part) = (this.arguments(args)?, this.int(this.part));
            this.fail_with(helper!(wrong_arguments), &[part, start, count], &[])
        };
        match args {
            [record] if closure.arity() > 1 => self.unpack(record, closure.arity(), refuse),
            _ => refuse(self).map(|_| Vec::new()),
        }
    }

    /// Sends a record through the steps from `part` on.
    fn feed(&mut self, steps: &[Step], part: usize, record: Val) -> Emit {
        let Some(step) = steps.get(part) else { return self.hand_on(&record) };
        let position = self.int(part);
        let (key, value) = match step.kind {
            StepKind::MapValues(_)
            | StepKind::FlatMapValues(_)
            | StepKind::Keys
            | StepKind::Values
            | StepKind::OnePerKey => {
                let mut pair =
                    self.unpack(&record, 2, |this| this.fail_with(helper!(not_a_pair), &[position], &[&record]))?;
                (pair.remove(0), pair.remove(0))
            }
            _ => (Val::Unit, record),
        };
        let args = [value.clone()];
        let call = |this: &mut Self| this.apply(part, &args, |_, result| Ok(result));
        let next = match step.kind {
            StepKind::Map(_) => call(self)?,
            StepKind::MapValues(_) => Val::Tuple(vec![key, call(self)?]),
            StepKind::KeyBy(_) => Val::Tuple(vec![call(self)?, value]),
            StepKind::Foreach(_) => return call(self).map(|_| Val::Unit),
            StepKind::Keys => key,
            StepKind::Values => value,
            StepKind::AsKey => Val::Tuple(vec![value, Val::Unit]),
            StepKind::OnePerKey => Val::Tuple(vec![key, Val::Int(self.int(1))]),
            StepKind::Filter(_) => {
                let verdict = self.apply(part, &args, |this, result| {
                    let is_kept =
                        this.verdict(&result, |this| this.fail_with(helper!(not_a_verdict), &[position], &[&result]))?;
                    Ok(this.truth(is_kept))
                })?;
                let is_kept = self.verdict(&verdict, Self::fail)?;
                return self.decide(is_kept, |this| this.feed(steps, part + 1, value), |_| Ok(Val::Unit));
            }
            StepKind::FlatMap(_) | StepKind::FlatMapValues(_) => {
                let items = self.apply(part, &args, |this, result| this.records_of(result, position))?;
                let items = self.sequence(&items)?;
                let keeps_key = matches!(step.kind, StepKind::FlatMapValues(_));
                return self.each(items, Upkeep::FlushAndCollect, |this, item, _| {
                    this.feed(steps, part + 1, if keeps_key { Val::Tuple(vec![key, item]) } else { item })
                });
            }
        };
        self.feed(steps, part + 1, next)
    }

    /// What a `flatMap`'s closure gave, as a range or an array.
    fn records_of(&mut self, result: Val, part: ir::Value) -> Emit {
        if matches!(result, Val::Range { .. }) {
            return Ok(result);
        }
        let result = self.built(&result)?;
        let is_array = self.has_tag(&result, Tag::Array);
        let array = self.choose(
            is_array,
            |_| Ok(result.clone()),
            |this| this.call_with(helper!(step_items), &[part], &[&result]).map(Val::uncounted),
        )?;
        Ok(self.narrowed(&array, Some(Tag::Array)))
    }

    /// Adds a record to those that wait for the sink.
    fn hand_on(&mut self, record: &Val) -> Emit {
        let words = self.words(record)?;
        let (slot, end) =
            (self.load(self.frame, offset_of!(Frame, out_next)), self.load(self.frame, offset_of!(Frame, out_end)));
        self.store(slot, 0, &words);
        let next = self.b.ins().iadd_imm_s(slot, size_of::<Value>() as i64);
        self.store(self.frame, offset_of!(Frame, out_next), &[next]);
        let has_room = self.compare(IntCC::NotEqual, next, end);
        // The sink allocates nothing here, so a loop of plain numbers still needs no collecting.
        let allocations = self.allocations;
        self.unless(has_room, |this| this.call(helper!(flush), &[]))?;
        self.allocations = allocations;
        Ok(Val::Unit)
    }

    /// Folds each piece of work, for which `locate` gives the slot and the value. It stops early once the arena has
    /// grown, since only the caller can compact it, and gives the number of pieces done.
    fn fold_loop(
        &mut self,
        start: ir::Value,
        stride: usize,
        count: ir::Value,
        locate: impl FnOnce(&mut Self, ir::Value) -> (ir::Value, Val),
    ) -> Emit {
        let level = self.level();
        let limit = self.b.ins().iadd_imm_s(level, garbage_allowed(false) as i64);
        let work = Sequence { start, step: self.int(stride), count, items: Items::Numbers };
        let stopped_at = self.each(work, Upkeep::Nothing, |this, address, position| {
            let level = this.level();
            let has_room = this.compare(IntCC::UnsignedLessThanOrEqual, level, limit);
            this.unless(has_room, |this| this.leave_loop(Val::Int(position)))?;
            let address = this.payload(&address)?;
            let (slot, value) = locate(this, address);
            this.fold(slot, &value)
        })?;
        let is_done = self.has_tag(&stopped_at, Tag::Unit);
        self.choose(is_done, |_| Ok(Val::Int(count)), |_| Ok(stopped_at.clone()))
    }

    /// A value that outlives the batch that it came in.
    pub fn lasting(&mut self, value: &Val) -> Emit {
        let Val::Boxed { head, .. } = *value else { return Ok(value.clone()) };
        let is_scalar = self.compare_with(IntCC::UnsignedLessThan, head, Tag::FIRST_POINTER.into());
        self.choose(
            is_scalar,
            |_| Ok(value.clone()),
            |this| this.call_with(helper!(keep), &[], &[value]).map(Val::uncounted),
        )
    }

    fn fold(&mut self, slot: ir::Value, value: &Val) -> Emit {
        let args = [self.load_value(MEMORY, slot, 0, None, true), value.clone()];
        self.blaming(0, &args, Some(slot), |this, callback| {
            this.offered(&args)?;
            let running = this.add_slot(slot, false);
            let code = match callback {
                Val::Callback(f) if f.curried.is_empty() => match &f.target {
                    Target::Lambda(function, scope) => Some((function, scope.clone())),
                    Target::Named(name) => this.functions().function(*name, 2).map(|function| (function, Vec::new())),
                    Target::OneOf(..) => None,
                },
                _ => None,
            };
            // A closure that is built over the running value would need it in a cell.
            let is_plain = |(function, _): &(&Arc<Function>, _)| {
                function.params[0].name().is_some() && function.slots.first() != Some(&true)
            };
            let Some((function, mut scope)) = code.filter(is_plain) else {
                let args = vec![args[0].clone(), this.lasting(value)?];
                let held = this.hold(&args[0]);
                this.end_variable(running);
                this.end_temporaries(held, false);
                let result = this.call_val(callback.clone(), args, true)?;
                return this.assign(running, &result).map(|()| Val::Unit);
            };
            scope.extend([RUNNING.into()].into_iter().chain(function.params[0].name()).map(|name| (name, running)));
            let mut body = function.body.clone();
            // The result may keep parts of the value.
            let value = match function.params[1].name().filter(|name| reads_only_items(&body, *name)) {
                Some(name) => {
                    make_items_last(&mut body, name);
                    value.clone()
                }
                None => this.lasting(value)?,
            };
            store_returns(&mut body);
            store_result(&mut body);
            this.inline(function, &body, scope, vec![value], true).map(|_| Val::Unit)
        })
    }
}

//! All that a kernel's code depends on. The values themselves are its inputs, so code is reused when they change.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{CallForm, Purpose};
use crate::lang::closure::StepKind;
use crate::lang::evaluator::{Home, Permission};
use crate::lang::runtime::{Broadcast, Code, Environment, Pointer};
use crate::lang::syntax::tree::{Function, Keys, Name};
use crate::value::{RangeKind, Tag, Value, View};

/// The most values that are taken apart in one signature, and how deep. Closures past that are called as values.
const MAX_TAKEN_APART: usize = 512;
const MAX_DEPTH: usize = 16;
/// A container is looked into for closures only this far.
const PROBED_ITEMS: usize = 8;
const PROBED_DEPTH: usize = 3;

/// What is known of a value. Each number is a position among the inputs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form {
    Value(usize, Tag),
    /// Its start, and then its end.
    Range {
        at: usize,
        inclusive: bool,
    },
    /// The handle, and then its value.
    Broadcast(usize, Tag),
    /// An array or a map that holds closures.
    Table(Option<Keys>, Vec<Form>),
    Closure {
        at: usize,
        code: Source,
        captures: Vec<Binding>,
        curried: Vec<Form>,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Binding {
    Constant(Form),
    /// A variable of the evaluator's, whose address is an input. It is volatile if some closure may change it.
    Variable {
        address: usize,
        form: Form,
        is_cell: bool,
        is_volatile: bool,
    },
    /// The variable with this address, again.
    Same(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Lambda(ById),
    Named(Name),
}

#[derive(Clone)]
pub struct ById(pub Arc<Function>);

impl PartialEq for ById {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for ById {}

impl Hash for ById {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

/// One step of a kernel, or all of it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Part {
    functions: u64,
    pub globals: Vec<(Name, Form)>,
    pub closure: Option<Form>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    Steps(Vec<std::mem::Discriminant<StepKind>>, bool),
    Call(usize, usize),
    FoldEach,
    FoldAll,
    Fragment(Tag, bool),
    Body(CallForm),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Signature {
    kind: Kind,
    pub parts: Vec<Part>,
    /// Those that a fragment uses.
    pub variables: Vec<(Name, Binding)>,
    methods_marked: u64,
}

pub struct SignatureBuilder<'a> {
    inputs: Vec<Value<'a>>,
    variables: Vec<(Name, Binding)>,
    /// The address of each variable so far, with its position among the inputs.
    homes: Vec<(usize, usize)>,
    /// The code of each closure so far.
    code: Vec<Code<'a>>,
    depth: usize,
    /// Closures may capture variables that change.
    takes_variables: bool,
    is_for_task: bool,
}

fn holds_closure(value: Value, depth: usize) -> bool {
    let inner = |item: &Value| item.tag().is_container() && holds_closure(*item, depth - 1);
    value.tag() == Tag::Closure || (depth > 0 && value.children().iter().take(PROBED_ITEMS).any(inner))
}

impl<'a> SignatureBuilder<'a> {
    fn new(is_for_task: bool) -> Self {
        let (inputs, variables, homes, code) = (Vec::with_capacity(16), Vec::new(), Vec::new(), Vec::new());
        Self { inputs, variables, homes, code, depth: 0, takes_variables: !is_for_task, is_for_task }
    }

    pub fn for_evaluator() -> Self {
        Self::new(false)
    }

    fn input(&mut self, value: Value<'a>) -> usize {
        self.inputs.push(value);
        self.inputs.len() - 1
    }

    fn form(&mut self, value: Value<'a>) -> Form {
        let may_open = self.depth < MAX_DEPTH && self.inputs.len() + value.children().len() < MAX_TAKEN_APART;
        self.depth += 1;
        let form = may_open.then(|| self.taken_apart(value)).flatten();
        self.depth -= 1;
        form.unwrap_or_else(|| Form::Value(self.input(value), value.tag()))
    }

    fn forms(&mut self, values: &[Value<'a>]) -> Vec<Form> {
        values.iter().map(|value| self.form(*value)).collect()
    }

    fn taken_apart(&mut self, value: Value<'a>) -> Option<Form> {
        Some(match value.view() {
            View::Range(range) if range.kind != RangeKind::Stepped => {
                let [at, _] = [range.start, range.end].map(|n| self.input(Value::int(n)));
                Form::Range { at, inclusive: range.kind == RangeKind::Inclusive }
            }
            // Only a task's closure is sure to keep the broadcast for as long as its value is in use.
            View::Foreign(_) if self.is_for_task => {
                let inner = value.as_object::<Broadcast>()?.value().get();
                Form::Broadcast([value, inner].map(|part| self.input(part))[0], inner.tag())
            }
            View::Array(items) if holds_closure(value, PROBED_DEPTH) => Form::Table(None, self.forms(items)),
            View::Map(fields) if holds_closure(value, PROBED_DEPTH) => {
                let (shape, values) = fields.as_row()?;
                Form::Table(Some(Keys(shape)), self.forms(values))
            }
            View::Closure(_) => {
                let pointer = Pointer::of(value)?;
                let (code, captures) = match pointer.code {
                    Code::Lambda(function, handle) => {
                        (Source::Lambda(ById(handle.to_object()?)), function.captures.as_slice())
                    }
                    Code::Named(name) => (Source::Named(name), &[][..]),
                };
                let homes = captures
                    .iter()
                    .zip(pointer.captures)
                    .map(|(capture, cell)| Home::in_cell(*cell, capture.variable.is_const));
                if !self.takes_variables && homes.clone().any(|home| home.permission == Permission::Write) {
                    return None;
                }
                self.code.push(pointer.code);
                let (at, captures) = (self.input(value), homes.map(|home| self.binding(home)).collect());
                Form::Closure { at, code, captures, curried: self.forms(pointer.curried) }
            }
            _ => return None,
        })
    }

    fn binding(&mut self, home: Home<'a>) -> Binding {
        if home.permission != Permission::Write {
            return Binding::Constant(self.form(home.get()));
        }
        if let Some((_, known)) = self.homes.iter().find(|(address, _)| *address == home.slot.addr()) {
            return Binding::Same(*known);
        }
        let address = self.input(Value::int(home.slot.expose_provenance() as i64));
        self.homes.push((home.slot.addr(), address));
        let (is_cell, is_volatile) = (!home.cell.is_unit(), home.cell.is_changed_by_closure());
        Binding::Variable { address, form: self.form(home.get()), is_cell, is_volatile }
    }

    pub fn add_variable(&mut self, name: Name, home: Home<'a>) {
        let binding = self.binding(home);
        self.variables.push((name, binding));
    }

    fn finish(self, purpose: Purpose, parts: Vec<Part>) -> (Signature, Vec<Value<'a>>) {
        let kind = match purpose {
            Purpose::Steps { steps, from_range } => {
                Kind::Steps(steps.iter().map(|step| std::mem::discriminant(&step.kind)).collect(), from_range)
            }
            Purpose::Call { arguments, in_pieces, .. } => Kind::Call(arguments, in_pieces),
            Purpose::FoldEach(_) => Kind::FoldEach,
            Purpose::FoldAll(_) => Kind::FoldAll,
            Purpose::Fragment(fragment) => Kind::Fragment(fragment.subject, fragment.is_result_used),
            Purpose::Body(_, form) => Kind::Body(form),
        };
        (Signature { kind, parts, variables: self.variables, methods_marked: Name::methods_marked() }, self.inputs)
    }

    /// For the evaluator's code in `function`. `globals` gives the constants that a function reaches.
    pub fn finish_for(
        mut self,
        purpose: Purpose,
        function: &Function,
        environment: &Environment,
        mut globals: impl FnMut(&Function) -> std::rc::Rc<[Name]>,
    ) -> (Signature, Vec<Value<'a>>) {
        let mut part = Part { functions: environment.functions.fingerprint(), ..Part::default() };
        // A `fn` that is not inlined sees the constants but no variables.
        self.takes_variables = false;
        let mut reached = vec![globals(function)];
        while let Some(names) = reached.pop() {
            for name in names.iter() {
                if let Some(cell) =
                    environment.globals.get(name).filter(|_| part.globals.iter().all(|(known, _)| known != name))
                {
                    part.globals.push((*name, self.form(cell.children()[0])));
                }
            }
            for code in self.code.drain(..) {
                match code {
                    Code::Lambda(function, _) => reached.push(globals(function)),
                    Code::Named(name) => {
                        reached.extend(environment.functions.named(name).iter().map(|function| globals(function)))
                    }
                }
            }
        }
        self.finish(purpose, vec![part])
    }
}

impl Signature {
    /// That of a kernel for a task, with its inputs.
    pub fn of<'p>(purpose: Purpose<'p>) -> (Self, Vec<Value<'p>>) {
        let mut builder = SignatureBuilder::new(true);
        let parts = purpose.closures().into_iter().map(|closure| {
            closure.map_or_else(Part::default, |closure| {
                let (value, environment) = closure.revived();
                let globals =
                    environment.globals.iter().map(|(name, cell)| (*name, builder.form(cell.children()[0]))).collect();
                Part { functions: environment.functions.fingerprint(), globals, closure: Some(builder.form(value)) }
            })
        });
        let parts = parts.collect();
        builder.finish(purpose, parts)
    }
}

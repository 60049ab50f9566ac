//! Reads a kernel's inputs, in the forms that its [`Signature`](super::Signature) gives them.

use std::mem::offset_of;
use std::rc::Rc;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I64;

use super::Emit;
use super::builder::{Compiler, FIXED};
use super::closures::{Callback, Target};
use super::kernel::Frame;
use super::signature::{Binding, Form, Source};
use super::val::Val;
use super::variables::Scope;
use crate::lang::syntax::tree::{Keys, Name};
use crate::value::{Tag, Value};

impl Compiler<'_, '_> {
    /// Turns to one part of the kernel, and gives its closure, if it has one.
    pub fn enter_part(&mut self, part: usize) -> Emit<Option<Val>> {
        self.part = part;
        let part = &self.unit.signature.parts[part];
        self.globals = Scope::new();
        for (name, form) in &part.globals {
            let val = self.input_as(form)?;
            let constant = self.add_constant(val);
            self.globals.push((*name, constant));
        }
        part.closure.as_ref().map(|form| self.input_as(form)).transpose()
    }

    /// The variables that these names stand for.
    pub fn bound<'b>(&mut self, bindings: impl Iterator<Item = (Name, &'b Binding)>) -> Emit<Scope> {
        let variable = |(name, binding): (Name, &Binding)| {
            let variable = match binding {
                Binding::Constant(form) => self.input_as(form).map(|val| self.add_constant(val))?,
                Binding::Same(address) => self.outer_variables[address],
                Binding::Variable { address, form, is_cell, is_volatile } => {
                    let home = self.input(*address, Tag::Int);
                    let home = self.payload(&home)?;
                    // A closure may have captured the variable that holds it.
                    let variable = self.add_constant(Val::Unit);
                    self.outer_variables.insert(*address, variable);
                    let val = self.input_as(form)?;
                    self.adopt_outer(variable, val, home, *is_cell, *is_volatile);
                    variable
                }
            };
            Ok((name, variable))
        };
        bindings.map(variable).collect()
    }

    fn input(&mut self, at: usize, tag: Tag) -> Val {
        let inputs = self.b.ins().load(I64, FIXED, self.frame, offset_of!(Frame, inputs) as i32);
        self.load_value(FIXED, inputs, at * size_of::<Value>(), Some(tag), self.unit.is_for_evaluator)
    }

    fn inputs_as(&mut self, forms: &[Form]) -> Emit<Vec<Val>> {
        forms.iter().map(|form| self.input_as(form)).collect()
    }

    fn input_as(&mut self, form: &Form) -> Emit {
        Ok(match form {
            Form::Value(at, tag) => self.input(*at, *tag),
            Form::Range { at, inclusive } => {
                let [start, end] = [*at, at + 1].map(|at| self.input(at, Tag::Int));
                Val::Range { start: self.payload(&start)?, end: self.payload(&end)?, inclusive: *inclusive }
            }
            Form::Broadcast(at, tag) => Val::Broadcast {
                handle: Box::new(self.input(*at, Tag::Foreign)),
                value: Box::new(self.input(at + 1, *tag)),
            },
            Form::Table(None, items) => Val::Tuple(self.inputs_as(items)?),
            Form::Table(Some(Keys(shape)), values) => Val::Row(shape, self.inputs_as(values)?),
            Form::Closure { at, code, captures, curried } => {
                let target = match code {
                    Source::Lambda(code) => {
                        let names = code.0.captures.iter().map(|capture| capture.variable.name);
                        Target::Lambda(code.0.clone(), self.bound(names.zip(captures))?)
                    }
                    Source::Named(name) => Target::Named(*name),
                };
                Val::Callback(Rc::new(Callback {
                    target,
                    curried: self.inputs_as(curried)?,
                    built: Some(self.input(*at, Tag::Closure)),
                }))
            }
        })
    }
}

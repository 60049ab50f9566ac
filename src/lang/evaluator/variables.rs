//! Where the evaluator keeps variables, and how it finds, binds, changes and ends them.

#![allow(unsafe_code, reason = "reads and writes variables through their addresses")]

use super::holding::Held;
use super::{Flow, Frame};
use crate::lang::runtime::access;
use crate::lang::syntax::tree::{Expr, Location, Name, Pattern, Var};
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{Arena, Editor, Region, Tag, Value};

/// A variable that is known by name.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub name: Name,
    pub cell: Value<'a>,
    pub is_const: bool,
}

/// Innermost last.
pub type Scope<'a> = Vec<Variable<'a>>;

impl<'a> Variable<'a> {
    pub fn new(arena: &'a Arena, name: Name, value: Value<'a>, is_const: bool) -> Self {
        Self { name, cell: arena.cell(value).retain(), is_const }
    }

    pub fn get(&self) -> Value<'a> {
        self.cell.children()[0]
    }

    /// For a variable that has left its scope.
    pub fn end(self) {
        // SAFETY: the scope was one holder of the cell.
        unsafe { self.cell.release() };
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Write,
    Const,
    /// It is a task's copy of a variable.
    Copied,
}

/// The address of a variable's value, which counts as a holder of it.
///
/// It is good for as long as the variable is in scope: a collection moves only what is newer than the code in progress.
#[derive(Clone, Copy)]
pub struct Home<'a> {
    pub slot: *mut Value<'a>,
    pub permission: Permission,
    /// The cell that it is in, or `()`.
    pub cell: Value<'a>,
}

impl<'a> Home<'a> {
    #[inline(always)]
    pub fn at(slot: *mut Value<'a>, is_const: bool) -> Self {
        Self { slot, permission: if is_const { Permission::Const } else { Permission::Write }, cell: Value::UNIT }
    }

    #[inline(always)]
    pub fn in_cell(cell: Value<'a>, is_const: bool) -> Self {
        let home = Self { cell, ..Self::at(cell.cell_slot(), is_const) };
        if cell.is_counted() || is_const { home } else { Self { permission: Permission::Copied, ..home } }
    }

    #[inline(always)]
    pub fn get(self) -> Value<'a> {
        // SAFETY: the variable is in scope.
        unsafe { *self.slot }
    }

    /// The arguments of the change must be held, and no script may run while the editor lasts.
    #[inline(always)]
    pub fn edit<'s>(self, arena: &'a Arena, name: Name) -> Result<Editor<'a, 's>, ScriptError> {
        match self.permission {
            // SAFETY: the variable is in scope and counted, and is a root of every collection while it is.
            Permission::Write => Ok(unsafe { Editor::new(arena, &mut *self.slot) }),
            Permission::Const if &*name == "this" => Err(ScriptError::new("a method cannot change a constant")),
            Permission::Const => Err(ScriptError::new(format!("Cannot modify constant {name}"))),
            Permission::Copied => Err(ScriptError::lost_change(name)),
        }
    }
}

impl ScriptError {
    pub(in crate::lang) fn lost_change(name: Name) -> Self {
        Self::new(format!("a task cannot change `{name}`: it has only a copy, so the change would be lost"))
            .help("call `add(x)` on an accumulator (`sc.longAccumulator`), or use `reduce`, `aggregate` or `collect`")
    }
}

#[cold]
pub(super) fn not_found(var: &Var) -> ScriptError {
    match var.location {
        Location::This => ScriptError::new("'this' not bound"),
        _ => ScriptError::of(
            ErrorKind::UnknownVariable(var.name.to_string()),
            format!("Variable not found: {}", var.name),
        ),
    }
}

impl<'a> Frame<'a, '_> {
    /// `None` if there is no such variable.
    #[inline(always)]
    pub(super) fn home(&self, var: &Var) -> Option<Home<'a>> {
        match var.location {
            Location::Slot(at) => {
                let slot = &self.slots[at as usize];
                Some(if slot.get().tag() == Tag::Cell {
                    Home::in_cell(slot.get(), var.is_const)
                } else {
                    Home::at(slot.as_ptr(), var.is_const)
                })
            }
            Location::Capture(at) => Some(Home::in_cell(self.captures[at as usize], var.is_const)),
            Location::This => self.this,
            Location::Named | Location::Global => self.home_by_name(var),
        }
    }

    fn home_by_name(&self, var: &Var) -> Option<Home<'a>> {
        match self.named(var) {
            Some(variable) => Some(Home::in_cell(variable.cell, variable.is_const)),
            None => self.caller.program.environment().globals.get(&var.name).map(|cell| Home::in_cell(*cell, true)),
        }
    }

    pub(super) fn named(&self, var: &Var) -> Option<&Variable<'a>> {
        self.scope.iter().rfind(|variable| variable.name == var.name).filter(|_| var.location == Location::Named)
    }

    /// Lets a function whose variables are known by name find those that it has captured.
    #[inline]
    pub(super) fn name_captures(&mut self) {
        if self.function.is_open {
            let all = self.function.captures.iter().zip(self.captures);
            self.scope.extend(all.map(|(capture, cell)| Variable {
                name: capture.variable.name,
                cell: cell.retain(),
                is_const: capture.variable.is_const,
            }));
        }
    }

    /// Declares the variables of a pattern. `value` must be held.
    #[inline]
    pub(super) fn bind(&mut self, pattern: &Pattern, value: Value<'a>, is_const: bool) -> Result<(), ScriptError> {
        match pattern {
            Pattern::Variable { slot: Some(at), .. } => {
                let at = *at as usize;
                self.slots[at]
                    .set(if self.function.slots[at] { self.caller.arena.cell(value) } else { value }.retain());
                self.top = self.top.max(at + 1);
            }
            Pattern::Variable { name, slot: None } => {
                self.scope.push(Variable::new(self.caller.arena, *name, value, is_const))
            }
            Pattern::Ignore => {}
            Pattern::Array(patterns, site) => {
                return self.bind_items(patterns, value, is_const).map_err(|error| error.at(*site));
            }
        }
        Ok(())
    }

    fn bind_items(&mut self, patterns: &[Pattern], value: Value<'a>, is_const: bool) -> Result<(), ScriptError> {
        let items = access::unpack(self.caller.arena, value, patterns.len())?;
        patterns.iter().zip(items).try_for_each(|(pattern, item)| self.bind(pattern, *item, is_const))
    }

    /// Runs `body`, and then ends the variables that it has declared.
    #[inline(always)]
    pub(super) fn scoped(&mut self, body: impl FnOnce(&mut Self) -> Flow<'a>) -> Flow<'a> {
        let (top, named) = (self.top, self.scope.len());
        let result = body(self);
        if self.top == top && self.scope.len() == named {
            return result;
        }
        let kept = result.map(Held::new);
        // SAFETY: each slot was one holder of its value, and the result is held.
        self.slots[top..self.top].iter().for_each(|slot| unsafe { slot.replace(Value::UNIT).release() });
        self.top = top;
        if self.scope.len() > named {
            self.scope.drain(named..).for_each(Variable::end);
        }
        kept.map(Held::hand_over)
    }

    /// Ends the variables among `operands` that are not used again. Their values must be held.
    #[inline]
    pub(super) fn end_last_uses(&self, operands: &[Expr]) {
        for var in operands.iter().filter_map(Expr::as_var).filter(|var| var.is_last_use) {
            if let Some(home) = self.home(var).filter(|home| home.get().is_counted()) {
                // SAFETY: only a variable of this frame's own has a last use, and it was one holder.
                unsafe { home.slot.replace(Value::UNIT).release() };
            }
        }
    }

    /// Frees the garbage of `region` if there is enough. It gives `result`, which may have moved, and the level at
    /// which to try again. Nothing else that is newer than the region may be in hand.
    #[cold]
    pub(super) fn collect(&mut self, region: Region, slack: usize, mut result: Value<'a>) -> (Value<'a>, usize) {
        let slots = self.slots[..self.top].iter().map(std::cell::Cell::as_ptr);
        let named = self.scope.iter_mut().map(|variable| &raw mut variable.cell);
        let roots = slots.chain(named).chain(self.this.map(|home| home.slot)).chain([&raw mut result]);
        // SAFETY: this frame's code began the region, and can change only its own variables, `this`, and cells.
        // What its callers and its own unfinished expressions hold is older.
        let due = unsafe { self.caller.arena.collect_if_due(region, slack, roots) };
        (result, due)
    }
}

/// Lets go of a value that nobody wants.
#[inline(always)]
pub(super) fn discard(value: Value) {
    drop(Held::new(value));
}

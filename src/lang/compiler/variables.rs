//! Variables. One starts as just a name for a value; if the code turns out to change it, it gets storage.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};

use super::builder::{Compiler, Cond, MEMORY, helper};
use super::holding::Holder;
use super::val::{Val, common, machine_type, may_be_counted};
use super::{Emit, Stop};
use crate::lang::syntax::tree::{Location, Name, Pattern, Var};
use crate::value::{COUNTED, HEADER_BYTES, LEN_SHIFT, SHAPE_OFFSET, Tag, Value};

/// The names in sight, innermost last, each with its position in `Compiler::variables`.
pub(super) type Scope = Vec<(Name, usize)>;

#[derive(Clone)]
enum Storage {
    Fixed(Val),
    Register(cranelift_frontend::Variable, Tag),
    /// An address that counts as a holder, so that the value can be changed in place.
    Slot(ir::Value, Option<Tag>),
}

pub(super) struct Variable {
    storage: Storage,
    /// Names the declaration in what the compiler learns from attempt to attempt. A constant has none.
    key: Option<u64>,
    /// Where the evaluator or closures find its value, which is kept up to date.
    home: Option<ir::Value>,
    /// Its home is the inside of a cell.
    is_cell: bool,
    /// Its position among the holders.
    held: Option<usize>,
}

impl Compiler<'_, '_> {
    fn add(&mut self, storage: Storage, key: Option<u64>) -> usize {
        self.variables.push(Variable { storage, key, home: None, is_cell: false, held: None });
        self.variables.len() - 1
    }

    /// A constant without a name yet, whose value something else holds.
    pub fn add_constant(&mut self, val: Val) -> usize {
        self.add(Storage::Fixed(val), None)
    }

    /// A variable without a name yet, in a slot that exists already and is counted.
    pub fn add_slot(&mut self, address: ir::Value, is_cell: bool) -> usize {
        let variable = self.add(Storage::Slot(address, None), Some(0));
        (self.variables[variable].home, self.variables[variable].is_cell) = (Some(address), is_cell);
        variable
    }

    /// Makes `variable` one of the evaluator's, which has `val` at `home`.
    pub fn adopt_outer(&mut self, variable: usize, val: Val, home: ir::Value, is_cell: bool, is_volatile: bool) {
        let key = self.code_key(variable);
        let is_unsure = self.unit.learned.cells.contains(&key) || (is_volatile && self.unit.learned.calls_evaluator);
        self.unit.has_volatile |= is_volatile;
        let storage = match (self.unit.learned.changing.get(&key).map(|tag| common(*tag, val.tag())), &val) {
            _ if is_unsure => Storage::Slot(home, None),
            (None, _) => Storage::Fixed(val),
            (Some(Some(tag)), Val::Bool(payload) | Val::Int(payload) | Val::Float(payload) | Val::Char(payload)) => {
                let register = self.b.declare_var(self.b.func.dfg.value_type(*payload));
                self.b.def_var(register, *payload);
                Storage::Register(register, tag)
            }
            (Some(tag), _) => Storage::Slot(home, tag),
        };
        self.variables[variable] = Variable { storage, key: Some(key), home: Some(home), is_cell, held: None };
    }

    /// A variable that lasts until the innermost scope ends. It is not in sight yet.
    pub fn new_variable(&mut self, name: Name, val: Val, is_const: bool) -> Emit<usize> {
        let key = Some(self.code_key((name, self.restarts.is_some()))).filter(|_| !is_const);
        if key.is_some_and(|key| self.unit.learned.cells.contains(&key)) {
            let cell = self.call_with(helper!(cell), &[], &[&val])?;
            let (held, address) = (self.hold(&cell), self.payload(&cell)?);
            self.variables.push(Variable {
                storage: Storage::Slot(address, None),
                key,
                home: Some(address),
                is_cell: true,
                held,
            });
            return Ok(self.variables.len() - 1);
        }
        let variable = match key.and_then(|key| self.unit.learned.changing.get(&key)).map(|tag| common(*tag, val.tag()))
        {
            None => {
                let (held, variable) = (self.hold(&val), self.add(Storage::Fixed(val), key));
                self.variables[variable].held = held;
                variable
            }
            Some(Some(tag)) if let Some(payload) = machine_type(tag) => {
                let register = self.b.declare_var(payload);
                let variable = self.add(Storage::Register(register, tag), key);
                self.assign(variable, &val).map(|()| variable)?
            }
            Some(tag) => {
                let val = self.built(&val)?;
                self.retain(&val);
                let words = self.words(&val)?;
                let address = self.on_stack(&words);
                if may_be_counted(tag) {
                    self.add_holder(Holder::Slot(address));
                }
                self.add(Storage::Slot(address, tag), key)
            }
        };
        Ok(variable)
    }

    /// Declares the variables of each pattern for its value, which is a temporary.
    pub fn bind(&mut self, patterns: &[&Pattern], vals: Vec<Val>, is_const: bool) -> Emit<()> {
        // What is taken apart or passed over is released, but only once all is bound.
        let is_whole = patterns.iter().all(|pattern| pattern.name().is_some());
        let held: Vec<_> = vals.iter().filter(|_| !is_whole).filter_map(|val| self.hold(val)).collect();
        patterns.iter().zip(vals).try_for_each(|(pattern, val)| self.bind_one(pattern, val, is_const))?;
        self.end_temporaries(held, true);
        Ok(())
    }

    fn bind_one(&mut self, pattern: &Pattern, val: Val, is_const: bool) -> Emit<()> {
        match pattern {
            Pattern::Variable { name, .. } => {
                let variable = self.new_variable(*name, val, is_const)?;
                self.scope.push((*name, variable));
            }
            Pattern::Ignore => {}
            Pattern::Array(patterns, site) => {
                let len = self.int(patterns.len());
                let items = self.at(*site, |this| {
                    this.unpack(&val, patterns.len(), |this| this.call_with(helper!(unpack), &[len], &[&val]))
                })?;
                patterns.iter().zip(items).try_for_each(|(pattern, item)| self.bind_one(pattern, item, is_const))?;
            }
        }
        Ok(())
    }

    /// The items of an array of this length. For anything else, `otherwise` must give such an array, or fail.
    pub fn unpack(&mut self, val: &Val, len: usize, otherwise: impl FnOnce(&mut Self) -> Emit) -> Emit<Vec<Val>> {
        if let Val::Tuple(items) = val
            && items.len() == len
        {
            return Ok(items.clone());
        }
        let val = self.built(val)?;
        let (is_array, found) = (self.has_tag(&val, Tag::Array), self.length(&val)?);
        let is_as_long = self.compare_with(IntCC::Equal, found, len as i64);
        let fits = self.both(is_array, is_as_long);
        let address = |this: &mut Self, array: &Val| this.payload(array).map(Val::Int);
        let start = self.usually(
            fits,
            |this| address(this, &val),
            |this| otherwise(this).and_then(|array| address(this, &array)),
        )?;
        let start = self.payload(&start)?;
        Ok((0..len).map(|i| self.load_value(MEMORY, start, i * size_of::<Value>(), None, val.is_counted())).collect())
    }

    pub fn lookup(&self, var: &Var) -> Option<usize> {
        let own = if var.location == Location::Global { &[][..] } else { &self.scope };
        own.iter().rev().chain(&self.globals).find(|(known, _)| *known == var.name).map(|(_, variable)| *variable)
    }

    /// Ends the variables that `body` declares.
    pub fn scoped(&mut self, body: impl FnOnce(&mut Self) -> Emit) -> Emit {
        let outer = self.scope.len();
        let result = self.holding(body);
        self.scope.truncate(outer);
        result
    }

    /// The address of a variable's slot, if it has one.
    pub fn slot_of(&self, variable: usize) -> Option<ir::Value> {
        if let Storage::Slot(address, _) = self.variables[variable].storage { Some(address) } else { None }
    }

    pub fn is_changing(&self, variable: usize) -> bool {
        !matches!(self.variables[variable].storage, Storage::Fixed(_))
    }

    pub fn is_constant(&self, variable: usize) -> bool {
        self.variables[variable].key.is_none()
    }

    pub fn may_be_counted(&self, variable: usize) -> bool {
        match &self.variables[variable].storage {
            Storage::Fixed(val) => val.is_counted(),
            Storage::Register(..) => false,
            Storage::Slot(_, tag) => may_be_counted(*tag),
        }
    }

    /// Lets go of the value of a variable that is not read again before it is assigned.
    pub fn end_variable(&mut self, variable: usize) {
        let Variable { home, held, .. } = self.variables[variable];
        match self.slot_of(variable).or(home).filter(|_| self.may_be_counted(variable)) {
            Some(address) => self.empty_slot(address),
            None => held.into_iter().for_each(|position| self.end_hold(position)),
        }
    }

    /// The cell that a closure captures the variable in. With `may_change`, that closure may change it.
    pub fn cell_of(&mut self, variable: usize, may_change: bool) -> Emit {
        let Variable { key, home, is_cell, .. } = self.variables[variable];
        let is_unsure = matches!(self.variables[variable].storage, Storage::Slot(_, None));
        match (home.filter(|_| is_cell), key) {
            (Some(data), _) if is_unsure || !may_change => {
                let head = self.int(Tag::Cell as u64 | COUNTED | 1 << LEN_SHIFT);
                Ok(Val::Boxed { head, data, tag: Some(Tag::Cell), is_counted: true })
            }
            (_, Some(0)) => self.refuse("it keeps a closure over a variable that is part of another"),
            (_, Some(key)) if may_change || self.is_changing(variable) => {
                self.unit.learned.cells.insert(key);
                Err(Stop::Learned)
            }
            (_, None) if may_change => self.refuse("it keeps a closure that may change a constant"),
            _ => self.copy_in_cell(variable),
        }
    }

    /// A new cell with the variable's present value.
    pub fn copy_in_cell(&mut self, variable: usize) -> Emit {
        let val = self.peek(variable);
        self.call_with(helper!(cell), &[], &[&val])
    }

    /// The variable's value, as a temporary.
    pub fn peek(&mut self, variable: usize) -> Val {
        match self.variables[variable].storage.clone() {
            Storage::Fixed(val) => val,
            Storage::Register(register, tag) => Val::scalar(tag, self.b.use_var(register)),
            Storage::Slot(address, tag) => self.load_value(MEMORY, address, 0, tag, true),
        }
    }

    /// Puts a value in a slot, in place of one that has `old` for its tag.
    pub fn put(&mut self, address: ir::Value, val: &Val, old: Option<Tag>) -> Emit<()> {
        let val = self.built(val)?;
        self.retain(&val);
        let (replaced, words) = ([self.load(address, 0), self.load(address, 8)], self.words(&val)?);
        self.store(address, 0, &words);
        if may_be_counted(old) {
            self.release(replaced);
        }
        Ok(())
    }

    /// Puts a new pair or row in a slot. If the slot alone holds one like it, that is written over, so a running
    /// total such as `[sum, count]` makes no garbage.
    fn overwrite(&mut self, address: ir::Value, val: &Val) -> Emit<()> {
        let (tag, shape, items) = match val {
            Val::Row(shape, values) => {
                (Tag::Map, Some(self.int(std::ptr::from_ref(*shape).expose_provenance())), values)
            }
            Val::Tuple(items) => (Tag::Array, None, items),
            _ => return self.put(address, val, None),
        };
        let items = items.iter().map(|item| self.built(item)).collect::<Emit<Vec<_>>>()?;
        items.iter().for_each(|item| self.retain(item));
        let words = self.all_words(&items)?;
        let head = self.int(tag as u64 | COUNTED | (items.len() as u64) << LEN_SHIFT);
        let (old_head, old_start) = (self.load(address, 0), self.load(address, 8));
        let is_reusable = |this: &mut Self| {
            let heads: Vec<_> = (0..items.len()).map(|i| this.load(old_start, i * size_of::<Value>())).collect();
            let heads = heads.into_iter().reduce(|all, head| this.b.ins().bor(all, head));
            let has_counted = heads.map_or(Cond::Known(false), |heads| this.is_counted(heads));
            let (has_none, holders) = (this.not(has_counted), this.holders(old_start));
            let is_alone = this.compare_with(IntCC::Equal, holders, 1);
            let has_shape = shape.map_or(Cond::Known(true), |shape| {
                let old_shape = this.b.ins().load(I64, MEMORY, old_start, -(SHAPE_OFFSET as i32));
                this.compare(IntCC::Equal, old_shape, shape)
            });
            let is_free = this.both(has_none, is_alone);
            Ok(this.both(is_free, has_shape))
        };
        let reuse = |this: &mut Self| {
            this.store(old_start, 0, &words);
            Ok(Val::Unit)
        };
        let allocate = |this: &mut Self| {
            let header = [this.int(1), this.int(items.len()), shape.unwrap_or_else(|| this.int(0))];
            let start = this.on_heap(&[&header, &words[..]].concat())?;
            let start = this.b.ins().iadd_imm_s(start, HEADER_BYTES as i64);
            this.store(address, 0, &[head, start]);
            this.release([old_head, old_start]);
            Ok(Val::Unit)
        };
        self.if_all(&[&|this| Ok(this.compare(IntCC::Equal, old_head, head)), &is_reusable], reuse, allocate).map(drop)
    }

    /// Begins again, with storage for this variable that takes values with `tag` too.
    fn widen<T>(&mut self, variable: usize, tag: Option<Tag>) -> Emit<T> {
        let Some(key) = self.variables[variable].key else { return self.refuse("it changes a constant") };
        let held = match &self.variables[variable].storage {
            Storage::Fixed(val) => val.tag(),
            Storage::Register(_, tag) => Some(*tag),
            Storage::Slot(_, tag) => *tag,
        };
        self.unit.learned.changing.insert(key, common(held, tag));
        Err(Stop::Learned)
    }

    pub fn assign(&mut self, variable: usize, val: &Val) -> Emit<()> {
        match (self.variables[variable].storage.clone(), val) {
            (
                Storage::Register(register, tag),
                Val::Bool(payload) | Val::Int(payload) | Val::Float(payload) | Val::Char(payload),
            ) if val.tag() == Some(tag) => {
                self.b.def_var(register, *payload);
                if let Some(home) = self.variables[variable].home {
                    let word = self.payload(val)?;
                    self.store(home, 8, &[word]);
                }
                Ok(())
            }
            (Storage::Slot(address, tag), _) if tag.is_none() || tag == val.tag() => {
                self.written.push(variable);
                if matches!(val, Val::Tuple(_) | Val::Row(..)) && !val.is_abstract() {
                    self.overwrite(address, val)
                } else {
                    self.put(address, val, tag)
                }
            }
            _ => self.widen(variable, val.tag()),
        }
    }

    /// The address of a variable that is about to be changed where it is, and will then have `tag`.
    pub fn slot_to_change(&mut self, variable: usize, tag: Option<Tag>) -> Emit<ir::Value> {
        // Any other kind may become something else, as a range becomes an array.
        let tag = tag.filter(|tag| matches!(tag, Tag::Str | Tag::Blob | Tag::Array | Tag::Map | Tag::Dict));
        match self.variables[variable].storage {
            Storage::Slot(address, held) if held.is_none() || held == tag => {
                self.written.push(variable);
                Ok(address)
            }
            _ => self.widen(variable, tag),
        }
    }
}

//! Variables. One starts as just a name for a value; if the code turns out to change it, it gets storage.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, InstBuilder};

use super::builder::{Compiler, Cond, MEMORY};
use super::val::{Val, common, machine_type};
use super::{Emit, Stop};
use crate::lang::tree::Name;
use crate::value::{ROOM_MASK, Tag, Value, head_with_room};

/// The names in sight, innermost last, each with its position in `Compiler::variables`.
pub(super) type Scope = Vec<(Name, usize)>;

#[derive(Clone)]
enum Storage {
    Fixed(Val),
    Register(cranelift_frontend::Variable, Tag),
    /// The address of a value whose room is true, so that it can be changed in place.
    Slot(ir::Value, Option<Tag>),
}

pub(super) struct Variable {
    storage: Storage,
    /// Stands for the declaration from one attempt to the next. A constant has none.
    key: Option<u64>,
}

impl Compiler<'_, '_> {
    fn add_variable(&mut self, name: &Name, storage: Storage, key: Option<u64>) -> usize {
        self.variables.push(Variable { storage, key });
        self.scope.push((name.clone(), self.variables.len() - 1));
        self.variables.len() - 1
    }

    pub fn declare_constant(&mut self, name: &Name, val: Val) {
        self.add_variable(name, Storage::Fixed(val), None);
    }

    /// Names a slot that exists already, and whose room is true.
    pub fn declare_slot(&mut self, name: &Name, address: ir::Value) -> usize {
        self.add_variable(name, Storage::Slot(address, None), Some(0))
    }

    pub fn declare(&mut self, name: &Name, val: Val) -> Emit<usize> {
        let key = self.place_key((name, self.restarts.is_some()));
        let storage = match self.unit.changing.get(&key).map(|tag| common(*tag, val.tag())) {
            None => return Ok(self.add_variable(name, Storage::Fixed(val), Some(key))),
            Some(Some(tag)) if let Some(payload) = machine_type(tag) => {
                Storage::Register(self.b.declare_var(payload), tag)
            }
            Some(tag) => {
                let unit = self.words(&Val::Unit)?;
                Storage::Slot(self.on_stack(&unit), tag)
            }
        };
        let variable = self.add_variable(name, storage, Some(key));
        self.assign(variable, &val)?;
        Ok(variable)
    }

    pub fn lookup(&self, name: &str) -> Option<usize> {
        self.scope.iter().rev().chain(&self.globals).find(|(known, _)| **known == *name).map(|(_, variable)| *variable)
    }

    /// Forgets the names that `body` declares.
    pub fn scoped(&mut self, body: impl FnOnce(&mut Self) -> Emit) -> Emit {
        let outer = self.scope.len();
        let result = body(self);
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

    /// The value, for a use that does not keep it.
    pub fn peek(&mut self, variable: usize) -> Val {
        match self.variables[variable].storage.clone() {
            Storage::Fixed(val) => val,
            Storage::Register(register, tag) => Val::scalar(tag, self.b.use_var(register)),
            Storage::Slot(address, tag) => self.load_value(MEMORY, address, 0, tag),
        }
    }

    /// Notes that a second holder has the value in this slot, so that the next change copies it.
    pub fn share(&mut self, address: ir::Value, val: &Val) -> Emit<()> {
        // A text only grows at its end, which another holder never sees.
        let Val::Boxed { head, tag: None | Some(Tag::Array | Tag::Map | Tag::Dict), .. } = *val else { return Ok(()) };
        let room = self.b.ins().band_imm_u(head, ROOM_MASK as i64);
        let is_shared = self.compare_with(IntCC::Equal, room, 0);
        self.unless(is_shared, |this| {
            let tag = this.b.ins().ireduce(I8, head);
            let is_text = this.b.ins().icmp_imm_s(IntCC::Equal, tag, Tag::Str as i64);
            let cleared = this.b.ins().bxor(head, room);
            let head = this.b.ins().select(is_text, head, cleared);
            this.store(address, 0, &[head]);
            Ok(Val::Unit)
        })
    }

    /// Puts a value in a slot, without the room that it may claim.
    pub fn put(&mut self, address: ir::Value, val: &Val) -> Emit<()> {
        let [mut head, data] = self.words(val)?;
        if matches!(val, Val::Boxed { .. }) {
            head = self.b.ins().band_imm_s(head, !ROOM_MASK as i64);
        }
        self.store(address, 0, &[head, data]);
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
            _ => return self.put(address, val),
        };
        let items = items.iter().map(|item| self.built(item)).collect::<Emit<Vec<_>>>()?;
        let room = items.len().next_power_of_two();
        let (head, old_head, old_start) =
            (self.int(head_with_room(tag, items.len(), room)), self.load(address, 0), self.load(address, 8));
        let has_shape = |this: &mut Self| {
            let old_shape = |this: &mut Self| this.b.ins().load(I64, MEMORY, old_start, -8);
            Ok(shape.map_or(Cond::Known(true), |shape| {
                let old_shape = old_shape(this);
                this.compare(IntCC::Equal, old_shape, shape)
            }))
        };
        let allocate = |this: &mut Self| {
            let blank: Vec<_> = shape.into_iter().chain(vec![this.int(0); 2 * room]).collect();
            let start = this.on_heap(&blank)?;
            let start = this.b.ins().iadd_imm_s(start, if shape.is_some() { 8 } else { 0 });
            this.store(address, 0, &[head, start]);
            Ok(Val::Int(start))
        };
        let start = self.if_all(
            &[&|this| Ok(this.compare(IntCC::Equal, old_head, head)), &has_shape],
            |_| Ok(Val::Int(old_start)),
            allocate,
        )?;
        let start = self.payload(&start)?;
        items.iter().enumerate().try_for_each(|(i, item)| {
            let slot = self.b.ins().iadd_imm_s(start, (i * size_of::<Value>()) as i64);
            self.put(slot, item)
        })
    }

    /// Begins again, with storage for this variable that takes values with `tag` too.
    fn widen<T>(&mut self, variable: usize, tag: Option<Tag>) -> Emit<T> {
        let Some(key) = self.variables[variable].key else { return self.refuse("it changes a constant") };
        let held = match &self.variables[variable].storage {
            Storage::Fixed(val) => val.tag(),
            Storage::Register(_, tag) => Some(*tag),
            Storage::Slot(_, tag) => *tag,
        };
        self.unit.changing.insert(key, common(held, tag));
        Err(Stop::Widened)
    }

    pub fn assign(&mut self, variable: usize, val: &Val) -> Emit<()> {
        match (self.variables[variable].storage.clone(), val) {
            (
                Storage::Register(register, tag),
                Val::Bool(payload) | Val::Int(payload) | Val::Float(payload) | Val::Char(payload),
            ) if val.tag() == Some(tag) => {
                self.b.def_var(register, *payload);
                Ok(())
            }
            (Storage::Slot(address, tag), _) if tag.is_none() || tag == val.tag() => {
                self.written.push(variable);
                if matches!(val, Val::Tuple(_) | Val::Row(..)) {
                    self.overwrite(address, val)
                } else {
                    self.put(address, val)
                }
            }
            _ => self.widen(variable, val.tag()),
        }
    }

    /// The address of a variable that is about to be changed where it is, and will then have `tag`.
    pub fn slot_to_change(&mut self, variable: usize, tag: Option<Tag>) -> Emit<ir::Value> {
        // A scalar that is changed in place is rare enough to go without its tag.
        let tag = tag.filter(|tag| *tag >= Tag::Str && *tag != Tag::Foreign);
        match self.variables[variable].storage {
            Storage::Slot(address, held) if held.is_none() || held == tag => {
                self.written.push(variable);
                Ok(address)
            }
            _ => self.widen(variable, tag),
        }
    }
}

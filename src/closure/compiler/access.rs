//! Reading and changing variables, and the items and fields within them.

use std::mem::offset_of;
use std::rc::Rc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};

use super::Emit;
use super::builder::{Compiler, Cond, FIXED, MEMORY, helper};
use super::calls::{Callback, Target};
use super::val::Val;
use crate::closure::native::{CallSite, FieldCache, Frame, Lookup, Reading};
use crate::lang::Link;
use crate::lang::tree::{BinaryOp, Expr, Key, Kind};
use crate::value::{Owned, ROOM_MASK, Tag, Value};

/// A value, and the slot that holds it if that may have room.
pub(super) type Found = (Val, Option<ir::Value>);

/// Works out a condition when control gets there.
type Test<'t, C> = &'t dyn Fn(&mut C) -> Emit<Cond>;

/// A variable and the keys, already evaluated, that lead into it.
pub(super) struct Place {
    pub variable: usize,
    pub keys: Vec<(Val, Link)>,
}

impl Compiler<'_, '_> {
    fn keys(&mut self, path: &Expr) -> Emit<Vec<(Val, Link)>> {
        let key = |(access, site): (&crate::lang::tree::Access, _)| {
            let key = match &access.key {
                Key::Field(name) => Val::Const(Owned::new(Value::str(name))),
                Key::Index(index) => self.expr(index)?,
            };
            Ok((key, Link::of(access, site)))
        };
        path.path().1.into_iter().map(key).collect()
    }

    /// `None` unless `expr` is a variable or a path from one.
    pub fn place(&mut self, expr: &Expr) -> Emit<Option<Place>> {
        let Some(variable) = expr.place_root().and_then(|name| self.lookup(name)) else { return Ok(None) };
        Ok(Some(Place { variable, keys: self.keys(expr)? }))
    }

    pub fn follow(&mut self, place: &Place) -> Emit<Found> {
        let start = (self.peek(place.variable), self.slot_of(place.variable));
        self.follow_from(start, &place.keys)
    }

    fn follow_from(&mut self, start: Found, keys: &[(Val, Link)]) -> Emit<Found> {
        keys.iter().try_fold(start, |base, (key, link)| self.at(link.site, |this| this.item(base, key, *link, false)))
    }

    /// Evaluates `expr` for a use that does not keep its value.
    pub fn glance(&mut self, expr: &Expr) -> Emit<Found> {
        if let Some(place) = self.place(expr)? {
            return self.follow(&place);
        }
        let root = match &expr.path().0.kind {
            Kind::Var(name) if self.functions().is_value(name) => {
                Val::Callback(Rc::new(Callback { target: Target::Named(name.clone()), curried: Vec::new() }))
            }
            Kind::Var(name) => return self.refuse(format!("`{name}` is not known")),
            _ => self.expr(expr.path().0)?,
        };
        let keys = self.keys(expr)?;
        self.follow_from((root, None), &keys)
    }

    pub fn keep(&mut self, (val, slot): Found) -> Emit {
        slot.map(|slot| self.share(slot, &val)).transpose()?;
        Ok(val)
    }

    pub fn read(&mut self, expr: &Expr) -> Emit {
        let found = self.glance(expr)?;
        self.keep(found)
    }

    /// What a value that is not built yet has for a constant key.
    fn known_item(&mut self, base: &Val, key: &Val, link: Link) -> Option<Val> {
        match (base, key) {
            (Val::Tuple(items), Val::Int(index)) => {
                let index = self.known(*index)?;
                items.get(usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).ok()?).cloned()
            }
            (Val::Row(shape, values), _) => {
                shape.position(Value::str(key.text()?)).map(|position| values[position].clone())
            }
            (Val::Broadcast(value), _) if link.is_field && key.text() == Some("value") => Some((**value).clone()),
            _ => None,
        }
    }

    /// `base[key]`, `base.key`, or with `is_get`, `base.get(key)`.
    pub fn item(&mut self, (base, slot): Found, key: &Val, link: Link, is_get: bool) -> Emit<Found> {
        if let Some(item) = self.known_item(&base, key, link) {
            return Ok((item, None));
        }
        if let (Val::Range { .. }, Some(Tag::Str) | None) = (key, base.tag())
            && !is_get
            && let Some(part) = self.text_range(&base, key, link)?
        {
            return Ok((part, None));
        }
        match (&base, key) {
            (Val::Pieces { first, .. }, Val::Int(index)) if self.known(*index) == Some(0) => {
                return self.item(((**first).clone(), None), key, link, is_get);
            }
            (Val::Pieces { .. } | Val::Tuple(_), _)
                if let Some(name @ ("len" | "is_empty")) = key.text().filter(|_| link.is_field) =>
            {
                return Ok((self.library_function(name, vec![base])?, None));
            }
            _ if base.is_abstract() && !(is_get || link.is_field || link.lenient) => {
                return Ok((self.chosen_item(&base, key, link)?, None));
            }
            _ => {}
        }
        let base = self.built(&base)?;
        let cache = key.text().map(|_| {
            self.unit.field_caches += 1;
            self.unit.field_caches - 1
        });
        let reading = match key.text() {
            _ if is_get => Reading::Get,
            Some(name) if link.is_field => Reading::Field(CallSite::new(name, &[base.tag()])),
            _ => Reading::Index,
        };
        let elsewhere = |this: &mut Self| {
            let lookup = this.constant(Lookup { link, reading, cache });
            let address = this.call_with(helper!(find), &[lookup], &[&base, key])?;
            Ok(this.narrowed(&address, Some(Tag::Int)))
        };
        let address = match cache {
            Some(cache) => self.cached_field(&base, cache, elsewhere)?,
            None => self.array_item(&base, key, false, elsewhere)?,
        };
        let address = self.payload(&address)?;
        Ok((self.load_value(MEMORY, address, 0, None), slot.map(|_| address)))
    }

    /// `text[a..b]`, which for ends that are not negative is `sub_string`.
    fn text_range(&mut self, base: &Val, key: &Val, link: Link) -> Emit<Option<Val>> {
        let (Some((start, len)), is_text) = (self.range_as_part(key), self.has_tag(base, Tag::Str)) else {
            return Ok(None);
        };
        let is_usual = self.is_forward(key);
        let is_usual = self.both(is_usual, is_text);
        let elsewhere = |this: &mut Self| {
            let key = this.built(key)?;
            Ok(this.item((base.clone(), None), &key, link, false)?.0)
        };
        let part = |this: &mut Self| {
            let text = this.narrowed(base, Some(Tag::Str));
            this.native("sub_string", &[text, start, len])
        };
        self.mostly(is_usual, part, elsewhere).map(Some)
    }

    /// Goes on if every one of `conds` holds, each worked out only if those before it do.
    #[track_caller]
    pub fn if_all(
        &mut self,
        conds: &[Test<Self>],
        yes: impl FnOnce(&mut Self) -> Emit,
        no: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        let mut failures = super::builder::Join::default();
        let tested = conds.iter().try_for_each(|cond| {
            let cond = cond(self)?;
            self.unless(cond, |this| this.arrive(&mut failures, Ok(Val::Unit)).and(Err(super::Stop::Diverged)))
        });
        let mut join = super::builder::Join::default();
        let test = std::panic::Location::caller();
        let result = tested.and_then(|()| self.take_way(test, true)).and_then(|()| yes(self));
        self.arrive(&mut join, result)?;
        let result = self.meet(failures).and_then(|_| self.take_way(test, false)).and_then(|()| no(self));
        self.arrive(&mut join, result)?;
        self.meet(join)
    }

    /// The address of an array's item, or else what `elsewhere` gives.
    fn array_item(
        &mut self,
        base: &Val,
        key: &Val,
        needs_room: bool,
        elsewhere: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        if key.tag().is_some_and(|tag| tag != Tag::Int) {
            return elsewhere(self);
        }
        let ([head, start], len, mut index) = (self.words(base)?, self.length(base)?, self.payload(key)?);
        if self.known(index).is_some_and(|index| index < 0) {
            index = self.b.ins().iadd(index, len);
        }
        let has_room = |this: &mut Self| {
            let room = this.b.ins().band_imm_u(head, ROOM_MASK as i64);
            Ok(if needs_room { this.compare_with(IntCC::NotEqual, room, 0) } else { Cond::Known(true) })
        };
        let address = |this: &mut Self| {
            let offset = this.b.ins().imul_imm_s(index, size_of::<Value>() as i64);
            Ok(Val::Int(this.b.ins().iadd(start, offset)))
        };
        self.if_all(
            &[
                &|this| Ok(this.has_tag(base, Tag::Array)),
                &|this| Ok(this.has_tag(key, Tag::Int)),
                &|this| Ok(this.compare(IntCC::UnsignedLessThan, index, len)),
                &has_room,
            ],
            address,
            elsewhere,
        )
    }

    /// The address of a map's field, if the map has the shape that this code met last.
    fn cached_field(&mut self, base: &Val, cache: usize, elsewhere: impl FnOnce(&mut Self) -> Emit) -> Emit {
        let caches = self.b.ins().load(I64, FIXED, self.frame, offset_of!(Frame, field_caches) as i32);
        let (start, cache) = (self.payload(base)?, cache * size_of::<FieldCache>());
        let has_shape = |this: &mut Self| {
            let (shape, expected) =
                (this.b.ins().load(I64, MEMORY, start, -8), this.load(caches, cache + offset_of!(FieldCache, shape)));
            Ok(this.compare(IntCC::Equal, shape, expected))
        };
        let address = |this: &mut Self| {
            let offset = this.load(caches, cache + offset_of!(FieldCache, offset));
            Ok(Val::Int(this.b.ins().iadd(start, offset)))
        };
        self.if_all(&[&|this| Ok(this.has_tag(base, Tag::Map)), &has_shape], address, elsewhere)
    }

    /// The address of the slot at the end of `keys`, with everything on the way made the variable's own.
    pub fn slot_within(&mut self, variable: usize, keys: &[(Val, Link)]) -> Emit<ir::Value> {
        let tag = self.peek(variable).tag();
        let root = self.slot_to_change(variable, tag)?;
        keys.iter().try_fold(root, |slot, (key, link)| {
            let base = self.load_value(MEMORY, slot, 0, None);
            let address = self.at(link.site, |this| {
                this.array_item(&base, key, true, |this| {
                    let link = this.constant(*link);
                    let address = this.call_with(helper!(descend), &[link, slot], &[key])?;
                    Ok(this.narrowed(&address, Some(Tag::Int)))
                })
            })?;
            self.payload(&address)
        })
    }

    pub fn assignment(&mut self, target: &Expr, op: Option<BinaryOp>, value: &Expr) -> Emit<()> {
        let variable_of =
            |this: &Self, expr: &Expr| if let Kind::Var(name) = &expr.kind { this.lookup(name) } else { None };
        match (variable_of(self, target), op, &value.kind) {
            (Some(variable), None, _) if variable_of(self, value) == Some(variable) => return Ok(()),
            // `x = x + y` can grow `x` where it is.
            (Some(variable), None, Kind::Binary(BinaryOp::Add, left, right))
                if variable_of(self, left) == Some(variable) && !right.any(|expr| may_change(expr, left)) =>
            {
                let val = self.expr(right)?;
                return self.at(value.site, |this| this.update(variable, None, &val));
            }
            _ => {}
        }
        let val = self.expr(value)?;
        match self.place(target)? {
            Some(place) => self.assign_to(&place, op, &val),
            None => self.refuse("it assigns to a name that is not known"),
        }
    }

    pub fn assign_to(&mut self, place: &Place, op: Option<BinaryOp>, val: &Val) -> Emit<()> {
        let Some(((key, link), outer)) = place.keys.split_last() else {
            return if op.is_some() { self.update(place.variable, op, val) } else { self.assign(place.variable, val) };
        };
        if place.keys.iter().any(|(_, link)| link.optional) {
            return self.refuse("it assigns through `?.`");
        }
        if key.text() == Some("tag")
            && outer.is_empty()
            && self.peek(place.variable).tag().is_some_and(|tag| tag != Tag::Map)
        {
            return self.refuse("it sets a value's tag");
        }
        let val = self.built(val)?;
        let slot = self.slot_within(place.variable, outer)?;
        let base = self.load_value(MEMORY, slot, 0, None);
        let address = self.array_item(&base, key, true, |this| {
            let pair = this.all_words([key, &val])?;
            let mut words = vec![this.constant(*link), slot, this.on_stack(&pair)];
            words.extend(op.map(|op| this.int(op as u8)));
            this.call(if op.is_some() { helper!(update_at) } else { helper!(store) }, &words)?;
            Ok(Val::Int(this.int(0)))
        })?;
        // The helpers have done it all, and give no address.
        let address = self.payload(&address)?;
        let is_left =
            self.known(address).map_or_else(|| self.compare_with(IntCC::NotEqual, address, 0), |_| Cond::Known(false));
        let finish = |this: &mut Self| match op {
            Some(_) => {
                let old = this.load_value(MEMORY, address, 0, None);
                this.update_slot(address, &old, op, &val)
            }
            None => this.put(address, &val).map(|()| Val::Unit),
        };
        self.choose(is_left, finish, |_| Ok(Val::Unit)).map(drop)
    }

    /// `variable op= val`, or without `op`, `variable = variable + val`.
    fn update(&mut self, variable: usize, op: Option<BinaryOp>, val: &Val) -> Emit<()> {
        let old = self.peek(variable);
        let is_number = |val: &Val| matches!(val, Val::Int(_) | Val::Float(_));
        if is_number(&old) && (is_number(val) || (val.tag().is_none() && op.is_none_or(|op| op != BinaryOp::Power))) {
            let new = self.binary(op.unwrap_or(BinaryOp::Add), &old, val)?;
            return self.assign(variable, &new);
        }
        let stays = op.is_none_or(|op| op == BinaryOp::Add)
            && (old.tag() == Some(Tag::Str)
                || old.tag() == val.tag()
                || (old.tag() == Some(Tag::Array) && op.is_some()));
        let slot = self.slot_to_change(variable, old.tag().filter(|_| stays))?;
        self.update_slot(slot, &old, op, val).map(drop)
    }

    fn update_slot(&mut self, slot: ir::Value, old: &Val, op: Option<BinaryOp>, val: &Val) -> Emit {
        let mut join = super::builder::Join::default();
        let number = self.arithmetic(op.unwrap_or(BinaryOp::Add), old, val, |this| {
            let words: Vec<_> = std::iter::once(slot).chain(op.map(|op| this.int(op as u8))).collect();
            let result = this.call_with(if op.is_some() { helper!(update) } else { helper!(grow) }, &words, &[val]);
            this.arrive(&mut join, result.map(|_| Val::Unit)).and(Err(super::Stop::Diverged))
        });
        let result = number.and_then(|number| self.words(&number)).map(|words| self.store(slot, 0, &words));
        self.arrive(&mut join, result.map(|()| Val::Unit))?;
        self.meet(join)
    }
}

/// Whether `expr` itself might change `variable`.
fn may_change(expr: &Expr, variable: &Expr) -> bool {
    match &expr.kind {
        Kind::Assign { .. } => true,
        Kind::Call(call) => call.is_method() && call.args[0].place_root() == variable.place_root(),
        _ => false,
    }
}

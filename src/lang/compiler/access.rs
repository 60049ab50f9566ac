//! Reading and changing variables, and the items and fields within them.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};

use super::builder::{Compiler, Cond, FIXED, Join, MEMORY, helper};
use super::closures::Target;
use super::helpers::Lookup;
use super::kernel::{FieldCache, Frame};
use super::val::Val;
use super::{Emit, Stop};
use crate::lang::runtime::access::Link;
use crate::lang::syntax::tree::{BinaryOp, Expr, Key, Kind};
use crate::value::{SHAPE_OFFSET, Tag, Value};

/// Works out a condition when control gets there.
type Test<'t, C> = &'t dyn Fn(&mut C) -> Emit<Cond>;

/// One index or field, evaluated.
type Step = (Val, Link);

/// A variable and the keys that lead into it.
#[derive(Clone)]
pub(super) struct Place {
    pub variable: usize,
    pub keys: Vec<Step>,
}

impl Compiler<'_, '_> {
    /// The keys of a path. `later` is evaluated before they are used.
    fn keys(&mut self, path: &Expr, later: &[Expr]) -> Emit<Vec<Step>> {
        let links = path.path().1;
        let indexes =
            links.iter().filter_map(|(access, _)| if let Key::Index(index) = &access.key { Some(index) } else { None });
        let must_hold = indexes.skip(1).chain(later).any(|expr| self.may_write(expr));
        let key = |(access, site): (&crate::lang::syntax::tree::Access, _)| {
            let key = match &access.key {
                Key::Field(name) => Val::Const(Value::str(name.text())),
                Key::Index(index) => self.expr(index)?,
            };
            if must_hold {
                self.hold(&key);
            }
            Ok((key, Link::of(access, site)))
        };
        links.into_iter().map(key).collect()
    }

    /// `None` unless `expr` is a variable or a path from one.
    pub fn place(&mut self, expr: &Expr, later: &[Expr]) -> Emit<Option<Place>> {
        let Some(variable) = expr.place_root().and_then(|var| self.lookup(var)) else { return Ok(None) };
        Ok(Some(Place { variable, keys: self.keys(expr, later)? }))
    }

    pub fn follow(&mut self, place: &Place) -> Emit {
        let start = self.peek(place.variable);
        self.follow_from(start, &place.keys)
    }

    fn follow_from(&mut self, start: Val, keys: &[Step]) -> Emit {
        keys.iter().try_fold(start, |base, (key, link)| self.at(link.site, |this| this.item(&base, key, *link)))
    }

    pub fn read(&mut self, expr: &Expr) -> Emit {
        if let Some(place) = self.place(expr, &[])? {
            return self.follow(&place);
        }
        let root = match &expr.path().0.kind {
            Kind::Var(var) if self.functions().is_value(var.name) => Val::callback(Target::Named(var.name)),
            Kind::Var(var) => return self.refuse(format!("`{}` is not known", var.name)),
            _ => self.expr(expr.path().0)?,
        };
        self.hold(&root);
        let keys = self.keys(expr, &[])?;
        self.follow_from(root, &keys)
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
            (Val::Broadcast { value, .. }, _) if link.field.is_some() && key.text() == Some("value") => {
                Some((**value).clone())
            }
            _ => None,
        }
    }

    /// `base[key]` or `base.key`.
    pub fn item(&mut self, base: &Val, key: &Val, link: Link) -> Emit {
        self.find(base, key, link, false)
    }

    /// `base.get(key)`
    pub fn get(&mut self, base: &Val, key: &Val) -> Emit {
        self.find(base, key, Link { site: self.site, field: None, optional: false, lenient: true }, true)
    }

    fn find(&mut self, base: &Val, key: &Val, link: Link, is_get: bool) -> Emit {
        if let Some(item) = self.known_item(base, key, link) {
            return Ok(item);
        }
        if let (Val::Range { .. }, Some(Tag::Str) | None, false) = (key, base.tag(), is_get)
            && let Some(part) = self.text_range(base, key, link)?
        {
            return Ok(part);
        }
        match (base, key, link.field) {
            (Val::Pieces { first, .. }, Val::Int(index), _) if self.known(*index) == Some(0) => {
                return self.find(first, key, link, is_get);
            }
            (.., Some(name))
                if matches!(base.tag(), Some(Tag::Array | Tag::Str)) && matches!(&*name, "len" | "is_empty") =>
            {
                return self.library_function(name, vec![base.clone()]);
            }
            (.., None)
                if base.is_abstract()
                    && !link.lenient
                    && let Some(item) = self.chosen_item(base, key, link)? =>
            {
                return Ok(item);
            }
            _ => {}
        }
        let (base, key) = (self.built(base)?, if key.text().is_some() { key.clone() } else { self.built(key)? });
        let lookup = Lookup { is_get, ..self.lookup_of(&key, link) };
        let address = self.address_in(&base, &key, lookup, false, |this| {
            let lookup = this.constant(lookup);
            let address = this.call_with(helper!(find), &[lookup], &[&base, &key])?;
            Ok(this.narrowed(&address, Some(Tag::Int)))
        })?;
        Ok(self.load_value(MEMORY, address, 0, None, base.is_counted()))
    }

    fn lookup_of(&mut self, key: &Val, link: Link) -> Lookup {
        let cache = key.text().map(|_| self.unit.field_caches);
        self.unit.field_caches += usize::from(cache.is_some());
        Lookup { link, cache, is_get: false, site: self.user_site() }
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
            this.item(base, &key, link)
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
        let mut failures = Join::default();
        let tested = conds.iter().try_for_each(|cond| {
            let cond = cond(self)?;
            self.unless(cond, |this| this.arrive(&mut failures, Ok(Val::Unit)).and(Err(Stop::Diverged)))
        });
        let mut join = Join::default();
        let test = std::panic::Location::caller();
        let result = tested.and_then(|()| self.take_branch(test, true)).and_then(|()| self.holding(yes));
        self.arrive(&mut join, result)?;
        let result = self.meet(failures).and_then(|_| self.take_branch(test, false)).and_then(|()| self.holding(no));
        self.arrive(&mut join, result)?;
        self.meet(join)
    }

    /// The address of an array's item, or of a field in a map of the shape that this code met last, or else what
    /// `elsewhere` gives. To be `changed`, the container must have no other holder.
    fn address_in(
        &mut self,
        base: &Val,
        key: &Val,
        lookup: Lookup,
        is_changed: bool,
        elsewhere: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit<ir::Value> {
        let [head, start] = self.words(base)?;
        let is_counted = |this: &mut Self| Ok(if is_changed { this.is_counted(head) } else { Cond::Known(true) });
        let is_alone = |this: &mut Self| {
            let holders = is_changed.then(|| this.holders(start));
            Ok(holders.map_or(Cond::Known(true), |holders| this.compare_with(IntCC::Equal, holders, 1)))
        };
        let address = if let Some(cache) = lookup.cache.map(|cache| cache * size_of::<FieldCache>()) {
            let caches = self.b.ins().load(I64, FIXED, self.frame, offset_of!(Frame, field_caches) as i32);
            let has_shape = |this: &mut Self| {
                let shape = this.b.ins().load(I64, MEMORY, start, -(SHAPE_OFFSET as i32));
                let expected = this.load(caches, cache + offset_of!(FieldCache, shape));
                Ok(this.compare(IntCC::Equal, shape, expected))
            };
            let address = |this: &mut Self| {
                let offset = this.load(caches, cache + offset_of!(FieldCache, offset));
                Ok(Val::Int(this.b.ins().iadd(start, offset)))
            };
            self.if_all(
                &[&|this| Ok(this.has_tag(base, Tag::Map)), &has_shape, &is_counted, &is_alone],
                address,
                elsewhere,
            )?
        } else if key.tag().is_some_and(|tag| tag != Tag::Int) {
            elsewhere(self)?
        } else {
            let (len, mut index) = (self.length(base)?, self.payload(key)?);
            if self.known(index).is_some_and(|index| index < 0) {
                index = self.b.ins().iadd(index, len);
            }
            let address = |this: &mut Self| {
                let offset = this.b.ins().imul_imm_s(index, size_of::<Value>() as i64);
                Ok(Val::Int(this.b.ins().iadd(start, offset)))
            };
            let conds: [Test<Self>; 5] = [
                &|this| Ok(this.has_tag(base, Tag::Array)),
                &|this| Ok(this.has_tag(key, Tag::Int)),
                &|this| Ok(this.compare(IntCC::UnsignedLessThan, index, len)),
                &is_counted,
                &is_alone,
            ];
            self.if_all(&conds, address, elsewhere)?
        };
        self.payload(&address)
    }

    /// The address of the slot of one item of what `container` holds, which is made that slot's own.
    pub fn slot_of_item(&mut self, container: ir::Value, (key, link): &Step) -> Emit<ir::Value> {
        let (base, lookup) = (self.load_value(MEMORY, container, 0, None, true), self.lookup_of(key, *link));
        self.at(link.site, |this| {
            this.address_in(&base, key, lookup, true, |this| {
                let lookup = this.constant(lookup);
                let address = this.call_with(helper!(descend), &[lookup, container], &[key])?;
                Ok(this.narrowed(&address, Some(Tag::Int)))
            })
        })
    }

    /// The address of the slot at the end of `keys`, with everything on the way made the variable's own. Unless
    /// `whole` lists those keys and more, the variable itself may be what changes, and into any type.
    pub fn slot_within(&mut self, variable: usize, keys: &[Step], whole: Option<&[Step]>) -> Emit<ir::Value> {
        let tag = self.peek(variable).tag().filter(|_| !whole.unwrap_or(keys).is_empty());
        let root = self.slot_to_change(variable, tag)?;
        keys.iter().try_fold(root, |slot, step| self.slot_of_item(slot, step))
    }

    pub fn assignment(&mut self, target: &Expr, op: Option<BinaryOp>, value: &Expr) -> Emit<()> {
        let variable_of = |this: &Self, expr: &Expr| this.lookup(expr.as_var()?);
        match (variable_of(self, target), op, &value.kind) {
            (Some(variable), None, _) if variable_of(self, value) == Some(variable) && !self.is_constant(variable) => {
                return Ok(());
            }
            // `x = x + y` can grow `x` where it is.
            (Some(variable), None, Kind::Binary(BinaryOp::Add, left, right))
                if variable_of(self, left) == Some(variable) && !self.may_write(right) =>
            {
                let val = self.expr(right)?;
                return self.at(value.site, |this| this.update(variable, None, &val));
            }
            _ => {}
        }
        let val = self.kept(value)?;
        if target.as_var().is_none() {
            self.hold(&val);
        }
        match self.place(target, &[])? {
            Some(place) => self.assign_to(&place, op, &val),
            None => self.refuse("it assigns to a name that is not known"),
        }
    }

    /// If the place is within its variable, `val` must be held.
    pub fn assign_to(&mut self, place: &Place, op: Option<BinaryOp>, val: &Val) -> Emit<()> {
        let Some(((key, link), outer)) = place.keys.split_last() else {
            return if op.is_some() { self.update(place.variable, op, val) } else { self.assign(place.variable, val) };
        };
        let (val, lookup) = (self.built(val)?, self.lookup_of(key, *link));
        let slot = self.slot_within(place.variable, outer, Some(&place.keys))?;
        let base = self.load_value(MEMORY, slot, 0, None, true);
        let mut done = Join::default();
        let address = self.address_in(&base, key, lookup, true, |this| {
            let pair = this.all_words([key, &val])?;
            let mut words = vec![this.constant(lookup), slot, this.on_stack(&pair)];
            words.extend(op.map(|op| this.int(op as u8)));
            let stored = this.call(if op.is_some() { helper!(update_at) } else { helper!(store) }, &words);
            this.arrive(&mut done, stored.map(|_| Val::Unit)).and(Err(Stop::Diverged))
        });
        let finished = address.and_then(|address| match op {
            Some(_) => {
                let old = self.load_value(MEMORY, address, 0, None, true);
                self.update_slot(address, &old, op, &val)
            }
            None => self.put(address, &val, None).map(|()| Val::Unit),
        });
        self.arrive(&mut done, finished)?;
        self.meet(done).map(drop)
    }

    /// `variable op= val`, or without `op`, `variable = variable + val`.
    fn update(&mut self, variable: usize, op: Option<BinaryOp>, val: &Val) -> Emit<()> {
        let old = self.peek(variable);
        let is_number = |val: &Val| matches!(val, Val::Int(_) | Val::Float(_));
        if is_number(&old) && (is_number(val) || val.tag().is_none()) {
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
        let mut join = Join::default();
        let number = self.arithmetic(op.unwrap_or(BinaryOp::Add), old, val, |this| {
            let words: Vec<_> = std::iter::once(slot).chain(op.map(|op| this.int(op as u8))).collect();
            let result = this.call_with(if op.is_some() { helper!(update) } else { helper!(grow) }, &words, &[val]);
            this.arrive(&mut join, result.map(|_| Val::Unit)).and(Err(Stop::Diverged))
        });
        let result = number.and_then(|number| self.words(&number)).map(|words| self.store(slot, 0, &words));
        self.arrive(&mut join, result.map(|()| Val::Unit))?;
        self.meet(join)
    }
}

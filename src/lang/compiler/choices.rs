//! Arrays and maps that hold closures, such as a list of rules. They need not be built: an item that is chosen as the
//! code runs stands for all of them, and a call of it goes to a copy of each closure.

use cranelift_codegen::ir;
use cranelift_codegen::ir::condcodes::IntCC;

use super::Emit;
use super::builder::Compiler;
use super::closures::Target;
use super::val::Val;
use crate::lang::runtime::access::Link;
use crate::lang::syntax::tree::Constant;
use crate::value::{Arena, Shape, Tag, Value};

impl Compiler<'_, '_> {
    /// Does `body` for the one of `choices` that is at `position`, which must be in range.
    pub fn branch_on<T>(&mut self, position: ir::Value, choices: &[T], body: &dyn Fn(&mut Self, &T) -> Emit) -> Emit {
        match choices {
            [] => self.refuse("it chooses among no closures"),
            [only] => self.holding(|this| body(this, only)),
            [earlier @ .., last] => {
                self.check_size()?;
                let is_last = self.compare_with(IntCC::Equal, position, earlier.len() as i64);
                self.decide(is_last, |this| body(this, last), |this| this.branch_on(position, earlier, body))
            }
        }
    }

    /// The one of `items` that is at `position`. Closures stay unbuilt only if all the items have the same form.
    pub fn pick(&mut self, position: ir::Value, items: &[Val]) -> Emit {
        let as_they_are = |this: &mut Self| this.branch_on(position, items, &|_, item| Ok(item.clone()));
        if !items.iter().any(Val::is_abstract) {
            return as_they_are(self);
        }
        let callback = |item: &Val| if let Val::Callback(callback) = item { Some(callback.clone()) } else { None };
        if let Some(choices) = items.iter().map(callback).collect() {
            return Ok(Val::callback(Target::OneOf(position, choices)));
        }
        let layout = |item| parts_of(item).map(|(shape, parts)| (shape.map(std::ptr::from_ref), parts.len()));
        let Some((shape, first)) =
            parts_of(&items[0]).filter(|_| items.iter().all(|item| layout(item) == layout(&items[0])))
        else {
            return as_they_are(self);
        };
        let column =
            |i: usize| items.iter().filter_map(parts_of).map(|(_, parts)| parts[i].clone()).collect::<Vec<_>>();
        let parts = (0..first.len()).map(|i| self.pick(position, &column(i))).collect::<Emit<_>>()?;
        Ok(match shape {
            Some(shape) => Val::Row(shape, parts),
            None => Val::Tuple(parts),
        })
    }

    /// `table[key]`, for an array or map that holds closures. A key that it lacks is an error.
    pub fn chosen_item(&mut self, table: &Val, key: &Val, link: Link) -> Emit<Option<Val>> {
        let Some((shape, items)) = parts_of(table) else { return Ok(None) };
        let fits = self.has_tag(key, if shape.is_some() { Tag::Str } else { Tag::Int });
        self.unless(fits, |this| {
            let table = this.snapshot(table)?;
            this.item(&table, key, link).and_then(|_| this.fail())
        })?;
        // The lookup, and any error, is that of a table of positions with the same keys.
        let (arena, positions) = (Arena::new(), (0..items.len() as i64).map(Value::int).collect::<Vec<_>>());
        let stand_in = Constant::new(shape.map_or(Value::array(&positions), |shape| arena.row(shape, &positions)));
        let position = self.item(&Val::Const(stand_in.unwrap_or(Constant::UNIT).get()), key, link)?;
        let position = self.payload(&position)?;
        self.pick(position, items).map(Some)
    }

    /// The value built for an error message to show, which needs none of its closures' variables to be shared.
    fn snapshot(&mut self, val: &Val) -> Emit {
        let val = match val {
            Val::Callback(f) => self.build_closure(f, true)?,
            Val::Tuple(items) => Val::Tuple(items.iter().map(|item| self.snapshot(item)).collect::<Emit<_>>()?),
            Val::Row(shape, values) => {
                Val::Row(shape, values.iter().map(|value| self.snapshot(value)).collect::<Emit<_>>()?)
            }
            _ => val.clone(),
        };
        self.built(&val)
    }
}

fn parts_of(val: &Val) -> Option<(Option<&'static Shape<'static>>, &[Val])> {
    match val {
        Val::Tuple(items) => Some((None, items)),
        Val::Row(shape, values) => Some((Some(shape), values)),
        _ => None,
    }
}

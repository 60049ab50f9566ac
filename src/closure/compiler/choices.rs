//! Arrays and maps that hold closures, such as a list of rules. They are never built: an item that is chosen as the
//! code runs stands for all of them, and a call of it goes to a copy of each closure.

use std::rc::Rc;

use cranelift_codegen::ir;
use cranelift_codegen::ir::condcodes::IntCC;
use rhai::{Dynamic, FnPtr};

use super::Emit;
use super::builder::Compiler;
use super::calls::{Callback, Target};
use super::val::Val;
use crate::lang::Link;
use crate::value::{Owned, Shape, Tag, Value};

impl Compiler<'_, '_> {
    /// Does `body` for the one of `choices` that is at `position`, which must be in range.
    pub fn branch_on<T>(&mut self, position: ir::Value, choices: &[T], body: &dyn Fn(&mut Self, &T) -> Emit) -> Emit {
        match choices {
            [] => self.refuse("it chooses among no closures"),
            [only] => body(self, only),
            [earlier @ .., last] => {
                self.check_size()?;
                let is_last = self.compare_with(IntCC::Equal, position, earlier.len() as i64);
                self.decide(is_last, |this| body(this, last), |this| this.branch_on(position, earlier, body))
            }
        }
    }

    /// The one of `items` that is at `position`. Where one holds a closure, all must.
    pub fn pick(&mut self, position: ir::Value, items: &[Val]) -> Emit {
        if !items.iter().any(Val::is_abstract) {
            return self.branch_on(position, items, &|_, item| Ok(item.clone()));
        }
        let callback = |item: &Val| if let Val::Callback(callback) = item { Some(callback.clone()) } else { None };
        if let Some(choices) = items.iter().map(callback).collect() {
            return Ok(Val::Callback(Rc::new(Callback {
                target: Target::OneOf(position, choices),
                curried: Vec::new(),
            })));
        }
        let layout = |item| parts_of(item).map(|(shape, parts)| (shape.map(std::ptr::from_ref), parts.len()));
        let Some((shape, first)) =
            parts_of(&items[0]).filter(|_| items.iter().all(|item| layout(item) == layout(&items[0])))
        else {
            return self.refuse("it keeps closures among values of another form");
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
    pub fn chosen_item(&mut self, table: &Val, key: &Val, link: Link) -> Emit {
        let Some((shape, items)) = parts_of(table) else { return self.built(table) };
        // The lookup, and any error, is that of a table with the same keys.
        let stand_in = |item: &dyn Fn(usize) -> Dynamic| {
            Owned::try_build(|arena| {
                let items = (0..items.len()).map(|i| arena.import(&item(i))).collect::<Result<Vec<_>, _>>()?;
                Ok::<_, crate::value::ValueError>(match shape {
                    Some(shape) => arena.map(&shape.keys().iter().copied().zip(items).collect::<Vec<(Value, _)>>()),
                    None => arena.array(&items),
                })
            })
            .map_or(Val::Unit, Val::Const)
        };
        let fits = self.has_tag(key, if shape.is_some() { Tag::Str } else { Tag::Int });
        self.unless(fits, |this| {
            let closures = stand_in(&|_| FnPtr::new("closure").map_or(Dynamic::UNIT, Dynamic::from));
            this.item((closures, None), key, link, false).and_then(|_| this.fail())
        })?;
        let (position, _) = self.item((stand_in(&|i| (i as i64).into()), None), key, link, false)?;
        let position = self.payload(&position)?;
        self.pick(position, items)
    }
}

fn parts_of(val: &Val) -> Option<(Option<&'static Shape<'static>>, &[Val])> {
    match val {
        Val::Tuple(items) => Some((None, items)),
        Val::Row(shape, values) => Some((Some(shape), values)),
        _ => None,
    }
}

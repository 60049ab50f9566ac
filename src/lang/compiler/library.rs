//! Calls of the library: instructions for the smallest functions, and a helper for the rest.

use std::sync::LazyLock;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8X16, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::Emit;
use super::access::Place;
use super::builder::{Compiler, Cond, MEMORY, helper};
use super::calls::Invocation;
use super::helpers::CallSite;
use super::kernel::ABSENT;
use super::val::{Val, may_be_counted};
use crate::lang::library::{Action, Family, Native, Regex};
use crate::lang::rules::Receiver;
use crate::lang::syntax::tree::{BinaryOp, Name};
use crate::value::{CAPACITY_OFFSET, LEN_SHIFT, Owned, Tag, Value};

fn tags(args: &[Val]) -> Vec<Option<Tag>> {
    args.iter().map(Val::tag).collect()
}

/// The overloads that a call may mean, if what is `known` of its arguments' tags makes sure that one of them fits.
fn possible(family: &Family, known: &[Option<Tag>]) -> Option<Vec<&'static Native>> {
    let pairs = |native: &'static Native| native.params.iter().map(|param| param.tag()).zip(known);
    let may_fit = |native: &&'static Native| {
        native.params.len() == known.len()
            && pairs(native).all(|(param, known)| param.zip(*known).is_none_or(|(a, b)| a == b))
    };
    let is_certain = |native: &&'static Native| {
        pairs(native).all(|(param, known)| param.is_none() || (param == *known && param != Some(Tag::Foreign)))
    };
    let mut natives: Vec<_> = family.natives().filter(may_fit).collect();
    natives.truncate(natives.iter().position(is_certain)? + 1);
    Some(natives)
}

/// The function to run, if only one is possible and it needs no place.
fn certain(family: &Family, known: &[Option<Tag>], receiver: Receiver) -> Option<&'static Native> {
    let [only] = possible(family, known)?[..] else { return None };
    let is_pure = matches!(only.action, Action::Gives(_))
        || (matches!(only.action, Action::Replaces(_)) && receiver == Receiver::CopyGiven);
    is_pure.then_some(only)
}

/// The tag of a call's result, if those of its arguments settle it.
fn result_tag(family: &Family, known: &[Option<Tag>], receiver: Receiver) -> Option<Tag> {
    let tag = |native: &Native| match native.action {
        Action::Replaces(_) | Action::Edits(_) if receiver.is_given() => native.params[0].tag(),
        Action::Replaces(_) => Some(Tag::Unit),
        _ => native.gives.tag(),
    };
    let possible = possible(family, known)?;
    tag(possible[0]).filter(|first| possible.iter().all(|native| tag(native) == Some(*first)))
}

impl Compiler<'_, '_> {
    fn site_of(&mut self, call: &Invocation, may_be_absent: bool) -> cranelift_codegen::ir::Value {
        let (name, family, is_given) = (call.callee.name, call.family, call.receiver.is_given());
        self.constant(CallSite { name, family, is_given, may_be_absent, site: self.user_site() })
    }

    fn call_with_tags(&mut self, call: &Invocation, args: &[Val], may_be_absent: bool) -> Emit {
        let (known, [start, count]) = (tags(args), self.arguments(args)?);
        let result = match certain(call.family, &known, call.receiver) {
            Some(native @ Native { action: Action::Gives(run) | Action::Replaces(run), .. }) => {
                args.iter()
                    .filter(|arg| native.shares && matches!(arg, Val::Boxed { .. }))
                    .for_each(|arg| self.retain(arg));
                let run = self.int(*run as usize);
                self.call(helper!(call_native), &[start, count, run])?
            }
            _ => {
                let site = self.site_of(call, may_be_absent);
                self.call(helper!(call), &[site, start, count])?
            }
        };
        // What is made of uncounted values is not worth counting, unless it is made to be changed.
        let is_counted = args.iter().any(Val::is_counted) || *call.callee.name == *"__with_capacity";
        Ok(self.narrowed(
            &if is_counted { result } else { result.uncounted() },
            result_tag(call.family, &known, call.receiver),
        ))
    }

    /// Calls a function of the library that changes no place.
    fn call_on_values(&mut self, call: &Invocation, may_be_absent: bool) -> Emit {
        let args = call.args.iter().map(|arg| self.built(arg)).collect::<Emit<Vec<_>>>()?;
        let general = |this: &mut Self| this.call_with_tags(call, &args, may_be_absent);
        let mut for_text = tags(&args);
        let Some(first @ None) = for_text.first_mut().filter(|_| self.restarts.is_some()) else { return general(self) };
        *first = Some(Tag::Str);
        // Refined code can then know which function a method of text is, and what it gives.
        let known = |tags: &[Option<Tag>]| {
            (
                certain(call.family, tags, call.receiver).is_some(),
                result_tag(call.family, tags, call.receiver).is_some(),
            )
        };
        if known(&for_text) <= known(&tags(&args)) {
            return general(self);
        }
        let is_text = self.has_tag(&args[0], Tag::Str);
        let on_text = |this: &mut Self| {
            let args = [&[this.narrowed(&args[0], Some(Tag::Str))], &args[1..]].concat();
            this.call_with_tags(call, &args, may_be_absent)
        };
        self.choose(is_text, on_text, general)
    }

    pub fn native(&mut self, name: &str, args: &[Val]) -> Emit {
        self.call_on_values(&Invocation::of_library(name.into(), args.to_vec()), false)
    }

    /// The array of a range's numbers; anything else as it is.
    pub fn expanded(&mut self, val: &Val) -> Emit {
        let result = self.call_with(helper!(expanded), &[], &[val])?;
        Ok(self.narrowed(
            &if val.is_counted() { result } else { result.uncounted() },
            val.tag().filter(|tag| *tag == Tag::Range).and(Some(Tag::Array)),
        ))
    }

    /// A call of the library. If nothing there takes it, it is one of the closure or the `fn` that has its name.
    pub fn library_call(&mut self, call: Invocation) -> Emit {
        let Invocation { callee, family, .. } = call;
        let function = callee.is_method.then(|| self.functions().function(callee.name, callee.arguments - 1)).flatten();
        if (function.is_none() && call.variable.is_none()) || possible(family, &tags(&call.args)).is_some() {
            let is_for_host = family.is_empty() && call.args.iter().any(|arg| matches!(arg, Val::Callback(_)));
            return if is_for_host { self.defer(&call, false) } else { self.change_or_call(&call, false) };
        }
        let held: Vec<_> =
            call.args.iter().skip(usize::from(call.place.is_some())).filter_map(|arg| self.hold(arg)).collect();
        let result = self.change_or_call(&call, true)?;
        let [head, _] = self.words(&result)?;
        let is_found = self.compare_with(IntCC::NotEqual, head, ABSENT as i64);
        self.hold(&result);
        self.end_temporaries(held, false);
        self.decide(
            is_found,
            |_| Ok(result.clone()),
            |this| match call.variable.clone() {
                Some(f @ Val::Callback(_)) => this.call_val(f, call.args.clone(), call.is_result_used),
                Some(f) => {
                    let is_closure = this.has_tag(&f, Tag::Closure);
                    this.choose(
                        is_closure,
                        |this| this.call_val(f, call.args.clone(), call.is_result_used),
                        |this| this.defer(&call, false),
                    )
                }
                None => this.defer(&Invocation { place: None, ..call.clone() }, true),
            },
        )
    }

    fn change_or_call(&mut self, call: &Invocation, may_be_absent: bool) -> Emit {
        let on_values = |this: &mut Self| match call.family.always_changes(call.args.len()) || may_be_absent {
            true => this.call_on_values(call, may_be_absent),
            false => this.library_function(call.callee.name, call.args.clone()),
        };
        let Some(place) = call.place.as_ref().filter(|_| call.receiver.is_place()) else { return on_values(self) };
        match call.args.as_slice() {
            // A host's handle is never changed, whatever its method is called.
            [first, ..] if first.tag() == Some(Tag::Foreign) && self.is_constant(place.variable) => on_values(self),
            args if call.family.always_changes(args.len()) => self.change(call, place, may_be_absent),
            [whole, at]
                if call.family.may_cut()
                    && whole.tag() != Some(Tag::Str)
                    && at.tag().is_none_or(|tag| tag == Tag::Int) =>
            {
                let (is_position, is_text) = (self.has_tag(at, Tag::Int), self.has_tag(whole, Tag::Str));
                let is_no_text = self.not(is_text);
                let cuts = self.both(is_position, is_no_text);
                self.choose(cuts, |this| this.change(call, place, may_be_absent), on_values)
            }
            _ => on_values(self),
        }
    }

    /// A function that changes its receiver where it is.
    fn change(&mut self, call: &Invocation, place: &Place, may_be_absent: bool) -> Emit {
        let rest = call.args[1..].iter().map(|arg| self.built(arg)).collect::<Emit<Vec<_>>>()?;
        rest.iter().for_each(|arg| _ = self.hold(arg));
        // `take` leaves `()` behind; the others keep their receiver's type.
        let tag = call.args[0].tag().filter(|_| *call.callee.name != *"take");
        let slot = match place.keys.is_empty() {
            true => self.slot_to_change(place.variable, tag)?,
            false => self.slot_within(place.variable, &place.keys, None)?,
        };
        let args = [vec![self.load_value(MEMORY, slot, 0, call.args[0].tag(), true)], rest].concat();
        let elsewhere = |this: &mut Self| {
            let ([start, count], site) = (this.arguments(&args)?, this.site_of(call, may_be_absent));
            let result = this.call(helper!(change), &[site, slot, start, count])?;
            Ok(this.narrowed(&result, result_tag(call.family, &tags(&args), call.receiver)))
        };
        if let ("pop", [array], true) = (&*call.callee.name, args.as_slice(), may_be_counted(args[0].tag())) {
            return self.pop(slot, array, elsewhere);
        }
        let ("push", [array, item], true) = (&*call.callee.name, args.as_slice(), may_be_counted(args[0].tag())) else {
            return elsewhere(self);
        };
        let ([head, start], len) = (self.words(array)?, self.length(array)?);
        let has_space = |this: &mut Self| {
            let (holders, capacity) =
                (this.holders(start), this.b.ins().load(I64, MEMORY, start, -(CAPACITY_OFFSET as i32)));
            let (is_alone, fits) =
                (this.compare_with(IntCC::Equal, holders, 1), this.compare(IntCC::UnsignedLessThan, len, capacity));
            Ok(this.both(is_alone, fits))
        };
        let push = |this: &mut Self| {
            let offset = this.b.ins().imul_imm_s(len, size_of::<Value>() as i64);
            let (end, words) = (this.b.ins().iadd(start, offset), this.words(item)?);
            this.retain(item);
            this.store(end, 0, &words);
            let longer = this.b.ins().iadd_imm_s(head, 1 << LEN_SHIFT);
            this.store(slot, 0, &[longer]);
            Ok(Val::Unit)
        };
        let elsewhere = |this: &mut Self| {
            let is_array = this.has_tag(array, Tag::Array);
            let grow = |this: &mut Self| this.call_with(helper!(push), &[slot], &[item]).map(|_| Val::Unit);
            this.usually(is_array, grow, |this| {
                elsewhere(this).map(|result| if may_be_absent { result } else { Val::Unit })
            })
        };
        self.if_all(
            &[&|this| Ok(this.has_tag(array, Tag::Array)), &|this| Ok(this.is_counted(head)), &has_space],
            push,
            elsewhere,
        )
    }

    /// Takes the last item of the array in `slot`, if that is its own and the item is not counted.
    fn pop(
        &mut self,
        slot: cranelift_codegen::ir::Value,
        array: &Val,
        elsewhere: impl FnOnce(&mut Self) -> Emit,
    ) -> Emit {
        let ([head, start], len) = (self.words(array)?, self.length(array)?);
        let offset = self.b.ins().imul_imm_s(len, size_of::<Value>() as i64);
        let end = self.b.ins().iadd(start, offset);
        let last = self.b.ins().iadd_imm_s(end, -(size_of::<Value>() as i64));
        let has_own_items = |this: &mut Self| {
            let holders = this.holders(start);
            let (is_alone, has_items) =
                (this.compare_with(IntCC::Equal, holders, 1), this.compare_with(IntCC::NotEqual, len, 0));
            Ok(this.both(is_alone, has_items))
        };
        let is_uncounted = |this: &mut Self| {
            let head = this.load(last, 0);
            let is_counted = this.is_counted(head);
            Ok(this.not(is_counted))
        };
        let pop = |this: &mut Self| {
            let shorter = this.b.ins().iadd_imm_s(head, -1 << LEN_SHIFT);
            this.store(slot, 0, &[shorter]);
            Ok(this.load_value(MEMORY, last, 0, None, true))
        };
        let is_array = |this: &mut Self| Ok(this.has_tag(array, Tag::Array));
        self.if_all(&[&is_array, &|this| Ok(this.is_counted(head)), &has_own_items, &is_uncounted], pop, elsewhere)
    }

    /// The start and the length of a range.
    pub fn range_as_part(&mut self, range: &Val) -> Option<(Val, Val)> {
        let Val::Range { start, end, inclusive } = *range else { return None };
        let len = self.b.ins().isub(end, start);
        Some((Val::Int(start), Val::Int(self.b.ins().iadd_imm_s(len, i64::from(inclusive)))))
    }

    /// Whether a range's ends are in order and not negative, and its length is an int.
    pub fn is_forward(&mut self, range: &Val) -> Cond {
        let Val::Range { start, end, inclusive } = *range else { return Cond::Known(false) };
        let (is_in_order, is_bounded) = (
            self.compare(IntCC::UnsignedLessThanOrEqual, start, end),
            self.compare_with(IntCC::UnsignedLessThanOrEqual, end, i64::MAX - i64::from(inclusive)),
        );
        self.both(is_in_order, is_bounded)
    }

    /// A function that changes no place, with instructions for the smallest.
    pub fn library_function(&mut self, name: Name, args: Vec<Val>) -> Emit {
        let name = name.text();
        match (name, args.as_slice()) {
            (super::operations::LASTING, [value]) => self.lasting(value),
            ("value", [Val::Broadcast { value, .. }]) => Ok((**value).clone()),
            ("get", [base, key]) => self.get(base, key),
            ("__is_before", [Val::Bool(_)]) => Ok(args[0].clone()),
            ("__is_before", [order]) => {
                let (is_number, zero) = (self.is_number(order), Val::Int(self.int(0)));
                self.choose(
                    is_number,
                    |this| this.binary(BinaryOp::Less, order, &zero),
                    |this| this.native(name, &args),
                )
            }
            ("range", [start, end]) if matches!((start, end), (Val::Int(_), Val::Int(_))) => {
                self.range(BinaryOp::Range, start, end)
            }
            ("regex", [pattern]) if let Some(regex) = pattern.text().and_then(constant_regex) => Ok(Val::Const(regex)),
            ("contains", [Val::Range { start, end, inclusive }, wanted]) => {
                let is_int = self.has_tag(wanted, Tag::Int);
                let is_within =
                    |this: &mut Self| this.payload(wanted).map(|n| this.is_within(n, *start, *end, *inclusive));
                self.mostly(is_int, is_within, |this| this.native(name, &args))
            }
            ("sub_string" | "extract", [whole, range]) if let Some((start, len)) = self.range_as_part(range) => {
                let (is_forward, has_type) = (
                    self.is_forward(range),
                    self.has_tag(whole, if name == "extract" { Tag::Array } else { Tag::Str }),
                );
                let is_usual = self.both(is_forward, has_type);
                self.mostly(
                    is_usual,
                    |this| this.native(name, &[whole.clone(), start, len]),
                    |this| this.native(name, &args),
                )
            }
            ("is_empty", [array]) if array.tag() == Some(Tag::Array) => {
                let len = self.length(array)?;
                let is_empty = self.compare_with(IntCC::Equal, len, 0);
                Ok(self.truth(is_empty))
            }
            ("len", [value]) => {
                let is_array = self.has_tag(value, Tag::Array);
                let elsewhere =
                    |this: &mut Self| this.native(name, &args).map(|len| this.narrowed(&len, Some(Tag::Int)));
                let is_text = self.has_tag(value, Tag::Str);
                let of_other =
                    |this: &mut Self| this.choose(is_text, |this| this.text_length(value, elsewhere), elsewhere);
                self.choose(is_array, |this| this.length(value).map(Val::Int), of_other)
            }
            ("abs" | "to_int" | "to_float" | "sqrt" | "floor" | "ceiling", [value]) => self.of_number(name, value),
            ("min" | "max", [a, b]) => self.extreme(name, a, b),
            _ => self.native(name, &args),
        }
    }

    /// The number of chars in a text, which for a short one in ASCII is its number of bytes.
    fn text_length(&mut self, text: &Val, elsewhere: impl FnOnce(&mut Self) -> Emit) -> Emit {
        const BLOCK: i64 = 16;
        const SMALLEST_PAGE: i64 = 4096;
        let (len, start) = (self.length(text)?, self.payload(text)?);
        let is_short = |this: &mut Self| {
            let last = this.b.ins().iadd_imm_s(len, -1);
            Ok(this.compare_with(IntCC::UnsignedLessThan, last, BLOCK))
        };
        // A block may be read past the text's end, as long as it stays within the page of the text's first byte.
        let is_within_page = |this: &mut Self| {
            let offset = this.b.ins().band_imm_u(start, SMALLEST_PAGE - 1);
            Ok(this.compare_with(IntCC::UnsignedLessThanOrEqual, offset, SMALLEST_PAGE - BLOCK))
        };
        let is_ascii = |this: &mut Self| {
            let block = this.b.ins().load(I8X16, MemFlagsData::new().with_notrap(), start, 0);
            let high_bits = this.b.ins().vhigh_bits(I64, block);
            let high_bits = this.b.ins().bor_imm_s(high_bits, 1 << BLOCK);
            let ascii_bytes = this.b.ins().ctz(high_bits);
            Ok(this.compare(IntCC::UnsignedGreaterThanOrEqual, ascii_bytes, len))
        };
        self.if_all(&[&is_short, &is_within_page, &is_ascii], |_| Ok(Val::Int(len)), elsewhere)
    }

    fn of_number(&mut self, name: &str, value: &Val) -> Emit {
        let gives = match name {
            "abs" => None,
            "to_int" => Some(Tag::Int),
            _ => Some(Tag::Float),
        };
        let elsewhere = |this: &mut Self, value: &Val| {
            this.native(name, std::slice::from_ref(value)).map(|result| this.narrowed(&result, gives))
        };
        let of_float = |this: &mut Self, value: &Val| {
            let x = this.as_float(value);
            Ok(Val::Float(match name {
                "abs" => this.b.ins().fabs(x),
                "sqrt" => this.b.ins().sqrt(x),
                "floor" => this.b.ins().floor(x),
                "ceiling" => this.b.ins().ceil(x),
                "to_float" => x,
                _ => {
                    let (size, limit) = (this.b.ins().fabs(x), this.b.ins().f64const(9e18));
                    let fits = Cond::Runtime(this.b.ins().fcmp(FloatCC::LessThan, size, limit));
                    return this.mostly(
                        fits,
                        |this| Ok(Val::Int(this.b.ins().fcvt_to_sint_sat(I64, x))),
                        |this| elsewhere(this, value),
                    );
                }
            }))
        };
        let of_int = |this: &mut Self| {
            let n = this.payload(value)?;
            match name {
                "to_int" => Ok(Val::Int(n)),
                "sqrt" | "to_float" => of_float(this, &Val::Int(n)),
                "abs" => {
                    let fits = this.compare_with(IntCC::NotEqual, n, i64::MIN);
                    this.mostly(fits, |this| Ok(Val::Int(this.b.ins().iabs(n))), |this| elsewhere(this, &Val::Int(n)))
                }
                _ => elsewhere(this, &Val::Int(n)),
            }
        };
        let (is_int, is_float) = (self.has_tag(value, Tag::Int), self.has_tag(value, Tag::Float));
        let otherwise = |this: &mut Self| {
            let is_float_now = |this: &mut Self| {
                let value = this.narrowed(value, Some(Tag::Float));
                of_float(this, &value)
            };
            this.choose(is_float, is_float_now, |this| {
                let is_code = if name == "to_int" { this.has_tag(value, Tag::Char) } else { Cond::Known(false) };
                this.choose(is_code, |this| this.payload(value).map(Val::Int), |this| elsewhere(this, value))
            })
        };
        self.choose(is_int, of_int, otherwise)
    }

    fn extreme(&mut self, name: &str, a: &Val, b: &Val) -> Emit {
        let are_ints = self.both_have(a, b, Tag::Int);
        let of_ints = |this: &mut Self| {
            let (x, y) = (this.payload(a)?, this.payload(b)?);
            Ok(Val::Int(if name == "min" { this.b.ins().smin(x, y) } else { this.b.ins().smax(x, y) }))
        };
        let of_floats = |this: &mut Self| {
            let (x, y) = (this.as_float(a), this.as_float(b));
            let is_first = this.b.ins().fcmp(
                if name == "min" { FloatCC::LessThanOrEqual } else { FloatCC::GreaterThanOrEqual },
                x,
                y,
            );
            Ok(Val::Float(this.b.ins().select(is_first, x, y)))
        };
        let tag = [a, b].iter().find_map(|val| val.tag().filter(|tag| *tag == Tag::Float));
        self.choose(are_ints, of_ints, |this| {
            let are_numbers = this.are_numbers(a, b);
            this.choose(are_numbers, of_floats, |this| {
                this.native(name, &[a.clone(), b.clone()]).map(|result| this.narrowed(&result, tag))
            })
        })
    }
}

/// `None` if the pattern is not valid, which is then an error when the code gets there. Like a literal, it is kept for good.
fn constant_regex(pattern: &'static str) -> Option<Value<'static>> {
    static KEPT: LazyLock<Mutex<HashMap<&str, Value<'static>>>> = LazyLock::new(Mutex::default);
    let regex = Regex::new(pattern).ok()?;
    Some(*KEPT.lock().entry(pattern).or_insert_with(|| Box::leak(Box::new(Owned::object(regex))).get()))
}

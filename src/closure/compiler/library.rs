//! Calls of the library: instructions for the smallest functions, and a helper for the rest.

use std::rc::Rc;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8X16, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData};

use super::Emit;
use super::access::{Found, Place};
use super::builder::{Compiler, Cond, MEMORY, helper};
use super::calls::{Callback, Target};
use super::val::Val;
use crate::closure::native::{CallSite, Change};
use crate::lang::library::{COPY, IS_FN, NUMBERS, Type, VISIT, natives};
use crate::lang::tree::{BinaryOp, Call};
use crate::lang::{Link, changes_receiver};
use crate::value::{LEN_SHIFT, Owned, ROOM_SHIFT, Tag, Value};

/// These look into the interpreter's own state.
const INTERPRETER_ONLY: &[&str] =
    &["eval", "is_def_var", "is_def_fn", "is_shared", "tag", "set_tag", "get_fn_metadata_list", "Fn", "call", "curry"];

/// Whether the function is one that takes an array, and that Rhai does not have for a range.
fn takes_array(name: &str, arguments: usize) -> bool {
    !matches!(name, "contains" | "is_empty")
        && natives()
            .any(|native| native.name == name && native.params.len() == arguments && native.params[0] == Type::Array)
}

fn tags(args: &[Val]) -> Vec<Option<Tag>> {
    args.iter().map(Val::tag).collect()
}

impl Compiler<'_, '_> {
    fn call_site(&mut self, site: CallSite, args: &[Val]) -> Emit {
        let tag = site.result_tag(&tags(args));
        let [start, count] = self.arguments(args)?;
        let certain = site.certain(&tags(args)).map(|run| self.int(run as usize));
        let site = self.constant(site);
        let result = match certain {
            Some(run) => self.call(helper!(call_native), &[site, start, count, run])?,
            None => self.call(helper!(call), &[site, start, count])?,
        };
        Ok(self.narrowed(&result, tag))
    }

    /// Calls a function of the library that changes nothing.
    pub fn native(&mut self, name: &str, args: &[Val]) -> Emit {
        let general = |this: &mut Self| this.call_site(CallSite::new(name, &tags(args)), args);
        let mut for_text = tags(args);
        let Some(first @ None) = for_text.first_mut().filter(|_| self.restarts.is_some()) else { return general(self) };
        *first = Some(Tag::Str);
        // Refined code can then know which function a method of text is, and what it gives.
        let site = CallSite::new(name, &for_text);
        let known = |site: &CallSite, tags: &[Option<Tag>]| (site.certain(tags).is_some(), site.result_tag(tags));
        if known(&site, &for_text) <= known(&CallSite::new(name, &tags(args)), &tags(args)) {
            return general(self);
        }
        let is_text = self.has_tag(&args[0], Tag::Str);
        let on_text = |this: &mut Self| {
            let args = [&[this.narrowed(&args[0], Some(Tag::Str))], &args[1..]].concat();
            this.call_site(site, &args)
        };
        self.choose(is_text, on_text, general)
    }

    /// The array of a range's numbers; anything else as it is.
    pub fn expanded(&mut self, val: &Val) -> Emit {
        if !matches!(val, Val::Range { .. }) {
            return Ok(val.clone());
        }
        let numbers = self.sequence(val, Self::fail)?;
        self.native(NUMBERS, &[Val::Int(numbers.start), Val::Int(numbers.count)])
    }

    pub fn receiver_items(&mut self, name: &str, receiver: &Val, rest: &[Val]) -> Emit {
        let all = || std::iter::once(receiver).chain(rest);
        let mut site = CallSite::new(name, &[]);
        site.closures = all().map(|arg| matches!(arg, Val::Callback(_))).collect();
        let args: Vec<_> = all().map(|arg| if arg.is_abstract() { Val::Unit } else { arg.clone() }).collect();
        let ([start, count], site) = (self.arguments(&args)?, self.constant(site));
        self.call(helper!(receiver_items), &[site, start, count])
    }

    pub fn library_call(&mut self, call: &Call, place: Option<Place>, found: Found, rest: Vec<Val>) -> Emit {
        let name = &*call.name;
        if self.functions().would_wrongly_hide(call) && !natives().any(|native| native.name == name) {
            return self.refuse(format!("it calls the `fn` `{name}` as a method"));
        }
        if call.is_method() && changes_receiver(name, rest.len()) {
            return self.change(name, place, found, rest);
        }
        // With a position, `split` cuts an array in two.
        if let ("split", [at], Some(_)) = (name, rest.as_slice(), &place)
            && found.0.tag() != Some(Tag::Str)
            && at.tag().is_none_or(|tag| tag == Tag::Int)
        {
            let (is_position, args) = (self.has_tag(at, Tag::Int), [found.0.clone(), at.clone()]);
            return self.choose(
                is_position,
                |this| this.change(name, place, found, rest),
                |this| this.native(name, &args),
            );
        }
        if let ("get", [key]) = (name, rest.as_slice()) {
            let link = Link { site: self.site, is_field: false, optional: false, lenient: true };
            let found = self.item(found, key, link, true)?;
            return self.keep(found);
        }
        let (receiver, slot) = found;
        if matches!(name, COPY | VISIT | "call" | "curry") {
            let receiver = self.keep((receiver, slot))?;
            return self.library_function(name, [vec![receiver], rest].concat());
        }
        let result = self.library_function(name, [vec![receiver.clone()], rest].concat())?;
        // A container that comes back may be, or be part of, the receiver.
        if let Some(slot) = slot.filter(|_| result.tag().is_none_or(|tag| tag >= Tag::Array)) {
            let [head, _] = self.words(&result)?;
            let tag = self.b.ins().band_imm_u(head, 0xff);
            let is_container = self.compare_with(IntCC::UnsignedGreaterThanOrEqual, tag, Tag::Array as i64);
            self.choose(is_container, |this| this.keep((receiver, Some(slot))).map(|_| Val::Unit), |_| Ok(Val::Unit))?;
        }
        Ok(result)
    }

    /// A method that changes its receiver.
    fn change(&mut self, name: &str, place: Option<Place>, (receiver, _): Found, rest: Vec<Val>) -> Emit {
        let rest = rest.iter().map(|arg| self.built(arg)).collect::<Emit<Vec<_>>>()?;
        // `take` leaves `()` behind; the others keep their receiver's type.
        let tag = receiver.tag().filter(|tag| name != "take" && *tag != Tag::Foreign);
        let slot = match place {
            Some(place) if place.keys.is_empty() => self.slot_to_change(place.variable, tag)?,
            Some(place) if place.keys.iter().all(|(_, link)| !link.optional && !link.lenient) => {
                self.slot_within(place.variable, &place.keys)?
            }
            Some(_) => return self.refuse("it changes a value through `?.`"),
            None => {
                let unit = self.words(&Val::Unit)?;
                let slot = self.on_stack(&unit);
                self.put(slot, &receiver)?;
                slot
            }
        };
        let args = [vec![self.load_value(MEMORY, slot, 0, tag)], rest].concat();
        let site = CallSite::new(name, &tags(&args));
        let is_push = site.change == Change::Push;
        let gives_nothing =
            is_push || (site.change == Change::Other && site.result_tag(&tags(&args)) == Some(Tag::Unit));
        let elsewhere = |this: &mut Self| {
            let ([start, count], site) = (this.arguments(&args)?, this.constant(site));
            let result = this.call(helper!(change), &[site, slot, start, count])?;
            Ok(if gives_nothing { Val::Unit } else { result })
        };
        if !is_push {
            return elsewhere(self);
        }
        let ([head, start], len) = (self.words(&args[0])?, self.length(&args[0])?);
        // Twice the room is 1 shifted by its code, of which a shift uses only the low bits.
        let (code, one) = (self.b.ins().ushr_imm_u(head, i64::from(ROOM_SHIFT)), self.int(1));
        let room = self.b.ins().ishl(one, code);
        let room = self.b.ins().ushr_imm_u(room, 1);
        let (is_array, fits) = (self.has_tag(&args[0], Tag::Array), self.compare(IntCC::UnsignedLessThan, len, room));
        let is_usual = self.both(is_array, fits);
        let push = |this: &mut Self| {
            let offset = this.b.ins().imul_imm_s(len, size_of::<Value>() as i64);
            let end = this.b.ins().iadd(start, offset);
            this.put(end, &args[1])?;
            let longer = this.b.ins().iadd_imm_s(head, 1 << LEN_SHIFT);
            this.store(slot, 0, &[longer]);
            Ok(Val::Unit)
        };
        self.mostly(is_usual, push, elsewhere)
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

    pub fn library_function(&mut self, name: &str, args: Vec<Val>) -> Emit {
        match (name, args.as_slice()) {
            (COPY, [value]) => Ok(value.clone()),
            (super::kernels::LASTING, [value]) => self.lasting(value),
            (IS_FN, [value]) => Ok(self.truth(Cond::Known(matches!(value, Val::Callback(_))))),
            (VISIT, [Val::Callback(f), item, position, first @ ..]) => {
                self.visit(f, item.clone(), position.clone(), first.to_vec())
            }
            ("call", [Val::Callback(f), rest @ ..]) => self.call_back(f, rest.to_vec()),
            ("curry", [Val::Callback(f), rest @ ..]) => Ok(Val::Callback(Self::curried(f, rest.to_vec()))),
            ("Fn", [text]) if let Some(name) = text.text().filter(|name| rhai::is_valid_function_name(name)) => {
                Ok(Val::Callback(Rc::new(Callback { target: Target::Named(name.into()), curried: Vec::new() })))
            }
            ("value", [Val::Broadcast(value)]) => Ok((**value).clone()),
            ("range", [start, end]) if matches!((start, end), (Val::Int(_), Val::Int(_))) => {
                self.range(BinaryOp::Range, start, end)
            }
            ("regex", [pattern]) if let Some(regex) = pattern.text().and_then(constant_regex) => Ok(Val::Const(regex)),
            ("contains", [Val::Range { start, end, inclusive }, wanted]) => {
                let is_int = self.has_tag(wanted, Tag::Int);
                let is_within = |this: &mut Self| {
                    let (n, below) = (
                        this.payload(wanted)?,
                        if *inclusive { IntCC::SignedLessThanOrEqual } else { IntCC::SignedLessThan },
                    );
                    let (low, high) =
                        (this.compare(IntCC::SignedGreaterThanOrEqual, n, *start), this.compare(below, n, *end));
                    let within = this.both(low, high);
                    Ok(this.truth(within))
                };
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
            (_, [range @ Val::Range { .. }, rest @ ..]) if takes_array(name, args.len()) => {
                let array = self.expanded(range)?;
                self.library_function(name, [&[array], rest].concat())
            }
            ("is_empty", [array @ (Val::Pieces { .. } | Val::Tuple(_))]) => {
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
            _ if INTERPRETER_ONLY.contains(&name) || name.contains("::") => self.refuse(format!("it uses `{name}`")),
            _ if changes_receiver(name, args.len().saturating_sub(1)) && !args.is_empty() => {
                self.change(name, None, (args[0].clone(), None), args[1..].to_vec())
            }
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

/// `None` if the pattern is not valid, which is then an error when the code gets there.
fn constant_regex(pattern: &str) -> Option<Owned> {
    let regex = natives().find(|native| native.name == "regex")?;
    Owned::try_build(|arena| (regex.run)(arena, &[arena.str(pattern)])).ok()
}

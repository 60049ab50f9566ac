//! Calls of library functions from compiled code. One that has no [`Native`] costs one call into Rhai.

use rhai::{Dynamic, FnPtr};

use super::containers;
use crate::lang::library::{Native, NativeFn, Outcome, is_declined, natives};
use crate::lang::tree::Name;
use crate::lang::{Machine, ScriptError, as_array};
use crate::value::{Arena, Editor, Tag, Value, View};

thread_local! {
    static RHAI: Machine = Machine::new(Default::default());
}

pub fn with_rhai<'a>(arena: &'a Arena, work: impl FnOnce(&Machine) -> Result<Dynamic, ScriptError>) -> Outcome<'a> {
    Ok(arena.import(&RHAI.with(work)?)?)
}

fn for_rhai(args: &[Value]) -> Result<Vec<Dynamic>, ScriptError> {
    Ok(args.iter().map(|arg| arg.to_dynamic()).collect::<Result<_, _>>()?)
}

#[cold]
pub fn ask_rhai<'a>(arena: &'a Arena, name: &str, args: &[Value]) -> Outcome<'a> {
    with_rhai(arena, |rhai| rhai.call_library(name, &mut for_rhai(args)?))
}

/// The methods that work on a container where it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Push,
    Append,
    Insert,
    Pop,
    Shift,
    Remove,
    Set,
    Clear,
    Mixin,
    Other,
}

/// An overload, with its parameters' tags a byte each, and a mask of the bytes that matter.
struct Overload {
    native: &'static Native,
    tags: u32,
    mask: u32,
}

/// One call in the code, with the overloads that it may mean.
pub struct CallSite {
    name: Name,
    overloads: Vec<Overload>,
    pub change: Change,
    /// Which arguments are closures, which compiled code has no values for.
    pub closures: Vec<bool>,
}

impl CallSite {
    /// `known` holds the tags of the arguments, where the compiler knows them.
    pub fn new(name: &str, known: &[Option<Tag>]) -> Self {
        let fits = |native: &&Native| {
            let agrees = |(param, known): (Option<Tag>, &Option<Tag>)| param.zip(*known).is_none_or(|(a, b)| a == b);
            native.name == name
                && native.params.len() == known.len()
                && native.params.iter().map(|p| p.tag()).zip(known).all(agrees)
        };
        let overload = |native: &'static Native| {
            let pack = |byte: fn(Tag) -> u8| {
                native.params.iter().fold(0, |all, p| all << 8 | u32::from(p.tag().map_or(0, byte)))
            };
            Overload { native, tags: pack(|tag| tag as u8), mask: pack(|_| 0xff) }
        };
        let change = match (name, known.len()) {
            ("push", 2) => Change::Push,
            ("append", 2) => Change::Append,
            ("insert", 3) => Change::Insert,
            ("pop", 1) => Change::Pop,
            ("shift", 1) => Change::Shift,
            ("remove", 2) => Change::Remove,
            ("set", 3) => Change::Set,
            ("clear", 1) => Change::Clear,
            ("mixin", 2) => Change::Mixin,
            _ => Change::Other,
        };
        Self {
            name: name.into(),
            overloads: natives().filter(fits).map(overload).collect(),
            change,
            closures: Vec::new(),
        }
    }

    /// The overloads that the call may mean, if the arguments' tags make sure that one of them fits.
    fn possible(&self, known: &[Option<Tag>]) -> Option<&[Overload]> {
        let is_certain = |overload: &Overload| {
            let params = overload.native.params.iter().map(|param| param.tag());
            params.zip(known).all(|(param, known)| param.is_none() || (param == *known && param != Some(Tag::Foreign)))
        };
        Some(&self.overloads[..=self.overloads.iter().position(is_certain)?])
    }

    /// The function to run, if the arguments' tags leave only one.
    pub fn certain(&self, known: &[Option<Tag>]) -> Option<NativeFn> {
        if let [only] = self.possible(known)? { Some(only.native.run) } else { None }
    }

    /// The tag of the result, if the arguments' tags settle it.
    pub fn result_tag(&self, known: &[Option<Tag>]) -> Option<Tag> {
        let possible = self.possible(known)?;
        let tag =
            |overload: &Overload| if overload.native.updates { Some(Tag::Unit) } else { overload.native.gives.tag() };
        tag(&possible[0]).filter(|first| possible.iter().all(|overload| tag(overload) == Some(*first)))
    }

    #[inline]
    fn overload(&self, args: &[Value]) -> Option<&'static Native> {
        let tags = args.iter().fold(0u32, |all, arg| all << 8 | arg.tag() as u32);
        self.overloads.iter().find(|overload| tags & overload.mask == overload.tags).map(|overload| overload.native)
    }

    #[inline]
    pub(super) fn call<'a>(&self, arena: &'a Arena, args: &[Value<'a>]) -> Outcome<'a> {
        match self.overload(args) {
            Some(native) => self.run(native.run, arena, args),
            None => ask_rhai(arena, &self.name, args),
        }
    }

    #[inline(always)]
    pub(super) fn run<'a>(&self, native: NativeFn, arena: &'a Arena, args: &[Value<'a>]) -> Outcome<'a> {
        native(arena, args)
            .or_else(|error| if is_declined(&error) { ask_rhai(arena, &self.name, args) } else { Err(error) })
    }

    /// The value of `base.name`, if a native gives it.
    pub(super) fn property<'a>(&self, arena: &'a Arena, base: Value<'a>) -> Option<Outcome<'a>> {
        let native = self.overload(&[base]).filter(|native| native.is_property)?;
        Some((native.run)(arena, &[base])).filter(|result| !result.as_ref().is_err_and(is_declined))
    }

    pub(super) fn receiver_items<'a>(&self, arena: &'a Arena, args: &[Value<'a>]) -> Outcome<'a> {
        if let View::Foreign(value) = args[0].view()
            && let Some(items) = as_array(value)
        {
            return Ok(arena.import(&items?.into())?);
        }
        let mut args = for_rhai(args)?;
        for (arg, _) in args.iter_mut().zip(&self.closures).filter(|(_, is_closure)| **is_closure) {
            *arg = FnPtr::new("closure").map_or(Dynamic::UNIT, Dynamic::from);
        }
        RHAI.with(|rhai| rhai.call_library(&self.name, &mut args)).map(drop)?;
        Err(ScriptError::new(format!("`{}` with a closure needs an array", self.name)))
    }

    /// `args` starts with the value that `target` has.
    #[inline]
    pub(super) fn change<'a>(&self, arena: &'a Arena, mut target: Editor<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
        if let Some(result) = self.change_in_place(arena, target.reborrow(), args)? {
            return Ok(result);
        }
        match self.overload(args).filter(|native| native.updates).map(|native| (native.run)(arena, args)) {
            Some(Ok(changed)) => target.set(changed),
            Some(Err(error)) if !is_declined(&error) => return Err(error),
            _ => {
                let mut args = for_rhai(args)?;
                let result = with_rhai(arena, |rhai| rhai.call_library(&self.name, &mut args))?;
                target.set(arena.import(&args[0])?);
                return Ok(result);
            }
        }
        Ok(Value::UNIT)
    }

    #[inline]
    fn change_in_place<'a>(
        &self,
        arena: &'a Arena,
        mut target: Editor<'a, '_>,
        args: &[Value<'a>],
    ) -> Result<Option<Value<'a>>, ScriptError> {
        let index = args.get(1).and_then(|index| usize::try_from(index.as_int()?).ok());
        let is_key = |key: &Value| args[0].tag() == Tag::Dict || key.tag() == Tag::Str;
        let (old, new, result) = match (self.change, args[0].view(), &args[1..]) {
            (Change::Push, View::Array(items), new) => (items.len()..items.len(), new, Value::UNIT),
            (Change::Append, View::Array(items), [more]) if let Some(new) = more.as_array() => {
                (items.len()..items.len(), new, Value::UNIT)
            }
            (Change::Insert, View::Array(items), [_, new @ ..])
                if let Some(at) = index.map(|at| at.min(items.len())) =>
            {
                (at..at, new, Value::UNIT)
            }
            (Change::Set, View::Array(items), [_, new @ ..]) if let Some(at) = index.filter(|at| *at < items.len()) => {
                (at..at + 1, new, Value::UNIT)
            }
            (Change::Pop, View::Array(items @ [.., last]), none) => (items.len() - 1..items.len(), none, *last),
            (Change::Shift, View::Array([first, ..]), none) => (0..1, none, *first),
            (Change::Remove, View::Array(items), _) if let Some(at) = index.filter(|at| *at < items.len()) => {
                (at..at + 1, &[][..], items[at])
            }
            (Change::Clear, View::Array(items), none) => (0..items.len(), none, Value::UNIT),
            (Change::Append, View::Str(_), [more]) if let Some(more) = more.as_str() => {
                return Ok(target.append_text(more).map(|()| Some(Value::UNIT))?);
            }
            (Change::Set, View::Map(_) | View::Dict(_), [key, value]) if is_key(key) => {
                target.entry(*key)?.into_iter().for_each(|mut item| item.set(*value));
                return Ok(Some(Value::UNIT));
            }
            (Change::Mixin, View::Map(_), [more]) if let View::Map(more) = more.view() => {
                return containers::mix_in(target, more).map(|()| Some(Value::UNIT));
            }
            (Change::Remove, View::Map(fields) | View::Dict(fields), [key]) if is_key(key) => {
                let Some(removed) = fields.get(*key) else { return Ok(Some(Value::UNIT)) };
                let rest: Vec<_> = fields.iter().filter(|(other, _)| other != key).collect();
                target.set(if args[0].tag() == Tag::Map { arena.map(&rest) } else { arena.dict(&rest) });
                return Ok(Some(removed));
            }
            _ => return Ok(None),
        };
        target.splice(old, new)?;
        Ok(Some(result))
    }
}

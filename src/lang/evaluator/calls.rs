//! Calls in the code: evaluates their arguments, and runs those functions that need the caller's variables.

use super::expressions::Path;
use super::holding::{Held, Operands};
use super::{Completion, Exit, Flow, Frame, Invocation, Permission, Place, Setting, Statement, perform, run};
use crate::lang::compiler::garbage_allowed;
use crate::lang::library::{Intrinsic, Outcome, family};
use crate::lang::rules::Receiver;
use crate::lang::runtime::access;
use crate::lang::syntax::tree::{Call, Location, Style, Usage, Var};
use crate::lang::syntax::{Sites, parse};
use crate::lang::{ErrorKind, ScriptError, Site};
use crate::value::Value;

/// Calls that are nested deeper than this are taken for a recursion, which has no loop to free its garbage.
const SHALLOW: usize = 4;

impl<'a> Frame<'a, '_> {
    #[inline]
    pub(super) fn is_deep(&self) -> bool {
        self.caller.depth > SHALLOW
    }

    pub(super) fn call(&mut self, call: &Call, site: Site) -> Flow<'a> {
        let (region, slack) = (self.caller.arena.region(), garbage_allowed(true));
        let result = self.call_with_arguments(call, site)?.map_err(|error| Exit::Error(error.called_from(site)))?;
        if self.is_deep() && self.caller.arena.level() > region.level + slack {
            return Ok(self.collect(region, slack, result).0);
        }
        Ok(result)
    }

    /// An argument fails with the outer error, and the call itself with the inner one.
    #[inline(always)]
    fn call_with_arguments(&mut self, call: &Call, site: Site) -> Flow<'a, Outcome<'a>> {
        let (caller, callee) = (self.caller.at(site), call.callee());
        let is_result_used = call.usage == Usage::Used || (call.usage == Usage::Returned && self.is_result_used);
        let function = (!callee.is_method).then(|| caller.program.environment().functions.called_by(callee).cloned());
        let Some(function) = function.flatten() else { return self.call_on_receiver(call, site, is_result_used) };
        let args = self.operands(&call.args)?;
        self.end_last_uses(&call.args);
        let scope = if call.style == Style::InCallersScope { &mut *self.scope } else { &mut Vec::new() };
        Ok(run(&caller, &function, Setting { captures: &[], this: None, scope, is_result_used }, args))
    }

    /// What `path` leads to from `value`, and whether it is a place rather than something computed.
    fn follow(&self, mut value: Value<'a>, path: &Path<'a>) -> Flow<'a, (Value<'a>, bool)> {
        let mut is_place = true;
        for (key, link) in path.keys.iter().zip(&path.links) {
            value = match access::position(value, *key, link) {
                Some(position) => value.children()[position],
                None => access::compute(&self.caller, value, *key, link).inspect(|_| is_place = false)?,
            };
        }
        Ok((value, is_place))
    }

    fn call_on_receiver(&mut self, call: &Call, site: Site, is_result_used: bool) -> Flow<'a, Outcome<'a>> {
        let (family, mut path) = (family(call.name), Path::default());
        let found = call.receiver().and_then(|receiver| Some((receiver, receiver.place_root()?)));
        let mut place = found.and_then(|(receiver, var)| Some((receiver, var, self.home(var)?)));
        let mut args = Operands::default();
        // A variable is read after the arguments, and a path is checked before them too.
        match place {
            Some((receiver, _, home)) => {
                self.path(receiver, &mut path)?;
                let (value, is_place) = self.follow(home.get(), &path)?;
                args.push(if is_place { Value::UNIT } else { value });
                place = place.filter(|_| is_place);
            }
            None => args = self.operands(call.args.get(..1).unwrap_or_default())?,
        }
        for arg in call.args.iter().skip(1) {
            args.push(self.expr(arg)?);
        }
        if let Some((_, _, home)) = place {
            args.replace_first(self.follow(home.get(), &path)?.0);
        }
        if call.style == Style::OptionalMethod && args[0].is_unit() {
            return Ok(Ok(Value::UNIT));
        }
        // A function that changes nothing is simply given its first argument.
        let place = place.filter(|_| call.is_method() || family.always_changes(args.len()) || family.may_cut());
        self.end_last_uses(&call.args[usize::from(place.is_some())..]);
        match (family.intrinsic, args.first().and_then(|first| first.as_str())) {
            (Some(Intrinsic::Eval), Some(text)) if args.len() == 1 => return Ok(self.eval(text, site)),
            (Some(Intrinsic::IsDefVar), Some(name)) if args.len() == 1 => {
                return Ok(Ok(Value::bool(self.home(&Var::new(name.into(), Location::Named)).is_some())));
            }
            _ => {}
        }
        let is_shared = |var: &Var| {
            let is_captured = matches!(var.location, Location::Capture(_) | Location::Named);
            is_captured && place.is_some_and(|(.., home)| home.permission == Permission::Write)
        };
        let invocation = Invocation {
            callee: call.callee(),
            family,
            place: place.map(|(_, var, home)| Place { name: var.name, home, keys: &path.keys, links: &path.links }),
            receiver: Receiver::of(call, self.is_result_used, is_shared),
            is_result_used,
            variable: call.variable.and_then(|var| self.home(&var)).map(|home| home.get()),
        };
        Ok(perform(&self.caller.at(site), &invocation, args))
    }

    fn eval(&mut self, text: &str, site: Site) -> Outcome<'a> {
        let caller = crate::lang::runtime::Caller { depth: self.caller.depth + 1, ..self.caller.at(site) };
        let parsed = parse(Sites::At(caller.site), text, 0..text.len())?;
        if !parsed.functions.is_empty() {
            return Err(ScriptError::of(ErrorKind::Syntax, "`eval` cannot define a `fn`")
                .help("`import` or `:load` a file that does"));
        }
        let (last, mut result) = (parsed.statements.len(), Held::new(Value::UNIT));
        for (number, code) in (1..).zip(parsed.statements) {
            let usage = if number == last { Usage::Used } else { Usage::Dropped };
            match (Statement { code, usage, namespace: None, is_failure_final: false })
                .run(caller, self.scope, self.this)?
            {
                Completion::Finished(value) if number == last => result = Held::new(value),
                Completion::Finished(_) => {}
                Completion::Returned(value) => return Ok(value),
            }
        }
        Ok(result.hand_over())
    }
}

//! Loops. Between turns they heed Ctrl-C, free their garbage now and then, and see whether compiled code can go on.

use super::expressions::at;
use super::holding::{Held, outliving};
use super::variables::discard;
use super::{Exit, Flow, Frame};
use crate::lang::compiler::{Progress, garbage_allowed};
use crate::lang::runtime::iterate;
use crate::lang::syntax::tree::{Expr, Kind};
use crate::value::Value;

/// The heat at which a loop first looks for compiled code, and the heat that it gains before it looks again.
const FIRST_LOOK: usize = 8;
const BETWEEN_LOOKS: usize = 512;

impl<'a> Frame<'a, '_> {
    pub(super) fn repeat(&mut self, expr: &Expr) -> Flow<'a> {
        let subject = Held::new(if let Kind::For { over, .. } = &expr.kind { self.expr(over)? } else { Value::UNIT });
        let (arena, slack) = (self.caller.arena, garbage_allowed(self.is_deep()));
        let (region, mut progress) = (arena.region(), Progress::new(subject.get()));
        let (program, mut due) = (self.caller.program, region.level + slack);
        // The position and the count of work at the last look.
        let mut looked = (0, program.work.get());
        let mut next_look = program.hot_after.map_or(usize::MAX, |turns| turns.min(FIRST_LOOK));
        let result = loop {
            let heat = program.heat(progress.position - looked.0, looked.1);
            if heat >= next_look {
                if let Some(result) = self.compiled_loop(expr, &mut progress, heat) {
                    break result?;
                }
                (looked, next_look) = ((progress.position, program.work.get()), BETWEEN_LOOKS);
            }
            program.count_work();
            match self.turn(expr, &mut progress) {
                Ok(true) => {}
                Ok(false) => break Value::UNIT,
                Err(Exit::Break) => break self.left_with(),
                Err(exit) => return Err(exit),
            }
            progress.position += 1;
            at(expr.site, self.caller.check_interrupt())?;
            if arena.level() > due {
                due = self.collect(region, slack, Value::UNIT).1;
            }
        };
        Ok(outliving(result, subject))
    }

    #[inline(always)]
    fn body(&mut self, body: &Expr) -> Flow<'a> {
        match self.expr(body) {
            Ok(value) => discard(value),
            Err(Exit::Continue) => {}
            Err(exit) => return Err(exit),
        }
        Ok(Value::UNIT)
    }

    /// Says whether the loop goes on.
    #[inline(always)]
    fn turn(&mut self, expr: &Expr, progress: &mut Progress<'a>) -> Flow<'a, bool> {
        match &expr.kind {
            Kind::While { test, body } => Ok(self.test(test)? && self.body(body).map(|_| true)?),
            Kind::DoWhile { body, test } => self.body(body).and_then(|_| self.test(test)),
            Kind::For { item, counter, over, body } => {
                let next = iterate::next(&self.caller.at(over.site), progress.subject, &mut progress.cursor);
                let Some(value) = at(over.site, next)?.map(Held::new) else { return Ok(false) };
                self.scoped(|this| {
                    this.bind(counter, Value::int(progress.position as i64), false)?;
                    this.bind(item, value.get(), false)?;
                    drop(value);
                    this.body(body)
                })
                .map(|_| true)
            }
            _ => Ok(false),
        }
    }
}

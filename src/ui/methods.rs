//! `show` and `plot` as methods of RDDs, arrays and dictionaries.

use super::text::{Look, Tone};
use super::{Terminal, plot, show};
use crate::api::SparkContext;
use crate::lang::{Caller, Console, Host, ScriptError, Session, Site, Stream, as_array};
use crate::rdd::Rdd;
use crate::value::{Arena, Owned, Value, View};

const DEFAULT_ROWS: i64 = 20;
const MOST_BARS: usize = 60;
const BUCKETS: usize = 10;

/// Gives the session `show` and `plot`.
pub fn install(session: &mut Session, sc: &SparkContext, terminal: &Terminal) {
    session.add_host(Viewer { sc: sc.clone(), terminal: terminal.clone() });
}

enum Records<'a> {
    Distributed(&'a Rdd),
    Local(&'a [Value<'a>]),
}

impl<'a> Records<'a> {
    fn of(arena: &'a Arena, value: Value<'a>) -> Result<Option<Self>, ScriptError> {
        Ok(match value.view() {
            View::Dict(entries) => {
                arena.collect(entries.iter().map(|(key, value)| arena.pair(key, value))).as_array().map(Self::Local)
            }
            _ => as_array(arena, value)?.map(Self::Local).or(value.as_object().map(Self::Distributed)),
        })
    }
}

struct Viewer {
    sc: SparkContext,
    terminal: Terminal,
}

impl Host for Viewer {
    fn call<'a>(
        &self,
        caller: &Caller<'a>,
        name: &str,
        args: &[Value<'a>],
        _: bool,
    ) -> Option<Result<Value<'a>, ScriptError>> {
        let rows = match (name, args) {
            ("show", [_]) => Some(DEFAULT_ROWS),
            ("show", [_, n]) => Some(n.as_int()?),
            ("plot", [_]) => None,
            _ => return None,
        };
        let shown = Records::of(caller.arena, args[0]).transpose()?.and_then(|records| match rows {
            Some(n) => self.show(caller.site, &records, n),
            None => self.plot(caller.site, &records),
        });
        Some(shown.map(|()| Value::UNIT))
    }
}

impl Viewer {
    fn show(&self, site: Site, records: &Records, n: i64) -> Result<(), ScriptError> {
        let n = usize::try_from(n)
            .map_err(|_| ScriptError::new(format!("show needs a number of records from 0 up, not {n}")))?;
        let first = self.first(site, "show", records, n + 1)?;
        let shown: Vec<Value> = first.iter().take(n).map(Owned::get).collect();
        let fields = show::fields(&shown);
        if !fields.is_empty() {
            self.terminal.set_shown_fields(fields.into_iter().map(str::to_owned).collect());
        }
        self.print(&show::table(&shown, first.len() > n, self.look()))
    }

    fn plot(&self, site: Site, records: &Records) -> Result<(), ScriptError> {
        let first = self.first(site, "plot", records, MOST_BARS + 1)?;
        let shown: Vec<Value> = first.iter().take(MOST_BARS).map(Owned::get).collect();
        let look = self.look();
        let lines = match shown.first() {
            None => vec![look.paint(Tone::Faint, "no records")],
            Some(record) if record.as_number().is_some() => {
                let call = self.sc.call("plot", site);
                let (bounds, counts) = match records {
                    Records::Distributed(rdd) => call.histogram(rdd, BUCKETS)?,
                    Records::Local(items) => plot::buckets(items, BUCKETS)?,
                };
                plot::chart(&plot::histogram(&bounds, &counts), look)
            }
            Some(_) => {
                let mut lines = plot::chart(&plot::labelled(&shown)?, look);
                if first.len() > MOST_BARS {
                    let note = format!("only the first {MOST_BARS} records; sort first to see the largest");
                    lines.extend(look.paragraph(Tone::Faint, 0, &note));
                }
                lines
            }
        };
        self.print(&lines)
    }

    fn first(&self, site: Site, method: &str, records: &Records, n: usize) -> Result<Vec<Owned>, ScriptError> {
        match records {
            Records::Distributed(rdd) => self.sc.call(method, site).take(rdd, n),
            Records::Local(items) => Ok(items.iter().take(n).map(|item| Owned::new(*item)).collect()),
        }
    }

    fn look(&self) -> Look {
        self.terminal.look(Stream::Out)
    }

    fn print(&self, lines: &[String]) -> Result<(), ScriptError> {
        self.terminal.print(Stream::Out, &lines.join("\n")).map_err(|error| ScriptError::of_print(&error))
    }
}

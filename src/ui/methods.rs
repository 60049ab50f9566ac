//! `show` and `plot` as methods of RDDs, arrays and dictionaries.

use std::ops::{Range, RangeInclusive};

use rhai::{Array, Dynamic, EvalAltResult, NativeCallContext};

use super::text::{Look, Tone};
use super::{Terminal, plot, show};
use crate::api::SparkContext;
use crate::lang::{Bridge, Console, ScriptError, Session, Stream, as_array};
use crate::rdd::Rdd;
use crate::value::{Dict, Owned, Value};

const DEFAULT_ROWS: i64 = 20;
const MOST_BARS: usize = 60;
const BUCKETS: usize = 10;

/// Registers `show` and `plot`.
pub fn install(session: &mut Session, sc: &SparkContext, terminal: &Terminal) {
    let viewer = Viewer { sc: sc.clone(), terminal: terminal.clone(), bridge: session.bridge() };
    register::<Rdd>(session, &viewer, |rdd| Ok(Records::Distributed(rdd.clone())));
    register::<Array>(session, &viewer, |items| Records::local(items.iter().cloned()));
    register::<Range<i64>>(session, &viewer, Records::range);
    register::<RangeInclusive<i64>>(session, &viewer, Records::range);
    register::<Dict>(session, &viewer, |dict| {
        let pairs =
            dict.0.iter().map(|(key, value)| Ok(Dynamic::from_array(vec![key.get().to_dynamic()?, value.clone()])));
        Records::local(pairs.collect::<Result<Array, ScriptError>>()?.into_iter())
    });
}

fn register<T: Clone + Send + Sync + 'static>(
    session: &mut Session,
    viewer: &Viewer,
    records: fn(&T) -> Result<Records, ScriptError>,
) {
    type Done = Result<(), Box<EvalAltResult>>;
    let (shower, plotter) = (viewer.clone(), viewer.clone());
    let show_some = move |context: NativeCallContext, this: &mut T, n: i64| -> Done {
        Ok(shower.show(&context, &records(this)?, n)?)
    };
    let show_first = show_some.clone();
    let show = move |context: NativeCallContext, this: &mut T| show_first(context, this, DEFAULT_ROWS);
    let plot = move |context: NativeCallContext, this: &mut T| -> Done { Ok(plotter.plot(&context, &records(this)?)?) };
    let engine = session.engine_mut();
    engine.register_fn("show", show_some).register_fn("show", show.clone()).register_get("show", show);
    engine.register_fn("plot", plot.clone()).register_get("plot", plot);
}

enum Records {
    Distributed(Rdd),
    /// An array.
    Local(Owned),
}

impl Records {
    fn range(range: &(impl Clone + Send + Sync + 'static)) -> Result<Self, ScriptError> {
        Self::local(as_array(&Dynamic::from(range.clone())).transpose()?.unwrap_or_default().into_iter())
    }

    fn local(items: impl Iterator<Item = Dynamic>) -> Result<Self, ScriptError> {
        Ok(Self::Local(Owned::import(&Dynamic::from_array(items.collect()))?))
    }
}

#[derive(Clone)]
struct Viewer {
    sc: SparkContext,
    terminal: Terminal,
    bridge: Bridge,
}

impl Viewer {
    fn show(&self, context: &NativeCallContext, records: &Records, n: i64) -> Result<(), ScriptError> {
        let n = usize::try_from(n)
            .map_err(|_| ScriptError::new(format!("show needs a number of records from 0 up, not {n}")))?;
        let first = self.first(context, "show", records, n + 1)?;
        let shown: Vec<Value> = first.iter().take(n).map(Owned::get).collect();
        let fields = show::fields(&shown);
        if !fields.is_empty() {
            self.terminal.set_shown_fields(fields.into_iter().map(str::to_owned).collect());
        }
        self.print(&show::table(&shown, first.len() > n, self.look()))
    }

    fn plot(&self, context: &NativeCallContext, records: &Records) -> Result<(), ScriptError> {
        let first = self.first(context, "plot", records, MOST_BARS + 1)?;
        let shown: Vec<Value> = first.iter().take(MOST_BARS).map(Owned::get).collect();
        let look = self.look();
        let lines = match shown.first() {
            None => vec![look.paint(Tone::Faint, "no records")],
            Some(record) if record.as_number().is_some() => {
                let call = self.sc.call("plot", self.bridge.site(context));
                let (bounds, counts) = match records {
                    Records::Distributed(rdd) => call.histogram(rdd, BUCKETS)?,
                    Records::Local(items) => plot::buckets(items.items(), BUCKETS)?,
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

    fn first(
        &self,
        context: &NativeCallContext,
        method: &str,
        records: &Records,
        n: usize,
    ) -> Result<Vec<Owned>, ScriptError> {
        match records {
            Records::Distributed(rdd) => self.sc.call(method, self.bridge.site(context)).take(rdd, n),
            Records::Local(items) => Ok(items.items().iter().take(n).map(|item| Owned::new(*item)).collect()),
        }
    }

    fn look(&self) -> Look {
        self.terminal.look(Stream::Out)
    }

    fn print(&self, lines: &[String]) -> Result<(), ScriptError> {
        self.terminal.print(Stream::Out, &lines.join("\n")).map_err(|error| ScriptError::of_print(&error))
    }
}

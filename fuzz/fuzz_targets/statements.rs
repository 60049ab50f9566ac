//! Scanning, statement splitting and parsing. Nothing is run.
#![no_main]

use std::cell::RefCell;
use std::sync::Arc;

use ferro_shell::lang::{Console, STACK_BYTES, Session, Sources, Stream, scan, split};

struct Silence;

impl Console for Silence {
    fn print(&self, _: Stream, _: &str) -> std::io::Result<()> {
        Ok(())
    }
}

/// A session keeps its sources, so one serves only this many inputs.
const INPUTS: u32 = 10_000;

fn start() -> (Session, Sources) {
    let sources = Sources::default();
    (Session::new(Arc::new(Silence), Arc::default(), 0, sources.clone(), false), sources)
}

thread_local!(static SESSION: RefCell<(Session, Sources)> = RefCell::new(start()));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let tokens = scan(text).into_iter().map(|token| token.span).collect();
    for spans in [tokens, split(text).spans] {
        assert!(spans.iter().all(|span| text.get(span.clone()).is_some()), "a span is outside the text");
        assert!(spans.is_sorted_by(|a, b| a.end <= b.start), "spans overlap");
    }
    SESSION.with_borrow_mut(|state| {
        let source = state.1.add("fuzz", 1, text);
        if let Err(error) = stacker::grow(STACK_BYTES, || state.0.check(source)) {
            assert!(error.site.is_some(), "an error has no place: {error:?}");
        }
        if source.0 == INPUTS {
            *state = start();
        }
    });
});

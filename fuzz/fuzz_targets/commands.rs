//! Entries at the prompt: commands, their arguments, and the reports of mistakes.
#![no_main]

use std::cell::RefCell;

use ferro_shell::lang::STACK_BYTES;
use ferro_shell::repl::Prompt;

/// A session keeps its entries, so one serves only this many inputs.
const INPUTS: u32 = 5_000;

thread_local!(static PROMPT: RefCell<(Option<Prompt>, u32)> = RefCell::default());

libfuzzer_sys::fuzz_target!(|text: &str| stacker::grow(STACK_BYTES, || {
    PROMPT.with_borrow_mut(|(prompt, inputs)| {
        *inputs += 1;
        prompt.take_if(|_| *inputs % INPUTS == 0);
        prompt.get_or_insert_with(|| Prompt::new().unwrap()).enter(text);
    });
}));

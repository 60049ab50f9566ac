//! Compiled closures against the evaluator. Each byte makes one choice in the generator of scripts.
#![no_main]

use ferro_shell::lang::{STACK_BYTES, fuzz};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(difference) = stacker::grow(STACK_BYTES, || fuzz(bytes)) {
        panic!("{difference}");
    }
});

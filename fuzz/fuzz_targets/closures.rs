//! Compiled closures against the interpreter. Each byte makes one choice in the generator of scripts.
#![no_main]

use ferro_shell::lang::closure;
use ferro_shell::lang::STACK_BYTES;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(difference) = stacker::grow(STACK_BYTES, || closure::fuzz(bytes)) {
        panic!("{difference}");
    }
});

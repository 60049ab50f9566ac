//! Rhai's `pad`, `blob`, `replace` and `sleep`, remade so that a huge argument cannot end the process or outlast Ctrl-C.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rhai::{Array, Blob, Dynamic, FuncRegistration, ImmutableString, Module};

use super::{Fallible, check_len};
use crate::lang::{ScriptError, interrupt};

/// Past this length a `pad` in compiled code is left to the functions here.
pub(super) const LONG_PAD: usize = 1 << 24;

/// How often a sleeper looks for Ctrl-C.
const NAP: Duration = Duration::from_millis(20);

pub(super) fn install(module: &mut Module) {
    let pad = || FuncRegistration::new("pad").with_purity(false);
    pad().set_into_module(module, |items: &mut Array, len: i64, item: Dynamic| fill(items, len, item));
    pad().set_into_module(module, |bytes: &mut Blob, len: i64, byte: i64| fill(bytes, len, byte as u8));
    pad().set_into_module(module, pad_text);
    pad().set_into_module(module, |text: &mut ImmutableString, len: i64, filler: char| {
        pad_text(text, len, filler.encode_utf8(&mut [0; 4]))
    });
    let replacing = || FuncRegistration::new("replace").with_purity(false);
    replacing().set_into_module(module, replace);
    replacing().set_into_module(module, |text: &mut ImmutableString, from: char, to: &str| {
        replace(text, from.encode_utf8(&mut [0; 4]), to)
    });
    FuncRegistration::new("blob").set_into_module(module, |len: i64| blob(len, 0));
    FuncRegistration::new("blob").set_into_module(module, blob);
    FuncRegistration::new("sleep").set_into_module(module, |seconds: i64| sleep(seconds as f64));
    FuncRegistration::new("sleep").set_into_module(module, sleep);
}

fn no_room(bytes: usize) -> ScriptError {
    ScriptError::new(format!("out of memory: there is no room for {}", bytesize::ByteSize(bytes as u64)))
        .help("keep large data in an RDD, which can spill to disk")
}

fn fill<T: Clone>(items: &mut Vec<T>, len: i64, item: T) -> Fallible<()> {
    let (before, len, stop) = (items.len(), len.max(0) as usize, interrupt());
    check_len(len)?;
    let missing = len.saturating_sub(before);
    items.try_reserve(missing).map_err(|_| no_room(len * size_of::<T>()))?;
    items.extend(std::iter::repeat_n(item, missing).take_while(|_| !stop.load(Relaxed)));
    if items.len() < len {
        items.truncate(before);
        items.shrink_to_fit();
        return Err(ScriptError::interrupted().into());
    }
    Ok(())
}

fn blob(len: i64, byte: i64) -> Fallible<Blob> {
    let mut bytes = Blob::new();
    fill(&mut bytes, len, byte as u8).map(|()| bytes)
}

fn pad_text(text: &mut ImmutableString, len: i64, filler: &str) -> Fallible<()> {
    let missing = (len.max(0) as usize).saturating_sub(text.chars().count());
    let Some(widest) = filler.chars().map(char::len_utf8).max() else { return Ok(()) };
    let (bytes, stop) = (missing.saturating_mul(widest).saturating_add(text.len()), interrupt());
    check_len(bytes)?;
    let mut padded = String::new();
    padded.try_reserve_exact(bytes).map_err(|_| no_room(bytes))?;
    padded.push_str(text);
    padded.extend(filler.chars().cycle().take(missing).take_while(|_| !stop.load(Relaxed)));
    if stop.load(Relaxed) {
        return Err(ScriptError::interrupted().into());
    }
    *text = padded.into();
    Ok(())
}

fn replace(text: &mut ImmutableString, from: &str, to: &str) -> Fallible<()> {
    if !text.is_empty() {
        let bytes =
            text.len().saturating_add(text.matches(from).count().saturating_mul(to.len().saturating_sub(from.len())));
        check_len(bytes)?;
        *text = text.replace(from, to).into();
    }
    Ok(())
}

fn sleep(seconds: f64) -> Fallible<()> {
    let wanted = Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX);
    let (start, stop) = (Instant::now(), interrupt());
    while let Some(left) = wanted.checked_sub(start.elapsed()) {
        if stop.load(Relaxed) {
            return Err(ScriptError::interrupted().into());
        }
        std::thread::sleep(left.min(NAP));
    }
    Ok(())
}

//! The library's functions that are written in Rhai.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use crate::lang::tree::Function;
use crate::lang::{Functions, SourceId, parse, rewrite};

const TEXT: &str = include_str!("prelude.rhai");

/// The definitions that share a name.
struct Family {
    name: &'static str,
    /// Each definition's number of parameters and place in the text.
    members: Vec<(usize, Range<usize>)>,
    parsed: OnceLock<Vec<Arc<Function>>>,
}

static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let mut families: Vec<Family> = Vec::new();
    for (start, _) in TEXT.match_indices("\nfn ") {
        let end = TEXT[start..].find("\n}").map_or(TEXT.len(), |len| start + len + 2);
        let mut header = TEXT[start..end].split(['.', '(', ')']).skip(1);
        let (name, params) = (header.next().unwrap_or_default(), header.next().unwrap_or_default());
        let member = (params.split(',').count(), start..end);
        match families.iter_mut().find(|family| family.name == name) {
            Some(family) => family.members.push(member),
            None => families.push(Family { name, members: vec![member], parsed: OnceLock::new() }),
        }
    }
    families
});

fn family(name: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.name == name)
}

/// The prelude's functions of this name, each for one type of receiver.
pub fn prelude(name: &str) -> &'static [Arc<Function>] {
    let Some(family) = family(name) else { return &[] };
    family.parsed.get_or_init(|| {
        let parsed =
            family.members.iter().filter_map(|(_, span)| parse::parse(SourceId::default(), TEXT, span.clone()).ok());
        let rewritten = parsed.flat_map(|parsed| parsed.functions).map(|mut function| {
            rewrite::function(&mut function, &Functions::default());
            Arc::new(function)
        });
        rewritten.collect()
    })
}

/// Whether the method of this name, with this many arguments after its receiver, is one that takes a closure.
pub fn calls_back(name: &str, arguments: usize) -> bool {
    // `index_of` more often takes a value, and should not pay for a copy of its array.
    name != "index_of"
        && family(name).is_some_and(|family| family.members.iter().any(|(params, _)| *params == arguments))
}

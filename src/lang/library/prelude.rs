//! The library's functions that are written in Rhai.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::lang::rules;
use crate::lang::runtime::Functions;
use crate::lang::syntax::tree::Function;
use crate::lang::syntax::{Sites, parse};
use crate::value::Tag;

const TEXT: &str = include_str!("prelude.rhai");

/// One method. It is parsed when it is first called, which keeps start-up short.
pub struct Definition {
    pub name: &'static str,
    pub receiver: Tag,
    pub params: usize,
    span: Range<usize>,
    parsed: OnceLock<Option<Arc<Function>>>,
}

pub fn definitions() -> impl Iterator<Item = Definition> {
    TEXT.match_indices("\nfn ").map(|(start, _)| {
        let end = TEXT[start..].find("\n}").map_or(TEXT.len(), |len| start + len + 2);
        let mut header = TEXT[start..end].split(['.', '(', ')']);
        let [receiver, name, params] = [(); 3].map(|()| header.next().unwrap_or_default());
        let receiver = if receiver.ends_with("map") { Tag::Map } else { Tag::Array };
        let params = params.split(',').filter(|param| !param.is_empty()).count();
        Definition { name, receiver, params, span: start..end, parsed: OnceLock::new() }
    })
}

impl Definition {
    pub fn changes(&self) -> bool {
        TEXT[self.span.clone()].contains("this = ")
    }

    #[inline]
    pub fn function(&self) -> Option<&Arc<Function>> {
        let parsed = || {
            let written = parse(Sites::Library, TEXT, self.span.clone()).ok()?.functions.pop()?;
            // As in a module, the session's `fn`s must not hide the library's.
            let alone = rules::Namespace {
                prefix: String::new(),
                functions: Functions::default(),
                constants: Default::default(),
            };
            Some(Arc::new(Function { may_change_this: self.changes(), ..rules::function(written, Some(&alone)) }))
        };
        self.parsed.get_or_init(parsed).as_ref()
    }
}

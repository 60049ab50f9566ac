//! One row of the table of methods.

use super::args::Args;
use super::convert::Given;

pub(super) type Body = fn(&Args) -> Given;

pub struct Method {
    pub name: &'static str,
    /// The Rhai name of the type that it is called on; empty for a plain function.
    pub receiver: &'static str,
    /// As in `sortBy(f [, ascending [, n]])`. They also say how many arguments a call may have.
    pub signatures: &'static [&'static str],
    pub summary: &'static str,
    /// One line that runs.
    pub example: &'static str,
    /// What the example gives, as `to_debug` spells it. Empty if that is nothing, or differs from run to run.
    pub result: &'static str,
    pub kind: Kind,
    /// `None` if the display layer answers it.
    pub(super) body: Option<Body>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Narrow,
    Wide,
    /// Wide, unless the records are in place already.
    Keyed,
    Action,
    Other,
}

impl Kind {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Narrow => "a transformation without a shuffle",
            Self::Wide => "a transformation that shuffles",
            Self::Keyed => "a transformation that shuffles unless the keys are in place",
            Self::Action => "an action",
            Self::Other => "",
        }
    }
}

impl Method {
    /// The name is the start of the first signature.
    pub(super) const fn new(receiver: &'static str, kind: Kind, signatures: &'static [&'static str]) -> Self {
        let (first, mut end) = (signatures[0], 0);
        while end < first.len() && first.as_bytes()[end] != b'(' {
            end += 1;
        }
        Self {
            name: first.split_at(end).0,
            receiver,
            signatures,
            summary: "",
            example: "",
            result: "",
            kind,
            body: None,
        }
    }

    pub(super) const fn says(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub(super) const fn example(self, example: &'static str, result: &'static str) -> Self {
        Self { example, result, ..self }
    }

    pub(super) const fn runs(self, body: Body) -> Self {
        Self { body: Some(body), ..self }
    }

    /// The names of the parameters in the first signature that takes this many arguments.
    pub(super) fn parameters(&self, count: usize) -> Option<impl Iterator<Item = &'static str>> {
        let list = |signature: &'static str| signature.split_once('(').map_or("", |(_, list)| list);
        let names = |list: &'static str| list.split([',', ' ', '[', ']', ')']).filter(|name| !name.is_empty());
        let fits = |list: &&'static str| {
            (names(list.split('[').next().unwrap_or_default()).count()..=names(list).count()).contains(&count)
        };
        self.signatures.iter().copied().map(list).find(fits).map(names)
    }
}

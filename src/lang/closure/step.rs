//! The operators that take one record at a time, and so fuse into one loop.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::lang::{Closure, Site};

/// The RDD method that some work belongs to, for errors and reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// As the user called it: `distinct`, not the `map` that it is made of.
    pub method: Arc<str>,
    pub site: Site,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub kind: StepKind,
    pub origin: Origin,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StepKind {
    Map(Arc<Closure>),
    Filter(Arc<Closure>),
    FlatMap(Arc<Closure>),
    MapValues(Arc<Closure>),
    FlatMapValues(Arc<Closure>),
    /// `x` becomes `[f(x), x]`.
    KeyBy(Arc<Closure>),
    /// Calls the closure and passes nothing on.
    Foreach(Arc<Closure>),
    Keys,
    Values,
    /// `x` becomes `[x, ()]`.
    AsKey,
    /// `[k, v]` becomes `[k, 1]`.
    OnePerKey,
}

impl StepKind {
    pub fn closure(&self) -> Option<&Arc<Closure>> {
        match self {
            Self::Map(f)
            | Self::Filter(f)
            | Self::FlatMap(f)
            | Self::MapValues(f)
            | Self::FlatMapValues(f)
            | Self::KeyBy(f)
            | Self::Foreach(f) => Some(f),
            Self::Keys | Self::Values | Self::AsKey | Self::OnePerKey => None,
        }
    }
}

//! A closure cut loose from the session: its code, the `fn`s it reaches and the values it uses.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tree::Function;

/// Everything that a task needs to run one closure.
#[derive(Debug, Serialize, Deserialize)]
pub struct Closure {
    pub function: Arc<Function>,
}

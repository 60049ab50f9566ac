//! The one place that names bincode, whose releases have stopped.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Decoding claims no more memory than this, whatever a damaged length says.
const MAX_BYTES: usize = 1 << 32;

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("{0}")]
    Encode(#[from] bincode::error::EncodeError),
    #[error("{0}")]
    Decode(#[from] bincode::error::DecodeError),
}

pub fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>, WireError> {
    Ok(bincode::serde::encode_to_vec(value, bincode::config::standard())?)
}

pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, WireError> {
    Ok(bincode::serde::decode_from_slice(bytes, bincode::config::standard().with_limit::<MAX_BYTES>())?.0)
}

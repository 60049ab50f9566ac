//! The compressed formats, in both directions.

use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Compression {
    Gzip,
    Zstd,
    Bzip2,
}

impl Compression {
    /// The one that a file's name promises.
    pub fn of_name(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().as_encoded_bytes() {
            b"gz" => Some(Self::Gzip),
            b"zst" | b"zstd" => Some(Self::Zstd),
            b"bz2" => Some(Self::Bzip2),
            _ => None,
        }
    }

    /// Reads every member of the stream.
    pub fn decoder(self, packed: impl Read + 'static) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(packed)),
        })
    }

    /// Yields one whole member. Members that are joined end to end make a valid file.
    pub fn member(self, bytes: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::GzEncoder::new(bytes, flate2::Compression::default())),
            Self::Zstd => Box::new(zstd::stream::read::Encoder::with_buffer(bytes, zstd::DEFAULT_COMPRESSION_LEVEL)?),
            Self::Bzip2 => Box::new(bzip2::bufread::BzEncoder::new(bytes, bzip2::Compression::default())),
        })
    }
}

//! Spill files. They have no name, so only this process can open them, and they vanish however it ends.

#![allow(unsafe_code, reason = "trusts a block that this process wrote, if its checksum is right")]

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::StorageError;
use crate::value::{Packed, wire};

/// A file is closed to new blocks at this size, times the number of files in use, which keeps that number small.
const FILE_BYTES: u64 = 16 << 20;

/// The system lets one writer into a file at a time, so threads spread over this many series of files.
const SERIES: usize = 4;

/// Appends blocks to series of files. A file is freed with its last block.
pub(super) struct Log {
    folder: PathBuf,
    series: [Mutex<Files>; SERIES],
}

#[derive(Default)]
struct Files {
    /// The last is the one being filled.
    open: Vec<Weak<File>>,
    end: u64,
}

/// Where one block lies: its records as they were in memory, and then in bincode their shapes and number.
pub(super) struct Extent {
    file: Arc<File>,
    offset: u64,
    len: usize,
    records_len: usize,
    checksum: u32,
}

impl Log {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, series: Default::default() }
    }

    /// Makes the folder if need be, and fails if no file can be made in it.
    pub fn prepare(&self) -> Result<(), StorageError> {
        std::fs::create_dir_all(&self.folder).and_then(|()| self.reserve(0)).map(drop).map_err(|e| self.unwritable(e))
    }

    pub fn write(&self, records: &Packed) -> Result<Extent, StorageError> {
        let write = || {
            let (bytes, rest) = records.parts();
            let rest = wire::to_bytes(&rest).map_err(std::io::Error::other)?;
            let (len, mut checksum) = (bytes.len() + rest.len(), crc32fast::Hasher::new());
            let (file, offset) = self.reserve(len as u64)?;
            for (part, start) in [(bytes, 0), (&rest, bytes.len())] {
                checksum.update(part);
                file.write_all_at(part, offset + start as u64)?;
            }
            Ok(Extent { file, offset, len, records_len: bytes.len(), checksum: checksum.finalize() })
        };
        write().map_err(|cause| self.unwritable(cause))
    }

    fn reserve(&self, len: u64) -> std::io::Result<(Arc<File>, u64)> {
        let mut files = self.series[rayon::current_thread_index().unwrap_or(0) % SERIES].lock();
        let has_room = files.end < FILE_BYTES * files.open.len() as u64;
        let file = match files.open.last().and_then(Weak::upgrade).filter(|_| has_room) {
            Some(file) => file,
            None => {
                let file = Arc::new(tempfile::tempfile_in(&self.folder)?);
                files.open.retain(|file| file.strong_count() > 0);
                files.open.push(Arc::downgrade(&file));
                files.end = 0;
                file
            }
        };
        files.end += len;
        Ok((file, files.end - len))
    }

    fn unwritable(&self, cause: std::io::Error) -> StorageError {
        StorageError::Write { folder: self.folder.clone(), cause }
    }
}

impl Extent {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn read(&self) -> Result<Packed, StorageError> {
        let mut bytes = vec![0; self.len];
        self.file.read_exact_at(&mut bytes, self.offset).map_err(|e| StorageError::Damaged(e.to_string()))?;
        if crc32fast::hash(&bytes) != self.checksum {
            return Err(StorageError::Damaged("its checksum is wrong".to_owned()));
        }
        let rest = wire::from_bytes(&bytes[self.records_len..]).map_err(|e| StorageError::Damaged(e.to_string()))?;
        bytes.truncate(self.records_len);
        // SAFETY: the checksum, which never left memory, says that these are the bytes that were written.
        Ok(unsafe { Packed::from_parts(bytes, rest) })
    }
}

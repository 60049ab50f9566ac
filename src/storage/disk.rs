//! Spill files. They have no name, so only this process can open them, and they vanish however it ends.

#![allow(unsafe_code, reason = "trusts a block that this process wrote, if its checksum is right")]

use std::fs::File;
use std::io::{self, IoSlice};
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

    /// Writes the blocks in one go, which costs the system far less than one at a time.
    pub fn write(&self, blocks: &[Arc<Packed>]) -> Result<Vec<Extent>, StorageError> {
        let write = || {
            let parts =
                blocks.iter().map(|block| block.parts()).map(|(bytes, rest)| Ok((bytes, wire::to_bytes(&rest)?)));
            let parts = parts.collect::<Result<Vec<_>, wire::WireError>>().map_err(io::Error::other)?;
            let mut slices: Vec<_> =
                parts.iter().flat_map(|(bytes, rest)| [bytes, &rest[..]].map(IoSlice::new)).collect();
            let (file, start) = self.reserve(slices.iter().map(|slice| slice.len() as u64).sum())?;
            let mut end = start;
            let extents = parts.iter().map(|(bytes, rest)| {
                let (offset, len, mut checksum) = (end, bytes.len() + rest.len(), crc32fast::Hasher::new());
                [bytes, &rest[..]].iter().for_each(|part| checksum.update(part));
                end += len as u64;
                Extent { file: file.clone(), offset, len, records_len: bytes.len(), checksum: checksum.finalize() }
            });
            let extents = extents.collect();
            write_all_at(&file, &mut slices, start).map(|()| extents)
        };
        write().map_err(|cause| self.unwritable(cause))
    }

    fn reserve(&self, len: u64) -> io::Result<(Arc<File>, u64)> {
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

    fn unwritable(&self, cause: io::Error) -> StorageError {
        StorageError::Write { folder: self.folder.clone(), cause }
    }
}

fn write_all_at(file: &File, mut slices: &mut [IoSlice], mut offset: u64) -> io::Result<()> {
    while !slices.is_empty() {
        let written = rustix::io::retry_on_intr(|| rustix::io::pwritev(file, slices, offset))?;
        if written == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        IoSlice::advance_slices(&mut slices, written);
        offset += written as u64;
    }
    Ok(())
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

//! A bump allocator: where the text, arrays and maps of values live.

#![allow(unsafe_code, reason = "hands out raw memory")]

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use rhai::Dynamic;

const FIRST_CHUNK: usize = 64;
const LARGEST_CHUNK: usize = 1 << 20;
const FOREIGN_BYTES: usize = 64;

/// Memory that is handed out piece by piece and freed all at once.
///
/// Compiled code bumps `next` itself.
#[derive(Default)]
pub struct Arena {
    next: Cell<usize>,
    end: Cell<usize>,
    /// The size of every chunk but the one being filled.
    retired: Cell<usize>,
    chunks: RefCell<Vec<Chunk>>,
    /// Each with the number of chunks that there were when it came.
    foreign: RefCell<Vec<(usize, Arc<Dynamic>)>>,
}

/// Held as a raw pointer, because moving a `Box` would invalidate the pointers into it.
struct Chunk(NonNull<[MaybeUninit<u64>]>);

// SAFETY: a chunk is plain memory with one owner.
unsafe impl Send for Chunk {}

impl Chunk {
    fn new(bytes: usize) -> Self {
        Self(NonNull::from(Box::leak(Box::new_uninit_slice(bytes.div_ceil(8)))))
    }

    fn start(&self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    fn size(&self) -> usize {
        self.0.len() * 8
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `Box::leak` and is dropped once.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl Arena {
    pub fn new() -> Self {
        Self::default()
    }

    /// Uninitialised room for `bytes` bytes, aligned to 8.
    #[inline]
    pub(crate) fn alloc(&self, bytes: usize) -> *mut u8 {
        let bytes = bytes.next_multiple_of(8).max(8);
        if self.end.get() - self.next.get() < bytes {
            self.add_chunk(bytes);
        }
        let start = self.next.get();
        self.next.set(start + bytes);
        std::ptr::with_exposed_provenance_mut(start)
    }

    /// Lengthens the newest allocation in place, if `old_end` is its end and there is room.
    #[inline]
    pub(crate) fn extend(&self, old_end: usize, bytes: usize) -> bool {
        let new_next = (old_end + bytes).next_multiple_of(8);
        let fits = old_end.next_multiple_of(8) == self.next.get() && new_next <= self.end.get();
        if fits {
            self.next.set(new_next);
        }
        fits
    }

    /// Shortens the newest allocation.
    ///
    /// # Safety
    /// `new_end` must be within the newest allocation, and nothing past it may be used.
    #[inline]
    pub(crate) unsafe fn give_back(&self, new_end: usize) {
        self.next.set(new_end.next_multiple_of(8));
    }

    #[cold]
    fn add_chunk(&self, bytes: usize) {
        super::walk::advance(self.chunks.borrow().last().map_or(0, Chunk::size));
        let mut chunks = self.chunks.borrow_mut();
        let last = chunks.last().map_or(0, Chunk::size);
        self.retired.set(self.retired.get() + last);
        let chunk = Chunk::new((last * 4).clamp(FIRST_CHUNK, LARGEST_CHUNK).max(bytes));
        self.next.set(chunk.start());
        self.end.set(chunk.start() + chunk.size());
        chunks.push(chunk);
    }

    /// Keeps a Rhai value alive for as long as this arena's memory.
    pub(crate) fn keep(&self, value: Dynamic) -> *const Dynamic {
        // Stands in for the memory that the value holds, so that a loop which makes many gets collected.
        self.alloc(FOREIGN_BYTES);
        let kept = Arc::new(value);
        let pointer = Arc::as_ptr(&kept);
        self.foreign.borrow_mut().push((self.chunks.borrow().len(), kept));
        pointer
    }

    /// The memory held, used or not.
    pub fn bytes(&self) -> usize {
        self.retired.get() + self.chunks.borrow().last().map_or(0, Chunk::size)
    }

    /// The memory held in chunks that are full. Cheap enough to read for every record.
    #[inline]
    pub fn filled_bytes(&self) -> usize {
        self.retired.get()
    }

    // Where compiled code finds the fields that it uses.
    pub(crate) const NEXT_OFFSET: usize = std::mem::offset_of!(Self, next);
    pub(crate) const END_OFFSET: usize = std::mem::offset_of!(Self, end);
    pub(crate) const FILLED_OFFSET: usize = std::mem::offset_of!(Self, retired);

    /// Frees every value, and keeps the newest chunk for the next ones.
    pub fn reset(&mut self) {
        self.foreign.get_mut().clear();
        let chunks = self.chunks.get_mut();
        chunks.drain(..chunks.len().saturating_sub(1));
        self.retired.set(0);
        self.next.set(chunks.first().map_or(0, Chunk::start));
    }

    /// Frees the chunks that were started after `next` had the value `mark`.
    ///
    /// # Safety
    /// No value that was allocated since then may be used again.
    pub(crate) unsafe fn rewind(&self, mark: usize) {
        let mut chunks = self.chunks.borrow_mut();
        let holds_mark = |chunk: &Chunk| (chunk.start()..=chunk.start() + chunk.size()).contains(&mark);
        let kept = chunks.iter().rposition(holds_mark).map_or(0, |position| position + 1);
        chunks.truncate(kept);
        self.foreign.borrow_mut().retain(|(chunks, _)| *chunks <= kept);
        self.retired.set(chunks.iter().rev().skip(1).map(Chunk::size).sum());
        self.end.set(chunks.last().map_or(0, |chunk| chunk.start() + chunk.size()));
        self.next.set(self.end.get());
    }
}

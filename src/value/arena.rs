//! A bump allocator: where the text, arrays and maps of values live.

#![allow(unsafe_code, reason = "hands out raw memory")]

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr::{NonNull, with_exposed_provenance_mut};
use std::sync::Arc;

use super::chars::CharCache;
use super::gc::History;
use super::{Abandoned, Object, Rows, walk};

const WORD: usize = 8;
const FIRST_CHUNK: usize = 64;
const LARGEST_CHUNK: usize = 1 << 20;
/// A request of this size may have alarmed the memory guard, which is then heeded before the memory is touched.
const HUGE: usize = 16 << 20;

/// Memory that is handed out piece by piece, and freed all at once or by the garbage collector.
///
/// Compiled code bumps `next` itself.
#[derive(Default)]
pub struct Arena {
    pub(super) next: Cell<usize>,
    pub(super) end: Cell<usize>,
    /// What `next` lacks of [`Arena::level`].
    pub(super) bias: Cell<usize>,
    /// The size of all chunks, and that of all but the one being filled.
    held: Cell<usize>,
    filled: Cell<usize>,
    /// Oldest first; the last is being filled.
    pub(super) chunks: RefCell<Vec<Chunk>>,
    pub(super) extras: RefCell<Option<Box<Extras>>>,
    pub(super) chars: CharCache,
}

/// What an arena of plain records does without. Each list is oldest first.
#[derive(Default)]
pub(super) struct Extras {
    /// The address of each handle, which is to be dropped with its memory.
    pub objects: Vec<usize>,
    /// The address of each cell. Any closure may change one, so all are roots for the collector.
    pub cells: Vec<usize>,
    /// Memory of others that values point into, each with the level at which the first did.
    pub borrowed: Vec<(usize, Arc<Rows>)>,
    pub history: History,
}

/// Its first word is never handed out, so that an address is never both the end of one chunk and within another.
pub(super) struct Chunk {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a chunk is plain memory with one owner.
unsafe impl Send for Chunk {}

impl Chunk {
    /// `bytes` must be a multiple of a word.
    fn new(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.checked_add(WORD)?, WORD).ok()?;
        // SAFETY: the size is not zero.
        Some(Self { start: NonNull::new(unsafe { std::alloc::alloc(layout) })?, layout })
    }

    pub fn extent(&self) -> Range<usize> {
        let start = self.start.as_ptr().expose_provenance();
        start + WORD..start + self.layout.size()
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: this is what `new` allocated.
        unsafe { std::alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

impl Arena {
    // Where compiled code finds the fields that it uses.
    pub(crate) const NEXT_OFFSET: usize = std::mem::offset_of!(Self, next);
    pub(crate) const END_OFFSET: usize = std::mem::offset_of!(Self, end);
    pub(crate) const BIAS_OFFSET: usize = std::mem::offset_of!(Self, bias);

    pub fn new() -> Self {
        Self::default()
    }

    /// `bytes` uninitialised bytes, aligned to a word. It unwinds with [`Abandoned`] if the system refuses them.
    #[inline]
    pub(crate) fn alloc(&self, bytes: usize) -> *mut u8 {
        let bytes = bytes.clamp(WORD, isize::MAX as usize).next_multiple_of(WORD);
        if self.end.get() - self.next.get() < bytes {
            self.grow(bytes);
        }
        with_exposed_provenance_mut(self.next.replace(self.next.get() + bytes))
    }

    #[cold]
    fn grow(&self, bytes: usize) {
        walk::advance(self.held.get() - self.filled.get());
        let Some(chunk) = self.new_chunk(bytes) else { Abandoned::OutOfMemory(bytes).unwind() };
        if bytes >= HUGE {
            walk::stop_if_cancelled();
        }
        self.continue_in(chunk);
    }

    pub(super) fn new_chunk(&self, bytes: usize) -> Option<Chunk> {
        Chunk::new((self.held.get() * 3).clamp(FIRST_CHUNK, LARGEST_CHUNK - WORD).max(bytes))
    }

    /// Makes `chunk` the one being filled.
    pub(super) fn continue_in(&self, chunk: Chunk) {
        let (extent, level) = (chunk.extent(), self.level());
        self.filled.set(self.held.replace(self.held.get() + extent.len()));
        self.chunks.borrow_mut().push(chunk);
        self.next.set(extent.start);
        self.end.set(extent.end);
        self.set_level(level);
    }

    /// Takes over a chunk whose contents stay in use.
    pub(super) fn keep_chunk(&self, chunk: Chunk) {
        let size = chunk.extent().len();
        self.continue_in(chunk);
        self.next.set(self.next.get() + size);
    }

    /// Goes back to `address` within the first `kept` chunks, and gives the others.
    pub(super) fn rewind(&self, kept: usize, address: usize) -> Vec<Chunk> {
        let mut chunks = self.chunks.borrow_mut();
        let (later, last) = (chunks.split_off(kept), chunks.last().map_or(0..0, Chunk::extent));
        self.held.set(self.held.get() - later.iter().map(|chunk| chunk.extent().len()).sum::<usize>());
        self.filled.set(self.held.get() - last.len());
        self.next.set(if kept == 0 { 0 } else { address });
        self.end.set(last.end);
        later
    }

    /// Lengthens the newest allocation in place, if `old_end` is its end and there is room.
    #[inline]
    pub(super) fn extend(&self, old_end: usize, bytes: usize) -> bool {
        let new_next = (old_end + bytes).next_multiple_of(WORD);
        let fits = old_end.next_multiple_of(WORD) == self.next.get() && new_next <= self.end.get();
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
    pub(super) unsafe fn give_back(&self, new_end: usize) {
        self.next.set(new_end.next_multiple_of(WORD));
    }

    /// How many bytes are in use, garbage included. It is what decides when to collect.
    #[inline]
    pub fn level(&self) -> usize {
        self.next.get().wrapping_add(self.bias.get())
    }

    pub(super) fn set_level(&self, level: usize) {
        self.bias.set(level.wrapping_sub(self.next.get()));
    }

    /// Counts memory that handles hold elsewhere, so that the next collection comes sooner.
    pub fn add_pressure(&self, bytes: usize) {
        self.set_level(self.level() + bytes);
    }

    pub(super) fn with_extras<T>(&self, work: impl FnOnce(&mut Extras) -> T) -> T {
        work(self.extras.borrow_mut().get_or_insert_default())
    }

    pub(super) fn keep_alive(&self, rows: &Arc<Rows>) {
        self.with_extras(|extras| {
            if !extras.borrowed.iter().rev().any(|(_, known)| Arc::ptr_eq(known, rows)) {
                extras.borrowed.push((self.level(), rows.clone()));
            }
        });
    }

    /// Takes over all that `other` holds, which is taken to be in use.
    pub(super) fn absorb(&self, other: Self) {
        let level = self.level();
        other.chunks.take().into_iter().for_each(|chunk| self.keep_chunk(chunk));
        let theirs = other.extras.take().unwrap_or_default();
        theirs.borrowed.iter().for_each(|(_, rows)| self.keep_alive(rows));
        self.with_extras(|extras| {
            extras.objects.extend(theirs.objects);
            extras.history.note(level, self.level() - level);
        });
    }

    /// The addresses of the chunks.
    ///
    /// # Safety
    /// Nothing may allocate here while the result is in use.
    pub(super) unsafe fn extents(&self) -> impl Iterator<Item = Range<usize>> {
        // SAFETY: as promised by the caller. No guard is taken, so several threads may do this at once.
        unsafe { &*self.chunks.as_ptr() }.iter().map(Chunk::extent)
    }

    /// The memory held, used or not.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.held.get()
    }

    /// The memory held in chunks that are full.
    #[inline]
    pub fn filled_bytes(&self) -> usize {
        self.filled.get()
    }

    fn drop_extras(&mut self) {
        for address in self.extras.get_mut().take().map(|extras| extras.objects).unwrap_or_default() {
            // SAFETY: the list has each handle once, and no value outlives a mutable borrow of its arena.
            drop(unsafe { take_object(address) });
        }
    }

    /// Frees every value, and keeps the newest chunk for the next ones.
    pub fn reset(&mut self) {
        self.drop_extras();
        self.chars.clear();
        let chunks = self.chunks.get_mut();
        chunks.drain(..chunks.len().saturating_sub(1));
        let kept = chunks.first().map_or(0..0, Chunk::extent);
        self.held.set(kept.len());
        self.filled.set(0);
        self.next.set(kept.start);
        self.set_level(0);
    }
}

/// # Safety
/// `address` must be that of a handle in an arena, which is then never read again.
pub(super) unsafe fn take_object(address: usize) -> Arc<dyn Object> {
    // SAFETY: as promised by the caller.
    unsafe { with_exposed_provenance_mut::<Arc<dyn Object>>(address).read() }
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.drop_extras();
    }
}

//! The garbage collector: mark and compact, over the part of an arena that is newer than some point.
//!
//! A loop or a call notes a [`Region`] as it starts. All that it has made and still needs is then reachable from the
//! variables that it can change, so the temporaries of its callers need not be known: they are older, and never move.
//!
//! Marking sets a bit for each live word. A word's new address follows from the number of bits before it, so objects
//! need no headers, and a value may be a part of another. A chunk that is mostly live stays where it is.

#![allow(unsafe_code, reason = "moves values and rewrites the pointers to them")]

use std::mem::offset_of;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use hashbrown::HashSet;

use super::arena::{Chunk, Extras, take_object};
use super::counts::{CAPACITY_OFFSET, FLAGS, HEADER_BYTES};
use super::{Arena, IntRange, Object, SHAPE_OFFSET, Shape, Tag, Value};

const WORD: usize = 8;
const VALUE: usize = size_of::<Value>();
/// A container with more items than this is remembered once visited, which is quicker than testing all its bits.
const LONG: usize = 64;

/// All that an arena has been given since some point.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Region {
    pub address: usize,
    pub level: usize,
}

/// What earlier collections cost, so that the next one can wait until there is as much to gain.
#[derive(Default)]
pub(super) struct History {
    /// Levels from which so many bytes were found alive. The levels rise and the sizes fall.
    survivors: Vec<(usize, usize)>,
    /// The bytes of older values that the last collection had to look through.
    scanned: usize,
}

impl History {
    pub fn note(&mut self, level: usize, bytes: usize) {
        while self.survivors.pop_if(|(from, size)| *from >= level || *size <= bytes).is_some() {}
        self.survivors.push((level, bytes));
    }

    /// How large a region that starts at `level` should be before it is collected.
    fn due_size(&self, level: usize) -> usize {
        let largest = self.survivors.get(self.survivors.partition_point(|(from, _)| *from < level));
        2 * largest.map_or(0, |(_, bytes)| *bytes) + self.scanned
    }
}

/// A bit for each word of a block. It takes no memory until one is set.
#[derive(Default)]
struct Bits(Vec<u64>);

impl Bits {
    /// Sets the bits of `words`, which must not be empty, and says whether any was clear.
    #[inline]
    fn set(&mut self, words: Range<usize>) -> bool {
        let (first, last) = (words.start / 64, (words.end - 1) / 64);
        let (head, tail) = (u64::MAX << (words.start % 64), u64::MAX >> (63 - (words.end - 1) % 64));
        if first == last {
            let before = self.0[first];
            self.0[first] |= head & tail;
            return self.0[first] != before;
        }
        let mut was_clear = 0;
        for (at, group) in (first..).zip(&mut self.0[first..=last]) {
            let mask = (if at == first { head } else { u64::MAX }) & (if at == last { tail } else { u64::MAX });
            was_clear |= !*group & mask;
            *group |= mask;
        }
        was_clear != 0
    }

    fn get(&self, word: usize) -> bool {
        self.0.get(word / 64).is_some_and(|group| group >> (word % 64) & 1 != 0)
    }

    /// The runs of set bits. One that crosses a multiple of 64 comes in pieces.
    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().enumerate().flat_map(|(at, &group)| {
            let mut rest = group;
            std::iter::from_fn(move || {
                let start = Some(rest.trailing_zeros()).filter(|start| *start < 64)?;
                let end = start + (rest >> start).trailing_ones();
                rest &= u64::MAX.unbounded_shl(end);
                Some(at * 64 + start as usize..at * 64 + end as usize)
            })
        })
    }
}

/// The part of one chunk that is being collected.
#[derive(Default)]
struct Block {
    extent: Range<usize>,
    /// Its place among the region's chunks, oldest first.
    age: usize,
    live: Bits,
    /// The words that point into some block.
    pointers: Bits,
    /// For each 64 words, how many live ones come before. Empty if the block stays where it is.
    ranks: Vec<usize>,
    destination: usize,
}

impl Block {
    #[inline]
    fn word(&self, address: usize) -> usize {
        (address - self.extent.start) / WORD
    }

    fn live_bytes(&self) -> usize {
        self.live.0.iter().map(|group| group.count_ones() as usize * WORD).sum()
    }

    fn move_to(&mut self, destination: usize) {
        let rank =
            |before: &mut usize, group: &u64| Some(std::mem::replace(before, *before + group.count_ones() as usize));
        (self.ranks, self.destination) = (self.live.0.iter().scan(0, rank).collect(), destination);
    }
}

/// Blocks in the order of their addresses.
struct Blocks {
    all: Vec<Block>,
    /// The two that were found last, which are usually wanted again: one for a pointer, and one for its target.
    recent: [usize; 2],
}

impl Blocks {
    /// The block that holds the byte at `address`.
    #[inline]
    fn find(&mut self, address: usize) -> Option<&mut Block> {
        if !self.all.get(self.recent[0])?.extent.contains(&address) {
            if !self.all[self.recent[1]].extent.contains(&address) {
                let after = self.all.partition_point(|block| block.extent.start <= address);
                self.recent[1] = after.checked_sub(1).filter(|at| address < self.all[*at].extent.end)?;
            }
            self.recent.reverse();
        }
        Some(&mut self.all[self.recent[0]])
    }

    /// Where a pointer into a block, or just past one, is to point.
    #[inline]
    fn forward(&mut self, address: usize) -> usize {
        let inside = if self.find(address).is_some() { address } else { address - 1 };
        let Some(block) = self.find(inside).filter(|block| !block.ranks.is_empty()) else { return address };
        let word = block.word(address);
        let before = (block.live.0[word / 64] & !(u64::MAX << (word % 64))).count_ones() as usize;
        block.destination + (block.ranks[word / 64] + before) * WORD + address % WORD
    }

    /// Keeps the entries of a list of addresses that are live, as they will be. It gives the others.
    fn sweep(&mut self, list: &mut Vec<usize>, young: usize) -> Vec<usize> {
        let is_live = |address: &usize| self.find(*address).is_some_and(|block| block.live.get(block.word(*address)));
        let (live, dead): (Vec<_>, _) = list.drain(young..).partition(is_live);
        list.extend(live.into_iter().map(|address| self.forward(address)));
        dead
    }

    /// Where the entries that lie in blocks start, in a list of addresses that is oldest first.
    fn first_young(&mut self, list: &[usize]) -> usize {
        list.partition_point(|address| self.find(*address).is_none())
    }
}

struct Marker {
    blocks: Blocks,
    /// Rows of values that are still to be visited: an address and a count.
    pending: Vec<(usize, usize)>,
    visited: HashSet<(usize, usize)>,
    /// Each pointer into a block from outside them: where it is, and what it holds.
    entrances: Vec<(usize, usize)>,
    /// The memory that the region borrowed, in the order of addresses, each with its place in the arena's list.
    borrowed: Vec<(Range<usize>, usize)>,
    borrowed_in_use: HashSet<usize>,
    scanned: usize,
}

/// # Safety
/// `address` must be that of a word in use, which nothing else refers to meanwhile.
#[inline]
unsafe fn word_at<'w>(address: usize) -> &'w mut usize {
    // SAFETY: as promised by the caller.
    unsafe { &mut *with_exposed_provenance_mut(address) }
}

impl Marker {
    /// Marks the bytes that the word at `pointer` leads to, if they are in a block, and says whether any is newly live.
    #[inline]
    fn mark(&mut self, pointer: usize, target: usize, bytes: Range<usize>) -> Option<bool> {
        let Some(block) = self.blocks.find(bytes.start) else {
            let after = self.borrowed.partition_point(|(extent, _)| extent.start <= bytes.start);
            let lender = self.borrowed[..after].last().filter(|(extent, _)| bytes.start < extent.end);
            self.borrowed_in_use.extend(lender.map(|(_, position)| *position));
            return None;
        };
        if block.live.0.is_empty() {
            let groups = block.extent.len() / WORD / 64 + 1;
            (block.live, block.pointers) = (Bits(vec![0; groups]), Bits(vec![0; groups]));
        }
        let is_long_and_known = bytes.len() > LONG * VALUE && !self.visited.insert((bytes.start, bytes.len()));
        let is_new = !is_long_and_known && block.live.set(block.word(bytes.start)..block.word(bytes.end - 1) + 1);
        match self.blocks.find(pointer) {
            Some(block) => _ = block.pointers.set(block.word(pointer)..block.word(pointer) + 1),
            None => self.entrances.push((pointer, target)),
        }
        Some(is_new)
    }

    /// # Safety
    /// `slot` must be the address of a value in use, which only the collector refers to meanwhile.
    #[inline]
    unsafe fn visit(&mut self, slot: usize) {
        // SAFETY: as promised by the caller.
        let value = unsafe { *with_exposed_provenance_mut::<Value>(slot) };
        let (tag, len, start) = (value.tag(), value.raw_len(), value.words().1 as usize);
        let size = if tag.is_container() { VALUE } else { 1 };
        let bytes = match tag {
            _ if tag.is_scalar() => return,
            _ if value.words().0 & FLAGS != 0 => {
                // SAFETY: a value with a flag has a header.
                start - HEADER_BYTES..start + unsafe { *value.header(CAPACITY_OFFSET) } * size
            }
            Tag::Map | Tag::Dict => start - SHAPE_OFFSET..start + len * size,
            Tag::Range => start..start + size_of::<IntRange>(),
            Tag::Foreign => start..start + size_of::<Arc<dyn Object>>(),
            // Its address is never read, and need only be aligned.
            _ if len == 0 => return,
            _ => start..start + len * size,
        };
        let must_descend = match self.mark(slot + WORD, start, bytes) {
            Some(is_new) => is_new,
            // An older value points to newer ones only if it was changed since. Older cells are roots anyway.
            None if tag == Tag::Cell => false,
            None => {
                value.holders().is_some_and(|holders| holders <= 1 || self.visited.insert((start, 0))) && {
                    self.scanned += len * size;
                    true
                }
            }
        };
        if must_descend && tag.is_container() {
            self.pending.push((start, len));
            if let Some(fields) = value.as_fields().filter(|fields| fields.as_row().is_none()) {
                self.visit_shape(start - SHAPE_OFFSET, fields.shape);
            }
        }
    }

    fn visit_shape(&mut self, pointer: usize, shape: &Shape) {
        let address = std::ptr::from_ref(shape).expose_provenance();
        let must_descend =
            self.mark(pointer, address, address..address + size_of::<Shape>()).unwrap_or(shape.capacity > 0);
        let (keys, index) = (shape.keys.expose_provenance(), shape.index.expose_provenance());
        if must_descend && shape.index_len > 0 {
            self.mark(address + offset_of!(Shape, index), index, index..index + shape.index_len * size_of::<u32>());
        }
        if must_descend && shape.len.max(shape.capacity) > 0 {
            self.mark(address + offset_of!(Shape, keys), keys, keys..keys + shape.len.max(shape.capacity) * VALUE);
            self.pending.push((keys, shape.len));
        }
    }

    /// # Safety
    /// As for [`Marker::visit`], for each root.
    unsafe fn trace(&mut self, roots: impl Iterator<Item = usize>) {
        for root in roots {
            self.scanned += VALUE;
            self.pending.push((root, 1));
            while let Some((start, len)) = self.pending.pop() {
                // A long row is taken a little at a time, which keeps the list short.
                if len > LONG {
                    self.pending.push((start + LONG * VALUE, len - LONG));
                }
                // SAFETY: these are roots, or the items of a container that is in use.
                (0..len.min(LONG)).for_each(|i| unsafe { self.visit(start + i * VALUE) });
            }
        }
    }
}

impl Arena {
    #[inline]
    pub(crate) fn region(&self) -> Region {
        Region { address: self.next.get(), level: self.level() }
    }

    /// The level from which collecting `region` is worth its cost, if `slack` bytes of garbage are always allowed.
    pub(crate) fn due_level(&self, region: Region, slack: usize) -> usize {
        region.level + slack + self.extras.borrow().as_ref().map_or(0, |extras| extras.history.due_size(region.level))
    }

    /// Collects `region` if it is due, and gives the level at which it next will be.
    ///
    /// # Safety
    /// As for [`Arena::collect_garbage`].
    pub(crate) unsafe fn collect_if_due<'a>(
        &'a self,
        region: Region,
        slack: usize,
        roots: impl Iterator<Item = *mut Value<'a>>,
    ) -> usize {
        if self.level() > self.due_level(region, slack) {
            // SAFETY: as promised by the caller.
            unsafe { self.collect_garbage(region, roots) };
        }
        self.due_level(region, slack)
    }

    /// Frees what neither the roots nor older cells reach in `region`. What is left may move.
    ///
    /// # Safety
    /// The region must have been noted on this arena, and no region that starts before it may have been collected
    /// since. Roots must be the addresses of values outside it. No value that points into the region may be used
    /// again, unless it is read anew through a root or a cell. An older container that was changed since the region
    /// began must be reachable too, if it is ever to be used again.
    pub(crate) unsafe fn collect_garbage<'a>(&'a self, region: Region, roots: impl Iterator<Item = *mut Value<'a>>) {
        self.chars.clear();
        let holds_start = |chunk: &Chunk| (chunk.extent().start..=chunk.extent().end).contains(&region.address);
        let kept = self.chunks.borrow().iter().rposition(holds_start).map_or(0, |position| position + 1);
        let (top, chunks) = (self.next.get(), self.rewind(kept, region.address));
        let mut extras = self.extras.take().unwrap_or_default();
        let mut marker = self.marker(region, &chunks, top, &extras);
        let (old_cells, old_objects) =
            (marker.blocks.first_young(&extras.cells), marker.blocks.first_young(&extras.objects));
        let roots = roots.map(|root| root.expose_provenance()).chain(extras.cells[..old_cells].iter().copied());
        // SAFETY: as promised by the caller. Older cells have been roots all along, so their values are in use.
        unsafe { marker.trace(roots) };

        let Marker { mut blocks, entrances, borrowed_in_use, scanned, .. } = marker;
        let (emptied, survivors) = self.choose_destinations(&mut blocks, chunks);
        blocks.sweep(&mut extras.cells, old_cells);
        let dead = blocks.sweep(&mut extras.objects, old_objects);
        // SAFETY: nothing reaches them, and they have left the list.
        let dead: Vec<_> = dead.into_iter().map(|address| unsafe { take_object(address) }).collect();
        // SAFETY: marking has found every pointer into the blocks.
        unsafe { compact(blocks, &entrances, emptied) };

        #[cfg(any(test, fuzzing))]
        // SAFETY: the rest of the chunk is free. A pointer that was missed now leads to nonsense.
        unsafe {
            with_exposed_provenance_mut::<u8>(self.next.get()).write_bytes(0xab, self.end.get() - self.next.get())
        };

        let mut positions = 0..;
        extras.borrowed.retain_mut(|(level, _)| {
            let is_kept = positions.next().is_some_and(|at| *level < region.level || borrowed_in_use.contains(&at));
            *level = region.level.min(*level);
            is_kept
        });
        extras.history.note(region.level, survivors);
        extras.history.scanned = scanned;
        self.set_level(region.level + survivors);
        self.extras.replace(Some(extras));
        drop(dead);
    }

    /// `top` is where the last of the region's chunks ended, now that the arena is rewound to its start.
    fn marker(&self, region: Region, chunks: &[Chunk], top: usize, extras: &Extras) -> Marker {
        let extents = std::iter::once(self.next.get()..self.end.get()).chain(chunks.iter().map(Chunk::extent));
        let block = |(age, extent): (usize, Range<usize>)| {
            let extent = if age == chunks.len() { extent.start..top } else { extent };
            Block { extent, age, ..Block::default() }
        };
        let mut all: Vec<_> = extents.enumerate().map(block).filter(|block| !block.extent.is_empty()).collect();
        all.sort_unstable_by_key(|block| block.extent.start);
        let lenders = extras.borrowed.iter().enumerate().filter(|(_, (level, _))| *level >= region.level);
        let mut borrowed: Vec<_> =
            lenders.flat_map(|(at, (_, rows))| rows.extents().map(move |extent| (extent, at))).collect();
        borrowed.sort_unstable_by_key(|(extent, _)| extent.start);
        let (pending, visited, entrances, borrowed_in_use) = Default::default();
        Marker {
            blocks: Blocks { all, recent: [0; 2] },
            pending,
            visited,
            entrances,
            borrowed,
            borrowed_in_use,
            scanned: 0,
        }
    }

    /// Says where each block's live words go. It gives the chunks that they leave, by age, and the bytes that live.
    fn choose_destinations(&self, blocks: &mut Blocks, chunks: Vec<Chunk>) -> (Vec<Option<Chunk>>, usize) {
        let mut chunks: Vec<_> = std::iter::once(None).chain(chunks.into_iter().map(Some)).collect();
        let mut live: Vec<_> = blocks.all.iter_mut().map(|block| (block.live_bytes(), block)).collect();
        live.retain(|(bytes, _)| *bytes > 0);
        let is_dense = |bytes: usize, block: &Block| block.age > 0 && bytes >= block.extent.len() / 4 * 3;
        // The block in the chunk that was being filled slides down in place, so it must come first.
        live.sort_by_key(|(bytes, block)| (block.age > 0, !is_dense(*bytes, block), block.age));
        for (bytes, block) in &mut live {
            let fits = self.end.get() - self.next.get() >= *bytes;
            if is_dense(*bytes, block) || !(fits || self.new_chunk(*bytes).map(|new| self.continue_in(new)).is_some()) {
                chunks[block.age].take().into_iter().for_each(|chunk| self.keep_chunk(chunk));
            } else {
                block.move_to(self.next.replace(self.next.get() + *bytes));
            }
        }
        (chunks, live.iter().map(|(bytes, _)| bytes).sum())
    }
}

/// Rewrites the pointers, moves the live words, and frees each chunk as soon as it is empty.
///
/// # Safety
/// The blocks' bits and `entrances` must name every pointer into the blocks, and the destinations must be free.
unsafe fn compact(mut blocks: Blocks, entrances: &[(usize, usize)], mut chunks: Vec<Option<Chunk>>) {
    if blocks.all.iter().all(|block| block.ranks.is_empty()) {
        return;
    }
    for &(pointer, target) in entrances {
        // SAFETY: as promised by the caller. One that is listed twice gets the same address twice.
        *unsafe { word_at(pointer) } = blocks.forward(target);
    }
    for at in 0..blocks.all.len() {
        let (start, pointers) = (blocks.all[at].extent.start, std::mem::take(&mut blocks.all[at].pointers));
        for word in pointers.runs().flatten() {
            // SAFETY: as promised by the caller.
            let pointer = unsafe { word_at(start + word * WORD) };
            *pointer = blocks.forward(*pointer);
        }
    }
    blocks.all.sort_unstable_by_key(|block| block.age);
    for block in blocks.all.iter().filter(|block| !block.ranks.is_empty()) {
        let mut to = with_exposed_provenance_mut::<u64>(block.destination);
        for run in block.live.runs() {
            // SAFETY: there is space for the block's live words. Where it overlaps them, it starts no later.
            unsafe {
                to.copy_from(with_exposed_provenance_mut::<u64>(block.extent.start).add(run.start), run.len());
                to = to.add(run.len());
            }
        }
        chunks[block.age] = None;
    }
}

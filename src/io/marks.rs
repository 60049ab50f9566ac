//! Finding line breaks, separators and quotes when they are only a few bytes apart.
//!
//! A call to `memchr` for each costs more than the search, in set-up and in mispredicted branches. So we list all
//! the marks of a stretch at once, with loops that the compiler turns into vector code.

const BLOCK: usize = 64;
const STRETCH: usize = 2048;

/// The positions of all the bytes that are one of `wanted`.
pub(super) struct Marks<'a, const N: usize> {
    bytes: &'a [u8],
    wanted: [u8; N],
    /// Where the listed stretch starts, and where the next one does.
    start: usize,
    end: usize,
    /// Offsets into the stretch, with room for the surplus that `list` writes.
    found: Box<[u16; STRETCH * 2]>,
    unread: std::ops::Range<usize>,
}

impl<'a, const N: usize> Marks<'a, N> {
    pub fn new(bytes: &'a [u8], wanted: [u8; N]) -> Self {
        Self { bytes, wanted, start: 0, end: 0, found: Box::new([0; _]), unread: 0..0 }
    }

    /// Lists stretches until one has a mark.
    #[inline(never)]
    fn refill(&mut self) -> Option<()> {
        while self.unread.is_empty() {
            (self.start, self.end) = (self.end, self.bytes.len().min(self.end + STRETCH));
            if self.start == self.end {
                return None;
            }
            let (blocks, rest) = self.bytes[self.start..self.end].as_chunks::<BLOCK>();
            let mut count = 0;
            for (number, block) in blocks.iter().enumerate() {
                count = self.list(mask(block, self.wanted), number * BLOCK, count);
            }
            if !rest.is_empty() {
                // No mark is a byte beyond ASCII.
                let mut padded = [0xff; BLOCK];
                padded[..rest.len()].copy_from_slice(rest);
                count = self.list(mask(&padded, self.wanted), blocks.len() * BLOCK, count);
            }
            self.unread = 0..count;
        }
        Some(())
    }

    /// Lists a block's marks after the first `count`, and gives the new count.
    #[inline(always)]
    fn list(&mut self, mut mask: u64, offset: usize, count: usize) -> usize {
        let mut at = count;
        let count = count + mask.count_ones() as usize;
        // Writing a fixed number, used or not, makes the loop predictable. More kinds of mark come more densely.
        loop {
            for slot in &mut self.found[at % STRETCH..][..N * N] {
                *slot = (offset + mask.trailing_zeros() as usize) as u16;
                mask &= mask.wrapping_sub(1);
            }
            at += N * N;
            if mask == 0 {
                return count;
            }
        }
    }
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.unread.is_empty() {
            self.refill()?;
        }
        self.unread.start += 1;
        Some(self.start + usize::from(self.found[(self.unread.start - 1) % STRETCH]))
    }
}

/// A bit for each byte of the block that is wanted.
#[inline(always)]
fn mask<const N: usize>(block: &[u8; BLOCK], wanted: [u8; N]) -> u64 {
    let mut flags = [0; BLOCK];
    for (flag, byte) in flags.iter_mut().zip(block) {
        *flag = wanted.iter().fold(0, |flag, wanted| flag | u8::from(byte == wanted));
    }
    // The product gathers the low bits of eight bytes in its top byte.
    let gather = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().enumerate().fold(0, |mask, (word, flags)| mask | gather(flags) << (word * 8))
}

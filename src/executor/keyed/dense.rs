//! The numbers of int keys that lie evenly in one range, as ids mostly do, at four bytes each and with no search.

use super::signature::Signature;

/// The number of no key.
pub const NONE: u32 = u32::MAX;
/// Ints get an array if it has no more than this many places for each. It is then no larger than a hash table.
const MAX_SPREAD: u64 = 16;

/// Has a place for `first`, `first + step` and so on. A reducer's keys are as far apart as there are reducers.
#[derive(Default)]
pub struct Dense {
    first: i64,
    step: u64,
    /// The inverse, modulo 2^64, of the odd part of `step`, and the number of twos in `step`.
    inverse: u64,
    twos: u32,
    ids: Vec<u32>,
}

impl Dense {
    /// An empty array for `ints` and more like them, if they lie close enough together.
    pub fn covering(ints: impl Iterator<Item = i64> + Clone) -> Option<Self> {
        let bounds = |(count, min, max): (u64, i64, i64), x: i64| (count + 1, x.min(min), x.max(max));
        let (count, first, last) = ints.clone().fold((0, i64::MAX, i64::MIN), bounds);
        let mut step = 0;
        for distance in ints.map(|x| x.abs_diff(first)) {
            step = num_integer::gcd(step, distance.checked_rem(step).unwrap_or(distance));
            if step == 1 {
                break;
            }
        }
        let (step, twos) = (step.max(1), step.max(1).trailing_zeros());
        let span = last.abs_diff(first) / step;
        // Keys often rise, so there is room for as many again as will have come by the next review.
        let room = span.saturating_add(span.min(count * MAX_SPREAD / 4)).saturating_add(1);
        // Past that, the last places would stand for the same ints as the first.
        let is_within_ints = room.checked_mul(step).is_some();
        (count > 0 && room <= count * MAX_SPREAD && is_within_ints).then(|| Self {
            first,
            step,
            inverse: inverse(step >> twos),
            twos,
            ids: vec![NONE; room as usize],
        })
    }

    #[inline(always)]
    pub fn place(&mut self, signature: Signature) -> Option<&mut u32> {
        // This divides a multiple of `step` exactly, and takes any other distance past 2^64 / `step`.
        let distance = signature.as_int()?.wrapping_sub(self.first) as u64;
        self.ids.get_mut(usize::try_from(distance.wrapping_mul(self.inverse).rotate_right(self.twos)).ok()?)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.ids.as_slice())
    }

    /// Each key that has a number, with that number.
    pub fn into_listed(self) -> impl Iterator<Item = (i64, u32)> {
        let listed = (0..).zip(self.ids).filter(|(_, id)| *id != NONE);
        listed.map(move |(at, id): (u64, _)| (self.first.wrapping_add_unsigned(at * self.step), id))
    }
}

/// Newton's method, which doubles the number of right bits each round. An odd number starts with three.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(guess))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ints_in_step_have_places_and_each_its_own() {
        for (first, step) in [(0, 1), (7, 45), (-1000, 48), (i64::MAX - 400, 4), (i64::MIN, 1 << 56), (3, 999_999_937)]
        {
            let keys: Vec<i64> = (0..100).map(|i| first + i * step).collect();
            let mut dense = Dense::covering(keys.iter().rev().copied()).unwrap();
            for (id, key) in (0..).zip(&keys) {
                *dense.place(Signature::int(*key)).unwrap() = id;
                assert!((1..step.min(100)).all(|off| dense.place(Signature::int(key + off)).is_none()));
            }
            assert!(dense.place(Signature::int(first.wrapping_sub(step))).is_none());
            assert!(dense.into_listed().eq(keys.into_iter().zip(0..)));
        }
        assert!(Dense::covering([0, 1, 1000].into_iter()).is_none());
        assert!(Dense::covering([i64::MIN, i64::MAX].into_iter()).is_none());
    }
}

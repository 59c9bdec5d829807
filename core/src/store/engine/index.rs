//! From a key's hash to its slot, in one cache line that can be fetched ahead of time.
//!
//! A library table cannot be prefetched, and holds its old and new arrays at once as it grows.

use fearless_simd::{Level, dispatch, prelude::*, u8x16};

use super::chunk::Slot;
use crate::machine::{prefetch, set_bits};

const WIDTH: usize = 12;
const MAX_LOAD: usize = 9;
const VACANT: u8 = 0;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// A tag for each slot, and then [`Bucket::passed`], so that they load as one vector.
    head: [u8; 16],
    slots: [Slot; WIDTH],
}

impl Bucket {
    /// The positions whose tag is `tag`.
    #[inline(always)]
    fn matching(&self, tag: u8) -> impl Iterator<Item = usize> + use<> {
        let equal = dispatch!(Level::baseline(), simd => {
            u8x16::from_slice(simd, &self.head).simd_eq(tag).to_bitmask()
        });
        set_bits(equal & ((1 << WIDTH) - 1))
    }

    /// How many entries found this bucket full and went on to a later one.
    #[inline(always)]
    fn passed(&self) -> u32 {
        let [.., a, b, c, d] = self.head;
        u32::from_le_bytes([a, b, c, d])
    }

    #[inline(always)]
    fn set_passed(&mut self, count: u32) {
        self.head[WIDTH..].copy_from_slice(&count.to_le_bytes());
    }
}

#[derive(Clone, Debug)]
pub(super) struct HashIndex {
    buckets: Vec<Bucket>,
    shift: u32,
    len: usize,
}

impl HashIndex {
    pub(super) fn new() -> Self {
        Self { buckets: vec![Bucket::default(); 2], shift: 63, len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The first bucket and the tag. Hashes are mixed again, as a key sample fixes some of their bits.
    #[inline(always)]
    fn home(&self, hash: u64) -> (usize, u8) {
        let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed >> self.shift) as usize, ((mixed >> (self.shift - 8)) as u8).max(1))
    }

    #[inline(always)]
    fn after(&self, bucket: usize) -> usize {
        (bucket + 1) & (self.buckets.len() - 1)
    }

    #[inline]
    pub(super) fn prefetch(&self, hash: u64) {
        prefetch(&self.buckets[self.home(hash).0]);
    }

    /// The slot that a lookup would try first.
    #[inline]
    pub(super) fn likely(&self, hash: u64) -> Option<Slot> {
        let (at, tag) = self.home(hash);
        let bucket = &self.buckets[at];
        bucket.matching(tag).next().map(|position| bucket.slots[position])
    }

    #[inline(always)]
    pub(super) fn find(&self, hash: u64, is_it: impl Fn(Slot) -> bool) -> Option<Slot> {
        let (mut at, tag) = self.home(hash);
        for _ in 0..self.buckets.len() {
            let bucket = &self.buckets[at];
            for position in bucket.matching(tag) {
                if is_it(bucket.slots[position]) {
                    return Some(bucket.slots[position]);
                }
            }
            if bucket.passed() == 0 {
                break;
            }
            at = self.after(at);
        }
        None
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, hash: u64, slot: Slot) {
        let (mut at, tag) = self.home(hash);
        self.len += 1;
        loop {
            let bucket = &mut self.buckets[at];
            if let Some(position) = bucket.matching(VACANT).next() {
                (bucket.head[position], bucket.slots[position]) = (tag, slot);
                return;
            }
            bucket.set_passed(bucket.passed() + 1);
            at = self.after(at);
        }
    }

    /// Removes an entry that is present.
    #[inline(always)]
    pub(super) fn remove(&mut self, hash: u64, slot: Slot) {
        let (mut at, tag) = self.home(hash);
        self.len -= 1;
        loop {
            let bucket = &mut self.buckets[at];
            if let Some(position) = bucket.matching(tag).find(|&at| bucket.slots[at] == slot) {
                bucket.head[position] = VACANT;
                return;
            }
            bucket.set_passed(bucket.passed() - 1);
            at = self.after(at);
        }
    }

    #[inline]
    pub(super) fn is_crowded(&self) -> bool {
        self.len > self.buckets.len() * MAX_LOAD
    }

    /// Doubles the table and fills it from `entries`, having freed the old one first.
    #[cold]
    pub(super) fn rebuild(&mut self, entries: impl Iterator<Item = (u64, Slot)>) {
        const BATCH: usize = 32;
        let doubled = std::mem::take(&mut self.buckets).len() * 2;
        *self = Self { buckets: vec![Bucket::default(); doubled], shift: self.shift - 1, len: 0 };
        let mut waiting = std::collections::VecDeque::with_capacity(BATCH);
        for entry in entries {
            self.prefetch(entry.0);
            waiting.push_back(entry);
            if waiting.len() == BATCH
                && let Some((hash, slot)) = waiting.pop_front()
            {
                self.insert(hash, slot);
            }
        }
        waiting.into_iter().for_each(|(hash, slot)| self.insert(hash, slot));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn matching_tags_equals_a_scan(head: [u8; 16], pick in 0..16usize, flip in 0..2u8) {
            let (bucket, tag) = (Bucket { head, ..Bucket::default() }, head[pick] ^ flip);
            let expected: Vec<usize> = (0..WIDTH).filter(|&at| head[at] == tag).collect();
            assert_eq!(bucket.matching(tag).collect::<Vec<_>>(), expected);
        }
    }
}

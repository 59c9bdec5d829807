//! Sixteen keys side by side, one in each vector lane.

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u32x16};

use super::Function;
use super::input::{Input, Word};
use crate::keys::Keys;

/// How many keys are hashed at once. Narrower hardware runs several vectors, which hides latency.
pub(crate) const LANES: usize = 16;
/// The bytes read from each key at a time.
pub(super) const BLOCK: usize = 64;

/// Sliding over this gives a mask for any number of leading bytes.
const KEEP: [u8; 2 * BLOCK] = {
    let mut mask = [0; 2 * BLOCK];
    mask.split_at_mut(BLOCK).0.copy_from_slice(&[0xFF; BLOCK]);
    mask
};

impl<S: Simd> Word for u32x16<S> {
    #[inline(always)]
    fn signed_shr(self, bits: u32) -> Self {
        (self.cast_signed() >> bits).cast_unsigned()
    }
}

pub(super) struct Lanes<'a, S: Simd> {
    simd: S,
    keys: Keys<'a>,
    lengths: u32x16<S>,
    /// The words of the block read last.
    pub(super) words: [u32x16<S>; BLOCK / 4],
}

impl<'a, S: Simd> Lanes<'a, S> {
    #[inline(always)]
    pub(super) fn new(simd: S, keys: Keys<'a>) -> Self {
        let zero = u32x16::splat(simd, 0);
        Self { simd, keys, lengths: zero, words: [zero; BLOCK / 4] }
    }

    /// Moves on to at most [`LANES`] other keys.
    #[inline(always)]
    pub(super) fn take(&mut self, keys: Keys<'a>) {
        let mut lengths = [0; LANES];
        lengths.iter_mut().zip(keys.spans).for_each(|(length, span)| *length = span.len);
        self.keys = keys;
        self.lengths = u32x16::from_slice(self.simd, &lengths);
    }

    /// Reads block `index` of every key into `words`, with zeros past each key's end.
    #[inline(never)]
    pub(super) fn read_block(&mut self, index: usize) {
        let Self { simd, keys, .. } = *self;
        simd.vectorize(
            #[inline(always)]
            || {
                let mut rows = [u32x16::splat(simd, 0); LANES];
                for (row, span) in rows.iter_mut().zip(keys.spans) {
                    let skipped = (index * BLOCK).min(span.len as usize);
                    let wanted = (span.len as usize - skipped).min(BLOCK);
                    let rest = &keys.data[span.start as usize + skipped..];
                    let bytes = match rest.first_chunk::<BLOCK>() {
                        Some(block) => u8x64::from_slice(simd, block),
                        None => u8x64::from_slice(simd, &padded(rest)),
                    };
                    let mask = u8x64::from_slice(simd, &KEEP[BLOCK - wanted..][..BLOCK]);
                    *row = (bytes & mask).bitcast();
                }
                self.words = shuffle(shuffle(shuffle(shuffle(rows))));
            },
        );
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    block[..bytes.len()].copy_from_slice(bytes);
    block
}

/// A perfect shuffle. Four of them transpose a 16 by 16 matrix.
#[inline(always)]
fn shuffle<S: Simd>(rows: [u32x16<S>; LANES]) -> [u32x16<S>; LANES] {
    let mut shuffled = rows;
    for row in 0..LANES / 2 {
        (shuffled[2 * row], shuffled[2 * row + 1]) = rows[row].interleave(rows[row + LANES / 2]);
    }
    shuffled
}

impl<S: Simd> Input for Lanes<'_, S> {
    type Word = u32x16<S>;

    #[inline(always)]
    fn splat(&self, value: u32) -> Self::Word {
        u32x16::splat(self.simd, value)
    }

    #[inline(always)]
    fn lengths(&self) -> Self::Word {
        self.lengths
    }

    #[inline(always)]
    fn shortest(&self) -> usize {
        self.lengths.reduce_min() as usize
    }

    #[inline(always)]
    fn longest(&self) -> usize {
        self.lengths.reduce_max() as usize
    }

    #[inline(always)]
    fn word(&mut self, index: usize) -> Self::Word {
        if index.is_multiple_of(BLOCK / 4) {
            self.read_block(index / (BLOCK / 4));
        }
        self.words[index % (BLOCK / 4)]
    }

    #[inline(always)]
    fn if_longer(&self, length: usize, then: Self::Word, otherwise: Self::Word) -> Self::Word {
        self.lengths.simd_gt(length as u32).select(then, otherwise)
    }
}

#[inline(always)]
pub(super) fn hash_each<S: Simd>(simd: S, function: Function, keys: Keys<'_>, hashes: &mut [u32]) {
    let mut lanes = Lanes::new(simd, keys);
    for (keys, hashes) in keys.chunks(LANES).zip(hashes.chunks_mut(LANES)) {
        lanes.take(keys);
        let all = function.arithmetic(&mut lanes);
        match hashes.first_chunk_mut::<LANES>() {
            Some(full) => all.store_slice(full),
            None => hashes.copy_from_slice(&all.as_slice()[..hashes.len()]),
        }
    }
}

//! The 32-bit Murmur hashes.

use super::input::{Input, Scalar, Word, leading_word};

/// libmemcached and twemproxy seed these hashes with this times the key's length.
const SEED_FACTOR: u32 = 0xDEAD_BEEF;

#[inline(always)]
pub(super) fn murmur2<I: Input>(input: &mut I) -> I::Word {
    const M: u32 = 0x5BD1_E995;
    let mut hash = (input.lengths() * SEED_FACTOR) ^ input.lengths();
    for index in 0..input.longest().div_ceil(4) {
        let word = input.word(index);
        let scrambled = ((word * M) ^ ((word * M) >> 24)) * M;
        let as_tail = input.if_longer(4 * index, (hash ^ word) * M, hash);
        hash = input.if_longer(4 * index + 3, (hash * M) ^ scrambled, as_tail);
    }
    let hash = (hash ^ (hash >> 13)) * M;
    hash ^ (hash >> 15)
}

#[inline(always)]
pub(super) fn murmur3<I: Input>(input: &mut I) -> I::Word {
    let mut hash = input.lengths() * SEED_FACTOR;
    for index in 0..input.longest().div_ceil(4) {
        // Zeros scramble to zero, so this leaves a finished key's hash alone.
        hash = hash ^ scramble(input.word(index));
        hash = input.if_longer(4 * index + 3, stir(hash), hash);
    }
    avalanche(hash ^ input.lengths())
}

/// MurmurHash3 with seed 0, part of the way through its input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Murmur3Prefix<W> {
    pub(crate) hash: W,
    /// The bytes that do not yet fill a word.
    pub(crate) pending: W,
    pub(crate) length: W,
}

impl Murmur3Prefix<Scalar> {
    pub(crate) fn of(prefix: &[u8]) -> Self {
        let (words, pending) = prefix.as_chunks();
        Self {
            hash: absorb(Scalar(0), words),
            pending: Scalar(leading_word(pending)),
            length: Scalar(prefix.len() as u32),
        }
    }
}

impl<W: Word> Murmur3Prefix<W> {
    /// The hash of each prefix followed by `suffix`. All have `pending_bytes` bytes pending.
    #[inline(always)]
    pub(crate) fn finish(self, pending_bytes: usize, suffix: &[u8]) -> W {
        let (head, rest) = suffix.split_at(suffix.len().min(4 - pending_bytes));
        let mut hash =
            self.hash ^ scramble(self.pending | leading_word(head) << (8 * pending_bytes));
        if pending_bytes + head.len() == 4 {
            let (words, tail) = rest.as_chunks();
            hash = absorb(stir(hash), words) ^ scramble(Scalar(leading_word(tail))).0;
        }
        avalanche(hash ^ (self.length + suffix.len() as u32))
    }
}

#[inline(always)]
fn absorb<W: Word>(mut hash: W, words: &[[u8; 4]]) -> W {
    for word in words {
        hash = stir(hash ^ scramble(Scalar(u32::from_le_bytes(*word))).0);
    }
    hash
}

#[inline(always)]
fn scramble<W: Word>(word: W) -> W {
    (word * 0xCC9E_2D51).rotl(15) * 0x1B87_3593
}

#[inline(always)]
fn stir<W: Word>(hash: W) -> W {
    hash.rotl(13) * 5 + 0xE654_6B64
}

#[inline(always)]
fn avalanche<W: Word>(hash: W) -> W {
    let hash = (hash ^ (hash >> 16)) * 0x85EB_CA6B;
    let hash = (hash ^ (hash >> 13)) * 0xC2B2_AE35;
    hash ^ (hash >> 16)
}

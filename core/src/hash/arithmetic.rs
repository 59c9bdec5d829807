//! FNV, Java's string hash, and Bob Jenkins's two hashes.

use super::FnvVariant;
use super::input::{Input, Scalar, Word};

/// A hash that takes one character at a time.
pub(super) trait Step: Copy {
    fn start(self) -> u32;

    fn step<W: Word>(self, hash: W, character: W) -> W;

    #[inline(always)]
    fn over_bytes<I: Input>(self, input: &mut I, signed: bool) -> I::Word {
        let kept_bits = if signed { u32::MAX } else { 0xFF };
        let mut hash = input.splat(self.start());
        let shortest = input.shortest();
        for index in 0..input.longest().div_ceil(4) {
            let word = input.word(index);
            let bytes = [word << 24, word << 16, word << 8, word];
            if 4 * index + 4 <= shortest {
                for byte in bytes {
                    hash = self.step(hash, byte.signed_shr(24) & kept_bits);
                }
            } else {
                for (offset, byte) in bytes.into_iter().enumerate() {
                    let stepped = self.step(hash, byte.signed_shr(24) & kept_bits);
                    hash = input.if_longer(4 * index + offset, stepped, hash);
                }
            }
        }
        hash
    }

    fn over_utf16(self, key: &[u8]) -> u32 {
        let step = |hash, unit: u16| self.step(hash, Scalar(unit.into()));
        String::from_utf8_lossy(key).encode_utf16().fold(Scalar(self.start()), step).0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fnv(pub(super) FnvVariant);

impl Step for Fnv {
    #[inline(always)]
    fn start(self) -> u32 {
        if self.0.wide { 0x8422_2325 } else { 0x811C_9DC5 }
    }

    #[inline(always)]
    fn step<W: Word>(self, hash: W, character: W) -> W {
        let prime = if self.0.wide { 0x1B3 } else { 0x0100_0193 };
        if self.0.alternate { (hash ^ character) * prime } else { (hash * prime) ^ character }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Java31;

impl Step for Java31 {
    #[inline(always)]
    fn start(self) -> u32 {
        0
    }

    #[inline(always)]
    fn step<W: Word>(self, hash: W, character: W) -> W {
        hash * 31 + character
    }
}

#[derive(Clone, Copy)]
pub(super) struct OneAtATime;

impl Step for OneAtATime {
    #[inline(always)]
    fn start(self) -> u32 {
        0
    }

    #[inline(always)]
    fn step<W: Word>(self, hash: W, character: W) -> W {
        let hash = hash + character;
        let hash = hash + (hash << 10);
        hash ^ (hash >> 6)
    }
}

impl OneAtATime {
    #[inline(always)]
    pub(super) fn finish<W: Word>(hash: W) -> W {
        let hash = hash + (hash << 3);
        let hash = hash ^ (hash >> 11);
        hash + (hash << 15)
    }
}

/// `hashlittle` with initial value 13.
#[inline(always)]
pub(super) fn lookup3<I: Input>(input: &mut I) -> I::Word {
    let start = input.lengths() + (0xDEAD_BEEF + 13);
    let mut state = [start; 3];
    for block in 0..input.longest().div_ceil(12) {
        for (offset, word) in state.iter_mut().enumerate() {
            *word = *word + input.word(3 * block + offset);
        }
        // A key's last block is not mixed, and past its end only zeros are added.
        let mut mixed = state;
        lookup3_mix(&mut mixed, [4, 6, 8]);
        lookup3_mix(&mut mixed, [16, 19, 4]);
        for (word, mixed) in state.iter_mut().zip(mixed) {
            *word = input.if_longer(12 * block + 12, mixed, *word);
        }
    }
    let [mut a, mut b, mut c] = state;
    c = (c ^ b) - b.rotl(14);
    for [first, second, third] in [[11, 25, 16], [4, 14, 24]] {
        a = (a ^ c) - c.rotl(first);
        b = (b ^ a) - a.rotl(second);
        c = (c ^ b) - b.rotl(third);
    }
    input.if_longer(0, c, start)
}

#[inline(always)]
fn lookup3_mix<W: Word>([a, b, c]: &mut [W; 3], [first, second, third]: [u32; 3]) {
    *a = (*a - *c) ^ c.rotl(first);
    *c = *c + *b;
    *b = (*b - *a) ^ a.rotl(second);
    *a = *a + *c;
    *c = (*c - *b) ^ b.rotl(third);
    *b = *b + *a;
}

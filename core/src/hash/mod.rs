//! Key hashes, one at a time and in batches.
//!
//! The arithmetic hashes are written once, over [`input::Input`], which is one key or sixteen
//! across vector lanes.

mod arithmetic;
mod crc;
mod input;
mod lanes;
pub(crate) mod md5;
pub(crate) mod murmur;
pub(crate) mod wide;

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::keys::Keys;
use arithmetic::{Fnv, Java31, OneAtATime, Step};
pub(crate) use input::Scalar;
use input::{Input, OneKey};
pub(crate) use lanes::LANES;

/// A function from a key to 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// The zlib CRC-32.
    Crc32,
    /// CRC-16/XMODEM.
    Crc16,
    /// CRC-16/XMODEM in a 32-bit register that is never masked, as twemproxy has it.
    Crc16Unmasked,
    /// The first four bytes of the MD5 digest, little-endian.
    Md5,
    /// The first four bytes of the MD5 digest, big-endian.
    Md5BigEndian,
    /// Jenkins's one-at-a-time, over signed bytes.
    OneAtATime,
    /// Jenkins's lookup3, with initial value 13.
    Jenkins,
    /// MurmurHash2, seeded from the length.
    Murmur2,
    /// MurmurHash3, seeded from the length.
    Murmur3,
    /// The low 32 bits of an FNV hash.
    Fnv(FnvVariant, Characters),
    /// Java's `String.hashCode`.
    Java31,
}

/// One of the four FNV hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FnvVariant {
    /// Whether it is FNV-1a, which mixes each character in before multiplying.
    pub alternate: bool,
    /// Whether it has the 64-bit constants.
    pub wide: bool,
}

/// What a client takes a key's characters to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Characters {
    /// Bytes, as the hash's authors meant.
    Bytes,
    /// C's `char` on x86, which is signed.
    SignedBytes,
    /// UTF-16 code units, as in Java and JavaScript.
    Utf16,
}

/// What a client does to a hash before it uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Nothing.
    Whole,
    /// Keeps bits 16 to 30.
    Top15,
    /// Keeps bits 16 to 30, and turns 0 into 1.
    Top15NonZero,
    /// Reads it as signed and drops the sign.
    Absolute,
}

/// A client's key hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hash {
    /// The function of the key.
    pub function: Function,
    /// What is done to its result.
    pub fold: Fold,
}

impl Hash {
    /// The plain CRC-32.
    pub const CRC32: Self = Self::whole(Function::Crc32);
    /// The 15 bits of CRC-32 that the first memcached clients used.
    pub const CRC15: Self = Self { function: Function::Crc32, fold: Fold::Top15 };
    /// Ketama's key hash.
    pub const MD5: Self = Self::whole(Function::Md5);

    /// All 32 bits of `function`.
    pub const fn whole(function: Function) -> Self {
        Self { function, fold: Fold::Whole }
    }

    /// The hash of one key.
    #[inline]
    pub fn of(self, key: &[u8]) -> u32 {
        self.fold.apply(self.function.of(key))
    }

    /// Writes the hash of each key to the same position of `hashes`.
    pub fn of_each(self, keys: Keys<'_>, hashes: &mut [u32]) {
        self.function.of_each(Level::new(), keys, hashes);
        if self.fold != Fold::Whole {
            hashes.iter_mut().for_each(|hash| *hash = self.fold.apply(*hash));
        }
    }

    /// The values that this hash gives. One that lies in both ranges is twice as likely.
    pub fn values(self) -> [Range<u64>; 2] {
        match (self.fold, self.function) {
            (Fold::Top15, _) => [0..1 << 15, 0..0],
            (Fold::Top15NonZero, _) => [1..1 << 15, 1..2],
            (Fold::Absolute, _) => [1..(1 << 31) + 1, 0..1 << 31],
            (Fold::Whole, Function::Crc16) => [0..1 << 16, 0..0],
            (Fold::Whole, _) => [0..1 << 32, 0..0],
        }
    }
}

impl Fold {
    #[inline]
    fn apply(self, hash: u32) -> u32 {
        match self {
            Self::Whole => hash,
            Self::Top15 => (hash >> 16) & 0x7FFF,
            Self::Top15NonZero => Self::Top15.apply(hash).max(1),
            Self::Absolute => hash.cast_signed().unsigned_abs(),
        }
    }
}

impl Function {
    fn of(self, key: &[u8]) -> u32 {
        match self {
            Self::Crc32 => crc32fast::hash(key),
            Self::Crc16 => crc::xmodem(key),
            Self::Crc16Unmasked => crc::xmodem_unmasked(key),
            Self::Md5 => Self::Md5BigEndian.of(key).swap_bytes(),
            Self::Md5BigEndian => (md5::digest(key) >> 96) as u32,
            Self::Java31 if !key.is_ascii() => Java31.over_utf16(key),
            Self::Fnv(variant, Characters::Utf16) if !key.is_ascii() => {
                Fnv(variant).over_utf16(key)
            }
            _ => self.arithmetic(&mut OneKey(key)).0,
        }
    }

    fn of_each(self, level: Level, keys: Keys<'_>, hashes: &mut [u32]) {
        match self {
            Self::Crc32 => crc::crc32_of_each(keys, hashes),
            Self::Crc16 | Self::Crc16Unmasked => {
                hashes.iter_mut().zip(keys.iter()).for_each(|(hash, key)| *hash = self.of(key));
            }
            Self::Md5 => md5::words_of_each::<1>(level, keys, hashes),
            Self::Md5BigEndian => {
                Self::Md5.of_each(level, keys, hashes);
                hashes.iter_mut().for_each(|hash| *hash = hash.swap_bytes());
            }
            _ => dispatch!(level, simd => lanes::hash_each(simd, self, keys, hashes)),
        }
        if matches!(self, Self::Java31 | Self::Fnv(_, Characters::Utf16)) {
            let not_ascii = hashes.iter_mut().zip(keys.iter()).filter(|(_, key)| !key.is_ascii());
            not_ascii.for_each(|(hash, key)| *hash = self.of(key));
        }
    }

    /// Reads UTF-16 text as bytes, which is right for ASCII keys only.
    #[inline(always)]
    fn arithmetic<I: Input>(self, input: &mut I) -> I::Word {
        match self {
            Self::OneAtATime => OneAtATime::finish(OneAtATime.over_bytes(input, true)),
            Self::Java31 => Java31.over_bytes(input, false),
            Self::Fnv(variant, characters) => {
                Fnv(variant).over_bytes(input, characters == Characters::SignedBytes)
            }
            Self::Jenkins => arithmetic::lookup3(input),
            Self::Murmur2 => murmur::murmur2(input),
            Self::Murmur3 => murmur::murmur3(input),
            Self::Crc32 | Self::Crc16 | Self::Crc16Unmasked | Self::Md5 | Self::Md5BigEndian => {
                unreachable!("{self:?} has its own routine")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::keys::KeyBuffer;

    const FNV1A_32: FnvVariant = FnvVariant { alternate: true, wide: false };

    #[test]
    fn published_check_values_match() {
        for (function, key, hash) in [
            (Function::Crc32, "123456789", 0xCBF4_3926),
            (Function::Crc16, "123456789", 0x31C3),
            (Function::Md5BigEndian, "abc", 0x9001_5098),
            (Function::Md5, "abc", 0x9850_0190),
            (Function::OneAtATime, "a", 0xCA2E_9442),
            (Function::Fnv(FNV1A_32, Characters::Bytes), "foobar", 0xBF9C_F968),
            (Function::Java31, "hello", 99_162_322),
        ] {
            assert_eq!(function.of(key.as_bytes()), hash, "{function:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn batches_equal_one_key_at_a_time(
            keys in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..200), 0..50),
        ) {
            let buffer: KeyBuffer = keys.iter().collect();
            for function in [
                Function::Crc32,
                Function::Crc16Unmasked,
                Function::Md5,
                Function::Md5BigEndian,
                Function::OneAtATime,
                Function::Jenkins,
                Function::Murmur2,
                Function::Murmur3,
                Function::Java31,
                Function::Fnv(FNV1A_32, Characters::Bytes),
                Function::Fnv(FNV1A_32, Characters::Utf16),
                Function::Fnv(FnvVariant { alternate: false, wide: true }, Characters::SignedBytes),
            ] {
                let singly: Vec<u32> = keys.iter().map(|key| function.of(key)).collect();
                for level in [Level::new(), Level::baseline()] {
                    let mut hashes = vec![0; keys.len()];
                    function.of_each(level, buffer.keys(), &mut hashes);
                    prop_assert_eq!(&hashes, &singly, "{:?} with {:?}", function, level);
                }
            }
        }
    }
}

//! What lets a hash be written once for one key and for many.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

/// A 32-bit word with wrapping arithmetic, or a vector of them.
pub(crate) trait Word:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitXor<Output = Self>
    + BitOr<Output = Self>
    + Add<u32, Output = Self>
    + Mul<u32, Output = Self>
    + BitAnd<u32, Output = Self>
    + BitOr<u32, Output = Self>
    + BitXor<u32, Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// Shifts right, repeating the sign bit.
    fn signed_shr(self, bits: u32) -> Self;

    #[inline(always)]
    fn rotl(self, bits: u32) -> Self {
        (self << bits) | (self >> (32 - bits))
    }
}

/// The keys being hashed, one per lane of a [`Word`].
pub(super) trait Input {
    type Word: Word;

    fn splat(&self, value: u32) -> Self::Word;

    fn lengths(&self) -> Self::Word;

    fn shortest(&self) -> usize;

    fn longest(&self) -> usize;

    /// Little-endian word `index` of each key, with zeros past its end. Read them in order.
    fn word(&mut self, index: usize) -> Self::Word;

    /// `then` for the keys longer than `length`, and `otherwise` for the rest.
    fn if_longer(&self, length: usize, then: Self::Word, otherwise: Self::Word) -> Self::Word;
}

/// A [`Word`] of one lane.
#[derive(Clone, Copy)]
pub(crate) struct Scalar(pub(crate) u32);

macro_rules! scalar_operators {
    ($($operator:ident $method:ident $function:path;)+) => {$(
        impl $operator<u32> for Scalar {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: u32) -> Self {
                Self($function(self.0, other))
            }
        }

        impl $operator for Scalar {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.$method(other.0)
            }
        }
    )+};
}

scalar_operators! {
    Add add u32::wrapping_add;
    Sub sub u32::wrapping_sub;
    Mul mul u32::wrapping_mul;
    BitAnd bitand u32::bitand;
    BitOr bitor u32::bitor;
    BitXor bitxor u32::bitxor;
    Shl shl u32::wrapping_shl;
    Shr shr u32::wrapping_shr;
}

impl Word for Scalar {
    #[inline(always)]
    fn signed_shr(self, bits: u32) -> Self {
        Self((self.0.cast_signed() >> bits).cast_unsigned())
    }
}

/// Up to the first four of `bytes` as a little-endian word.
#[inline(always)]
pub(super) fn leading_word(bytes: &[u8]) -> u32 {
    match bytes.first_chunk() {
        Some(word) => u32::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)),
    }
}

pub(super) struct OneKey<'a>(pub(super) &'a [u8]);

impl Input for OneKey<'_> {
    type Word = Scalar;

    #[inline(always)]
    fn splat(&self, value: u32) -> Scalar {
        Scalar(value)
    }

    #[inline(always)]
    fn lengths(&self) -> Scalar {
        Scalar(self.0.len() as u32)
    }

    #[inline(always)]
    fn shortest(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn longest(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn word(&mut self, index: usize) -> Scalar {
        Scalar(leading_word(self.0.get(4 * index..).unwrap_or_default()))
    }

    #[inline(always)]
    fn if_longer(&self, length: usize, then: Scalar, otherwise: Scalar) -> Scalar {
        if self.0.len() > length { then } else { otherwise }
    }
}

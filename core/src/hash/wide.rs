//! The hashes whose 64 bits are all used.

/// 64-bit FNV-1a.
pub(crate) fn fnv1a(key: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    key.iter().fold(0xCBF2_9CE4_8422_2325, step)
}

/// MurmurHash64A.
#[inline]
pub(crate) fn murmur(key: &[u8], seed: u64) -> u64 {
    const M: u64 = 0xC6A4_A793_5BD1_E995;
    let fold = |word: u64| word ^ (word >> 47);
    let (words, tail) = key.as_chunks();
    let mut hash = seed ^ (key.len() as u64).wrapping_mul(M);
    for word in words {
        let scrambled = fold(u64::from_le_bytes(*word).wrapping_mul(M)).wrapping_mul(M);
        hash = (hash ^ scrambled).wrapping_mul(M);
    }
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        hash = (hash ^ word).wrapping_mul(M);
    }
    fold(fold(hash).wrapping_mul(M))
}

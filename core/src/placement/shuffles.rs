//! Consistent hashes that need no table: they pick a position in the list from the key alone.

use crate::hash::wide;

/// Lamping and Veach's jump hash of the key's 64-bit FNV-1a.
pub(super) fn jump(key: &[u8], servers: u32) -> u32 {
    let mut state = wide::fnv1a(key);
    let mut position = 0;
    loop {
        state = state.wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
        let stride = f64::from(1u32 << 31) / f64::from((state >> 33) as u32 + 1);
        let next = f64::from(position + 1) * stride;
        if next >= f64::from(servers) {
            return position;
        }
        position = next as u32;
    }
}

/// mcrouter's furc hash: a walk down a binary tree, steered by a stream of bits from the key.
pub(super) fn furc(key: &[u8], servers: u32) -> u32 {
    const SEED: u64 = 4_193_360_111;
    const STRIDE: u32 = 23;
    const TRIES: u32 = 32;
    let mut depth = servers.next_power_of_two().ilog2();
    // Reading moves only forward, or back into the first word.
    let first = wide::murmur(key, SEED);
    let (mut word, mut word_index) = (first, 0);
    let mut bit = |at: u32| {
        if at / 64 < word_index {
            (word, word_index) = (first, 0);
        }
        while word_index < at / 64 {
            (word, word_index) = (wide::murmur(&word.to_le_bytes(), SEED), word_index + 1);
        }
        (word >> (at % 64)) as u32 & 1
    };
    let mut at = depth;
    for _ in 0..TRIES {
        while depth > 0 && bit(at) == 0 {
            depth -= 1;
            at = depth;
        }
        if depth == 0 {
            break;
        }
        let position = (1..depth).fold(1, |position, step| 2 * position + bit(at + STRIDE * step));
        at += STRIDE * depth;
        if position < servers {
            return position;
        }
    }
    0
}

#[cfg(test)]
mod tests {
    #[test]
    fn furc_gives_the_values_that_mcrouter_publishes() {
        let of = |key: &str| [100, 1 << 23].map(|servers| super::furc(key.as_bytes(), servers));
        assert_eq!([of("sample"), of("")], [[97, 5_167_780], [72, 6_173_600]]);
    }
}

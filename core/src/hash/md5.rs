//! MD5: one key through the `md-5` crate, and batches across vector lanes.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use md5::{Digest, Md5};

use super::input::{Input, Word};
use super::lanes::{BLOCK, LANES, Lanes};
use crate::keys::Keys;

const START: [u32; 4] = [0x6745_2301, 0xEFCD_AB89, 0x98BA_DCFE, 0x1032_5476];

/// The table T of RFC 1321.
#[rustfmt::skip]
const SINES: [u32; 64] = [
    0xD76A_A478, 0xE8C7_B756, 0x2420_70DB, 0xC1BD_CEEE,
    0xF57C_0FAF, 0x4787_C62A, 0xA830_4613, 0xFD46_9501,
    0x6980_98D8, 0x8B44_F7AF, 0xFFFF_5BB1, 0x895C_D7BE,
    0x6B90_1122, 0xFD98_7193, 0xA679_438E, 0x49B4_0821,
    0xF61E_2562, 0xC040_B340, 0x265E_5A51, 0xE9B6_C7AA,
    0xD62F_105D, 0x0244_1453, 0xD8A1_E681, 0xE7D3_FBC8,
    0x21E1_CDE6, 0xC337_07D6, 0xF4D5_0D87, 0x455A_14ED,
    0xA9E3_E905, 0xFCEF_A3F8, 0x676F_02D9, 0x8D2A_4C8A,
    0xFFFA_3942, 0x8771_F681, 0x6D9D_6122, 0xFDE5_380C,
    0xA4BE_EA44, 0x4BDE_CFA9, 0xF6BB_4B60, 0xBEBF_BC70,
    0x289B_7EC6, 0xEAA1_27FA, 0xD4EF_3085, 0x0488_1D05,
    0xD9D4_D039, 0xE6DB_99E5, 0x1FA2_7CF8, 0xC4AC_5665,
    0xF429_2244, 0x432A_FF97, 0xAB94_23A7, 0xFC93_A039,
    0x655B_59C3, 0x8F0C_CC92, 0xFFEF_F47D, 0x8584_5DD1,
    0x6FA8_7E4F, 0xFE2C_E6E0, 0xA301_4314, 0x4E08_11A1,
    0xF753_7E82, 0xBD3A_F235, 0x2AD7_D2BB, 0xEB86_D391,
];

/// The digest as a big-endian number, which is how its hexadecimal form reads.
pub(crate) fn digest(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(Md5::digest(bytes).into())
}

/// Writes the first `WORDS` little-endian words of each key's digest, one key after another.
pub(crate) fn words_of_each<const WORDS: usize>(level: Level, keys: Keys<'_>, words: &mut [u32]) {
    dispatch!(level, simd => in_lanes(simd, keys, words.as_chunks_mut::<WORDS>().0));
}

#[inline(always)]
fn in_lanes<S: Simd, const WORDS: usize>(simd: S, keys: Keys<'_>, digests: &mut [[u32; WORDS]]) {
    // Each step waits for the last, so wide vectors have time for a second group of keys.
    if S::u32s::LEN >= 8 {
        in_groups::<S, 2, WORDS>(simd, keys, digests);
    } else {
        in_groups::<S, 1, WORDS>(simd, keys, digests);
    }
}

#[inline(always)]
fn in_groups<S: Simd, const GROUPS: usize, const WORDS: usize>(
    simd: S,
    keys: Keys<'_>,
    digests: &mut [[u32; WORDS]],
) {
    let mut groups: [_; GROUPS] = std::array::from_fn(|_| Lanes::new(simd, keys));
    let mut parts = keys.chunks(LANES);
    for digests in digests.chunks_mut(GROUPS * LANES) {
        for lanes in &mut groups {
            lanes.take(parts.next().unwrap_or(Keys { spans: &[], ..keys }));
        }
        let states = digest_groups(simd, &mut groups);
        for (digests, state) in digests.chunks_mut(LANES).zip(states) {
            for (lane, digest) in digests.iter_mut().enumerate() {
                *digest = std::array::from_fn(|word| state[word][lane]);
            }
        }
    }
}

type State<S> = [u32x16<S>; 4];

#[inline(never)]
fn digest_groups<S: Simd, const GROUPS: usize>(
    simd: S,
    groups: &mut [Lanes<'_, S>; GROUPS],
) -> [State<S>; GROUPS] {
    simd.vectorize(
        #[inline(always)]
        || {
            let zero = u32x16::splat(simd, 0);
            let start = [zero + START[0], zero + START[1], zero + START[2], zero + START[3]];
            let (mut states, mut longest) = ([start; GROUPS], zero);
            for lanes in &*groups {
                longest = longest.max(lanes.lengths());
            }
            for block in 0..=last_block(longest).reduce_max() {
                for lanes in &mut *groups {
                    read_padded(lanes, block);
                }
                let changes = compress(states, groups);
                for group in 0..GROUPS {
                    let goes_on = last_block(groups[group].lengths()).simd_ge(block);
                    for (word, change) in states[group].iter_mut().zip(changes[group]) {
                        *word += goes_on.select(change, zero);
                    }
                }
            }
            states
        },
    )
}

#[inline(always)]
fn last_block<S: Simd>(lengths: u32x16<S>) -> u32x16<S> {
    (lengths + 8) >> BLOCK.ilog2()
}

/// Reads a block of each key, with the mark and the length that MD5 puts after its end.
#[inline(always)]
fn read_padded<S: Simd>(lanes: &mut Lanes<'_, S>, block: u32) {
    let (lengths, zero) = (lanes.lengths(), lanes.splat(0));
    let end_mark = lanes.splat(0x80) << ((lengths & 3) << 3);
    lanes.read_block(block as usize);
    let (words, is_last) = (&mut lanes.words, last_block(lengths).simd_eq(block));
    for (index, word) in (16 * block..).zip(words.iter_mut()) {
        *word |= (lengths >> 2).simd_eq(index).select(end_mark, zero);
    }
    words[14] = is_last.select(lengths << 3, words[14]);
    words[15] = is_last.select(lengths >> 29, words[15]);
}

#[inline(always)]
fn compress<S: Simd, const GROUPS: usize>(
    mut states: [State<S>; GROUPS],
    groups: &[Lanes<'_, S>; GROUPS],
) -> [State<S>; GROUPS] {
    macro_rules! round {
        ($round:literal, |$x:ident, $y:ident, $z:ident| $mix:expr, $first:literal + $stride:literal, $($bits:literal)+) => {
            for quarter in 0..4 {
                let mut step = 4 * quarter;
                $(
                    for group in 0..GROUPS {
                        let [a, $x, $y, $z] = states[group];
                        let word = groups[group].words[($first + $stride * step) % 16];
                        let mixed = a + (word + SINES[16 * $round + step]) + $mix;
                        states[group] = [$z, $x + mixed.rotl($bits), $x, $y];
                    }
                    step += 1;
                )+
                debug_assert_eq!(step % 4, 0);
            }
        };
    }
    round!(0, |x, y, z| z ^ (x & (y ^ z)), 0 + 1, 7 12 17 22);
    round!(1, |x, y, z| y ^ (z & (x ^ y)), 1 + 5, 5 9 14 20);
    round!(2, |x, y, z| x ^ (y ^ z), 5 + 3, 4 11 16 23);
    round!(3, |x, y, z| y ^ (x | !z), 0 + 7, 6 10 15 21);
    states
}

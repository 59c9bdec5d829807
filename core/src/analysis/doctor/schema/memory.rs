//! The memory and servers that a design needs, on memcached and on Redis.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Family, redis};
use crate::store::rules::MAX_KEY_LEN;
use crate::store::{PAGE_SIZE, SlabLayout};

/// The buckets that memcached's hash table starts with.
const FIRST_BUCKETS: u64 = 1 << 16;

/// What a design needs on one kind of server.
#[derive(Serialize, JsonSchema)]
pub(super) struct MemoryNeed {
    /// The bytes in all: memcached's slab pages, or the growth of Redis's `used_memory`.
    pub(super) bytes: u64,
    /// The bytes for each key, which is also MB for each million keys.
    pub(super) bytes_per_key: f64,
    /// The servers of the given size that hold it, unless no number of them can.
    pub(super) servers: Option<u64>,
    /// memcached's hash table, which lies outside its memory limit. Redis's is in `bytes`.
    pub(super) index_bytes: Option<u64>,
}

/// The fewest servers for which `on_one_of` that many is within `memory`.
fn servers(keys: u64, memory: u64, on_one_of: impl Fn(u64) -> u64) -> Option<u64> {
    let (mut too_few, mut enough) = (0, Some(keys).filter(|&most| on_one_of(most) <= memory)?);
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        *(if on_one_of(middle) <= memory { &mut enough } else { &mut too_few }) = middle;
    }
    Some(enough)
}

/// The class (from 0) and number of the chunks that one key takes, unless it cannot be stored.
pub(super) fn chunks(family: &Family, layout: &SlabLayout) -> Option<Vec<(usize, u64)>> {
    let key = Some(family.key_length()).filter(|&length| length <= MAX_KEY_LEN as u64)?;
    layout.chunks_for(key, family.serialized_size(), false)
}

pub(super) fn memcached(families: &[Family], layout: &SlabLayout, memory: u64) -> MemoryNeed {
    let mut by_class = vec![0; layout.chunk_sizes().len()];
    let (mut keys, mut all_fit) = (0, true);
    for family in families {
        let chunks = chunks(family, layout);
        all_fit &= chunks.is_some();
        keys += chunks.as_ref().map_or(0, |_| family.count);
        chunks
            .into_iter()
            .flatten()
            .for_each(|(class, each)| by_class[class] += each * family.count);
    }
    let on_one_of = |servers: u64| {
        let pages = |(chunks, &size): (&u64, &u32)| {
            chunks.div_ceil(servers).div_ceil(PAGE_SIZE / u64::from(size))
        };
        by_class.iter().zip(layout.chunk_sizes()).map(pages).sum::<u64>() * PAGE_SIZE
    };
    MemoryNeed {
        bytes: on_one_of(1),
        bytes_per_key: on_one_of(1) as f64 / keys.max(1) as f64,
        servers: all_fit.then(|| servers(keys, memory, on_one_of)).flatten(),
        // The table doubles when it holds one and a half items for each bucket.
        index_bytes: Some((keys * 2).div_ceil(3).max(FIRST_BUCKETS).next_power_of_two() * 8),
    }
}

/// The keys, and those of them that expire.
fn counts(families: &[Family]) -> [u64; 2] {
    [false, true].map(|expiring| {
        families
            .iter()
            .filter(|family| family.expires() || !expiring)
            .map(|family| family.count)
            .sum()
    })
}

/// One key's bytes on Redis, with its part of the main tables.
pub(super) fn redis_bytes_per_key(family: &Family, families: &[Family]) -> f64 {
    let [all, expiring] =
        counts(families).map(|keys| redis::buckets(keys) as f64 / keys.max(1) as f64);
    family.redis_bytes() as f64 + all + if family.expires() { expiring } else { 0.0 }
}

pub(super) fn redis(families: &[Family], memory: u64) -> MemoryNeed {
    let [keys, expiring] = counts(families);
    let data: u64 = families.iter().map(|family| family.count * family.redis_bytes()).sum();
    let largest = families.iter().map(Family::redis_bytes).max().unwrap_or(0);
    let on_one_of = |servers: u64| {
        data.div_ceil(servers).max(largest)
            + redis::buckets(keys.div_ceil(servers))
            + redis::buckets(expiring.div_ceil(servers))
    };
    MemoryNeed {
        bytes: on_one_of(1),
        bytes_per_key: on_one_of(1) as f64 / keys as f64,
        servers: servers(keys, memory, on_one_of),
        index_bytes: None,
    }
}

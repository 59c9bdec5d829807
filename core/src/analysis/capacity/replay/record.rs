//! A replay's raw counts, from which its report follows. Those of several shards join exactly.

use serde::{Deserialize, Serialize};

use super::report::{ReplayClass, ReplayServer, ReplaySetting};
use crate::replay::{Cache, CauseTracker, KeySample, MissCauses, Tally};
use crate::report::ratio;
use crate::store::ClassFigures;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) setting: ReplaySetting,
    /// The warnings and the assumptions that every shard has.
    pub(super) notes: (Vec<String>, Vec<String>),
    /// Requests outside the key sample, or with no server.
    pub(super) undealt: Tally,
    pub(super) timeline: Vec<Tally>,
    pub(super) servers: Vec<ServerRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ServerRecord {
    pub(super) position: usize,
    pub(super) row: ReplayServer,
    pub(super) tally: Tally,
    pub(super) causes: MissCauses,
    pub(super) causes_exact: bool,
    pub(super) classes: Vec<ReplayClass>,
}

impl ServerRecord {
    pub(super) fn new(
        (position, server): (usize, Option<String>),
        tally: Tally,
        causes: &CauseTracker,
        cache: &Cache,
        sample: KeySample,
    ) -> Self {
        let usage = cache.usage();
        let row = ReplayServer {
            server,
            requests: sample.scale(tally.requests()),
            gets: sample.scale(tally.gets),
            misses: sample.scale(tally.misses()),
            hit_ratio: ratio(tally.gets - tally.misses(), tally.gets),
            items: usage.items,
            bytes: usage.bytes,
            memory_used: usage.memory,
            evictions: usage.evictions,
            pages_moved: usage.pages_moved,
            filled: usage.filled,
        };
        let class = |class: ClassFigures| ReplayClass {
            id: class.id as u32,
            chunk_size: class.chunk_size,
            pages: class.pages,
            items: sample.scale(class.items),
            bytes: sample.scale(class.bytes),
            wasted_bytes: sample.scale(class.wasted_bytes),
            free_bytes: sample.scale(class.free_chunks * u64::from(class.chunk_size)),
            evictions: sample.scale(class.counters.evicted),
            evicted_age: (class.counters.evicted > 0).then_some(class.counters.evicted_time),
        };
        Self {
            position,
            row,
            tally: tally.crowded_with(usage.items * u64::from(usage.evictions > 0)),
            causes: causes.weights.scaled_to(tally.misses()),
            causes_exact: causes.is_exact(),
            classes: cache.classes().into_iter().map(class).collect(),
        }
    }
}

//! The report of a replay.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::record::{Record, ServerRecord};
use crate::Result;
use crate::analysis::capacity::cautions;
use crate::replay::{CacheModel, KeySample, MissCauses, OnMiss, Shard, Tally};
use crate::store::ServerVersion;
use crate::traffic::TraceFormat;
use crate::units::{Duration, Rate};

/// What a cache made of some traffic. Counts of requests leave out the warm-up.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(in crate::analysis::capacity) struct ReplayReport {
    #[serde(flatten)]
    pub(super) setting: ReplaySetting,
    /// All requests: gets, writes and deletes.
    pub(super) requests: u64,
    /// The reads.
    pub(super) gets: u64,
    /// The reads that found their item.
    pub(super) hits: u64,
    /// The reads that did not.
    pub(super) misses: u64,
    /// Hits over gets.
    pub(super) hit_ratio: Option<f64>,
    /// With sampled keys, how far the hit ratio may be off, at 95% confidence or more.
    pub(super) hit_ratio_error: Option<f64>,
    /// The value bytes that reads asked for.
    pub(super) get_bytes: u64,
    /// The value bytes of the reads that missed.
    pub(super) missed_bytes: u64,
    /// The share of those bytes that came from the cache.
    pub(super) byte_hit_ratio: Option<f64>,
    /// Misses per second, on average.
    pub(super) database_reads: Rate,
    /// The writes, counter changes and touches in the traffic, fills left out.
    pub(super) writes: u64,
    /// The deletes.
    pub(super) deletes: u64,
    /// The misses by cause.
    pub(super) causes: MissCauses,
    /// Whether the causes come from every key, or else from a sample.
    pub(super) causes_exact: bool,
    /// Live items lost for want of memory, warm-up included.
    pub(super) evictions: u64,
    /// The items held at the end.
    pub(super) items: u64,
    /// Their sizes, summed.
    pub(super) bytes: u64,
    /// Whether any server ran short of memory.
    pub(super) filled: bool,
    /// The traffic over time, warm-up included.
    pub(super) timeline: Vec<ReplayInterval>,
    /// Each server.
    pub(super) servers: Vec<ReplayServer>,
    /// Each slab class in use at the end, summed over the servers.
    pub(super) classes: Vec<ReplayClass>,
    /// For one shard of a fleet, the raw counts that `merge_replays` needs.
    pub(super) shard: Option<Value>,
    /// What the reader should act on.
    pub(super) warnings: Vec<String>,
    /// What was taken for granted.
    pub(super) assumptions: Vec<String>,
}

/// What was replayed and how, which is the same in every shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct ReplaySetting {
    /// The name of the trace or workload.
    pub(super) traffic: String,
    /// The trace's layout, or nothing for a workload.
    pub(super) format: Option<TraceFormat>,
    /// How the servers decided what to keep.
    pub(super) model: CacheModel,
    /// The memcached release modelled.
    pub(super) version: Option<ServerVersion>,
    /// What followed a miss.
    pub(super) on_miss: OnMiss,
    /// The bytes of each server, unless it was sized in items.
    pub(super) memory: Option<u64>,
    /// The items that each server could hold, if it was sized so.
    pub(super) item_limit: Option<u64>,
    /// How long the traffic lasted, warm-up included.
    pub(super) duration: Duration,
    /// Its mean requests per second.
    pub(super) rate: Rate,
    /// When the warm-up ended.
    pub(super) warmup: Duration,
    /// How many requests the warm-up took.
    pub(super) warmup_requests: u64,
    /// The share of the keys that was simulated.
    pub(super) sample: f64,
    /// The rows of the trace that could not be read, and were skipped.
    pub(super) skipped_rows: u64,
    /// The length of each interval of the timeline.
    pub(super) interval: Duration,
}

/// One interval of a replay.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct ReplayInterval {
    /// When it starts, counted from the first request.
    pub(super) start: Duration,
    /// The reads.
    gets: u64,
    /// The reads that found their item.
    hits: u64,
    /// The reads that did not.
    misses: u64,
    /// Hits over gets.
    pub(super) hit_ratio: Option<f64>,
    /// The share of the bytes read that came from the cache.
    pub(super) byte_hit_ratio: Option<f64>,
    /// Misses per second.
    pub(super) database_reads: Rate,
}

/// One server after a replay.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct ReplayServer {
    /// Its address, if it is one of a fleet.
    pub(super) server: Option<String>,
    /// The requests that it got.
    pub(super) requests: u64,
    /// The reads among them.
    pub(super) gets: u64,
    /// The reads that missed.
    pub(super) misses: u64,
    /// Hits over gets.
    pub(super) hit_ratio: Option<f64>,
    /// The items that it holds.
    pub(super) items: u64,
    /// Their sizes, summed.
    pub(super) bytes: u64,
    /// The memory that it has taken for them.
    pub(super) memory_used: u64,
    /// Live items lost for want of memory: evicted, dropped with a moved page, or refused.
    pub(super) evictions: u64,
    /// Pages moved between slab classes.
    pub(super) pages_moved: u64,
    /// Whether it ran short of memory.
    pub(super) filled: bool,
}

/// One slab class after a replay.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct ReplayClass {
    /// Its number, as in `stats slabs`.
    pub(super) id: u32,
    /// The bytes in each chunk.
    pub(super) chunk_size: u32,
    /// Its pages of 1 MiB.
    pub(super) pages: u64,
    /// The items in it.
    pub(super) items: u64,
    /// Their sizes, summed.
    pub(super) bytes: u64,
    /// Bytes lost to rounding items up to the chunk size, and at the ends of pages.
    pub(super) wasted_bytes: u64,
    /// Bytes in chunks that hold nothing.
    pub(super) free_bytes: u64,
    /// Live items evicted from it.
    pub(super) evictions: u64,
    /// The seconds for which the last of those had been idle, on the server where that is least.
    pub(super) evicted_age: Option<u32>,
}

impl ReplayClass {
    fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.pages, other.pages),
            (&mut self.items, other.items),
            (&mut self.bytes, other.bytes),
            (&mut self.wasted_bytes, other.wasted_bytes),
            (&mut self.free_bytes, other.free_bytes),
            (&mut self.evictions, other.evictions),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.evicted_age = self.evicted_age.into_iter().chain(other.evicted_age).min();
    }
}

fn per_second(count: u64, micros: u64) -> Rate {
    Rate(count as f64 / Duration(micros.max(1)).as_seconds())
}

fn intervals(
    setting: &ReplaySetting,
    timeline: &[Tally],
    sample: KeySample,
) -> Vec<ReplayInterval> {
    let interval = |(index, tally): (u64, &Tally)| {
        let start = setting.interval.0.saturating_mul(index);
        let estimate = tally.estimate(sample);
        let length = setting.interval.0.min(setting.duration.0.saturating_sub(start));
        ReplayInterval {
            start: Duration(start),
            gets: tally.gets,
            hits: tally.gets - estimate.misses,
            misses: estimate.misses,
            hit_ratio: estimate.hit_ratio,
            byte_hit_ratio: estimate.byte_hit_ratio,
            database_reads: per_second(estimate.misses, length),
        }
    };
    (0..).zip(timeline).map(interval).collect()
}

fn classes(servers: &[ServerRecord]) -> Vec<ReplayClass> {
    let mut by_id = BTreeMap::<u32, ReplayClass>::new();
    for class in servers.iter().flat_map(|server| &server.classes) {
        by_id.entry(class.id).and_modify(|sum| sum.add(class)).or_insert_with(|| class.clone());
    }
    by_id.into_values().collect()
}

impl ReplayReport {
    pub(in crate::analysis::capacity) fn causes(&self) -> MissCauses {
        self.causes
    }

    pub(super) fn new(record: Record, shard: Option<Shard>) -> Result<Self> {
        let raw = shard.map(
            |Shard { index, count }| json!({"index": index, "count": count, "record": record}),
        );
        let Record { setting, notes: (mut warnings, assumptions), undealt, timeline, servers } =
            record;
        let sample = KeySample::new(setting.sample)?;
        let total = servers.iter().fold(undealt, |sum, server| sum.plus(&server.tally));
        let estimate = total.estimate(sample);
        let unplaced = MissCauses { no_server: undealt.misses(), ..MissCauses::default() };
        let causes = servers.iter().fold(unplaced, |sum, server| sum.plus(server.causes));
        let sum = |of: fn(&ReplayServer) -> u64| {
            servers.iter().map(|server| of(&server.row)).fold(0, u64::saturating_add)
        };
        let filled = servers.iter().any(|server| server.row.filled);

        if let Some(Shard { index, count }) = shard.filter(|shard| shard.count > 1) {
            warnings
                .push(format!("This is only shard {index} of {count}; merge it with the others."));
        }
        warnings.extend(cautions::about_counts(&total, &undealt, sample, setting.on_miss));
        if !filled {
            warnings.push(
                "The cache never filled, so memory did not limit this hit ratio. Longer traffic \
                 may fill it."
                    .into(),
            );
        }
        Ok(Self {
            requests: total.requests(),
            gets: total.gets,
            hits: total.gets - estimate.misses,
            misses: estimate.misses,
            hit_ratio: estimate.hit_ratio,
            hit_ratio_error: estimate.error,
            get_bytes: total.get_bytes,
            missed_bytes: estimate.missed_bytes,
            byte_hit_ratio: estimate.byte_hit_ratio,
            database_reads: per_second(
                estimate.misses,
                setting.duration.0.saturating_sub(setting.warmup.0),
            ),
            writes: total.writes,
            deletes: total.deletes,
            causes: causes.scaled_to(estimate.misses),
            causes_exact: sample.is_all() && servers.iter().all(|server| server.causes_exact),
            evictions: sum(|server| server.evictions),
            items: sum(|server| server.items),
            bytes: sum(|server| server.bytes),
            filled,
            timeline: intervals(&setting, &timeline, sample),
            classes: classes(&servers),
            servers: servers.into_iter().map(|server| server.row).collect(),
            shard: raw,
            warnings,
            assumptions,
            setting,
        })
    }
}

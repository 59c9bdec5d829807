//! A world's counts as the figures that people read.

use schemars::JsonSchema;
use serde::Serialize;

use super::study::Study;
use super::world::World;
use crate::replay::variance_of_sum;
use crate::report::ratio;
use crate::units::{Duration, Rate};

/// The hit ratio has recovered when it stays this close to the one with no change.
const RECOVERED_WITHIN: f64 = 0.01;

/// One interval of a migration.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MigrationInterval {
    /// When it starts, in seconds.
    pub start: f64,
    /// How long it lasts. The last may be short.
    pub seconds: f64,
    /// Reads.
    pub gets: u64,
    /// Reads that found an item, stale or not.
    pub hits: u64,
    /// Reads that found none, or could reach no server.
    pub misses: u64,
    /// Hits over reads.
    pub hit_ratio: Option<f64>,
    /// Misses per second.
    pub database_reads: f64,
    /// Hits on a value that a later write or delete replaced elsewhere.
    pub stale_reads: u64,
    /// Hits that came from a key's old server, under `read-old`.
    pub old_server_hits: u64,
    /// The misses of the same traffic with no change.
    pub baseline_misses: u64,
    /// The requests to each of the report's `servers`.
    pub server_requests: Vec<u64>,
    /// The bytes of memory that each of them has taken by the end.
    pub server_memory: Vec<u64>,
}

impl MigrationInterval {
    fn end(&self) -> f64 {
        self.start + self.seconds
    }

    fn is_recovered_with(&self, misses: u64) -> bool {
        misses as f64 - self.baseline_misses as f64 <= RECOVERED_WITHIN * self.gets as f64
    }

    /// Whether the database could do without the old servers in this interval.
    pub(super) fn could_drop_old(&self, limit: Option<Rate>) -> bool {
        let misses = self.misses + self.old_server_hits;
        limit.map_or_else(
            || self.is_recovered_with(misses),
            |limit| misses as f64 / self.seconds <= limit.0,
        )
    }
}

impl Study {
    pub(super) fn interval_of(&self, world: &World, index: usize) -> MigrationInterval {
        let (counts, gets, seconds) =
            (&world.timeline[index], self.gets(index), self.seconds(index));
        let scale = |count: u64| self.plan.sample.scale(count);
        let misses = scale(counts.misses()).min(gets);
        let servers = world.timeline.last().map_or(0, |last| last.requests.len());
        let per_server = |values: &[u64]| {
            values.iter().copied().chain(std::iter::repeat(0)).take(servers).collect::<Vec<_>>()
        };
        MigrationInterval {
            start: Duration(index as u64 * self.interval).as_seconds(),
            seconds,
            gets,
            hits: gets - misses,
            misses,
            hit_ratio: ratio(gets - misses, gets),
            database_reads: misses as f64 / seconds,
            stale_reads: scale(counts.stale_reads),
            old_server_hits: scale(counts.old_server_hits),
            baseline_misses: scale(self.worlds[0].timeline[index].misses()).min(gets),
            server_requests: per_server(&counts.requests).into_iter().map(scale).collect(),
            server_memory: per_server(&counts.memory),
        }
    }

    pub(super) fn timeline_of(&self, world: &World) -> Vec<MigrationInterval> {
        (0..world.timeline.len()).map(|index| self.interval_of(world, index)).collect()
    }

    pub(super) fn index_of(&self, interval: &MigrationInterval) -> usize {
        (interval.start / Duration(self.interval).as_seconds()).round() as usize
    }

    /// The standard error of an interval's database load, from the scatter among groups of keys.
    pub(super) fn sampling_error(&self, world: &World, index: usize) -> Option<f64> {
        let (counts, share) = (&world.timeline[index], self.plan.sample.share());
        let variance = variance_of_sum(&counts.misses_by_group);
        (share < 1.0).then(|| libm::sqrt(variance) / share / self.seconds(index))
    }
}

/// The intervals from the one that holds `time` on.
pub(super) fn since(timeline: &[MigrationInterval], time: Duration) -> &[MigrationInterval] {
    &timeline[timeline.partition_point(|interval| interval.end() <= time.as_seconds() + 1e-7)..]
}

/// The interval with the most database load. A sliver at the end is too noisy to count.
pub(super) fn peak(timeline: &[MigrationInterval]) -> Option<&MigrationInterval> {
    let long_enough =
        timeline.iter().rev().filter(|interval| interval.seconds * 4.0 >= timeline[0].seconds);
    long_enough.max_by(|a, b| a.database_reads.total_cmp(&b.database_reads))
}

pub(super) fn seconds_over(timeline: &[MigrationInterval], limit: Rate) -> f64 {
    timeline
        .iter()
        .filter(|interval| interval.database_reads > limit.0)
        .fold(0.0, |sum, interval| sum + interval.seconds)
}

pub(super) fn extra_misses(timeline: &[MigrationInterval]) -> i64 {
    timeline.iter().map(|interval| interval.misses as i64 - interval.baseline_misses as i64).sum()
}

/// The time from which `holds` is true of every interval, unless the last one breaks it.
pub(super) fn holds_from(
    timeline: &[MigrationInterval],
    holds: impl Fn(&MigrationInterval) -> bool,
) -> Option<f64> {
    let first = timeline.iter().rposition(|interval| !holds(interval)).map_or(0, |last| last + 1);
    timeline.get(first).map(|interval| interval.start)
}

pub(super) fn recovered_at(timeline: &[MigrationInterval]) -> Option<f64> {
    holds_from(timeline, |interval| interval.is_recovered_with(interval.misses))
}

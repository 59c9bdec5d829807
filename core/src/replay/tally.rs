//! Counting requests and their outcomes.

use serde::{Deserialize, Serialize};

use super::{Cache, KeySample, Outcome, drive};
use crate::report::ratio;
use crate::store::WriteOutcome;
use crate::traffic::{Access, Note, Op};

/// Misses are counted apart for this many groups of keys, whose spread gives a sample's error.
pub(crate) const GROUPS: usize = 16;

/// The variance of the groups' total, from their spread.
pub(crate) fn variance_of_sum(groups: &[u64; GROUPS]) -> f64 {
    let mean = groups.iter().copied().fold(0, u64::saturating_add) as f64 / GROUPS as f64;
    let squares: f64 = groups.iter().map(|&n| (n as f64 - mean) * (n as f64 - mean)).sum();
    squares * GROUPS as f64 / (GROUPS - 1) as f64
}

/// Counts that only ever rise, and that add up over servers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) gets: u64,
    pub(crate) get_bytes: u64,
    pub(crate) missed_bytes: u64,
    pub(crate) writes: u64,
    pub(crate) deletes: u64,
    /// Writes and fills of items over the size limit.
    pub(crate) too_large: u64,
    /// Misses that no fill followed, of reads that hit on the recording server.
    pub(crate) unfilled: u64,
    /// The items held at the end by servers that evicted.
    crowded_items: u64,
    /// The deletes that reached a server, and the gets that reached one whose misses are not filled.
    played_deletes: u64,
    played_unfilled_gets: u64,
    misses: [u64; GROUPS],
}

impl Tally {
    /// Plays `requests` into one server and counts them. `notice` sees all outcomes but hits.
    #[inline(always)]
    pub(crate) fn play(
        &mut self,
        cache: &mut Cache,
        requests: &[Access],
        mut notice: impl FnMut(&Cache, &Access, Outcome),
    ) {
        let serve = |caches: &mut [Cache], index: usize| {
            let request = &requests[index];
            let outcome = caches[0].apply(request, 0);
            let write = match outcome {
                Outcome::Hit(_) => {
                    if request.note == Note::Held {
                        notice(&caches[0], request, Outcome::Change(WriteOutcome::Stored));
                    }
                    return;
                }
                Outcome::Miss(fill) => {
                    self.count_miss(request);
                    self.unfilled += u64::from(fill.is_none() && request.note == Note::Hit);
                    fill
                }
                Outcome::Change(write) => Some(write),
            };
            self.too_large += u64::from(write == Some(WriteOutcome::TooLarge));
            notice(&caches[0], request, outcome);
        };
        drive(std::slice::from_mut(cache), requests, |_| 0, serve);
        let Self { gets, deletes, .. } = *self;
        self.count_all(requests);
        self.played_deletes += self.deletes - deletes;
        self.played_unfilled_gets += if cache.fills() { 0 } else { self.gets - gets };
    }

    /// Counts requests, whatever became of them.
    #[inline]
    pub(crate) fn count_all<'a>(&mut self, requests: impl IntoIterator<Item = &'a Access>) {
        let (mut all, mut gets, mut get_bytes, mut deletes) = (0, 0, 0, 0);
        for request in requests {
            let is_get = u64::from(request.op == Op::Get);
            all += 1;
            gets += is_get;
            get_bytes += is_get * u64::from(request.size);
            deletes += u64::from(request.op == Op::Delete);
        }
        self.gets += gets;
        self.get_bytes = self.get_bytes.saturating_add(get_bytes);
        self.writes += all - gets - deletes;
        self.deletes += deletes;
    }

    #[inline(always)]
    pub(crate) fn count_miss(&mut self, request: &Access) {
        self.misses[(request.id >> 32) as usize % GROUPS] += 1;
        self.missed_bytes += u64::from(request.size);
    }

    pub(crate) fn misses(&self) -> u64 {
        self.misses.iter().copied().fold(0, u64::saturating_add)
    }

    pub(crate) fn requests(&self) -> u64 {
        self.gets.saturating_add(self.writes).saturating_add(self.deletes)
    }

    /// The final counts of servers that have evicted and hold `items`, which a sample's error needs.
    #[must_use]
    pub(crate) fn crowded_with(self, items: u64) -> Self {
        Self { crowded_items: items, ..self }
    }

    #[must_use]
    pub(crate) fn plus(self, other: &Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    /// What has been counted since `earlier`.
    #[must_use]
    pub(crate) fn since(self, earlier: &Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    fn combine(self, other: &Self, by: fn(u64, u64) -> u64) -> Self {
        Self {
            gets: by(self.gets, other.gets),
            get_bytes: by(self.get_bytes, other.get_bytes),
            missed_bytes: by(self.missed_bytes, other.missed_bytes),
            writes: by(self.writes, other.writes),
            deletes: by(self.deletes, other.deletes),
            too_large: by(self.too_large, other.too_large),
            unfilled: by(self.unfilled, other.unfilled),
            crowded_items: by(self.crowded_items, other.crowded_items),
            played_deletes: by(self.played_deletes, other.played_deletes),
            played_unfilled_gets: by(self.played_unfilled_gets, other.played_unfilled_gets),
            misses: std::array::from_fn(|group| by(self.misses[group], other.misses[group])),
        }
    }

    /// The figures for all keys, from a tally of every get and of the misses in `sample`.
    pub(crate) fn estimate(&self, sample: KeySample) -> Estimate {
        let misses = sample.scale(self.misses()).min(self.gets);
        let missed_bytes = sample.scale(self.missed_bytes).min(self.get_bytes);
        let hit_ratio = ratio(self.gets - misses, self.gets);
        Estimate {
            misses,
            missed_bytes,
            hit_ratio,
            byte_hit_ratio: ratio(self.get_bytes - missed_bytes, self.get_bytes),
            error: hit_ratio.filter(|_| !sample.is_all()).map(|it| self.error(sample.share(), it)),
        }
    }

    /// How far a sample of `share` of the keys may leave the hit ratio from the truth.
    fn error(&self, share: f64, hit_ratio: f64) -> f64 {
        let (gets, misses) = (self.gets as f64, self.misses().max(1) as f64);
        // With next to no misses in the sample, their spread understates what it overlooked.
        let variance = variance_of_sum(&self.misses).max(2.0);
        let luck = variance.sqrt() / share / gets;

        // A sample with too many keys also crowds its caches, for all groups alike, so their spread
        // cannot show it. The surplus is about 1/√items. A concave curve loses at most that share
        // of its hit ratio, and less where the keys that miss are many and each misses seldom.
        let items = self.crowded_items as f64 * share;
        let slope = hit_ratio.min(items * variance / (misses * misses));
        let crowding = slope / items.max(1.0).sqrt();

        // Most samples lack the few hottest keys. Those miss after each delete or, where nothing
        // fills them, perhaps as often as the others.
        let unseen = |all: u64, played: u64| (all as f64 - played as f64 / share).abs();
        let hot_misses = match self.played_unfilled_gets {
            0 => unseen(self.deletes, self.played_deletes),
            played => unseen(self.gets, played) * misses / played as f64,
        };
        libm::hypot(T_95 * (luck + crowding) * (1.0 - share).sqrt(), hot_misses / gets).min(1.0)
    }
}

/// Student's t for 95% with one degree of freedom fewer than [`GROUPS`].
const T_95: f64 = 2.13;

/// Misses and ratios for all keys. They are exact unless keys were sampled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub(crate) misses: u64,
    pub(crate) missed_bytes: u64,
    pub(crate) hit_ratio: Option<f64>,
    pub(crate) byte_hit_ratio: Option<f64>,
    /// Half the width of an interval that holds the true hit ratio at least 95% of the time.
    pub(crate) error: Option<f64>,
}

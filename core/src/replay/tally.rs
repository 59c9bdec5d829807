//! Counting requests and their outcomes.

use serde::{Deserialize, Serialize};

use super::{Cache, KeySample, Outcome, drive};
use crate::report::ratio;
use crate::store::WriteOutcome;
use crate::traffic::{Access, Note, Op};

/// Misses are counted apart for this many groups of keys, whose spread gives a sample's error.
const GROUPS: usize = 16;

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
        self.count_all(requests);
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
        self.get_bytes += get_bytes;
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
            misses: std::array::from_fn(|group| by(self.misses[group], other.misses[group])),
        }
    }

    /// The figures for all keys, from a tally of every get and of the misses in `sample`.
    pub(crate) fn estimate(&self, sample: KeySample) -> Estimate {
        let misses = sample.scale(self.misses()).min(self.gets);
        let missed_bytes = sample.scale(self.missed_bytes).min(self.get_bytes);
        let mean = self.misses() as f64 / GROUPS as f64;
        let squares: f64 = self.misses.iter().map(|&n| (n as f64 - mean) * (n as f64 - mean)).sum();
        // With next to no misses in the sample, their spread understates what it overlooked.
        let variance = (squares * GROUPS as f64 / (GROUPS - 1) as f64).max(2.0);
        let deviation = (variance * (1.0 - sample.share())).sqrt() / sample.share();
        Estimate {
            misses,
            missed_bytes,
            hit_ratio: ratio(self.gets - misses, self.gets),
            byte_hit_ratio: ratio(self.get_bytes - missed_bytes, self.get_bytes),
            error: (!sample.is_all() && self.gets > 0)
                .then(|| (T_95 * deviation / self.gets as f64).min(1.0)),
        }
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
    /// Half the width of the hit ratio's 95% interval.
    pub(crate) error: Option<f64>,
}

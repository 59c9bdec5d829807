//! One reading of the traffic into servers of many sizes, as `curve` and `size` need.

use super::cautions;
use crate::job::Progress;
use crate::placement::Fleet;
use crate::replay::{CachePlan, CacheUsage, Estimate, Feed, Ladder, Rung, Shard, Tally, Warmup};
use crate::traffic::Requests;
use crate::units::{Duration, Rate};
use crate::{Host, Result};

/// What a whole fleet did at one size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trial {
    pub(super) tally: Tally,
    pub(super) estimate: Estimate,
    pub(super) evicts: bool,
    /// Misses per second: on average, and in the busiest window.
    pub(super) mean_reads: Rate,
    pub(super) peak_reads: Rate,
}

/// What the servers of a sweep have in common.
#[derive(Clone)]
pub(super) struct Scope {
    pub(super) fleet: Option<Fleet>,
    pub(super) warmup: Warmup,
    /// The length of the windows in which to look for the peak of misses.
    pub(super) window: Option<Duration>,
}

pub(super) struct Sweep {
    pub(super) feed: Feed<Ladder>,
    pub(super) plans: Vec<CachePlan>,
    window: Option<Duration>,
    window_end: u64,
    /// For each plan and then the ceiling, the misses before this window and the most in any.
    windows: Vec<(u64, u64)>,
}

impl Sweep {
    /// A sweep of `plans`, each server being a [`Ladder`] that `make` builds from them.
    pub(super) fn new(
        requests: Requests,
        plans: Vec<CachePlan>,
        make: fn(&[CachePlan]) -> Result<Ladder>,
        scope: Scope,
        host: &Host,
    ) -> Result<Self> {
        let Scope { fleet, warmup, window } = scope;
        let share = (plans[0].sample, Shard::WHOLE, warmup);
        let feed = Feed::new(requests, fleet, share, host, || make(&plans))?;
        let windows = vec![(0, 0); plans.len() + 1];
        let window_end = window.filter(|_| warmup == Warmup::None).map_or(u64::MAX, |it| it.0);
        Ok(Self { feed, plans, window, window_end, windows })
    }

    pub(super) fn advance(&mut self, budget: u64) -> Result<Progress> {
        let width = self.feed.stations[0].width();
        if self.feed.advance(self.window_end, budget.div_ceil(width))?
            && let (Some(window), Some(start), Some(next)) =
                (self.window, self.feed.warmed_at(), self.feed.requests.next_time())
        {
            self.close_window();
            self.window_end = next - (next - start.0) % window.0 + window.0;
        }
        let progress = self.feed.requests.progress();
        if progress.finished {
            self.feed.finish()?;
            self.close_window();
        }
        Ok(progress)
    }

    fn close_window(&mut self) {
        for index in (0..self.windows.len()).filter(|_| self.window.is_some()) {
            let misses = self.total(index).0.misses();
            let (before, most) = self.windows[index];
            self.windows[index] = (misses, most.max(misses.saturating_sub(before)));
        }
    }

    /// The counts under the plan at `index`, or past the last for the ceiling, and whether any
    /// server evicted.
    fn total(&self, index: usize) -> (Tally, bool) {
        let rung = |ladder: &Ladder| match index < self.plans.len() {
            true => ladder.rung(index),
            false => ladder.ceiling().map_or_else(Rung::default, |(rung, _)| rung),
        };
        let rungs = self.feed.stations.iter().map(rung);
        rungs.fold((self.feed.undealt().1, false), |(sum, evicts), rung| {
            (sum.plus(&rung.counted), evicts || rung.evicts)
        })
    }

    /// The results under the plan at `index`.
    pub(super) fn trial(&self, index: usize) -> Trial {
        let (tally, evicts) = self.total(index);
        let sample = self.plans[0].sample;
        let estimate = tally.estimate(sample);
        let counted =
            Duration(self.feed.requests.duration().0 - self.feed.warmed_at().unwrap_or_default().0);
        let mean_reads = Rate(estimate.misses as f64 / counted.as_seconds());
        let peak_reads = self.window.map_or(mean_reads, |window| {
            Rate(sample.scale(self.windows[index].1) as f64 / window.min(counted).as_seconds())
        });
        Trial { tally, estimate, evicts, mean_reads, peak_reads }
    }

    /// The results with no limit on memory. The ladders must be rising ones.
    pub(super) fn ceiling(&self) -> Trial {
        self.trial(self.plans.len())
    }

    /// The most that any one server has needed to hold everything, and its position in the fleet.
    pub(super) fn fullest(&self) -> (u64, usize) {
        let needs = self.feed.stations.iter().map(|it| it.ceiling().map_or(0, |(_, need)| need));
        needs.zip(self.feed.positions().iter().copied()).max().unwrap_or_default()
    }

    /// What each server holds under the plan at `index`.
    pub(super) fn usage(&self, index: usize) -> impl Iterator<Item = CacheUsage> {
        self.feed.stations.iter().map(move |ladder| ladder.usage(index))
    }

    /// The warnings and assumptions that go with `trial`.
    pub(super) fn notes(&self, trial: &Trial) -> (Vec<String>, Vec<String>) {
        let plan = &self.plans[0];
        let (mut warnings, mut assumptions) = self.feed.notes();
        let undealt = self.feed.undealt().1;
        warnings.extend(cautions::about_counts(&trial.tally, &undealt, plan.sample, plan.on_miss));
        assumptions.splice(0..0, plan.assumptions(&self.feed.requests));
        (warnings, assumptions)
    }
}

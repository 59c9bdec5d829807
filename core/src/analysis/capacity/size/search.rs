//! Closing in on the least memory that meets a goal, a few sizes for each reading of the traffic.

use super::goal::Goal;
use crate::analysis::capacity::sweep::{Scope, Sweep, Trial};
use crate::replay::{CacheModel, CachePlan, CacheUsage, Capacity, Ladder};
use crate::traffic::{Reading, Traffic};
use crate::units::Size;
use crate::{Host, Result};

/// The sizes tried in each reading after the first. An even number suits two cores.
const PROBES: u64 = 4;

/// The search ends within 1 MiB, or within one part in this many.
const PRECISION: u64 = 500;

/// What every reading shares.
pub(super) struct Study {
    pub(super) traffic: Traffic,
    pub(super) goal: Goal,
    pub(super) host: Host,
}

impl Study {
    pub(super) fn sweep(
        &self,
        plans: Vec<CachePlan>,
        make: fn(&[CachePlan]) -> Result<Ladder>,
        scope: &Scope,
    ) -> Result<Sweep> {
        let reading = Reading { keys: scope.fleet.is_some(), ..Reading::default() };
        Sweep::new(self.traffic.open(&self.host, reading)?, plans, make, scope.clone(), &self.host)
    }
}

/// A size that meets the goal.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub(super) mib: u64,
    pub(super) trial: Trial,
    pub(super) usage: Vec<CacheUsage>,
}

impl Found {
    pub(super) fn of(sweep: &Sweep, index: usize) -> Self {
        let usage = sweep.usage(index).collect();
        Self { mib: mib(&sweep.plans[index]), trial: sweep.trial(index), usage }
    }
}

fn mib(plan: &CachePlan) -> u64 {
    plan.capacity.amount() >> 20
}

pub(super) fn at_mib(plan: &CachePlan, mib: u64) -> Result<CachePlan> {
    plan.with_capacity(Capacity::Memory(Size::mib(mib)))
}

/// memcached refuses to start with less than twice its item size limit.
pub(super) fn least_mib(plan: &CachePlan) -> u64 {
    match plan.model {
        CacheModel::Memcached => (2 * plan.store.max_item_size.0).div_ceil(1 << 20),
        CacheModel::Lru => 1,
    }
}

pub(super) struct Search {
    pub(super) plan: CachePlan,
    pub(super) scope: Scope,
    /// The largest size below `found` that is taken to miss the goal.
    fails: u64,
    pub(super) found: Option<Found>,
}

impl Search {
    /// A search above `fails`, perhaps below a size already `found`.
    pub(super) fn new(plan: CachePlan, scope: Scope, fails: u64, found: Option<Found>) -> Self {
        Self { fails: fails.max(least_mib(&plan) - 1), plan, scope, found }
    }

    /// The first reading: sizes that double, and no limit at all.
    pub(super) fn survey(&self, study: &Study) -> Result<Sweep> {
        let sizes = std::iter::successors(Some(self.fails + 1), |mib| Some(mib * 2));
        let most = Capacity::MAX >> 20;
        let sizes = sizes.take_while(|&mib| mib < most).chain([most]);
        let plans = sizes.map(|mib| at_mib(&self.plan, mib)).collect::<Result<_>>()?;
        study.sweep(plans, Ladder::rising, &self.scope)
    }

    /// Narrows the range by the results of a reading.
    pub(super) fn learn(&mut self, sweep: &Sweep, goal: &Goal) {
        for (index, plan) in sweep.plans.iter().enumerate() {
            if goal.is_met_by(&sweep.trial(index)) {
                self.found = Some(Found::of(sweep, index));
                return;
            }
            self.fails = mib(plan);
        }
    }

    /// The next reading, unless the range is narrow enough or no size will do.
    pub(super) fn next(&self, study: &Study) -> Result<Option<Sweep>> {
        let Some(Found { mib, .. }) = self.found else { return Ok(None) };
        let gap = mib - self.fails;
        if gap <= (mib / PRECISION).max(1) {
            return Ok(None);
        }
        let parts = gap.min(PROBES + 1);
        let probe = |part| at_mib(&self.plan, self.fails + gap * part / parts);
        let plans = (1..parts).map(probe).collect::<Result<_>>()?;
        study.sweep(plans, Ladder::of, &self.scope).map(Some)
    }
}

//! What a cache is sized for.

use crate::analysis::capacity::sweep::Trial;
use crate::replay::MissCauses;
use crate::report::{count, percent, plural};
use crate::units::{Duration, Rate};
use crate::{Error, Result};

/// Everything that must hold.
#[derive(Clone, Copy, Debug)]
pub(super) struct Goal {
    pub(super) hit_ratio: Option<f64>,
    pub(super) database_reads: Option<Rate>,
    pub(super) no_evictions: bool,
    /// The window in which database reads are counted.
    pub(super) window: Duration,
}

impl Goal {
    pub(super) fn checked(self) -> Result<Self> {
        if self.hit_ratio.is_some_and(|ratio| ratio <= 0.0 || ratio > 1.0) {
            let reason = "this must be above 0 and at most 1; write 95% as 0.95";
            return Err(Error::value(reason).in_field("hit_ratio"));
        }
        if self.window < Duration::seconds(1) {
            return Err(Error::value("this must be at least a second").in_field("interval"));
        }
        if self.hit_ratio.is_none() && self.database_reads.is_none() && !self.no_evictions {
            let reason = "give a goal: hit_ratio, database_reads or no_evictions";
            return Err(Error::request(reason).in_field("hit_ratio"));
        }
        Ok(self)
    }

    pub(super) fn is_met_by(&self, trial: &Trial) -> bool {
        self.hit_ratio.is_none_or(|goal| trial.estimate.hit_ratio.is_some_and(|it| it >= goal))
            && self.database_reads.is_none_or(|limit| trial.peak_reads <= limit)
            && !(self.no_evictions && (trial.evicts || trial.tally.too_large > 0))
    }

    pub(super) fn in_words(&self) -> String {
        let parts = [
            self.hit_ratio.map(|ratio| format!("a hit ratio of {}", percent(ratio))),
            self.database_reads.map(|limit| format!("database reads of at most {limit}")),
            self.no_evictions.then(|| "no evictions".into()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" and ")
    }

    /// Why even `ceiling`, whose misses have these `causes`, falls short.
    pub(super) fn shortfall(&self, ceiling: &Trial, causes: MissCauses) -> String {
        let Trial { tally, estimate, peak_reads, .. } = ceiling;
        if self.no_evictions && tally.too_large > 0 {
            let writes = plural(tally.too_large, "write");
            return format!("{writes} had a key or value too large to store; see `max_item_size`.");
        }
        let Some(best) = estimate.hit_ratio else { return "The traffic has no reads.".into() };
        let best = match self.hit_ratio.is_some_and(|goal| best < goal) {
            true => format!("the hit ratio is {}", percent(best)),
            false => format!("database reads reach {peak_reads} in the busiest {}", self.window),
        };
        let listed = MissCauses::LABELS.into_iter().zip(causes.counts()).filter(|(_, n)| *n > 0);
        let listed: Vec<_> = listed.map(|(cause, n)| format!("{} {cause}", count(n))).collect();
        let advice = match causes.counts().into_iter().max() {
            most if most == Some(causes.first_seen) => {
                " Longer traffic, or a `warmup`, would count fewer first reads."
            }
            most if most == Some(causes.expired) => " Longer TTLs would help.",
            _ => "",
        };
        format!("Even with unlimited memory {best}. The misses are {}.{advice}", listed.join(", "))
    }
}

//! Counts per interval, for traffic whose length is not known in advance.

use crate::replay::Tally;
use crate::report::count;
use crate::units::Duration;
use crate::{Error, Result};

/// The most intervals of a length that the user chose.
const MAX_INTERVALS: usize = 100_000;

/// With no length chosen, intervals merge whenever there would be more than this.
const USUAL_INTERVALS: usize = 120;

/// How many merge each time: from 1 s to 2 s, 10 s, 30 s, 1 min and on to a day, then in twos.
const MERGES: [usize; 12] = [2, 5, 3, 2, 2, 5, 3, 2, 2, 3, 2, 2];

pub(super) struct Timeline {
    interval: Duration,
    /// How often intervals have merged, unless their length is fixed.
    merges: Option<usize>,
    /// Everything counted up to the end of each interval.
    totals: Vec<Tally>,
}

impl Timeline {
    pub(super) fn new(interval: Option<Duration>) -> Result<Self> {
        if interval == Some(Duration(0)) {
            return Err(Error::value("this must be above 0").in_field("interval"));
        }
        let merges = interval.is_none().then_some(0);
        Ok(Self { interval: interval.unwrap_or(Duration::seconds(1)), merges, totals: Vec::new() })
    }

    /// When the current interval ends.
    pub(super) fn next_cut(&self) -> u64 {
        self.interval.0.saturating_mul(self.totals.len() as u64 + 1)
    }

    /// Ends the current interval, which another follows.
    pub(super) fn cut(&mut self, total: Tally) -> Result<()> {
        self.totals.push(total);
        match &mut self.merges {
            Some(merges) if self.totals.len() == USUAL_INTERVALS => {
                let factor = MERGES.get(*merges).copied().unwrap_or(2);
                self.totals =
                    self.totals.iter().copied().skip(factor - 1).step_by(factor).collect();
                self.interval.0 *= factor as u64;
                *merges += 1;
            }
            None if self.totals.len() == MAX_INTERVALS => {
                let most = count(MAX_INTERVALS as u64);
                let reason = format!("the traffic lasts over {most} intervals; make them longer");
                return Err(Error::limit(reason).in_field("interval"));
            }
            _ => {}
        }
        Ok(())
    }

    /// The length of the intervals, and the counts within each.
    pub(super) fn finish(&self, total: Tally) -> (Duration, Vec<Tally>) {
        let starts = std::iter::once(Tally::default()).chain(self.totals.iter().copied());
        let ends = self.totals.iter().chain([&total]);
        (self.interval, starts.zip(ends).map(|(start, end)| end.since(&start)).collect())
    }
}

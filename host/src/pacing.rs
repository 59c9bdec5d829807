//! Stepping a job in slices of time, so that its caller can show progress and notice a cancel.

use std::time::{Duration, Instant};

use memtwin_core::Result;
use memtwin_core::job::Progress;
use memtwin_core::operations::{Outcome, Run};

const SLICE: Duration = Duration::from_millis(50);

/// A [`Run`] whose steps take about 50 ms each.
pub struct PacedRun {
    run: Run,
    budget: u64,
}

impl PacedRun {
    /// Takes over a started run.
    pub fn new(run: Run) -> Self {
        Self { run, budget: 1 << 16 }
    }

    /// Works for one slice of time.
    pub fn step(&mut self) -> Result<Progress> {
        let started = Instant::now();
        let progress = self.run.advance(self.budget)?;
        let room = SLICE.div_duration_f64(started.elapsed()).clamp(0.25, 4.0);
        self.budget = ((self.budget as f64 * room) as u64).clamp(1 << 10, 1 << 26);
        Ok(progress)
    }

    /// The report, once a step has said that the job is finished.
    pub fn finish(self) -> Result<Outcome> {
        self.run.finish()
    }
}

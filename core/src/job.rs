//! A long run as a value that the host steps, so the core needs no callback or clock.

use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;

/// How far a job has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Progress {
    /// Units of work done so far.
    pub done: u64,
    /// What `done` counts, such as "requests".
    pub unit: &'static str,
    /// The share of the whole that is done, from 0 to 1, where that is known.
    pub fraction: Option<f64>,
    /// Whether the report is ready.
    pub finished: bool,
}

impl Progress {
    /// The progress of a job with nothing left to do.
    pub const FINISHED: Self = Self { done: 0, unit: "", fraction: Some(1.0), finished: true };
}

/// A run in progress. Its report must not depend on the sizes of the steps.
pub trait Job: Send + 'static {
    /// What the run produces.
    type Report;

    /// Does about `budget` units of work, each worth roughly one replayed request, and always some.
    fn advance(&mut self, budget: u64) -> Result<Progress>;

    /// The report, once [`Job::advance`] has said that the job is finished.
    fn finish(self) -> Result<Self::Report>;
}

/// The job of an operation that is quick enough to answer as it starts.
pub struct Ready<R>(pub R);

impl<R: Send + 'static> Job for Ready<R> {
    type Report = R;

    fn advance(&mut self, _budget: u64) -> Result<Progress> {
        Ok(Progress::FINISHED)
    }

    fn finish(self) -> Result<R> {
        Ok(self.0)
    }
}

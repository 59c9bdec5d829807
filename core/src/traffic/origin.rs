//! What a stream's source records, and what had to be assumed in its place.

use super::TraceFormat;
use crate::units::Duration;

/// A side of the traffic that an assumption bears on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    /// Which requests there are. Every analysis depends on this.
    Requests,
    /// When they arrive.
    Times,
    /// How large their values are.
    Sizes,
    /// How long their values live.
    Ttls,
}

/// Where a stream comes from.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// A few words for a title: a file's name, or a preset's.
    pub name: String,
    /// The trace's layout, or nothing for a workload.
    pub format: Option<TraceFormat>,
    /// Whether the times are the source's own.
    pub has_times: bool,
    /// Whether the value sizes are the source's own.
    pub has_sizes: bool,
    /// Whether the application's fills are among the requests, so that a replay must add none.
    pub records_fills: bool,
    /// How long a workload lasts, if it was given a length.
    pub length: Option<Duration>,
    /// The share of its keys and requests that a thinned workload has left.
    pub thinned: Option<f64>,
    pub(super) assumptions: Vec<(Aspect, String)>,
}

impl Origin {
    /// Whether the requests come from a workload.
    pub fn is_synthetic(&self) -> bool {
        self.format.is_none()
    }

    pub(super) fn assume(&mut self, aspect: Aspect, sentence: impl Into<String>) {
        self.assumptions.push((aspect, sentence.into()));
    }
}

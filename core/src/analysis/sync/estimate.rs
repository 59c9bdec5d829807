//! Means of independent runs, with confidence intervals.

use schemars::JsonSchema;
use serde::Serialize;

use crate::report::Unit;

/// Student's t for a two-sided 95% interval, from 1 degree of freedom.
const STUDENT: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

/// A figure's mean over the runs, and the 95% confidence interval of that mean.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub(super) struct SyncEstimate {
    /// The mean.
    pub mean: f64,
    /// The interval's lower end; null after a single run.
    pub low: Option<f64>,
    /// Its upper end.
    pub high: Option<f64>,
}

impl SyncEstimate {
    /// From one sample per run, of a figure from 0 to `most`. `grain` is what one event adds to it.
    pub(super) fn of(samples: &[f64], grain: f64, most: f64) -> Self {
        let runs = samples.len() as f64;
        let mean = samples.iter().sum::<f64>() / runs;
        let Some(index) = samples.len().checked_sub(2) else {
            return Self { mean, low: None, high: None };
        };
        let freedom = runs - 1.0;
        let student = STUDENT
            .get(index)
            .copied()
            .unwrap_or(1.96 + 2.37 / freedom + 3.1 / (freedom * freedom));
        let variance =
            samples.iter().map(|sample| (sample - mean) * (sample - mean)).sum::<f64>() / freedom;
        // Runs that agree prove little about a rare event: three may have been missed.
        let margin = (student * (variance / runs).sqrt()).max(3.0 * grain / runs);
        Self { mean, low: Some((mean - margin).max(0.0)), high: Some((mean + margin).min(most)) }
    }

    pub(super) fn words(self, unit: Unit) -> String {
        match self.low.zip(self.high) {
            Some((low, high)) if self.mean > 0.0 => format!(
                "{} ({} to {})",
                unit.format(self.mean),
                unit.format(low),
                unit.format(high)
            ),
            _ => unit.format(self.mean),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_follow_students_t() {
        // Mean 3 and standard error 1/√2, with t = 2.776 for 4 degrees of freedom.
        let five = SyncEstimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0], 0.0, f64::MAX);
        assert!(
            (five.high.unwrap() - 4.963).abs() < 0.001 && (five.low.unwrap() - 1.037).abs() < 0.001
        );
        // Standard error 1/√21, with t = 2.080 for 21.
        let many = SyncEstimate::of(&[4.0, 6.0].repeat(11), 0.0, f64::MAX);
        assert!((many.high.unwrap() - 5.4539).abs() < 0.001);
        assert_eq!(SyncEstimate::of(&[0.0; 3], 1.0, f64::MAX).high, Some(1.0));
    }
}

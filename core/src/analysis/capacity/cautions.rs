//! Warnings that `replay`, `curve` and `size` share.

use crate::replay::{KeySample, OnMiss, Tally};
use crate::report::{percent, plural};

/// A sample whose error is above this is too small to plan with.
const LARGE_ERROR: f64 = 0.01;

/// What is amiss in `total`, of which `undealt` reached no server.
pub(super) fn about_counts(
    total: &Tally,
    undealt: &Tally,
    sample: KeySample,
    on_miss: OnMiss,
) -> Vec<String> {
    let scaled = |count, noun| plural(sample.scale(count), noun);
    let estimate = total.estimate(sample);
    let mut warnings = Vec::new();
    if total.gets == 0 {
        warnings.push("The traffic has no reads, so there is no hit ratio.".into());
    } else if on_miss == OnMiss::None && estimate.misses > total.writes.saturating_mul(2) {
        warnings.push(format!(
            "{} are followed by only {}. If the application stores a value after a miss and the \
             trace does not show it, set `on_miss` to fill.",
            plural(estimate.misses, "missed read"),
            plural(total.writes, "write")
        ));
    }
    if total.unfilled > total.gets / 1000 {
        warnings.push(format!(
            "{} missed here but hit on the recorded server, so no write refills them, and the \
             hit ratio is too low. Set `on_miss` to fill.",
            scaled(total.unfilled, "read")
        ));
    }
    if total.too_large > 0 {
        let writes = scaled(total.too_large, "write");
        warnings.push(format!("{writes} had a key or value too large for the server to store."));
    }
    if undealt.misses() > 0 {
        let reads = scaled(undealt.misses(), "read");
        warnings.push(format!("{reads} had no server, which is down or refuses the key."));
    }
    if let Some(error) = estimate.error.filter(|&error| error > LARGE_ERROR) {
        let error = percent(error);
        warnings.push(format!(
            "The sample leaves the hit ratio uncertain by {error}; enlarge or drop `sample`."
        ));
    }
    warnings
}

/// A hit ratio in words, with its error if keys were sampled.
pub(super) fn hit_ratio_text(ratio: Option<f64>, error: Option<f64>) -> String {
    match (ratio, error) {
        (None, _) => "none".into(),
        (Some(ratio), None) => percent(ratio),
        (Some(ratio), Some(error)) => format!("{} ± {:.2}", percent(ratio), error * 100.0),
    }
}

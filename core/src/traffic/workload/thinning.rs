//! A sample of a workload's keys, made without generating the requests for the others.
//!
//! Every k-th rank of a Zipf law follows the same law, so the sample is a smaller workload at a
//! lower rate.

/// How many of a workload's keys to keep.
#[derive(Clone, Copy, Debug)]
pub enum Thinning {
    /// This share of them.
    ToShare(f64),
    /// A round share that leaves at most this many.
    ToKeys(u64),
}

impl Default for Thinning {
    fn default() -> Self {
        Self::ToShare(1.0)
    }
}

/// What is left of a workload.
#[derive(Clone, Copy, Debug)]
pub struct Thinned {
    /// The share of its keys.
    pub keys: f64,
    /// The share of its requests.
    pub requests: f64,
}

impl Thinning {
    pub(super) fn share_of(self, keys: f64) -> f64 {
        match self {
            Self::ToShare(share) => share,
            Self::ToKeys(most) => {
                let divisors =
                    (0..6).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u32.pow(power)));
                1.0 / divisors
                    .map(f64::from)
                    .find(|divisor| keys / divisor <= most as f64)
                    .unwrap_or(1e6)
            }
        }
    }
}

/// The keys kept of a family, and their share of its requests.
pub(super) fn thin(keys: u64, alpha: f64, share: f64) -> (u64, f64) {
    if share >= 1.0 {
        return (keys, 1.0);
    }
    let kept = ((keys as f64 * share).round() as u64).max(1);
    (kept, libm::pow(share, alpha) * harmonic(kept, alpha) / harmonic(keys, alpha))
}

/// The sum of `rank^-alpha`: term by term for the first ranks, and as an integral for the rest.
fn harmonic(ranks: u64, alpha: f64) -> f64 {
    let exact = ranks.min(1000);
    let head: f64 = (1..=exact).map(|rank| libm::pow(rank as f64, -alpha)).sum();
    let (from, power) = (exact as f64 + 0.5, 1.0 - alpha);
    let span = libm::log((ranks as f64 + 0.5) / from);
    head + libm::pow(from, power)
        * if power == 0.0 { span } else { libm::expm1(power * span) / power }
}

//! A sample of a workload's keys, made without generating the requests for the others.
//!
//! Neighbouring ranks are pooled, and one key with their mean rate stands for them. The sample thus
//! has the same share of the keys, of the requests, and of the requests for the hottest keys.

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

/// Which key of the sample stands for each rank of a family.
#[derive(Clone, Copy)]
pub(super) struct Pooling {
    share: f64,
    /// About this many of the hottest ranks stay apart, and pools widen gradually after them. One
    /// pool of them all would put a third of the traffic on a single server.
    apart: f64,
}

impl Pooling {
    /// The pooling that leaves `share` of `keys`, or nothing if that is all of them.
    pub(super) fn new(keys: u64, share: f64) -> Option<Self> {
        // Narrow pools add keys, and this holds those to about 1% of the sample.
        let apart = (keys as f64 * share / 1500.0).clamp(1.0, 64.0);
        (share < 1.0).then_some(Self { share, apart })
    }

    #[inline]
    pub(super) fn key_of(self, rank: u64) -> u64 {
        let pool =
            self.share * rank as f64 + self.apart * libm::log(1.0 + rank as f64 / self.apart);
        rank.min(pool.round() as u64)
    }
}

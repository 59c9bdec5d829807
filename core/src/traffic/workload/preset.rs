//! Workloads shaped after seven of Twitter's production clusters.
//!
//! The figures are from twitter/cache-trace, `stat/2020Mar.md` (CC BY 4.0; Juncheng Yang, Yao Yue
//! and K. V. Rashmi, OSDI 2020).

use super::{KeyFamily, TtlShare, ValueSizes};
use crate::choice::choice;
use crate::request::OneOrMany;
use crate::units::{Duration, Rate, Size};

choice! {
    /// A ready-made workload.
    pub enum WorkloadPreset {
        /// Twitter's cluster 52: read-heavy, long TTLs.
        Twitter52 = "twitter-52",
        /// Twitter's cluster 18: tiny values, very skewed.
        Twitter18 = "twitter-18",
        /// Twitter's cluster 4: short mixed TTLs.
        Twitter4 = "twitter-4",
        /// Twitter's cluster 14: many deletes.
        Twitter14 = "twitter-14",
        /// Twitter's cluster 12: write-heavy, little reuse.
        Twitter12 = "twitter-12",
        /// Twitter's cluster 37: large short-lived values.
        Twitter37 = "twitter-37",
        /// Twitter's cluster 23: counters.
        Twitter23 = "twitter-23",
    }
}

pub(super) const CREDIT: &str = "The preset's mean sizes, skew, operations, TTLs and rate are from \
    twitter/cache-trace (CC BY 4.0; Juncheng Yang, Yao Yue and K. V. Rashmi, OSDI 2020). Those \
    figures give no key count, spread of sizes or order of requests, so the hit ratio will not be \
    that cluster's.";

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

/// Key bytes, value bytes, alpha, requests per second, percentages of reads, writes and deletes,
/// and (TTL, percentage) pairs.
type Cluster = (u16, u64, f64, f64, [u8; 3], &'static [(u64, u8)]);

impl WorkloadPreset {
    #[rustfmt::skip]
    fn cluster(self) -> Cluster {
        match self {
            Self::Twitter52 => (20, 273, 1.2117, 24_250.0, [93, 6, 0], &[(DAY, 65), (14 * DAY, 27), (12 * HOUR, 7)]),
            Self::Twitter18 => (18, 37, 2.0994, 26_400.0, [97, 2, 0], &[(12 * HOUR, 100)]),
            Self::Twitter4 => (67, 2439, 1.1004, 5260.0, [93, 7, 0], &[(60, 39), (300, 24), (HOUR, 13), (600, 12), (4 * HOUR, 9), (DAY, 3)]),
            Self::Twitter14 => (96, 414, 1.2959, 5810.0, [65, 13, 22], &[(DAY, 100)]),
            Self::Twitter12 => (44, 1030, 0.3048, 4360.0, [20, 80, 0], &[(300, 98), (299, 2)]),
            Self::Twitter37 => (72, 20_134, 0.4251, 4150.0, [63, 37, 0], &[(20, 91), (300, 6), (2 * HOUR, 2), (600, 1)]),
            Self::Twitter23 => (35, 224, 0.274, 8690.0, [36, 61, 2], &[(120, 93), (2700, 5), (5, 3)]),
        }
    }

    pub(super) fn rate(self) -> Rate {
        Rate(self.cluster().3)
    }

    pub(super) fn family(self) -> KeyFamily {
        let (key_size, value_size, alpha, _, operations, ttls) = self.cluster();
        let [reads, writes, deletes] = operations.map(|percent| Some(f64::from(percent) / 100.0));
        let ttl = |&(seconds, percent): &(u64, u8)| TtlShare::Share {
            ttl: Duration::seconds(seconds),
            share: percent.into(),
        };
        KeyFamily {
            key_size: Some(key_size),
            alpha: Some(alpha),
            value_size: Some(ValueSizes::Fixed(Size(value_size))),
            ttl: Some(OneOrMany(ttls.iter().map(ttl).collect())),
            reads,
            writes,
            deletes,
            ..KeyFamily::default()
        }
    }
}

//! The description of some traffic.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::census::zipf_alpha;
use super::{Counts, FamilyCounts};
use crate::keys::key_text;
use crate::report::Unit::{Bytes, Count, Ratio, Seconds, Text};
use crate::report::{
    Axis, BarChart, BarSeries, Block, Describe, Table, View, count, percent, plural, ratio,
};
use crate::traffic::{Op, Requests, TraceFormat};
use crate::units::{Duration, Rate, Size};

/// How many hot keys, TTLs and families are listed.
const HOT_KEYS: usize = 20;
const LISTED: usize = 50;

/// What some traffic is like.
#[derive(Serialize, JsonSchema)]
pub(in crate::analysis::capacity) struct DescribeReport {
    /// The name of the trace or workload.
    traffic: String,
    /// The trace's layout, or nothing for a workload.
    format: Option<TraceFormat>,
    /// All requests.
    requests: u64,
    /// The reads.
    gets: u64,
    /// The writes, counter changes and touches.
    writes: u64,
    /// The deletes.
    deletes: u64,
    /// How long the traffic lasts.
    duration: Duration,
    /// Its mean requests per second.
    rate: Rate,
    /// The requests of its busiest second.
    peak_rate: Rate,
    /// The distinct keys.
    keys: u64,
    /// Whether the figures about distinct keys come from all of them, or else from a sample.
    keys_exact: bool,
    /// The keys that are requested only once.
    keys_seen_once: u64,
    /// The value bytes of all distinct keys, each at its latest size.
    working_set_bytes: u64,
    /// The mean length of a key.
    mean_key_size: f64,
    /// The mean size of a key's value.
    mean_value_size: f64,
    /// Half the keys have a value no larger than this.
    median_value_size: u32,
    /// 99% of the keys have a value no larger than this.
    p99_value_size: u32,
    /// The largest value in any request.
    max_value_size: u32,
    /// The alpha of the Zipf law that best fits the hottest keys, where they are hot enough to tell.
    alpha: Option<f64>,
    /// The requests of each kind.
    operations: Vec<OperationCount>,
    /// The keys by the size of their value.
    sizes: Vec<SizeBand>,
    /// The commonest TTLs, among the writes or, with no writes, among the reads.
    ttls: Vec<TtlCount>,
    /// The most requested keys.
    hot_keys: Vec<RequestedKey>,
    /// The most requested families of keys.
    families: Vec<TrafficFamily>,
    /// The rows of the trace that could not be read, and were skipped.
    skipped_rows: u64,
    /// What the reader should act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// The requests of one kind.
#[derive(Serialize, JsonSchema)]
struct OperationCount {
    /// The kind.
    op: Op,
    /// How many there are.
    requests: u64,
    /// Their share of all requests.
    share: Option<f64>,
}

/// The keys whose values are at most `up_to` bytes, and over half that.
#[derive(Serialize, JsonSchema)]
struct SizeBand {
    /// The upper end of the band.
    up_to: u64,
    /// The mean size in it.
    size: u64,
    /// How many keys there are.
    keys: u64,
    /// Their share of all keys.
    share: Option<f64>,
}

/// The requests with one TTL.
#[derive(Serialize, JsonSchema)]
struct TtlCount {
    /// The TTL in seconds: 0 for none, and negative for already expired.
    ttl: i32,
    /// How many requests have it.
    requests: u64,
    /// Their share of those counted.
    share: Option<f64>,
}

/// One key, and how often it is asked for.
#[derive(Serialize, JsonSchema)]
struct RequestedKey {
    /// The key.
    key: String,
    /// Its requests.
    requests: u64,
    /// Their share of all requests.
    share: Option<f64>,
}

/// The keys of one shape.
#[derive(Serialize, JsonSchema)]
struct TrafficFamily {
    /// The shape, with `*` for each identifier.
    family: String,
    /// The distinct keys.
    keys: u64,
    /// Their requests.
    requests: u64,
    /// Those requests' share of all.
    share: Option<f64>,
    /// The share of them that are reads.
    reads: Option<f64>,
    /// The value bytes of the distinct keys.
    bytes: u64,
}

/// `sizes` is sorted, and each stands for `weight` keys.
fn size_bands(sizes: &[u32], weight: u64) -> Vec<SizeBand> {
    let top = |size: &u32| u64::from(*size).next_power_of_two();
    let band = |band: &[u32]| SizeBand {
        up_to: top(&band[0]),
        size: band.iter().map(|&size| u64::from(size)).sum::<u64>() / band.len() as u64,
        keys: band.len() as u64 * weight,
        share: ratio(band.len() as u64, sizes.len() as u64),
    };
    sizes.chunk_by(|a, b| top(a) == top(b)).map(band).collect()
}

fn ttl_counts([of_reads, of_writes]: [std::collections::BTreeMap<i32, u64>; 2]) -> Vec<TtlCount> {
    let ttls = if of_writes.is_empty() { of_reads } else { of_writes };
    let all = ttls.values().sum();
    let row = |(ttl, requests)| TtlCount { ttl, requests, share: ratio(requests, all) };
    let mut rows: Vec<_> = ttls.into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.requests));
    rows.truncate(LISTED);
    rows
}

impl DescribeReport {
    pub(super) fn new(stream: &Requests, counts: Counts) -> Self {
        let Counts { operations, ttls, mut families, hot, sampled, busiest_second, .. } = counts;
        let (requests, weight) = (stream.count(), sampled.weight());
        let share = |part| ratio(part, requests);
        for key in sampled.iter() {
            let family = families.at(key.family);
            family.keys += weight;
            family.value_bytes += weight * u64::from(key.size);
        }
        let mut families = families.finish(|sum, more| {
            sum.requests += more.requests;
            sum.gets += more.gets;
            sum.keys += more.keys;
            sum.value_bytes += more.value_bytes;
        });
        families.sort_by_key(|(_, family)| Reverse(family.requests));
        let family = |(family, FamilyCounts { requests, gets, keys, value_bytes: bytes })| {
            let (share, reads) = (share(requests), ratio(gets, requests));
            TrafficFamily { family, keys: keys.max(1), requests, share, reads, bytes }
        };

        let mut sizes: Vec<u32> = sampled.iter().map(|key| key.size).collect();
        sizes.sort_unstable();
        let keys = sizes.len() as u64;
        let quantile = |percent: u64| {
            let rank = (keys * percent).div_ceil(100).saturating_sub(1);
            sizes.get(rank as usize).copied().unwrap_or(0)
        };
        let value_bytes: u64 = sizes.iter().map(|&size| u64::from(size)).sum();
        let key_bytes = sampled.iter().map(|key| u64::from(key.key_len)).sum();

        let ranked = hot.ranked();
        let hot_key = |&(key, requests): &(&[u8], u64)| RequestedKey {
            key: key_text(key),
            requests,
            share: share(requests),
        };
        let operation = |(&op, requests)| OperationCount { op, requests, share: share(requests) };
        let (gets, deletes) = (operations[Op::Get as usize], operations[Op::Delete as usize]);
        let mut assumptions = stream.assumptions();
        if weight > 1 {
            assumptions.push(format!("Distinct keys and their sizes come from 1 key in {weight}."));
        }
        Self {
            traffic: stream.origin().name.clone(),
            format: stream.origin().format,
            requests,
            gets,
            writes: requests - gets - deletes,
            deletes,
            duration: stream.duration(),
            rate: stream.rate(),
            peak_rate: Rate((busiest_second as f64).max(stream.rate().0)),
            keys: keys * weight,
            keys_exact: weight == 1,
            keys_seen_once: sampled.iter().filter(|key| !key.repeated).count() as u64 * weight,
            working_set_bytes: value_bytes * weight,
            mean_key_size: ratio(key_bytes, keys).unwrap_or(0.0),
            mean_value_size: ratio(value_bytes, keys).unwrap_or(0.0),
            median_value_size: quantile(50),
            p99_value_size: quantile(99),
            max_value_size: counts.largest_value,
            alpha: zipf_alpha(&ranked),
            operations: Op::ALL
                .iter()
                .zip(operations)
                .filter(|it| it.1 > 0)
                .map(operation)
                .collect(),
            sizes: size_bands(&sizes, weight),
            ttls: ttl_counts(ttls),
            hot_keys: ranked.iter().take(HOT_KEYS).map(hot_key).collect(),
            families: families.into_iter().take(LISTED).map(family).collect(),
            skipped_rows: stream.skipped_rows(),
            warnings: stream.warnings(),
            assumptions,
        }
    }

    fn size_chart(&self) -> BarChart {
        let values = self.sizes.iter().map(|band| band.share.unwrap_or(0.0)).collect();
        BarChart {
            title: "Keys by value size".into(),
            categories: self.sizes.iter().map(|band| format!("≤ {}", Size(band.up_to))).collect(),
            y: Axis::new("Share of keys", Ratio),
            series: vec![BarSeries { name: "keys".into(), values }],
            limits: Vec::new(),
        }
    }
}

impl Describe for DescribeReport {
    fn describe(&self) -> View {
        let about = if self.keys_exact { "" } else { "about " };
        let headline = format!(
            "{} for {about}{}, whose values add up to {}.",
            plural(self.requests, "request"),
            plural(self.keys, "key"),
            Size(self.working_set_bytes)
        );
        let mut view = View::new(format!("Description of {}", self.traffic), headline);
        let [median, p99, max] = [self.median_value_size, self.p99_value_size, self.max_value_size]
            .map(|it| Size(it.into()));
        let once = ratio(self.keys_seen_once, self.keys).map_or(String::new(), percent);
        let alpha =
            self.alpha.map_or("too few repeats to tell".into(), |it| format!("Zipf alpha {it:.2}"));
        view.figure(
            "Traffic",
            format!("{} at {}, peaking at {}", self.duration, self.rate, self.peak_rate),
        )
        .figure("Skew", alpha)
        .figure("Keys seen once", format!("{} ({once})", count(self.keys_seen_once)))
        .figure("Key size", format!("mean {}", Bytes.format(self.mean_key_size)))
        .figure(
            "Value size",
            format!(
                "mean {}, median {median}, 99% up to {p99}, largest {max}",
                Bytes.format(self.mean_value_size)
            ),
        );

        let (requests, share) = (("requests", "Requests", Count), ("share", "Share", Ratio));
        let keys = ("keys", "Keys", Count);
        let families = [
            ("family", "Family", Text),
            keys,
            requests,
            share,
            ("reads", "Reads", Ratio),
            ("bytes", "Values", Bytes),
        ];
        let brief = |table| Table { terminal_rows: Some(10), ..table };
        view.table(brief(Table::of("Key families", &self.families, &families))).table(Table::of(
            "Operations",
            &self.operations,
            &[("op", "Operation", Text), requests, share],
        ));
        if self.sizes.len() > 1 {
            view.add(Block::Bars(self.size_chart())).table(Table::of(
                "Value sizes",
                &self.sizes,
                &[("up_to", "Up to", Bytes), keys, share],
            ));
        }
        if self.ttls.iter().any(|row| row.ttl != 0) {
            let columns = [("ttl", "TTL", Seconds), requests, share];
            view.table(brief(Table::of("TTLs (0 is none)", &self.ttls, &columns)));
        }
        view.table(brief(Table::of(
            "Hot keys",
            &self.hot_keys,
            &[("key", "Key", Text), requests, share],
        )))
        .notes(&self.warnings, &self.assumptions);
        view
    }
}

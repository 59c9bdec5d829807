//! `describe`: what a trace or workload is like.

mod census;
mod report;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use census::{HotKeys, SampledKeys};
use report::DescribeReport;

use super::families::Families;
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::request::flattened;
use crate::traffic::{Access, Op, Reading, Requests, Traffic};
use crate::units::Duration;
use crate::{Host, Result};

/// The most TTLs that are counted apart. Later ones count as the nearest below.
const MAX_TTLS: usize = 4096;

/// Summarises a trace or a workload: operations, skew, sizes, TTLs, working set, hot keys and key
/// families.
#[derive(Deserialize, JsonSchema)]
pub(super) struct DescribeRequest {
    #[serde(flatten, deserialize_with = "flattened")]
    traffic: Traffic,
}

impl Request for DescribeRequest {
    const NAME: &'static str = "describe";
    const SUMMARY: &'static str = "The operations, skew, sizes, TTLs and hot keys of a trace";
    const POSITIONAL: &'static [&'static str] = &["trace"];
    const ARGUMENT: Option<&'static str> = Some("trace");
    const EXAMPLES: &'static [&'static str] =
        &["memtwin describe requests.csv.zst", "memtwin describe --workload twitter-14"];

    type Report = DescribeReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = DescribeReport>> {
        Ok(Describing {
            requests: self.traffic.open(host, Reading::KEYS)?,
            counts: Counts::default(),
        })
    }
}

#[derive(Default)]
struct FamilyCounts {
    requests: u64,
    gets: u64,
    keys: u64,
    value_bytes: u64,
}

#[derive(Default)]
struct Counts {
    operations: [u64; Op::ALL.len()],
    /// The requests with each TTL, among the reads and among the writes that set one.
    ttls: [BTreeMap<i32, u64>; 2],
    families: Families<FamilyCounts>,
    hot: HotKeys,
    sampled: SampledKeys,
    /// The current second, and its requests so far.
    second: (u64, u64),
    busiest_second: u64,
    /// Over all requests, since a sample of keys would miss the rare value that needs a larger `-I`.
    largest_value: u32,
}

impl Counts {
    #[inline]
    fn add(&mut self, request: &Access, key: &[u8]) {
        self.operations[request.op as usize] += 1;
        self.largest_value = self.largest_value.max(request.size);
        if matches!(request.op, Op::Get | Op::Set | Op::Add | Op::Replace) {
            let ttls = &mut self.ttls[usize::from(request.op != Op::Get)];
            let below = || ttls.range(..=request.ttl).next_back().map(|(&ttl, _)| ttl);
            let ttl = if ttls.len() < MAX_TTLS { request.ttl } else { below().unwrap_or(0) };
            *ttls.entry(ttl).or_default() += 1;
        }
        let index = self.hot.count(request.id, key, || self.families.index_of(key));
        let family = self.families.at(index);
        family.requests += 1;
        family.gets += u64::from(request.op == Op::Get);
        self.sampled.count(request, index);

        let second = request.time / Duration::SECOND;
        self.second = (second, if second == self.second.0 { self.second.1 + 1 } else { 1 });
        self.busiest_second = self.busiest_second.max(self.second.1);
    }
}

struct Describing {
    requests: Requests,
    counts: Counts,
}

impl Job for Describing {
    type Report = DescribeReport;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        if let Some(slice) = self.requests.pull(budget)? {
            let pairs = slice.requests.iter().zip(slice.keys.iter());
            pairs.for_each(|(request, key)| self.counts.add(request, key));
        }
        Ok(self.requests.progress())
    }

    fn finish(self) -> Result<DescribeReport> {
        Ok(DescribeReport::new(&self.requests, self.counts))
    }
}

//! `replay`: the hit ratio of one server or a fleet at one size.

mod merge;
mod record;
mod report;
mod timeline;
mod view;

use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use merge::MergeReplaysRequest;
use record::{Record, ServerRecord};
use report::{ReplayReport, ReplaySetting};
use timeline::Timeline;

use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::placement::Fleet;
use crate::replay::{
    Cache, CachePlan, CacheSettings, CauseTracker, Feed, MissCauses, Shard, Station, Tally, Warmup,
};
use crate::request::flattened;
use crate::traffic::{Access, Reading, Requests, Traffic};
use crate::units::Duration;
use crate::{Host, Result};

/// Plays a trace or a workload into one server or a whole fleet, and reports the hit ratio, the
/// causes of misses, and where the memory went.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReplayRequest {
    /// The servers, and the client that places keys on them. One server by default.
    fleet: Option<Fleet>,
    #[serde(flatten, deserialize_with = "flattened")]
    traffic: Traffic,
    #[serde(flatten, deserialize_with = "flattened")]
    cache: CacheSettings,
    /// The start that is played but not counted: a time like "10min" or "500k requests".
    warmup: Option<Warmup>,
    /// The length of each interval of the timeline. By default, one that gives at most 120.
    interval: Option<Duration>,
    /// Simulate only this share of the fleet's servers; `merge_replays` joins the shares' reports.
    shard: Option<Shard>,
}

impl Request for ReplayRequest {
    const NAME: &'static str = "replay";
    const SUMMARY: &'static str = "The hit ratio that a trace or workload gets from a given memory";
    const POSITIONAL: &'static [&'static str] = &["fleet"];
    const ARGUMENT: Option<&'static str> = Some("trace");
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin replay --workload twitter-52 --memory 64MiB",
        "memtwin replay requests.csv.zst --memory 4GiB --on-miss fill --warmup 10min",
        "memtwin replay keys.txt --model lru --items 5000",
    ];

    type Report = ReplayReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = ReplayReport>> {
        let Self { fleet, traffic, cache, warmup, interval, shard } = self;
        let requests =
            traffic.open(host, Reading { keys: fleet.is_some(), ..Reading::default() })?;
        let plan = cache.plan(requests.origin())?;
        let replay = Replay::new(requests, fleet, plan, warmup.unwrap_or_default(), shard, host)?;
        Ok(Replay { timeline: Timeline::new(interval)?, ..replay })
    }
}

struct Node {
    cache: Cache,
    causes: CauseTracker,
    tally: Tally,
    at_warmup: Tally,
}

impl Station for Node {
    const LIKES_LONG_RUNS: bool = false;

    fn serve(&mut self, requests: &[Access], _: &Host) {
        let Self { cache, causes, tally, .. } = self;
        tally.play(cache, requests, |_, request, outcome| causes.notice(request, outcome));
    }

    fn end_warmup(&mut self) {
        self.at_warmup = self.tally;
        self.causes.weights = MissCauses::default();
    }
}

pub(super) struct Replay {
    feed: Feed<Node>,
    plan: CachePlan,
    timeline: Timeline,
    shard: Option<Shard>,
}

impl Replay {
    pub(super) fn new(
        requests: Requests,
        fleet: Option<Fleet>,
        plan: CachePlan,
        warmup: Warmup,
        shard: Option<Shard>,
        host: &Host,
    ) -> Result<Self> {
        let servers = fleet.as_ref().map_or(1, |fleet| fleet.servers().len());
        let share = (plan.sample, shard.unwrap_or(Shard::WHOLE), warmup);
        let feed = Feed::new(requests, fleet, share, host, || {
            let (causes, tally) = (CauseTracker::new(servers), Tally::default());
            Ok(Node { cache: plan.new_cache()?, causes, tally, at_warmup: tally })
        })?;
        Ok(Self { feed, plan, timeline: Timeline::new(None)?, shard })
    }

    /// Everything counted since the first request.
    fn total(&self) -> Tally {
        self.feed.stations.iter().fold(self.feed.undealt().0, |sum, node| sum.plus(&node.tally))
    }
}

impl Job for Replay {
    type Report = ReplayReport;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        if self.feed.advance(self.timeline.next_cut(), budget)? {
            let total = self.total();
            while self.feed.requests.reached(self.timeline.next_cut()) {
                self.timeline.cut(total)?;
            }
        }
        Ok(self.feed.requests.progress())
    }

    fn finish(mut self) -> Result<ReplayReport> {
        let (warmup, warmup_requests) = self.feed.finish()?;
        let (interval, timeline) = self.timeline.finish(self.total());
        let Self { mut feed, plan, shard, .. } = self;
        let now = feed.requests.now();
        feed.stations.iter_mut().for_each(|node| node.cache.advance_to(now));

        let record_of = |(node, &position): (&Node, &usize)| {
            let name = feed.fleet().map(|fleet| fleet.servers()[position].address());
            let tally = node.tally.since(&node.at_warmup);
            ServerRecord::new((position, name), tally, &node.causes, &node.cache, plan.sample)
        };
        let (warnings, mut assumptions) = feed.notes();
        assumptions.splice(0..0, plan.assumptions(&feed.requests));
        let origin = feed.requests.origin();
        let setting = ReplaySetting {
            traffic: origin.name.clone(),
            format: origin.format,
            model: plan.model,
            version: plan.version(),
            on_miss: plan.on_miss,
            memory: plan.capacity.bytes(),
            item_limit: plan.capacity.items(),
            sample: plan.sample.share(),
            rate: feed.requests.rate(),
            skipped_rows: feed.requests.skipped_rows(),
            duration: feed.requests.duration(),
            warmup,
            warmup_requests,
            interval,
        };
        let servers = feed.stations.iter().zip(feed.positions()).map(record_of).collect();
        let record = Record {
            setting,
            notes: (warnings, assumptions),
            undealt: feed.undealt().1,
            timeline,
            servers,
        };
        ReplayReport::new(record, shard)
    }
}

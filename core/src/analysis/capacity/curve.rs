//! `curve`: the hit ratio against memory, from one reading of the traffic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cautions::hit_ratio_text;
use super::sweep::{Scope, Sweep, Trial};
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::placement::Fleet;
use crate::replay::{CacheModel, Capacity, Ladder, ModelSettings, OnMiss, Warmup};
use crate::report::Unit::{Bytes, Count, PerSecond, Ratio, Text};
use crate::report::{
    Axis, Block, Describe, LineChart, Marker, Table, View, count, percent, plural,
};
use crate::request::{OneOrMany, flattened};
use crate::store::ServerVersion;
use crate::traffic::{Reading, Traffic};
use crate::units::{Duration, Rate, Size};
use crate::{Error, Host, Result};

/// The most sizes in one curve.
const MAX_SIZES: usize = 1000;

/// With no sizes given, the smallest is about this many times less than holds everything.
const USUAL_RANGE: u64 = 256;

/// Plays a trace or a workload once into servers of many sizes, honouring TTLs and deletes, and
/// reports the hit ratio at each, with the ceiling that no memory can pass.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CurveRequest {
    /// The servers, and the client that places keys on them. One server by default.
    fleet: Option<Fleet>,
    #[serde(flatten, deserialize_with = "flattened")]
    traffic: Traffic,
    /// The memories of each server to try. By default, a range up to what holds everything.
    #[serde(default)]
    memory: OneOrMany<Size>,
    /// The item counts to try, in place of `memory`. They need the lru model.
    #[serde(default)]
    items: OneOrMany<u64>,
    #[serde(flatten, deserialize_with = "flattened")]
    model: ModelSettings,
    /// The start that is played but not counted: a time like "10min" or "500k requests".
    warmup: Option<Warmup>,
}

/// The hit ratio at each of several sizes. Counts leave out the warm-up.
#[derive(Serialize, JsonSchema)]
pub(super) struct CurveReport {
    /// The name of the trace or workload.
    traffic: String,
    /// How the servers decided what to keep.
    model: CacheModel,
    /// The memcached release modelled.
    version: Option<ServerVersion>,
    /// What followed a miss.
    on_miss: OnMiss,
    /// How many servers there are.
    servers: u32,
    /// How long the traffic lasted, warm-up included.
    duration: Duration,
    /// Its mean requests per second.
    rate: Rate,
    /// The reads.
    gets: u64,
    /// The share of the keys that was simulated.
    sample: f64,
    /// The rows of the trace that could not be read, and were skipped.
    skipped_rows: u64,
    /// One point for each size, in the order given.
    points: Vec<CurvePoint>,
    /// The result with no limit, at the size per server that is enough for it.
    ceiling: CurvePoint,
    /// What the reader should act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// The result at one size.
#[derive(Serialize, JsonSchema)]
struct CurvePoint {
    /// The bytes of each server, unless it is sized in items.
    memory: Option<u64>,
    /// The items that each server can hold, if it is sized so.
    items: Option<u64>,
    /// The reads.
    gets: u64,
    /// The reads that found their item.
    hits: u64,
    /// The reads that did not.
    misses: u64,
    /// Hits over gets.
    hit_ratio: Option<f64>,
    /// With sampled keys, half the width of the hit ratio's 95% interval.
    hit_ratio_error: Option<f64>,
    /// The share of the bytes read that came from the cache.
    byte_hit_ratio: Option<f64>,
    /// Misses per second, on average.
    database_reads: Rate,
    /// Whether any live item was lost for want of memory.
    evicts: bool,
}

impl CurvePoint {
    fn new(capacity: Capacity, trial: Trial) -> Self {
        let Trial { tally, estimate, evicts, mean_reads, .. } = trial;
        Self {
            memory: capacity.bytes(),
            items: capacity.items(),
            gets: tally.gets,
            hits: tally.gets - estimate.misses,
            misses: estimate.misses,
            hit_ratio: estimate.hit_ratio,
            hit_ratio_error: estimate.error,
            byte_hit_ratio: estimate.byte_hit_ratio,
            database_reads: mean_reads,
            evicts,
        }
    }

    fn capacity(&self) -> Capacity {
        self.items.map_or(Capacity::Memory(Size(self.memory.unwrap_or(0))), Capacity::Items)
    }
}

/// 2, 3, 4, 6, 8, 12 and so on, times the smallest that makes sense.
fn usual_sizes(model: Option<CacheModel>, has_sizes: bool) -> Vec<Capacity> {
    let first = match model {
        Some(CacheModel::Lru) if has_sizes => Capacity::Memory(Size(1 << 10)),
        Some(CacheModel::Lru) => Capacity::Items(2),
        _ => Capacity::Memory(Size::mib(2)),
    };
    let powers = std::iter::successors(Some(first.amount()), |amount| Some(amount * 2));
    let amounts = powers.flat_map(|amount| [amount, amount + amount / 2]);
    amounts.take_while(|&it| it <= Capacity::MAX).map(|it| first.with_amount(it)).collect()
}

impl Request for CurveRequest {
    const NAME: &'static str = "curve";
    const SUMMARY: &'static str = "The hit ratio against memory, from one reading of the traffic";
    const POSITIONAL: &'static [&'static str] = &["fleet"];
    const ARGUMENT: Option<&'static str> = Some("trace");
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin curve --workload twitter-4",
        "memtwin curve requests.csv.zst --memory 1GiB,2GiB,4GiB --sample 0.01",
        "memtwin curve --trace keys.txt --model lru --items 625,1250,2500",
    ];

    type Report = CurveReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = CurveReport>> {
        let Self { fleet, traffic, memory, items, model, warmup } = self;
        if !memory.0.is_empty() && !items.0.is_empty() {
            return Err(Error::request("give memory or items, not both").in_field("items"));
        }
        let field = if items.0.is_empty() { "memory" } else { "items" };
        let by_items = items.0.into_iter().map(Capacity::Items);
        let given: Vec<_> = memory.0.into_iter().map(Capacity::Memory).chain(by_items).collect();
        if given.len() > MAX_SIZES {
            return Err(Error::limit("a curve may have at most 1,000 sizes").in_field(field));
        }
        let requests =
            traffic.open(host, Reading { keys: fleet.is_some(), ..Reading::default() })?;
        let origin = requests.origin();
        let mut sizes = match given.is_empty() {
            true => usual_sizes(model.model, origin.has_sizes || traffic.value_size.is_some()),
            false => given.clone(),
        };
        sizes.sort_unstable();
        sizes.dedup();
        let plans = sizes.iter().map(|&size| model.plan(size, origin)).collect::<Result<_>>()?;
        let scope = Scope { fleet, warmup: warmup.unwrap_or_default(), window: None };
        Ok(Curve { sweep: Sweep::new(requests, plans, Ladder::rising, scope, host)?, given })
    }
}

struct Curve {
    sweep: Sweep,
    given: Vec<Capacity>,
}

impl Curve {
    /// The index of the first plan whose capacity is at least `amount`.
    fn first_with(&self, amount: u64) -> usize {
        let plans = &self.sweep.plans;
        plans.partition_point(|plan| plan.capacity.amount() < amount).min(plans.len() - 1)
    }
}

impl Job for Curve {
    type Report = CurveReport;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        let progress = self.sweep.advance(budget)?;
        if self.given.is_empty() {
            let first = self.first_with(self.sweep.fullest().0 / USUAL_RANGE);
            self.sweep.feed.stations.iter_mut().for_each(|ladder| ladder.drop_below(first));
        }
        Ok(progress)
    }

    fn finish(self) -> Result<CurveReport> {
        let Sweep { feed, plans, .. } = &self.sweep;
        let (enough, _) = self.sweep.fullest();
        let indexes: Vec<usize> = match self.given.is_empty() {
            true => (self.first_with(enough / USUAL_RANGE)..=self.first_with(enough)).collect(),
            false => self.given.iter().map(|size| self.first_with(size.amount())).collect(),
        };
        let point = |index: usize| CurvePoint::new(plans[index].capacity, self.sweep.trial(index));
        let (ceiling, plan) = (self.sweep.ceiling(), &plans[0]);
        let smallest = indexes.iter().copied().min().unwrap_or(0);
        let (warnings, assumptions) = self.sweep.notes(&self.sweep.trial(smallest));
        Ok(CurveReport {
            traffic: feed.requests.origin().name.clone(),
            model: plan.model,
            version: plan.version(),
            on_miss: plan.on_miss,
            servers: feed.stations.len() as u32,
            duration: feed.requests.duration(),
            rate: feed.requests.rate(),
            gets: ceiling.tally.gets,
            sample: plan.sample.share(),
            skipped_rows: feed.requests.skipped_rows(),
            points: indexes.into_iter().map(point).collect(),
            ceiling: CurvePoint::new(plan.capacity.with_amount(enough), ceiling),
            warnings,
            assumptions,
        })
    }
}

impl Describe for CurveReport {
    fn describe(&self) -> View {
        let ceiling = &self.ceiling;
        let each = match self.servers {
            1 => String::new(),
            servers => format!(" on each of {}", plural(servers.into(), "server")),
        };
        let enough = format!("{}{each}", ceiling.capacity());
        let headline = match ceiling.hit_ratio {
            Some(best) => {
                format!("The hit ratio reaches its ceiling of {} by {enough}.", percent(best))
            }
            None => format!("Everything fits in {enough}."),
        };
        let mut view = View::new(format!("Hit-ratio curve of {}", self.traffic), headline);
        view.figure("Ceiling", hit_ratio_text(ceiling.hit_ratio, ceiling.hit_ratio_error))
            .figure("Gets", count(self.gets))
            .figure("Traffic", format!("{} at {}", self.duration, self.rate));

        let (label, unit) =
            if ceiling.items.is_some() { ("Items", Count) } else { ("Memory", Bytes) };
        let x = Axis { log: true, ..Axis::new(format!("{label} per server"), unit) };
        let at = |point: &CurvePoint| Some([point.capacity().amount() as f64, point.hit_ratio?]);
        let mut line: Vec<_> = self.points.iter().filter_map(at).collect();
        line.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let mut chart = LineChart::new("Hit ratio by size", x, Axis::new("Hit ratio", Ratio));
        chart.limits.extend(ceiling.hit_ratio.map(|at| Marker { label: "ceiling".into(), at }));
        let columns = [
            ("memory", "Memory", Bytes),
            ("items", "Items", Count),
            ("hit_ratio", "Hit ratio", Ratio),
            ("hit_ratio_error", "±", Ratio),
            ("byte_hit_ratio", "By bytes", Ratio),
            ("misses", "Misses", Count),
            ("database_reads", "Database reads", PerSecond),
            ("evicts", "Evicts", Text),
        ];
        if line.len() > 1 {
            view.add(Block::Lines(chart.line(self.model.name(), line)));
        }
        view.table(Table::of("Sizes", &self.points, &columns).without_empty_columns())
            .notes(&self.warnings, &self.assumptions);
        view
    }
}

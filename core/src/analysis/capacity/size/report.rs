//! The report of a sizing.

use schemars::JsonSchema;
use serde::Serialize;

use super::goal::Goal;
use super::search::Found;
use crate::analysis::capacity::cautions::hit_ratio_text;
use crate::analysis::capacity::sweep::Sweep;
use crate::placement::Server;
use crate::replay::{CacheModel, CachePlan, CacheUsage, OnMiss};
use crate::report::Unit::{Count, PerSecond, Ratio};
use crate::report::{Axis, Block, Describe, LineChart, Marker, Table, Unit, View, count, percent};
use crate::store::ServerVersion;
use crate::units::{Duration, Rate, Size};

/// What a memcached process holds beside its pages and hash table, at the most that was measured.
const PROCESS_BYTES: u64 = 10 << 20;

/// The fleets over which a single server's memory is shown divided.
const SPLITS: [u64; 4] = [2, 3, 4, 8];

/// The least memory that meets a goal.
#[derive(Serialize, JsonSchema)]
pub(in crate::analysis::capacity) struct SizeReport {
    /// The name of the trace or workload.
    traffic: String,
    /// The goal, in words.
    goal: String,
    /// Whether any memory meets it.
    reachable: bool,
    /// Why none does.
    reason: Option<String>,
    /// The least `-m` of each server that meets it.
    memory_mib: Option<u64>,
    /// How many servers there are.
    servers: u64,
    /// Servers times `-m`.
    total_mib: Option<u64>,
    /// What each memcached process needs beyond `-m`: itself, its hash table and first pages.
    overhead_mib: Option<u64>,
    /// The hit ratio at that size.
    hit_ratio: Option<f64>,
    /// With sampled keys, how far the hit ratio may be off, at 95% confidence or more.
    hit_ratio_error: Option<f64>,
    /// The misses per second at that size, in the busiest interval.
    database_reads: Option<Rate>,
    /// The hit ratio that no memory can pass.
    best_hit_ratio: Option<f64>,
    /// The misses per second in the busiest interval that no memory can avoid.
    best_database_reads: Rate,
    /// The `-m` that is enough for those.
    best_memory_mib: u64,
    /// The server whose loss was tried: the one with the most to hold.
    lost_server: Option<String>,
    /// The `-m` at which the rest of the fleet meets the goal without it, once it has warmed.
    headroom_memory_mib: Option<u64>,
    /// A `-f` that meets the goal with less memory.
    better_growth_factor: Option<f64>,
    /// The `-m` that is enough with that `-f`.
    better_memory_mib: Option<u64>,
    /// For a single server, the same memory divided evenly over several.
    splits: Vec<SizeSplit>,
    /// The results at some sizes, for scale.
    points: Vec<SizePoint>,
    /// How the servers decided what to keep.
    model: CacheModel,
    /// The memcached release modelled.
    version: Option<ServerVersion>,
    /// What followed a miss.
    on_miss: OnMiss,
    /// How long the traffic lasted, warm-up included.
    duration: Duration,
    /// Its mean requests per second.
    rate: Rate,
    /// The rows of the trace that could not be read, and were skipped.
    skipped_rows: u64,
    /// What the reader should act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// One server's memory, divided over several.
#[derive(Serialize, JsonSchema)]
struct SizeSplit {
    /// How many servers share it.
    servers: u64,
    /// The `-m` of each.
    memory_mib: u64,
    /// The `-m` of each at which one may be lost.
    headroom_memory_mib: u64,
}

/// The results at one size.
#[derive(Serialize, JsonSchema)]
struct SizePoint {
    /// The `-m` of each server.
    memory_mib: u64,
    /// Hits over gets.
    hit_ratio: Option<f64>,
    /// The misses per second in the busiest interval.
    database_reads: Rate,
    /// Whether the goal is met.
    meets_goal: bool,
}

/// The bytes that a process needs beyond `limit`. Its hash table doubles when there are 1.5 items
/// to a bucket, and the old one lives on while it does.
fn overhead(usage: &CacheUsage, limit: u64) -> u64 {
    let buckets = (usage.items * 2).div_ceil(3).next_power_of_two().max(1 << 16);
    PROCESS_BYTES + 8 * (buckets + buckets / 2) + usage.memory.saturating_sub(limit)
}

impl SizeReport {
    /// What the first reading shows.
    pub(super) fn new(survey: &Sweep, goal: &Goal) -> Self {
        let (ceiling, plan, feed) = (survey.ceiling(), &survey.plans[0], &survey.feed);
        let enough = survey.fullest().0.div_ceil(1 << 20).max(super::least_mib(plan));
        let sizes = survey.plans.iter().map(|plan| plan.capacity.amount() >> 20).enumerate();
        let points = sizes.take_while(|&(_, mib)| mib < 2 * enough).map(|(index, memory_mib)| {
            let trial = survey.trial(index);
            let (hit_ratio, database_reads) = (trial.estimate.hit_ratio, trial.peak_reads);
            SizePoint { memory_mib, hit_ratio, database_reads, meets_goal: goal.is_met_by(&trial) }
        });
        let (warnings, assumptions) = survey.notes(&ceiling);
        Self {
            traffic: feed.requests.origin().name.clone(),
            goal: goal.in_words(),
            reachable: false,
            reason: None,
            memory_mib: None,
            servers: feed.stations.len() as u64,
            total_mib: None,
            overhead_mib: None,
            hit_ratio: None,
            hit_ratio_error: None,
            database_reads: None,
            best_hit_ratio: ceiling.estimate.hit_ratio,
            best_database_reads: ceiling.peak_reads,
            best_memory_mib: enough,
            lost_server: None,
            headroom_memory_mib: None,
            better_growth_factor: None,
            better_memory_mib: None,
            splits: Vec::new(),
            points: points.collect(),
            model: plan.model,
            version: plan.version(),
            on_miss: plan.on_miss,
            duration: feed.requests.duration(),
            rate: feed.requests.rate(),
            skipped_rows: feed.requests.skipped_rows(),
            warnings,
            assumptions,
        }
    }

    pub(super) fn answer(&mut self, found: &Found, plan: &CachePlan, warnings: Vec<String>) {
        let Found { mib, trial, .. } = *found;
        self.reachable = true;
        (self.memory_mib, self.total_mib) = (Some(mib), Some(mib * self.servers));
        let most = found.usage.iter().map(|usage| overhead(usage, mib << 20)).max();
        self.overhead_mib = plan.version().and(most).map(|bytes| bytes.div_ceil(1 << 20));
        (self.hit_ratio, self.hit_ratio_error) = (trial.estimate.hit_ratio, trial.estimate.error);
        self.database_reads = Some(trial.peak_reads);
        self.warnings = warnings;
        if !trial.evicts {
            self.warnings.push(format!(
                "This holds all that {} of traffic stores. Longer traffic needs more, unless TTLs \
                 or deletes have already levelled its items off.",
                self.duration
            ));
        }
        if self.servers == 1 {
            let share = |servers| mib.div_ceil(servers).max(super::least_mib(plan));
            let split = |servers| SizeSplit {
                servers,
                memory_mib: share(servers),
                headroom_memory_mib: share(servers - 1),
            };
            self.splits = SPLITS.map(split).into();
        }
        let (hit_ratio, database_reads) = (self.hit_ratio, trial.peak_reads);
        if let Err(index) = self.points.binary_search_by_key(&mib, |point| point.memory_mib) {
            let point = SizePoint { memory_mib: mib, hit_ratio, database_reads, meets_goal: true };
            self.points.insert(index, point);
        }
    }

    pub(super) fn explain(&mut self, reason: String) {
        self.reason = Some(reason);
    }

    pub(super) fn better_factor(&mut self, factor: f64, mib: u64) {
        (self.better_growth_factor, self.better_memory_mib) = (Some(factor), Some(mib));
    }

    pub(super) fn headroom(&mut self, lost: Option<&Server>, mib: Option<u64>) {
        (self.lost_server, self.headroom_memory_mib) = (lost.map(Server::address), mib);
    }

    fn headline(&self) -> String {
        let goal = &self.goal;
        match (self.memory_mib, self.servers) {
            (None, _) => {
                format!("No memory gives {goal}. {}", self.reason.as_deref().unwrap_or(""))
            }
            (Some(mib), 1) => format!("The least memory for {goal} is -m {mib}."),
            (Some(mib), servers) => {
                format!("The least memory for {goal} is -m {mib} on each of {servers} servers.")
            }
        }
    }

    fn chart(&self) -> LineChart {
        let x = Axis { log: true, ..Axis::new("Memory per server", Unit::Bytes) };
        let bytes = |mib: u64| Size::mib(mib).0 as f64;
        let line = self.points.iter().filter_map(|it| Some([bytes(it.memory_mib), it.hit_ratio?]));
        let mut chart = LineChart::new("Hit ratio by size", x, Axis::new("Hit ratio", Ratio))
            .line(self.model.name(), line);
        let answer = |mib| Marker { label: format!("-m {mib}"), at: bytes(mib) };
        chart.events.extend(self.memory_mib.map(answer));
        chart
    }
}

impl Describe for SizeReport {
    fn describe(&self) -> View {
        let mut view = View::new(format!("Memory for {}", self.traffic), self.headline());
        if let (Some(mib), Some(reads)) = (self.memory_mib, self.database_reads) {
            let total = Size::mib(mib * self.servers);
            view.figure("Memory", format!("{} × {} MiB = {total}", self.servers, count(mib)));
            if let Some(extra) = self.overhead_mib {
                let each = Size::mib(mib + extra);
                view.figure("Each process", format!("{each}, with {extra} MiB beyond -m"));
            }
            view.figure("Hit ratio", hit_ratio_text(self.hit_ratio, self.hit_ratio_error))
                .figure("Database reads", format!("{reads} at the peak"));
        }
        if let Some(lost) = &self.lost_server {
            let needed =
                self.headroom_memory_mib.map_or("no -m is enough".into(), |it| format!("-m {it}"));
            view.figure("With a server lost", format!("{needed}, without {lost}"));
        }
        if let (Some(factor), Some(mib)) = (self.better_growth_factor, self.better_memory_mib) {
            view.figure("Better slab classes", format!("-f {factor} -m {mib} meets the goal too"));
        }
        let best = self.best_hit_ratio.map_or("everything held".into(), percent);
        view.figure("Best possible", format!("{best}, from -m {}", self.best_memory_mib))
            .figure("Traffic", format!("{} at {}", self.duration, self.rate));
        if self.points.len() > 1 && self.best_hit_ratio.is_some() {
            view.add(Block::Lines(self.chart()));
        }
        let points = [
            ("memory_mib", "-m", Count),
            ("hit_ratio", "Hit ratio", Ratio),
            ("database_reads", "Peak database reads", PerSecond),
            ("meets_goal", "Meets the goal", Unit::Text),
        ];
        let splits = [
            ("servers", "Servers", Count),
            ("memory_mib", "-m", Count),
            ("headroom_memory_mib", "-m to survive losing one", Count),
        ];
        view.table(Table::of("Sizes", &self.points, &points))
            .table(Table::of(
                "Divided evenly; give a fleet for exact figures",
                &self.splits,
                &splits,
            ))
            .notes(&self.warnings, &self.assumptions);
        view
    }
}

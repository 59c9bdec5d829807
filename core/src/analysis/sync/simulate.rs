//! `sync simulate`: how often a design goes wrong under load, and for how long.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::results::{Runs, SyncCost, SyncInterval, SyncTotals, SyncWrong};
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::report::{Axis, Block, Describe, LineChart, Marker, Table, Unit, View, plural};
use crate::sync::design::{SyncDesign, SyncFault, read_faults};
use crate::sync::simulate::Plan;
use crate::units::{Duration, Size};
use crate::{Host, Result};

pub(super) const DEFAULT_DURATION: Duration = Duration::seconds(3600);

/// Runs a design under its load, latencies and fault rates, several times over, and reports wrong
/// reads, how long divergence lasts, and the load on the database.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncSimulateRequest {
    /// A preset's name, a TOML file, or a design.
    design: SyncDesign,
    /// The simulated time of one run; 1h unless told.
    duration: Option<Duration>,
    /// The same seed gives the same report.
    #[serde(default)]
    seed: u64,
    /// The number of independent runs behind the confidence intervals; 5 unless told.
    runs: Option<u32>,
    /// The step of the timeline; a 60th of the duration unless told.
    interval: Option<Duration>,
    /// Faults in place of the design's own, such as {rollback = {probability = 0.01}}; {} for none.
    faults: Option<BTreeMap<String, SyncFault>>,
    /// Changes to the design's load, such as {rows = 1000, rates = {read = "2000/s"}}.
    #[serde(default)]
    load: Map<String, Value>,
}

/// How a design fares under load.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SyncSimulateReport {
    /// The design's name.
    design: String,
    /// The simulated seconds of one run.
    duration: Duration,
    /// The number of runs.
    runs: u32,
    /// The seed.
    seed: u64,
    /// The number of rows at the start.
    rows: u32,
    /// The bytes that every entry together takes, where the design gives sizes.
    working_set: Option<Size>,
    /// The database's slots, if they are limited.
    db_slots: Option<u32>,
    #[serde(flatten)]
    totals: SyncTotals,
    /// Wrong reads and their causes, by kind.
    wrong: Vec<SyncWrong>,
    /// What each program costs the database.
    programs: Vec<SyncCost>,
    /// The figures over time.
    timeline: Vec<SyncInterval>,
    /// The bursts and faults that had a set time, in seconds.
    events: Vec<Marker>,
    /// What to act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

impl Request for SyncSimulateRequest {
    const NAME: &'static str = "sync_simulate";
    const SUMMARY: &'static str = "Measure how often a cache is wrong under load, and for how long";
    const POSITIONAL: &'static [&'static str] = &["design"];
    const ARGUMENT: Option<&'static str> = Some("design");
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin sync simulate wiki-pages-reboot",
        "memtwin sync simulate cache-aside --duration 10m --runs 10",
    ];

    type Report = SyncSimulateReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = SyncSimulateReport>> {
        let loaded = self.design.load(host, "design")?;
        let design = &loaded.design;
        let faults = self.faults.map_or_else(|| Ok(design.faults.clone()), read_faults)?;
        let duration = self.duration.unwrap_or(DEFAULT_DURATION);
        let plan = Plan::new(
            design,
            design.load.with(&self.load, design)?,
            &faults,
            duration,
            self.interval,
        )?;
        Ok(SimulateJob {
            name: loaded.name,
            seed: self.seed,
            runs: Runs::new(plan, self.runs, self.seed, host)?,
        })
    }
}

struct SimulateJob {
    name: String,
    seed: u64,
    runs: Runs,
}

impl Job for SimulateJob {
    type Report = SyncSimulateReport;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        let finished = self.runs.advance(budget)?;
        let runs = self.runs.progress();
        let done = (runs * Duration(self.runs.plan.duration).as_seconds()) as u64;
        Ok(Progress {
            done,
            unit: "simulated seconds",
            fraction: Some(runs / f64::from(self.runs.count)),
            finished,
        })
    }

    fn finish(self) -> Result<SyncSimulateReport> {
        let (runs, plan) = (&self.runs, &self.runs.plan);
        Ok(SyncSimulateReport {
            design: self.name,
            duration: Duration(plan.duration),
            runs: runs.count,
            seed: self.seed,
            rows: plan.load.rows,
            working_set: (plan.working_set > 0).then_some(Size(plan.working_set)),
            db_slots: plan.load.db.slots,
            totals: runs.totals(),
            wrong: runs.wrong(),
            programs: runs.costs(),
            timeline: runs.timeline(),
            events: events(plan),
            warnings: runs.warnings(),
            assumptions: runs.assumptions(),
        })
    }
}

pub(super) fn events(plan: &Plan) -> Vec<Marker> {
    let bursts =
        plan.load.bursts.iter().map(|burst| (format!("burst ×{}", burst.factor), burst.at.0));
    let faults =
        plan.hazards.iter().filter_map(|hazard| Some((hazard.fault.to_string(), hazard.at?)));
    let within = bursts.chain(faults).filter(|&(_, at)| at < plan.duration);
    within.map(|(label, at)| Marker { label, at: Duration(at).as_seconds() }).collect()
}

pub(super) fn chart(title: &str, label: &str, unit: Unit, events: &[Marker]) -> LineChart {
    LineChart {
        events: events.to_vec(),
        ..LineChart::new(title, Axis::new("Time", Unit::Seconds), Axis::new(label, unit))
    }
}

pub(super) fn points(
    timeline: &[SyncInterval],
    figure: impl Fn(&SyncInterval) -> Option<f64>,
) -> Vec<[f64; 2]> {
    timeline
        .iter()
        .filter_map(|interval| Some([interval.start.as_seconds(), figure(interval)?]))
        .collect()
}

impl SyncSimulateReport {
    fn headline(&self) -> String {
        let SyncTotals { wrong_ratio, wrong_reads, requests, shed, timed_out, failed, .. } =
            self.totals;
        let mut headline = match wrong_ratio.filter(|ratio| ratio.mean > 0.0) {
            Some(ratio) => format!(
                "In {}, {} reads are wrong: 1 in {}.",
                self.duration,
                Unit::Number.format(wrong_reads.mean),
                Unit::Number.format(1.0 / ratio.mean)
            ),
            None => format!(
                "No read was wrong in {} of {}.",
                plural(self.runs.into(), "run"),
                self.duration
            ),
        };
        let unserved = shed.mean + timed_out.mean + failed.mean;
        if unserved > 0.0 {
            headline += &format!(
                " {} of requests go unserved.",
                Unit::Ratio.format(unserved / requests.mean)
            );
        }
        headline
    }

    fn charts(&self) -> [LineChart; 3] {
        let over_time = |figure: fn(&SyncInterval) -> f64| {
            points(&self.timeline, |interval| Some(figure(interval)))
        };
        let mut load = chart("Database load", "Slots needed", Unit::Number, &self.events)
            .line("needed", over_time(|i| i.db_slots));
        load.limits
            .extend(self.db_slots.map(|slots| Marker { label: "slots".into(), at: slots.into() }));
        let mut trouble =
            chart("Wrong and unserved requests", "Requests", Unit::PerSecond, &self.events)
                .line("wrong", over_time(|i| i.wrong_rate));
        for (name, line) in [
            ("503", over_time(|i| i.shed_rate)),
            ("timed out", over_time(|i| i.timeout_rate)),
            ("failed", over_time(|i| i.failure_rate)),
        ] {
            if line.iter().any(|[_, rate]| *rate > 0.0) {
                trouble = trouble.line(name, line);
            }
        }
        let hits = chart("Hit ratio", "Hit ratio", Unit::Ratio, &self.events)
            .line("hits", points(&self.timeline, |i| i.hit_ratio));
        [trouble, hits, load]
    }
}

impl Describe for SyncSimulateReport {
    fn describe(&self) -> View {
        let totals = &self.totals;
        let mut view = View::new(format!("Simulation of {}", self.design), self.headline());
        let intervals = if self.runs > 1 { "; means, with 95% intervals" } else { "" };
        view.figure(
            "Runs",
            format!(
                "{} of {} on {}{intervals}",
                self.runs,
                self.duration,
                plural(self.rows.into(), "row")
            ),
        );
        let figures = [
            ("Requests", Some(totals.requests), Unit::Number),
            ("Hit ratio", totals.hit_ratio, Unit::Ratio),
            ("Database queries", Some(totals.db_rate), Unit::PerSecond),
            ("Wrong reads", Some(totals.wrong_reads), Unit::Number),
            ("Active users locked out", Some(totals.locked_out), Unit::Number),
            ("Withdrawn users let in", Some(totals.let_in), Unit::Number),
            ("Served while marked stale", Some(totals.marked_reads), Unit::Number),
            ("Fills that were stale", totals.stale_fill_ratio, Unit::Ratio),
            ("Turned away (503)", Some(totals.shed), Unit::Number),
            ("Timed out", Some(totals.timed_out), Unit::Number),
            ("Failed otherwise", Some(totals.failed), Unit::Number),
        ];
        for (label, estimate, unit) in figures {
            if let Some(estimate) = estimate.filter(|estimate| estimate.mean > 0.0) {
                view.figure(label, estimate.words(unit));
            }
        }
        if let Some(size) = self.working_set {
            view.figure("Cache memory needed", size);
        }
        let rows = self.wrong.iter().map(|wrong| {
            json!({
                "kind": wrong.kind, "reads": wrong.reads.mean, "low": wrong.reads.low, "high": wrong.reads.high, "spells": wrong.spells.mean,
                "unended": wrong.unended, "median": wrong.median, "p99": wrong.p99, "longest": wrong.longest,
            })
        });
        let columns = [
            ("kind", "Kind", Unit::Text),
            ("reads", "Wrong reads", Unit::Number),
            ("low", "Low", Unit::Number),
            ("high", "High", Unit::Number),
            ("spells", "Spells", Unit::Number),
            ("unended", "Unended", Unit::Number),
            ("median", "Median", Unit::Seconds),
            ("p99", "p99", Unit::Seconds),
            ("longest", "Longest", Unit::Seconds),
        ];
        view.table(
            Table::of("Wrong reads, and the spells for which entries stay wrong", rows, &columns)
                .without_empty_columns(),
        );
        let columns = [
            ("program", "Program", Unit::Text),
            ("starts", "Starts", Unit::Number),
            ("queries", "Queries", Unit::Number),
            ("slots", "Slots filled", Unit::Number),
        ];
        view.table(Table::of("Database cost", &self.programs, &columns));
        view.blocks.extend(self.charts().map(Block::Lines));
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

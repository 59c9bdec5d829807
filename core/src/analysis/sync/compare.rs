//! `sync compare`: designs side by side, under the same faults and load.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::check::{DEFAULT_MAX_STATES, STATE_COST, SyncVerdict};
use super::results::{Runs, SyncInterval, SyncTotals, SyncWrong};
use super::simulate::{DEFAULT_DURATION, chart, events, points};
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::report::{Block, Describe, Marker, Table, Unit, View};
use crate::sync::check::{Overrides, Search, Setup, SyncLifetime};
use crate::sync::compile::counted;
use crate::sync::design::{Design, Load, Loaded, Starter, SyncDesign, SyncFault, read_faults};
use crate::sync::script::SyncDivergence;
use crate::sync::simulate::Plan;
use crate::units::{Duration, Rate};
use crate::{Error, Host, Result};

const MAX_DESIGNS: usize = 64;

/// Checks and simulates several designs under the faults and the load of the first. Each design's
/// readers share the first one's read rate, and its writers the write rate.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncCompareRequest {
    /// Presets' names, TOML files, or designs.
    designs: Vec<SyncDesign>,
    /// Faults in place of the first design's; {} for none.
    faults: Option<BTreeMap<String, SyncFault>>,
    /// Changes to the first design's load.
    #[serde(default)]
    load: Map<String, Value>,
    /// The simulated time of one run; 1h unless told.
    duration: Option<Duration>,
    /// The same seed gives the same report.
    #[serde(default)]
    seed: u64,
    /// The number of independent runs of each design; 5 unless told.
    runs: Option<u32>,
}

/// Designs side by side.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SyncCompareReport {
    /// The designs, in the order given.
    designs: Vec<SyncCompared>,
    /// The faults that all of them faced.
    faults: Vec<String>,
    /// The simulated seconds of one run.
    duration: Duration,
    /// The number of runs of each.
    runs: u32,
    /// The seed.
    seed: u64,
    /// The bursts and faults that had a set time, in seconds.
    events: Vec<Marker>,
    /// What to act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// One design's check and simulation.
#[derive(Serialize, JsonSchema)]
struct SyncCompared {
    /// The design's name.
    design: String,
    /// The worst that the check finds.
    verdict: SyncVerdict,
    /// How long each kind of divergence that it finds can last.
    anomalies: BTreeMap<String, SyncLifetime>,
    /// The limits of that check.
    bounds: String,
    #[serde(flatten)]
    totals: SyncTotals,
    /// Wrong reads and their causes, by kind.
    wrong: Vec<SyncWrong>,
    /// The figures over time.
    timeline: Vec<SyncInterval>,
}

impl Request for SyncCompareRequest {
    const NAME: &'static str = "sync_compare";
    const SUMMARY: &'static str = "Put designs side by side under the same faults and load";
    const POSITIONAL: &'static [&'static str] = &["designs"];
    const ARGUMENT: Option<&'static str> = Some("designs");
    const EXAMPLES: &'static [&'static str] =
        &["memtwin sync compare cache-aside write-through lease --duration 10m"];

    type Report = SyncCompareReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = SyncCompareReport>> {
        counted(self.designs.len(), MAX_DESIGNS, "designs")
            .map_err(|error| error.in_field("designs"))?;
        let field = |index: usize| format!("designs[{index}]");
        let place = |index| move |error: Error| error.in_field(field(index));
        let loaded = self.designs.iter().enumerate().map(|(at, it)| it.load(host, &field(at)));
        let mut loaded: Vec<Loaded> = loaded.collect::<Result<_>>()?;
        // The others' caches were sized for other loads.
        loaded[1..].iter_mut().for_each(|other| other.design.cache.memory = None);
        let first = &loaded[0].design;
        let faults = self.faults.map_or_else(|| Ok(first.faults.clone()), read_faults)?;
        // A name that no design knows is a slip, and this reports it.
        for (&fault, spec) in &faults {
            let alone = [(fault, spec.clone())].into();
            let knowing = loaded
                .iter()
                .find(|loaded| loaded.design.adopt(&alone) == alone)
                .unwrap_or(&loaded[0]);
            Setup::new(&knowing.design, Overrides { faults: Some(alone), ..Overrides::default() })?;
        }
        let load = first.load.with(&self.load, first)?;
        let duration = self.duration.unwrap_or(DEFAULT_DURATION);
        let mut entries = Vec::new();
        for (index, Loaded { name, design, .. }) in loaded.iter().enumerate() {
            let faults = design.adopt(&faults);
            let plan = Plan::new(
                design,
                shared(&load, first, design).map_err(place(index))?,
                &faults,
                duration,
                None,
            )?;
            let setup =
                Setup::new(design, Overrides { faults: Some(faults), ..Overrides::default() })
                    .map_err(place(index))?;
            let repeated = loaded.iter().filter(|other| other.name == *name).count() > 1;
            let name = if repeated { format!("{name} ({})", index + 1) } else { name.clone() };
            let search = Search::new(setup, DEFAULT_MAX_STATES, [Some(SyncLifetime::Permanent); 4]);
            entries.push((name, search, Runs::new(plan, self.runs, self.seed, host)?));
        }
        let (_, _, runs) = &entries[0];
        let mut assumptions = runs.assumptions();
        assumptions.push("Each design's readers share the first one's read rate and its writers the write rate, on a cache that holds every row.".into());
        let report = SyncCompareReport {
            designs: Vec::new(),
            faults: faults.keys().map(ToString::to_string).collect(),
            duration,
            runs: runs.count,
            seed: self.seed,
            events: events(&runs.plan),
            warnings: Vec::new(),
            assumptions,
        };
        entries.reverse();
        Ok(CompareJob { waiting: entries, report })
    }
}

/// `load`, which was written for `first`, with its rates spread over the programs of `design`.
fn shared(load: &Load, first: &Design, design: &Design) -> Result<Load> {
    let requests = |design: &Design, writers: bool| -> Vec<String> {
        let programs = design.programs.iter().filter(|(_, program)| program.on == Starter::Request);
        let wanted = programs.filter(|(_, program)| {
            program.steps.iter().any(|step| step.op.writes_row()) == writers
        });
        wanted.map(|(name, _)| name.clone()).collect()
    };
    let rate = |load: &Load, name: &String| load.rates.get(name).map_or(0.0, |rate| rate.0);
    let mut shared = Load { rates: Default::default(), ..load.clone() };
    for (writers, role) in [(false, "reads"), (true, "writes")] {
        let (theirs, ours) = (requests(first, writers), requests(design, writers));
        let total: f64 = theirs.iter().map(|name| rate(load, name)).sum();
        if ours.is_empty() && total > 0.0 {
            return Err(Error::request(format!(
                "the load has {role}, but this design has no request program for them"
            )));
        }
        let guide = if ours == theirs { load } else { &design.load };
        let weights: f64 = ours.iter().map(|name| rate(guide, name)).sum();
        let share = |name| {
            if weights > 0.0 { rate(guide, name) / weights } else { 1.0 / ours.len() as f64 }
        };
        shared.rates.extend(ours.iter().map(|name| (name.clone(), Rate(total * share(name)))));
    }
    Ok(shared)
}

struct CompareJob {
    /// The next is last.
    waiting: Vec<(String, Search, Runs)>,
    report: SyncCompareReport,
}

impl Job for CompareJob {
    type Report = SyncCompareReport;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        let mut part = 0.0;
        if let Some((name, search, runs)) = self.waiting.last_mut() {
            if search.advance(budget.div_ceil(STATE_COST)) && runs.advance(budget)? {
                let found = SyncDivergence::ALL
                    .iter()
                    .filter_map(|&kind| Some((kind.to_string(), search.lifetime(kind)?)));
                self.report
                    .warnings
                    .extend(runs.warnings().iter().map(|warning| format!("{name}: {warning}")));
                self.report.designs.push(SyncCompared {
                    design: name.clone(),
                    verdict: SyncVerdict::of(search),
                    anomalies: found.collect(),
                    bounds: super::check::bounds(&search.setup).words,
                    totals: runs.totals(),
                    wrong: runs.wrong(),
                    timeline: runs.timeline(),
                });
                self.waiting.pop();
            } else {
                part = runs.progress() / f64::from(runs.count);
            }
        }
        let done = self.report.designs.len();
        let fraction = Some((done as f64 + part) / (done + self.waiting.len()) as f64);
        Ok(Progress {
            done: done as u64,
            unit: "designs",
            fraction,
            finished: self.waiting.is_empty(),
        })
    }

    fn finish(self) -> Result<SyncCompareReport> {
        Ok(self.report)
    }
}

impl SyncCompareReport {
    fn headline(&self) -> String {
        let wrong = |compared: &&SyncCompared| compared.totals.wrong_reads.mean;
        let mut ranked: Vec<&SyncCompared> = self.designs.iter().collect();
        ranked.sort_by(|a, b| wrong(a).total_cmp(&wrong(b)));
        let best = ranked[0].totals.wrong_reads;
        let rivals = ranked[1..].iter().filter(|other| {
            other.totals.wrong_reads.low.unwrap_or(wrong(other)) <= best.high.unwrap_or(best.mean)
        });
        let rivals: Vec<&str> = rivals.map(|other| other.design.as_str()).collect();
        let doubt = if rivals.is_empty() {
            String::new()
        } else {
            format!(", though these runs cannot tell it from {}", rivals.join(" or "))
        };
        format!("{} has the fewest wrong reads{doubt}.", ranked[0].design)
    }
}

impl Describe for SyncCompareReport {
    fn describe(&self) -> View {
        let mut view = View::new("Designs compared", self.headline());
        view.figure(
            "Faults",
            if self.faults.is_empty() { "none".into() } else { self.faults.join(", ") },
        );
        view.figure("Runs", format!("{} of {} each", self.runs, self.duration));
        let rows = self.designs.iter().map(|SyncCompared { design, totals, .. }| {
            json!({
                "design": design, "wrong_reads": totals.wrong_reads.mean, "low": totals.wrong_reads.low, "high": totals.wrong_reads.high,
                "locked_out": totals.locked_out.mean, "let_in": totals.let_in.mean, "hit_ratio": totals.hit_ratio.map(|ratio| ratio.mean),
                "db_rate": totals.db_rate.mean, "unserved": totals.shed.mean + totals.timed_out.mean + totals.failed.mean,
            })
        });
        let columns = [
            ("design", "Design", Unit::Text),
            ("wrong_reads", "Wrong reads", Unit::Number),
            ("low", "Low", Unit::Number),
            ("high", "High", Unit::Number),
            ("locked_out", "Locked out", Unit::Number),
            ("let_in", "Let in", Unit::Number),
            ("hit_ratio", "Hits", Unit::Ratio),
            ("db_rate", "Queries", Unit::PerSecond),
            ("unserved", "Unserved", Unit::Number),
        ];
        view.table(Table::of("How often, per run", rows, &columns).without_empty_columns());
        let rows = self.designs.iter().map(|compared| {
            let mut row = json!({ "design": compared.design, "verdict": compared.verdict });
            SyncDivergence::ALL.iter().for_each(|kind| {
                row[kind.name()] =
                    compared.anomalies.get(kind.name()).map_or("-", |lasts| lasts.name()).into()
            });
            row
        });
        let columns = [
            ("design", "Design"),
            ("verdict", "Verdict"),
            ("dirty", "Dirty"),
            ("stale", "Stale"),
            ("ghost", "Ghost"),
            ("lost", "Lost"),
        ];
        view.table(Table::of(
            "What can happen, within each design's bounds",
            rows,
            &columns.map(|(name, label)| (name, label, Unit::Text)),
        ));
        type Reading = fn(&SyncInterval) -> Option<f64>;
        let figures: [(&str, Reading); 2] =
            [("Wrong reads", |i| Some(i.wrong_rate)), ("Database queries", |i| Some(i.db_rate))];
        for (title, figure) in figures {
            let empty = chart(title, title, Unit::PerSecond, &self.events);
            view.add(Block::Lines(self.designs.iter().fold(empty, |chart, each| {
                chart.line(&each.design, points(&each.timeline, figure))
            })));
        }
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

//! `size`: the least memory that meets a goal.

mod goal;
mod report;
mod search;

use schemars::JsonSchema;
use serde::Deserialize;

use goal::Goal;
use report::SizeReport;
use search::{Found, Search, Study, at_mib, least_mib};

use super::replay::Replay;
use super::sweep::{Scope, Sweep, Trial};
use super::{GROWTH_FACTORS, WORTHWHILE_SHARE};
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::placement::Fleet;
use crate::replay::{CacheModel, CachePlan, Capacity, Ladder, ModelSettings, Warmup};
use crate::request::flattened;
use crate::traffic::{Reading, Traffic};
use crate::units::{Duration, Rate, Size};
use crate::{Host, Result};

const DEFAULT_WINDOW: Duration = Duration::seconds(60);

/// Finds the least `-m` at which a trace or a workload meets a goal, with the process's overhead,
/// the headroom for losing a server, and a better `-f` where one helps. Several goals may be given.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SizeRequest {
    /// The servers, and the client that places keys on them. One server by default.
    fleet: Option<Fleet>,
    /// The hit ratio to reach, such as 0.95.
    hit_ratio: Option<f64>,
    /// The most misses per second, in the busiest `interval` after the warm-up.
    database_reads: Option<Rate>,
    /// Hold everything until it expires or is deleted, as where a miss is a wrong answer.
    #[serde(default)]
    no_evictions: bool,
    #[serde(flatten, deserialize_with = "flattened")]
    traffic: Traffic,
    #[serde(flatten, deserialize_with = "flattened")]
    model: ModelSettings,
    /// The start that is played but not counted: a time like "10min" or "500k requests".
    warmup: Option<Warmup>,
    /// The window over which `database_reads` is averaged. A minute by default.
    interval: Option<Duration>,
}

impl Request for SizeRequest {
    const NAME: &'static str = "size";
    const SUMMARY: &'static str =
        "The least memory that reaches a hit ratio or spares the database";
    const POSITIONAL: &'static [&'static str] = &["fleet"];
    const ARGUMENT: Option<&'static str> = Some("trace");
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin size --workload twitter-52 --hit-ratio 0.9",
        "memtwin size requests.csv --database-reads 500/s --warmup 10min",
        "memtwin size sessions.csv --no-evictions",
    ];

    type Report = SizeReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = SizeReport>> {
        let Self {
            fleet,
            hit_ratio,
            database_reads,
            no_evictions,
            traffic,
            model,
            warmup,
            interval,
        } = self;
        let window = interval.unwrap_or(DEFAULT_WINDOW);
        let goal = Goal { hit_ratio, database_reads, no_evictions, window }.checked()?;
        let traffic = traffic.rereadable(host)?;
        let origin = traffic.open(host, Reading::default())?.origin().clone();
        let plan = model.plan(Capacity::Memory(Size(Capacity::MAX)), &origin)?;
        let scope = Scope { fleet, warmup: warmup.unwrap_or_default(), window: Some(window) };
        let study = Study { traffic, goal, host: host.clone() };
        let search = Search::new(plan, scope, 0, None);
        let stage = Stage::Survey(search.survey(&study)?);
        Ok(Sizing { study, search, stage, findings: None, read: 0 })
    }
}

/// What is known so far.
struct Findings {
    report: SizeReport,
    ceiling: Trial,
    /// The position in the fleet of the server with the most to hold.
    fullest: usize,
}

/// The reading under way. The stages come in this order, and those that do not apply are left out.
enum Stage {
    /// The first, which also gives the ceiling.
    Survey(Sweep),
    /// The causes of the misses that put a goal out of reach.
    Explain(Box<Replay>),
    Narrow(Sweep),
    /// Other growth factors, a little below the size found.
    Factors(Sweep),
    NarrowFactor(Search, Sweep),
    /// The fleet without its fullest server.
    Loss(Search, Sweep),
    Done,
}

struct Sizing {
    study: Study,
    search: Search,
    stage: Stage,
    findings: Option<Findings>,
    /// The requests of the readings before this one.
    read: u64,
}

impl Sizing {
    /// Takes in the results of a finished stage and starts the next.
    fn follow(&mut self, stage: Stage) -> Result<Stage> {
        let Self { study, search, findings, .. } = self;
        if let Stage::Survey(sweep) = &stage {
            let report = SizeReport::new(sweep, &study.goal);
            *findings =
                Some(Findings { report, ceiling: sweep.ceiling(), fullest: sweep.fullest().1 });
        }
        let Some(findings) = findings else { return Ok(Stage::Done) };
        match stage {
            Stage::Survey(sweep) | Stage::Narrow(sweep) => {
                search.learn(&sweep, &study.goal);
                if let Some(next) = search.next(study)? {
                    return Ok(Stage::Narrow(next));
                }
                let Some(found) = &search.found else { return explain(study, search) };
                findings.report.answer(found, &search.plan, sweep.notes(&found.trial).0);
                match other_factors(&search.plan, found)? {
                    plans if plans.is_empty() => lose_server(study, search, findings.fullest),
                    plans => study.sweep(plans, Ladder::of, &search.scope).map(Stage::Factors),
                }
            }
            Stage::Explain(replay) => {
                let reason = study.goal.shortfall(&findings.ceiling, replay.finish()?.causes());
                findings.report.explain(reason);
                Ok(Stage::Done)
            }
            Stage::Factors(sweep) => {
                let trials = (0..sweep.plans.len()).map(|index| Found::of(&sweep, index));
                let passed =
                    trials.zip(&sweep.plans).filter(|(it, _)| study.goal.is_met_by(&it.trial));
                let cost = |found: &Found| {
                    (
                        found.trial.estimate.misses,
                        found.usage.iter().map(|it| it.memory).sum::<u64>(),
                    )
                };
                let Some((found, plan)) = passed.min_by_key(|(found, _)| cost(found)) else {
                    return lose_server(study, search, findings.fullest);
                };
                let tuned = Search::new(plan.clone(), search.scope.clone(), 0, Some(found));
                narrow_factor(study, search, tuned, findings)
            }
            Stage::NarrowFactor(mut tuned, sweep) => {
                tuned.learn(&sweep, &study.goal);
                narrow_factor(study, search, tuned, findings)
            }
            Stage::Loss(mut smaller, sweep) => {
                smaller.learn(&sweep, &study.goal);
                if let Some(next) = smaller.next(study)? {
                    return Ok(Stage::Loss(smaller, next));
                }
                let lost = search.scope.fleet.as_ref().map(|it| &it.servers()[findings.fullest]);
                findings.report.headroom(lost, smaller.found.map(|found| found.mib));
                Ok(Stage::Done)
            }
            Stage::Done => Ok(Stage::Done),
        }
    }
}

fn explain(study: &Study, search: &Search) -> Result<Stage> {
    let Scope { fleet, warmup, .. } = search.scope.clone();
    let requests =
        study.traffic.open(&study.host, Reading { keys: fleet.is_some(), ..Reading::default() })?;
    let replay = Replay::new(requests, fleet, search.plan.clone(), warmup, None, &study.host)?;
    Ok(Stage::Explain(Box::new(replay)))
}

fn other_factors(plan: &CachePlan, found: &Found) -> Result<Vec<CachePlan>> {
    let mib = (found.mib as f64 * WORTHWHILE_SHARE) as u64;
    if plan.model != CacheModel::Memcached || mib < least_mib(plan) {
        return Ok(Vec::new());
    }
    let others = GROWTH_FACTORS.into_iter().filter(|&factor| factor != plan.store.growth_factor);
    let with_factor = |factor| {
        let mut plan = plan.clone();
        plan.store.growth_factor = factor;
        at_mib(&plan, mib)
    };
    others.map(with_factor).collect()
}

fn narrow_factor(
    study: &Study,
    main: &Search,
    tuned: Search,
    findings: &mut Findings,
) -> Result<Stage> {
    if let Some(next) = tuned.next(study)? {
        return Ok(Stage::NarrowFactor(tuned, next));
    }
    // Every slab class gets its first page whatever -m says, so many classes can fake a saving.
    let within_limit = |found: &&Found| found.usage.iter().all(|it| it.memory <= found.mib << 20);
    if let Some(found) = tuned.found.as_ref().filter(within_limit) {
        findings.report.better_factor(tuned.plan.store.growth_factor, found.mib);
    }
    lose_server(study, main, findings.fullest)
}

fn lose_server(study: &Study, main: &Search, position: usize) -> Result<Stage> {
    let (Some(fleet), Some(found)) = (&main.scope.fleet, &main.found) else {
        return Ok(Stage::Done);
    };
    let lost = fleet.servers()[position].identity();
    let left: Vec<_> = fleet.servers().iter().filter(|it| it.identity() != lost).cloned().collect();
    if left.iter().all(|server| server.down) {
        return Ok(Stage::Done);
    }
    let scope = Scope { fleet: Some(fleet.with_servers(left)?), ..main.scope.clone() };
    let smaller = Search::new(main.plan.clone(), scope, found.mib - 1, None);
    let survey = smaller.survey(study)?;
    Ok(Stage::Loss(smaller, survey))
}

impl Job for Sizing {
    type Report = SizeReport;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        let reading = match &mut self.stage {
            Stage::Survey(sweep)
            | Stage::Narrow(sweep)
            | Stage::Factors(sweep)
            | Stage::NarrowFactor(_, sweep)
            | Stage::Loss(_, sweep) => sweep.advance(budget)?,
            Stage::Explain(replay) => replay.advance(budget)?,
            Stage::Done => return Ok(Progress::FINISHED),
        };
        let done = self.read + reading.done;
        if reading.finished {
            let stage = std::mem::replace(&mut self.stage, Stage::Done);
            (self.stage, self.read) = (self.follow(stage)?, done);
        }
        Ok(Progress {
            done,
            fraction: None,
            finished: matches!(self.stage, Stage::Done),
            ..reading
        })
    }

    fn finish(self) -> Result<SizeReport> {
        let findings = self.findings.map(|findings| findings.report);
        findings.ok_or_else(|| crate::Error::request("the job has not finished"))
    }
}

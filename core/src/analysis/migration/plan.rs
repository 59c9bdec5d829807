//! The quickest way from one fleet to another that the database survives.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::event::Strategy;
use super::loss::{self, ServerLoss};
use super::study::Stop;
use super::timeline;
use super::trial::{Trial, as_toml};
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::placement::{Fleet, ServerList};
use crate::replay::CacheSettings;
use crate::request::{flattened, parse, via_json};
use crate::traffic::{Reading, Requests, Traffic};
use crate::units::{Duration, Rate};
use crate::{Error, Host, Result};

/// Tries the strategies and step sizes side by side, and returns the quickest way from one fleet to
/// another that keeps the database under its limit. It also finds the server whose loss hurts most.
#[derive(Deserialize, JsonSchema)]
#[serde(remote = "Self")]
pub struct PlanRequest {
    /// The fleet now.
    pub before: Fleet,
    /// The fleet wanted. Without it, only the loss of a server is studied.
    pub after: Option<Fleet>,
    /// The reads per second that the database can take.
    pub database_limit: Rate,
    /// The strategies that you can carry out. All by default.
    #[serde(default)]
    pub strategies: Vec<Strategy>,
    /// The items that `copy-hot` copies each second. 10,000 by default.
    pub copy_rate: Option<Rate>,
    /// When the change may start. By default a third of the way through a trace, so that it has
    /// warmed the fleet, or three intervals into a workload.
    pub at: Option<Duration>,
    /// The time over which database load is averaged. 10 s by default.
    pub interval: Option<Duration>,
    /// How much of the traffic to use. By default all, or up to 120 intervals of an endless workload.
    pub duration: Option<Duration>,
    /// How long a workload warms the fleet first. By default, until its hit ratio is steady.
    pub warmup: Option<Duration>,
    /// A file to write the plan to, as a scenario that `migrate` runs.
    pub output: Option<String>,
    #[allow(missing_docs)]
    #[serde(flatten, deserialize_with = "flattened")]
    pub traffic: Traffic,
    #[allow(missing_docs)]
    #[serde(flatten, deserialize_with = "flattened")]
    pub cache: CacheSettings,
    /// The fields that the scenario repeats, as they were written.
    #[serde(skip)]
    pub(super) shared: Map<String, Value>,
}

impl<'de> Deserialize<'de> for PlanRequest {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Fields(#[serde(with = "PlanRequest")] PlanRequest);

        via_json(from, |value| {
            let mut shared = value.as_object().cloned().unwrap_or_default();
            let own = ["before", "after", "strategies", "copy_rate", "at", "output"];
            shared.retain(|name, value| {
                !own.contains(&name.as_str()) && !value.to_string().contains("{\"attached\":")
            });
            Ok(Self { shared, ..parse::<Fields>(value)?.0 })
        })
    }
}

/// A plan, and the others that were tried.
#[derive(Serialize, JsonSchema)]
pub struct PlanReport {
    /// Whether any plan stays under the limit.
    pub feasible: bool,
    /// The quickest such plan, or else the one with the lowest peak.
    pub best: Option<PlanCandidate>,
    /// Its steps.
    pub steps: Vec<PlanStep>,
    /// It as a request for `migrate`. A trace that was passed as data must be added again.
    pub scenario: Option<Map<String, Value>>,
    /// Everything that was tried.
    pub candidates: Vec<PlanCandidate>,
    /// The limit given.
    pub database_limit: f64,
    /// The most database reads per second with no change.
    pub baseline_database_reads: f64,
    /// The loss of each server of the fleet as it is now, the worst first.
    pub losses: Vec<ServerLoss>,
    /// When the change starts in the traffic, in seconds.
    pub start: f64,
    /// The length of an interval, in seconds.
    pub interval: f64,
    /// The share of the keys that were simulated.
    pub sample: f64,
    /// What to act on.
    pub warnings: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
}

/// One way of making the change.
#[derive(Clone, Serialize, JsonSchema)]
pub struct PlanCandidate {
    /// A few words for it.
    pub name: String,
    /// Its strategy.
    pub strategy: Strategy,
    /// How long it takes from the first step to the last, if it ends within the traffic.
    pub seconds: Option<f64>,
    /// The most database reads per second in any interval.
    pub peak_database_reads: f64,
    /// Under sampling, the standard error of that.
    pub sample_error: Option<f64>,
    /// Whether it ends, and stays under the limit.
    pub feasible: bool,
    /// The misses beyond those with no change, while it was watched.
    pub extra_misses: i64,
    /// The stale reads in that time.
    pub stale_reads: u64,
    /// The database reads per second in each interval of the traffic.
    pub database_reads: Vec<f64>,
}

/// One thing to do.
#[derive(Serialize, JsonSchema)]
pub struct PlanStep {
    /// When, in seconds after the first step.
    pub at: f64,
    /// What to do, in words.
    pub action: String,
    /// The exact list to deploy, if this step deploys one.
    pub servers: ServerList,
}

impl Request for PlanRequest {
    const NAME: &'static str = "plan";
    const SUMMARY: &'static str = "Find the quickest change that the database survives";
    const POSITIONAL: &'static [&'static str] = &["before", "after"];
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin plan --before a,b,c --after a,b,c,d,e --client dalli --database-limit 2500",
        "memtwin plan --before old.txt --after new.txt --client dalli --trace requests.csv --database-limit 5000 --output plan.toml",
    ];

    type Report = PlanReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = PlanReport>> {
        if self.database_limit.0 <= 0.0 {
            return Err(Error::value("this must be above 0").in_field("database_limit"));
        }
        let stage = match self.at {
            None if !self.traffic.is_synthetic() && !self.traffic.can_reopen(host) => {
                return Err(Error::request(
                    "this trace can be read only once, so say when the change may start",
                )
                .in_field("at"));
            }
            None if !self.traffic.is_synthetic() => {
                Stage::Measuring(Box::new(self.traffic.open(host, Reading::default())?))
            }
            at => Stage::Trying(Box::new(Trial::new(&self, at, host)?)),
        };
        Ok(Planning { request: self, host: host.clone(), stage })
    }
}

struct Planning {
    request: PlanRequest,
    host: Host,
    stage: Stage,
}

enum Stage {
    /// Finding how long the trace is.
    Measuring(Box<Requests>),
    Trying(Box<Trial>),
}

impl Job for Planning {
    type Report = PlanReport;

    fn advance(&mut self, mut budget: u64) -> Result<Progress> {
        match &mut self.stage {
            Stage::Measuring(stream) => {
                let until = stream.count() + budget;
                while stream.count() < until && stream.pull(budget)?.is_some() {}
                let progress = Progress { finished: false, ..stream.progress() };
                if stream.is_finished() {
                    let length = self
                        .request
                        .duration
                        .map_or(stream.now(), |duration| duration.0.min(stream.now()));
                    self.stage = Stage::Trying(Box::new(Trial::new(
                        &self.request,
                        Some(Duration(length / 3)),
                        &self.host,
                    )?));
                }
                Ok(progress)
            }
            Stage::Trying(trial) => loop {
                let stop = trial.study.advance(&mut budget)?;
                if stop != Stop::Instant || !trial.steer(&self.request)? {
                    return Ok(trial.study.progress(stop != Stop::Paused));
                }
            },
        }
    }

    fn finish(self) -> Result<PlanReport> {
        let Self { request, host, stage: Stage::Trying(mut trial) } = self else {
            return Err(Error::request("the plan is not finished"));
        };
        trial.try_losses(&request)?;
        if trial.losses.is_empty() && trial.study.worlds.len() == 1 {
            let reason = format!(
                "the change would start at {}, past the end of the traffic",
                Duration(trial.start)
            );
            return Err(Error::value(reason).in_field("at"));
        }
        let (study, limit) = (&trial.study, request.database_limit);
        let tried = trial.pilots.iter().zip(&study.worlds[1..]);
        let candidates: Vec<_> =
            tried.map(|(pilot, world)| trial.candidate(pilot, world, limit)).collect();
        let cost = |candidate: &PlanCandidate| match (candidate.feasible, candidate.seconds) {
            (true, Some(seconds)) => {
                (0, seconds, candidate.stale_reads, candidate.peak_database_reads)
            }
            (_, seconds) => (
                if seconds.is_some() { 1 } else { 2 },
                candidate.peak_database_reads,
                0,
                seconds.unwrap_or(0.0),
            ),
        };
        let best = (0..candidates.len()).reduce(|best, other| {
            if cost(&candidates[other]) < cost(&candidates[best]) { other } else { best }
        });
        let scenario =
            best.map(|best| trial.scenario(&request, &trial.pilots[best], &study.worlds[best + 1]));
        if let (Some(path), Some(scenario)) = (&request.output, &scenario) {
            host.write(path, as_toml(scenario).as_bytes())?;
        }
        let (warnings, mut assumptions) = study.notes(Some(trial.start))?;
        if request.before.servers().len() > loss::MOST_TRIED {
            assumptions.push(format!(
                "Losses were tried for the {} servers with the most requests or keys.",
                loss::MOST_TRIED
            ));
        }
        let unchanged = study.timeline_of(&study.worlds[0]);
        Ok(PlanReport {
            feasible: best.is_none_or(|best| candidates[best].feasible),
            steps: best
                .zip(request.after.as_ref())
                .map_or(Ok(vec![]), |(best, after)| trial.steps(&trial.pilots[best], after))?,
            best: best.map(|best| candidates[best].clone()),
            scenario,
            candidates,
            database_limit: limit.0,
            baseline_database_reads: timeline::peak(timeline::since(
                &unchanged,
                Duration(trial.start),
            ))
            .map_or(0.0, |peak| peak.database_reads),
            start: Duration(trial.start).as_seconds(),
            interval: Duration(study.interval).as_seconds(),
            sample: study.plan.sample.share(),
            losses: trial.losses,
            warnings,
            assumptions,
        })
    }
}

//! A scenario's timeline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::event::FleetEvent;
use super::script::Script;
use super::study::{Setup, Stop, Study};
use super::timeline::{self, MigrationInterval};
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::placement::Fleet;
use crate::replay::CacheSettings;
use crate::report::ratio;
use crate::request::flattened;
use crate::traffic::Traffic;
use crate::units::{Duration, Rate};
use crate::{Error, Host, Result};

/// Workloads with more keys than this are sampled.
const MOST_KEYS: u64 = 4_000_000;

/// Plays traffic through a fleet as it changes, and shows the hit ratio, database load and stale
/// reads in each interval, beside the same traffic with no change.
#[derive(Deserialize, JsonSchema)]
pub struct MigrateRequest {
    /// The fleet at the start.
    pub fleet: Fleet,
    /// What happens to it.
    #[serde(default)]
    pub events: Vec<FleetEvent>,
    /// The length of each row of the timeline. By default 10 s, or less if an event comes sooner.
    pub interval: Option<Duration>,
    /// The reads per second that the database can take.
    pub database_limit: Option<Rate>,
    /// How long to run. By default to the end of the traffic; a workload that has none runs until
    /// five minutes after the last event.
    pub duration: Option<Duration>,
    /// How long a workload warms the fleet first. By default, until its hit ratio is steady.
    pub warmup: Option<Duration>,
    #[allow(missing_docs)]
    #[serde(flatten, deserialize_with = "flattened")]
    pub traffic: Traffic,
    #[allow(missing_docs)]
    #[serde(flatten, deserialize_with = "flattened")]
    pub cache: CacheSettings,
}

/// What a scenario does, over time.
#[derive(Serialize, JsonSchema)]
pub struct MigrateReport {
    /// All reads.
    pub gets: u64,
    /// All misses.
    pub misses: u64,
    /// Hits over reads.
    pub hit_ratio: Option<f64>,
    /// All hits on a value that a later write or delete replaced elsewhere.
    pub stale_reads: u64,
    /// The misses beyond those of the same traffic with no change.
    pub extra_misses: i64,
    /// The most database reads per second in any interval, from the first event on.
    pub peak_database_reads: f64,
    /// When that interval starts, in seconds.
    pub peak_at: f64,
    /// What that interval's load would have been with no change.
    pub baseline_database_reads: f64,
    /// The limit given.
    pub database_limit: Option<f64>,
    /// The time spent above it, from the first event on.
    pub seconds_over_limit: Option<f64>,
    /// The time from the first event until the hit ratio stays within a point of the one with no
    /// change, if it does before the end.
    pub recovery_seconds: Option<f64>,
    /// From when the old servers are not needed: they have left the list, and under `read-old` the
    /// database can bear their hits.
    pub drop_old_at: Option<f64>,
    /// How long a workload warmed the fleet, in seconds.
    pub warmup_seconds: f64,
    /// The share of the keys that were simulated.
    pub sample: f64,
    /// Under sampling, the standard error of `peak_database_reads`.
    pub sample_error: Option<f64>,
    /// The events and their steps, in order.
    pub events: Vec<TimedEvent>,
    /// Every server that takes part.
    pub servers: Vec<String>,
    /// The intervals.
    pub timeline: Vec<MigrationInterval>,
    /// What to act on.
    pub warnings: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
}

/// An event, or one step of it.
#[derive(Serialize, JsonSchema)]
pub struct TimedEvent {
    /// When, in seconds.
    pub at: f64,
    /// A few words for it.
    pub label: String,
}

impl Request for MigrateRequest {
    const NAME: &'static str = "migrate";
    const SUMMARY: &'static str = "Show what a fleet change does to hit ratio and database load";
    const POSITIONAL: &'static [&'static str] = &["fleet"];
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin migrate examples/grow.toml --html grow.html",
        "memtwin migrate --servers a,b,c --client dalli --events at=60s,kind=add,servers=d --database-limit 3000",
        "memtwin migrate --fleet nutcracker.yml --trace requests.csv --memory 4GiB --events at=10min,kind=fail,servers=b",
    ];

    type Report = MigrateReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = MigrateReport>> {
        let Self { fleet, events, traffic, cache, warmup, .. } = &self;
        let script = Script::of(fleet, events)?;
        let first_event = events.iter().map(|event| event.at.0).min();
        let last_step = script.labels.last().map_or(0, |&(at, _)| at);
        let shortest = first_event
            .into_iter()
            .chain(self.duration.map(|duration| duration.0 / 2))
            .filter(|&time| time > 0)
            .min();
        let interval = self.interval.unwrap_or_else(|| default_interval(shortest));
        let setup = Setup {
            fleet,
            traffic,
            cache,
            interval,
            warmup: *warmup,
            most_keys: MOST_KEYS,
            copies: script.copies(),
        };
        let mut study = Study::new(&setup, host)?;
        study.add_bursts(&script.bursts)?;
        let origin = study.stream.origin();
        let open_ended =
            origin.is_synthetic().then(|| last_step.saturating_add(Duration::seconds(300).0));
        let end = self.duration.or(origin.length).map(|duration| duration.0).or(open_ended);
        if end == Some(0) {
            return Err(Error::value("this must be above 0").in_field("duration"));
        }
        study.end_at(end)?;
        study.appointment = script.actions.first().map(|&(at, _)| at);
        let job = Migration { study, script, request: self };
        end.map_or(Ok(()), |end| job.refuse_events_after(end - 1))?;
        Ok(job)
    }
}

/// The longest round interval, up to 10 s, that leaves a few rows before `time`.
pub(super) fn default_interval(time: Option<u64>) -> Duration {
    let fits = |&interval: &u64| time.is_none_or(|time| 3 * interval <= time);
    Duration(
        [10_000, 5000, 2000, 1000]
            .map(|millis| millis * 1000)
            .into_iter()
            .find(fits)
            .unwrap_or(Duration::SECOND),
    )
}

struct Migration {
    study: Study,
    script: Script,
    request: MigrateRequest,
}

impl Migration {
    fn refuse_events_after(&self, last: u64) -> Result<()> {
        let Some((index, event)) =
            self.request.events.iter().enumerate().find(|(_, event)| event.at.0 > last)
        else {
            return Ok(());
        };
        let reason = format!(
            "{} at {} lies past the end of the traffic, at {}",
            event.kind,
            event.at,
            Duration(last)
        );
        Err(Error::value(reason).in_field(format_args!("events[{index}].at")))
    }
}

impl Job for Migration {
    type Report = MigrateReport;

    fn advance(&mut self, mut budget: u64) -> Result<Progress> {
        loop {
            match self.study.advance(&mut budget)? {
                Stop::Instant
                    if self.script.actions.first().is_some_and(|&(at, _)| at == self.study.now) =>
                {
                    let mut changing = self.study.worlds[0].fork();
                    changing.schedule(self.script.actions.drain(..));
                    self.study.worlds.push(changing);
                }
                Stop::Instant => {}
                stop => return Ok(self.study.progress(stop == Stop::Ended)),
            }
        }
    }

    fn finish(self) -> Result<MigrateReport> {
        let Self { study, script, request } = &self;
        if study.stream.is_finished() {
            self.refuse_events_after(study.stream.now())?;
        }
        let world = study.worlds.last().expect("there is always the unchanged world");
        let timeline = study.timeline_of(world);
        let first_event = script.labels.first().map(|&(at, _)| at);
        let start = Duration(first_event.unwrap_or(0));
        let affected = timeline::since(&timeline, start);
        let peak = timeline::peak(affected)
            .ok_or_else(|| Error::value("there are no requests").in_field("trace"))?;
        let (mut warnings, assumptions) = study.notes(first_event)?;
        if world.next_action().is_some() || world.deployed_at >= study.traffic_end() {
            warnings.push("The traffic ends before the change is complete.".into());
        }
        let reads_old = timeline.iter().any(|interval| interval.old_server_hits > 0);
        let could_drop = |interval: &MigrationInterval| {
            interval.old_server_hits == 0 || interval.could_drop_old(request.database_limit)
        };
        let deployed = Duration(world.deployed_at);
        let drop_old_at = timeline::holds_from(timeline::since(&timeline, deployed), could_drop)
            .map(|at| at.max(deployed.as_seconds()));
        let total = |field: fn(&MigrationInterval) -> u64| timeline.iter().map(field).sum::<u64>();
        let (gets, misses) = (total(|interval| interval.gets), total(|interval| interval.misses));
        Ok(MigrateReport {
            gets,
            misses,
            hit_ratio: ratio(gets - misses, gets),
            stale_reads: total(|interval| interval.stale_reads),
            extra_misses: timeline::extra_misses(&timeline),
            peak_database_reads: peak.database_reads,
            peak_at: peak.start,
            baseline_database_reads: peak.baseline_misses as f64 / peak.seconds,
            database_limit: request.database_limit.map(|limit| limit.0),
            seconds_over_limit: request
                .database_limit
                .map(|limit| timeline::seconds_over(affected, limit)),
            recovery_seconds: first_event
                .and(timeline::recovered_at(affected))
                .map(|at| (at - start.as_seconds()).max(0.0)),
            drop_old_at: drop_old_at.filter(|_| world.has_departures || reads_old),
            warmup_seconds: Duration(world.epoch).as_seconds(),
            sample: study.plan.sample.share(),
            sample_error: study.sampling_error(world, study.index_of(peak)),
            events: script
                .labels
                .iter()
                .map(|(at, label)| TimedEvent {
                    at: Duration(*at).as_seconds(),
                    label: label.clone(),
                })
                .collect(),
            servers: world.server_names(),
            timeline,
            warnings,
            assumptions,
        })
    }
}

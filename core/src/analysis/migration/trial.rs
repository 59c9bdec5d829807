//! A plan's candidates, run side by side on one stream.

use serde_json::{Map, Value, json};

use super::event::{FleetEvent, Strategy};
use super::loss::{self, ServerLoss};
use super::migrate::default_interval;
use super::pilot::{self, Pilot};
use super::plan::{PlanCandidate, PlanRequest, PlanStep};
use super::script::DEFAULT_COPY_RATE;
use super::study::{Setup, Study};
use super::timeline;
use super::world::World;
use crate::host::Task;
use crate::placement::{Fleet, ServerList};
use crate::request::parse;
use crate::traffic::Batch;
use crate::units::{Duration, Rate};
use crate::{Error, Host, Result};

/// Workloads with more keys than this are sampled, since each candidate has a fleet of its own.
const MOST_KEYS: u64 = 1_000_000;
/// With no end to the traffic, a candidate gets this many intervals, and is watched for a few more
/// once it is done.
const HORIZON: u64 = 120;
const AFTERMATH: u64 = 3;

pub(super) struct Trial {
    pub(super) study: Study,
    pub(super) start: u64,
    /// Each steers the world after its own position.
    pub(super) pilots: Vec<Pilot>,
    stops_early: bool,
    /// The fleet as it was at the start, until the requests after that have been recorded.
    at_start: Option<World>,
    pub(super) losses: Vec<ServerLoss>,
}

impl Trial {
    pub(super) fn new(request: &PlanRequest, at: Option<Duration>, host: &Host) -> Result<Self> {
        let PlanRequest { before, traffic, cache, strategies, warmup, .. } = request;
        let interval = request
            .interval
            .unwrap_or_else(|| default_interval(at.map(|at| at.0).filter(|&at| at > 0)));
        let copy_rate = request.copy_rate.unwrap_or(DEFAULT_COPY_RATE);
        let mut pilots: Vec<_> = request
            .after
            .iter()
            .flat_map(|after| pilot::candidates(before, after, interval, copy_rate))
            .collect();
        pilots.retain(|pilot| strategies.is_empty() || strategies.contains(&pilot.strategy));
        if pilots.is_empty() && request.after.is_some() {
            return Err(Error::value("none of these can make this change").in_field("strategies"));
        }
        let copies = pilots.iter().any(|pilot| pilot.strategy == Strategy::CopyHot);
        let mut study = Study::new(
            &Setup {
                fleet: before,
                traffic,
                cache,
                interval,
                warmup: *warmup,
                most_keys: MOST_KEYS,
                copies,
            },
            host,
        )?;
        let start = at.map_or(3 * interval.0, |at| at.0.next_multiple_of(interval.0));
        let length = request.duration.or(study.stream.origin().length).map(|length| length.0);
        let stops_early = length.is_none() && traffic.is_synthetic();
        let horizon = || start.saturating_add(interval.0.saturating_mul(HORIZON));
        study.end_at(length.or(stops_early.then(horizon)))?;
        study.appointment = Some(start);
        Ok(Self { study, start, pilots, stops_early, at_start: None, losses: vec![] })
    }

    /// Acts at the end of an interval, and says whether there is more to learn.
    pub(super) fn steer(&mut self, request: &PlanRequest) -> Result<bool> {
        let (now, interval) = (self.study.now, self.study.interval);
        if now < self.start {
            return Ok(true);
        }
        self.try_losses(request)?;
        if now == self.start {
            let unchanged = &self.study.worlds[0];
            self.at_start = Some(unchanged.clone());
            let forks: Vec<_> = self.pilots.iter().map(|_| unchanged.fork()).collect();
            self.study.worlds.extend(forks);
            self.study.recording = Some(Batch::default());
        }
        for (pilot, index) in self.pilots.iter_mut().zip(1..) {
            let world = &self.study.worlds[index];
            if !world.is_retired() {
                let last = world
                    .timeline
                    .len()
                    .checked_sub(1)
                    .map(|last| self.study.interval_of(world, last));
                let world = &mut self.study.worlds[index];
                pilot.steer(world, now, last.as_ref(), request.database_limit)?;
                if self.stops_early
                    && pilot.done_at.is_some_and(|done| now >= done + AFTERMATH * interval)
                {
                    world.retire();
                }
            }
        }
        Ok(self.at_start.is_some()
            || self.study.worlds[1..].iter().any(|world| !world.is_retired()))
    }

    pub(super) fn try_losses(&mut self, request: &PlanRequest) -> Result<()> {
        let (Some(world), Some(recording)) = (self.at_start.take(), self.study.recording.take())
        else {
            return Ok(());
        };
        let index = world.timeline.len();
        let (requests, start) = (recording.as_slice(), self.start);
        let suspects = loss::suspects(&request.before, requests).into_iter();
        let mut tried: Vec<_> = suspects.map(|it| (&request.before.servers()[it], Ok(0))).collect();
        let tasks = tried.iter_mut().map(|(server, misses)| {
            Box::new(|| *misses = loss::misses_without(&world, server.identity(), start, requests))
                as Task<'_>
        });
        self.study.host.platform().run_all(tasks.collect());
        for (server, misses) in tried {
            let misses = misses?;
            let database_reads = self.study.plan.sample.scale(misses).min(self.study.gets(index))
                as f64
                / self.study.seconds(index);
            self.losses.push(ServerLoss {
                server: server.to_string(),
                database_reads,
                survives: database_reads <= request.database_limit.0,
            });
        }
        self.losses.sort_by(|a, b| b.database_reads.total_cmp(&a.database_reads));
        Ok(())
    }

    pub(super) fn candidate(&self, pilot: &Pilot, world: &World, limit: Rate) -> PlanCandidate {
        let all = self.study.timeline_of(world);
        let affected = timeline::since(&all, Duration(self.start));
        let peak = timeline::peak(affected);
        let peak_database_reads = peak.map_or(0.0, |peak| peak.database_reads);
        // The last step must be seen to be safe too.
        let watched_until = self.study.traffic_end().min(all.len() as u64 * self.study.interval);
        let done_at =
            pilot.done_at.filter(|done| done.saturating_add(self.study.interval) <= watched_until);
        PlanCandidate {
            name: pilot.name.clone(),
            strategy: pilot.strategy,
            seconds: done_at.map(|done| Duration(done - self.start).as_seconds()),
            peak_database_reads,
            sample_error: peak
                .and_then(|peak| self.study.sampling_error(world, self.study.index_of(peak))),
            feasible: done_at.is_some() && peak_database_reads <= limit.0,
            extra_misses: timeline::extra_misses(affected),
            stale_reads: affected.iter().map(|interval| interval.stale_reads).sum(),
            database_reads: all.iter().map(|interval| interval.database_reads).collect(),
        }
    }

    pub(super) fn steps(&self, pilot: &Pilot, after: &Fleet) -> Result<Vec<PlanStep>> {
        let since_start = |time: u64| Duration(time - self.start).as_seconds();
        let done = since_start(pilot.done_at.unwrap_or(self.start));
        let mut steps = Vec::new();
        for event in &pilot.events {
            let event: FleetEvent = parse(event.clone())?;
            let (at, servers) =
                (since_start(event.at.0), event.servers.clone().unwrap_or_default());
            let deploy = event.client.as_ref().map_or("Deploy".into(), |_| {
                format!("Switch to {} and deploy", after.client_summary())
            });
            let mut step =
                |at, action: String, servers| steps.push(PlanStep { at, action, servers });
            match (event.strategy(), event.rollout) {
                (Strategy::ReadOld, _) => {
                    step(
                        at,
                        format!(
                            "{deploy}, reading a key's old server on a miss and writing to both"
                        ),
                        servers,
                    );
                    step(
                        done,
                        "Stop reading and writing the old servers".into(),
                        ServerList::default(),
                    );
                }
                (Strategy::CopyHot, _) => {
                    let rate = event.copy_rate.unwrap_or(DEFAULT_COPY_RATE);
                    step(
                        at,
                        format!(
                            "Write to both old and new servers, and copy the keys that move, hottest first, at {rate}"
                        ),
                        ServerList::default(),
                    );
                    step(done, deploy, servers);
                }
                (_, Some(rollout)) => step(
                    at,
                    format!("{deploy} to the application hosts evenly over {rollout}"),
                    servers,
                ),
                _ => step(at, deploy, servers),
            }
        }
        Ok(steps)
    }

    pub(super) fn scenario(
        &self,
        request: &PlanRequest,
        pilot: &Pilot,
        world: &World,
    ) -> Map<String, Value> {
        let mut scenario = request.shared.clone();
        scenario.insert("interval".into(), json!(Duration(self.study.interval)));
        if self.stops_early {
            scenario.insert(
                "duration".into(),
                json!(Duration(world.timeline.len() as u64 * self.study.interval)),
            );
        }
        if !self.study.plan.sample.is_all() {
            scenario.insert("sample".into(), self.study.plan.sample.share().into());
        }
        scenario.extend([
            ("fleet".into(), json!(request.before)),
            ("events".into(), json!(pilot.events)),
        ]);
        scenario["fleet"]["servers"] = pilot::as_written(request.before.servers());
        scenario.values_mut().for_each(drop_empty_fields);
        scenario.retain(|_, value| !value.is_null());
        scenario
    }
}

/// TOML has no null.
fn drop_empty_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty_fields),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_empty_fields);
        }
        _ => {}
    }
}

pub(super) fn as_toml(scenario: &Map<String, Value>) -> String {
    toml::to_string(scenario).unwrap_or_else(|error| format!("# {error}\n"))
}

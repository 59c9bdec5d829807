//! The candidates of a plan. Each steers its own world, and takes its next step as soon as the
//! database has room for it. What it did is a scenario that `migrate` repeats exactly.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::event::Strategy;
use super::script::Script;
use super::stages;
use super::timeline::MigrationInterval;
use super::world::World;
use crate::Result;
use crate::placement::{Fleet, Server};
use crate::request::parse;
use crate::units::{Duration, Rate};

/// A step is taken only if it is expected to leave this much of the limit unused.
const MARGIN: f64 = 0.05;
/// The most intervals to wait for room before taking a step anyway.
const PATIENCE: usize = 18;

pub(super) struct Pilot {
    pub(super) name: String,
    pub(super) strategy: Strategy,
    script: Script,
    /// The events still to come, without their times.
    waiting: VecDeque<Value>,
    /// The events so far.
    pub(super) events: Vec<Value>,
    /// The database load before the last step, and in each interval since.
    loads: Vec<f64>,
    /// When the change is complete, once that is known.
    pub(super) done_at: Option<u64>,
}

/// A list as people write it: as text, where that says all.
pub(super) fn as_written(servers: &[Server]) -> Value {
    let entry = |server: &Server| {
        if server.name.is_some() || server.down { json!(server) } else { server.entry().into() }
    };
    servers.iter().map(entry).collect()
}

/// Every way of getting from `before` to `after` that is worth trying.
pub(super) fn candidates(
    before: &Fleet,
    after: &Fleet,
    interval: Duration,
    copy_rate: Rate,
) -> Vec<Pilot> {
    let same_client =
        before.with_servers(after.servers().to_vec()).is_ok_and(|fleet| fleet == *after);
    let deploy = |servers: &[Server], extra: Value| {
        let mut event = json!({ "at": 0, "kind": "deploy", "servers": as_written(servers) });
        if !same_client {
            event["client"] = after.client().name.into();
            event["options"] = json!(after.options());
            event["options"]["key_prefix"] =
                after.effective_options().get("key_prefix").cloned().into();
        }
        extra
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, value)| event[name] = value.clone());
        event
    };
    let pilot = |name: String, strategy, waiting: VecDeque<Value>| Pilot {
        name,
        strategy,
        script: Script::new(before),
        waiting,
        events: vec![],
        loads: vec![],
        done_at: None,
    };
    let single = |name: String, strategy, extra: Value| {
        pilot(name, strategy, [deploy(after.servers(), extra)].into())
    };
    let staged = |name: String, strategy, lists: Vec<Vec<Server>>| {
        pilot(name, strategy, lists.iter().map(|list| deploy(list, Value::Null)).collect())
    };

    let mut all = vec![single("All at once".into(), Strategy::AllAtOnce, Value::Null)];
    let changed =
        if same_client { stages::changed_servers(before.servers(), after.servers()) } else { 0 };
    for steps in [2, 4, changed.min(16)]
        .into_iter()
        .filter(|steps| (2..=changed).contains(steps))
        .collect::<std::collections::BTreeSet<_>>()
    {
        let name = if steps == changed {
            "One server at a time".into()
        } else {
            format!("Servers in {steps} groups")
        };
        all.push(staged(
            name,
            Strategy::OneByOne,
            stages::by_server(before.servers(), after.servers(), steps).collect(),
        ));
    }
    for steps in [2, 4, 8].into_iter().filter(|_| changed > 0 && before.uses_weights()) {
        all.push(staged(
            format!("Weights in {steps} steps"),
            Strategy::WeightSteps,
            stages::by_weight(before.servers(), after.servers(), steps).collect(),
        ));
    }
    for rollout in [6, 30].map(|intervals| Duration(intervals * interval.0)) {
        all.push(single(
            format!("Roll out over {rollout}"),
            Strategy::AllAtOnce,
            json!({ "rollout": rollout }),
        ));
    }
    all.push(single(
        "Read the old server on a miss".into(),
        Strategy::ReadOld,
        json!({ "strategy": Strategy::ReadOld }),
    ));
    let copy = json!({ "strategy": Strategy::CopyHot, "copy_rate": copy_rate });
    for duration in [1, 6].map(|intervals| Duration(intervals * interval.0)) {
        let mut limited = copy.clone();
        limited["duration"] = json!(duration);
        all.push(single(format!("Copy hot keys for {duration}"), Strategy::CopyHot, limited));
    }
    all.push(single("Copy every key that moves".into(), Strategy::CopyHot, copy));
    all
}

impl Pilot {
    /// Decides what to do at `now`, the end of `last` if any interval has ended.
    pub(super) fn steer(
        &mut self,
        world: &mut World,
        now: u64,
        last: Option<&MigrationInterval>,
        limit: Rate,
    ) -> Result<()> {
        let load = last.map_or(0.0, |last| last.database_reads);
        let room = Rate(limit.0 * (1.0 - MARGIN));
        self.loads.push(load);
        if self.waiting.is_empty() && self.done_at.is_none() {
            if self.strategy != Strategy::ReadOld {
                self.done_at = Some(world.deployed_at);
            } else if last.is_some_and(|last| {
                last.could_drop_old(Some(room)) || last.old_server_hits * 50 <= last.misses
            }) {
                world.stop_reading_old(now);
                self.events[0]["duration"] = json!(Duration(now - world.deployed_at));
                self.done_at = Some(now);
            }
        }
        // The next step is expected to add as much load as the last one did.
        let jump = self.loads.get(1).map_or(0.0, |after| after - self.loads[0]);
        let settled =
            last.is_some_and(|last| last.misses as f64 <= 1.05 * last.baseline_misses as f64);
        let may_step = self.events.is_empty()
            || load + jump <= room.0
            || settled
            || self.loads.len() > PATIENCE;
        if let Some(mut event) = may_step.then(|| self.waiting.pop_front()).flatten() {
            event["at"] = json!(Duration(now));
            self.script.add(&parse(event.clone())?)?;
            world.schedule(self.script.actions.drain(..));
            self.events.push(event);
            self.loads = vec![load];
        }
        Ok(())
    }
}

//! `sync replay`: one schedule, step by step.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::lanes;
use crate::job::{Job, Ready};
use crate::operations::Request;
use crate::report::{Block, Describe, View, plural};
use crate::request::{Source, parse, via_json};
use crate::sync::design::SyncDesign;
use crate::sync::model::Model;
use crate::sync::replay::{SyncEnd, SyncFrame, replay};
use crate::sync::script::{SyncState, SyncStep, read_steps};
use crate::{Error, Host, Result};

/// Runs one schedule against a design's triggers, as PostgreSQL and memcached would, and shows the
/// rows, the cache and their disagreement after each step.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncReplayRequest {
    /// A preset's name, a TOML file, or a design.
    design: SyncDesign,
    /// The rows and cache to start from. Unless told, row 1 exists, and is cached if a miss means
    /// that a row is absent.
    initial: Option<SyncState>,
    /// The steps. Those of a report can be passed as they are.
    #[serde(default, deserialize_with = "steps")]
    steps: Option<Vec<SyncStep>>,
    /// A JSON file with `initial` and `steps`, or a check's report, whose first anomaly is played.
    schedule: Option<Source>,
}

fn steps<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<SyncStep>>, D::Error> {
    via_json(from, |steps| if steps.is_null() { Ok(None) } else { read_steps(steps).map(Some) })
}

/// A schedule and what it did.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SyncReplayReport {
    /// The design's name.
    design: String,
    /// The state before the first step.
    initial: SyncState,
    /// Each step, with its result and the state after it.
    steps: Vec<SyncFrame>,
    /// The state after the last step.
    end: SyncEnd,
    /// What to act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

impl Request for SyncReplayRequest {
    const NAME: &'static str = "sync_replay";
    const SUMMARY: &'static str = "Play one schedule of database and cache steps";
    const POSITIONAL: &'static [&'static str] = &["design"];
    const ARGUMENT: Option<&'static str> = Some("design");
    const EXAMPLES: &'static [&'static str] =
        &["memtwin sync replay member-trigger --schedule examples/postgres/rollback.json"];

    type Report = SyncReplayReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = SyncReplayReport>> {
        let loaded = self.design.load(host, "design")?;
        let model = Model::compile(&loaded.design)?;
        let play = |initial: Option<SyncState>, steps: Vec<SyncStep>| {
            let initial = initial.unwrap_or_else(|| model.usual_start());
            replay(&model, &initial, &steps).map(|played| (initial, played))
        };
        let (initial, (steps, end)) = match (self.steps, &self.schedule) {
            (Some(steps), None) => play(self.initial, steps)?,
            (None, Some(source)) => read_schedule(&host.read_text(source)?)
                .and_then(|(initial, steps)| play(self.initial.or(initial), steps))
                .map_err(|error| error.in_file(source.name()))?,
            _ => {
                return Err(
                    Error::request("give either `steps` or a `schedule` file").in_field("steps")
                );
            }
        };
        let assumptions = vec![
            "Only the design's triggers run by themselves; every other step is in the schedule."
                .into(),
        ];
        Ok(Ready(SyncReplayReport {
            design: loaded.name,
            initial,
            steps,
            end,
            warnings: model.warnings,
            assumptions,
        }))
    }
}

fn read_schedule(text: &str) -> Result<(Option<SyncState>, Vec<SyncStep>)> {
    let file: Value = serde_json::from_str(text).map_err(|error| {
        Error::malformed(format!("not valid JSON: {error}")).at_line(error.line() as u64)
    })?;
    let schedule = match file.get("anomalies") {
        Some(anomalies) => {
            anomalies.get(0).ok_or_else(|| Error::value("this check found nothing to play"))?
        }
        None => &file,
    };
    let initial = parse(schedule["initial"].clone()).map_err(|error| error.in_field("initial"))?;
    Ok((initial, read_steps(schedule["steps"].clone()).map_err(|error| error.in_field("steps"))?))
}

impl Describe for SyncReplayReport {
    fn describe(&self) -> View {
        let after = format!("After {}", plural(self.steps.len() as u64, "step"));
        let wrong: Vec<String> =
            self.end.diverged.iter().map(|(key, kind)| format!("key {key} is {kind}")).collect();
        let headline = match self.steps.last() {
            _ if !wrong.is_empty() => format!("{after}, {}.", wrong.join(", ")),
            Some(last) if last.cache.is_none() && last.caches.is_none() => {
                format!("{after}, the cache is down.")
            }
            _ => format!("{after}, the cache agrees with the database."),
        };
        let mut view = View::new(format!("Replay of {}", self.design), headline);
        view.add(lanes::sentences(
            "What happens",
            self.steps.iter().map(|frame| frame.words.clone()),
        ));
        view.add(Block::Table(lanes::diagram("Lanes", &self.initial, &self.steps)));
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

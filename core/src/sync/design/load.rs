//! The traffic and the hardware of a simulation.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::{Design, Starter};
use crate::choice::choice;
use crate::request::{parse, via_json};
use crate::units::{Duration, Rate};
use crate::{Error, Result};

const MAX_ROWS: u32 = 50_000_000;
const MAX_SLOTS: u32 = 100_000;
const MAX_QUEUE: u32 = 1_000_000;
const MAX_BURSTS: usize = 1000;
const MAX_LATENCY_SECONDS: f64 = 600.0;
const MAX_ZIPF: f64 = 5.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Load {
    pub rows: u32,
    /// The skew of the rows that requests choose; 0 is uniform.
    pub zipf: f64,
    pub rates: IndexMap<String, Rate>,
    /// The share of updates of an active row that withdraw it.
    pub withdrawals: f64,
    /// The share of reads that ask for an id with no row.
    pub strangers: f64,
    pub start: Start,
    pub latency: Latencies,
    pub db: Database,
    pub bursts: Vec<Burst>,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            rows: 1000,
            zipf: 0.0,
            rates: IndexMap::new(),
            withdrawals: 0.0,
            strangers: 0.0,
            start: Start::Warm,
            latency: Latencies::default(),
            db: Database::default(),
            bursts: Vec::new(),
        }
    }
}

choice! {
    /// What the caches hold at first.
    pub(crate) enum Start {
        /// Every row.
        Warm = "warm",
        /// Nothing.
        Cold = "cold",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Latencies {
    #[serde(deserialize_with = "latency")]
    pub db: Latency,
    #[serde(deserialize_with = "latency")]
    pub cache: Latency,
    /// From a commit to its relay.
    #[serde(deserialize_with = "latency")]
    pub feed: Latency,
}

impl Default for Latencies {
    fn default() -> Self {
        let micros = |p50, p99| Latency { p50: Duration(p50), p99: Duration(p99) };
        Self { db: micros(2000, 40_000), cache: micros(200, 2000), feed: micros(5000, 50_000) }
    }
}

/// A lognormal time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Latency {
    pub p50: Duration,
    pub p99: Duration,
}

/// A duration alone is a constant.
fn latency<'de, D: Deserializer<'de>>(from: D) -> Result<Latency, D::Error> {
    via_json(from, |value| {
        if !value.is_object() {
            return parse(value).map(|time| Latency { p50: time, p99: time });
        }
        match parse(value)? {
            Latency { p50, p99 } if p99 < p50 || (p50.0 == 0 && p99.0 > 0) => {
                Err(Error::value("p50 must be above 0, and p99 no less than p50"))
            }
            latency => Ok(latency),
        }
    })
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Database {
    pub slots: Option<u32>,
    pub timeout: Option<Duration>,
    pub shed_above_queue: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Burst {
    pub at: Duration,
    pub lasts: Duration,
    pub factor: f64,
}

impl Load {
    pub(crate) fn validate(&self, design: &Design) -> Result<()> {
        let within = |field: &str, value: f64, least: f64, most: f64| {
            let reason = format!("this must be from {least} to {most}");
            let error = if value > most && most > 1.0 { Error::limit } else { Error::value };
            if (least..=most).contains(&value) {
                Ok(())
            } else {
                Err(error(reason).in_field(field))
            }
        };
        within("rows", self.rows.into(), 1.0, MAX_ROWS.into())?;
        within("zipf", self.zipf, 0.0, MAX_ZIPF)?;
        within("withdrawals", self.withdrawals, 0.0, 1.0)?;
        within("strangers", self.strangers, 0.0, 1.0)?;
        within("db.slots", self.db.slots.unwrap_or(1).into(), 1.0, MAX_SLOTS.into())?;
        let queue = self.db.shed_above_queue.unwrap_or(0);
        within("db.shed_above_queue", queue.into(), 0.0, MAX_QUEUE.into())?;
        if self.db.shed_above_queue.is_some() && self.db.slots.is_none() {
            return Err(Error::request("a queue needs `slots`").in_field("db.shed_above_queue"));
        }
        let Latencies { db, cache, feed } = &self.latency;
        for (name, latency) in [("db", db), ("cache", cache), ("feed", feed)] {
            within(&format!("latency.{name}"), latency.p99.as_seconds(), 0.0, MAX_LATENCY_SECONDS)?;
        }
        if self.bursts.len() > MAX_BURSTS {
            return Err(Error::limit(format!("at most {MAX_BURSTS} bursts")).in_field("bursts"));
        }
        for (index, burst) in self.bursts.iter().enumerate() {
            within(&format!("bursts[{index}].factor"), burst.factor, 0.0, 1e6)?;
        }
        let requests = design.programs.iter().filter(|(_, program)| program.on == Starter::Request);
        let requests: Vec<&String> = requests.map(|(name, _)| name).collect();
        match self.rates.keys().find(|name| !requests.contains(name)) {
            Some(name) => {
                Err(Error::unknown("request program", name, requests)
                    .in_field(format!("rates.{name}")))
            }
            None => Ok(()),
        }
    }
}

impl Load {
    /// This load with some of its fields changed. Tables merge, and anything else replaces.
    pub(crate) fn with(&self, changes: &Map<String, Value>, design: &Design) -> Result<Self> {
        let mut merged = serde_json::json!(self);
        merge(&mut merged, &changes.clone().into());
        let load = parse::<Self>(merged).and_then(|load| load.validate(design).map(|()| load));
        load.map_err(|error| error.in_field("load"))
    }
}

fn merge(base: &mut Value, changes: &Value) {
    match (base, changes) {
        (Value::Object(base), Value::Object(changes)) => {
            for (name, change) in changes {
                merge(base.entry(name).or_insert(Value::Null), change);
            }
        }
        (base, _) => *base = changes.clone(),
    }
}

//! Traffic from a description.

mod family;
mod generator;
mod pace;
mod preset;
mod thinning;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use family::{KeyFamily, TtlShare, ValueSizes};
pub use generator::Scan;
pub(super) use generator::open;
pub use pace::{Burst, DailyCycle};
pub use preset::WorkloadPreset;
pub use thinning::Thinning;

use crate::request::{Source, parse, parse_toml, via_json};
use crate::units::{Duration, Rate};
use crate::{Error, Host, Result};

/// Seeded synthetic traffic. The fields of a key family, set here, describe the only family or are
/// the defaults of all in `families`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Workload {
    /// A preset that gives every field left out here.
    pub preset: Option<WorkloadPreset>,
    /// The only key family, or the defaults of all.
    #[serde(flatten, deserialize_with = "crate::request::flattened")]
    pub family: KeyFamily,
    /// Several kinds of key at once.
    pub families: Vec<KeyFamily>,
    /// How many requests there are. A million, unless `duration` is given.
    pub requests: Option<u64>,
    /// How long the traffic lasts.
    pub duration: Option<Duration>,
    /// The mean requests per second. 10,000 by default.
    pub rate: Option<Rate>,
    /// A rise and fall of the rate over each day.
    pub daily: Option<DailyCycle>,
    /// Periods of a higher rate.
    pub bursts: Vec<Burst>,
    /// Runs of reads of keys that are never read again.
    pub scans: Vec<Scan>,
    /// The same seed gives the same requests in every host. 1 by default.
    pub seed: Option<u64>,
}

/// A preset's name, the path of a TOML file, or a workload itself.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum WorkloadSource {
    /// A preset's name, or a path.
    Name(String),
    /// The description.
    Table(Box<Workload>),
}

impl<'de> Deserialize<'de> for WorkloadSource {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::String(name) => Ok(Self::Name(name)),
            Value::Object(ref fields) => {
                // serde cannot refuse unknown fields beside flattened ones.
                let schema = schemars::schema_for!(Workload);
                let known =
                    schema.as_value()["properties"].as_object().cloned().unwrap_or_default();
                match fields.keys().find(|name| !known.contains_key(*name)) {
                    Some(name) => Err(Error::unknown("field", name, known.keys()).in_field(name)),
                    None => parse(value).map(Self::Table),
                }
            }
            _ => Err(Error::request("expected a preset's name, a TOML file or a table of fields")),
        })
    }
}

impl WorkloadSource {
    /// The file that this names, if it looks like a path.
    pub(super) fn file(&self) -> Option<Source> {
        let Self::Name(name) = self else { return None };
        (name == "-" || name.contains(['.', '/', '\\'])).then(|| Source::Path(name.clone()))
    }

    pub(super) fn load(&self, host: &Host) -> Result<Workload> {
        match (self, self.file()) {
            (_, Some(file)) => {
                let read = parse_toml::<Self>(&host.read_text(&file)?);
                read.map_err(|error| error.in_file(file.name()))?.load(host)
            }
            (Self::Name(name), _) => {
                Ok(Workload { preset: Some(name.parse()?), ..Workload::default() })
            }
            (Self::Table(workload), _) => Ok(Workload::clone(workload)),
        }
    }
}

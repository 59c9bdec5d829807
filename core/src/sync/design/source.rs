//! Finding and reading a design.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::Design;
use crate::request::{Source, locate_in_toml, parse, parse_toml, via_json};
use crate::sync::model::Model;
use crate::sync::presets::{self, Preset};
use crate::{Code, Error, Host, Result};

/// A preset's name, a TOML file, its text as `{text = "..."}`, or the design itself as a table.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub(crate) enum SyncDesign {
    /// A preset's name or a path.
    Name(String),
    /// `{text = "..."}`, or the design itself.
    Table(Map<String, Value>),
}

impl<'de> Deserialize<'de> for SyncDesign {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::String(name) => Ok(Self::Name(name)),
            Value::Object(table) => Ok(Self::Table(table)),
            _ => Err(Error::request("expected a preset's name, a path or a table")),
        })
    }
}

/// A design that is known to be sound.
#[derive(Clone, Debug)]
pub(crate) struct Loaded {
    pub name: String,
    pub text: String,
    pub design: Design,
}

impl SyncDesign {
    /// An error in a file already has its place. Any other belongs to the request's `field`.
    pub(crate) fn load(&self, host: &Host, field: &str) -> Result<Loaded> {
        let place =
            |error: Error| if error.file().is_some() { error } else { error.in_field(field) };
        self.find(host).map_err(place)
    }

    fn find(&self, host: &Host) -> Result<Loaded> {
        match self {
            Self::Name(name) => match presets::find(name) {
                Some(preset) => Ok(preset.load()),
                None => Loaded::read(&Source::Path(name.clone()), host).map_err(|error| {
                    if error.code() == Code::Io && !name.contains(['.', '/', '\\']) {
                        return Error::unknown("preset", name, presets::ALL.iter().map(|p| p.name));
                    }
                    error
                }),
            },
            Self::Table(table) if table.contains_key("text") || table.contains_key("attached") => {
                let loaded = Loaded::read(&parse(table.clone().into())?, host)?;
                Ok(Loaded { name: "the design".into(), ..loaded })
            }
            Self::Table(table) => {
                let mut table = Value::from(table.clone());
                drop_nulls(&mut table);
                let text = toml::to_string(&table).map_err(|e| Error::value(e.to_string()))?;
                let design = parse(table)?;
                Model::compile(&design)?;
                Ok(Loaded { name: "the design".into(), text, design })
            }
        }
    }
}

/// TOML has no null, and an absent field means the same.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Loaded {
    fn read(source: &Source, host: &Host) -> Result<Self> {
        Self::parse(source.name(), host.read_text(source)?)
    }

    fn parse(name: &str, text: String) -> Result<Self> {
        let design = parse_toml(&text).map_err(|error| error.in_file(name))?;
        Model::compile(&design).map_err(|error| locate_in_toml(&text, error).in_file(name))?;
        Ok(Self { name: name.into(), text, design })
    }
}

impl Preset {
    pub(crate) fn load(&self) -> Loaded {
        Loaded::parse(self.name, self.text.into()).expect("the tests load every preset")
    }
}

//! The request fields that stand for bulk data. Bindings find them in the schema by `x-bulk`.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{parse, via_json};
use crate::Error;

/// A file's path (`-` for standard input), or its contents.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("x-bulk" = "bytes"))]
pub enum Source {
    /// A path.
    Path(String),
    /// The contents, inline.
    Text {
        /// The contents.
        text: String,
    },
    /// Data that a binding passed beside the request.
    Attached {
        /// The name it was attached under.
        attached: String,
    },
}

impl Source {
    /// What to call this input in messages.
    pub fn name(&self) -> &str {
        match self {
            Self::Path(path) if path == "-" => "standard input",
            Self::Path(path) => path,
            Self::Text { .. } => "the given text",
            Self::Attached { attached } => attached,
        }
    }
}

impl<'de> Deserialize<'de> for Source {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match (value.as_str(), &value["text"], &value["attached"]) {
            (Some(path), _, _) => Ok(Self::Path(path.into())),
            (_, Value::String(text), _) => Ok(Self::Text { text: text.clone() }),
            (_, _, Value::String(name)) => Ok(Self::Attached { attached: name.clone() }),
            _ => Err(Error::request("expected a path, or the contents as {text = \"...\"}")),
        })
    }
}

/// A list of keys, or a file with one key per line.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("x-bulk" = "keys"))]
pub enum KeySource {
    /// The keys themselves.
    List(Vec<String>),
    /// A file of keys, or a list that a binding attached.
    Source(Source),
}

impl<'de> Deserialize<'de> for KeySource {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::Array(_) => parse(value).map(Self::List),
            _ => parse(value).map(Self::Source),
        })
    }
}

/// One value, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::Array(_) => parse(value).map(Self),
            _ => parse(value).map(|one| Self(vec![one])),
        })
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let one = generator.subschema_for::<T>();
        schemars::json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
    }
}

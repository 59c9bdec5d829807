//! The start of a replay that is played but not counted.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::report::plural;
use crate::request::via_json;
use crate::units::{Duration, Rate};
use crate::{Error, Result};

/// How much of the traffic only warms the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Warmup {
    /// Everything counts.
    #[default]
    None,
    /// The requests before this time.
    Time(Duration),
    /// This many requests.
    Requests(u64),
}

impl Warmup {
    fn parse(text: &str) -> Result<Self> {
        let text = text.trim().to_lowercase();
        let warmup = match text.strip_suffix("requests") {
            _ if text == "0" || text == "none" => Some(Self::None),
            // A rate has the same spellings as a count: `500k`, `2_000_000`.
            Some(count) => count.parse().ok().map(|Rate(count)| Self::Requests(count as u64)),
            None if text.ends_with(char::is_alphabetic) => text.parse().ok().map(Self::Time),
            None => None,
        };
        warmup.ok_or_else(|| {
            let examples = "a time like \"10min\" or a count like \"500k requests\"";
            Error::value(format!("{text:?} is not a warm-up; write {examples}"))
        })
    }
}

impl fmt::Display for Warmup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.pad("none"),
            Self::Time(time) => time.fmt(f),
            Self::Requests(count) => f.pad(&plural(*count, "request")),
        }
    }
}

impl<'de> Deserialize<'de> for Warmup {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::Null => Ok(Self::None),
            Value::String(text) => Self::parse(&text),
            other => Self::parse(&other.to_string()),
        })
    }
}

impl JsonSchema for Warmup {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Warmup".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

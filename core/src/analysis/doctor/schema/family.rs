//! One family of keys, as a design describes it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::redis::{self, Contents, Element, Run};
use super::template::{Placeholder, Template};
use crate::choice::choice;
use crate::report::count;
use crate::units::{Duration, Size};
use crate::{Error, Result};

/// Redis's own limits on a string, and on the members of a collection.
const MAX_VALUE_BYTES: u64 = 512 << 20;
const MAX_MEMBERS: u64 = u32::MAX as u64;
const MAX_KEYS: u64 = 1_000_000_000_000;
const DEFAULT_FIELD_SIZE: Size = Size(8);

choice! {
    /// What a key holds.
    #[derive(Default)]
    pub(crate) enum RedisType {
        /// One value.
        #[default]
        String = "string",
        /// Fields and their values.
        Hash = "hash",
        /// Members in order.
        List = "list",
        /// Distinct members.
        Set = "set",
        /// Distinct members, each with a score.
        SortedSet = "sorted-set",
    }
}

/// Keys that follow one template and hold like values.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SchemaFamily {
    /// What to call it. By default, its template.
    name: Option<String>,
    /// The key, with `{name}` for each part that varies. `{{name}}` makes that part a hash tag.
    template: String,
    /// How many such keys there are.
    count: u64,
    /// What each key holds.
    #[serde(default, rename = "type")]
    kind: RedisType,
    /// The size of the value, or of each member or hash value.
    value_size: Option<Size>,
    /// Whether those are integers, with that many digits. Redis stores integers in less room.
    #[serde(default)]
    integers: bool,
    /// How many members or fields each collection has.
    members: Option<u64>,
    /// The size of each field's name in a hash. 8 bytes by default.
    field_size: Option<Size>,
    /// A hash's fields with the size of each value, in place of members and value_size.
    fields: Option<BTreeMap<String, Size>>,
    /// How long each key lives.
    ttl: Option<Duration>,
}

/// A family that has been checked.
pub(super) struct Family {
    pub(super) name: String,
    /// The template as written.
    pub(super) text: String,
    pub(super) template: Template,
    pub(super) count: u64,
    pub(super) contents: Contents,
    pub(super) ttl: Option<Duration>,
}

impl SchemaFamily {
    pub(super) fn settle(&self, placeholders: &BTreeMap<String, Placeholder>) -> Result<Family> {
        within("count", self.count, 1, MAX_KEYS)?;
        let template = Template::parse(&self.template, placeholders, self.count)
            .map_err(|error| error.in_field("template"))?;
        if template.blanks().count() == 0 && self.count > 1 {
            return Err(Error::value(
                "this template has no {placeholder}, so it makes only one key",
            )
            .in_field("count"));
        }
        Ok(Family {
            name: self.name.clone().unwrap_or_else(|| self.template.clone()),
            text: self.template.clone(),
            template,
            count: self.count,
            contents: Contents { kind: self.kind, runs: self.runs()? },
            ttl: self.ttl,
        })
    }

    fn runs(&self) -> Result<Vec<Run>> {
        let refuse = |field: &str, reason: &str| Err(Error::request(reason).in_field(field));
        let is_hash = self.kind == RedisType::Hash;
        let run = |count: u64, field: u64, value: Size| {
            Ok(Run {
                count: within("members", count, 1, MAX_MEMBERS)?,
                field: Element {
                    size: within("field_size", field, 0, MAX_VALUE_BYTES)?,
                    integer: false,
                },
                value: Element {
                    size: within("value_size", value.0, self.integers.into(), MAX_VALUE_BYTES)?,
                    integer: self.integers,
                },
            })
        };
        let field_size = if is_hash { self.field_size.unwrap_or(DEFAULT_FIELD_SIZE).0 } else { 0 };
        match (&self.fields, self.value_size, self.members) {
            _ if !is_hash && (self.fields.is_some() || self.field_size.is_some()) => {
                refuse("type", "only a hash has fields")
            }
            (Some(fields), None, None) if !fields.is_empty() => {
                fields.iter().map(|(name, &size)| run(1, name.len() as u64, size)).collect()
            }
            (Some(_), ..) => refuse("fields", "give either some fields, or members and value_size"),
            (None, None, _) => refuse("value_size", "this is required"),
            (None, Some(size), None) if self.kind == RedisType::String => {
                Ok(vec![run(1, 0, size)?])
            }
            (None, _, Some(_)) if self.kind == RedisType::String => {
                refuse("members", "a string has no members; give the type")
            }
            (None, _, None) => refuse("members", "this is required for a collection"),
            (None, Some(size), Some(members)) => Ok(vec![run(members, field_size, size)?]),
        }
    }
}

fn within(field: &str, number: u64, least: u64, most: u64) -> Result<u64> {
    let reason = format!("this must be from {least} to {}", count(most));
    match number {
        _ if number < least => Err(Error::value(reason).in_field(field)),
        _ if number > most => Err(Error::limit(reason).in_field(field)),
        _ => Ok(number),
    }
}

impl Family {
    pub(super) fn key_length(&self) -> u64 {
        self.template.length(|blank| blank.usual)
    }

    pub(super) fn expires(&self) -> bool {
        self.ttl.is_some_and(|ttl| ttl.0 > 0)
    }

    pub(super) fn redis_bytes(&self) -> u64 {
        redis::key_bytes(self.key_length(), &self.contents, self.expires())
    }

    /// The contents as one memcached value, with a byte between each two parts.
    pub(super) fn serialized_size(&self) -> u64 {
        let beside = |run: &Run| match self.contents.kind {
            RedisType::Hash => run.field.size + 1,
            RedisType::SortedSet => redis::SCORE.size + 1,
            _ => 0,
        };
        self.contents
            .runs
            .iter()
            .map(|run| run.count * (run.value.size + 1 + beside(run)))
            .sum::<u64>()
            - 1
    }
}

//! Which column of a CSV trace holds what.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::cells::TimeUnit;
use super::header::Header;
use crate::request::{parse, via_json};
use crate::{Error, Result};

/// Which column of a CSV trace holds what. Those left out are found by their usual names.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TraceColumns {
    /// The key.
    pub key: Option<ColumnRef>,
    /// The time, as a number or in ISO 8601.
    pub time: Option<ColumnRef>,
    /// The operation, such as `get`, `set` or `delete`.
    pub op: Option<ColumnRef>,
    /// The bytes of the value.
    pub size: Option<ColumnRef>,
    /// The bytes of the real key.
    pub key_size: Option<ColumnRef>,
    /// The TTL in seconds.
    pub ttl: Option<ColumnRef>,
    /// How many requests the row stands for.
    pub count: Option<ColumnRef>,
    /// Whether the first row is a header to pass over, when every column is given by number.
    pub header: bool,
}

/// A column's name, or its position counted from 1.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum ColumnRef {
    /// Its name in the header.
    Name(String),
    /// Its position.
    Number(u16),
}

impl<'de> Deserialize<'de> for ColumnRef {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::String(name) => Ok(Self::Name(name)),
            _ => parse(value).map(Self::Number),
        })
    }
}

/// Each field, in the order of [`Positions`], with its usual names from the most telling down.
const FIELDS: [(&str, &[&str]); 7] = [
    ("key", &["key", "cachekey", "keys", "objid", "objectid", "id"]),
    ("time", &["time", "timestamp", "optime", "ts", "datetime", "clocktime", "date"]),
    ("op", &["op", "operation", "command", "cmd"]),
    ("size", &["valuesize", "size", "objsize", "objectsize", "valuelen", "valuelength", "bytes"]),
    ("key_size", &["keysize", "keylen", "keylength"]),
    ("ttl", &["ttl", "exptime"]),
    ("count", &["opcount", "count"]),
];

/// What may follow a column's usual name.
const TIME_UNITS: [(&str, TimeUnit); 13] = [
    ("s", TimeUnit::Seconds),
    ("sec", TimeUnit::Seconds),
    ("secs", TimeUnit::Seconds),
    ("seconds", TimeUnit::Seconds),
    ("ms", TimeUnit::Milliseconds),
    ("millis", TimeUnit::Milliseconds),
    ("milliseconds", TimeUnit::Milliseconds),
    ("us", TimeUnit::Microseconds),
    ("µs", TimeUnit::Microseconds),
    ("microseconds", TimeUnit::Microseconds),
    ("micros", TimeUnit::Microseconds),
    ("ns", TimeUnit::Nanoseconds),
    ("nanoseconds", TimeUnit::Nanoseconds),
];

/// Units that no column is read in.
const OTHER_TIME_UNITS: [&str; 8] = ["min", "mins", "minutes", "h", "hr", "hours", "d", "days"];
const OTHER_SIZE_UNITS: [&str; 8] =
    ["kb", "kib", "kilobytes", "mb", "mib", "megabytes", "gb", "gib"];

/// Where each field is in a row, counted from 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Positions {
    pub(super) key: usize,
    pub(super) time: Option<usize>,
    pub(super) op: Option<usize>,
    pub(super) size: Option<usize>,
    pub(super) key_size: Option<usize>,
    pub(super) ttl: Option<usize>,
    pub(super) count: Option<usize>,
}

impl Positions {
    pub(super) const TWITTER: Self = Self {
        time: Some(0),
        key: 1,
        key_size: Some(2),
        size: Some(3),
        op: Some(5),
        ttl: Some(6),
        count: None,
    };

    pub(super) fn all(&self) -> impl Iterator<Item = usize> {
        let Self { key, time, op, size, key_size, ttl, count } = *self;
        [Some(key), time, op, size, key_size, ttl, count].into_iter().flatten()
    }
}

/// `Value Size (bytes)` as `valuesizebytes`.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn named_time_unit(word: &str) -> Option<TimeUnit> {
    TIME_UNITS.iter().find(|(name, _)| *name == word).map(|&(_, unit)| unit)
}

/// Whether `field` is read in the unit `word`, if that is a unit of its kind at all.
fn reads_unit(field: &str, word: &str) -> Option<bool> {
    let time = named_time_unit(word).map(|unit| field == "time" || unit == TimeUnit::Seconds);
    match field {
        "time" | "ttl" => time.or(OTHER_TIME_UNITS.contains(&word).then_some(false)),
        "size" | "key_size" if matches!(word, "b" | "bytes") => Some(true),
        "size" | "key_size" => OTHER_SIZE_UNITS.contains(&word).then_some(false),
        _ => None,
    }
}

/// Whether `name` is `usual`, perhaps with a unit that `field` is, or else is not, read in.
fn is_named(name: &str, field: &str, usual: &str, readable: bool) -> bool {
    let suits = |unit: &str| unit.is_empty() || reads_unit(field, unit) == Some(readable);
    plain(name).strip_prefix(usual).is_some_and(suits)
}

impl TraceColumns {
    pub(super) fn refs(&self) -> [Option<&ColumnRef>; 7] {
        [&self.key, &self.time, &self.op, &self.size, &self.key_size, &self.ttl, &self.count]
            .map(Option::as_ref)
    }
}

impl Header {
    /// The columns of a Twitter trace, which its files do not name.
    pub(super) fn of_twitter() -> Self {
        let names = ["time", "key", "key size", "value size", "client", "operation", "TTL"];
        Self { delimiter: b',', names: names.map(String::from).into(), lines: 0, bytes: 0 }
    }

    pub(super) fn is_meta(&self) -> bool {
        ["opcount", "op", "size"].iter().all(|it| self.names.iter().any(|name| plain(name) == *it))
    }

    /// The unit that the name of a time column ends in.
    pub(super) fn time_unit(&self, position: usize) -> Option<TimeUnit> {
        named_time_unit(&self.unit("time", position)?)
    }

    /// The unit that ends the name of `field`'s column: `ms` in `ttlMs` or `Lifetime (ms)`.
    fn unit(&self, field: &str, position: usize) -> Option<String> {
        let (name, whole) = (&self.names[position], plain(&self.names[position]));
        let last_word = name.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
        // A name of one letter is no unit.
        let last_word = last_word.map(plain).filter(|_| whole.len() > 1);
        let (_, usual_names) = FIELDS.iter().find(|(name, _)| *name == field)?;
        let joined =
            usual_names.iter().filter_map(|usual| whole.strip_prefix(usual).map(Into::into));
        last_word.into_iter().chain(joined).find(|word| reads_unit(field, word).is_some())
    }

    /// Refuses a column whose name gives a unit that its numbers would not be read in.
    pub(super) fn check_units(&self, at: &Positions) -> Result<()> {
        let fields = [
            ("time", at.time, "s, ms, us or ns"),
            ("ttl", at.ttl, "seconds"),
            ("size", at.size, "bytes"),
            ("key_size", at.key_size, "bytes"),
        ];
        for (field, position, wanted) in fields {
            if let Some(position) = position
                && let Some(unit) = self.unit(field, position)
                && reads_unit(field, &unit) == Some(false)
            {
                let name = self.names[position].trim();
                let reason = format!("the column {name:?} is in {unit}; convert it to {wanted}");
                return Err(Error::malformed(reason));
            }
        }
        Ok(())
    }

    pub(super) fn positions(&self, columns: &TraceColumns) -> Result<Positions> {
        let mut found = [None; 7];
        for (index, given) in columns.refs().into_iter().enumerate() {
            let in_field = |error: Error| error.in_field(FIELDS[index].0).in_field("columns");
            found[index] = given.map(|it| self.position_of(it)).transpose().map_err(in_field)?;
        }
        for (index, (field, usual_names)) in FIELDS.iter().enumerate() {
            // A column in the wrong unit is taken last, so as to be refused and not overlooked.
            let tries =
                [true, false].map(|readable| usual_names.iter().map(move |it| (it, readable)));
            for (usual, readable) in tries.into_iter().flatten() {
                if found[index].is_none() {
                    let free = |at: usize| !found.contains(&Some(at));
                    found[index] =
                        self.only(|at, name| free(at) && is_named(name, field, usual, readable))?;
                }
            }
        }
        let [key, time, op, size, key_size, ttl, count] = found;
        let key = key.ok_or_else(|| {
            Error::malformed(
                "no column is named key; say which one holds it with `columns`, as in \
                 {key = \"url\"} or {key = 2}",
            )
        })?;
        Ok(Positions { key, time, op, size, key_size, ttl, count })
    }

    fn position_of(&self, column: &ColumnRef) -> Result<usize> {
        let width = self.names.len();
        match column {
            ColumnRef::Name(wanted) => self
                .only(|_, name| plain(name) == plain(wanted))?
                .ok_or_else(|| Error::unknown("column", wanted, &self.names)),
            &ColumnRef::Number(number) if (1..=width).contains(&number.into()) => {
                Ok(usize::from(number) - 1)
            }
            ColumnRef::Number(_) => Err(Error::value(format!("the columns are 1 to {width}"))),
        }
    }

    /// The position of the one column that `matches`, if there is any.
    fn only(&self, matches: impl Fn(usize, &str) -> bool) -> Result<Option<usize>> {
        let mut found = self.names.iter().enumerate().filter(|(at, name)| matches(*at, name));
        match (found.next(), found.next()) {
            (Some((_, name)), Some(_)) => Err(Error::malformed(format!(
                "two columns are named {name:?}; say which to use with `columns`, by number"
            ))),
            (first, _) => Ok(first.map(|(at, _)| at)),
        }
    }
}

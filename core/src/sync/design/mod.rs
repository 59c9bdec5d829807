//! A design as its file states it: key families, programs, faults and load.

mod faults;
mod load;
mod program;
mod source;

use indexmap::IndexMap;
use serde::Deserialize;

pub(crate) use faults::{Fault, Faults, SyncFault, read_faults};
pub(crate) use load::{Database, Latency, Load, Start};
pub(crate) use program::{
    Condition, Event, Feed, Fires, OnError, ProgramSpec, Scan, Side, Starter, StepSpec,
};
pub(crate) use source::{Loaded, SyncDesign};

use super::compile::counted;
use crate::choice::choice;
use crate::units::{Duration, Size};
use crate::{Error, Result};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Design {
    #[serde(default)]
    pub summary: String,
    pub keys: IndexMap<String, Family>,
    #[serde(default)]
    pub encode: Encode,
    #[serde(default)]
    pub cache: Caches,
    #[serde(default)]
    pub programs: IndexMap<String, ProgramSpec>,
    #[serde(default)]
    pub check: Bounds,
    #[serde(default)]
    pub faults: Faults,
    #[serde(default)]
    pub load: Load,
}

/// One kind of cached thing, with one key for each row.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Family {
    pub template: String,
    pub on_miss: MissMeaning,
    pub ttl: Option<Duration>,
    /// The memory that one entry takes.
    pub size: Option<Size>,
}

choice! {
    /// What a reader makes of a miss.
    pub(crate) enum MissMeaning {
        /// There is no such row.
        Absent = "absent",
        /// The database has to be asked.
        Fill = "fill",
    }
}

/// How a row becomes a cached value.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Encode {
    pub fields: Vec<RowField>,
    pub separator: String,
    pub null: NullRule,
}

impl Default for Encode {
    fn default() -> Self {
        let fields = vec![RowField::Num, RowField::Name, RowField::Note];
        Self { fields, separator: ":".into(), null: NullRule::EmptyField }
    }
}

choice! {
    /// A column that a cached value can hold.
    pub(crate) enum RowField {
        /// Text.
        Name = "name",
        /// A number from 0 to 99.
        Num = "num",
        /// Text.
        Note = "note",
    }
}

choice! {
    /// What a NULL column does to the value.
    pub(crate) enum NullRule {
        /// It is left empty.
        EmptyField = "empty_field",
        /// The value is NULL, as with `||`, and is never sent.
        WholeValueNull = "whole_value_null",
    }
}

/// The cache servers, each of which holds every key.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Caches {
    pub names: Vec<String>,
    pub serves: Serving,
    pub memory: Option<Size>,
}

impl Default for Caches {
    fn default() -> Self {
        Self { names: vec!["cache".into()], serves: Serving::AtOnce, memory: None }
    }
}

choice! {
    /// When readers return to a restarted cache.
    pub(crate) enum Serving {
        /// As soon as it is up, while it is still empty.
        AtOnce = "at_once",
        /// When its `cache_start` program has finished.
        AfterUpload = "after_upload",
    }
}

/// How much the check explores.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Bounds {
    pub rows: u32,
    /// Runs of each program; one where it is not named.
    pub instances: IndexMap<String, u32>,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { rows: 1, instances: IndexMap::new() }
    }
}

impl Bounds {
    pub(crate) fn allow_rows(rows: u32) -> Result<()> {
        const MAX_ROWS: usize = 4;
        counted(rows as usize, MAX_ROWS, "rows of a check").map_err(|error| error.in_field("rows"))
    }

    pub(crate) fn allow_actors<'a>(counts: impl IntoIterator<Item = &'a u32>) -> Result<()> {
        const MAX_ACTORS: u64 = 32;
        if counts.into_iter().map(|&count| u64::from(count)).sum::<u64>() > MAX_ACTORS {
            let reason = format!("a check runs at most {MAX_ACTORS} programs at once");
            return Err(Error::limit(reason).in_field("instances"));
        }
        Ok(())
    }
}

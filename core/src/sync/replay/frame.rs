//! What a replay reports of each step.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::choice::choice;
use crate::sync::script::{SyncDivergence, SyncOp, SyncRow, SyncStep};

choice! {
    /// A column of the lane diagram.
    pub(crate) enum SyncLane {
        /// A request that changes rows.
        Writer = "writer",
        /// The database and its replica.
        Database = "database",
        /// A relay, an upload or a repair job.
        Job = "job",
        /// The caches and the links to them.
        Cache = "cache",
        /// A request that only reads rows.
        Reader = "reader",
    }
}

/// A step, how it ended, and the state after it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SyncFrame {
    #[serde(flatten)]
    pub step: SyncStep,
    /// The lane that it belongs in.
    pub lane: SyncLane,
    /// A few words for its box in the lane.
    pub label: String,
    /// What happened, as a sentence.
    pub words: String,
    /// What the actor was told: a row count, a row, a value, or a word such as "blocked".
    pub result: Value,
    /// The error that the actor got.
    pub error: Option<SyncFailure>,
    /// What pgmemcache warned of.
    pub warnings: Vec<String>,
    /// The waiting statements that this step let finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub woke: Option<Vec<SyncWoken>>,
    /// The committed rows, by id.
    pub rows: BTreeMap<String, SyncRow>,
    /// The first cache's values by key, or null while it is stopped. "" is a placeholder.
    pub cache: Option<BTreeMap<String, String>>,
    /// The same for each cache, where there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caches: Option<BTreeMap<String, Option<BTreeMap<String, String>>>>,
    /// The keys that are marked out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marked_stale: Option<Vec<String>>,
    /// The keys that disagree with the database, in any cache that readers use.
    pub diverged: BTreeMap<String, SyncDivergence>,
}

/// An error that a step ended with.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SyncFailure {
    /// PostgreSQL's code, or null for an error from the cache.
    pub sqlstate: Option<String>,
    /// What went wrong.
    pub message: String,
}

/// A statement that had been waiting for a lock.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SyncWoken {
    /// Whose it is.
    pub actor: String,
    /// What the actor was told.
    pub result: Value,
    /// The error that the actor got.
    pub error: Option<SyncFailure>,
}

/// The state after the last step.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SyncEnd {
    /// The keys that disagree with the database.
    pub diverged: BTreeMap<String, SyncDivergence>,
    /// The keys that have a TTL.
    pub expiring: Vec<String>,
}

impl SyncLane {
    /// The lane of an actor who does `op`. Of several, the least counts.
    pub(crate) fn of_doer(op: SyncOp) -> Self {
        match op {
            _ if op.writes_row() => Self::Writer,
            _ if op.uploads() => Self::Job,
            SyncOp::Listen | SyncOp::RelayTake => Self::Job,
            _ => Self::Reader,
        }
    }
}

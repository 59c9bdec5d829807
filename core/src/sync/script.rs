//! Schedules and states as users write them and as reports give them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::choice::choice;
use crate::request::{parse, via_json};
use crate::{Error, Result};

choice! {
    /// What a step does.
    pub(crate) enum SyncOp {
        /// Opens a transaction.
        Begin = "begin",
        /// Runs deferred triggers and commits.
        Commit = "commit",
        /// Runs deferred triggers and pauses before the commit is visible.
        CommitStart = "commit_start",
        /// Ends a paused commit.
        CommitFinish = "commit_finish",
        /// Rolls the transaction back.
        Rollback = "rollback",
        /// Sets a savepoint.
        Savepoint = "savepoint",
        /// Returns to the latest savepoint.
        RollbackToSavepoint = "rollback_to_savepoint",
        /// Drops the connection, as a crash does.
        Disconnect = "disconnect",
        /// Inserts a row.
        Insert = "insert",
        /// Updates a row.
        Update = "update",
        /// Sets `num` in several rows with one statement.
        UpdateMany = "update_many",
        /// Deletes a row.
        Delete = "delete",
        /// Empties the table.
        Truncate = "truncate",
        /// Reads a row.
        Select = "select",
        /// Reads a key and keeps its CAS token.
        Get = "get",
        /// Reads a key, and on a miss takes a lease on it.
        LeaseGet = "lease_get",
        /// Stores a value.
        Set = "set",
        /// Stores a value if the key is absent.
        Add = "add",
        /// Stores a value if the key is present.
        Replace = "replace",
        /// Stores a value if the key has not changed since `get`.
        Cas = "cas",
        /// Stores a value if the lease still holds.
        LeaseSet = "lease_set",
        /// Stores a value unless a later version is cached.
        SetIfNewer = "set_if_newer",
        /// Deletes a key.
        CacheDelete = "cache_delete",
        /// Marks a key out of date and voids its lease.
        MarkStale = "mark_stale",
        /// Sets every active row of one snapshot.
        Upload = "upload",
        /// Takes an upload's snapshot.
        UploadStart = "upload_start",
        /// Sets an upload's next row.
        UploadNext = "upload_next",
        /// Sends a key to listeners at commit; for triggers.
        Notify = "notify",
        /// Starts to listen.
        Listen = "listen",
        /// Takes one message from the feed.
        RelayTake = "relay_take",
        /// Acknowledges the message that was taken.
        Ack = "ack",
        /// Spends time.
        Sleep = "sleep",
        /// Brings the database replica up to date.
        ReplicaCatchUp = "replica_catch_up",
        /// Evicts a key.
        Evict = "evict",
        /// Ends a key's TTL.
        Expire = "expire",
        /// Evicts every key.
        MemoryPressure = "memory_pressure",
        /// Lets `seconds` pass.
        Wait = "wait",
        /// Stops a cache.
        CacheStop = "cache_stop",
        /// Starts a stopped cache, empty.
        CacheStart = "cache_start",
        /// Sends readers back to a cache that waits for its upload.
        CacheServe = "cache_serve",
        /// Cuts the link from the database to a cache.
        LinkDown = "link_down",
        /// Holds up what the database sends to a cache.
        LinkStall = "link_stall",
        /// Mends the link.
        LinkUp = "link_up",
        /// Delivers the writes that were held up.
        LinkDeliver = "link_deliver",
        /// Stops the database.
        DbStop = "db_stop",
        /// Starts the database.
        DbStart = "db_start",
    }
}

impl SyncOp {
    pub(crate) fn writes_row(self) -> bool {
        matches!(
            self,
            Self::Insert | Self::Update | Self::UpdateMany | Self::Delete | Self::Truncate
        )
    }

    pub(crate) fn reads_cache(self) -> bool {
        matches!(self, Self::Get | Self::LeaseGet)
    }

    pub(crate) fn stores(self) -> bool {
        use SyncOp::{Add, Cas, LeaseSet, Replace, Set, SetIfNewer};
        matches!(self, Set | Add | Replace | Cas | LeaseSet | SetIfNewer)
    }

    pub(crate) fn writes_cache(self) -> bool {
        self.stores() || matches!(self, Self::CacheDelete | Self::MarkStale)
    }

    pub(crate) fn needs_token(self) -> bool {
        matches!(self, Self::Cas | Self::LeaseSet)
    }

    pub(crate) fn takes_key(self) -> bool {
        self.reads_cache() || self.writes_cache() || matches!(self, Self::Evict | Self::Expire)
    }

    pub(crate) fn takes_id(self) -> bool {
        matches!(self, Self::Insert | Self::Update | Self::Delete | Self::Select)
    }

    pub(crate) fn uploads(self) -> bool {
        matches!(self, Self::Upload | Self::UploadStart | Self::UploadNext)
    }

    /// Whether it happens to the servers, rather than being a program's doing.
    pub(crate) fn is_environment(self) -> bool {
        self >= Self::ReplicaCatchUp
    }
}

choice! {
    /// A transaction's isolation level.
    pub(crate) enum Isolation {
        /// Each statement sees the latest commits.
        ReadCommitted = "read committed",
        /// Every statement sees the snapshot of the first.
        RepeatableRead = "repeatable read",
    }
}

choice! {
    /// What ends a given program early.
    pub(crate) enum SyncStop {
        /// The read found something.
        Hit = "hit",
        /// The read found nothing.
        Miss = "miss",
        /// The read won no lease.
        NoLease = "no_lease",
    }
}

choice! {
    /// How a cache entry disagrees with the database.
    pub(crate) enum SyncDivergence {
        /// It holds a value that was never committed.
        Dirty = "dirty",
        /// It holds a value that has since been replaced.
        Stale = "stale",
        /// It has no active row.
        Ghost = "ghost",
        /// It is missing for an active row, where a miss means that there is none.
        Lost = "lost",
    }
}

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncRow {
    /// False once the row is withdrawn.
    pub active: bool,
    /// Any text.
    pub name: Option<String>,
    /// Below 0 it fails a CHECK, and above 99 a foreign key.
    pub num: Option<i64>,
    /// Any text.
    pub note: Option<String>,
}

/// What the database and the cache hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncState {
    /// The committed rows, by id.
    #[serde(default)]
    pub rows: BTreeMap<String, SyncRow>,
    /// The cached values, by key.
    #[serde(default)]
    pub cache: BTreeMap<String, String>,
}

/// One step of a schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncStep {
    /// Who takes it. Each name is one connection, and `env` is the environment.
    #[serde(default)]
    pub actor: String,
    /// What it does.
    pub op: SyncOp,
    /// The row's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<i64>,
    /// The cache key.
    #[serde(default, deserialize_with = "key", skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The key's family, where several share it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// The row to insert.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<SyncRow>,
    /// The columns to update: `id`, `active`, `name`, `num` or `note`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<Map<String, Value>>,
    /// For `update_many`, the new `num` by id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num: Option<BTreeMap<String, i64>>,
    /// The value to store; without it, the row that the actor last selected or took from a feed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The entry's TTL in seconds, in place of the design's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_s: Option<i32>,
    /// How many seconds a lease lasts; 30 unless told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_s: Option<i32>,
    /// How long to wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// The isolation level of `begin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// Whether `select` takes FOR SHARE.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<bool>,
    /// Whether `select` asks the replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica: Option<bool>,
    /// False for a write that fires no trigger.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub triggers: Option<bool>,
    /// Whether the commit fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fail: Option<bool>,
    /// Whether `lease_set` stores under an old token, leaving the entry marked stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accept_old: Option<bool>,
    /// Whether a message that was taken returns to the feed unless `ack` follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until_ack: Option<bool>,
    /// The one cache that it concerns, where the design has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The cache that this write never reaches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_to: Option<String>,
    /// The cache that this write reaches only at `link_deliver`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late_to: Option<String>,
    /// In a check's `programs`, the result that ends the program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_on: Option<SyncStop>,
}

/// Keys are often ids, which people write as numbers.
fn key<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    via_json(from, |value| match value {
        Value::Number(id) => Ok(Some(id.to_string())),
        other => parse(other),
    })
}

impl SyncStep {
    pub(crate) fn new(actor: &str, op: SyncOp) -> Self {
        parse(serde_json::json!({ "actor": actor, "op": op })).expect("the rest is optional")
    }
}

/// Reads steps, passing over what a report or a recording adds to them.
pub(crate) fn read_steps(mut steps: Value) -> Result<Vec<SyncStep>> {
    const OUTCOMES: [&str; 13] = [
        "result",
        "error",
        "warnings",
        "rows",
        "cache",
        "caches",
        "diverged",
        "marked_stale",
        "woke",
        "lane",
        "words",
        "label",
        "expiring",
    ];
    let list = steps.as_array_mut().ok_or_else(|| Error::request("expected a list of steps"))?;
    for step in list.iter_mut().filter_map(Value::as_object_mut) {
        step.retain(|name, _| !OUTCOMES.contains(&name.as_str()));
    }
    parse(steps)
}

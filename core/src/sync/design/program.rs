//! Programs and their steps, as written.

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use crate::choice::choice;
use crate::request::{OneOrMany, parse, via_json};
use crate::sync::script::{Isolation, SyncOp};
use crate::units::Duration;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProgramSpec {
    pub on: Starter,
    #[serde(deserialize_with = "steps")]
    pub steps: Vec<StepSpec>,
    /// The key family that its steps use unless they name one.
    pub keys: Option<String>,
    pub events: Option<Vec<Event>>,
    pub fires: Option<Fires>,
    pub feed: Option<Feed>,
    pub workers: Option<u32>,
    pub every: Option<Duration>,
    pub scan: Option<Scan>,
}

/// A step without options may be written as its operation alone.
fn steps<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<StepSpec>, D::Error> {
    via_json(from, |mut steps| {
        for step in steps.as_array_mut().into_iter().flatten().filter(|step| step.is_string()) {
            *step = json!({ "op": step });
        }
        parse(steps)
    })
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StepSpec {
    pub op: SyncOp,
    #[serde(default, rename = "if")]
    pub only_if: OneOrMany<Condition>,
    #[serde(default)]
    pub stop_on: OneOrMany<Condition>,
    #[serde(default)]
    pub retry_on: OneOrMany<Condition>,
    pub limit: Option<u8>,
    pub backoff: Option<Duration>,
    pub on_error: Option<OnError>,
    pub keys: Option<String>,
    pub cache: Option<String>,
    pub row: Option<Side>,
    pub set: Option<Map<String, Value>>,
    pub value: Option<String>,
    pub ttl: Option<Duration>,
    pub takes: Option<Duration>,
    pub isolation: Option<Isolation>,
    pub lock: Option<bool>,
    pub replica: Option<bool>,
    pub triggers: Option<bool>,
    pub accept_old: Option<bool>,
}

choice! {
    /// What starts a program.
    pub(crate) enum Starter {
        /// A user's request, about one row.
        Request = "request",
        /// A row-level AFTER trigger.
        RowChange = "row_change",
        /// A message from the commit log or from NOTIFY.
        Feed = "feed",
        /// The clock.
        Timer = "timer",
        /// A cache that has just started.
        CacheStart = "cache_start",
    }
}

choice! {
    /// A change to a row.
    pub(crate) enum Event {
        /// INSERT.
        Insert = "insert",
        /// UPDATE.
        Update = "update",
        /// DELETE.
        Delete = "delete",
    }
}

choice! {
    /// When a trigger runs.
    pub(crate) enum Fires {
        /// An ordinary AFTER trigger.
        EndOfStatement = "end_of_statement",
        /// A deferred constraint trigger.
        BeforeCommit = "before_commit",
    }
}

choice! {
    /// Where a relay's messages come from.
    pub(crate) enum Feed {
        /// The commit log, which waits for its reader.
        Wal = "wal",
        /// NOTIFY, which reaches only those who are listening.
        Notify = "notify",
    }
}

choice! {
    /// What a job visits.
    pub(crate) enum Scan {
        /// Every row.
        Rows = "rows",
        /// Every id that has a row or a cache entry.
        Entries = "entries",
    }
}

choice! {
    /// Which id a trigger's step takes its key from.
    pub(crate) enum Side {
        /// The id after the change.
        New = "new",
        /// The id before it.
        Old = "old",
    }
}

choice! {
    /// What a failed cache call does to its program.
    pub(crate) enum OnError {
        /// Nothing.
        Ignore = "ignore",
        /// The program ends and its transaction rolls back.
        Abort = "abort",
    }
}

choice! {
    /// Something that a program knows.
    pub(crate) enum Condition {
        /// The row it holds is active.
        Active = "active",
        /// It holds no row, or a withdrawn one.
        Inactive = "inactive",
        /// The trigger runs for an INSERT.
        Insert = "insert",
        /// The trigger runs for an UPDATE.
        Update = "update",
        /// The trigger runs for a DELETE.
        Delete = "delete",
        /// Its last cache read found something.
        Hit = "hit",
        /// Its last cache read found nothing.
        Miss = "miss",
        /// Its last `lease_get` was answered without a lease.
        NoLease = "no_lease",
        /// Its last `lease_get` found another's placeholder.
        Busy = "busy",
        /// The cache turned down its last write.
        Refused = "refused",
        /// Its last cache call got no answer.
        Error = "error",
    }
}

impl Condition {
    pub(crate) const fn bit(self) -> u16 {
        1 << self as u16
    }

    pub(crate) fn mask(conditions: &[Self]) -> u16 {
        conditions.iter().fold(0, |mask, condition| mask | condition.bit())
    }
}

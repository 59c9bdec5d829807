//! Steps in plain words.

use crate::report::{Unit, plural};
use crate::store::rules::Refusal;
use crate::sync::model::Model;
use crate::sync::script::{SyncOp, SyncStep};
use crate::sync::values::{EMPTY, Row, Value};
use crate::sync::world::{Answer, Call, Failure, Reply, Sent, Taken, World};

/// PostgreSQL's code for a failure, and a message.
pub(super) fn failure(failure: Failure) -> (Option<&'static str>, &'static str) {
    match failure {
        Failure::Check => (Some("23514"), "the new row violates a check constraint"),
        Failure::ForeignKey => (Some("23503"), "a foreign key constraint is violated"),
        Failure::Duplicate => (Some("23505"), "duplicate key value violates unique constraint"),
        Failure::Serialization => {
            (Some("40001"), "could not serialize access due to concurrent update")
        }
        Failure::Deadlock => (Some("40P01"), "deadlock detected"),
        Failure::Raised => (Some("P0001"), "cache call returned false"),
        Failure::Aborted => (Some("25P02"), "the transaction is already aborted"),
        Failure::NoTransaction => (Some("25P01"), "there is no transaction"),
        Failure::NoSavepoint => (Some("3B001"), "the savepoint does not exist"),
        Failure::DatabaseDown => (Some("08006"), "the connection to the database is lost"),
        Failure::CacheDown => (None, "the cache does not answer"),
    }
}

/// A step that has just been taken.
pub(super) struct Scene<'a> {
    pub model: &'a Model,
    pub world: &'a World,
    pub step: &'a SyncStep,
    pub taken: Taken,
    pub reply: Reply,
    pub calls: &'a [Call],
}

impl Scene<'_> {
    /// The step as a terse command, with its result where that matters.
    pub(super) fn label(&self) -> String {
        let step = self.step;
        let mut parts = vec![step.op.name().replace('_', " ")];
        parts.extend(step.server.clone());
        parts.extend(step.id.map(|id| id.to_string()).or(step.key.clone()));
        parts.extend(step.set.iter().flatten().map(|(column, value)| format!("{column}={value}")));
        parts.extend(self.taken.action.lock.then(|| "for share".into()));
        let outcome = match self.reply {
            Reply::Blocked => "waits",
            Reply::Failed(_) | Reply::RolledBack => "fails",
            Reply::Read(_, lease) if lease.won => "lease",
            Reply::Read(None, _) => "miss",
            Reply::Read(..) => "hit",
            Reply::Wrote(Answer::Refused(_)) if step.op.stores() => "refused",
            Reply::Wrote(Answer::Unreachable) => "lost",
            Reply::Wrote(Answer::TimedOut) => "delayed",
            _ => return parts.join(" "),
        };
        format!("{} ({outcome})", parts.join(" "))
    }

    pub(super) fn sentence(&self) -> String {
        let op = self.step.op;
        let mut sentence = if op.is_environment() {
            self.happening()
        } else {
            format!("{} {}", self.step.actor, self.deed())
        };
        let sender = if op.uploads() {
            "it"
        } else if op == SyncOp::LinkDeliver {
            "the late write"
        } else {
            "the trigger"
        };
        for Call { sent, answer } in self.calls.iter().take(4) {
            let place = Some(sent.cache).filter(|_| self.model.caches.len() > 1);
            sentence += &format!("; {sender} {}", self.cache_write(sent, place, *answer));
        }
        if self.calls.len() > 4 {
            sentence += &format!("; and {} more", self.calls.len() - 4);
        }
        match self.reply {
            Reply::Blocked => sentence += ", but has to wait for a lock",
            Reply::Failed(Failure::ForeignKey) if self.taken.action.fail => {
                sentence += "; then the commit fails"
            }
            Reply::Failed(cause) => sentence += &format!("; that fails: {}", failure(cause).1),
            Reply::RolledBack => sentence += ", but the transaction has failed and rolls back",
            Reply::Count(0) if op.takes_id() => sentence += ", but finds no such row",
            _ => {}
        }
        sentence + "."
    }

    fn happening(&self) -> String {
        let key = self.step.key.as_deref().unwrap_or_default();
        let (subject, object) = match &self.step.server {
            Some(name) => (format!("Cache {name}"), format!("cache {name}")),
            None => ("The cache".into(), "the cache".into()),
        };
        match self.step.op {
            SyncOp::ReplicaCatchUp => "The database replica catches up".into(),
            SyncOp::Evict => format!("{subject} evicts key {key}"),
            SyncOp::Expire => format!("Key {key} expires from {object}"),
            SyncOp::MemoryPressure => {
                format!("{subject} runs short of memory and evicts every key")
            }
            SyncOp::Wait => format!(
                "Time moves on by {}",
                Unit::Seconds.format(self.step.seconds.unwrap_or(0.0))
            ),
            SyncOp::CacheStop => format!("{subject} stops"),
            SyncOp::CacheStart => format!("{subject} starts again, empty"),
            SyncOp::CacheServe => format!("Readers return to {object}"),
            SyncOp::LinkDown => format!("The link from the database to {object} goes down"),
            SyncOp::LinkStall => format!("The link from the database to {object} stalls"),
            SyncOp::LinkUp => "The link works again".into(),
            SyncOp::LinkDeliver => "What was held up arrives".into(),
            SyncOp::DbStop => "The database stops, and open transactions are lost".into(),
            _ => "The database starts again".into(),
        }
    }

    fn deed(&self) -> String {
        let Taken { action, versions: [before, after], .. } = self.taken;
        let (id, key) = (self.step.id.unwrap_or(0), self.step.key.as_deref().unwrap_or_default());
        let unseen = if action.triggers { "" } else { ", outside the design" };
        match (action.op, self.reply) {
            (SyncOp::Begin, _) if action.snapshot => "begins a repeatable-read transaction".into(),
            (SyncOp::Begin, _) => "begins a transaction".into(),
            (SyncOp::Commit | SyncOp::CommitFinish, Reply::Committed) => "commits".into(),
            (SyncOp::Commit | SyncOp::CommitFinish, _) => "tries to commit".into(),
            (SyncOp::CommitStart, _) => "starts to commit".into(),
            (SyncOp::Rollback, _) => "rolls back".into(),
            (SyncOp::Savepoint, _) => "sets a savepoint".into(),
            (SyncOp::RollbackToSavepoint, _) => "rolls back to its savepoint".into(),
            (SyncOp::Disconnect, _) => "dies, and its connection closes".into(),
            (SyncOp::Insert, _) => format!("inserts row {id} as {}{unseen}", self.version(after)),
            (SyncOp::Update, _) if before.active && !after.active => {
                format!("withdraws row {id}{unseen}")
            }
            (SyncOp::Update, _) if before.exists && !before.active && after.active => {
                format!("reactivates row {id}{unseen}")
            }
            (SyncOp::Update, _) => {
                let columns = self
                    .step
                    .set
                    .iter()
                    .flatten()
                    .map(|(column, value)| format!("{column} = {value}"));
                format!("updates row {id} with {}{unseen}", columns.collect::<Vec<_>>().join(", "))
            }
            (SyncOp::UpdateMany, _) => format!("updates several rows in one statement{unseen}"),
            (SyncOp::Delete, _) => format!("deletes row {id}"),
            (SyncOp::Truncate, _) => "truncates the table".into(),
            (SyncOp::Select, reply) => {
                let verb = if action.lock { "locks and reads" } else { "reads" };
                let source = if action.replica { "the replica" } else { "the database" };
                let seen = if let Reply::Row(row) = reply {
                    format!(" and sees {}", self.version(row))
                } else {
                    String::new()
                };
                format!("{verb} row {id} in {source}{seen}")
            }
            (SyncOp::Get | SyncOp::LeaseGet, Reply::Read(item, lease)) => {
                let got = item.map_or("misses".into(), |item| {
                    format!("gets {}", self.value(item.value, item.family))
                });
                let marked = if lease.stale { ", marked out of date" } else { "" };
                let leased = if lease.won {
                    "; it wins the lease"
                } else if lease.taken {
                    "; another holds the lease"
                } else {
                    ""
                };
                format!("asks the cache for key {key} and {got}{marked}{leased}")
            }
            (SyncOp::Get | SyncOp::LeaseGet, _) => format!("asks the cache for key {key}"),
            (_, Reply::Wrote(Answer::Skipped)) => format!("has nothing to store under key {key}"),
            (_, Reply::Wrote(answer)) => {
                let sent =
                    Sent::of(&action, action.row.unwrap_or(0), action.value.unwrap_or(EMPTY));
                self.cache_write(&sent, action.cache, answer)
            }
            (SyncOp::Upload, Reply::Count(rows)) => {
                format!("uploads {}", plural(rows.into(), "row"))
            }
            (SyncOp::Upload | SyncOp::UploadStart, _) => {
                "takes a snapshot of the table to upload".into()
            }
            (SyncOp::UploadNext, _) => "goes on with its snapshot".into(),
            (SyncOp::Listen, _) => "listens for changes".into(),
            (_, Reply::Took(Some(message))) => {
                format!("hears that row {} changed", self.world.id(message.row))
            }
            (SyncOp::RelayTake, _) => "finds no change waiting".into(),
            (SyncOp::Ack, _) => "acknowledges the change".into(),
            _ => "pauses".into(),
        }
    }

    fn cache_write(&self, sent: &Sent, place: Option<u8>, answer: Answer) -> String {
        let place = place.map_or(String::new(), |cache| {
            format!(" in cache {}", self.model.caches[usize::from(cache)])
        });
        let key = format!("key {}{place}", self.world.key(self.model, sent.row, sent.family));
        let value = self.value(sent.value, sent.family);
        let (verb, rest) = match sent.op {
            SyncOp::CacheDelete => ("delete", key),
            SyncOp::MarkStale => ("mark", format!("{key} out of date")),
            SyncOp::Add => ("add", format!("{key} as {value}")),
            SyncOp::Replace => ("replace", format!("{key} with {value}")),
            _ => ("set", format!("{key} to {value}")),
        };
        let why = match answer {
            Answer::Done | Answer::Skipped => return format!("{verb}s {rest}"),
            Answer::Refused(_) if !sent.op.stores() => {
                return format!("{verb}s {rest}, which is not cached");
            }
            Answer::Refused(Refusal::Exists) => "the key has changed since it was read",
            Answer::Refused(Refusal::NotStored) if sent.op != SyncOp::Replace => {
                "the key is already there"
            }
            Answer::Refused(_) => "the key is not there",
            Answer::Unreachable => "the call never arrives",
            Answer::TimedOut => "the call is held up and times out",
        };
        format!("tries to {verb} {rest}, but {why}")
    }

    fn value(&self, value: Value, family: u8) -> String {
        let text = self.world.texts().text(value);
        match self.model.families.len() {
            _ if value == EMPTY => "an empty placeholder".into(),
            1 => format!("{text:?}"),
            _ => format!("the {} {text:?}", self.model.family(family).name),
        }
    }

    fn version(&self, version: Row) -> String {
        match self.world.texts().columns(version).map(|row| (row.active, row.num)) {
            None => "no row".into(),
            Some((false, _)) => "a withdrawn row".into(),
            Some((true, num)) => format!("num = {}", serde_json::json!(num)),
        }
    }
}

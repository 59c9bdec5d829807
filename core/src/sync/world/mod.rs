//! The state of a database, its caches and their clients, and the one function that changes it.

mod cache;
mod database;
mod program;
mod table;
mod transaction;

use std::collections::VecDeque;

pub(crate) use cache::{Cache, Item, Sent};
pub(crate) use database::Stored;
pub(crate) use program::{Phase, Twist};
pub(crate) use transaction::{Logged, Note, Snapshot, Status, Transaction};

use super::model::{Action, Link, Model};
use super::script::SyncOp;
use super::values::{Row, Value, Values};
use crate::store::rules::{Lease, Refusal};
use table::Sparse;

/// The feed that holds the commit log. Each listener has another.
pub(crate) const WAL: u16 = 0;

#[derive(Clone, Debug)]
pub(crate) struct World {
    /// Microseconds since the start.
    pub now: u64,
    pub values: Values,
    pub rows: Sparse<Stored>,
    /// Rows below this start out present.
    first_rows: u32,
    /// Scans and uploads visit the rows below this.
    pub row_count: u32,
    pub db_up: bool,
    /// Whether some transaction has truncated the table.
    pub table_locked: bool,
    /// What the replica still shows, if anyone reads it.
    pub replica: Option<Snapshot>,
    /// The number of actors that have a snapshot.
    pub snapshots: u32,
    pub caches: Vec<Cache>,
    /// Writes on their way, oldest first.
    pub late: VecDeque<Sent>,
    pub feeds: Vec<Queue>,
    pub actors: Vec<Actor>,
    /// Whether the last step was kept from a cache by its action's `hindered`.
    pub was_hindered: bool,
    /// What happened, for whoever wants to tell it.
    pub journal: Option<Journal>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Queue {
    pub listening: bool,
    pub messages: VecDeque<Message>,
}

/// A committed change. NOTIFY carries no version.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Message {
    pub row: u32,
    pub version: Row,
}

/// One connection, and the program that runs on it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Actor {
    /// Who it is, wherever the check moves it.
    pub name: u16,
    pub program: u16,
    pub phase: Phase,
    pub pc: u16,
    pub tries: u8,
    /// The `Condition` bits of its last cache calls.
    pub knows: u16,
    pub row: u32,
    pub held: Row,
    pub token: u64,
    /// The cache that it last read, or that it warms.
    pub cache: u8,
    pub feed: u16,
    pub unacked: Option<Message>,
    pub uploaded: u32,
    pub transaction: Transaction,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Journal {
    pub steps: Vec<Taken>,
    /// What the database sent to the caches.
    pub calls: Vec<Call>,
}

/// A step, with its row and value filled in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Taken {
    pub actor: u16,
    pub action: Action,
    /// The row as the actor saw it, and as it meant to leave it.
    pub versions: [Row; 2],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub sent: Sent,
    pub answer: Answer,
}

/// How a step ended.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reply {
    Ok,
    /// It must wait for a lock, and has done nothing yet.
    Blocked,
    /// It has done a part, and a later step does the rest.
    Paused,
    Count(u32),
    Committed,
    RolledBack,
    Row(Row),
    Read(Option<Item>, Lease),
    Wrote(Answer),
    Took(Option<Message>),
    Failed(Failure),
}

/// What became of a cache write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Done,
    /// There was nothing to send.
    Skipped,
    Refused(Refusal),
    Unreachable,
    TimedOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Check,
    ForeignKey,
    Duplicate,
    Serialization,
    Deadlock,
    Raised,
    Aborted,
    NoTransaction,
    NoSavepoint,
    DatabaseDown,
    CacheDown,
}

impl World {
    /// `rows` rows, of which the first `present` exist, and empty caches.
    pub(crate) fn new(model: &Model, values: Values, rows: u32, present: u32) -> Self {
        let keys = rows * model.spaces.len() as u32;
        Self {
            now: 0,
            values,
            rows: Sparse::new(rows, Stored::at_first(present)),
            first_rows: present,
            row_count: rows,
            db_up: true,
            table_locked: false,
            replica: model.any_action(|action| action.replica).then(Snapshot::default),
            snapshots: 0,
            caches: model.caches.iter().map(|_| Cache::empty(keys)).collect(),
            late: VecDeque::new(),
            feeds: vec![Queue::default()],
            actors: Vec::new(),
            was_hindered: false,
            journal: None,
        }
    }

    /// Adds an idle connection. One that `listens` gets a feed of its own.
    pub(crate) fn add_actor(&mut self, program: usize, listens: bool) -> usize {
        let feed = if listens { self.feeds.len() as u16 } else { WAL };
        self.feeds.extend(listens.then(Queue::default));
        let name = self.actors.len();
        self.actors.push(Actor {
            name: name as u16,
            program: program as u16,
            feed,
            ..Actor::default()
        });
        name
    }

    /// Carries out `action` as the actor `who`.
    #[inline]
    pub(crate) fn step(&mut self, model: &Model, who: usize, action: &Action) -> Reply {
        let row = action.row.unwrap_or(self.actors[who].row);
        if self.journal.is_some() {
            return self.step_on_record(model, who, action, row);
        }
        self.apply(model, who, action, row)
    }

    #[cold]
    fn step_on_record(&mut self, model: &Model, who: usize, action: &Action, row: u32) -> Reply {
        let value = if action.op.stores() { self.value_to_store(who, action, row) } else { None };
        let before = self.visible(who, row);
        let before = if action.op == SyncOp::Insert { Row::ABSENT } else { before };
        // A statement that fails leaves no trace of the version that it sent to the cache.
        let edits = matches!(action.op, SyncOp::Insert | SyncOp::Update);
        let after = if edits { self.values.preview(row, before, action.change) } else { before };
        let reply = self.apply(model, who, action, row);
        let taken = Taken {
            actor: self.actors[who].name,
            action: Action { row: Some(row), value, ..*action },
            versions: [before, after],
        };
        self.journal.iter_mut().for_each(|journal| journal.steps.push(taken));
        reply
    }

    #[inline]
    fn apply(&mut self, model: &Model, who: usize, action: &Action, row: u32) -> Reply {
        use SyncOp::*;
        match action.op {
            Get | LeaseGet => self.read(model, who, action, row),
            Set | Add | Replace | Cas | LeaseSet | SetIfNewer | CacheDelete | MarkStale => {
                self.write(model, who, action, row)
            }
            Begin | Commit | CommitStart | CommitFinish | Rollback | Savepoint
            | RollbackToSavepoint => self.control(model, who, action),
            Insert | Update | UpdateMany | Delete | Truncate | Select => {
                self.statement(model, who, action, row)
            }
            Upload | UploadStart | UploadNext => self.upload(model, who, action),
            RelayTake => self.take(who, action.until_ack),
            Listen if !self.db_up => Reply::Failed(Failure::DatabaseDown),
            _ => {
                self.happen(model, who, action, row);
                Reply::Ok
            }
        }
    }

    /// The steps that cannot fail.
    fn happen(&mut self, model: &Model, who: usize, action: &Action, row: u32) {
        use SyncOp::*;
        match action.op {
            Disconnect => self.disconnect(who),
            Listen => self.feeds[usize::from(self.actors[who].feed)].listening = true,
            Ack => self.actors[who].unacked = None,
            ReplicaCatchUp => self.replica.iter_mut().for_each(Snapshot::clear),
            Wait => self.now = self.now.saturating_add(action.micros),
            LinkDeliver => while self.deliver(model) {},
            DbStart => self.db_up = true,
            DbStop => {
                self.db_up = false;
                (0..self.actors.len()).for_each(|who| self.lose_database(who));
            }
            Sleep | Notify => {}
            _ => {
                for cache in self.caches_of(action.cache) {
                    match action.op {
                        Evict | Expire => {
                            self.put(model, cache, model.slot(row, action.family), None)
                        }
                        _ => self.happen_to_cache(model, cache, action.op),
                    }
                }
            }
        }
    }

    fn happen_to_cache(&mut self, model: &Model, index: u8, op: SyncOp) {
        let cache = &mut self.caches[usize::from(index)];
        match op {
            SyncOp::MemoryPressure => cache.clear(),
            SyncOp::CacheStop => {
                cache.clear();
                (cache.up, cache.serving, cache.tokens) = (false, false, 0);
                self.late.retain(|sent| sent.cache != index);
            }
            SyncOp::CacheStart if !cache.up => {
                (cache.up, cache.serving) = (true, model.serves_at_once)
            }
            SyncOp::CacheServe => cache.serving = cache.up,
            SyncOp::LinkDown => cache.link = Link::Down,
            SyncOp::LinkStall => cache.link = Link::Stalled,
            SyncOp::LinkUp => cache.link = Link::Up,
            _ => {}
        }
    }

    fn value_to_store(&mut self, who: usize, action: &Action, row: u32) -> Option<Value> {
        action.value.or_else(|| self.values.encode(row, self.actors[who].held))
    }

    fn take(&mut self, who: usize, until_ack: bool) -> Reply {
        let actor = &mut self.actors[who];
        let feed = &mut self.feeds[usize::from(actor.feed)].messages;
        let message = if self.db_up { feed.pop_front() } else { None };
        if let Some(Message { row, version }) = message {
            (actor.row, actor.held) = (row, version);
            actor.unacked = message.filter(|_| until_ack);
        }
        Reply::Took(message)
    }

    fn disconnect(&mut self, who: usize) {
        self.close_transaction(who);
        self.stop_listening(who);
        if let Some(message) = self.actors[who].unacked.take() {
            self.feeds[usize::from(WAL)].messages.push_front(message);
        }
    }

    fn stop_listening(&mut self, who: usize) {
        let feed = self.actors[who].feed;
        if feed != WAL {
            self.feeds[usize::from(feed)] = Queue::default();
        }
    }

    fn lose_database(&mut self, who: usize) {
        let was_open = self.actors[who].transaction.status != Status::Closed;
        self.close_transaction(who);
        self.stop_listening(who);
        if was_open {
            self.actors[who].transaction.status = Status::Failed;
        }
    }
}

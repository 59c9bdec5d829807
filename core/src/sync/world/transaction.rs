//! Transactions: what they have done so far, and committing or undoing it.

use super::{Failure, Message, Reply, WAL, World};
use crate::sync::design::Event;
use crate::sync::model::{Action, Model};
use crate::sync::script::SyncOp;
use crate::sync::values::Row;

#[derive(Clone, Debug, Default)]
pub(crate) struct Transaction {
    pub status: Status,
    pub repeatable: bool,
    /// Whether it has used the table, which keeps TRUNCATE waiting.
    pub touched: bool,
    pub snapshot: Option<Snapshot>,
    pub log: Vec<Logged>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Status {
    #[default]
    Closed,
    Open,
    /// An error has happened, and only a rollback helps.
    Failed,
    /// Deferred triggers have run, and the commit is not yet visible.
    Committing,
}

/// The table at an earlier time, as the rows that have changed since, in order.
pub(crate) type Snapshot = Vec<(u32, Row)>;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Logged {
    pub note: Note,
    pub row: u32,
    /// The row's number before its id changed.
    pub old_row: u32,
    pub version: Row,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Note {
    /// A new version, with the row's lock.
    #[default]
    Write,
    /// A row that goes without a message in the commit log: truncated, or moved to another id.
    Vanish,
    Share,
    Savepoint,
    LockTable,
    Notify,
    /// An event that deferred triggers will see.
    Deferred(Event),
}

impl Transaction {
    /// Ends it without releasing anything.
    pub(crate) fn clear(&mut self) {
        (self.status, self.repeatable, self.touched) = (Status::Closed, false, false);
        self.snapshot = None;
        self.log.clear();
    }
}

impl Logged {
    pub(super) fn new(note: Note, row: u32, version: Row) -> Self {
        Self { note, row, old_row: row, version }
    }

    pub(super) fn writes(&self, row: u32) -> bool {
        self.row == row && matches!(self.note, Note::Write | Note::Vanish)
    }
}

pub(super) fn seen_in(snapshot: &Snapshot, row: u32) -> Option<Row> {
    snapshot.binary_search_by_key(&row, |&(row, _)| row).ok().map(|index| snapshot[index].1)
}

fn keep(snapshot: &mut Snapshot, row: u32, old: Row) {
    if let Err(index) = snapshot.binary_search_by_key(&row, |&(row, _)| row) {
        snapshot.insert(index, (row, old));
    }
}

impl World {
    pub(super) fn control(&mut self, model: &Model, who: usize, action: &Action) -> Reply {
        use SyncOp::*;
        let transaction = &mut self.actors[who].transaction;
        let has_savepoint = || transaction.log.iter().any(|logged| logged.note == Note::Savepoint);
        match (action.op, transaction.status) {
            (Rollback, _) => self.close_transaction(who),
            (Commit | CommitStart | CommitFinish, Status::Failed) => {
                self.close_transaction(who);
                return Reply::RolledBack;
            }
            _ if !self.db_up => return Reply::Failed(Failure::DatabaseDown),
            (Commit | CommitStart | CommitFinish, _) => return self.commit(model, who, action),
            (Begin, Status::Closed) => {
                (transaction.status, transaction.repeatable) = (Status::Open, action.snapshot)
            }
            (_, Status::Closed) => return Reply::Failed(Failure::NoTransaction),
            (RollbackToSavepoint, _) if has_savepoint() => {
                transaction.status = Status::Open;
                self.undo(who, true);
            }
            (RollbackToSavepoint, _) => return self.fail(who, Failure::NoSavepoint),
            (_, Status::Failed) => return Reply::Failed(Failure::Aborted),
            (Savepoint, _) => self.log(who, Logged::new(Note::Savepoint, 0, Row::ABSENT)),
            _ => {}
        }
        Reply::Ok
    }

    pub(super) fn commit(&mut self, model: &Model, who: usize, action: &Action) -> Reply {
        let mut fired = Ok(());
        if self.actors[who].transaction.status != Status::Committing {
            for index in 0..self.actors[who].transaction.log.len() {
                let logged = self.actors[who].transaction.log[index];
                if let Note::Deferred(event) = logged.note {
                    fired = fired.and_then(|()| self.fire(model, who, action, event, logged, true));
                }
            }
        }
        let reply = match fired {
            Err(failure) => Reply::Failed(failure),
            Ok(()) if action.op == SyncOp::CommitStart => {
                self.actors[who].transaction.status = Status::Committing;
                return Reply::Paused;
            }
            Ok(()) if action.fail => Reply::Failed(Failure::ForeignKey),
            Ok(()) => {
                self.publish(model, who);
                Reply::Committed
            }
        };
        self.close_transaction(who);
        reply
    }

    fn publish(&mut self, model: &Model, who: usize) {
        let log = std::mem::take(&mut self.actors[who].transaction.log);
        for (index, &Logged { note, row, version, .. }) in log.iter().enumerate() {
            let message = Message { row, version };
            if note == Note::Write && model.wal {
                self.feeds[usize::from(WAL)].messages.push_back(message);
            }
            let same_notice = |other: &Logged| other.note == Note::Notify && other.row == row;
            if note == Note::Notify && !log[..index].iter().any(same_notice) {
                let listeners = self.feeds.iter_mut().skip(1).filter(|feed| feed.listening);
                listeners.for_each(|feed| feed.messages.push_back(message));
            }
            if log[index].writes(row) && !log[index + 1..].iter().any(|later| later.writes(row)) {
                self.set_committed(row, version);
            }
        }
        self.actors[who].transaction.log = log;
    }

    pub(crate) fn set_committed(&mut self, row: u32, version: Row) {
        let old = std::mem::replace(&mut self.stored_mut(row).committed, version);
        self.values.note_commit(row, version);
        self.replica.iter_mut().for_each(|replica| keep(replica, row, old));
        if self.snapshots > 0 {
            let snapshots =
                self.actors.iter_mut().filter_map(|actor| actor.transaction.snapshot.as_mut());
            snapshots.for_each(|snapshot| keep(snapshot, row, old));
        }
    }

    /// Ends a statement with an error. As in PostgreSQL, its locks go at once.
    pub(crate) fn fail(&mut self, who: usize, failure: Failure) -> Reply {
        if self.actors[who].transaction.status == Status::Closed {
            self.close_transaction(who);
        } else {
            self.undo(who, true);
            self.actors[who].transaction.status = Status::Failed;
        }
        Reply::Failed(failure)
    }

    pub(super) fn close_transaction(&mut self, who: usize) {
        self.undo(who, false);
        let transaction = &mut self.actors[who].transaction;
        self.snapshots -= u32::from(transaction.snapshot.is_some());
        transaction.clear();
    }

    pub(super) fn take_snapshot(&mut self, who: usize) {
        let snapshot = &mut self.actors[who].transaction.snapshot;
        self.snapshots += u32::from(snapshot.is_none());
        snapshot.get_or_insert_default();
    }

    pub(super) fn log(&mut self, who: usize, logged: Logged) {
        self.count_lock(logged, 1);
        self.actors[who].transaction.log.push(logged);
    }

    fn undo(&mut self, who: usize, to_savepoint: bool) {
        let undone = |logged: &mut Logged| !(to_savepoint && logged.note == Note::Savepoint);
        while let Some(logged) = self.actors[who].transaction.log.pop_if(undone) {
            self.count_lock(logged, -1);
        }
    }

    pub(crate) fn replica_is_behind(&self) -> bool {
        self.replica.as_ref().is_some_and(|replica| !replica.is_empty())
    }

    /// Works out the locks and the count of snapshots again from the actors' transactions.
    pub(crate) fn recount(&mut self) {
        self.rows.dense.iter_mut().for_each(|stored| (stored.writes, stored.shares) = (0, 0));
        (self.table_locked, self.snapshots) = (false, 0);
        for who in 0..self.actors.len() {
            self.snapshots += u32::from(self.actors[who].transaction.snapshot.is_some());
            for index in 0..self.actors[who].transaction.log.len() {
                self.count_lock(self.actors[who].transaction.log[index], 1);
            }
        }
    }

    /// Takes or releases the lock that goes with a log entry.
    pub(super) fn count_lock(&mut self, logged: Logged, change: i32) {
        let count = match logged.note {
            Note::Write | Note::Vanish => &mut self.stored_mut(logged.row).writes,
            Note::Share => &mut self.stored_mut(logged.row).shares,
            Note::LockTable => return self.table_locked = change > 0,
            _ => return,
        };
        *count = count.wrapping_add_signed(change);
    }
}

//! Statements, row locks, triggers and the upload, as PostgreSQL with pgmemcache runs them.

use super::transaction::seen_in;
use super::{Answer, Failure, Logged, Note, Reply, Sent, Status, World};
use crate::sync::design::{Condition, Event};
use crate::sync::model::{Action, Change, Model};
use crate::sync::script::SyncOp;
use crate::sync::values::{EMPTY, Row};

/// A row's committed version and its locks, counted as log entries of open transactions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stored {
    pub committed: Row,
    pub writes: u32,
    pub shares: u32,
}

impl Stored {
    pub(super) fn at_first(present: u32) -> impl Fn(u32) -> Self {
        move |row| Self {
            committed: if row < present { Row::FIRST } else { Row::ABSENT },
            writes: 0,
            shares: 0,
        }
    }
}

/// Why a statement did not finish.
enum Halt {
    Blocked,
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl World {
    #[inline]
    pub(crate) fn stored(&self, row: u32) -> Stored {
        self.rows.get(row, Stored::at_first(self.first_rows))
    }

    pub(super) fn stored_mut(&mut self, row: u32) -> &mut Stored {
        self.rows.at(row, Stored::at_first(self.first_rows))
    }

    /// A row as `who` sees it.
    pub(crate) fn visible(&self, who: usize, row: u32) -> Row {
        let own = self.own_version(who, row);
        own.or_else(|| self.outdated_version(who, row))
            .unwrap_or_else(|| self.stored(row).committed)
    }

    fn own_version(&self, who: usize, row: u32) -> Option<Row> {
        self.actors[who]
            .transaction
            .log
            .iter()
            .rfind(|logged| logged.writes(row))
            .map(|logged| logged.version)
    }

    fn outdated_version(&self, who: usize, row: u32) -> Option<Row> {
        seen_in(self.actors[who].transaction.snapshot.as_ref()?, row)
    }

    /// Whether `who` has locked `row`, or the whole table.
    pub(crate) fn holds_lock(&self, who: usize, row: u32) -> bool {
        let mut log = self.actors[who].transaction.log.iter();
        log.any(|l| {
            l.writes(row) || l.note == Note::LockTable || (l.note == Note::Share && l.row == row)
        })
    }

    /// Halts if another transaction has written the row or, for an `exclusive` lock, shares it.
    fn wait_for(&self, who: usize, row: u32, exclusive: bool) -> Result<(), Halt> {
        let Stored { writes, shares, .. } = self.stored(row);
        let log = &self.actors[who].transaction.log;
        let own_shares =
            || log.iter().filter(|logged| logged.note == Note::Share && logged.row == row).count();
        let written = writes > 0 && self.own_version(who, row).is_none();
        if written || (exclusive && shares as usize > own_shares()) {
            Err(Halt::Blocked)
        } else {
            Ok(())
        }
    }

    /// Waits for a row that `who` can see, and fails if its snapshot shows an old version.
    fn claim(&self, who: usize, row: u32, exclusive: bool) -> Result<(), Halt> {
        if self.own_version(who, row).is_none() && self.outdated_version(who, row).is_some() {
            return Err(Failure::Serialization.into());
        }
        self.wait_for(who, row, exclusive)
    }

    /// Waits until an id is known to be free, whatever the snapshot shows.
    fn claim_id(&self, who: usize, row: u32) -> Result<(), Halt> {
        self.wait_for(who, row, false)?;
        let taken = self.own_version(who, row).unwrap_or(self.stored(row).committed).exists;
        if taken { Err(Failure::Duplicate.into()) } else { Ok(()) }
    }

    pub(super) fn statement(
        &mut self,
        model: &Model,
        who: usize,
        action: &Action,
        row: u32,
    ) -> Reply {
        if action.replica {
            let behind = self.replica.as_ref().and_then(|replica| seen_in(replica, row));
            self.actors[who].held = behind.unwrap_or(self.stored(row).committed);
            return Reply::Row(self.actors[who].held);
        }
        if !self.db_up {
            return self.fail(who, Failure::DatabaseDown);
        }
        let transaction = &self.actors[who].transaction;
        let (status, start) = (transaction.status, transaction.log.len());
        if status == Status::Failed {
            return Reply::Failed(Failure::Aborted);
        }
        let owns_table = || transaction.log.iter().any(|logged| logged.note == Note::LockTable);
        if self.table_locked && !owns_table() {
            return Reply::Blocked;
        }
        if transaction.repeatable {
            self.take_snapshot(who);
        }
        let done = match action.op {
            SyncOp::Select => self.select(who, row, action.lock),
            SyncOp::Truncate => self.truncate(who),
            _ => self.modify(model, who, action, row, start),
        };
        match done {
            Err(Halt::Blocked) => {
                while self.actors[who].transaction.log.len() > start {
                    let undone = self.actors[who].transaction.log.pop();
                    undone.into_iter().for_each(|logged| self.count_lock(logged, -1));
                }
                Reply::Blocked
            }
            Err(Halt::Failed(failure)) => self.fail(who, failure),
            Ok(reply) if status != Status::Closed => {
                self.actors[who].transaction.touched = true;
                reply
            }
            Ok(reply) if self.actors[who].transaction.log.is_empty() => reply,
            Ok(reply) => match self.commit(model, who, action) {
                Reply::Committed => reply,
                failed => failed,
            },
        }
    }

    fn select(&mut self, who: usize, row: u32, lock: bool) -> Result<Reply, Halt> {
        let version = self.visible(who, row);
        if lock && version.exists {
            self.claim(who, row, false)?;
            self.log(who, Logged::new(Note::Share, row, Row::ABSENT));
        }
        self.actors[who].held = version;
        Ok(Reply::Row(version))
    }

    fn truncate(&mut self, who: usize) -> Result<Reply, Halt> {
        if self
            .actors
            .iter()
            .enumerate()
            .any(|(other, actor)| other != who && actor.transaction.touched)
        {
            return Err(Halt::Blocked);
        }
        if !self.table_locked {
            self.log(who, Logged::new(Note::LockTable, 0, Row::ABSENT));
        }
        for row in 0..self.row_count {
            if self.own_version(who, row).unwrap_or(self.stored(row).committed).exists {
                self.log(who, Logged::new(Note::Vanish, row, Row::ABSENT));
            }
        }
        Ok(Reply::Ok)
    }

    /// Writes every row first, and then runs the foreign key and the triggers of each.
    fn modify(
        &mut self,
        model: &Model,
        who: usize,
        action: &Action,
        row: u32,
        start: usize,
    ) -> Result<Reply, Halt> {
        if let (SyncOp::UpdateMany, Change::Patch(index), Some(texts)) =
            (action.op, action.change, &self.values.texts)
        {
            for (row, patch) in texts.patch(index).many.clone() {
                self.modify_row(who, SyncOp::Update, row, Change::Patch(patch))?;
            }
        } else {
            self.modify_row(who, action.op, row, action.change)?;
        }
        let event = match action.op {
            SyncOp::Insert => Event::Insert,
            SyncOp::Delete => Event::Delete,
            _ => Event::Update,
        };
        let mut count = 0;
        for index in start..self.actors[who].transaction.log.len() {
            let logged = self.actors[who].transaction.log[index];
            if logged.note != Note::Write {
                continue;
            }
            count += 1;
            if self.values.breaks_foreign_key(logged.version) {
                return Err(Failure::ForeignKey.into());
            }
            if action.returning {
                self.actors[who].held = logged.version;
            }
            if action.triggers {
                self.fire(model, who, action, event, logged, false)?;
                if model
                    .triggers
                    .iter()
                    .any(|trigger| trigger.deferred && trigger.events.contains(&event))
                {
                    self.log(who, Logged { note: Note::Deferred(event), ..logged });
                }
            }
        }
        if count == 0 && action.returning {
            self.actors[who].held = Row::ABSENT;
        }
        Ok(Reply::Count(count))
    }

    fn modify_row(&mut self, who: usize, op: SyncOp, row: u32, change: Change) -> Result<(), Halt> {
        let old = if op == SyncOp::Insert { Row::ABSENT } else { self.visible(who, row) };
        if op != SyncOp::Insert && !old.exists {
            return Ok(());
        }
        let claim = |world: &Self| {
            if op == SyncOp::Insert {
                world.claim_id(who, row)
            } else {
                world.claim(who, row, true)
            }
        };
        // A CHECK comes before any wait. Other changes pass it, and use up a version when made.
        if !matches!(change, Change::Patch(_)) {
            claim(self)?;
        }
        let (new_row, version) = if op == SyncOp::Delete {
            (row, Row::ABSENT)
        } else {
            self.values.changed(row, old, change)
        };
        if matches!(change, Change::Patch(_)) {
            if self.values.breaks_check(version) {
                return Err(Failure::Check.into());
            }
            claim(self)?;
        }
        if new_row != row {
            self.claim_id(who, new_row)?;
            self.log(who, Logged::new(Note::Vanish, row, Row::ABSENT));
        }
        self.log(who, Logged { note: Note::Write, row: new_row, old_row: row, version });
        Ok(())
    }

    /// Runs the immediate or the `deferred` triggers for one changed row.
    pub(super) fn fire(
        &mut self,
        model: &Model,
        who: usize,
        cause: &Action,
        event: Event,
        change: Logged,
        deferred: bool,
    ) -> Result<(), Failure> {
        let by_flag = if change.version.active { Condition::Active } else { Condition::Inactive };
        let by_event = [Condition::Insert, Condition::Update, Condition::Delete][event as usize];
        let knows = by_flag.bit() | by_event.bit();
        let triggers =
            model.triggers.iter().filter(|t| t.deferred == deferred && t.events.contains(&event));
        for step in
            triggers.flat_map(|trigger| &trigger.code).filter(|step| step.only_if & !knows == 0)
        {
            let action = &step.action;
            let row = if step.old_key { change.old_row } else { change.row };
            if action.op == SyncOp::Notify {
                self.log(who, Logged::new(Note::Notify, row, Row::ABSENT));
                continue;
            }
            let fixed = if action.op.stores() { action.value } else { Some(EMPTY) };
            // pgmemcache passes over a call with a NULL argument.
            let Some(value) = fixed.or_else(|| self.values.encode(row, change.version)) else {
                continue;
            };
            let answer =
                self.send(model, Sent::of(action, row, value), action.cache, cause.hindered, true);
            if step.abort_on_error && answer != Answer::Done {
                return Err(Failure::Raised);
            }
        }
        Ok(())
    }

    /// Sets the active rows of one snapshot, and counts each whether or not the cache took it.
    pub(super) fn upload(&mut self, model: &Model, who: usize, action: &Action) -> Reply {
        let started = self.actors[who].transaction.snapshot.is_some();
        if !self.db_up || (action.op == SyncOp::UploadNext && !started) {
            return self.fail(who, Failure::DatabaseDown);
        }
        if action.op != SyncOp::UploadNext {
            if self.table_locked && !self.holds_lock(who, 0) {
                return Reply::Blocked;
            }
            if action.op == SyncOp::UploadStart || self.actors[who].transaction.repeatable {
                self.take_snapshot(who);
            }
            self.actors[who].uploaded = 0;
            self.seek_active(who, 0);
        }
        while action.op != SyncOp::UploadStart && self.actors[who].row < self.row_count {
            let row = self.actors[who].row;
            if let Some(value) = self.values.encode(row, self.visible(who, row)) {
                let set = Sent { op: SyncOp::Set, ..Sent::of(action, row, value) };
                self.send(model, set, action.cache, action.hindered, true);
            }
            self.actors[who].uploaded += 1;
            self.seek_active(who, row + 1);
            if action.op == SyncOp::UploadNext {
                break;
            }
        }
        if self.actors[who].row < self.row_count {
            return Reply::Paused;
        }
        let actor = &mut self.actors[who];
        actor.row = 0;
        if !actor.transaction.repeatable {
            self.snapshots -= u32::from(actor.transaction.snapshot.take().is_some());
        }
        Reply::Count(std::mem::take(&mut actor.uploaded))
    }

    fn seek_active(&mut self, who: usize, from: u32) {
        let next = (from..self.row_count).find(|&row| self.visible(who, row).active);
        self.actors[who].row = next.unwrap_or(u32::MAX);
    }
}

//! Running programs: which step is next, what a fault does to it, and where the program goes on.

use super::{Actor, Answer, Reply, Status, World};
use crate::sync::design::{Condition, Fault, Feed, Scan, Starter};
use crate::sync::model::{Action, Change, Instruction, Link, Model, Program};
use crate::sync::script::SyncOp;
use crate::sync::values::{EMPTY, Row};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Idle,
    Running,
    Done,
}

/// How a driver bends an actor's next step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Twist {
    /// An open update withdraws or restores its row instead of editing it.
    pub flip: bool,
    pub fault: Option<Fault>,
    /// The cache that a lost or late write is for.
    pub cache: u8,
}

impl Instruction {
    pub(crate) fn can_flip(&self) -> bool {
        self.action.op == SyncOp::Update && self.action.change == Change::Open
    }
}

/// What a cache call tells its program, and the conditions that it replaces.
#[inline(always)]
fn learned(op: SyncOp, reply: &Reply) -> (u16, u16) {
    use Condition::{Busy, Error, Hit, Miss, NoLease, Refused};
    const WRITE: u16 = Refused.bit() | Error.bit();
    const READ: u16 = Hit.bit() | Miss.bit() | NoLease.bit() | Busy.bit() | WRITE;
    let when = |holds: bool, condition: Condition| if holds { condition.bit() } else { 0 };
    match *reply {
        Reply::Read(item, lease) => {
            let no_lease = op == SyncOp::LeaseGet && !lease.won;
            let busy = no_lease && item.is_some_and(|item| item.value == EMPTY);
            let found = if item.is_some() { Hit } else { Miss };
            (found.bit() | when(no_lease, NoLease) | when(busy, Busy), READ)
        }
        Reply::Failed(_) if op.reads_cache() => (Miss.bit() | Error.bit(), READ),
        Reply::Wrote(answer) => {
            let unanswered = matches!(answer, Answer::Unreachable | Answer::TimedOut);
            (when(matches!(answer, Answer::Refused(_)), Refused) | when(unanswered, Error), WRITE)
        }
        _ => (0, 0),
    }
}

impl World {
    #[inline]
    pub(crate) fn program_of<'m>(&self, model: &'m Model, who: usize) -> &'m Program {
        &model.programs[usize::from(self.actors[who].program)]
    }

    /// The next step of an actor that is running.
    #[inline]
    pub(crate) fn next_of<'m>(&self, model: &'m Model, who: usize) -> Option<&'m Instruction> {
        let actor = &self.actors[who];
        self.program_of(model, who)
            .code
            .get(usize::from(actor.pc))
            .filter(|_| actor.phase == Phase::Running)
    }

    /// Starts an actor's program on `row`, or its scan from there.
    #[inline(always)]
    pub(crate) fn start(&mut self, model: &Model, who: usize, row: u32) {
        let program = self.program_of(model, who);
        self.actors[who].phase = Phase::Running;
        if program.on != Starter::CacheStart {
            self.actors[who].cache = 0;
        }
        match program.scan {
            Some(_) => self.scan_from(model, who, row),
            None => self.actors[who].row = row,
        }
        if self.actors[who].phase == Phase::Running {
            self.go_to(model, who, 0);
        }
    }

    /// Whether `fault` could change the next step of a running actor.
    pub(crate) fn can_strike(&self, model: &Model, who: usize, fault: Fault) -> bool {
        let Some(Instruction { action, .. }) = self.next_of(model, who) else { return false };
        let actor = &self.actors[who];
        let commits = matches!(action.op, SyncOp::Commit | SyncOp::CommitStart);
        let wrote = || actor.transaction.log.iter().any(|logged| logged.writes(logged.row));
        match fault {
            Fault::Rollback | Fault::FailedCommit => commits && wrote(),
            Fault::LostWrite | Fault::LateWrite => {
                action.op.writes_cache()
                    || matches!(action.op, SyncOp::Upload | SyncOp::UploadNext)
                    || (action.op.writes_row() && model.trigger_writes(false))
                    || (commits && model.trigger_writes(true))
            }
            Fault::Crash => actor.pc > 0 || self.program_of(model, who).on == Starter::CacheStart,
            Fault::ReplicaLag => action.replica && self.replica_is_behind(),
            _ => false,
        }
    }

    /// Takes a running actor's next step and moves its program on, unless the step is blocked.
    #[inline(always)]
    pub(crate) fn advance(&mut self, model: &Model, who: usize, twist: Twist) -> Reply {
        let program = self.program_of(model, who);
        let pc = self.actors[who].pc;
        let instruction = &program.code[usize::from(pc)];
        let op = instruction.action.op;
        let plain = twist == Twist::default()
            && !instruction.action.replica
            && program.on != Starter::CacheStart;
        let reply = if plain && op.reads_cache() && self.journal.is_none() {
            // Nearly every step of a simulation is one of these, which thus costs no call.
            let row = instruction.action.row.unwrap_or(self.actors[who].row);
            self.read(model, who, &instruction.action, row)
        } else if plain {
            self.step(model, who, &instruction.action)
        } else {
            match self.twisted(model, who, instruction.action, twist) {
                Some(action) => self.step(model, who, &action),
                None => return self.abort(model, who, twist.fault),
            }
        };

        let (knows, replaced) = learned(op, &reply);
        let failed = match reply {
            Reply::Blocked | Reply::Took(None) => return Reply::Blocked,
            Reply::Paused if op == SyncOp::UploadNext && !program.given => return reply,
            Reply::Failed(_) | Reply::RolledBack if replaced == 0 => {
                !program.given || twist.fault == Some(Fault::FailedCommit)
            }
            _ => instruction.abort_on_error && knows & Condition::Error.bit() != 0,
        };
        let actor = &mut self.actors[who];
        actor.knows = (actor.knows & !replaced) | (knows & program.watches);
        let knows = knows | self.knows(who);
        if knows & instruction.retry_on != 0 && self.actors[who].tries < instruction.retries {
            self.actors[who].tries += 1;
            self.go_to(model, who, instruction.retry_from);
        } else if failed {
            self.abort(model, who, None);
        } else if knows & instruction.stop_on != 0
            || (op == SyncOp::UploadStart && !program.given && !matches!(reply, Reply::Paused))
        {
            self.go_to(model, who, program.code.len() as u16);
        } else {
            if instruction.retry_on != 0 && instruction.retry_from == pc && op.reads_cache() {
                self.actors[who].tries = 0;
            }
            self.go_to(model, who, pc + 1);
        }
        reply
    }

    /// The action as `twist` leaves it, or nothing if the program ends instead.
    fn twisted(
        &mut self,
        model: &Model,
        who: usize,
        mut action: Action,
        twist: Twist,
    ) -> Option<Action> {
        let program = self.program_of(model, who);
        match twist.fault {
            Some(Fault::Crash | Fault::Rollback) => return None,
            Some(Fault::FailedCommit) => (action.op, action.fail) = (SyncOp::Commit, true),
            Some(Fault::LostWrite) => action.hindered = Some((twist.cache, Link::Down)),
            Some(Fault::LateWrite) => action.hindered = Some((twist.cache, Link::Stalled)),
            _ => {}
        }
        if action.replica
            && self.replica_is_behind()
            && !program.given
            && twist.fault != Some(Fault::ReplicaLag)
        {
            self.step(model, who, &Action::new(SyncOp::ReplicaCatchUp));
        }
        if twist.flip {
            action.change = Change::Flip;
        }
        if program.on == Starter::CacheStart {
            action.cache = action.cache.or(Some(self.actors[who].cache));
        }
        Some(action)
    }

    /// Ends a program early. A relay starts again.
    pub(crate) fn abort(&mut self, model: &Model, who: usize, fault: Option<Fault>) -> Reply {
        let is_relay = self.program_of(model, who).on == Starter::Feed;
        let transaction = &self.actors[who].transaction;
        if fault == Some(Fault::Crash)
            || is_relay
            || (transaction.status == Status::Closed && transaction.snapshot.is_some())
        {
            self.step(model, who, &Action::new(SyncOp::Disconnect));
        } else if transaction.status != Status::Closed {
            self.step(model, who, &Action::new(SyncOp::Rollback));
        }
        self.actors[who].forget();
        self.actors[who].phase = if is_relay { Phase::Running } else { Phase::Done };
        Reply::RolledBack
    }

    /// Stops a cache, and the programs that were warming it.
    pub(crate) fn stop_cache(&mut self, model: &Model, env: usize, cache: u8) {
        self.step(model, env, &Action::on_cache(SyncOp::CacheStop, cache));
        for who in 0..self.actors.len() {
            let actor = &self.actors[who];
            if actor.phase == Phase::Running
                && actor.cache == cache
                && self.program_of(model, who).on == Starter::CacheStart
            {
                self.abort(model, who, Some(Fault::Crash));
            }
        }
    }

    /// Stops the database. Listeners have to listen again.
    pub(crate) fn stop_database(&mut self, model: &Model, env: usize) {
        self.step(model, env, &Action::new(SyncOp::DbStop));
        for who in 0..self.actors.len() {
            if self.actors[who].phase == Phase::Running
                && self.program_of(model, who).feed == Some(Feed::Notify)
            {
                self.abort(model, who, None);
            }
        }
    }

    #[inline]
    fn knows(&self, who: usize) -> u16 {
        let actor = &self.actors[who];
        actor.knows
            | if actor.held.active { Condition::Active.bit() } else { Condition::Inactive.bit() }
    }

    /// Moves to the first step from `pc` on whose conditions hold.
    #[inline(always)]
    fn go_to(&mut self, model: &Model, who: usize, pc: u16) {
        let program = self.program_of(model, who);
        if !self.skip_to(program, who, pc) {
            self.start_next_pass(model, who, program);
        }
    }

    /// The same within one pass. It says whether there was such a step.
    #[inline(always)]
    fn skip_to(&mut self, program: &Program, who: usize, mut pc: u16) -> bool {
        let knows = self.knows(who);
        while program.code.get(usize::from(pc)).is_some_and(|step| step.only_if & !knows != 0) {
            pc += 1;
        }
        self.actors[who].pc = pc;
        usize::from(pc) < program.code.len()
    }

    #[inline(always)]
    fn start_next_pass(&mut self, model: &Model, who: usize, program: &Program) {
        while self.end_pass(model, who, program).is_some_and(|pc| !self.skip_to(program, who, pc)) {
        }
    }

    /// After the last step: where the next pass starts, if there is one.
    #[inline(always)]
    fn end_pass(&mut self, model: &Model, who: usize, program: &Program) -> Option<u16> {
        let actor = &self.actors[who];
        let row = actor.row;
        if actor.transaction.status != Status::Closed || actor.transaction.snapshot.is_some() {
            if program.given {
                // As on a real connection, what it left open stays open.
                return None;
            }
            self.step(model, who, &Action::new(SyncOp::Rollback));
        }
        if self.actors[who].unacked.is_some() && !program.given {
            self.step(model, who, &Action::new(SyncOp::Ack));
        }
        self.actors[who].forget();
        match program.on {
            Starter::Feed => return Some(program.idle_at()),
            _ if program.scan.is_some() => {
                self.scan_from(model, who, row.saturating_add(program.workers))
            }
            _ => self.end(model, who, program),
        }
        (self.actors[who].phase == Phase::Running).then_some(0)
    }

    #[inline(always)]
    fn end(&mut self, model: &Model, who: usize, program: &Program) {
        self.actors[who].phase = Phase::Done;
        if program.on == Starter::CacheStart && !model.serves_at_once {
            self.step(model, who, &Action::on_cache(SyncOp::CacheServe, self.actors[who].cache));
        }
    }

    fn scan_from(&mut self, model: &Model, who: usize, from: u32) {
        let program = self.program_of(model, who);
        let cached = |row| {
            let slots = || model.spaces.iter().map(move |&family| model.slot(row, family));
            self.caches_of(None)
                .any(|cache| slots().any(|slot| self.item(model, cache, slot).is_some()))
        };
        let wanted = |&row: &u32| {
            self.stored(row).committed.exists
                || (program.scan == Some(Scan::Entries) && cached(row))
        };
        match (from..self.row_count).step_by(program.workers as usize).find(wanted) {
            Some(row) => self.actors[who].row = row,
            None => self.end(model, who, program),
        }
    }
}

impl Actor {
    /// Drops all that its program knew.
    #[inline]
    pub(crate) fn forget(&mut self) {
        (self.pc, self.tries, self.knows, self.row) = (0, 0, 0, 0);
        (self.held, self.token, self.uploaded) = (Row::ABSENT, 0, 0);
    }
}

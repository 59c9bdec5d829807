//! From a program's steps to its instructions.

use super::refuse_stray;
use crate::sync::design::{Condition, OnError, ProgramSpec, Side, Starter, StepSpec};
use crate::sync::model::{Action, Change, Instruction, Model, Program};
use crate::sync::script::{Isolation, SyncOp};
use crate::sync::values::{EMPTY, Patch};
use crate::{Error, Result};

const DEFAULT_RETRIES: u8 = 3;

impl Model {
    /// A request program, split wherever others can see the cache ahead of the database.
    pub(crate) fn program(&self, name: &str, written: &[Instruction], given: bool) -> Program {
        let (immediate, deferred) = (self.trigger_writes(false), self.trigger_writes(true));
        let mut code: Vec<Instruction> = Vec::new();
        let (mut in_transaction, mut wrote) = (false, false);
        for &instruction in written {
            let Action { op, triggers, fail, .. } = instruction.action;
            let plain = |op| Instruction {
                only_if: instruction.only_if,
                ..Instruction::new(Action::new(op))
            };
            let renamed =
                |op| Instruction { action: Action { op, ..instruction.action }, ..instruction };
            let writes = op.writes_row() && triggers;
            wrote = (wrote || writes) && op != SyncOp::Begin;
            if writes && !in_transaction && (immediate || deferred) {
                // `if` may stop holding after the write, so the commit does not look at it.
                let closing: &[SyncOp] = if deferred {
                    &[SyncOp::CommitStart, SyncOp::CommitFinish]
                } else {
                    &[SyncOp::Commit]
                };
                code.extend([Instruction::new(Action::new(SyncOp::Begin)), instruction]);
                code.extend(closing.iter().map(|&op| Instruction::new(Action::new(op))));
            } else if op == SyncOp::Commit && deferred && wrote && !given && !fail {
                code.extend([renamed(SyncOp::CommitStart), plain(SyncOp::CommitFinish)]);
            } else if op == SyncOp::Upload && !given {
                code.extend([renamed(SyncOp::UploadStart), renamed(SyncOp::UploadNext)]);
            } else {
                code.push(instruction);
            }
            let closes = matches!(
                op,
                SyncOp::Commit | SyncOp::CommitFinish | SyncOp::Rollback | SyncOp::Disconnect
            );
            in_transaction = (in_transaction || op == SyncOp::Begin) && !closes;
        }
        for index in 0..code.len() {
            let read = code[..index].iter().rposition(|earlier| earlier.action.op.reads_cache());
            let from = read.filter(|_| code[index].action.op.stores()).unwrap_or(index);
            code[index].retry_from = from as u16;
        }
        let watches = code.iter().fold(0, |mask, step| mask | step.only_if);
        Program {
            name: name.into(),
            on: Starter::Request,
            code,
            feed: None,
            scan: None,
            workers: 1,
            every: 0,
            given,
            watches,
        }
    }

    pub(super) fn instruction(
        &mut self,
        name: &str,
        program: &ProgramSpec,
        step: &StepSpec,
    ) -> Result<Instruction> {
        let op = step.op;
        refuse_misplaced(program, step)?;
        let family = match (&step.keys, &program.keys) {
            (Some(name), _) | (None, Some(name)) => {
                self.family_named(name).map_err(|e| e.in_field("keys"))?
            }
            (None, None) => 0,
        };
        let cache = step.cache.as_deref().map(|name| self.cache_named(name)).transpose();
        let change = match &step.set {
            Some(columns) => Patch::read(columns)
                .and_then(|patch| patch.in_outline())
                .map_err(|e| e.in_field("set"))?,
            None if op == SyncOp::Insert => Change::Fixed { edit: true, active: Some(true) },
            None => Change::Open,
        };
        let action = Action {
            family,
            cache: cache.map_err(|error| error.in_field("cache"))?,
            change,
            value: step.value.as_ref().map(|_| EMPTY),
            ttl: step.ttl.map(|ttl| self.seconds(ttl, &format!("{op} in {name}"))),
            snapshot: step.isolation == Some(Isolation::RepeatableRead),
            lock: step.lock == Some(true),
            replica: step.replica == Some(true),
            triggers: step.triggers != Some(false),
            accept_old: step.accept_old == Some(true),
            returning: true,
            ..Action::new(op)
        };
        let mut only_if = Condition::mask(&step.only_if.0);
        let stores_row = op.stores() && step.value.is_none() && program.on != Starter::RowChange;
        if stores_row && only_if & Condition::Inactive.bit() == 0 {
            only_if |= Condition::Active.bit();
        }
        Ok(Instruction {
            only_if,
            stop_on: Condition::mask(&step.stop_on.0),
            retry_on: Condition::mask(&step.retry_on.0),
            retries: step.limit.unwrap_or(DEFAULT_RETRIES),
            abort_on_error: step.on_error == Some(OnError::Abort),
            old_key: step.row == Some(Side::Old),
            backoff: step.backoff.map_or(0, |time| time.0),
            takes: step.takes.map(|time| time.0),
            ..Instruction::new(action)
        })
    }
}

/// Refuses a step, option or condition that means nothing where it stands.
fn refuse_misplaced(program: &ProgramSpec, step: &StepSpec) -> Result<()> {
    use SyncOp::*;
    let (op, on) = (step.op, program.on);
    let in_trigger = on == Starter::RowChange;
    let allowed = match op {
        Set | Add | Replace | SetIfNewer | CacheDelete | MarkStale => true,
        Notify => in_trigger,
        Ack => on == Starter::Feed,
        Upload => matches!(on, Starter::Timer | Starter::CacheStart) && program.scan.is_none(),
        Insert | Update | Delete => on == Starter::Request,
        Begin | Commit | Rollback | Savepoint | RollbackToSavepoint | Select => !in_trigger,
        Get | LeaseGet | Cas | LeaseSet | Sleep => !in_trigger,
        _ => false,
    };
    if !allowed {
        return Err(Error::request(format!("this {on} program cannot have a {op} step")));
    }
    let calls_cache = op.takes_key() || op == Upload;
    let retries = !step.retry_on.0.is_empty();
    refuse_stray(
        &format!("this {op} step"),
        &[
            ("if", !step.only_if.0.is_empty(), !matches!(op, Begin | Commit | Rollback)),
            ("stop_on", !step.stop_on.0.is_empty(), !in_trigger),
            ("retry_on", retries, op.takes_key() && !in_trigger),
            ("limit", step.limit.is_some(), retries),
            ("backoff", step.backoff.is_some(), retries),
            ("on_error", step.on_error.is_some(), op.takes_key()),
            ("keys", step.keys.is_some(), calls_cache),
            ("cache", step.cache.is_some(), calls_cache),
            ("row", step.row.is_some(), in_trigger),
            ("set", step.set.is_some(), matches!(op, Insert | Update)),
            ("value", step.value.is_some(), op.stores()),
            ("ttl", step.ttl.is_some(), op.stores() || matches!(op, LeaseGet | MarkStale)),
            ("takes", step.takes.is_some(), !in_trigger),
            ("isolation", step.isolation.is_some(), op == Begin),
            ("lock", step.lock.is_some(), op == Select && step.replica != Some(true)),
            ("replica", step.replica.is_some(), op == Select),
            ("triggers", step.triggers.is_some(), op.writes_row()),
            ("accept_old", step.accept_old.is_some(), op == LeaseSet),
        ],
    )?;
    if step.value.as_ref().is_some_and(|value| !value.is_empty()) {
        let reason = "a program stores the row that it holds, or \"\" as a tombstone";
        return Err(Error::value(reason).in_field("value"));
    }
    if op == Sleep && step.takes.is_none() {
        return Err(Error::request("say how long, as in { op = \"sleep\", takes = \"500ms\" }"));
    }
    for (field, conditions) in
        [("if", &step.only_if), ("stop_on", &step.stop_on), ("retry_on", &step.retry_on)]
    {
        let known = |condition: &Condition| match condition {
            Condition::Active | Condition::Inactive => true,
            Condition::Insert | Condition::Update | Condition::Delete => in_trigger,
            _ => !in_trigger,
        };
        if let Some(condition) = conditions.0.iter().find(|condition| !known(condition)) {
            return Err(
                Error::request(format!("a {on} program cannot test {condition}")).in_field(field)
            );
        }
    }
    Ok(())
}

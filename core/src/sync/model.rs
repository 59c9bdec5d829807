//! A design in the form that runs: names resolved, and steps as plain data.

use super::design::{Encode, Event, Feed, Scan, Starter};
use super::script::SyncOp;
use super::values::Value;

/// How long a lease lasts unless a step says.
pub(crate) const LEASE_SECONDS: i32 = 30;

#[derive(Clone, Debug)]
pub(crate) struct Model {
    pub families: Vec<KeyFamily>,
    /// For each distinct key template, the first family that uses it.
    pub spaces: Vec<u8>,
    pub caches: Vec<String>,
    pub serves_at_once: bool,
    pub encode: Encode,
    pub triggers: Vec<Trigger>,
    pub programs: Vec<Program>,
    /// Whether commits are kept for a relay.
    pub wal: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct KeyFamily {
    pub name: String,
    pub prefix: String,
    pub suffix: String,
    pub space: u8,
    pub miss_is_absent: bool,
    /// In seconds, as memcached takes it: 0 is never.
    pub ttl: i32,
    pub size: u64,
}

impl KeyFamily {
    pub(crate) fn key(&self, id: i64) -> String {
        format!("{}{id}{}", self.prefix, self.suffix)
    }

    pub(crate) fn id(&self, key: &str) -> Option<i64> {
        let id = key.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?.parse().ok()?;
        (self.key(id) == key).then_some(id)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Trigger {
    pub events: Vec<Event>,
    pub deferred: bool,
    pub code: Vec<Instruction>,
}

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub name: String,
    pub on: Starter,
    pub code: Vec<Instruction>,
    pub feed: Option<Feed>,
    pub scan: Option<Scan>,
    pub workers: u32,
    /// The period of a timer, in microseconds.
    pub every: u64,
    /// Whether it came with the request, step for step, rather than from the design.
    pub given: bool,
    /// The conditions that any of its steps looks at.
    pub watches: u16,
}

impl Program {
    pub(crate) fn has(&self, wanted: impl Fn(SyncOp) -> bool) -> bool {
        self.code.iter().any(|instruction| wanted(instruction.action.op))
    }

    /// Where a relay waits for its next message.
    pub(crate) fn idle_at(&self) -> u16 {
        u16::from(self.feed == Some(Feed::Notify))
    }
}

/// An action with the control flow around it. The masks hold `Condition` bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub action: Action,
    pub only_if: u16,
    pub stop_on: u16,
    pub retry_on: u16,
    pub retry_from: u16,
    pub retries: u8,
    pub abort_on_error: bool,
    /// In a trigger: take the key from the id before the change.
    pub old_key: bool,
    pub backoff: u64,
    pub takes: Option<u64>,
}

impl Instruction {
    pub(crate) fn new(action: Action) -> Self {
        Self {
            action,
            only_if: 0,
            stop_on: 0,
            retry_on: 0,
            retry_from: 0,
            retries: 0,
            abort_on_error: false,
            old_key: false,
            backoff: 0,
            takes: None,
        }
    }
}

/// What [`World::step`](super::world::World::step) carries out. Rows are numbered from 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Action {
    pub op: SyncOp,
    /// Without one, the row that the actor is working on.
    pub row: Option<u32>,
    pub family: u8,
    /// Without one, a read asks the first cache that serves and a write goes to all.
    pub cache: Option<u8>,
    pub change: Change,
    pub value: Option<Value>,
    pub ttl: Option<i32>,
    pub micros: u64,
    /// A cache that this step's writes do not reach as they should.
    pub hindered: Option<(u8, Link)>,
    pub snapshot: bool,
    pub lock: bool,
    pub replica: bool,
    pub triggers: bool,
    pub fail: bool,
    pub accept_old: bool,
    pub until_ack: bool,
    /// The actor then holds the row that it wrote.
    pub returning: bool,
}

impl Action {
    pub(crate) const fn new(op: SyncOp) -> Self {
        Self {
            op,
            row: None,
            family: 0,
            cache: None,
            change: Change::Open,
            value: None,
            ttl: None,
            micros: 0,
            hindered: None,
            snapshot: false,
            lock: false,
            replica: false,
            triggers: true,
            fail: false,
            accept_old: false,
            until_ack: false,
            returning: false,
        }
    }

    pub(crate) const fn on_cache(op: SyncOp, cache: u8) -> Self {
        Self { cache: Some(cache), ..Self::new(op) }
    }
}

/// What a write does to its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// An edit, unless the driver chooses `Flip` in its place.
    Open,
    /// Withdraws an active row, and brings back a withdrawn one.
    Flip,
    /// Gives the row contents that no row has had, sets its flag, or both.
    Fixed { edit: bool, active: Option<bool> },
    /// The literal columns with this index in `Values`.
    Patch(u32),
}

/// The state of the way to a cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Link {
    #[default]
    Up,
    Down,
    Stalled,
}

impl Model {
    pub(crate) fn family(&self, index: u8) -> &KeyFamily {
        &self.families[usize::from(index)]
    }

    pub(crate) fn any_action(&self, wanted: impl Fn(&Action) -> bool) -> bool {
        let programs = self.programs.iter().flat_map(|program| &program.code);
        let triggers = self.triggers.iter().flat_map(|trigger| &trigger.code);
        programs.chain(triggers).any(|instruction| wanted(&instruction.action))
    }

    /// Whether a trigger that runs at this time writes to the cache.
    pub(crate) fn trigger_writes(&self, deferred: bool) -> bool {
        let timely = self.triggers.iter().filter(|trigger| trigger.deferred == deferred);
        timely.flat_map(|trigger| &trigger.code).any(|step| step.action.op.writes_cache())
    }
}

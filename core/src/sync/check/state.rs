//! A state of the search, and the moves that lead on from it.

use super::setup::{Budget, OUTSIDER, Setup};
use crate::store::rules::NEVER;
use crate::sync::design::{Fault, Starter};
use crate::sync::model::{Action, Change, Model};
use crate::sync::script::SyncOp;
use crate::sync::values::{Row, Values};
use crate::sync::world::{Phase, Reply, Twist, World};

/// The bit of [`State::stopped`] for the database. Each cache has the bit of its number.
const DATABASE: u32 = 1 << 8;

#[derive(Clone)]
pub(super) struct State {
    pub world: World,
    /// How much of each of the setup's budgets is used.
    pub spent: [u8; Fault::ALL.len()],
    /// The servers that a fault has stopped, and that will come back.
    pub stopped: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub kind: Kind,
    /// The budget that it draws on.
    pub budget: Option<u8>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// A program's next step. One that has not begun starts on a row.
    Run {
        who: u8,
        start: Option<u32>,
        twist: Twist,
    },
    /// An entry is evicted or expires.
    Drop {
        op: SyncOp,
        cache: u8,
        slot: u32,
    },
    Bypass {
        row: u32,
        change: Change,
    },
    StopCache(u8),
    StartCache(u8),
    Other(SyncOp),
}

impl Move {
    pub(super) fn is_program_step(&self) -> bool {
        matches!(self.kind, Kind::Run { .. }) && self.budget.is_none()
    }
}

impl State {
    pub(super) fn new(world: World) -> Self {
        Self { world, spent: [0; _], stopped: 0 }
    }

    /// The same starting state, with bare versions for values.
    pub(super) fn without_text(mut self) -> Self {
        self.world.values = Values::new(None);
        let items = self.world.caches.iter_mut().flat_map(|cache| &mut cache.items.dense);
        items.flatten().for_each(|item| item.value = Row::FIRST.data);
        self
    }

    pub(super) fn unspent<'a>(
        &self,
        setup: &'a Setup,
    ) -> impl Iterator<Item = (u8, &'a Budget)> + use<'a> {
        let spent = self.spent;
        (0..)
            .zip(&setup.budgets)
            .filter(move |&(index, budget)| spent[usize::from(index)] < budget.max)
    }

    /// Lists the moves to try, in a fixed order. Some turn out to be blocked.
    pub(super) fn moves(&mut self, setup: &Setup, moves: &mut Vec<Move>) {
        moves.clear();
        let model = &setup.model;
        for who in 1..self.world.actors.len() {
            let (before, actor) = (&self.world.actors[who - 1], &self.world.actors[who]);
            let program = self.world.program_of(model, who);
            let has_idle_twin =
                who > 1 && before.program == actor.program && before.phase == Phase::Idle;
            match actor.phase {
                Phase::Running => self.steps(setup, who, None, moves),
                Phase::Idle if program.on != Starter::CacheStart && !has_idle_twin => {
                    for row in 0..if program.on == Starter::Request { setup.rows } else { 1 } {
                        self.world.start(model, who, row);
                        self.steps(setup, who, Some(row), moves);
                        let actor = &mut self.world.actors[who];
                        (actor.phase, actor.pc, actor.row) = (Phase::Idle, 0, 0);
                    }
                }
                _ => {}
            }
        }
        self.happenings(setup, moves);
    }

    fn steps(&self, setup: &Setup, who: usize, start: Option<u32>, moves: &mut Vec<Move>) {
        let (model, world) = (&setup.model, &self.world);
        let Some(next) = world.next_of(model, who) else { return };
        let mut offer = |fault, cache, budget| {
            for flip in [false, true]
                .into_iter()
                .take(1 + usize::from(next.can_flip() && fault != Some(Fault::Crash)))
            {
                let kind = Kind::Run { who: who as u8, start, twist: Twist { flip, fault, cache } };
                moves.push(Move { kind, budget });
            }
        };
        offer(None, 0, None);
        for (index, &Budget { fault, program, cache, .. }) in self.unspent(setup) {
            let aimed = program.is_none_or(|program| program == world.actors[who].program);
            if aimed && !next.action.op.is_environment() && world.can_strike(model, who, fault) {
                let per_cache = matches!(fault, Fault::LostWrite | Fault::LateWrite);
                for cache in world.caches_of(if per_cache { cache } else { Some(0) }) {
                    offer(Some(fault), cache, Some(index));
                }
            }
        }
    }

    fn happenings(&self, setup: &Setup, moves: &mut Vec<Move>) {
        let (model, world) = (&setup.model, &self.world);
        let free = |kind| Move { kind, budget: None };
        let entries = |only| {
            world.caches_of(only).flat_map(|cache| {
                let items = (0..).zip(&world.caches[usize::from(cache)].items.dense);
                items.filter_map(move |(slot, item)| Some((cache, slot, (*item)?)))
            })
        };
        for (cache, slot, item) in entries(None) {
            // Given programs say for themselves when their leases and tombstones run out.
            let clock_runs = !setup.has_given_programs() || model.family(item.family).ttl != 0;
            if item.entry.expires != NEVER && clock_runs {
                moves.push(free(Kind::Drop { op: SyncOp::Expire, cache, slot }));
            }
        }
        if !world.late.is_empty() {
            moves.push(free(Kind::Other(SyncOp::LinkDeliver)));
        }
        if self.stopped != 0 {
            let stopped = world.caches_of(None).filter(|cache| self.stopped & 1 << cache != 0);
            moves.extend(stopped.map(|cache| free(Kind::StartCache(cache))));
            moves
                .extend((self.stopped & DATABASE != 0).then(|| free(Kind::Other(SyncOp::DbStart))));
        }
        for (index, budget) in self.unspent(setup) {
            let paid = |kind| Move { kind, budget: Some(index) };
            match budget.fault {
                Fault::Evict | Fault::Expire => {
                    let op =
                        if budget.fault == Fault::Evict { SyncOp::Evict } else { SyncOp::Expire };
                    moves.extend(
                        entries(budget.cache)
                            .map(|(cache, slot, _)| paid(Kind::Drop { op, cache, slot })),
                    );
                }
                Fault::Restart => {
                    let up = world
                        .caches_of(budget.cache)
                        .filter(|&cache| world.caches[usize::from(cache)].up);
                    moves.extend(up.map(|cache| paid(Kind::StopCache(cache))));
                }
                Fault::Bypass if world.db_up => {
                    for row in (0..setup.rows).filter(|&row| world.stored(row).committed.exists) {
                        moves.extend(
                            [Change::Open, Change::Flip]
                                .map(|change| paid(Kind::Bypass { row, change })),
                        );
                    }
                }
                Fault::DbOutage if world.db_up => moves.push(paid(Kind::Other(SyncOp::DbStop))),
                Fault::ReplicaLag if world.replica_is_behind() => {
                    moves.push(free(Kind::Other(SyncOp::ReplicaCatchUp)))
                }
                _ => {}
            }
        }
    }

    /// Makes a move, or says that it cannot be made. The state is then of no further use.
    #[inline]
    pub(super) fn make(&mut self, model: &Model, Move { kind, budget }: Move) -> bool {
        let world = &mut self.world;
        if let Some(index) = budget {
            self.spent[usize::from(index)] += 1;
        }
        match kind {
            Kind::Run { who, start, twist } => {
                if let Some(row) = start {
                    world.start(model, who.into(), row);
                }
                world.was_hindered = false;
                let blocked = matches!(world.advance(model, who.into(), twist), Reply::Blocked);
                let hinders = matches!(twist.fault, Some(Fault::LostWrite | Fault::LateWrite));
                return !blocked && (world.was_hindered || !hinders);
            }
            Kind::Drop { op, cache, slot } => {
                let (row, family) = model.owner(slot);
                world.step(
                    model,
                    OUTSIDER,
                    &Action { row: Some(row), family, ..Action::on_cache(op, cache) },
                );
            }
            Kind::Bypass { row, change } => {
                let update = Action {
                    row: Some(row),
                    change,
                    triggers: false,
                    ..Action::new(SyncOp::Update)
                };
                return !matches!(world.step(model, OUTSIDER, &update), Reply::Blocked);
            }
            Kind::StopCache(cache) => {
                self.stopped |= 1 << cache;
                world.stop_cache(model, OUTSIDER, cache);
            }
            Kind::StartCache(cache) => {
                self.stopped &= !(1 << cache);
                world.step(model, OUTSIDER, &Action::on_cache(SyncOp::CacheStart, cache));
                for who in 1..world.actors.len() {
                    if world.program_of(model, who).on == Starter::CacheStart
                        && world.actors[who].cache == cache
                    {
                        world.start(model, who, 0);
                    }
                }
            }
            Kind::Other(SyncOp::DbStop) => {
                self.stopped |= DATABASE;
                world.stop_database(model, OUTSIDER);
            }
            Kind::Other(op) => {
                self.stopped &= if op == SyncOp::DbStart { !DATABASE } else { !0 };
                world.step(model, OUTSIDER, &Action::new(op));
            }
        }
        true
    }

    /// Whether nothing that a fault began is still under way.
    pub(super) fn is_calm(&self) -> bool {
        self.stopped == 0 && self.world.late.is_empty()
    }

    /// Whether every program of the design that began has ended, and every relay has caught up.
    pub(super) fn programs_rest(&self, model: &Model) -> bool {
        let world = &self.world;
        world.actors.iter().enumerate().all(|(who, actor)| {
            actor.phase != Phase::Running || {
                let program = world.program_of(model, who);
                let drained = world.feeds[usize::from(actor.feed)].messages.is_empty();
                program.on == Starter::Feed && actor.pc == program.idle_at() && drained
            }
        })
    }
}

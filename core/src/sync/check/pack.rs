//! States as a few bytes, equal for states that differ only in names.
//!
//! Runs of one program are sorted, versions are renumbered as they appear, and a CAS token is kept
//! only as the entry that it matches. One walk serves both directions, so they cannot disagree.

use std::collections::VecDeque;

use super::setup::Setup;
use super::state::State;
use crate::sync::design::{Event, Fault, Feed, Starter};
use crate::sync::model::{Action, Link};
use crate::sync::script::SyncOp;
use crate::sync::values::{EMPTY, Row, Value};
use crate::sync::world::{
    Actor, Cache, Message, Note, Phase, Sent, Snapshot, Status, Transaction, World,
};

/// Which parts of a state can matter in one check.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    renumbers: bool,
    tokens: Tokens,
    given: bool,
    has_feeds: bool,
    many_caches: bool,
    budgets: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tokens {
    Unused,
    Matching,
    /// They start again after a restart, or their order counts.
    Exact,
}

impl Layout {
    pub(super) fn of(setup: &Setup) -> Self {
        let model = &setup.model;
        let recur = setup.has(Fault::Restart)
            || model.any_action(|action| action.accept_old || action.op == SyncOp::CacheStop);
        Self {
            renumbers: !setup.literal
                && !model.any_action(|action| action.op == SyncOp::SetIfNewer),
            tokens: match model.any_action(|action| action.op.needs_token()) {
                false => Tokens::Unused,
                true if recur => Tokens::Exact,
                true => Tokens::Matching,
            },
            given: setup.has_given_programs(),
            has_feeds: model.wal || model.any_action(|action| action.op == SyncOp::Listen),
            many_caches: model.caches.len() > 1,
            budgets: setup.budgets.len(),
        }
    }
}

trait Coder {
    const READS: bool;

    /// Writes `number` and returns it, or reads one in its place.
    fn number(&mut self, number: u32) -> u32;

    /// The same for a version, and whether it was committed.
    fn version(&mut self, version: Value, committed: &mut Vec<bool>) -> Value;
}

#[derive(Default)]
pub(super) struct Packer {
    bytes: Vec<u8>,
    /// The versions met so far, in order.
    versions: Vec<Value>,
}

impl Coder for Packer {
    const READS: bool = false;

    #[inline(always)]
    fn number(&mut self, number: u32) -> u32 {
        let mut rest = number;
        while rest >= 0x80 {
            self.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.bytes.push(rest as u8);
        number
    }

    #[inline(always)]
    fn version(&mut self, version: Value, committed: &mut Vec<bool>) -> Value {
        let index = self.versions.iter().position(|&met| met == version).unwrap_or_else(|| {
            self.versions.push(version);
            self.versions.len() - 1
        });
        self.number((index as u32) << 1 | u32::from(committed[version as usize]));
        version
    }
}

struct Unpacker<'a>(std::slice::Iter<'a, u8>);

impl Coder for Unpacker<'_> {
    const READS: bool = true;

    #[inline(always)]
    fn number(&mut self, _: u32) -> u32 {
        let (mut number, mut shift) = (0, 0);
        for &byte in self.0.by_ref() {
            number |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
            shift += 7;
        }
        number
    }

    #[inline(always)]
    fn version(&mut self, _: Value, committed: &mut Vec<bool>) -> Value {
        let number = self.number(0);
        if (number >> 1) as usize == committed.len() {
            committed.push(number & 1 == 1);
        }
        number >> 1
    }
}

impl Packer {
    /// Sorts the state's actors, and gives its bytes.
    pub(super) fn pack(&mut self, setup: &Setup, layout: Layout, state: &mut State) -> &[u8] {
        self.bytes.clear();
        self.versions.clear();
        sort_twins(setup, layout, &mut state.world);
        walk(self, setup, layout, state);
        &self.bytes
    }
}

pub(super) fn unpack(setup: &Setup, layout: Layout, bytes: &[u8], state: &mut State) {
    walk(&mut Unpacker(bytes.iter()), setup, layout, state);
}

/// Any order is sound. One that looks at no version or token number merges the most states.
fn sort_twins(setup: &Setup, layout: Layout, world: &mut World) {
    let rank = |world: &World, who: usize| {
        let actor = &world.actors[who];
        let place = (actor.phase as u8, actor.pc, actor.row, actor.knows, actor.tries);
        if actor.phase != Phase::Running {
            return (place, 0);
        }
        let current = actor.held == world.stored(actor.row).committed;
        let matches = layout.tokens != Tokens::Unused
            && matching_slot(&world.caches, actor.cache, actor.token) != 0;
        (place, u8::from(current) | u8::from(actor.held.active) << 1 | u8::from(matches) << 2)
    };
    for next in 2..world.actors.len() {
        let mut who = next;
        while who > 1 && world.actors[who - 1].program == world.actors[who].program {
            let program = world.program_of(&setup.model, who);
            let distinct = program.on == Starter::CacheStart
                || program.feed == Some(Feed::Notify)
                || program.given;
            if distinct || rank(world, who - 1) <= rank(world, who) {
                break;
            }
            world.actors.swap(who - 1, who);
            who -= 1;
        }
    }
}

/// One more than the slot whose entry has this token, or 0.
fn matching_slot(caches: &[Cache], cache: u8, token: u64) -> u32 {
    let mut items = caches[usize::from(cache)].items.dense.iter();
    items
        .position(|item| item.is_some_and(|item| item.entry.cas == token))
        .map_or(0, |slot| slot as u32 + 1)
}

fn walk<C: Coder>(coder: &mut C, setup: &Setup, layout: Layout, state: &mut State) {
    for spent in &mut state.spent[..layout.budgets] {
        *spent = coder.number((*spent).into()) as u8;
    }
    let may_lag =
        layout.given || state.unspent(setup).any(|(_, budget)| budget.fault == Fault::ReplicaLag);
    let world = &mut state.world;
    let flags = coder.number(
        state.stopped << 2 | u32::from(!world.late.is_empty()) << 1 | u32::from(world.db_up),
    );
    (state.stopped, world.db_up) = (flags >> 2, flags & 1 == 1);
    if layout.given {
        let [high, low] =
            [world.now >> 32, world.now].map(|half| u64::from(coder.number(half as u32)));
        world.now = high << 32 | low;
    }
    let mut walk = Walk { coder, layout, committed: &mut world.values.committed };
    walk.history(&mut world.values.edits);
    for stored in &mut world.rows.dense {
        walk.row(&mut stored.committed);
    }
    world.caches.iter_mut().for_each(|cache| walk.cache(cache));
    match &mut world.replica {
        Some(replica) if may_lag => walk.snapshot(replica),
        Some(replica) if C::READS => replica.clear(),
        _ => {}
    }
    if flags & 2 != 0 {
        walk.late(&mut world.late, &world.caches);
    } else {
        world.late.clear();
    }
    for feed in world.feeds.iter_mut().filter(|_| layout.has_feeds) {
        let header =
            walk.coder.number((feed.messages.len() as u32) << 1 | u32::from(feed.listening));
        feed.listening = header & 1 == 1;
        feed.messages.resize(header as usize >> 1, Message::default());
        feed.messages.iter_mut().for_each(|message| walk.message(message));
    }
    world.actors[1..].iter_mut().for_each(|actor| walk.actor(actor, &world.caches));
    if C::READS {
        world.recount();
    }
}

struct Walk<'a, C> {
    coder: &'a mut C,
    layout: Layout,
    committed: &'a mut Vec<bool>,
}

impl<C: Coder> Walk<'_, C> {
    #[inline(always)]
    fn history(&mut self, edits: &mut u32) {
        if self.layout.renumbers {
            return if C::READS {
                self.committed.clear()
            };
        }
        *edits = self.coder.number(*edits);
        let len = self.coder.number(self.committed.len() as u32);
        self.committed.resize(len as usize, false);
        for chunk in self.committed.chunks_mut(28) {
            let bits = self
                .coder
                .number(chunk.iter().rev().fold(0, |bits, &bit| bits << 1 | u32::from(bit)));
            (0..).zip(chunk).for_each(|(index, bit)| *bit = bits >> index & 1 == 1);
        }
    }

    #[inline(always)]
    fn version(&mut self, version: Value) -> Value {
        if self.layout.renumbers {
            self.coder.version(version, self.committed)
        } else {
            self.coder.number(version)
        }
    }

    #[inline(always)]
    fn row(&mut self, row: &mut Row) {
        let flags = self.coder.number(u32::from(row.exists) | u32::from(row.active) << 1);
        *row = if flags == 0 {
            Row::ABSENT
        } else {
            Row { data: self.version(row.data), exists: true, active: flags > 1 }
        };
    }

    #[inline(always)]
    fn token(&mut self, token: u64, caches: &[Cache], cache: u8) -> u64 {
        match self.layout.tokens {
            Tokens::Unused => token,
            Tokens::Exact => self.coder.number(token as u32).into(),
            Tokens::Matching if C::READS => self.coder.number(0).into(),
            Tokens::Matching => {
                self.coder.number(matching_slot(caches, cache, token));
                token
            }
        }
    }

    #[inline(always)]
    fn cache(&mut self, cache: &mut Cache) {
        let flags = self
            .coder
            .number((cache.link as u32) << 2 | u32::from(cache.serving) << 1 | u32::from(cache.up));
        (cache.up, cache.serving) = (flags & 1 != 0, flags & 2 != 0);
        cache.link = [Link::Up, Link::Down, Link::Stalled][flags as usize >> 2];
        let exact = self.layout.tokens == Tokens::Exact;
        if exact {
            cache.tokens = self.coder.number(cache.tokens as u32).into();
        } else if C::READS {
            cache.tokens = cache.items.dense.len() as u64;
        }
        for (number, slot) in (1..).zip(&mut cache.items.dense) {
            let flags = self.coder.number(slot.map_or(0, |item| {
                let marks = u32::from(item.entry.stale) << 2 | u32::from(item.entry.leased) << 3;
                1 | u32::from(item.value == EMPTY) << 1 | marks | u32::from(item.family) << 4
            }));
            if flags == 0 {
                *slot = None;
                continue;
            }
            let item = slot.get_or_insert_default();
            (item.entry.stale, item.entry.leased, item.family) =
                (flags & 4 != 0, flags & 8 != 0, (flags >> 4) as u8);
            item.value = if flags & 2 != 0 { EMPTY } else { self.version(item.value) };
            item.entry.expires = self.coder.number(item.entry.expires);
            if exact {
                item.entry.cas = self.coder.number(item.entry.cas as u32).into();
            } else if C::READS {
                item.entry.cas = number;
            }
        }
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) {
        snapshot.resize(self.coder.number(snapshot.len() as u32) as usize, Default::default());
        for (row, version) in snapshot {
            *row = self.coder.number(*row);
            self.row(version);
        }
    }

    fn message(&mut self, message: &mut Message) {
        message.row = self.coder.number(message.row);
        self.row(&mut message.version);
    }

    fn late(&mut self, late: &mut VecDeque<Sent>, caches: &[Cache]) {
        let blank = Sent::of(&Action::new(SyncOp::Set), 0, EMPTY);
        late.resize(self.coder.number(late.len() as u32) as usize, blank);
        for sent in late {
            let fields = [
                sent.op as u32,
                sent.cache.into(),
                sent.row,
                sent.family.into(),
                sent.ttl.unwrap_or(0) as u32,
            ];
            let [op, cache, row, family, ttl] = fields.map(|field| self.coder.number(field));
            let flags = u32::from(sent.ttl.is_some())
                | u32::from(sent.accept_old) << 1
                | u32::from(sent.value == EMPTY) << 2;
            let flags = self.coder.number(flags);
            *sent = Sent {
                op: SyncOp::ALL[op as usize],
                cache: cache as u8,
                row,
                family: family as u8,
                value: if flags & 4 != 0 { EMPTY } else { self.version(sent.value) },
                ttl: (flags & 1 != 0).then_some(ttl as i32),
                token: self.token(sent.token, caches, cache as u8),
                accept_old: flags & 2 != 0,
            };
        }
    }

    #[inline(always)]
    fn actor(&mut self, actor: &mut Actor, caches: &[Cache]) {
        const TRANSACTION: u32 = 1;
        const HELD: u32 = 2;
        const TOKEN: u32 = 4;
        const PLACE: u32 = 8;
        const RARE: u32 = 16;
        let mut parts = 0;
        if !C::READS && actor.phase == Phase::Running {
            let Actor { transaction, knows, tries, unacked, .. } = &*actor;
            let rare =
                *knows != 0 || *tries != 0 || unacked.is_some() || transaction.snapshot.is_some();
            let token = actor.token != 0 && self.layout.tokens != Tokens::Unused;
            let dead = token
                && self.layout.tokens == Tokens::Matching
                && matching_slot(caches, actor.cache, actor.token) == 0;
            parts = (u32::from(transaction.status != Status::Closed) * TRANSACTION)
                | (u32::from(actor.held.exists) * HELD)
                | (u32::from(token && !dead) * TOKEN)
                | (u32::from(actor.row != 0 || self.layout.many_caches) * PLACE)
                | (u32::from(rare) * RARE);
        }
        let header = self
            .coder
            .number(u32::from(actor.pc) << 3 | u32::from(parts != 0) << 2 | actor.phase as u32);
        if C::READS {
            actor.forget();
            actor.unacked = None;
            actor.transaction.clear();
            actor.phase =
                [Phase::Idle, Phase::Running, Phase::Done, Phase::Done][header as usize & 3];
            actor.pc = (header >> 3) as u16;
        }
        if header & 4 == 0 {
            return;
        }
        let parts = self.coder.number(parts);
        if parts & TRANSACTION != 0 {
            self.transaction(&mut actor.transaction);
        }
        if parts & HELD != 0 {
            self.row(&mut actor.held);
        }
        if parts & PLACE != 0 {
            (actor.row, actor.cache) =
                (self.coder.number(actor.row), self.coder.number(actor.cache.into()) as u8);
        }
        if parts & TOKEN != 0 {
            actor.token = self.token(actor.token, caches, actor.cache);
        }
        if parts & RARE != 0 {
            self.rare_parts(actor);
        }
    }

    #[inline(always)]
    fn transaction(&mut self, transaction: &mut Transaction) {
        use Note::*;
        const NOTES: [Note; 9] = [
            Write,
            Share,
            Deferred(Event::Update),
            Deferred(Event::Insert),
            Deferred(Event::Delete),
            Notify,
            Savepoint,
            Vanish,
            LockTable,
        ];
        let marks = u32::from(transaction.repeatable) << 2 | u32::from(transaction.touched) << 3;
        let flags = self
            .coder
            .number(transaction.status as u32 | marks | (transaction.log.len() as u32) << 4);
        transaction.status =
            [Status::Closed, Status::Open, Status::Failed, Status::Committing][flags as usize & 3];
        (transaction.repeatable, transaction.touched) = (flags & 4 != 0, flags & 8 != 0);
        transaction.log.resize(flags as usize >> 4, Default::default());
        for logged in &mut transaction.log {
            let note = NOTES.iter().position(|&note| note == logged.note).unwrap_or(0) as u32;
            // A check has at most 16 rows.
            let fields = self.coder.number(note | logged.row << 4 | logged.old_row << 8);
            (logged.note, logged.row, logged.old_row) =
                (NOTES[fields as usize & 15], fields >> 4 & 15, fields >> 8);
            self.row(&mut logged.version);
        }
    }

    fn rare_parts(&mut self, actor: &mut Actor) {
        let snapshot = &mut actor.transaction.snapshot;
        let flags = u32::from(actor.tries) << 2
            | u32::from(snapshot.is_some()) << 1
            | u32::from(actor.unacked.is_some());
        let flags = self.coder.number(flags);
        (actor.tries, actor.knows) =
            ((flags >> 2) as u8, self.coder.number(actor.knows.into()) as u16);
        if flags & 1 != 0 {
            self.message(actor.unacked.get_or_insert_default())
        } else {
            actor.unacked = None
        }
        if flags & 2 != 0 {
            self.snapshot(snapshot.get_or_insert_default())
        } else {
            *snapshot = None
        }
    }
}

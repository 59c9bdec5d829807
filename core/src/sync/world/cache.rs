//! The caches: reads, writes on their way there, and how an entry differs from its row.

use std::ops::Range;

use super::table::Sparse;
use super::{Answer, Call, Failure, Reply, World};
use crate::machine::prefetch;
use crate::store::rules::{self, BOOT_TIME, Entry, Lease, Mode, NEVER, Refusal, Write};
use crate::sync::model::{Action, LEASE_SECONDS, Link, Model};
use crate::sync::script::{SyncDivergence, SyncOp};
use crate::sync::values::{EMPTY, Value};
use crate::units::Duration;

/// The Unix time at which the caches' clocks read 0.
const EPOCH: u64 = 1_800_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    pub items: Sparse<Option<Item>>,
    /// Slots below this start out holding their row's first version.
    warm: u32,
    /// The last CAS token given out.
    pub tokens: u64,
    pub up: bool,
    /// Whether readers use it.
    pub serving: bool,
    /// The way from the database.
    pub link: Link,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Item {
    pub entry: Entry,
    pub value: Value,
    /// The family that wrote it, which matters where two share a key.
    pub family: u8,
}

/// A write to one cache.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sent {
    pub op: SyncOp,
    pub cache: u8,
    pub row: u32,
    pub family: u8,
    pub value: Value,
    pub ttl: Option<i32>,
    pub token: u64,
    pub accept_old: bool,
}

impl Sent {
    pub(crate) fn of(action: &Action, row: u32, value: Value) -> Self {
        let Action { op, family, ttl, accept_old, .. } = *action;
        Self { op, cache: 0, row, family, value, ttl, token: 0, accept_old }
    }
}

impl Cache {
    pub(super) fn empty(slots: u32) -> Self {
        let items = Sparse::new(slots, |_| None);
        Self { items, warm: 0, tokens: 0, up: true, serving: true, link: Link::Up }
    }

    pub(super) fn clear(&mut self) {
        self.items.clear(None);
        self.warm = 0;
    }
}

impl Model {
    /// Where a cache keeps the key that `family` makes for `row`.
    #[inline(always)]
    pub(crate) fn slot(&self, row: u32, family: u8) -> u32 {
        row * self.spaces.len() as u32 + u32::from(self.family(family).space)
    }

    /// The row and the first family of a slot.
    pub(crate) fn owner(&self, slot: u32) -> (u32, u8) {
        let spaces = self.spaces.len() as u32;
        (slot / spaces, self.spaces[(slot % spaces) as usize])
    }

    /// What a cache that has long been running holds: entries of every age up to their TTL.
    fn at_first(&self, warm: u32) -> impl Fn(u32) -> Option<Item> {
        move |slot| {
            if slot >= warm {
                return None;
            }
            let (_, family) = self.owner(slot);
            let expires = match rules::deadline(self.family(family).ttl, BOOT_TIME, EPOCH) {
                full if full <= BOOT_TIME => full,
                full => {
                    let share = u64::from((slot + 1).wrapping_mul(0x9e37_79b9));
                    full - ((share * u64::from(full - BOOT_TIME)) >> 32) as u32
                }
            };
            Some(Item { entry: Entry::new(u64::from(slot) + 1, expires), value: 0, family })
        }
    }
}

impl World {
    /// Fills every cache with the first version of every row.
    pub(crate) fn warm_up(&mut self, model: &Model) {
        let slots = self.first_rows * model.spaces.len() as u32;
        for cache in &mut self.caches {
            cache.items = Sparse::new(slots, model.at_first(slots));
            (cache.warm, cache.tokens) = (slots, slots.into());
        }
    }

    /// Starts to load what a read of `row` will look at.
    #[inline]
    pub(crate) fn prefetch(&self, model: &Model, row: u32) {
        self.rows.dense.get(row as usize).into_iter().for_each(prefetch);
        self.caches[0].items.dense.get(model.slot(row, 0) as usize).into_iter().for_each(prefetch);
    }

    /// The caches' clock.
    #[inline]
    pub(crate) fn seconds(&self) -> u32 {
        BOOT_TIME.saturating_add(u32::try_from(self.now / Duration::SECOND).unwrap_or(u32::MAX))
    }

    /// What was last put in a slot, even if it has expired since.
    #[inline(always)]
    pub(crate) fn last_item(&self, model: &Model, cache: u8, slot: u32) -> Option<Item> {
        let cache = &self.caches[usize::from(cache)];
        cache.items.get(slot, model.at_first(cache.warm))
    }

    #[inline(always)]
    pub(crate) fn item(&self, model: &Model, cache: u8, slot: u32) -> Option<Item> {
        let live =
            |item: &Item| item.entry.expires == NEVER || !item.entry.is_expired(self.seconds());
        self.last_item(model, cache, slot).filter(live)
    }

    pub(super) fn put(&mut self, model: &Model, cache: u8, slot: u32, item: Option<Item>) {
        let cache = &mut self.caches[usize::from(cache)];
        *cache.items.at(slot, model.at_first(cache.warm)) = item;
    }

    #[inline(always)]
    pub(crate) fn caches_of(&self, only: Option<u8>) -> Range<u8> {
        only.map_or(0..self.caches.len() as u8, |cache| cache..cache + 1)
    }

    /// How the entry that a reader of `family` would get for `row` disagrees with the database.
    #[inline(always)]
    pub(crate) fn judge(
        &mut self,
        model: &Model,
        item: Option<Item>,
        row: u32,
        family: u8,
    ) -> Option<SyncDivergence> {
        let committed = self.stored(row).committed;
        match item {
            Some(item) if item.value == EMPTY || item.entry.stale => None,
            None => (committed.active && model.family(family).miss_is_absent)
                .then_some(SyncDivergence::Lost),
            Some(_) if !committed.active => Some(SyncDivergence::Ghost),
            Some(item) if item.family != family => Some(SyncDivergence::Dirty),
            Some(item) if self.values.encode(row, committed) == Some(item.value) => None,
            Some(item) if self.values.was_committed(item.value) => Some(SyncDivergence::Stale),
            Some(_) => Some(SyncDivergence::Dirty),
        }
    }

    /// Calls `found` with the cache and slot of every entry that readers can reach and that is wrong.
    pub(crate) fn each_divergence(
        &mut self,
        model: &Model,
        mut found: impl FnMut(u8, u32, Option<Item>, SyncDivergence),
    ) {
        for cache in self.caches_of(None) {
            if !self.caches[usize::from(cache)].serving {
                continue;
            }
            for row in 0..self.row_count {
                for &family in &model.spaces {
                    let slot = model.slot(row, family);
                    let item = self.item(model, cache, slot);
                    if let Some(kind) = self.judge(model, item, row, family) {
                        found(cache, slot, item, kind);
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn read(&mut self, model: &Model, who: usize, action: &Action, row: u32) -> Reply {
        self.actors[who].token = 0;
        let Range { start: mut cache, end } = self.caches_of(action.cache);
        while !self.caches[usize::from(cache)].serving {
            cache += 1;
            if cache == end {
                return Reply::Failed(Failure::CacheDown);
            }
        }
        let slot = model.slot(row, action.family);
        let mut item = self.item(model, cache, slot);
        let mut lease = Lease::default();
        let found = item;
        if action.op == SyncOp::LeaseGet {
            let expires =
                rules::deadline(action.ttl.unwrap_or(LEASE_SECONDS), self.seconds(), EPOCH);
            let tokens = &mut self.caches[usize::from(cache)].tokens;
            *tokens += u64::from(item.is_none());
            let (entry, told) = rules::lease_get(item.map(|item| item.entry), *tokens, expires);
            let placeholder = Item { entry, value: EMPTY, family: action.family };
            (item, lease) = (Some(Item { entry, ..item.unwrap_or(placeholder) }), told);
            if lease.won {
                self.put(model, cache, slot, item);
            }
        }
        let actor = &mut self.actors[who];
        (actor.cache, actor.token) = (cache, item.map_or(0, |item| item.entry.cas));
        Reply::Read(found, lease)
    }

    pub(super) fn write(&mut self, model: &Model, who: usize, action: &Action, row: u32) -> Reply {
        let value =
            if action.op.stores() { self.value_to_store(who, action, row) } else { Some(EMPTY) };
        let Some(value) = value else { return Reply::Wrote(Answer::Skipped) };
        let mut sent = Sent::of(action, row, value);
        let mut only = action.cache;
        if action.op.needs_token() {
            let actor = &self.actors[who];
            (sent.token, only) = (actor.token, only.or(Some(actor.cache)));
        }
        Reply::Wrote(self.send(model, sent, only, action.hindered, false))
    }

    /// Sends a write to one cache or to all, and gives the first answer that is not a success.
    pub(super) fn send(
        &mut self,
        model: &Model,
        sent: Sent,
        only: Option<u8>,
        hindered: Option<(u8, Link)>,
        from_database: bool,
    ) -> Answer {
        let mut worst = Answer::Done;
        for cache in self.caches_of(only) {
            let sent = Sent { cache, ..sent };
            let Cache { up, link, .. } = self.caches[usize::from(cache)];
            let link = match hindered {
                _ if !up => Link::Down,
                Some((target, link)) if target == cache => {
                    self.was_hindered = true;
                    link
                }
                _ if from_database => link,
                _ => Link::Up,
            };
            let answer = match link {
                Link::Up => {
                    self.receive(model, sent).map_or_else(Answer::Refused, |()| Answer::Done)
                }
                Link::Down => Answer::Unreachable,
                Link::Stalled => {
                    self.late.push_back(sent);
                    Answer::TimedOut
                }
            };
            if let Some(journal) = self.journal.as_mut().filter(|_| from_database) {
                journal.calls.push(Call { sent, answer });
            }
            if worst == Answer::Done {
                worst = answer;
            }
        }
        worst
    }

    /// Lets the oldest late write arrive, if there is one.
    pub(crate) fn deliver(&mut self, model: &Model) -> bool {
        let Some(sent) = self.late.pop_front() else { return false };
        let answer = self.receive(model, sent).map_or_else(Answer::Refused, |()| Answer::Done);
        self.journal.iter_mut().for_each(|journal| journal.calls.push(Call { sent, answer }));
        true
    }

    fn receive(&mut self, model: &Model, sent: Sent) -> Result<(), Refusal> {
        let Sent { cache, family, value, .. } = sent;
        let slot = model.slot(sent.row, family);
        let old = self.item(model, cache, slot);
        let old_entry = old.map(|item| item.entry);
        let now = self.seconds();
        let deadline = |ttl| rules::deadline(ttl, now, EPOCH);
        let token = self.caches[usize::from(cache)].tokens + 1;
        let new = match sent.op {
            SyncOp::CacheDelete => rules::delete(old_entry, None).map(|_| None)?,
            SyncOp::MarkStale => {
                let entry =
                    rules::delete(old_entry, None)?.invalidated(token, sent.ttl.map(deadline));
                old.map(|item| Item { entry, ..item })
            }
            op => {
                let outranked = |old: Item| self.values.rank(old.value) > self.values.rank(value);
                let mode = match op {
                    SyncOp::Add => Mode::Add,
                    SyncOp::SetIfNewer if old.is_some_and(outranked) => Mode::Add,
                    SyncOp::Replace => Mode::Replace,
                    SyncOp::Cas | SyncOp::LeaseSet => Mode::Cas,
                    _ => Mode::Set,
                };
                let expires = deadline(sent.ttl.unwrap_or(model.family(family).ttl));
                let write = Write { mode, expires, cas: sent.token, accept_old: sent.accept_old };
                Some(Item { entry: rules::write(old_entry, write, token)?, value, family })
            }
        };
        self.caches[usize::from(cache)].tokens += u64::from(new.is_some());
        self.put(model, cache, slot, new);
        Ok(())
    }

    /// Puts a value in every cache, as the state to start from.
    pub(crate) fn preload(&mut self, model: &Model, row: u32, family: u8, value: Value) {
        let set = Action { family, ..Action::new(SyncOp::Set) };
        self.send(model, Sent::of(&set, row, value), None, None, false);
    }
}

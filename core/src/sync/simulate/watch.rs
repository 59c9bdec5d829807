//! Timing each divergence, by looking at a row's entries before and after whatever may change them.

use std::collections::BTreeSet;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::tally::Spells;
use crate::store::rules::{BOOT_TIME, NEVER};
use crate::sync::model::{KeyFamily, Model};
use crate::sync::script::SyncDivergence;
use crate::sync::world::World;
use crate::units::Duration;

#[derive(Clone, Copy)]
struct Spell {
    kind: SyncDivergence,
    since: u64,
}

pub(super) struct Watch {
    pub spells: [Spells; 4],
    /// By cache and slot. Entries lost to a restart or a TTL join only when they are looked at.
    open: HashMap<(u8, u32), Spell, FixedState>,
    /// When each cache last started empty.
    emptied_at: Vec<Option<u64>>,
}

impl Watch {
    pub(super) fn new(model: &Model) -> Self {
        Self {
            spells: Default::default(),
            open: HashMap::default(),
            emptied_at: vec![None; model.caches.len()],
        }
    }

    /// Catches up with what the clock, or a restart, has done to the entries of `row`.
    pub(super) fn before(&mut self, model: &Model, world: &mut World, row: u32) {
        self.look(model, world, row, None, false);
    }

    pub(super) fn after(&mut self, model: &Model, world: &mut World, row: u32) {
        self.look(model, world, row, None, true);
    }

    fn look(
        &mut self,
        model: &Model,
        world: &mut World,
        row: u32,
        only: Option<u8>,
        just_changed: bool,
    ) {
        for cache in world.caches_of(only) {
            for &family in &model.spaces {
                let slot = model.slot(row, family);
                let serving = world.caches[usize::from(cache)].serving;
                let kind = world
                    .judge(model, world.item(model, cache, slot), row, family)
                    .filter(|_| serving);
                let known = self.open.get(&(cache, slot)).copied();
                if known.map(|spell| spell.kind) == kind {
                    continue;
                }
                let at = if just_changed {
                    world.now
                } else {
                    self.changed_at(model, world, cache, slot)
                };
                if let Some(Spell { kind, since }) = known {
                    self.spells[kind as usize].add(at.saturating_sub(since), false);
                }
                match kind {
                    Some(kind) => self.open.insert((cache, slot), Spell { kind, since: at }),
                    None => self.open.remove(&(cache, slot)),
                };
            }
        }
    }

    /// When an entry that nobody touched came to be as it is.
    fn changed_at(&self, model: &Model, world: &World, cache: u8, slot: u32) -> u64 {
        let expired = world
            .last_item(model, cache, slot)
            .map(|item| item.entry.expires)
            .filter(|&expires| expires != NEVER);
        let expired_at =
            expired.map(|expires| u64::from(expires.saturating_sub(BOOT_TIME)) * Duration::SECOND);
        let emptied_at = self.emptied_at[usize::from(cache)].unwrap_or(0);
        expired_at.filter(|&at| at <= world.now).unwrap_or(emptied_at).max(emptied_at)
    }

    /// Notes that readers have come back to a cache.
    pub(super) fn reopened(&mut self, cache: u8, now: u64) {
        self.emptied_at[usize::from(cache)] = Some(now);
    }

    /// Ends every divergence in one cache as it stops, or in all of them as the run ends.
    pub(super) fn close(&mut self, model: &Model, world: &mut World, only: Option<u8>) {
        let may_lose = |family: &KeyFamily| {
            family.miss_is_absent
                && (family.ttl != 0 || self.emptied_at.iter().any(Option::is_some))
        };
        let rows: BTreeSet<u32> = self.open.keys().map(|&(_, slot)| model.owner(slot).0).collect();
        let every_row = if model.families.iter().any(may_lose) { world.row_count } else { 0 };
        for row in (0..every_row).chain(rows.into_iter().filter(|&row| row >= every_row)) {
            self.look(model, world, row, only, false);
            for cache in world.caches_of(only) {
                for &family in &model.spaces {
                    if let Some(Spell { kind, since }) =
                        self.open.remove(&(cache, model.slot(row, family)))
                    {
                        self.spells[kind as usize].add(world.now - since, only.is_none());
                    }
                }
            }
        }
    }
}

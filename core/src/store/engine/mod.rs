//! memcached's slabs, queues and background threads, in virtual time, for any kind of payload.
//!
//! A write [reserves](Engine::reserve) memory, removes the old item and then [links](Engine::link)
//! the new one, in the server's own order: an overwrite in a full class evicts.

mod allocate;
mod chunk;
mod class;
mod crawler;
mod index;
mod inspect;
mod lru;
mod mover;

use std::collections::HashMap;

pub(crate) use allocate::{Reservation, Shortage};
use chunk::{Arena, COLD, HOT};
pub(crate) use chunk::{Chunk, Slot};
use class::Class;
use foldhash::fast::FixedState;
use index::HashIndex;

use super::rules::{self, BOOT_TIME, NEVER};
use super::{MoverCounters, SlabLayout, StoreSettings};
use crate::machine::set_bits;
use crate::units::Size;
use crate::{Error, Result};

/// The idle seconds that are simulated one by one. Later ones pass in growing strides.
const IDLE_SECONDS_IN_FULL: u32 = 64;

/// What an item carries.
pub(crate) trait Payload: Default {
    /// The hash of its key.
    fn hash(&self) -> u64;

    /// Its CAS token, or 0.
    fn cas(&self) -> u64 {
        0
    }
}

/// Why an item left a cache without being deleted or overwritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RemovalCause {
    /// Its memory was needed: it was evicted, lost with its page, or its new value found no room.
    Evicted,
    /// Its time ran out.
    Expired,
    /// Its new value was over the item size limit.
    TooLarge,
    /// The cache was flushed.
    Flushed,
}

/// An item that has left a cache, or that a `set` failed to put there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Removal {
    /// Its key's fingerprint.
    pub fingerprint: u64,
    /// Why it is gone.
    pub cause: RemovalCause,
}

/// What `flush_all` has condemned: once `time` has come, items no newer than it or than `cas`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flush {
    pub(crate) time: u32,
    pub(crate) cas: u64,
}

/// An item too large for one chunk. Its slot holds only the header and key.
#[derive(Clone, Copy, Debug)]
struct Split {
    size: u32,
    head_size: u32,
    first_piece: Slot,
}

#[derive(Clone, Debug)]
pub(crate) struct Engine<P> {
    pub(crate) settings: StoreSettings,
    pub(crate) layout: SlabLayout,
    pub(crate) flush: Flush,
    /// Filled only once a caller has put a list here.
    pub(crate) removals: Option<Vec<Removal>>,
    /// False when every item goes straight to the cold queue.
    pub(crate) segmented: bool,
    scale: f64,
    now: u32,
    arena: Arena<P>,
    index: HashIndex,
    classes: Vec<Class>,
    /// One bit for each class that has a page. Each second's work visits only these.
    paged: u64,
    splits: HashMap<Slot, Split, FixedState>,
    pages: u64,
    pooled_pages: u64,
    pub(crate) filled: bool,
    total_items: u64,
    next_crawl: u32,
    automove_samples: u64,
    mover: MoverCounters,
}

impl<P: Payload> Engine<P> {
    /// An empty server that is sent the share `scale` of all keys.
    pub(crate) fn new(settings: &StoreSettings, scale: f64) -> Result<Self> {
        if !(scale > 0.0 && scale <= 1.0) {
            return Err(Error::value("the share of keys sampled must be above 0 and at most 1"));
        }
        let layout = SlabLayout::new(settings)?;
        Ok(Self {
            settings: settings.clone(),
            classes: layout.chunk_sizes().iter().map(|&size| Class::new(size)).collect(),
            paged: 0,
            layout,
            flush: Flush::default(),
            removals: None,
            segmented: settings.lru_maintainer,
            scale,
            now: BOOT_TIME,
            arena: Arena::default(),
            index: HashIndex::new(),
            splits: HashMap::default(),
            pages: 0,
            pooled_pages: 0,
            filled: false,
            total_items: 0,
            next_crawl: 0,
            automove_samples: 0,
            mover: MoverCounters::default(),
        })
    }

    #[inline]
    pub(crate) fn now(&self) -> u32 {
        self.now
    }

    /// Moves the clock forward to `time`, with the background work of the seconds between.
    pub(crate) fn advance_to(&mut self, time: u32) {
        if !self.settings.lru_maintainer {
            self.now = self.now.max(time);
        }
        let start = self.now;
        let in_full = IDLE_SECONDS_IN_FULL.max(2 * self.settings.automove_window());
        while self.now < time {
            let idle = self.now - start;
            self.now += if idle < in_full { 1 } else { (idle / 16).min(time - self.now) };
            self.paged_classes().for_each(|class| self.settle(class));
            if self.settings.lru_crawler {
                self.crawl_due_queues();
            }
            if self.settings.slab_automove {
                self.automove();
            }
        }
    }

    fn paged_classes(&self) -> impl Iterator<Item = usize> + use<P> {
        set_bits(self.paged)
    }

    fn add_page(&mut self, class: usize) {
        self.classes[class].add_page(self.scale);
        self.paged |= 1 << class;
    }

    #[inline]
    pub(crate) fn prefetch(&self, hash: u64) {
        self.index.prefetch(hash);
    }

    #[inline]
    pub(crate) fn prefetch_item(&self, hash: u64) {
        if let Some(slot) = self.index.likely(hash) {
            self.arena.prefetch(slot);
        }
    }

    /// An item, live or not.
    #[inline(always)]
    pub(crate) fn find(&self, hash: u64, is_it: impl Fn(&Chunk<P>) -> bool) -> Option<Slot> {
        self.index.find(hash, |slot| is_it(&self.arena[slot]))
    }

    /// A live item. A dead one is freed, and the error says what it died of.
    #[inline(always)]
    pub(crate) fn lookup(
        &mut self,
        hash: u64,
        is_it: impl Fn(&Chunk<P>) -> bool,
    ) -> Result<Slot, Option<RemovalCause>> {
        let slot = self.find(hash, is_it).ok_or(None)?;
        let item = &self.arena[slot];
        let cause = if self.is_flushed(item) {
            RemovalCause::Flushed
        } else if rules::is_expired(item.expires, self.now) {
            RemovalCause::Expired
        } else {
            return Ok(slot);
        };
        self.discard(slot, cause);
        Err(Some(cause))
    }

    #[inline]
    pub(crate) fn item(&self, slot: Slot) -> &Chunk<P> {
        &self.arena[slot]
    }

    #[inline]
    pub(crate) fn payload_mut(&mut self, slot: Slot) -> &mut P {
        &mut self.arena[slot].payload
    }

    /// The size of an item, as `stats` counts it.
    #[inline(always)]
    pub(crate) fn size(&self, slot: Slot) -> u32 {
        let item = &self.arena[slot];
        if item.is_split() { self.split(slot).size } else { item.used() }
    }

    /// The class, counted from 0, whose queues list an item, and its size.
    #[inline(always)]
    pub(crate) fn listing(&self, slot: Slot) -> (usize, u32) {
        let item = &self.arena[slot];
        if item.is_split() {
            (self.classes.len() - 1, self.split(slot).size)
        } else {
            (self.arena.class_of(slot), item.used())
        }
    }

    #[cold]
    fn split(&self, slot: Slot) -> Split {
        self.splits[&slot]
    }

    pub(crate) fn set_expiry(&mut self, slot: Slot, expires: u32) {
        self.arena[slot].expires = expires;
        let (class, _) = self.listing(slot);
        self.classes[class].mortal |= expires != NEVER;
    }

    /// Makes an item of reserved memory. No other item may have its key.
    #[inline(always)]
    pub(crate) fn link(&mut self, memory: Reservation, payload: P, expires: u32) -> Slot {
        let Reservation { slot, class, size } = memory;
        self.index.insert(payload.hash(), slot);
        let item = &mut self.arena[slot];
        (item.payload, item.time, item.expires) = (payload, self.now, expires);
        let queue = if self.segmented { HOT } else { COLD };
        let class = &mut self.classes[class];
        class.queues[queue].push(&mut self.arena, slot, queue, size);
        class.mortal |= expires != NEVER;
        self.total_items += 1;
        if self.index.is_crowded() {
            self.index.rebuild(self.arena.items(0).map(|(slot, item)| (item.payload.hash(), slot)));
        }
        slot
    }

    /// Deletes an item and frees its memory.
    #[inline(always)]
    pub(crate) fn remove(&mut self, slot: Slot) -> P {
        let (class, size) = self.listing(slot);
        let item = &mut self.arena[slot];
        let (payload, queue) = (std::mem::take(&mut item.payload), item.place());
        self.index.remove(payload.hash(), slot);
        self.classes[class].queues[queue].remove(&mut self.arena, slot, size);
        self.release(Reservation { slot, class, size });
        payload
    }

    /// Sets every counter to 0, as `stats reset` does.
    pub(crate) fn reset_counters(&mut self) {
        (self.total_items, self.mover) = Default::default();
        self.classes.iter_mut().for_each(|class| class.counters = Default::default());
    }

    /// Changes `-m`. Pages above it are freed once they reach the pool.
    pub(crate) fn set_memory(&mut self, memory: Size) {
        self.settings.memory = memory;
        let freed = self.pages.saturating_sub(self.page_limit()).min(self.pooled_pages);
        self.pages -= freed;
        self.pooled_pages -= freed;
    }

    /// Removes every item. The pages stay with their classes.
    pub(crate) fn clear(&mut self) {
        for class in 0..self.classes.len() {
            for queue in HOT..=COLD {
                while self.classes[class].queues[queue].len > 0 {
                    self.discard(self.classes[class].queues[queue].tail, RemovalCause::Flushed);
                }
            }
        }
    }

    #[inline]
    pub(crate) fn note_removal(&mut self, fingerprint: u64, cause: RemovalCause) {
        if let Some(removals) = &mut self.removals {
            removals.push(Removal { fingerprint, cause });
        }
    }

    fn discard(&mut self, slot: Slot, cause: RemovalCause) {
        let payload = self.remove(slot);
        self.note_removal(payload.hash(), cause);
    }

    #[inline(always)]
    fn is_flushed(&self, item: &Chunk<P>) -> bool {
        let Flush { time, cas } = self.flush;
        time != 0
            && time <= self.now
            && (item.time <= time || (1..cas).contains(&item.payload.cas()))
    }

    /// Why background work would free an item. It does so a second later than a read would.
    #[inline(always)]
    pub(crate) fn cause_of_death(&self, item: &Chunk<P>) -> Option<RemovalCause> {
        if self.is_flushed(item) {
            Some(RemovalCause::Flushed)
        } else {
            rules::is_expired(item.expires, self.now - 1).then_some(RemovalCause::Expired)
        }
    }
}

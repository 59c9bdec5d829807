//! The hot, warm and cold queues: what a hit, the maintainer and an eviction do to them.

use super::chunk::{ACTIVE, COLD, FETCHED, HOT, NONE, Slot, WARM};
use super::{Engine, Payload, RemovalCause};
use crate::store::rules::NEVER;

/// The moves after which the maintainer looks again at a class's size and age.
const MOVES_PER_VISIT: u32 = 500;

/// Without segments, an item moves to the head at most once in this many seconds.
const FLAT_BUMP_INTERVAL: u32 = 60;

/// Without a maintainer, each write frees up to this many dead items.
const FLAT_RECLAIMS: u32 = 5;

impl<P: Payload> Engine<P> {
    /// Notes a read. The first only leaves a mark; a later one earns a place in the warm queue.
    #[inline(always)]
    pub(crate) fn note_hit(&mut self, slot: Slot) {
        let item = &mut self.arena[slot];
        if item.has(ACTIVE) {
            return;
        }
        if !self.segmented {
            item.mark(FETCHED);
            self.refresh(slot);
        } else if !item.has(FETCHED) {
            item.mark(FETCHED);
        } else if item.place() == COLD {
            item.time = self.now;
            self.warm_from_cold(slot);
        } else {
            item.time = self.now;
            item.mark(ACTIVE);
        }
    }

    #[inline(never)]
    fn warm_from_cold(&mut self, slot: Slot) {
        let (class, _) = self.listing(slot);
        self.classes[class].counters.moves_to_warm += 1;
        self.requeue(slot, WARM);
    }

    /// Notes a use that is not a read: a refused `add`, or a counter changed in place.
    pub(crate) fn refresh(&mut self, slot: Slot) {
        let item = &mut self.arena[slot];
        if self.segmented {
            item.time = self.now;
        } else if self.now - item.time > FLAT_BUMP_INTERVAL {
            item.time = self.now;
            self.requeue(slot, COLD);
        }
    }

    /// Lets the maintainer work on a class until nothing moves.
    pub(crate) fn settle(&mut self, class: usize) {
        while self.settings.lru_maintainer
            && self.classes[class].items() > 0
            && self.maintain(class)
        {}
    }

    /// The work that is due in a class before a write takes a chunk of it.
    #[inline(always)]
    pub(super) fn prepare_for_write(&mut self, class: usize) {
        if self.settings.lru_maintainer {
            // The real maintainer runs between requests, and only a write can tell when it did.
            self.maintain(class);
        } else {
            (0..FLAT_RECLAIMS).all(|_| self.reclaim_tail(class, COLD));
        }
    }

    /// One visit of the maintainer to a class. Returns whether it may have left work undone.
    #[inline]
    fn maintain(&mut self, class: usize) -> bool {
        let bytes = self.classes[class].bytes();
        let cold_age = f64::from(self.classes[class].age(COLD, &self.arena, self.now));
        let settings = &self.settings;
        let hot = (bytes * u64::from(settings.hot_lru_pct), cold_age * settings.hot_max_factor);
        let warm = (bytes * u64::from(settings.warm_lru_pct), cold_age * settings.warm_max_factor);
        let mut moves = 0;
        while moves < MOVES_PER_VISIT && self.age_tail(class, HOT, hot) {
            moves += 1;
        }
        while moves < 2 * MOVES_PER_VISIT
            && (self.age_tail(class, WARM, warm) || self.reclaim_tail(class, COLD))
        {
            moves += 1;
        }
        moves >= MOVES_PER_VISIT
    }

    /// Frees, promotes or demotes the tail of the hot or warm queue, if it has earned that.
    /// The limits are a hundred times the queue's bytes, and the tail's age.
    #[inline(always)]
    fn age_tail(&mut self, class: usize, queue: usize, (bytes, age): (u64, f64)) -> bool {
        if self.reclaim_tail(class, queue) {
            return true;
        }
        let owner = &mut self.classes[class];
        let slot = owner.queues[queue].tail;
        if slot == NONE {
            return false;
        }
        let item = &mut self.arena[slot];
        let active = item.has(ACTIVE);
        let overdue =
            (owner.queues[queue].bytes * 100 > bytes) | (f64::from(self.now - item.time) > age);
        if !(active | overdue) {
            return false;
        }
        item.unmark(ACTIVE);
        let counters = &mut owner.counters;
        counters.moves_to_cold += u64::from(!active);
        let promotions =
            if queue == HOT { &mut counters.moves_to_warm } else { &mut counters.moves_within_lru };
        *promotions += u64::from(active);
        self.requeue(slot, if active { WARM } else { COLD });
        self.prefetch_behind_tail(class, queue);
        true
    }

    #[inline(always)]
    fn reclaim_tail(&mut self, class: usize, queue: usize) -> bool {
        let slot = self.classes[class].queues[queue].tail;
        if slot == NONE {
            return false;
        }
        let Some(cause) = self.cause_of_death(&self.arena[slot]) else { return false };
        let counters = &mut self.classes[class].counters;
        counters.reclaimed += 1;
        counters.expired_unfetched += u64::from(!self.arena[slot].has(FETCHED));
        self.discard(slot, cause);
        self.prefetch_behind_tail(class, queue);
        true
    }

    /// One attempt to free a chunk of a full class.
    #[inline]
    pub(super) fn make_room(&mut self, class: usize) {
        if self.reclaim_tail(class, COLD) {
            return;
        }
        let slot = self.classes[class].queues[COLD].tail;
        if slot == NONE || !self.settings.evictions {
            // The real maintainer would soon refill an empty cold queue from either of the others.
            let _ = self.age_tail(class, HOT, (0, 0.0)) || self.age_tail(class, WARM, (0, 0.0));
            return;
        }
        let (item, counters) = (&self.arena[slot], &mut self.classes[class].counters);
        counters.evicted += 1;
        counters.evicted_time = self.now - item.time;
        counters.evicted_nonzero += u64::from(item.expires != NEVER);
        counters.evicted_unfetched += u64::from(!item.has(FETCHED));
        self.discard(slot, RemovalCause::Evicted);
        self.prefetch_behind_tail(class, COLD);
    }

    /// Moves an item to the head of a queue of its class.
    #[inline(always)]
    fn requeue(&mut self, slot: Slot, to: usize) {
        let (class, size) = self.listing(slot);
        let from = self.arena[slot].place();
        let queues = &mut self.classes[class].queues;
        queues[from].remove(&mut self.arena, slot, size);
        queues[to].push(&mut self.arena, slot, to, size);
    }

    /// Starts to load what the next removal from a queue will touch.
    #[inline(always)]
    fn prefetch_behind_tail(&self, class: usize, queue: usize) {
        let tail = self.classes[class].queues[queue].tail;
        if tail != NONE {
            self.arena.prefetch(self.arena[tail].newer);
            if queue == COLD {
                self.index.prefetch(self.arena[tail].payload.hash());
            }
        }
    }
}

//! The database's capacity: a fixed number of slots behind one queue.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::sync::design::Database;

/// Service is first come, first served, so a query's finish is known as it arrives.
pub(super) struct Slots {
    /// When each slot is next free. Empty where there is no limit.
    free_at: BinaryHeap<Reverse<u64>>,
    /// When each queued query starts, where the queue's length matters.
    queued: VecDeque<u64>,
    shed_above: Option<u32>,
}

impl Slots {
    pub(super) fn new(db: &Database) -> Self {
        let free_at = (0..db.slots.unwrap_or(0)).map(|_| Reverse(0)).collect();
        Self { free_at, queued: VecDeque::new(), shed_above: db.shed_above_queue }
    }

    /// When a query finishes, or nothing if it is `sheddable` and the queue is full.
    #[inline]
    pub(super) fn admit(&mut self, now: u64, service: u64, sheddable: bool) -> Option<u64> {
        let Some(mut slot) = self.free_at.peek_mut() else { return Some(now + service) };
        let start = slot.0.max(now);
        if let Some(most) = self.shed_above.filter(|_| start > now) {
            while self.queued.front().is_some_and(|&start| start <= now) {
                self.queued.pop_front();
            }
            if sheddable && self.queued.len() >= most as usize {
                return None;
            }
            self.queued.push_back(start);
        }
        slot.0 = start.saturating_add(service);
        Some(slot.0)
    }

    /// A restart drops all queued work.
    pub(super) fn clear(&mut self) {
        self.free_at = self.free_at.iter().map(|_| Reverse(0)).collect();
        self.queued.clear();
    }
}

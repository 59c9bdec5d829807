//! One slab class: its pages, its chunks and its queues.

use std::collections::VecDeque;

use super::chunk::{Arena, BLOCK, COLD, FREE, HOT, NONE, Queue, Slot, WARM};
use super::crawler::CrawlSchedule;
use super::mover::History;
use crate::store::{ClassCounters, PAGE_SIZE};

#[derive(Clone, Debug)]
pub(super) struct Class {
    /// Hot, warm, cold and free.
    pub(super) queues: [Queue; 4],
    /// Free chunks that have never been used, and so have no slot yet.
    pub(super) untouched: u64,
    /// Whether any item here may have a TTL.
    pub(super) mortal: bool,
    pub(super) counters: ClassCounters,
    pub(super) chunk_size: u32,
    pub(super) per_page: u32,
    pub(super) pages: u64,
    /// The slots in the order of first use, which puts the oldest page first.
    blocks: VecDeque<Slot>,
    /// How many slots of the first block went with pages that have been given up.
    skipped: u64,
    /// How many chunks have a slot.
    pub(super) issued: u64,
    pub(super) crawls: [CrawlSchedule; 3],
    pub(super) history: History,
}

impl Class {
    pub(super) fn new(chunk_size: u32) -> Self {
        Self {
            queues: [Queue::EMPTY; 4],
            untouched: 0,
            mortal: false,
            counters: ClassCounters::default(),
            chunk_size,
            per_page: PAGE_SIZE as u32 / chunk_size,
            pages: 0,
            blocks: VecDeque::new(),
            skipped: 0,
            issued: 0,
            crawls: [CrawlSchedule::AT_START; 3],
            history: History::default(),
        }
    }

    /// The chunks in `pages` pages. A sampled cache has all the pages, each with a share of its chunks.
    pub(super) fn capacity(&self, pages: u64, scale: f64) -> u64 {
        (((pages * u64::from(self.per_page)) as f64 * scale).round() as u64).max(pages.min(1))
    }

    pub(super) fn free_chunks(&self) -> u64 {
        self.queues[FREE].len + self.untouched
    }

    pub(super) fn items(&self) -> u64 {
        self.queues[HOT].len + self.queues[WARM].len + self.queues[COLD].len
    }

    #[inline]
    pub(super) fn bytes(&self) -> u64 {
        self.queues[HOT].bytes + self.queues[WARM].bytes + self.queues[COLD].bytes
    }

    /// The seconds for which the tail of a queue has been idle, or 0 if there is none.
    #[inline]
    pub(super) fn age<P>(&self, queue: usize, arena: &Arena<P>, now: u32) -> u32 {
        match self.queues[queue].tail {
            NONE => 0,
            tail => now - arena[tail].time,
        }
    }

    pub(super) fn add_page(&mut self, scale: f64) {
        self.pages += 1;
        self.untouched = self.capacity(self.pages, scale) - self.issued;
    }

    /// The slot of the chunk that was the `nth` to be used.
    #[inline]
    pub(super) fn slot(&self, nth: u64) -> Slot {
        let position = self.skipped + nth;
        self.blocks[(position / u64::from(BLOCK)) as usize] + position as u32 % BLOCK
    }

    /// Takes a free chunk, the most recently freed first. `index` is this class's own.
    #[inline(always)]
    pub(super) fn take_free<P: Default>(
        &mut self,
        index: usize,
        arena: &mut Arena<P>,
    ) -> Option<Slot> {
        let slot = self.queues[FREE].head;
        if slot != NONE {
            self.queues[FREE].remove(arena, slot, 0);
            return Some(slot);
        }
        self.untouched = self.untouched.checked_sub(1)?;
        if (self.skipped + self.issued).is_multiple_of(BLOCK.into()) {
            self.blocks.push_back(arena.take_block(index));
        }
        self.issued += 1;
        Some(self.slot(self.issued - 1))
    }

    /// Forgets the oldest page, whose `emptied` slots are on no list.
    pub(super) fn drop_page<P>(&mut self, emptied: u64, arena: &mut Arena<P>, scale: f64) {
        self.pages -= 1;
        self.issued -= emptied;
        self.untouched = self.capacity(self.pages, scale) - self.issued;
        self.skipped += emptied;
        let whole = (self.skipped / u64::from(BLOCK)) as usize;
        self.blocks.drain(..whole).for_each(|first| arena.return_block(first));
        self.skipped %= u64::from(BLOCK);
    }
}

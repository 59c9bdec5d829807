//! Reading the engine's state without changing it.

use std::cmp::Reverse;

use super::chunk::{ACTIVE, COLD, FREE, HOT, NONE, Slot, WARM};
use super::{Engine, Payload};
use crate::store::{ClassFigures, MemoryFigures, PAGE_SIZE};

impl<P: Payload> Engine<P> {
    pub(crate) fn len(&self) -> usize {
        self.index.len()
    }

    /// Every item from slot `first` on, dead ones included.
    pub(crate) fn slots(&self, first: Slot) -> impl Iterator<Item = Slot> {
        self.arena.items(first).map(|(slot, _)| slot)
    }

    /// The cold items of a class, newest first.
    pub(crate) fn cold_items(&self, class: usize) -> impl Iterator<Item = Slot> {
        self.chain(self.classes[class].queues[COLD].head)
    }

    pub(crate) fn class_count(&self) -> usize {
        self.classes.len()
    }

    /// The pages of a class, and how often it has evicted.
    pub(crate) fn pages_and_evictions(&self, class: usize) -> (u64, u64) {
        (self.classes[class].pages, self.classes[class].counters.evicted)
    }

    /// Every item: those read repeatedly, then once, then never, and the most recent first in each.
    pub(crate) fn hottest_first(&self) -> Vec<Slot> {
        let queues = self.classes.iter().flat_map(|class| &class.queues[..FREE]);
        let mut slots: Vec<Slot> = queues.flat_map(|queue| self.chain(queue.head)).collect();
        slots.sort_by_cached_key(|&slot| {
            let item = &self.arena[slot];
            let (active, warm) = (item.has(ACTIVE), item.place() == WARM);
            let heat = u8::from(active && warm) + u8::from(active || warm);
            Reverse((heat + u8::from(item.was_fetched()), item.time))
        });
        slots
    }

    /// The pieces of a split item.
    pub(super) fn pieces(&self, head: Slot) -> impl Iterator<Item = Slot> {
        self.chain(self.split(head).first_piece)
    }

    fn chain(&self, first: Slot) -> impl Iterator<Item = Slot> {
        let present = |slot: Slot| (slot != NONE).then_some(slot);
        std::iter::successors(present(first), move |&slot| present(self.arena[slot].older))
    }

    /// Every class, used or not.
    pub(crate) fn class_figures(&self) -> Vec<ClassFigures> {
        // A split item is listed in the largest class, but its bytes lie in several.
        let mut held: Vec<u64> = self.classes.iter().map(|class| class.bytes()).collect();
        for (&head, split) in &self.splits {
            held[self.classes.len() - 1] -= u64::from(split.size);
            held[self.arena.class_of(head)] += u64::from(split.head_size);
            for piece in self.pieces(head) {
                held[self.arena.class_of(piece)] += u64::from(self.arena[piece].used());
            }
        }
        let figures = self.classes.iter().zip(held).zip(1..).map(|((class, held), id)| {
            let used_chunks = class.issued - class.queues[FREE].len;
            let page_ends = class.pages * (PAGE_SIZE % u64::from(class.chunk_size));
            let rounding = used_chunks * u64::from(class.chunk_size) - held;
            ClassFigures {
                id,
                chunk_size: class.chunk_size,
                chunks_per_page: class.per_page,
                pages: class.pages,
                used_chunks,
                free_chunks: class.free_chunks(),
                items: class.items(),
                queue_items: [HOT, WARM, COLD].map(|queue| class.queues[queue].len),
                queue_ages: [HOT, WARM, COLD].map(|queue| class.age(queue, &self.arena, self.now)),
                bytes: class.bytes(),
                wasted_bytes: rounding + (page_ends as f64 * self.scale) as u64,
                counters: class.counters,
            }
        });
        figures.collect()
    }

    pub(crate) fn figures(&self) -> MemoryFigures {
        let classes = self.class_figures();
        let sum = |of: fn(&ClassFigures) -> u64| classes.iter().map(of).sum();
        MemoryFigures {
            items: sum(|class| class.items),
            bytes: sum(|class| class.bytes),
            pages: self.pages,
            pooled_pages: self.pooled_pages,
            filled: self.filled,
            wasted_bytes: sum(|class| class.wasted_bytes),
            total_items: self.total_items,
            evictions: sum(|class| class.counters.evicted),
            out_of_memory: sum(|class| class.counters.outofmemory),
            mover: self.mover,
        }
    }
}

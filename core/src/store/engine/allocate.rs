//! Finding chunks for an item: a free one, a new page, or an eviction.

use super::chunk::{FREE, NONE, Slot};
use super::{Engine, Payload, Split};
use crate::store::PAGE_SIZE;
use crate::store::layout::{HEADER, VALUE_END};

/// How often a write tries to free a chunk before it fails.
const ATTEMPTS: u32 = 10;

/// Memory for an item that is not yet listed. It must be linked or released before the clock moves.
#[derive(Debug)]
#[must_use]
pub(crate) struct Reservation {
    pub(super) slot: Slot,
    /// The class, counted from 0, that will list the item.
    pub(crate) class: usize,
    pub(super) size: u32,
}

/// Why an item got no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shortage {
    TooLarge,
    OutOfMemory,
}

impl<P: Payload> Engine<P> {
    /// Takes the memory for an item, evicting if need be.
    #[inline(always)]
    pub(crate) fn reserve(
        &mut self,
        key_len: u8,
        value_len: u64,
        has_flags: bool,
    ) -> Result<Reservation, Shortage> {
        let size = self.layout.item_size(key_len.into(), value_len, has_flags);
        if !self.layout.allows(size) {
            return Err(Shortage::TooLarge);
        }
        let size = size as u32;
        let class = self.layout.index_of(size);
        let slot = if size <= self.layout.largest_chunk() {
            self.take_chunk(class).inspect(|&slot| self.arena[slot].hold_item(size, key_len))
        } else {
            self.reserve_split(size, key_len, value_len as u32 + VALUE_END)
        };
        slot.map(|slot| Reservation { slot, class, size }).ok_or_else(|| {
            self.classes[class].counters.outofmemory += 1;
            Shortage::OutOfMemory
        })
    }

    /// Gives back memory that no item uses.
    #[inline(always)]
    pub(crate) fn release(&mut self, memory: Reservation) {
        if self.arena[memory.slot].is_split() {
            self.free_pieces(memory.slot);
        }
        self.free_chunk(memory.slot);
    }

    #[cold]
    fn reserve_split(&mut self, size: u32, key_len: u8, mut data: u32) -> Option<Slot> {
        let (largest, largest_class) = (self.layout.largest_chunk(), self.classes.len() - 1);
        let head_size = size - data + HEADER;
        let head = self.take_chunk(self.layout.index_of(head_size))?;
        let mut first_piece = NONE;
        while data > 0 {
            let used = (data + HEADER).min(largest);
            let class = self.layout.index_of(used);
            let mut piece = self.take_chunk(class);
            if piece.is_none() && used < largest {
                piece = self.take_chunk(largest_class);
            }
            let Some(piece) = piece else { break };
            self.arena[piece].hold_piece(used, head, first_piece);
            first_piece = piece;
            data -= used - HEADER;
        }
        self.splits.insert(head, Split { size, head_size, first_piece });
        if data > 0 {
            self.free_pieces(head);
            self.free_chunk(head);
            return None;
        }
        self.arena[head].hold_split_item(key_len);
        Some(head)
    }

    #[cold]
    fn free_pieces(&mut self, head: Slot) {
        let mut piece = self.splits.remove(&head).map_or(NONE, |split| split.first_piece);
        while piece != NONE {
            let next = self.arena[piece].older;
            self.free_chunk(piece);
            piece = next;
        }
    }

    #[inline(always)]
    fn free_chunk(&mut self, slot: Slot) {
        self.arena[slot].hold_nothing();
        let class = self.arena.class_of(slot);
        self.classes[class].queues[FREE].push(&mut self.arena, slot, FREE, 0);
    }

    #[inline]
    fn take_chunk(&mut self, class: usize) -> Option<Slot> {
        self.prepare_for_write(class);
        for _ in 0..ATTEMPTS {
            while self.classes[class].free_chunks() == 0 && self.take_page(class) {}
            if self.classes[class].free_chunks() == 0 {
                self.classes[class].counters.direct_reclaims += 1;
                self.make_room(class);
            }
            if let Some(slot) = self.classes[class].take_free(class, &mut self.arena) {
                return Some(slot);
            }
        }
        None
    }

    /// Gives a class a page from the pool or the system. Its first is never refused.
    #[inline]
    fn take_page(&mut self, class: usize) -> bool {
        if self.pooled_pages > 0 {
            self.pooled_pages -= 1;
        } else if self.pages < self.page_limit() || self.classes[class].pages == 0 {
            self.pages += 1;
        } else {
            self.filled = true;
            return false;
        }
        self.add_page(class);
        true
    }

    #[inline]
    pub(super) fn page_limit(&self) -> u64 {
        self.settings.memory.0 / PAGE_SIZE
    }
}

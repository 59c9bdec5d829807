//! The record that stands for one slab chunk, and the queues that link such records.

use std::ops::{Index, IndexMut};

use crate::machine::prefetch;

/// The number of a chunk in the [`Arena`].
pub(crate) type Slot = u32;

/// The end of a list.
pub(super) const NONE: Slot = Slot::MAX;

pub(super) const HOT: usize = 0;
pub(super) const WARM: usize = 1;
pub(super) const COLD: usize = 2;
/// The list of free chunks. Pieces of split items also have this place, but are on no list.
pub(super) const FREE: usize = 3;

const PLACE: u32 = 0b11;
/// Read at least once.
pub(super) const FETCHED: u32 = 1 << 2;
/// Read again since it last moved.
pub(super) const ACTIVE: u32 = 1 << 3;
const PIECE: u32 = FREE as u32 | FETCHED;
const KEY_SHIFT: u32 = 4;
const SIZE_SHIFT: u32 = 12;

/// A chunk. With a 12-byte payload, two fill a cache line.
#[derive(Clone, Debug, Default)]
#[repr(align(32))]
pub(crate) struct Chunk<P> {
    /// The neighbour towards the head, or the item that owns this piece.
    pub(super) newer: Slot,
    /// The neighbour towards the tail, or the next piece.
    pub(super) older: Slot,
    /// When it was stored or last promoted.
    pub(crate) time: u32,
    pub(super) expires: u32,
    /// From the top: the bytes used less one (20 bits), the key's length (8), marks (2), place (2).
    bits: u32,
    pub(crate) payload: P,
}

impl<P> Chunk<P> {
    #[inline]
    pub(super) fn hold_item(&mut self, used: u32, key_len: u8) {
        self.bits = (used - 1) << SIZE_SHIFT | u32::from(key_len) << KEY_SHIFT;
    }

    /// The head of a split item claims a single byte, which no whole item can.
    pub(super) fn hold_split_item(&mut self, key_len: u8) {
        self.hold_item(1, key_len);
    }

    pub(super) fn hold_piece(&mut self, used: u32, owner: Slot, next: Slot) {
        self.bits = (used - 1) << SIZE_SHIFT | PIECE;
        (self.newer, self.older) = (owner, next);
    }

    #[inline]
    pub(super) fn hold_nothing(&mut self) {
        self.bits = FREE as u32;
    }

    #[inline]
    pub(super) fn used(&self) -> u32 {
        (self.bits >> SIZE_SHIFT) + 1
    }

    #[inline]
    pub(super) fn is_split(&self) -> bool {
        self.used() == 1
    }

    #[inline]
    pub(super) fn is_item(&self) -> bool {
        self.place() != FREE
    }

    pub(super) fn is_piece(&self) -> bool {
        self.bits & (PLACE | FETCHED) == PIECE
    }

    #[inline]
    pub(crate) fn key_len(&self) -> u8 {
        (self.bits >> KEY_SHIFT) as u8
    }

    #[inline]
    pub(crate) fn expires(&self) -> u32 {
        self.expires
    }

    /// Its queue: 0 for hot, 1 for warm, 2 for cold.
    #[inline]
    pub(crate) fn place(&self) -> usize {
        (self.bits & PLACE) as usize
    }

    #[inline]
    pub(crate) fn was_fetched(&self) -> bool {
        self.has(FETCHED)
    }

    #[inline]
    pub(super) fn has(&self, mark: u32) -> bool {
        self.bits & mark != 0
    }

    #[inline]
    pub(super) fn mark(&mut self, mark: u32) {
        self.bits |= mark;
    }

    #[inline]
    pub(super) fn unmark(&mut self, mark: u32) {
        self.bits &= !mark;
    }
}

/// The slots that a class takes from the arena at a time.
pub(super) const BLOCK: u32 = 32;
const SEGMENT: usize = 1024;

/// Every chunk ever used. It grows by segments, so that nothing is copied or held twice.
#[derive(Clone, Debug, Default)]
pub(super) struct Arena<P> {
    segments: Vec<Box<[Chunk<P>; SEGMENT]>>,
    block_classes: Vec<u8>,
    spare_blocks: Vec<Slot>,
}

impl<P: Default> Arena<P> {
    /// The first slot of a block that now belongs to `class`.
    pub(super) fn take_block(&mut self, class: usize) -> Slot {
        if let Some(first) = self.spare_blocks.pop() {
            self.block_classes[(first / BLOCK) as usize] = class as u8;
            return first;
        }
        let first = self.block_classes.len() as Slot * BLOCK;
        self.block_classes.push(class as u8);
        if (first as usize).is_multiple_of(SEGMENT) {
            let unused = |_| Chunk { bits: FREE as u32, ..Chunk::default() };
            self.segments.extend((0..SEGMENT).map(unused).collect::<Box<[_]>>().try_into());
        }
        first
    }
}

impl<P> Arena<P> {
    pub(super) fn return_block(&mut self, first: Slot) {
        self.spare_blocks.push(first);
    }

    /// The class whose page holds `slot`.
    #[inline]
    pub(super) fn class_of(&self, slot: Slot) -> usize {
        self.block_classes[(slot / BLOCK) as usize].into()
    }

    /// Every item from slot `first` on.
    pub(super) fn items(&self, first: Slot) -> impl Iterator<Item = (Slot, &Chunk<P>)> {
        let slots = first..self.block_classes.len() as Slot * BLOCK;
        slots.map(|slot| (slot, &self[slot])).filter(|(_, chunk)| chunk.is_item())
    }

    /// Starts to load a chunk. [`NONE`] is harmless.
    #[inline]
    pub(super) fn prefetch(&self, slot: Slot) {
        if let Some(segment) = self.segments.get(slot as usize / SEGMENT) {
            prefetch(&segment[slot as usize % SEGMENT]);
        }
    }
}

impl<P> Index<Slot> for Arena<P> {
    type Output = Chunk<P>;

    #[inline]
    fn index(&self, slot: Slot) -> &Chunk<P> {
        &self.segments[slot as usize / SEGMENT][slot as usize % SEGMENT]
    }
}

impl<P> IndexMut<Slot> for Arena<P> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Chunk<P> {
        &mut self.segments[slot as usize / SEGMENT][slot as usize % SEGMENT]
    }
}

/// A doubly linked list of chunks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Queue {
    pub(super) head: Slot,
    pub(super) tail: Slot,
    pub(super) len: u64,
    pub(super) bytes: u64,
}

impl Queue {
    pub(super) const EMPTY: Self = Self { head: NONE, tail: NONE, len: 0, bytes: 0 };

    #[inline(always)]
    pub(super) fn push<P>(&mut self, arena: &mut Arena<P>, slot: Slot, place: usize, size: u32) {
        let chunk = &mut arena[slot];
        chunk.bits = chunk.bits & !PLACE | place as u32;
        (chunk.newer, chunk.older) = (NONE, self.head);
        match self.head {
            NONE => self.tail = slot,
            head => arena[head].newer = slot,
        }
        self.head = slot;
        self.len += 1;
        self.bytes += u64::from(size);
    }

    #[inline(always)]
    pub(super) fn remove<P>(&mut self, arena: &mut Arena<P>, slot: Slot, size: u32) {
        let Chunk { newer, older, .. } = arena[slot];
        match newer {
            NONE => self.head = older,
            _ => arena[newer].older = older,
        }
        match older {
            NONE => self.tail = newer,
            _ => arena[older].newer = newer,
        }
        self.len -= 1;
        self.bytes -= u64::from(size);
    }
}

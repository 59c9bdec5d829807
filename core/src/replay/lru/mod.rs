//! An exact LRU without a linked list.
//!
//! Each use of an item appends it to a log and clears the bit of its old position, so the least
//! recent item is the first set bit. When the log is mostly gaps, the live entries close up.

mod index;
mod stack;

use index::{Index, Place};
pub(super) use stack::Stack;

use super::Capacity;
use crate::machine::{self, prefetch};
use crate::store::rules::{self, BOOT_TIME, Entry, Mode, NEVER, Write};
use crate::store::{ShadowItem, WriteOutcome};

/// Positions start here, so that 0 is always before the tail.
const FIRST: u32 = 1;

/// The log has room for at least this many more uses after it closes up.
const MIN_SLACK: u64 = 4096;

/// A value for each position of the log. It takes no memory until one is other than 0.
#[derive(Clone, Debug, Default)]
struct Column(Vec<u32>);

impl Column {
    #[inline(always)]
    fn get(&self, position: u32) -> u32 {
        self.0.get(position as usize).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn set(&mut self, position: u32, value: u32, end: u32) {
        match self.0.get_mut(position as usize) {
            Some(held) => *held = value,
            None if value == 0 => {}
            None => self.start(position, value, end),
        }
    }

    #[cold]
    fn start(&mut self, position: u32, value: u32, end: u32) {
        self.0 = vec![0; end as usize];
        self.0[position as usize] = value;
    }

    /// Keeps the values whose bits are set in `live`, and makes room up to `end`.
    fn close_up(&mut self, live: &[u64], end: u32) {
        if !self.0.is_empty() {
            (FIRST as usize..).zip(set_bits(live)).for_each(|(to, from)| self.0[to] = self.0[from]);
            self.0.reserve_exact((end as usize).saturating_sub(self.0.len()));
            self.0.resize(end as usize, 0);
        }
    }
}

fn set_bits(words: &[u64]) -> impl Iterator<Item = usize> {
    let in_word = |(index, &word)| machine::set_bits(word).map(move |bit| index * 64 + bit);
    words.iter().enumerate().flat_map(in_word)
}

/// A cache in which an item costs its value's size, or 1. Expired items stay until found or evicted.
#[derive(Clone, Debug)]
pub(super) struct Lru {
    index: Index,
    live: Vec<u64>,
    sizes: Column,
    deadlines: Column,
    stamps: Column,
    /// No live position is before `tail`; the next use goes to `head`; the log stops at `end`.
    tail: u32,
    head: u32,
    end: u32,
    len: u64,
    bytes: u64,
    most_items: u64,
    most_bytes: u64,
    evictions: u64,
    now: u32,
}

impl Lru {
    pub(super) fn new(capacity: Capacity) -> Self {
        Self {
            index: Index::new(),
            live: vec![0],
            sizes: Column::default(),
            deadlines: Column::default(),
            stamps: Column::default(),
            tail: FIRST,
            head: FIRST,
            end: FIRST,
            len: 0,
            bytes: 0,
            most_items: capacity.items().unwrap_or(u64::MAX),
            most_bytes: capacity.bytes().unwrap_or(u64::MAX),
            evictions: 0,
            now: BOOT_TIME,
        }
    }

    pub(super) fn advance_to(&mut self, second: u32) {
        self.now = self.now.max(second.saturating_add(BOOT_TIME));
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, id: u64) {
        self.index.prefetch(id);
    }

    #[inline(always)]
    pub(super) fn prefetch_item(&self, id: u64) {
        let position = self.index.likely(id, self.tail) as usize;
        self.sizes.0.get(position).map(prefetch);
        self.deadlines.0.get(position).map(prefetch);
        self.live.get(position / 64).map(prefetch);
    }

    #[inline(always)]
    pub(super) fn get(&mut self, id: u64) -> Option<ShadowItem> {
        let position = self.refresh(id)?;
        Some(self.describe(id, position))
    }

    pub(super) fn peek(&self, id: u64) -> Option<ShadowItem> {
        let (_, position) = self.index.find(id, self.tail)?;
        (!self.is_expired(position)).then(|| self.describe(id, position))
    }

    pub(super) fn touch(&mut self, id: u64, ttl: u32) -> Option<ShadowItem> {
        let position = self.refresh(id)?;
        self.deadlines.set(position, self.deadline(ttl), self.end);
        Some(self.describe(id, position))
    }

    pub(super) fn count(&mut self, id: u64, stamp: u32) -> Option<ShadowItem> {
        let position = self.refresh(id)?;
        self.stamps.set(position, stamp, self.end);
        Some(self.describe(id, position))
    }

    pub(super) fn delete(&mut self, id: u64) -> bool {
        self.lookup(id).map(|(place, position)| self.remove(place, position)).is_some()
    }

    pub(super) fn write(&mut self, mode: Mode, item: ShadowItem) -> WriteOutcome {
        let id = item.fingerprint;
        let old = self.lookup(id);
        let entry = old.map(|(_, position)| Entry::new(0, self.deadlines.get(position)));
        let Ok(entry) = rules::write(entry, Write::new(mode, self.deadline(item.ttl)), 0) else {
            self.refresh_aside(id);
            return WriteOutcome::NotStored;
        };
        let kept = old.filter(|_| matches!(mode, Mode::Append | Mode::Prepend));
        let size = item.value_size.saturating_add(kept.map_or(0, |(_, at)| self.sizes.get(at)));
        let fits = u64::from(size) <= self.most_bytes;
        if let Some((place, position)) = old.filter(|_| fits || mode.failure_deletes()) {
            self.remove(place, position);
        }
        if !fits {
            return WriteOutcome::TooLarge;
        }
        self.insert(id, size, entry.expires, item.stamp);
        WriteOutcome::Stored
    }

    /// A `set` of an item that a read has just missed, which needs no second search.
    #[inline(always)]
    pub(super) fn fill(&mut self, item: ShadowItem) -> WriteOutcome {
        if u64::from(item.value_size) > self.most_bytes {
            return WriteOutcome::TooLarge;
        }
        self.insert(item.fingerprint, item.value_size, self.deadline(item.ttl), item.stamp);
        WriteOutcome::Stored
    }

    pub(super) fn flush(&mut self) {
        self.live.fill(0);
        (self.tail, self.len, self.bytes) = (self.head, 0, 0);
    }

    pub(super) fn hottest_first(&self) -> impl Iterator<Item = ShadowItem> {
        let live = self.oldest_first().into_iter().rev().filter(|&(_, at)| !self.is_expired(at));
        live.map(|(id, position)| self.describe(id, position))
    }

    /// A copy that holds as many of the most recent items as fit in `capacity`.
    pub(super) fn resized(&self, capacity: Capacity) -> Self {
        let mut copy = Self { now: self.now, ..Self::new(capacity) };
        for (id, at) in self.oldest_first() {
            copy.insert(id, self.sizes.get(at), self.deadlines.get(at), self.stamps.get(at));
        }
        copy
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn evictions(&self) -> u64 {
        self.evictions
    }

    pub(super) fn has_filled(&self) -> bool {
        self.evictions > 0
    }

    fn oldest_first(&self) -> Vec<(u64, u32)> {
        let mut entries: Vec<_> = self.index.entries(self.tail).collect();
        entries.sort_unstable_by_key(|&(_, position)| position);
        entries
    }

    /// A live item. An expired one is removed.
    #[inline(always)]
    fn lookup(&mut self, id: u64) -> Option<(Place, u32)> {
        if self.head == self.end {
            self.close_up();
        }
        let (place, position) = self.index.find(id, self.tail)?;
        if self.is_expired(position) {
            self.remove(place, position);
            return None;
        }
        Some((place, position))
    }

    /// Makes a live item the most recent, and returns its new position.
    #[inline(always)]
    fn refresh(&mut self, id: u64) -> Option<u32> {
        let (place, old) = self.lookup(id)?;
        self.flip(old);
        let new = self.append(self.sizes.get(old), self.deadlines.get(old), self.stamps.get(old));
        self.index.set(place, new);
        Some(new)
    }

    #[inline(never)]
    fn refresh_aside(&mut self, id: u64) {
        self.refresh(id);
    }

    #[inline(always)]
    fn insert(&mut self, id: u64, size: u32, deadline: u32, stamp: u32) {
        if self.head == self.end {
            self.close_up();
        }
        self.len += 1;
        self.bytes += u64::from(size);
        while self.bytes > self.most_bytes || self.len > self.most_items {
            self.evict();
        }
        if self.len > self.index.room {
            self.index.grow(self.tail);
        }
        let position = self.append(size, deadline, stamp);
        self.index.insert(id, position, self.tail);
    }

    #[inline(always)]
    fn append(&mut self, size: u32, deadline: u32, stamp: u32) -> u32 {
        let position = self.head;
        self.head += 1;
        self.flip(position);
        self.sizes.set(position, size, self.end);
        self.deadlines.set(position, deadline, self.end);
        self.stamps.set(position, stamp, self.end);
        position
    }

    #[inline(always)]
    fn evict(&mut self) {
        let mut word = self.tail as usize / 64;
        while self.live[word] == 0 {
            word += 1;
        }
        let oldest = word as u32 * 64 + self.live[word].trailing_zeros();
        self.forget(oldest);
        self.sizes.0.get(oldest as usize + 128).map(prefetch);
        self.tail = oldest + 1;
        self.evictions += 1;
    }

    fn remove(&mut self, place: Place, position: u32) {
        self.index.set(place, 0);
        self.forget(position);
    }

    #[inline(always)]
    fn forget(&mut self, position: u32) {
        self.flip(position);
        self.len -= 1;
        self.bytes -= u64::from(self.sizes.get(position));
    }

    #[inline(always)]
    fn flip(&mut self, position: u32) {
        self.live[position as usize / 64] ^= 1 << (position % 64);
    }

    /// Renumbers the live positions from [`FIRST`], in order.
    #[cold]
    fn close_up(&mut self) {
        let counted = self.live.iter().scan(FIRST, |before, &word| {
            Some((word, std::mem::replace(before, *before + word.count_ones())))
        });
        let ranks: Vec<(u64, u32)> = counted.collect();
        self.index.sweep(|position| {
            let (word, before) = ranks.get(position as usize / 64).copied().unwrap_or_default();
            let bit = 1 << (position % 64);
            let rank = before + (word & (bit - 1)).count_ones();
            std::hint::select_unpredictable(word & bit != 0, rank, 0)
        });

        // A sweep visits the whole index, so the log must last long enough to pay for it.
        // With deadlines each position costs twice the memory.
        let usual = (2 * self.len).max(self.index.room);
        let slack = (usual >> u32::from(!self.deadlines.0.is_empty())).max(MIN_SLACK);
        self.end = u32::try_from(self.len + slack).unwrap_or(u32::MAX);
        for column in [&mut self.sizes, &mut self.deadlines, &mut self.stamps] {
            column.close_up(&self.live, self.end);
        }
        (self.tail, self.head) = (FIRST, FIRST + self.len as u32);
        self.live.clear();
        self.live.resize(self.head as usize / 64, u64::MAX);
        self.live.push((1 << (self.head % 64)) - 1);
        self.live.resize(self.end as usize / 64 + 1, 0);
        self.flip(0);
    }

    #[inline(always)]
    fn is_expired(&self, position: u32) -> bool {
        rules::is_expired(self.deadlines.get(position), self.now)
    }

    #[inline(always)]
    fn deadline(&self, ttl: u32) -> u32 {
        if ttl == 0 { NEVER } else { self.now.saturating_add(ttl) }
    }

    #[inline(always)]
    fn describe(&self, id: u64, position: u32) -> ShadowItem {
        ShadowItem {
            fingerprint: id,
            key_len: 0,
            value_size: self.sizes.get(position),
            ttl: self.deadlines.get(position).saturating_sub(self.now),
            stamp: self.stamps.get(position),
        }
    }
}

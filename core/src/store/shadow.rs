//! A memcached without keys or values, for replaying traces.

use super::engine::{Chunk, Engine, Payload, Reservation, Shortage, Slot};
use super::rules::{self, BOOT_TIME, Entry, MAX_KEY_LEN, Mode, NEVER, Write};
use super::{ClassFigures, MemoryFigures, Removal, RemovalCause, SlabLayout, StoreSettings};
use crate::Result;
use crate::units::Size;

/// Packed, so that the whole chunk record takes 32 bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
struct Shadow {
    fingerprint: u64,
    stamp: u32,
}

impl Payload for Shadow {
    #[inline]
    fn hash(&self) -> u64 {
        self.fingerprint
    }
}

/// An item as it is written, and as a hit returns it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShadowItem {
    /// What stands for the key. Two keys with one fingerprint are one key.
    pub fingerprint: u64,
    /// The bytes in the key. A write with more than 250 is too large.
    pub key_len: u32,
    /// The bytes in the value. Add 4 for client flags other than 0.
    pub value_size: u32,
    /// The seconds left to live, or 0 for ever. It is never read as a date.
    pub ttl: u32,
    /// Any number that the writer wants back on a hit, such as the version written.
    pub stamp: u32,
}

/// What became of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WriteOutcome {
    /// The item is in the cache.
    Stored,
    /// The key's presence did not suit the kind of write.
    NotStored,
    /// The key or the item is over its limit. A `set` has deleted the old value.
    TooLarge,
    /// The class is full and could not evict. A `set` has deleted the old value.
    OutOfMemory,
}

/// One server's slabs, queues, crawler and page mover, at under 47 bytes for each item held.
///
/// ```
/// use memtwin_core::store::{ShadowCache, ShadowItem, StoreSettings};
///
/// let mut cache = ShadowCache::new(&StoreSettings::default())?;
/// cache.set(ShadowItem { fingerprint: 7, key_len: 20, value_size: 300, ttl: 60, stamp: 1 });
/// assert_eq!(cache.get(7).map(|item| item.stamp), Some(1));
/// cache.advance_to(60);
/// assert_eq!(cache.get(7), None);
/// # Ok::<(), memtwin_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ShadowCache {
    engine: Engine<Shadow>,
    started: u32,
}

impl ShadowCache {
    /// An empty server, started at second 0. It takes memory only as it fills.
    pub fn new(settings: &StoreSettings) -> Result<Self> {
        Self::sampled(settings, 1.0)
    }

    /// An empty server that will be sent only the share `scale` of all keys.
    ///
    /// `settings` are those of the real server. This one has as many pages, each with that share of
    /// its chunks, so both memory and the mover's pace shrink to match. In its figures, pages are
    /// the real server's, while items, chunks, bytes and counters are the sample's.
    pub fn sampled(settings: &StoreSettings, scale: f64) -> Result<Self> {
        Ok(Self { engine: Engine::new(settings, scale)?, started: 0 })
    }

    /// Has a new server start at `second` of the caller's clock, as after a restart.
    #[must_use]
    pub fn started_at(self, second: u32) -> Self {
        Self { started: second, ..self }
    }

    /// Moves the clock to `second`, running the maintainer, crawler and automove on the way.
    /// It is cheap to call before every request, and never goes back.
    #[inline]
    pub fn advance_to(&mut self, second: u32) {
        let time = second.saturating_sub(self.started).saturating_add(BOOT_TIME);
        if time > self.engine.now() {
            self.engine.advance_to(time);
        }
    }

    /// Starts to load a key's place in the index.
    #[inline]
    pub fn prefetch(&self, fingerprint: u64) {
        self.engine.prefetch(fingerprint);
    }

    /// Starts to load the item itself. Call it a while after [`Self::prefetch`].
    #[inline]
    pub fn prefetch_item(&self, fingerprint: u64) {
        self.engine.prefetch_item(fingerprint);
    }

    /// Reads an item.
    #[inline(always)]
    pub fn get(&mut self, fingerprint: u64) -> Option<ShadowItem> {
        let slot = self.lookup(fingerprint)?;
        self.engine.note_hit(slot);
        Some(self.describe(slot))
    }

    /// Looks at an item and changes nothing.
    pub fn peek(&self, fingerprint: u64) -> Option<ShadowItem> {
        let slot = self.engine.find(fingerprint, has(fingerprint))?;
        self.is_live(slot).then(|| self.describe(slot))
    }

    /// Reads an item and gives it a new TTL, as `touch` and `gat` do.
    pub fn touch(&mut self, fingerprint: u64, ttl: u32) -> Option<ShadowItem> {
        let slot = self.lookup(fingerprint)?;
        self.engine.note_hit(slot);
        self.engine.set_expiry(slot, self.deadline(ttl));
        Some(self.describe(slot))
    }

    /// Changes an item in place and gives it a new stamp, as `incr` and `decr` do.
    pub fn count(&mut self, fingerprint: u64, stamp: u32) -> Option<ShadowItem> {
        let slot = self.lookup(fingerprint)?;
        self.engine.payload_mut(slot).stamp = stamp;
        self.engine.refresh(slot);
        Some(self.describe(slot))
    }

    /// Deletes an item, and says whether there was one.
    #[inline]
    pub fn delete(&mut self, fingerprint: u64) -> bool {
        self.lookup(fingerprint).map(|slot| self.engine.remove(slot)).is_some()
    }

    /// Stores an item.
    pub fn set(&mut self, item: ShadowItem) -> WriteOutcome {
        self.write_inline(Mode::Set, item)
    }

    /// Any kind of write. `Append` and `Prepend` add `value_size` bytes and keep the old TTL.
    /// `Cas` is taken to match if the key is present.
    pub fn write(&mut self, mode: Mode, item: ShadowItem) -> WriteOutcome {
        match mode {
            Mode::Set => self.set(item),
            Mode::Cas => self.write_inline(Mode::Replace, item),
            _ => self.write_inline(mode, item),
        }
    }

    /// Removes every item. The pages stay with their classes, as after `flush_all`.
    pub fn flush(&mut self) {
        self.engine.clear();
    }

    /// From now on, keeps a list of the items that leave other than by a delete or an overwrite.
    pub fn record_removals(&mut self) {
        self.engine.removals.get_or_insert_default();
    }

    /// Hands over that list, oldest first. An expired item is listed when it is found.
    #[inline]
    pub fn drain_removals(&mut self) -> impl Iterator<Item = Removal> {
        self.engine.removals.as_mut().map(|removals| removals.drain(..)).into_iter().flatten()
    }

    /// The live items: those read repeatedly, then once, then never, and the latest first in each.
    pub fn hottest_first(&self) -> impl Iterator<Item = ShadowItem> {
        let live = self.engine.hottest_first().into_iter().filter(|&slot| self.is_live(slot));
        live.map(|slot| self.describe(slot))
    }

    /// The items held, expired ones included until they are found.
    pub fn len(&self) -> usize {
        self.engine.len()
    }

    /// Whether it holds no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The slab classes that have a page.
    pub fn classes(&self) -> Vec<ClassFigures> {
        self.engine.class_figures().into_iter().filter(|class| class.pages > 0).collect()
    }

    /// The totals over all classes.
    pub fn figures(&self) -> MemoryFigures {
        self.engine.figures()
    }

    /// Whether a class has ever been refused a page.
    pub fn has_filled(&self) -> bool {
        self.engine.filled
    }

    /// A copy with another `-m`. If this one has taken no more pages than that, the copy is just
    /// as it would be had it started so.
    #[must_use]
    pub fn with_memory(&self, memory: Size) -> Self {
        let mut copy = self.clone();
        copy.engine.settings.memory = memory;
        copy
    }

    /// Its slab classes and item sizes.
    pub fn layout(&self) -> &SlabLayout {
        &self.engine.layout
    }

    #[inline(always)]
    fn write_inline(&mut self, mode: Mode, item: ShadowItem) -> WriteOutcome {
        let ShadowItem { fingerprint, stamp, .. } = item;
        let mut memory = match self.reserve(item.key_len, item.value_size.into()) {
            Ok(memory) => memory,
            Err(shortage) => return self.fail(mode, fingerprint, shortage),
        };
        let mut old = self.lookup(fingerprint);
        let entry = old.map(|slot| Entry::new(0, self.engine.item(slot).expires()));
        let Ok(entry) = rules::write(entry, Write::new(mode, self.deadline(item.ttl)), 0) else {
            old.inspect(|&slot| self.engine.refresh(slot));
            self.engine.release(memory);
            return WriteOutcome::NotStored;
        };
        if let (Mode::Append | Mode::Prepend, Some(slot)) = (mode, old) {
            let size = u64::from(self.describe(slot).value_size) + u64::from(item.value_size);
            let joined = self.reserve(item.key_len, size);
            self.engine.release(memory);
            let Ok(joined) = joined else { return WriteOutcome::NotStored };
            (memory, old) = (joined, self.lookup(fingerprint));
        }
        if let Some(slot) = old {
            self.engine.remove(slot);
        }
        self.engine.link(memory, Shadow { fingerprint, stamp }, entry.expires);
        WriteOutcome::Stored
    }

    #[inline(always)]
    fn reserve(&mut self, key_len: u32, value_size: u64) -> Result<Reservation, Shortage> {
        if key_len > MAX_KEY_LEN as u32 {
            return Err(Shortage::TooLarge);
        }
        self.engine.reserve(key_len as u8, value_size, false)
    }

    #[cold]
    fn fail(&mut self, mode: Mode, fingerprint: u64, shortage: Shortage) -> WriteOutcome {
        let (cause, outcome) = match shortage {
            Shortage::TooLarge => (RemovalCause::TooLarge, WriteOutcome::TooLarge),
            Shortage::OutOfMemory => (RemovalCause::Evicted, WriteOutcome::OutOfMemory),
        };
        if mode.failure_deletes() {
            self.delete(fingerprint);
            self.engine.note_removal(fingerprint, cause);
        }
        outcome
    }

    #[inline(always)]
    fn lookup(&mut self, fingerprint: u64) -> Option<Slot> {
        self.engine.lookup(fingerprint, has(fingerprint)).ok()
    }

    fn is_live(&self, slot: Slot) -> bool {
        !rules::is_expired(self.engine.item(slot).expires(), self.engine.now())
    }

    #[inline]
    fn deadline(&self, ttl: u32) -> u32 {
        if ttl == 0 { NEVER } else { self.engine.now().saturating_add(ttl) }
    }

    #[inline(always)]
    fn describe(&self, slot: Slot) -> ShadowItem {
        let item = self.engine.item(slot);
        let Shadow { fingerprint, stamp } = item.payload;
        let without_value = self.engine.layout.item_size(item.key_len().into(), 0, false);
        ShadowItem {
            fingerprint,
            key_len: item.key_len().into(),
            value_size: self.engine.size(slot) - without_value as u32,
            ttl: item.expires().saturating_sub(self.engine.now()),
            stamp,
        }
    }
}

#[inline(always)]
fn has(fingerprint: u64) -> impl Fn(&Chunk<Shadow>) -> bool {
    move |item| item.payload.hash() == fingerprint
}

const _: () = assert!(size_of::<Chunk<Shadow>>() == 32);

//! The steps that every protocol shares, each with its effect on the statistics.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::Store;
use super::counters::ClassHits;
use crate::protocol::Data;
use crate::protocol::words::unsigned;
use crate::store::RemovalCause;
use crate::store::engine::{Chunk, Flush, Payload, Reservation, Shortage, Slot};
use crate::store::rules::{self, Direction, Entry, Mode, Refusal, Write};

/// What an item of the store carries.
#[derive(Debug, Default)]
pub(crate) struct Stored {
    hash: u64,
    pub(crate) cas: u64,
    /// The key and then the value, shared with any connection that is still sending them.
    pub(crate) bytes: Option<Arc<[u8]>>,
    pub(crate) flags: u32,
    stale: bool,
    leased: bool,
    /// Whether it was stored under a base64 key, and so is named that way in replies.
    pub(crate) base64: bool,
}

impl Payload for Stored {
    #[inline]
    fn hash(&self) -> u64 {
        self.hash
    }

    #[inline]
    fn cas(&self) -> u64 {
        self.cas
    }
}

pub(crate) type Item = Chunk<Stored>;

impl Item {
    #[inline]
    pub(crate) fn key(&self) -> &[u8] {
        &self.payload.bytes.as_deref().unwrap_or_default()[..self.key_len().into()]
    }

    #[inline]
    pub(crate) fn value(&self) -> &[u8] {
        &self.payload.bytes.as_deref().unwrap_or_default()[self.key_len().into()..]
    }

    #[inline]
    pub(crate) fn entry(&self) -> Entry {
        let Stored { cas, stale, leased, .. } = self.payload;
        Entry { cas, expires: self.expires(), stale, leased }
    }
}

/// A write, in any protocol.
#[derive(Clone, Copy)]
pub(crate) struct Update<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) data: Data<'a>,
    pub(crate) flags: u32,
    pub(crate) write: Write,
    pub(crate) base64: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriteError {
    Refused(Refusal),
    Short(Shortage),
    BadChunk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CountError {
    Refused(Refusal),
    NotNumeric,
    OutOfMemory,
}

/// A counter after a change.
pub(crate) struct Counted {
    pub(crate) slot: Slot,
    pub(crate) value: u64,
    pub(crate) in_place: bool,
}

#[inline]
fn hash(key: &[u8]) -> u64 {
    FixedState::default().hash_one(key)
}

#[inline]
fn joined(parts: &[&[u8]]) -> Arc<[u8]> {
    let length = parts.iter().map(|part| part.len()).sum();
    let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, length).collect();
    let mut rest = Arc::make_mut(&mut bytes);
    for part in parts {
        let place;
        (place, rest) = rest.split_at_mut(part.len());
        place.copy_from_slice(part);
    }
    bytes
}

impl Store {
    /// A live item. Finding it is not a use of it.
    #[inline]
    pub(crate) fn find(&mut self, key: &[u8]) -> Option<Slot> {
        let hash = hash(key);
        let found = self.engine.lookup(hash, |item| item.payload.hash == hash && item.key() == key);
        match found {
            Err(Some(RemovalCause::Flushed)) => self.counters.get_flushed += 1,
            Err(Some(_)) => self.counters.get_expired += 1,
            _ => {}
        }
        found.ok()
    }

    /// Reads an item, and with `touch` gives it that deadline.
    #[inline]
    pub(crate) fn read(&mut self, key: &[u8], touch: Option<u32>) -> Option<&Item> {
        let slot = self.find(key);
        self.count_read(slot, touch.is_some());
        self.counters.note_prefix(key, |counts| {
            counts.gets += 1;
            counts.hits += u64::from(slot.is_some());
        });
        let slot = slot?;
        self.engine.note_hit(slot);
        touch.inspect(|&expires| self.engine.set_expiry(slot, expires));
        Some(self.engine.item(slot))
    }

    #[inline]
    pub(crate) fn count_read(&mut self, slot: Option<Slot>, touches: bool) {
        match (slot, touches) {
            (Some(slot), false) => {
                let queue = self.engine.item(slot).place();
                self.hits(slot).get_hits[queue] += 1;
            }
            (Some(slot), true) => self.hits(slot).touch_hits += 1,
            (None, false) => self.counters.get_misses += 1,
            (None, true) => self.counters.touch_misses += 1,
        }
    }

    #[inline]
    fn hits(&mut self, slot: Slot) -> &mut ClassHits {
        &mut self.counters.classes[self.engine.listing(slot).0]
    }

    /// Carries out a write, and gives the new item's CAS token.
    #[inline]
    pub(crate) fn update(&mut self, mut update: Update<'_>) -> Result<u64, WriteError> {
        let Update { key, data, flags, write, .. } = update;
        self.counters.note_prefix(key, |counts| counts.sets += 1);
        let memory = self.reserve(key, data.declared_len(), flags).map_err(|shortage| {
            if write.mode.failure_deletes() {
                self.drop_key(key);
            }
            WriteError::Short(shortage)
        })?;
        self.counters.classes[memory.class].cmd_set += 1;
        let Data::Bytes(value) = data else {
            self.engine.release(memory);
            return Err(WriteError::BadChunk);
        };
        if !self.engine.settings.cas {
            update.write.cas = 0;
        }
        let class = memory.class;
        let outcome = self.commit(memory, update, value).map_err(WriteError::Refused);
        if self.tuning.last_donor.is_some() {
            self.move_page_after_eviction(class);
        }
        outcome
    }

    #[inline]
    fn commit(
        &mut self,
        memory: Reservation,
        update: Update,
        value: &[u8],
    ) -> Result<u64, Refusal> {
        let Update { key, flags, write, base64, .. } = update;
        let old = self.find(key);
        let outcome = rules::write(old.map(|slot| self.engine.item(slot).entry()), write, 0);
        match (write.mode, old) {
            (Mode::Cas, Some(slot)) if outcome.is_ok() => self.hits(slot).cas_hits += 1,
            (Mode::Cas, Some(slot)) => self.hits(slot).cas_badval += 1,
            (Mode::Cas, None) => self.counters.cas_misses += 1,
            (Mode::Add, Some(slot)) => self.engine.refresh(slot),
            _ => {}
        }
        let slot = match (outcome, write.mode, old) {
            (Err(refusal), ..) => {
                self.engine.release(memory);
                return Err(refusal);
            }
            (Ok(entry), Mode::Append | Mode::Prepend, Some(old)) => {
                let item = self.engine.item(old);
                let bytes = match write.mode {
                    Mode::Append => joined(&[key, item.value(), value]),
                    _ => joined(&[key, value, item.value()]),
                };
                let slot = self.rewrite(key, bytes, item.payload.flags, entry);
                self.engine.release(memory);
                slot.ok_or(Refusal::NotStored)?
            }
            (Ok(entry), ..) => {
                let stored = Stored { flags, base64, ..Stored::default() };
                self.link(memory, old, key, joined(&[key, value]), stored, entry)
            }
        };
        Ok(self.engine.item(slot).payload.cas)
    }

    /// Stores a value that the server itself has made, in place of any other.
    pub(crate) fn create(&mut self, key: &[u8], value: &[u8], expires: u32) -> Option<Slot> {
        self.rewrite(key, joined(&[key, value]), 0, Entry::new(0, expires))
    }

    fn rewrite(&mut self, key: &[u8], bytes: Arc<[u8]>, flags: u32, entry: Entry) -> Option<Slot> {
        let memory = self.reserve(key, (bytes.len() - key.len()) as u64, flags).ok()?;
        // Making room may have evicted the old item.
        let old = self.find(key);
        Some(self.link(memory, old, key, bytes, Stored { flags, ..Stored::default() }, entry))
    }

    #[inline]
    fn reserve(&mut self, key: &[u8], value_len: u64, flags: u32) -> Result<Reservation, Shortage> {
        self.engine.reserve(key.len() as u8, value_len, flags != 0)
    }

    #[inline]
    fn link(
        &mut self,
        memory: Reservation,
        old: Option<Slot>,
        key: &[u8],
        bytes: Arc<[u8]>,
        stored: Stored,
        Entry { expires, stale, leased, .. }: Entry,
    ) -> Slot {
        old.map(|slot| self.engine.remove(slot));
        let (hash, cas, bytes) = (hash(key), self.next_cas(), Some(bytes));
        self.engine.link(memory, Stored { hash, cas, bytes, stale, leased, ..stored }, expires)
    }

    #[cold]
    fn move_page_after_eviction(&mut self, class: usize) {
        let classes = self.engine.class_count();
        let evictions = self.engine.pages_and_evictions(class).1;
        let seen = std::mem::replace(&mut self.counters.classes[class].evictions_seen, evictions);
        let after = self.tuning.last_donor.unwrap_or(0) + 1;
        let can_spare =
            |&donor: &usize| donor != class && self.engine.pages_and_evictions(donor).0 > 1;
        if evictions > seen
            && let Some(donor) = (after..after + classes).map(|at| at % classes).find(can_spare)
        {
            self.tuning.last_donor = Some(donor);
            self.engine.move_page(donor, Some(class));
        }
    }

    /// Counts a write that got no memory. The binary protocol counts none.
    pub(crate) fn count_shortage(&mut self, shortage: Shortage) {
        match shortage {
            Shortage::TooLarge => self.counters.store_too_large += 1,
            Shortage::OutOfMemory => self.counters.store_no_memory += 1,
        }
    }

    /// Deletes an item without counting it.
    pub(crate) fn drop_key(&mut self, key: &[u8]) {
        self.find(key).map(|slot| self.engine.remove(slot));
    }

    /// The item that a delete may remove or invalidate.
    pub(crate) fn find_to_delete(&mut self, key: &[u8], cas: Option<u64>) -> Result<Slot, Refusal> {
        let slot = self.find(key);
        self.counters.delete_misses += u64::from(slot.is_none());
        rules::delete(slot.map(|slot| self.engine.item(slot).entry()), cas)?;
        slot.ok_or(Refusal::NotFound)
    }

    pub(crate) fn delete_slot(&mut self, slot: Slot) {
        self.hits(slot).delete_hits += 1;
        self.engine.remove(slot);
    }

    pub(crate) fn delete_key(&mut self, key: &[u8], cas: Option<u64>) -> Result<(), Refusal> {
        self.counters.note_prefix(key, |counts| counts.deletes += 1);
        self.find_to_delete(key, cas).map(|slot| self.delete_slot(slot))
    }

    pub(crate) fn set_entry(&mut self, slot: Slot, entry: Entry) {
        let stored = self.engine.payload_mut(slot);
        (stored.cas, stored.stale, stored.leased) = (entry.cas, entry.stale, entry.leased);
        self.engine.set_expiry(slot, entry.expires);
    }

    /// Changes a counter, if its token is `cas` or that is 0. A miss is left for the caller to count.
    pub(crate) fn count(
        &mut self,
        key: &[u8],
        direction: Direction,
        delta: u64,
        cas: u64,
    ) -> Result<Counted, CountError> {
        let slot = self.find(key).ok_or(CountError::Refused(Refusal::NotFound))?;
        let item = self.engine.item(slot);
        let (entry, flags, room) = (item.entry(), item.payload.flags, item.value().len());
        if room == 0 || u64::from(self.engine.size(slot)) > self.engine.settings.slab_chunk_max.0 {
            return Err(CountError::NotNumeric);
        }
        if cas != 0 && cas != entry.cas {
            return Err(CountError::Refused(Refusal::Exists));
        }
        let value = unsigned(item.value()).ok_or(CountError::NotNumeric)?;
        let value = rules::count(value, direction, delta);
        self.hits(slot).count_hits[direction as usize] += 1;

        let mut digits = itoa::Buffer::new();
        let digits = digits.format(value).as_bytes();
        if digits.len() > room {
            let slot = self.rewrite(key, joined(&[key, digits]), flags, entry.counted(0, false));
            return Ok(Counted {
                slot: slot.ok_or(CountError::OutOfMemory)?,
                value,
                in_place: false,
            });
        }
        if let Some(bytes) = &mut self.engine.payload_mut(slot).bytes {
            let (number, padding) = Arc::make_mut(bytes)[key.len()..].split_at_mut(digits.len());
            number.copy_from_slice(digits);
            padding.fill(b' ');
        }
        let entry = entry.counted(self.next_cas(), true);
        self.set_entry(slot, entry);
        self.engine.refresh(slot);
        Ok(Counted { slot, value, in_place: true })
    }

    /// `incr` or `decr`, as the text protocol has them.
    pub(crate) fn count_existing(
        &mut self,
        key: &[u8],
        direction: Direction,
        delta: u64,
    ) -> Result<u64, CountError> {
        let outcome = self.count(key, direction, delta, 0).map(|counted| counted.value);
        let missed = outcome == Err(CountError::Refused(Refusal::NotFound));
        self.counters.count_misses[direction as usize] += u64::from(missed);
        outcome
    }

    /// Drops every item after `delay` seconds, which like a TTL can be a Unix time.
    pub fn flush_all(&mut self, delay: i64) {
        self.counters.cmd_flush += 1;
        let now = self.engine.now();
        let time = if delay > 0 { self.deadline(delay) } else { now };
        // With tokens, what is written later in the same second can be told apart and kept.
        let time = time - u32::from(self.engine.settings.cas);
        let cas = if time <= now { self.next_cas() } else { self.engine.flush.cas };
        self.engine.flush = Flush { time, cas };
    }
}

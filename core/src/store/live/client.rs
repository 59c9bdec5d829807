//! The methods that a client library has, called straight on the store.

use super::{CountError, Item, Store, Update, WriteError};
use crate::choice::choice;
use crate::protocol::Data;
use crate::store::engine::Shortage;
use crate::store::rules::{Direction, MAX_KEY_LEN, Mode, Refusal, Write};
use crate::{Error, Result};

/// A hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found<'a> {
    /// The value.
    pub value: &'a [u8],
    /// The client flags.
    pub flags: u32,
    /// The CAS token.
    pub cas: u64,
}

impl<'a> From<&'a Item> for Found<'a> {
    #[inline]
    fn from(item: &'a Item) -> Self {
        Self { value: item.value(), flags: item.payload.flags, cas: item.payload.cas }
    }
}

choice! {
    /// What became of a `cas`.
    pub enum CasOutcome {
        /// The token matched.
        Stored = "stored",
        /// The item has changed since the token was read.
        Exists = "exists",
        /// There is no such item.
        NotFound = "not_found",
    }
}

#[inline]
fn checked(key: &[u8]) -> Result<&[u8]> {
    match key.len() {
        1..=MAX_KEY_LEN => Ok(key),
        length => {
            let reason = format!("a key must have 1 to {MAX_KEY_LEN} bytes, and this has {length}");
            Err(Error::value(reason).in_field("key"))
        }
    }
}

fn out_of_memory() -> Error {
    Error::limit("out of memory storing object: its slab class is full and could not evict")
}

/// A TTL is in seconds, with 0 for none; one over 30 days is a Unix time, and a negative one has
/// already passed. A key is any 1 to 250 bytes.
impl Store {
    /// Reads an item.
    #[inline]
    pub fn get(&mut self, key: &[u8]) -> Result<Option<Found<'_>>> {
        self.fetch(key, None)
    }

    /// Reads an item, and gives it any new TTL as `gat` and `touch` do.
    #[inline]
    pub fn fetch(&mut self, key: &[u8], ttl: Option<i64>) -> Result<Option<Found<'_>>> {
        Ok(self.read(checked(key)?, ttl.map(|ttl| self.deadline(ttl))).map(Found::from))
    }

    /// Stores a value.
    #[inline]
    pub fn set(&mut self, key: &[u8], value: &[u8], ttl: i64, flags: u32) -> Result<bool> {
        self.write(Mode::Set, key, value, ttl, flags)
    }

    /// Makes any kind of write but a `cas`, and says whether it stored.
    #[inline]
    pub fn write(
        &mut self,
        mode: Mode,
        key: &[u8],
        value: &[u8],
        ttl: i64,
        flags: u32,
    ) -> Result<bool> {
        Ok(self.checked_write(key, value, flags, Write::new(mode, self.deadline(ttl)))?.is_none())
    }

    /// Stores a value if the item still has the token `cas`.
    pub fn cas(
        &mut self,
        key: &[u8],
        value: &[u8],
        cas: u64,
        ttl: i64,
        flags: u32,
    ) -> Result<CasOutcome> {
        let write = Write { cas, ..Write::new(Mode::Cas, self.deadline(ttl)) };
        Ok(match self.checked_write(key, value, flags, write)? {
            None => CasOutcome::Stored,
            Some(Refusal::NotFound) => CasOutcome::NotFound,
            Some(_) => CasOutcome::Exists,
        })
    }

    /// Deletes an item, and says whether there was one.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        Ok(self.delete_key(checked(key)?, None).is_ok())
    }

    /// Moves a counter and gives its new value, or `None` if there is no such item.
    pub fn counter(&mut self, key: &[u8], direction: Direction, delta: u64) -> Result<Option<u64>> {
        match self.count_existing(checked(key)?, direction, delta) {
            Ok(value) => Ok(Some(value)),
            Err(CountError::Refused(_)) => Ok(None),
            Err(CountError::OutOfMemory) => Err(out_of_memory()),
            Err(CountError::NotNumeric) => {
                Err(Error::value("cannot increment or decrement non-numeric value"))
            }
        }
    }

    #[inline]
    fn checked_write(
        &mut self,
        key: &[u8],
        value: &[u8],
        flags: u32,
        write: Write,
    ) -> Result<Option<Refusal>> {
        let (key, data) = (checked(key)?, Data::Bytes(value));
        match self.update(Update { key, data, flags, write, base64: false }) {
            Ok(_) | Err(WriteError::BadChunk) => Ok(None),
            Err(WriteError::Refused(refusal)) => Ok(Some(refusal)),
            Err(WriteError::Short(shortage)) => {
                self.count_shortage(shortage);
                if shortage == Shortage::OutOfMemory {
                    return Err(out_of_memory());
                }
                let overhead = self.engine.layout.item_size(key.len() as u64, 0, flags != 0);
                let (most, length) = (self.settings().max_item_size.0 - overhead, value.len());
                let reason = format!(
                    "object too large for cache: the value has {length} bytes, and {most} fit \
                     with this key"
                );
                Err(Error::limit(reason).in_field("value"))
            }
        }
    }
}

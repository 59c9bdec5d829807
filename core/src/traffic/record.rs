//! The one record that every trace format and workload becomes.

use crate::choice::choice;
use crate::keys::{Keys, Span};

choice! {
    /// What a request does.
    pub enum Op {
        /// A read: `get` or `gets`.
        Get = "get",
        /// A write that always stores.
        Set = "set",
        /// A write that stores if the key is absent.
        Add = "add",
        /// A write that stores if the key is present: `replace` or `cas`.
        Replace = "replace",
        /// A write that lengthens a present value: `append` or `prepend`.
        Append = "append",
        /// A change to a present counter: `incr` or `decr`.
        Incr = "incr",
        /// A new TTL for a present key.
        Touch = "touch",
        /// A removal.
        Delete = "delete",
    }
}

impl Op {
    /// Whether it replaces or removes the key's value, so that older copies go stale.
    pub fn changes_value(self) -> bool {
        !matches!(self, Self::Get | Self::Touch)
    }
}

/// What a server's own log says about a request. Other sources say nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Note {
    /// Nothing is known.
    #[default]
    None,
    /// A read that hit.
    Hit,
    /// The first read of an item that was stored before the log began.
    Held,
    /// A later hit on such an item, which no write in the log would bring back.
    StillHeld,
    /// A read that missed. Any fill is a request of its own.
    Missed,
    /// A read that found its item expired or flushed.
    Lapsed,
    /// A write that answered a missed read.
    Refill,
    /// A conditional write that stored nothing.
    Refused,
}

/// One request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Microseconds since the first request. It never goes back.
    pub time: u64,
    /// The key's [`fingerprint`]; all its bits are well mixed.
    pub id: u64,
    /// The bytes of the value written, or of the one that a read would fill in.
    pub size: u32,
    /// The seconds that value lives: 0 for ever, and negative for not at all. Never a date.
    pub ttl: i32,
    /// The bytes that the key takes in memory, which an anonymised key's text may not show.
    pub key_len: u16,
    /// What the request does.
    pub op: Op,
    /// What the recording server made of it.
    pub note: Note,
}

impl Access {
    /// A read of `key` at time 0, with no size or TTL.
    #[inline(always)]
    pub fn get(key: &[u8]) -> Self {
        Self::of(fingerprint(key), key.len())
    }

    #[inline]
    pub(super) fn of(id: u64, key_len: usize) -> Self {
        let key_len = key_len.min(u16::MAX.into()) as u16;
        Self { time: 0, id, size: 0, ttl: 0, key_len, op: Op::Get, note: Note::None }
    }
}

/// The 64 bits by which a replay knows a key; the same in every host.
#[inline(always)]
pub fn fingerprint(key: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(key)
}

/// Consecutive requests, borrowed.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a> {
    /// The requests, in order of time.
    pub requests: &'a [Access],
    /// One key per request, or none at all if the stream was opened without them.
    pub keys: Keys<'a>,
}

/// Consecutive requests, owned.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(super) requests: Vec<Access>,
    key_bytes: Vec<u8>,
    key_spans: Vec<Span>,
}

impl Batch {
    /// How many requests there are.
    pub fn len(&self) -> usize {
        self.requests.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Removes every request and keeps the memory.
    pub fn clear(&mut self) {
        self.requests.clear();
        self.key_bytes.clear();
        self.key_spans.clear();
    }

    /// Appends a request. Either every request of a batch has a key, or none has.
    #[inline]
    pub fn push(&mut self, request: Access, key: Option<&[u8]>) {
        self.requests.push(request);
        if let Some(key) = key {
            self.key_spans.push(Span { start: self.key_bytes.len() as u32, len: key.len() as u32 });
            self.key_bytes.extend_from_slice(key);
        }
    }

    /// Appends `count` more copies of the last request.
    pub(super) fn repeat_last(&mut self, count: usize) {
        fn repeat<T: Copy>(items: &mut Vec<T>, count: usize) {
            if let Some(&last) = items.last() {
                items.resize(items.len() + count, last);
            }
        }
        repeat(&mut self.requests, count);
        repeat(&mut self.key_spans, count);
    }

    /// All the requests.
    pub fn as_slice(&self) -> Slice<'_> {
        self.slice(0..self.len())
    }

    pub(super) fn slice(&self, range: std::ops::Range<usize>) -> Slice<'_> {
        let spans = self.key_spans.get(range.clone()).unwrap_or_default();
        Slice { requests: &self.requests[range], keys: Keys { data: &self.key_bytes, spans } }
    }
}

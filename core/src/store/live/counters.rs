//! What the commands have done, under the names that `stats` uses.

use std::collections::BTreeMap;

/// The most key prefixes that `stats detail` follows.
const MAX_PREFIXES: usize = 10_000;

/// The counts that `stats slabs` gives for each class.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ClassHits {
    /// Hits in the hot, warm and cold queues.
    pub(crate) get_hits: [u64; 3],
    pub(crate) cmd_set: u64,
    pub(crate) delete_hits: u64,
    /// For `incr` and `decr`.
    pub(crate) count_hits: [u64; 2],
    pub(crate) cas_hits: u64,
    pub(crate) cas_badval: u64,
    pub(crate) touch_hits: u64,
    /// The evictions that `slabs automove 2` has answered.
    pub(crate) evictions_seen: u64,
}

/// The counts that `stats detail` gives for each key prefix.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PrefixCounts {
    pub(crate) gets: u64,
    pub(crate) hits: u64,
    pub(crate) sets: u64,
    pub(crate) deletes: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) classes: Vec<ClassHits>,
    pub(crate) get_misses: u64,
    pub(crate) get_expired: u64,
    pub(crate) get_flushed: u64,
    pub(crate) touch_misses: u64,
    pub(crate) delete_misses: u64,
    /// For `incr` and `decr`.
    pub(crate) count_misses: [u64; 2],
    pub(crate) cas_misses: u64,
    pub(crate) cmd_flush: u64,
    pub(crate) cmd_meta: u64,
    pub(crate) store_too_large: u64,
    pub(crate) store_no_memory: u64,
    pub(crate) bytes_read: u64,
    pub(crate) bytes_written: u64,
    pub(crate) total_connections: u64,
    pub(crate) rejected_connections: u64,
    pub(crate) read_buf_oom: u64,
    pub(crate) detail_enabled: bool,
    pub(crate) prefixes: BTreeMap<Vec<u8>, PrefixCounts>,
}

impl Counters {
    pub(super) fn new(classes: usize) -> Self {
        Self { classes: vec![ClassHits::default(); classes], ..Self::default() }
    }

    pub(super) fn reset(&mut self) {
        *self = Self { detail_enabled: self.detail_enabled, ..Self::new(self.classes.len()) };
    }

    /// Counts something for the part of `key` before its first colon, if `stats detail` is on.
    #[inline]
    pub(crate) fn note_prefix(&mut self, key: &[u8], count: impl FnOnce(&mut PrefixCounts)) {
        if self.detail_enabled
            && let Some(colon) = memchr::memchr(b':', key)
            && (self.prefixes.len() < MAX_PREFIXES || self.prefixes.contains_key(&key[..colon]))
        {
            count(self.prefixes.entry(key[..colon].to_vec()).or_default());
        }
    }
}

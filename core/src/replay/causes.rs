//! Why reads miss, from the history of a sample of keys whose size is fixed.

use hashbrown::HashTable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::store::WriteOutcome;
use crate::traffic::{Access, Note, Op};
use crate::units::Duration;

/// The most keys followed in a whole fleet, and the fewest on one server.
const FLEET_KEYS: usize = 100_000;
const SERVER_KEYS: usize = 1500;

/// The misses by cause. They add up to all misses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MissCauses {
    /// The key had never been stored.
    pub first_seen: u64,
    /// The item was lost for want of memory, and had not yet reached its TTL.
    pub evicted: u64,
    /// The item's TTL had run out.
    pub expired: u64,
    /// The item had been deleted.
    pub deleted: u64,
    /// The item is larger than the server accepts.
    pub too_large: u64,
    /// The client had no server for the key.
    pub no_server: u64,
}

impl MissCauses {
    pub(crate) const LABELS: [&str; 6] =
        ["first seen", "evicted", "expired", "deleted", "too large", "no server"];

    pub(crate) fn counts(self) -> [u64; 6] {
        [self.first_seen, self.evicted, self.expired, self.deleted, self.too_large, self.no_server]
    }

    fn from_counts(counts: [u64; 6]) -> Self {
        let [first_seen, evicted, expired, deleted, too_large, no_server] = counts;
        Self { first_seen, evicted, expired, deleted, too_large, no_server }
    }

    #[must_use]
    pub(crate) fn plus(self, other: Self) -> Self {
        let (ours, theirs) = (self.counts(), other.counts());
        Self::from_counts(std::array::from_fn(|cause| ours[cause].saturating_add(theirs[cause])))
    }

    /// The same proportions, adding up to `total`.
    #[must_use]
    pub(crate) fn scaled_to(self, total: u64) -> Self {
        let sum: u128 = self.counts().map(u128::from).iter().sum();
        if sum == 0 {
            return Self { first_seen: total, ..self };
        }
        let (mut running, mut given) = (0, 0);
        Self::from_counts(self.counts().map(|count| {
            running += u128::from(count);
            let up_to_here = (running as f64 / sum as f64 * total as f64).round() as u64;
            up_to_here - std::mem::replace(&mut given, up_to_here)
        }))
    }
}

/// What last happened to a key.
#[derive(Clone, Copy, Debug)]
enum Fate {
    /// It was stored, to last until this second.
    Stored(u32),
    Deleted,
    TooLarge,
}

/// Follows one server's keys. Whenever it has too many, it halves the share that it follows.
#[derive(Clone, Debug)]
pub(crate) struct CauseTracker {
    fates: HashTable<(u64, Fate)>,
    most_keys: usize,
    halvings: u32,
    /// Each miss counts for as many keys as the sample then stood for.
    pub(crate) weights: MissCauses,
}

/// Bits of a fingerprint that neither the table nor a key sample has used up.
#[inline(always)]
fn is_followed(id: u64, halvings: u32) -> bool {
    id.wrapping_mul(0x9E37_79B9_7F4A_7C15).leading_zeros() >= halvings
}

#[inline]
fn table_hash(id: u64) -> u64 {
    id ^ id << 32
}

impl CauseTracker {
    /// The tracker for one of `servers`.
    pub(crate) fn new(servers: usize) -> Self {
        let most_keys = (FLEET_KEYS / servers).max(SERVER_KEYS);
        Self { fates: HashTable::new(), most_keys, halvings: 0, weights: MissCauses::default() }
    }

    /// Whether it has followed every key.
    pub(crate) fn is_exact(&self) -> bool {
        self.halvings == 0
    }

    #[inline(always)]
    pub(crate) fn notice(&mut self, request: &Access, outcome: Outcome) {
        if is_followed(request.id, self.halvings) {
            self.follow(request, outcome);
        }
    }

    #[inline(never)]
    fn follow(&mut self, request: &Access, outcome: Outcome) {
        let (id, now) = (request.id, (request.time / Duration::SECOND) as u32);
        let known = self.fates.find_mut(table_hash(id), |(held, _)| *held == id);
        let write = match outcome {
            Outcome::Hit(_) => None,
            Outcome::Change(write) => Some(write),
            Outcome::Miss(fill) => {
                let weights = &mut self.weights;
                let cause = match known.as_ref().map(|(_, fate)| *fate) {
                    _ if request.note == Note::Lapsed => &mut weights.expired,
                    None if request.note == Note::Held => &mut weights.evicted,
                    None => &mut weights.first_seen,
                    Some(Fate::Stored(until)) if until <= now => &mut weights.expired,
                    Some(Fate::Stored(_)) => &mut weights.evicted,
                    Some(Fate::Deleted) => &mut weights.deleted,
                    Some(Fate::TooLarge) => &mut weights.too_large,
                };
                *cause += 1 << self.halvings;
                fill
            }
        };
        let fate = match (write, request.op) {
            // A delete would have removed an evicted item too.
            (Some(_), Op::Delete) if known.is_some() => Fate::Deleted,
            (None | Some(WriteOutcome::NotStored), _) | (_, Op::Delete | Op::Append | Op::Incr) => {
                return;
            }
            (Some(WriteOutcome::TooLarge), Op::Replace) => return,
            (Some(WriteOutcome::TooLarge), _) => Fate::TooLarge,
            _ if request.ttl == 0 => Fate::Stored(u32::MAX),
            _ => Fate::Stored(now.saturating_add_signed(request.ttl.max(0))),
        };
        match known {
            Some((_, old)) => *old = fate,
            None => {
                self.fates.insert_unique(table_hash(id), (id, fate), |(id, _)| table_hash(*id));
                if self.fates.len() > self.most_keys {
                    self.thin_out();
                }
            }
        }
    }

    #[cold]
    fn thin_out(&mut self) {
        // Once the causes are estimates anyway, a table that fits the processor's cache will do.
        if self.is_exact() {
            self.most_keys = (self.most_keys / 4).max(SERVER_KEYS);
        }
        while self.fates.len() > self.most_keys {
            self.halvings += 1;
            self.fates.retain(|(id, _)| is_followed(*id, self.halvings));
        }
        self.fates.shrink_to(self.most_keys + 1, |(id, _)| table_hash(*id));
    }
}

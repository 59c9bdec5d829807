//! Following only some keys, in caches shrunk to match.

use crate::traffic::{Batch, Slice};
use crate::{Error, Result};

/// The smallest share of keys that may be sampled.
const MIN_SHARE: f64 = 1e-6;

/// A fixed share of all keys, chosen by fingerprint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeySample {
    share: f64,
    highest_id: u64,
}

impl KeySample {
    /// Every key.
    pub const ALL: Self = Self { share: 1.0, highest_id: u64::MAX };

    /// The given share of the keys.
    pub fn new(share: f64) -> Result<Self> {
        if !(MIN_SHARE..=1.0).contains(&share) {
            return Err(Error::value("the share of keys to sample must be from 0.000001 to 1"));
        }
        Ok(Self { share, highest_id: (share * u64::MAX as f64) as u64 })
    }

    /// The share of the keys that it holds.
    pub fn share(self) -> f64 {
        self.share
    }

    /// Whether it holds every key.
    pub fn is_all(self) -> bool {
        self == Self::ALL
    }

    /// Whether it holds the key with this fingerprint.
    #[inline]
    pub fn keeps(self, id: u64) -> bool {
        id <= self.highest_id
    }

    /// The requests of `slice` for sampled keys, copied to `scratch` unless that is all of them.
    pub fn filter<'a>(self, slice: Slice<'a>, scratch: &'a mut Batch) -> Slice<'a> {
        if self.is_all() {
            return slice;
        }
        scratch.clear();
        for (index, request) in slice.requests.iter().enumerate() {
            if self.keeps(request.id) {
                scratch.push(*request, (!slice.keys.is_empty()).then(|| slice.keys.get(index)));
            }
        }
        scratch.as_slice()
    }

    /// A count in the sample as an estimate for all keys. Scale misses and count gets in full:
    /// whether the few hottest keys are in a sample sways its gets more than its misses.
    pub fn scale(self, count: u64) -> u64 {
        if self.is_all() { count } else { (count as f64 / self.share).round() as u64 }
    }
}

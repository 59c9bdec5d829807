//! From a key's fingerprint to its latest position in the log.
//!
//! An entry whose position is before the log's tail is simply free, so an eviction never comes here.

use std::hint::select_unpredictable;

use crate::machine::{prefetch, set_bits};

const WAYS: usize = 5;

/// The table is in parts that grow one at a time, so that it is never held twice.
const PARTS: usize = 8;

/// The table grows by half beyond this many items for every ten buckets.
const ITEMS_PER_TEN_BUCKETS: u64 = 33;

/// One cache line of entries.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
struct Bucket {
    ids: [u64; WAYS],
    positions: [u32; WAYS],
    /// Equal to the table's `sweeps` if an entry has been pushed on to a later bucket.
    overflowed: u32,
}

impl Bucket {
    /// One bit for each way that passes `test`.
    #[inline(always)]
    fn ways(&self, test: impl Fn(u64, u32) -> bool) -> u32 {
        (0..WAYS)
            .fold(0, |bits, way| bits | u32::from(test(self.ids[way], self.positions[way])) << way)
    }
}

/// Where an entry is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    part: usize,
    bucket: usize,
    way: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Index {
    parts: [Vec<Bucket>; PARTS],
    /// The buckets in each part.
    buckets: usize,
    /// How many items it holds before it must grow.
    pub(super) room: u64,
    pub(super) sweeps: u32,
}

impl Index {
    pub(super) fn new() -> Self {
        let parts = std::array::from_fn(|_| vec![Bucket::default(); 16]);
        Self { parts, buckets: 16, room: room(16), sweeps: 1 }
    }

    #[inline(always)]
    fn home(&self, id: u64) -> (usize, usize) {
        (id as usize % PARTS, home_bucket(id, self.buckets))
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, id: u64) {
        let (part, bucket) = self.home(id);
        prefetch(&self.parts[part][bucket]);
    }

    /// The position of `id` if it is in its home bucket, without a branch. It may be out of date.
    /// If it is not there, the next bucket starts to load, for a search or a new entry.
    #[inline(always)]
    pub(super) fn likely(&self, id: u64, tail: u32) -> u32 {
        let (part, bucket) = self.home(id);
        let Bucket { ids, positions, .. } = &self.parts[part][bucket];
        let pick = |found, way: usize| select_unpredictable(ids[way] == id, positions[way], found);
        let position = (0..WAYS).fold(0, pick);
        self.parts[part].get(bucket + usize::from(position < tail)).map(prefetch);
        position
    }

    /// The entry for `id` with a position from `tail` on, and that position.
    #[inline(always)]
    pub(super) fn find(&self, id: u64, tail: u32) -> Option<(Place, u32)> {
        let (part, mut bucket) = self.home(id);
        for _ in 0..self.buckets {
            let entries = &self.parts[part][bucket];
            let found = entries.ways(|held, position| (held == id) & (position >= tail));
            if found != 0 {
                let way = found.trailing_zeros() as usize;
                return Some((Place { part, bucket, way }, entries.positions[way]));
            }
            if entries.overflowed != self.sweeps {
                break;
            }
            bucket = after(bucket, self.buckets);
        }
        None
    }

    /// Moves an entry to another position; 0 frees it.
    #[inline(always)]
    pub(super) fn set(&mut self, place: Place, position: u32) {
        self.parts[place.part][place.bucket].positions[place.way] = position;
    }

    /// Adds an entry for an `id` that has none.
    #[inline(always)]
    pub(super) fn insert(&mut self, id: u64, position: u32, tail: u32) {
        let part = id as usize % PARTS;
        while !place(&mut self.parts[part], id, position, tail, self.sweeps) {
            self.grow(tail);
        }
    }

    #[cold]
    pub(super) fn grow(&mut self, tail: u32) {
        let buckets = self.buckets + self.buckets / 2;
        for part in &mut self.parts {
            let old = std::mem::replace(part, vec![Bucket::default(); buckets]);
            for (id, position) in live(&old, tail) {
                place(part, id, position, tail, self.sweeps);
            }
        }
        (self.buckets, self.room) = (buckets, room(buckets));
    }

    /// Gives every entry the position `renumber(old)`, and forgets overflows that are over.
    pub(super) fn sweep(&mut self, renumber: impl Fn(u32) -> u32) {
        self.sweeps = self.sweeps.wrapping_add(1).max(1);
        for part in &mut self.parts {
            for bucket in 0..part.len() {
                let entries = &mut part[bucket];
                entries.positions = entries.positions.map(&renumber);
                let displaced =
                    entries.ways(|id, at| (at != 0) & (home_bucket(id, self.buckets) != bucket));
                for way in set_bits(displaced.into()) {
                    let id = part[bucket].ids[way];
                    let mut passed = home_bucket(id, self.buckets);
                    while passed != bucket {
                        part[passed].overflowed = self.sweeps;
                        passed = after(passed, self.buckets);
                    }
                }
            }
        }
    }

    /// The fingerprint and position of every entry, in no order.
    pub(super) fn entries(&self, tail: u32) -> impl Iterator<Item = (u64, u32)> {
        self.parts.iter().flat_map(move |part| live(part, tail))
    }
}

fn room(buckets_per_part: usize) -> u64 {
    (buckets_per_part * PARTS) as u64 * ITEMS_PER_TEN_BUCKETS / 10
}

#[inline(always)]
fn home_bucket(id: u64, buckets: usize) -> usize {
    ((u64::from((id / PARTS as u64) as u32) * buckets as u64) >> 32) as usize
}

#[inline(always)]
fn after(bucket: usize, buckets: usize) -> usize {
    if bucket + 1 == buckets { 0 } else { bucket + 1 }
}

fn live(buckets: &[Bucket], tail: u32) -> impl Iterator<Item = (u64, u32)> {
    let entries = buckets.iter().flat_map(|bucket| bucket.ids.into_iter().zip(bucket.positions));
    entries.filter(move |&(_, position)| position >= tail)
}

/// Puts an entry in the first free way from its home on, and says whether there was one.
#[inline(always)]
fn place(buckets: &mut [Bucket], id: u64, position: u32, tail: u32, sweeps: u32) -> bool {
    let mut next = home_bucket(id, buckets.len());
    for _ in 0..buckets.len() {
        let bucket = &mut buckets[next];
        let free = bucket.ways(|_, position| position < tail);
        if free != 0 {
            let way = free.trailing_zeros() as usize;
            (bucket.ids[way], bucket.positions[way]) = (id, position);
            return true;
        }
        bucket.overflowed = sweeps;
        next = after(next, buckets.len());
    }
    false
}

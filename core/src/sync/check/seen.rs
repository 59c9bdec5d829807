//! The states found so far, in the order found, each with the one that led to it.
//!
//! Most of a large search is waiting for memory, so new states are looked up in prefetched batches.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::machine::prefetch;

const BATCH: usize = 48;

pub(super) struct Seen {
    /// No state's bytes begin with another's, so none needs its length.
    bytes: Vec<u8>,
    /// Where each state's bytes start, and its parent. A starting state is its own parent.
    states: Vec<(u32, u32)>,
    /// Open addressing: a hash that is never 0, and where the bytes start.
    table: Vec<(u32, u32)>,
    offered: Vec<Offer>,
    offered_bytes: Vec<u8>,
}

struct Offer {
    hash: u32,
    end: usize,
    parent: u32,
}

impl Seen {
    pub(super) fn new() -> Self {
        let table = vec![(0, 0); 1 << 10];
        Self {
            bytes: Vec::new(),
            states: Vec::new(),
            table,
            offered: Vec::new(),
            offered_bytes: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> u32 {
        self.states.len() as u32
    }

    pub(super) fn bytes_held(&self) -> usize {
        self.bytes.len()
    }

    /// The bytes of a state, and whatever follows them.
    pub(super) fn state(&self, index: u32) -> &[u8] {
        &self.bytes[self.states[index as usize].0 as usize..]
    }

    /// The states from a start to `index`.
    pub(super) fn path(&self, index: u32) -> Vec<u32> {
        let parent =
            |&child: &u32| Some(self.states[child as usize].1).filter(|&parent| parent != child);
        let mut path: Vec<u32> = std::iter::successors(Some(index), parent).collect();
        path.reverse();
        path
    }

    /// Adds a state by the next [`Self::flush`], unless it is known.
    #[inline]
    pub(super) fn offer(&mut self, packed: &[u8], parent: u32) {
        let hash = (FixedState::default().hash_one(packed) >> 16) as u32 | 1 << 31;
        prefetch(&self.table[hash as usize & (self.table.len() - 1)]);
        self.offered_bytes.extend_from_slice(packed);
        self.offered.push(Offer { hash, end: self.offered_bytes.len(), parent });
        if self.offered.len() == BATCH {
            self.flush();
        }
    }

    pub(super) fn flush(&mut self) {
        if (self.states.len() + BATCH) * 8 > self.table.len() * 5 {
            self.grow();
        }
        let mask = self.table.len() - 1;
        for offer in &self.offered {
            let (hash, start) = self.table[offer.hash as usize & mask];
            self.bytes
                .get(start as usize)
                .filter(|_| hash == offer.hash)
                .into_iter()
                .for_each(prefetch);
        }
        let mut start = 0;
        for Offer { hash, end, parent } in self.offered.drain(..) {
            let packed = &self.offered_bytes[std::mem::replace(&mut start, end)..end];
            let differs = |(other, at): (u32, u32)| {
                other != hash || !self.bytes[at as usize..].starts_with(packed)
            };
            let mut place = hash as usize & mask;
            while self.table[place].0 != 0 && differs(self.table[place]) {
                place = (place + 1) & mask;
            }
            if self.table[place].0 == 0 {
                self.table[place] = (hash, self.bytes.len() as u32);
                self.states.push((self.bytes.len() as u32, parent));
                self.bytes.extend_from_slice(packed);
            }
        }
        self.offered_bytes.clear();
    }

    fn grow(&mut self) {
        let mut table = vec![(0, 0); self.table.len() * 2];
        let mask = table.len() - 1;
        for &entry in self.table.iter().filter(|(hash, _)| *hash != 0) {
            let mut place = entry.0 as usize & mask;
            while table[place].0 != 0 {
                place = (place + 1) & mask;
            }
            table[place] = entry;
        }
        self.table = table;
    }
}

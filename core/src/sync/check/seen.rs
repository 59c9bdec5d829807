//! The states found so far, in the order found, each with the one that led to it.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::{HashTable, hash_table::Entry};

#[derive(Default)]
pub(super) struct Seen {
    bytes: Vec<u8>,
    /// Where each state's bytes end, and its parent. A starting state is its own parent.
    states: Vec<(u32, u32)>,
    /// The hash is kept beside each index, so that growing reads no state.
    table: HashTable<(u32, u32)>,
}

impl Seen {
    pub(super) fn len(&self) -> u32 {
        self.states.len() as u32
    }

    pub(super) fn bytes_held(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn state(&self, index: u32) -> &[u8] {
        state(&self.bytes, &self.states, index)
    }

    /// The states from a start to `index`.
    pub(super) fn path(&self, index: u32) -> Vec<u32> {
        let parent =
            |&child: &u32| Some(self.states[child as usize].1).filter(|&parent| parent != child);
        let mut path: Vec<u32> = std::iter::successors(Some(index), parent).collect();
        path.reverse();
        path
    }

    #[inline]
    pub(super) fn insert(&mut self, packed: &[u8], parent: u32) {
        let widened = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let hash = (FixedState::default().hash_one(packed) >> 16) as u32;
        let same = |&(other, index): &(u32, u32)| {
            other == hash && state(&self.bytes, &self.states, index) == packed
        };
        if let Entry::Vacant(place) =
            self.table.entry(widened(hash), same, |&(hash, _)| widened(hash))
        {
            place.insert((hash, self.states.len() as u32));
            self.bytes.extend_from_slice(packed);
            self.states.push((self.bytes.len() as u32, parent));
        }
    }
}

fn state<'a>(bytes: &'a [u8], states: &[(u32, u32)], index: u32) -> &'a [u8] {
    let start = index.checked_sub(1).map_or(0, |before| states[before as usize].0);
    &bytes[start as usize..states[index as usize].0 as usize]
}

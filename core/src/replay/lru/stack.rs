//! Stack distances: how large an LRU must be to have kept an item, for every size at once.

use super::{Lru, set_bits};

/// The positions that share one node of the tree.
const BLOCK: u32 = 8;

/// The running costs along the log of an [`Lru`] that never evicts, as a Fenwick tree.
#[derive(Clone, Debug, Default)]
pub(in crate::replay) struct Stack {
    counts_items: bool,
    tree: Vec<u64>,
    /// The index's count of sweeps when the tree was built; a sweep renumbers every position.
    sweeps: u32,
}

impl Stack {
    pub(in crate::replay) fn new(counts_items: bool) -> Self {
        Self { counts_items, ..Self::default() }
    }

    /// Whether a use of `id` at `size` costs the same in caches that hold it and in those that don't.
    #[inline]
    pub(in crate::replay) fn allows(&self, lru: &Lru, id: u64, size: u32) -> bool {
        self.counts_items || lru.peek(id).is_none_or(|item| item.value_size == size)
    }

    /// Uses an item, storing it if it is new. Returns the least capacity that would have held it.
    #[inline]
    pub(in crate::replay) fn use_item(&mut self, lru: &mut Lru, id: u64, size: u32) -> Option<u64> {
        let old = lru.lookup(id).map(|(_, position)| position);
        if self.sweeps != lru.index.sweeps {
            self.rebuild(lru);
        }
        let cost = if self.counts_items { 1 } else { size.into() };
        let total = if self.counts_items { lru.len } else { lru.bytes };
        let depth = old.map(|position| total - self.cost_before(lru, position));
        self.add(lru.head, cost);
        match old {
            Some(position) => {
                self.add(position, cost.wrapping_neg());
                lru.refresh(id);
            }
            None => lru.insert(id, size, 0, 0),
        }
        depth
    }

    #[inline]
    fn cost(&self, lru: &Lru, position: u32) -> u64 {
        if self.counts_items { 1 } else { lru.sizes.get(position).into() }
    }

    #[inline]
    fn cost_before(&self, lru: &Lru, position: u32) -> u64 {
        let first = position - position % BLOCK;
        let earlier =
            lru.live[position as usize / 64] >> (first % 64) & ((1 << (position % BLOCK)) - 1);
        let mut sum =
            (0..BLOCK).map(|bit| (earlier >> bit & 1) * self.cost(lru, first + bit)).sum();
        let mut node = (position / BLOCK) as usize;
        while node > 0 {
            sum += self.tree[node];
            node &= node - 1;
        }
        sum
    }

    #[inline]
    fn add(&mut self, position: u32, change: u64) {
        let mut node = (position / BLOCK) as usize + 1;
        while let Some(sum) = self.tree.get_mut(node) {
            *sum = sum.wrapping_add(change);
            node += node & node.wrapping_neg();
        }
    }

    #[cold]
    fn rebuild(&mut self, lru: &Lru) {
        let mut tree = vec![0; (lru.end / BLOCK) as usize + 2];
        for position in set_bits(&lru.live) {
            tree[position / BLOCK as usize + 1] += self.cost(lru, position as u32);
        }
        for node in 1..tree.len() {
            let sum = tree[node];
            if let Some(parent) = tree.get_mut(node + (node & node.wrapping_neg())) {
                *parent += sum;
            }
        }
        (self.tree, self.sweeps) = (tree, lru.index.sweeps);
    }
}

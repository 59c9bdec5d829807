//! Selection by remainder: a hash picks bucket `hash mod count`.

use std::ops::Range;

/// Up to this many buckets get a table with an entry each.
const MOST_TABULATED: u32 = 1 << 16;

#[derive(Clone, Debug)]
pub(super) struct Buckets {
    /// Each run of buckets with one owner: where it ends, and that owner.
    runs: Vec<(u32, u32)>,
    table: Vec<u32>,
    count: u32,
}

impl Buckets {
    /// Takes each owner with the number of buckets in a row that it has, at least one in all.
    pub(super) fn new(owners: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let (mut runs, mut table, mut count) = (Vec::new(), Vec::new(), 0);
        for (owner, buckets) in owners {
            count += buckets;
            runs.push((count, owner));
            table.resize(count.min(MOST_TABULATED) as usize, owner);
        }
        Self { runs, table, count }
    }

    pub(super) fn count(&self) -> u32 {
        self.count
    }

    #[inline]
    pub(super) fn owner(&self, hash: u32) -> u32 {
        let bucket = hash % self.count;
        match self.table.get(bucket as usize) {
            Some(&owner) => owner,
            None => self.runs[self.runs.partition_point(|&(end, _)| end <= bucket)].1,
        }
    }

    /// Each run's owner, with how many of `hashes` pick it.
    pub(super) fn hits(&self, hashes: &Range<u64>) -> impl Iterator<Item = (u32, u64)> {
        let count = u64::from(self.count);
        let (from, to) = (hashes.start, hashes.end);
        let mut start = 0;
        self.runs.iter().map(move |&(end, owner)| {
            let run = std::mem::replace(&mut start, u64::from(end))..u64::from(end);
            let below = |hash: u64| {
                hash / count * (run.end - run.start) + (hash % count).clamp(run.start, run.end)
            };
            (owner, below(to) - below(from))
        })
    }
}

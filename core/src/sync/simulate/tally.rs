//! What one run counts.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Index, IndexMut};

use crate::sync::script::SyncDivergence;

#[derive(Clone, Copy)]
pub(crate) enum Counter {
    // Wrong reads come first, in the order of `SyncDivergence`.
    Requests = SyncDivergence::ALL.len() as isize,
    Reads,
    Hits,
    MarkedReads,
    Fills,
    StaleFills,
    Queries,
    BusyMicros,
    Shed,
    TimedOut,
    Failed,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts([u64; Counter::Failed as usize + 1]);

impl Counts {
    pub(crate) fn wrong_reads(&self) -> u64 {
        self.0[..SyncDivergence::ALL.len()].iter().sum()
    }

    pub(crate) fn wrong(&self, kind: SyncDivergence) -> u64 {
        self.0[kind as usize]
    }

    pub(super) fn add_wrong(&mut self, kind: SyncDivergence) {
        self.0[kind as usize] += 1;
    }
}

impl Index<Counter> for Counts {
    type Output = u64;

    fn index(&self, counter: Counter) -> &u64 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Counts {
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.0[counter as usize]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = own.saturating_add(other));
    }
}

/// A set of rows, as a bit each.
#[derive(Default)]
pub(super) struct RowSet(Vec<u64>);

impl RowSet {
    pub(super) fn insert(&mut self, row: u32) {
        let word = row as usize / 64;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (row % 64);
    }

    pub(super) fn len(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }
}

/// How long the divergences of one kind lasted.
#[derive(Clone, Default)]
pub(crate) struct Spells {
    pub count: u64,
    /// Those that had not ended with the run, counted at their length by then.
    pub open: u64,
    pub longest: u64,
    /// How many had each length in microseconds, kept to seven bits.
    lengths: BTreeMap<u64, u64>,
}

impl Spells {
    pub(super) fn add(&mut self, micros: u64, open: bool) {
        let dropped = (u64::BITS - micros.leading_zeros()).saturating_sub(7);
        *self.lengths.entry(micros >> dropped << dropped).or_default() += 1;
        self.count += 1;
        self.open += u64::from(open);
        self.longest = self.longest.max(micros);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other
            .lengths
            .iter()
            .for_each(|(&length, count)| *self.lengths.entry(length).or_default() += count);
        self.count += other.count;
        self.open += other.open;
        self.longest = self.longest.max(other.longest);
    }

    /// The length that `share` of them do not pass.
    pub(crate) fn quantile(&self, share: f64) -> Option<u64> {
        let mut below = 0;
        let reached = |(_, count): &(&u64, &u64)| {
            below += **count;
            below as f64 >= share * self.count as f64
        };
        self.lengths.iter().find(reached).map(|(&length, _)| length)
    }
}

/// The results of one run.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub total: Counts,
    /// By kind.
    pub spells: [Spells; 4],
    pub locked_out: u64,
    pub let_in: u64,
    /// By program: its runs, its queries and their microseconds in the database.
    pub programs: Vec<[u64; 3]>,
    /// Whether a timer came due while its last run was still going.
    pub overran: bool,
}

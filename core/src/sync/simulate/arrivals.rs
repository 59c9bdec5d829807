//! The requests of one run, drawn ahead in batches so that their logarithms overlap.

use super::Plan;
use super::plan::{FIRST_STRANGER, STRANGERS};
use crate::traffic::random::Random;

const BATCH: usize = 64;

/// Prime, and above any number of rows, so that multiplying by it shuffles them.
const SHUFFLE: u64 = 2_654_435_761;

#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub at: u64,
    pub program: u16,
    pub row: u32,
}

/// Traffic has random numbers of its own, so that designs can be compared on the same requests.
pub(super) struct Arrivals {
    random: Random,
    batch: [Arrival; BATCH],
    taken: usize,
    clock: f64,
    span: usize,
    /// The rows that there are, with those that earlier requests insert.
    rows: u32,
}

impl Arrivals {
    pub(super) fn new(plan: &Plan, seed: u64) -> Self {
        let batch = [Arrival { at: 0, program: 0, row: 0 }; BATCH];
        let mut arrivals = Self {
            random: Random::new(seed),
            batch,
            taken: 0,
            clock: 0.0,
            span: 0,
            rows: plan.load.rows,
        };
        arrivals.refill(plan);
        arrivals
    }

    #[inline]
    pub(super) fn next_at(&self) -> u64 {
        self.batch[self.taken % BATCH].at
    }

    #[inline]
    pub(super) fn take(&mut self, plan: &Plan) -> Arrival {
        let arrival = self.batch[self.taken % BATCH];
        self.taken += 1;
        if self.taken == BATCH {
            self.refill(plan);
        }
        arrival
    }

    /// The row of a request a little later, whose entry is worth loading now.
    #[inline]
    pub(super) fn coming_row(&self) -> u32 {
        self.batch[(self.taken + 2) % BATCH].row
    }

    fn refill(&mut self, plan: &Plan) {
        self.taken = 0;
        let gaps: [f64; BATCH] = self.random.exponentials();
        for (index, gap) in gaps.into_iter().enumerate() {
            let program = *plan.requests.sample(&mut self.random);
            let role = &plan.roles[usize::from(program)];
            let row = if role.inserts {
                self.rows += 1;
                self.rows - 1
            } else if role.reader
                && plan.load.strangers > 0.0
                && self.random.chance(plan.load.strangers)
            {
                FIRST_STRANGER + self.random.below(STRANGERS) as u32
            } else {
                plan.draw_row(&mut self.random, self.rows)
            };
            self.batch[index] = Arrival { at: self.pass(plan, gap), program, row };
        }
    }

    /// Moves the clock on by the time in which `expected` requests are due.
    #[inline]
    fn pass(&mut self, plan: &Plan, mut expected: f64) -> u64 {
        while let Some(&(end, gap)) = plan.spans.get(self.span) {
            let at = self.clock + expected * gap;
            if at < end {
                self.clock = at;
                return at as i64 as u64;
            }
            expected = (expected - (end - self.clock) / gap).max(0.0);
            (self.clock, self.span) = (end, self.span + 1);
        }
        u64::MAX
    }
}

impl Plan {
    /// One of `rows` rows. Those that were inserted on the way are as popular as the average.
    #[inline]
    pub(super) fn draw_row(&self, random: &mut Random, rows: u32) -> u32 {
        let (first, all) = (u64::from(self.load.rows), u64::from(rows));
        let newcomer = if all > first { random.below(all) } else { 0 };
        (match &self.zipf {
            _ if newcomer >= first => newcomer,
            Some(zipf) if self.scatters => (zipf.sample(random) + 1) * SHUFFLE % first,
            Some(zipf) => zipf.sample(random),
            None => random.below(first),
        }) as u32
    }
}

//! Counting the interleavings of given programs, and how each ends.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Search;
use super::pack::{Layout, Packer, unpack};
use super::setup::Setup;
use crate::sync::script::SyncDivergence;

/// Past this many states the interleavings are left uncounted.
const MAX_STATES: usize = 100_000;
const MAX_COUNT: u64 = 1 << 53;

/// The interleavings of given programs, with each step as written and no fault or expiry.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct SyncSweep {
    /// How many there are. They are not equally likely.
    pub interleavings: u64,
    /// How many end in each divergence, or in "agree".
    pub ends: BTreeMap<String, u64>,
    /// How many show each divergence after some step.
    pub passes_through: BTreeMap<String, u64>,
}

pub(crate) fn sweep(search: &Search) -> Option<SyncSweep> {
    let setup = Some(&search.setup).filter(|_| search.states() as usize <= MAX_STATES)?;
    let mut setup = Setup { budgets: Vec::new(), ..setup.clone() };
    setup.model.programs = setup.as_written.clone()?;
    let (setup, layout) = (&setup, Layout::of(&setup));
    let mut state = setup.starts[0].1.clone();
    let (mut packer, mut moves) = (Packer::default(), Vec::new());
    let mut counts = SyncSweep::default();
    // The number of ways to each state, by the divergences met on the way and the ones it has.
    let mut layer =
        BTreeMap::from([((packer.pack(setup, layout, &mut state).to_vec(), 0u8, 0u8), 1u64)]);
    let mut visited = 0;
    while !layer.is_empty() {
        for ((bytes, met, present), ways) in std::mem::take(&mut layer) {
            visited += 1;
            if visited > MAX_STATES || ways.max(counts.interleavings) > MAX_COUNT {
                return None;
            }
            unpack(setup, layout, &bytes, &mut state);
            state.moves(setup, &mut moves);
            let mut ended = true;
            for &step in moves.iter().filter(|step| step.is_program_step()) {
                unpack(setup, layout, &bytes, &mut state);
                if state.make(&setup.model, step) {
                    let mut present = 0;
                    state
                        .world
                        .each_divergence(&setup.model, |_, _, _, kind| present |= 1 << kind as u8);
                    let next = packer.pack(setup, layout, &mut state).to_vec();
                    let total: &mut u64 = layer.entry((next, met | present, present)).or_default();
                    *total = total.saturating_add(ways);
                    ended = false;
                }
            }
            if ended {
                counts.add(ways, met, present);
            }
        }
    }
    (counts.interleavings <= MAX_COUNT).then_some(counts)
}

impl SyncSweep {
    fn add(&mut self, ways: u64, met: u8, at_end: u8) {
        let names = |mask: u8| {
            SyncDivergence::ALL
                .iter()
                .filter(move |&&kind| mask >> kind as u8 & 1 == 1)
                .map(|kind| kind.name())
        };
        self.interleavings += ways;
        for name in names(at_end).chain((at_end == 0).then_some("agree")) {
            *self.ends.entry(name.into()).or_default() += ways;
        }
        for name in names(met) {
            *self.passes_through.entry(name.into()).or_default() += ways;
        }
    }
}

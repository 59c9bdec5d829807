//! pymemcache's rendezvous hashing, with sixteen servers scored at once.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};

use super::points::Members;
use crate::hash::murmur::Murmur3Prefix;
use crate::hash::{LANES, Scalar};

#[derive(Clone, Debug)]
pub(super) struct Rendezvous {
    groups: Vec<Group>,
    /// The servers by rising label, since the greater label wins an equal score.
    owner_by_rank: Vec<u32>,
}

/// Servers whose labels leave the same number of bytes over a whole word.
#[derive(Clone, Debug)]
struct Group {
    pending_bytes: usize,
    prefixes: Murmur3Prefix<[u32; LANES]>,
    ranks: [u32; LANES],
}

impl Rendezvous {
    pub(super) fn new(members: &Members<'_>) -> Self {
        // A repeated entry is one node, which the first of them stands for.
        let mut labels: Vec<_> = members
            .servers
            .iter()
            .rev()
            .map(|(owner, server)| (server.full_label(), *owner))
            .collect();
        labels.sort_by(|a, b| a.0.cmp(&b.0));
        let mut by_pending: [Vec<(u32, Murmur3Prefix<Scalar>)>; 4] = Default::default();
        for (rank, (label, _)) in (0..).zip(&labels) {
            let prefix: Vec<u8> = label.chars().chain(['-']).map(|c| c as u8).collect();
            by_pending[prefix.len() % 4].push((rank, Murmur3Prefix::of(&prefix)));
        }
        let mut groups = Vec::new();
        for (pending_bytes, servers) in by_pending.iter().enumerate() {
            groups.extend(servers.chunks(LANES).map(|servers| {
                let lanes: [_; LANES] = std::array::from_fn(|lane| servers[lane % servers.len()]);
                let prefixes = Murmur3Prefix {
                    hash: lanes.map(|(_, prefix)| prefix.hash.0),
                    pending: lanes.map(|(_, prefix)| prefix.pending.0),
                    length: lanes.map(|(_, prefix)| prefix.length.0),
                };
                Group { pending_bytes, prefixes, ranks: lanes.map(|(rank, _)| rank) }
            }));
        }
        Self { groups, owner_by_rank: labels.into_iter().map(|(_, owner)| owner).collect() }
    }

    pub(super) fn owners(&self) -> &[u32] {
        &self.owner_by_rank
    }

    /// The highest score for `key`, and the server that has it.
    pub(super) fn winner(&self, key: &[u8]) -> (u32, u32) {
        dispatch!(Level::new(), simd => self.winner_in_lanes(simd, key))
    }

    #[inline(always)]
    fn winner_in_lanes<S: Simd>(&self, simd: S, key: &[u8]) -> (u32, u32) {
        let zero = u32x16::splat(simd, 0);
        let (mut best_scores, mut best_ranks) = (zero, zero);
        for Group { pending_bytes, prefixes, ranks } in &self.groups {
            let prefixes = Murmur3Prefix {
                hash: u32x16::from_slice(simd, &prefixes.hash),
                pending: u32x16::from_slice(simd, &prefixes.pending),
                length: u32x16::from_slice(simd, &prefixes.length),
            };
            let (scores, ranks) =
                (prefixes.finish(*pending_bytes, key), u32x16::from_slice(simd, ranks));
            let on_a_tie = scores.simd_eq(best_scores).select(ranks.max(best_ranks), best_ranks);
            best_ranks = scores.simd_gt(best_scores).select(ranks, on_a_tie);
            best_scores = best_scores.max(scores);
        }
        let score = best_scores.reduce_max();
        let rank = best_scores.simd_eq(score).select(best_ranks, zero).reduce_max();
        (score, self.owner_by_rank[rank as usize])
    }
}

//! Who owns which part of a client's hash space.

use schemars::JsonSchema;
use serde::Serialize;

use super::ring::Ring;
use super::scheme::{Route, Selector};
use super::wide_ring::WideRing;
use crate::choice::choice;
use crate::report::Arc;

choice! {
    /// How a client divides keys among its servers.
    pub enum LayoutKind {
        /// Points on a ring: a change of servers moves few keys.
        Ring = "ring",
        /// The remainder of the hash: a change of servers moves most keys.
        Modulo = "modulo",
        /// A fixed number of buckets or slots, each assigned to a server.
        Slots = "slots",
        /// Every server scores the key, and the highest wins.
        Rendezvous = "rendezvous",
        /// A consistent hash of the list's length, so servers can come and go only at its end.
        Positional = "positional",
    }
}

/// A client's hash space, divided among the servers that it picks first.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Layout {
    /// How it is divided.
    pub kind: LayoutKind,
    /// The number of ring points, buckets or slots, or else of servers.
    pub parts: u64,
    /// Stretches with one owner, once around.
    pub arcs: Vec<Arc>,
}

impl Layout {
    /// Each server's share of the hash space.
    pub fn shares(&self, servers: usize) -> Vec<f64> {
        let mut shares = vec![0.0; servers];
        let mut start = 0.0;
        for arc in &self.arcs {
            shares[arc.owner as usize] += arc.end - std::mem::replace(&mut start, arc.end);
        }
        shares
    }

    /// This layout with at most `most` arcs.
    #[must_use]
    pub fn sampled(self, most: usize) -> Self {
        Self { arcs: self.sampled_arcs(most), ..self }
    }

    /// The arcs if there are at most `most`, and otherwise that many evenly spaced samples.
    pub fn sampled_arcs(&self, most: usize) -> Vec<Arc> {
        if self.arcs.len() <= most {
            return self.arcs.clone();
        }
        let sample = |slice: usize| {
            let middle = (slice as f64 + 0.5) / most as f64;
            (self.arcs[self.arcs.partition_point(|arc| arc.end < middle)].owner as u32, 1)
        };
        arcs((0..most).map(sample))
    }
}

impl Selector {
    pub(super) fn kind(&self) -> LayoutKind {
        match self {
            Self::Modulo(..) => LayoutKind::Modulo,
            Self::Slots(..) => LayoutKind::Slots,
            Self::Ring(..) | Self::WideRing(_) => LayoutKind::Ring,
            Self::Rendezvous(_) => LayoutKind::Rendezvous,
            Self::Jump | Self::Furc => LayoutKind::Positional,
        }
    }

    pub(super) fn layout(&self, servers: usize) -> Layout {
        let (parts, arcs) = match self {
            Self::Modulo(hash, buckets) | Self::Slots(hash, buckets) => {
                let [once, twice] = hash.values();
                let hits = buckets.hits(&once).zip(buckets.hits(&twice));
                (buckets.count() as usize, arcs(hits.map(|((owner, a), (_, b))| (owner, a + b))))
            }
            Self::Ring(_, ring) | Self::WideRing(WideRing { coarse: ring, .. }) => {
                (ring.len(), ring_arcs(ring, self.ring_size()))
            }
            Self::Rendezvous(scores) => {
                (servers, arcs(scores.owners().iter().map(|&owner| (owner, 1))))
            }
            Self::Jump | Self::Furc => (servers, arcs((0..servers as u32).map(|owner| (owner, 1)))),
        };
        Layout { kind: self.kind(), parts: parts as u64, arcs }
    }

    /// Where a key lies in the layout, from 0 to 1.
    pub(super) fn position(&self, route: &Route, servers: usize) -> Option<f64> {
        let middle_of = |part: usize, parts: usize| (part as f64 + 0.5) / parts as f64;
        let first = route.first_choice?;
        Some(match self {
            Self::Modulo(_, buckets) | Self::Slots(_, buckets) => {
                middle_of(route.bucket? as usize, buckets.count() as usize)
            }
            Self::Ring(..) | Self::WideRing(_) => f64::from(route.hash?) / self.ring_size() as f64,
            Self::Rendezvous(scores) => middle_of(
                scores.owners().iter().position(|&owner| owner as usize == first)?,
                scores.owners().len(),
            ),
            Self::Jump | Self::Furc => middle_of(first, servers),
        })
    }

    /// Points beyond the hash's reach own nothing.
    fn ring_size(&self) -> u64 {
        self.hash().map_or(1 << 32, |hash| hash.values()[0].end)
    }
}

fn ring_arcs(ring: &Ring, size: u64) -> Vec<Arc> {
    let mut start = 0;
    arcs(ring.arcs().iter().map(|point| {
        let end = size.min(u64::from(point.at) + 1);
        (point.owner, end - std::mem::replace(&mut start, end))
    }))
}

/// Lays owners' lengths end to end, joining neighbours.
fn arcs(lengths: impl Iterator<Item = (u32, u64)>) -> Vec<Arc> {
    let mut arcs: Vec<Arc> = Vec::new();
    let mut total = 0;
    for (owner, length) in lengths.filter(|&(_, length)| length > 0) {
        total += length;
        arcs.pop_if(|last| last.owner == owner as i32);
        arcs.push(Arc { end: total as f64, owner: owner as i32 });
    }
    arcs.iter_mut().for_each(|arc| arc.end /= total as f64);
    arcs
}

//! uhashring's ring of whole 128-bit digests, held as their top 32 bits.

use std::mem::replace;

use super::points::{Claim, Source};
use super::ring::{Picks, Point, Ring};
use crate::Result;
use crate::hash::{Function, Hash, md5};

pub(super) const TOP_BITS: Hash = Hash::whole(Function::Md5BigEndian);

/// The other 96 bits matter only on a rare tie, and are then computed again.
#[derive(Clone, Debug)]
pub(super) struct WideRing {
    pub(super) coarse: Ring,
    /// For each arc, its point's place in the order that the points were made.
    serials: Vec<u32>,
    labels: Labels,
}

/// Each claim, with the serial number of its first point.
#[derive(Clone, Debug)]
struct Labels(Vec<(u32, Claim)>);

impl Labels {
    fn digest(&self, serial: u32) -> u128 {
        let (first, claim) = &self.0[self.0.partition_point(|&(first, _)| first <= serial) - 1];
        md5::digest(format!("{}-{}", claim.label, serial - first).as_bytes())
    }
}

impl WideRing {
    pub(super) fn new(claims: Vec<Claim>) -> Result<Self> {
        let mut points = Source::Hashed(TOP_BITS).points(&claims)?;
        let number = |(serial, point): (u32, &mut Point)| replace(&mut point.owner, serial);
        let owners: Vec<u32> = (0..).zip(&mut points).map(number).collect();
        let firsts = claims
            .into_iter()
            .scan(0, |next, claim| Some((replace(next, *next + claim.repeats as u32), claim)));
        let labels = Labels(firsts.collect());

        let mut coarse = Ring::new(&points, Picks::FirstAtOrAbove);
        coarse.order_ties(|point| labels.digest(point.owner));
        let serials = coarse.replace_owners(|serial| owners[serial as usize]);
        Ok(Self { coarse, serials, labels })
    }

    /// The owner of the first point above the digest of `key`, whose top bits are `top`.
    #[inline(always)]
    pub(super) fn owner<'k>(&self, top: u32, key: impl FnOnce() -> &'k [u8]) -> u32 {
        let arc = self.coarse.arc(top);
        let end = self.coarse.arcs()[arc];
        if end.at == top { self.break_tie(arc, key()) } else { end.owner }
    }

    #[cold]
    fn break_tie(&self, first: usize, key: &[u8]) -> u32 {
        let (digest, points) = (md5::digest(key), self.coarse.len());
        let above = (first..points).find(|&arc| self.labels.digest(self.serials[arc]) > digest);
        self.coarse.arcs()[above.unwrap_or(points)].owner
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookups_equal_a_search_of_whole_digests() {
        // So many points that dozens share their top bits, with each other and with keys.
        let claim = |owner| Claim { owner, label: format!("s{owner}"), repeats: 150_000 };
        let ring = WideRing::new((0..3).map(claim).collect()).unwrap();
        let labels =
            (0..3).flat_map(|owner| (0..150_000).map(move |n| (format!("s{owner}-{n}"), owner)));
        let mut whole: Vec<_> =
            labels.map(|(label, owner)| (md5::digest(label.as_bytes()), owner, label)).collect();
        whole.sort();
        let tied = whole.windows(2).filter(|pair| pair[0].0 >> 96 == pair[1].0 >> 96).flatten();
        let mut keys: Vec<String> = tied.map(|point| point.2.clone()).collect();
        assert!(keys.len() > 20);
        keys.extend((0..100_000).map(|number| format!("key-{number}")));
        for key in keys.iter().map(String::as_bytes) {
            let digest = md5::digest(key);
            let above = whole.partition_point(|point| point.0 <= digest) % whole.len();
            assert_eq!(ring.owner(TOP_BITS.of(key), || key), whole[above].1);
        }
    }
}

//! uhashring's ring of whole 128-bit digests, held as their top 32 bits.

use super::points::{Claim, Source, number_labels};
use super::ring::{Picks, Point, Ring};
use crate::Result;
use crate::hash::{Function, Hash, md5};
use crate::keys::KeyBuffer;

pub(super) const TOP_BITS: Hash = Hash::whole(Function::Md5BigEndian);

/// The other 96 bits matter only on a rare tie, and are then computed again.
#[derive(Clone, Debug)]
pub(super) struct WideRing {
    pub(super) coarse: Ring,
    claims: Vec<Claim>,
}

impl WideRing {
    pub(super) fn new(claims: Vec<Claim>) -> Result<Self> {
        let mut coarse =
            Ring::new(&Source::Hashed(TOP_BITS).points(&claims)?, Picks::FirstAtOrAbove);
        coarse.order_ties(|point| digests_at(&claims, point).min());
        Ok(Self { coarse, claims })
    }

    /// The owner of the first point above the digest of `key`, whose top bits are `top`.
    #[inline]
    pub(super) fn owner(&self, top: u32, key: &[u8]) -> u32 {
        let from_here = &self.coarse.arcs()[self.coarse.arc(top)..];
        if from_here[0].at != top {
            return from_here[0].owner;
        }
        let digest = md5::digest(key);
        let tied = from_here.iter().take_while(|point| point.at == top);
        let above = tied.filter_map(|point| {
            Some((
                digests_at(&self.claims, point).filter(|&point| point > digest).min()?,
                point.owner,
            ))
        });
        let nearest = above.min_by_key(|&(point, _)| point);
        nearest.map_or_else(|| self.coarse.owner(top.wrapping_add(1)), |(_, owner)| owner)
    }
}

fn digests_at(claims: &[Claim], point: &Point) -> impl Iterator<Item = u128> {
    let mut labels = KeyBuffer::default();
    if let Some(claim) = claims.iter().find(|claim| claim.owner == point.owner) {
        number_labels(&claim.label, b'-', 0..claim.repeats, &mut labels);
    }
    let mut tops = vec![0; labels.len()];
    TOP_BITS.of_each(labels.keys(), &mut tops);
    let matching = (0..tops.len()).filter(move |&index| tops[index] == point.at);
    matching.map(move |index| md5::digest(labels.keys().get(index)))
}

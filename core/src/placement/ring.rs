//! A ring of points, indexed by the hash's top bits so that a lookup needs no search.

/// A point with the index of the server that it belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Point {
    pub(super) at: u32,
    pub(super) owner: u32,
}

/// Which point a hash picks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Picks {
    FirstAtOrAbove,
    FirstAbove,
    LastAtOrBelow,
}

#[derive(Clone, Debug)]
pub(super) struct Ring {
    /// Where each arc ends, rising, and its owner. Two closing entries at `u32::MAX` wrap around.
    ends: Vec<Point>,
    /// For each value of the top bits, the first arc that can hold it.
    index: Vec<u32>,
    shift: u32,
    picks: Picks,
}

impl Ring {
    /// A ring of at least one point. Of equal points, the one given first wins.
    pub(super) fn new(points: &[Point], picks: Picks) -> Self {
        let back = u32::from(picks != Picks::FirstAtOrAbove);
        let end_of = |point: &Point| point.at.wrapping_sub(back);
        // Small rings can afford a sparser index, in which a slot rarely holds two points.
        let slots = points.len().max((4 * points.len()).min(1 << 16)).next_power_of_two();
        let highest = points.iter().map(end_of).max().unwrap_or(0).max(1);
        let shift = (highest.ilog2() + 1).saturating_sub(slots.ilog2());

        // A counting sort by slot, which leaves the index behind.
        let mut index = vec![0; slots + 2];
        points.iter().for_each(|point| index[(end_of(point) >> shift) as usize] += 1);
        let mut total = 0;
        for count in &mut index {
            total += *count;
            *count = total;
        }
        let mut ends = Vec::with_capacity(points.len() + 2);
        ends.resize(points.len(), Point::default());
        for point in points.iter().rev() {
            let next = &mut index[(end_of(point) >> shift) as usize];
            *next -= 1;
            ends[*next as usize] = Point { at: end_of(point), owner: point.owner };
        }
        let mut checked = 1;
        while let Some(ahead) =
            ends[checked - 1..].windows(2).position(|pair| pair[0].at > pair[1].at)
        {
            let slot = (ends[checked + ahead].at >> shift) as usize;
            checked = index[slot + 1] as usize;
            ends[index[slot] as usize..checked].sort_by_key(|end| end.at);
        }

        if picks == Picks::LastAtOrBelow {
            hand_each_arc_to_the_point_before(&mut ends);
        }
        let wrap = Point { at: u32::MAX, owner: ends[0].owner };
        ends.extend([wrap, wrap]);
        Self { ends, index, shift, picks }
    }

    /// The number of points.
    pub(super) fn len(&self) -> usize {
        self.ends.len() - 2
    }

    /// The arc that holds `hash`. Arc `len()` is the stretch past the last point.
    #[inline(always)]
    pub(super) fn arc(&self, hash: u32) -> usize {
        let slot = ((hash >> self.shift) as usize).min(self.index.len() - 2);
        let mut arc = self.index[slot] as usize;
        arc += usize::from(self.ends[arc].at < hash);
        arc += usize::from(self.ends[arc].at < hash);
        if self.ends[arc].at < hash {
            arc +=
                self.ends[arc..self.index[slot + 1] as usize].partition_point(|end| end.at < hash);
        }
        arc
    }

    #[inline]
    pub(super) fn owner(&self, hash: u32) -> u32 {
        self.ends[self.arc(hash)].owner
    }

    /// The point that `hash` picks, as the client holds it.
    pub(super) fn point(&self, hash: u32) -> u32 {
        let arc = self.arc(hash) % self.len();
        match self.picks {
            Picks::FirstAtOrAbove => self.ends[arc].at,
            Picks::FirstAbove => self.ends[arc].at.wrapping_add(1),
            Picks::LastAtOrBelow => {
                self.ends[(arc + self.len() - 1) % self.len()].at.wrapping_add(1)
            }
        }
    }

    /// The last hash of each arc with its owner, through to `u32::MAX`.
    pub(super) fn arcs(&self) -> &[Point] {
        &self.ends[..=self.len()]
    }

    /// Puts equal points in the order that `rank` gives.
    pub(super) fn order_ties<K: Ord>(&mut self, rank: impl Fn(&Point) -> K) {
        let points = self.len();
        let ties =
            self.ends[..points].chunk_by_mut(|a, b| a.at == b.at).filter(|run| run.len() > 1);
        ties.for_each(|run| run.sort_by_cached_key(&rank));
        self.close();
    }

    /// Gives each arc the owner `new(old)`, and returns the old ones.
    pub(super) fn replace_owners(&mut self, new: impl Fn(u32) -> u32) -> Vec<u32> {
        let old = self.ends.iter().map(|end| end.owner).collect();
        self.ends.iter_mut().for_each(|end| end.owner = new(end.owner));
        old
    }

    /// Gives each arc of a server that is down to the next point with a live one, if there is any.
    pub(super) fn skip_down(&mut self, is_down: impl Fn(u32) -> bool) {
        let points = self.len();
        let mut next_live = None;
        // The first lap finds the point that follows the last one.
        for lap in 0..2 {
            for run in self.ends[..points].chunk_by_mut(|a, b| a.at == b.at).rev() {
                if !is_down(run[0].owner) {
                    next_live = Some(run[0].owner);
                } else if let (1, Some(owner)) = (lap, next_live) {
                    run[0].owner = owner;
                }
            }
        }
        self.close();
    }

    fn close(&mut self) {
        let (points, owner) = (self.len(), self.ends[0].owner);
        self.ends[points..].iter_mut().for_each(|wrap| wrap.owner = owner);
    }
}

fn hand_each_arc_to_the_point_before(ends: &mut [Point]) {
    let mut runs = ends.chunk_by(|a, b| a.at == b.at);
    let mut before = runs.next_back().map_or(0, |run| run[0].owner);
    for run in ends.chunk_by_mut(|a, b| a.at == b.at) {
        std::mem::swap(&mut run[0].owner, &mut before);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn crowded() -> impl Strategy<Value = u32> {
        prop_oneof![0..8u32, u32::MAX - 8.., 0..40_000u32, any::<u32>()]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn lookups_equal_a_scan_of_the_points(
            positions in prop::collection::vec(crowded(), 1..60),
            hashes in prop::collection::vec(crowded(), 40),
        ) {
            let points: Vec<Point> = positions.iter().zip(0..).map(|(&at, owner)| Point { at, owner }).collect();
            for picks in [Picks::FirstAtOrAbove, Picks::FirstAbove, Picks::LastAtOrBelow] {
                let ring = Ring::new(&points, picks);
                for &hash in hashes.iter().chain(&positions) {
                    let nearest = points.iter().min_by_key(|point| match picks {
                        Picks::FirstAtOrAbove => point.at.wrapping_sub(hash),
                        Picks::FirstAbove => point.at.wrapping_sub(hash).wrapping_sub(1),
                        Picks::LastAtOrBelow => hash.wrapping_sub(point.at),
                    });
                    prop_assert_eq!(Some(&Point { at: ring.point(hash), owner: ring.owner(hash) }), nearest);
                }
            }
        }
    }
}

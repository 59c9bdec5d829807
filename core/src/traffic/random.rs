//! Seeded randomness that gives the same numbers in every host.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::{Error, Result};

/// Scatters the bits of `number`, one to one. This is the output step of SplitMix64.
#[inline]
pub fn mix(number: u64) -> u64 {
    let z = number.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// Well-mixed `bits` as a number from 0 up to, but not including, 1.
#[inline]
pub fn unit(bits: u64) -> f64 {
    (bits >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// A seeded generator.
#[derive(Clone, Debug)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    /// The generator for `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number from 0 up to, but not including, 1.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        unit(self.bits())
    }

    /// A whole number below `bound`.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        let bits = self.bits();
        if cfg!(target_family = "wasm") && bound <= u32::MAX.into() {
            // The same product in halves, since a 128-bit one is a function call there.
            return ((bits >> 32) * bound + ((u64::from(bits as u32) * bound) >> 32)) >> 32;
        }
        ((u128::from(bits) * u128::from(bound)) >> 64) as u64
    }

    /// True with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    /// An exponential variate, such as the gap between Poisson arrivals.
    #[inline]
    pub fn exponential(&mut self, mean: f64) -> f64 {
        mean * self.exponentials::<1>()[0]
    }

    /// Exponential variates with mean 1. Drawn together, their logarithms overlap.
    #[inline]
    pub fn exponentials<const N: usize>(&mut self) -> [f64; N] {
        let mut variates = [0.0; N];
        variates.fill_with(|| 1.0 - self.unit());
        variates.iter_mut().for_each(|variate| *variate = -libm::log(*variate));
        variates
    }

    /// A standard normal variate.
    pub fn normal(&mut self) -> f64 {
        (2.0 * self.exponential(1.0)).sqrt() * libm::cos(std::f64::consts::TAU * self.unit())
    }

    /// A lognormal variate, whose logarithm has the standard deviation `sigma`.
    pub fn lognormal(&mut self, median: f64, sigma: f64) -> f64 {
        median * libm::exp(sigma * self.normal())
    }
}

/// A choice among a few things, each with a weight.
#[derive(Clone, Debug)]
pub struct Weighted<T> {
    /// Where the share of each thing but the last ends, from 0 to 1.
    ends: Vec<f64>,
    things: Vec<T>,
}

impl<T> Weighted<T> {
    /// The choice among (thing, weight) pairs. The weights need not add up to 1.
    pub fn new(pairs: impl IntoIterator<Item = (T, f64)>) -> Result<Self> {
        let (things, weights): (Vec<T>, Vec<f64>) =
            pairs.into_iter().filter(|(_, weight)| *weight != 0.0).unzip();
        let total: f64 = weights.iter().sum();
        if things.is_empty() || !total.is_finite() || weights.iter().any(|weight| *weight < 0.0) {
            return Err(Error::value("shares must be 0 or more, and at least one above 0"));
        }
        let running = weights[..things.len() - 1].iter().scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum / total)
        });
        Ok(Self { ends: running.collect(), things })
    }

    /// The thing at `unit`, a number from 0 to 1.
    #[inline]
    pub fn at(&self, unit: f64) -> &T {
        &self.things[self.ends.partition_point(|&end| end <= unit)]
    }

    /// A thing drawn at random. With only one, no randomness is used.
    #[inline]
    pub fn sample(&self, random: &mut Random) -> &T {
        if self.ends.is_empty() { &self.things[0] } else { self.at(random.unit()) }
    }
}

/// Zipf's law: rank `r`, counted from 0, is drawn in proportion to `(r + 1)^-alpha`.
///
/// Ranks are grouped into runs of nearly equal probability. A draw picks a run from an alias
/// table, then a rank within it, and rejects just often enough to make the law exact. Few draws
/// need a logarithm.
#[derive(Clone, Debug)]
pub struct Zipf {
    alpha: f64,
    runs: Vec<Run>,
}

#[derive(Clone, Debug)]
struct Run {
    first: u64,
    len: u64,
    /// The weight of the last rank relative to the first.
    floor: f64,
    /// The chance that a draw of this slot stays here, instead of going to the run `alias`.
    stay: f64,
    alias: usize,
}

impl Zipf {
    /// The most ranks.
    pub const MAX_COUNT: u64 = 1 << 48;
    /// The steepest law.
    pub const MAX_ALPHA: f64 = 16.0;

    /// The law over `count` ranks. An `alpha` of 0 is uniform.
    pub fn new(count: u64, alpha: f64) -> Result<Self> {
        if !(1..=Self::MAX_COUNT).contains(&count) {
            return Err(Error::value("this must be from 1 to 2^48").in_field("keys"));
        }
        if !(0.0..=Self::MAX_ALPHA).contains(&alpha) {
            return Err(Error::value("this must be from 0 to 16").in_field("alpha"));
        }
        let (mut runs, mut first) = (Vec::new(), 0);
        while first < count {
            let len = (first / 32).clamp(1, count - first);
            let floor = libm::pow((first + 1) as f64 / (first + len) as f64, alpha);
            let stay = len as f64 * libm::pow((first + 1) as f64, -alpha);
            runs.push(Run { first, len, floor, stay, alias: runs.len() });
            first += len;
        }
        link_aliases(&mut runs);
        Ok(Self { alpha, runs })
    }

    /// A rank, from 0 for the most popular.
    #[inline(always)]
    pub fn sample(&self, random: &mut Random) -> u64 {
        loop {
            let slot = random.below(self.runs.len() as u64) as usize;
            let Run { stay, alias, .. } = self.runs[slot];
            let run = &self.runs[std::hint::select_unpredictable(random.chance(stay), slot, alias)];
            let rank = run.first + random.below(run.len);
            let height = random.unit();
            let weight = || libm::pow((run.first + 1) as f64 / (rank + 1) as f64, self.alpha);
            if height < run.floor || height < weight() {
                return rank;
            }
        }
    }
}

/// Turns the weights held in `stay` into an alias table, by Vose's method.
fn link_aliases(runs: &mut [Run]) {
    let mean = runs.iter().map(|run| run.stay).sum::<f64>() / runs.len() as f64;
    runs.iter_mut().for_each(|run| run.stay /= mean);
    let (mut light, mut heavy): (Vec<usize>, Vec<usize>) =
        (0..runs.len()).partition(|&index| runs[index].stay < 1.0);
    while let (Some(taker), Some(&giver)) = (light.pop(), heavy.last()) {
        runs[taker].alias = giver;
        runs[giver].stay -= 1.0 - runs[taker].stay;
        if runs[giver].stay < 1.0 {
            light.extend(heavy.pop());
        }
    }
}

/// The standard normal quantiles at the middles of `count` equal shares, rising. `count` is even.
pub fn normal_quantiles(count: usize) -> Vec<f64> {
    use std::f64::consts::{SQRT_2, TAU};
    let mut z = 0.0;
    let upper: Vec<f64> = (0..count / 2)
        .map(|index| {
            // Newton's method, starting from the quantile before.
            for _ in 0..6 {
                let excess = libm::erf(z / SQRT_2) / 2.0 - (index as f64 + 0.5) / count as f64;
                z -= excess * TAU.sqrt() * libm::exp(z * z / 2.0);
            }
            z
        })
        .collect();
    upper.iter().rev().map(|z| -z).chain(upper.iter().copied()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zipf_follows_its_law_at_any_alpha() {
        const RANKS: usize = 500;
        const DRAWS: usize = 400_000;
        for alpha in [0.0, 0.3, 1.0, 1.2117, 2.0994] {
            let (zipf, mut random) = (Zipf::new(RANKS as u64, alpha).unwrap(), Random::new(7));
            let mut seen = [0.0; RANKS];
            (0..DRAWS).for_each(|_| seen[zipf.sample(&mut random) as usize] += 1.0);
            let weight = |rank: usize| libm::pow(rank as f64 + 1.0, -alpha);
            let scale = DRAWS as f64 / (0..RANKS).map(weight).sum::<f64>();
            let deviation = |rank| {
                let expected = weight(rank) * scale;
                (seen[rank] - expected) * (seen[rank] - expected) / expected
            };
            // Chi-squared with 499 degrees of freedom has mean 499 and deviation 32.
            let chi_squared: f64 = (0..RANKS).map(deviation).sum();
            assert!(chi_squared < 630.0, "alpha {alpha}: {chi_squared}");
        }
    }

    #[test]
    fn normal_quantiles_match_the_tables() {
        let quantiles = normal_quantiles(20);
        assert!((quantiles[19] - 1.959_964).abs() < 1e-5);
        assert!((quantiles[3] + 0.934_589).abs() < 1e-5);
    }
}

//! The memcached model against hit ratios recorded from the real server.

use std::io::Write;
use std::sync::Arc;

use memtwin_core::traffic::random::{mix, unit};
use memtwin_tests::read_json;
use serde_json::json;

use crate::{MIB, number, run_on};

/// Median, sigma and maximum.
type Sizes = (f64, f64, f64);

/// One of the workloads that the real server was sent.
#[derive(Clone, Copy)]
struct Recipe {
    name: &'static str,
    seed: u64,
    requests: u64,
    rate: u64,
    keys: u64,
    alpha: f64,
    key_size: usize,
    sizes: Sizes,
    /// From this request on, there are new keys with these sizes.
    shift: Option<(u64, Sizes)>,
    /// In each period of requests, the last so many read new keys.
    scan: Option<(u64, u64)>,
    ttls: &'static [u32],
    sets: f64,
    deletes: f64,
}

#[rustfmt::skip]
const PLAIN: Recipe = Recipe {
    name: "zipf09_fixed", seed: 101, requests: 3_000_000, rate: 50_000, keys: 1_000_000, alpha: 0.9,
    key_size: 20, sizes: (300.0, 0.0, 300.0), shift: None, scan: None, ttls: &[0], sets: 0.0, deletes: 0.0,
};

#[rustfmt::skip]
const RECIPES: [Recipe; 5] = [
    PLAIN,
    Recipe { name: "zipf07_lognormal", seed: 102, keys: 600_000, alpha: 0.7, key_size: 32, sizes: (400.0, 1.0, 1e5), ..PLAIN },
    Recipe { name: "zipf09_scan", seed: 103, rate: 12_500, keys: 200_000, key_size: 24, sizes: (500.0, 0.0, 500.0), scan: Some((300_000, 100_000)), ..PLAIN },
    Recipe { name: "size_shift", seed: 104, requests: 4_000_000, rate: 40_000, keys: 500_000, sizes: (250.0, 0.0, 250.0), shift: Some((1_600_000, (1200.0, 0.0, 1200.0))), ..PLAIN },
    Recipe { name: "zipf11_ttl_writes", seed: 105, keys: 2_000_000, alpha: 1.1, key_size: 40, sizes: (600.0, 0.7, 5e4), ttls: &[5, 15, 3600, 0], sets: 0.1, deletes: 0.01, ..PLAIN },
];

/// The runs of 1.6.45 at `-m 64`.
const NEW_MOVER: [(&str, f64); 4] = [
    ("zipf09_fixed", 0.6990),
    ("zipf07_lognormal", 0.4168),
    ("size_shift", 0.6137),
    ("zipf11_ttl_writes", 0.8074),
];

impl Recipe {
    /// Position `index` of the SplitMix64 stream numbered `stream`.
    fn uniform(&self, stream: u64, index: u64) -> f64 {
        let nth = |seed: u64, n: u64| mix(seed.wrapping_add(n.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
        unit(nth(nth(self.seed, stream), index))
    }

    fn trace(&self) -> Arc<[u8]> {
        let (mut text, mut scanned) = (Vec::new(), 0);
        let (n, e) = (self.keys, 1.0 - self.alpha);
        let span = ((n + 1) as f64).powf(e) - 1.0;
        for i in 0..self.requests {
            let mut id = ((1.0 + self.uniform(0, i) * span).powf(1.0 / e) as u64).clamp(1, n) - 1;
            let shifted = self.shift.filter(|&(at, _)| i >= at).inspect(|_| id += n);
            if self.scan.is_some_and(|(period, length)| i % period >= period - length) {
                (id, scanned) = (2 * n + scanned, scanned + 1);
            }
            let (median, sigma, max) = shifted.map_or(self.sizes, |(_, sizes)| sizes);
            let z = (-2.0 * (1.0 - self.uniform(1, id)).ln()).sqrt()
                * (std::f64::consts::TAU * self.uniform(2, id)).cos();
            let size = (median * (sigma * z).exp()).clamp(1.0, max) as u32;
            let ttl = self.ttls[(self.uniform(3, id) * self.ttls.len() as f64) as usize];
            let op = match self.uniform(4, i) {
                u if u < self.sets => "set",
                u if u < self.sets + self.deletes => "delete",
                _ => "get",
            };
            let (time, key_size, digits) = (i / self.rate, self.key_size, self.key_size - 1);
            writeln!(text, "{time},k{id:0digits$},{key_size},{size},0,{op},{ttl}").unwrap();
        }
        text.into()
    }
}

#[test]
fn hit_ratios_are_within_half_a_point_of_the_real_server() {
    let recorded = read_json("tests/capacity/data/hit_ratios.json");
    let mut errors = Vec::new();
    for recipe in RECIPES {
        let trace = recipe.trace();
        let replay = |mib: u64, version: &str, sample: f64| {
            let request = json!({
                "format": "twitter", "on_miss": "fill", "memory": mib * MIB,
                "version": version, "sample": sample,
            });
            run_on(Arc::clone(&trace), "replay", request).unwrap()
        };
        let runs = recorded["runs"].as_array().unwrap();
        for real in runs.iter().filter(|run| run["workload"] == recipe.name) {
            let mib = real["memory_mib"].as_u64().unwrap();
            let (report, sampled) = (replay(mib, "1.6.18", 1.0), replay(mib, "1.6.18", 0.1));
            assert_eq!(report["gets"], real["gets"]);
            assert_eq!(report["rate"], recipe.rate as f64);
            let points = |a: &serde_json::Value, b: &serde_json::Value| {
                100.0 * (number(&a["hit_ratio"]) - number(&b["hit_ratio"]))
            };
            let (error, drift) = (points(&report, real), points(&sampled, &report));
            let stated = 100.0 * number(&sampled["hit_ratio_error"]);
            println!("{} -m {mib}: {error:+.2}; sampled {drift:+.2} ± {stated:.2}", recipe.name);
            assert!(error.abs() <= 0.5, "{} at -m {mib} is off by {error}", recipe.name);
            assert!(drift.abs() <= 1.0, "a tenth of {} is off by {drift}", recipe.name);
            assert!(drift.abs() <= stated, "a tenth of {} states only {stated}", recipe.name);
            errors.push(error.abs());
        }
        for (name, real) in NEW_MOVER.into_iter().filter(|(name, _)| *name == recipe.name) {
            let error = 100.0 * (number(&replay(64, "1.6.45", 1.0)["hit_ratio"]) - real);
            println!("{name} -m 64, 1.6.45: {error:+.2}");
            assert!(error.abs() <= 0.5, "{name} on 1.6.45 is off by {error}");
        }
    }
    assert_eq!(errors.len(), 10);
    let mean = errors.iter().sum::<f64>() / 10.0;
    assert!(mean <= 0.15, "the mean error is {mean}");
}

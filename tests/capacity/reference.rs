//! The plain LRU against libCacheSim's miss counts on third-party traces.

use memtwin_tests::{run, third_party_trace};
use serde_json::json;

use crate::MIB;

/// A trace, its requests, the field that gives its capacities, and each capacity with its misses.
type Reference = (&'static str, u64, &'static str, &'static [(u64, u64)]);

const CLOUDPHYSICS: &str = "cloudphysics.oracleGeneral.bin.zst";

#[rustfmt::skip]
const REFERENCES: [Reference; 4] = [
    ("orm-busy.trace.xz", 5_000_000, "items", &[(625, 1_458_019), (1250, 1_020_195), (2500, 890_363), (5000, 726_938), (10_000, 525_687), (20_000, 320_243)]),
    ("web07.trace.xz", 76_118, "items", &[(300, 44_223), (1200, 36_804), (3000, 31_559), (8000, 25_180)]),
    (CLOUDPHYSICS, 113_872, "items", &[(1000, 94_823), (5000, 91_527), (10_000, 79_438), (20_000, 72_053)]),
    (CLOUDPHYSICS, 113_872, "memory", &[(16 * MIB, 95_095), (64 * MIB, 94_203), (256 * MIB, 89_783), (512 * MIB, 81_722), (1024 * MIB, 71_704)]),
];

#[test]
fn replay_gives_every_reference_miss_count() {
    for (name, requests, field, rows) in REFERENCES {
        let Some(trace) = third_party_trace(name) else { return };
        for &(capacity, misses) in rows {
            let report = run("replay", json!({ "trace": trace, "model": "lru", field: capacity }));
            assert_eq!(report["gets"], requests, "{name}");
            assert_eq!(report["misses"], misses, "{name} with {field} {capacity}");
        }
    }
}

#[test]
fn one_curve_gives_them_too() {
    for (name, _, field, rows) in REFERENCES {
        let Some(trace) = third_party_trace(name) else { return };
        let sizes: Vec<u64> = rows.iter().map(|&(capacity, _)| capacity).collect();
        let report = run("curve", json!({ "trace": trace, "model": "lru", field: sizes }));
        for (index, &(capacity, misses)) in rows.iter().enumerate() {
            assert_eq!(report["points"][index]["misses"], misses, "{name} at {capacity}");
        }
    }
}

#[test]
fn byte_miss_ratios_match_too() {
    let Some(trace) = third_party_trace(CLOUDPHYSICS) else { return };
    for (mib, expected) in [(16, 0.980_333), (256, 0.929_763), (1024, 0.700_924)] {
        let report = run("replay", json!({ "trace": trace, "model": "lru", "memory": mib * MIB }));
        assert_eq!(report["get_bytes"], 4_368_040_448_u64);
        assert_eq!(report["causes"]["first_seen"], 48_974);
        let missed = 1.0 - report["byte_hit_ratio"].as_f64().unwrap();
        assert!((missed - expected).abs() < 1e-6, "{mib} MiB: {missed}");
    }
}

#[test]
fn meta_rows_stand_for_their_op_count() {
    for (name, gets, writes, deletes) in
        [("meta-kvcache-1.csv.gz", 678, 10, 3), ("meta-kvcache-2.csv.gz", 418, 14, 1)]
    {
        let Some(trace) = third_party_trace(name) else { return };
        let report = run("replay", json!({ "trace": trace }));
        assert_eq!(report["format"], "meta");
        assert_eq!(
            [&report["gets"], &report["writes"], &report["deletes"]],
            [gets, writes, deletes]
        );
    }
}

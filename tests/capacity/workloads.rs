//! Workloads give what they describe; `generate` writes it and `describe` finds it again.

use memtwin_core::traffic::{Burst, Reading, Traffic, WorkloadPreset};
use memtwin_core::units::Duration;
use memtwin_core::{Host, request};
use memtwin_tests::{refusal, run};
use serde_json::{Value, json};

use crate::{decode, mixed_traffic, number, with};

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((number(value) - expected).abs() <= tolerance, "{value} is not near {expected}");
}

fn row<'a>(report: &'a Value, table: &str, field: &str, value: Value) -> &'a Value {
    let rows = report[table].as_array().unwrap();
    rows.iter().find(|row| row[field] == value).unwrap_or_else(|| panic!("no {value} in {rows:?}"))
}

fn gets_per_interval(workload: Value, interval: u64) -> Vec<f64> {
    let report = run("replay", json!({ "workload": workload, "items": 10, "interval": interval }));
    report["timeline"].as_array().unwrap().iter().map(|it| number(&it["gets"])).collect()
}

#[test]
fn describe_finds_what_a_workload_was_given() {
    let workload = json!({ "requests": 400_000, "families": [
        { "key": "user:{}:profile", "share": 3, "keys": 20_000, "alpha": 0, "writes": 0.2,
          "value_size": { "median": 1000, "sigma": 0.5 }, "ttl": [{ "ttl": "1h", "share": 1 }, { "ttl": 60, "share": 3 }] },
        { "key": "page/{}", "keys": 10, "key_size": 30, "deletes": 0.5, "value_size": [{ "size": 1, "share": 1 }] },
    ] });
    let report = run("describe", json!({ "workload": workload }));
    let users = row(&report, "families", "family", json!("user:*:profile"));
    assert_near(&users["share"], 0.75, 0.005);
    assert_near(&users["reads"], 0.8, 0.005);
    assert_near(&users["keys"], 20_000.0, 1.0);
    assert_near(&row(&report, "operations", "op", json!("delete"))["share"], 0.125, 0.005);
    assert_near(&row(&report, "ttls", "ttl", json!(60))["share"], 0.75, 0.015);
    assert_near(&report["median_value_size"], 1000.0, 15.0);
    assert_near(&report["p99_value_size"], 1000.0 * (0.5_f64 * 2.326).exp(), 150.0);
    assert_eq!(report["hot_keys"][0]["key"], format!("page/{:025}", 0));
}

#[test]
fn the_skew_is_found_again_even_from_a_sample() {
    for alpha in [0.7, 1.0, 1.5] {
        let workload = json!({ "keys": 3_000_000, "alpha": alpha });
        let report = run("describe", json!({ "workload": workload }));
        assert_near(&report["alpha"], alpha, 0.04);
        let distinct = run("replay", json!({ "workload": workload, "items": 3_000_000 }));
        assert_near(&report["keys"], number(&distinct["misses"]), 0.01 * number(&report["keys"]));
    }
}

#[test]
fn presets_follow_the_published_figures_and_credit_them() {
    assert_eq!(WorkloadPreset::ALL.len(), 7);
    for preset in WorkloadPreset::ALL {
        let report = run("describe", json!({ "workload": preset, "requests": 1000 }));
        assert!(report["assumptions"].to_string().contains("CC BY 4.0"));
    }
    let report = run("describe", json!({ "workload": "twitter-14", "requests": 300_000 }));
    assert_near(&report["alpha"], 1.2959, 0.04);
    assert_near(&report["rate"], 5810.0, 1.0);
    assert_near(&row(&report, "operations", "op", json!("delete"))["share"], 0.22, 0.005);
    assert_eq!([&report["mean_key_size"], &report["mean_value_size"]], [96.0, 414.0]);
    assert_eq!(report["ttls"][0]["ttl"], 86_400);
}

#[test]
fn the_rate_follows_bursts_and_the_daily_cycle() {
    let burst = json!({ "at": 10, "duration": 10, "factor": 3, "every": 30 });
    let gets = gets_per_interval(json!({ "rate": 100, "duration": 60, "bursts": [burst] }), 10);
    for (gets, expected) in gets.iter().zip([1000.0, 3000.0, 1000.0, 1000.0, 3000.0, 1000.0]) {
        assert!((gets - expected).abs() <= 3.0, "{gets}");
    }
    let daily = json!({ "amplitude": 0.5, "peak": "18h 30min" });
    let gets = gets_per_interval(json!({ "rate": 2, "duration": "1d", "daily": daily }), 3600);
    assert!((gets[18] / 7200.0 - 1.5).abs() < 0.01 && (gets[6] / 7200.0 - 0.5).abs() < 0.01);
}

#[test]
fn a_scan_reads_each_of_its_keys_once() {
    let scan = json!({ "at": 1, "keys": 300, "share": 0.5, "every": 4 });
    let workload = json!({ "keys": 5, "rate": 1000, "duration": 8, "scans": [scan] });
    let report = run("describe", json!({ "workload": workload }));
    assert_eq!([&report["keys"], &report["keys_seen_once"]], [605, 600]);
}

#[test]
fn a_caller_can_run_on_and_add_bursts() {
    let traffic: Traffic = request::parse(json!({ "rate": 1000, "requests": 10 })).unwrap();
    let mut stream =
        traffic.open(&Host::default(), Reading { endless: true, ..Reading::default() }).unwrap();
    let count_before = |stream: &mut memtwin_core::traffic::Requests, seconds| {
        while !stream.reached(Duration::seconds(seconds).0) {
            stream.pull_before(Duration::seconds(seconds).0, 300).unwrap();
        }
        stream.count()
    };
    assert_eq!(count_before(&mut stream, 5), 5000);
    let (at, duration) = (Duration::seconds(6), Duration::seconds(4));
    stream.add_burst(Burst { at, duration, factor: 5.0, every: None }).unwrap();
    assert_eq!([6, 10, 11].map(|end| count_before(&mut stream, end)), [6000, 26_000, 27_000]);
}

#[test]
fn a_generated_trace_replays_as_its_workload() {
    let folder = tempfile::tempdir().unwrap();
    let reads = json!({ "workload": { "key": "a,\"{}", "keys": 9000, "requests": 50_000, "value_size": "1k" } });
    for (traffic, name, format) in [
        (mixed_traffic(), "a.csv", "twitter"),
        (mixed_traffic(), "b.csv.gz", "csv"),
        (mixed_traffic(), "c.csv.zst", "meta"),
        (reads.clone(), "d.csv", "twitter"),
        (reads, "e.oracleGeneral.bin", "oracle-general"),
    ] {
        let path = folder.path().join(name);
        run("generate", with(&traffic, json!({ "output": path, "format": format })));
        let cache = json!({ "model": "lru", "memory": "2m", "on_miss": "fill" });
        let (direct, read) = (with(&cache, traffic), with(&cache, json!({ "trace": path })));
        let (direct, read) = (run("replay", direct), run("replay", read));
        assert_eq!(read["format"], format);
        for field in ["requests", "misses", "missed_bytes", "causes", "duration"] {
            assert_eq!(read[field], direct[field], "{name}: {field}");
        }
    }
    let path = folder.path().join("a.csv");
    let before = std::fs::read(&path).unwrap();
    refusal("generate", with(&mixed_traffic(), json!({ "output": path, "format": "keys" })));
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn the_seed_decides_the_requests() {
    let with_seed = |seed| decode(json!({ "requests": 100, "seed": seed })).unwrap();
    assert_eq!(with_seed(3), with_seed(3));
    assert_ne!(with_seed(3), with_seed(4));
}

#[test]
fn a_bad_workload_names_its_field() {
    for (workload, field) in [
        (json!("twitter-5"), "workload"),
        (json!({ "alpah": 1 }), "workload.alpah"),
        (json!({ "alpha": -1 }), "workload.alpha"),
        (json!({ "keys": 0 }), "workload.keys"),
        (json!({ "key": "user" }), "workload.key"),
        (json!({ "key_size": 300 }), "workload.key_size"),
        (json!({ "writes": 10 }), "workload.writes"),
        (json!({ "rate": 0 }), "workload.rate"),
        (json!({ "families": [{}, { "ttl": [] }] }), "workload.families[1].ttl"),
        (
            json!({ "bursts": [{ "at": 0, "duration": 1, "factor": 0 }] }),
            "workload.bursts[0].factor",
        ),
    ] {
        assert_eq!(refusal("replay", json!({ "workload": workload })).field(), Some(field));
    }
}

//! A curve is many replays, and no report depends on how it was stepped.

use memtwin_tests::{refusal, run};
use serde_json::{Value, json};

use crate::{MIB, mixed_traffic, number, run_stepped, with};

#[track_caller]
fn assert_equals_replays(request: &Value) -> Value {
    let curve = run("curve", request.clone());
    let points = curve["points"].as_array().unwrap();
    for point in points.iter().chain([&curve["ceiling"]]) {
        let replay = run("replay", with(request, json!({ "memory": point["memory"] })));
        for field in ["gets", "misses", "hit_ratio", "byte_hit_ratio", "database_reads"] {
            assert_eq!(point[field], replay[field], "{field} at {}", point["memory"]);
        }
        assert_eq!(point["evicts"], replay["evictions"] != 0, "at {}", point["memory"]);
    }
    curve
}

#[test]
fn each_point_equals_a_replay() {
    let fleet = json!({ "servers": ["a", "b", "c"], "client": "pylibmc" });
    let plain = json!({ "workload": {
        "keys": 200_000, "alpha": 0.6, "requests": 300_000,
        "value_size": { "median": 700, "sigma": 1.3 },
    } });
    for traffic in [mixed_traffic(), plain] {
        for model in ["lru", "memcached"] {
            let sizes = [2, 40, 8, 150, 2000].map(|mib| mib * MIB);
            let request = with(&traffic, json!({ "model": model, "memory": sizes }));
            assert_equals_replays(&request);
            let more = json!({ "fleet": fleet, "warmup": "70k requests", "sample": 0.5 });
            assert_equals_replays(&with(&request, more));
        }
    }
}

#[test]
fn an_item_larger_than_a_cache_does_not_flush_it() {
    let text = "key,size\na,10\nb,10\nhuge,500\na,10\nb,10\nhuge,500\n";
    let request = json!({ "trace": { "text": text }, "model": "lru", "memory": [20, 510, 520] });
    let curve = assert_equals_replays(&request);
    assert_eq!([0, 1, 2].map(|index| number(&curve["points"][index]["misses"])), [4.0, 6.0, 3.0]);
}

#[test]
fn with_no_sizes_the_curve_rises_to_its_ceiling() {
    for model in ["lru", "memcached"] {
        let curve = assert_equals_replays(&with(&mixed_traffic(), json!({ "model": model })));
        let points = curve["points"].as_array().unwrap();
        assert!(points.len() >= 8);
        assert_eq!(points.last().unwrap()["misses"], curve["ceiling"]["misses"]);
        assert!(number(&points[0]["misses"]) > number(&curve["ceiling"]["misses"]));
    }
}

#[test]
fn steps_and_threads_change_no_report() {
    let fleet = json!({ "servers": ["a", "b"], "client": "pylibmc" });
    for (operation, request) in [
        ("replay", json!({ "fleet": fleet, "memory": "4m", "warmup": "12.5s" })),
        ("curve", json!({ "model": "lru" })),
        ("curve", json!({ "fleet": fleet })),
        ("size", json!({ "database_reads": 450, "interval": 7, "warmup": "30s", "model": "lru" })),
        ("describe", json!({})),
    ] {
        let request = with(&mixed_traffic(), request);
        assert_eq!(run_stepped(operation, request.clone(), 997), run(operation, request));
    }
}

#[test]
fn a_warm_up_is_played_but_not_counted() {
    let request = with(&mixed_traffic(), json!({ "memory": "8m", "interval": "50s" }));
    let whole = run("replay", request.clone());
    let later = |field: &str| (1..3).map(|at| number(&whole["timeline"][at][field])).sum::<f64>();
    for warmup in ["50s", "50000 requests"] {
        let report = run("replay", with(&request, json!({ "warmup": warmup })));
        assert_eq!(
            [number(&report["gets"]), number(&report["misses"])],
            ["gets", "misses"].map(later)
        );
        assert_eq!(report["timeline"], whole["timeline"]);
    }
    for warmup in [json!("1h"), json!("150000 requests"), json!(500)] {
        let error = refusal("replay", with(&request, json!({ "warmup": warmup })));
        assert_eq!(error.field(), Some("warmup"));
    }
}

#[test]
fn a_cache_that_never_fills_gets_a_warning() {
    for (memory, warned) in [("1g", true), ("4m", false)] {
        let report = run("replay", with(&mixed_traffic(), json!({ "memory": memory })));
        assert_eq!(report["warnings"].to_string().contains("never filled"), warned);
    }
}

#[test]
fn causes_from_a_sample_are_close() {
    let workload = json!({ "keys": 2_000_000, "alpha": 0.7, "requests": 1_000_000 });
    let report = run("replay", json!({ "workload": workload, "items": 50_000 }));
    let unlimited = run("replay", json!({ "workload": workload, "items": 2_000_000 }));
    assert_eq!(report["causes_exact"], false);
    let [first_seen, evicted] = ["first_seen", "evicted"].map(|it| number(&report["causes"][it]));
    assert_eq!(first_seen + evicted, number(&report["misses"]));
    assert!((first_seen / number(&unlimited["misses"]) - 1.0).abs() < 0.01);
}

//! The error that a sample of keys states, against replays of every key.

use memtwin_tests::run;
use serde_json::{Value, json};

use crate::{MIB, number, with};

/// Checks 20 sets of keys, and gives the mean error stated.
#[track_caller]
fn assert_covered(workload: Value, settings: Value) -> f64 {
    let (mut covered, mut stated) = (0, 0.0);
    for seed in 100..120 {
        let keys = json!({ "key": format!("{seed}:{{}}"), "seed": seed, "requests": 150_000 });
        let request = with(&settings, json!({ "workload": with(&workload, keys) }));
        let exact = run("replay", request.clone());
        let sampled = run("replay", with(&request, json!({ "sample": 0.1 })));
        assert_eq!(sampled["gets"], exact["gets"]);
        let error = number(&sampled["hit_ratio"]) - number(&exact["hit_ratio"]);
        covered += u32::from(error.abs() <= number(&sampled["hit_ratio_error"]));
        stated += number(&sampled["hit_ratio_error"]) / 20.0;
    }
    // A true 95% interval covers fewer than 18 of 20 once in 13 tries.
    assert!(covered >= 18, "only {covered} of 20 for {workload}");
    stated
}

#[test]
fn the_error_covers_the_luck_of_the_draw_and_is_still_of_use() {
    let roomy = assert_covered(json!({ "keys": 100_000, "alpha": 0.9 }), json!({}));
    let full = assert_covered(json!({ "keys": 100_000, "alpha": 0.9 }), json!({ "items": 20_000 }));
    assert!(roomy < 0.015 && full < 0.04, "{roomy}, {full}");
}

#[test]
fn the_error_covers_a_sample_that_crowds_its_cache() {
    let warm = json!({ "items": 18_000, "warmup": "70k requests" });
    assert_covered(json!({ "keys": 20_000, "alpha": 0 }), warm);
    let sizes = json!({ "median": 400, "sigma": 1, "max": 100_000 });
    assert_covered(
        json!({ "keys": 80_000, "alpha": 0.6, "value_size": sizes }),
        json!({ "memory": "24m" }),
    );
}

#[test]
fn the_error_covers_hot_keys_that_miss_often() {
    for on_miss in ["fill", "none"] {
        assert_covered(json!({ "preset": "twitter-14" }), json!({ "on_miss": on_miss }));
    }
}

#[test]
fn a_size_states_the_error_of_a_replay_at_that_size() {
    let request = json!({ "workload": { "keys": 100_000, "alpha": 0.5, "requests": 300_000 }, "sample": 0.1 });
    let size = run("size", with(&request, json!({ "hit_ratio": 0.5 })));
    let memory = size["memory_mib"].as_u64().unwrap() * MIB;
    let replay = run("replay", with(&request, json!({ "memory": memory })));
    assert_ne!(replay["evictions"], 0);
    assert_eq!(size["hit_ratio_error"], replay["hit_ratio_error"]);
}

#[test]
fn a_curve_states_the_error_of_a_replay_at_each_size() {
    let workload = json!({ "keys": 100_000, "alpha": 0.5, "requests": 300_000 });
    for size in [json!({ "memory": "8MiB" }), json!({ "items": 20_000 })] {
        let request = with(&json!({ "workload": workload, "sample": 0.1 }), size);
        let [curve, replay] = ["curve", "replay"].map(|it| run(it, request.clone()));
        assert_ne!(replay["evictions"], 0);
        assert_eq!(curve["points"][0]["hit_ratio_error"], replay["hit_ratio_error"]);
    }
}

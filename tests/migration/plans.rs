use memtwin_tests::run;
use serde_json::{Value, json};

fn request(limit: u32, strategies: &[&str]) -> Value {
    json!({
        "before": {"servers": "a b c", "client": "dalli"}, "after": {"servers": "a b c d e f", "client": "dalli"},
        "workload": {"keys": 20_000, "alpha": 0.8, "rate": 2000, "writes": 0.02}, "interval": "2s",
        "database_limit": limit, "strategies": strategies,
    })
}

#[test]
fn migrate_repeats_each_strategys_plan_and_it_stays_under_the_limit() {
    for strategy in ["all-at-once", "one-by-one", "weight-steps", "read-old", "copy-hot"] {
        let plan = run("plan", request(520, &[strategy]));
        assert_eq!(plan["feasible"], true, "{strategy}: {}", plan["candidates"]);
        let replayed = run("migrate", plan["scenario"].clone());
        let loads: Value = replayed["timeline"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["database_reads"].clone())
            .collect();
        assert_eq!(loads, plan["best"]["database_reads"], "{strategy}");
        assert_eq!(replayed["seconds_over_limit"], 0.0);
        assert_eq!(
            plan["scenario"]["events"].as_array().unwrap().last().unwrap()["servers"]
                .as_array()
                .unwrap()
                .len(),
            6
        );
    }
}

#[test]
fn the_quickest_feasible_candidate_wins() {
    assert_eq!(run("plan", request(5000, &[]))["best"]["name"], "All at once");
    let plan = run("plan", request(520, &[]));
    let candidates = plan["candidates"].as_array().unwrap();
    assert_eq!(candidates[0]["feasible"], false);
    let feasible = candidates.iter().filter(|candidate| candidate["feasible"] == true);
    assert_eq!(
        feasible.map(|candidate| candidate["seconds"].as_f64().unwrap()).reduce(f64::min),
        plan["best"]["seconds"].as_f64()
    );
}

#[test]
fn with_no_feasible_plan_the_lowest_peak_is_given() {
    let plan = run("plan", request(10, &["one-by-one"]));
    assert_eq!(plan["feasible"], false);
    let peaks = plan["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|candidate| candidate["peak_database_reads"].as_f64().unwrap());
    assert_eq!(peaks.reduce(f64::min), plan["best"]["peak_database_reads"].as_f64());
}

#[test]
fn the_heaviest_server_is_the_worst_to_lose_and_migrate_agrees() {
    let fleet = json!({"servers": "a b:11211:4 c", "client": "dalli"});
    let workload = json!({"keys": 20_000, "rate": 2000});
    let plan = run("plan", json!({"before": fleet, "workload": workload, "database_limit": 250}));
    let events = json!([{"at": plan["start"], "kind": "fail", "servers": "b"}]);
    let failure = run(
        "migrate",
        json!({"fleet": fleet, "workload": workload, "events": events, "interval": "10s", "duration": "1min"}),
    );
    assert_eq!(
        plan["losses"][0],
        json!({"server": "b:11211", "database_reads": failure["peak_database_reads"], "survives": false})
    );
    assert_eq!(plan["losses"][2]["survives"], true);
}

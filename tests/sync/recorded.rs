//! What PostgreSQL, pgmemcache and memcached did, in `observed.json`.

use memtwin_tests::{read_json, run};
use serde_json::{Value, json};

use crate::{design, lifetime, list};

/// The recordings outside the core tier that the model also covers.
const COVERED_QUIRKS: [&str; 4] = [
    "member-trigger/timed-out-write-arrives-late",
    "member-strict/timed-out-write-arrives-late",
    "app/lease-token-reused-after-restart",
    "app/lease-set-accept-old",
];

#[test]
fn replay_matches_every_step_of_every_core_schedule() {
    let observed = read_json("tests/sync/observed.json");
    let covered =
        |s: &&Value| s["tier"] == "core" || COVERED_QUIRKS.iter().any(|id| s["id"] == *id);
    let schedules: Vec<&Value> = list(&observed["schedules"]).iter().filter(covered).collect();
    assert_eq!(schedules.len(), 104 + COVERED_QUIRKS.len());
    for schedule in schedules {
        let (id, steps) = (&schedule["id"], &schedule["steps"]);
        let request = json!({"design": design(&schedule["design"]), "initial": schedule["initial"], "steps": steps});
        let report = run("sync_replay", request);
        assert_eq!(list(&report["steps"]).len(), list(steps).len());
        for (index, (ours, real)) in list(&report["steps"]).iter().zip(list(steps)).enumerate() {
            for field in ["result", "rows", "cache", "diverged", "warnings", "woke", "marked_stale"]
            {
                assert_eq!(ours[field], real[field], "{id}, step {index}, {field}");
            }
            assert_eq!(ours["error"]["sqlstate"], real["error"]["sqlstate"], "{id}, step {index}");
        }
        assert_eq!(report["end"], schedule["end"], "{id}");
    }
}

#[test]
fn every_sweep_has_the_recorded_counts_verdict_and_shortest_length() {
    let observed = read_json("tests/sync/observed.json");
    assert_eq!(list(&observed["sweeps"]).len(), 22);
    for real in list(&observed["sweeps"]) {
        let id = &real["id"];
        let request = json!({
            "design": design(&real["design"]), "initial": real["initial"], "programs": real["programs"],
            "faults": {}, "fixes": false,
        });
        let report = run("sync_check", request);
        for field in ["interleavings", "ends", "passes_through"] {
            assert_eq!(report["sweep"][field], real[field], "{id}, {field}");
        }
        for kind in ["dirty", "stale", "ghost", "lost"] {
            let expected = match (real["ends"].get(kind), real["passes_through"].get(kind)) {
                (Some(_), _) => Some("permanent"),
                (None, passes) => passes.map(|_| "passing"),
            };
            assert_eq!(lifetime(&report, kind), expected, "{id}, {kind}");
        }
        for anomaly in
            list(&report["anomalies"]).iter().filter(|anomaly| anomaly["permanent"] == true)
        {
            let shortest = &real["shortest"][anomaly["kind"].as_str().unwrap()];
            assert_eq!(list(&anomaly["steps"]).len(), list(shortest).len(), "{id}");
        }
    }
}

/// What `steps` do to one active, cached row of the member design.
fn play(steps: Value) -> Value {
    run("sync_replay", json!({"design": "member-trigger", "steps": steps}))["steps"].clone()
}

#[test]
fn a_write_after_a_snapshot_went_out_of_date_fails() {
    let steps = play(json!([
        {"actor": "A", "op": "begin", "isolation": "repeatable read"},
        {"actor": "A", "op": "select", "id": 1},
        {"actor": "B", "op": "update", "id": 1, "set": {"num": 2}},
        {"actor": "A", "op": "update", "id": 1, "set": {"num": 3}},
        {"actor": "A", "op": "commit"},
    ]));
    assert_eq!(steps[3]["error"]["sqlstate"], "40001");
    assert_eq!(
        (&steps[4]["result"], &steps[4]["cache"]),
        (&json!("rolled_back"), &json!({"1": "2:ann:x"}))
    );
}

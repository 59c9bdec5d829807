//! The exhaustive check.

use std::collections::BTreeMap;

use memtwin_tests::{memtwin_command, run};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{FAULTS, check, lifetime, list, ops, presets};

const KINDS: [&str; 4] = ["dirty", "stale", "ghost", "lost"];

#[test]
fn the_profile_trigger_loses_users_with_no_fault() {
    let worst = &check("profile-trigger", json!({}))["anomalies"][0];
    assert_eq!((&worst["kind"], &worst["permanent"]), (&json!("lost"), &json!(true)));
    assert_eq!((ops(&worst["steps"]), &worst["faults"]), (vec!["expire"], &json!([])));
    assert_eq!(check("member-trigger", json!({}))["verdict"], "passing");
}

#[test]
fn invalidating_before_commit_leaves_an_old_row_until_expiry() {
    for preset in ["cache-aside-early", "trigger-delete"] {
        let worst = &check(preset, json!({}))["anomalies"][0];
        assert_eq!((&worst["kind"], &worst["permanent"]), (&json!("stale"), &json!(true)));
        let text = run("sync_show", json!({"design": preset}))["text"]
            .as_str()
            .unwrap()
            .replace("\"fill\"", "\"fill\", ttl = \"5m\"");
        let worst = &check(json!({"text": text}), json!({}))["anomalies"][0];
        assert_eq!((&worst["lifetime"], &worst["bound"]), (&json!("bounded"), &json!(300.0)));
    }
    let steps = json!([
        {"actor": "W", "op": "begin"}, {"actor": "W", "op": "update", "id": 1, "set": {"num": 2}},
        {"actor": "R", "op": "get", "key": "1"}, {"actor": "R", "op": "select", "id": 1},
        {"actor": "R", "op": "set", "key": "1"}, {"actor": "W", "op": "commit"},
    ]);
    let report = run("sync_replay", json!({"design": "trigger-delete", "steps": steps}));
    assert_eq!(report["end"]["diverged"], json!({"1": "stale"}));
}

#[test]
fn a_slow_reader_does_too_unless_it_holds_a_lease() {
    let report = run("sync_check", json!({"design": "cache-aside", "faults": {}}));
    let worst = &report["anomalies"][0];
    assert_eq!(
        ops(&worst["steps"]),
        ["get", "select", "begin", "update", "commit", "cache_delete", "set"]
    );
    assert_eq!((&worst["kind"], &worst["fix"]["preset"]), (&json!("stale"), &json!("lease")));
    assert_eq!(check("lease", json!({}))["verdict"], "passing");
}

#[test]
fn a_search_result_is_served_as_a_page() {
    let report = check("wiki-pages-shared-keys", json!({}));
    assert!(
        report["anomalies"][0]["words"]
            .as_str()
            .unwrap()
            .starts_with("A search result is served as the page")
    );
    assert!(report["warnings"][0].as_str().unwrap().contains("share the key"));
    assert_eq!(lifetime(&check("wiki-pages", json!({})), "dirty"), None);
}

#[test]
fn only_the_locking_repair_does_no_harm_and_both_bound_the_damage() {
    assert_eq!(lifetime(&check("member-repair", json!({})), "stale"), Some("bounded"));
    assert_eq!(check("member-repair-locking", json!({}))["verdict"], "passing");
    let worst = &check("member-repair-locking", json!({"evict": {}}))["anomalies"][0];
    assert_eq!((&worst["kind"], &worst["bound"]), (&json!("lost"), &json!(1800.0)));
}

#[test]
fn every_counterexample_replays_to_its_anomaly() {
    let mut replayed = 0;
    for preset in presets() {
        for fault in FAULTS {
            for anomaly in list(&check(preset.as_str(), json!({fault: {}}))["anomalies"]) {
                let request = json!({"design": preset, "initial": anomaly["initial"], "steps": anomaly["steps"]});
                let key = anomaly["key"].as_str().unwrap();
                assert_eq!(
                    run("sync_replay", request)["end"]["diverged"][key],
                    anomaly["kind"],
                    "{preset}, {fault}"
                );
                assert!(list(&anomaly["faults"]).len() <= 1);
                replayed += 1;
            }
        }
    }
    assert!(replayed > 500);
}

#[test]
fn a_named_fix_is_free_of_its_anomaly_under_the_same_faults() {
    let faults = json!({"rollback": {}, "lost_write": {}});
    for preset in ["profile-trigger", "member-trigger", "write-through-early", "notify"] {
        for anomaly in
            list(&run("sync_check", json!({"design": preset, "faults": faults}))["anomalies"])
        {
            let there = check(anomaly["fix"]["preset"].as_str().expect("a fix"), faults.clone());
            let expected = (anomaly["fix"]["still_passes"] == true).then_some("passing");
            assert_eq!(lifetime(&there, anomaly["kind"].as_str().unwrap()), expected, "{preset}");
        }
    }
}

/// With `initial`, the search keeps every value's text and renumbers nothing.
#[test]
fn renumbering_versions_changes_no_verdict() {
    let row = json!({"1": {"active": true, "name": "ann", "num": 1, "note": "x"}});
    for preset in
        ["cache-aside", "write-through-early", "cas", "lease", "notify", "cdc", "lease-replica"]
    {
        for fault in ["rollback", "late_write", "crash", "replica_lag"] {
            let literal = [json!({}), json!({"1": "1:ann:x"})].map(|cache| {
                let initial = json!({"rows": row, "cache": cache});
                run("sync_check", json!({"design": preset, "faults": {fault: {}}, "initial": initial, "fixes": false}))
            });
            let renumbered = check(preset, json!({fault: {}}));
            for kind in KINDS {
                let worst = literal.iter().map(|report| lifetime(report, kind)).max().unwrap();
                assert_eq!(lifetime(&renumbered, kind), worst, "{preset}, {fault}, {kind}");
            }
        }
    }
}

#[test]
fn a_search_that_hits_its_limit_is_never_safe() {
    let safe = run("sync_check", json!({"design": "trigger-delete-locking"}));
    assert_eq!(safe["verdict"], "safe");
    assert_eq!(safe["bounds"]["words"], "1 row; 2 × read, 2 × write; 1 × rollback, 1 × evict");
    let limit = safe["states"].as_u64().unwrap() - 1;
    assert_eq!(
        run("sync_check", json!({"design": "trigger-delete-locking", "max_states": limit}))["verdict"],
        "incomplete"
    );
}

#[test]
fn the_command_fails_on_a_permanent_anomaly_or_an_incomplete_search() {
    let code = |arguments: &[&str]| {
        memtwin_command().args(["sync", "check"]).args(arguments).output().unwrap().status.code()
    };
    assert_eq!(code(&["cache-aside"]), Some(1));
    assert_eq!(code(&["lease"]), Some(0));
    assert_eq!(code(&["wiki-pages"]), Some(0));
    assert_eq!(code(&["lease", "--max-states", "10"]), Some(1));
    assert_eq!(code(&["laese"]), Some(2));
}

/// Counts the endings of two programs with nothing but replays of ever longer schedules.
fn count_by_replay(
    design: &str,
    done: &[Value],
    left: [&[Value]; 2],
    ends: &mut BTreeMap<String, u64>,
) {
    let play = |steps: &[Value]| run("sync_replay", json!({"design": design, "steps": steps}));
    let mut ended = true;
    for (index, program) in left.iter().enumerate().filter(|(_, program)| !program.is_empty()) {
        let mut step = program[0].clone();
        step["actor"] = ["A", "B"][index].into();
        let longer = [done, &[step]].concat();
        if play(&longer)["steps"][done.len()]["result"] != "blocked" {
            let mut left = left;
            left[index] = &program[1..];
            count_by_replay(design, &longer, left, ends);
            ended = false;
        }
    }
    if ended {
        let end = play(done)["end"]["diverged"]["1"].as_str().unwrap_or("agree").to_owned();
        *ends.entry(end).or_default() += 1;
    }
}

fn any_step() -> impl Strategy<Value = Value> {
    let on_key =
        ["get", "set", "add", "cas", "lease_get", "lease_set", "cache_delete", "mark_stale"];
    let mut steps = on_key.map(|op| json!({"op": op, "key": "1"})).to_vec();
    steps.extend(
        ["begin", "commit", "rollback", "savepoint", "rollback_to_savepoint"]
            .map(|op| json!({"op": op})),
    );
    steps.extend([
        json!({"op": "begin", "isolation": "repeatable read"}),
        json!({"op": "select", "id": 1}),
        json!({"op": "select", "id": 1, "lock": true}),
        json!({"op": "select", "id": 1, "replica": true}),
        json!({"op": "update", "id": 1, "set": {"num": 2}}),
        json!({"op": "update", "id": 1, "set": {"num": 3}}),
        json!({"op": "update", "id": 1, "set": {"num": 100}}),
        json!({"op": "update", "id": 1, "set": {"active": false}}),
        json!({"op": "delete", "id": 1}),
    ]);
    prop::sample::select(steps)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn packed_states_lose_nothing_that_a_replay_keeps(
        design in prop::sample::select(vec!["member-trigger", "member-deferred", "trigger-delete", "cdc"]),
        a in prop::collection::vec(any_step(), 4),
        b in prop::collection::vec(any_step(), 3),
    ) {
        let mut ends = BTreeMap::new();
        count_by_replay(design, &[], [&a, &b], &mut ends);
        let report = run("sync_check", json!({"design": design, "programs": {"A": a, "B": b}, "faults": {}, "fixes": false}));
        prop_assert_eq!(&report["sweep"]["ends"], &json!(ends));
    }
}

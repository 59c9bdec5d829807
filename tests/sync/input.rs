//! Designs and schedules as people write them, right and wrong.

use memtwin_core::Code;
use memtwin_tests::{refusal, run, try_run};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{FAULTS, check, presets};

const SOUND: &str = r#"keys.row = { template = "row:{id}", on_miss = "fill" }
check = { instances = { write = 2 } }
faults.crash = { program = "write" }

[programs.write]
on = "request"
steps = [
  "begin",
  "update",
  "commit",
  { op = "cache_delete" },
]

[load]
rates = { write = "5/s" }
"#;

#[test]
fn a_faulty_design_gets_its_line_and_the_reason() {
    for (sound, faulty, line, reason) in [
        ("\"update\"", "\"updaet\"", 9, "did you mean \"update\""),
        ("\"update\",", "\"update\"", 10, "not valid TOML"),
        ("\"begin\"", "\"select\"", 10, "each `begin` needs"),
        ("\"commit\"", "\"select\"", 7, "never ends"),
        ("\"cache_delete\"", "\"cas\"", 11, "needs the token"),
        ("\"cache_delete\"", "\"cache_delete\", lock = true", 11, "takes no `lock`"),
        ("\"cache_delete\"", "\"cache_delete\", if = \"insert\"", 11, "cannot test insert"),
        ("\"cache_delete\"", "\"cache_delete\", cache = \"b\"", 11, "unknown cache"),
        ("\"cache_delete\"", "\"evict\"", 11, "cannot have"),
        ("row:{id}", "row {id}", 1, "a space"),
        ("row:{id}", "row", 1, "holds {id} once"),
        ("\"fill\"", "\"fill\", ttl = \"soon\"", 1, "not a duration"),
        ("\"request\"", "\"timer\"", 5, "needs a period"),
        ("{ write = 2 }", "{ wirte = 2 }", 2, "did you mean \"write\""),
        ("{ write = 2 }", "{ write = 33 }", 2, "at most 32"),
        ("keys.row", &format!("keys.{}", "r".repeat(101)), 1, "at most 100 bytes"),
        ("{ write = 2 }", &"[".repeat(100_000), 2, "deeper than 64"),
        ("faults.crash", "faults.crush", 3, "did you mean \"crash\""),
        ("program = \"write\"", "probability = 2", 3, "from 0 to 1"),
        ("{ write = \"5/s\" }", "{ read = \"5/s\" }", 15, "unknown request program"),
    ] {
        let error =
            refusal("sync_check", json!({"design": {"text": SOUND.replace(sound, faulty)}}));
        assert!(error.line() == Some(line) && error.reason().contains(reason), "{faulty}: {error}");
    }
}

#[test]
fn a_shown_preset_checks_the_same_however_it_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    for preset in presets() {
        let text = run("sync_show", json!({"design": preset}))["text"].as_str().unwrap().to_owned();
        let file = folder.path().join("mine.toml");
        let saved = text
            .trim_end()
            .replace('\n', "\r\n\r\n")
            .replace("\"request\"", "\"Request\"")
            .replace("\"begin\"", "\"BEGIN\"");
        std::fs::write(&file, format!("\u{feff}{saved}")).unwrap();
        assert_eq!(
            check(json!(file), json!({}))["anomalies"],
            check(preset, json!({}))["anomalies"]
        );
    }
}

#[test]
fn a_ttl_over_thirty_days_keeps_nothing() {
    let text = run("sync_show", json!({"design": "profile-trigger"}))["text"]
        .as_str()
        .unwrap()
        .replace("2 days", "31 days");
    let report = check(json!({"text": text}), json!({}));
    assert!(report["warnings"][0].as_str().unwrap().contains("over 30 days"));
    assert_eq!(
        (&report["anomalies"][0]["kind"], &report["anomalies"][0]["steps"]),
        (&json!("lost"), &json!([]))
    );
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let waits = vec![json!({"op": "wait", "seconds": 1}); 10_001];
    for (operation, changes, field) in [
        ("sync_check", json!({"rows": 5}), "rows"),
        ("sync_check", json!({"instances": {"read": 4_000_000_000u32}}), "instances"),
        ("sync_check", json!({"faults": {"evict": {"max": 9}}}), "faults.evict.max"),
        ("sync_check", json!({"max_states": 50_000_001}), "max_states"),
        ("sync_replay", json!({"steps": waits}), "steps"),
        ("sync_simulate", json!({"duration": "11 years"}), "duration"),
        ("sync_simulate", json!({"load": {"rates": {"read": 1e12}}}), "duration"),
        ("sync_simulate", json!({"interval": "1ms"}), "interval"),
        ("sync_simulate", json!({"runs": 1001}), "runs"),
        ("sync_simulate", json!({"load": {"rows": 50_000_001}}), "load.rows"),
        (
            "sync_simulate",
            json!({"load": {"rates": {"read": 1e5}, "latency": {"cache": "1m"}}}),
            "load",
        ),
    ] {
        let mut request = changes;
        request["design"] = "cache-aside".into();
        let error = refusal(operation, request);
        assert_eq!((error.code(), error.field()), (Code::LimitExceeded, Some(field)), "{error}");
    }
}

fn any_step() -> impl Strategy<Value = Value> {
    let plain = [
        "get",
        "lease_get",
        "set",
        "add",
        "replace",
        "cas",
        "lease_set",
        "set_if_newer",
        "cache_delete",
        "mark_stale",
        "select",
        "update",
        "insert",
        "delete",
        "ack",
    ];
    let mut steps = plain.map(|op| json!([op])).to_vec();
    steps.extend([
        json!(["begin", "update", "savepoint", "update", "rollback_to_savepoint", "commit"]),
        json!([{"op": "begin", "isolation": "repeatable read"}, "select", "update", "set", "commit"]),
        json!(["begin", {"op": "select", "lock": true}, {"op": "get", "stop_on": "miss"}, "update", "commit"]),
        json!([{"op": "select", "replica": true}]),
        json!([{"op": "update", "if": "hit"}]),
        json!([{"op": "get", "retry_on": "miss"}]),
        json!([{"op": "add", "retry_on": "refused", "on_error": "abort"}]),
        json!([{"op": "set", "value": "", "ttl": "5s"}]),
    ]);
    prop::sample::select(steps)
}

fn any_program() -> impl Strategy<Value = Value> {
    let starters = vec![
        json!({"on": "request"}),
        json!({"on": "request"}),
        json!({"on": "row_change", "events": ["insert", "update", "delete"]}),
        json!({"on": "row_change", "fires": "before_commit"}),
        json!({"on": "feed", "feed": "wal", "workers": 2}),
        json!({"on": "feed", "feed": "notify"}),
        json!({"on": "timer", "every": "1s", "scan": "entries"}),
        json!({"on": "cache_start", "scan": "rows"}),
    ];
    (prop::sample::select(starters), prop::collection::vec(any_step(), 1..4)).prop_map(
        |(mut program, steps)| {
            program["steps"] =
                steps.iter().flat_map(|steps| steps.as_array().unwrap().clone()).collect();
            program
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_design_that_loads_can_be_checked_replayed_and_simulated(
        programs in [any_program(), any_program()],
        faults in prop::sample::subsequence(FAULTS.to_vec(), 0..3),
        (absent, ttl, two_caches, rows) in (any::<bool>(), 0..2, any::<bool>(), 1..3),
    ) {
        let faults = Value::from_iter(faults.into_iter().map(|fault| (fault, json!({"rate": 2, "lasts": "100ms"}))));
        let design = json!({
            "keys": {"row": {"template": "{id}", "on_miss": if absent { "absent" } else { "fill" }, "ttl": ttl}},
            "cache": {"names": &["a", "b"][..1 + usize::from(two_caches)]},
            "programs": {"write": {"on": "request", "steps": ["update"]}, "p": programs[0], "q": programs[1]},
            "faults": faults,
            "load": {"rows": 3, "withdrawals": 0.3, "rates": {"write": 30}, "db": {"slots": 2, "timeout": "50ms"}},
        });
        if try_run("sync_show", json!({"design": design})).is_ok() {
            let report = run("sync_check", json!({"design": design, "rows": rows, "max_states": 3000, "fixes": false}));
            for anomaly in report["anomalies"].as_array().unwrap() {
                let request = json!({"design": design, "initial": anomaly["initial"], "steps": anomaly["steps"]});
                let diverged = &run("sync_replay", request)["end"]["diverged"][anomaly["key"].as_str().unwrap()];
                // With two caches the key shows the first one's divergence.
                prop_assert!(*diverged == anomaly["kind"] || (two_caches && !diverged.is_null()), "{anomaly}");
            }
            let requests = ["p", "q"].into_iter().zip(&programs).filter(|(_, program)| program["on"] == "request");
            let rates = Value::from_iter(requests.map(|(name, _)| (name, 50)));
            run("sync_simulate", json!({"design": design, "duration": "3s", "runs": 1, "load": {"rates": rates}}));
        }
    }
}

//! Single events and strategies, on traffic whose right answer can be worked out by hand.

use memtwin_core::Code;
use memtwin_tests::{refusal, run};
use serde_json::{Value, json};

use crate::column;

const KEYS: u64 = 4000;

/// One operation on every key in each second.
fn rounds(operations: &[&str], events: Value) -> Value {
    let mut text = String::from("time,key,operation,size\n");
    for (second, operation) in operations.iter().enumerate() {
        text.extend((0..KEYS).map(|key| format!("{second},key-{key},{operation},100\n")));
    }
    json!({
        "fleet": {"servers": "a b c", "client": "dalli"}, "events": events,
        "trace": {"text": text}, "format": "csv", "on_miss": "fill", "interval": "1s",
    })
}

fn moved(after: &str) -> u64 {
    let keys: Vec<_> = (0..KEYS).map(|key| format!("key-{key}")).collect();
    let fleet = |servers| json!({"servers": servers, "client": "dalli"});
    run("reshard", json!({"before": fleet("a b c"), "after": fleet(after), "keys": keys}))["moved"]
        .as_u64()
        .unwrap()
}

#[test]
fn with_two_lists_a_delete_reaches_one_of_a_keys_two_homes() {
    let mut operations = vec!["get"; 12];
    operations.extend(["delete", "get"]);
    let report = run(
        "migrate",
        rounds(&operations, json!([{"at": 0, "kind": "add", "servers": "d", "hosts": 0.5}])),
    );
    let two_homes = (column(&report, "misses")[..12].iter().sum::<u64>() - KEYS) as f64;
    assert!((0.2..0.3).contains(&(two_homes / KEYS as f64)));
    // Half the readers look in the home that the delete did not reach.
    assert!((report["stale_reads"].as_f64().unwrap() / two_homes - 0.5).abs() < 0.05);
}

#[test]
fn a_server_that_returns_serves_old_values_unless_it_is_flushed() {
    for (flush, stale) in [(false, moved("b c")), (true, 0)] {
        let events = json!([{"at": 1, "kind": "fail", "servers": "a"}, {"at": 2, "kind": "recover", "servers": "a", "flush": flush}]);
        assert_eq!(
            column(&run("migrate", rounds(&["set", "set", "get"], events)), "stale_reads"),
            [0, 0, stale]
        );
    }
}

#[test]
fn a_failure_costs_every_read_until_clients_notice() {
    let lost = moved("b c");
    let events = json!([{"at": 1, "kind": "fail", "servers": "a", "detection": "2s"}]);
    assert_eq!(
        column(&run("migrate", rounds(&["get"; 5], events)), "misses"),
        [KEYS, lost, lost, lost, 0]
    );
}

#[test]
fn a_spare_pool_refills_once_in_each_ttl() {
    let lost = moved("b c");
    let events = json!([{"at": 1, "kind": "fail", "servers": "a", "strategy": "spare-pool", "spares": 2, "spare_ttl": "2s"}]);
    let report = run("migrate", rounds(&["get"; 5], events));
    assert_eq!(column(&report, "misses"), [KEYS, lost, 0, lost, 0]);
    assert_eq!(report["servers"][4], "spare 2");
}

#[test]
fn copying_spares_as_many_misses_as_it_has_time_for() {
    let event = json!([{"at": 1, "kind": "add", "servers": "d", "strategy": "copy-hot", "copy_rate": 100, "duration": "2s"}]);
    assert_eq!(
        column(&run("migrate", rounds(&["get"; 4], event)), "misses"),
        [KEYS, 0, 0, moved("a b c d") - 200]
    );
    let event =
        json!([{"at": 1, "kind": "add", "servers": "d", "strategy": "copy-hot", "copy_rate": 700}]);
    let report = run("migrate", rounds(&["get", "get", "set", "get"], event));
    assert_eq!((&report["misses"], &report["stale_reads"]), (&KEYS.into(), &0.into()));
}

#[test]
fn steps_spread_the_misses() {
    let event = json!([{"at": 1, "kind": "add", "servers": "d e", "strategy": "one-by-one", "every": "2s"}]);
    let misses = column(&run("migrate", rounds(&["get"; 4], event)), "misses");
    assert_eq!(misses[..3], [KEYS, moved("a b c d"), 0]);
    assert!((700..900).contains(&misses[3]));
    let event = json!([{"at": 1, "kind": "add", "servers": "d", "strategy": "weight-steps", "steps": 2, "every": "1s"}]);
    let misses = column(&run("migrate", rounds(&["get"; 3], event)), "misses");
    assert_eq!(misses[1], moved("a:11211:2 b:11211:2 c:11211:2 d"));
}

#[test]
fn a_new_prefix_loses_every_item() {
    let event = json!([{"at": 1, "kind": "switch-client", "prefix": "v2"}]);
    assert_eq!(column(&run("migrate", rounds(&["get"; 3], event)), "misses"), [KEYS, KEYS, 0]);
}

#[test]
fn a_burst_multiplies_the_rate() {
    let report = run(
        "migrate",
        json!({
            "fleet": {"servers": "a", "client": "dalli"}, "workload": {"keys": 100, "rate": 1000, "duration": "30s"},
            "interval": "10s", "events": [{"at": "10s", "kind": "burst", "factor": 3, "duration": "10s"}],
        }),
    );
    assert_eq!(column(&report, "gets"), [10_000, 30_000, 10_000]);
}

#[test]
fn a_sample_of_the_keys_predicts_the_whole_within_its_stated_error() {
    let peak = |sample| {
        let report = run(
            "migrate",
            json!({
                "fleet": {"servers": "a b c d", "client": "dalli"}, "memory": "32MiB", "sample": sample, "warmup": "30s",
                "workload": {"keys": 1_000_000, "alpha": 0.9, "rate": 50_000, "duration": "20s"},
                "interval": "10s", "events": [{"at": "10s", "kind": "remove", "servers": "d"}],
            }),
        );
        (report["peak_database_reads"].as_f64().unwrap(), report["sample_error"].as_f64())
    };
    let ((whole, _), (sampled, error)) = (peak(1.0), peak(0.05));
    assert!(
        (sampled - whole).abs() < 3.0 * error.unwrap() && error.unwrap() < 0.03 * whole,
        "{sampled} ± {error:?} for {whole}"
    );
}

#[test]
fn a_sampled_workload_keeps_the_load_of_its_hottest_keys() {
    for (event, figure) in [
        (json!({"at": "5s", "kind": "fail", "servers": "b", "detection": "1h"}), "misses"),
        (json!({"at": "5s", "kind": "restart", "servers": "b"}), "misses"),
        (json!({"at": "5s", "kind": "add", "servers": "e", "hosts": 0.5}), "stale_reads"),
    ] {
        let [whole, sampled] = [1.0, 0.05].map(|sample| {
            let request = json!({
                "fleet": {"servers": "a b c d", "client": "dalli"}, "sample": sample, "warmup": "10s",
                "workload": {"keys": 500_000, "alpha": 1.1, "deletes": 0.1, "rate": 50_000, "duration": "20s"},
                "events": [event],
            });
            run("migrate", request)[figure].as_f64().unwrap()
        });
        assert!((sampled / whole - 1.0).abs() < 0.1, "{event}: {sampled} {figure} for {whole}");
    }
}

#[test]
fn a_study_past_a_limit_is_refused_before_it_runs() {
    let servers = |count: u32| (0..count).map(|number| format!("s{number}")).collect::<Vec<_>>();
    let fleet = |count| json!({"servers": servers(count), "client": "gomemcache"});
    let one_by_one =
        json!({"at": 1, "kind": "remove", "servers": servers(1000), "strategy": "one-by-one"});
    for (operation, request, field) in [
        ("migrate", json!({"fleet": fleet(10_001)}), "fleet.servers"),
        ("replay", json!({"fleet": fleet(10_001), "workload": {}}), "fleet.servers"),
        ("migrate", json!({"fleet": fleet(3000), "events": [one_by_one]}), "events[0]"),
        ("migrate", json!({"fleet": fleet(3), "duration": "3000d"}), "interval"),
        ("plan", json!({"before": fleet(3), "database_limit": 1, "at": "3000d"}), "interval"),
    ] {
        let error = refusal(operation, request);
        assert_eq!((error.code(), error.field()), (Code::LimitExceeded, Some(field)), "{error}");
    }
}

#[test]
fn a_warmed_fleet_expires_its_keys_evenly() {
    let workload =
        json!({"keys": 6000, "alpha": 0, "rate": 5000, "ttl": "1min", "duration": "2min"});
    let report =
        run("migrate", json!({"fleet": {"servers": "a", "client": "dalli"}, "workload": workload}));
    // Each key misses once in a TTL and the 1.2 s until its next read: 980 keys in 10 s.
    let misses = column(&report, "misses");
    assert!(misses.iter().all(|misses| (850..1110).contains(misses)), "{misses:?}");
}

#[test]
fn a_bad_event_is_named() {
    for (event, field) in [
        (json!({"at": 1, "kind": "remove", "servers": "x"}), "events[1].servers[0]"),
        (json!({"at": 1, "kind": "remove", "servers": "a b c d"}), "events[1].servers"),
        (json!({"at": 1, "kind": "add", "servers": "a"}), "events[1].servers"),
        (json!({"at": 1, "kind": "recover", "servers": "a"}), "events[1].servers"),
        (json!({"at": 2, "kind": "fail", "servers": "a"}), "events[1].at"),
        (json!({"at": 1, "kind": "fail", "servers": "a", "flush": true}), "events[1].flush"),
        (json!({"at": 1, "kind": "fail", "server": "a"}), "events[1].server"),
        (json!({"at": 1, "kind": "explode"}), "events[1].kind"),
    ] {
        let error = refusal(
            "migrate",
            rounds(&["get"; 2], json!([{"at": 0, "kind": "add", "servers": "d"}, event])),
        );
        assert_eq!(error.field(), Some(field), "{error}");
    }
}

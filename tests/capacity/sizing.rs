//! `size` gives the least memory at which a replay meets the goal.

use std::io::Cursor;

use memtwin_core::host::{Attachment, Stream};
use memtwin_core::{Host, operations};
use memtwin_tests::run;
use serde_json::{Value, json};

use crate::{MIB, mixed_traffic, number, with};

fn traffic() -> Value {
    json!({ "workload": { "keys": 60_000, "alpha": 0.8, "requests": 200_000, "rate": 2000, "value_size": 900 } })
}

/// Checks that a replay meets the goal at `mib`, and not with 1 MiB less.
#[track_caller]
fn assert_least(request: &Value, mib: &Value, meets: impl Fn(&Value) -> bool) {
    let at = |mib: u64| meets(&run("replay", with(request, json!({ "memory": mib * MIB }))));
    let mib = mib.as_u64().expect("a size");
    assert!(at(mib) && !at(mib - 1), "-m {mib} is not the least");
}

#[test]
fn for_a_hit_ratio_with_a_better_growth_factor() {
    let report = run("size", with(&traffic(), json!({ "hit_ratio": 0.72 })));
    let meets = |replay: &Value| number(&replay["hit_ratio"]) >= 0.72;
    assert_least(&traffic(), &report["memory_mib"], meets);
    // Items of 968 bytes take chunks of 1184 by default.
    let tuned = with(&traffic(), json!({ "growth_factor": report["better_growth_factor"] }));
    assert_least(&tuned, &report["better_memory_mib"], meets);
    assert!(number(&report["better_memory_mib"]) < 0.9 * number(&report["memory_mib"]));
    assert_eq!(report["overhead_mib"], 11);
}

#[test]
fn for_the_busiest_interval_of_the_database() {
    let request = with(&traffic(), json!({ "warmup": "40s", "interval": "10s", "model": "lru" }));
    let report = run("size", with(&request, json!({ "database_reads": "600/s" })));
    assert_least(&request, &report["memory_mib"], |replay| {
        replay["timeline"].as_array().unwrap()[4..]
            .iter()
            .all(|it| number(&it["database_reads"]) <= 600.0)
    });
}

#[test]
fn for_no_evictions() {
    for model in ["lru", "memcached"] {
        let request = with(&mixed_traffic(), json!({ "model": model }));
        let report = run("size", with(&request, json!({ "no_evictions": true })));
        assert_least(&request, &report["memory_mib"], |replay| replay["evictions"] == 0);
    }
}

#[test]
fn for_a_fleet_that_may_lose_a_server() {
    let fleet =
        |servers: Vec<&str>| json!({ "fleet": { "servers": servers, "client": "pylibmc" } });
    let all = vec!["a:11211", "b:11211", "c:11211"];
    let request = with(&traffic(), fleet(all.clone()));
    let report = run("size", with(&request, json!({ "hit_ratio": 0.72 })));
    let meets = |replay: &Value| number(&replay["hit_ratio"]) >= 0.72;
    assert_least(&request, &report["memory_mib"], meets);
    assert_eq!(number(&report["total_mib"]), 3.0 * number(&report["memory_mib"]));
    let left = all.into_iter().filter(|server| report["lost_server"] != *server).collect();
    assert_least(&with(&traffic(), fleet(left)), &report["headroom_memory_mib"], meets);
}

#[test]
fn a_goal_out_of_reach_gets_the_reason_and_the_best_possible() {
    let request = with(&traffic(), json!({ "ttl": "1s" }));
    let report = run("size", with(&request, json!({ "hit_ratio": 0.9 })));
    assert_eq!((&report["reachable"], &report["memory_mib"]), (&json!(false), &Value::Null));
    assert!(report["reason"].as_str().unwrap().contains("Longer TTLs"), "{}", report["reason"]);
    let memory = report["best_memory_mib"].as_u64().unwrap() * MIB;
    let best = run("replay", with(&request, json!({ "memory": memory })));
    assert_eq!(report["best_hit_ratio"], best["hit_ratio"]);

    let report = run("size", json!({ "value_size": "2m", "requests": 10, "no_evictions": true }));
    assert!(report["reason"].as_str().unwrap().contains("too large"));
}

#[test]
fn a_stream_is_sized_as_a_file_is() {
    let text: String = (0..40_000).map(|n| format!("key:{}\n", n % 10_000)).collect();
    let request = json!({ "hit_ratio": 0.7, "value_size": 1000, "model": "lru" });
    let (host, reader) = (Host::default(), Box::new(Cursor::new(text)));
    host.attach(
        "pipe",
        Attachment::Stream(Some(Stream { name: "pipe".into(), reader, len: None })),
    );
    let request = with(&request, json!({ "trace": { "attached": "pipe" } }));
    // A loop over 10,000,000 bytes hits only once they all fit.
    assert_eq!(
        operations::find("size").unwrap().run(request, &host).unwrap().report()["memory_mib"],
        10
    );
}

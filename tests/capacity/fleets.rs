//! A fleet is its servers, each on its own share of the keys.

use memtwin_core::placement::Fleet;
use memtwin_core::request::parse;
use memtwin_tests::{refusal, run};
use serde_json::{Value, json};

use crate::{decode, mixed_traffic, number, with};

fn fleet() -> Value {
    json!({ "servers": "a:1:1 b:1:3 c:1:2 d:1:1 e:1:1", "client": "pylibmc", "distribution": "ketama-weighted" })
}

#[test]
fn each_server_does_as_it_would_alone() {
    let traffic = json!({ "workload": { "keys": 20_000, "requests": 60_000 } });
    let report = run("replay", with(&traffic, json!({ "fleet": fleet(), "items": 500 })));
    let placement: Fleet = parse(fleet()).unwrap();
    let requests = decode(traffic).unwrap();
    let mut misses = 0.0;
    for (index, server) in report["servers"].as_array().unwrap().iter().enumerate() {
        let own =
            requests.iter().filter(|(key, _)| placement.locate(key.as_bytes()) == Some(index));
        let text: String = own.map(|(key, _)| format!("{key}\n")).collect();
        let alone = run("replay", json!({ "trace": { "text": text }, "items": 500 }));
        assert_eq!((&server["gets"], &server["misses"]), (&alone["gets"], &alone["misses"]));
        misses += number(&alone["misses"]);
    }
    assert_eq!(number(&report["misses"]), misses);
}

#[test]
fn a_server_listed_twice_is_one_cache() {
    let fleet = json!({ "servers": ["a:1", "a:1"], "client": "gomemcache" });
    let request = with(&mixed_traffic(), json!({ "items": 1000 }));
    let twice = run("replay", with(&request, json!({ "fleet": fleet })));
    assert_eq!(twice["misses"], run("replay", request)["misses"]);
}

#[test]
fn reads_with_no_server_miss() {
    let fleet = json!({ "servers": ["a", { "host": "b", "down": true }], "client": "gomemcache" });
    let report = run("replay", with(&mixed_traffic(), json!({ "fleet": fleet })));
    let served = number(&report["servers"][0]["gets"]);
    assert!(served < 0.7 * number(&report["gets"]));
    assert_eq!(number(&report["causes"]["no_server"]), number(&report["gets"]) - served);
}

#[test]
fn shards_merge_to_exactly_the_whole() {
    for (count, sample) in [(1, 1.0), (3, 1.0), (7, 0.3)] {
        let settings =
            json!({ "fleet": fleet(), "memory": "2m", "warmup": "9s", "sample": sample });
        let request = with(&mixed_traffic(), settings);
        let shard = |index| {
            run("replay", with(&request, json!({ "shard": { "index": index, "count": count } })))
        };
        let mut reports: Vec<Value> = (0..count).rev().map(shard).collect();
        assert_eq!(run("merge_replays", json!({ "reports": reports })), run("replay", request));
        reports.pop();
        assert_eq!(
            refusal("merge_replays", json!({ "reports": reports })).field(),
            Some("reports")
        );
    }
}

#[test]
fn shards_of_different_replays_do_not_merge() {
    let shard = |index: u64| {
        let shard = json!({ "index": index, "count": 2 });
        run("replay", json!({ "fleet": fleet(), "requests": 1000, "seed": index, "shard": shard }))
    };
    let error = refusal("merge_replays", json!({ "reports": [shard(0), shard(1)] }));
    assert!(error.reason().contains("same traffic"), "{error}");
}

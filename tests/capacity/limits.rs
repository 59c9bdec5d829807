//! Each limit, at its value and one past it.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use memtwin_core::Code;
use memtwin_tests::{refusal, run};
use serde_json::{Value, json};

use crate::{run_on, with};

#[track_caller]
fn assert_limit(operation: &str, limit: u64, cause: &str, request: impl Fn(u64) -> Value) {
    run(operation, request(limit));
    let error = refusal(operation, request(limit + 1));
    assert!(error.to_string().contains(cause), "{error}");
}

fn trace(text: String) -> Value {
    json!({ "trace": { "text": text } })
}

#[test]
fn the_limits_of_a_trace() {
    let key = |bytes| "k".repeat(bytes as usize);
    assert_limit("replay", 32_767, "line 2: the line is longer", |n| {
        trace(format!("a\n{}\n", key(n)))
    });
    assert_limit("replay", 32_765, "line 2: the line is longer", |n| {
        trace(format!("key,size\n{},1", key(n)))
    });
    assert_limit("replay", 250, "over 250 bytes", |n| {
        trace(format!("ts=1.0 gid=1 type=item_get key={} status=found size=1", key(n)))
    });
    assert_limit("replay", 1_000_000, "at most", |n| trace(format!("key,count\na,{n}")));
    assert_limit("replay", u32::MAX.into(), "under 4 GiB", |n| trace(format!("key,size\na,{n}")));
    assert_limit("replay", 100 * 365 * 86_400, "century", |n| {
        trace(format!("time,key\n0,a\n{n},a"))
    });
    assert_limit("replay", 256, "256 watch logs", |n| {
        let log = json!({ "text": "ts=1.0 gid=1 type=item_get key=a status=found size=1" });
        json!({ "trace": vec![log; n as usize] })
    });
}

#[test]
fn a_file_that_expands_without_end_is_refused() {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(&vec![0; 24 << 20]).unwrap();
    // Every record is the same read of object 0.
    let member = encoder.finish().unwrap();
    let request = json!({ "format": "oracle-general", "items": 1 });
    let report = run_on(member.repeat(10).into(), "replay", request.clone()).unwrap();
    assert_eq!(report["gets"], 10 << 20);
    let error = run_on(member.repeat(1000).into(), "replay", request).unwrap_err();
    assert_eq!(error.code(), Code::LimitExceeded, "{error}");
}

#[test]
fn the_limits_of_a_workload() {
    let short = |workload| json!({ "workload": workload, "requests": 10 });
    assert_limit("replay", 1 << 48, "workload.keys", |n| short(json!({ "keys": n })));
    assert_limit("replay", 250, "workload.key_size", |n| short(json!({ "key_size": n })));
    assert_limit("replay", 1_000_000_000, "workload.rate", |n| short(json!({ "rate": n })));
    assert_limit("replay", 1, "write 90% as 0.9", |n| short(json!({ "reads": n })));
    assert_limit("replay", 256, "workload.scans", |n| {
        short(json!({ "scans": vec![json!({ "keys": 1 }); n as usize] }))
    });
    assert_limit(
        "describe",
        100 * 365 * 86_400 / 1000 + 1,
        "century",
        |n| json!({ "workload": { "keys": 1, "rate": 0.001, "requests": n } }),
    );
}

#[test]
fn the_limits_of_a_report() {
    let few = json!({ "requests": 10 });
    assert_limit("replay", 1 << 44, "memory", |n| with(&few, json!({ "memory": n })));
    assert_limit("curve", 1000, "1,000 sizes", |n| {
        with(&few, json!({ "items": Vec::from_iter(1..=n) }))
    });
    assert_limit("replay", 99_999, "100,000 intervals", |n| {
        with(&trace(format!("time,key\n0,a\n{n},a")), json!({ "interval": 1, "items": 1 }))
    });
    assert_limit("inspect", 100_000, "100,000 different statistics", |n| {
        let line = |index| format!("STAT {}:field{index} 1\n", 1 + index % 60);
        json!({ "files": { "text": (0..n).map(line).collect::<String>() } })
    });
}

#[test]
fn describe_finds_the_largest_value_among_more_keys_than_it_keeps() {
    let row = |key: u32| format!("{key},{}\n", if key == 77 { 2_000_000 } else { key % 9 });
    let text = String::from("key,size\n") + &(0..900_000).map(row).collect::<String>();
    let report = run("describe", trace(text));
    assert_eq!(
        (&report["keys_exact"], &report["max_value_size"]),
        (&json!(false), &json!(2_000_000))
    );
}

//! Stored values, against what real clients wrote and read.

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};
use memtwin_core::Code;
use memtwin_tests::{read_json, refusal, run};
use proptest::prelude::*;
use serde_json::{Value, json};

/// Each recorded item that was stored, with its bytes in `hex`.
fn items() -> Vec<Value> {
    let mut items = read_json("tests/doctor/values.json")["items"].as_array().unwrap().clone();
    items.retain(|item| item["write_error"].is_null());
    for item in items.iter_mut().filter(|item| item["bytes_are_input"] == true) {
        item["hex"] = hex::encode(large()).into();
    }
    items
}

fn large() -> String {
    "abcdefghij".repeat(3000)
}

fn recorded(writer: &str, kind: &str) -> Value {
    items().into_iter().find(|item| item["writer"] == writer && item["value"] == kind).unwrap()
}

fn zlib(bytes: &[u8]) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    hex::encode(encoder.finish().unwrap())
}

#[test]
fn every_recorded_read_is_reproduced() {
    let mut inputs = read_json("tests/doctor/values.json")["inputs"].clone();
    inputs["large"] = large().into();
    let mut reads = 0;
    for item in items() {
        let (writer, kind) = (&item["writer"], &item["value"]);
        let request = json!({ "flags": item["flags"], "hex": item["hex"], "writer": writer, "value_kind": kind });
        let report = run("decode", request);
        let sealed = ["pickle", "marshal", "storable", "java"]
            .iter()
            .any(|name| report["encoding"] == *name);
        let printed = kind == "struct" && item["flags"] == 0;
        let expected =
            if sealed || printed { &Value::Null } else { &inputs[kind.as_str().unwrap()] };
        assert_eq!(&report["value"], expected, "{writer} {kind}");
        for (reader, read) in item["reads"].as_object().unwrap() {
            let ours = &report["readers"][reader];
            assert_eq!(ours["outcome"], read["outcome"], "{writer} {kind} to {reader}");
            assert_eq!(ours["lossy"], read["lossy"] == true, "{writer} {kind} to {reader}");
            if let Some(got) = read["got"].as_str().and_then(|got| got.parse::<f64>().ok()) {
                assert_eq!(ours["got"].as_f64(), Some(got), "{writer} {kind} to {reader}");
            }
            reads += 1;
        }
        let unaided = run("decode", json!({ "flags": item["flags"], "hex": item["hex"] }));
        assert!(unaided["writers"].as_array().unwrap().contains(writer), "{writer} {kind}");
        if unaided["value"] != report["value"] && !printed {
            assert_ne!(unaided["assumptions"], json!([]), "{writer} {kind}");
        }
    }
    assert_eq!(reads, 1111);
}

#[test]
fn exchanges_match_the_recorded_reads() {
    for item in items() {
        let report = run("decode", json!({ "writers": item["writer"] }));
        let own = report["exchanges"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|one| one["value_kind"] == item["value"]);
        let outcomes: Value =
            own.map(|one| (one["reader"].as_str().unwrap(), one["outcome"].clone())).collect();
        let reads = item["reads"].as_object().unwrap();
        let expected: Value =
            reads.iter().map(|(reader, read)| (reader, read["outcome"].clone())).collect();
        assert_eq!(outcomes, expected, "{} {}", item["writer"], item["value"]);
    }
    let both = json!(["php-memcache", "php-memcached"]);
    assert_eq!(
        run("decode", json!({ "writers": both, "readers": both }))["safe_kinds"],
        json!(["string"])
    );
}

#[test]
fn python_and_php_both_use_zlib_and_cannot_read_each_other() {
    let python = run("decode", json!({ "flags": 8, "hex": zlib(large().as_bytes()) }));
    assert!(python["writers"].as_array().unwrap().contains(&json!("pylibmc+zlib")));
    assert_eq!((&python["value"], &python["compression"]), (&json!(large()), &json!("zlib")));
    assert_eq!(python["readers"]["pylibmc"]["outcome"], "same");
    assert_eq!(python["readers"]["php-memcached"]["outcome"], "error");
    let php = run(
        "decode",
        json!({ "flags": 48, "hex": recorded("php-memcached+zlib", "large")["hex"] }),
    );
    assert_eq!(php["writers"], json!(["php-memcached+zlib"]));
    assert_eq!((&php["value"], &php["compression"]), (&json!(large()), &json!("length+zlib")));
    assert_eq!(php["readers"]["pylibmc"]["outcome"], "error");
}

#[test]
fn node_throws_on_what_php_compressed() {
    let report =
        run("decode", json!({ "flags": 2, "hex": recorded("php-memcache", "large")["hex"] }));
    assert_eq!(report["writer"], "php-memcache");
    let node = &report["readers"]["node-memcached"];
    assert_eq!(node["outcome"], "error");
    assert!(node["detail"].as_str().unwrap().contains("ends the process"));
}

#[test]
fn bad_values_are_refused_or_called_unknown() {
    let too_large = refusal("decode", json!({ "flags": 2, "hex": zlib(&vec![0; 17 << 20]) }));
    assert_eq!(too_large.code(), Code::LimitExceeded);
    let not_its = refusal("decode", json!({ "flags": 768, "hex": "3432", "writer": "dalli" }));
    assert!(not_its.reason().ends_with("it could be from php-memcache, spymemcached"), "{not_its}");
    let cut_short = run("decode", json!({ "flags": 1, "data": { "text": "a:1:{i:0;" } }));
    assert_eq!(cut_short["writers"], json!([]));
    let deep = json!({ "flags": 1, "data": { "text": "a:1:{i:0;".repeat(100_000) } });
    assert_eq!(refusal("decode", deep).code(), Code::LimitExceeded);
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn a_damaged_value_still_gets_every_reading(
        item in prop::sample::select(items()),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..3),
        length in 0..400_usize,
    ) {
        let mut bytes = hex::decode(item["hex"].as_str().unwrap()).unwrap();
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(length);
        let report = run("decode", json!({ "flags": item["flags"], "hex": hex::encode(bytes) }));
        prop_assert_eq!(report["readers"].as_object().unwrap().len(), 11);
    }
}

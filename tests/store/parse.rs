//! The `parse` operation. Cases that every host runs are in `tests/cases/store.json`.

use memtwin_tests::{refusal, run};
use serde_json::{Value, json};

fn request_for(bytes: &[u8]) -> (tempfile::NamedTempFile, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let request = json!({ "data": file.path() });
    (file, request)
}

fn parse(bytes: &[u8]) -> Value {
    let (_file, request) = request_for(bytes);
    run("parse", request)
}

#[test]
fn a_binary_exchange_from_the_protocols_specification() {
    let add = b"\x80\x02\0\x05\x08\0\0\0\0\0\0\x12\0\0\0\0\0\0\0\0\0\0\0\0\xde\xad\xbe\xef\0\0\x0e\x10HelloWorld";
    let message = &parse(add)["messages"][0];
    let fields = ["command", "keys", "value", "flags", "ttl", "length"].map(|name| &message[name]);
    assert_eq!(json!(fields), json!(["add", ["Hello"], "World", 0xdead_beef_u32, 3600, 42]));

    let hit = b"\x81\0\0\0\x04\0\0\0\0\0\0\x09\0\0\0\0\0\0\0\0\0\0\0\x01\xde\xad\xbe\xefWorld";
    let report = parse(hit);
    let fields = ["value", "flags", "cas", "status"].map(|name| &report["messages"][0][name]);
    assert_eq!(json!(fields), json!(["World", 0xdead_beef_u32, "1", 0]));
    assert_eq!(report["side"], "replies");
}

#[test]
fn it_predicts_the_errors_that_the_real_server_gave() {
    let recording = memtwin_tests::read_json("tests/store/recorded/transcripts.json");
    let mut checked = 0;
    for case in recording["cases"].as_array().unwrap() {
        let steps = case["steps"].as_array().unwrap();
        if case["protocol"] == "binary" || steps.iter().any(|step| step["send_repeat"].is_array()) {
            continue;
        }
        let all =
            |part: &str| steps.iter().filter_map(|step| step[part].as_str()).collect::<String>();
        let bytes: Vec<u8> =
            all("send").replace("<CASVAL>", "1").chars().map(|c| c as u8).collect();
        let sent = parse(&bytes);
        let errors = sent["messages"].as_array().unwrap().iter().filter(|it| it["quiet"] == false);
        let answers = all("expect");
        let mut answers = answers.as_str();
        for error in errors.filter_map(|it| it["error"].as_str()).filter(|it| it.contains("ERROR"))
        {
            answers = answers.split_once(error).unwrap_or_else(|| panic!("{case}")).1;
            checked += 1;
        }
    }
    assert!(checked > 50, "{checked}");
}

#[test]
fn a_long_stream_is_counted_in_full_and_listed_in_part() {
    let report = parse("set key 0 0 3\r\nabc\r\nget key\r\n".repeat(20_000).as_bytes());
    assert_eq!(report["message_count"], 40_000);
    assert_eq!(report["messages"].as_array().unwrap().len(), 1000);
    assert_eq!(
        report["commands"][1],
        json!({ "command": "set", "messages": 20_000, "bytes": 400_000 })
    );
    assert_eq!(report["complete"], true);
}

#[test]
fn control_bytes_are_shown_as_text() {
    let report = parse(b"set \x1b[2J\xff\xc3\xa9 0 0 2\r\n\0\\\r\n");
    assert_eq!(report["messages"][0]["keys"][0], r"\x1b[2J\xffé");
    assert_eq!(report["messages"][0]["value"], r"\x00\\");
}

#[test]
fn a_packet_capture_is_refused_with_advice() {
    let (_file, request) = request_for(b"\xd4\xc3\xb2\xa1\x02\0\x04\0");
    assert!(refusal("parse", request).reason().contains("tcpflow"));
}

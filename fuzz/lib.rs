//! What the fuzz targets share. For the protocol, the first byte of an input picks the size of the
//! pieces that the rest is fed in.

#[path = "../tests/store/invariants.rs"]
mod invariants;
#[path = "../tests/capacity/invariants.rs"]
mod trace_invariants;

use memtwin_core::traffic::TraceFormat;
use memtwin_core::{Host, operations};
use serde_json::json;

/// Checks `input` as what a client sends after `start`.
pub fn requests(start: &[u8], input: &[u8]) {
    if let [piece, bytes @ ..] = input {
        invariants::check_requests(&[start, bytes].concat(), usize::from(*piece) + 1);
    }
}

/// Checks `input` as what a server sends, in any protocol.
pub fn replies(input: &[u8]) {
    if let [piece, bytes @ ..] = input {
        invariants::check_replies(bytes, usize::from(*piece) + 1);
    }
}

/// Every server that a configuration yields is one that a fleet accepts.
pub fn configurations(input: &[u8]) {
    let config = memtwin_core::placement::import::Config::parse(&String::from_utf8_lossy(input));
    for listed in config.into_iter().flat_map(|config| config.pools).flat_map(|pool| pool.servers) {
        assert_eq!(listed.server.clone().checked(), Ok(listed.server));
    }
}

/// Four bytes of flags, then a value. A client that could have written it can read it.
pub fn values(input: &[u8]) {
    use memtwin_core::values::{Datum, Stored, ValueClient, explain, read};

    let Some((flags, bytes)) = input.split_first_chunk() else { return };
    let Ok(stored) = Stored::new(u32::from_le_bytes(*flags), bytes.into()) else { return };
    for &client in ValueClient::ALL {
        let written = explain(client, &stored, None).map(|written| written.value);
        let reading = read(client, &stored, written.as_ref().unwrap_or(&Datum::Bool(true)));
        assert!(written.is_none() || reading.got.is_some(), "{client} cannot read its own value");
    }
}

/// One byte that picks the format, or leaves it open, then a trace that may be compressed.
pub fn traces(input: &[u8]) {
    if let [format, bytes @ ..] = input {
        trace_invariants::check_trace(
            bytes,
            TraceFormat::ALL.get(usize::from(format % 8)).copied(),
        );
    }
}

/// A design, and perhaps a zero byte and a schedule to play on it. What a check finds can be played.
pub fn designs(input: &[u8]) {
    let (text, host) = (String::from_utf8_lossy(input), Host::default());
    let operation = |name| operations::find(name).unwrap();
    let run = |name, request| operation(name).run(request, &host).map(|outcome| outcome.report);
    if let Some((design, schedule)) = text.split_once('\0') {
        let request = json!({ "design": { "text": design }, "schedule": { "text": schedule } });
        return drop(run("sync_replay", request));
    }
    let design = json!({ "text": text });
    let request = json!({ "design": design, "max_states": 200, "fixes": false });
    let Ok(report) = run("sync_check", request) else { return };
    for found in report["anomalies"].as_array().unwrap() {
        let request =
            json!({ "design": design, "initial": found["initial"], "steps": found["steps"] });
        let end = &run("sync_replay", request).unwrap()["end"];
        assert!(!end["diverged"][found["key"].as_str().unwrap()].is_null());
    }
    let request = json!({ "design": design, "duration": "1s", "runs": 1, "load": { "rows": 20 } });
    if let Ok(mut job) = operation("sync_simulate").start(request, &host)
        && job.advance(5000).is_ok_and(|progress| progress.finished)
    {
        job.finish().unwrap();
    }
}

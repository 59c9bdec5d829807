//! What must hold for any bytes read as a trace. A property test and a fuzz target both check it.

use memtwin_core::host::Attachment;
use memtwin_core::traffic::{Access, Reading, TraceFormat, Traffic};
use memtwin_core::{Host, Result, operations, request};
use serde_json::{Value, json};

/// Reads `bytes` as `format`, or else as whatever they seem to be, and as saved statistics.
pub(crate) fn check_trace(bytes: &[u8], format: Option<TraceFormat>) {
    let host = Host::default();
    host.attach("trace", Attachment::Bytes(bytes.into()));
    let file = json!({ "attached": "trace" });
    let run = |name, request| operations::find(name).unwrap().run(request, &host);
    run("inspect", json!({ "files": file })).ok();

    let traffic = |skip: bool| json!({ "trace": file, "format": format, "requests": 300, "skip_bad_rows": skip });
    let lenient = decode(traffic(true), &host);
    if let Ok(strict) = decode(traffic(false), &host) {
        assert_eq!(lenient, Ok(strict), "skipping changed a trace without bad rows");
    }
    let Ok(requests) = lenient else { return };
    assert!(!requests.is_empty() && requests.is_sorted_by_key(|request| request.time));
    let [replayed, described] =
        ["replay", "describe"].map(|it| run(it, traffic(true)).unwrap().report());
    assert_eq!([&replayed["requests"], &described["requests"]], [requests.len(); 2]);
    assert_eq!(replayed["gets"], described["gets"]);
}

fn decode(traffic: Value, host: &Host) -> Result<Vec<Access>> {
    let mut stream = request::parse::<Traffic>(traffic)?.open(host, Reading::KEYS)?;
    let mut all = Vec::new();
    while let Some(slice) = stream.pull(100)? {
        assert_eq!(slice.keys.len(), slice.requests.len());
        all.extend(slice.requests);
    }
    Ok(all)
}

//! Traces, workloads, replays, curves and sizes, against recorded results and real servers.

mod curves;
mod fleets;
mod formats;
mod inspection;
mod invariants;
mod limits;
mod live;
mod naive;
mod recorded;
mod reference;
mod sampling;
mod sizing;
mod workloads;

use std::sync::Arc;

use memtwin_core::host::Attachment;
use memtwin_core::traffic::{Access, Reading, Traffic};
use memtwin_core::{Host, Result, operations, request};
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

/// The fields of both objects, those of `more` winning.
fn with(base: &Value, more: Value) -> Value {
    let mut fields = base.as_object().unwrap().clone();
    fields.extend(more.as_object().unwrap().clone());
    fields.into()
}

/// A file of this suite's recordings.
fn data(name: &str) -> std::path::PathBuf {
    memtwin_tests::in_repository("tests/capacity/data").join(name)
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Runs an operation with `bytes` as its trace.
fn run_on(bytes: Arc<[u8]>, operation: &str, request: Value) -> Result<Value> {
    let host = memtwin::native_host();
    host.attach("trace", Attachment::Bytes(bytes));
    let request = with(&request, json!({ "trace": { "attached": "trace" } }));
    Ok(operations::find(operation)?.run(request, &host)?.report())
}

/// Runs an operation on one thread, in steps of `budget`.
fn run_stepped(operation: &str, request: Value, budget: u64) -> Value {
    let mut run = operations::find(operation).unwrap().start(request, &Host::default()).unwrap();
    while !run.advance(budget).unwrap().finished {}
    run.finish().unwrap().report()
}

/// Every request of some traffic, with its key.
fn decode(traffic: Value) -> Result<Vec<(String, Access)>> {
    let traffic: Traffic = request::parse(traffic)?;
    let mut requests = traffic.open(&memtwin::native_host(), Reading::KEYS)?;
    let mut all = Vec::new();
    while let Some(slice) = requests.pull(1000)? {
        let keys = slice.keys.iter().map(|key| String::from_utf8_lossy(key).into_owned());
        all.extend(keys.zip(slice.requests.iter().copied()));
    }
    Ok(all)
}

/// A workload with every kind of request, that fills a few MiB.
fn mixed_traffic() -> Value {
    json!({ "workload": {
        "keys": 40_000, "alpha": 0.8, "requests": 150_000, "rate": 1000,
        "value_size": { "median": 500, "sigma": 0.6 }, "ttl": [20, 100, 0],
        "writes": 0.1, "deletes": 0.02,
    } })
}

//! Cache-database sync, against recordings, closed forms and a real PostgreSQL.

mod check;
mod input;
mod matrix;
mod postgres;
mod recorded;
mod simulate;

use memtwin_tests::{in_repository, run};
use serde_json::{Value, json};

/// A recorded design: a file beside the tests, or the preset of that name.
fn design(name: &Value) -> Value {
    let file = in_repository(&format!("tests/sync/designs/{}.toml", name.as_str().unwrap()));
    if file.exists() { json!(file) } else { name.clone() }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

fn presets() -> Vec<String> {
    let report = run("sync_show", json!({}));
    list(&report["presets"]).iter().map(|preset| preset["name"].as_str().unwrap().into()).collect()
}

const FAULTS: [&str; 11] = [
    "rollback",
    "failed_commit",
    "lost_write",
    "late_write",
    "crash",
    "evict",
    "expire",
    "restart",
    "bypass",
    "replica_lag",
    "db_outage",
];

/// A check's report, without the search for fixes.
fn check(design: impl Into<Value>, faults: Value) -> Value {
    run("sync_check", json!({"design": design.into(), "faults": faults, "fixes": false}))
}

/// How long a check says that `kind` lasts.
fn lifetime<'a>(report: &'a Value, kind: &str) -> Option<&'a str> {
    list(&report["anomalies"]).iter().find(|anomaly| anomaly["kind"] == kind)?["lifetime"].as_str()
}

fn ops(steps: &Value) -> Vec<&str> {
    list(steps).iter().map(|step| step["op"].as_str().unwrap()).collect()
}

//! Cache-database sync, against recordings, closed forms and a real PostgreSQL.

mod recorded;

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

//! What the test suites share: running operations, finding optional parts, and real servers.

mod memcached;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

pub use memcached::{Memcached, free_port};
use memtwin_core::{Error, Result, operations};
use serde_json::Value;

/// A path under the repository's root.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The JSON in a file under the repository's root.
pub fn read_json(path: &str) -> Value {
    let text = std::fs::read_to_string(in_repository(path)).expect(path);
    serde_json::from_str(&text).expect(path)
}

/// Runs an operation as a native host does.
pub fn try_run(operation: &str, request: Value) -> Result<Value> {
    Ok(operations::find(operation)?.run(request, &memtwin::native_host())?.report())
}

/// The report for a request that must succeed.
#[track_caller]
pub fn run(operation: &str, request: Value) -> Value {
    try_run(operation, request).unwrap_or_else(|error| panic!("{operation} failed: {error}"))
}

/// The error for a request that must fail.
#[track_caller]
pub fn refusal(operation: &str, request: Value) -> Error {
    try_run(operation, request).expect_err("the request was accepted")
}

/// Reports the current test as skipped for want of `what`. With `MEMTWIN_NO_SKIPS` set, it fails.
pub fn skip(what: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(std::env::var_os("MEMTWIN_NO_SKIPS").is_none(), "{test} needs {what}");
    // The test harness would swallow `eprintln!`.
    writeln!(std::io::stderr(), "SKIPPED {test}: needs {what}").expect("stderr is open");
}

/// A program on `PATH`, or a skip that names the Debian `package`.
pub fn program(name: &str, package: &str) -> Option<PathBuf> {
    let found = which::which(name).ok();
    if found.is_none() {
        skip(&format!("{name} (apt-get install {package})"));
    }
    found
}

/// A third-party trace from `../shared/traces`, or a skip.
pub fn third_party_trace(name: &str) -> Option<PathBuf> {
    let path = in_repository("../shared/traces").join(name);
    if !path.exists() {
        skip(&format!("the trace ../shared/traces/{name}"));
    }
    path.exists().then_some(path)
}

/// The `memtwin` command, as `cargo build` leaves it beside the tests.
pub fn memtwin_command() -> Command {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    Command::new(PROGRAM.get_or_init(|| {
        let test = std::env::current_exe().expect("the test has a path");
        let profile = test.ancestors().nth(2).expect("tests run from target/PROFILE/deps");
        let program = profile.join("memtwin").with_extension(std::env::consts::EXE_EXTENSION);
        assert!(program.exists(), "run `cargo build -p memtwin` first");
        program
    }))
}

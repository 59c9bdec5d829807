//! Tests of import, doctor, identify, decode and schema.

mod decode;
mod findings;
mod identify;
mod import;
mod limits;
mod real_php;
mod real_servers;
mod schema;

use serde_json::Value;

/// The codes of a report's errors and warnings, sorted.
fn codes(report: &Value) -> Vec<&str> {
    let grave = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["severity"] != "info");
    let mut codes: Vec<&str> = grave.map(|finding| finding["code"].as_str().unwrap()).collect();
    codes.sort_unstable();
    codes
}

/// A report's first finding with `code`.
#[track_caller]
fn finding<'a>(report: &'a Value, code: &str) -> &'a Value {
    let found =
        report["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {:#}", report["findings"]))
}

/// The lines of a finding's fix that are in the client's own syntax.
fn fix_lines(finding: &Value) -> &str {
    finding["fix"].as_str().unwrap().split_once('\n').unwrap().1
}

/// Settings under which a property test tries the same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

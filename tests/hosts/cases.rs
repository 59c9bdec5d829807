use memtwin::render::{html_page, plain_text};
use memtwin_core::report::View;
use memtwin_core::{Host, operations};
use memtwin_tests::{in_repository, read_json, try_run};
use serde_json::{Value, json};

pub(crate) fn all() -> Vec<Value> {
    let files = std::fs::read_dir(in_repository("tests/cases")).unwrap();
    let mut names: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    let cases = |name| read_json(&format!("tests/cases/{name}")).as_array().unwrap().clone();
    names.iter().flat_map(cases).collect()
}

/// JSON has one kind of number, and `serde_json` has two.
fn as_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(as_floats).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, item)| (name.clone(), as_floats(item))).collect()
        }
        other => other.clone(),
    }
}

pub(crate) fn assert_renders(operation: &str, view: View) {
    let (text, page) = (plain_text(&view), html_page(&[view]));
    // NaN is one of the kinds of value that `decode` lists.
    let has_nan = operation != "decode" && (text.contains("NaN") || page.contains("NaN"));
    assert!(!text.is_empty() && !has_nan, "{text}");
}

#[test]
fn every_case_gives_its_answer() {
    for case in all() {
        let (actual, expected) =
            match try_run(case["operation"].as_str().unwrap(), case["request"].clone()) {
                Ok(report) => (
                    report,
                    case["expect"]
                        .as_object()
                        .unwrap_or_else(|| panic!("{} was accepted", case["name"]))
                        .clone(),
                ),
                Err(error) => {
                    let expected = case["error"]
                        .as_object()
                        .unwrap_or_else(|| panic!("{}: {error}", case["name"]));
                    (
                        json!(error),
                        expected
                            .iter()
                            .map(|(name, value)| (format!("/{name}"), value.clone()))
                            .collect(),
                    )
                }
            };
        for (pointer, value) in expected {
            assert_eq!(
                actual.pointer(&pointer).map(as_floats),
                Some(as_floats(&value)),
                "{}: {pointer}",
                case["name"]
            );
        }
    }
}

#[test]
fn small_steps_on_one_thread_give_the_same_report_and_it_renders() {
    for case in all().into_iter().filter(|case| case["error"].is_null()) {
        let name = case["operation"].as_str().unwrap();
        let mut run = operations::find(name)
            .unwrap()
            .start(case["request"].clone(), &Host::default())
            .unwrap();
        while !run.advance(97).unwrap().finished {}
        let outcome = run.finish().unwrap();
        assert_eq!(
            outcome.report(),
            try_run(name, case["request"].clone()).unwrap(),
            "{}",
            case["name"]
        );
        assert_renders(name, outcome.view);
    }
}

//! The verdict matrix in `docs/sync.md`, which this test also writes when `MEMTWIN_UPDATE` is set.

use memtwin_tests::in_repository;
use serde_json::{Value, json};

use crate::{FAULTS, check, list, presets};

const START: &str =
    "<!-- matrix: MEMTWIN_UPDATE=1 cargo test -p memtwin-tests --test sync matrix -->\n";
const END: &str = "<!-- end of matrix -->";

fn marks(preset: &str, faults: Value) -> Vec<String> {
    let report = check(preset, faults);
    assert_ne!(report["verdict"], "incomplete");
    let mark = |anomaly: &Value| {
        let letter = &anomaly["kind"].as_str().unwrap()[..1];
        match anomaly["lifetime"].as_str().unwrap() {
            "passing" => letter.into(),
            "bounded" => letter.to_uppercase(),
            _ => format!("**{}!**", letter.to_uppercase()),
        }
    };
    list(&report["anomalies"]).iter().map(mark).collect()
}

fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", cells.into_iter().collect::<Vec<_>>().join(" | "))
}

#[test]
fn the_documented_matrix_is_what_the_check_finds() {
    let headings = ["preset", "no fault"].into_iter().chain(FAULTS);
    let mut matrix = row(headings.clone().map(|name| name.replace('_', " ")))
        + &row(headings.map(|_| "---".into()));
    // These differ from another preset only in their faults.
    for preset in presets()
        .into_iter()
        .filter(|name| !["member-outage", "wiki-pages-reboot"].contains(&name.as_str()))
    {
        let always = marks(&preset, json!({}));
        let added = FAULTS.map(|fault| {
            marks(&preset, json!({fault: {}}))
                .into_iter()
                .filter(|mark| !always.contains(mark))
                .collect()
        });
        let cells = [always]
            .into_iter()
            .chain(added)
            .map(|marks: Vec<String>| if marks.is_empty() { "-".into() } else { marks.join(" ") });
        matrix += &row([format!("`{preset}`")].into_iter().chain(cells));
    }
    let path = in_repository("docs/sync.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_once(START).unwrap();
    let (documented, after) = rest.split_once(END).unwrap();
    if std::env::var_os("MEMTWIN_UPDATE").is_some() {
        return std::fs::write(path, [before, START, &matrix, END, after].concat()).unwrap();
    }
    assert!(
        documented == matrix,
        "docs/sync.md is out of date; the comment above its matrix has the command"
    );
}

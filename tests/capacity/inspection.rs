//! `inspect` on what real servers printed.

use memtwin_tests::{refusal, run};
use serde_json::{Value, json};

use crate::{MIB, data, number};

fn inspect(names: &[&str]) -> Value {
    run("inspect", json!({ "files": names.iter().map(|name| data(name)).collect::<Vec<_>>() }))
}

#[test]
fn every_page_is_accounted_for() {
    let report =
        inspect(&["stats.txt", "stats_settings.txt", "stats_slabs.txt", "stats_items.txt"]);
    assert_eq!([&report["items"], &report["bytes"], &report["evictions"]], [1997, 4_925_777, 0]);
    assert_eq!(report["memory_used"], 34 * MIB);
    assert_eq!(report["classes"][0]["wasted_bytes"], 219 * 96 - 19_119 + MIB % 96);
    let accounted: f64 =
        ["bytes", "wasted_bytes", "free_bytes"].map(|it| number(&report[it])).iter().sum();
    assert_eq!(accounted, number(&report["memory_used"]));
    assert_eq!((&report["starved_classes"], &report["warnings"]), (&json!([]), &json!([])));
}

#[test]
fn a_metadump_alone_gives_the_classes_that_the_server_reports() {
    let (dump, stats) =
        (inspect(&["metadump.txt.gz"]), inspect(&["stats_items.txt", "stats_slabs.txt"]));
    assert_eq!([&dump["items"], &dump["bytes"]], [1997, 4_925_777]);
    for field in ["id", "chunk_size", "items", "bytes"] {
        assert_eq!(dump["classes"][5][field], stats["classes"][5][field]);
    }
    let names = dump["families"].to_string();
    assert!(names.contains("\"user:*:profile\"") && names.contains("\"session:*\""), "{names}");
    assert_eq!(inspect(&["stats_sizes.txt"])["items"], 1997);
    assert_eq!(inspect(&["metadump_1.6.45.txt"])["items"], 100);
}

#[test]
fn a_class_that_evicts_young_items_beside_old_ones_is_starved() {
    let text = "STAT items:3:number 9\r\nSTAT items:3:age 20\r\nSTAT items:3:evicted 500\r\n\
        STAT items:9:number 9\r\nSTAT items:9:age 9000\r\nSTAT items:9:evicted 4\r\nEND\r\n";
    let report = run("inspect", json!({ "files": { "text": text } }));
    assert_eq!(report["starved_classes"], json!([3]));
    assert!(report["warnings"][0].as_str().unwrap().contains("slabs reassign 9 3"));
}

#[test]
fn other_input_is_refused() {
    for (text, line) in [
        ("hello\n", None),
        ("STAT pid 1\nSTAT pid 2\n", Some(2)),
        ("STAT 1:chunk_size many\n", Some(1)),
        ("END\nkey=a exp=-1 la=5 cas=1 fet", Some(2)),
    ] {
        assert_eq!(refusal("inspect", json!({ "files": { "text": text } })).line(), line);
    }
}

use memtwin_core::keys::KeyBuffer;
use memtwin_core::placement::Fleet;
use memtwin_core::request::parse;
use memtwin_tests::{in_repository, read_json};
use serde_json::Value;

#[test]
fn every_recorded_placement_matches_singly_and_in_batches() {
    let (mut checked, mut wrong) = (0, Vec::new());
    for file in std::fs::read_dir(in_repository("tests/placement/vectors")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let vectors = read_json(&format!("tests/placement/vectors/{name}"));
        let Some(keys) = vectors["keys"].as_str() else { continue };
        let keys: Vec<String> =
            parse(read_json(&format!("tests/placement/vectors/{keys}"))).unwrap();
        let buffer: KeyBuffer = keys.iter().collect();
        for (number, case) in vectors["cases"].as_array().unwrap().iter().enumerate() {
            let mut description = case["options"].clone();
            description["client"] = vectors["profile"].clone();
            description["servers"] = case["servers"].clone();
            let fleet: Fleet = parse(description).unwrap();
            let batch = fleet.locate_all(buffer.keys());
            for (index, key) in keys.iter().enumerate() {
                let Some(recorded) = case["owners"][index].as_i64() else { continue };
                let route = fleet.route(key.as_bytes());
                let as_index = |owner: Option<usize>| owner.map_or(-1, |owner| owner as i64);
                let ours = [
                    batch[index].into(),
                    as_index(fleet.locate(key.as_bytes())),
                    as_index(route.owner),
                ];
                let slot = &case["slots"][index];
                if ours != [recorded; 3] || !(slot.is_null() || *slot == Value::from(route.bucket))
                {
                    wrong.push(format!(
                        "{name} case {number} key {key:?}: {ours:?}, not {recorded}"
                    ));
                }
                checked += 1;
            }
        }
    }
    assert!(
        wrong.is_empty(),
        "{} wrong, such as {:#?}",
        wrong.len(),
        &wrong[..wrong.len().min(20)]
    );
    assert_eq!(checked, 237_557);
}

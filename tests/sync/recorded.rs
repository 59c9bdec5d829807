//! What PostgreSQL, pgmemcache and memcached did, in `observed.json`.

use memtwin_tests::{read_json, run};
use serde_json::{Value, json};

use crate::{design, list};

/// The recordings outside the core tier that the model also covers.
const COVERED_QUIRKS: [&str; 4] = [
    "member-trigger/timed-out-write-arrives-late",
    "member-strict/timed-out-write-arrives-late",
    "app/lease-token-reused-after-restart",
    "app/lease-set-accept-old",
];

#[test]
fn replay_matches_every_step_of_every_core_schedule() {
    let observed = read_json("tests/sync/observed.json");
    let covered =
        |s: &&Value| s["tier"] == "core" || COVERED_QUIRKS.iter().any(|id| s["id"] == *id);
    let schedules: Vec<&Value> = list(&observed["schedules"]).iter().filter(covered).collect();
    assert_eq!(schedules.len(), 104 + COVERED_QUIRKS.len());
    for schedule in schedules {
        let (id, steps) = (&schedule["id"], &schedule["steps"]);
        let request = json!({"design": design(&schedule["design"]), "initial": schedule["initial"], "steps": steps});
        let report = run("sync_replay", request);
        assert_eq!(list(&report["steps"]).len(), list(steps).len());
        for (index, (ours, real)) in list(&report["steps"]).iter().zip(list(steps)).enumerate() {
            for field in ["result", "rows", "cache", "diverged", "warnings", "woke", "marked_stale"]
            {
                assert_eq!(ours[field], real[field], "{id}, step {index}, {field}");
            }
            assert_eq!(ours["error"]["sqlstate"], real["error"]["sqlstate"], "{id}, step {index}");
        }
        assert_eq!(report["end"], schedule["end"], "{id}");
    }
}

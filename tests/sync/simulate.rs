//! The timed simulation, against closed forms, the check and well-known failures.

use memtwin_core::operations;
use memtwin_tests::run;
use serde_json::{Value, json};

use crate::{FAULTS, check, lifetime, list, presets};

fn mean(estimate: &Value) -> f64 {
    estimate["mean"].as_f64().expect("an estimate")
}

#[track_caller]
fn assert_near(estimate: &Value, truth: f64, tolerance: f64) {
    assert!((mean(estimate) / truth - 1.0).abs() < tolerance, "{estimate} is not near {truth}");
}

fn over_time(report: &Value, figure: &str) -> Vec<f64> {
    list(&report["timeline"])
        .iter()
        .map(|interval| interval[figure].as_f64().unwrap_or(0.0))
        .collect()
}

fn filling(read: Value, load: Value) -> Value {
    json!({
        "keys": {"row": {"template": "{id}", "on_miss": "fill"}},
        "programs": {
            "read": {"on": "request", "steps": read},
            "write": {"on": "request", "steps": ["update", "cache_delete"]},
        },
        "load": load,
    })
}

#[test]
fn a_fill_is_stale_with_the_chance_of_a_write_in_its_gap() {
    for (rate, gap) in [(1.0, 0.1), (0.5, 1.0), (20.0, 0.1)] {
        let read = json!([{"op": "get", "stop_on": "hit"}, "select", {"op": "sleep", "takes": gap}, "set"]);
        let load = json!({"rows": 100, "rates": {"read": 100, "write": 100.0 * rate}, "latency": {"db": 0, "cache": 0}});
        let report = run("sync_simulate", json!({"design": filling(read, load), "duration": "5m"}));
        assert_near(&report["stale_fill_ratio"], 1.0 - f64::exp(-rate * gap), 0.025);
    }
}

#[test]
fn nineteen_intervals_in_twenty_hold_the_true_mean() {
    let covers = |&seed: &u32| {
        let requests =
            &run("sync_simulate", json!({"design": "cache-aside", "duration": "1s", "seed": seed}))
                ["requests"];
        requests["low"].as_f64() <= Some(505.0) && Some(505.0) <= requests["high"].as_f64()
    };
    assert!((180..=198).contains(&(0..200).filter(covers).count()));
}

#[test]
fn a_full_database_sheds_by_erlangs_loss_formula() {
    // Four slots, no queue, and an offered load of 300/s × 10 ms = 3.
    let db = json!({"slots": 4, "shed_above_queue": 0});
    let load = json!({"rates": {"read": 300}, "latency": {"db": "10ms"}, "db": db});
    let report =
        run("sync_simulate", json!({"design": filling(json!(["select"]), load), "duration": "5m"}));
    let terms = [1.0, 3.0, 9.0 / 2.0, 27.0 / 6.0, 81.0 / 24.0];
    assert_near(&report["shed"], 90_000.0 * terms[4] / terms.iter().sum::<f64>(), 0.02);
}

#[test]
fn unchanged_profiles_expire_at_an_even_pace() {
    let load = json!({"rows": 200_000, "zipf": 0, "rates": {"view": 5, "change": 0, "join": 0}});
    let report = run(
        "sync_simulate",
        json!({"design": "profile-trigger", "load": load, "duration": "12h", "runs": 2}),
    );
    // A quarter of the TTL passes, so a quarter are lost by the end and an eighth on average.
    let lost = &report["wrong"][3];
    assert_near(&lost["spells"], 50_000.0, 0.001);
    assert_near(&report["wrong_ratio"], 0.125, 0.02);
    assert!((lost["median"].as_f64().unwrap() / 21_600.0 - 1.0).abs() < 0.02);
}

#[test]
fn the_simulation_finds_nothing_that_the_check_excludes() {
    let mut found = 0;
    for preset in presets() {
        for fault in FAULTS {
            // One strike, as in the check, and then a quiet spell in which all that passes can end.
            let faults = json!({fault: {"at": "10s", "lasts": "30ms"}});
            let verdict = check(preset.as_str(), faults.clone());
            let speed = if preset.starts_with("wiki") { 1 } else { 3 };
            let bursts = json!([{"at": 0, "lasts": "12s", "factor": speed}, {"at": "12s", "lasts": "1h", "factor": 0}]);
            let text =
                run("sync_show", json!({"design": preset}))["text"].as_str().unwrap().to_owned();
            let rates = ["view", "search", "edit", "login", "change", "read", "write"].into_iter();
            let rates = rates
                .filter(|name| text.contains(&format!(" {name} = \"")))
                .map(|name| (name.to_owned(), json!(15)));
            let load = json!({"rows": 3, "withdrawals": 0.2, "bursts": bursts, "rates": Value::from_iter(rates)});
            let report = run(
                "sync_simulate",
                json!({"design": preset, "faults": faults, "load": load, "duration": "2m"}),
            );
            for wrong in list(&report["wrong"]) {
                let lasts = lifetime(&verdict, wrong["kind"].as_str().unwrap());
                let seen = mean(&wrong["reads"]) + mean(&wrong["spells"]) > 0.0;
                assert!(!seen || lasts.is_some(), "{preset}, {fault}: {wrong}");
                assert!(
                    wrong["unended"] == 0.0 || lasts != Some("passing"),
                    "{preset}, {fault}: {wrong}"
                );
                found += usize::from(wrong["unended"] != 0.0);
            }
        }
    }
    assert!(found > 50, "the runs were too quiet to show anything: {found}");
}

#[test]
fn leases_cure_a_stampede() {
    let load = json!({"rows": 1, "rates": {"read": 1000}, "latency": {"db": "200ms"}});
    let queries = |read| {
        let request = json!({"design": filling(read, load.clone()), "faults": {"evict": {"at": "5s"}}, "duration": "10s"});
        run("sync_simulate", request)["programs"][0]["queries"].as_f64().unwrap()
    };
    // Every reader who arrives during the first one's 200 ms query repeats it.
    assert!(
        (queries(json!([{"op": "get", "stop_on": "hit"}, "select", "set"])) - 201.0).abs() < 20.0
    );
    assert_eq!(
        queries(json!([{"op": "lease_get", "stop_on": "no_lease"}, "select", "lease_set"])),
        1.0
    );
}

#[test]
fn an_overload_outlasts_its_cause_unless_load_is_shed() {
    // A database good for 300 queries a second, behind a cache that takes 3,000.
    let hit_ratios = |db: Value| {
        let load = json!({"rows": 10_000, "rates": {"read": 3000, "write": 100}, "latency": {"db": "10ms"}, "db": db});
        let design = filling(json!([{"op": "get", "stop_on": "hit"}, "select", "set"]), load);
        let faults = json!({"restart": {"at": "20s", "lasts": "1s"}});
        over_time(
            &run(
                "sync_simulate",
                json!({"design": design, "faults": faults, "duration": "5m", "runs": 1}),
            ),
            "hit_ratio",
        )
    };
    let stuck = hit_ratios(json!({"slots": 3, "timeout": "1s"}));
    assert!(stuck[3] > 0.9 && stuck[59] < 0.05, "{stuck:?}");
    let shedding = hit_ratios(json!({"slots": 3, "timeout": "1s", "shed_above_queue": 100}));
    assert!(shedding[59] > 0.9, "{shedding:?}");
}

fn members(preset: &str, faults: Value, load: Value) -> Value {
    let mut small = json!({"rows": 20_000});
    load.as_object().unwrap().iter().for_each(|(name, value)| small[name] = value.clone());
    run(
        "sync_simulate",
        json!({"design": preset, "faults": faults, "load": small, "duration": "1m", "runs": 2}),
    )
}

#[test]
fn logins_survive_a_database_outage() {
    let report = members(
        "member-outage",
        json!({"db_outage": {"at": "20s", "lasts": "20s"}}),
        json!({"strangers": 0, "withdrawals": 0}),
    );
    assert_eq!(
        (over_time(&report, "db_rate")[30], over_time(&report, "hit_ratio")[30]),
        (0.0, 1.0)
    );
    assert_eq!(mean(&report["locked_out"]), 0.0);
    assert_near(&report["failed"], 5.5 * 20.0, 0.2);
}

#[test]
fn a_restarted_replica_locks_members_out_unless_it_waits_for_its_upload() {
    let locked_out = |preset| {
        let faults = json!({"restart": {"at": "10s", "lasts": "5s", "cache": "a"}});
        mean(&members(preset, faults, json!({"withdrawals": 0}))["locked_out"])
    };
    assert!(locked_out("member-replicas") > 1000.0);
    assert_eq!(locked_out("member-replicas-gated"), 0.0);
}

#[test]
fn non_members_swamp_a_database_that_is_asked_on_a_miss() {
    let wave = json!({"strangers": 0.4, "bursts": [{"at": "20s", "lasts": "10s", "factor": 6}]});
    assert!(mean(&members("member-fallback", json!({}), wave.clone())["shed"]) > 5000.0);
    assert_eq!(mean(&members("member-trigger", json!({}), wave)["shed"]), 0.0);
}

#[test]
fn a_repair_costs_a_query_a_row_and_two_with_locks() {
    for (preset, queries) in [("member-repair", 1000.0), ("member-repair-locking", 2000.0)] {
        let load = json!({"rows": 1000, "rates": {"login": 1, "change": 0, "join": 0}});
        let faults = json!({"evict": {"at": "10m"}});
        let report = run(
            "sync_simulate",
            json!({"design": preset, "faults": faults, "load": load, "duration": "50m"}),
        );
        let repair =
            list(&report["programs"]).iter().find(|cost| cost["program"] == "repair").unwrap();
        assert_eq!((&repair["starts"], &repair["queries"]), (&json!(1.0), &json!(queries)));
        let lasted = report["wrong"][3]["longest"].as_f64().unwrap();
        assert!((1200.0..1205.0).contains(&lasted), "{lasted}");
    }
}

#[test]
fn the_wiki_rides_out_its_burst_only_with_its_cache() {
    let shed = |preset| {
        over_time(&run("sync_simulate", json!({"design": preset, "runs": 1})), "shed_rate")
    };
    assert_eq!(shed("wiki-pages").iter().sum::<f64>(), 0.0);
    // Four slots render about 12 pages a second, of 22 and then 220 that are asked for.
    let without = shed("wiki-pages-reboot");
    assert!(
        without[5] == 0.0 && (without[20] - 10.0).abs() < 2.0 && (without[32] - 208.0).abs() < 8.0,
        "{without:?}"
    );
}

#[test]
fn compared_designs_get_the_first_ones_load_and_faults() {
    let request = json!({"designs": ["write-through-early", "lease", "wiki-pages"], "duration": "20s", "faults": {"rollback": {"probability": 0.2}}});
    let report = run("sync_compare", request);
    let designs = list(&report["designs"]);
    designs.iter().for_each(|design| assert_near(&design["requests"], 505.0 * 20.0, 0.02));
    assert_eq!(designs[0]["requests"], designs[1]["requests"]);
    assert_eq!(
        (&designs[0]["anomalies"]["dirty"], &designs[1]["verdict"]),
        (&json!("permanent"), &json!("passing"))
    );
    assert!(designs[0]["wrong_reads"]["low"].as_f64() > designs[1]["wrong_reads"]["high"].as_f64());
}

#[test]
fn reports_do_not_depend_on_the_size_of_a_step() {
    for (operation, request) in [
        ("sync_check", json!({"design": "notify"})),
        ("sync_simulate", json!({"design": "cdc", "duration": "20s", "seed": 3})),
        ("sync_compare", json!({"designs": ["cas", "lease"], "duration": "5s"})),
    ] {
        let mut job = operations::find(operation)
            .unwrap()
            .start(request.clone(), &Default::default())
            .unwrap();
        while !job.advance(7).unwrap().finished {}
        assert_eq!(job.finish().unwrap().report(), run(operation, request));
    }
}

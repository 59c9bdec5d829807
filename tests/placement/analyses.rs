use std::collections::HashMap;

use memtwin_core::placement::{CLIENTS, Fleet};
use memtwin_core::request::parse;
use memtwin_tests::{refusal, run};
use serde_json::{Value, json};

const L3: &str = "127.0.0.1:24021,127.0.0.1:24022,127.0.0.1:24023";

fn keys() -> Vec<String> {
    (0..10_000).map(|number| format!("key-{number}")).collect()
}

fn servers(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("10.0.0.{number}")).collect()
}

fn column(rows: &Value, name: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn keys_written_from_node_are_not_found_from_php() {
    let mut request = json!({
        "a": {"servers": L3, "client": "node-memcached"},
        "b": {"servers": L3, "client": "php-memcached"},
        "keys": keys(),
    });
    let report = run("compare", request.clone());
    assert_eq!(report["differing"], 6643);
    assert_eq!(report["fixes"], json!([{"a": {}, "b": {"distribution": "ketama-weighted"}}]));
    request["b"]["distribution"] = "ketama-weighted".into();
    assert_eq!(run("compare", request)["differing"], 0);
}

#[test]
fn no_option_makes_pgmemcache_and_dalli_agree() {
    let fleet = |client| json!({"servers": L3, "client": client});
    let report = run("compare", json!({"a": fleet("pgmemcache"), "b": fleet("dalli")}));
    assert_eq!(report["fixes"], json!([]));
}

#[test]
fn pylibmc_does_not_use_crc32_modulo() {
    let locate = |client| {
        let report =
            run("locate", json!({"fleet": {"servers": L3, "client": client}, "keys": keys()[..8]}));
        column(&report["keys"], "index")
    };
    assert_eq!(locate("pylibmc"), [1, 0, 0, 0, 0, 0, 0, 1]);
    assert_ne!(locate("custom"), locate("pylibmc"));
}

#[test]
fn twemproxy_with_crc32_sends_everything_to_one_server() {
    let named: Vec<_> = (1..=4)
        .map(|n| json!({"host": "127.0.0.1", "port": 24020 + n, "name": format!("server{n}")}))
        .collect();
    let spread = |hash| {
        run(
            "spread",
            json!({"fleet": {"servers": named, "client": "twemproxy", "hash": hash}, "keys": keys()}),
        )
    };
    let broken = spread("crc32");
    assert_eq!(column(&broken["servers"], "keys"), [0, 0, 10_000, 0]);
    assert_eq!(column(&broken["servers"], "hash_share"), [0.0, 0.0, 1.0, 0.0]);
    assert!(broken["warnings"][0].as_str().unwrap().contains("hash=crc32a"));
    let sound = spread("crc32a");
    assert_eq!(column(&sound["servers"], "keys"), [2418, 2635, 2553, 2394]);
    assert_eq!(sound["warnings"], json!([]));
}

#[test]
fn one_more_server_under_modulo_moves_nearly_everything() {
    let fleet = |count| json!({"servers": servers(count), "client": "gomemcache"});
    let report = run("reshard", json!({"before": fleet(9), "after": fleet(10), "keys": keys()}));
    assert_eq!(report["moved"], 9091);
    assert!((950..=1000).contains(&report["minimum_moved"].as_u64().unwrap()));
}

#[test]
fn servers_are_matched_by_address() {
    let fleet = |servers: &str| json!({"servers": servers, "client": "dalli"});
    assert_eq!(
        run("reshard", json!({"before": fleet("a b c"), "after": fleet("c a:11211 b")}))["moved"],
        0
    );
    let removal = run("reshard", json!({"before": fleet("a b c"), "after": fleet("b c")}));
    assert_eq!(removal["moved"], removal["servers"][0]["before"]);
    assert_eq!(removal["minimum_moved"], removal["moved"]);
    assert_eq!(removal["moved_between_unchanged"], 0);
    let exact = removal["moved_hash_share"].as_f64().unwrap();
    assert!((exact - removal["moved_share"].as_f64().unwrap()).abs() < 0.006);
}

#[test]
fn repeated_keys_count_once_as_keys_and_each_time_as_requests() {
    let report = run(
        "spread",
        json!({"fleet": {"servers": L3, "client": "pylibmc"}, "keys": ["key-0", "key-1", "key-0", "key-0"]}),
    );
    assert_eq!(column(&report["servers"], "keys"), [1, 1, 0]);
    assert_eq!(column(&report["servers"], "requests"), [1, 3, 0]);
    assert_eq!(column(&report["hottest"], "key"), ["key-0"]);
}

#[test]
fn exact_shares_match_the_placement_of_random_keys() {
    const KEYS: u64 = 40_000;
    let keys: memtwin_core::keys::KeyBuffer = (0..KEYS)
        .map(|n| format!("{:x}", memtwin_core::traffic::fingerprint(&n.to_le_bytes())))
        .collect();
    for client in CLIENTS {
        let base: Fleet =
            parse(json!({"servers": "a:1:1 b:2:3 c:3:2 d:4:1 e:5:4", "client": client.name}))
                .unwrap();
        for options in client.variants(base.options(), base.servers()) {
            let fleet = Fleet::new(base.servers().to_vec(), client, options).unwrap();
            let mut counts = HashMap::new();
            fleet
                .locate_all(keys.keys())
                .into_iter()
                .for_each(|owner| *counts.entry(owner).or_insert(0.0) += 1.0);
            for (owner, share) in (0..).zip(fleet.layout().shares(5)) {
                let seen = counts.get(&owner).unwrap_or(&0.0) / KEYS as f64;
                assert!(
                    (seen - share).abs() < 0.012,
                    "{fleet}: server {owner} has {seen}, not {share}"
                );
            }
        }
    }
}

#[test]
fn a_framework_prefix_is_hashed_by_every_client() {
    for client in CLIENTS {
        let fleet = |prefix| {
            parse::<Fleet>(
                json!({"servers": servers(7), "client": client.name, "key_prefix": prefix}),
            )
            .unwrap()
        };
        let (plain, prefixed) = (fleet(""), fleet(":1:"));
        for key in &keys()[..50] {
            assert_eq!(
                prefixed.locate(key.as_bytes()),
                plain.locate(format!(":1:{key}").as_bytes()),
                "{}",
                client.name
            );
        }
    }
}

#[test]
fn server_lists_read_the_same_however_they_are_separated() {
    let read = |text: &str| parse::<Fleet>(json!({"servers": text, "client": "dalli"})).unwrap();
    let clean = read("a:11211,B:11212:3,[::1]:11211");
    assert_eq!(clean.servers()[2].host, "::1");
    assert_eq!(read("\u{feff}# fleet\r\na\r\n\r\nB:11212:3 # heavy\r\n [::1]"), clean);
}

#[test]
fn bad_fleets_are_refused_by_field() {
    for (fleet, field, hint) in [
        (json!({"servers": "a", "client": "pylibcm"}), "fleet.client", "\"pylibmc\""),
        (
            json!({"servers": "a", "client": "pylibmc", "distrbution": "x"}),
            "fleet.distrbution",
            "\"distribution\"",
        ),
        (
            json!({"servers": "a", "client": "pylibmc", "distribution": "ketama"}),
            "fleet.distribution",
            "ketama-",
        ),
        (json!({"servers": "a"}), "fleet.client", "client library"),
        (json!({"servers": [], "client": "dalli"}), "fleet.servers", "at least one"),
        (
            json!({"servers": "a b:11211:0", "client": "dalli"}),
            "fleet.servers[1].weight",
            "at least 1",
        ),
        (json!({"servers": ["a:70000"], "client": "dalli"}), "fleet.servers[0].port", "65535"),
        (
            json!({"servers": [{"host": "a", "prot": 1}], "client": "dalli"}),
            "fleet.servers[0].prot",
            "\"port\"",
        ),
        (json!({"servers": "::1:11211", "client": "dalli"}), "fleet.servers[0]", "brackets"),
        (json!({"servers": "a:1:4000000000", "client": "nginx"}), "fleet.servers", "limit"),
        (json!({"servers": "a:1:2000000000", "client": "php-memcache"}), "fleet.servers", "limit"),
    ] {
        let error = refusal("locate", json!({"fleet": fleet, "keys": ["k"]}));
        assert_eq!(error.field(), Some(field), "{error}");
        assert!(error.reason().contains(hint), "{error}");
    }
}

#[test]
fn a_space_at_the_edge_of_a_key_is_kept_and_pointed_out() {
    for operation in ["locate", "spread"] {
        let request =
            json!({"fleet": {"servers": L3, "client": "dalli"}, "keys": {"text": "a\r\nb \r\n"}});
        assert!(run(operation, request)["warnings"][0].as_str().unwrap().contains("white space"));
    }
}

fn headline(operation: &str, request: Value) -> String {
    let operation = memtwin_core::operations::find(operation).unwrap();
    operation.run(request, &Default::default()).unwrap().view.headline
}

#[test]
fn with_no_keys_given_an_even_hash_is_called_even() {
    let servers: Vec<_> = (0..1000).map(|number| format!("h{number}")).collect();
    let headline = headline("spread", json!({ "fleet": { "servers": servers, "client": "jump" } }));
    assert!(headline.ends_with("0.10% of the keys, 1.00 times its fair share."), "{headline}");
}

#[test]
fn a_new_prefix_loses_every_item_though_no_key_moves() {
    let fleet = |prefix| json!({ "servers": "a b", "client": "pylibmc", "prefix": prefix });
    let request = json!({ "before": fleet("v1:"), "after": fleet("v2:") });
    assert_eq!(run("reshard", request.clone())["moved"], 0);
    assert!(
        headline("reshard", request).starts_with("Keys get new names, so their items are lost")
    );
}

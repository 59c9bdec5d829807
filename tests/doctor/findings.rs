//! What the doctor finds, and that its fixes work.

use memtwin_core::{Host, operations};
use memtwin_tests::{in_repository, run};
use serde_json::{Value, json};

use crate::{codes, finding, fix_lines};

const L3: &str = "127.0.0.1:24021,127.0.0.1:24022,127.0.0.1:24023";

fn doctor(fleet: Value) -> Value {
    run("doctor", json!({ "fleet": fleet }))
}

fn keys() -> Vec<String> {
    (0..10_000).map(|number| format!("key-{number}")).collect()
}

fn servers(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("cache-{number}:11211")).collect()
}

#[test]
fn sound_fleets_get_no_warning() {
    for client in [
        "php-memcache",
        "dalli",
        "pymemcache",
        "node-memcached",
        "twemproxy",
        "uhashring",
        "mcrouter-ch3",
        "redis-cluster",
    ] {
        for count in [1, 3, 10] {
            let fleet = json!({ "servers": servers(count), "client": client });
            let request = json!({ "fleet": [fleet, fleet], "keys": keys(), "ttls": ["30d", 0], "value_sizes": [100, 1_000_000] });
            assert_eq!(run("doctor", request)["findings"], json!([]), "{client} on {count}");
        }
    }
    let weighted = |client, servers| json!({ "servers": servers, "client": client, "distribution": "ketama-weighted" });
    assert_eq!(
        doctor(json!([weighted("pylibmc", "a:1:2,b:1"), weighted("php-memcached", "b:1,a:1:2")]))["sound"],
        true
    );
}

#[test]
fn node_and_php_disagree_until_the_fix_is_pasted_in() {
    let php = "<?php $m = new Memcached; $m->addServers([['127.0.0.1', 24021], ['127.0.0.1', 24022], ['127.0.0.1', 24023]]);";
    let check = |php: &str| {
        run(
            "doctor",
            json!({ "fleet": [{ "servers": L3, "client": "node-memcached" }, { "config": php }], "keys": keys() }),
        )
    };
    let report = check(php);
    let found = finding(&report, "placement_differs");
    assert_eq!(
        (&found["severity"], &found["evidence"]["differing"]),
        (&json!("error"), &json!(6643))
    );
    assert_eq!(fix_lines(found), "$m->setOption(Memcached::OPT_LIBKETAMA_COMPATIBLE, true);");
    assert_eq!(check(&format!("{php}{}", fix_lines(found)))["sound"], true);
}

#[test]
fn pgmemcache_and_php_memcache_agree_only_by_chance() {
    let postgresql = "pgmemcache.default_servers = 'a:11211,b:11211,c:11211'\n";
    let php =
        "<?php $m = new Memcache; $m->addServer('a'); $m->addServer('b'); $m->addServer('c');";
    let request = json!({ "fleet": [{ "config": postgresql }, { "config": php }] });
    let outcome = operations::find("doctor").unwrap().run(request, &Host::default()).unwrap();
    assert!(outcome.view.failed);
    let report = outcome.report();
    let found = finding(&report, "placement_differs");
    assert!((found["evidence"]["differing_share"].as_f64().unwrap() - 2.0 / 3.0).abs() < 0.01);
    assert_eq!(
        fix_lines(found),
        "pgmemcache.default_behavior = 'DISTRIBUTION:MODULA,HASH:CRC'\n\nmemcache.hash_strategy = standard"
    );
}

#[test]
fn lists_that_differ_count_only_where_it_matters() {
    let pair = |client: &str, a: &str, b: &str| {
        doctor(json!([{ "servers": a, "client": client }, { "servers": b, "client": client }]))
    };
    assert_eq!(codes(&pair("mcrouter-ch3", "a,b,c", "c,a,b")), ["order_differs"]);
    assert_eq!(codes(&pair("dalli", "a,b,c", "c,a,b")), [""; 0]);
    for (a, b) in [
        ("localhost:1,localhost:2", "127.0.0.1:1,127.0.0.1:2"),
        ("a,b", "A,b"),
        ("a,b", "a.example.com,b.example.com"),
    ] {
        assert_eq!(codes(&pair("dalli", a, b)), ["spelling_differs"]);
        assert_eq!(codes(&pair("mcrouter-ch3", a, b)), [""; 0]);
    }
    assert_eq!(codes(&pair("dalli", "a:1:2,b:1", "a:1,b:1")), ["weights_differ"]);
    assert_eq!(codes(&pair("dalli", "a,b", "c,d")), [""; 0]);
    let grown = pair("pymemcache", "a,b,c", "a,b,c,d");
    assert!(
        (finding(&grown, "servers_differ")["evidence"]["differing_share"].as_f64().unwrap() - 0.25)
            .abs()
            < 0.01
    );
    let prefixed = doctor(
        json!([{ "servers": "a,b", "client": "dalli", "prefix": "x" }, { "servers": "a,b", "client": "dalli" }]),
    );
    assert_eq!(codes(&prefixed), ["prefix_differs"]);
}

#[test]
fn a_sliver_of_the_ring_is_an_error_with_its_fix() {
    let config = "a:\n  hash: crc32\n  servers: [h:1:1 server1, h:2:1 server2, h:3:1 server3, h:4:1 server4]\n";
    let report = doctor(json!({ "config": config }));
    assert_eq!(codes(&report), ["idle_server", "narrow_hash"]);
    assert_eq!(finding(&report, "narrow_hash")["evidence"]["server"], "server3 (h:3)");
    assert_eq!(fix_lines(finding(&report, "narrow_hash")), "hash: crc32a");
}

#[test]
fn one_fleet_has_each_of_its_faults_named() {
    let modulo = doctor(json!({ "servers": servers(9), "client": "gomemcache" }));
    assert!(
        (finding(&modulo, "modulo_placement")["evidence"]["moved_share"].as_f64().unwrap() - 0.9)
            .abs()
            < 0.01
    );
    let zend = in_repository("tests/doctor/fleets/zend.ini");
    assert!(
        fix_lines(finding(&doctor(json!({ "file": zend })), "ignored_tcp_port"))
            .ends_with("servers.2.port = 11211")
    );
    let faults = [
        (json!({ "servers": "a:1:5,b:1", "client": "pymemcache" }), "weights_ignored"),
        (
            json!({ "servers": "a:1:2,b:1", "client": "php-memcached", "distribution": "consistent", "servers_first": true }),
            "weights_ignored",
        ),
        (
            json!({ "servers": "a:1:2,b:1", "client": "pgmemcache", "distribution": "consistent" }),
            "distribution_switched",
        ),
        (
            json!({ "servers": "a,b", "client": "pylibmc", "distribution": "ketama-weighted", "hash": "crc" }),
            "ignored_setting",
        ),
        (json!({ "servers": "a:1:1000,b:1", "client": "twemproxy" }), "idle_server"),
        (
            json!({ "servers": servers(101), "client": "php-memcached", "distribution": "ketama-weighted" }),
            "too_many_servers",
        ),
        (json!({ "servers": "a,b,A", "client": "mcrouter-ch3" }), "duplicate_server"),
        (
            json!({ "servers": ["a", { "host": "b", "down": true }], "client": "twemproxy" }),
            "server_down",
        ),
    ];
    for (fleet, code) in faults {
        assert_eq!(codes(&doctor(fleet)), [code]);
    }
    assert_eq!(
        codes(&doctor(json!({ "servers": servers(300), "client": "php-memcache" }))),
        ["idle_server", "skewed_share"]
    );
}

#[test]
fn a_file_stands_for_all_its_pools() {
    let report = doctor(json!({ "file": in_repository("tests/doctor/fleets/twemproxy.yml") }));
    assert_eq!(report["fleets"].as_array().unwrap().len(), 2);
    assert_eq!(codes(&report), ["modulo_placement"]);
}

#[test]
fn each_client_has_its_own_way_with_a_bad_key() {
    let (long, accents) = ("x".repeat(251), "é".repeat(126));
    let treatments = [
        ("php-memcache", "a b", "illegal_key", "rewritten"),
        ("php-memcached", "é", "illegal_key", "refused"),
        ("pymemcache", "a b", "illegal_key", "refused"),
        ("python-memcached", "a\u{1}b", "illegal_key", "refused"),
        ("perl-cache-memcached", "a b", "illegal_key", "derails"),
        ("dalli", &long, "key_too_long", "rewritten"),
        ("dalli", &accents, "key_too_long", "rejected"),
        ("pylibmc", &accents, "key_too_long", "refused"),
    ];
    for (client, key, code, treatment) in treatments {
        let report = run(
            "doctor",
            json!({ "fleet": { "servers": "a", "client": client }, "keys": ["fine", key] }),
        );
        assert_eq!(codes(&report), [code]);
        assert_eq!(finding(&report, code)["evidence"]["treatment"], treatment, "{client}");
    }
    let prefixed = json!({ "fleet": { "servers": "a", "client": "pylibmc", "key_prefix": ":1:" }, "keys": [&long[..248]] });
    assert_eq!(codes(&run("doctor", prefixed)), ["key_too_long"]);
    for keys in [["a_b", "a b"], ["a\tb", "a b"], [&format!("{long}1"), &format!("{long}2")]] {
        let report = run(
            "doctor",
            json!({ "fleet": { "servers": "a", "client": "php-memcache" }, "keys": keys }),
        );
        assert_eq!(finding(&report, "key_collision")["evidence"]["keys"], 1);
    }
}

#[test]
fn hot_keys_long_ttls_and_awkward_sizes() {
    let check = |mut request: Value| {
        request["fleet"] = json!({ "servers": "a,b,c,d", "client": "pymemcache" });
        run("doctor", request)
    };
    let requests = [keys(), vec!["front-page".into(); 2_500]].concat();
    let hot = check(json!({ "keys": requests }));
    assert_eq!(finding(&hot, "hot_key")["evidence"]["request_share"], 0.2);
    assert_eq!(codes(&check(json!({ "ttls": 2_592_001 }))), ["ttl_too_long"]);
    let sized = |key: &str, size: u64| check(json!({ "keys": [key], "value_sizes": size }));
    assert_eq!(codes(&sized(&"k".repeat(250), 1_048_267)), [""; 0]);
    assert_eq!(codes(&sized(&"k".repeat(250), 1_048_268)), ["value_too_large"]);
    // An item is 59 bytes, its key and its value, and the fourth slab class holds 192.
    assert_eq!(codes(&sized("k", 132)), [""; 0]);
    assert_eq!(finding(&sized("k", 133), "slab_boundary")["evidence"]["chunk_bytes"], 240);
    let traced =
        check(json!({ "trace": { "text": "key,size\nk,133\nbig,2000000\n" }, "format": "csv" }));
    assert_eq!(codes(&traced), ["slab_boundary", "value_too_large"]);
}

#[test]
fn a_fix_keeps_a_host_or_name_as_one_word() {
    let fix = |client: &str, server: Value| {
        let report =
            run("doctor", json!({ "fleet": { "servers": [server, server], "client": client } }));
        fix_lines(finding(&report, "duplicate_server")).to_owned()
    };
    assert_eq!(fix("nginx", json!({ "host": "a;}" })), r#"server "a;}:11211" weight=1;"#);
    assert_eq!(fix("nginx", json!("/run/a.sock")), "server unix:/run/a.sock weight=1;");
    assert_eq!(fix("perl-cache-memcached", json!({ "host": "@a" })), "['@a:11211']");
    assert_eq!(
        fix("twemproxy", json!({ "host": "::1", "name": "x\nb: #" })),
        "servers:\n  - \"::1:11211:1 x\\nb: #\""
    );
}

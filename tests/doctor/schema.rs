//! Key designs: collisions, tags, and Redis's measured memory.

use std::collections::HashSet;

use memtwin_core::Code;
use memtwin_core::request::parse_toml;
use memtwin_tests::{in_repository, refusal, run};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{codes, finding};

fn design(templates: &[&str]) -> Value {
    let family = |template: &&str| {
        let count = if template.contains('{') { 1_000_000 } else { 1 };
        json!({ "template": template, "count": count, "value_size": 10 })
    };
    json!({
        "families": templates.iter().map(family).collect::<Vec<_>>(),
        "placeholders": { "name": { "alphabet": "word", "max_length": 30 }, "token": { "alphabet": "hex", "length": 32 } },
    })
}

fn example(name: &str) -> Value {
    let text = std::fs::read_to_string(in_repository("examples/keys").join(name)).unwrap();
    run("schema", parse_toml(&text).unwrap())
}

#[test]
fn redis_figures_are_within_5_percent_of_the_measured_ones() {
    let string = |template: &str, size: u64| json!({ "template": template, "value_size": size, "integers": size == 7 });
    let collection = |template: &str, kind: &str, members: u64, integers: bool| json!({ "template": template, "type": kind, "members": members, "value_size": 7, "integers": integers });
    let set = |members| collection("uid:{id}:followers", "set", members, true);
    let user = [
        string("username:{name}:uid", 7),
        string("uid:{id}:username", 11),
        string("auth:{token}", 7),
        string("uid:{id}:auth", 32),
        string("uid:{id}:password", 60),
        set(10),
        collection("uid:{id}:following", "set", 10, true),
        collection("uid:{id}:posts", "list", 10, true),
    ];
    let measured = [
        (user[..1].to_vec(), 88),
        (user[1..2].to_vec(), 104),
        (user[2..3].to_vec(), 104),
        (
            vec![
                json!({ "template": "auth:{token}", "value_size": 7, "integers": true, "ttl": "1d" }),
            ],
            145,
        ),
        (user[3..4].to_vec(), 136),
        (user[4..5].to_vec(), 152),
        (vec![set(10)], 137),
        (vec![set(100)], 537),
        (vec![set(512)], 2_653),
        (vec![set(513)], 32_973),
        (vec![collection("uid:{id}:followers", "set", 10, false)], 825),
        (user[7..].to_vec(), 249),
        (vec![collection("uid:{id}:posts", "list", 100, true)], 697),
        (
            vec![
                json!({ "template": "uid:{id}", "type": "hash", "fields": { "username": 11, "password": 60, "auth": 32 } }),
            ],
            233,
        ),
        (user.to_vec(), 138),
    ];
    for (mut families, bytes) in measured {
        let count = 1_000_000 / families.len();
        families.iter_mut().for_each(|family| family["count"] = count.into());
        let placeholders = json!({
            "id": { "alphabet": "digits", "length": 7 },
            "name": { "alphabet": "word", "length": 11 },
            "token": { "alphabet": "hex", "length": 32 },
        });
        let ours = run("schema", json!({ "families": families, "placeholders": placeholders }))["redis"]["bytes_per_key"].as_f64().unwrap();
        println!("{ours:.1} against {bytes}");
        assert!(
            (ours / f64::from(bytes) - 1.0).abs() < 0.05,
            "{ours} against {bytes} for {families:?}"
        );
    }
}

#[test]
fn families_that_can_make_one_key_come_with_it() {
    let report = run("schema", design(&["user:{name}", "user:count"]));
    assert_eq!(finding(&report, "key_collision")["evidence"]["example"], "user:count");
    assert_eq!(codes(&run("schema", design(&["{id}{post_id}"]))), ["key_collision"]);
    assert_eq!(
        codes(&run(
            "schema",
            design(&["user:{id}", "user:count", "user:{token}", "user:{name}:{id}"])
        )),
        [""; 0]
    );
    assert_eq!(codes(&run("schema", design(&["search:{query}"]))), ["illegal_key", "key_too_long"]);
    assert_eq!(finding(&run("schema", design(&["user {id}"])), "illegal_key")["severity"], "error");
}

#[test]
fn the_suggested_tag_joins_keys_that_land_apart() {
    for templates in [
        ["uid:{id}:followers", "uid:{id}:posts"],
        ["uid:{id}:name", "name:{name}:uid"],
        ["{{name}}:{id}", "x:{id}"],
    ] {
        let check = |templates: &[&str]| {
            let mut request = design(templates);
            request["together"] = json!([templates]);
            request["fleet"] = json!({ "servers": "a,b,c,d", "client": "twemproxy", "hash": "md5", "hash_tag": "{}" });
            run("schema", request)
        };
        let report = check(&templates);
        let evidence = &finding(&report, "keys_apart")["evidence"];
        assert!(evidence["slots_apart_share"].as_f64() > Some(0.99));
        assert!((evidence["servers_apart_share"].as_f64().unwrap() - 0.75).abs() < 0.05);
        let tagged: Vec<&str> = evidence["templates"]
            .as_array()
            .unwrap()
            .iter()
            .map(|text| text.as_str().unwrap())
            .collect();
        assert!(!codes(&check(&tagged)).contains(&"keys_apart"), "{tagged:?}");
    }
}

#[test]
fn a_collection_near_a_cliff_gets_a_warning() {
    let set = |members: u64| {
        run(
            "schema",
            json!({ "families": [{ "template": "s:{id}", "count": 10, "type": "set", "members": members, "value_size": 7, "integers": true }] }),
        )
    };
    assert_eq!(codes(&set(100)), [""; 0]);
    assert_eq!(codes(&set(500)), ["encoding_cliff"]);
    assert_eq!(
        finding(&set(513), "encoding_cliff")["evidence"]["ratio"].as_f64().unwrap().floor(),
        12.0
    );
    assert_eq!(refusal("schema", json!({ "families": [{ "template": "s:{id}", "count": 1_000_000_000_000_u64, "value_size": "512MiB" }] })).code(), Code::LimitExceeded);
}

#[test]
fn the_examples_are_sized() {
    let social = example("social.toml");
    assert_eq!(
        (&social["keys"], &social["rule_of_thumb_bytes"]),
        (&json!(100_000_000), &json!(16_000_000_000_u64))
    );
    assert_eq!(codes(&social), ["keys_apart"; 3]);
    // 127 bytes go in the class of 152, of which a page holds 6,898.
    let members = example("members.toml");
    assert_eq!(members["memcached"]["bytes"], 10_000_000_u64.div_ceil(6_898) << 20);
    assert_eq!(members["memcached"]["servers"], 3);
}

/// Every key of a template of `1`, `a` and placeholders of one or two digits, once for each way to make it.
fn all_keys(parts: &[&str]) -> Vec<String> {
    let values = |part: &str| {
        if part == "_" {
            ["1", "2", "11", "12", "21", "22"].map(String::from).to_vec()
        } else {
            vec![part.into()]
        }
    };
    parts.iter().fold(vec![String::new()], |keys, part| {
        keys.iter()
            .flat_map(|key| values(part).into_iter().map(move |value| format!("{key}{value}")))
            .collect()
    })
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn collisions_are_those_that_listing_every_key_finds(
        pair in prop::array::uniform2(prop::collection::vec(prop::sample::select(vec!["1", "a", "_"]), 1..5)),
    ) {
        let family = |side: usize| {
            let template: String = pair[side].iter().enumerate().map(|(at, part)| part.replace('_', &format!("{{p{at}}}"))).collect();
            json!({ "name": side.to_string(), "template": template, "count": 1, "value_size": 1 })
        };
        let placeholders: Value = (0..4).map(|at| (format!("p{at}"), json!({ "alphabet": "digits", "max_length": 2 }))).collect();
        let report = run("schema", json!({ "families": [family(0), family(1)], "placeholders": placeholders }));
        let found = |about: Value| report["findings"].as_array().unwrap().iter().any(|finding| finding["code"] == "key_collision" && finding["about"] == about);
        let (a, b) = (all_keys(&pair[0]), all_keys(&pair[1]));
        prop_assert_eq!(found(json!(["0", "1"])), a.iter().any(|key| b.contains(key)));
        prop_assert_eq!(found(json!(["0"])), a.iter().collect::<HashSet<_>>().len() < a.len());
    }
}

//! Working out a client from where real clients put their keys.

use memtwin_tests::{read_json, refusal, run};
use serde_json::{Value, json};

/// The first recorded case of a client with three live servers or more, and its keys with their owners.
fn recorded(client: &str, options: &Value) -> (Value, Vec<(String, String)>) {
    let (vectors, keys) = (
        read_json(&format!("tests/placement/vectors/{client}.json")),
        read_json("tests/placement/vectors/keys.json"),
    );
    let usable = |case: &&Value| {
        let servers = case["servers"].as_array().unwrap();
        case["options"] == *options
            && servers.len() >= 3
            && servers.iter().all(|server| server["down"].is_null())
    };
    let case = vectors["cases"].as_array().unwrap().iter().find(usable).expect(client);
    let pair = |(key, owner): (&Value, &Value)| {
        let server = &case["servers"][owner.as_u64()? as usize];
        Some((key.as_str()?.into(), format!("{}:{}", server["host"].as_str()?, server["port"])))
    };
    let pairs =
        keys.as_array().unwrap().iter().zip(case["owners"].as_array().unwrap()).filter_map(pair);
    (case["servers"].clone(), pairs.collect())
}

fn identify(servers: &Value, pairs: &[(String, String)]) -> Value {
    run(
        "identify",
        json!({ "servers": servers, "observed": Value::from_iter(pairs.iter().cloned()) }),
    )
}

fn best(report: &Value) -> Vec<&str> {
    let tied = &report["matches"].as_array().unwrap()[..report["tied"].as_u64().unwrap() as usize];
    tied.iter().map(|found| found["client"].as_str().unwrap()).collect()
}

#[test]
fn clients_that_match_no_other_are_identified() {
    for (client, options) in [
        ("php-memcache", json!({})),
        ("dalli", json!({})),
        ("twemproxy", json!({})),
        ("php-memcache", json!({ "hash": "fnv" })),
    ] {
        let (servers, pairs) = recorded(client, &options);
        let report = identify(&servers, &pairs);
        let first = &report["matches"][0];
        assert_eq!(
            (&first["client"], &first["options"], &first["share"]),
            (&json!(client), &options, &json!(1.0))
        );
        assert!(client == "twemproxy" || report["verdict"] == "identified", "{report:#}");
    }
}

#[test]
fn it_says_when_several_fit_or_none_does() {
    let (servers, mut pairs) = recorded("pgmemcache", &json!({}));
    let several = identify(&servers, &pairs);
    assert_eq!((&several["verdict"], &several["telling_key"]), (&json!("several"), &Value::Null));
    assert_eq!(best(&several)[..4], ["libmemcached", "php-memcached", "pylibmc", "pgmemcache"]);
    let few = identify(&servers, &pairs[..2]);
    assert!(
        few["telling_key"].is_string() && few["warnings"][0].as_str().unwrap().contains("luck")
    );

    pairs[..100].iter_mut().for_each(|(key, _)| key.push('!'));
    assert_eq!(identify(&servers, &pairs)["verdict"], "partial");
    pairs[100..].iter_mut().for_each(|(key, _)| key.push('!'));
    assert_eq!(identify(&servers, &pairs)["verdict"], "none");
}

#[test]
fn a_lists_order_and_an_unhashed_prefix_are_worked_out() {
    let (servers, pairs) = recorded("gomemcache", &json!({}));
    let mut turned = servers.clone();
    turned.as_array_mut().unwrap().rotate_left(1);
    let report = identify(&turned, &pairs);
    let found = report["matches"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["client"] == "gomemcache")
        .unwrap();
    assert_eq!(
        found["order"][0],
        format!("{}:{}", servers[0]["host"].as_str().unwrap(), servers[0]["port"])
    );

    let (servers, mut pairs) = recorded("pylibmc", &json!({ "distribution": "consistent" }));
    pairs.iter_mut().for_each(|(key, _)| key.insert_str(0, "memc.sess.key."));
    let report = identify(&servers, &pairs);
    assert_eq!(
        report["matches"][0]["options"],
        json!({ "distribution": "consistent", "prefix": "memc.sess.key." })
    );
}

#[test]
fn dumps_and_files_of_pairs_give_the_same_answer() {
    let (servers, mut pairs) = recorded("dalli", &json!({}));
    pairs.retain(|(key, _)| !key.contains('"'));
    let expected = identify(&servers, &pairs);
    let dump = |server: &Value| {
        let address = format!("{}:{}", server["host"].as_str().unwrap(), server["port"]);
        let line = |(key, _): &(String, String)| {
            format!(
                "key={} exp=-1 la=1 cas=2 fetch=no cls=1 size=70\n",
                key.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>()
            )
        };
        json!({ "text": pairs.iter().filter(|(_, owner)| *owner == address).map(line).collect::<String>() + "END\r\n" })
    };
    let dumps: Vec<Value> = servers.as_array().unwrap().iter().map(dump).collect();
    assert_eq!(run("identify", json!({ "servers": servers, "dumps": dumps })), expected);
    for (top, separator) in
        [("", " "), ("\u{feff}Where keys are\r\n\r\nKey;Server\r\n", ";"), ("key,server\n", ",")]
    {
        let rows: String =
            pairs.iter().map(|(key, server)| format!("\"{key}\"{separator}{server}\r\n")).collect();
        assert_eq!(
            run(
                "identify",
                json!({ "servers": servers, "pairs": { "text": format!("{top}{rows}") } })
            ),
            expected
        );
    }
    let table = |header: &str, row: fn(&str, &str) -> String| {
        let text = header.to_owned() + &String::from_iter(pairs.iter().map(|(k, s)| row(k, s)));
        run("identify", json!({ "servers": servers, "pairs": { "text": text } }))
    };
    assert_eq!(
        table("Server\tKey\tNote\n", |key, server| format!("{server}\t{key}\tx y\n")),
        expected
    );
    assert_eq!(table("", |key, server| format!("{key},{server},\n")), expected);
    let with_port = |key: &str, server: &str| format!("\"{key}\",{}\n", server.replace(':', ","));
    assert_eq!(table("key,host,port\n", with_port), expected);
    let as_table = |(key, server): &(String, String)| {
        let (host, port) = server.split_once(':').unwrap();
        (key.clone(), json!({ "host": host, "port": port.parse::<u16>().unwrap() }))
    };
    let observed = Value::from_iter(pairs.iter().map(as_table));
    assert_eq!(run("identify", json!({ "servers": servers, "observed": observed })), expected);
    for text in ["k,elsewhere\nl,a\n", "k,a\nl,elsewhere\n"] {
        assert!(
            refusal("identify", json!({ "servers": "a,b", "pairs": { "text": text } }))
                .reason()
                .contains("elsewhere")
        );
    }
}

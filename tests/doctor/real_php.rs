//! Imports and decoding, against PHP's own extensions on servers that the tests start.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;

use memtwin_core::Host;
use memtwin_core::placement::Fleet;
use memtwin_tests::{Memcached, program, run, skip};
use serde_json::json;

/// What PHP prints for `code` under `ini`, or a skip.
fn php(ini: &str, code: &str) -> Option<String> {
    let php = program("php", "php-cli")?;
    let modules = String::from_utf8(Command::new(&php).arg("-m").output().unwrap().stdout).unwrap();
    if !["memcache", "memcached"].iter().all(|name| modules.lines().any(|module| module == *name)) {
        skip("PHP's extensions (apt-get install php-memcache php-memcached)");
        return None;
    }
    let settings = ini.lines().map(|line| format!("-d{}", line.replace(" = ", "=")));
    let output = Command::new(php).args(settings).args(["-r", code]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    Some(String::from_utf8(output.stdout).unwrap())
}

/// The flags and bytes under `key`.
fn get(server: &Memcached, key: &str) -> Option<(u32, Vec<u8>)> {
    let mut stream = TcpStream::connect(server.address).unwrap();
    stream.write_all(format!("get {key}\r\n").as_bytes()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).unwrap();
    let start = reply.iter().position(|&byte| byte == b'\n')? + 1;
    let flags = str::from_utf8(&reply[..start]).unwrap().split(' ').nth(2)?.parse().unwrap();
    Some((flags, reply[start..reply.len() - "\r\nEND\r\n".len()].to_vec()))
}

fn fleet(config: &str) -> Fleet {
    Fleet::from_description(json!({ "config": config }), &Host::default()).unwrap()
}

#[test]
fn sessions_land_where_the_imported_fleet_says() {
    let Some(servers) = (0..3).map(|_| Memcached::start(&[])).collect::<Option<Vec<_>>>() else {
        return;
    };
    let [a, b, c] = [0, 1, 2].map(|index| servers[index].address);
    let memcached =
        format!("session.save_handler = memcached\nsession.save_path = \"{a}:3,{b}, {c}:2\"\n");
    let memcache = format!(
        "session.save_handler = memcache\nmemcache.session_redundancy = 1\n\
         session.save_path = \"tcp://{a}?weight=3&timeout=1, tcp://{b},tcp://{c}\"\n"
    );
    let inis = [
        memcached.clone(),
        memcached.clone() + "memcached.sess_consistent_hash = Off\nmemcached.sess_prefix = s.",
        memcached + "memcached.sess_consistent_hash_type = ketama_weighted",
        memcache.clone(),
        memcache + "memcache.hash_strategy = standard\nmemcache.hash_function = fnv",
    ];
    for (round, ini) in inis.iter().enumerate() {
        let code = format!(
            "for ($i = 0; $i < 60; $i++) {{ session_id('r{round}s' . $i); session_start(); $_SESSION['a'] = 1; session_write_close(); }}"
        );
        let Some(printed) = php(ini, &code) else { return };
        assert_eq!(printed, "");
        let fleet = fleet(ini);
        for id in (0..60).map(|number| format!("r{round}s{number}")) {
            let route = fleet.route(id.as_bytes());
            let sent = String::from_utf8(route.sent.unwrap()).unwrap();
            assert!(get(&servers[route.owner.unwrap()], &sent).is_some(), "{id} under {ini}");
        }
    }
}

#[test]
fn the_order_of_calls_counts_as_it_does_in_php() {
    let steps = [
        "$m->addServers([['127.0.0.1', 1, 3], ['127.0.0.1', 2], ['127.0.0.1', 3, 2]]);",
        "$m->setOption(Memcached::OPT_DISTRIBUTION, Memcached::DISTRIBUTION_CONSISTENT);",
        "$m->setOption(Memcached::OPT_LIBKETAMA_COMPATIBLE, true);",
        "$m->setOption(Memcached::OPT_HASH, Memcached::HASH_FNV1A_32);",
        "$m->setOption(Memcached::OPT_PREFIX_KEY, 'p:');",
    ];
    for order in ["04", "01", "10", "02", "20", "320", "230", "210", "021", "1304", "012"] {
        let calls: String = order.bytes().map(|step| steps[usize::from(step - b'0')]).collect();
        // getServerByKey connects to nothing.
        let code = format!(
            "$m = new Memcached; {calls} for ($i = 0; $i < 200; $i++) echo $m->getServerByKey(\"k$i\")['port'];"
        );
        let Some(ports) = php("", &code) else { return };
        let fleet = fleet(&format!("<?php {code}"));
        let port = |number| {
            fleet.servers()[fleet.locate(format!("k{number}").as_bytes()).unwrap()].port.to_string()
        };
        assert_eq!((0..200).map(port).collect::<String>(), ports, "{calls}");
    }
}

#[test]
fn values_that_php_compresses_and_serializes_are_decoded() {
    let Some(server) = Memcached::start(&[]) else { return };
    // FastLZ changes level at 64 KiB, and only then reaches back more than 8 KiB.
    let code = format!(
        "class User {{ public $name = 'é'; protected $age = 3.25; private $tags = [true, null]; }}
        $text = fn($n) => implode(' ', array_map(fn($i) => md5($i % 700) . str_repeat('x', $i % 350), range(1, $n)));
        $values = [$text(100), $text(3000), ['rows' => array_fill(0, 900, ['id' => -7]), 5 => PHP_INT_MAX], new User];
        foreach ([new Memcached, new Memcache] as $c => $m) {{
            $m->addServer('127.0.0.1', {});
            foreach ($values as $v => $value) $m->set(\"$c-$v\", $value);
        }}
        echo json_encode(array_slice($values, 0, 3));",
        server.address.port()
    );
    let Some(printed) = php("memcached.serializer = php", &code) else { return };
    let mut values: Vec<serde_json::Value> = serde_json::from_str(&printed).unwrap();
    values[2]["5"] = i64::MAX.to_string().into();
    values.push(json!({ "__class": "User", "name": "é", "age": 3.25, "tags": [true, null] }));
    for (client, writer) in ["php-memcached", "php-memcache"].into_iter().enumerate() {
        for (number, value) in values.iter().enumerate() {
            let (flags, bytes) = get(&server, &format!("{client}-{number}")).unwrap();
            let report = run(
                "decode",
                json!({ "flags": flags, "hex": hex::encode(bytes), "writer": writer }),
            );
            assert!(report["value"] == *value, "value {number} from {writer}");
            assert!(client == 1 || number == 3 || report["compression"] == "length+fastlz");
        }
    }
}

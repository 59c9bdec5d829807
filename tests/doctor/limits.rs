//! Configurations, requests and values at their limits, and one step past them.

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};
use memtwin_core::placement::MAX_SERVERS;
use memtwin_core::placement::import::{Config, MAX_CONFIG_BYTES, MAX_NESTING, MAX_POOLS};
use memtwin_core::request::{MAX_TOML_BYTES, MAX_TOML_NESTING, parse_toml};
use memtwin_core::values::{MAX_VALUE_BYTES, MAX_VALUE_NESTING};
use memtwin_core::{Code, Result};
use memtwin_tests::{run, try_run};
use serde_json::{Value, json};

/// Checks that `attempt` takes `limit` and refuses one more, and gives what it made of `limit`.
#[track_caller]
fn at_limit<T>(limit: usize, attempt: impl Fn(usize) -> Result<T>) -> T {
    assert_eq!(attempt(limit + 1).err().map(|error| error.code()), Some(Code::LimitExceeded));
    attempt(limit).unwrap()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

#[test]
fn a_configuration_has_limits_on_servers_pools_and_size() {
    let list = at_limit(MAX_SERVERS, |count| Config::parse(&"a:1,".repeat(count)));
    assert_eq!(list.pools[0].servers.len(), MAX_SERVERS);
    let upstream = |n| format!("upstream u{n} {{ server a:1; }}\n");
    assert_eq!(at_limit(MAX_POOLS, |n| Config::parse(&lines(n, upstream))).pools.len(), MAX_POOLS);
    at_limit(MAX_SERVERS - 1, |count| {
        Config::parse(&format!("A_MEMCACHED_HOST=a\nB_MEMCACHED_HOST={}", "a,".repeat(count)))
    });
    at_limit(MAX_CONFIG_BYTES - 5, |size| Config::parse(&format!("a:1\n#{}", " ".repeat(size))));
}

#[test]
fn nesting_is_limited_in_every_language() {
    let servers = r#"{"memcached_servers": "a:1"}"#;
    at_limit(MAX_NESTING - 1, |depth| Config::parse(&nested("[", servers, "]", depth)));
    at_limit(MAX_NESTING, |depth| {
        Config::parse(&nested("- ", "memcached_servers: a:1", "", depth))
    });
    let php = "<?php $memcached_servers = 'a:1'; $x = ";
    at_limit(MAX_NESTING - 1, |depth| {
        Config::parse(&format!("{php}{};", nested("[", "", "]", depth)))
    });

    for (start, open) in [
        ("", "["),
        ("", r#"{"a":"#),
        ("a:\n  ", "["),
        ("", "- "),
        ("<?php $a = ", "["),
        ("<?php ", "if (1) "),
        ("<?php ", "$a = "),
        ("<?php $a = [1];", "$a = [$a];"),
        ("CACHES = ", "("),
    ] {
        let error = Config::parse(&format!("{start}{}a", open.repeat(100_000))).unwrap_err();
        let reason = error.reason();
        assert!(reason.contains("nesting") || reason.contains("recursion"), "{open}: {error}");
    }
    let toml = |value: String| parse_toml::<Value>(&format!("a = {value}"));
    at_limit(MAX_TOML_NESTING, |depth| toml(nested("[", "1", "]", depth)));
    let dotted = format!("{{{}a = ", "a.".repeat(60));
    assert_eq!(toml(nested(&dotted, "1", "}", 60)).unwrap_err().code(), Code::LimitExceeded);
    let wide = toml(format!("[{}]", "{ b.c = [0.5] }, ".repeat(1000))).unwrap();
    assert_eq!(wide["a"][999], json!({ "b": { "c": [0.5] } }));
}

#[test]
fn what_doubles_on_each_line_is_refused() {
    let aliases = lines(60, |n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1));
    for text in [
        format!("<?php $a = [1]; {}", "$a = [$a, $a];".repeat(60)),
        format!("<?php $a = 'x'; {}", "$a = $a . $a;".repeat(60)),
        format!("A=x\n{}", "A=$A$A\n".repeat(60)),
        format!("z:\na0: &a0 [x]\n{aliases}"),
    ] {
        assert_eq!(Config::parse(&text).unwrap_err().code(), Code::LimitExceeded, "{text:.60}");
    }
}

/// Each of these would take minutes if its time grew with the square of its length.
#[test]
fn long_files_within_the_limits_are_read() {
    let located =
        |config: String| run("locate", json!({ "fleet": { "config": config }, "keys": ["k"] }));
    let merges = "  <<: *base\n".repeat(400_000);
    let report = located(format!("base: &base {{hash: md5}}\npool:\n  servers: [a:1:1]\n{merges}"));
    assert_eq!(report["client"], "twemproxy (hash=md5)");
    let backups = lines(150_000, |n| format!("server h{n}:1 backup;\n"));
    let report = located(format!("upstream u {{ server a:1;\n{backups}}}"));
    assert_eq!(report["warnings"].as_array().unwrap().len(), 150_000);
}

#[test]
fn toml_has_a_limit_and_a_message_stays_short() {
    at_limit(MAX_TOML_BYTES, |size| parse_toml::<Value>(&"#".repeat(size)));
    let error = try_run("schema", json!({ "memory": "x".repeat(1 << 20) })).unwrap_err();
    let reason = error.reason();
    assert!(reason.len() < 1100 && reason.ends_with("write one like \"64MiB\""), "{reason:.80}");
}

#[test]
fn a_value_has_limits_on_size_and_nesting() {
    let decode = |flags: u32, bytes: &[u8]| {
        let request = json!({ "flags": flags, "hex": hex::encode(bytes), "readers": "dalli" });
        try_run("decode", request)
    };
    let report = at_limit(MAX_VALUE_BYTES, |size| {
        let mut packed = ZlibEncoder::new(vec![], Compression::fast());
        packed.write_all(&vec![b'a'; size]).unwrap();
        decode(2, &packed.finish().unwrap())
    });
    assert_eq!(report["value"].as_str().unwrap().len(), MAX_VALUE_BYTES);
    for (flags, open, inner, close) in [(2, "[", "7", "]"), (1, "a:1:{i:0;", "i:7;", "}")] {
        let report = at_limit(MAX_VALUE_NESTING, |n| {
            decode(flags, nested(open, inner, close, n).as_bytes())
        });
        assert_eq!(report["value"].to_string(), nested("[", "7", "]", MAX_VALUE_NESTING));
    }
}

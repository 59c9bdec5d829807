//! Every trace format, as programs and people save it.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use memtwin_core::Code;
use memtwin_core::traffic::{Op, TraceFormat};
use memtwin_tests::{memtwin_command, program, run};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::invariants::check_trace;
use crate::{data, decode, run_on, with};

/// Microseconds, key, key length, operation, size and TTL.
type Row = (u64, String, u16, Op, u32, i32);

#[track_caller]
fn rows(text: &str, options: Value) -> Vec<Row> {
    let all = decode(with(&options, json!({ "trace": { "text": text } })));
    let all = all.unwrap_or_else(|error| panic!("{text:?}: {error}"));
    all.into_iter().map(|(key, it)| (it.time, key, it.key_len, it.op, it.size, it.ttl)).collect()
}

fn compressed(program: &Path, bytes: &[u8]) -> Vec<u8> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Command::new(program).stdin(file.reopen().unwrap()).output().unwrap().stdout
}

fn expected() -> Vec<Row> {
    vec![(0, "a:1".into(), 3, Op::Set, 2048, 3600), (2_000_000, "b".into(), 1, Op::Get, 7, 0)]
}

#[test]
fn a_csv_reads_the_same_however_it_is_saved() {
    for text in [
        "time,key,op,size,ttl\n10,a:1,set,2048,3600\n12,b,get,7,0\n",
        "\u{feff}time,key,op,size,ttl\r\n\r\n10,a:1,set,2048,3600\r\n,,,,\r\n  \r\n12,b,get,7,0",
        "TTL;Operation;Key;Value Size (bytes);Timestamp\n1h;SET;a:1;2KiB;10\n;Gets;b;7.0;12.0\n",
        "Cache export, March\n\nts\tkey\tcmd\tsize\tttl\n10\ta:1\tset\t2048\t3600\n12\tb\tget\t7\t0\n",
        "\"time\",\"key\",\"op\",\"size\",\"ttl\"\r\n\"10\",\"a:1\",\"set\",\"2048\",\"3600\"\r\n12,\"b\",get,7,0\r\n",
        "time, key, op, size, ttl\n10, a:1, set, 2048, 3600\n12, b, get, 7, 0\n",
        "id,time,key,note,op,size,ttl,\n1,10,a:1,\"two\nlines, \"\"x\"\"\",set,2048,3600,\n2,12,b,,get,7,0\n",
        "time,key,op,size,ttl\n2024-03-01T23:59:59Z,a:1,set,2048,3600\n2024-03-02 01:00:01+01:00,b,get,7,0\n",
        "time,key,op,size,ttl\n2024-03-01 10:00:00.5,a:1,set,2048,3600\n2024-03-01 10:00:02.500000000,b,get,7,0\n",
        "time_ms,key,op,size,ttl\n500,a:1,set,2048,3600\n2500,b,get,7,0\n",
        "time,key,op,size,ttl\n1700000000000,a:1,set,2048,1700003600\n1700000002000,b,get,7,0\n",
        "10,a:1,3,2048,9,set,3600\n12,b,1,7,9,get,0\n",
        "1.0E+01,a:1,3,2.048E+03,9,set,3600,\n12,b,1,7,9,get,0,\n",
        "10;\"a:1\";3;2048;9;SET;3600\r\n12;b;1;7;9;get;0\r\n",
        "Cluster export\n\n10,a:1,3,2048,9,set,3600\n12,b,1,7,9,get,0\n",
        "sep=;\r\n10;a:1;3;2048;9;set;3600\r\n12;b;1;7;9;get;0\r\n",
        "timestamp,anonymized key,key size,value size,client id,operation,TTL\n10,a:1,3,2048,9,set,3600\n12,b,1,7,9,get,0\n",
        "Time (microseconds),key,op,size_kb,size,ttl_ms,ttlSecs\n0,a:1,set,2,2048,1,3600\n2000000,b,get,0,7,1,0\n",
        "op_time,key,key_size,op,op_count,size,ttl\n10,a:1,3,SET_LEASE,1,2048,3600\n11,c,1,GET,0,1,0\n12,b,1,GET_LEASE,1,7,0\n",
    ] {
        assert_eq!(rows(text, json!({})), expected(), "{text:?}");
    }
}

#[test]
fn columns_can_be_mapped_by_name_or_number() {
    let body = "set,a:1,10,2048,3600\nget,b,12,7,0\n";
    let by_name = json!({ "op": "Verb", "key": "url", "time": "when", "size": "len" });
    let by_number = json!({ "op": 1, "key": 2, "time": 3, "size": 4, "ttl": 5 });
    let text = format!("verb,URL,when,len,ttl\n{body}");
    assert_eq!(rows(&text, json!({ "columns": by_name })), expected());
    assert_eq!(rows(body, json!({ "columns": by_number })), expected());
    let columns = with(&by_number, json!({ "header": true }));
    assert_eq!(rows(&text, json!({ "columns": columns })), expected());

    let trace = json!({ "text": "key,Lifetime (ms)\na,5000\n" });
    let error =
        decode(json!({ "trace": trace, "columns": { "ttl": "Lifetime (ms)" } })).unwrap_err();
    assert!(error.reason().contains("convert it to seconds"), "{error}");
    let numbers = rows("time,key\n20240301,a\n20240303,a\n", json!({ "time_unit": "ms" }));
    assert_eq!(numbers[1].0, 2000);
}

#[test]
fn keys_keep_their_bytes() {
    let twitter =
        rows("0,a,b,\"c,40,7,1,get,0\n0,\"x,2,7,1,get,0\n", json!({ "format": "twitter" }));
    assert_eq!((&*twitter[0].1, twitter[0].2, &*twitter[1].1), ("a,b,\"c", 40, "\"x"));
    let keys =
        rows("\u{feff}Key\r\n\r\n a,\"b\r\n\u{feff}é", json!({ "format": "keys", "rate": 2 }));
    let keys: Vec<_> = keys.iter().map(|row| (row.0, &*row.1)).collect();
    assert_eq!(keys, [(0, "Key"), (500_000, " a,\"b"), (1_000_000, "é")]);
    let report = run("replay", json!({ "trace": { "text": "a\na \n" } }));
    assert_eq!(report["misses"], 2);
    assert!(report["warnings"][0].as_str().unwrap().contains("white space"));
}

#[test]
fn a_bad_row_is_an_error_with_its_line_or_else_is_counted() {
    for (bad, cause) in [
        ("12,b,1,7,9,get", "7 fields"),
        ("12,b,1,7,9,delte,0", "\"delete\""),
        ("12,b,1,-7,9,get,0", "value size"),
        ("12,b,1,1.000,9,get,0", "value size"),
        ("12,b,1,5000000000,9,get,0", "value size"),
        ("01/02/2024,b,1,7,9,get,0", "ISO 8601"),
        ("12,,1,7,9,get,0", "empty"),
        ("12,b,1,7,9,get,0", "goes back"),
        ("99999999999,b,1,7,9,get,0", "century"),
    ] {
        let text = format!("1000,a,1,7,9,get,0\n\n{bad}\n1001,a,1,7,9,get,0\n");
        let request = json!({ "trace": { "text": text }, "format": "twitter" });
        let error = decode(request.clone()).unwrap_err();
        assert_eq!((error.code(), error.line()), (Code::MalformedInput, Some(3)), "{error}");
        assert!(error.reason().contains(cause), "{error}");
        let report = run("replay", with(&request, json!({ "skip_bad_rows": true })));
        assert_eq!((&report["gets"], &report["skipped_rows"]), (&json!(2), &json!(1)));
        assert!(report["warnings"][0].as_str().unwrap().contains("line 3"));
    }
}

#[test]
fn what_is_unclear_or_too_large_is_refused() {
    let long = format!("a\n{}\n", "k".repeat(200_000));
    for (bytes, format, cause) in [
        (&b"1,2,3\n4,5,6\n"[..], None, "names a key column"),
        (b"\x01\x02\x03\x04", None, "give one of oracle-general, cache2k"),
        (b"\xff\xfe\x03\x04", None, "give one of oracle-general, cache2k"),
        (b"time,key\n20240301235959,a\n", None, "a date without separators"),
        (b"time,key\n20240301,a\n", None, "a date without separators"),
        (b"key,ttl_ms\na,5000\n", None, "convert it to seconds"),
        (b"key,Size (KB)\na,5\n", None, "convert it to bytes"),
        (b"key,timeMinutes\na,5\n", None, "is in minutes"),
        (b"", Some("twitter"), "no requests"),
        (b"key,size\n", None, "no requests"),
        (b"url,size\na,1\n", Some("csv"), "no column is named key"),
        (b"time,key\n45352.41667,a\n", None, "count of days"),
        (b"time,key\n1.7E+09,a\n", None, "not a time"),
        (b"key,size,size\na,1,2\n", Some("csv"), "two columns"),
        (b"key,size\n\"a,1\nb,2\n", Some("csv"), "never closed"),
        (b"\xff\xfek\0e\0y\0", Some("csv"), "UTF-16"),
        (b"a\rb\rc\r", Some("keys"), "carriage return"),
        (b"key,op,size,op_count\na,GET,1,4000000000\n", None, "at most"),
        (long.as_bytes(), Some("keys"), "longer than"),
        (long.as_bytes(), Some("cache2k"), "text file"),
    ] {
        let error = run_on(bytes.into(), "replay", json!({ "format": format })).unwrap_err();
        assert!(error.reason().contains(cause), "{cause}: {error}");
    }
}

#[test]
fn binary_ids_are_unsigned_decimal_keys_and_a_cut_record_is_an_error() {
    let mut oracle =
        [&7_u32.to_le_bytes()[..], &u64::MAX.to_le_bytes(), &[1, 2, 0, 0], &[255; 8]].concat();
    let report =
        run_on(oracle.clone().into(), "describe", json!({ "format": "oracle-general" })).unwrap();
    assert_eq!(report["hot_keys"][0]["key"], "18446744073709551615");
    assert_eq!((&report["mean_key_size"], &report["max_value_size"]), (&json!(20.0), &json!(513)));
    let report =
        run_on([0xf0, 0, 0, 1].into(), "describe", json!({ "format": "cache2k" })).unwrap();
    assert_eq!(report["hot_keys"][0]["key"], "4026531841");

    oracle.extend([0; 5]);
    let error = run_on(oracle.into(), "replay", json!({ "format": "oracle-general" })).unwrap_err();
    assert_eq!((error.code(), error.offset()), (Code::TruncatedInput, Some(24)));
}

#[test]
fn compressed_traces_read_whole_or_not_at_all() {
    let text: String = (0..60_000_u64).map(|n| format!("key:{}\n", n * n % 9973)).collect();
    let request = json!({ "format": "keys", "items": 1000 });
    let plain = run_on(text.repeat(2).as_bytes().into(), "replay", request.clone()).unwrap();
    for (name, package) in [("gzip", "gzip"), ("zstd", "zstd"), ("xz", "xz-utils")] {
        let Some(program) = program(name, package) else { continue };
        let packed = compressed(&program, text.as_bytes());
        assert_eq!(run_on(packed.repeat(2).into(), "replay", request.clone()).unwrap(), plain);
        for len in [packed.len() / 2, packed.len() - 1] {
            let error = run_on(packed[..len].into(), "replay", request.clone()).unwrap_err();
            assert_eq!(error.code(), Code::TruncatedInput, "{name}: {error}");
        }
        let mut damaged = packed.clone();
        damaged[packed.len() / 2] ^= 0x10;
        assert!(run_on(damaged.into(), "replay", request.clone()).is_err(), "{name}");
    }
}

#[test]
fn a_bare_word_on_the_command_line_is_the_trace() {
    let folder = tempfile::tempdir().unwrap();
    // The first two bytes are also UTF-16's byte-order mark.
    for name in ["ids.trace", "ids"] {
        std::fs::write(folder.path().join(name), [0xff, 0xfe, 0, 1].repeat(4)).unwrap();
    }
    let memtwin = |words: &str| {
        memtwin_command().current_dir(&folder).args(words.split(' ')).output().unwrap()
    };
    for words in ["replay ids.trace --json", "size ids --format cache2k --no-evictions --json"] {
        let report: Value = serde_json::from_slice(&memtwin(words).stdout).unwrap();
        assert_eq!(report["hit_ratio"], 0.75, "{words}");
    }
    assert!(String::from_utf8(memtwin("replay ids").stderr).unwrap().contains("format: "));
}

#[test]
fn several_files_follow_each_other() {
    let part = |time: u64| json!({ "text": format!("time,key\n{time},a\n{},b\n", time + 5) });
    let all = decode(json!({ "trace": [part(100), part(110), part(0)] })).unwrap();
    let seconds: Vec<u64> = all.iter().map(|(_, request)| request.time / 1_000_000).collect();
    assert_eq!(seconds, [0, 5, 10, 15, 15, 20]);
    let error = decode(json!({ "trace": [part(0), { "text": "key\na\n" }] })).unwrap_err();
    assert!(error.reason().contains("same fields"), "{error}");
}

#[test]
fn the_logs_of_several_servers_merge_by_time() {
    let line = |time: u32, key| {
        format!("ts={time}.0 gid=1 type=item_get key={key} status=found cfd=5 size=1\n")
    };
    let log = |times: [u32; 2], key| json!({ "text": format!("OK\n{}", times.map(|it| line(it, key)).concat()) });
    let all = decode(json!({ "trace": [log([20, 900], "a"), log([10, 30], "b")] })).unwrap();
    let all: Vec<_> = all.iter().map(|(key, request)| (request.time / 1_000_000, &**key)).collect();
    assert_eq!(all, [(0, "b"), (10, "a"), (20, "b"), (890, "a")]);
}

#[test]
fn a_watch_log_loses_its_traps() {
    let text = "OK
ts=100.999999 gid=1 type=item_get key=a%3Ab status=not_found clsid=0 cfd=5 size=0
ts=101.1704 gid=2 type=item_get key=a%3Ab status=not_found clsid=0 cfd=5 size=0
ts=101.1705 gid=3 type=item_get key=old status=found clsid=1 cfd=6 size=9
ts=101.1706 gid=4 type=item_store key=a%3Ab status=stored cmd=set ttl=60 clsid=1 cfd=5 size=30
ts=102.0 gid=5 type=item_get key=old status=found clsid=1 cfd=6 size=9
ts=102.0 gid=6 type=deleted key=old cmd=delete clsid=1 size=9
ts=102.1 gid=7 type=eviction key=x fetch=no ttl=600 la=0 clsid=32 size=100000
ts=102.1 gid=8 type=item_store key=gone status=stored cmd=set ttl=4294967235 clsid=1 cfd=5 size=1
";
    let expected = [
        (0, "a:b", 3, Op::Get, 30, 60),
        (1706, "old", 3, Op::Get, 9, 0),
        (1707, "a:b", 3, Op::Set, 30, 60),
        (1_000_001, "old", 3, Op::Delete, 9, 0),
        (1_000_002, "gone", 4, Op::Set, 1, -61),
    ];
    assert_eq!(
        rows(text, json!({})),
        expected.map(|(a, key, c, d, e, f)| (a, key.into(), c, d, e, f))
    );
}

#[test]
fn real_watch_logs_replay_to_the_misses_that_they_record() {
    // Gets are the lookups that no store or delete follows. 1.6.45 logs one more miss, of an item
    // that `flush_all` removed without a line in the log.
    for (name, counts) in [("watch.log", [513, 223, 243, 0]), ("watch_1.6.45.log", [31, 23, 44, 2])]
    {
        let report = run("replay", json!({ "trace": data(name) }));
        assert_eq!(
            ["gets", "misses", "writes", "deletes"].map(|it| &report[it]),
            counts.map(Value::from).each_ref(),
            "{name}"
        );
    }
}

/// A small trace of each format, then some of them compressed.
fn samples() -> Vec<(Vec<u8>, TraceFormat)> {
    use TraceFormat::*;
    let texts = [
        ("10,a:1,3,2048,9,set,3600\n12,b,1,7,9,append,0\n12,b,1,7,9,get,0\n", Twitter),
        ("time,key,op,size,ttl,op_count\n10.5,\"a\",set,2048,3600,2\n12,b,get,7,0,1\n", Meta),
        ("Time;Key;Size\r\n2024-03-01T10:00:00Z;a;1KiB\r\n2024-03-01 10:00:01;b;7\r\n", Csv),
        (
            "ts=1.5 gid=1 type=item_get key=a status=found cfd=5 size=3\n\
             ts=2.5 gid=2 type=item_store key=a status=stored cmd=set ttl=6 cfd=5 size=3\n",
            Watch,
        ),
        ("a\nb\n", Keys),
        ("STAT 1:chunk_size 96\nkey=a exp=-1 la=5 cas=1 fetch=no cls=1 size=70\n", Keys),
    ];
    let mut samples = texts.map(|(text, format)| (Vec::from(text), format)).to_vec();
    samples.extend([([1, 0, 0, 0].repeat(18), OracleGeneral), ([0, 0, 1, 2].repeat(3), Cache2k)]);
    let tools = [("gzip", "gzip"), ("zstd", "zstd"), ("xz", "xz-utils")];
    let tools = tools.into_iter().filter_map(|(name, package)| program(name, package));
    samples.extend(tools.map(|tool| (compressed(&tool, texts[0].0.as_bytes()), Twitter)));
    samples
}

fn insertion() -> impl Strategy<Value = Vec<u8>> {
    let text = "[,;\"\r\n=0-9 .%a-z-]{0,3}|9{9,20}".prop_map(String::into_bytes);
    prop_oneof![3 => text, 1 => any::<u8>().prop_map(|byte| vec![byte])]
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(800) })]

    #[test]
    fn a_damaged_trace_reads_consistently_or_is_refused(
        (mut bytes, own_format) in prop::sample::select(samples()),
        other_format in prop::option::weighted(0.2, prop::sample::select(TraceFormat::ALL)),
        is_told: bool,
        edits in prop::collection::vec((any::<prop::sample::Index>(), insertion()), 0..6),
    ) {
        for (at, new) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..(at + 1).min(bytes.len()), new);
        }
        check_trace(&bytes, other_format.or(is_told.then_some(own_format)));
    }
}

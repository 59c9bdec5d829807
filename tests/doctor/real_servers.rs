//! A design's memory, against a Redis and a memcached that the tests start and fill.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use memtwin_tests::{Memcached, free_port, program, run, skip};
use serde_json::{Value, json};

struct Redis {
    process: Child,
    connection: Option<BufReader<TcpStream>>,
}

impl Redis {
    fn start() -> Option<Self> {
        let port = free_port();
        let arguments = [
            "--bind",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--save",
            "",
            "--latency-tracking",
            "no",
            "--slowlog-log-slower-than",
            "-1",
        ];
        let process = Command::new(program("redis-server", "redis-server")?)
            .args(arguments)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let (mut redis, deadline) =
            (Self { process, connection: None }, Instant::now() + Duration::from_secs(20));
        while redis.connection.is_none() {
            assert!(Instant::now() < deadline, "redis-server never listened");
            std::thread::sleep(Duration::from_millis(10));
            redis.connection = TcpStream::connect(("127.0.0.1", port)).ok().map(BufReader::new);
        }
        Some(redis)
    }

    /// Sends an inline command, and returns its reply if that is a string.
    fn ask(&mut self, command: &str) -> String {
        let (connection, mut line) = (self.connection.as_mut().unwrap(), String::new());
        connection.get_mut().write_all(format!("{command}\r\n").as_bytes()).unwrap();
        connection.read_line(&mut line).unwrap();
        assert!(!line.starts_with('-'), "{line}");
        let length = line.strip_prefix('$').and_then(|length| length.trim().parse::<usize>().ok());
        let mut text = vec![0; length.map_or(0, |length| length + 2)];
        connection.read_exact(&mut text).unwrap();
        String::from_utf8(text).unwrap().trim().into()
    }

    fn used_memory(&mut self) -> f64 {
        let info = self.ask("INFO memory");
        let field = |name: &str| {
            info.lines().find_map(|line| line.strip_prefix(name)).unwrap().parse::<f64>().unwrap()
        };
        field("used_memory:") - field("mem_clients_normal:")
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

#[test]
fn redis_figures_are_within_5_percent_of_a_real_server() {
    let Some(mut redis) = Redis::start() else { return };
    if !redis.ask("INFO server").contains("redis_version:7.0.") {
        return skip("Redis 7.0 (apt-get install redis-server, on Debian 12)");
    }
    // Type, keys, members, bytes or digits of each, and whether they are integers.
    let shapes = [
        ("string", 30_000, 1, 44, false),
        ("string", 30_000, 1, 45, false),
        ("string", 30_000, 1, 3, true),
        ("string", 3_900, 1, 1_500, false),
        ("set", 7_500, 40, 12, true),
        ("set", 3_900, 30, 20, false),
        ("set", 1_900, 70, 9, false),
        ("set", 120, 2_000, 9, true),
        ("list", 7_500, 25, 30, false),
        ("list", 250, 1_000, 100, false),
        ("list", 120, 5_000, 9, true),
        ("hash", 7_500, 20, 16, false),
        ("hash", 3_900, 12, 100, false),
        ("hash", 250, 700, 6, true),
        ("sorted-set", 3_900, 50, 8, true),
        ("sorted-set", 1_000, 129, 8, true),
        ("sorted-set", 250, 600, 24, false),
        ("sorted-set", 3_900, 10, 80, false),
    ];
    for (round, (kind, keys, members, size, integers)) in shapes.into_iter().enumerate() {
        let (lead, expires) = (if integers { '1' } else { 'v' }, round % 3 == 0);
        let write = match kind {
            "string" => "'SET', k, v",
            "set" => "'SADD', k, v",
            "list" => "'RPUSH', k, v",
            "hash" => "'HSET', k, string.format('f%07d', m), v",
            _ => "'ZADD', k, 1700000000 + m, v",
        };
        let script = format!(
            "for i = 1, tonumber(ARGV[1]) do local k = 'shape:' .. (100000 + i) for m = 1, {members} do \
             local v = '{lead}' .. string.rep('0', {size} - 1 - #tostring(m)) .. m redis.call({write}) end \
             if {expires} then redis.call('EXPIRE', k, 9000) end end"
        );
        redis.ask("FLUSHALL SYNC");
        // A first run takes the script's own memory out of the measurement.
        redis.ask(&format!("EVAL \"{script}\" 0 1"));
        redis.ask("FLUSHALL SYNC");
        let before = redis.used_memory();
        redis.ask(&format!("EVAL \"{script}\" 0 {keys}"));
        let real = redis.used_memory() - before;
        let family = json!({
            "template": "shape:{id}", "count": keys, "type": kind, "value_size": size, "integers": integers,
            "members": (kind != "string").then_some(members), "ttl": expires.then_some(9000),
        });
        let report = run(
            "schema",
            json!({ "families": [family], "placeholders": { "id": { "alphabet": "digits", "length": 6 } } }),
        );
        let ours = report["redis"]["bytes"].as_f64().unwrap();
        println!("{kind} of {members} x {size}: {:+.2}%", (ours / real - 1.0) * 100.0);
        assert_eq!(
            report["families"][0]["redis_encoding"],
            redis.ask("OBJECT ENCODING shape:100001")
        );
        assert!((ours / real - 1.0).abs() < 0.05, "{ours} against {real} for {family}");
    }
}

#[test]
fn memcached_takes_exactly_the_pages_worked_out() {
    let Some(server) = Memcached::start(&["-m", "256"]) else { return };
    let mut connection = BufReader::new(TcpStream::connect(server.address).unwrap());
    let shapes = [("a", 40_000, 60), ("b", 9_000, 61), ("c", 3_000, 2_000), ("d", 21, 700_000)];
    for (name, count, size) in shapes {
        let set =
            |id: u32| format!("set {name}:{id:06} 0 0 {size} noreply\r\n{}\r\n", "v".repeat(size));
        connection.get_mut().write_all((0..count).map(set).collect::<String>().as_bytes()).unwrap();
    }
    connection.get_mut().write_all(b"stats slabs\r\n").unwrap();
    let real = connection
        .lines()
        .find_map(|line| line.unwrap().strip_prefix("STAT total_malloced ")?.parse::<u64>().ok());
    let family = |(name, count, size)| json!({ "template": format!("{name}:{{id}}"), "count": count, "value_size": size });
    let request = json!({ "families": shapes.map(family), "placeholders": { "id": { "alphabet": "digits", "length": 6 } } });
    assert_eq!(run("schema", request)["memcached"]["bytes"], Value::from(real));
}

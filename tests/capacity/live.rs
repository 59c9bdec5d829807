//! Capturing, replaying and sizing against real servers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use memtwin_core::store::{SlabLayout, StoreSettings};
use memtwin_core::traffic::Access;
use memtwin_tests::{Memcached, free_port, memtwin_command, run};
use serde_json::{Value, json};

use crate::{MIB, decode, number, with};

struct Client(BufReader<TcpStream>);

impl Client {
    fn new(server: &Memcached) -> Self {
        let stream = TcpStream::connect(server.address).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.0.read_line(&mut line).unwrap() > 0);
        line
    }

    fn ask(&mut self, command: &str) -> String {
        self.0.get_mut().write_all(format!("{command}\r\n").as_bytes()).unwrap();
        self.line()
    }

    fn set(&mut self, key: &str, size: u32) {
        let value = "v".repeat(size as usize);
        assert_eq!(self.ask(&format!("set {key} 0 0 {size}\r\n{value}")), "STORED\r\n");
    }

    /// Reads each key at its time and fills the misses. Returns the hit ratio.
    fn load(&mut self, requests: &[(String, Access)]) -> f64 {
        let (started, mut hits) = (Instant::now(), 0);
        for (key, request) in requests {
            let due = Duration::from_micros(request.time - requests[0].1.time);
            std::thread::sleep(due.saturating_sub(started.elapsed()));
            match &self.ask(&format!("mg {key}"))[..2] {
                "HD" => hits += 1,
                _ => self.set(key, request.size),
            }
        }
        f64::from(hits) / requests.len() as f64
    }
}

struct Capture(Child);

impl Capture {
    /// Starts a capture, and waits until it is recording.
    fn start(servers: &[&Memcached], path: &Path, flags: &[&str]) -> Self {
        let mut child = memtwin_command()
            .args(["capture", "--json", "--output"])
            .arg(path)
            .args(servers.iter().map(|server| server.address.to_string()))
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut first = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut first).unwrap();
        assert!(first.starts_with("Recording"), "{first}");
        Self(child)
    }

    fn interrupt(self) -> (Option<i32>, Value) {
        let kill = format!("kill -INT {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.wait()
    }

    fn wait(mut self) -> (Option<i32>, Value) {
        let mut report = String::new();
        self.0.stdout.take().unwrap().read_to_string(&mut report).unwrap();
        (self.0.wait().unwrap().code(), serde_json::from_str(&report).unwrap())
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// A server with log buffers of so many KiB. Large ones lose no line even when a busy machine keeps
/// the logger waiting.
fn server_with_log(mib: &str, kib: u32) -> Option<Memcached> {
    // 1.6.18 also takes `worker_logbuf_size` for `slab_sizes`, so the usual ones must follow it.
    let layout = SlabLayout::new(&StoreSettings::default()).unwrap();
    let (_largest, sizes) = layout.chunk_sizes().split_last().unwrap();
    let sizes = sizes.iter().map(u32::to_string).collect::<Vec<_>>().join("-");
    let options = format!("watcher_logbuf_size=16384,worker_logbuf_size={kib},slab_sizes={sizes}");
    Memcached::start(&["-m", mib, "-o", &options])
}

fn requests() -> Vec<(String, Access)> {
    let sizes = json!([{ "size": 900, "share": 2 }, { "size": 4000, "share": 1 }]);
    let workload = json!({ "keys": 30_000, "alpha": 0.9, "value_size": sizes, "rate": 5000 });
    decode(json!({ "workload": workload, "requests": 40_000 })).unwrap()
}

#[track_caller]
fn assert_within_a_point(what: &str, predicted: &Value, real: f64) {
    println!("{what}: predicted {predicted}, real {real}");
    assert!((number(predicted) - real).abs() <= 0.01, "{what}: {predicted} against {real}");
}

#[test]
fn a_capture_replays_to_the_servers_hit_ratio_and_sizes_another() {
    let Some(server) = server_with_log("8", 16_384) else { return };
    let folder = tempfile::tempdir().unwrap();
    let (path, requests) = (folder.path().join("capture.log"), requests());
    let capture = Capture::start(&[&server], &path, &["--duration", "10min"]);
    let real = Client::new(&server).load(&requests);
    let (status, report) = capture.interrupt();
    assert_eq!((status, &report["interrupted"]), (Some(0), &json!(true)));
    assert_eq!(report["dropped_lines"], 0);
    assert_eq!(report["servers"][0]["hit_ratio"], real);

    let trace = json!({ "trace": path, "version": report["servers"][0]["version"] });
    for on_miss in [Value::Null, json!("fill")] {
        let replay = run("replay", with(&trace, json!({ "memory": 8 * MIB, "on_miss": on_miss })));
        assert_eq!(replay["gets"], requests.len());
        assert_within_a_point("replay", &replay["hit_ratio"], real);
    }
    for goal in [real - 0.07, real + 0.03] {
        let size = run("size", with(&trace, json!({ "hit_ratio": goal, "on_miss": "fill" })));
        let Some(sized) = Memcached::start(&["-m", &size["memory_mib"].to_string()]) else {
            return;
        };
        let met = Client::new(&sized).load(&requests);
        assert_within_a_point(&format!("-m {}", size["memory_mib"]), &size["hit_ratio"], met);
        assert!(met >= goal - 0.01);
    }
}

#[test]
fn so_does_a_capture_of_a_server_that_was_already_warm() {
    let Some(server) = server_with_log("6", 16_384) else { return };
    let folder = tempfile::tempdir().unwrap();
    let (path, requests) = (folder.path().join("capture.log"), requests());
    let mut client = Client::new(&server);
    client.load(&requests[..15_000]);
    let capture = Capture::start(&[&server], &path, &["--duration", "10min", "--hash-keys"]);
    let real = client.load(&requests[15_000..]);
    assert!(capture.interrupt().1["warnings"].to_string().contains("placement is lost"));
    assert!(!std::fs::read_to_string(&path).unwrap().contains("key%3A"));
    let replay = run("replay", json!({ "trace": path, "memory": 6 * MIB }));
    assert_within_a_point("warm replay", &replay["hit_ratio"], real);
}

#[test]
fn a_lost_server_costs_only_its_own_future() {
    let (Some(kept), Some(lost)) = (Memcached::start(&[]), Memcached::start(&[])) else { return };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("capture.log");
    let capture = Capture::start(&[&kept, &lost], &path, &["--duration", "4s", "--metadump"]);
    Client::new(&lost).set("lost", 10);
    std::thread::sleep(Duration::from_millis(1500));
    drop(lost);
    let mut client = Client::new(&kept);
    client.set("kept", 20);
    let (status, report) = capture.wait();
    assert_eq!(status, Some(1));
    assert!(
        report["servers"][0]["failure"].is_null() && report["servers"][1]["failure"].is_string()
    );
    let keys: Vec<_> =
        decode(json!({ "trace": path })).unwrap().into_iter().map(|it| it.0).collect();
    assert_eq!(keys, ["lost", "kept"]);
    let inspected = run("inspect", json!({ "files": path }));
    assert_eq!(inspected["families"][0]["bytes"], 4 + 20 + 59);
    // The capture has not even read the item.
    assert_eq!(client.ask("mg kept h"), "HD h0\r\n");
}

#[test]
fn dropped_lines_are_counted() {
    let Some(server) = server_with_log("64", 1) else { return };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("capture.log");
    let capture = Capture::start(&[&server], &path, &[]);
    let keys: String = (0..2000).map(|n| format!(" k{n}")).collect();
    assert_eq!(Client::new(&server).ask(&format!("get{keys}")), "END\r\n");
    let (_, report) = capture.interrupt();
    assert!(number(&report["dropped_lines"]) > 0.0);
    assert_eq!(number(&report["lines"]) + number(&report["dropped_lines"]), 2000.0);
    assert!(
        run("replay", json!({ "trace": path }))["warnings"].to_string().contains("capture lost")
    );
}

#[test]
fn a_capture_that_cannot_start_leaves_the_old_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "old").unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let output = memtwin_command()
        .args(["capture", &address, "--output"])
        .arg(file.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains(&address));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "old");
}

#[test]
fn inspect_finds_the_class_that_evicts_beside_free_pages() {
    let Some(server) = Memcached::start(&["-m", "8", "-o", "slab_automove=0"]) else { return };
    let mut client = Client::new(&server);
    (0..160).for_each(|n| client.set(&format!("old{n}"), 50_000));
    (0..160).for_each(|n| drop(client.ask(&format!("delete old{n}"))));
    (0..300).for_each(|n| client.set(&format!("new{n}"), 10_000));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("capture.log");
    Capture::start(&[&server], &path, &["--duration", "0.1s"]).wait();
    let report = run("inspect", json!({ "files": path }));
    assert_eq!(report["starved_classes"], json!([22]));
    assert!(report["warnings"][0].as_str().unwrap().contains("slabs automove 1"));
}

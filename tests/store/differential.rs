//! The same random requests to real memcached and to `memtwin serve`.
//!
//! What may differ is listed in `docs/store.md`, and here in `is_comparable` and `without_times`.

use std::net::SocketAddr;

use memtwin_core::protocol::{Packet, ParsedMessage, Parser, StreamSide};
use memtwin_tests::Memcached;

use crate::support::{Client, Twin};
use crate::traffic::Traffic;

/// The statistics that describe the process, its threads and buffers, or the time.
const OF_THE_PROCESS: &str = "pid uptime time libevent rusage_user rusage_system curr_connections \
    total_connections connection_structures response_obj_count response_obj_bytes read_buf_count \
    read_buf_bytes read_buf_bytes_free reserved_fds bytes_read bytes_written conn_yields age \
    evicted_time lrutail_reflocked tcpport oldest";

/// The statistics that say who found a dead item first, which the real server's locks affect.
const OF_DEAD_ITEMS: &str = "get_expired get_flushed reclaimed crawler_reclaimed expired_unfetched \
    crawler_items_checked lru_crawler_starts";

/// The statistics that depend on when the background threads ran.
const OF_BACKGROUND_WORK: &str =
    "lru_maintainer_juggles moves_to_cold moves_to_warm moves_within_lru";

fn is_comparable(name: &str, has_background_work: bool) -> bool {
    let is_in = |list: &str| list.split(' ').any(|listed| name.rsplit(':').next() == Some(listed));
    !(is_in(OF_THE_PROCESS)
        || is_in(OF_DEAD_ITEMS)
        || has_background_work && is_in(OF_BACKGROUND_WORK))
}

/// A text reply with its TTLs and idle times rounded, as the two clocks tick at different moments.
fn without_times(reply: &[u8]) -> String {
    let round = |word: &str| {
        let (name, figure) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
        let seconds: u64 = figure.trim_end().parse().ok()?;
        let is_time =
            ["t", "l", "la=", "exp=", "exp=-"].contains(&name) && word.trim_end() != "exp=-1";
        is_time.then(|| format!("{name}{}k", ((seconds + 500) % (1 << 32)) / 1000))
    };
    let text = String::from_utf8_lossy(reply);
    text.split_inclusive([' ', '\n']).map(|word| round(word).unwrap_or(word.into())).collect()
}

/// An empty append to the counter that `message` moves, which makes a new item of it. The real
/// server changes a counter in place only if its maintainer thread is not holding the item.
fn renewal_of_counter(message: &ParsedMessage) -> Option<Vec<u8>> {
    let key: Vec<u8> =
        message.delta.as_ref().and(message.keys.first())?.chars().map(|c| c as u8).collect();
    let mut append = Vec::new();
    Packet { key: &key, ..Packet::new(0x0e) }.encode(Packet::REQUEST, &mut append);
    Some(append)
}

/// A text and a binary connection to one server.
struct Session {
    address: SocketAddr,
    clients: [Client; 2],
}

impl Session {
    fn new(address: SocketAddr) -> Self {
        Self { address, clients: [Client::new(address), Client::new(address)] }
    }

    /// The whole reply to one request, and whether the server hung up.
    fn send(&mut self, request: &[u8]) -> (Vec<u8>, bool) {
        let is_binary = request[0] == Packet::REQUEST;
        let (mut marker, mut end) = (b"mn\r\n".to_vec(), b"MN\r\n".to_vec());
        if is_binary {
            let noop = Packet { opaque: u32::MAX, ..Packet::new(0x0a) };
            (marker, end) = Default::default();
            noop.encode(Packet::REQUEST, &mut marker);
            noop.encode(Packet::REPLY, &mut end);
        }
        let client = &mut self.clients[usize::from(is_binary)];
        let reply = client.until(&[request, &marker].concat(), &end);
        let hung_up = !reply.ends_with(&end);
        if hung_up {
            *client = Client::new(self.address);
        }
        (reply, hung_up)
    }
}

fn start_both(flags: &str) -> Option<(Memcached, Twin)> {
    let flags: Vec<&str> = flags.split(' ').chain(["-t", "1"]).collect();
    let real = Memcached::start(&flags)?;
    let version = Client::new(real.address).text("version\r\n", "\n");
    if version != "VERSION 1.6.18\r\n" {
        memtwin_tests::skip(
            "memcached 1.6.18, as later releases answer malformed lines differently",
        );
        return None;
    }
    Some((real, Twin::start(&flags)))
}

fn assert_same_listing(real: &mut Client, twin: &mut Client, group: &str, background: bool) {
    let [mut real, twin] = [real, twin].map(|client| client.stats(group));
    // These belong to extstore and TLS, which only some builds have.
    real.retain(|(name, _)| !["ext_", "ssl_", "freeratio"].iter().any(|part| name.contains(part)));
    let names =
        |stats: &[(String, String)]| stats.iter().map(|it| it.0.clone()).collect::<Vec<_>>();
    assert_eq!(names(&twin), names(&real), "stats {group}");
    let differing = real.iter().zip(&twin).filter(|(real, twin)| real != twin);
    let differing: Vec<_> = differing.filter(|(it, _)| is_comparable(&it.0, background)).collect();
    assert!(differing.is_empty(), "stats {group}, real and twin: {differing:?}");
}

fn compare(flags: &str, seed: u64) {
    let Some((real_server, twin_server)) = start_both(flags) else { return };
    let (mut real, mut twin) =
        (Session::new(real_server.address), Session::new(twin_server.address()));
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut traffic = Traffic::new(seed + number("MEMTWIN_SEED", 0));
    let background = !flags.contains("no_lru_maintainer");
    let mut history = Vec::new();
    for _ in 0..number("MEMTWIN_REQUESTS", 10_000) {
        let request = match traffic.below(150) {
            0 => traffic.large_write(),
            1..50 => traffic.text(),
            50..100 => traffic.meta(),
            _ => traffic.binary(),
        };
        let is_binary = request[0] == Packet::REQUEST;
        let message = Parser::new(Some(StreamSide::Requests)).feed(&request).pop().unwrap();
        // Without tokens, a flush also takes what is written until the clock next ticks.
        if flags.contains("-C") && message.command.starts_with("flush") {
            continue;
        }
        if background && let Some(renewal) = renewal_of_counter(&message) {
            assert_eq!(twin.send(&renewal), real.send(&renewal));
        }
        let (expected, reply) = (real.send(&request), twin.send(&request));
        let shown = |bytes: &[u8]| bytes[..bytes.len().min(200)].escape_ascii().to_string();
        history.push(format!("{} -> {}", shown(&request), shown(&expected.0)));
        assert!(
            reply == expected
                || !is_binary && without_times(&reply.0) == without_times(&expected.0),
            "{}\nbut the twin said {}",
            history[history.len().saturating_sub(6)..].join("\n"),
            shown(&reply.0)
        );
        let messages = Parser::new(Some(StreamSide::Replies)).feed(&expected.0);
        traffic.token =
            messages.iter().find_map(|it| it.cas.as_ref()?.parse().ok()).unwrap_or(traffic.token);
    }
    let ([real, _], [twin, _]) = (&mut real.clients, &mut twin.clients);
    let mut dead_found = Vec::new();
    for client in [&mut *real, twin] {
        client.text("lru_crawler crawl all\r\n", "\n");
        while client.stat("", "lru_crawler_running") != "0" {}
        let names = ["get_expired", "get_flushed", "reclaimed", "crawler_reclaimed"];
        dead_found
            .push(names.map(|name| client.stat("", name).parse().unwrap()).iter().sum::<u64>());
    }
    assert_eq!(dead_found[0], dead_found[1]);
    let groups = ["", "settings", "items", "slabs", "sizes"];
    for group in &groups[..if background { 2 } else { 5 }] {
        assert_same_listing(real, twin, group, background);
    }
}

#[test]
fn with_default_settings() {
    compare("-m 256", 1);
}

#[test]
fn without_background_threads_every_counter_agrees() {
    compare("-m 256 -o no_lru_maintainer,track_sizes", 2);
}

#[test]
fn without_cas_tokens_and_with_other_classes() {
    compare("-m 256 -C -f 1.5 -n 16 -I 512k -o slab_chunk_max=16384", 3);
}

/// With one queue and no background thread, the real server's evictions are repeatable.
fn compare_when_full(flags: &str) {
    let Some((real_server, twin_server)) = start_both(flags) else { return };
    let (mut real, mut twin) =
        (Client::new(real_server.address), Client::new(twin_server.address()));
    let mut traffic = Traffic::new(4);
    for _ in 0..6_000 {
        let (key, size) = (traffic.below(1500), 2_000 + traffic.below(10_000));
        let request = match traffic.below(10) {
            0 => format!("md k{key}\r\n"),
            1..4 => format!("mg k{key} s c u\r\n"),
            _ => format!("ms k{key} {size} c\r\n{}\r\n", "x".repeat(size)),
        };
        assert_eq!(twin.text(&request, "\n"), real.text(&request, "\n"));
    }
    for group in ["", "items", "slabs"] {
        assert_same_listing(&mut real, &mut twin, group, false);
    }
    let lost = ["evictions", "store_no_memory"].map(|name| real.stat("", name));
    assert_ne!(lost, ["0", "0"]);
    let dump = |client: &mut Client| {
        let dump = client.text("lru_crawler metadump all\r\n", "END\r\n");
        let timeless = |line: &str| line.split(' ').filter(|it| !it.starts_with("la=")).collect();
        dump.split('\n').map(timeless).collect::<std::collections::BTreeSet<String>>()
    };
    assert_eq!(dump(&mut twin), dump(&mut real));
}

#[test]
fn the_same_items_are_evicted() {
    compare_when_full("-m 4 -o no_lru_maintainer");
}

#[test]
fn the_same_writes_are_refused_without_evictions() {
    compare_when_full("-m 4 -M -o no_lru_maintainer");
}

#[test]
fn administrative_commands() {
    let Some((real_server, twin_server)) = start_both("-m 64") else { return };
    let (mut real, mut twin) =
        (Session::new(real_server.address), Session::new(twin_server.address()));
    let commands = "slabs automove 0|slabs automove 3|slabs automove x|slabs automove|\
        slabs automove 2 noreply|slabs automove 1|slabs automove ratio 0.5|slabs automove ratio|\
        slabs reassign -1 2|slabs reassign 0 2|slabs reassign 1 64|slabs reassign a b|\
        lru|lru noreply|lru tune 50 40 1 1|lru tune 10 30 0 1|lru tune 10 30 0.1 1.5|lru tune 1|\
        lru mode flat|lru mode segmented noreply|lru temp_ttl -1|lru temp_ttl x|\
        lru_crawler|lru_crawler crawl 0|lru_crawler crawl 1,x|lru_crawler metadump 64|\
        lru_crawler sleep 2000000|lru_crawler sleep 50|lru_crawler tocrawl 9|lru_crawler enable|\
        cache_memlimit|cache_memlimit 7|cache_memlimit 2000000000|cache_memlimit 100 noreply|\
        stats detail|stats detail on|get a:1 a:2|delete a:1|stats detail dump|stats detail off|\
        stats cachedump|stats cachedump 1 x|stats cachedump 64 1|stats cachedump 5 0|stats sizes|\
        stats sizes_enable|stats sizes|stats sizes_disable|stats reset|stats noreply|\
        shutdown now|debugtime 5|verbosity 0 0|verbosity noreply|flush_all x|flush_all 0 0 0";
    let long_line = format!("set a b 0 0 3000\r\n{}", "x".repeat(3000));
    let in_one_read = [&long_line, "mg k\r\nlru_crawler metadump all"];
    for command in commands.split('|').chain(in_one_read).map(|command| format!("{command}\r\n")) {
        let [expected, reply] = [&mut real, &mut twin].map(|it| it.send(command.as_bytes()).0);
        assert_eq!(String::from_utf8(reply), String::from_utf8(expected), "{command}");
    }
    assert_same_listing(&mut real.clients[0], &mut twin.clients[0], "settings", true);
}

//! Clients that misbehave leave the server's memory bounded and the other clients served.

use std::io::Write;

use memtwin_core::protocol::{Data, MAX_GET_LINE, Packet};
use memtwin_core::store::{Flow, StoreSettings};
use memtwin_core::units::Size;

use crate::support::{Client, Twin, ask, stat, store, store_with};

const MIB: usize = 1 << 20;

impl Twin {
    /// Checks that a new client is served, and that the process never held `mebibytes`.
    fn assert_healthy_within(&self, mebibytes: usize) {
        let reply = Client::new(self.address()).text("set ok 0 0 1\r\n1\r\nget ok\r\n", "END\r\n");
        assert_eq!(reply, "STORED\r\nVALUE ok 0 1\r\n1\r\nEND\r\n");
        let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))
        else {
            return memtwin_tests::skip("Linux, to read a process's peak memory");
        };
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        let peak = peak.unwrap().parse::<usize>().unwrap() >> 10;
        assert!(peak < mebibytes, "the server peaked at {peak} MiB");
    }
}

/// Sends `start` and then `filler` until the server hangs up or `most` bytes have gone.
fn flood(twin: &Twin, start: &[u8], filler: &[u8], most: usize) -> (Client, usize) {
    let (mut client, block) = (Client::new(twin.address()), filler.repeat(MIB / filler.len()));
    client.0.write_all(start).unwrap();
    let blocks = (0..most / MIB).take_while(|_| client.0.write_all(&block).is_ok()).count();
    (client, blocks * MIB)
}

#[test]
fn an_endless_line_is_hung_up_on() {
    let twin = Twin::start(&[]);
    for start in ["", "set ", "get ", "mg "] {
        let (mut client, _) = flood(&twin, start.as_bytes(), b"key ", 16 * MAX_GET_LINE);
        assert_eq!(client.text("\r\n", "\n"), "", "{start}");
    }
    twin.assert_healthy_within(48);
}

#[test]
fn a_huge_declared_length_is_skipped_and_not_kept() {
    let (twin, mut packet) = (Twin::start(&[]), Vec::new());
    let value = Data::Oversized(4_000_000_000);
    Packet { extras: &[0; 8], key: b"k", value, ..Packet::new(1) }
        .encode(Packet::REQUEST, &mut packet);
    for start in [&b"set k 0 0 2000000000\r\n"[..], b"ms k 2000000000\r\n", &packet] {
        let (_still_open, sent) = flood(&twin, start, b"x", 100 * MIB);
        assert_eq!(sent, 100 * MIB);
        twin.assert_healthy_within(32);
    }
}

#[test]
fn a_client_that_never_reads_is_made_to_wait() {
    let twin = Twin::start(&[]);
    let value = "x".repeat(1_000_000);
    Client::new(twin.address()).text(&format!("set big 0 0 1000000\r\n{value}\r\n"), "\n");
    let requests = ["get big\r\n".repeat(2_000), format!("get{}\r\n", " big".repeat(2_000))];
    let clients = (0..60).map(|index| {
        let mut client = Client::new(twin.address());
        client.0.write_all(requests[index % 2].as_bytes()).unwrap();
        client.0.peek(&mut [0]).unwrap();
        client
    });
    let _still_open: Vec<Client> = clients.collect();
    twin.assert_healthy_within(40);
}

#[test]
fn a_thousand_connections_are_served_at_once() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let twin = Twin::start(&[]);
    let mut clients: Vec<Client> = (0..1000).map(|_| Client::new(twin.address())).collect();
    for (index, client) in clients.iter_mut().enumerate() {
        write!(client.0, "ms k{index} 4\r\n{index:04}").unwrap();
    }
    for (index, client) in clients.iter_mut().enumerate().rev() {
        let reply = client.text(&format!("\r\nmg k{index} v\r\nmn\r\n"), "MN\r\n");
        assert_eq!(reply, format!("HD\r\nVA 4\r\n{index:04}\r\nMN\r\n"));
    }
    assert_eq!(clients[0].stat("", "curr_connections"), "1000");
    twin.assert_healthy_within(48);
}

#[test]
fn unfinished_values_share_one_budget() {
    let mut store = store_with(StoreSettings::with_memory(Size::mib(4)));
    let start = format!("set k 0 0 1000000\r\n{}", "x".repeat(999_999));
    let mut connections: Vec<_> = (0..100).map(|_| store.connect()).collect();
    connections.retain_mut(|connection| {
        let reply = connection.exchange(&mut store, start.as_bytes()).unwrap();
        assert_eq!(
            connection.is_closed(),
            reply == b"SERVER_ERROR out of memory reading request\r\n"
        );
        !connection.is_closed()
    });
    assert_eq!(connections.len(), 20);
    assert_eq!(ask(&mut store, "mn\r\n"), "MN\r\n");
    assert_eq!(connections[0].exchange(&mut store, b"x\r\n").unwrap(), b"STORED\r\n");
    connections.clear();
    assert_eq!(stat(&mut store, "", "read_buf_bytes"), 0);
}

#[test]
fn long_replies_come_in_bounded_parts_and_in_order() {
    let mut store = store();
    let (large, small) = ("L".repeat(300_000), "s".repeat(1_000));
    store.set(b"large", large.as_bytes(), 0, 0).unwrap();
    store.set(b"small", small.as_bytes(), 0, 0).unwrap();
    (0..5_000).for_each(|index| _ = store.set(format!("item{index}").as_bytes(), b"", 0, 0));
    let keys = format!(" large{}", " small absent".repeat(200)).repeat(3);
    let request = format!("get{keys}\r\nmg large v\r\nlru_crawler metadump all\r\nmn\r\n");

    let (mut connection, mut input, mut reply) = (store.connect(), request.as_bytes(), Vec::new());
    let mut flow = Flow::Paused;
    while flow == Flow::Paused {
        let mut part = Vec::new();
        flow = connection.feed(&mut store, std::mem::take(&mut input), &mut part);
        assert!(part.len() < 200_000);
        reply.append(&mut part);
    }
    let hits = format!("VALUE small 0 1000\r\n{small}\r\n").repeat(200);
    let hits = format!("VALUE large 0 300000\r\n{large}\r\n{hits}").repeat(3);
    let reply = String::from_utf8(reply).unwrap();
    let dump = reply.strip_prefix(&format!("{hits}END\r\nVA 300000\r\n{large}\r\n")).unwrap();
    assert_eq!(dump.strip_suffix("END\r\nMN\r\n").unwrap().lines().count(), 5_002);
}

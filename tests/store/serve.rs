//! The `serve` command's flags, and the server that the bindings start.

use std::io::{Read, Write};
use std::net::TcpStream;

use memtwin::serve::{Clock, ServeOptions, Server, SharedStore};
use memtwin_core::Code;
use memtwin_core::units::Duration;

use crate::support::{Client, START, Twin};

fn start(options: ServeOptions) -> memtwin_core::Result<Server> {
    Server::start(SharedStore::new(&Default::default(), Clock::Real, None)?, options)
}

#[test]
fn it_listens_on_loopback_and_takes_the_usual_flags() {
    let flags = "-u memcache -t 4 -U 0 -v -m128 -f 1.5 -n 64 -I 2m -C -M -c 5 -o hot_lru_pct=10";
    let twin = Twin::start(&flags.split(' ').collect::<Vec<_>>());
    assert!(twin.address().ip().is_loopback());
    let mut client = Client::new(twin.address());
    let expected = "maxbytes 134217728,growth_factor 1.50,chunk_size 64,item_size_max 2097152,\
        cas_enabled no,evictions off,maxconns 5,hot_lru_pct 10";
    for (name, value) in expected.split(',').filter_map(|pair| pair.split_once(' ')) {
        assert_eq!(client.stat("settings", name), value);
    }
    assert_eq!(client.stat("settings", "tcpport"), twin.address().port().to_string());
    assert_eq!(client.stat("", "pid"), twin.process.id().to_string());
}

#[test]
fn other_flags_are_refused_by_name() {
    for (flags, message) in [
        ("-d", "-d (running as a daemon) is not supported"),
        ("-vS", "-S (SASL) is not supported"),
        ("--enable-ssl", "--enable-ssl (TLS) is not supported"),
        ("--bogus", "--bogus"),
        ("-U 11211", "-U: UDP is not supported"),
        ("-o ext_path=x:1G", "-o: unknown setting \"ext_path\""),
        ("-o slab_automove=2", "-o: slab_automove=2 is not supported"),
        ("-o hot_lru_pct=90", "-o hot_lru_pct: hot and warm"),
        ("-m lots", "-m: \"lots\" is not a size"),
        ("-m 1", "-m: 1 MiB is less than twice the item size limit"),
        ("-f 1", "-f: the growth factor must be greater than 1"),
        ("-I 1000", "-I: the item size limit must be a multiple"),
        ("-c 0", "-c: the server must take at least one connection"),
    ] {
        let mut command = memtwin_tests::memtwin_command();
        let output = command.args(["serve", "-p", "0"]).args(flags.split(' ')).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{flags}");
        assert!(error.contains(message), "{flags}: {error}");
    }
}

#[test]
fn a_connection_over_the_limit_is_told_so() {
    let twin = Twin::start(&["-c", "1"]);
    let mut first = Client::new(twin.address());
    assert_eq!(first.text("mn\r\n", "\n"), "MN\r\n");
    assert_eq!(Client::new(twin.address()).text("", "\n"), "ERROR Too many open connections\r\n");
    assert_eq!(first.stat("", "rejected_connections"), "1");
}

#[test]
fn clients_can_be_allowed_to_move_a_frozen_clock() {
    let twin = Twin::start(&["--clock", "frozen", "--debugtime"]);
    let request = "ms k 1 T60\r\nv\r\ndebugtime 59\r\nmg k t\r\ndebugtime 1\r\nmg k\r\nmn\r\n";
    let reply = Client::new(twin.address()).text(request, "MN\r\n");
    assert_eq!(reply, "HD\r\nOK\r\nHD t1\r\nOK\r\nEN\r\nMN\r\n");
}

#[cfg(unix)]
#[test]
fn a_unix_socket_replaces_a_dead_servers_but_not_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let [socket, file] =
        ["socket", "file"].map(|name| folder.path().join(name).display().to_string());
    for _ in 0..2 {
        let twin = Twin::start(&["-s", &socket]);
        let mut client = std::os::unix::net::UnixStream::connect(&twin.listening_on).unwrap();
        client.write_all(b"version\r\nquit\r\n").unwrap();
        assert_eq!(std::io::read_to_string(client).unwrap(), "VERSION 1.6.18\r\n");
    }
    std::fs::write(&file, "precious").unwrap();
    assert!(start(ServeOptions { socket: Some(file.clone()), ..Default::default() }).is_err());
    assert_eq!(std::fs::read_to_string(file).unwrap(), "precious");
}

#[test]
fn a_real_clock_expires_items_by_itself() {
    let server = start(ServeOptions::default()).unwrap();
    let mut client = Client::new(server.address());
    assert_eq!(
        client.text("ms brief 1 T1\r\nv\r\nms lasting 1 T900\r\nv\r\n", "HD\r\nHD\r\n").len(),
        8
    );
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(client.text("mg brief\r\nmg lasting\r\nmn\r\n", "MN\r\n"), "EN\r\nHD\r\nMN\r\n");
}

#[test]
fn it_stops_and_restarts_at_the_same_address() {
    let time = Some(Duration::seconds(START));
    let store = SharedStore::new(&Default::default(), Clock::Frozen, time).unwrap();
    let mut server = Server::start(store.clone(), ServeOptions::default()).unwrap();
    let address = server.address();
    let mut client = Client::new(&address);
    assert_eq!(client.text("ms k 1\r\nv\r\n", "\n"), "HD\r\n");
    assert_eq!(client.stat("", "time"), START.to_string());

    let taken = start(ServeOptions { host: address.clone(), ..Default::default() });
    assert_eq!(taken.unwrap_err().code(), Code::Io);

    server.stop();
    assert_eq!(client.0.read(&mut [0]).unwrap(), 0);
    assert!(TcpStream::connect(&address).is_err());
    server.restart(true).unwrap();
    assert_eq!(Client::new(&address).text("mg k\r\n", "\n"), "HD\r\n");
    server.restart(false).unwrap();
    assert_eq!(Client::new(&address).text("mg k\r\n", "\n"), "EN\r\n");
    assert_eq!(store.lock().stats("").unwrap()["cmd_get"], 1);
}

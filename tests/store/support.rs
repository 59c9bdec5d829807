//! Stores, servers and a plain client for the tests of this suite.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Stdio};

use memtwin_core::store::{Store, StoreSettings};
use memtwin_core::units::Duration;

/// When the stores of these tests start: in January 2027.
pub(crate) const START: u64 = 1_800_000_000;

pub(crate) fn store_with(settings: StoreSettings) -> Store {
    Store::new(&settings, Duration::seconds(START)).unwrap()
}

pub(crate) fn store() -> Store {
    store_with(StoreSettings::default())
}

/// What a store answers on a new connection.
pub(crate) fn ask(store: &mut Store, request: impl AsRef<[u8]>) -> String {
    let reply = store.connect().exchange(store, request.as_ref()).unwrap();
    String::from_utf8_lossy(&reply).into()
}

pub(crate) fn stat(store: &mut Store, group: &str, name: &str) -> u64 {
    store.stats(group).unwrap()[name].as_u64().unwrap()
}

/// A `memtwin serve` process, stopped when dropped.
pub(crate) struct Twin {
    pub(crate) process: Child,
    pub(crate) listening_on: String,
}

impl Twin {
    pub(crate) fn start(flags: &[&str]) -> Self {
        let mut command = memtwin_tests::memtwin_command();
        command.args(["serve", "-p", "0"]).args(flags).stdout(Stdio::piped());
        let mut twin = Self { process: command.spawn().unwrap(), listening_on: String::new() };
        let line = BufReader::new(twin.process.stdout.take().unwrap()).lines().next();
        twin.listening_on = line.expect("the server starts").unwrap().replace("listening on ", "");
        twin
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.listening_on.parse().unwrap()
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

pub(crate) struct Client(pub(crate) TcpStream);

impl Client {
    pub(crate) fn new(address: impl std::net::ToSocketAddrs) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        Self(stream)
    }

    /// Sends `request` and reads until the reply ends with `end`, or the server hangs up.
    pub(crate) fn until(&mut self, request: &[u8], end: &[u8]) -> Vec<u8> {
        self.0.write_all(request).ok();
        let (mut reply, mut buffer) = (Vec::new(), [0; 16 << 10]);
        while !reply.ends_with(end) {
            match self.0.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => reply.extend_from_slice(&buffer[..length]),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionReset => break,
                Err(error) => panic!("{error} after {}", reply.escape_ascii()),
            }
        }
        reply
    }

    pub(crate) fn text(&mut self, request: &str, end: &str) -> String {
        String::from_utf8_lossy(&self.until(request.as_bytes(), end.as_bytes())).into()
    }

    /// The names and values of a `stats` listing, in order.
    pub(crate) fn stats(&mut self, group: &str) -> Vec<(String, String)> {
        let listing = self.text(&format!("stats {group}\r\n"), "END\r\n");
        let pairs = listing.lines().filter_map(|line| line.strip_prefix("STAT ")?.split_once(' '));
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    pub(crate) fn stat(&mut self, group: &str, name: &str) -> String {
        self.stats(group).into_iter().find(|(found, _)| found == name).expect(name).1
    }
}

//! A real memcached on loopback, for as long as a test holds it.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr()).expect("a port").port()
}

/// A running memcached, stopped when dropped.
pub struct Memcached {
    process: Child,
    /// Where it listens.
    pub address: SocketAddr,
}

impl Memcached {
    /// Starts a server with the given flags, or skips the test if memcached is not installed.
    pub fn start(flags: &[&str]) -> Option<Self> {
        let address = SocketAddr::from(([127, 0, 0, 1], free_port()));
        let process = Command::new(crate::program("memcached", "memcached")?)
            // `-u` is needed as root and ignored otherwise.
            .args(["-u", "nobody", "-l", "127.0.0.1", "-U", "0", "-p", &address.port().to_string()])
            .args(flags)
            .spawn()
            .expect("memcached starts");
        let server = Self { process, address };
        let deadline = Instant::now() + Duration::from_secs(20);
        while TcpStream::connect(address).is_err() {
            assert!(Instant::now() < deadline, "memcached {flags:?} never listened");
            std::thread::sleep(Duration::from_millis(10));
        }
        Some(server)
    }
}

impl Drop for Memcached {
    fn drop(&mut self) {
        // Either fails only if the server has already gone.
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

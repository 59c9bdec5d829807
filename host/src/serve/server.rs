//! A server on a thread of its own, which its owner can stop and start again.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc;
use std::thread::JoinHandle;

use memtwin_core::store::ServerIdentity;
use memtwin_core::{Code, Error, Result};
use serde::Deserialize;
use tokio::sync::oneshot;

use super::SharedStore;
use super::listener::Listener;

/// Where and how a [`Server`] listens.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServeOptions {
    /// The addresses to listen on, between commas, each perhaps with a port of its own.
    pub host: String,
    /// The TCP port, or 0 for any free one.
    pub port: u16,
    /// A Unix socket to listen on instead.
    pub socket: Option<String>,
    /// The most connections at once.
    pub max_connections: u32,
    /// Whether clients may move the clock with `debugtime SECONDS`.
    pub debugtime: bool,
}

impl Default for ServeOptions {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: 0,
            socket: None,
            max_connections: ServerIdentity::default().max_connections,
            debugtime: false,
        }
    }
}

/// Where a server listens. Once it has started, no port is 0.
#[derive(Clone, Debug)]
enum Place {
    Tcp(Vec<SocketAddr>),
    Unix(String),
}

impl Place {
    fn of(options: &ServeOptions) -> Result<Self> {
        if let Some(path) = &options.socket {
            return Ok(Self::Unix(path.clone()));
        }
        let mut addresses = Vec::new();
        for name in options.host.split(',').map(str::trim) {
            let found = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
                Ok(ip) => Ok(vec![(ip, options.port).into()].into_iter()),
                Err(_) if name.contains(':') => name.to_socket_addrs(),
                Err(_) => (name, options.port).to_socket_addrs(),
            };
            let unknown = |error| Error::value(format!("cannot listen on {name:?}: {error}"));
            for address in found.map_err(|error| unknown(error).in_field("host"))? {
                if !addresses.contains(&address) {
                    addresses.push(address);
                }
            }
        }
        Ok(Self::Tcp(addresses))
    }

    async fn listen(&mut self) -> Result<Vec<Listener>> {
        let failed = |place: &dyn std::fmt::Display, error| {
            Error::new(Code::Io, format!("cannot listen on {place}: {error}"))
        };
        match self {
            Self::Unix(path) => {
                Ok(vec![Listener::unix(path).map_err(|error| failed(path, error))?])
            }
            Self::Tcp(addresses) => {
                let (mut listeners, mut picked_port) = (Vec::new(), 0);
                for address in addresses {
                    let picks = address.port() == 0;
                    if picks {
                        address.set_port(picked_port);
                    }
                    let listening = Listener::tcp(*address).await;
                    let listener;
                    (listener, *address) = listening.map_err(|error| failed(address, error))?;
                    if picks {
                        picked_port = address.port();
                    }
                    listeners.push(listener);
                }
                Ok(listeners)
            }
        }
    }
}

/// A running memcached twin, stopped when dropped.
///
/// ```
/// use std::io::Write;
/// use memtwin::serve::{Clock, ServeOptions, Server, SharedStore};
///
/// let store = SharedStore::new(&Default::default(), Clock::Frozen, None)?;
/// let server = Server::start(store.clone(), ServeOptions::default())?;
/// store.lock().set(b"k", b"v", 0, 0)?;
/// let mut client = std::net::TcpStream::connect(server.address())?;
/// client.write_all(b"mg k v\r\nquit\r\n")?;
/// assert_eq!(std::io::read_to_string(client)?, "VA 1\r\nv\r\n");
/// # Ok::<(), memtwin_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Server {
    store: SharedStore,
    place: Place,
    /// The thread ends when the sender is dropped.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Starts to serve `store`, and returns once it is listening.
    pub fn start(store: SharedStore, options: ServeOptions) -> Result<Self> {
        if options.max_connections == 0 {
            let reason = "the server must take at least one connection";
            return Err(Error::value(reason).in_field("max_connections"));
        }
        let mut server = Self { store, place: Place::of(&options)?, running: None };
        let store = server.store.clone();
        // No client is served until the store knows where it is.
        let mut store = store.lock();
        server.listen()?;
        let ServeOptions { host, socket, max_connections, debugtime, .. } = options;
        let (pid, port) =
            (store.identity.pid, server.tcp_address().map_or(0, |address| address.port()));
        let interface = socket.is_none().then_some(host);
        store.identity =
            ServerIdentity { pid, port, interface, socket, max_connections, debugtime };
        Ok(server)
    }

    /// Each `host:port` that it listens on, or its socket's path.
    pub fn addresses(&self) -> Vec<String> {
        match &self.place {
            Place::Tcp(addresses) => addresses.iter().map(ToString::to_string).collect(),
            Place::Unix(path) => vec![path.clone()],
        }
    }

    /// The first of [`Self::addresses`].
    pub fn address(&self) -> String {
        self.addresses().swap_remove(0)
    }

    /// The IP address and port of that, unless it is a Unix socket.
    pub fn tcp_address(&self) -> Option<SocketAddr> {
        if let Place::Tcp(addresses) = &self.place { addresses.first().copied() } else { None }
    }

    /// Whether it is listening.
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Closes the listener and every connection. The store is left as it is.
    pub fn stop(&mut self) {
        if let Some((keep_going, thread)) = self.running.take() {
            drop(keep_going);
            thread.join().ok();
        }
    }

    /// Stops, and listens again at the same address: empty, like a restarted process, or with
    /// `keep` still holding its items, like a server that was only unreachable.
    pub fn restart(&mut self, keep: bool) -> Result<()> {
        self.stop();
        if !keep {
            self.store.lock().restart()?;
        }
        self.listen()
    }

    fn listen(&mut self) -> Result<()> {
        let (keep_going, stopped) = oneshot::channel();
        let (report, listening) = mpsc::channel();
        let (mut place, store) = (self.place.clone(), self.store.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let serve = async move {
            let started = place.listen().await.map(|listeners| {
                listeners.into_iter().for_each(|it| _ = tokio::spawn(it.serve(store.clone())));
                place
            });
            report.send(started).ok();
            stopped.await.ok();
        };
        let thread = std::thread::Builder::new().name("memtwin serve".into());
        let thread = thread.spawn(move || runtime.block_on(serve))?;
        self.place = listening.recv().map_err(std::io::Error::other)??;
        self.running = Some((keep_going, thread));
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

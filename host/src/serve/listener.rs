//! Accepting clients, and carrying bytes between each one and its connection to the store.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use memtwin_core::store::Flow;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;

use super::SharedStore;

const READ_BYTES: usize = 64 << 10;

/// How long to wait when accepting fails, as it does while the process is out of files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

/// How long a client that was hung up on has to read its last reply.
const LINGER: Duration = Duration::from_millis(200);

/// How long to keep polling after a reply. Waking a thread takes longer than most requests do.
const ATTENTIVE: Duration = Duration::from_micros(100);

pub(super) enum Listener {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(tokio::net::UnixListener, SocketFile),
}

/// Removes the socket's file when the listener goes.
#[cfg(unix)]
pub(super) struct SocketFile(std::path::PathBuf);

#[cfg(unix)]
impl Drop for SocketFile {
    fn drop(&mut self) {
        std::fs::remove_file(&self.0).ok();
    }
}

impl Listener {
    /// Listens, and gives the address with the port that it got.
    pub(super) async fn tcp(address: SocketAddr) -> io::Result<(Self, SocketAddr)> {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        Ok((Self::Tcp(listener), address))
    }

    /// Listens for this user only, in place of any socket that a dead server left at `path`.
    #[cfg(unix)]
    pub(super) fn unix(path: &str) -> io::Result<Self> {
        use std::os::unix::fs::{FileTypeExt, PermissionsExt};
        let is_socket = std::fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket());
        if is_socket && std::os::unix::net::UnixStream::connect(path).is_err() {
            std::fs::remove_file(path)?;
        }
        let listener = Self::Unix(tokio::net::UnixListener::bind(path)?, SocketFile(path.into()));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o700))?;
        Ok(listener)
    }

    #[cfg(not(unix))]
    pub(super) fn unix(_path: &str) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this system has no Unix sockets"))
    }

    pub(super) async fn serve(self, store: SharedStore) {
        loop {
            let client = match &self {
                Self::Tcp(listener) => listener.accept().await.and_then(|(stream, _)| {
                    stream.set_nodelay(true)?;
                    Ok(tokio::spawn(converse(stream, store.clone())))
                }),
                #[cfg(unix)]
                Self::Unix(listener, _file) => (listener.accept().await)
                    .map(|(stream, _)| tokio::spawn(converse(stream, store.clone()))),
            };
            if client.is_err() {
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// Serves one client. Nothing more is read from it until it has taken its replies.
async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    store: SharedStore,
) -> io::Result<()> {
    let admitted = store.lock().admit();
    let mut connection = match admitted {
        Ok(connection) => connection,
        Err(refusal) => return stream.write_all(refusal).await,
    };
    let (mut input, mut output) = (Vec::with_capacity(READ_BYTES), Vec::new());
    let mut flow = Flow::Waiting;
    while flow != Flow::Closed {
        input.clear();
        if flow == Flow::Waiting && attentively(stream.read_buf(&mut input)).await? == 0 {
            return Ok(());
        }
        flow = connection.feed(&mut store.lock(), &input, &mut output);
        stream.write_all(&output).await?;
        output.clear();
    }
    drop((connection, input, output));
    // Closing with input unread resets the connection, which can lose the last reply.
    stream.shutdown().await?;
    tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await??;
    Ok(())
}

/// Awaits `next`, at first without letting the thread sleep. Other clients and programs still run.
async fn attentively<T>(next: impl Future<Output = T>) -> T {
    let stay_awake = async {
        let started = Instant::now();
        while started.elapsed() < ATTENTIVE {
            std::thread::yield_now();
            tokio::task::yield_now().await;
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        done = next => done,
        never = stay_awake => never,
    }
}

//! The few read-only commands that a capture sends.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use memtwin_core::keys::key_text;
use memtwin_core::placement::Server;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

/// How long a server may take to accept a connection or to send the next line of an answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// No line of memcached's is nearly this long, and no listing of statistics.
const MAX_LINE_BYTES: u64 = 16 << 10;
const MAX_STATS_BYTES: usize = 16 << 20;

/// The answer to a `stats` command.
#[derive(Default)]
pub(super) struct Stats {
    pub(super) text: String,
    values: HashMap<String, String>,
}

impl Stats {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// How far the sum of some counters has risen since `earlier`.
    pub(super) fn rise(&self, earlier: &Self, names: &[&str]) -> u64 {
        let counter =
            |stats: &Self, name| stats.get(name).and_then(|it| it.parse().ok()).unwrap_or(0);
        let rise = |name| u64::saturating_sub(counter(self, name), counter(earlier, name));
        names.iter().copied().map(rise).fold(0, u64::saturating_add)
    }
}

pub(super) struct Connection(BufReader<TcpStream>);

async fn patiently<T>(action: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "the server did not answer in 10 s");
    timeout(PATIENCE, action).await.map_err(silent)?
}

fn refused(command: &str, answer: &[u8]) -> io::Error {
    let answer = key_text(&answer[..answer.len().min(100)]);
    io::Error::other(format!("the server answered `{command}` with {answer:?}"))
}

impl Connection {
    pub(super) async fn open(server: &Server) -> io::Result<Self> {
        let stream = patiently(TcpStream::connect((server.host.as_str(), server.port))).await?;
        Ok(Self(BufReader::with_capacity(256 << 10, stream)))
    }

    /// The next line, without its ending. It may be long in coming.
    pub(super) async fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::with_capacity(160);
        let read = (&mut self.0).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            let closed = (read as u64) < MAX_LINE_BYTES;
            let cause =
                if closed { "the server closed the connection" } else { "a line never ends" };
            return Err(io::Error::other(cause));
        }
        line.truncate(line.trim_ascii_end().len());
        Ok(line)
    }

    /// Sends a command and returns the first line of the answer.
    async fn ask(&mut self, command: &str) -> io::Result<Vec<u8>> {
        self.0.write_all(format!("{command}\r\n").as_bytes()).await?;
        patiently(self.line()).await
    }

    pub(super) async fn stats(&mut self, command: &str) -> io::Result<Stats> {
        let mut stats = Stats::default();
        let mut line = self.ask(command).await?;
        while line != b"END" {
            let text = key_text(&line);
            let Some(pair) =
                text.strip_prefix("STAT ").filter(|_| stats.text.len() < MAX_STATS_BYTES)
            else {
                return Err(refused(command, &line));
            };
            let (name, value) = pair.split_once(' ').unwrap_or((pair, ""));
            stats.values.insert(name.into(), value.into());
            stats.text.extend([text.as_str(), "\n"]);
            line = patiently(self.line()).await?;
        }
        Ok(stats)
    }

    /// Turns this connection into a log of requests, and says whether deletes are among them.
    pub(super) async fn watch(&mut self) -> io::Result<bool> {
        if self.ask("watch fetchers mutations deletions").await? == b"OK" {
            return Ok(true);
        }
        match self.ask("watch fetchers mutations").await? {
            answer if answer == b"OK" => Ok(false),
            answer => Err(refused("watch", &answer)),
        }
    }

    /// Passes on the line of each item held.
    pub(super) async fn metadump(&mut self, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        const COMMAND: &str = "lru_crawler metadump all";
        const ATTEMPTS: u32 = 20;
        let mut line = self.ask(COMMAND).await?;
        // The crawler serves one request at a time, its own rounds included.
        for _ in 1..ATTEMPTS {
            if line.starts_with(b"BUSY") {
                sleep(Duration::from_millis(500)).await;
                line = self.ask(COMMAND).await?;
            }
        }
        while line != b"END" {
            match &line[..] {
                b"OK" => {}
                item if item.starts_with(b"key=") => each(item),
                other => return Err(refused(COMMAND, other)),
            }
            line = patiently(self.line()).await?;
        }
        Ok(())
    }
}

//! One client's connection to a store: bytes in and bytes out, with no socket.

mod admin;
mod binary;
mod meta;
mod text;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Store;
use super::engine::Slot;
use super::live::{Gauges, Item};
use crate::protocol::words::put_line;
use crate::protocol::{BAD_EXPTIME, Rejection, Request, RequestParser, Words};
use crate::{Error, Result};

/// The most that one [`Connection::exchange`] returns.
pub const MAX_REPLY_BYTES: usize = (1 << 30) + (1 << 20);

/// A connection stops to let its output be sent once there is this much.
const OUTPUT_BATCH: usize = 64 << 10;

/// The unfinished requests of all connections may take `-m` and this much more.
const SPARE_INPUT_BYTES: u64 = 16 << 20;

/// An unfinished request this small is kept whatever the others have taken.
const SMALL_INPUT: usize = 64 << 10;

/// What a connection wants next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// More input.
    Waiting,
    /// To have its output sent, and then to be fed again with no input.
    Paused,
    /// To have its output sent, and then to be closed.
    Closed,
}

/// The rest of a reply too long to build at once.
#[derive(Debug)]
enum Backlog {
    Value { bytes: Arc<[u8]>, sent: usize, end: &'static [u8] },
    Keys { keys: Vec<u8>, done: usize, with_cas: bool, touch: Option<u32> },
    Dump { next: Slot, classes: u64 },
}

/// One request being answered.
struct Exchange<'a> {
    store: &'a mut Store,
    out: &'a mut Vec<u8>,
    backlog: &'a mut VecDeque<Backlog>,
    closed: &'a mut bool,
    /// Whether an earlier request came in the same read from a socket.
    is_pipelined: bool,
}

/// One client's connection. Always feed it the store that made it.
#[derive(Debug)]
pub struct Connection {
    parser: RequestParser,
    /// Input that has arrived and is not yet used.
    input: Vec<u8>,
    backlog: VecDeque<Backlog>,
    /// The answer to a request whose data is still being skipped.
    held: Vec<u8>,
    closed: bool,
    is_socket: bool,
    gauges: Arc<Gauges>,
    charged: u64,
}

impl Store {
    /// Opens a connection, whose answers do not depend on how its input is split.
    pub fn connect(&mut self) -> Connection {
        self.counters.total_connections += 1;
        self.gauges.connections.fetch_add(1, Relaxed);
        Connection {
            parser: RequestParser::new(self.settings().max_item_size.0 as u32),
            input: Vec::new(),
            backlog: VecDeque::new(),
            held: Vec::new(),
            closed: false,
            is_socket: false,
            gauges: Arc::clone(&self.gauges),
            charged: 0,
        }
    }

    /// Opens a connection for a socket unless `-c` are open, and otherwise gives what to tell the
    /// client. Like the real server, it notices which requests come in one read.
    pub fn admit(&mut self) -> Result<Connection, &'static [u8]> {
        if self.gauges.connections.load(Relaxed) < self.identity.max_connections as usize {
            let mut connection = self.connect();
            connection.parser = connection.parser.clone().on_socket();
            connection.is_socket = true;
            return Ok(connection);
        }
        self.counters.rejected_connections += 1;
        Err(b"ERROR Too many open connections\r\n")
    }
}

impl Connection {
    /// Whether the server has hung up. Later input is ignored.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Takes more bytes from the client, and gives all that the server sends back.
    pub fn exchange(&mut self, store: &mut Store, mut input: &[u8]) -> Result<Vec<u8>> {
        let (mut all, mut batch) = (Vec::new(), Vec::new());
        loop {
            let flow = self.feed(store, std::mem::take(&mut input), &mut batch);
            if all.len() + batch.len() > MAX_REPLY_BYTES {
                self.closed = true;
                return Err(Error::limit("the replies to one piece of input are over 1 GiB"));
            }
            all.append(&mut batch);
            if flow != Flow::Paused {
                return Ok(all);
            }
        }
    }

    /// Takes more bytes from the client, and appends replies to `out` until it holds about 64 KiB.
    pub fn feed(&mut self, store: &mut Store, input: &[u8], out: &mut Vec<u8>) -> Flow {
        if self.closed {
            return Flow::Closed;
        }
        store.counters.bytes_read += input.len() as u64;
        let start = out.len();
        let mut kept = std::mem::take(&mut self.input);
        if kept.is_empty() {
            let used = self.answer(store, input, out);
            kept.extend_from_slice(&input[used..]);
        } else {
            kept.extend_from_slice(input);
            let used = self.answer(store, &kept, out);
            kept.drain(..used);
            if used > 0 {
                kept.shrink_to(SMALL_INPUT);
            }
        }
        self.input = kept;
        let is_paused = out.len() >= OUTPUT_BATCH || !self.backlog.is_empty();
        if !self.charge(store) && !is_paused {
            store.counters.read_buf_oom += 1;
            if !self.parser.is_binary() {
                put_line(out, "SERVER_ERROR out of memory reading request");
            }
            self.closed = true;
        }
        store.counters.bytes_written += (out.len() - start) as u64;
        match (self.closed, is_paused) {
            (true, _) => Flow::Closed,
            (_, true) => Flow::Paused,
            _ => Flow::Waiting,
        }
    }

    /// Answers requests until the input runs out or the output is full, and gives the bytes used.
    fn answer(&mut self, store: &mut Store, input: &[u8], out: &mut Vec<u8>) -> usize {
        let mut exchange = Exchange {
            store,
            out,
            backlog: &mut self.backlog,
            closed: &mut self.closed,
            is_pipelined: false,
        };
        let mut used = 0;
        while exchange.out.len() < OUTPUT_BATCH && !*exchange.closed {
            if let Some(backlog) = exchange.backlog.pop_front() {
                exchange.resume(backlog);
                continue;
            }
            let step = self.parser.parse(&input[used..]);
            used += step.consumed;
            let start = exchange.out.len();
            match &step.message {
                Some(request) => exchange.answer(request),
                None if step.consumed == 0 => break,
                None => exchange.out.append(&mut self.held),
            }
            exchange.is_pipelined = self.is_socket;
            if self.parser.bytes_to_skip() > 0 {
                self.held.extend(exchange.out.drain(start..));
            }
        }
        used
    }

    /// Counts the unused input against what all connections may hold, and says whether it fits.
    fn charge(&mut self, store: &Store) -> bool {
        let keys = self.backlog.iter().map(|backlog| match backlog {
            Backlog::Keys { keys, .. } => keys.len(),
            _ => 0,
        });
        let held = (self.input.len() + keys.sum::<usize>()) as u64;
        let change = held.wrapping_sub(std::mem::replace(&mut self.charged, held));
        change == 0 || {
            let all = self.gauges.buffered_bytes.fetch_add(change, Relaxed).wrapping_add(change);
            held <= SMALL_INPUT as u64 || all <= store.settings().memory.0 + SPARE_INPUT_BYTES
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.gauges.connections.fetch_sub(1, Relaxed);
        self.gauges.buffered_bytes.fetch_sub(self.charged, Relaxed);
    }
}

impl Exchange<'_> {
    #[inline]
    fn answer(&mut self, request: &Request<'_>) {
        match request {
            Request::Text(request) => self.text(request),
            Request::Meta(request) => self.meta(request),
            Request::Binary(packet) => self.binary(packet),
            Request::Faulty(packet, fault) => self.binary_fault(packet, *fault),
            Request::HangUp(_) => *self.closed = true,
            &Request::Rejected(Rejection { line, reply, noreply }) => {
                // The server counts a flush before it reads the delay.
                let is_flush = reply == BAD_EXPTIME && Words(line).next() == Some(b"flush_all");
                self.store.counters.cmd_flush += u64::from(is_flush);
                if !noreply {
                    put_line(self.out, reply);
                }
            }
        }
    }

    fn resume(&mut self, backlog: Backlog) {
        match backlog {
            Backlog::Value { bytes, sent, end } => {
                let upto = bytes.len().min(sent + OUTPUT_BATCH);
                self.out.extend_from_slice(&bytes[sent..upto]);
                if upto == bytes.len() {
                    self.out.extend_from_slice(end);
                } else {
                    self.backlog.push_front(Backlog::Value { bytes, sent: upto, end });
                }
            }
            Backlog::Keys { keys, done, with_cas, touch } => {
                if let Some(rest) = self.send_hits(Words(&keys[done..]), with_cas, touch) {
                    let done = keys.len() - rest.0.len();
                    self.backlog.push_back(Backlog::Keys { keys, done, with_cas, touch });
                }
            }
            Backlog::Dump { next, classes } => self.dump_items(next, classes),
        }
    }
}

/// Sends an item's value and then `end`. A large one is shared and sent in parts, not copied.
#[inline]
fn send_value(item: &Item, end: &'static [u8], out: &mut Vec<u8>, backlog: &mut VecDeque<Backlog>) {
    match &item.payload.bytes {
        Some(bytes) if bytes.len() > OUTPUT_BATCH => {
            let sent = item.key_len().into();
            backlog.push_back(Backlog::Value { bytes: Arc::clone(bytes), sent, end });
        }
        _ => {
            out.extend_from_slice(item.value());
            out.extend_from_slice(end);
        }
    }
}

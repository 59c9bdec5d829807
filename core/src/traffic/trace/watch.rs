//! memcached's `watch` log, which is nearly a trace.
//!
//! The server logs each lookup, so a store or delete shows up as a read followed by itself. Requests
//! wait in a queue until later lines can no longer change what they mean.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use super::input::Input;
use super::{Decoder, Fields, LogField, LogLine, Sink};
use crate::protocol::MAX_KEY_LEN;
use crate::traffic::{Access, Aspect, Note, Op, Origin};
use crate::{Error, Result};

/// How many requests wait for the lines that explain them.
const QUEUE_LEN: usize = 1 << 15;

const LINES_AT_A_TIME: usize = 1 << 14;

/// How far back a store or delete looks for its own lookup.
const OWN_LOOKUP_REACH: usize = 256;

/// The slots of the table of recent keys. A key that loses its slot only looks new again.
const RECENT_KEYS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Client {
    /// The file, and the server within a capture of several.
    server: (usize, u32),
    connection: u32,
}

struct Waiting {
    request: Access,
    key: Vec<u8>,
    client: Client,
    is_own_lookup: bool,
}

#[derive(Clone, Copy, Default)]
struct Recent {
    /// The high half of the key's fingerprint.
    tag: u32,
    ttl: i32,
    /// Whether the log has shown only hits on it.
    predates_log: bool,
    /// One more than the serial number of a miss that no store has answered yet, or 0.
    miss: u64,
}

/// The logs of one or more servers, merged by time.
pub(super) struct WatchLog {
    inputs: Vec<Input>,
    /// The time of the next line of each file that has one.
    turns: BinaryHeap<Reverse<(u64, usize)>>,
    state: State,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Waiting>,
    /// The serial number of the request at the front of the queue.
    released: u64,
    /// How many requests at the front of the queue have been explained.
    explained: usize,
    recent: Vec<Recent>,
    spare_keys: Vec<Vec<u8>>,
}

impl WatchLog {
    pub(super) fn new(inputs: Vec<Input>) -> Self {
        let turn = |(file, input)| Reverse((next_time(input), file));
        let turns = inputs.iter().enumerate().map(turn).collect();
        let recent = vec![Recent::default(); RECENT_KEYS];
        Self { inputs, turns, state: State { recent, ..State::default() } }
    }
}

/// The time of a file's next line, or 0 if that has none.
fn next_time(input: &Input) -> u64 {
    let first_word = input.data().split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let [ts] = LogLine(first_word).fields(["ts"]);
    ts.value.and_then(|_| ts.time().ok()).unwrap_or(0)
}

impl State {
    fn read(&mut self, line: &[u8], file: usize, sink: &mut Sink) -> Result<()> {
        let line = line.trim_ascii();
        if !line.starts_with(b"ts=") {
            return read_other(line, sink);
        }
        let names =
            ["ts", "type", "key", "status", "cfd", "size", "cmd", "ttl", "server", "key_size"];
        let [ts, kind, key, status, cfd, size, cmd, ttl, server, key_size] =
            LogLine(line).fields(names);
        let op = match kind.bytes()? {
            b"item_get" => Op::Get,
            b"item_store" => Op::Set,
            b"deleted" => Op::Delete,
            _ => return Ok(()),
        };
        if size.value.is_none() {
            return Err(Error::malformed(
                "the line has no size=: it is cut short, or its server is too old to log sizes",
            ));
        }
        let key = key.key()?;
        if key.len() > MAX_KEY_LEN {
            return Err(Error::malformed("the key is over 250 bytes, which no server logs"));
        }
        let optional = |field: LogField<'_>| field.value.map_or(Ok(0), |_| field.number::<u32>());
        let client = Client { server: (file, optional(server)?), connection: optional(cfd)? };
        let mut request =
            Access { op, size: size.number::<i32>()?.max(0) as u32, ..Access::get(&key) };
        if key_size.value.is_some() {
            request.key_len = key_size.number()?;
        }
        let status = if op == Op::Delete { b"" } else { status.bytes()? };
        if op == Op::Set {
            // A TTL in the past prints as a number near 2^32.
            request.ttl = ttl.number::<i64>()? as i32;
            match (status, cmd.bytes()?) {
                (b"stored", _) => {}
                (b"not_stored", b"add") => request.op = Op::Add,
                _ => (request.op, request.note) = (Op::Replace, Note::Refused),
            }
        }
        request.time = sink.time(ts.time()?)?;
        match op {
            Op::Get => {
                request.note = match status {
                    b"found" => Note::Hit,
                    b"not_found" => Note::Missed,
                    _ => Note::Lapsed,
                };
            }
            _ => self.mark_own_lookup(&request, client),
        }
        let mut kept = self.spare_keys.pop().unwrap_or_default();
        kept.clear();
        kept.extend_from_slice(if sink.keeps_keys { &key } else { b"" });
        self.queue.push_back(Waiting { request, key: kept, client, is_own_lookup: false });
        self.explain_all_but(OWN_LOOKUP_REACH);
        Ok(())
    }

    /// Marks the read that the server logged on its way to `change`. A delete names no connection.
    fn mark_own_lookup(&mut self, change: &Access, client: Client) {
        let mut earlier = self.queue.iter_mut().rev().take(OWN_LOOKUP_REACH);
        let previous = earlier.find(|it| match change.op {
            Op::Delete => it.client.server == client.server && it.request.id == change.id,
            _ => it.client == client,
        });
        if let Some(it) =
            previous.filter(|it| it.request.op == Op::Get && it.request.id == change.id)
        {
            it.is_own_lookup = true;
        }
    }

    fn explain_all_but(&mut self, latest: usize) {
        while self.explained + latest < self.queue.len() {
            self.explain(self.explained);
            self.explained += 1;
        }
    }

    /// Relates the request at `index` to earlier ones for its key, once it is known to be real.
    fn explain(&mut self, index: usize) {
        let Waiting { request, is_own_lookup: false, .. } = &mut self.queue[index] else { return };
        let recent = &mut self.recent[(request.id % RECENT_KEYS as u64) as usize];
        let tag = (request.id >> 32) as u32;
        let is_new = recent.tag != tag;
        if is_new {
            *recent = Recent { tag, predates_log: true, ..Recent::default() };
        }
        recent.predates_log &= request.note == Note::Hit;
        if recent.predates_log {
            request.note = if is_new { Note::Held } else { Note::StillHeld };
        }
        match (request.op, request.note) {
            (Op::Get, Note::Missed | Note::Lapsed) => {
                recent.miss = self.released + index as u64 + 1
            }
            (Op::Get, _) => request.ttl = recent.ttl,
            (Op::Set, _) => {
                recent.ttl = request.ttl;
                if let Some(miss) = std::mem::take(&mut recent.miss).checked_sub(self.released + 1)
                {
                    request.note = Note::Refill;
                    let Access { size, ttl, .. } = *request;
                    let miss = &mut self.queue[miss as usize].request;
                    (miss.size, miss.ttl) = (size, ttl);
                }
            }
            _ => {}
        }
    }

    /// Passes on the oldest requests, while more than `keep` are waiting.
    fn release(&mut self, keep: usize, sink: &mut Sink) {
        while self.queue.len() > keep
            && sink.room() > 0
            && let Some(Waiting { request, key, is_own_lookup, .. }) = self.queue.pop_front()
        {
            if !is_own_lookup {
                sink.remarks.held_reads += u64::from(request.note == Note::Held);
                sink.push(request, &key);
            }
            (self.released, self.explained) = (self.released + 1, self.explained - 1);
            self.spare_keys.push(key);
        }
    }
}

/// Lines that are not events: the server's replies, and what a capture records beside the log.
fn read_other(line: &[u8], sink: &mut Sink) -> Result<()> {
    if line.starts_with(b"# memtwin") {
        let [lost, keys] = LogLine(line).fields(["lost_lines", "keys"]);
        let lost = lost.value.map_or(Ok(0), |_| lost.number())?;
        sink.remarks.lost_lines = sink.remarks.lost_lines.saturating_add(lost);
        sink.remarks.hashed_keys |= keys.value == Some(b"hashed");
    }
    let known = ["#", "OK", "END", "STAT ", "key=", "watch ", "skipped=", "[skipped"];
    if line.is_empty() || known.iter().any(|start| line.starts_with(start.as_bytes())) {
        return Ok(());
    }
    Err(Error::malformed("this is not a line of a watch log, which starts with ts="))
}

impl Decoder for WatchLog {
    fn decode(&mut self, sink: &mut Sink) -> Result<bool> {
        let Self { inputs, turns, state } = self;
        for _ in 0..LINES_AT_A_TIME {
            let Some(mut turn) = turns.peek_mut().filter(|_| sink.room() > 0) else { break };
            let Reverse((_, file)) = *turn;
            let input = &mut inputs[file];
            let mut read = Ok(());
            input.visit_lines(|line| {
                read = state.read(line, file, sink);
                Ok(false)
            })?;
            if let Err(error) = read {
                sink.bad_row(error.in_file(&input.name).at_line(input.line))?;
            }
            input.refill()?;
            if input.is_finished() {
                PeekMut::pop(turn);
            } else if inputs.len() > 1 {
                *turn = Reverse((next_time(&inputs[file]), file));
            }
            state.release(QUEUE_LEN, sink);
        }
        if turns.is_empty() {
            state.explain_all_but(0);
            state.release(0, sink);
        }
        Ok(turns.is_empty() && state.queue.is_empty())
    }

    fn fields(&self) -> Fields {
        Fields::ALL
    }

    fn fraction(&self) -> Option<f64> {
        let parts = self.inputs.iter().map(Input::fraction);
        Some(parts.sum::<Option<f64>>()? / self.inputs.len() as f64)
    }

    fn assume(&self, origin: &mut Origin) {
        origin.assume(
            Aspect::Requests,
            "A watch log shows incr, decr, touch and gat as reads, and deletes too unless the \
             server logs deletions.",
        );
    }
}

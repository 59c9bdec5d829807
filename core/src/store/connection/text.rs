//! Answers to the classic text commands.

use super::{Backlog, Exchange, OUTPUT_BATCH, send_value};
use crate::protocol::words::put_line;
use crate::protocol::{BAD_FORMAT, MAX_KEY_LEN, Reply, TextRequest, Words};
use crate::store::engine::Shortage;
use crate::store::live::{CountError, Update, WriteError};
use crate::store::rules::{Refusal, Write};

const MAX_VERBOSITY: u32 = 2;

fn refusal_word(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::NotStored => "NOT_STORED",
        Refusal::Exists => "EXISTS",
        Refusal::NotFound => "NOT_FOUND",
    }
}

impl CountError {
    pub(super) fn line(self) -> &'static str {
        match self {
            Self::Refused(refusal) => refusal_word(refusal),
            Self::NotNumeric => "CLIENT_ERROR cannot increment or decrement non-numeric value",
            Self::OutOfMemory => "SERVER_ERROR out of memory",
        }
    }
}

impl Exchange<'_> {
    #[inline]
    pub(super) fn text(&mut self, request: &TextRequest<'_>) {
        let mut digits = itoa::Buffer::new();
        let line = match *request {
            TextRequest::Get { keys, with_cas, touch } => {
                return self.get(keys, with_cas, touch.map(|ttl| self.store.deadline(ttl)));
            }
            TextRequest::Store { mode, key, flags, ttl, cas, data, .. } => {
                let write = Write { cas, ..Write::new(mode, self.store.deadline(ttl)) };
                match self.store.update(Update { key, data, flags, write, base64: false }) {
                    Ok(_) => "STORED",
                    Err(error) => self.failed_write(error),
                }
            }
            TextRequest::Delete { key, .. } => {
                self.store.delete_key(key, None).map_or_else(refusal_word, |()| "DELETED")
            }
            TextRequest::Count { direction, key, delta, .. } => {
                match self.store.count_existing(key, direction, delta) {
                    Ok(value) => digits.format(value),
                    Err(error) => error.line(),
                }
            }
            TextRequest::Touch { key, ttl, .. } => self
                .store
                .read(key, Some(self.store.deadline(ttl)))
                .map_or("NOT_FOUND", |_| "TOUCHED"),
            TextRequest::Flush { delay, .. } => {
                self.store.flush_all(delay.into());
                "OK"
            }
            TextRequest::Verbosity { level, .. } => {
                self.store.tuning.verbosity = level.min(MAX_VERBOSITY);
                "OK"
            }
            TextRequest::Version => &format!("VERSION {}", self.store.settings().version),
            TextRequest::Quit => return *self.closed = true,
            TextRequest::Stats { arguments } => return self.stats(arguments),
            TextRequest::Admin { name, arguments } => return self.admin(name, arguments),
        };
        if !request.noreply() {
            put_line(self.out, line);
        }
    }

    /// Counts a failed write and gives its answer.
    pub(super) fn failed_write(&mut self, error: WriteError) -> &'static str {
        match error {
            WriteError::Refused(refusal) => refusal_word(refusal),
            WriteError::BadChunk => "CLIENT_ERROR bad data chunk",
            WriteError::Short(shortage) => {
                self.store.count_shortage(shortage);
                match shortage {
                    Shortage::TooLarge => "SERVER_ERROR object too large for cache",
                    Shortage::OutOfMemory => "SERVER_ERROR out of memory storing object",
                }
            }
        }
    }

    #[inline]
    fn get(&mut self, keys: Words<'_>, with_cas: bool, touch: Option<u32>) {
        let fits = |key: &&[u8]| key.len() <= MAX_KEY_LEN;
        if !fits(&keys.0) && !keys.into_iter().all(|key| fits(&key)) {
            // The keys before the long one are read, and their values thrown away.
            keys.take_while(fits).for_each(|key| _ = self.store.read(key, touch));
            put_line(self.out, BAD_FORMAT);
        } else if let Some(rest) = self.send_hits(keys, with_cas, touch) {
            self.backlog.push_back(Backlog::Keys {
                keys: rest.0.to_vec(),
                done: 0,
                with_cas,
                touch,
            });
        }
    }

    /// Sends the hits and `END`, or else gives the keys that must wait for the output to be sent.
    #[inline]
    pub(super) fn send_hits<'k>(
        &mut self,
        mut keys: Words<'k>,
        with_cas: bool,
        touch: Option<u32>,
    ) -> Option<Words<'k>> {
        while let Some(key) = keys.next() {
            let Some(item) = self.store.read(key, touch) else { continue };
            let (flags, cas) = (item.payload.flags, with_cas.then_some(item.payload.cas));
            Reply::encode_value_line(key, flags, item.value().len(), cas, self.out);
            send_value(item, b"\r\n", self.out, self.backlog);
            if self.out.len() >= OUTPUT_BATCH || !self.backlog.is_empty() {
                return Some(keys);
            }
        }
        put_line(self.out, "END");
        None
    }
}

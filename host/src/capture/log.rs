//! The file that a capture writes: every server's log, in one order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::time::SystemTime;

use memtwin_core::host::Output;
use memtwin_core::traffic::LogLine;
use memtwin_core::units::Duration;
use memtwin_core::{Error, Result};

/// How long lines wait for earlier ones. A server's logger, which empties one worker's buffer
/// after another's, may sleep for a second.
const LAG: u64 = 2 * Duration::SECOND;

/// This machine's clock, in microseconds.
pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64)
}

/// What one server's log has held.
#[derive(Clone, Copy, Default)]
pub(super) struct LogCounts {
    pub(super) lines: u64,
    /// Lines that the server said it had left out.
    pub(super) skipped: u64,
    pub(super) lacks_sizes: bool,
    /// What must be added to its clock to give this machine's, if they are far apart.
    pub(super) clock_shift: Option<i64>,
}

/// A line's time, its server and its number there, and the line.
type Entry = (u64, usize, u64, Vec<u8>);

pub(super) struct Log {
    file: Box<dyn Output>,
    /// The first write that failed; nothing more is written after it.
    failure: Option<io::Error>,
    waiting: BinaryHeap<Reverse<Entry>>,
    /// The secret under which keys are hashed. It is not kept, so nobody can test guesses.
    secret: Option<RandomState>,
    /// Lines after this time are not part of the capture.
    pub(super) end: u64,
    pub(super) counts: Vec<LogCounts>,
}

impl Log {
    pub(super) fn new(file: Box<dyn Output>, servers: usize, hash_keys: bool) -> Self {
        let mut log = Self {
            file,
            failure: None,
            waiting: BinaryHeap::new(),
            secret: hash_keys.then(RandomState::new),
            end: u64::MAX,
            counts: vec![LogCounts::default(); servers],
        };
        log.remark(&format!("capture keys={}", if hash_keys { "hashed" } else { "plain" }));
        log
    }

    /// Writes a line that only memtwin reads.
    pub(super) fn remark(&mut self, fields: &str) {
        self.write(format!("# memtwin {fields}\n").as_bytes());
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.failure = self.file.write_all(bytes).err();
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Takes a line of a server's log, to be written in its turn.
    pub(super) fn add(&mut self, server: usize, line: Vec<u8>) {
        let counts = &mut self.counts[server];
        let [ts, gid, size] = LogLine(&line).fields(["ts", "gid", "size"]);
        let (Ok(time), true) = (ts.time(), line.starts_with(b"ts=")) else {
            // `[skipped: 12]`
            let digits: String =
                line.iter().filter(|it| it.is_ascii_digit()).map(|&it| char::from(it)).collect();
            counts.skipped = counts.skipped.saturating_add(digits.parse().unwrap_or(0));
            return;
        };
        let apart = || Some(now() as i64 - time as i64).filter(|gap| gap.unsigned_abs() > LAG);
        let shift = *counts.clock_shift.get_or_insert_with(|| apart().unwrap_or(0));
        let time = time.saturating_add_signed(shift);
        if time <= self.end {
            counts.lines += 1;
            counts.lacks_sizes |= size.value.is_none();
            self.waiting.push(Reverse((time, server, gid.number().unwrap_or(0), line)));
        }
    }

    /// Writes the lines that no earlier one can still precede.
    pub(super) fn release(&mut self) {
        self.release_until(now().saturating_sub(LAG));
    }

    pub(super) fn release_until(&mut self, until: u64) {
        let mut text = Vec::new();
        while self.waiting.peek().is_some_and(|Reverse(entry)| entry.0 <= until)
            && let Some(Reverse((time, server, _, line))) = self.waiting.pop()
        {
            let (seconds, micros) = (time / Duration::SECOND, time % Duration::SECOND);
            text.extend(format!("ts={seconds}.{micros:06} ").bytes());
            let rest = line.splitn(2, |&byte| byte == b' ').nth(1).unwrap_or_default();
            self.copy_hiding_key(rest, &mut text);
            if self.counts.len() > 1 {
                text.extend(format!(" server={server}").bytes());
            }
            text.push(b'\n');
        }
        self.write(&text);
    }

    /// Writes a line of a metadump.
    pub(super) fn item(&mut self, line: &[u8]) {
        let mut text = Vec::with_capacity(line.len() + 32);
        self.copy_hiding_key(line, &mut text);
        text.push(b'\n');
        self.write(&text);
    }

    fn copy_hiding_key(&self, line: &[u8], text: &mut Vec<u8>) {
        let Some(secret) = &self.secret else { return text.extend_from_slice(line) };
        for word in line.split(|&byte| byte == b' ') {
            match LogLine(word).fields(["key"]) {
                [field] if field.value.is_some() => {
                    let key = field.key().unwrap_or_default();
                    let hidden =
                        format!("key={:016x} key_size={}", secret.hash_one(&key), key.len());
                    text.extend(hidden.bytes());
                }
                _ => text.extend_from_slice(word),
            }
            text.push(b' ');
        }
        text.pop();
    }

    pub(super) fn commit(self) -> Result<()> {
        self.failure.map_or_else(|| self.file.commit(), |failure| Err(Error::from(failure)))
    }
}

//! Finding where each request ends in a stream.

use super::binary::Lengths;
use super::{
    BinaryCommand, BinaryFault, Data, ERROR, HangUp, MetaRequest, MetaVerb, Packet, Rejection,
    Request, TextRequest, Words,
};

/// The most bytes before a line's LF, unless the line is a read.
pub const MAX_LINE: usize = 2048;

/// The most bytes before the LF of a `get`, `gets`, `gat` or `gats`.
pub const MAX_GET_LINE: usize = 8 << 20;

/// The largest value that any server stores.
pub const MAX_VALUE: u32 = 1 << 30;

/// The most that the real server reads from a socket at once.
const SOCKET_READ: usize = 16 << 10;

/// The outcome of one call to a parser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step<T> {
    /// The next message, or `None` if it needs more input.
    pub message: Option<T>,
    /// How many bytes to drop from the input. It can be above 0 with no message.
    pub consumed: usize,
}

/// What a parser knows of an incomplete message, so that no byte is searched twice.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    searched: usize,
    needed: usize,
}

/// A line without its end, and the bytes that it took.
pub(super) type Line<'a> = (&'a [u8], usize);

impl Progress {
    pub(super) fn is_waiting(&self, input: &[u8]) -> bool {
        input.len() < self.needed.max(1)
    }

    /// The first `length` bytes, once they are there.
    #[inline]
    pub(super) fn need<'a>(&mut self, input: &'a [u8], length: usize) -> Option<&'a [u8]> {
        self.needed = length;
        input.get(..length)
    }

    /// The first line, or an error once there are more than `limit` bytes before any LF.
    #[inline]
    pub(super) fn line<'a>(
        &mut self,
        input: &'a [u8],
        limit: usize,
    ) -> Option<Result<Line<'a>, HangUp>> {
        let end = input.len().min(limit + 1);
        let start = self.searched.min(end);
        let Some(found) = memchr::memchr(b'\n', &input[start..end]) else {
            self.searched = self.searched.max(end);
            return (end > limit).then_some(Err(HangUp::LongLine));
        };
        let line = &input[..start + found];
        Some(Ok((line.strip_suffix(b"\r").unwrap_or(line), line.len() + 1)))
    }
}

/// Reads what a client sends. The first byte fixes the protocol, as it does for the server.
#[derive(Clone, Debug)]
pub struct RequestParser {
    max_value: u32,
    /// A line up to this long is read if it arrives all at once.
    max_whole_line: usize,
    is_binary: Option<bool>,
    progress: Progress,
    to_skip: u64,
}

impl Default for RequestParser {
    fn default() -> Self {
        Self::new(MAX_VALUE)
    }
}

impl RequestParser {
    /// A parser that skips values longer than `max_value` bytes instead of waiting for them.
    pub fn new(max_value: u32) -> Self {
        let max_value = max_value.min(MAX_VALUE);
        let progress = Progress::default();
        Self { max_value, max_whole_line: 0, is_binary: None, progress, to_skip: 0 }
    }

    /// Has it read a line that is over [`MAX_LINE`] but came whole in one read from a socket, as the
    /// real server does. The messages then depend on how the input is split.
    #[must_use]
    pub fn on_socket(self) -> Self {
        Self { max_whole_line: SOCKET_READ, ..self }
    }

    /// Whether the stream is in the binary protocol.
    pub fn is_binary(&self) -> bool {
        self.is_binary == Some(true)
    }

    /// How many bytes of the last request are still to be skipped. The server answers after them.
    #[inline]
    pub fn bytes_to_skip(&self) -> u64 {
        self.to_skip
    }

    /// Reads the next request from `input`, which starts with the first byte not yet consumed.
    /// While bytes are being skipped, a call does only that.
    #[inline]
    pub fn parse<'a>(&mut self, input: &'a [u8]) -> Step<Request<'a>> {
        if self.to_skip > 0 {
            let skipped = self.to_skip.min(input.len() as u64);
            self.to_skip -= skipped;
            return Step { message: None, consumed: skipped as usize };
        }
        let found = if self.progress.is_waiting(input) {
            None
        } else if *self.is_binary.get_or_insert(input[0] == Packet::REQUEST) {
            self.packet(input)
        } else {
            self.command(input)
        };
        let Some((request, consumed)) = found else { return Step { message: None, consumed: 0 } };
        self.progress = Progress::default();
        Step { message: Some(request), consumed }
    }

    #[inline]
    fn command<'a>(&mut self, input: &'a [u8]) -> Option<(Request<'a>, usize)> {
        let mut line = self.progress.line(input, MAX_LINE)?;
        let came_whole = || input.iter().take(self.max_whole_line).any(|&byte| byte == b'\n');
        if line.is_err() && (starts_a_read(&input[..MAX_LINE]) || came_whole()) {
            line = self.progress.line(input, MAX_GET_LINE)?;
        }
        let (line, mut length) = match line {
            Ok(line) => line,
            Err(reason) => return Some((Request::HangUp(reason), 0)),
        };
        let mut request = self.read_line(line);
        let data = match &mut request {
            Request::Text(TextRequest::Store { data, .. }) => data,
            Request::Meta(MetaRequest { data, .. }) => data,
            _ => return Some((request, length)),
        };
        match *data {
            Data::Oversized(declared) if declared <= self.max_value => {
                let block = &self.progress.need(input, length + declared as usize + 2)?[length..];
                *data = block.strip_suffix(b"\r\n").map_or(Data::Unterminated(block), Data::Bytes);
                length += block.len();
            }
            Data::Oversized(declared) => self.to_skip = u64::from(declared) + 2,
            _ => {}
        }
        Some((request, length))
    }

    #[inline]
    fn read_line<'a>(&mut self, line: &'a [u8]) -> Request<'a> {
        // The server reads the line as a C string.
        let mut words = Words(memchr::memchr(0, line).map_or(line, |nul| &line[..nul]));
        let name = words.next().unwrap_or_default();
        let reject = |reply, noreply| Request::Rejected(Rejection { line, reply, noreply });
        if let Some(verb) = MetaVerb::named(name) {
            return MetaRequest::parse(verb, words).map_or_else(
                |(reply, block)| {
                    self.to_skip = block.map_or(0, |length| u64::from(length) + 2);
                    reject(reply, false)
                },
                Request::Meta,
            );
        }
        match TextRequest::parse(name, words) {
            Some(Ok(request)) => Request::Text(request),
            Some(Err((reply, noreply))) => reject(reply, noreply),
            None if is_http(name, words) => Request::HangUp(HangUp::Http),
            None => reject(ERROR, false),
        }
    }

    #[inline]
    fn packet<'a>(&mut self, input: &'a [u8]) -> Option<(Request<'a>, usize)> {
        let header = input.first_chunk()?;
        if header[0] != Packet::REQUEST {
            return Some((Request::HangUp(HangUp::BadMagic), 0));
        }
        let lengths = Lengths::of(header);
        let mut length = lengths.before_value();
        let mut packet = Packet::without_value(self.progress.need(input, length)?, lengths);
        let faulty = |fault| Some((Request::Faulty(packet, fault), length));
        let Some(value_len) = lengths.value() else { return faulty(BinaryFault::BadLengths) };
        if !packet.has_valid_shape(value_len) {
            return faulty(BinaryFault::BadShape);
        }
        match packet.command() {
            Some(BinaryCommand::Store(_)) if value_len <= self.max_value => {
                let value = &self.progress.need(input, length + value_len as usize)?[length..];
                packet.value = Data::Bytes(value);
                length += value.len();
            }
            Some(BinaryCommand::Store(_)) => {
                packet.value = Data::Oversized(value_len);
                self.to_skip = value_len.into();
            }
            Some(BinaryCommand::SaslList | BinaryCommand::SaslAuth) => {
                self.to_skip = value_len.into();
                return faulty(BinaryFault::UnknownCommand);
            }
            None => {
                // The server skips a whole body's length, though it has read the key and extras.
                self.to_skip = lengths.body.into();
                return faulty(BinaryFault::UnknownCommand);
            }
            Some(_) => {}
        }
        Some((Request::Binary(packet), length))
    }
}

fn starts_a_read(start: &[u8]) -> bool {
    const MAX_INDENT: usize = 100;
    let indent = start.iter().take(MAX_INDENT).take_while(|&&byte| byte == b' ').count();
    ["get ", "gets ", "gat ", "gats "]
        .iter()
        .any(|name| start[indent..].starts_with(name.as_bytes()))
}

/// The server looks for HTTP only among names that it has not already told apart by first letter.
fn is_http(name: &[u8], rest: Words<'_>) -> bool {
    const WORDS_READ: usize = 22;
    !matches!(name, [] | [_] | [b'm', _] | [b'g' | b's' | b'a' | b'c' | b'i' | b'd' | b't', ..])
        && rest.take(WORDS_READ).last().unwrap_or(name).starts_with(b"HTTP/")
}

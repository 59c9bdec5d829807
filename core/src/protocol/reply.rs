//! What a server sends back.

use super::binary::Lengths;
use super::parser::Progress;
use super::words::{put_line, put_number, put_word, unsigned};
use super::{Data, MAX_VALUE, Packet, Step, Words};

/// The longest line of a reply.
const MAX_REPLY_LINE: usize = 64 << 10;

/// The first words of the lines that carry nothing but text.
#[rustfmt::skip]
const STATUS_WORDS: [&str; 28] = [
    "END", "STORED", "NOT_STORED", "EXISTS", "NOT_FOUND", "DELETED", "TOUCHED", "OK", "RESET",
    "VERSION", "ERROR", "ERROR:", "CLIENT_ERROR", "SERVER_ERROR", "BUSY", "BADCLASS", "NOSPARE",
    "NOTFULL", "UNSAFE", "SAME", "NOTSTARTED", "ITEM", "PREFIX", "MEMLIMIT_TOO_SMALL",
    "MEMLIMIT_ADJUST_FAILED", "WATCHER_TOO_MANY", "WATCHER_FAILED", "ME",
];

/// One reply, or one part of a long one, borrowing from the bytes that it was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields have the protocol's own names")]
pub enum Reply<'a> {
    /// One hit of a text read.
    Value { key: &'a [u8], flags: u32, cas: Option<u64>, data: &'a [u8] },
    /// A counter's new value.
    Number(u64),
    /// One line of `stats`.
    Stat { name: &'a [u8], value: &'a [u8] },
    /// A word such as `STORED`, `END` or `CLIENT_ERROR`, and any text after it.
    Status { word: &'a [u8], text: &'a [u8] },
    /// The answer to a meta command. Only `VA` has data.
    Meta { code: &'a [u8], flags: Words<'a>, data: Option<&'a [u8]> },
    /// A line of `name=value` fields, from a metadump or `watch`.
    Fields(Words<'a>),
    /// A binary reply.
    Binary(Packet<'a>),
    /// Bytes that no server sends, and what is wrong with them. Nothing after them can be trusted.
    Malformed(&'static str),
}

impl Reply<'_> {
    /// Appends the line that comes before a hit's data.
    #[inline]
    pub fn encode_value_line(
        key: &[u8],
        flags: u32,
        length: usize,
        cas: Option<u64>,
        out: &mut Vec<u8>,
    ) {
        out.extend_from_slice(b"VALUE ");
        out.extend_from_slice(key);
        put_number(out, b" ", flags);
        put_number(out, b" ", length);
        cas.inspect(|&cas| put_number(out, b" ", cas));
        put_line(out, "");
    }

    /// Appends the reply's bytes.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Value { key, flags, cas, data } => {
                Self::encode_value_line(key, flags, data.len(), cas, out);
                put_line(out, data);
            }
            Self::Number(number) => put_line(out, itoa::Buffer::new().format(number)),
            Self::Stat { name, value } => {
                out.extend_from_slice(b"STAT ");
                Self::Status { word: name, text: value }.encode(out);
            }
            Self::Status { word, text } => {
                out.extend_from_slice(word);
                if !text.is_empty() {
                    put_word(out, text);
                }
                put_line(out, "");
            }
            Self::Meta { code, flags, data } => {
                out.extend_from_slice(code);
                data.inspect(|data| put_number(out, b" ", data.len()));
                flags.for_each(|flag| put_word(out, flag));
                put_line(out, "");
                data.inspect(|data| put_line(out, data));
            }
            // A reader drops one CR before the LF, so a last field that ends in one needs another.
            Self::Fields(fields) if fields.0.ends_with(b"\r") => put_line(out, fields.0),
            Self::Fields(fields) => {
                out.extend_from_slice(fields.0);
                out.push(b'\n');
            }
            Self::Binary(packet) => packet.encode(Packet::REPLY, out),
            Self::Malformed(_) => {}
        }
    }
}

/// Reads what a server sends. The first byte fixes the protocol.
#[derive(Clone, Debug, Default)]
pub struct ReplyParser {
    is_binary: Option<bool>,
    progress: Progress,
}

type Found<'a> = Option<Result<(Reply<'a>, usize), &'static str>>;

impl ReplyParser {
    /// Reads the next reply from `input`, which starts with the first byte not yet consumed.
    pub fn parse<'a>(&mut self, input: &'a [u8]) -> Step<Reply<'a>> {
        let found = if self.progress.is_waiting(input) {
            None
        } else if *self.is_binary.get_or_insert(input[0] == Packet::REPLY) {
            self.packet(input)
        } else {
            self.line(input)
        };
        let Some(found) = found else { return Step { message: None, consumed: 0 } };
        self.progress = Progress::default();
        let (reply, consumed) = found.unwrap_or_else(|reason| (Reply::Malformed(reason), 0));
        Step { message: Some(reply), consumed }
    }

    fn packet<'a>(&mut self, input: &'a [u8]) -> Found<'a> {
        let lengths = Lengths::of(input.first_chunk()?);
        let value_len = match lengths.value() {
            _ if input[0] != Packet::REPLY => {
                return Some(Err("a packet does not start with 0x81"));
            }
            None => return Some(Err("the key and extras are longer than the whole body")),
            Some(length) if length > MAX_VALUE => return Some(Err("a value is over 1 GiB")),
            Some(length) => length as usize,
        };
        let bytes = self.progress.need(input, lengths.before_value() + value_len)?;
        let value = Data::Bytes(&bytes[lengths.before_value()..]);
        let packet = Packet { value, ..Packet::without_value(bytes, lengths) };
        Some(Ok((Reply::Binary(packet), bytes.len())))
    }

    fn line<'a>(&mut self, input: &'a [u8]) -> Found<'a> {
        let Ok((line, length)) = self.progress.line(input, MAX_REPLY_LINE)? else {
            return Some(Err("a line is over 64 KiB"));
        };
        let Some((mut reply, data_len)) = read_line(line) else {
            return Some(Err("the line is not a reply"));
        };
        let (Reply::Value { data, .. } | Reply::Meta { data: Some(data), .. }) = &mut reply else {
            return Some(Ok((reply, length)));
        };
        let bytes = self.progress.need(input, length + data_len + 2)?;
        let Some(block) = bytes[length..].strip_suffix(b"\r\n") else {
            return Some(Err("a value does not have its declared length"));
        };
        *data = block;
        Some(Ok((reply, bytes.len())))
    }
}

/// A reply without its data, and the length of that data.
fn read_line(line: &[u8]) -> Option<(Reply<'_>, usize)> {
    let length = |word| unsigned(word).filter(|&n| n <= MAX_VALUE.into()).map(|n| n as usize);
    fn text(rest: Words<'_>) -> &[u8] {
        rest.0.get(1..).unwrap_or_default()
    }
    let mut words = Words(line);
    let reply = match words.next()? {
        b"VALUE" => {
            let (key, flags) = (words.next()?, unsigned(words.next()?)?.try_into().ok()?);
            let data_len = length(words.next()?)?;
            let cas = words.next().map_or(Some(None), |cas| unsigned(cas).map(Some))?;
            return Some((Reply::Value { key, flags, cas, data: b"" }, data_len));
        }
        code @ b"VA" => {
            let data_len = length(words.next()?)?;
            return Some((Reply::Meta { code, flags: words, data: Some(b"") }, data_len));
        }
        code @ (b"HD" | b"EN" | b"NF" | b"NS" | b"EX" | b"MN") => {
            Reply::Meta { code, flags: words, data: None }
        }
        b"STAT" => Reply::Stat { name: words.next()?, value: text(words) },
        word if STATUS_WORDS.iter().any(|known| known.as_bytes() == word) => {
            Reply::Status { word, text: text(words) }
        }
        word if word.starts_with(b"key=") || word.starts_with(b"ts=") => Reply::Fields(Words(line)),
        word => Reply::Number(unsigned(word).filter(|_| words.next().is_none())?),
    };
    Some((reply, 0))
}

/// Whether a stream that starts with `start`, which holds its first line, is a server's.
pub(super) fn starts_with_a_reply(start: &[u8]) -> bool {
    let line = start.split(|&byte| byte == b'\r' || byte == b'\n').next().unwrap_or_default();
    start.first() == Some(&Packet::REPLY) || read_line(line).is_some()
}

//! What a client can send, in any of the three protocols.

use super::{BinaryFault, MetaRequest, Packet, TextRequest};

/// The longest key, in bytes.
pub const MAX_KEY_LEN: usize = 250;

/// The longest TTL that counts from now: 30 days. A larger one is a Unix time.
pub const MAX_RELATIVE_TTL: i32 = 30 * 24 * 60 * 60;

pub(crate) const BAD_FORMAT: &str = "CLIENT_ERROR bad command line format";

/// The kinds of write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Always stores.
    Set,
    /// Stores if the key is absent.
    Add,
    /// Stores if the key is present.
    Replace,
    /// Adds bytes after a present value.
    Append,
    /// Adds bytes before a present value.
    Prepend,
    /// Stores if the token still matches: `cas`, or `ms C`.
    Cas,
}

/// Which way a counter moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// `incr`, which wraps at 2^64.
    Up,
    /// `decr`, which stops at 0.
    Down,
}

/// The value that comes with a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data<'a> {
    /// The value.
    Bytes(&'a [u8]),
    /// As many bytes as were declared, and the two that stood where CR LF should have.
    Unterminated(&'a [u8]),
    /// A declared length over the parser's limit. The bytes are skipped as they arrive.
    Oversized(u32),
}

impl<'a> Data<'a> {
    /// No bytes.
    pub const EMPTY: Self = Self::Bytes(b"");

    /// The length that the request declared.
    pub fn declared_len(&self) -> u64 {
        match *self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Unterminated(bytes) => bytes.len().saturating_sub(2) as u64,
            Self::Oversized(len) => len.into(),
        }
    }

    /// The value, if it arrived whole.
    pub fn bytes(&self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = *self { Some(bytes) } else { None }
    }

    /// Writes the data block that follows a command line.
    pub(super) fn encode_block(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Bytes(bytes) => {
                out.extend_from_slice(bytes);
                out.extend_from_slice(b"\r\n");
            }
            Self::Unterminated(bytes) => out.extend_from_slice(bytes),
            Self::Oversized(_) => {}
        }
    }
}

/// A command line that the server refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejection<'a> {
    /// The line, without its end.
    pub line: &'a [u8],
    /// The server's answer.
    pub reply: &'static str,
    /// Whether `noreply` hides that answer.
    pub noreply: bool,
}

/// Why the server hangs up without a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HangUp {
    /// A line is longer than [`MAX_LINE`](super::MAX_LINE) or [`MAX_GET_LINE`](super::MAX_GET_LINE).
    LongLine,
    /// The line is an HTTP request.
    Http,
    /// A packet on a binary connection does not start with the magic byte.
    BadMagic,
}

/// One request, borrowing from the bytes that it was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request<'a> {
    /// A command of the classic text protocol.
    Text(TextRequest<'a>),
    /// A meta command.
    Meta(MetaRequest<'a>),
    /// A well-formed binary request.
    Binary(Packet<'a>),
    /// A text or meta line that the server refuses.
    Rejected(Rejection<'a>),
    /// A binary request that the server refuses, without its value.
    Faulty(Packet<'a>, BinaryFault),
    /// Bytes after which the server reads no more.
    HangUp(HangUp),
}

impl Request<'_> {
    /// Appends the request's bytes, leaving out any that the parser skipped.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Text(request) => request.encode(out),
            Self::Meta(request) => request.encode(out),
            Self::Binary(packet) | Self::Faulty(packet, _) => packet.encode(Packet::REQUEST, out),
            Self::Rejected(rejection) => super::words::put_line(out, rejection.line),
            Self::HangUp(_) => {}
        }
    }
}

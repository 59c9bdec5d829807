//! The binary protocol, whose requests and replies share a 24-byte header.

use super::{Data, Direction, MAX_KEY_LEN, Mode};

/// What an opcode asks for, apart from being quiet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants have the protocol's own names")]
pub enum BinaryCommand {
    /// The four reads: `get`, `getk`, `gat` and `gatk`.
    Get {
        with_key: bool,
        touches: bool,
    },
    Touch,
    /// The five writes. A request's CAS field makes a `cas` of the first three.
    Store(Mode),
    Delete,
    Count(Direction),
    Flush,
    Noop,
    Version,
    Stat,
    Quit,
    SaslList,
    SaslAuth,
}

/// The status of a binary reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u16);

#[allow(missing_docs, reason = "`message` says what each means")]
impl Status {
    pub const OK: Self = Self(0);
    pub const NOT_FOUND: Self = Self(1);
    pub const EXISTS: Self = Self(2);
    pub const TOO_LARGE: Self = Self(3);
    pub const INVALID: Self = Self(4);
    pub const NOT_STORED: Self = Self(5);
    pub const NOT_NUMERIC: Self = Self(6);
    pub const UNKNOWN_COMMAND: Self = Self(0x81);
    pub const OUT_OF_MEMORY: Self = Self(0x82);

    /// The text that the server sends with it.
    pub fn message(self) -> &'static str {
        match self {
            Self::OK => "",
            Self::NOT_FOUND => "Not found",
            Self::EXISTS => "Data exists for key.",
            Self::TOO_LARGE => "Too large.",
            Self::INVALID => "Invalid arguments",
            Self::NOT_STORED => "Not stored.",
            Self::NOT_NUMERIC => "Non-numeric server-side value for incr or decr",
            Self::UNKNOWN_COMMAND => "Unknown command",
            Self::OUT_OF_MEMORY => "Out of memory",
            _ => "Unknown status",
        }
    }
}

/// Why the server refuses a binary request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryFault {
    /// The opcode is unknown, or needs SASL. The connection goes on.
    UnknownCommand,
    /// The key and extras are longer than the whole body. The server hangs up.
    BadLengths,
    /// The key, extras or value do not suit the opcode. The server hangs up.
    BadShape,
}

impl BinaryFault {
    /// The status of the server's reply.
    pub fn status(self) -> Status {
        if self == Self::BadShape { Status::INVALID } else { Status::UNKNOWN_COMMAND }
    }
}

/// A binary request or reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// The command's number.
    pub opcode: u8,
    /// A reply's status. In a request the field is unused.
    pub status: Status,
    /// A number that the reply echoes.
    pub opaque: u32,
    /// The CAS token, or 0.
    pub cas: u64,
    /// The command's fixed fields, such as flags and TTL.
    pub extras: &'a [u8],
    /// The key.
    pub key: &'a [u8],
    /// The value.
    pub value: Data<'a>,
}

/// The lengths that a header declares.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    pub(super) extras: usize,
    pub(super) key: usize,
    pub(super) body: u32,
}

impl Lengths {
    #[inline]
    pub(super) fn of(header: &[u8; Packet::HEADER_LEN]) -> Self {
        let (key, body) = (big_endian(&header[2..4]) as usize, big_endian(&header[8..12]) as u32);
        Self { extras: header[4].into(), key, body }
    }

    /// Where the value starts.
    #[inline]
    pub(super) fn before_value(self) -> usize {
        Packet::HEADER_LEN + self.extras + self.key
    }

    #[inline]
    pub(super) fn value(self) -> Option<u32> {
        self.body.checked_sub((self.extras + self.key) as u32)
    }
}

#[inline]
fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The name of each opcode. A final `q` marks a quiet form.
#[rustfmt::skip]
const NAMES: [&str; 0x25] = [
    "get", "set", "add", "replace", "delete", "increment", "decrement", "quit", "flush", "getq",
    "noop", "version", "getk", "getkq", "append", "prepend", "stat", "setq", "addq", "replaceq",
    "deleteq", "incrementq", "decrementq", "quitq", "flushq", "appendq", "prependq", "verbosity",
    "touch", "gat", "gatq", "", "sasl_list_mechs", "sasl_auth", "sasl_step", "gatk", "gatkq",
];

impl<'a> Packet<'a> {
    /// The first byte of a request.
    pub const REQUEST: u8 = 0x80;
    /// The first byte of a reply.
    pub const REPLY: u8 = 0x81;
    /// The bytes in a header.
    pub const HEADER_LEN: usize = 24;

    /// A packet with only an opcode.
    pub fn new(opcode: u8) -> Self {
        let (extras, key, value) = (&[][..], &[][..], Data::EMPTY);
        Self { opcode, status: Status::OK, opaque: 0, cas: 0, extras, key, value }
    }

    /// Reads all but the value from `bytes`, which reach at least that far.
    #[inline]
    pub(super) fn without_value(bytes: &'a [u8], lengths: Lengths) -> Self {
        let (extras, key) =
            bytes[Self::HEADER_LEN..lengths.before_value()].split_at(lengths.extras);
        Self {
            opcode: bytes[1],
            status: Status(big_endian(&bytes[6..8]) as u16),
            opaque: big_endian(&bytes[12..16]) as u32,
            cas: big_endian(&bytes[16..24]),
            extras,
            key,
            value: Data::EMPTY,
        }
    }

    /// The opcode's name, if it has one.
    #[inline]
    pub fn name(&self) -> Option<&'static str> {
        NAMES.get(usize::from(self.opcode)).copied().filter(|name| !name.is_empty())
    }

    /// Whether the opcode is a quiet one: a read hides its miss, anything else its success.
    #[inline]
    pub fn is_quiet(&self) -> bool {
        self.name().is_some_and(|name| name.ends_with('q'))
    }

    /// What the opcode asks for, if the server knows it.
    #[inline]
    pub fn command(&self) -> Option<BinaryCommand> {
        use BinaryCommand::*;
        Some(match self.opcode {
            0x00 | 0x09 => Get { with_key: false, touches: false },
            0x0c | 0x0d => Get { with_key: true, touches: false },
            0x1d | 0x1e => Get { with_key: false, touches: true },
            0x23 | 0x24 => Get { with_key: true, touches: true },
            0x01 | 0x11 => Store(Mode::Set),
            0x02 | 0x12 => Store(Mode::Add),
            0x03 | 0x13 => Store(Mode::Replace),
            0x0e | 0x19 => Store(Mode::Append),
            0x0f | 0x1a => Store(Mode::Prepend),
            0x04 | 0x14 => Delete,
            0x05 | 0x15 => Count(Direction::Up),
            0x06 | 0x16 => Count(Direction::Down),
            0x07 | 0x17 => Quit,
            0x08 | 0x18 => Flush,
            0x0a => Noop,
            0x0b => Version,
            0x10 => Stat,
            0x1c => Touch,
            0x20 => SaslList,
            0x21 | 0x22 => SaslAuth,
            _ => return None,
        })
    }

    /// Whether the server accepts a request with these parts and a value of `value_len` bytes.
    #[inline]
    pub(super) fn has_valid_shape(&self, value_len: u32) -> bool {
        use BinaryCommand::*;
        let (extras, has_key, has_value) = (self.extras.len(), !self.key.is_empty(), value_len > 0);
        self.key.len() <= MAX_KEY_LEN
            && self.command().is_none_or(|command| match command {
                Get { touches: false, .. } | Delete => extras == 0 && has_key && !has_value,
                Get { .. } | Touch => extras == 4 && has_key,
                Store(Mode::Append | Mode::Prepend) | SaslAuth => extras == 0 && has_key,
                Store(_) => extras == 8 && has_key,
                Count(_) => extras == 20 && has_key && !has_value,
                Flush => matches!(extras, 0 | 4) && !has_key && !has_value,
                Noop | Version | Quit | SaslList => extras == 0 && !has_key && !has_value,
                Stat => extras == 0,
            })
    }

    #[inline]
    fn extra(&self, bytes: std::ops::Range<usize>) -> Option<u64> {
        self.extras.get(bytes).map(big_endian)
    }

    /// The client flags of a write, or of the reply to a read.
    #[inline]
    pub fn client_flags(&self) -> Option<u32> {
        self.extra(0..4).map(|flags| flags as u32)
    }

    /// A request's TTL or delay, which is always the last of its extras.
    #[inline]
    pub fn ttl(&self) -> Option<u32> {
        self.extras.last_chunk().map(|&ttl| u32::from_be_bytes(ttl))
    }

    /// A counter's step, and its value if it has to be created.
    pub fn delta_and_initial(&self) -> Option<(u64, u64)> {
        self.extra(0..8).zip(self.extra(8..16))
    }

    /// Appends the packet. `magic` is [`Self::REQUEST`] or [`Self::REPLY`].
    #[inline]
    pub fn encode(&self, magic: u8, out: &mut Vec<u8>) {
        let body = (self.extras.len() + self.key.len()) as u64 + self.value.declared_len();
        let mut header = [0; Self::HEADER_LEN];
        (header[0], header[1], header[4]) = (magic, self.opcode, self.extras.len() as u8);
        header[2..4].copy_from_slice(&(self.key.len() as u16).to_be_bytes());
        header[6..8].copy_from_slice(&self.status.0.to_be_bytes());
        header[8..12].copy_from_slice(&(body as u32).to_be_bytes());
        header[12..16].copy_from_slice(&self.opaque.to_be_bytes());
        header[16..].copy_from_slice(&self.cas.to_be_bytes());
        for part in [&header, self.extras, self.key, self.value.bytes().unwrap_or_default()] {
            out.extend_from_slice(part);
        }
    }
}

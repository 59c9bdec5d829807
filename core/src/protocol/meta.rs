//! The meta commands: `mg`, `ms`, `md`, `ma`, `mn` and `me`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::words::{data_len, put_line, put_number, put_word, signed32, unsigned, unsigned32};
use super::{BAD_FORMAT, Data, Direction, ERROR, MAX_KEY_LEN, Mode, Words};

/// The longest `O` flag, with its letter.
pub(crate) const MAX_OPAQUE_FLAG: usize = 32;
pub(crate) const OPAQUE_TOO_LONG: &str = "CLIENT_ERROR opaque token too long";
const BAD_TOKEN: &str = "CLIENT_ERROR bad token in command line format";

/// The most words after the key.
const MAX_ARGUMENTS: usize = 17;

/// Which meta command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetaVerb {
    /// `mg`.
    Get,
    /// `ms`.
    Set,
    /// `md`.
    Delete,
    /// `ma`.
    Arithmetic,
    /// `mn`.
    Noop,
    /// `me`.
    Debug,
}

impl MetaVerb {
    #[inline]
    pub(super) fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"mg" => Self::Get,
            b"ms" => Self::Set,
            b"md" => Self::Delete,
            b"ma" => Self::Arithmetic,
            b"mn" => Self::Noop,
            b"me" => Self::Debug,
            _ => return None,
        })
    }

    /// Its two letters.
    pub fn name(self) -> &'static str {
        ["mg", "ms", "md", "ma", "mn", "me"][self as usize]
    }
}

/// The flags that change what a command does. The others only ask for something to be echoed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MetaFlags {
    /// `b`: the key is in base64.
    pub base64: bool,
    /// `q`: leave out the dull answer.
    pub quiet: bool,
    /// `v`: return the value.
    pub value: bool,
    /// `u`: do not count this as a use of the item.
    pub no_bump: bool,
    /// `I`: mark the item stale.
    pub invalidate: bool,
    /// `M`: the kind of write, or the counter's direction.
    pub mode: Option<u8>,
    /// `T`: the new TTL.
    pub ttl: Option<i32>,
    /// `N`: on a miss, create the item with this TTL.
    pub vivify: Option<i32>,
    /// `R`: win the right to refill if less TTL than this is left.
    pub recache: Option<i32>,
    /// `F`: the client flags to store.
    pub client_flags: Option<u32>,
    /// `C`: the token to compare.
    pub cas: Option<u64>,
    /// `D`: the counter's step.
    pub delta: Option<u64>,
    /// `J`: a new counter's value.
    pub initial: Option<u64>,
}

impl MetaFlags {
    /// Only a flag's first letter names it. Of several bad values, the last is reported.
    #[inline]
    fn parse(key: &[u8], words: Words<'_>) -> Result<Self, &'static str> {
        fn set<T>(field: &mut Option<T>, value: Option<T>) -> bool {
            *field = value;
            field.is_some()
        }
        let (mut flags, mut seen, mut error) = (Self::default(), 0u128, None);
        for word in words {
            let (letter, token) = (word[0], &word[1..]);
            if letter >= 127 || seen & 1 << letter != 0 {
                return Err("CLIENT_ERROR duplicate flag");
            }
            seen |= 1 << letter;
            let (is_valid, otherwise) = match letter {
                b'b' => (decode_key(key, &mut [0; _]).is_some(), "CLIENT_ERROR error decoding key"),
                b'T' => (set(&mut flags.ttl, signed32(token)), BAD_TOKEN),
                b'N' => (set(&mut flags.vivify, signed32(token)), BAD_TOKEN),
                b'R' => (set(&mut flags.recache, signed32(token)), BAD_TOKEN),
                b'C' => (set(&mut flags.cas, unsigned(token)), BAD_TOKEN),
                b'F' => {
                    (set(&mut flags.client_flags, unsigned32(token)), error.unwrap_or(BAD_FORMAT))
                }
                b'M' => (
                    set(&mut flags.mode, (token.len() == 1).then(|| token[0])),
                    "CLIENT_ERROR incorrect length for M token",
                ),
                b'J' => (
                    set(&mut flags.initial, unsigned(token)),
                    "CLIENT_ERROR invalid numeric initial value",
                ),
                b'D' => (
                    set(&mut flags.delta, unsigned(token)),
                    "CLIENT_ERROR invalid numeric delta value",
                ),
                b'c' | b'f' | b'h' | b'k' | b'l' | b'q' | b's' | b't' | b'u' | b'v' | b'I'
                | b'L' | b'O' | b'P' => continue,
                _ => return Err("CLIENT_ERROR invalid flag"),
            };
            if !is_valid {
                error = Some(otherwise);
            }
        }
        let [base64, quiet, value, no_bump, invalidate] = b"bqvuI".map(|at| seen & 1 << at != 0);
        error.map_or(Ok(Self { base64, quiet, value, no_bump, invalidate, ..flags }), Err)
    }

    /// The kind of write that `ms` makes, or `None` for an unknown mode.
    pub fn write_mode(&self) -> Option<Mode> {
        Some(match self.mode.unwrap_or(b'S') {
            b'S' | b'R' if self.cas.is_some() => Mode::Cas,
            b'S' => Mode::Set,
            b'R' => Mode::Replace,
            b'E' => Mode::Add,
            b'A' => Mode::Append,
            b'P' => Mode::Prepend,
            _ => return None,
        })
    }

    /// The way that `ma` counts, or `None` for an unknown mode.
    pub fn direction(&self) -> Option<Direction> {
        match self.mode.unwrap_or(b'I') {
            b'I' | b'+' => Some(Direction::Up),
            b'D' | b'-' => Some(Direction::Down),
            _ => None,
        }
    }
}

/// A meta command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MetaRequest<'a> {
    /// Which command.
    pub verb: MetaVerb,
    /// The key as written, which may be in base64.
    pub key: &'a [u8],
    /// The flags as written. They are applied and echoed in this order.
    pub words: Words<'a>,
    /// What those flags say.
    pub flags: MetaFlags,
    /// The value, for `ms`.
    pub data: Data<'a>,
}

/// The server's answer to a line that it refuses, and the length of a data block that it skips.
pub(super) type Refused = (&'static str, Option<u32>);

impl<'a> MetaRequest<'a> {
    /// Reads what follows the verb. `ms` comes back with [`Data::Oversized`] for its declared length.
    #[inline]
    pub(super) fn parse(verb: MetaVerb, mut words: Words<'a>) -> Result<Self, Refused> {
        let (flags, data) = (MetaFlags::default(), Data::EMPTY);
        if verb == MetaVerb::Noop {
            return Ok(Self { verb, key: b"", words: Words::default(), flags, data });
        }
        let missing = if verb == MetaVerb::Debug { BAD_FORMAT } else { ERROR };
        let key = words.next().ok_or((missing, None))?;
        if key.len() > MAX_KEY_LEN {
            return Err((BAD_FORMAT, None));
        }
        if verb == MetaVerb::Debug {
            let base64 = words.into_iter().take(1).eq([b"b"]);
            if base64 && decode_key(key, &mut [0; _]).is_none() {
                return Err((BAD_FORMAT, None));
            }
            return Ok(Self { verb, key, words, flags: MetaFlags { base64, ..flags }, data });
        }
        if words.0.len() > 2 * MAX_ARGUMENTS && words.count() > MAX_ARGUMENTS {
            return Err(match verb {
                MetaVerb::Get => ("CLIENT_ERROR options flags are too long", None),
                _ => ("CLIENT_ERROR options flags too long", None),
            });
        }
        let length = (verb == MetaVerb::Set).then(|| words.next().and_then(data_len));
        let length = length.map(|length| length.ok_or((BAD_FORMAT, None))).transpose()?;
        let flags = Self::checked_flags(verb, key, words).map_err(|error| (error, length))?;
        Ok(Self { verb, key, words, flags, data: length.map_or(data, Data::Oversized) })
    }

    #[inline]
    fn checked_flags(verb: MetaVerb, key: &[u8], words: Words) -> Result<MetaFlags, &'static str> {
        let flags = MetaFlags::parse(key, words).map_err(|error| match verb {
            MetaVerb::Get | MetaVerb::Set => error,
            _ => "CLIENT_ERROR invalid or duplicate flag",
        })?;
        let is_long_opaque = |word: &[u8]| word[0] == b'O' && word.len() > MAX_OPAQUE_FLAG;
        match verb {
            MetaVerb::Set if flags.write_mode().is_none() => {
                Err("CLIENT_ERROR invalid mode for ms M token")
            }
            MetaVerb::Arithmetic if flags.direction().is_none() => {
                Err("CLIENT_ERROR invalid mode for ma M token")
            }
            // `mg` and `ma` notice only after they have acted.
            MetaVerb::Set | MetaVerb::Delete if words.into_iter().any(is_long_opaque) => {
                Err(OPAQUE_TOO_LONG)
            }
            _ => Ok(flags),
        }
    }

    /// Appends the command line and any data block.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.verb.name().as_bytes());
        Words(self.key).for_each(|key| put_word(out, key));
        if self.verb == MetaVerb::Set {
            put_number(out, b" ", self.data.declared_len());
        }
        self.words.for_each(|word| put_word(out, word));
        put_line(out, "");
        if self.verb == MetaVerb::Set {
            self.data.encode_block(out);
        }
    }
}

/// Room for a decoded key.
pub(crate) type KeyBuffer = [u8; MAX_KEY_LEN];

/// Decodes base64 as the server does: it skips foreign bytes, and stops after a padded group.
pub(crate) fn decode_key<'b>(key: &[u8], buffer: &'b mut KeyBuffer) -> Option<&'b [u8]> {
    let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut symbols: Vec<u8> = key.iter().copied().filter(is_symbol).collect();
    if !symbols.len().is_multiple_of(4) {
        return None;
    }
    if let Some(first_pad) = symbols.iter().position(|&symbol| symbol == b'=') {
        symbols.truncate((first_pad + 1).next_multiple_of(4));
    }
    let pads = symbols.iter_mut().filter(|symbol| **symbol == b'=').map(|pad| *pad = b'A').count();
    let length = STANDARD.decode_slice(&symbols, buffer).ok()?;
    (length > 0 && pads <= 2).then(|| &buffer[..length - pads])
}

//! The command lines of the classic text protocol.

use super::words::{data_len, put_line, put_number, put_word, signed32, unsigned, unsigned32};
use super::{BAD_FORMAT, Data, Direction, MAX_KEY_LEN, Mode, Words};

pub(crate) const ERROR: &str = "ERROR";
pub(crate) const BAD_EXPTIME: &str = "CLIENT_ERROR invalid exptime argument";
const BAD_DELTA: &str = "CLIENT_ERROR invalid numeric delta argument";
const BAD_DELETE: &str = "CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]";

/// A command of the classic text protocol. With `noreply`, even errors go unanswered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields have the protocol's own names")]
pub enum TextRequest<'a> {
    /// `get` and `gets`, or with a TTL to set, `gat` and `gats`. A key may still be too long.
    Get { keys: Words<'a>, with_cas: bool, touch: Option<i32> },
    /// `set`, `add`, `replace`, `append`, `prepend` and `cas`, which alone has a token.
    Store {
        mode: Mode,
        key: &'a [u8],
        flags: u32,
        ttl: i32,
        cas: u64,
        data: Data<'a>,
        noreply: bool,
    },
    /// `delete`.
    Delete { key: &'a [u8], noreply: bool },
    /// `incr` and `decr`.
    Count { direction: Direction, key: &'a [u8], delta: u64, noreply: bool },
    /// `touch`.
    Touch { key: &'a [u8], ttl: i32, noreply: bool },
    /// `flush_all`.
    Flush { delay: i32, noreply: bool },
    /// `verbosity`.
    Verbosity { level: u32, noreply: bool },
    /// `version`.
    Version,
    /// `quit`.
    Quit,
    /// `stats`.
    Stats { arguments: Words<'a> },
    /// `slabs`, `lru`, `lru_crawler`, `cache_memlimit`, `shutdown`, `watch` and `debugtime`.
    Admin { name: &'a [u8], arguments: Words<'a> },
}

/// The server's answer to a line that it refuses, and whether `noreply` hides it.
pub(super) type Refused = (&'static str, bool);

impl Mode {
    /// Every kind of write, in the order declared.
    pub const ALL: [Self; 6] =
        [Self::Set, Self::Add, Self::Replace, Self::Append, Self::Prepend, Self::Cas];

    /// The text protocol's name for it.
    pub fn command(self) -> &'static str {
        match self {
            Self::Set => "set",
            Self::Add => "add",
            Self::Replace => "replace",
            Self::Append => "append",
            Self::Prepend => "prepend",
            Self::Cas => "cas",
        }
    }
}

/// The arguments of a command that takes a fixed number, and perhaps one more.
struct Arguments<'a> {
    words: [&'a [u8]; 6],
    count: usize,
    noreply: bool,
}

impl<'a> Arguments<'a> {
    #[inline]
    fn new(given: Words<'a>, least: usize, most: usize) -> Result<Self, Refused> {
        let mut arguments = Self { words: [b""; 6], count: 0, noreply: false };
        for word in given {
            if arguments.count == most {
                return Err((ERROR, false));
            }
            arguments.words[arguments.count] = word;
            arguments.count += 1;
            arguments.noreply = word == b"noreply";
        }
        if arguments.count < least { Err((ERROR, false)) } else { Ok(arguments) }
    }

    #[inline]
    fn key(&self) -> Result<&'a [u8], Refused> {
        self.read(0, |key| (key.len() <= MAX_KEY_LEN).then_some(key), BAD_FORMAT)
    }

    #[inline]
    fn read<T>(
        &self,
        position: usize,
        read: impl Fn(&'a [u8]) -> Option<T>,
        error: &'static str,
    ) -> Result<T, Refused> {
        read(self.words[position]).ok_or((error, self.noreply))
    }
}

impl<'a> TextRequest<'a> {
    /// Reads the command `name`, or gives `None` if there is none such. A write comes back with
    /// [`Data::Oversized`] for its declared length.
    #[inline]
    pub(super) fn parse(name: &'a [u8], rest: Words<'a>) -> Option<Result<Self, Refused>> {
        Some(match name {
            b"get" | b"bget" => Self::get(rest, false, false),
            b"gets" => Self::get(rest, true, false),
            b"gat" => Self::get(rest, false, true),
            b"gats" => Self::get(rest, true, true),
            b"set" => Self::store(Mode::Set, rest),
            b"add" => Self::store(Mode::Add, rest),
            b"replace" => Self::store(Mode::Replace, rest),
            b"append" => Self::store(Mode::Append, rest),
            b"prepend" => Self::store(Mode::Prepend, rest),
            b"cas" => Self::store(Mode::Cas, rest),
            b"delete" => Self::delete(rest),
            b"incr" => Self::count(Direction::Up, rest),
            b"decr" => Self::count(Direction::Down, rest),
            b"touch" => Self::touch(rest),
            b"flush_all" => Self::flush(rest),
            b"verbosity" => Self::verbosity(rest),
            b"version" => Ok(Self::Version),
            b"quit" => Ok(Self::Quit),
            b"stats" => Ok(Self::Stats { arguments: rest }),
            b"slabs" | b"lru" | b"lru_crawler" | b"cache_memlimit" | b"shutdown" | b"watch"
            | b"debugtime" => Ok(Self::Admin { name, arguments: rest }),
            _ => return None,
        })
    }

    #[inline]
    fn get(mut keys: Words<'a>, with_cas: bool, touches: bool) -> Result<Self, Refused> {
        if keys.0.iter().all(|&byte| byte == b' ') {
            return Err((ERROR, false));
        }
        let ttl = touches.then(|| keys.next().and_then(signed32).ok_or((BAD_EXPTIME, false)));
        Ok(Self::Get { touch: ttl.transpose()?, keys, with_cas })
    }

    #[inline]
    fn store(mode: Mode, rest: Words<'a>) -> Result<Self, Refused> {
        let needed = if mode == Mode::Cas { 5 } else { 4 };
        let arguments = Arguments::new(rest, needed, needed + 1)?;
        Ok(Self::Store {
            mode,
            key: arguments.key()?,
            flags: arguments.read(1, unsigned32, BAD_FORMAT)?,
            ttl: arguments.read(2, signed32, BAD_FORMAT)?,
            data: Data::Oversized(arguments.read(3, data_len, BAD_FORMAT)?),
            cas: if mode == Mode::Cas { arguments.read(4, unsigned, BAD_FORMAT)? } else { 0 },
            noreply: arguments.noreply,
        })
    }

    fn delete(rest: Words<'a>) -> Result<Self, Refused> {
        let mut arguments = Arguments::new(rest, 1, 3)?;
        arguments.noreply &= arguments.count > 1;
        // A time of 0 is all that is left of an older protocol.
        let expected = 1 + usize::from(arguments.words[1] == b"0") + usize::from(arguments.noreply);
        if arguments.count != expected {
            return Err((BAD_DELETE, arguments.noreply));
        }
        Ok(Self::Delete { key: arguments.key()?, noreply: arguments.noreply })
    }

    fn count(direction: Direction, rest: Words<'a>) -> Result<Self, Refused> {
        let arguments = Arguments::new(rest, 2, 3)?;
        let (key, delta) = (arguments.key()?, arguments.read(1, unsigned, BAD_DELTA)?);
        Ok(Self::Count { direction, key, delta, noreply: arguments.noreply })
    }

    fn touch(rest: Words<'a>) -> Result<Self, Refused> {
        let arguments = Arguments::new(rest, 2, 3)?;
        let (key, ttl) = (arguments.key()?, arguments.read(1, signed32, BAD_EXPTIME)?);
        Ok(Self::Touch { key, ttl, noreply: arguments.noreply })
    }

    fn flush(rest: Words<'a>) -> Result<Self, Refused> {
        let arguments = Arguments::new(rest, 0, 2)?;
        let has_delay = arguments.count > usize::from(arguments.noreply);
        let delay = if has_delay { arguments.read(0, signed32, BAD_EXPTIME)? } else { 0 };
        Ok(Self::Flush { delay, noreply: arguments.noreply })
    }

    fn verbosity(rest: Words<'a>) -> Result<Self, Refused> {
        let arguments = Arguments::new(rest, 1, 2)?;
        let level = arguments.read(0, unsigned32, BAD_FORMAT)?;
        Ok(Self::Verbosity { level, noreply: arguments.noreply })
    }

    /// The command's name.
    pub fn name(&self) -> &'a [u8] {
        match *self {
            Self::Get { with_cas: false, touch: None, .. } => b"get",
            Self::Get { with_cas: true, touch: None, .. } => b"gets",
            Self::Get { with_cas: false, .. } => b"gat",
            Self::Get { .. } => b"gats",
            Self::Store { mode, .. } => mode.command().as_bytes(),
            Self::Delete { .. } => b"delete",
            Self::Count { direction: Direction::Up, .. } => b"incr",
            Self::Count { .. } => b"decr",
            Self::Touch { .. } => b"touch",
            Self::Flush { .. } => b"flush_all",
            Self::Verbosity { .. } => b"verbosity",
            Self::Version => b"version",
            Self::Quit => b"quit",
            Self::Stats { .. } => b"stats",
            Self::Admin { name, .. } => name,
        }
    }

    /// Whether the client wants no answer.
    #[inline]
    pub fn noreply(&self) -> bool {
        match *self {
            Self::Store { noreply, .. }
            | Self::Delete { noreply, .. }
            | Self::Count { noreply, .. }
            | Self::Touch { noreply, .. }
            | Self::Flush { noreply, .. }
            | Self::Verbosity { noreply, .. } => noreply,
            _ => false,
        }
    }

    /// Appends the command line and any data block.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.name());
        match *self {
            Self::Get { keys, touch, .. } => {
                touch.inspect(|&ttl| put_number(out, b" ", ttl));
                keys.for_each(|key| put_word(out, key));
            }
            Self::Store { mode, key, flags, ttl, cas, data, .. } => {
                put_word(out, key);
                put_number(out, b" ", flags);
                put_number(out, b" ", ttl);
                put_number(out, b" ", data.declared_len());
                if mode == Mode::Cas {
                    put_number(out, b" ", cas);
                }
            }
            Self::Delete { key, .. } => put_word(out, key),
            Self::Count { key, delta, .. } => {
                put_word(out, key);
                put_number(out, b" ", delta);
            }
            Self::Touch { key, ttl, .. } => {
                put_word(out, key);
                put_number(out, b" ", ttl);
            }
            Self::Flush { delay: 0, .. } | Self::Version | Self::Quit => {}
            Self::Flush { delay, .. } => put_number(out, b" ", delay),
            Self::Verbosity { level, .. } => put_number(out, b" ", level),
            Self::Stats { arguments } | Self::Admin { arguments, .. } => {
                arguments.for_each(|word| put_word(out, word));
            }
        }
        put_line(out, if self.noreply() { " noreply" } else { "" });
        if let Self::Store { data, .. } = self {
            data.encode_block(out);
        }
    }
}

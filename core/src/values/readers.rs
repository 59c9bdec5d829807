//! What each client does with the flags and bytes that it gets.

use super::ValueCompression::{Gzip, SizedFastLz, SizedZlib, Zlib};
use super::ValueEncoding::{Igbinary, Java, Json, Marshal, Php, Pickle, Storable};
use super::encoding::big_endian;
use super::writers::JAVA_INT;
use super::{Datum, Stored, ValueClient, ValueCompression, ValueEncoding, ValueKind};
use crate::choice::choice;

choice! {
    /// What a reader gets, beside what was stored.
    pub enum ReadOutcome {
        /// The value. For strings, the same bytes.
        Same = "same",
        /// The text of a number or boolean.
        AsText = "as_text",
        /// An equal number of another type, such as 42.0 for 42 or 1 for true.
        OtherType = "other_type",
        /// The stored bytes, with no error.
        Undecoded = "undecoded",
        /// Nothing, as if the key were absent.
        Miss = "miss",
        /// An exception, or in PHP false and a warning.
        Error = "error",
        /// Another value, with no error.
        Wrong = "wrong",
    }
}

/// The result of one client's read.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// How it compares with what was stored.
    pub outcome: ReadOutcome,
    /// What the caller gets, unless the read fails.
    pub got: Option<Datum>,
    /// Whether bytes were lost by forcing them through UTF-8.
    pub lossy: bool,
    /// Why the read fails.
    pub reason: Option<String>,
}

/// A value, or else why there is none.
type Attempt<T = Datum> = Result<T, Failure>;

struct Failure {
    outcome: ReadOutcome,
    reason: String,
}

fn error(reason: impl Into<String>) -> Failure {
    Failure { outcome: ReadOutcome::Error, reason: reason.into() }
}

/// For clients that swallow a failure.
fn as_miss(failure: Failure) -> Failure {
    Failure { outcome: ReadOutcome::Miss, ..failure }
}

/// What `reader` makes of `stored`, which was written from `value`.
pub fn read(reader: ValueClient, stored: &Stored, value: &Datum) -> Reading {
    use ValueClient as C;
    let attempt = match reader {
        C::PhpMemcache => php_memcache(stored),
        C::PhpMemcached | C::PhpMemcachedZlib | C::PhpMemcachedJson | C::PhpMemcachedIgbinary => {
            php_memcached(stored)
        }
        C::Perl | C::PerlGzip => serialized_or_raw(stored, Gzip, Storable).map_err(as_miss),
        C::Dalli | C::DalliRaw => serialized_or_raw(stored, Zlib, Marshal),
        C::Spymemcached => spymemcached(stored),
        C::Pymemcache => Ok(raw(&stored.bytes)),
        C::PymemcachePickle => {
            python(stored.flags, &stored.bytes).unwrap_or(Ok(raw(&stored.bytes)))
        }
        C::PymemcacheCompressed => expand(stored, 8, Zlib)
            .and_then(|bytes| python(stored.flags, bytes).unwrap_or(Ok(raw(bytes)))),
        C::PythonMemcached | C::PythonMemcachedZlib => python_memcached(stored),
        C::Pylibmc | C::PylibmcZlib => pylibmc(stored),
        C::NodeMemcached => node_memcached(stored),
    };
    let got = match attempt {
        Ok(got) => got,
        Err(Failure { outcome, reason }) => {
            return Reading { outcome, got: None, lossy: false, reason: Some(reason) };
        }
    };
    let makes_text = match reader {
        C::Spymemcached => stored.flags & 0xff00 == 0,
        C::NodeMemcached => stored.flags != 4,
        _ => false,
    };
    let lossy = makes_text && matches!(&got, Datum::Bytes(bytes) if str::from_utf8(bytes).is_err());
    let outcome = match compare(&got, value, stored) {
        ReadOutcome::Same if lossy => ReadOutcome::Undecoded,
        // JavaScript has one type of number.
        ReadOutcome::OtherType
            if reader == C::NodeMemcached
                && ![&got, value].iter().any(|datum| matches!(datum, Datum::Bool(_))) =>
        {
            ReadOutcome::Same
        }
        outcome => outcome,
    };
    Reading { outcome, got: Some(got), lossy, reason: None }
}

fn compare(got: &Datum, value: &Datum, stored: &Stored) -> ReadOutcome {
    let spells_value =
        |text| value.kind().and_then(|kind| Datum::spelled(kind, text)).as_ref() == Some(value);
    let is_stored = |bytes: &[u8]| bytes == stored.bytes || bytes == stored.plain();
    match (got, value) {
        _ if got == value => ReadOutcome::Same,
        (Datum::Float(a), Datum::Float(b)) if a.is_nan() && b.is_nan() => ReadOutcome::Same,
        (Datum::Bytes(text), _) if spells_value(text) => ReadOutcome::AsText,
        (Datum::Bytes(bytes), _) if is_stored(bytes) => ReadOutcome::Undecoded,
        (Datum::Int(_), Datum::Int(_)) => ReadOutcome::Wrong,
        (Datum::Float(rounded), Datum::Int(whole)) if *rounded as i128 != *whole => {
            ReadOutcome::Wrong
        }
        _ if got.number().is_some() && got.number() == value.number() => ReadOutcome::OtherType,
        _ => ReadOutcome::Wrong,
    }
}

fn raw(bytes: &[u8]) -> Datum {
    Datum::Bytes(bytes.into())
}

/// The bytes, decompressed if the flags have `bit`.
fn expand(stored: &Stored, bit: u32, compression: ValueCompression) -> Attempt<&[u8]> {
    let bytes = stored.undo((stored.flags & bit != 0).then_some(compression));
    bytes.ok_or_else(|| {
        error(format!("it takes flag {bit} to mean {compression}, which these bytes are not"))
    })
}

fn open(bytes: &[u8], encoding: ValueEncoding) -> Attempt {
    let value = encoding.decode(bytes, ValueKind::Struct);
    value.ok_or_else(|| {
        error(format!("it takes the flags to mean {encoding}, which these bytes are not"))
    })
}

/// The first client's convention: flag 2 is compressed, and flag 1 serialized.
fn serialized_or_raw(
    stored: &Stored,
    compression: ValueCompression,
    encoding: ValueEncoding,
) -> Attempt {
    let bytes = expand(stored, 2, compression)?;
    if stored.flags & 1 != 0 { open(bytes, encoding) } else { Ok(raw(bytes)) }
}

/// The longest start of `bytes` that is a number, as C's `strtol` and `strtod` take it.
fn leading<T: std::str::FromStr + Default>(bytes: &[u8]) -> T {
    const LONGEST: usize = 400;
    let bytes = bytes.trim_ascii_start();
    let numeric =
        bytes.iter().take(LONGEST).take_while(|byte| b"+-.eE0123456789".contains(byte)).count();
    (1..=numeric)
        .rev()
        .find_map(|end| str::from_utf8(&bytes[..end]).ok()?.parse().ok())
        .unwrap_or_default()
}

fn php_int(bytes: &[u8]) -> Datum {
    Datum::Int(leading::<i128>(bytes).clamp(i64::MIN.into(), i64::MAX.into()))
}

fn php_memcache(stored: &Stored) -> Attempt {
    let value = serialized_or_raw(stored, Zlib, Php)?;
    let (Datum::Bytes(bytes), 0) = (&value, stored.flags & 1) else { return Ok(value) };
    Ok(match stored.flags & 0xf00 {
        0x100 => Datum::Bool(bytes == b"1"),
        0x300 => php_int(bytes),
        0x700 => Datum::Float(leading(bytes)),
        _ => value,
    })
}

fn php_memcached(stored: &Stored) -> Attempt {
    let bytes = match stored.flags & 0x70 {
        0x10 => {
            return Err(error(
                "it takes flag 16 to mean compressed, and finds no method in the flags",
            ));
        }
        0x30 => expand(stored, 16, SizedZlib)?,
        _ => expand(stored, 16, SizedFastLz)?,
    };
    match stored.flags & 0xf {
        0 => Ok(raw(bytes)),
        1 => Ok(php_int(bytes)),
        2 => Ok(Datum::Float(match bytes {
            b"Infinity" => f64::INFINITY,
            b"-Infinity" => f64::NEG_INFINITY,
            b"NaN" => f64::NAN,
            _ => leading(bytes),
        })),
        3 => Ok(Datum::Bool(bytes.starts_with(b"1"))),
        4 => open(bytes, Php),
        5 => open(bytes, Igbinary),
        6 => open(bytes, Json),
        7 => Err(error("it takes type 7 to mean msgpack, which only some builds have")),
        other => Err(error(format!("it knows no payload type {other}"))),
    }
}

fn spymemcached(stored: &Stored) -> Attempt {
    if i32::try_from(stored.flags).is_err() {
        return Err(error("the flags do not fit a Java int, so it cancels the operation"));
    }
    let value = serialized_or_raw(stored, Gzip, Java).map_err(as_miss)?;
    let Datum::Bytes(bytes) = &value else { return Ok(value) };
    let bits = big_endian(bytes);
    Ok(match stored.flags & 0xff00 {
        0 | 0x800 => value,
        0x100 => Datum::Bool(bytes.starts_with(b"1")),
        JAVA_INT => Datum::Int((bits as i32).into()),
        0x300 | 0x400 => Datum::Int((bits as i64).into()),
        0x500 => Datum::Int((bytes.first().copied().unwrap_or(0) as i8).into()),
        0x600 => Datum::Float(f32::from_bits(bits as u32).into()),
        0x700 => Datum::Float(f64::from_bits(bits)),
        other => return Err(as_miss(error(format!("it knows no type {other}")))),
    })
}

fn python_text(bytes: &[u8]) -> Attempt {
    let text = str::from_utf8(bytes)
        .map_err(|_| error("it takes flag 16 to mean UTF-8, which these bytes are not"))?;
    Ok(raw(text.as_bytes()))
}

fn python_int(bytes: &[u8]) -> Attempt {
    Datum::spelled(ValueKind::Int, bytes)
        .ok_or_else(|| error("it takes the flags to mean an integer, which these bytes are not"))
}

/// The tests that pymemcache's serde and python-memcached share. Unknown flags give nothing.
fn python(flags: u32, bytes: &[u8]) -> Option<Attempt> {
    match flags {
        _ if flags & 16 != 0 => Some(python_text(bytes)),
        _ if flags & 6 != 0 => Some(python_int(bytes)),
        _ if flags & 1 != 0 => Some(open(bytes, Pickle).map_err(as_miss)),
        _ => None,
    }
}

fn unknown_flags(stored: &Stored) -> Failure {
    error(format!("it knows no flags {}", stored.flags))
}

fn python_memcached(stored: &Stored) -> Attempt {
    let bytes = expand(stored, 8, Zlib)?;
    match stored.flags & !8 {
        0 => Ok(raw(bytes)),
        flags => python(flags, bytes).unwrap_or_else(|| Err(unknown_flags(stored))),
    }
}

fn pylibmc(stored: &Stored) -> Attempt {
    let bytes = expand(stored, 8, Zlib)?;
    match stored.flags & (1 | 2 | 4 | 16) {
        0 => Ok(raw(bytes)),
        1 => open(bytes, Pickle),
        2 if stored.flags >> 31 == 1 => {
            python_int(bytes).map(|whole| Datum::Bool(whole != Datum::Int(0)))
        }
        2 | 4 => python_int(bytes),
        16 => python_text(bytes),
        _ => Err(unknown_flags(stored)),
    }
}

fn node_memcached(stored: &Stored) -> Attempt {
    let bytes = &stored.bytes;
    match stored.flags {
        2 => open(bytes, Json).map_err(|failure| {
            error(failure.reason + "; it throws outside the callback, which ends the process unless that is trapped")
        }),
        8 if bytes.trim_ascii().is_empty() => Ok(Datum::Float(0.0)),
        8 => Ok(Datum::spelled(ValueKind::Float, bytes.trim_ascii()).unwrap_or(Datum::Float(f64::NAN))),
        _ => Ok(raw(bytes)),
    }
}

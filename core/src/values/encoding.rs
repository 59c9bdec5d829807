//! The ways in which clients turn a value into bytes.

use super::{Datum, ValueKind, php};
use crate::choice::choice;

choice! {
    /// How a value is laid out in bytes, once any compression is undone.
    pub enum ValueEncoding {
        /// A string's own bytes, or any other value as its language prints it.
        Text = "text",
        /// A number's bytes, high byte first and without leading zeros.
        Binary = "binary",
        /// JSON.
        Json = "json",
        /// PHP's `serialize`.
        Php = "php-serialize",
        /// PHP's igbinary, which is named and not opened.
        Igbinary = "igbinary",
        /// Python's pickle, which is named and never run.
        Pickle = "pickle",
        /// Ruby's Marshal, which is named and never run.
        Marshal = "marshal",
        /// Perl's Storable, which is named and never run.
        Storable = "storable",
        /// Java's object stream, which is named and never run.
        Java = "java",
    }
}

impl ValueEncoding {
    /// The value in `bytes`, if they are in this encoding. Text and binary need to be told the kind.
    pub(super) fn decode(self, bytes: &[u8], kind: ValueKind) -> Option<Datum> {
        let sealed = match (self, kind) {
            (Self::Text, ValueKind::String | ValueKind::Large) => {
                return Some(Datum::Bytes(bytes.into()));
            }
            (Self::Text, ValueKind::Struct) => true,
            (Self::Text, _) => return Datum::spelled(kind, bytes),
            (Self::Binary, _) if bytes.len() > 8 => false,
            (Self::Binary, ValueKind::Float) => {
                return Some(Datum::Float(f64::from_bits(big_endian(bytes))));
            }
            (Self::Binary, _) => return Some(Datum::Int((big_endian(bytes) as i64).into())),
            (Self::Json, _) => return serde_json::from_slice(bytes).ok().map(Datum::from_json),
            (Self::Php, _) => return php::unserialize(bytes).map(Datum::from_json),
            (Self::Igbinary, _) => matches!(bytes, [0, 0, 0, 1 | 2, _, ..]),
            (Self::Pickle, _) => match bytes {
                [0x80, 2..=5, _, .., b'.'] => true,
                // Protocols 0 and 1 have no header, but only some opcodes can come first.
                [b'I' | b'L' | b'F' | b'S' | b'V' | b'c', .., b'.'] => bytes.contains(&b'\n'),
                [first, .., b'.'] => b"(]})NKMJGXTU".contains(first),
                _ => false,
            },
            (Self::Marshal, _) => matches!(bytes, [4, 8, tag, ..] if tag.is_ascii_graphic()),
            (Self::Storable, _) => {
                matches!(bytes, [5, 0..=12, _, ..] | [4, 0..=12, 4 | 8, b'1' | b'4' | b'8', ..])
            }
            (Self::Java, _) => bytes.starts_with(b"\xac\xed\x00\x05"),
        };
        sealed.then_some(Datum::Sealed(self))
    }

    /// The serialization that `bytes` seem to be in, and their value.
    pub fn recognise(bytes: &[u8]) -> Option<(Self, Datum)> {
        let serializers =
            Self::ALL.iter().filter(|encoding| !matches!(encoding, Self::Text | Self::Binary));
        serializers
            .copied()
            .find_map(|encoding| Some((encoding, encoding.decode(bytes, ValueKind::Struct)?)))
    }

    /// A small value of `kind` in this encoding. A sealed stream is the same whatever its kind.
    pub(super) fn sample(self, kind: ValueKind) -> &'static [u8] {
        match (self, kind) {
            (Self::Text | Self::Json, ValueKind::Int) => b"42",
            (Self::Text | Self::Json, ValueKind::Float) => b"3.5",
            (Self::Text, ValueKind::Bool) => b"1",
            (Self::Json, ValueKind::Bool) => b"true",
            (Self::Text, ValueKind::String) => "héllo".as_bytes(),
            (Self::Text, ValueKind::Large) => b"a long string",
            (Self::Text | Self::Json, _) => br#"{"a":1}"#,
            (Self::Binary, ValueKind::Float) => b"\x40\x0c\0\0\0\0\0\0",
            (Self::Binary, _) => b"\x2a",
            (Self::Php, _) => br#"a:1:{s:1:"a";i:1;}"#,
            (Self::Igbinary, _) => b"\0\0\0\x02\x14\0",
            (Self::Pickle, _) => b"\x80\x05}.",
            (Self::Marshal, _) => b"\x04\x08{\0",
            (Self::Storable, _) => b"\x05\x0b\x03\0\0\0\0",
            (Self::Java, _) => b"\xac\xed\0\x05p",
        }
    }
}

/// The last eight bytes as a number, as Java's shifts leave it.
pub(super) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

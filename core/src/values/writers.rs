//! The flags and encoding that each client gives each kind of value.

use super::ValueCompression::{Gzip, SizedFastLz, SizedZlib, Zlib};
use super::ValueEncoding::{Binary, Igbinary, Java, Json, Marshal, Php, Pickle, Storable, Text};
use super::ValueKind::{Bool, Float, Int, Large, String, Struct};
use super::{Datum, Stored, ValueClient, ValueCompression, ValueEncoding, ValueKind};

/// The flags and encoding for a kind of value. A writer's first form for a kind is its usual one.
type Form = (ValueKind, u32, ValueEncoding);

/// Java's `Integer`, which is read back as 32 bits.
pub(super) const JAVA_INT: u32 = 0x200;

/// An integer, with a mark that it was a `bool`.
const PYLIBMC_BOOL: u32 = 0x8000_0002;

/// A writer's forms, and the flags that it adds when it compresses.
fn rules(writer: ValueClient) -> (Vec<Form>, Option<(u32, ValueCompression)>) {
    use ValueClient as C;
    let text = |flags: [u32; 4]| {
        [String, Int, Float, Bool].into_iter().zip(flags).map(|(kind, flags)| (kind, flags, Text))
    };
    let scalars_and = |flags, structure: (u32, ValueEncoding)| {
        text(flags).chain([(Struct, structure.0, structure.1)]).collect::<Vec<_>>()
    };
    // Python's `str` has flags 16, and its `bytes` none.
    let python = |int: u32, bool: Form| {
        vec![
            (String, 16, Text),
            (String, 0, Text),
            (Int, int, Text),
            (Struct, 1, Pickle),
            (Float, 1, Pickle),
            bool,
        ]
    };
    let forms = match writer {
        C::PhpMemcache => scalars_and([0, 0x300, 0x700, 0x100], (1, Php)),
        C::PhpMemcached | C::PhpMemcachedZlib => scalars_and([0, 1, 2, 3], (4, Php)),
        C::PhpMemcachedIgbinary => scalars_and([0, 1, 2, 3], (5, Igbinary)),
        C::PhpMemcachedJson => scalars_and([0, 1, 2, 3], (6, Json)),
        C::Perl | C::PerlGzip => scalars_and([0; 4], (1, Storable)),
        C::Dalli => [Struct, String, Int, Float, Bool].map(|kind| (kind, 1, Marshal)).into(),
        C::DalliRaw | C::Pymemcache => scalars_and([0; 4], (0, Text)),
        C::Spymemcached => vec![
            (String, 0, Text),
            (String, 0x800, Text),
            (Int, JAVA_INT, Binary),
            (Int, 0x300, Binary),
            (Float, 0x700, Binary),
            (Bool, 0x100, Text),
            (Struct, 1, Java),
        ],
        C::PymemcachePickle
        | C::PymemcacheCompressed
        | C::PythonMemcached
        | C::PythonMemcachedZlib => python(2, (Bool, 1, Pickle)),
        C::Pylibmc | C::PylibmcZlib => python(4, (Bool, PYLIBMC_BOOL, Text)),
        C::NodeMemcached => {
            vec![
                (String, 0, Text),
                (String, 4, Text),
                (Int, 8, Text),
                (Float, 8, Text),
                (Bool, 2, Json),
                (Struct, 2, Json),
            ]
        }
    };
    let compression = match writer {
        C::PhpMemcache | C::Dalli | C::DalliRaw => Some((2, Zlib)),
        C::PhpMemcached | C::PhpMemcachedJson | C::PhpMemcachedIgbinary => {
            Some((0x50, SizedFastLz))
        }
        C::PhpMemcachedZlib => Some((0x30, SizedZlib)),
        C::PerlGzip | C::Spymemcached => Some((2, Gzip)),
        C::PymemcacheCompressed | C::PythonMemcachedZlib | C::PylibmcZlib => Some((8, Zlib)),
        C::Perl
        | C::Pymemcache
        | C::PymemcachePickle
        | C::PythonMemcached
        | C::Pylibmc
        | C::NodeMemcached => None,
    };
    (forms, compression)
}

/// One account of how an item came to be.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    /// What the application stored.
    pub kind: ValueKind,
    /// How the client laid it out.
    pub encoding: ValueEncoding,
    /// How it then compressed it.
    pub compression: Option<ValueCompression>,
    /// The value.
    pub value: Datum,
}

/// The likeliest way in which `writer` could have made `stored`, from a value of `kind` if given.
pub fn explain(writer: ValueClient, stored: &Stored, kind: Option<ValueKind>) -> Option<Written> {
    let (forms, compression) = rules(writer);
    let layers = [(0, None)].into_iter().chain(compression.map(|(flags, how)| (flags, Some(how))));
    let wanted = kind.map(|kind| if kind == Large { String } else { kind });
    let mut accounts = layers.flat_map(|layer| forms.iter().map(move |form| (layer, form)));
    accounts.find_map(|((added, compression), &(own_kind, flags, encoding))| {
        // PHP's extensions leave the upper half of the flags to the application.
        let mask = if writer.name().starts_with("php") { 0xffff } else { u32::MAX };
        if stored.flags & mask != flags | added || wanted.is_some_and(|wanted| wanted != own_kind) {
            return None;
        }
        let bytes = stored.undo(compression)?;
        let value = match encoding.decode(bytes, own_kind)? {
            Datum::Int(whole) if flags == JAVA_INT => Datum::Int((whole as i32).into()),
            value => value,
        };
        let is_text = || str::from_utf8(bytes).is_ok();
        let fits = match (encoding, &value) {
            (Text, Datum::Bytes(_)) => flags != 16 || is_text(),
            (Text, Datum::Bool(_)) if flags == PYLIBMC_BOOL => matches!(bytes, b"0" | b"1"),
            (Binary, Datum::Float(number)) => !number.is_subnormal(),
            _ => value.kind().is_none_or(|found| found == own_kind),
        };
        let inferred = if own_kind == String && compression.is_some() { Large } else { own_kind };
        fits.then_some(Written { kind: kind.unwrap_or(inferred), encoding, compression, value })
    })
}

/// What `writer` stores for a typical value of `kind`, unless it refuses that.
pub(super) fn sample(writer: ValueClient, kind: ValueKind) -> Option<Stored> {
    if (writer, kind) == (ValueClient::Pymemcache, String) {
        // It takes `str` only if that is ASCII.
        return None;
    }
    let (forms, compression) = rules(writer);
    let own_kind = if kind == Large { String } else { kind };
    let &(_, flags, encoding) = forms.iter().find(|form| form.0 == own_kind)?;
    let plain = encoding.sample(kind).to_vec();
    let Some((added, how)) = compression.filter(|_| kind == Large) else {
        return Some(Stored { flags, bytes: plain, expanded: None });
    };
    // A reader that does not decompress gets no further than the stream's first bytes.
    let start: &[u8] = match how {
        Zlib => b"\x78\x9c",
        Gzip => b"\x1f\x8b",
        SizedZlib | SizedFastLz => b"\x80\x80\0\0",
    };
    Some(Stored { flags: flags | added, bytes: start.into(), expanded: Some((how, plain)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pylibmc_writes_a_bool_only_as_a_digit() {
        for (text, value) in [("1", Some(true)), ("0", Some(false)), ("", None), ("True", None)] {
            let stored = Stored::new(PYLIBMC_BOOL, text.into()).unwrap();
            let written = explain(ValueClient::Pylibmc, &stored, None);
            assert_eq!(written.map(|written| written.value), value.map(Datum::Bool), "{text:?}");
        }
    }
}

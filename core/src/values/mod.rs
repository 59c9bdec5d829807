//! What clients store for a value, and what other clients make of it.
//!
//! memcached gives the flags beside a value no meaning, so each client has its own. A writer is a
//! table from flags to an encoding, and a reader is the tests that it makes on flags and bytes.

mod compression;
mod datum;
mod encoding;
mod php;
mod readers;
mod writers;

pub use compression::{Stored, ValueCompression};
pub use datum::Datum;
pub use encoding::ValueEncoding;
pub use readers::{ReadOutcome, Reading, read};
pub use writers::{Written, explain};

use crate::choice::choice;
use crate::{Error, Result};

/// The largest value, before and after decompression.
pub const MAX_VALUE_BYTES: usize = 16 << 20;
/// The deepest nesting of a value, which is serde_json's own limit.
pub const MAX_VALUE_NESTING: usize = 127;

/// Refuses JSON or PHP-serialized data that nests too deeply, which would else pass for damaged.
pub fn check_nesting(bytes: &[u8]) -> Result<()> {
    let as_json = serde_json::from_slice::<serde_json::Value>(bytes);
    if as_json.is_err_and(|error| error.to_string().starts_with("recursion limit"))
        || php::is_too_deep(bytes)
    {
        return Err(Error::limit(format!("the value nests deeper than {MAX_VALUE_NESTING}")));
    }
    Ok(())
}

/// What `reader` gets of a typical value of `kind` from `writer`, unless that refuses to store it.
pub fn exchange(writer: ValueClient, reader: ValueClient, kind: ValueKind) -> Option<ReadOutcome> {
    let stored = writers::sample(writer, kind)?;
    Some(read(reader, &stored, &explain(writer, &stored, Some(kind))?.value).outcome)
}

choice! {
    /// A client library with its serializer and compression settings. No `+` means the defaults.
    pub enum ValueClient {
        /// PHP's memcache extension.
        PhpMemcache = "php-memcache",
        /// PHP's memcached extension.
        PhpMemcached = "php-memcached",
        /// With zlib in place of FastLZ.
        PhpMemcachedZlib = "php-memcached+zlib",
        /// With the JSON serializer.
        PhpMemcachedJson = "php-memcached+json",
        /// With the igbinary serializer.
        PhpMemcachedIgbinary = "php-memcached+igbinary",
        /// Perl's Cache::Memcached.
        Perl = "perl-cache-memcached",
        /// With a `compress_threshold`.
        PerlGzip = "perl-cache-memcached+gzip",
        /// Ruby's Dalli.
        Dalli = "dalli",
        /// With `raw: true` on the write.
        DalliRaw = "dalli+raw",
        /// Java's spymemcached.
        Spymemcached = "spymemcached",
        /// pymemcache with no serde.
        Pymemcache = "pymemcache",
        /// With `pickle_serde`, as Django sets it up.
        PymemcachePickle = "pymemcache+pickle",
        /// With `compressed_serde`.
        PymemcacheCompressed = "pymemcache+compressed",
        /// python-memcached.
        PythonMemcached = "python-memcached",
        /// With a `min_compress_len`.
        PythonMemcachedZlib = "python-memcached+zlib",
        /// pylibmc.
        Pylibmc = "pylibmc",
        /// With a `min_compress_len`.
        PylibmcZlib = "pylibmc+zlib",
        /// npm's memcached.
        NodeMemcached = "node-memcached",
    }
}

impl ValueClient {
    /// The set-ups that read in different ways. The other settings change only what is written.
    pub fn distinct_readers() -> impl Iterator<Item = Self> {
        let reads_apart =
            |client: &Self| !client.name().contains('+') || client.name().starts_with("pymemcache");
        Self::ALL.iter().copied().filter(reads_apart)
    }
}

choice! {
    /// What an application stored.
    pub enum ValueKind {
        /// Text or bytes, too short to be compressed.
        String = "string",
        /// A whole number.
        Int = "int",
        /// A floating-point number.
        Float = "float",
        /// True or false.
        Bool = "bool",
        /// A list, table or object.
        Struct = "struct",
        /// A string long enough to be compressed.
        Large = "large",
    }
}

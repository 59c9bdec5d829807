//! The ways in which clients compress a value.

use std::io::Read;

use flate2::read::{GzDecoder, ZlibDecoder};

use super::MAX_VALUE_BYTES;
use crate::choice::choice;
use crate::{Error, Result};

choice! {
    /// How a stored value is compressed.
    pub enum ValueCompression {
        /// A zlib stream.
        Zlib = "zlib",
        /// A gzip stream.
        Gzip = "gzip",
        /// php-memcached's four bytes of length, then a zlib stream.
        SizedZlib = "length+zlib",
        /// php-memcached's four bytes of length, then FastLZ.
        SizedFastLz = "length+fastlz",
    }
}

/// An item as the server holds it.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The client's flags.
    pub flags: u32,
    /// The value's bytes.
    pub bytes: Vec<u8>,
    /// What they decompress to, if they are a whole compressed stream.
    pub expanded: Option<(ValueCompression, Vec<u8>)>,
}

impl Stored {
    /// Tries each decompressor once, so that readers need not.
    pub fn new(flags: u32, bytes: Vec<u8>) -> Result<Self> {
        use ValueCompression::{Gzip, SizedFastLz, SizedZlib, Zlib};
        check_size(bytes.len())?;
        let mut expanded = match bytes[..] {
            [0x1f, 0x8b, ..] => inflate(GzDecoder::new(&bytes[..]))?.map(|plain| (Gzip, plain)),
            _ => inflate(ZlibDecoder::new(&bytes[..]))?.map(|plain| (Zlib, plain)),
        };
        if let (None, Some((length, rest))) = (&expanded, bytes.split_first_chunk()) {
            let length = u32::from_le_bytes(*length) as usize;
            // FastLZ has no header or checksum, so only the flags can tell it.
            let sized = match flags & 0x50 {
                0x50 => fastlz(rest, length)?.map(|plain| (SizedFastLz, plain)),
                _ => inflate(ZlibDecoder::new(rest))?.map(|plain| (SizedZlib, plain)),
            };
            expanded = sized.filter(|(_, plain)| plain.len() == length);
        }
        Ok(Self { flags, bytes, expanded })
    }

    /// The bytes, decompressed if they can be.
    pub fn plain(&self) -> &[u8] {
        self.expanded.as_ref().map_or(&self.bytes, |(_, plain)| plain)
    }

    /// The bytes after `compression` is undone, unless they were not compressed that way.
    pub(super) fn undo(&self, compression: Option<ValueCompression>) -> Option<&[u8]> {
        match (compression, &self.expanded) {
            (None, _) => Some(&self.bytes),
            (Some(wanted), Some((found, plain))) if wanted == *found => Some(plain),
            _ => None,
        }
    }
}

fn check_size(length: usize) -> Result<()> {
    if length > MAX_VALUE_BYTES {
        let reason =
            format!("the value is, or decompresses to, more than {} MiB", MAX_VALUE_BYTES >> 20);
        return Err(Error::limit(reason));
    }
    Ok(())
}

fn inflate(decoder: impl Read) -> Result<Option<Vec<u8>>> {
    let mut plain = Vec::new();
    let whole = decoder.take(MAX_VALUE_BYTES as u64 + 1).read_to_end(&mut plain).is_ok();
    check_size(plain.len())?;
    // A decoder that is given nothing reports an empty stream, and no client compresses one.
    Ok((whole && !plain.is_empty()).then_some(plain))
}

fn fastlz(input: &[u8], length: usize) -> Result<Option<Vec<u8>>> {
    let plain = expand_fastlz(input, length.min(MAX_VALUE_BYTES));
    check_size(plain.as_ref().map_or(0, Vec::len))?;
    Ok(plain)
}

/// Levels 1 and 2, which the first byte tells apart. It stops just past `most` bytes.
fn expand_fastlz(input: &[u8], most: usize) -> Option<Vec<u8>> {
    const FAR: usize = 8191;
    let level_two = *input.first()? >> 5 == 1;
    let mut bytes = input.iter().map(|&byte| usize::from(byte));
    let (mut out, mut control) = (Vec::new(), bytes.next().map(|first| first & 31));
    while let Some(code) = control.filter(|_| out.len() <= most) {
        if code < 32 {
            for _ in 0..=code {
                out.push(bytes.next()? as u8);
            }
        } else {
            let mut length = (code >> 5) + 2;
            let mut longer = code >> 5 == 7;
            while longer && length <= most {
                let more = bytes.next()?;
                length += more;
                longer = level_two && more == 255;
            }
            let mut distance = ((code & 31) << 8) + bytes.next()?;
            if level_two && distance == FAR {
                distance += (bytes.next()? << 8) + bytes.next()?;
            }
            let start = out.len().checked_sub(distance + 1)?;
            // A match may overlap its own output.
            (start..start + length).for_each(|at| out.push(out[at]));
        }
        control = bytes.next();
    }
    Some(out)
}

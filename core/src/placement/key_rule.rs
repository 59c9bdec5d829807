//! What a client does to a key before it hashes it.

use std::io::Write;

use memchr::{memchr, memmem};

use crate::hash::md5;
use crate::keys::{KeyBuffer, Keys};
use crate::store::rules::MAX_KEY_LEN;

/// Turns the application's key into the bytes that are hashed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct KeyRule {
    /// Everything hashed ahead of the key.
    pub(super) prefix: Vec<u8>,
    /// What is sent ahead of that, but not hashed.
    pub(super) unhashed_prefix: Vec<u8>,
    pub(super) edit: Edit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Edit {
    #[default]
    None,
    /// Cuts to 250 bytes and turns spaces and control bytes into `_`.
    Underscores,
    /// The same, and then hashes `<key>-0`, as a failover's first try does.
    SessionId,
    /// Replaces all but this many characters of a long key by its MD5.
    Shorten(usize),
    /// Hashes only this many bytes.
    HashFirst(usize),
    /// Hashes a key past 250 bytes as 0.
    ZeroIfLong,
    /// Hashes what lies between two tag bytes, if there are any, and an empty key as 0.
    Tag(Option<[u8; 2]>),
    /// Drops mcrouter's `/region/cluster/` and everything from `|#|` on.
    Routing,
    /// Refuses whitespace, except in a key so long that its MD5 is sent instead.
    NodeMemcached,
    /// Refuses illegal keys, and hashes one byte per character of `str(key)`.
    Pymemcache { bytes: bool },
}

/// What becomes of a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Hashed,
    HashedAsZero,
    Refused,
}

/// Room for [`KeyRule::apply_to_each`] to work in.
#[derive(Default)]
pub(super) struct Rewritten {
    keys: KeyBuffer,
    unhashed: Vec<usize>,
}

impl KeyRule {
    pub(super) fn edit(edit: Edit) -> Self {
        Self { edit, ..Self::default() }
    }

    pub(super) fn with_prefix(mut self, prefix: &str, hashed: bool) -> Self {
        *(if hashed { &mut self.prefix } else { &mut self.unhashed_prefix }) = prefix.into();
        self
    }

    /// The bytes that are hashed for each key, and the positions of those with another [`Fate`].
    pub(super) fn apply_to_each<'a>(
        &self,
        keys: Keys<'a>,
        room: &'a mut Rewritten,
    ) -> (Keys<'a>, &'a [usize]) {
        let changes_nothing = self.prefix.is_empty() && self.edit == Edit::None;
        if changes_nothing || keys.iter().all(|key| self.leaves(key)) {
            return (keys, &[]);
        }
        room.keys.clear();
        room.unhashed.clear();
        for (index, key) in keys.iter().enumerate() {
            room.keys.push_with(|out| {
                if self.apply(key, out) != Fate::Hashed {
                    room.unhashed.push(index);
                }
            });
        }
        (room.keys.keys(), &room.unhashed)
    }

    /// Whether `key` is hashed as it is. Most keys are, and this is quicker than copying them.
    #[inline]
    pub(super) fn leaves(&self, key: &[u8]) -> bool {
        let legal = || {
            let lowest = key.iter().fold(u8::MAX, |lowest, &byte| lowest.min(byte));
            lowest > b' ' && key.len() + self.unhashed_prefix.len() <= MAX_KEY_LEN
        };
        self.prefix.is_empty()
            && match self.edit {
                Edit::None => true,
                Edit::Underscores => legal(),
                Edit::Shorten(_) | Edit::HashFirst(_) | Edit::ZeroIfLong => {
                    key.len() <= MAX_KEY_LEN
                }
                Edit::Tag(tag) => {
                    !key.is_empty() && tag.is_none_or(|[open, _]| memchr(open, key).is_none())
                }
                Edit::Routing => !key.starts_with(b"/") && memchr(b'|', key).is_none(),
                Edit::NodeMemcached => {
                    // Every space outside ASCII starts with one of these bytes.
                    let may_be_space = |byte: u8| matches!(byte, 0xC2 | 0xE1..=0xE3 | 0xEF);
                    legal() && !key.iter().fold(false, |found, &byte| found | may_be_space(byte))
                }
                Edit::Pymemcache { bytes: false } => key.is_ascii() && legal(),
                Edit::SessionId | Edit::Pymemcache { bytes: true } => false,
            }
    }

    /// Appends to `out` the bytes that are hashed for `key`.
    #[inline]
    pub(super) fn apply(&self, key: &[u8], out: &mut Vec<u8>) -> Fate {
        let start = out.len();
        out.extend_from_slice(&self.prefix);
        out.extend_from_slice(key);
        let whole = &out[start..];
        let mut kept = 0..whole.len();
        match self.edit {
            Edit::None => {}
            Edit::Underscores | Edit::SessionId => {
                kept.end = kept.end.min(MAX_KEY_LEN);
                out[start..]
                    .iter_mut()
                    .for_each(|byte| *byte = if *byte > b' ' { *byte } else { b'_' });
            }
            Edit::Shorten(characters) if whole.len() > MAX_KEY_LEN => {
                let mut starts = (0..whole.len()).filter(|&at| whole[at] & 0xC0 != 0x80);
                if let (Some(cut), Some(_)) =
                    (starts.clone().nth(characters), starts.nth(MAX_KEY_LEN))
                {
                    let digest = md5::digest(whole);
                    out.truncate(start + cut);
                    write!(out, ":md5:{digest:032x}").expect("a vector takes any bytes");
                    return Fate::Hashed;
                }
            }
            Edit::HashFirst(bytes) => kept.end = kept.end.min(bytes),
            Edit::ZeroIfLong if whole.len() > MAX_KEY_LEN => return Fate::HashedAsZero,
            Edit::Tag(_) if whole.is_empty() => return Fate::HashedAsZero,
            Edit::Tag(Some(tag)) => kept = tagged(whole, tag).unwrap_or(kept),
            Edit::Routing => kept = routed(whole),
            Edit::NodeMemcached => {
                let text = String::from_utf8_lossy(whole);
                let is_space = |c: char| (c.is_whitespace() && c != '\u{85}') || c == '\u{feff}';
                if text.contains(is_space) && !is_long_in_utf16(whole) {
                    return Fate::Refused;
                }
            }
            Edit::Pymemcache { bytes } => {
                let illegal = |byte: &u8| matches!(byte, 0 | b'\t'..=b'\r' | b' ');
                let sent = || self.unhashed_prefix.iter().chain(whole);
                if sent().count() > MAX_KEY_LEN || sent().any(illegal) {
                    return Fate::Refused;
                }
                let whole = out.split_off(start);
                if bytes {
                    write_python_bytes(&whole, out);
                } else {
                    out.extend(String::from_utf8_lossy(&whole).chars().map(|c| c as u8));
                }
                return Fate::Hashed;
            }
            Edit::Shorten(_) | Edit::ZeroIfLong | Edit::Tag(None) => {}
        }
        out.truncate(start + kept.end);
        out.drain(start..start + kept.start);
        out.extend_from_slice(self.suffix());
        Fate::Hashed
    }

    /// What is hashed after the key, but not sent.
    pub(super) fn suffix(&self) -> &'static [u8] {
        if self.edit == Edit::SessionId { b"-0" } else { b"" }
    }

    /// The key that goes on the wire, unless the client refuses it.
    pub(super) fn sent(&self, key: &[u8]) -> Option<Vec<u8>> {
        let mut hashed = Vec::new();
        let whole = [&self.unhashed_prefix, &self.prefix, key].concat();
        match (self.apply(key, &mut hashed), self.edit) {
            (Fate::Refused, _) => None,
            (_, Edit::Underscores | Edit::SessionId | Edit::Shorten(_)) => {
                Some(hashed[..hashed.len() - self.suffix().len()].into())
            }
            (_, Edit::NodeMemcached) if is_long_in_utf16(&whole) => {
                Some(format!("{:032x}", md5::digest(&whole)).into())
            }
            _ => Some(whole),
        }
    }
}

fn is_long_in_utf16(key: &[u8]) -> bool {
    String::from_utf8_lossy(key).encode_utf16().count() > MAX_KEY_LEN
}

fn tagged(key: &[u8], [open, close]: [u8; 2]) -> Option<std::ops::Range<usize>> {
    let start = memchr(open, key)? + 1;
    let length = memchr(close, &key[start..]).filter(|&length| length > 0)?;
    Some(start..start + length)
}

fn routed(key: &[u8]) -> std::ops::Range<usize> {
    let third_slash = || memchr::memchr_iter(b'/', key).nth(2);
    let start = key.starts_with(b"/").then(third_slash).flatten().map_or(0, |slash| slash + 1);
    start..memmem::find(&key[start..], b"|#|").map_or(key.len(), |stop| start + stop)
}

/// Python's `repr` of a `bytes` that holds no whitespace.
fn write_python_bytes(key: &[u8], out: &mut Vec<u8>) {
    let quote = if key.contains(&b'\'') && !key.contains(&b'"') { b'"' } else { b'\'' };
    out.extend([b'b', quote]);
    for &byte in key {
        match byte {
            b'\'' | b'"' if byte != quote => out.push(byte),
            _ => out.extend(byte.escape_ascii()),
        }
    }
    out.push(quote);
}

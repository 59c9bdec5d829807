//! Many keys in one allocation, so that a batch costs nothing per key.

use crate::{Error, Result};

/// Where one key lies in a shared buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The offset of its first byte.
    pub start: u32,
    /// Its length in bytes.
    pub len: u32,
}

impl Span {
    /// The spans of `count` keys joined by line feeds, unless a key holds one itself.
    pub fn of_joined(data: &[u8], count: usize) -> Option<Vec<Self>> {
        let mut spans = Vec::with_capacity(count);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', data).chain([data.len()]) {
            spans.push(Self { start: start as u32, len: (end - start) as u32 });
            start = end + 1;
        }
        (spans.len() == count).then_some(spans)
    }

    /// The spans between consecutive `offsets` into `data`, as Arrow lays out strings.
    pub fn of_offsets(data: &[u8], offsets: &[u32]) -> Result<Vec<Self>> {
        if !offsets.is_sorted() || offsets.last().is_some_and(|&end| end as usize > data.len()) {
            let reason = "the offsets must rise, and end within the data";
            return Err(Error::value(reason).in_field("keys.offsets"));
        }
        Ok(offsets.windows(2).map(|pair| Self { start: pair[0], len: pair[1] - pair[0] }).collect())
    }
}

/// Borrowed keys: spans of one buffer, which need not touch. A parser can point into its own input.
#[derive(Clone, Copy, Debug)]
pub struct Keys<'a> {
    /// The bytes that the spans point into.
    pub data: &'a [u8],
    /// One span per key, each within `data`.
    pub spans: &'a [Span],
}

impl<'a> Keys<'a> {
    /// How many keys there are.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The key at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> &'a [u8] {
        let Span { start, len } = self.spans[index];
        &self.data[start as usize..][..len as usize]
    }

    /// The keys in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// The keys in groups of at most `size`.
    pub fn chunks(self, size: usize) -> impl Iterator<Item = Keys<'a>> {
        self.spans.chunks(size).map(move |spans| Keys { data: self.data, spans })
    }
}

/// Owned keys, packed end to end. It holds at most [`KeyBuffer::MAX_BYTES`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyBuffer {
    data: Vec<u8>,
    spans: Vec<Span>,
}

impl KeyBuffer {
    /// The most key bytes in one buffer.
    pub const MAX_BYTES: usize = u32::MAX as usize;

    /// A copy of the keys between consecutive `offsets` into `data`.
    pub fn from_offsets(data: &[u8], offsets: &[u32]) -> Result<Self> {
        Ok(Self { spans: Span::of_offsets(data, offsets)?, data: data.to_vec() })
    }

    /// Appends a key.
    #[inline]
    pub fn push(&mut self, key: &[u8]) {
        self.push_with(|data| data.extend_from_slice(key));
    }

    /// Appends a key from a user's list, which may be too large to hold.
    pub fn try_push(&mut self, key: &[u8]) -> Result<()> {
        if key.len() > Self::MAX_BYTES - self.data.len() {
            return Err(Error::limit("the keys add up to more than 4 GiB; pass them as a file"));
        }
        self.push(key);
        Ok(())
    }

    /// Appends the key that `write` adds to the end of the buffer.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.data.len();
        write(&mut self.data);
        self.spans.push(Span { start: start as u32, len: (self.data.len() - start) as u32 });
    }

    /// Removes every key and keeps the memory.
    pub fn clear(&mut self) {
        self.data.clear();
        self.spans.clear();
    }

    /// How many keys there are.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The keys, borrowed.
    #[inline]
    pub fn keys(&self) -> Keys<'_> {
        Keys { data: &self.data, spans: &self.spans }
    }

    /// The keys as lines of text. A key that holds a line break cannot be one.
    pub fn to_lines(&self) -> Result<Vec<u8>> {
        let mut lines = Vec::with_capacity(self.data.len() + self.len());
        for (index, key) in self.keys().iter().enumerate() {
            if memchr::memchr2(b'\n', b'\r', key).is_some() {
                return Err(Error::value(format!("key {index} holds a line break")));
            }
            lines.extend_from_slice(key);
            lines.push(b'\n');
        }
        Ok(lines)
    }
}

impl<K: AsRef<[u8]>> FromIterator<K> for KeyBuffer {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut buffer = Self::default();
        keys.into_iter().for_each(|key| buffer.push(key.as_ref()));
        buffer
    }
}

/// A key as report text: itself where it is UTF-8, with `\xNN` for the bytes that are not.
pub fn key_text(key: &[u8]) -> String {
    let pieces =
        key.utf8_chunks().map(|part| format!("{}{}", part.valid(), part.invalid().escape_ascii()));
    pieces.collect()
}

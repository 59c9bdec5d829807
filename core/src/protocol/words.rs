//! The words and numbers of a line, read as leniently as the server reads them.

use std::fmt;

/// The parts of a line between spaces. Tabs and other bytes separate nothing.
#[derive(Clone, Copy, Default, Eq)]
pub struct Words<'a>(pub &'a [u8]);

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = &self.0[self.0.iter().position(|&byte| byte != b' ')?..];
        let word;
        (word, self.0) = rest.split_at(first_space(rest));
        Some(word)
    }
}

/// Looks at eight bytes at a time, which beats a call to `memchr` on words this short.
#[inline]
fn first_space(bytes: &[u8]) -> usize {
    let (blocks, rest) = bytes.as_chunks::<8>();
    for (index, block) in blocks.iter().enumerate() {
        let differing = u64::from_le_bytes(*block) ^ 0x2020_2020_2020_2020;
        let zeros = differing.wrapping_sub(0x0101_0101_0101_0101) & !differing;
        let found = zeros & 0x8080_8080_8080_8080;
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    blocks.len() * 8 + rest.iter().position(|&byte| byte == b' ').unwrap_or(rest.len())
}

impl PartialEq for Words<'_> {
    fn eq(&self, other: &Self) -> bool {
        Iterator::eq(*self, *other)
    }
}

impl fmt::Debug for Words<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Words(\"{}\")", self.0.escape_ascii())
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The sign and size of a number as C reads one, provided that white space or nothing follows.
#[inline]
fn signed_digits(text: &[u8]) -> Option<(bool, u64)> {
    let (negative, digits) = match &text[text.iter().position(|&byte| !is_space(byte))?..] {
        [b'-', digits @ ..] => (true, digits),
        [b'+', digits @ ..] | digits => (false, digits),
    };
    let (mut number, mut length) = (0u64, 0);
    while let Some(digit @ b'0'..=b'9') = digits.get(length) {
        number = number.checked_mul(10)?.checked_add((digit - b'0').into())?;
        length += 1;
    }
    let ends = digits.get(length).is_none_or(|&byte| byte == 0 || is_space(byte));
    (length > 0 && ends).then_some((negative, number))
}

/// An unsigned number. The server refuses a minus sign only when the top bit ends up set.
#[inline]
pub(crate) fn unsigned(text: &[u8]) -> Option<u64> {
    let (negative, size) = signed_digits(text)?;
    let number = if negative { size.wrapping_neg() } else { size };
    let has_minus = || text.iter().take_while(|&&byte| byte != 0).any(|&byte| byte == b'-');
    (number as i64 >= 0 || !has_minus()).then_some(number)
}

/// An unsigned number, cut to 32 bits.
#[inline]
pub(crate) fn unsigned32(text: &[u8]) -> Option<u32> {
    unsigned(text).map(|number| number as u32)
}

/// A number that fits in 64 signed bits, cut to 32.
#[inline]
pub(crate) fn signed32(text: &[u8]) -> Option<i32> {
    let (negative, size) = signed_digits(text)?;
    let number = if negative { 0i64.checked_sub_unsigned(size) } else { size.try_into().ok() };
    number.map(|number| number as i32)
}

/// The declared length of a data block.
#[inline]
pub(super) fn data_len(text: &[u8]) -> Option<u32> {
    signed32(text).filter(|len| (0..=i32::MAX - 2).contains(len)).map(|len| len as u32)
}

/// Appends `prefix` and a number.
#[inline]
pub(crate) fn put_number(out: &mut Vec<u8>, prefix: &[u8], number: impl itoa::Integer) {
    out.extend_from_slice(prefix);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends a space and a word.
#[inline]
pub(crate) fn put_word(out: &mut Vec<u8>, word: &[u8]) {
    out.push(b' ');
    out.extend_from_slice(word);
}

/// Appends bytes and a line end.
#[inline]
pub(crate) fn put_line(out: &mut Vec<u8>, line: impl AsRef<[u8]>) {
    out.extend_from_slice(line.as_ref());
    out.extend_from_slice(b"\r\n");
}

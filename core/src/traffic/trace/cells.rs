//! The values in a CSV trace: plain digits quickly, and other spellings carefully.

use crate::choice::choice;
use crate::keys::key_text;
use crate::traffic::{Op, ttl_seconds, value_bytes};
use crate::units::Duration;
use crate::{Error, Result};

choice! {
    /// What a trace's numeric times count.
    pub enum TimeUnit {
        /// Seconds.
        Seconds = "s",
        /// Milliseconds.
        Milliseconds = "ms",
        /// Microseconds.
        Microseconds = "us",
        /// Nanoseconds.
        Nanoseconds = "ns",
    }
}

impl TimeUnit {
    /// The unit in which `cell` is a Unix time after 1973, if it is too large to be in seconds.
    pub(super) fn of_unix_time(cell: &[u8]) -> Option<Self> {
        match cell.trim_ascii().iter().take_while(|byte| byte.is_ascii_digit()).count() {
            12..=14 => Some(Self::Milliseconds),
            15..=17 => Some(Self::Microseconds),
            18..=19 => Some(Self::Nanoseconds),
            _ => None,
        }
    }

    #[inline]
    fn micros(self, count: u64) -> u64 {
        match self {
            Self::Seconds => count.saturating_mul(1_000_000),
            Self::Milliseconds => count.saturating_mul(1000),
            Self::Microseconds => count,
            Self::Nanoseconds => count / 1000,
        }
    }

    #[inline]
    fn micros_with_fraction(self, whole: u64, millionths: u64) -> u64 {
        self.micros(whole).saturating_add(self.micros(millionths) / 1_000_000)
    }
}

/// One field of a row: `len` bytes at the start of `rest`, which goes on for at least 16 more.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) rest: &'a [u8],
    pub(super) len: usize,
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub(super) fn bytes(self) -> &'a [u8] {
        &self.rest[..self.len]
    }

    /// The value of 1 to 16 plain digits.
    #[inline(always)]
    fn digits(self) -> Option<u64> {
        match self.len {
            1..=8 => eight_digits(self.rest, self.len),
            9..=16 => {
                let high = eight_digits(self.rest, self.len - 8)?;
                Some(high * 100_000_000 + eight_digits(&self.rest[self.len - 8..], 8)?)
            }
            _ => None,
        }
    }

    /// A time in microseconds, from a number of `unit`s or a date.
    #[inline(always)]
    pub(super) fn time(self, unit: TimeUnit) -> Result<u64> {
        let plain = self.digits().map(|count| unit.micros(count)).or_else(|| self.decimal(unit));
        plain.map_or_else(|| spelled_time(self.bytes(), unit), Ok)
    }

    /// The microseconds in plain digits with a point and up to six more.
    #[inline(always)]
    fn decimal(self, unit: TimeUnit) -> Option<u64> {
        const SCALES: [u64; 6] = [100_000, 10_000, 1000, 100, 10, 1];
        let places = self.bytes().iter().rev().position(|&byte| byte == b'.')?;
        let (scale, point) = (SCALES.get(places.checked_sub(1)?)?, self.len - places - 1);
        let millionths = eight_digits(&self.rest[point + 1..], places)? * scale;
        Some(unit.micros_with_fraction(Self { len: point, ..self }.digits()?, millionths))
    }

    /// A size in bytes. An empty cell is 0.
    #[inline(always)]
    pub(super) fn size(self) -> Result<u32> {
        match self.digits() {
            Some(bytes @ ..=0xffff_ffff) => Ok(bytes as u32),
            _ => spelled_size(self.bytes()),
        }
    }

    /// A TTL in seconds. An empty cell is none.
    #[inline(always)]
    pub(super) fn ttl(self) -> Result<i32> {
        match self.digits() {
            Some(seconds) => Ok(seconds.min(i32::MAX as u64) as i32),
            None => spelled_ttl(self.bytes()),
        }
    }

    /// How many requests a row stands for.
    #[inline(always)]
    pub(super) fn count(self) -> Result<u64> {
        let spelled = || whole_number(text(self.bytes())?);
        self.digits().or_else(spelled).ok_or_else(|| not_a("whole number", self.bytes()))
    }

    #[inline(always)]
    pub(super) fn op(self) -> Result<Op> {
        match *self.bytes() {
            [first @ (b'g' | b's' | b'G' | b'S'), b'e' | b'E', b't' | b'T'] => {
                Ok(if first | 0x20 == b'g' { Op::Get } else { Op::Set })
            }
            _ => spelled_op(self.bytes()),
        }
    }
}

/// The value of the first `len` of eight bytes, all at once.
#[inline(always)]
fn eight_digits(bytes: &[u8], len: usize) -> Option<u64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    let digits = (word ^ (EACH * 0x30)) << (64 - 8 * len);
    if (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(1 + (10_000 << 32)) >> 32)
}

fn text(cell: &[u8]) -> Option<&str> {
    str::from_utf8(cell).ok().map(str::trim)
}

/// `300`, or `300.0` as a data frame writes it. `1.000` could be a thousand, and is refused.
fn whole_number(text: &str) -> Option<u64> {
    let whole = [".0", ".00"].iter().find_map(|zeros| text.strip_suffix(zeros));
    let scientific = || scientific(text).filter(|it| it.fract() == 0.0).map(|it| it as u64);
    whole.unwrap_or(text).parse().ok().or_else(scientific)
}

/// `1e-05` or `1.200E+03`. A large number in this form has usually lost digits, and is refused.
fn scientific(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number| text.contains(['e', 'E']) && (0.0..1e6).contains(number))
}

/// What else the number in `cell` could be, if it also reads as a date from 2000 to 2050.
pub(super) fn as_a_date(cell: &str) -> Option<&'static str> {
    let (whole, fraction) = cell.trim().split_once('.').unwrap_or((cell.trim(), ""));
    if fraction.len() > 3 && whole.parse().is_ok_and(|days| (36_526..54_790_u32).contains(&days)) {
        return Some("a spreadsheet's count of days");
    }
    let day = whole.get(..8).filter(|_| matches!(whole.len(), 8 | 12 | 14 | 17))?;
    let day = day.parse::<jiff::civil::Date>().ok()?;
    (2000..2050).contains(&day.year()).then_some("a date without separators")
}

fn is_missing(text: &str) -> bool {
    ["", "null", "none", "nan", "na", "n/a"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn has_unit(text: &str) -> bool {
    text.ends_with(char::is_alphabetic)
}

#[cold]
fn not_a(kind: &str, cell: &[u8]) -> Error {
    Error::malformed(format!("{:?} is not a {kind}", key_text(&cell[..cell.len().min(60)])))
}

fn spelled_time(cell: &[u8], unit: TimeUnit) -> Result<u64> {
    let number = |text: &str| {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(6);
        let millionths =
            digits.try_fold(0, |sum, digit| Some(sum * 10 + char::from(digit).to_digit(10)?))?;
        let whole = whole.parse().ok().filter(|_| fraction.bytes().all(|b| b.is_ascii_digit()))?;
        Some(unit.micros_with_fraction(whole, millionths.into()))
    };
    let scientific = |text| Some(unit.micros((1e6 * scientific(text)?).round() as u64) / 1_000_000);
    let date = |text: &str| {
        let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
        u64::try_from(text.parse::<jiff::Timestamp>().ok().or_else(in_utc)?.as_microsecond()).ok()
    };
    let read = |text| number(text).or_else(|| scientific(text)).or_else(|| date(text));
    text(cell)
        .and_then(|text| read(text.strip_suffix(" UTC").unwrap_or(text)))
        .ok_or_else(|| not_a("time; write a number like 12.5, or an ISO 8601 date and time", cell))
}

fn spelled_size(cell: &[u8]) -> Result<u32> {
    let read = |text| match text {
        _ if is_missing(text) => Some(0),
        _ if has_unit(text) => value_bytes(text.parse().ok()?).ok(),
        _ => whole_number(text)?.try_into().ok(),
    };
    let wanted = "size under 4 GiB; write bytes as plain digits, or a size like 1.5KiB";
    text(cell).and_then(read).ok_or_else(|| not_a(wanted, cell))
}

fn spelled_ttl(cell: &[u8]) -> Result<i32> {
    let read = |text: &str| match text.strip_prefix('-') {
        Some(size) => whole_number(size).map(|size| -i32::from(size > 0)),
        None if is_missing(text) => Some(0),
        None if has_unit(text) => text.parse::<Duration>().ok().map(ttl_seconds),
        None => whole_number(text).map(|seconds| seconds.min(i32::MAX as u64) as i32),
    };
    let wanted = "TTL; write seconds as plain digits, or a duration like 2h";
    text(cell).and_then(read).ok_or_else(|| not_a(wanted, cell))
}

const OPERATIONS: [(&str, Op); 21] = [
    ("get", Op::Get),
    ("set", Op::Set),
    ("delete", Op::Delete),
    ("gets", Op::Get),
    ("get_lease", Op::Get),
    ("set_lease", Op::Set),
    ("add", Op::Add),
    ("cas", Op::Replace),
    ("replace", Op::Replace),
    ("incr", Op::Incr),
    ("decr", Op::Incr),
    ("append", Op::Append),
    ("prepend", Op::Append),
    ("touch", Op::Touch),
    ("read", Op::Get),
    ("write", Op::Set),
    ("put", Op::Set),
    ("del", Op::Delete),
    ("mg", Op::Get),
    ("ms", Op::Set),
    ("md", Op::Delete),
];

pub(super) fn named_op(cell: &[u8]) -> Option<Op> {
    let cell = cell.trim_ascii();
    OPERATIONS.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(cell)).map(|it| it.1)
}

fn spelled_op(cell: &[u8]) -> Result<Op> {
    named_op(cell).ok_or_else(|| {
        let unknown =
            Error::unknown("operation", &key_text(cell), OPERATIONS.map(|(name, _)| name));
        Error::malformed(unknown.reason())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn digits_agree_with_the_standard_parser(text in "[0-9]{1,16}|[0-9/:a ]{0,18}") {
            let padded = format!("{text},9999999999999999");
            let expected = text.parse().ok().filter(|_| text.len() <= 16);
            assert_eq!(Cell { rest: padded.as_bytes(), len: text.len() }.digits(), expected);
        }

        #[test]
        fn both_ways_of_reading_a_time_agree(text in "[0-9]{0,17}[.,]?[0-9.]{0,8}", unit in 0..4usize) {
            let (padded, unit) = (format!("{text},9999999999999999"), TimeUnit::ALL[unit]);
            let quick = Cell { rest: padded.as_bytes(), len: text.len() }.time(unit);
            assert_eq!(quick, spelled_time(text.as_bytes(), unit));
        }
    }
}

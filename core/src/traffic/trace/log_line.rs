//! The lines of a server's `watch` log and of its metadump.

use std::borrow::Cow;

use crate::keys::key_text;
use crate::units::Duration;
use crate::{Error, Result};

/// A line of `name=value` words, as `watch` and `lru_crawler metadump` write them.
#[derive(Clone, Copy)]
pub struct LogLine<'a>(pub &'a [u8]);

impl<'a> LogLine<'a> {
    /// The values of the fields called `names`, in one pass.
    #[inline]
    pub fn fields<const N: usize>(self, names: [&'static str; N]) -> [LogField<'a>; N] {
        let mut fields = names.map(|name| LogField { name, value: None });
        for word in self.0.split(|&byte| byte == b' ') {
            let Some(equals) = word.iter().position(|&byte| byte == b'=') else { continue };
            if let Some(field) = fields.iter_mut().find(|it| it.name.as_bytes() == &word[..equals])
            {
                field.value = Some(&word[equals + 1..]);
            }
        }
        fields
    }
}

/// One field of a [`LogLine`].
#[derive(Clone, Copy)]
pub struct LogField<'a> {
    name: &'static str,
    /// Its value, if the line has this field.
    pub value: Option<&'a [u8]>,
}

impl<'a> LogField<'a> {
    /// The value, which must be there.
    pub fn bytes(self) -> Result<&'a [u8]> {
        self.value.ok_or_else(|| Error::malformed(format!("the line has no {}=", self.name)))
    }

    /// The value as a number.
    pub fn number<T: std::str::FromStr>(self) -> Result<T> {
        let bytes = self.bytes()?;
        str::from_utf8(bytes).ok().and_then(|text| text.parse().ok()).ok_or_else(|| {
            Error::malformed(format!("{}={} is not a number", self.name, key_text(bytes)))
        })
    }

    /// The value without its percent-encoding.
    pub fn key(self) -> Result<Cow<'a, [u8]>> {
        Ok(percent_encoding::percent_decode(self.bytes()?).into())
    }

    /// A time in microseconds. The server does not pad the fraction: `.1704` is 0.001704.
    pub fn time(self) -> Result<u64> {
        let mut parts = self.bytes()?.splitn(2, |&byte| byte == b'.');
        let mut part = || Self { value: parts.next(), ..self }.number::<u32>().map(u64::from);
        Ok(part()? * Duration::SECOND + part()?)
    }
}

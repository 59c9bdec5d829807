//! Sizes, durations and rates, in the spellings people use.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::report::Unit;
use crate::request::{bare_text, via_json};
use crate::{Error, Result};

/// A size in bytes. As for memcached, `64m`, `64MB` and `64 MiB` all mean 64 × 2²⁰.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

/// A span of simulated time in microseconds. A bare number is in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(pub u64);

/// Events per second. A bare number is per second.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Rate(pub f64);

/// Whole numbers up to this survive a trip through JavaScript.
const MAX_EXACT: f64 = (1u64 << 53) as f64;

impl Size {
    /// `count` mebibytes.
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }
}

impl Duration {
    /// Microseconds in a second.
    pub const SECOND: u64 = 1_000_000;

    /// `count` seconds.
    pub const fn seconds(count: u64) -> Self {
        Self(count * Self::SECOND)
    }

    /// This duration in seconds.
    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / Self::SECOND as f64
    }
}

/// Splits `1.5 GiB` into 1.5 and `gib`.
fn number_and_unit(text: &str) -> Option<(f64, String)> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = text.trim()[number.len()..].to_lowercase();
    let number: f64 = number.trim().replace('_', "").parse().ok()?;
    (0.0..=MAX_EXACT).contains(&number).then_some((number, unit))
}

/// Reads `PT1H30M` or `01:30:00`.
fn iso_or_clock_micros(text: &str) -> Option<f64> {
    let span: jiff::Span = text.trim().parse().ok()?;
    let micros = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_micros();
    (micros >= 0).then_some(micros as f64)
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (number, unit) = number_and_unit(text)?;
            let prefix =
                ["bytes", "byte", "ib", "b", "i"].iter().find_map(|end| unit.strip_suffix(end));
            let power =
                ["", "k", "m", "g", "t"].iter().position(|p| *p == prefix.unwrap_or(&unit))?;
            let bytes = (number * (1u64 << (10 * power)) as f64).round();
            (bytes <= MAX_EXACT).then_some(Self(bytes as u64))
        };
        read().ok_or_else(|| {
            Error::value(format!("{text:?} is not a size; write one like \"64MiB\""))
        })
    }
}

impl FromStr for Duration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let micros = match number_and_unit(text) {
            Some((seconds, unit)) if unit.is_empty() => {
                Some((seconds * Self::SECOND as f64).round())
            }
            _ if text.starts_with(['P', 'p']) || text.contains(':') => iso_or_clock_micros(text),
            // Lower case first, or "5M" would be five months.
            _ => humantime::parse_duration(&text.to_lowercase()).ok().map(|d| d.as_micros() as f64),
        };
        micros.filter(|&micros| micros <= MAX_EXACT).map(|micros| Self(micros as u64)).ok_or_else(
            || {
                Error::value(format!(
                    "{text:?} is not a duration; write one like \"90s\" or \"2 days\""
                ))
            },
        )
    }
}

impl FromStr for Rate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (count, period) = text.split_once('/').unwrap_or((text, "s"));
            let (count, prefix) = number_and_unit(count)?;
            let prefix = prefix.trim_end_matches("rps").trim_end_matches("qps");
            let scale =
                [("", 1.0), ("k", 1e3), ("m", 1e6)].into_iter().find(|(p, _)| *p == prefix)?.1;
            let period: Duration = period.parse().or_else(|_| format!("1{period}").parse()).ok()?;
            (period.0 > 0).then(|| Self(count * scale / period.as_seconds()))
        };
        read().ok_or_else(|| {
            Error::value(format!("{text:?} is not a rate; write one like \"500/s\""))
        })
    }
}

/// Each quantity reads from text or a number, and is written as a number in its base unit.
macro_rules! quantity {
    ($name:ident, $unit:expr, $description:literal, |$this:ident| $number:expr) => {
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $this = *self;
                f.pad(&$unit.format($number as f64))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let $this = *self;
                $number.serialize(to)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                via_json(from, |value| bare_text(&value).parse())
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                if generator.contract().is_serialize() {
                    json_schema!({ "type": "number" })
                } else {
                    json_schema!({ "type": ["string", "number"], "description": $description })
                }
            }
        }
    };
}

quantity!(Size, Unit::Bytes, "Bytes, or text such as \"64MiB\".", |size| size.0);
quantity!(Duration, Unit::Seconds, "Seconds, or text such as \"90s\".", |time| time.as_seconds());
quantity!(Rate, Unit::PerSecond, "A count per second, or text such as \"2/h\".", |rate| rate.0);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_in_every_spelling() {
        for text in ["64m", "64MB", "64 MiB", "64Mi", "65536k", "67108864", "67108864 bytes"] {
            assert_eq!(text.parse(), Ok(Size(64 << 20)), "{text}");
        }
        assert_eq!("1.5 GiB".parse(), Ok(Size(3 << 29)));
    }

    #[test]
    fn durations_and_rates() {
        for text in ["2 days", "48h", "172800", "2D", "1d 24h", "2880M", "P2D", "PT48H", "48:00:00"]
        {
            assert_eq!(text.parse(), Ok(Duration::seconds(172_800)), "{text}");
        }
        assert_eq!("1.5s".parse(), Ok(Duration(1_500_000)));
        assert_eq!("200us".parse(), Ok(Duration(200)));
        for text in ["500", "500/s", "30k/min", "5000/10s", "500 rps", "0.5kQPS", "500/sec"] {
            assert_eq!(text.parse(), Ok(Rate(500.0)), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "-1", "1,5", "nan", "inf", "1e99", "3 parsecs", "P1M", "-01:00:00", "1:30"]
        {
            assert!(text.parse::<Size>().is_err(), "{text}");
            assert!(text.parse::<Duration>().is_err(), "{text}");
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}

//! How values are written for people.

use serde_json::Value;

use crate::choice::choice;

choice! {
    /// What a value measures, which decides how it is shown.
    pub enum Unit {
        /// Words, shown as they are.
        Text = "text",
        /// A whole number, with thousands separators.
        Count = "count",
        /// Any number, to about three significant digits.
        Number = "number",
        /// A share from 0 to 1, shown as a percentage.
        Ratio = "ratio",
        /// Bytes, shown in binary units.
        Bytes = "bytes",
        /// Seconds, shown in the largest units that fit.
        Seconds = "seconds",
        /// Events per second.
        PerSecond = "per_second",
    }
}

impl Unit {
    /// `number` as text.
    pub fn format(self, number: f64) -> String {
        match self {
            Self::Text => number.to_string(),
            Self::Count => whole(number),
            Self::Number => significant(number),
            Self::Ratio => percent(number),
            Self::Bytes => bytes(number),
            Self::Seconds => seconds(number),
            Self::PerSecond => format!("{}/s", significant(number)),
        }
    }

    /// A table cell as text.
    pub fn format_cell(self, cell: &Value) -> String {
        match cell {
            Value::Null => String::new(),
            Value::Bool(yes) => if *yes { "yes" } else { "no" }.into(),
            Value::String(text) => text.clone(),
            Value::Number(number) => self.format(number.as_f64().unwrap_or_default()),
            Value::Array(items) => {
                items.iter().map(|item| self.format_cell(item)).collect::<Vec<_>>().join(", ")
            }
            Value::Object(fields) => {
                let pairs =
                    fields.iter().map(|(name, item)| format!("{name}={}", self.format_cell(item)));
                pairs.collect::<Vec<_>>().join(", ")
            }
        }
    }
}

/// `part / whole`, or nothing where `whole` is 0. Reports never hold NaN.
pub fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 key` or `2,000 keys`, for nouns that add an s.
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// The first `most` characters of `text`, with `…` for any more.
pub fn abridged(text: &str, most: usize) -> String {
    text.char_indices()
        .nth(most)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// `0.2914` as `29.1%`. Only exactly none or all shows as 0% or 100%.
pub fn percent(share: f64) -> String {
    if share == 0.0 || share == 1.0 {
        return format!("{}%", share.abs() * 100.0);
    }
    let from_edge = share.abs().min((1.0 - share).abs());
    let decimals = [0.01, 0.0001, 0.000_01, 0.000_001].iter().take_while(|&&near| from_edge < near);
    format!("{:.*}%", 1 + decimals.count(), share * 100.0)
}

fn whole(number: f64) -> String {
    let sign = if number.round() < 0.0 { "-" } else { "" };
    format!("{sign}{}", count(number.abs().round() as u64))
}

fn significant(number: f64) -> String {
    if number.abs() >= 100.0 || number == 0.0 {
        return whole(number);
    }
    let decimals = (2.0 - libm::log10(number.abs()).floor()).min(9.0) as usize;
    format!("{number:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
}

fn bytes(number: f64) -> String {
    const UNITS: [&str; 6] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let power = ((number.abs() as u64).checked_ilog2().unwrap_or(0) / 10).min(5);
    format!("{} {}", significant(number / (1u64 << (10 * power)) as f64), UNITS[power as usize])
}

fn seconds(number: f64) -> String {
    let rounded = number.round() as u64;
    let two_units = |large: u64, large_name: &str, small: u64, small_name: &str| match (
        rounded / large,
        rounded % large / small,
    ) {
        (first, 0) => format!("{first} {large_name}"),
        (first, second) => format!("{first} {large_name} {second} {small_name}"),
    };
    match number {
        0.0 => "0 s".into(),
        ..0.0 => format!("-{}", seconds(-number)),
        ..0.001 => format!("{} µs", significant(number * 1e6)),
        ..1.0 => format!("{} ms", significant(number * 1e3)),
        ..120.0 => format!("{} s", significant(number)),
        ..3600.0 => two_units(60, "min", 1, "s"),
        ..172_800.0 => two_units(3600, "h", 60, "min"),
        _ => two_units(86_400, "d", 3600, "h"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_people_write_them() {
        for (unit, number, text) in [
            (Unit::Count, 1_234_567.0, "1,234,567"),
            (Unit::Count, -1200.0, "-1,200"),
            (Unit::Number, 0.012_345, "0.0123"),
            (Unit::Number, 10.0, "10"),
            (Unit::Ratio, 0.2914, "29.1%"),
            (Unit::Ratio, 0.999_96, "99.996%"),
            (Unit::Ratio, 1.0, "100%"),
            (Unit::Bytes, 1536.0, "1.5 KiB"),
            (Unit::Bytes, 67_108_864.0, "64 MiB"),
            (Unit::Seconds, 0.002, "2 ms"),
            (Unit::Seconds, 150.0, "2 min 30 s"),
            (Unit::Seconds, 172_800.0, "2 d"),
            (Unit::PerSecond, 2500.4, "2,500/s"),
        ] {
            assert_eq!(unit.format(number), text);
        }
    }
}

//! Reading requests, so that every host accepts the same input and gives the same messages.

mod columns;
mod source;
mod toml_text;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub(crate) use columns::Columns;
pub use source::{KeySource, OneOrMany, Source};
pub use toml_text::{MAX_TOML_BYTES, MAX_TOML_NESTING, locate_in_toml, parse_toml};

use crate::{Error, Result};

/// Reads JSON text into a value.
pub fn json(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|error| Error::request(format!("not valid JSON: {error}")))
}

/// A value as a flag or a setting spells it: JSON, but text has no quotes.
pub fn bare_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Reads a `T`. An error names the field at fault and, for an unknown name, the nearest valid one.
pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T> {
    tracked(value)
}

/// For `#[serde(flatten, deserialize_with = "flattened")]`: keeps the field paths that serde
/// otherwise loses inside a flattened struct.
pub fn flattened<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    tracked(from).map_err(Error::into_serde)
}

/// For a hand-written `Deserialize` whose type has several spellings: `convert` picks one from the
/// JSON value, and unlike with `#[serde(untagged)]` its error reaches the user.
pub fn via_json<'de, T, D: Deserializer<'de>>(
    from: D,
    convert: impl FnOnce(Value) -> Result<T>,
) -> Result<T, D::Error> {
    convert(Value::deserialize(from)?).map_err(Error::into_serde)
}

fn tracked<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<T> {
    serde_path_to_error::deserialize(from).map_err(|failure| {
        let error = from_serde(&failure.inner().to_string());
        match failure.path().iter().next() {
            Some(_) => error.in_field(failure.path()),
            None => error,
        }
    })
}

fn from_serde(message: &str) -> Error {
    if let Ok(carried) = serde_json::from_str(message) {
        return carried;
    }
    // serde's own messages put each name in backquotes, the offending one first.
    let mut names = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), names.next()) {
        (Some("unknown field"), Some(given)) => Error::unknown("field", given, names),
        (Some("unknown variant"), Some(given)) => Error::unknown("name", given, names),
        (Some("missing field"), Some(name)) => Error::request("this is required").in_field(name),
        _ => Error::request(in_plain_words(message)),
    }
}

fn in_plain_words(message: &str) -> String {
    const RUST_TYPES: [(&str, &str); 8] = [
        ("u8", "a whole number from 0 to 255"),
        ("u16", "a whole number from 0 to 65535"),
        ("u32", "a whole number from 0 to 4294967295"),
        ("u64", "a whole number, 0 or more"),
        ("usize", "a whole number, 0 or more"),
        ("i64", "a whole number"),
        ("f64", "a number"),
        ("a sequence", "a list"),
    ];
    let Some((got, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    let got = got.trim_start_matches("invalid type: ").trim_start_matches("invalid value: ");
    let expected = match RUST_TYPES.iter().find(|(rust, _)| *rust == expected) {
        Some((_, plain)) => plain,
        None if expected.starts_with("struct ") => "a table of fields",
        None => expected,
    };
    format!("expected {expected}, got {got}")
}

//! TOML files, with the line of whatever is wrong in them.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::de::DeTable;

use crate::{Error, Result};

/// Reads a `T` from TOML text. An error names the line and the field.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    let value: Value = toml::from_str(text).map_err(|failure| {
        let error = Error::malformed(format!("not valid TOML: {}", failure.message().trim()));
        match failure.span() {
            Some(span) => error.at_line(line_at(text, span.start)),
            None => error,
        }
    })?;
    super::parse(value).map_err(|error| locate_in_toml(text, error))
}

/// Adds to `error` the line on which `text` sets the error's field, or the nearest table around it.
pub fn locate_in_toml(text: &str, error: Error) -> Error {
    let (Some(field), None, Ok(table)) = (error.field(), error.file(), DeTable::parse(text)) else {
        return error;
    };
    let mut steps = field.split(['.', '[', ']']).filter(|step| !step.is_empty());
    let Some(mut value) = steps.next().and_then(|first| table.get_ref().get(first)) else {
        return error;
    };
    for step in steps {
        let by_index = || value.get_ref().get(step.parse::<usize>().ok()?);
        match value.get_ref().get(step).or_else(by_index) {
            Some(inner) => value = inner,
            None => break,
        }
    }
    let line = line_at(text, value.span().start);
    error.at_line(line)
}

fn line_at(text: &str, offset: usize) -> u64 {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u64
}

//! TOML files, with the line of whatever is wrong in them.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::de::DeTable;
use toml_parser::lexer::TokenKind;

use crate::{Error, Result};

/// The longest TOML text. Parsing can take a hundred times as much memory.
pub const MAX_TOML_BYTES: usize = 4 << 20;
/// The deepest nesting of brackets and dotted names on one TOML value.
pub const MAX_TOML_NESTING: usize = 64;

/// Reads a `T` from TOML text. An error names the line and the field.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    if text.len() > MAX_TOML_BYTES {
        let limit = MAX_TOML_BYTES >> 20;
        let reason = format!("a TOML file is at most {limit} MiB; give keys and servers as files");
        return Err(Error::limit(reason));
    }
    check_nesting(text)?;
    let value: Value = toml::from_str(text).map_err(|failure| {
        let error = Error::malformed(format!("not valid TOML: {}", failure.message().trim()));
        match failure.span() {
            Some(span) => error.at_line(line_at(text, span.start)),
            None => error,
        }
    })?;
    super::parse(value).map_err(|error| locate_in_toml(text, error))
}

/// The parser limits brackets and dots each alone, and their product can overflow the stack.
fn check_nesting(text: &str) -> Result<()> {
    let (mut depth, mut open) = (0, Vec::new());
    for token in toml_parser::Source::new(text).lex() {
        match token.kind() {
            TokenKind::Dot => depth += 1,
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                depth += 1;
                open.push(depth);
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => drop(open.pop()),
            TokenKind::Comma | TokenKind::Newline => depth = open.last().copied().unwrap_or(0),
            _ => {}
        }
        if depth > MAX_TOML_NESTING {
            let error = Error::limit(format!("the nesting is deeper than {MAX_TOML_NESTING}"));
            return Err(error.at_line(line_at(text, token.span().start())));
        }
    }
    Ok(())
}

/// Adds to `error` the line on which `text` sets the error's field, or the nearest table around it.
pub fn locate_in_toml(text: &str, error: Error) -> Error {
    let (Some(field), None) = (error.field(), error.file()) else { return error };
    let Ok(table) = DeTable::parse(text) else { return error };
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

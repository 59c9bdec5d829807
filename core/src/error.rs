//! The one error type, which each host maps once.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::choice::choice;
use crate::report::abridged;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

choice! {
    /// The stable kind of an error.
    pub enum Code {
        /// A field is missing, has the wrong type or contradicts another.
        InvalidRequest = "invalid_request",
        /// A client, option, field, format, preset or server is not known by that name.
        UnknownName = "unknown_name",
        /// A value is out of range or cannot be read.
        InvalidValue = "invalid_value",
        /// A file or stream does not follow its format.
        MalformedInput = "malformed_input",
        /// A file or stream ends in the middle of a record.
        TruncatedInput = "truncated_input",
        /// The input is past a documented limit.
        LimitExceeded = "limit_exceeded",
        /// A file, stream or socket could not be read or written.
        Io = "io",
        /// Whatever was reading the output has gone.
        OutputClosed = "output_closed",
    }
}

/// What went wrong, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Details {
    code: Code,
    reason: String,
    field: Option<String>,
    file: Option<String>,
    line: Option<u64>,
    offset: Option<u64>,
}

impl Error {
    /// An error with a lower-case reason that says what is wrong and, if possible, what to write.
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        const KEPT: usize = 500;
        let mut reason = reason.into();
        // A reason may quote input of any length, and names the cause before or after it.
        let mut starts = reason.char_indices().map(|(at, _)| at);
        if let (Some(head), Some(tail)) = (starts.nth(KEPT), starts.nth_back(KEPT)) {
            reason.replace_range(head..tail, "…");
        }
        Self(Box::new(Details { code, reason, field: None, file: None, line: None, offset: None }))
    }

    /// Shorthand for [`Code::InvalidValue`].
    pub fn value(reason: impl Into<String>) -> Self {
        Self::new(Code::InvalidValue, reason)
    }

    /// Shorthand for [`Code::InvalidRequest`].
    pub fn request(reason: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, reason)
    }

    /// Shorthand for [`Code::MalformedInput`].
    pub fn malformed(reason: impl Into<String>) -> Self {
        Self::new(Code::MalformedInput, reason)
    }

    /// Shorthand for [`Code::LimitExceeded`].
    pub fn limit(reason: impl Into<String>) -> Self {
        Self::new(Code::LimitExceeded, reason)
    }

    /// An unknown `kind` of name, with the nearest of the `valid` ones.
    pub fn unknown<S: AsRef<str>>(
        kind: &str,
        given: &str,
        valid: impl IntoIterator<Item = S>,
    ) -> Self {
        const MOST_LISTED: usize = 24;
        let given = abridged(given, 80);
        let valid: Vec<String> = valid.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let likeness = |name: &str| {
            let given = given.to_lowercase();
            strsim::jaro_winkler(&given, name)
                + strsim::normalized_damerau_levenshtein(&given, name)
        };
        let mut reason = format!("unknown {kind} {given:?}");
        let nearest = valid.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        if let Some(nearest) = nearest.filter(|name| likeness(name) > 1.0) {
            reason += &format!("; did you mean {nearest:?}?");
        } else if !valid.is_empty() && valid.len() <= MOST_LISTED {
            reason += &format!("; expected one of {}", valid.join(", "));
        }
        Self::new(Code::UnknownName, reason)
    }

    /// Puts `outer` in front of the field path: `port` in `servers[1]` is `servers[1].port`.
    #[must_use]
    pub fn in_field(mut self, outer: impl fmt::Display) -> Self {
        self.0.field = Some(match self.0.field.take() {
            Some(inner) if inner.starts_with('[') => format!("{outer}{inner}"),
            Some(inner) => format!("{outer}.{inner}"),
            None => outer.to_string(),
        });
        self
    }

    /// Names the file at fault, unless an inner step already did.
    #[must_use]
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    /// Names the line at fault, counted from 1.
    #[must_use]
    pub fn at_line(mut self, line: u64) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Names the byte at fault, counted from 0 after decompression.
    #[must_use]
    pub fn at_offset(mut self, offset: u64) -> Self {
        self.0.offset = Some(offset);
        self
    }

    /// The stable kind of this error.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The message without its place.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// The path of the request field at fault, such as `fleet.servers[1].port`.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    /// The file at fault.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The line at fault.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The byte offset at fault.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// The code, place, reason and whole message as a JSON object, for a host to raise.
    pub fn to_json(&self) -> String {
        let mut json = serde_json::json!(self);
        json["message"] = self.to_string().into();
        json.to_string()
    }

    /// Carries this error whole through serde, whose errors hold only text.
    /// [`crate::request::parse`] unpacks it again.
    pub fn into_serde<E: serde::de::Error>(self) -> E {
        E::custom(self.to_json())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { reason, field, file, line, offset, .. } = &*self.0;
        let line = line.map(|line| format!("line {line}"));
        let offset = offset.map(|offset| format!("byte {offset}"));
        let place: Vec<&str> =
            [file, &line, &offset, field].into_iter().flatten().map(String::as_str).collect();
        if !place.is_empty() {
            write!(f, "{}: ", place.join(", "))?;
        }
        f.write_str(reason)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        error.downcast::<Self>().unwrap_or_else(|error| {
            let code = match error.kind() {
                UnexpectedEof => Code::TruncatedInput,
                InvalidData | InvalidInput => Code::MalformedInput,
                _ => Code::Io,
            };
            Self::new(code, error.to_string())
        })
    }
}

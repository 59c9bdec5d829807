//! A client's options: what it offers, and what a fleet has chosen.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::MAX_NAME_BYTES;
use crate::choice::same_name;
use crate::request::bare_text;
use crate::{Error, Result};

/// One option of a client.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// Its snake_case name.
    pub name: &'static str,
    /// What it accepts.
    pub kind: OptionKind,
    /// What it does.
    pub help: &'static str,
}

/// What an option accepts.
#[derive(Clone, Copy, Debug)]
pub enum OptionKind {
    /// One of these names, the first by default.
    Choice(&'static [&'static str]),
    /// True or false, with its default.
    Flag(bool),
    /// Any text, empty by default.
    Text,
    /// A whole number. These are the usual ones, the first being the default.
    Number(&'static [u32]),
}

impl OptionSpec {
    pub(super) const fn new(name: &'static str, kind: OptionKind, help: &'static str) -> Self {
        Self { name, kind, help }
    }

    /// The value when none is given.
    pub fn default_value(&self) -> Value {
        self.usual_values().into_iter().next().unwrap_or_else(|| "".into())
    }

    /// The values worth trying, the default first. Free text has none.
    pub fn usual_values(&self) -> Vec<Value> {
        match self.kind {
            OptionKind::Choice(names) => names.iter().map(|&name| name.into()).collect(),
            OptionKind::Flag(default) => vec![default.into(), (!default).into()],
            OptionKind::Text => vec![],
            OptionKind::Number(numbers) => numbers.iter().map(|&number| number.into()).collect(),
        }
    }

    /// `value` in its one canonical spelling.
    pub(super) fn check(&self, value: &Value) -> Result<Value> {
        let text = bare_text(value);
        let expected = |what: &str| Error::value(format!("expected {what}, got {value}"));
        match self.kind {
            OptionKind::Choice(names) => {
                let found = names.iter().find(|name| same_name(name, text.trim()));
                found
                    .map(|&name| name.into())
                    .ok_or_else(|| Error::unknown(self.name, &text, names))
            }
            OptionKind::Flag(_) => match text.trim().to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Ok(true.into()),
                "false" | "no" | "off" | "0" => Ok(false.into()),
                _ => Err(expected("true or false")),
            },
            OptionKind::Text if text.len() > MAX_NAME_BYTES => {
                Err(Error::limit(format!("the text is longer than {MAX_NAME_BYTES} bytes")))
            }
            OptionKind::Text if value.is_string() => Ok(value.clone()),
            OptionKind::Text => Err(expected("text")),
            OptionKind::Number(_) => {
                text.trim().parse::<u32>().map(Value::from).map_err(|_| expected("a whole number"))
            }
        }
    }
}

/// The options that were set, by name, each checked against its client.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Options(pub(super) BTreeMap<&'static str, Value>);

impl Options {
    /// The value of an option, if it was set.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// The options that were set, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.0.iter().map(|(&name, value)| (name, value))
    }

    pub(super) fn text(&self, name: &str) -> &str {
        self.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.get(name).and_then(Value::as_bool).unwrap_or_default()
    }

    pub(super) fn number(&self, name: &str) -> u64 {
        self.get(name).and_then(Value::as_u64).unwrap_or_default()
    }
}

/// Options as `name=value`, with `joint` between them.
pub(crate) fn spell_options<'a>(
    options: impl IntoIterator<Item = (impl std::fmt::Display, &'a Value)>,
    joint: &str,
) -> String {
    let pairs = options.into_iter().map(|(name, value)| format!("{name}={}", bare_text(value)));
    pairs.collect::<Vec<_>>().join(joint)
}

impl std::fmt::Display for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&spell_options(self.iter(), ", "))
    }
}

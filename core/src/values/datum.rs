//! A value as an application sees it.

use serde_json::Value;

use super::{ValueEncoding, ValueKind};
use crate::keys::key_text;

/// A value in any of the clients' languages.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    /// Text or bytes.
    Bytes(Vec<u8>),
    /// A whole number.
    Int(i128),
    /// A floating-point number.
    Float(f64),
    /// True or false.
    Bool(bool),
    /// A list, a table or null.
    Structure(Value),
    /// Whatever a stream of this kind holds. Such streams can run code, so they are never opened.
    Sealed(ValueEncoding),
}

impl Datum {
    pub(super) fn from_json(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Bytes(text.into()),
            Value::Bool(flag) => Self::Bool(flag),
            Value::Number(number) => match number.as_i128() {
                Some(whole) => Self::Int(whole),
                None => Self::Float(number.as_f64().unwrap_or_default()),
            },
            other => Self::Structure(other),
        }
    }

    /// Its kind, unless it is sealed.
    pub(super) fn kind(&self) -> Option<ValueKind> {
        Some(match self {
            Self::Bytes(_) => ValueKind::String,
            Self::Int(_) => ValueKind::Int,
            Self::Float(_) => ValueKind::Float,
            Self::Bool(_) => ValueKind::Bool,
            Self::Structure(_) => ValueKind::Struct,
            Self::Sealed(_) => return None,
        })
    }

    pub(super) fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(whole) => Some(whole as f64),
            Self::Float(number) => Some(number),
            Self::Bool(flag) => Some(f64::from(u8::from(flag))),
            _ => None,
        }
    }

    /// The number or boolean of `kind` that `text` spells, in any client's language.
    pub(super) fn spelled(kind: ValueKind, text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        match (kind, text) {
            (ValueKind::Int, _) => text.trim().parse().ok().map(Self::Int),
            (ValueKind::Float, _) => text.parse().ok().map(Self::Float),
            (ValueKind::Bool, "1" | "true" | "True") => Some(Self::Bool(true)),
            (ValueKind::Bool, "" | "0" | "false" | "False") => Some(Self::Bool(false)),
            _ => None,
        }
    }

    /// The value for a report. Numbers that JSON cannot carry become text; a sealed one is null.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Bytes(bytes) => key_text(bytes).into(),
            Self::Int(whole) if whole.unsigned_abs() <= 1 << 53 => (*whole as i64).into(),
            Self::Int(whole) => whole.to_string().into(),
            Self::Float(number) if number.is_finite() => (*number).into(),
            Self::Float(number) => number.to_string().into(),
            Self::Bool(flag) => (*flag).into(),
            Self::Structure(value) => portable(value),
            Self::Sealed(_) => Value::Null,
        }
    }
}

fn portable(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(portable).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name, portable(field))).collect()
        }
        Value::Null => Value::Null,
        scalar => Datum::from_json(scalar.clone()).to_json(),
    }
}

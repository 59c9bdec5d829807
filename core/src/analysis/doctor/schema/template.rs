//! Key templates such as `uid:{id}:followers`, and the keys that they can produce.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::choice::choice;
use crate::{Error, Result};

/// The longest template, and the longest value of a placeholder, in bytes.
const MAX_LENGTH: usize = 1_024;
const MAX_PLACEHOLDERS: usize = 16;
/// The digits of the largest 64-bit id.
const ID_DIGITS: u32 = 20;
/// The usual length of text that the design says nothing about.
const TEXT_LENGTH: u32 = 16;

choice! {
    /// The bytes that a placeholder's values are made of.
    pub(crate) enum Alphabet {
        /// 0 to 9.
        Digits = "digits",
        /// Digits and a to f.
        Hex = "hex",
        /// ASCII letters and digits.
        Alphanumeric = "alphanumeric",
        /// Those, and `_`, `-` and `.`.
        Word = "word",
        /// Anything that a user may type.
        Text = "text",
    }
}

impl Alphabet {
    pub(super) fn has(self, byte: u8) -> bool {
        match self {
            Self::Digits => byte.is_ascii_digit(),
            Self::Hex => matches!(byte, b'0'..=b'9' | b'a'..=b'f'),
            Self::Alphanumeric => byte.is_ascii_alphanumeric(),
            Self::Word => byte.is_ascii_alphanumeric() || b"_-.".contains(&byte),
            Self::Text => true,
        }
    }
}

/// What can stand for one `{name}` in the templates.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Placeholder {
    /// The bytes that its values are made of.
    alphabet: Alphabet,
    /// Their usual length in bytes. Given alone, it is their only length.
    length: Option<u32>,
    /// The shortest that they can be.
    min_length: Option<u32>,
    /// The longest that they can be.
    max_length: Option<u32>,
}

/// A placeholder with its lengths settled.
#[derive(Clone, Debug)]
pub(super) struct Blank {
    pub(super) name: String,
    pub(super) alphabet: Alphabet,
    pub(super) shortest: u32,
    pub(super) usual: u32,
    pub(super) longest: Option<u32>,
    /// Whether the design says nothing about it.
    pub(super) assumed: bool,
}

impl Blank {
    fn new(name: &str, declared: Option<&Placeholder>, count: u64) -> Result<Self> {
        let is_id = ["id", "uid"].contains(&name) || name.ends_with("_id") || name.ends_with("Id");
        let guess = Placeholder {
            alphabet: if is_id { Alphabet::Digits } else { Alphabet::Text },
            length: None,
            min_length: None,
            max_length: None,
        };
        let Placeholder { alphabet, length, min_length, max_length } = *declared.unwrap_or(&guess);
        let digits = alphabet == Alphabet::Digits;
        let fixed = length.filter(|_| min_length.is_none() && max_length.is_none());
        let (shortest, longest) = (
            fixed.or(min_length).unwrap_or(1),
            fixed.or(max_length).or(digits.then_some(ID_DIGITS)),
        );
        let likely = if digits { count.max(1).ilog10() + 1 } else { TEXT_LENGTH };
        let usual = length.unwrap_or(likely.min(longest.unwrap_or(likely)).max(shortest));
        if shortest > usual
            || usual > longest.unwrap_or(usual)
            || longest.unwrap_or(usual) as usize > MAX_LENGTH
        {
            let reason = format!(
                "{{{name}}} needs min_length, length and max_length in rising order, up to {MAX_LENGTH}"
            );
            return Err(Error::value(reason));
        }
        Ok(Self {
            name: name.into(),
            alphabet,
            shortest,
            usual,
            longest,
            assumed: declared.is_none(),
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Part {
    Literal(String),
    Blank(Blank),
}

#[derive(Clone, Debug)]
pub(super) struct Template(pub(super) Vec<Part>);

impl Template {
    /// `{name}` is a placeholder. Any other brace stands for itself, so `{{id}}` is a hash tag.
    pub(super) fn parse(
        text: &str,
        placeholders: &BTreeMap<String, Placeholder>,
        count: u64,
    ) -> Result<Self> {
        if text.is_empty() || text.len() > MAX_LENGTH {
            return Err(Error::value(format!("a template has from 1 to {MAX_LENGTH} bytes")));
        }
        let mut pieces = text.split('{');
        let mut template = Self(vec![Part::Literal(pieces.next().unwrap_or("").into())]);
        for piece in pieces {
            let is_name = |name: &str| {
                !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
            };
            let Some((name, rest)) = piece.split_once('}').filter(|(name, _)| is_name(name)) else {
                template.0.push(Part::Literal(format!("{{{piece}")));
                continue;
            };
            if template.blanks().any(|blank| blank.name == name) {
                return Err(Error::value(format!(
                    "{{{name}}} stands twice; give each placeholder its own name"
                )));
            }
            template.0.extend([
                Part::Blank(Blank::new(name, placeholders.get(name), count)?),
                Part::Literal(rest.into()),
            ]);
        }
        if template.blanks().count() > MAX_PLACEHOLDERS {
            return Err(Error::limit(format!(
                "a template has at most {MAX_PLACEHOLDERS} placeholders"
            )));
        }
        Ok(template)
    }

    pub(super) fn blanks(&self) -> impl Iterator<Item = &Blank> {
        self.0
            .iter()
            .filter_map(|part| if let Part::Blank(blank) = part { Some(blank) } else { None })
    }

    /// The text with each placeholder replaced.
    pub(super) fn fill(&self, mut value: impl FnMut(&Blank) -> String) -> String {
        let piece = |part: &Part| match part {
            Part::Literal(text) => text.clone(),
            Part::Blank(blank) => value(blank),
        };
        self.0.iter().map(piece).collect()
    }

    /// The length of a key whose values have the given lengths.
    pub(super) fn length(&self, of: impl Fn(&Blank) -> u32) -> u64 {
        self.fill(|_| String::new()).len() as u64
            + self.blanks().map(|blank| u64::from(of(blank))).sum::<u64>()
    }
}

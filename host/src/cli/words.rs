//! The words after a flag, as a value of the field's type. What does not fit is passed on as
//! text, so that the core words the error as it does in every host.

use std::path::Path;

use memtwin_core::request::{self, Source};
use memtwin_core::{Error, Host, Result};
use serde_json::{Map, Value};

use crate::shape::Shape;

/// The value that the words given for one field spell, if any were given.
pub(super) fn read(
    words: &[&str],
    shape: &Shape,
    definitions: &Value,
    host: &Host,
) -> Result<Option<Value>> {
    let reader = Reader { definitions, host };
    let forms = shape.forms(definitions);
    let item = forms
        .iter()
        .find_map(|form| if let Shape::List(item) = form { Some(&**item) } else { None });
    match (words, item) {
        ([], _) => Ok(None),
        ([only], Some(item))
            if is_whole_list(only) || (forms.len() > 1 && !reader.splits(only, item)) =>
        {
            reader.one(only, shape).map(Some)
        }
        (_, Some(item)) => {
            let split = |word: &&'_ str| {
                if reader.splits(word, item) {
                    word.split(',').map(|part| part.trim().to_owned()).collect()
                } else {
                    vec![(*word).to_owned()]
                }
            };
            let mut items = Vec::new();
            for word in words.iter().flat_map(split) {
                match reader.one(&word, item)? {
                    Value::Array(several) if !matches!(item, Shape::List(_)) => {
                        items.extend(several)
                    }
                    one => items.push(one),
                }
            }
            Ok(Some(items.into()))
        }
        ([only], None) => reader.one(only, shape).map(Some),
        (_, None) => {
            let mut merged = Map::new();
            for word in words {
                let Value::Object(fields) = reader.one(word, shape)? else {
                    return Err(Error::request(format!(
                        "this takes one value, and got {}",
                        words.join(" and ")
                    )));
                };
                merged.extend(fields);
            }
            Ok(Some(merged.into()))
        }
    }
}

fn is_whole_list(word: &str) -> bool {
    word.starts_with('[') && inline(word).is_ok()
}

struct Reader<'a> {
    definitions: &'a Value,
    host: &'a Host,
}

impl Reader<'_> {
    /// Whether commas in `word` separate items, which they do not in a table or a file's name.
    fn splits(&self, word: &str, item: &Shape) -> bool {
        word.contains(',') && !word.contains(['=', '{']) && !item.holds("Source")
    }

    fn one(&self, word: &str, shape: &Shape) -> Result<Value> {
        let forms = shape.forms(self.definitions);
        let has = |wanted: fn(&Shape) -> bool| {
            forms.iter().any(|form| wanted(form) || *form == Shape::Any)
        };
        let takes_text = forms.iter().any(|form| matches!(form, Shape::Text | Shape::Literal(_)));
        let is_table = |form: &Shape| matches!(form, Shape::Record(_) | Shape::Map(_));
        let takes_table = has(is_table);
        let is_file = Path::new(word).is_file();
        if shape.holds("Source") {
            Ok(word.into())
        } else if (takes_table && word.starts_with('{'))
            || (has(|form| matches!(form, Shape::List(_))) && is_whole_list(word))
        {
            inline(word)
        } else if takes_table && is_file && !takes_text {
            let text = self.host.read_text(&Source::Path(word.into()))?;
            let value = if word.ends_with(".json") {
                request::json(&text)
            } else {
                request::parse_toml(&text)
            };
            value.map_err(|error| error.in_file(word))
        } else if forms.iter().any(is_table) && !is_file && word.contains('=') {
            self.pairs(word, &forms)
        } else if let (true, Ok(flag)) =
            (has(|form| *form == Shape::Bool), word.to_lowercase().parse::<bool>())
        {
            Ok(flag.into())
        } else if has(|form| matches!(form, Shape::Integer | Shape::Number)) {
            Ok(number(word).unwrap_or_else(|| word.into()))
        } else {
            Ok(word.into())
        }
    }

    /// `a=1,b=x,y` as a table. A part with no `=` continues the value before it.
    fn pairs(&self, word: &str, forms: &[Shape]) -> Result<Value> {
        let mut pairs: Vec<(String, String)> = Vec::new();
        for part in word.split(',') {
            match (part.split_once('='), pairs.last_mut()) {
                (Some((name, value)), _) => pairs.push((name.trim().into(), value.into())),
                (None, Some((_, value))) => *value += &format!(",{part}"),
                (None, None) => {
                    return Err(Error::request(format!("expected name=value, got {part:?}")));
                }
            }
        }
        let mut table = Map::new();
        for (name, text) in pairs {
            let shape = forms.iter().find_map(|form| match form {
                Shape::Record(fields) => {
                    fields.iter().find(|field| field.name == name).map(|field| &field.shape)
                }
                Shape::Map(value) => Some(&**value),
                _ => None,
            });
            let value = read(&[&text], shape.unwrap_or(&Shape::Any), self.definitions, self.host);
            table.insert(
                name.clone(),
                value.map_err(|error| error.in_field(&name))?.unwrap_or_default(),
            );
        }
        Ok(table.into())
    }
}

/// A JSON value, or a TOML inline table or array.
pub(super) fn inline(word: &str) -> Result<Value> {
    request::json(word).or_else(|_| {
        request::parse_toml::<Value>(&format!("value = {word}"))
            .map(|mut table| table["value"].take())
    })
}

fn number(word: &str) -> Option<Value> {
    let digits = word.replace('_', "");
    let number = digits.parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some(match digits.parse::<u64>() {
        Ok(whole) => whole.into(),
        Err(_) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
        Err(_) => number.into(),
    })
}

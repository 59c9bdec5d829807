//! A request kept in a TOML file.

use std::path::Path;

use clap::ArgMatches;
use memtwin_core::request::{Source, locate_in_toml, parse_toml};
use memtwin_core::{Error, Host, Result};
use serde_json::{Map, Value};

use super::flags::values;
use crate::shape::{Field, Shape};

pub(super) struct RequestFile {
    path: String,
    text: String,
    fields: Map<String, Value>,
}

impl RequestFile {
    pub(super) fn read(path: &str, host: &Host) -> Result<Self> {
        let text = host.read_text(&Source::Path(path.into()))?;
        let fields = parse_toml(&text).map_err(|error| error.in_file(path))?;
        Ok(Self { path: path.into(), text, fields })
    }

    /// The request that a lone word names, unless the word is a value for `argument`.
    pub(super) fn from_bare_word(
        word: &str,
        argument: Option<&Field>,
        host: &Host,
    ) -> Result<Option<Self>> {
        let Some(argument) = argument else { return Self::read(word, host).map(Some) };
        if !word.ends_with(".toml") || !Path::new(word).is_file() {
            return Ok(None);
        }
        // A design or a fleet can be a TOML file too, but only a request has a field of that name.
        let file = Self::read(word, host)?;
        let is_data = argument.shape.holds("Source") || argument.shape.holds("KeySource");
        Ok((is_data || file.fields.contains_key(&argument.name)).then_some(file))
    }

    /// The request, with the files that it names found beside it.
    pub(super) fn request(&self, fields: &[Field]) -> Map<String, Value> {
        let folder = Path::new(&self.path).parent().unwrap_or(Path::new(""));
        let mut request = self.fields.clone();
        for field in fields
            .iter()
            .filter(|field| !field.shape.clone().into_variants().contains(&Shape::Text))
        {
            let values = match request.get_mut(&field.name) {
                Some(Value::Array(_)) if field.shape.holds("KeySource") => continue,
                Some(Value::Array(several)) => several.iter_mut().collect(),
                one => Vec::from_iter(one),
            };
            let paths = values.into_iter().filter_map(|value| {
                if value.is_object() { value.get_mut("file") } else { Some(value) }
            });
            for path in paths {
                if let Some(beside) =
                    path.as_str().map(|name| folder.join(name)).filter(|beside| beside.is_file())
                {
                    *path = beside.to_string_lossy().into();
                }
            }
        }
        request
    }

    /// Adds this file and the line to an error in a field that no flag replaced.
    pub(super) fn locate(&self, error: Error, matches: &ArgMatches) -> Error {
        let outermost = error.field().and_then(|field| field.split(['.', '[']).next());
        if outermost.is_none_or(|name| !values(matches, name).is_empty()) {
            return error;
        }
        locate_in_toml(&self.text, error).in_file(&self.path)
    }
}

//! An operation's flags, made from the schema of its request, and the request that they spell.

use std::io::IsTerminal;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command};
use memtwin_core::operations::Operation;
use memtwin_core::request::bare_text;
use memtwin_core::{Error, Host, Result};
use serde_json::{Map, Value, json};

use super::fleet_flags::FleetFlags;
use super::request_file::RequestFile;
use super::{output, words};
use crate::shape::{self, Field, Shape};

const BARE: &str = "bare words";
const FILE: &str = "request file";
const SINGLE_KEY: &str = "single key";

pub(super) struct Flags {
    operation: &'static Operation,
    about: String,
    fields: Vec<Field>,
    definitions: Value,
}

impl Flags {
    pub(super) fn of(operation: &'static Operation) -> Self {
        let mut schema = operation.schema();
        let definitions = schema["$defs"].take();
        Self { operation, about: shape::help(&schema), fields: shape::fields(&schema), definitions }
    }

    fn argument(&self) -> Option<&Field> {
        self.fields.iter().find(|field| Some(field.name.as_str()) == self.operation.argument)
    }

    fn plain_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.shape.holds("Fleet"))
    }

    pub(super) fn add_to(&self, command: Command) -> Command {
        let file = Arg::new(FILE)
            .long("request")
            .value_name("FILE")
            .help("A TOML file that holds the request; flags override it");
        let bare = match self.argument() {
            Some(field) => Arg::new(BARE)
                .value_name(field.name.to_uppercase())
                .num_args(1..)
                .help(field.help.clone()),
            None => Arg::new(BARE).value_name("REQUEST.toml").help("The same as --request"),
        };
        let mut command = command.before_help(self.about.clone()).arg(bare).arg(file);
        for field in self.plain_fields() {
            command = command.arg(flag(field, &field.name, &self.definitions));
            if field.name == "keys" && field.shape.holds("KeySource") {
                command = command.mut_arg("keys", |keys| {
                    keys.value_name("FILE")
                        .help("A file with one key per line, or - for standard input")
                });
                let key =
                    Arg::new(SINGLE_KEY).long("key").value_name("KEY").action(ArgAction::Append);
                command =
                    command.arg(key.conflicts_with("keys").help("One key; repeat it for more"));
            }
        }
        command
            .args(FleetFlags::new(&self.fields, &self.definitions).arguments())
            .args(output::arguments())
    }

    /// The request that `matches` spells, and the file that it started from.
    pub(super) fn request(
        &self,
        matches: &ArgMatches,
        host: &Host,
    ) -> Result<(Value, Option<RequestFile>)> {
        let mut bare = values(matches, BARE);
        let mut file = matches
            .get_one::<String>(FILE)
            .map(|path| RequestFile::read(path, host))
            .transpose()?;
        if let ([path], None) = (&bare[..], &file) {
            file = RequestFile::from_bare_word(path, self.argument(), host)?;
            bare.retain(|_| file.is_none());
        }
        let mut request: Map<String, Value> =
            file.as_ref().map(|file| file.request(&self.fields)).unwrap_or_default();
        let bare_words_of =
            |field: &Field| if self.argument() == Some(field) { bare.clone() } else { vec![] };
        for field in self.plain_fields() {
            let (mut given, mut bare) = (values(matches, &field.name), bare_words_of(field));
            let value = if field.shape.holds("KeySource") {
                if bare == ["-"] {
                    given.append(&mut bare);
                }
                bare.extend(if field.name == "keys" {
                    values(matches, SINGLE_KEY)
                } else {
                    vec![]
                });
                let piped = field.required
                    && !request.contains_key(&field.name)
                    && !std::io::stdin().is_terminal();
                match (given.as_slice(), bare.is_empty()) {
                    ([], true) => piped.then(|| json!("-")),
                    ([], false) => Some(json!(bare)),
                    ([path], true) => Some(json!(path)),
                    _ => {
                        return Err(Error::request(
                            "give one file of keys, or the keys themselves",
                        )
                        .in_field(&field.name));
                    }
                }
            } else {
                given.extend(bare);
                words::read(&given, &field.shape, &self.definitions, host)
                    .map_err(|error| error.in_field(&field.name))?
            };
            request.extend(value.map(|value| (field.name.clone(), value)));
        }
        FleetFlags::new(&self.fields, &self.definitions).apply(
            matches,
            bare_words_of,
            &mut request,
            host,
        )?;
        Ok((request.into(), file))
    }
}

/// The flag called `name` that fills `field`.
pub(super) fn flag(field: &Field, name: &str, definitions: &Value) -> Arg {
    let forms = field.shape.forms(definitions);
    let items = forms.iter().flat_map(|form| {
        if let Shape::List(item) = form { item.forms(definitions) } else { vec![form.clone()] }
    });
    let mut choices: Vec<String> = Vec::new();
    for item in items {
        if let Shape::Literal(choice) = item
            && !choices.contains(&choice)
        {
            choices.push(choice);
        }
    }
    let mut help = field.help.trim_end_matches('.').to_owned();
    if !choices.is_empty() && choices.len() <= 12 {
        help += &format!(" [{}]", choices.join(", "));
    }
    if let Some(default) = field.default.as_ref().filter(|default| !default.is_object()) {
        help += &format!(" [default: {}]", bare_text(default));
    }
    let flag =
        Arg::new(name.to_owned()).long(name.replace('_', "-")).help(help).action(ArgAction::Append);
    let named =
        ["Source", "Size", "Duration", "Rate"].into_iter().find(|name| field.shape.holds(name));
    match (forms.as_slice(), named) {
        ([Shape::Bool], _) => flag
            .value_name("BOOL")
            .value_parser(BoolishValueParser::new().map(|on| on.to_string()))
            .hide_possible_values(true)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        (_, Some("Source")) => flag.value_name("FILE"),
        (_, Some(name)) => flag.value_name(name.to_uppercase()),
        ([Shape::Integer | Shape::Number], _) => flag.value_name("N").allow_negative_numbers(true),
        _ => flag.value_name(field.name.rsplit('_').next().unwrap_or_default().to_uppercase()),
    }
}

pub(super) fn values<'a>(matches: &'a ArgMatches, id: &str) -> Vec<&'a str> {
    let given = matches.try_get_many::<String>(id).ok().flatten();
    given.into_iter().flatten().map(String::as_str).collect()
}

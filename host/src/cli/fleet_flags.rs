//! The flags that describe a request's fleets. `--client` and the like apply to every fleet,
//! and `--after-client` to the one called `after`.

use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches};
use memtwin_core::{Error, Host, Result};
use serde_json::{Map, Value, json};

use super::flags::{flag, values};
use super::words;
use crate::shape::{self, Field, Shape};

const SERVERS_HELP: &str = "host[:port[:weight]],... or a configuration file";
const FILE_ENDINGS: [&str; 14] = [
    "txt", "list", "csv", "tsv", "cfg", "conf", "ini", "env", "json", "yml", "yaml", "toml", "php",
    "py",
];

pub(super) struct FleetFlags<'a> {
    request: &'a [Field],
    definitions: &'a Value,
    /// The fields of a fleet that have flags.
    parts: Vec<Field>,
}

impl<'a> FleetFlags<'a> {
    pub(super) fn new(request: &'a [Field], definitions: &'a Value) -> Self {
        let mut parts = shape::fields(&definitions["Fleet"]);
        parts.retain(|part| {
            part.client_option || ["servers", "client", "pool"].contains(&part.name.as_str())
        });
        Self { request, definitions, parts }
    }

    fn fleets(&self) -> impl Iterator<Item = &'a Field> + use<'a> {
        self.request.iter().filter(|field| field.shape.holds("Fleet"))
    }

    /// The request's own field keeps a name that a client option also has.
    fn is_shared(&self, part: &Field) -> bool {
        self.request.iter().all(|field| field.name != part.name)
    }

    pub(super) fn arguments(&self) -> Vec<Arg> {
        let mut arguments = Vec::new();
        let several = self.fleets().count() > 1;
        for fleet in self.fleets() {
            let help = format!("{}: {SERVERS_HELP}", fleet.help.trim_end_matches('.'));
            let whole = Arg::new(fleet.name.clone())
                .long(fleet.name.replace('_', "-"))
                .value_name("SERVERS");
            arguments.push(whole.action(ArgAction::Append).help(help).help_heading("Fleet"));
            arguments.extend(self.parts.iter().map(|part| {
                let own = flag(part, &format!("{}_{}", fleet.name, part.name), self.definitions);
                let help = format!(
                    "The client of that fleet alone; --{}-OPTION sets any option likewise",
                    fleet.name
                );
                own.help(help).help_heading("Fleet").hide(!(several && part.name == "client"))
            }));
        }
        for part in
            self.parts.iter().filter(|part| self.fleets().count() > 0 && self.is_shared(part))
        {
            let shared = flag(part, &part.name, self.definitions);
            arguments.push(match part.name.as_str() {
                _ if part.client_option => {
                    shared.help_heading("Client options (see `memtwin clients`)")
                }
                "servers" => {
                    shared.help(format!("The servers: {SERVERS_HELP}")).help_heading("Fleet")
                }
                _ => shared.help_heading("Fleet"),
            });
        }
        arguments
    }

    /// Lays the flags over the fleets in `request`.
    pub(super) fn apply<'m>(
        &self,
        matches: &'m ArgMatches,
        bare_words_of: impl Fn(&Field) -> Vec<&'m str>,
        request: &mut Map<String, Value>,
        host: &Host,
    ) -> Result<()> {
        for fleet in self.fleets() {
            let words_for = |part: &Field| {
                let mut own = values(matches, &format!("{}_{}", fleet.name, part.name));
                if part.name == "servers" {
                    own.extend(
                        values(matches, &fleet.name).into_iter().chain(bare_words_of(fleet)),
                    );
                }
                if own.is_empty() && self.is_shared(part) {
                    values(matches, &part.name)
                } else {
                    own
                }
            };
            let given: Vec<_> = self
                .parts
                .iter()
                .map(|part| (part, words_for(part)))
                .filter(|(_, words)| !words.is_empty())
                .collect();
            let Some(most) = given.iter().map(|(_, words)| words.len()).max() else { continue };
            let mut fleets = match request.shift_remove(&fleet.name) {
                Some(Value::Array(several)) => several,
                one => one.into_iter().collect(),
            };
            fleets.resize(fleets.len().max(most), json!({}));
            let takes_several = fleet
                .shape
                .forms(self.definitions)
                .iter()
                .any(|form| matches!(form, Shape::List(_)));
            let count = fleets.len();
            for (part, words) in given {
                if words.len() > 1 && (!takes_several || words.len() != count) {
                    let allowed = if takes_several {
                        "once, or once for each fleet"
                    } else {
                        "once; separate servers by commas"
                    };
                    return Err(Error::request(format!("give this {allowed}"))
                        .in_field(&part.name)
                        .in_field(&fleet.name));
                }
                for (description, word) in
                    fleets.iter_mut().filter_map(Value::as_object_mut).zip(words.iter().cycle())
                {
                    if part.name == "servers" {
                        description.retain(|name, _| {
                            !["servers", "file", "config"].contains(&name.as_str())
                        });
                        description
                            .extend(servers(word).map_err(|error| error.in_field(&fleet.name))?);
                    } else {
                        description.extend(
                            words::read(&[word], &part.shape, self.definitions, host)?
                                .map(|value| (part.name.clone(), value)),
                        );
                    }
                }
            }
            request.insert(
                fleet.name.clone(),
                if count == 1 { fleets.remove(0) } else { fleets.into() },
            );
        }
        Ok(())
    }
}

/// The fields that stand for a list of servers, a file that holds one, or a whole inline fleet.
fn servers(word: &str) -> Result<Map<String, Value>> {
    if word.starts_with('{') {
        return memtwin_core::request::parse(words::inline(word)?);
    }
    // A mistyped file name must not pass for a host.
    let ending = word.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
    let like_a_file = FILE_ENDINGS.contains(&ending.as_str())
        || word.starts_with('.')
        || (word.contains('/') && !ending.starts_with("sock"));
    let is_file = word == "-"
        || Path::new(word).is_file()
        || word.contains('\\')
        || (like_a_file && !word.contains([',', ':']));
    Ok(Map::from_iter([(if is_file { "file" } else { "servers" }.to_owned(), word.into())]))
}

//! The client profiles and their options.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::job::{Job, Ready};
use crate::operations::Request;
use crate::placement::{CLIENTS, Client, OptionKind, OptionSpec, spell_options};
use crate::report::{Describe, Table, Unit, View};
use crate::{Host, Result};

/// Lists the client profiles, their options and defaults, and the library version that each was
/// recorded from.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientsRequest {
    /// One profile to show in full.
    pub client: Option<String>,
}

/// The client profiles.
#[derive(Serialize, JsonSchema)]
pub struct ClientsReport {
    /// The profiles.
    pub clients: Vec<ClientProfile>,
}

/// How one library or proxy is modelled.
#[derive(Serialize, JsonSchema)]
pub struct ClientProfile {
    /// The name to give as `client`.
    pub name: String,
    /// The library that it stands for.
    pub library: String,
    /// The version that it was checked against.
    pub version: String,
    /// Its options.
    pub options: Vec<ClientOption>,
}

/// One option of a client.
#[derive(Serialize, JsonSchema)]
pub struct ClientOption {
    /// Its name.
    pub name: String,
    /// Its value when not set.
    pub default: Value,
    /// The names that it accepts, if it is a choice.
    pub choices: Vec<String>,
    /// What it does.
    pub help: String,
}

impl Request for ClientsRequest {
    const NAME: &'static str = "clients";
    const SUMMARY: &'static str = "List the client profiles and their options";
    const POSITIONAL: &'static [&'static str] = &["client"];
    const ARGUMENT: Option<&'static str> = Some("client");
    const EXAMPLES: &'static [&'static str] = &["memtwin clients", "memtwin clients twemproxy"];

    type Report = ClientsReport;

    fn start(self, _: &Host) -> Result<impl Job<Report = ClientsReport>> {
        let chosen = Client::requested(self.client.as_deref())?;
        let option = |spec: &OptionSpec| ClientOption {
            name: spec.name.into(),
            default: spec.default_value(),
            choices: match spec.kind {
                OptionKind::Choice(names) => names.iter().map(|&name| name.into()).collect(),
                _ => vec![],
            },
            help: spec.help.into(),
        };
        let profile = |client: &Client| ClientProfile {
            name: client.name.into(),
            library: client.library.into(),
            version: client.version.into(),
            options: client.all_options().map(option).collect(),
        };
        Ok(Ready(ClientsReport {
            clients: chosen.map_or(CLIENTS, std::slice::from_ref).iter().map(profile).collect(),
        }))
    }
}

impl Describe for ClientsReport {
    fn describe(&self) -> View {
        let text = |name, label| (name, label, Unit::Text);
        if let [client] = self.clients.as_slice() {
            let mut view = View::new(
                "Clients",
                format!("{}: {} {}", client.name, client.library, client.version),
            );
            let columns = [
                text("name", "Option"),
                text("default", "Default"),
                text("choices", "Choices"),
                text("help", "Meaning"),
            ];
            view.table(Table::of("", &client.options, &columns).without_empty_columns());
            return view;
        }
        let row = |client: &ClientProfile| {
            let options =
                client.options.iter().filter(|option| option.name != "key_prefix").map(|option| {
                    match &option.default {
                        unset if unset == "" || unset == false => option.name.clone(),
                        default => spell_options([(&option.name, default)], ""),
                    }
                });
            json!({ "name": client.name, "library": client.library, "version": client.version, "options": Vec::from_iter(options) })
        };
        let headline = "The client profiles. Each also takes key_prefix; `memtwin clients NAME` shows one in full.";
        let columns = [
            text("name", "Client"),
            text("library", "Library"),
            text("version", "Version"),
            text("options", "Options and defaults"),
        ];
        let mut view = View::new("Clients", headline);
        view.table(Table::of("", self.clients.iter().map(row), &columns));
        view
    }
}

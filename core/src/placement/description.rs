//! A fleet as it is written in a request: its servers or a configuration, a client and options.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::import::{Config, ImportNote, Pool};
use super::{CLIENTS, Client, Fleet, OptionKind, OptionSpec, ServerList};
use crate::request::{Source, parse, via_json};
use crate::{Error, Host, Result};

impl Fleet {
    /// Builds a fleet from its description, reading through `host` any file that it names.
    pub fn from_description(mut description: Value, host: &Host) -> Result<Self> {
        read_fleet_files(&mut description, host)?;
        parse(description)
    }

    fn from_fields(mut fields: Map<String, Value>) -> Result<Self> {
        fields.retain(|_, value| !value.is_null());
        let file: Option<String> = take(&mut fields, "file")?;
        let pool: Option<String> = take(&mut fields, "pool")?;
        let given_client: Option<String> = take(&mut fields, "client")?;
        let config: Option<String> = take(&mut fields, "config")?;
        let in_source = |error: Error| match &file {
            Some(file) => error.in_file(file),
            None if config.is_some() && error.field().is_none() => error.in_field("config"),
            None => error,
        };
        let mut found = match (take::<ServerList>(&mut fields, "servers")?, &config) {
            (Some(servers), None) if pool.is_none() => Pool::of(servers.0),
            (None, Some(text)) => Config::parse(text)
                .and_then(|config| config.into_pool(pool.as_deref()))
                .map_err(in_source)?,
            (None, None) => {
                return Err(Error::request("this is required, or a file that lists them")
                    .in_field("servers"));
            }
            (Some(_), _) => {
                return Err(Error::request("give either servers, or a file and its pool")
                    .in_field("servers"));
            }
        };
        found.notes.extend(take::<Vec<ImportNote>>(&mut fields, "notes")?.unwrap_or_default());
        found.fleet(Client::requested(given_client.as_deref())?, &fields).map_err(in_source)
    }
}

fn take<T: DeserializeOwned>(fields: &mut Map<String, Value>, name: &str) -> Result<Option<T>> {
    fields.shift_remove(name).map(parse).transpose().map_err(|error| error.in_field(name))
}

/// Puts the text of each `file` that a fleet, or a list of fleets, names into its `config`.
pub(crate) fn read_fleet_files(description: &mut Value, host: &Host) -> Result<()> {
    match description {
        Value::Array(fleets) => fleets.iter_mut().enumerate().try_for_each(|(index, fleet)| {
            read_fleet_files(fleet, host).map_err(|error| error.in_field(format_args!("[{index}]")))
        }),
        Value::Object(fields) if fields.get("config").is_none_or(Value::is_null) => {
            if let Some(file) = take::<Option<Source>>(fields, "file")?.flatten() {
                fields.insert("config".into(), host.read_text(&file)?.into());
                fields.insert("file".into(), file.name().into());
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

impl<'de> Deserialize<'de> for Fleet {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::Object(fields) => Self::from_fields(fields),
            _ => Err(Error::request("expected a fleet: a table with servers and a client")),
        })
    }
}

impl Serialize for Fleet {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut description = json!({ "servers": self.servers(), "client": self.client().name });
        self.options().iter().for_each(|(name, value)| description[name] = value.clone());
        if !self.notes.is_empty() {
            description["notes"] = json!(self.notes);
        }
        description.serialize(to)
    }
}

impl JsonSchema for Fleet {
    fn schema_name() -> Cow<'static, str> {
        "Fleet".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let described = |mut schema: Schema, description: &str| {
            schema.insert("description".into(), description.into());
            schema
        };
        let text = |description: &str| json!({ "type": "string", "description": description });
        let mut properties = json!({
            "servers": described(generator.subschema_for::<ServerList>(), "The servers, as host[:port[:weight]]."),
            "client": {
                "description": "The client library or proxy that places the keys.",
                "type": "string",
                "enum": CLIENTS.iter().map(|client| client.name).collect::<Vec<_>>(),
            },
        });
        if generator.contract().is_deserialize() {
            properties["file"] = text("A server list or configuration file to read instead.");
            properties["config"] = text("The text of such a file.");
            properties["pool"] = text("Which of the file's pools to use, where it has several.");
        }
        for OptionSpec { name, kind, help } in CLIENTS.iter().flat_map(Client::all_options) {
            let kind = match kind {
                OptionKind::Choice(_) | OptionKind::Text => "string",
                OptionKind::Flag(_) => "boolean",
                OptionKind::Number(_) => "integer",
            };
            properties[name] =
                json!({ "type": kind, "description": help, "x-client-option": true });
        }
        properties["notes"] = described(
            generator.subschema_for::<Vec<ImportNote>>(),
            "What reading the file assumed or noticed.",
        )
        .into();
        let required =
            if generator.contract().is_serialize() { vec!["servers", "client"] } else { vec![] };
        json_schema!({
            "description": "Servers, the client that places keys on them, and its options.",
            "type": "object",
            "properties": properties,
            "required": required,
        })
    }
}

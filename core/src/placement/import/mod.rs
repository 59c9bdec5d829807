//! Server lists in the forms that people hold them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Client, Server, ServerList};
use crate::{Error, Result};

/// One pool of a configuration.
#[derive(Clone, Debug, Default)]
pub struct Imported {
    /// Its servers, in the file's order.
    pub servers: Vec<Server>,
    /// The client, where the file reveals it.
    pub client: Option<&'static Client>,
    /// The client's options that the file reveals.
    pub options: Map<String, Value>,
    /// What was assumed or noticed.
    pub notes: Vec<ImportNote>,
}

/// Something assumed or noticed in reading a configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportNote {
    /// A stable name for a trap that was noticed. An assumption has none.
    pub code: Option<String>,
    /// The note, as a sentence.
    pub message: String,
}

/// Reads one pool of the configuration in `text`, which came from `file` if that is given.
pub fn read(text: &str, _file: Option<&str>, pool: Option<&str>) -> Result<Imported> {
    if let Some(pool) = pool.filter(|&pool| pool != "default") {
        return Err(Error::unknown("pool", pool, ["default"]));
    }
    Ok(Imported { servers: text.parse::<ServerList>()?.0, ..Imported::default() })
}

//! One pool of a configuration, as the readers of each form build it up.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::too_many_servers;
use crate::choice::choice;
use crate::placement::server::entries;
use crate::placement::{Client, Fleet, MAX_SERVERS, Server};
use crate::{Error, Result};

/// One pool of a configuration.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    /// Its name in the file, or `default`.
    pub name: String,
    /// Its servers, in the file's order.
    pub servers: Vec<ListedServer>,
    /// The client, where the file reveals it.
    pub client: Option<&'static Client>,
    /// The client's options that the file reveals.
    pub options: Map<String, Value>,
    /// What was assumed or noticed.
    pub notes: Vec<ImportNote>,
    /// Why the list is not known in full, if it is not.
    pub failure: Option<Error>,
    /// The options whose values cannot be read from the file, each with the reason.
    pub unsettled: BTreeMap<&'static str, Error>,
    /// Whether a server has a weight over 1, which libmemcached minds as behaviours are set.
    pub(super) has_heavy_server: bool,
}

/// A server, with what the file wrote about it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ListedServer {
    /// The server.
    #[serde(flatten)]
    pub server: Server,
    /// Whether the file gives the port, or else it is a default.
    pub port_written: bool,
    /// Whether the file gives the weight, or else it is 1.
    pub weight_written: bool,
    /// The address that ElastiCache gives beside the host name.
    pub ip: Option<String>,
}

choice! {
    /// A way in which a configuration does something other than what it seems to say.
    pub enum Trap {
        /// The client never reads a setting that the file has.
        IgnoredSetting = "ignored_setting",
        /// Zend's backend does not read `tcp_port`.
        IgnoredTcpPort = "ignored_tcp_port",
        /// A missing port means something other than 11211.
        UnexpectedPort = "unexpected_port",
    }
}

/// Something assumed or noticed in reading a configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportNote {
    /// The trap that was noticed. An assumption has none.
    pub code: Option<Trap>,
    /// The note, as a sentence.
    pub message: String,
    /// The line that it is about.
    pub line: Option<u64>,
    /// What to write instead, for a trap.
    pub fix: Option<String>,
}

impl From<Server> for ListedServer {
    fn from(server: Server) -> Self {
        Self { port_written: true, weight_written: server.weight != 1, ip: None, server }
    }
}

impl ListedServer {
    /// Reads `host[:port[:weight]]`, or a socket's path with or without `unix:`.
    pub(super) fn from_entry(entry: &str) -> Result<Self> {
        let entry = without_socket_scheme(entry.trim());
        let server: Server = entry.parse()?;
        let numbers = entry.rsplit(']').next().unwrap_or(entry).matches(':').count();
        let port_written = numbers > 0 && !server.is_socket();
        let weight_written = numbers > usize::from(port_written);
        Ok(Self { server, port_written, weight_written, ip: None })
    }

    /// Reads a server whose port and weight are written apart from its host.
    pub(super) fn from_parts(host: &str, port: Option<&str>, weight: Option<&str>) -> Result<Self> {
        let host = without_socket_scheme(host.trim());
        let bare_ipv6 = host.matches(':').count() > 1 && !host.starts_with('[');
        let mut listed = match bare_ipv6 {
            true => Self::from_entry(&format!("[{host}]")),
            false => Self::from_entry(host),
        }?;
        let bad = |what: &str, text: &str| Error::value(format!("\"{text:.80}\" is not a {what}"));
        if let Some(port) = port.filter(|_| !listed.server.is_socket()) {
            if listed.port_written {
                return Err(Error::value(format!("{host:?} has a port, and another is given")));
            }
            listed.server.port = whole(port).ok_or_else(|| bad("port from 1 to 65535", port))?;
            listed.port_written = true;
        }
        if let Some(weight) = weight {
            listed.server.weight = whole(weight).ok_or_else(|| bad("whole weight", weight))?;
            listed.weight_written = true;
        }
        listed.server = listed.server.checked()?;
        Ok(listed)
    }
}

/// A whole number, which a data frame may have saved as `2.0`.
fn whole<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let number = text.trim().parse().ok().filter(|&n: &f64| n >= 0.0 && n.fract() == 0.0)?;
    T::try_from(number as u64).ok()
}

/// For the settings of PHP and libmemcached, where a weight of 0 means 1.
pub(super) fn at_least_one(weight: &str) -> &str {
    if weight.trim() == "0" { "1" } else { weight }
}

fn without_socket_scheme(entry: &str) -> &str {
    let path = entry.strip_prefix("unix://").or_else(|| entry.strip_prefix("unix:"));
    path.filter(|path| path.starts_with('/')).unwrap_or(entry)
}

/// The error for a value that only running the file would give.
pub(super) fn computed(what: &str, line: u64) -> Error {
    Error::malformed(format!("{what} is worked out at run time, so the file does not tell it"))
        .at_line(line)
}

impl Pool {
    /// A pool that no file named.
    pub fn of(servers: Vec<Server>) -> Self {
        Self { servers: servers.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub(super) fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(super) fn set_client(&mut self, name: &str) {
        self.client = Client::named(name).ok();
    }

    pub(super) fn is_for(&self, client: &str) -> bool {
        self.client.is_some_and(|own| own.name == client)
    }

    /// Adds a server, or records why it cannot be read.
    pub(super) fn add(&mut self, server: Result<ListedServer>, line: u64) {
        match server {
            Ok(_) if self.servers.len() == MAX_SERVERS => {
                self.fail(too_many_servers().at_line(line))
            }
            Ok(listed) => {
                self.has_heavy_server |= listed.server.weight > 1;
                self.servers.push(listed);
            }
            Err(error) if error.line().is_some() => self.fail(error),
            Err(error) => self.fail(error.at_line(line)),
        }
    }

    /// Adds each of the entries that commas, semicolons or spaces separate.
    pub(super) fn add_entries(&mut self, text: &str, line: u64) {
        let unquoted = entries(text).map(|entry| entry.trim_matches(['"', '\'']));
        for entry in unquoted.filter(|entry| !entry.is_empty()) {
            if self.servers.len() == MAX_SERVERS && self.failure.is_some() {
                return;
            }
            self.add(ListedServer::from_entry(entry), line);
        }
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Sets an option, or records that the client's profile has no such value.
    pub(super) fn set(&mut self, option: &'static str, value: impl Into<Value>, line: u64) {
        let value = value.into();
        let checked = self.client.map(|client| client.options_from([(option, &value)]));
        match checked.transpose() {
            Ok(checked) => {
                let canonical = checked.and_then(|options| options.get(option).cloned());
                self.options.insert(option.into(), canonical.unwrap_or(value));
                self.unsettled.remove(option);
            }
            Err(error) => self.unsettle(option, error.at_line(line)),
        }
    }

    pub(super) fn unsettle(&mut self, option: &'static str, error: Error) {
        self.options.shift_remove(option);
        self.unsettled.insert(option, error);
    }

    pub(super) fn assume(&mut self, message: impl Into<String>) {
        self.notes.push(ImportNote { code: None, message: message.into(), line: None, fix: None });
    }

    pub(super) fn warn(&mut self, trap: Trap, line: u64, message: String, fix: String) {
        self.notes.push(ImportNote { code: Some(trap), message, line: Some(line), fix: Some(fix) });
    }

    /// The pool as a fleet. A `client` and `options` given here replace those of the file.
    pub fn fleet(
        &self,
        client: Option<&'static Client>,
        options: &Map<String, Value>,
    ) -> Result<Fleet> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let client = client.or(self.client).ok_or_else(|| {
            let reason =
                "name the client library, since each places keys in its own way; `clients` lists them";
            Error::request(reason).in_field("client")
        })?;
        // Another client's options mean nothing to this one, but a framework's prefix still does.
        let same_client =
            self.client.is_none_or(|own| own.options.as_ptr() == client.options.as_ptr());
        let applies = |name: &str| same_client || name == "key_prefix";
        let open = |name: &str| applies(name) && !options.contains_key(name);
        if let Some((name, error)) = self.unsettled.iter().find(|(name, _)| open(name)) {
            let error = Error::new(
                error.code(),
                format!("{}; give {name} beside the file", error.reason()),
            )
            .at_line(error.line().unwrap_or(1));
            return Err(error.in_field(name));
        }
        let from_file = self.options.iter().filter(|(name, _)| applies(name));
        let all = from_file.chain(options).map(|(name, value)| (name.as_str(), value));
        let servers = self.servers.iter().map(|listed| listed.server.clone()).collect();
        let mut fleet = Fleet::new(servers, client, client.options_from(all)?)?;
        fleet.notes.clone_from(&self.notes);
        Ok(fleet)
    }
}

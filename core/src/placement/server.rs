//! One entry of a server list, and the ways that people write it.

use std::borrow::Cow;
use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::MAX_NAME_BYTES;
use crate::report::abridged;
use crate::request::{parse, via_json};
use crate::{Error, Result};

/// memcached's port.
pub const DEFAULT_PORT: u16 = 11211;

/// One entry of a fleet's server list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Server {
    /// The host as the client's configuration spells it, or a socket's path. It is never resolved.
    pub host: String,
    /// The port, which is 0 for a socket.
    #[serde(default = "default_port")]
    pub port: u16,
    /// Its share of the keys relative to the others, for clients that have weights.
    #[serde(default = "default_weight")]
    pub weight: u32,
    /// The name that twemproxy, uhashring and spymemcached hash along with or instead of the address.
    #[serde(default)]
    pub name: Option<String>,
    /// Whether the client has noticed that it cannot reach this server.
    #[serde(default)]
    pub down: bool,
}

fn default_port() -> u16 {
    DEFAULT_PORT
}

fn default_weight() -> u32 {
    1
}

impl Server {
    /// A live server of weight 1.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self { host: host.into(), port, weight: 1, name: None, down: false }
    }

    /// Whether the host is the path of a Unix socket.
    pub fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    /// `host:port`, with brackets around an IPv6 host.
    pub fn address(&self) -> String {
        match &self.host {
            path if self.is_socket() => path.clone(),
            host if host.contains(':') => format!("[{host}]:{}", self.port),
            host => format!("{host}:{}", self.port),
        }
    }

    /// What two entries share when they reach the same server, wherever they stand in a list.
    pub fn identity(&self) -> String {
        if self.is_socket() { self.address() } else { self.address().to_lowercase() }
    }

    /// The entry as `host:port[:weight]`.
    pub fn entry(&self) -> String {
        match self.weight {
            1 => self.address(),
            weight => format!("{}:{weight}", self.address()),
        }
    }

    pub(super) fn full_label(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The host, with its port unless that is the usual one.
    pub fn short_label(&self) -> String {
        short_label(&self.host, self.port)
    }

    /// Refuses what no client could connect to.
    pub fn checked(mut self) -> Result<Self> {
        let refuse = |field: &str, reason: String| Err(Error::value(reason).in_field(field));
        if let Some(inner) = self.host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            self.host = inner.into();
        }
        let host = &self.host;
        if host.len().max(self.name.as_ref().map_or(0, String::len)) > MAX_NAME_BYTES {
            return Err(Error::limit(format!("a name is longer than {MAX_NAME_BYTES} bytes")));
        }
        if host.is_empty() || host.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return refuse("host", format!("{host:?} is not a host name or address"));
        }
        if self.is_socket() {
            self.port = 0;
        } else if host.contains(':') && !is_ipv6(host) {
            return refuse("host", format!("{host:?} is not an IPv6 address; give the port apart"));
        } else if self.port == 0 {
            return refuse("port", "a port is from 1 to 65535, not 0".into());
        }
        if self.weight == 0 {
            return refuse("weight", "a weight is at least 1; leave the server out instead".into());
        }
        Ok(self)
    }
}

pub(super) fn short_label(host: &str, port: u16) -> String {
    if port == DEFAULT_PORT { host.into() } else { format!("{host}:{port}") }
}

fn is_ipv6(host: &str) -> bool {
    host.split('%').next().is_some_and(|address| address.parse::<Ipv6Addr>().is_ok())
}

/// Whether `host` is punctuation, markup or an invisible mark that came along with a list.
fn is_stray_text(host: &str) -> bool {
    let is_stray = |c: char| "=\"'`({<[*|\\".contains(c) || !(c.is_ascii() || c.is_alphanumeric());
    match host.strip_prefix('[') {
        Some(bracketed) => !bracketed.contains(':'),
        None => {
            host.contains(is_stray)
                || host.starts_with("//")
                || !host.contains(char::is_alphanumeric)
        }
    }
}

/// The entries of one line of a list.
pub(super) fn entries(line: &str) -> impl Iterator<Item = &str> {
    let separates = |c: char| matches!(c, ',' | ';' | '\u{feff}') || c.is_whitespace();
    line.split(separates).filter(|entry| !entry.is_empty())
}

impl FromStr for Server {
    type Err = Error;

    /// Reads `host[:port[:weight]]`, `[IPv6][:port[:weight]]` or `/socket[:weight]`.
    fn from_str(entry: &str) -> Result<Self> {
        let entry = entry.trim();
        let refuse = |problem: &str| Error::value(format!("{:?} {problem}", abridged(entry, 80)));
        if is_ipv6(entry) || entry.starts_with("::") {
            return Err(refuse("needs brackets around the IPv6 address, as in [::1]:11211"));
        }
        let host_end = match entry.strip_prefix('[') {
            Some(_) => entry.find(']').ok_or_else(|| refuse("has no closing bracket"))? + 1,
            None => entry.find(':').unwrap_or(entry.len()),
        };
        let (host, rest) = entry.split_at(host_end);
        let mut server = Self::new(host, DEFAULT_PORT);
        if !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(refuse("is a number, not a server; write host:port:weight"));
        }
        if rest.starts_with("://") || is_stray_text(host) {
            return Err(refuse("is not host[:port[:weight]]"));
        }
        let mut numbers = rest.split(':');
        let junk = numbers.next().is_some_and(|before_colon| !before_colon.is_empty());
        if !server.is_socket()
            && let Some(port) = numbers.next()
        {
            let bad = || refuse("needs a port from 1 to 65535").in_field("port");
            server.port = port.parse().map_err(|_| bad())?;
        }
        if let Some(weight) = numbers.next() {
            let bad = || refuse("needs a whole weight from 1 to 4294967295").in_field("weight");
            server.weight = weight.parse().map_err(|_| bad())?;
        }
        if junk || numbers.next().is_some() {
            return Err(refuse("is not host[:port[:weight]]"));
        }
        server.checked()
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{name} ({})", self.address()),
            None => f.write_str(&self.address()),
        }
    }
}

impl Serialize for Server {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, to)
    }
}

impl<'de> Deserialize<'de> for Server {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Fields(#[serde(with = "Server")] Server);

        via_json(from, |value| match value {
            Value::String(entry) => entry.parse(),
            Value::Object(_) => parse::<Fields>(value)?.0.checked(),
            _ => Err(Error::request("expected \"host:port\", or a table with a host")),
        })
    }
}

/// Servers in the order configured, which is kept along with any duplicates.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ServerList(pub Vec<Server>);

impl FromStr for ServerList {
    type Err = Error;

    /// Reads entries separated by commas, semicolons, spaces or lines. `#` starts a comment.
    fn from_str(text: &str) -> Result<Self> {
        let mut servers = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            for entry in entries(line.split('#').next().unwrap_or_default()) {
                servers.push(entry.parse().map_err(|error: Error| {
                    let error = error.in_field(format_args!("[{}]", servers.len()));
                    if text.contains('\n') { error.at_line(number) } else { error }
                })?);
            }
        }
        Ok(Self(servers))
    }
}

impl<'de> Deserialize<'de> for ServerList {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::String(text) => text.parse(),
            _ => parse(value).map(Self),
        })
    }
}

impl JsonSchema for ServerList {
    fn schema_name() -> Cow<'static, str> {
        "ServerList".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let server = generator.subschema_for::<Server>();
        if generator.contract().is_serialize() {
            return json_schema!({ "type": "array", "items": server });
        }
        json_schema!({
            "description": "Servers as host[:port[:weight]], separated by commas, spaces or lines.",
            "anyOf": [
                { "type": "string" },
                { "type": "array", "items": { "anyOf": [{ "type": "string" }, server] } },
            ],
        })
    }
}

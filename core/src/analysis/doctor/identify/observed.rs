//! Where keys really are, from pairs or from each server's metadump.

use std::borrow::Cow;
use std::collections::HashMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::keys::{KeyBuffer, key_text};
use crate::placement::Server;
use crate::request::{Columns, Source, parse, via_json};
use crate::traffic::{LogLine, TextFile};
use crate::{Error, Host, Result};

/// Enough keys to tell apart clients that differ on one in 32,768.
pub(super) const MOST_KEYS: usize = 200_000;
const MOST_TITLE_LINES: u64 = 5;

/// A server's address or name, which may be given as the server's table.
pub(super) struct ObservedServer(pub(super) String);

impl<'de> Deserialize<'de> for ObservedServer {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::String(name) => Ok(Self(name)),
            table => parse(table).map(|server: Server| Self(server.address())),
        })
    }
}

impl JsonSchema for ObservedServer {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ObservedServer".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Server>()] })
    }
}

/// Keys, each with the servers that hold it. A server is the first entry with its address.
pub(super) struct Observed {
    pub(super) keys: KeyBuffer,
    pub(super) holders: Vec<Vec<i32>>,
    /// For each entry of the list, the first with the same address.
    pub(super) first_entry: Vec<i32>,
    /// Whether some keys were left unread.
    pub(super) cut_short: bool,
    positions: HashMap<Vec<u8>, usize>,
    by_name: HashMap<String, i32>,
}

impl Observed {
    pub(super) fn new(servers: &[Server]) -> Self {
        let mut by_name = HashMap::new();
        let entries = || servers.iter().zip(0..);
        let first_entry: Vec<i32> = entries()
            .map(|(server, index)| *by_name.entry(server.identity()).or_insert(index))
            .collect();
        for (server, &index) in servers.iter().zip(&first_entry) {
            by_name.extend(server.name.clone().map(|name| (name, index)));
        }
        Self {
            keys: KeyBuffer::default(),
            holders: vec![],
            first_entry,
            cut_short: false,
            positions: HashMap::new(),
            by_name,
        }
    }

    fn add(&mut self, key: &[u8], server: i32) -> Result<()> {
        match self.positions.get(key) {
            Some(&position) if self.holders[position].contains(&server) => {}
            Some(&position) => self.holders[position].push(server),
            None if self.keys.len() == MOST_KEYS => self.cut_short = true,
            None => {
                self.keys.try_push(key)?;
                self.positions.insert(key.into(), self.holders.len());
                self.holders.push(vec![server]);
            }
        }
        Ok(())
    }

    fn server(&self, name: &str) -> Option<i32> {
        let by_address = || self.by_name.get(&name.parse::<Server>().ok()?.identity());
        self.by_name.get(name.trim()).or_else(by_address).copied()
    }

    pub(super) fn add_pair(&mut self, key: &[u8], server: &str) -> Result<()> {
        let index = self.server(server).ok_or_else(|| {
            let mut names: Vec<_> = self.by_name.keys().collect();
            names.sort();
            Error::unknown("server", server, names)
        })?;
        self.add(key, index)
    }

    /// Reads lines of a key and then its server, or a table. What stands above a header is a title.
    pub(super) fn read_pairs(&mut self, source: &Source, host: &Host) -> Result<()> {
        let mut file = TextFile::open(source, host)?;
        let (mut header, mut above_header, mut lines) = (None::<Header>, None, 0);
        loop {
            let ended = file.read_some(|line| {
                if line.iter().all(|byte| b",;\t \"".contains(byte)) {
                    return Ok(());
                }
                lines += 1;
                let pair = header.as_mut().map_or_else(|| bare_pair(line), |it| it.pair(line));
                let added = pair.and_then(|(key, server)| self.add_pair(&key, &server));
                let in_head = header.is_none() && self.keys.is_empty() && lines <= MOST_TITLE_LINES;
                match added {
                    Err(error) if in_head => {
                        header = Header::read(line);
                        above_header =
                            above_header.take().or(Some(error)).filter(|_| header.is_none());
                        Ok(())
                    }
                    added => above_header.take().map_or(added, Err),
                }
            })?;
            if ended || self.cut_short {
                return above_header.map_or(Ok(()), |error| Err(error.in_file(source.name())));
            }
        }
    }

    /// Reads up to `most` keys from one server's `lru_crawler metadump`, or a plain list of its keys.
    pub(super) fn read_dump(
        &mut self,
        source: &Source,
        server: usize,
        most: usize,
        host: &Host,
    ) -> Result<()> {
        let (mut file, mut read, mut is_metadump) = (TextFile::open(source, host)?, 0, false);
        while read <= most {
            let ended = file.read_some(|line| {
                is_metadump |= line.starts_with(b"key=") && line.contains(&b' ');
                if [&b""[..], b"END", b"EN", b"OK"].contains(&line.trim_ascii()) {
                    return Ok(());
                }
                let key = match line {
                    _ if is_metadump => LogLine(line).fields(["key"])[0].key()?,
                    _ if line.starts_with(b"BUSY ")
                        || line.starts_with(b"ERROR")
                        || line.starts_with(b"CLIENT_ERROR ") =>
                    {
                        return Err(Error::malformed(
                            "the server did not give its metadump; ask it again",
                        ));
                    }
                    _ => line.into(),
                };
                read += 1;
                if read <= most { self.add(&key, self.first_entry[server]) } else { Ok(()) }
            })?;
            if ended {
                break;
            }
        }
        self.cut_short |= read > most;
        Ok(())
    }
}

/// The columns of a table of keys and their servers.
struct Header {
    columns: Columns,
    key: usize,
    server: usize,
    port: Option<usize>,
}

impl Header {
    fn read(line: &[u8]) -> Option<Self> {
        let columns = Columns::of(line);
        let key = columns.position(&["key", "cachekey"])?;
        let the_other = (columns.names.len() == 2).then(|| 1 - key);
        let server = columns.position(&Columns::SERVER).or(the_other)?;
        Some(Self { key, server, port: columns.position(&["port"]), columns })
    }

    fn pair(&mut self, line: &[u8]) -> Result<(Vec<u8>, String)> {
        let cells = self.columns.cells(line);
        let cell = |column: usize| cells.get(column).filter(|cell| !cell.is_empty());
        let (key, server) = cell(self.key).zip(cell(self.server)).ok_or_else(not_a_pair)?;
        let port = self.port.and_then(cell).map(|port| format!(":{}", key_text(port)));
        Ok((key.clone(), key_text(server) + &port.unwrap_or_default()))
    }
}

/// With no header, the server is the last word, and the key may hold any byte.
fn bare_pair(line: &[u8]) -> Result<(Vec<u8>, String)> {
    let separates = |byte: &u8| b",;\t ".contains(byte);
    let line = &line[..line.iter().rposition(|byte| !separates(byte)).map_or(0, |last| last + 1)];
    let split = line.iter().rposition(separates).ok_or_else(not_a_pair)?;
    let (mut key, server) = (line[..split].trim_ascii_end(), key_text(&line[split + 1..]));
    if line[split] == b' ' {
        key = key.strip_suffix(b",").or(key.strip_suffix(b";")).unwrap_or(key);
    }
    let key = match key {
        [] => return Err(not_a_pair()),
        [b'"', inner @ .., b'"'] => String::from_utf8_lossy(inner).replace("\"\"", "\"").into(),
        bare => bare.into(),
    };
    Ok((key, server.trim_matches('"').into()))
}

fn not_a_pair() -> Error {
    Error::malformed("expected a key and then its server, with a comma, tab or space between")
}

//! Where keys really are, from pairs or from each server's metadump.

use std::collections::HashMap;

use crate::keys::{KeyBuffer, key_text};
use crate::placement::Server;
use crate::request::Source;
use crate::traffic::{LogLine, TextFile};
use crate::{Error, Host, Result};

/// Enough keys to tell apart clients that differ on one in 32,768.
pub(super) const MOST_KEYS: usize = 200_000;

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

    /// Reads lines of a key and then its server. What stands above a header is a title.
    pub(super) fn read_pairs(&mut self, source: &Source, host: &Host) -> Result<()> {
        let (mut file, mut above_header) = (TextFile::open(source, host)?, None);
        let mut lines = 0;
        loop {
            let ended = file.read_some(|line| {
                let line = line.trim_ascii_end();
                if line.iter().all(|byte| b",;\t \"".contains(byte)) {
                    return Ok(());
                }
                lines += 1;
                match self.read_pair(line) {
                    Ok(true) if above_header.is_none() => Ok(()),
                    Ok(false) => {
                        above_header = None;
                        Ok(())
                    }
                    Err(error) if self.keys.is_empty() && lines <= MOST_TITLE_LINES => {
                        above_header.get_or_insert(error);
                        Ok(())
                    }
                    result => Err(above_header.take().or(result.err()).unwrap_or_else(not_a_pair)),
                }
            })?;
            if ended || self.cut_short {
                return above_header.map_or(Ok(()), |error| Err(error.in_file(source.name())));
            }
        }
    }

    /// Adds the pair in `line`, or says that it is a header instead.
    fn read_pair(&mut self, line: &[u8]) -> Result<bool> {
        let split = line.iter().rposition(|byte| b",;\t ".contains(byte)).ok_or_else(not_a_pair)?;
        let (mut key, server) = (line[..split].trim_ascii_end(), key_text(&line[split + 1..]));
        if line[split] == b' ' {
            key = key.strip_suffix(b",").or(key.strip_suffix(b";")).unwrap_or(key);
        }
        let key = match key {
            [b'"', inner @ .., b'"'] => {
                String::from_utf8_lossy(inner).replace("\"\"", "\"").into_bytes()
            }
            bare => bare.into(),
        };
        let server = server.trim_matches('"');
        if self.keys.is_empty() && key.eq_ignore_ascii_case(b"key") && self.server(server).is_none()
        {
            return Ok(false);
        }
        self.add_pair(&key, server).map(|()| true)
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

const MOST_TITLE_LINES: u64 = 5;

fn not_a_pair() -> Error {
    Error::malformed("expected a key and then its server, with a comma, tab or space between")
}

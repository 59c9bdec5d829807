//! Forms that hold a server list and little else.

use super::pool::{ListedServer, Pool};
use super::{DEFAULT_POOL, behaviors};
use crate::{Code, Error, Result};

/// The lines that hold something, without comments, each with its number.
fn content(text: &str) -> impl Iterator<Item = (&str, u64)> + Clone {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line)).zip(1..);
    lines.filter(|(line, _)| line.contains(char::is_alphanumeric))
}

/// Reads `host[:port[:weight]]` entries, or a table under a header with a host column.
pub(super) fn plain(text: &str) -> Result<Pool> {
    let mut pool = Pool::named(DEFAULT_POOL);
    let header = content(text).find_map(|(line, number)| Some((Header::read(line)?, number)));
    let first = header.as_ref().map_or(0, |(_, number)| number + 1);
    for (line, number) in content(text).filter(|&(_, number)| number >= first) {
        let is_word =
            |word: &str| word.trim_matches([':', ',', '"']).chars().all(char::is_alphabetic);
        match &header {
            Some((header, _)) => pool.add(header.server(line), number),
            None if line.split_whitespace().filter(|word| is_word(word)).count() > 1
                && !line.contains(", ") =>
            {
                let reason =
                    "this line reads as prose; start a title with #, or give each server its port";
                return Err(Error::malformed(reason).at_line(number));
            }
            None => pool.add_entries(line, number),
        }
    }
    match pool.failure {
        Some(error) => Err(error),
        None if pool.servers.is_empty() => Err(Error::malformed("the file lists no servers")),
        None => Ok(pool),
    }
}

/// The columns of an inventory.
struct Header {
    separator: char,
    host: usize,
    port: Option<usize>,
    weight: Option<usize>,
}

impl Header {
    fn read(line: &str) -> Option<Self> {
        let separator = ['\t', ';', ',', ' '].into_iter().find(|&c| line.trim().contains(c));
        let separator = separator.unwrap_or(',');
        let names: Vec<String> = cells(line, separator).map(str::to_lowercase).collect();
        let column =
            |wanted: &[&str]| names.iter().position(|name| wanted.contains(&name.as_str()));
        let host = column(&["host", "hostname", "server", "servers", "address", "endpoint"])?;
        let (port, weight) = (column(&["port"]), column(&["weight"]));
        // A title such as "cache servers" is not a header.
        let is_header = separator != ' ' || port.is_some() || weight.is_some();
        (is_header && !line.contains([':', '.'])).then_some(Self { separator, host, port, weight })
    }

    fn server(&self, line: &str) -> Result<ListedServer> {
        let cell = |column: Option<usize>| {
            cells(line, self.separator).nth(column?).filter(|cell| !cell.is_empty())
        };
        ListedServer::from_parts(
            cell(Some(self.host)).unwrap_or(""),
            cell(self.port),
            cell(self.weight),
        )
    }
}

fn cells(line: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let cells = line.split(move |c| {
        quoted ^= c == '"';
        c == separator && !quoted
    });
    cells
        .filter(move |cell| separator != ' ' || !cell.is_empty())
        .map(|cell| cell.trim().trim_matches('"'))
}

pub(super) fn libmemcached(text: &str) -> Pool {
    let mut pool = Pool::named(DEFAULT_POOL);
    behaviors::add_configuration(&mut pool, text, 1);
    pool
}

/// Whether a line is ElastiCache's list of `host|ip|port`.
pub(super) fn is_node_line(line: &str) -> bool {
    line.split_whitespace()
        .next()
        .is_some_and(|node| node.matches('|').count() == 2 && !node.contains('='))
}

pub(super) fn elasticache(text: &str) -> Result<Pool> {
    let mut pool = Pool::named(DEFAULT_POOL);
    let starts =
        |word: &str| content(text).any(|(line, _)| line.trim().to_uppercase().starts_with(word));
    if starts("CONFIG CLUSTER")
        && !content(text).any(|(line, _)| line.trim().eq_ignore_ascii_case("END"))
    {
        return Err(Error::new(Code::TruncatedInput, "the reply stops before its END line"));
    }
    for (line, number) in content(text).filter(|(line, _)| line.contains('|')) {
        for node in line.split_whitespace() {
            let server = match node.split('|').collect::<Vec<_>>()[..] {
                [host, ip, port] => {
                    ListedServer::from_parts(host, Some(port), None).map(|listed| ListedServer {
                        ip: (!ip.is_empty()).then(|| ip.into()),
                        ..listed
                    })
                }
                _ => Err(Error::malformed(format!("\"{node:.80}\" is not host|ip|port"))),
            };
            pool.add(server, number);
        }
    }
    pool.assume("The client is given ElastiCache's host names. One that is given the IP addresses builds another ring.");
    Ok(pool)
}

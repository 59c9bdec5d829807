//! Forms that hold a server list and little else.

use super::pool::{ListedServer, Pool};
use super::{DEFAULT_POOL, behaviors, inventory, is_comment};
use crate::{Code, Error, Result};

/// The lines that hold something, without comments, each with its number.
pub(super) fn content(text: &str) -> impl Iterator<Item = (&str, u64)> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line)).zip(1..);
    lines.filter(|(line, _)| line.contains(char::is_alphanumeric))
}

/// Reads `host[:port[:weight]]` entries, or a table under a header with a host column.
pub(super) fn plain(text: &str) -> Result<Pool> {
    let mut pool = Pool::named(DEFAULT_POOL);
    match inventory::Header::find(text) {
        Some(header) => header.add_rows(&mut pool, text)?,
        None => add_lines(&mut pool, text)?,
    }
    if pool.servers.is_empty() {
        return Err(Error::malformed("the file lists no servers"));
    }
    Ok(pool)
}

fn add_lines(pool: &mut Pool, text: &str) -> Result<()> {
    let is_word = |word: &str| word.trim_matches([':', ',', '"']).chars().all(char::is_alphabetic);
    let is_heading = |line: &str| {
        let rest = line.trim().strip_prefix(char::is_uppercase);
        rest.is_some_and(|rest| !rest.is_empty() && rest.chars().all(char::is_lowercase))
    };
    let lines = || content(text).filter(|(line, _)| !is_comment(line));
    let has_addresses = lines().any(|(line, _)| line.contains([':', '.']));
    for (line, number) in lines() {
        let is_prose = line.split_whitespace().filter(|word| is_word(word)).count() > 1
            && !line.contains(", ");
        if is_prose || (has_addresses && is_heading(line)) {
            let reason =
                "this line reads as prose; start a title with #, or give each server its port";
            return Err(Error::malformed(reason).at_line(number));
        }
        pool.add_entries(line, number);
        pool.failure.take().map_or(Ok(()), Err)?;
    }
    Ok(())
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

//! Environment files.

use std::collections::HashMap;

use super::node::Expansion;
use super::pool::{ListedServer, Pool, computed};
use super::settings::{self, Setting};
use super::{DEFAULT_POOL, MAX_POOLS, behaviors, too_many_pools};
use crate::Result;

const SCHEMES: [&str; 4] = ["memcached://", "memcache://", "pymemcache://", "pylibmc://"];

/// Whether a setting's name says that it lists memcached servers.
pub(super) fn names_servers(name: &str) -> bool {
    const ENDINGS: [&str; 12] = [
        "server", "host", "node", "url", "uri", "dsn", "addr", "address", "addresse", "endpoint",
        "location", "list",
    ];
    let name = name.to_lowercase();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    name.contains("memcach")
        && ENDINGS
            .iter()
            .any(|ending| stem.ends_with(ending) || stem.trim_end_matches('s').ends_with(ending))
}

pub(super) fn is_url(value: &str) -> bool {
    SCHEMES.iter().any(|scheme| value.starts_with(scheme))
}

pub(super) fn read(text: &str) -> Result<Vec<Pool>> {
    let mut values: HashMap<&str, (Option<String>, u64)> = HashMap::new();
    let (mut listing, mut expansion) = (Vec::new(), Expansion::default());
    for setting in settings::read(text, '#') {
        let name = setting.name.rsplit([' ', '\t']).next().unwrap_or(setting.name);
        let value = expand(&setting, &values, &mut expansion)?;
        let bare_name = ["memcache", "memcached"].contains(&name.to_lowercase().as_str());
        let lists = names_servers(name)
            || is_url(setting.value)
            || (bare_name && setting.value.contains(':'));
        if lists && !listing.contains(&name) {
            listing.push(name);
        }
        if listing.len() > MAX_POOLS {
            return Err(too_many_pools());
        }
        values.insert(name, (value, setting.line));
    }
    listing.retain(|name| values[name].0.as_ref().is_none_or(|value| !value.is_empty()));
    let pool = |name: &&str| {
        let mut pool = Pool::named(if listing.len() == 1 { DEFAULT_POOL } else { name });
        let port_name = name.replace("HOST", "PORT").replace("host", "port");
        let port = values.get(port_name.as_str()).filter(|_| port_name != *name);
        match (&values[name], port) {
            ((None, line), _) => pool.fail(computed(name, *line)),
            (_, Some((None, line))) => pool.fail(computed(&port_name, *line)),
            ((Some(hosts), line), Some((Some(port), _)))
                if !hosts.contains(':') && !port.is_empty() =>
            {
                for host in hosts.split([',', ' ']).filter(|host| !host.is_empty()) {
                    pool.add(ListedServer::from_parts(host, Some(port), None), *line);
                }
            }
            ((Some(value), line), _) => add_value(&mut pool, value, *line),
        }
        pool
    };
    Ok(listing.iter().map(pool).collect())
}

/// Adds the servers in one string: entries, URLs or a libmemcached configuration.
pub(super) fn add_value(pool: &mut Pool, value: &str, line: u64) {
    if value.trim_start().starts_with("--") {
        return behaviors::add_configuration(pool, value, line);
    }
    for entry in value.split([',', ';', ' ', '\n']) {
        let url = entry.split_once("://").filter(|_| is_url(entry) || entry.starts_with("tcp://"));
        let Some((_, url)) = url else {
            pool.add_entries(without_password(entry), line);
            continue;
        };
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let address = without_password(address).trim_end_matches('/');
        pool.add(ListedServer::from_parts(address, None, query_weight(query).as_deref()), line);
    }
}

/// `user:password@host` as `host`, since a password must not reach a report.
fn without_password(address: &str) -> &str {
    let is_socket = address.trim_start_matches("unix:").starts_with('/');
    address.rsplit('@').next().filter(|_| !is_socket).unwrap_or(address)
}

pub(super) fn query_weight(query: &str) -> Option<String> {
    let mut parameters = form_urlencoded::parse(query.as_bytes());
    parameters.find(|(name, _)| name == "weight").map(|(_, weight)| weight.into())
}

/// The value with `$NAME` and `${NAME}` filled in, if the lines above it define them all.
fn expand(
    setting: &Setting<'_>,
    values: &HashMap<&str, (Option<String>, u64)>,
    expansion: &mut Expansion,
) -> Result<Option<String>> {
    if setting.trailing || setting.value.contains('`') || setting.value.contains("{{") {
        return Ok(None);
    }
    if setting.quote == Some('\'') {
        return Ok(Some(setting.value.into()));
    }
    let mut pieces = setting.value.split('$');
    let mut text = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let name_end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let braced = piece.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (name, rest) =
            braced.unwrap_or_else(|| piece.split_at(name_end.unwrap_or(piece.len())));
        let Some((Some(value), _)) = values.get(name) else { return Ok(None) };
        expansion.spend(value.len(), setting.line)?;
        text.extend([value, rest]);
    }
    Ok(Some(text))
}

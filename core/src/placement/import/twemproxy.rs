//! twemproxy's YAML.

use super::node::Node;
use super::pool::{ListedServer, Pool};
use crate::{Error, Result};

pub(super) fn recognises(root: &Node) -> bool {
    let own_key =
        |pool: &Node| ["listen", "hash", "distribution"].iter().any(|key| pool.get(key).is_some());
    root.fields().any(|(_, pool)| own_key(pool) && pool.get("servers").is_some())
}

pub(super) fn read(root: &Node) -> Vec<Pool> {
    root.fields().filter_map(|(name, node)| Some(pool(name, node, node.get("servers")?))).collect()
}

fn pool(name: &str, node: &Node, servers: &Node) -> Pool {
    let mut pool = Pool::named(name);
    pool.set_client("twemproxy");
    let names = [
        ("hash", "hash"),
        ("hash_tag", "hash_tag"),
        ("distribution", "distribution"),
        ("auto_eject_hosts", "auto_eject"),
    ];
    for (key, option) in names {
        let Some(value) = node.get(key) else { continue };
        match value.literal(key) {
            Ok(text) => pool.set(option, text, value.line),
            Err(error) => pool.unsettle(option, error),
        }
    }
    if servers.items().is_empty() {
        let reason =
            || Error::malformed("servers must be a list of host:port:weight").at_line(servers.line);
        pool.fail(
            servers
                .literal("the server list")
                .err()
                .filter(|_| servers.is_computed())
                .unwrap_or_else(reason),
        );
    }
    for item in servers.items() {
        pool.add(server(item.value.unknown_part().unwrap_or(&item.value)), item.value.line);
    }
    pool
}

/// Reads `host:port:weight [name]` from the right, as the host may be IPv6 without brackets.
fn server(node: &Node) -> Result<ListedServer> {
    let entry = node.literal("a server")?.trim();
    let (address, name) =
        entry.split_once(' ').map_or((entry, None), |(a, name)| (a, Some(name.trim())));
    let bad = || {
        Error::malformed(format!(
            "\"{entry:.80}\" is not host:port:weight, which twemproxy requires"
        ))
    };
    let (rest, weight) = address.rsplit_once(':').ok_or_else(bad)?;
    let mut listed = match rest.rsplit_once(':') {
        _ if rest.starts_with('/') => ListedServer::from_parts(rest, None, Some(weight)),
        Some((host, port)) => ListedServer::from_parts(host, Some(port), Some(weight)),
        None => Err(bad()),
    }?;
    listed.server.name = name.map(Into::into);
    listed.server = listed.server.checked()?;
    Ok(listed)
}

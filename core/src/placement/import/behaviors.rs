//! libmemcached's behaviours, which PHP, Python, PostgreSQL and Zend each spell in their own way.
//! Their order matters, so they are applied one by one as the program would.

use super::node::{Kind, Node, is_on};
use super::pool::{ListedServer, Pool, at_least_one, computed};
use crate::{Error, Result};

/// Applies one behaviour to a pool whose client is built on libmemcached.
pub(super) fn apply(pool: &mut Pool, name: &str, value: Result<&str>, line: u64) {
    let name = bare(name, &["opt_", "behavior_"]);
    let option = match name.as_str() {
        "distribution" | "ketama" | "ketama_weighted" | "libketama_compatible" => "distribution",
        "hash" => "hash",
        "prefix_key" | "namespace" => "prefix",
        "hash_with_prefix_key" | "hash_with_namespace" => "hash_with_prefix",
        "auto_eject_hosts" | "remove_failed_servers" | "remove_failed" => "auto_eject",
        "sort_hosts" => {
            if !value.is_ok_and(|value| !is_on(value)) {
                let reason = "libmemcached's sort_hosts is not modelled; list the servers as it sorts them, and drop the setting";
                pool.fail(Error::value(reason).at_line(line));
            }
            return;
        }
        _ => return,
    };
    let value = match value {
        Ok(value) => value,
        Err(error) => return pool.unsettle(option, error),
    };
    match (name.as_str(), is_on(value)) {
        ("ketama_weighted" | "libketama_compatible", true) => {
            distribute(pool, "ketama-weighted", line);
        }
        ("libketama_compatible", false) => {
            distribute(pool, "modula", line);
            pool.options.shift_remove("hash");
        }
        ("ketama", true) | ("ketama_weighted", false) => distribute(pool, "consistent", line),
        ("ketama", false) => distribute(pool, "modula", line),
        ("distribution", _) => match bare(value, &["distribution_"]).as_str() {
            "0" => distribute(pool, "modula", line),
            "1" | "consistent_ketama" => distribute(pool, "consistent", line),
            other => distribute(pool, other, line),
        },
        ("hash", _) => {
            const NUMBERED: [&str; 7] =
                ["one_at_a_time", "md5", "crc", "fnv1_64", "fnv1a_64", "fnv1_32", "fnv1a_32"];
            let hash = bare(value, &["hash_"]).replace("default", "0");
            let numbered = hash.parse().ok().and_then(|number: usize| NUMBERED.get(number));
            pool.set("hash", numbered.copied().unwrap_or(&hash), line);
        }
        ("prefix_key" | "namespace", _) => pool.set(option, value, line),
        (_, on) => pool.set(option, on, line),
    }
}

/// Applies a behaviour whose value is in source code, where the library's constants are names.
pub(super) fn apply_node(pool: &mut Pool, name: &str, value: &Node) {
    let text = match &value.kind {
        Kind::Constant(constant) if constant.to_lowercase().starts_with("memcached::") => {
            Ok(constant.as_str())
        }
        Kind::Null => Ok(""),
        _ => value.literal(name),
    };
    apply(pool, name, text, value.line);
}

/// Applies a table of behaviours.
pub(super) fn apply_table(pool: &mut Pool, table: &Node) {
    table.fields().for_each(|(name, value)| apply_node(pool, name, value));
    if let Some(unknown) = table.unknown_part() {
        pool.unsettle("distribution", computed("an option", unknown.line));
    }
}

fn distribute(pool: &mut Pool, distribution: &str, line: u64) {
    // Weighted ketama sets the hash to MD5, and it stays so under a later distribution.
    let was_weighted = pool.options.get("distribution").is_some_and(|old| old == "ketama-weighted");
    if distribution == "ketama-weighted" {
        pool.options.shift_remove("hash");
        pool.unsettled.remove("hash");
    } else if was_weighted && !pool.options.contains_key("hash") {
        pool.set("hash", "md5", line);
    }
    pool.set("distribution", distribution, line);
    pool.options.shift_remove("servers_first");
    if distribution == "consistent" && pool.has_heavy_server {
        pool.set("servers_first", true, line);
    }
}

/// Adds a server after some behaviours were set. A heavy one turns weights back on.
pub(super) fn add_server(pool: &mut Pool, server: Result<ListedServer>, line: u64) {
    if server.as_ref().is_ok_and(|listed| listed.server.weight > 1) {
        pool.options.shift_remove("servers_first");
    }
    pool.add(server, line);
}

/// `Memcached::OPT_HASH` and `MEMCACHED_BEHAVIOR_HASH` as `hash`.
fn bare(name: &str, prefixes: &[&str]) -> String {
    let name = name.trim().to_lowercase().replace(['-', ' '], "_");
    let name = name.trim_start_matches("memcached::").trim_start_matches("memcached_");
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name).into()
}

/// Reads a configuration string such as `--SERVER=host:11211/?2 --HASH=md5`.
pub(super) fn add_configuration(pool: &mut Pool, text: &str, first_line: u64) {
    let words = text.lines().zip(first_line..).flat_map(|(text, line)| {
        text.split_whitespace()
            .take_while(|word| !word.starts_with('#'))
            .map(move |word| (word, line))
    });
    for (word, line) in words {
        let word = word.replace(['"', '\''], "");
        let Some(option) = word.strip_prefix("--") else {
            let reason = format!("\"{word:.80}\" is not an option of a libmemcached configuration");
            return pool.fail(Error::malformed(reason).at_line(line));
        };
        let (name, value) = option.split_once('=').unwrap_or((option, "1"));
        match name.to_lowercase().as_str() {
            "server" | "socket" => {
                let (address, weight) = value
                    .split_once("/?")
                    .map_or((value, None), |(a, w)| (a, Some(at_least_one(w))));
                add_server(pool, ListedServer::from_parts(address, None, weight), line);
            }
            "configure-file" => pool.fail(computed("the list in another file", line)),
            _ => {
                // The string alone does not tell the front end, but all of them place keys alike.
                let revealed = pool.client.is_some();
                if !revealed {
                    pool.set_client("libmemcached");
                }
                let (value, hash) = match value.split_once(',') {
                    Some((value, hash)) if name.eq_ignore_ascii_case("distribution") => {
                        (value, Some(hash))
                    }
                    _ => (value, None),
                };
                apply(pool, name, Ok(value), line);
                hash.into_iter().for_each(|hash| apply(pool, "hash", Ok(hash), line));
                if !revealed && pool.options.is_empty() && pool.unsettled.is_empty() {
                    pool.client = None;
                }
            }
        }
    }
}

/// Reads a list as `memcached_servers_parse` does: a weight follows the port after `:` or a space.
pub(super) fn add_server_list(pool: &mut Pool, list: &str, line: u64) {
    for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        let server = match entry.split_once(' ') {
            Some((address, weight)) => {
                ListedServer::from_parts(address, None, Some(at_least_one(weight)))
            }
            None => ListedServer::from_entry(entry),
        };
        pool.add(server, line);
    }
}

//! Django's `CACHES`.

use super::behaviors;
use super::node::{Kind, Node};
use super::pool::{ListedServer, Pool, computed};
use super::script::{Language, Script};
use crate::{Error, Result};

pub(super) fn read(text: &str) -> Result<Vec<Pool>> {
    let script = Script::read(text, Language::Python)?;
    let Some(caches) = script.final_value("CACHES") else { return Ok(vec![]) };
    if let Some(unknown) = caches.unknown_part() {
        return Err(computed("CACHES", unknown.line));
    }
    Ok(caches.fields().filter_map(|(name, cache)| pool(name, cache)).collect())
}

fn pool(name: &str, cache: &Node) -> Option<Pool> {
    let mut pool = Pool::named(name);
    if let Some(unknown) = cache.unknown_part() {
        pool.fail(computed("this cache", unknown.line));
        return Some(pool);
    }
    let backend = cache.get("BACKEND")?;
    match backend.text().map(str::to_lowercase) {
        Some(path) if path.contains("pymemcache") => pool.set_client("pymemcache"),
        Some(path) if path.contains("pylibmc") => pool.set_client("pylibmc"),
        Some(path) if path.ends_with(".memcachedcache") => pool.set_client("python-memcached"),
        Some(path) if !path.contains("memcached") && !path.contains("elasticache") => return None,
        _ => {}
    }
    match cache.get("LOCATION") {
        Some(location) => add_location(&mut pool, location),
        None => pool.fail(Error::malformed("this cache has no LOCATION").at_line(cache.line)),
    }
    match key_prefix(cache) {
        Ok(prefix) => pool.set("key_prefix", prefix, cache.line),
        Err(error) => pool.unsettle("key_prefix", error),
    }
    if let Some(options) = cache.get("OPTIONS") {
        apply_options(&mut pool, options);
    }
    Some(pool)
}

fn add_location(pool: &mut Pool, location: &Node) {
    let entries: Vec<(Result<&str>, u64)> = match &location.kind {
        Kind::Text(text) => {
            text.split([';', ',']).map(|entry| (Ok(entry), location.line)).collect()
        }
        Kind::Items(items) => {
            items.iter().map(|item| (item.value.literal("a server"), item.value.line)).collect()
        }
        _ => vec![(location.literal("LOCATION"), location.line)],
    };
    for (entry, line) in entries {
        let server = entry.and_then(ListedServer::from_entry).and_then(|listed| {
            if listed.weight_written && !pool.is_for("pylibmc") && pool.client.is_some() {
                let reason =
                    "this backend has no host:port:weight form, and takes the weight for the port";
                return Err(Error::value(reason));
            }
            Ok(listed)
        });
        pool.add(server, line);
    }
}

/// Django hands its client `prefix:version:key`.
fn key_prefix(cache: &Node) -> Result<String> {
    if let Some(function) = cache.get("KEY_FUNCTION") {
        return Err(computed("what KEY_FUNCTION puts before a key", function.line));
    }
    let setting = |name, default| cache.get(name).map_or(Ok(default), |node| node.literal(name));
    Ok(format!("{}:{}:", setting("KEY_PREFIX", "")?, setting("VERSION", "1")?))
}

fn apply_options(pool: &mut Pool, options: &Node) {
    if pool.is_for("pylibmc") {
        let table = options.get("behaviors").unwrap_or(options);
        // pylibmc sets these in a fixed order, whatever the order of the dict.
        let mut ordered = table.clone();
        if let Kind::Items(items) = &mut ordered.kind {
            items.retain(|item| {
                item.key.as_deref() != Some("ketama_weighted") || item.value.text() != Some("false")
            });
            items.sort_by_key(|item| item.key.as_deref() == Some("ketama_weighted"));
        }
        behaviors::apply_table(pool, &ordered);
    } else if pool.is_for("pymemcache") {
        if let Some(hasher) = options.get("hasher") {
            let reason = "only pymemcache's own rendezvous hasher is modelled";
            pool.fail(Error::value(reason).at_line(hasher.line));
        }
        match options.get("key_prefix").map(|prefix| prefix.literal("key_prefix")) {
            Some(Ok(prefix)) => pool.set("prefix", prefix, options.line),
            Some(Err(error)) => pool.unsettle("prefix", error),
            None => {}
        }
    }
}

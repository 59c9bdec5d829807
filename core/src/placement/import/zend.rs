//! Zend Framework 1's application.ini, whose sections may extend one another.

use super::node::{Expansion, check_nesting};
use super::pool::{ListedServer, Pool, Trap, at_least_one};
use super::settings::{self, Setting, last};
use super::{DEFAULT_POOL, MAX_POOLS, behaviors, session, too_many_pools};
use crate::placement::DEFAULT_PORT;
use crate::{Error, Result};

/// The first section's caches keep their names. Another's are `section.name`, where they differ.
pub(super) fn read(text: &str) -> Result<Vec<Pool>> {
    let all = settings::read(text, ';');
    let sections: Vec<&[Setting<'_>]> = all.chunk_by(|a, b| a.section == b.section).collect();
    let (mut pools, mut expansion) = (Vec::<Pool>::new(), Expansion::default());
    for section in &sections {
        let mut settings = inherited(section, &sections, &mut expansion)?;
        for setting in &mut settings {
            setting.name = setting.name.trim_start_matches("phpSettings.");
        }
        for cache in caches(&settings)? {
            settings.iter().try_for_each(|setting| expansion.spend(0, setting.line))?;
            let Some(mut pool) = pool(cache, &settings) else { continue };
            if let Some(first) = pools.iter().find(|first| first.name == pool.name) {
                let settled = pool.failure.is_none() && pool.unsettled.is_empty();
                if settled && (&first.servers, &first.options) == (&pool.servers, &pool.options) {
                    continue;
                }
                pool.name = format!("{}.{}", heading(section).0, pool.name);
            }
            pools.push(pool);
        }
    }
    Ok(pools)
}

/// A section's name, and that of the one it extends.
fn heading<'a>(section: &[Setting<'a>]) -> (&'a str, Option<&'a str>) {
    let heading = section[0].section;
    heading
        .split_once(':')
        .map_or((heading, None), |(name, parent)| (name.trim(), Some(parent.trim())))
}

fn inherited<'a>(
    section: &[Setting<'a>],
    sections: &[&[Setting<'a>]],
    expansion: &mut Expansion,
) -> Result<Vec<Setting<'a>>> {
    let (mut chain, line) = (vec![section], section[0].line);
    while let Some(parent) = heading(chain[chain.len() - 1]).1 {
        check_nesting(chain.len(), line)?;
        expansion.spend(sections.len(), line)?;
        // A section with no settings is not among them, and adds nothing.
        let Some(parent) = sections.iter().find(|other| heading(other).0 == parent) else { break };
        chain.push(parent);
    }
    let settings = chain.into_iter().rev().flatten();
    settings.map(|setting| expansion.spend(0, line).map(|()| *setting)).collect()
}

/// What stands before `backend.` in the names of each cache's settings.
fn caches<'a>(settings: &[Setting<'a>]) -> Result<Vec<&'a str>> {
    let mut caches = Vec::new();
    for (cache, _) in settings.iter().filter_map(|setting| setting.name.split_once("backend.")) {
        if !caches.contains(&cache) {
            caches.push(cache);
        }
        if caches.len() > MAX_POOLS {
            return Err(too_many_pools());
        }
    }
    Ok(caches)
}

fn pool(cache: &str, all: &[Setting<'_>]) -> Option<Pool> {
    let own = |under: &str| -> Vec<Setting<'_>> {
        let prefix = format!("{cache}{under}");
        all.iter()
            .filter_map(|setting| {
                Some(Setting { name: setting.name.strip_prefix(&prefix)?, ..*setting })
            })
            .collect()
    };
    let backend = last(&own("backend."), "name");
    let backend_name = backend.map(|setting| setting.value.to_lowercase());
    let servers = own("backend.options.servers.");
    if !backend_name.as_ref().map_or(!servers.is_empty(), |name| name.contains("memcached")) {
        return None;
    }
    let name = cache.trim_end_matches('.').rsplit('.').next().filter(|name| !name.is_empty());
    let mut pool = Pool::named(name.unwrap_or(DEFAULT_POOL));
    let line = backend.or(servers.first().copied())?.line;
    if backend_name.is_some_and(|name| name.contains("libmemcached")) {
        pool.set_client("php-memcached");
        behaviors::apply(&mut pool, "libketama_compatible", Ok("1"), line);
        for setting in own("backend.options.client.") {
            behaviors::apply(&mut pool, setting.name, setting.literal(), setting.line);
        }
    } else {
        pool.set_client("php-memcache");
        session::memcache_options(&mut pool, all);
    }
    if let Some(prefix) = last(&own("frontend.options."), "cache_id_prefix") {
        match prefix.literal() {
            Ok(text) => pool.set("key_prefix", text, prefix.line),
            Err(error) => pool.unsettle("key_prefix", error),
        }
    }
    add_servers(&mut pool, &servers, &format!("{cache}backend.options.servers."));
    if servers.is_empty() {
        pool.add(ListedServer::from_entry("127.0.0.1"), line);
        pool.assume("The cache lists no servers, so it has Zend's default of 127.0.0.1.");
    }
    Some(pool)
}

/// Settings are `N.host`, or just `host` for a lone server. PHP keeps the order of first mention.
fn add_servers(pool: &mut Pool, settings: &[Setting<'_>], prefix: &str) {
    let mut servers: Vec<(&str, Vec<Setting<'_>>)> = Vec::new();
    let mut positions = std::collections::HashMap::new();
    for setting in settings {
        let (id, name) = setting.name.split_at(setting.name.rfind('.').map_or(0, |dot| dot + 1));
        let position = *positions.entry(id).or_insert_with(|| {
            servers.push((id, vec![]));
            servers.len() - 1
        });
        servers[position].1.push(Setting { name, ..*setting });
    }
    for (id, fields) in servers {
        let field = |name: &str| last(&fields, name).map(|setting| setting.literal()).transpose();
        let server = || {
            let host = field("host")?.ok_or_else(|| Error::malformed("this server has no host"))?;
            if host.contains('_') && host.chars().all(|c| c.is_ascii_uppercase() || c == '_') {
                return Err(Error::malformed(format!(
                    "{host} is a PHP constant, worked out at run time"
                )));
            }
            let mut listed =
                ListedServer::from_parts(host, field("port")?, field("weight")?.map(at_least_one))?;
            // It is written, though to no effect, which the warning below tells.
            listed.port_written |= last(&fields, "tcp_port").is_some();
            Ok(listed)
        };
        let port = server().map_or(DEFAULT_PORT, |listed| listed.server.port);
        if let Some(ignored) = last(&fields, "tcp_port") {
            let (number, written) = (pool.servers.len() + 1, ignored.value);
            let message = match last(&fields, "port") {
                Some(_) => format!(
                    "tcp_port is not read by the Zend backend; server {number} uses its port, {port}."
                ),
                None => format!(
                    "tcp_port is not read by the Zend backend; server {number} says {written} and gets {port} as the default."
                ),
            };
            pool.warn(
                Trap::IgnoredTcpPort,
                ignored.line,
                message,
                format!("{prefix}{id}port = {written}"),
            );
        }
        pool.add(server(), fields[0].line);
    }
}

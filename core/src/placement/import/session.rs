//! PHP's session handlers, as php.ini or a PHP-FPM pool sets them up.

use super::environment::query_weight;
use super::node::is_on;
use super::pool::{ListedServer, Pool, Trap};
use super::settings::{self, Setting, last};
use super::{DEFAULT_POOL, behaviors};
use crate::{Error, Result};

pub(super) fn read(text: &str) -> Result<Pool> {
    let mut all = settings::read(text, ';');
    for setting in &mut all {
        // PHP-FPM writes php_value[name].
        setting.name = setting.name.rsplit('[').next().unwrap_or("").trim_end_matches(']');
    }
    from_settings(&all)
}

pub(super) fn from_settings(all: &[Setting<'_>]) -> Result<Pool> {
    let path = last(all, "session.save_path").ok_or_else(|| {
        Error::malformed("the file sets no session.save_path, so it lists no servers")
    })?;
    let mut pool = Pool::named(DEFAULT_POOL);
    let handler = match last(all, "session.save_handler") {
        Some(handler) => handler.literal()?.to_lowercase(),
        None => {
            let handler = if path.value.contains("://") { "memcache" } else { "memcached" };
            pool.assume(format!(
                "session.save_handler is {handler}, going by the save path's form."
            ));
            handler.into()
        }
    };
    match handler.as_str() {
        "memcache" => memcache(&mut pool, all, path.literal()?, path.line),
        "memcached" => memcached(&mut pool, all, path.literal()?, path.line)?,
        other => {
            let reason =
                format!("the session handler is \"{other:.80}\", not memcache or memcached");
            return Err(Error::value(reason).at_line(path.line));
        }
    }
    Ok(pool)
}

fn memcache(pool: &mut Pool, all: &[Setting<'_>], path: &str, line: u64) {
    pool.set_client("php-memcache");
    for url in path.split(',').map(str::trim).filter(|url| !url.is_empty()) {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let address = address.trim_start_matches("tcp://");
        let address =
            if address.starts_with("unix:") { address.trim_end_matches(":0") } else { address };
        pool.add(ListedServer::from_parts(address, None, query_weight(query).as_deref()), line);
    }
    memcache_options(pool, all);
    pool.set("sessions", true, line);
    pool.assume("Keys are session ids, each placed on its first server. memcache.session_redundancy writes copies to others.");
}

/// Applies the ini settings that decide php-memcache's placement.
pub(super) fn memcache_options(pool: &mut Pool, all: &[Setting<'_>]) {
    let names = [
        ("memcache.hash_strategy", "strategy"),
        ("memcache.hash_function", "hash"),
        ("memcache.allow_failover", "failover"),
    ];
    for (name, option) in names {
        let Some(setting) = last(all, name) else { continue };
        match setting.literal() {
            Ok(value) => pool.set(option, value, setting.line),
            Err(error) => pool.unsettle(option, error),
        }
    }
    if last(all, "memcache.hash_strategy").is_none()
        && last(all, "memcache.hash_function").is_none()
    {
        pool.assume("memcache.hash_strategy and memcache.hash_function have their defaults, consistent and crc32.");
    }
}

fn memcached(pool: &mut Pool, all: &[Setting<'_>], path: &str, line: u64) -> Result<()> {
    pool.set_client("php-memcached");
    if path.contains("://") {
        let reason = "the memcached handler takes host:port with no tcp://, which is the memcache handler's form";
        return Err(Error::value(reason).at_line(line));
    }
    behaviors::add_server_list(pool, path, line);
    let value = |name: &str, default: &'static str| {
        last(all, name).map_or(Ok(default), |setting| setting.literal())
    };
    // The handler adds its servers before it sets any behaviour.
    if is_on(value("memcached.sess_consistent_hash", "on")?) {
        behaviors::apply(
            pool,
            value("memcached.sess_consistent_hash_type", "ketama")?,
            Ok("1"),
            line,
        );
    }
    pool.set("prefix", value("memcached.sess_prefix", "memc.sess.key.")?, line);
    if is_on(value("memcached.sess_remove_failed_servers", "off")?) {
        pool.set("auto_eject", true, line);
    }
    for setting in all.iter().filter(|setting| setting.name.starts_with("memcache.hash_")) {
        let message = format!(
            "{} belongs to the memcache extension, and the memcached session handler does not read it.",
            setting.name
        );
        pool.warn(
            Trap::IgnoredSetting,
            setting.line,
            message,
            "memcached.sess_consistent_hash = On".into(),
        );
    }
    pool.assume("Keys are session ids, and the memcached.sess_ settings that the file lacks have their defaults.");
    Ok(())
}

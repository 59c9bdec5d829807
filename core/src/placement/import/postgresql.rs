//! pgmemcache's settings in postgresql.conf.

use super::pool::Pool;
use super::settings::{self, last};
use super::{DEFAULT_POOL, behaviors};
use crate::{Error, Result};

pub(super) fn read(text: &str) -> Result<Pool> {
    let all = settings::read(text, '#');
    let servers = last(&all, "pgmemcache.default_servers").ok_or_else(|| {
        Error::malformed("the file sets no pgmemcache.default_servers, so it lists no servers")
    })?;
    let mut pool = Pool::named(DEFAULT_POOL);
    pool.set_client("pgmemcache");
    // The extension reads its servers first, whatever their order in the file.
    behaviors::add_server_list(&mut pool, servers.literal()?, servers.line);
    if let Some(setting) = last(&all, "pgmemcache.default_behavior") {
        for behavior in setting.literal()?.split(',') {
            let (name, value) = behavior.split_once(':').unwrap_or((behavior, "0"));
            behaviors::apply(&mut pool, name, Ok(value), setting.line);
        }
    }
    pool.assume(
        "No included file, ALTER SYSTEM, SET or memcache_server_add() changes these settings.",
    );
    Ok(pool)
}

//! Server lists in the forms that people hold them. Source files are read as text, never run.

mod behaviors;
mod django;
mod documents;
mod environment;
mod inventory;
mod lists;
mod mcrouter;
mod nested;
mod nginx;
mod node;
mod php;
mod pool;
mod postgresql;
mod script;
mod session;
mod settings;
mod twemproxy;
mod zend;

pub use pool::{ImportNote, ListedServer, Pool, Trap};

use super::MAX_SERVERS;
use crate::choice::choice;
use crate::report::count;
use crate::{Error, Result};

/// The longest configuration, in bytes.
pub const MAX_CONFIG_BYTES: usize = 16 << 20;
/// The most pools in one configuration.
pub const MAX_POOLS: usize = 1_000;
/// The deepest nesting of lists, tables and blocks.
pub const MAX_NESTING: usize = 64;
/// The most values that variables, aliases and inherited sections may expand to.
pub const MAX_EXPANSION: usize = 2_000_000;

/// The name of the pool in a form that has no names.
const DEFAULT_POOL: &str = "default";

choice! {
    /// A kind of file that lists servers.
    pub enum ConfigForm {
        /// `host[:port[:weight]]` entries, or a table with a host column.
        List = "list",
        /// Environment variables.
        Env = "env",
        /// A libmemcached configuration string.
        Libmemcached = "libmemcached",
        /// ElastiCache's reply to `config get cluster`.
        Elasticache = "elasticache",
        /// PHP source: `addServer` calls, or a framework's settings.
        Php = "php",
        /// The session settings of php.ini.
        PhpIni = "php-ini",
        /// Zend Framework 1's application.ini.
        Zend = "zend",
        /// Django's settings.
        Django = "django",
        /// pgmemcache's settings in postgresql.conf.
        Postgresql = "postgresql",
        /// nginx `upstream` blocks.
        Nginx = "nginx",
        /// twemproxy's YAML.
        Twemproxy = "twemproxy",
        /// mcrouter's JSON.
        Mcrouter = "mcrouter",
        /// Other JSON that lists servers.
        Json = "json",
        /// Other YAML that lists servers.
        Yaml = "yaml",
    }
}

/// All that a configuration says about memcached.
#[derive(Clone, Debug)]
pub struct Config {
    /// What kind of file it is.
    pub form: ConfigForm,
    /// Its pools, in order. There is at least one.
    pub pools: Vec<Pool>,
}

impl Config {
    /// Reads `text`, whose form is told from its contents.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_CONFIG_BYTES {
            let reason = format!("a configuration is at most {} MiB", MAX_CONFIG_BYTES >> 20);
            return Err(Error::limit(reason));
        }
        // Files that were joined keep a byte-order mark at the start of each.
        let text = &text.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n");
        let mut form = detect(text);
        let pools = match form {
            ConfigForm::List => vec![lists::plain(text)?],
            ConfigForm::Elasticache => vec![lists::elasticache(text)?],
            ConfigForm::Libmemcached => vec![lists::libmemcached(text)],
            ConfigForm::Env => environment::read(text)?,
            ConfigForm::Php => php::read(text)?,
            ConfigForm::PhpIni => vec![session::read(text)?],
            ConfigForm::Zend => zend::read(text)?,
            ConfigForm::Django => django::read(text)?,
            ConfigForm::Postgresql => vec![postgresql::read(text)?],
            ConfigForm::Nginx => nginx::read(text)?,
            ConfigForm::Json | ConfigForm::Mcrouter | ConfigForm::Yaml | ConfigForm::Twemproxy => {
                let json = form == ConfigForm::Json;
                let root = if json { documents::json(text)? } else { documents::yaml(text)? };
                if json && root.get("pools").is_some() {
                    form = ConfigForm::Mcrouter;
                    mcrouter::read(&root)
                } else if twemproxy::recognises(&root) {
                    form = ConfigForm::Twemproxy;
                    twemproxy::read(&root)
                } else {
                    nested::document(&root)
                }
            }
        };
        if pools.iter().map(|pool| pool.servers.len()).sum::<usize>() > MAX_SERVERS {
            return Err(too_many_servers());
        }
        match pools.len() {
            0 => Err(Error::malformed(format!(
                "found no memcached servers in this file, read as the form {:?}",
                form.name()
            ))),
            1..=MAX_POOLS => Ok(Self { form, pools }),
            _ => Err(too_many_pools()),
        }
    }

    /// The pool called `name`; or without one, the only pool or the one called `default`.
    pub fn into_pool(mut self, name: Option<&str>) -> Result<Pool> {
        let names: Vec<String> = self.pools.iter().map(|pool| pool.name.clone()).collect();
        let position = |wanted: &str| names.iter().position(|name| name == wanted);
        let index = match name {
            Some(name) => position(name).ok_or_else(|| Error::unknown("pool", name, &names)),
            None if names.len() == 1 => Ok(0),
            None => position(DEFAULT_POOL).ok_or_else(|| {
                Error::request(format!(
                    "the file has several pools; name one of {}",
                    names.join(", ")
                ))
            }),
        };
        let mut pool = self.pools.swap_remove(index.map_err(|error| error.in_field("pool"))?);
        if name.is_none() && names.len() > 1 {
            pool.assume(format!("Of the pools {}, default is the one meant.", names.join(", ")));
        }
        Ok(pool)
    }
}

fn too_many_pools() -> Error {
    Error::limit(format!("a configuration has at most {MAX_POOLS} pools"))
}

fn too_many_servers() -> Error {
    Error::limit(format!("a configuration lists at most {} servers", count(MAX_SERVERS as u64)))
}

/// Whether a line is a comment in one form or another.
fn is_comment(line: &str) -> bool {
    ["#", ";", "//"].iter().any(|mark| line.trim_start().starts_with(mark))
}

/// Names say little (`settings.txt`, pasted text), so the form is told from what the lines hold.
fn detect(text: &str) -> ConfigForm {
    let lines: Vec<String> = (text.lines().map(str::trim))
        .filter(|line| !line.is_empty() && !is_comment(line))
        .map(|line| line.split(" #").next().unwrap_or(line).to_ascii_lowercase())
        .collect();
    let any = |test: &dyn Fn(&str) -> bool| lines.iter().any(|line| test(line));
    let first = lines.first().map_or("", String::as_str);
    let opens_list = first
        .strip_prefix('[')
        .map(str::trim_start)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['"', '\'', '{', '[']));
    let assigns = |line: &str, name: &str| {
        line.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with(['=', '[', ':']))
    };
    if any(&|line| line.starts_with("<?") || line.contains("->addserver")) {
        ConfigForm::Php
    } else if any(&|line| assigns(line, "caches") && line.contains('=')) {
        ConfigForm::Django
    } else if first.starts_with('{') || first.starts_with("/*") || opens_list {
        ConfigForm::Json
    } else if any(&|line| line.starts_with("pgmemcache.default_")) {
        ConfigForm::Postgresql
    } else if any(&|line| line.contains("backend.") && line.contains('=')) {
        ConfigForm::Zend
    } else if any(&|line| line.contains("session.save_")) {
        ConfigForm::PhpIni
    } else if any(&|line| line.starts_with("upstream ") || line.contains("{ upstream ")) {
        ConfigForm::Nginx
    } else if any(&|line| line.contains("=>")) && any(&|line| line.ends_with([';', ','])) {
        ConfigForm::Php
    } else if first.trim_start_matches(['"', '\'']).starts_with("--") && first != "---" {
        ConfigForm::Libmemcached
    } else if first.starts_with("config cluster") || any(&lists::is_node_line) {
        ConfigForm::Elasticache
    } else if inventory::Header::find(text).is_some() {
        ConfigForm::List
    } else if any(&|line| line.ends_with(':') && !line.contains(' ') || line.starts_with("- ")) {
        ConfigForm::Yaml
    } else if any(&|line| line.contains('=')) {
        ConfigForm::Env
    } else if any(&|line| line.split_once(": ").is_some_and(|(key, _)| !key.contains([' ', '.']))) {
        ConfigForm::Yaml
    } else {
        ConfigForm::List
    }
}

//! The client profiles. Each maps its options onto the shared parts of a [`Scheme`].

mod libmemcached;
mod libraries;
mod proxies;

use serde_json::Value;

use super::OptionKind::{Choice, Flag, Text};
use super::scheme::Scheme;
use super::{OptionKind, OptionSpec, Options, Server};
use crate::choice::same_name;
use crate::hash::{Characters, FnvVariant, Function, Hash};
use crate::{Error, Result};

/// How one library or proxy places keys.
#[derive(Debug)]
pub struct Client {
    /// The profile's name.
    pub name: &'static str,
    /// The library that it stands for.
    pub library: &'static str,
    /// The version that its test vectors were recorded from.
    pub version: &'static str,
    /// Its own options. Every client also has `key_prefix`.
    pub options: &'static [OptionSpec],
    build: fn(&Options, &[Server]) -> Result<Scheme>,
}

/// Every profile.
pub static CLIENTS: &[Client] = &[
    libraries::PHP_MEMCACHE,
    libmemcached::front_end("libmemcached", "libmemcached-awesome (C)", "1.1.4"),
    libmemcached::front_end("php-memcached", "PHP memcached extension", "3.2.0"),
    libmemcached::front_end("pylibmc", "pylibmc (Python)", "1.8.0"),
    libmemcached::front_end("pgmemcache", "pgmemcache (PostgreSQL)", "2.3.0"),
    libraries::SPYMEMCACHED,
    libraries::DALLI,
    libraries::PERL,
    libraries::PERL_FAST,
    libraries::PYTHON_MEMCACHED,
    libraries::PYMEMCACHE,
    libraries::GOMEMCACHE,
    libraries::NODE_MEMCACHED,
    libraries::MEMJS,
    libraries::UHASHRING,
    proxies::TWEMPROXY,
    proxies::NGINX,
    proxies::REDIS_CLUSTER,
    proxies::MCROUTER,
    proxies::JUMP,
    proxies::CUSTOM,
];

const KEY_PREFIX: OptionSpec = OptionSpec::new(
    "key_prefix",
    Text,
    "What a framework puts before each key, so it is always hashed.",
);
const PREFIX: OptionSpec =
    OptionSpec::new("prefix", Text, "The client's own namespace or key prefix.");
const HASH_WITH_PREFIX: OptionSpec = OptionSpec::new(
    "hash_with_prefix",
    Flag(false),
    "Hash the client's prefix along with the key.",
);
const AUTO_EJECT: OptionSpec = OptionSpec::new(
    "auto_eject",
    Flag(false),
    "Rebuild the placement without the servers that are down.",
);

const fn hash_option(names: &'static [&'static str]) -> OptionSpec {
    OptionSpec::new("hash", Choice(names), "The key hash.")
}

const fn distribution_option(names: &'static [&'static str]) -> OptionSpec {
    OptionSpec::new("distribution", Choice(names), "How a hash picks a server.")
}

const fn failover_option(default: bool) -> OptionSpec {
    OptionSpec::new("failover", Flag(default), "Send the keys of a server that is down to others.")
}

/// The hash behind a name that several clients share.
fn common_hash(name: &str, characters: Characters) -> Hash {
    Hash::whole(match name {
        "crc" => return Hash::CRC15,
        "crc32" => Function::Crc32,
        "crc16" => Function::Crc16,
        "md5" => Function::Md5,
        "one-at-a-time" => Function::OneAtATime,
        "murmur" => Function::Murmur2,
        "murmur3" => Function::Murmur3,
        "jenkins" => Function::Jenkins,
        "native" | "java" => Function::Java31,
        fnv => {
            debug_assert!(fnv.starts_with("fnv1"), "{fnv} is not a shared hash");
            Function::Fnv(
                FnvVariant { alternate: fnv.starts_with("fnv1a"), wide: fnv.ends_with("64") },
                characters,
            )
        }
    })
}

impl Client {
    /// The profile called `name`.
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = CLIENTS.iter().find(|client| same_name(client.name, name.trim()));
        found
            .ok_or_else(|| Error::unknown("client", name, CLIENTS.iter().map(|client| client.name)))
    }

    /// The profile that a request's `client` field names, if it has one.
    pub(crate) fn requested(name: Option<&str>) -> Result<Option<&'static Self>> {
        name.map(Self::named).transpose().map_err(|error| error.in_field("client"))
    }

    /// Its own options, and those that every client has.
    pub fn all_options(&self) -> impl Iterator<Item = &'static OptionSpec> + use<> {
        self.options.iter().chain([&KEY_PREFIX])
    }

    /// Checks options by name. A later value replaces an earlier one.
    pub fn options_from<'a>(
        &self,
        given: impl IntoIterator<Item = (&'a str, &'a Value)>,
    ) -> Result<Options> {
        let mut options = Options::default();
        for (name, value) in given {
            let Some(spec) = self.all_options().find(|spec| same_name(spec.name, name)) else {
                let kind = format!("{} option", self.name);
                return Err(Error::unknown(&kind, name, self.all_options().map(|spec| spec.name))
                    .in_field(name));
            };
            options.0.insert(spec.name, spec.check(value).map_err(|error| error.in_field(name))?);
        }
        Ok(options)
    }

    /// `options`, with the default of each that is not set.
    pub fn with_defaults(&self, options: &Options) -> Options {
        let mut all = options.clone();
        let ketama = match self.name {
            "spymemcached" => options.text("locator") == "ketama",
            _ => options.text("distribution").starts_with("ketama-"),
        };
        // pylibmc applies its behaviours in a fixed order, in which weighted ketama comes last.
        let overrides = self.name == "pylibmc" && options.text("distribution") == "ketama-weighted";
        if overrides || (ketama && options.get("hash").is_none()) {
            all.0.insert("hash", "md5".into());
        }
        for spec in self.all_options() {
            all.0.entry(spec.name).or_insert_with(|| spec.default_value());
        }
        all
    }

    /// Every combination of the options that could change where keys go on `servers`. Each keeps
    /// the free text of `base`, such as prefixes, and sets no more than it needs to.
    pub fn variants(&self, base: &Options, servers: &[Server]) -> Vec<Options> {
        let mut variants = vec![base.clone()];
        for spec in self.options {
            let matters = match (spec.name, spec.kind) {
                (_, OptionKind::Text) | ("sessions", _) => false,
                ("failover" | "auto_eject", _) => servers.iter().any(|server| server.down),
                ("servers_first", _) => servers.iter().any(|server| server.weight > 1),
                ("hash_with_prefix", _) => !base.text("prefix").is_empty(),
                _ => true,
            };
            let others = |options: &Options| {
                let current = self.with_defaults(options).0.remove(spec.name);
                let values = spec
                    .usual_values()
                    .into_iter()
                    .filter(move |value| Some(value) != current.as_ref());
                let options = options.clone();
                values.map(move |value| {
                    let mut changed = options.clone();
                    changed.0.insert(spec.name, value);
                    changed
                })
            };
            if matters {
                variants.extend(variants.iter().flat_map(others).collect::<Vec<_>>());
            }
        }
        variants
    }

    pub(super) fn scheme(&self, options: &Options, servers: &[Server]) -> Result<Scheme> {
        let mut scheme = (self.build)(&self.with_defaults(options), servers)?;
        scheme.key.prefix.extend_from_slice(options.text("key_prefix").as_bytes());
        Ok(scheme)
    }
}

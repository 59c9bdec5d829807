//! The client libraries that have a placement of their own.

use super::{Client, HASH_WITH_PREFIX, PREFIX, common_hash, failover_option, hash_option};
use crate::Result;
use crate::hash::{Characters, Fold, Function, Hash};
use crate::placement::OptionKind::{Choice, Flag, Number};
use crate::placement::buckets::Buckets;
use crate::placement::key_rule::{Edit, KeyRule};
use crate::placement::points::{Members, Source};
use crate::placement::rendezvous::Rendezvous;
use crate::placement::ring::{Picks, Ring};
use crate::placement::scheme::{Retry, Scheme, Selector};
use crate::placement::server::short_label;
use crate::placement::wide_ring::WideRing;
use crate::placement::{OptionSpec, Server};

pub(super) const PHP_MEMCACHE: Client = Client {
    name: "php-memcache",
    library: "PHP memcache extension",
    version: "4.0.5.2",
    options: &[
        OptionSpec::new(
            "strategy",
            Choice(&["consistent", "standard"]),
            "php-memcache's hash strategy.",
        ),
        hash_option(&["crc32", "fnv"]),
        failover_option(true),
        OptionSpec::new(
            "sessions",
            Flag(false),
            "The keys are session ids, which php-memcache's session handler places in its own way.",
        ),
    ],
    build: |options, servers| {
        let name = if options.text("hash") == "fnv" { "fnv1a-32" } else { "crc32" };
        let hash = common_hash(name, Characters::SignedBytes);
        let members = Members::all(servers);
        let selector = if options.text("strategy") == "standard" {
            Selector::bucket_list(Hash { fold: Fold::Top15NonZero, ..hash }, &members)
        } else {
            const BUCKETS: u32 = 1024;
            let claims = members.claims(Server::full_label, |weight| 160 * weight);
            let ring = Ring::new(&Source::Hashed(hash).points(&claims)?, Picks::FirstAtOrAbove);
            let owners = (0..BUCKETS).map(|bucket| (ring.owner(bucket * (u32::MAX / BUCKETS)), 1));
            Selector::Slots(hash, Buckets::new(owners))
        };
        let edit = if options.flag("sessions") { Edit::SessionId } else { Edit::Underscores };
        let scheme = Scheme::new(selector, true).keys(KeyRule::edit(edit));
        Ok(scheme.retry_if(options.flag("failover"), Retry::Suffixed { tries: 20 }))
    },
};

pub(super) const SPYMEMCACHED: Client = Client {
    name: "spymemcached",
    library: "spymemcached (Java)",
    version: "2.12.3",
    options: &[
        OptionSpec::new(
            "locator",
            Choice(&["array-mod", "ketama"]),
            "spymemcached's node locator.",
        ),
        hash_option(&["native", "md5", "crc", "fnv1-64", "fnv1a-64", "fnv1-32", "fnv1a-32"]),
        OptionSpec::new(
            "node_key_format",
            Choice(&["spymemcached", "libmemcached"]),
            "How spymemcached labels a server on its ring.",
        ),
        OptionSpec::new(
            "weighted",
            Flag(false),
            "spymemcached's ring was given the servers' weights.",
        ),
    ],
    build: |options, servers| {
        let hash = common_hash(options.text("hash"), Characters::Utf16);
        if options.text("locator") == "array-mod" {
            return Ok(Scheme::new(Selector::modulo_or_next(hash, servers), false));
        }
        let label = |server: &Server| match (options.text("node_key_format"), &server.name) {
            ("libmemcached", name) => {
                short_label(name.as_ref().unwrap_or(&server.host), server.port)
            }
            (_, Some(name)) => format!("{name}/{}", server.full_label()),
            (_, None) => server.full_label(),
        };
        let members = Members::all(servers).reversed();
        let weighted = options.flag("weighted");
        let (source, claims) = if weighted {
            (Source::Md5Words(4), members.claims(label, |weight| members.ketama_repeats(weight)))
        } else if hash == Hash::MD5 {
            (Source::Md5Words(4), members.claims(label, |_| 40))
        } else {
            (Source::Hashed(hash), members.claims(label, |_| 160))
        };
        let scheme = Scheme::new(Selector::ring(hash, source, &claims)?, weighted);
        Ok(scheme.retry_if(true, Retry::Summed { first: 0, tries: 6 }))
    },
};

pub(super) const DALLI: Client = Client {
    name: "dalli",
    library: "Dalli (Ruby)",
    version: "3.0.6",
    options: &[PREFIX, failover_option(true)],
    build: |options, servers| {
        let members = Members::all(servers).reversed();
        let claims = members.claims(Server::full_label, |weight| {
            members.len() * 160 * weight / members.total_weight
        });
        let ring = Ring::new(&Source::Sha1.points(&claims)?, Picks::LastAtOrBelow);
        let keys = match options.text("prefix") {
            "" => KeyRule::edit(Edit::Shorten(212)),
            prefix => KeyRule::edit(Edit::Shorten(213)).with_prefix(&format!("{prefix}:"), true),
        };
        let scheme = Scheme::new(Selector::Ring(Hash::CRC32, ring), true).keys(keys);
        Ok(scheme.retry_if(options.flag("failover"), Retry::Prefixed { tries: 19 }))
    },
};

/// The placement of the first memcached client, which many others copied.
pub(super) fn crc_bucket_list(servers: &[Server]) -> Scheme {
    Scheme::new(Selector::bucket_list(Hash::CRC15, &Members::all(servers)), true)
}

pub(super) const PERL: Client = Client {
    name: "perl-cache-memcached",
    library: "Cache::Memcached (Perl)",
    version: "1.30",
    options: &[PREFIX, failover_option(true)],
    build: |options, servers| {
        let keys = KeyRule::default().with_prefix(options.text("prefix"), false);
        Ok(crc_bucket_list(servers)
            .keys(keys)
            .retry_if(options.flag("failover"), Retry::Summed { first: 1, tries: 19 }))
    },
};

pub(super) fn chained_ring(servers: &[Server], points: u64) -> Result<Ring> {
    let label = |server: &Server| match server.is_socket() {
        true => format!("{}\0", server.host),
        false => format!("{}\0{}", server.host, server.port),
    };
    let claims = Members::all(servers).claims(label, |weight| points * weight);
    Ok(Ring::new(&Source::Chained.points(&claims)?, Picks::FirstAtOrAbove))
}

pub(super) const PERL_FAST: Client = Client {
    name: "perl-cache-memcached-fast",
    library: "Cache::Memcached::Fast (Perl)",
    version: "0.28",
    options: &[
        OptionSpec::new(
            "ketama_points",
            Number(&[0, 150, 160]),
            "Cache::Memcached::Fast's points for each unit of weight; 0 is modulo.",
        ),
        PREFIX,
        HASH_WITH_PREFIX,
    ],
    build: |options, servers| {
        let scheme = match options.number("ketama_points") {
            0 => crc_bucket_list(servers),
            points => {
                Scheme::new(Selector::Ring(Hash::CRC32, chained_ring(servers, points)?), true)
            }
        };
        Ok(scheme.keys(
            KeyRule::default()
                .with_prefix(options.text("prefix"), options.flag("hash_with_prefix")),
        ))
    },
};

pub(super) const PYTHON_MEMCACHED: Client = Client {
    name: "python-memcached",
    library: "python-memcached",
    version: "1.62",
    options: &[],
    build: |_, servers| Ok(crc_bucket_list(servers).retry_if(true, Retry::Chained { tries: 9 })),
};

pub(super) const PYMEMCACHE: Client = Client {
    name: "pymemcache",
    library: "pymemcache HashClient (Python)",
    version: "4.0.0",
    options: &[
        OptionSpec::new(
            "key_type",
            Choice(&["str", "bytes"]),
            "The Python type of the keys given to pymemcache.",
        ),
        PREFIX,
    ],
    build: |options, servers| {
        let edit = Edit::Pymemcache { bytes: options.text("key_type") == "bytes" };
        let selector = Selector::Rendezvous(Rendezvous::new(&Members::new(servers, true)));
        Ok(Scheme::new(selector, false)
            .keys(KeyRule::edit(edit).with_prefix(options.text("prefix"), false)))
    },
};

pub(super) const GOMEMCACHE: Client = Client {
    name: "gomemcache",
    library: "bradfitz/gomemcache (Go)",
    version: "0.0~git20141109",
    options: &[],
    build: |_, servers| {
        Ok(Scheme::new(Selector::modulo(Hash::CRC32, servers), false)
            .keys(KeyRule::edit(Edit::HashFirst(256))))
    },
};

pub(super) const NODE_MEMCACHED: Client = Client {
    name: "node-memcached",
    library: "memcached (npm), with hashring 3.2.0",
    version: "2.2.2",
    options: &[
        OptionSpec::new(
            "compatibility",
            Choice(&["ketama", "hash-ring"]),
            "The ring that npm's memcached imitates.",
        ),
        PREFIX,
    ],
    build: |options, servers| {
        let members = Members::all(servers);
        let repeats = |weight| {
            (weight as f64 / members.total_weight as f64 * 40.0 * members.len() as f64) as u64
        };
        let (source, claims) = match options.text("compatibility") {
            "ketama" => (Source::Md5Words(4), members.claims(Server::short_label, repeats)),
            _ => (Source::Md5Words(3), members.claims(Server::full_label, repeats)),
        };
        let keys = KeyRule::edit(Edit::NodeMemcached).with_prefix(options.text("prefix"), true);
        Ok(Scheme::new(Selector::ring(Hash::MD5, source, &claims)?, true).keys(keys))
    },
};

pub(super) const MEMJS: Client = Client {
    name: "memjs",
    library: "memjs (npm)",
    version: "1.3.2",
    options: &[failover_option(false)],
    build: |options, servers| {
        let select =
            if options.flag("failover") { Selector::modulo_or_next } else { Selector::modulo };
        Ok(Scheme::new(
            select(Hash { function: Function::Java31, fold: Fold::Absolute }, servers),
            false,
        ))
    },
};

pub(super) const UHASHRING: Client = Client {
    name: "uhashring",
    library: "uhashring (Python)",
    version: "2.5",
    options: &[hash_option(&["md5", "ketama"])],
    build: |options, servers| {
        let members = Members::all(servers).reversed();
        let label = |server: &Server| server.name.clone().unwrap_or_else(|| server.full_label());
        let selector = if options.text("hash") == "md5" {
            Selector::WideRing(WideRing::new(members.claims(label, |weight| 160 * weight))?)
        } else {
            let claims =
                members.claims(label, |weight| 40 * members.len() * weight / members.total_weight);
            Selector::Ring(
                Hash::MD5,
                Ring::new(&Source::Md5Words(4).points(&claims)?, Picks::FirstAbove),
            )
        };
        Ok(Scheme::new(selector, true))
    },
};

//! libmemcached, and the three libraries built on it.

use super::{
    AUTO_EJECT, Client, HASH_WITH_PREFIX, PREFIX, common_hash, distribution_option, hash_option,
};
use crate::Result;
use crate::hash::Characters;
use crate::placement::key_rule::{Edit, KeyRule};
use crate::placement::points::{Members, Source};
use crate::placement::scheme::{Scheme, Selector};
use crate::placement::{OptionKind, OptionSpec, Options, Server};

static OPTIONS: [OptionSpec; 6] = [
    distribution_option(&["modula", "consistent", "ketama-weighted", "ketama-spy"]),
    hash_option(&[
        "one-at-a-time",
        "md5",
        "crc",
        "fnv1-64",
        "fnv1a-64",
        "fnv1-32",
        "fnv1a-32",
        "murmur",
        "murmur3",
        "jenkins",
    ]),
    PREFIX,
    HASH_WITH_PREFIX,
    OptionSpec::new(
        "servers_first",
        OptionKind::Flag(false),
        "The servers were added before the distribution was set.",
    ),
    AUTO_EJECT,
];

pub(super) const fn front_end(
    name: &'static str,
    library: &'static str,
    version: &'static str,
) -> Client {
    Client { name, library, version, options: &OPTIONS, build }
}

fn build(options: &Options, servers: &[Server]) -> Result<Scheme> {
    let hash = common_hash(options.text("hash"), Characters::SignedBytes);
    let members = Members::new(servers, options.flag("auto_eject"));
    let ketama = |label: fn(&Server) -> String| {
        let claims = members.claims(label, |weight| members.ketama_repeats(weight));
        Selector::ring(hash, Source::Md5Words(4), &claims).map(|ring| Scheme::new(ring, true))
    };
    // Adding a heavy server silently turns on weighted mode, and setting the distribution undoes it.
    let turned_weighted =
        servers.iter().any(|server| server.weight > 1) && !options.flag("servers_first");
    let scheme = match options.text("distribution") {
        "modula" => Scheme::new(Selector::modulo(hash, servers), false),
        "consistent" if !turned_weighted => {
            let claims = members.claims(Server::short_label, |_| 100);
            Scheme::new(Selector::ring(hash, Source::Hashed(hash), &claims)?, false)
        }
        "ketama-spy" => ketama(|server| format!("/{}", server.full_label()))?,
        _ => ketama(Server::short_label)?,
    };
    let hashed = options.flag("hash_with_prefix");
    let edit = if hashed { Edit::ZeroIfLong } else { Edit::None };
    Ok(scheme.keys(KeyRule::edit(edit).with_prefix(options.text("prefix"), hashed)))
}

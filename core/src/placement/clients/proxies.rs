//! Proxies, and schemes that belong to no one library.

use super::libraries::{chained_ring, crc_bucket_list};
use super::{AUTO_EJECT, Client, common_hash, distribution_option, hash_option};
use crate::Error;
use crate::hash::{Characters, Function, Hash};
use crate::placement::OptionKind::{Flag, Number, Text};
use crate::placement::buckets::Buckets;
use crate::placement::key_rule::{Edit, KeyRule};
use crate::placement::points::{Members, Source};
use crate::placement::scheme::{Retry, Scheme, Selector};
use crate::placement::{OptionSpec, Server};

pub(super) const TWEMPROXY: Client = Client {
    name: "twemproxy",
    library: "twemproxy (nutcracker)",
    version: "0.5.0",
    options: &[
        distribution_option(&["ketama", "modula"]),
        hash_option(&[
            "fnv1a-64",
            "fnv1-64",
            "fnv1-32",
            "fnv1a-32",
            "one-at-a-time",
            "md5",
            "crc32",
            "crc32a",
            "crc16",
            "murmur",
            "jenkins",
        ]),
        OptionSpec::new(
            "hash_tag",
            Text,
            "Two characters, between which lies the part of a key to hash.",
        ),
        AUTO_EJECT,
    ],
    build: |options, servers| {
        let hash = match options.text("hash") {
            "crc32" => Hash::CRC15,
            "crc32a" => Hash::CRC32,
            "crc16" => Hash::whole(Function::Crc16Unmasked),
            name => common_hash(name, Characters::SignedBytes),
        };
        let tag = match *options.text("hash_tag").as_bytes() {
            [] => None,
            [open, close] => Some([open, close]),
            _ => {
                return Err(Error::value("a hash tag is two ASCII characters, such as \"{}\"")
                    .in_field("hash_tag"));
            }
        };
        let label = |server: &Server| match &server.name {
            Some(name) => name.clone(),
            None if server.is_socket() => format!("{}:", server.host),
            None => server.short_label(),
        };
        let mut members = Members::new(servers, options.flag("auto_eject"));
        members.servers.sort_by_cached_key(|(_, server)| (label(server).len(), label(server)));
        let selector = match options.text("distribution") {
            "modula" => Selector::bucket_list(hash, &members),
            _ => Selector::ring(
                hash,
                Source::Md5Words(4),
                &members.claims(label, |weight| members.ketama_repeats(weight)),
            )?,
        };
        Ok(Scheme::new(selector, true).keys(KeyRule::edit(Edit::Tag(tag))))
    },
};

pub(super) const NGINX: Client = Client {
    name: "nginx",
    library: "nginx upstream hash",
    version: "1.22.1",
    options: &[OptionSpec::new(
        "consistent",
        Flag(false),
        "nginx's hash directive says consistent.",
    )],
    build: |options, servers| {
        if !options.flag("consistent") {
            return Ok(
                crc_bucket_list(servers).retry_if(true, Retry::Summed { first: 1, tries: 20 })
            );
        }
        let mut ring = chained_ring(servers, 160)?;
        ring.skip_down(|owner| servers[owner as usize].down);
        Ok(Scheme::new(Selector::Ring(Hash::CRC32, ring), true))
    },
};

pub(super) const REDIS_CLUSTER: Client = Client {
    name: "redis-cluster",
    library: "Redis Cluster, as redis-cli creates it",
    version: "7.0.15",
    options: &[],
    build: |_, servers| {
        const SLOTS: u32 = 16_384;
        if servers.len() > SLOTS as usize {
            return Err(Error::limit("Redis Cluster has at most 16,384 nodes").in_field("servers"));
        }
        let step = SLOTS as f32 / servers.len() as f32;
        let (mut cursor, mut assigned) = (0.0, 0);
        let slots = (1..=servers.len() as u32).map(|node| {
            let planned = (cursor + step - 1.0f32).round() as u32 + 1;
            let end = if node as usize == servers.len() {
                SLOTS
            } else {
                planned.max(assigned + 1).min(SLOTS)
            };
            cursor += step;
            (node - 1, end - std::mem::replace(&mut assigned, end))
        });
        let selector = Selector::Slots(Hash::whole(Function::Crc16), Buckets::new(slots));
        Ok(Scheme::new(selector, false).keys(KeyRule::edit(Edit::Tag(Some(*b"{}")))))
    },
};

pub(super) const MCROUTER: Client = Client {
    name: "mcrouter-ch3",
    library: "mcrouter's Ch3 hash",
    version: "commit 9d7f43422b85",
    options: &[],
    build: |_, _| Ok(Scheme::new(Selector::Furc, false).keys(KeyRule::edit(Edit::Routing))),
};

pub(super) const JUMP: Client = Client {
    name: "jump",
    library: "jump-consistent-hash (Python), over 64-bit FNV-1a",
    version: "3.6.0",
    options: &[],
    build: |_, _| Ok(Scheme::new(Selector::Jump, false)),
};

pub(super) const CUSTOM: Client = Client {
    name: "custom",
    library: "any hash with modulo or a ring",
    version: "",
    options: &[
        distribution_option(&["modulo", "ring"]),
        hash_option(&[
            "crc32",
            "fnv1a",
            "fnv1",
            "fnv1a-64",
            "fnv1-64",
            "md5",
            "crc",
            "crc16",
            "one-at-a-time",
            "murmur",
            "murmur3",
            "jenkins",
            "java",
        ]),
        OptionSpec::new(
            "points",
            Number(&[160, 100]),
            "A custom ring's points for each unit of weight.",
        ),
        AUTO_EJECT,
    ],
    build: |options, servers| {
        let hash = common_hash(options.text("hash"), Characters::Bytes);
        let members = Members::new(servers, options.flag("auto_eject"));
        let selector = match (options.text("distribution"), options.number("points")) {
            ("modulo", _) => Selector::bucket_list(hash, &members),
            (_, 0) => {
                return Err(Error::value("a ring needs at least 1 point for each server")
                    .in_field("points"));
            }
            (_, points) => {
                let label =
                    |server: &Server| server.name.clone().unwrap_or_else(|| server.full_label());
                Selector::ring(
                    hash,
                    Source::Hashed(hash),
                    &members.claims(label, |weight| points * weight),
                )?
            }
        };
        Ok(Scheme::new(selector, true))
    },
};

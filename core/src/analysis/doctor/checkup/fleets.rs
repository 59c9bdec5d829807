//! What will hurt in one fleet, whatever its keys.

use std::collections::{HashMap, HashSet};

use super::pairs::machine;
use super::syntax::{self, is_libmemcached, option};
use crate::analysis::doctor::finding::Severity::{Error, Info, Warning};
use crate::analysis::doctor::finding::{Finding, FindingCode as Code, some_of};
use crate::analysis::placement::{OptionChanges, is_gross, rebalancing, skews, weights_differ};
use crate::keys::Keys;
use crate::placement::import::Trap;
use crate::placement::{DEFAULT_PORT, Fleet, LayoutKind, NOWHERE, Server};
use crate::report::{count, percent, plural};

/// Debian's libmemcached fails an assertion past this many servers on a ring.
const LIBMEMCACHED_RING: usize = 100;

pub(super) fn check(fleet: &Fleet, keys: Keys<'_>) -> Vec<Finding> {
    let mut findings = traps(fleet);
    let single = [
        too_many(fleet),
        duplicates(fleet),
        modulo(fleet, keys),
        ignored_weights(fleet),
        down(fleet, keys),
    ];
    findings.extend(
        single.into_iter().flatten().chain(shares(fleet)).chain(libmemcached_surprises(fleet)),
    );
    findings
}

fn traps(fleet: &Fleet) -> Vec<Finding> {
    let found = fleet.notes().iter().filter_map(|note| {
        let code = match note.code? {
            Trap::IgnoredSetting => Code::IgnoredSetting,
            Trap::IgnoredTcpPort => Code::IgnoredTcpPort,
            Trap::UnexpectedPort => Code::UnexpectedPort,
        };
        let place = note.line.map(|line| format!(" line {line}")).unwrap_or(" it".into());
        let fix = format!("Replace{place} with this.\n{}", note.fix.as_deref().unwrap_or(""));
        Some(code.found(Warning, &note.message, fix).with("line", note.line))
    });
    found.collect()
}

/// The options that give this client a ring which heeds weights, if it has one.
fn weighted_ring(fleet: &Fleet) -> Option<OptionChanges> {
    Some(syntax::changes(match fleet.client().name {
        _ if is_libmemcached(fleet) => &[("distribution", "ketama-weighted"), ("hash", "md5")],
        "php-memcache" => &[("strategy", "consistent")],
        "spymemcached" if weights_differ(fleet) => {
            &[("locator", "ketama"), ("hash", "md5"), ("weighted", "true")]
        }
        "spymemcached" => &[("locator", "ketama"), ("hash", "md5")],
        "perl-cache-memcached-fast" => &[("ketama_points", "150")],
        "twemproxy" if option(fleet, "hash") == "crc32" => {
            &[("distribution", "ketama"), ("hash", "crc32a")]
        }
        "twemproxy" => &[("distribution", "ketama")],
        "nginx" => &[("consistent", "true")],
        "custom" => &[("distribution", "ring")],
        _ => return None,
    }))
}

fn switch(fleet: &Fleet, changes: &OptionChanges) -> String {
    let settings = syntax::settings(fleet, changes);
    format!(
        "Set this in every service at once. It moves most keys one time, so plan for a cold cache.\n{settings}"
    )
}

/// The share of `keys` that move when a server of average weight joins the end of the list.
fn moved_by_one_more(fleet: &Fleet, keys: Keys<'_>) -> Option<f64> {
    let mut servers = fleet.servers().to_vec();
    let weight =
        servers.iter().map(|server| u64::from(server.weight)).sum::<u64>() / servers.len() as u64;
    servers.push(Server { weight: weight as u32, ..Server::new("one-more-server", DEFAULT_PORT) });
    let after = fleet.with_servers(servers).ok()?.locate_all(keys);
    let moved = fleet
        .locate_all(keys)
        .iter()
        .zip(after)
        .filter(|(before, after)| **before != *after)
        .count();
    Some(moved as f64 / keys.len() as f64)
}

fn modulo(fleet: &Fleet, keys: Keys<'_>) -> Option<Finding> {
    let servers = fleet.servers().len();
    if fleet.kind() != LayoutKind::Modulo || servers == 1 {
        return None;
    }
    let (moved, least) = (moved_by_one_more(fleet, keys)?, 1.0 / (servers + 1) as f64);
    let message = format!(
        "Keys are placed by their hash modulo the list. One more server would move {} of them, where {} would do.",
        percent(moved),
        percent(least)
    );
    let fix = weighted_ring(fleet).map_or_else(
        || match fleet.client().name {
            "perl-cache-memcached" => "This client has no ring. Cache::Memcached::Fast has one, with ketama_points => 150.".into(),
            "python-memcached" => "This client has no ring. pymemcache's HashClient moves only the keys that it must.".into(),
            _ => "This client has no ring. Put twemproxy or mcrouter in front, or use a client that has one.".into(),
        },
        |changes| switch(fleet, &changes),
    );
    Some(
        Code::ModuloPlacement
            .found(Warning, message, fix)
            .with("moved_share", moved)
            .with("minimum_share", least),
    )
}

fn has_ignored_weights(fleet: &Fleet) -> bool {
    !fleet.uses_weights() && weights_differ(fleet)
}

fn ignored_weights(fleet: &Fleet) -> Option<Finding> {
    let (index, heaviest) = fleet
        .servers()
        .iter()
        .enumerate()
        .rev()
        .max_by_key(|(_, server)| server.weight)
        .filter(|_| has_ignored_weights(fleet))?;
    let (share, fair) =
        (fleet.layout().shares(fleet.servers().len())[index], fleet.fair_shares()[index]);
    let cause = match fleet.client().name {
        _ if option(fleet, "servers_first") == "true" => {
            " Setting the distribution after the servers were added turns weights off."
        }
        "pymemcache" => " Given host:port:weight, it takes the weight for the port.",
        _ => "",
    };
    let message = format!(
        "The client ignores weights: {heaviest} gets {} of the keys, where its weight of {} calls for {}.{cause}",
        percent(share),
        heaviest.weight,
        percent(fair)
    );
    let fix = weighted_ring(fleet).map_or(
        "This client has no weights. Drop them, and give every server the same memory.".into(),
        |changes| switch(fleet, &changes),
    );
    Some(
        Code::WeightsIgnored
            .found(Warning, message, fix)
            .with("server", heaviest.to_string())
            .with("share", share)
            .with("fair_share", fair),
    )
}

fn shares(fleet: &Fleet) -> Vec<Finding> {
    // Ignored weights have their own finding, so here the client answers only for equal ones.
    let equal = |server: &Server| Server { weight: 1, ..server.clone() };
    let unweighted = has_ignored_weights(fleet)
        .then(|| fleet.with_servers(fleet.servers().iter().map(equal).collect()).ok());
    let fleet = &unweighted.flatten().unwrap_or_else(|| fleet.clone());
    let (skews, fair) = (skews(fleet), fleet.fair_shares());
    let gross = || {
        skews
            .iter()
            .enumerate()
            .filter_map(|(index, skew)| Some((index, skew.filter(|&skew| is_gross(skew))?)))
    };
    let Some((worst, skew)) = gross()
        .max_by(|a, b| (a.1 - 1.0).abs().total_cmp(&(b.1 - 1.0).abs()).then(a.1.total_cmp(&b.1)))
    else {
        return vec![];
    };
    let fix = rebalancing(fleet).map_or_else(
        || "No option of this client evens it out. Bring the weights closer together, or use fewer and larger servers.".into(),
        |changes| switch(fleet, &changes),
    );
    let (server, share) = (fleet.servers()[worst].to_string(), skew * fair[worst]);
    let has = format!(
        "{server} gets {} of the keys, where {} is its due",
        percent(share),
        percent(fair[worst])
    );
    let measured = |finding: Finding| {
        finding.with("server", server.clone()).with("share", share).with("fair_share", fair[worst])
    };
    let idle: Vec<String> = gross()
        .filter(|&(_, skew)| skew == 0.0)
        .map(|(index, _)| fleet.servers()[index].to_string())
        .collect();
    let mut findings = Vec::new();
    if let Some(values) = fleet.hash_values().filter(|&values| {
        fleet.kind() == LayoutKind::Ring && values < 1 << 32 && skew * fair[worst] > 0.5
    }) {
        let message = format!(
            "The {} hash has only {} values, which cover a sliver of the ring: {has}.",
            option(fleet, "hash"),
            count(values)
        );
        findings.push(
            measured(Code::NarrowHash.found(Error, message, &fix)).with("hash_values", values),
        );
    } else if skew > 0.0 {
        let message = format!(
            "{has}. Far from their due: {} of {}.",
            count(gross().count() as u64),
            plural(fair.len() as u64, "server")
        );
        findings.push(measured(Code::SkewedShare.found(Warning, message, &fix)));
    }
    if !idle.is_empty() {
        let message = format!("No key ever goes to {}.", some_of(&idle));
        findings.push(Code::IdleServer.found(Warning, message, fix).with("servers", idle));
    }
    findings
}

fn too_many(fleet: &Fleet) -> Option<Finding> {
    let servers = fleet.servers().len();
    let (limit, severity, effect) = match (fleet.client().name, fleet.kind()) {
        ("pylibmc", LayoutKind::Ring) => (
            LIBMEMCACHED_RING,
            Info,
            "the copy in pylibmc's wheel copes, but Debian's libmemcached 1.1.4 aborts the process",
        ),
        (_, LayoutKind::Ring) if is_libmemcached(fleet) => {
            (LIBMEMCACHED_RING, Error, "Debian's libmemcached 1.1.4 aborts the process")
        }
        ("php-memcache", LayoutKind::Slots) => {
            (fleet.layout().parts as usize, Error, "php-memcache has no bucket left for the rest")
        }
        _ => return None,
    };
    let message = format!(
        "The ring has {} servers. Past {}, {effect}.",
        count(servers as u64),
        count(limit as u64)
    );
    let fix = format!(
        "Keep to {} servers in a pool, or put twemproxy or mcrouter in front.",
        count(limit as u64)
    );
    (servers > limit).then(|| {
        Code::TooManyServers
            .found(severity, message, fix)
            .with("servers", servers)
            .with("limit", limit)
    })
}

fn duplicates(fleet: &Fleet) -> Option<Finding> {
    let (mut kept, mut positions, mut repeated) =
        (Vec::<Server>::new(), HashMap::new(), Vec::new());
    let (mut names, mut on_purpose) = (HashSet::new(), true);
    for server in fleet.servers() {
        let position = *positions.entry(machine(server)).or_insert(kept.len());
        let name_is_new = server.name.as_ref().is_none_or(|name| names.insert(name));
        if position < kept.len() {
            // Named shards may share a server until it is time to split them.
            on_purpose &= name_is_new && server.name.is_some();
            kept[position].weight = kept[position].weight.max(server.weight);
            repeated.push(server.to_string());
        } else if name_is_new {
            kept.push(server.clone());
        } else {
            on_purpose = false;
            repeated.push(server.to_string());
            kept.push(Server { name: Some(server.address()), ..server.clone() });
        }
    }
    let first =
        fleet.servers().iter().find(|server| Some(&server.to_string()) == repeated.first())?;
    let shares = fleet.layout().shares(fleet.servers().len());
    let own =
        fleet.servers().iter().zip(shares).filter(|(server, _)| machine(server) == machine(first));
    let share: f64 = own.map(|(_, share)| share).sum();
    let message = format!(
        "The list repeats the address or name of {}. {} gets {} of the keys in all.",
        some_of(&repeated),
        first.address(),
        percent(share)
    );
    let fix = format!(
        "List each server once, in every service at once, since that moves keys.\n{}",
        syntax::server_list(fleet, &kept)
    );
    let severity = if on_purpose { Info } else { Warning };
    Some(
        Code::DuplicateServer
            .found(severity, message, fix)
            .with("servers", repeated)
            .with("share", share),
    )
}

fn down(fleet: &Fleet, keys: Keys<'_>) -> Option<Finding> {
    let (down, live): (Vec<Server>, Vec<Server>) =
        fleet.servers().iter().cloned().partition(|server| server.down);
    down.first()?;
    let placed = keys.iter().zip(fleet.locate_all(keys));
    let lost =
        placed.filter(|&(key, owner)| owner == NOWHERE && fleet.route(key).sent.is_some()).count();
    let (names, share): (Vec<String>, _) =
        (down.iter().map(Server::to_string).collect(), lost as f64 / keys.len() as f64);
    let message = format!(
        "With {} down, {} of the keys can be stored nowhere.",
        some_of(&names),
        percent(share)
    );
    let fix =
        format!("Bring it back, or take it off the list.\n{}", syntax::server_list(fleet, &live));
    (lost > 0).then(|| {
        Code::ServerDown.found(Warning, message, fix).with("servers", names).with("share", share)
    })
}

fn libmemcached_surprises(fleet: &Fleet) -> Vec<Finding> {
    let Some(ring) = weighted_ring(fleet).filter(|_| is_libmemcached(fleet)) else { return vec![] };
    let (distribution, hash) = (option(fleet, "distribution"), option(fleet, "hash"));
    let mut findings = Vec::new();
    if distribution == "consistent" && fleet.uses_weights() {
        let message = format!(
            "A weight over 1 makes libmemcached build the ring of weighted ketama, while it still hashes keys with {hash}. Setting every weight back to 1 would move most keys."
        );
        let named = syntax::changes(&[("distribution", "ketama-weighted"), ("hash", &hash)]);
        let fix = match fleet.client().name {
            "pylibmc" if hash != "md5" => switch(fleet, &ring),
            _ => format!(
                "Name what it really does, which moves no key.\n{}",
                syntax::settings(fleet, &named)
            ),
        };
        findings.push(
            Code::DistributionSwitched
                .found(Warning, message, fix)
                .with("points", fleet.layout().parts),
        );
    }
    if distribution == "ketama-spy" {
        let message = "libmemcached's spymemcached mode puts a slash before each label, so it does not build spymemcached's ring.";
        findings.push(
            Code::DistributionSwitched
                .found(Warning, message, switch(fleet, &ring))
                .with("distribution", distribution.clone()),
        );
    }
    if let Some(given) =
        fleet.options().get("hash").and_then(|given| given.as_str()).filter(|given| *given != hash)
    {
        let message = format!(
            "pylibmc sets ketama_weighted last, which replaces the {given} hash with {hash}."
        );
        let fix = format!("Drop the hash, which moves no key.\n{}", syntax::settings(fleet, &ring));
        findings.push(Code::IgnoredSetting.found(Warning, message, fix).with("setting", "hash"));
    }
    if distribution == "modula" && option(fleet, "auto_eject") == "true" {
        let message =
            "Failed servers are removed only from a ring. Under modula their keys just fail.";
        findings.push(
            Code::IgnoredSetting
                .found(Warning, message, switch(fleet, &ring))
                .with("setting", "auto_eject"),
        );
    }
    findings
}

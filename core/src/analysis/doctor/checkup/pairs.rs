//! What will hurt when two services share servers.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use super::{Service, keys, syntax};
use crate::analysis::doctor::finding::Severity::{Error, Info, Warning};
use crate::analysis::doctor::finding::{Finding, FindingCode as Code, Severity, quoted, some_of};
use crate::analysis::placement::{Identities, OptionChanges, agreements, changed};
use crate::keys::{KeyBuffer, Keys, key_text};
use crate::placement::{Fleet, LayoutKind, Server};
use crate::report::{count, percent};
use crate::values::{self, ReadOutcome, ValueClient, ValueKind};

/// Below this share of keys, two placements differ only in how they break ties.
const NEGLIGIBLE: f64 = 0.001;
/// A fix is tried on this many keys. Some pairs that agree still part on one key in 32,768.
const FIX_SAMPLE: usize = 2_000;

/// What all the spellings of one address have in common.
pub(super) fn machine(server: &Server) -> (String, u16) {
    let host = match server.host.trim_end_matches('.').to_lowercase() {
        _ if server.is_socket() => server.host.clone(),
        host if host == "localhost" => "127.0.0.1".into(),
        host => host.parse::<IpAddr>().map_or(host, |address| address.to_canonical().to_string()),
    };
    (host, server.port)
}

/// For each of `b`'s servers, `a`'s entry for it. A short name stands for the one long name that it starts.
fn counterparts<'a>(a: &'a Fleet, b: &Fleet) -> Vec<Option<&'a Server>> {
    let short = |server: &Server| {
        let (host, port) = machine(server);
        (host.split('.').next().unwrap_or_default().to_owned(), port)
    };
    let by_spelling: HashMap<_, _> =
        a.servers().iter().map(|server| (server.address(), server)).collect();
    let by_machine: HashMap<_, _> =
        a.servers().iter().map(|server| (machine(server), server)).collect();
    let mut by_short_name = HashMap::new();
    for server in a.servers() {
        by_short_name.entry(short(server)).and_modify(|only| *only = None).or_insert(Some(server));
    }
    let find = |server: &Server| {
        let exact = by_spelling.get(&server.address()).or(by_machine.get(&machine(server)));
        exact
            .or(by_machine.get(&short(server)))
            .copied()
            .or_else(|| *by_short_name.get(&machine(server))?)
    };
    b.servers().iter().map(find).collect()
}

pub(super) fn check(
    a: &Service,
    b: &Service,
    keys: Keys<'_>,
    assumptions: &mut Vec<String>,
) -> Vec<Finding> {
    let counterparts = counterparts(&a.fleet, &b.fleet);
    if counterparts.iter().all(Option::is_none) {
        if a.entry != b.entry {
            assumptions.push(format!("{} and {} share no server. Names are never resolved, so a host's name and its address count as two.", a.name, b.name));
        }
        return vec![];
    }
    let mut findings = Vec::from_iter(prefixes(a, b));
    // One file's caches have prefixes so that they never share an item.
    if a.entry == b.entry && !findings.is_empty() {
        return findings;
    }
    let bare = |fleet: &Fleet| match findings.is_empty() {
        true => fleet.clone(),
        false => without_prefixes(fleet),
    };
    let (ours, theirs) = (bare(&a.fleet), bare(&b.fleet));
    let Ok(relisted) = theirs.with_servers(ours.servers().to_vec()) else { return findings };
    let pair = Pair { a, b, keys };
    findings.extend(pair.lists(&theirs, &relisted, &counterparts));
    let placements = pair.placements(&ours, &relisted);
    findings.extend(placements.into_iter().chain(values_between(&a.fleet, &b.fleet)));
    findings
}

fn without_prefixes(fleet: &Fleet) -> Fleet {
    let prefixes =
        fleet.options().iter().filter(|(name, _)| ["prefix", "key_prefix"].contains(name));
    let cleared: OptionChanges = prefixes.map(|(name, _)| (name.into(), "".into())).collect();
    changed(fleet, &cleared).unwrap_or_else(|| fleet.clone())
}

fn prefixes(a: &Service, b: &Service) -> Option<Finding> {
    let [ours, theirs] =
        [a, b].map(|service| [keys::prefix(&service.fleet), b"key".into()].concat());
    let message = format!(
        "{} sends a key as {} and {} as {}, so neither sees or deletes the other's items.",
        a.name,
        quoted(&ours),
        b.name,
        quoted(&theirs)
    );
    let fix = "If they are meant to share items, give both the same prefix. If not, nothing needs to change.";
    let finding =
        Code::PrefixDiffers.found(if a.entry == b.entry { Info } else { Warning }, message, fix);
    (ours != theirs).then(|| finding.with("sent", vec![key_text(&ours), key_text(&theirs)]))
}

struct Pair<'a> {
    a: &'a Service,
    b: &'a Service,
    keys: Keys<'a>,
}

/// The keys that two placements put on different servers.
struct Difference {
    differing: usize,
    keys: usize,
    example: String,
}

impl Difference {
    /// Compares two lists of server numbers, in which 0 is a key that the client refuses.
    fn between(ours: &[u32], theirs: &[u32], keys: Keys<'_>) -> Option<Self> {
        let mut differing = (0..keys.len())
            .filter(|&key| ours[key] != theirs[key] && ours[key] != 0 && theirs[key] != 0);
        let example = key_text(keys.get(differing.next()?));
        Some(Self { differing: 1 + differing.count(), keys: keys.len(), example })
    }

    fn share(&self) -> f64 {
        self.differing as f64 / self.keys as f64
    }

    fn severity(&self) -> Severity {
        if self.share() < NEGLIGIBLE { Warning } else { Error }
    }

    fn finding(self, code: Code, cause: &str, fix: String) -> Finding {
        let message = format!(
            "{cause} That gives {} of keys two homes ({} of {}), so a write or delete by one is not seen by the other.",
            percent(self.share()),
            count(self.differing as u64),
            count(self.keys as u64)
        );
        let finding = code
            .found(self.severity(), message, fix)
            .with("differing", self.differing)
            .with("keys", self.keys);
        finding.with("differing_share", self.share()).with("example", self.example)
    }
}

impl Pair<'_> {
    /// What `b`'s own list changes, beside `relisted`, which is its client on `a`'s list.
    fn lists(
        &self,
        own: &Fleet,
        relisted: &Fleet,
        counterparts: &[Option<&Server>],
    ) -> Option<Finding> {
        let mut identities = Identities::of([relisted, own]);
        let numbers: HashMap<_, _> = relisted
            .servers()
            .iter()
            .map(Server::identity)
            .zip(identities.numbers[0].clone())
            .collect();
        for (number, counterpart) in identities.numbers[1].iter_mut().zip(counterparts) {
            *number = counterpart.map_or(*number, |server| numbers[&server.identity()]);
        }
        let owners = |side, fleet| identities.owners(side, fleet, self.keys);
        let reference = owners(0, relisted);
        let difference = Difference::between(&reference, &owners(1, own), self.keys)?;

        let (a, b) = (&self.a.name, &self.b.name);
        let lacking = |side: usize| -> Vec<String> {
            let others: HashSet<_> = identities.numbers[1 - side].iter().collect();
            let lone = identities.numbers[side].iter().filter(|number| !others.contains(number));
            lone.map(|&number| identities.names[number as usize].clone()).collect()
        };
        let lone: Vec<String> = [(a, lacking(0)), (b, lacking(1))]
            .iter()
            .filter(|(_, servers)| !servers.is_empty())
            .map(|(name, servers)| format!("Only {name} lists {}.", some_of(servers)))
            .collect();
        let pairs = || {
            own.servers()
                .iter()
                .zip(counterparts)
                .filter_map(|(theirs, ours)| Some(((*ours)?, theirs)))
        };
        let respelled = pairs().map(|(ours, theirs)| Server {
            host: ours.host.clone(),
            name: ours.name.clone(),
            ..theirs.clone()
        });
        let spelling_matters = || {
            own.with_servers(respelled.collect())
                .is_ok_and(|fleet| fleet.locate_all(self.keys) != own.locate_all(self.keys))
        };
        let (code, cause) = if !lone.is_empty() {
            (Code::ServersDiffer, lone.join(" "))
        } else if own.servers().len() != relisted.servers().len() {
            (Code::ServersDiffer, "One list repeats a server more often than the other.".into())
        } else if let Some((ours, theirs)) = pairs()
            .find(|(ours, theirs)| ours.to_string() != theirs.to_string())
            .filter(|_| spelling_matters())
        {
            (
                Code::SpellingDiffers,
                format!(
                    "{a} writes {ours} where {b} writes {theirs}, and the client goes by that text."
                ),
            )
        } else if let Some((ours, theirs)) = pairs()
            .find(|(ours, theirs)| ours.weight != theirs.weight)
            .filter(|_| own.uses_weights() || relisted.uses_weights())
        {
            (
                Code::WeightsDiffer,
                format!("{ours} has weight {} in {a} and {} in {b}.", ours.weight, theirs.weight),
            )
        } else if let Some((ours, _)) = pairs().find(|(ours, theirs)| ours.down != theirs.down) {
            (Code::ServersDiffer, format!("Only one of them takes {ours} to be down."))
        } else {
            (Code::OrderDiffers, "The two list the same servers in different orders, and the client goes by position.".into())
        };
        let fix = format!(
            "Give both the same list. This is that of {a}, written for {b}.\n{}",
            syntax::server_list(own, relisted.servers())
        );
        Some(difference.finding(code, &cause, fix))
    }

    /// What the two clients do differently on one list.
    fn placements(&self, ours: &Fleet, theirs: &Fleet) -> Option<Finding> {
        let identities = Identities::of([ours]);
        let [in_a, in_b] = [ours, theirs].map(|fleet| identities.owners(0, fleet, self.keys));
        let difference = Difference::between(&in_a, &in_b, self.keys)?;
        let cause = format!(
            "{} and {} place keys differently on the same servers.",
            ours.client_summary(),
            theirs.client_summary()
        );
        let usable = self
            .keys
            .iter()
            .zip(in_a.iter().zip(&in_b))
            .filter(|(key, (a, b))| **a != 0 && **b != 0 && keys::is_plain(key));
        let usable: KeyBuffer = usable.map(|(key, _)| key).take(FIX_SAMPLE).collect();
        let fixes = if difference.share() < NEGLIGIBLE {
            vec![]
        } else {
            agreements(ours, theirs, usable.keys())
        };
        // Of two fixes, the one that ends on a ring.
        let ends_on_modulo = |changes: &OptionChanges| {
            changed(ours, changes).map(|fleet| fleet.kind() == LayoutKind::Modulo)
        };
        let Some(best) = fixes.iter().min_by_key(|fix| ends_on_modulo(&fix.a)) else {
            let fix = "No change of options makes these two agree on every key. Use one client library for both, or send both through one proxy.";
            return Some(difference.finding(Code::PlacementDiffers, &cause, fix.into()));
        };
        let sides = [(self.a, &best.a), (self.b, &best.b)]
            .into_iter()
            .filter(|(_, changes)| !changes.is_empty());
        let (names, lines): (Vec<&str>, Vec<String>) = sides
            .map(|(service, changes)| {
                (service.name.as_str(), syntax::settings(&service.fleet, changes))
            })
            .unzip();
        let fix =
            format!("Set this in {}.\n{}", names.join(", and the rest in "), lines.join("\n\n"));
        Some(
            difference
                .finding(Code::PlacementDiffers, &cause, fix)
                .with("changes", serde_json::json!([best.a, best.b])),
        )
    }
}

fn values_between(a: &Fleet, b: &Fleet) -> Option<Finding> {
    let [a, b] = [a, b].map(|fleet| fleet.client().name.parse::<ValueClient>().ok());
    let (a, b) = a.zip(b).filter(|(a, b)| a != b)?;
    let breaks = |kind: &&ValueKind| {
        let outcomes = [(a, b), (b, a)]
            .into_iter()
            .filter_map(|(writer, reader)| values::exchange(writer, reader, **kind));
        outcomes.max() >= Some(ReadOutcome::Undecoded)
    };
    let kinds: Vec<&str> = ValueKind::ALL.iter().filter(breaks).map(|kind| kind.name()).collect();
    let message = format!(
        "With their default serializers, {a} and {b} cannot exchange these kinds of value: {}.",
        kinds.join(", ")
    );
    let fix = format!(
        "Share only plain bytes, such as JSON that you encode, with compression off. To see each case:\nmemtwin decode --writers {a},{b} --readers {a},{b}"
    );
    (!kinds.is_empty()).then(|| Code::ValuesDiffer.found(Info, message, fix).with("kinds", kinds))
}

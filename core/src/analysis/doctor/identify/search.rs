//! Tries every client and set of options on the observed keys, one in each step.

use std::collections::BTreeSet;

use serde_json::Value;

use super::IdentifyReport;
use super::observed::Observed;
use crate::analysis::placement::{stand_in_keys, weights_differ};
use crate::job::{Job, Progress};
use crate::keys::{KeyBuffer, Keys, Span};
use crate::placement::{CLIENTS, Client, Fleet, LayoutKind, Options, Server};
use crate::{Result, traffic};

/// Placements that agree on this many synthetic keys count as the same.
const PROBES: usize = 2_000;
/// The most prefixes to try leaving out of the hash.
const MOST_PREFIXES: usize = 3;
/// To infer a list's order, each server needs about this many keys.
const KEYS_PER_SERVER_FOR_ORDER: usize = 10;

/// A client, its options, and the number of each key's first bytes that its own prefix explains.
type Candidate = (&'static Client, Options, usize);

/// How well one candidate did.
pub(super) struct Trial {
    pub(super) client: &'static Client,
    pub(super) options: Options,
    pub(super) explained: usize,
    /// The order of the list under which it explains that many, if it is not the one given.
    pub(super) order: Option<Vec<Server>>,
    /// The same for candidates that place the probes alike.
    pub(super) signature: u64,
}

pub(super) struct Search {
    pub(super) servers: Vec<Server>,
    pub(super) observed: Observed,
    pub(super) trials: Vec<Trial>,
    pub(super) probes: KeyBuffer,
    /// What is left to try, the next one last.
    waiting: Vec<Candidate>,
    /// Candidates that are tried only if none of the others explains every key.
    fallback: Vec<Candidate>,
}

impl Search {
    pub(super) fn new(servers: Vec<Server>, observed: Observed) -> Self {
        let candidates = |client: &'static Client, name: &str, value: Value, skipped: usize| {
            let base = client.options_from([(name, &value)]).ok();
            let variants = base.into_iter().flat_map(|base| client.variants(&base, &servers));
            variants.map(|options| (client, options, skipped)).collect::<Vec<_>>()
        };
        let plain = |client: &'static Client| {
            client
                .variants(&Options::default(), &servers)
                .into_iter()
                .map(move |options| (client, options, 0))
        };
        let mut waiting: Vec<Candidate> = CLIENTS.iter().flat_map(plain).collect();
        let mut fallback = Vec::new();
        let tags = ["{}", "[]", "::"]
            .into_iter()
            .filter(|tag| observed.keys.keys().iter().any(|key| key.contains(&tag.as_bytes()[0])));
        let (tags, prefixes): (Vec<&str>, _) =
            (tags.collect(), common_prefixes(observed.keys.keys()));
        for client in CLIENTS {
            fallback.extend(candidates(client, "sessions", true.into(), 0));
            fallback
                .extend(tags.iter().flat_map(|&tag| candidates(client, "hash_tag", tag.into(), 0)));
            for prefix in &prefixes {
                let unhashed = |(client, options, _): &Candidate| {
                    client.name != "dalli"
                        && client.name != "node-memcached"
                        && options.get("hash_with_prefix").is_none()
                };
                fallback.extend(
                    candidates(client, "prefix", prefix.as_str().into(), prefix.len())
                        .into_iter()
                        .filter(unhashed),
                );
            }
        }
        waiting.reverse();
        fallback.reverse();
        let probes = stand_in_keys(PROBES).collect();
        Self { servers, observed, trials: vec![], probes, waiting, fallback }
    }

    fn attempt(&self, (client, options, skipped): Candidate) -> Option<Trial> {
        // A client may not be able to hold these servers at all.
        let fleet = Fleet::new(self.servers.clone(), client, options.clone()).ok()?;
        let keys = self.observed.keys.keys();
        let shorten = |span: &Span| Span {
            start: span.start + skipped as u32,
            len: span.len - skipped as u32,
        };
        let spans: Vec<Span> = keys.spans.iter().map(shorten).collect();
        let owners = fleet.locate_all(Keys { spans: &spans, ..keys });
        let explains = |entries: &[i32]| {
            let found = |(owner, holders): &(&i32, &Vec<i32>)| {
                entries.get(**owner as usize).is_some_and(|entry| holders.contains(entry))
            };
            owners.iter().zip(&self.observed.holders).filter(found).count()
        };
        let mut trial = Trial {
            client,
            options,
            explained: explains(&self.observed.first_entry),
            order: None,
            signature: 0,
        };
        let mut probed = fleet.locate_all(self.probes.keys());
        if let Some(order) = self
            .likely_order(&fleet, &owners)
            .filter(|order| explains(order) > trial.explained.max(keys.len() * 9 / 10))
        {
            trial.explained = explains(&order);
            trial.order =
                Some(order.iter().map(|&entry| self.servers[entry as usize].clone()).collect());
            probed
                .iter_mut()
                .for_each(|owner| *owner = order.get(*owner as usize).copied().unwrap_or(*owner));
        }
        trial.signature = traffic::fingerprint(
            &probed.iter().flat_map(|owner| owner.to_le_bytes()).collect::<Vec<_>>(),
        );
        Some(trial)
    }

    /// For a client that goes by position, the server that holds most of each position's keys.
    fn likely_order(&self, fleet: &Fleet, owners: &[i32]) -> Option<Vec<i32>> {
        let servers = self.servers.len();
        let by_position = matches!(fleet.kind(), LayoutKind::Modulo | LayoutKind::Positional)
            && fleet.client().name != "twemproxy";
        let alike = !fleet.uses_weights() || !weights_differ(fleet);
        if !by_position || !alike || owners.len() < KEYS_PER_SERVER_FOR_ORDER * servers {
            return None;
        }
        // Boyer and Moore's majority vote.
        let mut leaders = vec![(-1, 0); servers];
        for (&owner, holders) in
            owners.iter().zip(&self.observed.holders).filter(|(owner, _)| **owner >= 0)
        {
            let (leader, lead) = &mut leaders[owner as usize];
            *leader = if *lead == 0 { holders[0] } else { *leader };
            *lead += if *leader == holders[0] { 1 } else { -1 };
        }
        let order: Vec<i32> = leaders.into_iter().map(|(leader, _)| leader).collect();
        (order.iter().filter(|entry| **entry >= 0).collect::<BTreeSet<_>>().len() == servers)
            .then_some(order)
    }
}

/// The beginnings that every key has and that end in a separator, such as `memc.sess.key.`.
fn common_prefixes(keys: Keys<'_>) -> Vec<String> {
    let first = keys.get(0);
    let shared = |key: &[u8]| {
        first.iter().zip(key).take_while(|(a, b)| a == b).count().min(key.len().saturating_sub(1))
    };
    let common = keys.iter().map(shared).min().unwrap_or(0);
    let ends = (1..=common).filter(|&end| first[end - 1].is_ascii_punctuation());
    ends.filter_map(|end| String::from_utf8(first[..end].into()).ok()).take(MOST_PREFIXES).collect()
}

impl Job for Search {
    type Report = IdentifyReport;

    fn advance(&mut self, _budget: u64) -> Result<Progress> {
        let Some(candidate) = self.waiting.pop() else { return Ok(Progress::FINISHED) };
        self.trials.extend(self.attempt(candidate));
        let solved = || self.trials.iter().any(|trial| trial.explained == self.observed.keys.len());
        if self.waiting.is_empty() && !solved() {
            self.waiting = std::mem::take(&mut self.fallback);
        }
        let (done, left) = (self.trials.len(), self.waiting.len() + self.fallback.len());
        Ok(Progress {
            done: done as u64,
            unit: "candidates",
            fraction: Some(done as f64 / (done + left).max(1) as f64),
            finished: false,
        })
    }

    fn finish(self) -> Result<IdentifyReport> {
        IdentifyReport::new(self)
    }
}

//! A server list together with the client that reads it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::import::ImportNote;
use super::scheme::{Route, Scheme, as_index};
use super::{Client, Layout, LayoutKind, MAX_SERVERS, MAX_TOTAL_WEIGHT, Options, Server};
use crate::keys::Keys;
use crate::report::{count, plural};
use crate::{Error, Result};

/// The owner of a key that the client refuses or cannot store.
pub const NOWHERE: i32 = -1;

/// Servers, a client and its options, ready to place keys. Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct Fleet {
    client: &'static Client,
    options: Options,
    servers: Arc<[Server]>,
    any_down: bool,
    scheme: Arc<Scheme>,
    pub(super) notes: Vec<ImportNote>,
}

/// Keys that several fleets place. Those that hash as the first one does use its hashes.
pub(crate) struct SharedKeys<'a> {
    keys: Keys<'a>,
    hashed: OnceLock<(Arc<Scheme>, Option<Vec<u32>>)>,
}

impl<'a> From<Keys<'a>> for SharedKeys<'a> {
    fn from(keys: Keys<'a>) -> Self {
        Self { keys, hashed: OnceLock::new() }
    }
}

impl Fleet {
    /// A fleet of checked `servers`, with options from [`Client::options_from`].
    pub fn new(servers: Vec<Server>, client: &'static Client, options: Options) -> Result<Self> {
        let total_weight: u64 = servers.iter().map(|server| u64::from(server.weight)).sum();
        let refusal = if servers.is_empty() {
            Some(Error::value("a fleet needs at least one server"))
        } else if servers.len() > MAX_SERVERS {
            Some(Error::limit(format!("a fleet has at most {} servers", count(MAX_SERVERS as u64))))
        } else if total_weight > MAX_TOTAL_WEIGHT {
            let (total, limit) = (count(total_weight), count(MAX_TOTAL_WEIGHT));
            Some(Error::limit(format!("the weights add up to {total}, and the limit is {limit}")))
        } else {
            None
        };
        if let Some(refusal) = refusal {
            return Err(refusal.in_field("servers"));
        }
        let scheme = Arc::new(client.scheme(&options, &servers)?);
        let any_down = servers.iter().any(|server| server.down);
        Ok(Self { client, options, servers: servers.into(), any_down, scheme, notes: vec![] })
    }

    /// The same client and options on other servers.
    pub fn with_servers(&self, servers: Vec<Server>) -> Result<Self> {
        Self::new(servers, self.client, self.options.clone())
    }

    /// The same servers and client, with some options set anew.
    pub fn with_options<'a>(
        &'a self,
        changes: impl IntoIterator<Item = (&'a str, &'a Value)>,
    ) -> Result<Self> {
        let kept = self.options.iter().map(|(name, value)| (name as &str, value));
        Self::new(
            self.servers.to_vec(),
            self.client,
            self.client.options_from(kept.chain(changes))?,
        )
    }

    /// The servers, in the order configured.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// The client's profile.
    pub fn client(&self) -> &'static Client {
        self.client
    }

    /// The options that were set.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Every option of the client, with its default where it was not set.
    pub fn effective_options(&self) -> Options {
        self.client.with_defaults(&self.options)
    }

    /// What was assumed or noticed in reading the fleet from a file.
    pub fn notes(&self) -> &[ImportNote] {
        &self.notes
    }

    /// Whether the client, as configured, looks at the servers' weights.
    pub fn uses_weights(&self) -> bool {
        self.scheme.weighted
    }

    /// The index of the server that gets `key`, unless the client would store it nowhere.
    #[inline]
    pub fn locate(&self, key: &[u8]) -> Option<usize> {
        self.scheme.locate(key, &self.servers)
    }

    /// The index of the server that gets `key`, or [`NOWHERE`].
    #[inline]
    pub fn owner(&self, key: &[u8]) -> i32 {
        as_index(self.locate(key))
    }

    /// Writes the index of each key's server, or [`NOWHERE`], to the same position of `owners`.
    pub fn locate_batch(&self, keys: Keys<'_>, owners: &mut [i32]) {
        assert_eq!(keys.len(), owners.len(), "there must be one owner for each key");
        self.scheme.locate_batch(keys, None, (&self.servers, self.any_down), owners);
    }

    /// As [`Fleet::locate_batch`], for keys that other fleets place too.
    pub(crate) fn locate_shared(
        &self,
        SharedKeys { keys, hashed }: &SharedKeys,
        owners: &mut [i32],
    ) {
        let (scheme, hashes) =
            hashed.get_or_init(|| (Arc::clone(&self.scheme), self.scheme.hash_batch(*keys)));
        let known = hashes.as_deref().filter(|_| scheme.hashes_like(&self.scheme));
        self.scheme.locate_batch(*keys, known, (&self.servers, self.any_down), owners);
    }

    /// The index of each key's server, or [`NOWHERE`].
    pub fn locate_all(&self, keys: Keys<'_>) -> Vec<i32> {
        let mut owners = vec![0; keys.len()];
        self.locate_batch(keys, &mut owners);
        owners
    }

    /// Each step from `key` to its server.
    pub fn route(&self, key: &[u8]) -> Route {
        self.scheme.route(key, &self.servers)
    }

    /// Where a routed key lies in [`Fleet::layout`], from 0 to 1.
    pub fn position(&self, route: &Route) -> Option<f64> {
        self.scheme.selector.position(route, self.servers.len())
    }

    /// How the client divides keys.
    pub fn kind(&self) -> LayoutKind {
        self.scheme.selector.kind()
    }

    /// How many values the key hash can take, for clients that have a single one.
    pub fn hash_values(&self) -> Option<u64> {
        self.scheme.selector.hash().map(|hash| hash.values()[0].end)
    }

    /// Who owns each part of the hash space.
    pub fn layout(&self) -> Layout {
        self.scheme.selector.layout(self.servers.len())
    }

    /// Each server's share of the live servers' weight.
    pub fn fair_shares(&self) -> Vec<f64> {
        let weight = |server: &Server| if server.down { 0.0 } else { f64::from(server.weight) };
        let total = self.servers.iter().map(weight).sum::<f64>().max(1.0);
        self.servers.iter().map(|server| weight(server) / total).collect()
    }

    /// The client's name, with any options that were set.
    pub fn client_summary(&self) -> String {
        match self.options.to_string() {
            options if options.is_empty() => self.client.name.into(),
            options => format!("{} ({options})", self.client.name),
        }
    }
}

impl PartialEq for Fleet {
    fn eq(&self, other: &Self) -> bool {
        self.client.name == other.client.name
            && self.servers == other.servers
            && self.effective_options() == other.effective_options()
    }
}

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.client_summary(), plural(self.servers.len() as u64, "server"))
    }
}

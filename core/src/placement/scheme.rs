//! The path from a key to a server: rewrite, hash, select, and fail over.

use super::buckets::Buckets;
use super::key_rule::{Fate, KeyRule, Rewritten};
use super::points::{Claim, Members, Source};
use super::rendezvous::Rendezvous;
use super::ring::{Picks, Ring};
use super::wide_ring::{TOP_BITS, WideRing};
use super::{NOWHERE, Server, shuffles};
use crate::Result;
use crate::hash::Hash;
use crate::keys::Keys;

/// Keys are placed in groups of this many, whose bytes and hashes stay in the nearest cache.
const GROUP: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Scheme {
    pub(super) key: KeyRule,
    pub(super) selector: Selector,
    pub(super) retry: Retry,
    /// Whether the selector looks at the servers' weights.
    pub(super) weighted: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Selector {
    /// Buckets that follow the server list.
    Modulo(Hash, Buckets),
    /// A fixed number of buckets or slots, whatever the list.
    Slots(Hash, Buckets),
    Ring(Hash, Ring),
    WideRing(WideRing),
    Rendezvous(Rendezvous),
    Jump,
    Furc,
}

/// The further hashes that a client tries when it picks a server that is down. Clients that drop
/// such a server, or take its neighbour, have that built into their selector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Retry {
    Never,
    /// The hash of `<key>-<t>`.
    Suffixed {
        tries: u32,
    },
    /// The hash of `<t><key>`.
    Prefixed {
        tries: u32,
    },
    /// The sum so far, plus the hash of `<t><key>`.
    Summed {
        first: u32,
        tries: u32,
    },
    /// The hash of `<the last hash><t>`.
    Chained {
        tries: u32,
    },
}

/// How one key finds its server.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    /// The key as sent, unless the client refuses it.
    pub sent: Option<Vec<u8>>,
    /// The bytes that are hashed.
    pub hashed: Vec<u8>,
    /// Their hash, or the winning score, for selectors that have a 32-bit one.
    pub hash: Option<u32>,
    /// The bucket or slot that the hash picks.
    pub bucket: Option<u32>,
    /// The ring point that the hash picks.
    pub point: Option<u32>,
    /// The server picked first, which may be down.
    pub first_choice: Option<usize>,
    /// The server that gets the key.
    pub owner: Option<usize>,
}

impl Selector {
    /// One bucket for each server.
    pub(super) fn modulo(hash: Hash, servers: &[Server]) -> Self {
        Self::Modulo(hash, Buckets::new((0..servers.len() as u32).map(|owner| (owner, 1))))
    }

    /// One bucket for each server, those of a server that is down going to the next live one.
    pub(super) fn modulo_or_next(hash: Hash, servers: &[Server]) -> Self {
        let mut next_live = servers.iter().position(|server| !server.down);
        let mut owners: Vec<usize> = (0..servers.len()).collect();
        for owner in owners.iter_mut().rev() {
            next_live = if servers[*owner].down { next_live } else { Some(*owner) };
            *owner = next_live.unwrap_or(*owner);
        }
        Self::Modulo(hash, Buckets::new(owners.into_iter().map(|owner| (owner as u32, 1))))
    }

    /// As many buckets for each server as its weight.
    pub(super) fn bucket_list(hash: Hash, members: &Members<'_>) -> Self {
        Self::Modulo(
            hash,
            Buckets::new(members.servers.iter().map(|(owner, server)| (*owner, server.weight))),
        )
    }

    pub(super) fn ring(hash: Hash, source: Source, claims: &[Claim]) -> Result<Self> {
        Ok(Self::Ring(hash, Ring::new(&source.points(claims)?, Picks::FirstAtOrAbove)))
    }

    pub(super) fn hash(&self) -> Option<Hash> {
        match self {
            Self::Modulo(hash, _) | Self::Slots(hash, _) | Self::Ring(hash, _) => Some(*hash),
            Self::WideRing(_) => Some(TOP_BITS),
            Self::Rendezvous(_) | Self::Jump | Self::Furc => None,
        }
    }

    #[inline(always)]
    fn owner(&self, hash: u32, key: &[u8], servers: usize) -> u32 {
        match self {
            Self::Modulo(_, buckets) | Self::Slots(_, buckets) => buckets.owner(hash),
            Self::Ring(_, ring) => ring.owner(hash),
            Self::WideRing(ring) => ring.owner(hash, || key),
            Self::Rendezvous(scores) => scores.winner(key).1,
            Self::Jump => shuffles::jump(key, servers as u32),
            Self::Furc => shuffles::furc(key, servers as u32),
        }
    }
}

impl Scheme {
    pub(super) fn new(selector: Selector, weighted: bool) -> Self {
        Self { key: KeyRule::default(), selector, retry: Retry::Never, weighted }
    }

    pub(super) fn keys(self, key: KeyRule) -> Self {
        Self { key, ..self }
    }

    pub(super) fn retry_if(self, enabled: bool, retry: Retry) -> Self {
        Self { retry: if enabled { retry } else { Retry::Never }, ..self }
    }

    #[inline]
    pub(super) fn locate(&self, key: &[u8], servers: &[Server]) -> Option<usize> {
        if self.key.leaves(key) {
            return self.live_owner(self.hash_of(key, Fate::Hashed)?, key, servers);
        }
        let mut hashed = Vec::with_capacity(self.key.prefix.len() + key.len());
        let fate = self.key.apply(key, &mut hashed);
        self.live_owner(self.hash_of(&hashed, fate)?, &hashed, servers)
    }

    pub(super) fn route(&self, key: &[u8], servers: &[Server]) -> Route {
        let mut route = Route { sent: self.key.sent(key), ..Route::default() };
        let fate = self.key.apply(key, &mut route.hashed);
        let Some(hash) = self.hash_of(&route.hashed, fate) else { return route };
        route.hash = self.selector.hash().map(|_| hash);
        match &self.selector {
            Selector::Modulo(_, buckets) | Selector::Slots(_, buckets) => {
                route.bucket = Some(hash % buckets.count())
            }
            Selector::Ring(_, ring) | Selector::WideRing(WideRing { coarse: ring, .. }) => {
                route.point = Some(ring.point(hash))
            }
            Selector::Rendezvous(scores) => route.hash = Some(scores.winner(&route.hashed).0),
            Selector::Jump | Selector::Furc => {}
        }
        route.first_choice = Some(self.selector.owner(hash, &route.hashed, servers.len()) as usize);
        route.owner = self.live_owner(hash, &route.hashed, servers);
        route
    }

    /// Whether `other` gives every key the same hash.
    pub(super) fn hashes_like(&self, other: &Self) -> bool {
        self.key == other.key && self.selector.hash() == other.selector.hash()
    }

    /// The hash of each key, or nothing for a selector that has none.
    pub(super) fn hash_batch(&self, keys: Keys<'_>) -> Option<Vec<u32>> {
        let (hash, mut hashes) = (self.selector.hash()?, vec![0; keys.len()]);
        let mut rewritten = Rewritten::default();
        for (keys, hashes) in keys.chunks(GROUP).zip(hashes.chunks_mut(GROUP)) {
            hash.of_each(self.key.apply_to_each(keys, &mut rewritten).0, hashes);
        }
        Some(hashes)
    }

    /// `known` are the keys' hashes from [`Self::hash_batch`], if the caller has them.
    pub(super) fn locate_batch(
        &self,
        keys: Keys<'_>,
        known: Option<&[u32]>,
        (servers, any_down): (&[Server], bool),
        owners: &mut [i32],
    ) {
        let (mut rewritten, mut scratch) = (Rewritten::default(), [0; GROUP]);
        let mut known = known.into_iter().flat_map(|hashes| hashes.chunks(GROUP));
        for (original, owners) in keys.chunks(GROUP).zip(owners.chunks_mut(GROUP)) {
            let (keys, unhashed) = self.key.apply_to_each(original, &mut rewritten);
            let hashes = known.next().unwrap_or_else(|| {
                let hashes = &mut scratch[..keys.len()];
                self.selector.hash().inspect(|hash| hash.of_each(keys, hashes));
                hashes
            });
            self.first_choices(keys, servers.len(), hashes, owners);
            if any_down {
                for (index, owner) in owners
                    .iter_mut()
                    .enumerate()
                    .filter(|(_, owner)| servers[**owner as usize].down)
                {
                    *owner = as_index(self.after_failure(hashes[index], keys.get(index), servers));
                }
            }
            for &index in unhashed {
                owners[index] = as_index(self.locate(original.get(index), servers));
            }
        }
    }

    fn first_choices(&self, keys: Keys<'_>, servers: usize, hashes: &[u32], owners: &mut [i32]) {
        let pairs = owners.iter_mut().zip(hashes);
        // The common selectors get loops that neither dispatch nor touch the keys.
        match &self.selector {
            Selector::Modulo(_, buckets) | Selector::Slots(_, buckets) => {
                pairs.for_each(|(owner, &hash)| *owner = buckets.owner(hash) as i32);
            }
            Selector::Ring(_, ring) => {
                pairs.for_each(|(owner, &hash)| *owner = ring.owner(hash) as i32)
            }
            Selector::WideRing(ring) => pairs.enumerate().for_each(|(index, (owner, &hash))| {
                *owner = ring.owner(hash, || keys.get(index)) as i32;
            }),
            selector => pairs.zip(keys.iter()).for_each(|((owner, &hash), key)| {
                *owner = selector.owner(hash, key, servers) as i32;
            }),
        }
    }

    #[inline]
    fn hash_of(&self, hashed: &[u8], fate: Fate) -> Option<u32> {
        match fate {
            Fate::Hashed => Some(self.selector.hash().map_or(0, |hash| hash.of(hashed))),
            Fate::HashedAsZero => Some(0),
            Fate::Refused => None,
        }
    }

    #[inline]
    fn live_owner(&self, hash: u32, key: &[u8], servers: &[Server]) -> Option<usize> {
        let owner = self.selector.owner(hash, key, servers.len()) as usize;
        if servers[owner].down { self.after_failure(hash, key, servers) } else { Some(owner) }
    }

    fn after_failure(&self, mut hash: u32, key: &[u8], servers: &[Server]) -> Option<usize> {
        let function = self.selector.hash()?;
        let key = key.strip_suffix(self.key.suffix()).unwrap_or(key);
        let mut attempts = match self.retry {
            Retry::Never => return None,
            Retry::Summed { first, tries } => first..first + tries,
            Retry::Suffixed { tries } | Retry::Prefixed { tries } | Retry::Chained { tries } => {
                0..tries
            }
        };
        let (mut number, mut last) = (itoa::Buffer::new(), itoa::Buffer::new());
        attempts.find_map(|attempt| {
            let number = number.format(attempt).as_bytes();
            hash = match self.retry {
                Retry::Suffixed { .. } => function.of(&[key, b"-", number].concat()),
                Retry::Summed { .. } => hash.wrapping_add(function.of(&[number, key].concat())),
                Retry::Chained { .. } => {
                    function.of(&[last.format(hash).as_bytes(), number].concat())
                }
                Retry::Prefixed { .. } | Retry::Never => function.of(&[number, key].concat()),
            };
            Some(self.selector.owner(hash, key, servers.len()) as usize)
                .filter(|&owner| !servers[owner].down)
        })
    }
}

#[inline]
pub(super) fn as_index(owner: Option<usize>) -> i32 {
    owner.map_or(NOWHERE, |owner| owner as i32)
}

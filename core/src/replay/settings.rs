//! What a request says about the simulated servers.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Cache, KeySample};
use crate::choice::choice;
use crate::report::{percent, plural};
use crate::request::flattened;
use crate::store::{ServerVersion, StoreSettings};
use crate::traffic::{Aspect, Origin, Requests};
use crate::units::Size;
use crate::{Error, Result};

/// The most servers in a simulated fleet. Each takes 20 kB before it holds anything.
const MAX_SIMULATED_SERVERS: usize = 10_000;

/// Refuses a fleet too large to simulate.
pub(crate) fn check_fleet_size(servers: usize) -> Result<()> {
    if servers > MAX_SIMULATED_SERVERS {
        let most = plural(MAX_SIMULATED_SERVERS as u64, "server");
        return Err(Error::limit(format!("at most {most} can be simulated")).in_field("servers"));
    }
    Ok(())
}

choice! {
    /// How a simulated server decides what to keep.
    pub enum CacheModel {
        /// memcached's slabs, segmented LRU, crawler and page mover.
        Memcached = "memcached",
        /// An ideal LRU, in which an object costs its size and no more.
        Lru = "lru",
    }
}

choice! {
    /// What the application does after a read misses.
    pub enum OnMiss {
        /// It stores the value.
        Fill = "fill",
        /// Nothing, beyond the writes that the traffic holds.
        None = "none",
    }
}

/// The size and kind of each simulated server.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CacheSettings {
    /// The memory of each server, as memcached's `-m`. 64 MiB by default.
    pub memory: Option<Size>,
    /// How many items each server holds, in place of `memory`. It needs the lru model.
    pub items: Option<u64>,
    /// Everything but the size.
    #[serde(flatten, deserialize_with = "flattened")]
    pub model: ModelSettings,
}

/// The kind of each simulated server.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelSettings {
    /// How a server decides what to keep. memcached by default.
    pub model: Option<CacheModel>,
    /// What follows a miss: `fill` for workloads and traces of reads only, and otherwise `none`.
    pub on_miss: Option<OnMiss>,
    /// The memcached release, 1.6.18 by default. The page mover changed in 1.6.34.
    pub version: Option<ServerVersion>,
    /// memcached's `-f`: the ratio between neighbouring chunk sizes. 1.25 by default.
    pub growth_factor: Option<f64>,
    /// memcached's `-n`: the bytes for key and value in the smallest chunk. 48 by default.
    pub min_space: Option<u32>,
    /// memcached's `-I`: the largest item. 1 MiB by default.
    pub max_item_size: Option<Size>,
    /// Whether items carry a CAS token; false for `-C`.
    pub cas: Option<bool>,
    /// Whether a full server evicts; false for `-M`.
    pub evictions: Option<bool>,
    /// Whether pages move between slab classes; false for `-o slab_automove=0`.
    pub slab_automove: Option<bool>,
    /// Simulate only this share of the keys, such as 0.01, in servers scaled to match.
    pub sample: Option<f64>,
}

/// How much one server holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capacity {
    /// So many bytes.
    Memory(Size),
    /// So many items, whatever their size.
    Items(u64),
}

impl Capacity {
    /// The most bytes or items: 16 TiB, as for a server.
    pub const MAX: u64 = 1 << 44;

    /// The number of bytes or items.
    pub fn amount(self) -> u64 {
        match self {
            Self::Memory(Size(amount)) | Self::Items(amount) => amount,
        }
    }

    /// Another number of the same thing.
    #[must_use]
    pub fn with_amount(self, amount: u64) -> Self {
        match self {
            Self::Memory(_) => Self::Memory(Size(amount)),
            Self::Items(_) => Self::Items(amount),
        }
    }

    /// The bytes, unless it counts items.
    pub fn bytes(self) -> Option<u64> {
        matches!(self, Self::Memory(_)).then(|| self.amount())
    }

    /// The items, unless it counts bytes.
    pub fn items(self) -> Option<u64> {
        matches!(self, Self::Items(_)).then(|| self.amount())
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(size) => size.fmt(f),
            Self::Items(count) => f.pad(&plural(*count, "item")),
        }
    }
}

/// Checked settings, with every default decided.
#[derive(Clone, Debug)]
pub struct CachePlan {
    /// How much each server holds, before any sampling.
    pub capacity: Capacity,
    /// How it decides what to keep.
    pub model: CacheModel,
    /// What follows a miss.
    pub on_miss: OnMiss,
    /// The keys that it is sent.
    pub sample: KeySample,
    /// memcached's settings, which the lru model ignores.
    pub store: StoreSettings,
    default_memory: bool,
}

impl CacheSettings {
    /// Checks the settings, and decides the defaults that depend on the traffic.
    pub fn plan(&self, origin: &Origin) -> Result<CachePlan> {
        let capacity = match (self.memory, self.items) {
            (Some(_), Some(_)) => {
                return Err(Error::request("give memory or items, not both").in_field("items"));
            }
            (_, Some(items)) => Capacity::Items(items),
            (memory, _) => Capacity::Memory(memory.unwrap_or(StoreSettings::default().memory)),
        };
        let default_memory = self.memory.is_none() && self.items.is_none();
        Ok(CachePlan { default_memory, ..self.model.plan(capacity, origin)? })
    }
}

impl ModelSettings {
    /// Checks the settings for servers of `capacity`.
    pub fn plan(&self, capacity: Capacity, origin: &Origin) -> Result<CachePlan> {
        let by_capacity = capacity.items().map_or(CacheModel::Memcached, |_| CacheModel::Lru);
        let model = self.model.unwrap_or(by_capacity);
        let slab_options = [
            ("growth_factor", self.growth_factor.is_some()),
            ("min_space", self.min_space.is_some()),
            ("max_item_size", self.max_item_size.is_some()),
            ("cas", self.cas.is_some()),
            ("evictions", self.evictions.is_some()),
            ("slab_automove", self.slab_automove.is_some()),
        ];
        if let (CacheModel::Lru, Some((field, _))) = (model, slab_options.iter().find(|it| it.1)) {
            return Err(Error::request("only the memcached model has this").in_field(field));
        }
        let defaults = StoreSettings::default();
        let store = StoreSettings {
            version: self.version.unwrap_or(defaults.version),
            growth_factor: self.growth_factor.unwrap_or(defaults.growth_factor),
            min_space: self.min_space.unwrap_or(defaults.min_space),
            max_item_size: self.max_item_size.unwrap_or(defaults.max_item_size),
            cas: self.cas.unwrap_or(defaults.cas),
            evictions: self.evictions.unwrap_or(defaults.evictions),
            slab_automove: self.slab_automove.unwrap_or(defaults.slab_automove),
            ..defaults
        };
        let by_traffic = if origin.records_fills { OnMiss::None } else { OnMiss::Fill };
        let on_miss = self.on_miss.unwrap_or(by_traffic);
        let sample = self.sample.map_or(Ok(KeySample::ALL), KeySample::new);
        let sample = sample.map_err(|error| error.in_field("sample"))?;
        CachePlan { capacity, model, on_miss, sample, store, default_memory: false }
            .with_capacity(capacity)
    }
}

impl CachePlan {
    /// The same servers at another size.
    pub fn with_capacity(&self, capacity: Capacity) -> Result<Self> {
        let mut plan = Self { capacity, ..self.clone() };
        match (self.model, capacity) {
            (CacheModel::Memcached, Capacity::Memory(memory)) => {
                plan.store.memory = memory;
                plan.store.check()?;
            }
            (CacheModel::Memcached, Capacity::Items(_)) => {
                let reason = "memcached is limited by memory; give memory, or use the lru model";
                return Err(Error::request(reason).in_field("items"));
            }
            (CacheModel::Lru, _) if !(1..=Capacity::MAX).contains(&capacity.amount()) => {
                let field = capacity.items().map_or("memory", |_| "items");
                return Err(Error::value("this must be from 1 to 2^44").in_field(field));
            }
            (CacheModel::Lru, _) => {}
        }
        Ok(plan)
    }

    /// An empty server, started at time 0.
    pub fn new_cache(&self) -> Result<Cache> {
        Cache::new(self, 0)
    }

    /// The release modelled, unless the model is a plain LRU.
    pub fn version(&self) -> Option<ServerVersion> {
        (self.model == CacheModel::Memcached).then_some(self.store.version)
    }

    /// What was assumed about the traffic and the servers, for a report.
    pub fn assumptions(&self, requests: &Requests) -> Vec<String> {
        let mut sentences = match self.capacity {
            Capacity::Memory(_) => requests.assumptions(),
            Capacity::Items(_) => requests.assumptions_about(&[Aspect::Times, Aspect::Ttls]),
        };
        let StoreSettings { version, growth_factor, .. } = self.store;
        sentences.push(match (self.model, self.capacity) {
            (CacheModel::Memcached, _) => format!(
                "Servers are memcached {version} with -f {growth_factor}, and items have client \
                 flags of 0 (others cost 4 bytes more)."
            ),
            (_, Capacity::Items(_)) => "Servers are plain LRUs that count items.".into(),
            _ => "Servers are plain LRUs in which an item costs its value's bytes and no more; \
                  memcached needs more memory for the same hit ratio."
                .into(),
        });
        if self.default_memory {
            sentences.push(format!("Each server has {}, memcached's default.", self.capacity));
        }
        sentences.push(String::from(match self.on_miss {
            OnMiss::Fill => "After a miss, the application stores the value (`on_miss` is fill).",
            OnMiss::None => "Only the traffic's own writes store values (`on_miss` is none).",
        }));
        if !self.sample.is_all() {
            let share = percent(self.sample.share());
            sentences
                .push(format!("Only {share} of the keys were simulated, and counts scaled up."));
        }
        sentences
    }
}

//! The settings of one server that decide what it holds.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::layout::PAGE_SIZE;
use crate::units::Size;
use crate::{Error, Result};

/// The most memory of one server: 16 TiB.
const MAX_MEMORY: Size = Size::mib(1 << 24);

/// The longest automove window, in seconds.
const MAX_AUTOMOVE_WINDOW: u32 = 3600;

/// A memcached release, such as `1.6.18`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerVersion(pub u16, pub u16, pub u16);

impl ServerVersion {
    /// The release whose protocol and statistics are reproduced.
    pub const REFERENCE: Self = Self(1, 6, 18);

    /// The first release whose page mover evicts the coldest items rather than those on the page.
    pub const NEW_MOVER: Self = Self(1, 6, 34);

    /// The first release with the segmented LRU and automove on by default.
    const OLDEST: Self = Self(1, 5, 0);
}

impl Default for ServerVersion {
    fn default() -> Self {
        Self::REFERENCE
    }
}

impl fmt::Display for ServerVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

impl FromStr for ServerVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Option<Vec<u16>> = text.trim().split('.').map(|n| n.parse().ok()).collect();
        match parts.as_deref() {
            Some(&[major, minor, patch]) if Self(major, minor, patch) >= Self::OLDEST => {
                Ok(Self(major, minor, patch))
            }
            Some([_, _, _]) => Err(Error::value(format!(
                "memcached {text} evicts by other rules; the model covers {} and later",
                Self::OLDEST
            ))),
            _ => Err(Error::value(format!("{text:?} is not a version; write one like \"1.6.18\""))),
        }
    }
}

impl Serialize for ServerVersion {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ServerVersion {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(Error::into_serde)
    }
}

impl JsonSchema for ServerVersion {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ServerVersion".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

/// How a server is started. The defaults are memcached's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    /// Memory for items (`-m`).
    pub memory: Size,
    /// The ratio between the chunk sizes of neighbouring slab classes (`-f`).
    pub growth_factor: f64,
    /// Bytes for key, value and flags in the smallest chunk (`-n`).
    pub min_space: u32,
    /// The largest item, header and key included (`-I`).
    pub max_item_size: Size,
    /// Whether items carry a CAS token (false for `-C`).
    pub cas: bool,
    /// Whether a full class evicts, or else refuses the write (false for `-M`).
    pub evictions: bool,
    /// The release to model. The page mover changed in 1.6.34.
    pub version: ServerVersion,
    /// The largest chunk. Larger items are split (`-o slab_chunk_max`).
    pub slab_chunk_max: Size,
    /// Whether pages move between classes (`-o slab_automove`).
    pub slab_automove: bool,
    /// A page moves to a class whose oldest item is under this share of the donor's age.
    pub slab_automove_ratio: f64,
    /// The seconds of history that automove weighs: by default 30, or 10 from 1.6.34.
    pub slab_automove_window: Option<u32>,
    /// Whether there are hot, warm and cold queues and background work (false for `-o no_lru_maintainer`).
    pub lru_maintainer: bool,
    /// Whether expired items are sought out in the background (false for `-o no_lru_crawler`).
    pub lru_crawler: bool,
    /// The percentage of a class's bytes that may be hot.
    pub hot_lru_pct: u32,
    /// The percentage of a class's bytes that may be warm.
    pub warm_lru_pct: u32,
    /// How old a hot item may be, as a multiple of the age of the coldest.
    pub hot_max_factor: f64,
    /// How old a warm item may be, as a multiple of the age of the coldest.
    pub warm_max_factor: f64,
    /// Whether `stats sizes` answers (`-o track_sizes`).
    pub track_sizes: bool,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            memory: Size::mib(64),
            growth_factor: 1.25,
            min_space: 48,
            max_item_size: Size::mib(1),
            cas: true,
            evictions: true,
            version: ServerVersion::REFERENCE,
            slab_chunk_max: Size(PAGE_SIZE / 2),
            slab_automove: true,
            slab_automove_ratio: 0.8,
            slab_automove_window: None,
            lru_maintainer: true,
            lru_crawler: true,
            hot_lru_pct: 20,
            warm_lru_pct: 40,
            hot_max_factor: 0.2,
            warm_max_factor: 2.0,
            track_sizes: false,
        }
    }
}

impl StoreSettings {
    /// The defaults with another `-m`.
    pub fn with_memory(memory: Size) -> Self {
        Self { memory, ..Self::default() }
    }

    /// The seconds of history that automove weighs.
    pub fn automove_window(&self) -> u32 {
        let by_version = if self.version >= ServerVersion::NEW_MOVER { 10 } else { 30 };
        self.slab_automove_window.unwrap_or(by_version)
    }

    /// Refuses settings that make no sense, naming the field.
    pub fn check(&self) -> Result<()> {
        let require = |field: &str, holds: bool, rule: &str| {
            if holds { Ok(()) } else { Err(Error::value(rule).in_field(field)) }
        };
        let (item, chunk) = (self.max_item_size.0, self.slab_chunk_max.0);
        require(
            "memory",
            (Size::mib(1)..=MAX_MEMORY).contains(&self.memory),
            "memory must be between 1 MiB and 16 TiB; write a size like \"64MiB\"",
        )?;
        require(
            "growth_factor",
            self.growth_factor > 1.0 && self.growth_factor.is_finite(),
            "the growth factor must be greater than 1",
        )?;
        require(
            "min_space",
            (1..PAGE_SIZE).contains(&self.min_space.into()),
            "the smallest chunk must have between 1 byte and 1 MiB of space",
        )?;
        require(
            "slab_chunk_max",
            chunk >= 1024 && PAGE_SIZE.is_multiple_of(chunk),
            "the largest chunk must be a power of two between 1 KiB and 1 MiB",
        )?;
        require(
            "max_item_size",
            (chunk..=1 << 30).contains(&item) && item.is_multiple_of(chunk),
            &format!(
                "the item size limit must be a multiple of slab_chunk_max ({}), up to 1 GiB",
                self.slab_chunk_max
            ),
        )?;
        require(
            "slab_automove_ratio",
            self.slab_automove_ratio > 0.0 && self.slab_automove_ratio <= 1.0,
            "the automove ratio must be above 0 and at most 1",
        )?;
        require(
            "slab_automove_window",
            (3..=MAX_AUTOMOVE_WINDOW).contains(&self.automove_window()),
            "the automove window must be between 3 and 3600 seconds",
        )?;
        for (field, share) in
            [("hot_lru_pct", self.hot_lru_pct), ("warm_lru_pct", self.warm_lru_pct)]
        {
            let fits = share >= 1 && self.hot_lru_pct.saturating_add(self.warm_lru_pct) <= 80;
            require(field, fits, "hot and warm must each have 1% or more, and 80% at most in all")?;
        }
        for (field, factor) in
            [("hot_max_factor", self.hot_max_factor), ("warm_max_factor", self.warm_max_factor)]
        {
            require(field, factor > 0.0 && factor.is_finite(), "the factor must be above 0")?;
        }
        Ok(())
    }
}

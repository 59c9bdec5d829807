//! Which server each client picks for a key.
//!
//! A client is data: [`clients`] maps its options onto a [`scheme::Scheme`] made of shared parts.

mod buckets;
mod clients;
mod description;
mod fleet;
pub mod import;
mod key_rule;
mod layout;
mod options;
mod points;
mod rendezvous;
mod ring;
mod scheme;
mod server;
mod shuffles;
mod wide_ring;

pub use clients::{CLIENTS, Client};
pub(crate) use description::read_fleet_files;
pub(crate) use fleet::SharedKeys;
pub use fleet::{Fleet, NOWHERE};
pub use layout::{Layout, LayoutKind};
pub(crate) use options::spell_options;
pub use options::{OptionKind, OptionSpec, Options};
pub use scheme::Route;
pub use server::{DEFAULT_PORT, Server, ServerList};

/// The most servers in one fleet.
pub const MAX_SERVERS: usize = 100_000;
/// The largest sum of a fleet's weights.
pub const MAX_TOTAL_WEIGHT: u64 = i32::MAX as u64;
/// The most points on one ring.
pub const MAX_RING_POINTS: u64 = 20_000_000;
/// The longest host name, server name or prefix, in bytes.
pub const MAX_NAME_BYTES: usize = 1024;

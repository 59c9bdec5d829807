//! Item rules, slabs, eviction and expiry.
//!
//! One engine models memcached's memory. [`ShadowCache`] runs it without values, for replays;
//! [`Store`] runs it with them, and a [`Connection`] speaks the protocols to a store.

mod connection;
mod engine;
mod figures;
mod layout;
mod live;
pub mod rules;
mod settings;
mod shadow;

pub use connection::{Connection, Flow, MAX_REPLY_BYTES};
pub use engine::{Removal, RemovalCause};
pub use figures::{ClassCounters, ClassFigures, MemoryFigures, MoverCounters};
pub use layout::{PAGE_SIZE, SlabLayout};
pub use live::{CasOutcome, Found, ServerIdentity, Store};
pub use settings::{ServerVersion, StoreSettings};
pub use shadow::{ShadowCache, ShadowItem, WriteOutcome};

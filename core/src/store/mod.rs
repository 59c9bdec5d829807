//! Item rules, slabs, eviction and expiry.
//!
//! One engine models memcached's memory. [`ShadowCache`] runs it without values, for replays.

mod engine;
mod figures;
mod layout;
pub mod rules;
mod settings;
mod shadow;

pub(crate) use engine::prefetch;
pub use engine::{Removal, RemovalCause};
pub use figures::{ClassCounters, ClassFigures, MemoryFigures, MoverCounters};
pub use layout::{PAGE_SIZE, SlabLayout};
pub use settings::{ServerVersion, StoreSettings};
pub use shadow::{ShadowCache, ShadowItem, WriteOutcome};

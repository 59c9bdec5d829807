//! Playing requests into simulated servers.
//!
//! [`CacheSettings`] resolve to a [`CachePlan`], which makes one [`Cache`] per server, and [`drive`]
//! is the loop over them. Where servers do not affect each other, a [`Feed`] deals the requests out
//! so that they run in parallel.

mod cache;
mod causes;
mod feed;
mod ladder;
mod lru;
mod sample;
mod settings;
mod tally;
mod warmup;

pub use cache::{Cache, CacheUsage, Outcome, drive};
pub(crate) use causes::CauseTracker;
pub use causes::MissCauses;
pub use feed::Shard;
pub(crate) use feed::{Feed, Station};
pub(crate) use ladder::{Ladder, Rung};
pub use sample::KeySample;
pub(crate) use settings::check_fleet_size;
pub use settings::{CacheModel, CachePlan, CacheSettings, Capacity, ModelSettings, OnMiss};
pub(crate) use tally::{Estimate, GROUPS, Tally, variance_of_sum};
pub use warmup::Warmup;

//! The pure core of memtwin, a twin of a memcached fleet.
//!
//! Nothing here opens a file or socket, starts a thread or reads a clock; a [`Host`] lends those.
//! Hosts reach every analysis through the table in [`operations`].

pub mod analysis;
mod choice;
mod error;
pub mod hash;
pub mod host;
pub mod job;
pub mod keys;
mod machine;
pub mod operations;
pub mod placement;
pub mod protocol;
pub mod replay;
pub mod report;
pub mod request;
pub mod store;
pub mod sync;
pub mod traffic;
pub mod units;
pub mod values;

pub use error::{Code, Error, Result};
pub use host::Host;

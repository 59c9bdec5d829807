//! What a change of fleet does over time, and how to make one that the database survives.
//!
//! [`event`]s compile to a [`script`] of actions. A [`study`] plays one stream of requests into
//! several [`world`]s: one in which nothing changes, and one for each script.

mod copying;
mod event;
mod loss;
mod migrate;
mod pilot;
mod plan;
mod script;
mod stages;
mod study;
mod timeline;
mod trial;
mod views;
mod world;

pub use migrate::{MigrateReport, MigrateRequest};
pub use plan::{PlanReport, PlanRequest};

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] =
    &[Operation::of::<MigrateRequest>(), Operation::of::<PlanRequest>()];

//! The hit ratio that a cache gives, and the memory that it needs.

mod cautions;
mod replay;

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] =
    &[Operation::of::<replay::ReplayRequest>(), Operation::of::<replay::MergeReplaysRequest>()];

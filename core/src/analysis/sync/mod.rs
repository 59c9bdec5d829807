//! Whether the cache can disagree with the database.

mod check;
mod compare;
mod estimate;
mod lanes;
mod nearest;
mod replay;
mod results;
mod show;
mod simulate;

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[
    Operation::of::<check::SyncCheckRequest>(),
    Operation::of::<simulate::SyncSimulateRequest>(),
    Operation::of::<compare::SyncCompareRequest>(),
    Operation::of::<replay::SyncReplayRequest>(),
    Operation::of::<show::SyncShowRequest>(),
];

//! Whether the cache can disagree with the database.

mod lanes;
mod replay;
mod show;

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] =
    &[Operation::of::<replay::SyncReplayRequest>(), Operation::of::<show::SyncShowRequest>()];

/// An error in a file already has its place. Any other belongs to the request's `design`.
fn in_design(error: crate::Error) -> crate::Error {
    if error.file().is_some() { error } else { error.in_field("design") }
}

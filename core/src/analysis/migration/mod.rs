//! What a change to the fleet does over time.

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[];

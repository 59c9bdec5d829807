//! Whether the cache can disagree with the database.

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[];

//! What a memcached server holds and is told.

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[];

//! The hit ratio that a cache gives, and the memory that it needs.

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[];

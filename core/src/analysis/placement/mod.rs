//! Where keys go, and what moves when the fleet or the client changes.

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[];

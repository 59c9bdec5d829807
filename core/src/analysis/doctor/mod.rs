//! What will hurt in a configuration, a key design or a stored value.

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[];

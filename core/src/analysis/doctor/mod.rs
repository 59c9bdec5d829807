//! What will hurt in a configuration, a key design or a stored value.

mod decode;
mod import;

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] =
    &[Operation::of::<import::ImportRequest>(), Operation::of::<decode::DecodeRequest>()];

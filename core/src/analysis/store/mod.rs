//! What a memcached server holds and is told.

mod parse;

pub use parse::{CommandCount, ParseReport, ParseRequest};

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[Operation::of::<ParseRequest>()];

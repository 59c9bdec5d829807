//! The hit ratio that a cache gives, and the memory that it needs.

mod cautions;
mod curve;
mod describe;
mod families;
mod generate;
mod inspect;
mod replay;
mod size;
mod sweep;

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[
    Operation::of::<replay::ReplayRequest>(),
    Operation::of::<curve::CurveRequest>(),
    Operation::of::<size::SizeRequest>(),
    Operation::of::<describe::DescribeRequest>(),
    Operation::of::<generate::GenerateRequest>(),
    Operation::of::<inspect::InspectRequest>(),
    Operation::of::<replay::MergeReplaysRequest>(),
];

/// The values of memcached's `-f` that are tried in place of the one in use.
const GROWTH_FACTORS: [f64; 6] = [1.05, 1.08, 1.12, 1.18, 1.25, 1.5];

/// Another `-f` is suggested only if it needs at most this share of the memory.
const WORTHWHILE_SHARE: f64 = 0.97;

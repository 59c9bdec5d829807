//! What will hurt in a configuration, a key design or a stored value.

mod checkup;
mod decode;
mod finding;
mod identify;
mod import;
mod schema;

use crate::operations::Operation;

pub(crate) const OPERATIONS: &[Operation] = &[
    Operation::of::<import::ImportRequest>(),
    Operation::of::<checkup::DoctorRequest>(),
    Operation::of::<identify::IdentifyRequest>(),
    Operation::of::<decode::DecodeRequest>(),
    Operation::of::<schema::SchemaRequest>(),
];

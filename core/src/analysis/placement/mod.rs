//! Where keys go, and what moves when the fleet or the client changes.

mod census;
mod clients;
mod compare;
mod locate;
mod remedy;
mod reshard;
mod spread;

pub use census::{Census, CensusJob};
pub use clients::{ClientsReport, ClientsRequest};
pub use compare::{CompareReport, CompareRequest, Identities};
pub use locate::{LocateReport, LocateRequest};
pub use remedy::{Agreement, GROSS_SKEW, OptionChanges, agreements, is_gross, rebalancing, skews};
pub use reshard::{ReshardReport, ReshardRequest};
pub use spread::{SpreadReport, SpreadRequest, fleet_view};

use crate::operations::Operation;
use crate::placement::Fleet;

/// The operations about placement.
pub const OPERATIONS: &[Operation] = &[
    Operation::of::<LocateRequest>(),
    Operation::of::<SpreadRequest>(),
    Operation::of::<ReshardRequest>(),
    Operation::of::<CompareRequest>(),
    Operation::of::<ClientsRequest>(),
];

/// What a report says for a key that the client stores on no server.
const NOWHERE: &str = "nowhere";

/// Adds what was noticed and assumed in reading `fleets` from their files, once each.
fn add_notes(fleets: &[&Fleet], warnings: &mut Vec<String>, assumptions: &mut Vec<String>) {
    for note in fleets.iter().flat_map(|fleet| fleet.notes()) {
        let list = if note.code.is_some() { &mut *warnings } else { &mut *assumptions };
        if !list.contains(&note.message) {
            list.push(note.message.clone());
        }
    }
}

//! Where keys go, and what moves when the fleet or the client changes.

mod census;
mod clients;
mod compare;
mod identities;
mod locate;
mod pictures;
mod remedy;
mod reshard;
mod spread;

pub use census::{Census, CensusJob};
pub use clients::{ClientsReport, ClientsRequest};
pub use compare::{CompareReport, CompareRequest};
pub use identities::Identities;
pub use locate::{LocateReport, LocateRequest};
pub use pictures::fleet_view;
pub use remedy::{Agreement, GROSS_SKEW, OptionChanges, agreements, is_gross, rebalancing, skews};
pub(crate) use remedy::{changed, weights_differ};
pub use reshard::{ReshardReport, ReshardRequest};
pub use spread::{SpreadReport, SpreadRequest};

use indexmap::IndexSet;

use crate::keys::key_text;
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

/// `key-0` and so on, which stand in for a user's keys.
pub(crate) fn stand_in_keys(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("key-{number}"))
}

/// The names under which two fleets send `key`, if they differ.
fn sent_names(fleets: [&Fleet; 2], key: &[u8]) -> Option<[String; 2]> {
    let [a, b] = fleets.map(|fleet| fleet.route(key).sent);
    let (a, b) = (a?, b?);
    (a != b).then(|| [key_text(&a), key_text(&b)])
}

/// Adds what was noticed and assumed in reading `fleets` from their files, once each.
pub(crate) fn add_notes(
    fleets: &[&Fleet],
    warnings: &mut Vec<String>,
    assumptions: &mut Vec<String>,
) {
    let notes = fleets.iter().flat_map(|fleet| fleet.notes());
    let distinct: IndexSet<_> = notes.map(|note| (note.code.is_some(), &note.message)).collect();
    for (is_trap, message) in distinct {
        if is_trap { &mut *warnings } else { &mut *assumptions }.push(message.clone());
    }
}

//! What moves when the server list changes.

use std::cmp::Reverse;

use hashbrown::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::census::Tally;
use super::pictures::before_and_after;
use super::{Census, CensusJob, Identities, add_notes, sent_names};
use crate::choice::choice;
use crate::job::Job;
use crate::operations::Request;
use crate::placement::{Fleet, LayoutKind};
use crate::report::{Block, Describe, RingChart, Table, Unit, View, count, percent, plural, ratio};
use crate::request::{KeySource, flattened};
use crate::traffic::Traffic;
use crate::{Host, Result};

/// The most rows in the from-to table. Modulo over 1,000 servers would fill a million.
const MOST_MOVES: usize = 10_000;

/// Counts the keys, requests and bytes that change server between two fleets, against the least
/// that any scheme must move. Servers are matched by address, not by position.
#[derive(Deserialize, JsonSchema)]
pub struct ReshardRequest {
    /// The fleet now.
    pub before: Fleet,
    /// The fleet after the change.
    pub after: Fleet,
    /// The keys. With no keys, trace or workload, a synthetic set.
    pub keys: Option<KeySource>,
    #[allow(missing_docs)]
    #[serde(flatten, deserialize_with = "flattened")]
    pub traffic: Traffic,
}

/// What a change of fleet moves.
#[derive(Serialize, JsonSchema)]
pub struct ReshardReport {
    /// The number of distinct keys.
    pub keys: u64,
    /// How many of them change server.
    pub moved: u64,
    /// Their share of the keys.
    pub moved_share: f64,
    /// The fewest that any scheme must move: the share of weight that changes hands, but no fewer
    /// than the keys of servers that leave, and no more than the servers' net loss of keys.
    pub minimum_moved: u64,
    /// How many move between two servers that did not themselves change.
    pub moved_between_unchanged: u64,
    /// The number of requests.
    pub requests: u64,
    /// The requests for keys that move.
    pub moved_requests: u64,
    /// The bytes of the keys' values, if the traffic has sizes.
    pub bytes: Option<u64>,
    /// The bytes of the keys that move.
    pub moved_bytes: Option<u64>,
    /// The exact share of the hash space that moves, where both fleets use one ring or set of slots.
    pub moved_hash_share: Option<f64>,
    /// Every server of either fleet.
    pub servers: Vec<ReshardedServer>,
    /// The from-to table, largest first, up to 10,000 rows.
    pub moves: Vec<KeyMove>,
    /// What to act on.
    pub warnings: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
    #[serde(skip)]
    rings: Vec<RingChart>,
    #[serde(skip)]
    renames_keys: bool,
}

choice! {
    /// What a change does to one server.
    pub enum ServerChange {
        /// It keeps its weight.
        Unchanged = "unchanged",
        /// It joins, or comes back up.
        Added = "added",
        /// It leaves, or goes down.
        Removed = "removed",
        /// Its weight changes.
        Reweighted = "reweighted",
    }
}

/// One server's keys before and after.
#[derive(Serialize, JsonSchema)]
pub struct ReshardedServer {
    /// The server.
    pub server: String,
    /// What happens to it.
    pub change: ServerChange,
    /// Its keys before.
    pub before: u64,
    /// Its keys after.
    pub after: u64,
    /// The keys that it loses.
    pub lost: u64,
    /// The keys that it gains.
    pub gained: u64,
}

/// The keys that go from one server to another.
#[derive(Serialize, JsonSchema)]
pub struct KeyMove {
    /// The server that they leave.
    pub source: String,
    /// The server that they reach.
    pub target: String,
    /// How many there are.
    pub keys: u64,
    /// Their requests.
    pub requests: u64,
    /// Their bytes, if the traffic has sizes.
    pub bytes: Option<u64>,
}

impl Request for ReshardRequest {
    const NAME: &'static str = "reshard";
    const SUMMARY: &'static str = "Count what moves when the servers change";
    const POSITIONAL: &'static [&'static str] = &["before", "after"];
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin reshard --before cache-a,cache-b --after cache-a,cache-b,cache-c --client pylibmc",
        "memtwin reshard --before old.txt --after new.txt --client dalli --trace requests.csv",
    ];

    type Report = ReshardReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = ReshardReport>> {
        let Self { before, after, keys, traffic } = self;
        CensusJob::start(keys.as_ref(), &traffic, host, move |census| {
            Ok(reshard([&before, &after], census))
        })
    }
}

fn reshard(fleets: [&Fleet; 2], census: Census) -> ReshardReport {
    let identities = Identities::of(fleets);
    let names = &identities.names;
    let [old, new] = [0, 1].map(|side| identities.owners(side, fleets[side], census.keys()));
    let [old_weights, new_weights] = [0, 1].map(|side| {
        let mut weights = vec![0; names.len()];
        for (server, &number) in fleets[side].servers().iter().zip(&identities.numbers[side]) {
            weights[number as usize] += if server.down { 0 } else { u64::from(server.weight) };
        }
        weights
    });
    let mut servers: Vec<_> = (names.iter().zip(old_weights.iter().zip(&new_weights)))
        .map(|(name, weights)| {
            let change = match weights {
                (old, new) if old == new => ServerChange::Unchanged,
                (0, _) => ServerChange::Added,
                (_, 0) => ServerChange::Removed,
                _ => ServerChange::Reweighted,
            };
            ReshardedServer {
                server: name.clone(),
                change,
                before: 0,
                after: 0,
                lost: 0,
                gained: 0,
            }
        })
        .collect();

    let (mut moved, mut between_unchanged) = (Tally::default(), 0);
    let mut moves: HashMap<(u32, u32), Tally, foldhash::fast::FixedState> = HashMap::default();
    for (key, (&source, &target)) in old.iter().zip(&new).enumerate() {
        servers[source as usize].before += 1;
        servers[target as usize].after += 1;
        if source != target {
            *moves.entry((source, target)).or_default() += census.tally(key);
        }
    }
    let mut moves = Vec::from_iter(moves);
    moves.sort_unstable_by_key(|&(pair, tally)| (Reverse(tally.keys), pair));
    for &((source, target), tally) in &moves {
        moved += tally;
        servers[source as usize].lost += tally.keys;
        servers[target as usize].gained += tally.keys;
        let unchanged =
            |number: u32| number > 0 && servers[number as usize].change == ServerChange::Unchanged;
        between_unchanged += if unchanged(source) && unchanged(target) { tally.keys } else { 0 };
    }

    let total = census.total();
    let [old_total, new_total] =
        [&old_weights, &new_weights].map(|weights| weights.iter().sum::<u64>().max(1) as f64);
    let shed = old_weights
        .iter()
        .zip(&new_weights)
        .map(|(&old, &new)| (old as f64 / old_total - new as f64 / new_total).max(0.0));
    let by_weight = (shed.sum::<f64>() * total.keys as f64).round() as u64;
    let departing = servers
        .iter()
        .filter(|server| server.change == ServerChange::Removed)
        .map(|server| server.before)
        .sum();
    let net_loss = servers.iter().map(|server| server.before.saturating_sub(server.after)).sum();
    let minimum_moved = by_weight.clamp(departing, net_loss);

    let renamed = sent_names(fleets, b"key");
    let (mut warnings, mut assumptions) = (census.warnings, census.assumptions);
    add_notes(&fleets, &mut warnings, &mut assumptions);
    if let Some([old, new]) = &renamed {
        warnings.push(format!(
            "A key is sent as {old} before and as {new} after, so it misses even where it stays."
        ));
    }
    if between_unchanged * 20 > total.keys {
        let cause = match fleets.map(Fleet::kind) {
            _ if fleets[0].client_summary() != fleets[1].client_summary() => {
                " The client or its options differ."
            }
            [LayoutKind::Modulo, _] => {
                " The client takes the hash modulo the number of servers; a ring would spare them."
            }
            [LayoutKind::Positional, _] => {
                " This hash follows position, so add and remove servers only at the end of the list."
            }
            _ => "",
        };
        warnings.push(format!(
            "{} move between servers that did not change.{cause}",
            plural(between_unchanged, "key")
        ));
    }
    let (rings, moved_hash_share) = before_and_after(fleets, &identities);
    let bytes = |tally: Tally| census.sizes.as_ref().map(|_| tally.bytes);
    let key_move = |&((source, target), tally): &((u32, u32), Tally)| KeyMove {
        source: names[source as usize].clone(),
        target: names[target as usize].clone(),
        keys: tally.keys,
        requests: tally.requests,
        bytes: bytes(tally),
    };
    if servers[0].before + servers[0].after == 0 {
        servers.remove(0);
    } else {
        servers.rotate_left(1);
    }
    ReshardReport {
        keys: total.keys,
        moved: moved.keys,
        moved_share: moved.keys as f64 / total.keys as f64,
        minimum_moved,
        moved_between_unchanged: between_unchanged,
        requests: total.requests,
        moved_requests: moved.requests,
        bytes: bytes(total),
        moved_bytes: bytes(moved),
        moved_hash_share,
        servers,
        moves: moves.iter().take(MOST_MOVES).map(key_move).collect(),
        warnings,
        assumptions,
        rings,
        renames_keys: renamed.is_some(),
    }
}

impl Describe for ReshardReport {
    fn describe(&self) -> View {
        let of = |part: u64, whole: u64| percent(ratio(part, whole).unwrap_or(0.0));
        let headline = match self.moved {
            _ if self.renames_keys => format!(
                "Keys get new names, so their items are lost. {} of keys also change server.",
                percent(self.moved_share)
            ),
            0 => "No key moves.".into(),
            _ => format!(
                "{} of keys move. The least possible is {}.",
                percent(self.moved_share),
                of(self.minimum_moved, self.keys)
            ),
        };
        let mut view = View::new("Reshard", headline);
        view.figure("Keys moved", format!("{} of {}", count(self.moved), count(self.keys)));
        view.figure("Between unchanged servers", count(self.moved_between_unchanged));
        let mut moves = vec![
            ("source", "From", Unit::Text),
            ("target", "To", Unit::Text),
            ("keys", "Keys", Unit::Count),
            ("bytes", "Bytes", Unit::Bytes),
        ];
        if self.requests > self.keys {
            view.figure("Requests moved", of(self.moved_requests, self.requests));
            moves.insert(3, ("requests", "Requests", Unit::Count));
        }
        if let (Some(moved), Some(bytes)) = (self.moved_bytes, self.bytes) {
            view.figure(
                "Bytes moved",
                format!("{} ({})", Unit::Bytes.format(moved as f64), of(moved, bytes)),
            );
        }
        if let Some(share) = self.moved_hash_share {
            view.figure("Hash space moved", percent(share));
        }
        let columns = [
            ("server", "Server", Unit::Text),
            ("change", "Change", Unit::Text),
            ("before", "Keys before", Unit::Count),
            ("after", "Keys after", Unit::Count),
            ("lost", "Lost", Unit::Count),
            ("gained", "Gained", Unit::Count),
        ];
        view.table(Table::of("Servers", &self.servers, &columns));
        view.table(Table {
            terminal_rows: Some(10),
            ..Table::of("Moves", &self.moves, &moves).without_empty_columns()
        });
        view.blocks.extend(self.rings.iter().cloned().map(Block::Ring));
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

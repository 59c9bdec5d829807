//! Which single server's loss hurts most.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::copying::KeyNames;
use super::script::Action;
use super::world::World;
use crate::Result;
use crate::placement::Fleet;
use crate::traffic::Slice;

/// In a larger fleet, only the busiest servers and those with the most keys are tried.
pub(super) const MOST_TRIED: usize = 16;

/// What losing one server does.
#[derive(Serialize, JsonSchema)]
pub struct ServerLoss {
    /// The server.
    pub server: String,
    /// The database reads per second in the interval after it fails.
    pub database_reads: f64,
    /// Whether that is within the limit.
    pub survives: bool,
}

/// The positions of the live servers whose loss could hurt most, given `requests` to place.
pub(super) fn suspects(fleet: &Fleet, requests: Slice<'_>) -> Vec<usize> {
    let servers = fleet.servers();
    let mut load = vec![0u64; servers.len()];
    fleet
        .locate_all(requests.keys)
        .into_iter()
        .filter(|&owner| owner >= 0)
        .for_each(|owner| load[owner as usize] += 1);
    let shares = fleet.layout().shares(servers.len());
    let mut live: Vec<usize> = (0..servers.len()).filter(|&index| !servers[index].down).collect();
    live.sort_by_key(|&index| Reverse(load[index]));
    let others = (MOST_TRIED / 2).min(live.len());
    live[others..].sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
    live.truncate(MOST_TRIED);
    live
}

/// The misses of `requests` in `world`, if `server` fails at `now` and clients notice at once.
pub(super) fn misses_without(
    world: &World,
    server: String,
    now: u64,
    requests: Slice<'_>,
) -> Result<u64> {
    let mut world = world.clone();
    world.schedule(
        [Action::Reachable(server.clone(), false), Action::NoticedDown(server, true)]
            .map(|action| (now, action)),
    );
    world.act(now, &KeyNames::default())?;
    world.play(requests.requests, &requests.keys.into());
    Ok(world.take_counts().misses())
}

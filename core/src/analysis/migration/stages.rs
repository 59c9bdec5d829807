//! The server lists between two fleets, for a change made in steps. Each ends with the wanted list.

use crate::placement::Server;

fn weight_in(servers: &[Server], server: &Server) -> u64 {
    servers
        .iter()
        .find(|other| other.identity() == server.identity())
        .map_or(0, |other| other.weight.into())
}

/// Every server of either list, with its weight in each.
fn both<'a>(before: &'a [Server], after: &'a [Server]) -> Vec<(&'a Server, u64, u64)> {
    let kept = before.iter().map(|server| (server, server.weight.into(), weight_in(after, server)));
    let added = after.iter().filter(|server| weight_in(before, server) == 0);
    kept.chain(added.map(|server| (server, 0, server.weight.into()))).collect()
}

fn list(weights: impl Iterator<Item = (Server, u64)>) -> Vec<Server> {
    let with_weight = |(server, weight): (Server, u64)| Server {
        weight: weight.try_into().unwrap_or(u32::MAX),
        ..server
    };
    weights.filter(|&(_, weight)| weight > 0).map(with_weight).collect()
}

/// How many servers join, leave or change weight.
pub(super) fn changed_servers(before: &[Server], after: &[Server]) -> usize {
    both(before, after).iter().filter(|(_, old, new)| old != new).count()
}

/// The change in at most `steps` groups of servers. Those that join come first, to take the load.
pub(super) fn by_server(before: &[Server], after: &[Server], steps: usize) -> Vec<Vec<Server>> {
    let all = both(before, after);
    let mut order: Vec<usize> =
        (0..all.len()).filter(|&index| all[index].1 != all[index].2).collect();
    // Removing from the end spares clients that count positions.
    order.sort_by_key(|&index| {
        if all[index].2 == 0 {
            (2, all.len() - index)
        } else {
            (usize::from(all[index].1 > 0), index)
        }
    });
    let steps = steps.min(order.len());
    let stage = |step: usize| {
        let done = &order[..order.len() * step / steps];
        list(all.iter().enumerate().map(|(index, &(server, old, new))| {
            (server.clone(), if done.contains(&index) { new } else { old })
        }))
    };
    (1..steps).map(stage).chain([after.to_vec()]).collect()
}

/// The change in `steps` equal moves of weight. Small weights are multiplied, to leave room.
pub(super) fn by_weight(before: &[Server], after: &[Server], steps: u64) -> Vec<Vec<Server>> {
    let all = both(before, after);
    let has_room = all.iter().all(|&(_, old, new)| old == new || old.abs_diff(new) >= steps);
    let divisor = if has_room { steps } else { 1 };
    let stage = |step: u64| {
        list(all.iter().map(|&(server, old, new)| {
            (server.clone(), (old * (steps - step) + new * step) / divisor)
        }))
    };
    (1..steps).map(stage).chain([after.to_vec()]).collect()
}

//! The server lists between two fleets, for a change made in steps. Each ends with the wanted list.

use std::collections::BTreeMap;

use crate::placement::Server;

/// A server's weight in `servers`, or 0.
fn weight_in(servers: &[Server]) -> impl Fn(&Server) -> u64 + use<> {
    let weights: BTreeMap<_, _> =
        servers.iter().rev().map(|it| (it.identity(), it.weight)).collect();
    move |server| weights.get(&server.identity()).map_or(0, |&weight| weight.into())
}

/// Every server of either list, with its weight in each.
fn both<'a>(before: &'a [Server], after: &'a [Server]) -> Vec<(&'a Server, u64, u64)> {
    let (old_weight, new_weight) = (weight_in(before), weight_in(after));
    let kept = before.iter().map(|server| (server, server.weight.into(), new_weight(server)));
    let added = after.iter().filter(|server| old_weight(server) == 0);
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
pub(super) fn by_server<'a>(
    before: &'a [Server],
    after: &'a [Server],
    steps: usize,
) -> impl Iterator<Item = Vec<Server>> {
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
    let stage = move |step: usize| {
        let mut weights: Vec<_> =
            all.iter().map(|&(server, old, _)| (server.clone(), old)).collect();
        for &done in &order[..order.len() * step / steps] {
            weights[done].1 = all[done].2;
        }
        list(weights.into_iter())
    };
    (1..steps).map(stage).chain([after.to_vec()])
}

/// The change in `steps` equal moves of weight. Small weights are multiplied, to leave room.
pub(super) fn by_weight<'a>(
    before: &'a [Server],
    after: &'a [Server],
    steps: u64,
) -> impl Iterator<Item = Vec<Server>> {
    let all = both(before, after);
    let has_room = all.iter().all(|&(_, old, new)| old == new || old.abs_diff(new) >= steps);
    let divisor = if has_room { steps } else { 1 };
    let stage = move |step: u64| {
        list(all.iter().map(|&(server, old, new)| {
            (server.clone(), (old * (steps - step) + new * step) / divisor)
        }))
    };
    (1..steps).map(stage).chain([after.to_vec()])
}

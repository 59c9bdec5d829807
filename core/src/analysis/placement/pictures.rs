//! Who owns each part of a hash space, and what changes hands.

use super::{Identities, add_notes};
use crate::placement::{Fleet, Layout, LayoutKind};
use crate::report::{Arc, Block, RingChart, Table, Unit, View, count, plural};

/// A drawn ring has about this many pixels around it.
const MOST_ARCS: usize = 2000;

/// A picture of who owns each part of `fleet`'s hash space.
pub(super) fn ring_chart(fleet: &Fleet, layout: &Layout) -> RingChart {
    let title = match layout.kind {
        LayoutKind::Ring => format!("The ring, with {}", plural(layout.parts, "point")),
        LayoutKind::Modulo => format!("The hash modulo {}", count(layout.parts)),
        LayoutKind::Slots => format!("The {}", plural(layout.parts, "slot")),
        LayoutKind::Rendezvous | LayoutKind::Positional => "Each server's chance of a key".into(),
    };
    RingChart {
        title,
        owners: fleet.servers().iter().map(ToString::to_string).collect(),
        arcs: layout.sampled_arcs(MOST_ARCS),
    }
}

/// A fleet as a notebook shows it: its ring and its servers.
pub fn fleet_view(fleet: &Fleet) -> View {
    let layout = fleet.layout();
    let shares = layout.shares(fleet.servers().len());
    let rows = fleet.servers().iter().zip(shares).map(|(server, share)| {
        serde_json::json!({ "server": server.to_string(), "weight": server.weight, "share": share, "down": server.down.then_some(true) })
    });
    let columns = [
        ("server", "Server", Unit::Text),
        ("weight", "Weight", Unit::Count),
        ("share", "Hash space", Unit::Ratio),
        ("down", "Down", Unit::Text),
    ];
    let mut view = View::new("Fleet", fleet.to_string());
    view.add(Block::Ring(ring_chart(fleet, &layout)))
        .table(Table::of("", rows, &columns).without_empty_columns());
    add_notes(&[fleet], &mut view.warnings, &mut view.assumptions);
    view
}

/// The hash space before and after, and what moves within it where it is the same space.
pub(super) fn before_and_after(
    fleets: [&Fleet; 2],
    identities: &Identities,
) -> (Vec<RingChart>, Option<f64>) {
    let [old, new] = [0, 1].map(|side| {
        let mut layout = fleets[side].layout();
        layout
            .arcs
            .iter_mut()
            .for_each(|arc| arc.owner = identities.numbers[side][arc.owner as usize] as i32 - 1);
        layout
    });
    let chart = |title: &str, layout: &Layout| RingChart {
        title: title.into(),
        owners: identities.names[1..].to_vec(),
        arcs: layout.sampled_arcs(MOST_ARCS),
    };
    let mut rings = vec![chart("Before", &old), chart("After", &new)];
    let same_space = matches!(old.kind, LayoutKind::Ring | LayoutKind::Slots)
        && fleets[0]
            .with_servers(fleets[1].servers().to_vec())
            .is_ok_and(|fleet| fleet == *fleets[1])
        && fleets.iter().flat_map(|fleet| fleet.servers()).all(|server| !server.down);
    if !same_space {
        return (rings, None);
    }
    let (mut arcs, mut share, mut start): (Vec<Arc>, f64, f64) = (Vec::new(), 0.0, 0.0);
    let (mut before, mut after) = (old.arcs.iter().peekable(), new.arcs.iter().peekable());
    while let (Some(&&was), Some(&&is)) = (before.peek(), after.peek()) {
        let arc = Arc {
            end: was.end.min(is.end),
            owner: if was.owner == is.owner { -1 } else { is.owner },
        };
        share += if arc.owner >= 0 { arc.end - start } else { 0.0 };
        start = arc.end;
        arcs.pop_if(|last| last.owner == arc.owner);
        arcs.push(arc);
        before.next_if(|next| next.end <= start);
        after.next_if(|next| next.end <= start);
    }
    rings.push(chart("What moves, and where to", &Layout { arcs, ..new }));
    (rings, Some(share))
}

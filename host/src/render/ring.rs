//! A hash space drawn as a ring.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fmt::Write;

use maud::{Markup, html};
use memtwin_core::report::{RingChart, percent, plural};

use super::html::legend;
use super::{COLOURS, colour, printable};

const RADIUS: f64 = 84.0;
const UNOWNED: &str = "#8883";

pub(super) fn draw(chart: &RingChart) -> Markup {
    let mut by_owner: BTreeMap<i32, (String, f64)> = BTreeMap::new();
    let mut start = 0.0;
    for arc in &chart.arcs {
        let (path, share) = by_owner.entry(arc.owner).or_default();
        write!(path, "M{}", point(start)).expect("a string takes any text");
        // An SVG arc cannot span a whole turn.
        let middle = (arc.end - start > 0.25).then(|| f64::midpoint(start, arc.end));
        for end in middle.into_iter().chain([arc.end]) {
            write!(path, "A{RADIUS} {RADIUS} 0 0 1 {}", point(end))
                .expect("a string takes any text");
        }
        *share += arc.end - std::mem::replace(&mut start, arc.end);
    }
    let owner_of = |owner: i32| {
        usize::try_from(owner)
            .ok()
            .and_then(|owner| Some((chart.owners.get(owner)?, colour(owner))))
    };
    let with_a_share = by_owner.keys().filter(|&&owner| owner >= 0).count();
    html! {
        svg.ring viewBox="-100 -100 200 200" role="img" aria-label=(chart.title) fill="none" stroke-width="26" {
            @for (&owner, (path, share)) in &by_owner {
                @match owner_of(owner) {
                    Some((name, colour)) => path d=(path) stroke=(colour) { title { (printable(name)) ": " (percent(*share)) } },
                    None => path d=(path) stroke=(UNOWNED) {},
                }
            }
            text fill="currentColor" font-size="13" text-anchor="middle" y="4" { (plural(with_a_share as u64, "server")) }
        }
        // With more servers than colours, a legend would mislead; hovering names an arc's owner.
        @if with_a_share <= COLOURS.len() {
            (legend(by_owner.keys().filter_map(|&owner| owner_of(owner)).map(|(name, colour)| (name.as_str(), colour))))
        }
    }
}

fn point(turn: f64) -> String {
    let (sin, cos) = (turn * TAU).sin_cos();
    format!("{:.2} {:.2}", RADIUS * sin, -RADIUS * cos)
}

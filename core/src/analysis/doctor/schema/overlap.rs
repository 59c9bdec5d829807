//! Whether two templates can produce the same key: a search of the product of their automata.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use super::template::{Alphabet, Part, Template};
use crate::report::count;
use crate::{Error, Result};

/// The most states that the search visits for one design.
const MAX_STATES: usize = 3_000_000;

/// A key that can be made in two ways, and each way's values as `name="value"`.
pub(super) struct Overlap {
    pub(super) key: Vec<u8>,
    pub(super) values: [Vec<(String, Vec<u8>)>; 2],
}

/// A part, and how many of its bytes have been matched.
type Position = (usize, u32);
/// Both positions, and whether the two ways have yet put a byte in different parts.
type State = ([Position; 2], bool);

#[derive(Clone, Copy)]
enum Wants {
    Byte(u8),
    AnyOf(Alphabet),
}

/// The position after one more byte of the same part, and what that byte may be.
fn step(template: &Template, (part, matched): Position) -> Option<(Position, Wants)> {
    match template.0.get(part)? {
        Part::Literal(text) => {
            Some(((part, matched + 1), Wants::Byte(*text.as_bytes().get(matched as usize)?)))
        }
        Part::Blank(blank) => {
            // With no upper bound, all lengths from the shortest on are one state.
            let next = blank.longest.map_or(Some((matched + 1).min(blank.shortest)), |most| {
                (matched < most).then_some(matched + 1)
            });
            Some(((part, next?), Wants::AnyOf(blank.alphabet)))
        }
    }
}

fn is_complete(template: &Template, (part, matched): Position) -> bool {
    match template.0.get(part) {
        Some(Part::Literal(text)) => matched as usize == text.len(),
        Some(Part::Blank(blank)) => matched >= blank.shortest,
        None => false,
    }
}

fn common(a: Wants, b: Wants) -> Option<u8> {
    match (a, b) {
        (Wants::Byte(a), Wants::Byte(b)) => (a == b).then_some(a),
        (Wants::Byte(byte), Wants::AnyOf(alphabet))
        | (Wants::AnyOf(alphabet), Wants::Byte(byte)) => alphabet.has(byte).then_some(byte),
        // Every alphabet has the digits.
        (Wants::AnyOf(a), Wants::AnyOf(b)) => {
            Some(if a.has(b'a') && b.has(b'a') { b'a' } else { b'1' })
        }
    }
}

/// Finds overlaps, and counts the work over a whole design.
#[derive(Default)]
pub(super) struct Overlaps {
    visited: usize,
}

impl Overlaps {
    /// A short key that both templates produce. With `itself`, they are one and must produce it from different values.
    pub(super) fn find(
        &mut self,
        templates: [&Template; 2],
        itself: bool,
    ) -> Result<Option<Overlap>> {
        let start: State = ([(0, 0); 2], !itself);
        let goal: State = (templates.map(|template| (template.0.len(), 0)), true);
        let mut came_from: HashMap<State, (State, Option<u8>)> = HashMap::new();
        let mut queue = VecDeque::from([start]);
        while let Some(state @ ([a, b], apart)) = queue.pop_front() {
            if state == goal {
                return Ok(Some(retrace(templates, goal, &came_from)));
            }
            self.visited += 1;
            if self.visited > MAX_STATES {
                let reason = format!(
                    "comparing the templates takes over {} steps; check fewer at a time, or leave out max_length",
                    count(MAX_STATES as u64)
                );
                return Err(Error::limit(reason));
            }
            let both = step(templates[0], a).zip(step(templates[1], b)).and_then(
                |((next_a, wants_a), (next_b, wants_b))| {
                    Some((([next_a, next_b], apart || a.0 != b.0), Some(common(wants_a, wants_b)?)))
                },
            );
            let moves = [
                is_complete(templates[0], a).then_some((([(a.0 + 1, 0), b], apart), None)),
                is_complete(templates[1], b).then_some((([a, (b.0 + 1, 0)], apart), None)),
                both,
            ];
            for (next, byte) in moves.into_iter().flatten() {
                if let Entry::Vacant(new) = came_from.entry(next) {
                    new.insert((state, byte));
                    queue.push_back(next);
                }
            }
        }
        Ok(None)
    }
}

fn retrace(
    templates: [&Template; 2],
    mut state: State,
    came_from: &HashMap<State, (State, Option<u8>)>,
) -> Overlap {
    let mut bytes = Vec::new();
    while let Some(&(earlier, byte)) = came_from.get(&state) {
        bytes.extend(byte.map(|byte| (byte, earlier.0.map(|(part, _)| part))));
        state = earlier;
    }
    bytes.reverse();
    let values = [0, 1].map(|side| {
        let value = |part: usize| {
            bytes.iter().filter(|(_, parts)| parts[side] == part).map(|(byte, _)| *byte).collect()
        };
        let parts = templates[side].0.iter().enumerate();
        parts
            .filter_map(|(index, part)| {
                if let Part::Blank(blank) = part {
                    Some((blank.name.clone(), value(index)))
                } else {
                    None
                }
            })
            .collect()
    });
    Overlap { key: bytes.iter().map(|(byte, _)| *byte).collect(), values }
}

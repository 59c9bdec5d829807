//! A schedule as numbered sentences and as a diagram with a column for each lane.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::report::{Block, Steps, Table, Unit};
use crate::sync::replay::{SyncFrame, SyncLane};
use crate::sync::script::{SyncRow, SyncState};

pub(super) fn sentences(title: impl Into<String>, words: impl Iterator<Item = String>) -> Block {
    Block::Steps(Steps { title: title.into(), steps: words.collect() })
}

/// The database's and the cache's lanes show what they hold whenever it changes.
pub(super) fn diagram(
    title: impl Into<String>,
    initial: &SyncState,
    frames: &[SyncFrame],
) -> Table {
    let cached = |cache: &Option<BTreeMap<String, String>>| {
        cache
            .as_ref()
            .map_or("down".into(), |cache| listed(cache, "empty", |value| format!("{value:?}")))
    };
    let mut shown = [listed(&initial.rows, "no rows", row), cached(&Some(initial.cache.clone()))];
    let held = [SyncLane::Database, SyncLane::Cache];
    let mut lines: Vec<Map<String, Value>> = vec![
        held.iter()
            .zip(&shown)
            .map(|(lane, text)| (lane.to_string(), text.as_str().into()))
            .collect(),
    ];
    for (number, frame) in (1u32..).zip(frames) {
        let caches = match &frame.caches {
            Some(all) if all.values().any(|cache| *cache != frame.cache) => all
                .iter()
                .map(|(name, cache)| format!("[{name}] {}", cached(cache)))
                .collect::<Vec<_>>()
                .join(" "),
            _ => cached(&frame.cache),
        };
        let mut cells = BTreeMap::<SyncLane, Vec<String>>::new();
        let actor = if held.contains(&frame.lane) {
            String::new()
        } else {
            format!("{}: ", frame.step.actor)
        };
        cells.entry(frame.lane).or_default().push(format!("{actor}{}", frame.label));
        for ((lane, now), shown) in
            held.into_iter().zip([listed(&frame.rows, "no rows", row), caches]).zip(&mut shown)
        {
            if now != *shown {
                cells.entry(lane).or_default().push(now.clone());
                *shown = now;
            }
        }
        let mut line: Map<String, Value> = cells
            .into_iter()
            .map(|(lane, parts)| (lane.to_string(), parts.join(" → ").into()))
            .collect();
        line.insert("step".into(), number.into());
        if !frame.diverged.is_empty() {
            line.insert(
                "diverged".into(),
                listed(&frame.diverged, "", |kind| kind.to_string()).into(),
            );
        }
        lines.push(line);
    }
    let columns = [
        ("step", "Step", Unit::Count),
        ("writer", "Writer", Unit::Text),
        ("database", "Database", Unit::Text),
        ("job", "Job", Unit::Text),
        ("cache", "Cache", Unit::Text),
        ("reader", "Reader", Unit::Text),
        ("diverged", "Wrong", Unit::Text),
    ];
    Table::of(title, lines, &columns).without_empty_columns().in_full()
}

fn row(row: &SyncRow) -> String {
    let withdrawn = if row.active { "" } else { " withdrawn" };
    let text = |field: &Option<String>| field.clone().unwrap_or("NULL".into());
    format!(
        "{} {} {}{withdrawn}",
        text(&row.name),
        text(&row.num.map(|num| num.to_string())),
        text(&row.note)
    )
}

fn listed<T>(items: &BTreeMap<String, T>, none: &str, show: impl Fn(&T) -> String) -> String {
    let shown: Vec<String> =
        items.iter().map(|(key, item)| format!("{key}: {}", show(item))).collect();
    if shown.is_empty() { none.into() } else { shown.join(", ") }
}

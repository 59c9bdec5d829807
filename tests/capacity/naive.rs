//! The plain LRU, its causes of misses and its curve, against a list searched from end to end.

use std::collections::HashMap;
use std::fmt::Write;

use memtwin_core::traffic::random::Random;
use memtwin_tests::run;
use serde_json::json;

use crate::with;

struct Row {
    time: u64,
    key: u64,
    op: &'static str,
    size: u64,
    ttl: u64,
}

#[derive(Clone, Copy)]
struct Item {
    key: u64,
    size: u64,
    expires: u64,
}

#[derive(Default)]
struct Naive {
    /// The most recent last.
    items: Vec<Item>,
    /// When each key ever stored was to expire, or 0 once it has been deleted.
    fates: HashMap<u64, u64>,
    causes: HashMap<&'static str, u64>,
}

impl Naive {
    fn play(rows: &[Row], fits: impl Fn(&[Item]) -> bool, fills: bool) -> Self {
        let mut cache = Self::default();
        for row in rows {
            let position = cache.items.iter().position(|item| item.key == row.key);
            let old = position.map(|at| cache.items.remove(at)).filter(|it| it.expires > row.time);
            let expires = if row.ttl == 0 { u64::MAX } else { row.time + row.ttl };
            let new = Item { key: row.key, size: row.size, expires };
            if row.op == "get" && old.is_none() {
                let cause = match cache.fates.get(&row.key) {
                    None => "first_seen",
                    Some(0) => "deleted",
                    Some(&expires) if expires <= row.time => "expired",
                    Some(_) => "evicted",
                };
                *cache.causes.entry(cause).or_default() += 1;
            }
            let kept = match (row.op, old) {
                ("delete", _) => None,
                ("set", _) | ("add", None) | ("replace", Some(_)) => Some(new),
                ("get", None) if fills => Some(new),
                ("append", Some(old)) => Some(Item { size: old.size + row.size, ..old }),
                ("touch", Some(old)) => Some(Item { expires, ..old }),
                _ => old,
            };
            if row.op == "delete" {
                cache.fates.entry(row.key).and_modify(|fate| *fate = 0);
            }
            cache.fates.extend(kept.map(|item| (item.key, item.expires)));
            cache.items.extend(kept);
            while !fits(&cache.items) {
                cache.items.remove(0);
            }
        }
        cache
    }
}

/// Plain reads and writes of a fixed size until `plain`, and then anything.
fn rows(seed: u64, plain: u64) -> Vec<Row> {
    const OPS: [&str; 7] = ["set", "delete", "add", "replace", "append", "touch", "incr"];
    let mut random = Random::new(seed);
    let row = |index: u64| {
        let spread = 1 + random.below(1500);
        let (time, key) = (index / 200, random.below(spread));
        let op = OPS[if index < plain { 0 } else { random.below(7) as usize }];
        let op = if random.chance(0.7) { "get" } else { op };
        match index < plain {
            true => Row { time, key, op, size: key % 97, ttl: 0 },
            false => Row { time, key, op, size: random.below(100), ttl: random.below(3) * 9 },
        }
    };
    (0..25_000).map(row).collect()
}

#[test]
fn misses_and_their_causes_equal_the_naive_model() {
    for (seed, plain, fills) in [(1, 0, true), (2, 0, false), (3, 12_000, true), (4, 25_000, true)]
    {
        let rows = rows(seed, plain);
        let mut text = "time,key,op,size,ttl\n".to_owned();
        for Row { time, key, op, size, ttl } in &rows {
            writeln!(text, "{time},{key},{op},{size},{ttl}").unwrap();
        }
        let on_miss = if fills { "fill" } else { "none" };
        let request = json!({ "trace": { "text": text }, "model": "lru", "on_miss": on_miss });
        for (field, sizes) in
            [("items", [1, 40, 700, 5000]), ("memory", [2000, 9000, 30_000, 1 << 20])]
        {
            let curve = run("curve", with(&request, json!({ field: sizes })));
            for (index, size) in sizes.into_iter().enumerate() {
                let cost = |item: &Item| if field == "items" { 1 } else { item.size };
                let naive =
                    Naive::play(&rows, |all| all.iter().map(cost).sum::<u64>() <= size, fills);
                let report = run("replay", with(&request, json!({ field: size })));
                let misses: u64 = naive.causes.values().sum();
                assert_eq!(report["misses"], misses, "seed {seed}, {field} {size}");
                assert_eq!(curve["points"][index]["misses"], misses, "seed {seed}, {field} {size}");
                assert_eq!(report["items"], naive.items.len());
                for (cause, count) in naive.causes {
                    assert_eq!(
                        report["causes"][cause], count,
                        "seed {seed}, {field} {size}: {cause}"
                    );
                }
            }
        }
    }
}

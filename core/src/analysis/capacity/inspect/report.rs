//! The report of an inspection.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::classes::{self, InspectedClass};
use super::saved::{Dump, Held, Saved};
use crate::Result;
use crate::report::Unit::{Bytes, Count, Ratio, Seconds, Text};
use crate::report::{
    Axis, BarChart, BarSeries, Block, Describe, Table, View, count, percent, plural, ratio,
};
use crate::store::{PAGE_SIZE, SlabLayout};
use crate::units::{Duration, Size};

const LISTED_FAMILIES: usize = 50;

/// The upper ends, in seconds, of the groups of items by the time they have left.
const LIFETIMES: [(i64, &str); 6] = [
    (0, "expired"),
    (60, "up to 1 min"),
    (3600, "up to 1 h"),
    (86_400, "up to 1 d"),
    (i64::MAX - 1, "over 1 d"),
    (i64::MAX, "no TTL"),
];

/// Where a real server's memory is. A figure is missing where its source was not given.
#[derive(Serialize, JsonSchema)]
pub(in crate::analysis::capacity) struct InspectReport {
    /// The server's address, if the input is a capture.
    server: Option<String>,
    /// Its release.
    version: Option<String>,
    /// Its `-m`, in bytes.
    memory_limit: Option<u64>,
    /// The bytes of the pages that it has taken.
    memory_used: Option<u64>,
    /// The items that it holds.
    items: Option<u64>,
    /// Their sizes, summed.
    bytes: Option<u64>,
    /// Bytes lost to rounding items up to the chunk size, and at the ends of pages.
    wasted_bytes: Option<u64>,
    /// Bytes in chunks that hold nothing.
    free_bytes: Option<u64>,
    /// The bytes of the dumped items that have never been read.
    unread_bytes: Option<u64>,
    /// Hits over gets, since it started.
    hit_ratio: Option<f64>,
    /// Live items evicted since it started.
    evictions: Option<u64>,
    /// The numbers of the classes that are starved.
    starved_classes: Vec<u32>,
    /// The `-m` that the items now held need.
    needed_mib: Option<u64>,
    /// A `-f` under which they need less.
    better_growth_factor: Option<f64>,
    /// The `-m` that they need then.
    better_memory_mib: Option<u64>,
    /// Each slab class.
    classes: Vec<InspectedClass>,
    /// The largest families of dumped keys.
    families: Vec<DumpedGroup>,
    /// The dumped items by the time they have left.
    lifetimes: Vec<DumpedGroup>,
    /// What the reader should act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// Some of the items of a metadump.
#[derive(Serialize, JsonSchema)]
struct DumpedGroup {
    /// What they have in common.
    name: String,
    /// How many there are.
    items: u64,
    /// Their sizes, summed.
    bytes: u64,
    /// Their share of all dumped bytes.
    share: Option<f64>,
}

/// The dump's key families and lifetimes, as of the Unix time `now`.
fn groups(dump: Dump, now: Option<u32>) -> (Vec<DumpedGroup>, Vec<DumpedGroup>) {
    let now = now.map_or(0, u64::from).max(dump.latest_access) as i64;
    let group = |(name, Held { items, bytes })| DumpedGroup {
        name,
        items,
        bytes,
        share: ratio(bytes, dump.all.bytes),
    };
    let mut lifetimes = LIFETIMES.map(|(_, name)| (name.to_owned(), Held::default()));
    for (&expiry, &held) in &dump.by_expiry {
        let left = if expiry == 0 { i64::MAX } else { expiry as i64 - now };
        lifetimes[LIFETIMES.partition_point(|(most, _)| *most < left)].1.add(held);
    }
    let mut families = dump.families.finish(Held::add);
    families.sort_by_key(|(_, held)| Reverse(held.bytes));
    (
        families.into_iter().take(LISTED_FAMILIES).map(group).collect(),
        lifetimes.into_iter().filter(|(_, held)| held.items > 0).map(group).collect(),
    )
}

fn starvation(class: &InspectedClass, donor: &InspectedClass, saved: &Saved) -> String {
    let age = |class: &InspectedClass| Duration::seconds(class.age.unwrap_or(0).min(1 << 32));
    let holding = match donor.free_bytes.filter(|&free| free >= PAGE_SIZE) {
        Some(free) => format!("has {} free", Size(free)),
        None => format!("keeps items for {}, against {} here", age(donor), age(class)),
    };
    let advice = match saved.get::<u8>("slab_automove") {
        Some(0) => "Turn on `slabs automove 1`, or move",
        _ => "Move",
    };
    let (id, from) = (class.id, donor.id);
    format!(
        "Class {id} is starved: it has lost {} while class {from} {holding}. {advice} pages with \
         `slabs reassign {from} {id}`.",
        plural(class.evictions.unwrap_or(0), "item"),
    )
}

fn notes(saved: &Saved, classes: &[InspectedClass]) -> (Vec<String>, Vec<String>) {
    let starved = |class| Some(starvation(class, classes::donor(class, classes)?, saved));
    let mut warnings: Vec<String> = classes.iter().filter_map(starved).collect();
    if saved.repeated {
        warnings.push("Some statistics came twice with different values; the last counts.".into());
    }
    if saved.servers.len() > 1 {
        let servers = Vec::from_iter(saved.servers.iter().cloned()).join(", ");
        warnings.push(format!("This is one server of {servers}; choose another with `server`."));
    }
    let has = |field: &str| saved.classes.values().any(|class| class.contains_key(field));
    let (dumped, has_sizes) = (saved.dump.all.items > 0, !saved.sizes.is_empty());
    let assumptions = [
        (
            !has("chunk_size")
                && saved.get::<f64>("growth_factor").is_none()
                && !classes.is_empty(),
            "Without `stats slabs` or `stats settings`, chunk sizes are memcached's defaults.",
        ),
        (!has("total_pages"), "Without `stats slabs`, pages and free chunks are not known."),
        (!has("evicted"), "Without `stats items`, starved classes cannot be found."),
        (
            has_sizes && !dumped,
            "Items are taken to lie midway in each 32-byte step of `stats sizes`.",
        ),
        (
            has_sizes || dumped,
            "The memory needed is for the items that survive now; it says nothing of the hit ratio.",
        ),
    ];
    (warnings, assumptions.into_iter().filter(|it| it.0).map(|it| it.1.into()).collect())
}

impl InspectReport {
    pub(super) fn new(saved: Saved) -> Result<Self> {
        let settings = classes::settings(&saved);
        let classes = classes::classes(&saved, &SlabLayout::new(&settings)?);
        let sum = |of: fn(&InspectedClass) -> Option<u64>| {
            classes.iter().filter_map(of).reduce(u64::saturating_add)
        };
        let sizes = classes::item_sizes(&saved);
        let needed_mib = classes::pages_needed(&sizes, &settings).filter(|_| !sizes.is_empty());
        let better = needed_mib.and_then(|pages| classes::better_factor(&sizes, &settings, pages));
        let reads = saved.get::<u64>("get_hits").zip(saved.get("get_misses"));
        let (warnings, assumptions) = notes(&saved, &classes);
        let by_pages = sum(|class| class.pages).map(|pages| pages.saturating_mul(PAGE_SIZE));
        let mut report = Self {
            server: saved.server().cloned(),
            version: saved.get("version"),
            memory_limit: saved.get("limit_maxbytes").or(saved.get("maxbytes")),
            memory_used: saved.get("total_malloced").or(by_pages),
            items: saved.get("curr_items").or(sum(|class| class.items)),
            bytes: saved.get("bytes").or(sum(|class| class.bytes)),
            wasted_bytes: sum(|class| class.wasted_bytes),
            free_bytes: sum(|class| class.free_bytes),
            unread_bytes: (saved.dump.all.items > 0).then_some(saved.dump.unread.bytes),
            hit_ratio: reads.and_then(|(hits, misses)| ratio(hits, hits.saturating_add(misses))),
            evictions: saved.get("evictions").or(sum(|class| class.evictions)),
            starved_classes: classes.iter().filter(|it| it.starved).map(|it| it.id).collect(),
            needed_mib,
            better_growth_factor: better.map(|(factor, _)| factor),
            better_memory_mib: better.map(|(_, pages)| pages),
            classes,
            families: Vec::new(),
            lifetimes: Vec::new(),
            warnings,
            assumptions,
        };
        let now = saved.get("time");
        (report.families, report.lifetimes) = groups(saved.dump, now);
        Ok(report)
    }

    fn headline(&self) -> String {
        let held = match (self.items, self.bytes) {
            (Some(items), Some(bytes)) => format!("{} in {}", plural(items, "item"), Size(bytes)),
            (Some(items), None) => plural(items, "item"),
            _ => return "These statistics say nothing of the items held.".into(),
        };
        let wasted = self.wasted_bytes.map(|bytes| format!(", and wastes {}", Size(bytes)));
        let starved = match self.starved_classes.len() {
            0 => String::new(),
            1 => " One class is starved.".into(),
            classes => format!(" {classes} classes are starved."),
        };
        format!("The server holds {held}{}.{starved}", wasted.unwrap_or_default())
    }

    fn chart(&self) -> BarChart {
        let series = |name: &str, of: fn(&InspectedClass) -> Option<u64>| BarSeries {
            name: name.into(),
            values: self.classes.iter().map(|class| of(class).unwrap_or(0) as f64).collect(),
        };
        BarChart {
            title: "Memory by slab class".into(),
            categories: self.classes.iter().map(|class| class.id.to_string()).collect(),
            y: Axis::new("Memory", Bytes),
            series: vec![
                series("items", |class| class.bytes),
                series("wasted", |class| class.wasted_bytes),
                series("free", |class| class.free_bytes),
            ],
            limits: Vec::new(),
        }
    }
}

impl Describe for InspectReport {
    fn describe(&self) -> View {
        let title = format!("Memory of {}", self.server.as_deref().unwrap_or("a server"));
        let mut view = View::new(title, self.headline());
        let size = |bytes: Option<u64>| bytes.map(|bytes| Size(bytes).to_string());
        let of_pages =
            |bytes: Option<u64>| match self.memory_used.and_then(|all| ratio(bytes?, all)) {
                Some(share) => Some(format!("{} ({} of the pages)", size(bytes)?, percent(share))),
                None => size(bytes),
            };
        let better = self.better_growth_factor.zip(self.better_memory_mib);
        let better = better.map(|(factor, mib)| format!(", or -m {mib} with -f {factor}"));
        let needed = self.needed_mib.map(|mib| format!("-m {mib}{}", better.unwrap_or_default()));
        for (label, value) in [
            ("Version", self.version.clone()),
            ("Limit", size(self.memory_limit)),
            ("Pages taken", size(self.memory_used)),
            ("Wasted in rounding", of_pages(self.wasted_bytes)),
            ("Free chunks", of_pages(self.free_bytes)),
            ("Never read", size(self.unread_bytes)),
            ("Hit ratio", self.hit_ratio.map(percent)),
            ("Evictions", self.evictions.map(count)),
            ("These items need", needed),
        ] {
            value.map(|value| view.figure(label, value));
        }
        let classes = [
            ("id", "Class", Count),
            ("chunk_size", "Chunk", Count),
            ("pages", "Pages", Count),
            ("items", "Items", Count),
            ("bytes", "Held", Bytes),
            ("wasted_bytes", "Wasted", Bytes),
            ("free_bytes", "Free", Bytes),
            ("evictions", "Evictions", Count),
            ("age", "Oldest", Seconds),
            ("starved", "Starved", Text),
        ];
        let group = |label| {
            [
                ("name", label, Text),
                ("items", "Items", Count),
                ("bytes", "Held", Bytes),
                ("share", "Share", Ratio),
            ]
        };
        if !self.classes.is_empty() {
            view.add(Block::Bars(self.chart()));
        }
        let families = Table::of("Key families", &self.families, &group("Family"));
        view.table(
            Table::of("Slab classes", &self.classes, &classes).without_empty_columns().in_full(),
        )
        .table(Table { terminal_rows: Some(10), ..families })
        .table(Table::of("Time left", &self.lifetimes, &group("Expires in")))
        .notes(&self.warnings, &self.assumptions);
        view
    }
}

//! A replay as people read it.

use serde_json::json;

use super::report::{ReplayInterval, ReplayReport};
use crate::analysis::capacity::cautions::hit_ratio_text;
use crate::replay::{Capacity, MissCauses};
use crate::report::Unit::{Bytes, Count, PerSecond, Ratio, Seconds, Text};
use crate::report::{
    Axis, Block, Describe, LineChart, Marker, Table, View, count, percent, plural, ratio,
};
use crate::units::Size;

impl Describe for ReplayReport {
    fn describe(&self) -> View {
        let mut view = View::new(format!("Replay of {}", self.setting.traffic), self.headline());
        view.figure("Hit ratio", hit_ratio_text(self.hit_ratio, self.hit_ratio_error));
        if let Some(by_bytes) = self.byte_hit_ratio.filter(|&it| Some(it) != self.hit_ratio) {
            view.figure("Hit ratio by bytes", percent(by_bytes));
        }
        view.figure("Gets", count(self.gets)).figure("Misses", count(self.misses));
        if self.writes + self.deletes > 0 {
            view.figure("Writes", count(self.writes)).figure("Deletes", count(self.deletes));
        }
        view.figure("Database reads", self.database_reads)
            .figure("Evictions", count(self.evictions))
            .figure(
                "Held at the end",
                format!("{}, {}", plural(self.items, "item"), Size(self.bytes)),
            )
            .figure("Traffic", format!("{} at {}", self.setting.duration, self.setting.rate));

        let timeline = Table::of(
            format!("Every {}", self.setting.interval),
            &self.timeline,
            &[
                ("start", "From", Seconds),
                ("gets", "Gets", Count),
                ("misses", "Misses", Count),
                ("hit_ratio", "Hit ratio", Ratio),
                ("byte_hit_ratio", "By bytes", Ratio),
                ("database_reads", "Database reads", PerSecond),
            ],
        );
        if self.timeline.len() > 1 {
            view.add(Block::Lines(self.chart()));
        }
        view.table(Table { terminal_rows: Some(10), ..timeline })
            .table(self.causes_table())
            .table(self.servers_table())
            .table(self.classes_table())
            .notes(&self.warnings, &self.assumptions);
        view
    }
}

impl ReplayReport {
    fn headline(&self) -> String {
        let by_items = || Capacity::Items(self.setting.item_limit.unwrap_or(0));
        let size = self.setting.memory.map_or_else(by_items, |bytes| Capacity::Memory(Size(bytes)));
        let model =
            self.setting.version.map_or("a plain LRU".into(), |it| format!("memcached {it}"));
        let cache = match self.servers.len() {
            1 => format!("With {size}, {model}"),
            servers => format!("On {} of {size}, {model}", plural(servers as u64, "server")),
        };
        match self.hit_ratio {
            Some(ratio) => {
                format!("{cache} hits {} of {}.", percent(ratio), plural(self.gets, "get"))
            }
            None => format!("{cache} ends up with {}.", plural(self.items, "item")),
        }
    }

    fn chart(&self) -> LineChart {
        let line = |of: fn(&ReplayInterval) -> Option<f64>| {
            self.timeline.iter().filter_map(move |it| Some([it.start.as_seconds(), of(it)?]))
        };
        let (x, y) = (Axis::new("Time", Seconds), Axis::new("Hit ratio", Ratio));
        let mut chart = LineChart::new("Hit ratio over time", x, y)
            .line("by requests", line(|it| it.hit_ratio));
        if self.byte_hit_ratio.is_some_and(|by_bytes| Some(by_bytes) != self.hit_ratio) {
            chart = chart.line("by bytes", line(|it| it.byte_hit_ratio));
        }
        if self.setting.warmup_requests > 0 {
            chart
                .events
                .push(Marker { label: "warm".into(), at: self.setting.warmup.as_seconds() });
        }
        chart
    }

    fn causes_table(&self) -> Table {
        let causes = MissCauses::LABELS.into_iter().zip(self.causes.counts());
        let rows = causes.filter(|(_, misses)| *misses > 0).map(|(cause, misses)| {
            json!({ "cause": cause, "misses": misses, "share": ratio(misses, self.misses) })
        });
        let source = if self.causes_exact { "" } else { ", from a sample of keys" };
        Table::of(
            format!("Misses by cause{source}"),
            rows,
            &[("cause", "Cause", Text), ("misses", "Misses", Count), ("share", "Share", Ratio)],
        )
    }

    fn servers_table(&self) -> Table {
        Table::of(
            "Servers",
            self.servers.iter().filter(|server| server.server.is_some()),
            &[
                ("server", "Server", Text),
                ("requests", "Requests", Count),
                ("misses", "Misses", Count),
                ("hit_ratio", "Hit ratio", Ratio),
                ("items", "Items", Count),
                ("memory_used", "Memory", Bytes),
                ("evictions", "Evictions", Count),
            ],
        )
    }

    fn classes_table(&self) -> Table {
        let columns = [
            ("id", "Class", Count),
            ("chunk_size", "Chunk", Count),
            ("pages", "Pages", Count),
            ("items", "Items", Count),
            ("wasted_bytes", "Wasted", Bytes),
            ("free_bytes", "Free", Bytes),
            ("evictions", "Evictions", Count),
            ("evicted_age", "Evicted after", Seconds),
        ];
        Table::of("Slab classes", &self.classes, &columns).without_empty_columns()
    }
}

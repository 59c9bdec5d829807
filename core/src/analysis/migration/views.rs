//! Migrations and plans as people read them.

use serde_json::json;

use super::plan::{PlanCandidate, PlanStep};
use super::timeline::MigrationInterval;
use super::trial::as_toml;
use super::{MigrateReport, PlanReport};
use crate::report::{
    Axis, Block, Describe, LineChart, Listing, Marker, Steps, Table, Unit, View, count, percent,
    plural, ratio,
};

/// The most servers or candidates drawn as lines on one chart.
const MOST_LINES: usize = 9;

fn time(seconds: f64) -> String {
    Unit::Seconds.format(seconds)
}

fn load(per_second: f64) -> String {
    Unit::PerSecond.format(per_second)
}

fn limit_line(limit: f64) -> Marker {
    Marker { label: "limit".into(), at: limit }
}

impl MigrateReport {
    fn chart(&self, title: &str, y: Axis) -> LineChart {
        let events = self
            .events
            .iter()
            .map(|event| Marker { label: event.label.clone(), at: event.at })
            .collect();
        LineChart { events, ..LineChart::new(title, Axis::new("Time", Unit::Seconds), y) }
    }

    fn points(&self, value: impl Fn(&MigrationInterval) -> Option<f64>) -> Vec<[f64; 2]> {
        // Each interval is a level step, so that nothing seems to rise before its cause.
        let step = |row: &MigrationInterval| {
            value(row).map(|value| [[row.start, value], [row.start + row.seconds, value]])
        };
        self.timeline.iter().filter_map(step).flatten().collect()
    }

    fn charts(&self) -> Vec<LineChart> {
        let name = if self.events.is_empty() { "Fleet" } else { "With the change" };
        let mut reads = self
            .chart("Database reads", Axis::new("Reads", Unit::PerSecond))
            .line(name, self.points(|row| Some(row.database_reads)));
        let mut hits = self
            .chart("Hit ratio", Axis::new("Hit ratio", Unit::Ratio))
            .line(name, self.points(|row| row.hit_ratio));
        if !self.events.is_empty() {
            reads = reads.line(
                "With no change",
                self.points(|row| Some(row.baseline_misses as f64 / row.seconds)),
            );
            hits = hits.line(
                "With no change",
                self.points(|row| ratio(row.gets - row.baseline_misses, row.gets)),
            );
        }
        reads.limits.extend(self.database_limit.map(limit_line));
        let mut charts = vec![reads, hits];
        if self.stale_reads > 0 {
            let stale = self.points(|row| Some(row.stale_reads as f64 / row.seconds));
            charts.push(
                self.chart("Stale reads", Axis::new("Stale reads", Unit::PerSecond))
                    .line("Stale reads", stale),
            );
        }
        if self.servers.len() <= MOST_LINES {
            let chart = self.chart("Requests by server", Axis::new("Requests", Unit::PerSecond));
            charts.push(self.servers.iter().enumerate().fold(chart, |chart, (index, server)| {
                chart.line(
                    server,
                    self.points(|row| Some(row.server_requests[index] as f64 / row.seconds)),
                )
            }));
        }
        charts
    }
}

impl Describe for MigrateReport {
    fn describe(&self) -> View {
        let peak = format!("Database reads peak at {}", load(self.peak_database_reads));
        let against = if self.events.is_empty() {
            String::new()
        } else {
            format!(", against {} with no change", load(self.baseline_database_reads))
        };
        let verdict = match self.database_limit.zip(self.seconds_over_limit) {
            Some((limit, 0.0)) => format!(" They stay under the limit of {}.", load(limit)),
            Some((limit, over)) => {
                format!(" They are over the limit of {} for {}.", load(limit), time(over))
            }
            None => String::new(),
        };
        let mut view = View::new("Migrate", format!("{peak}{against}.{verdict}"));
        view.figure("Peak at", time(self.peak_at));
        if !self.events.is_empty() {
            view.figure("Extra misses", Unit::Count.format(self.extra_misses as f64));
            view.figure(
                "Hit ratio recovers",
                match self.recovery_seconds {
                    Some(0.0) => "never falls by a point".into(),
                    Some(seconds) => format!("after {}", time(seconds)),
                    None => "not before the end".into(),
                },
            );
        }
        view.figure("Stale reads", count(self.stale_reads));
        if let Some(at) = self.drop_old_at {
            view.figure("Old servers can go", format!("at {}", time(at)));
        }
        if let Some(error) = self.sample_error {
            view.figure("Keys sampled", percent(self.sample))
                .figure("Error of the peak", format!("± {}", load(error)));
        }
        view.blocks.extend(self.charts().into_iter().map(Block::Lines));
        let columns = [
            ("start", "From", Unit::Seconds),
            ("gets", "Gets", Unit::Count),
            ("misses", "Misses", Unit::Count),
            ("hit_ratio", "Hit ratio", Unit::Ratio),
            ("database_reads", "Database reads", Unit::PerSecond),
            ("stale_reads", "Stale reads", Unit::Count),
            ("baseline_misses", "Misses with no change", Unit::Count),
        ];
        view.table(Table {
            terminal_rows: Some(24),
            ..Table::of("Timeline", &self.timeline, &columns)
        });
        let servers = self.servers.iter().enumerate().map(|(index, server)| {
            let loads = self.timeline.iter().map(|row| row.server_requests[index] as f64 / row.seconds);
            let memory = self.timeline.iter().map(|row| row.server_memory[index]).max();
            json!({ "server": server, "peak_requests": loads.clone().fold(0.0, f64::max), "last_requests": loads.clone().next_back(), "peak_memory": memory })
        });
        let columns = [
            ("server", "Server", Unit::Text),
            ("peak_requests", "Peak requests", Unit::PerSecond),
            ("last_requests", "At the end", Unit::PerSecond),
            ("peak_memory", "Peak memory", Unit::Bytes),
        ];
        view.table(Table::of("Servers", servers, &columns))
            .notes(&self.warnings, &self.assumptions);
        view
    }
}

impl PlanReport {
    fn headline(&self) -> String {
        let limit = load(self.database_limit);
        let Some(PlanCandidate { name, seconds, peak_database_reads, .. }) = &self.best else {
            return self.worst_loss().map_or("Every server is down.".into(), |loss| {
                format!("The worst loss is {loss}.")
            });
        };
        let peak = load(*peak_database_reads);
        match (self.feasible, seconds) {
            (true, Some(0.0)) => {
                format!("{name}: the database peaks at {peak}, under its limit of {limit}.")
            }
            (true, Some(seconds)) => format!(
                "{name}: done in {}, with the database peaking at {peak} of its {limit}.",
                time(*seconds)
            ),
            (_, None) => "The traffic ends before any plan is complete.".into(),
            _ => format!(
                "No plan stays under {limit}. The lowest peak is {peak}: {}.",
                name.to_lowercase()
            ),
        }
    }

    fn worst_loss(&self) -> Option<String> {
        let worst = self.losses.first()?;
        let verdict = if worst.survives { "survives" } else { "does not survive" };
        Some(format!(
            "{}: {}, which the database {verdict}",
            worst.server,
            load(worst.database_reads)
        ))
    }

    fn chart(&self, best: &PlanCandidate) -> LineChart {
        let mut chart = LineChart::new(
            "Database reads by strategy",
            Axis::new("Time", Unit::Seconds),
            Axis::new("Reads", Unit::PerSecond),
        );
        chart.limits.push(limit_line(self.database_limit));
        chart.events.push(Marker { label: "start".into(), at: self.start });
        let mut shown = vec![best];
        for candidate in &self.candidates {
            if shown.iter().all(|other| other.strategy != candidate.strategy) {
                let alike = self
                    .candidates
                    .iter()
                    .filter(|other| other.strategy == candidate.strategy && other.feasible);
                shown.push(alike.chain([candidate]).next().unwrap_or(candidate));
            }
        }
        // A trace's cold start, and the long calm after the change, would hide the part that matters.
        let longest = shown.iter().filter_map(|candidate| candidate.seconds).fold(0.0, f64::max);
        let window = self.start - 3.0 * self.interval..self.start + longest + 10.0 * self.interval;
        shown.into_iter().fold(chart, |chart, candidate| {
            let points = candidate.database_reads.iter().zip(0..).flat_map(|(&reads, index)| {
                [index, index + 1].map(|edge| [f64::from(edge) * self.interval, reads])
            });
            chart.line(&candidate.name, points.filter(|[time, _]| window.contains(time)))
        })
    }
}

fn step_text(step: &PlanStep) -> String {
    let entry = |server: &crate::placement::Server| {
        server.name.as_ref().map_or(server.entry(), |name| format!("{} {name}", server.entry()))
    };
    let servers: Vec<_> = step.servers.0.iter().map(entry).collect();
    format!(
        "At {}: {}{}{}",
        time(step.at),
        step.action,
        if servers.is_empty() { "" } else { ": " },
        servers.join(", ")
    )
}

impl Describe for PlanReport {
    fn describe(&self) -> View {
        let mut view = View::new("Plan", self.headline());
        view.failed = !self.feasible;
        view.figure("With no change", load(self.baseline_database_reads));
        if self.baseline_database_reads > self.database_limit {
            view.warnings.push("The database is over its limit even with no change.".into());
        }
        if let Some(best) = &self.best {
            view.figure("Worst server to lose now", self.worst_loss().unwrap_or_default());
            if let Some(error) = best.sample_error {
                view.figure("Keys sampled", percent(self.sample))
                    .figure("Error of the peak", format!("± {}", load(error)));
            }
            if best.stale_reads > 0 {
                view.warnings
                    .push(format!("This plan serves {}.", plural(best.stale_reads, "stale read")));
            }
            view.add(Block::Steps(Steps {
                title: "Steps".into(),
                steps: self.steps.iter().map(step_text).collect(),
            }));
            let columns = [
                ("name", "Strategy", Unit::Text),
                ("seconds", "Takes", Unit::Seconds),
                ("peak_database_reads", "Peak reads", Unit::PerSecond),
                ("feasible", "Under the limit", Unit::Text),
                ("extra_misses", "Extra misses", Unit::Count),
                ("stale_reads", "Stale reads", Unit::Count),
            ];
            view.table(Table::of("Side by side", &self.candidates, &columns))
                .add(Block::Lines(self.chart(best)));
        }
        let columns = [
            ("server", "Server", Unit::Text),
            ("database_reads", "Database reads", Unit::PerSecond),
            ("survives", "Under the limit", Unit::Text),
        ];
        view.table(Table::of("Losing one server", &self.losses, &columns));
        if let Some(scenario) = &self.scenario {
            view.add(Block::Code(Listing {
                title: "The plan as a scenario for migrate".into(),
                text: as_toml(scenario),
            }));
        }
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

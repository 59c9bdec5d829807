//! What a capture recorded, and what it could not.

use memtwin_core::report::Unit::{Count, Ratio, Text};
use memtwin_core::report::{Describe, Table, View, count, percent, plural, ratio};
use memtwin_core::units::Duration;
use serde::Serialize;

use super::connection::Stats;
use super::log::LogCounts;

#[derive(Serialize)]
pub(super) struct CaptureReport {
    output: String,
    duration: Duration,
    /// Whether it was stopped before its time.
    interrupted: bool,
    hashed_keys: bool,
    lines: u64,
    dropped_lines: u64,
    servers: Vec<CapturedServer>,
    warnings: Vec<String>,
    assumptions: Vec<String>,
}

/// One server. Its own counts are missing if it could not be asked at the end.
#[derive(Default, Serialize)]
pub(super) struct CapturedServer {
    pub(super) server: String,
    version: String,
    logs_deletes: bool,
    lines: u64,
    pub(super) dropped_lines: u64,
    gets: Option<u64>,
    hit_ratio: Option<f64>,
    deletes: Option<u64>,
    /// The `incr`, `decr`, `touch` and `gat` requests, which the log shows as reads.
    disguised: Option<u64>,
    pub(super) dumped_items: Option<u64>,
    /// What went wrong, if anything did.
    pub(super) failure: Option<String>,
    #[serde(skip)]
    log: LogCounts,
}

impl CapturedServer {
    pub(super) fn new(server: String, before: &Stats, logs_deletes: bool) -> Self {
        let version = before.get("version").unwrap_or("of unknown version").into();
        Self { server, version, logs_deletes, ..Self::default() }
    }

    pub(super) fn count(&mut self, log: LogCounts, before: &Stats, after: Option<&Stats>) {
        let rise = |names: &[&str]| after.map(|after| after.rise(before, names));
        let dropped = rise(&["log_worker_dropped", "log_watcher_skipped"]);
        (self.lines, self.dropped_lines) = (log.lines, dropped.unwrap_or(0).max(log.skipped));
        self.gets = rise(&["get_hits", "get_misses"]);
        self.hit_ratio =
            rise(&["get_hits"]).zip(self.gets).and_then(|(hits, gets)| ratio(hits, gets));
        self.deletes = rise(&["delete_hits", "delete_misses"]);
        self.disguised =
            rise(&["incr_hits", "incr_misses", "decr_hits", "decr_misses", "cmd_touch"]);
        self.log = log;
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let Self { server, version, dropped_lines: dropped, .. } = self;
        let share = ratio(*dropped, dropped.saturating_add(self.lines)).map(percent);
        let deletes = self.deletes.filter(|&deletes| deletes > 0 && !self.logs_deletes);
        let shift = self.log.clock_shift.filter(|&shift| shift != 0);
        let warnings = [
            self.failure
                .as_ref()
                .map(|failure| format!("{server}: {failure}. What came before is kept.")),
            share.filter(|_| *dropped > 0).map(|share| {
                format!(
                    "{server} dropped {} ({share}), so a replay will miss requests. Capture at a \
                     quieter time, or from a machine nearer to it.",
                    plural(*dropped, "log line")
                )
            }),
            deletes.map(|it| format!("{server} served {}, logged as reads.", plural(it, "delete"))),
            self.disguised.filter(|&it| it > 0).map(|it| {
                format!("{server} served {} incr, decr, touch or gat, logged as reads.", count(it))
            }),
            self.log.lacks_sizes.then(|| {
                format!("{server} runs {version}, which logs no sizes; the log cannot be replayed.")
            }),
            shift.map(|shift| {
                let gap = Duration(shift.unsigned_abs());
                format!(
                    "The clock of {server} is {gap} from this machine's; times were moved to match."
                )
            }),
            (self.lines == 0).then(|| format!("{server} logged no requests.")),
        ];
        warnings.into_iter().flatten()
    }
}

impl CaptureReport {
    pub(super) fn new(
        options: &super::Options,
        (duration, interrupted): (Duration, bool),
        servers: Vec<CapturedServer>,
    ) -> Self {
        let mut warnings: Vec<String> = servers.iter().flat_map(CapturedServer::warnings).collect();
        if options.hash_keys {
            warnings.push(
                "Keys were replaced with hashes. Hit ratios still hold, but placement is lost: \
                 a client would send the real keys to other servers."
                    .into(),
            );
        }
        let mut assumptions: Vec<String> = servers
            .iter()
            .filter(|server| !server.logs_deletes)
            .map(|server| {
                format!("memcached {} logs no deletes; each looks like a read.", server.version)
            })
            .collect();
        assumptions.sort();
        assumptions.dedup();
        assumptions.push(
            "No version logs client flags, or tells incr, decr, touch and gat from reads.".into(),
        );
        Self {
            output: options.output.clone(),
            duration,
            interrupted,
            hashed_keys: options.hash_keys,
            lines: servers.iter().map(|server| server.lines).sum(),
            dropped_lines: servers.iter().map(|it| it.dropped_lines).fold(0, u64::saturating_add),
            servers,
            warnings,
            assumptions,
        }
    }
}

impl Describe for CaptureReport {
    fn describe(&self) -> View {
        let stopped = if self.interrupted { ", until interrupted" } else { "" };
        let place = if self.output == "-" { "standard output" } else { &self.output };
        let lines = plural(self.lines, "log line");
        let headline = format!("Recorded {lines} in {}{stopped}, to {place}.", self.duration);
        let mut view = View::new("Capture", headline);
        let columns = [
            ("server", "Server", Text),
            ("version", "Version", Text),
            ("lines", "Lines", Count),
            ("dropped_lines", "Dropped", Count),
            ("gets", "Gets", Count),
            ("hit_ratio", "Its own hit ratio", Ratio),
            ("dumped_items", "Items dumped", Count),
        ];
        view.table(Table::of("Servers", &self.servers, &columns).without_empty_columns())
            .notes(&self.warnings, &self.assumptions);
        view.failed = self.servers.iter().any(|server| server.failure.is_some());
        view
    }
}

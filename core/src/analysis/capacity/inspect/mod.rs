//! `inspect`: wasted memory and starved classes, from what a real server printed.

mod classes;
mod report;
mod saved;

use schemars::JsonSchema;
use serde::Deserialize;

use report::InspectReport;
use saved::Saved;

use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::request::{OneOrMany, Source};
use crate::traffic::TextFile;
use crate::{Error, Host, Result};

/// Reads one server's saved `stats`, `stats settings`, `stats slabs`, `stats items`, `stats sizes`
/// and metadump output, any of them in any order, and shows wasted memory and starved classes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct InspectRequest {
    /// The saved output, or a file from `memtwin capture`. `-` is standard input.
    files: OneOrMany<Source>,
    /// Which server of a capture to inspect, as host:port. The first by default.
    server: Option<String>,
}

impl Request for InspectRequest {
    const NAME: &'static str = "inspect";
    const SUMMARY: &'static str = "Wasted memory and starved slab classes, from a server's stats";
    const POSITIONAL: &'static [&'static str] = &["files"];
    const ARGUMENT: Option<&'static str> = Some("files");
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin inspect stats.txt slabs.txt items.txt metadump.txt",
        "memtwin inspect capture.log --server cache-b:11211",
    ];

    type Report = InspectReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = InspectReport>> {
        let mut waiting = self.files.0;
        waiting.reverse();
        let first =
            waiting.pop().ok_or_else(|| Error::request("this is required").in_field("files"))?;
        let file = Some(TextFile::open(&first, host)?);
        Ok(Inspecting {
            host: host.clone(),
            waiting,
            file,
            saved: Saved::new(self.server),
            lines: 0,
        })
    }
}

struct Inspecting {
    host: Host,
    /// The files still to open, the next one last.
    waiting: Vec<Source>,
    file: Option<TextFile>,
    saved: Saved,
    lines: u64,
}

impl Job for Inspecting {
    type Report = InspectReport;

    fn advance(&mut self, _budget: u64) -> Result<Progress> {
        let read = |line: &[u8]| {
            self.lines += 1;
            self.saved.read(line)
        };
        if let Some(file) = &mut self.file
            && file.read_some(read)?
        {
            self.saved.end_file().map_err(|error| error.in_file(file.name()))?;
            self.file =
                self.waiting.pop().map(|next| TextFile::open(&next, &self.host)).transpose()?;
        }
        Ok(Progress {
            done: self.lines,
            unit: "lines",
            fraction: None,
            finished: self.file.is_none(),
        })
    }

    fn finish(self) -> Result<InspectReport> {
        let Self { saved, .. } = self;
        if let Some(wanted) = saved.server().filter(|wanted| !saved.servers.contains(*wanted)) {
            return Err(
                Error::unknown("captured server", wanted, &saved.servers).in_field("server")
            );
        }
        if saved.is_empty() {
            return Err(Error::malformed("there are no statistics and no items").in_field("files"));
        }
        InspectReport::new(saved)
    }
}

//! `sync show`: the presets, and the text of one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::job::{Job, Ready};
use crate::operations::Request;
use crate::report::{Block, Describe, Listing, Table, Unit, View};
use crate::sync::design::SyncDesign;
use crate::sync::presets;
use crate::{Host, Result};

/// Lists the presets, or prints one design as TOML, ready to save and edit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncShowRequest {
    /// The preset to print. Without it, the presets are listed.
    design: Option<SyncDesign>,
}

/// The presets, and the text of the design that was asked for.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SyncShowReport {
    /// The design's name, if one was asked for.
    design: Option<String>,
    /// Its TOML.
    text: Option<String>,
    /// Every preset, if no design was asked for.
    presets: Vec<SyncPreset>,
    /// What to act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// A design that comes with memtwin.
#[derive(Serialize, JsonSchema)]
struct SyncPreset {
    /// What to pass as `design`.
    name: String,
    /// What it does, in a line.
    summary: String,
}

impl Request for SyncShowRequest {
    const NAME: &'static str = "sync_show";
    const SUMMARY: &'static str = "List the preset designs, or print one to edit";
    const POSITIONAL: &'static [&'static str] = &["design"];
    const ARGUMENT: Option<&'static str> = Some("design");
    const EXAMPLES: &'static [&'static str] =
        &["memtwin sync show", "memtwin sync show member-trigger > mine.toml"];

    type Report = SyncShowReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = SyncShowReport>> {
        let loaded = self.design.map(|design| design.load(host, "design")).transpose()?;
        let listed = presets::ALL.iter().filter(|_| loaded.is_none());
        let presets = listed
            .map(|preset| SyncPreset {
                name: preset.name.into(),
                summary: preset.load().design.summary,
            })
            .collect();
        let (design, text) = loaded.map(|loaded| (loaded.name, loaded.text)).unzip();
        Ok(Ready(SyncShowReport {
            design,
            text,
            presets,
            warnings: Vec::new(),
            assumptions: Vec::new(),
        }))
    }
}

impl Describe for SyncShowReport {
    fn describe(&self) -> View {
        if let Some(text) = self.text.clone() {
            return View {
                blocks: vec![Block::Code(Listing { title: String::new(), text })],
                ..View::default()
            };
        }
        let mut view = View::new(
            "Preset designs",
            "Check or simulate one by name, or show it to edit a copy.",
        );
        let columns = [("name", "Preset", Unit::Text), ("summary", "Design", Unit::Text)];
        view.table(Table::of("Presets", &self.presets, &columns).in_full());
        view
    }
}

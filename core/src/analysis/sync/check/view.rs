//! A check as people read it.

use super::{SyncCheckReport, SyncVerdict};
use crate::analysis::sync::lanes;
use crate::analysis::sync::nearest::SyncFix;
use crate::report::{Block, Describe, Table, Unit, View, count, plural};

impl SyncFix {
    fn words(&self) -> String {
        let leaves: Vec<&str> = self.leaves.iter().map(|kind| kind.name()).collect();
        let notes = [
            self.still_passes.then(|| "only passing".into()),
            (!leaves.is_empty()).then(|| format!("{} can last", leaves.join(", "))),
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        if notes.is_empty() {
            self.preset.clone()
        } else {
            format!("{} ({})", self.preset, notes.join("; "))
        }
    }
}

impl Describe for SyncCheckReport {
    fn describe(&self) -> View {
        let worst = self.anomalies.first().map(|anomaly| anomaly.lifetime);
        let kinds: Vec<&str> = self
            .anomalies
            .iter()
            .filter(|a| Some(a.lifetime) == worst)
            .map(|a| a.kind.name())
            .collect();
        let kinds = kinds.join(", ");
        let headline = match self.verdict {
            SyncVerdict::Safe => {
                "Within these bounds, the cache never disagrees with the database.".into()
            }
            SyncVerdict::Passing => format!(
                "Within these bounds, the cache disagrees with the database only in passing ({kinds})."
            ),
            SyncVerdict::Bounded => format!(
                "The cache can disagree with the database until a TTL or a repair ends it ({kinds})."
            ),
            SyncVerdict::Permanent => {
                format!("The cache can disagree with the database for good ({kinds}).")
            }
            SyncVerdict::Incomplete => format!(
                "The search is incomplete: it stopped at {}.",
                plural(self.states.into(), "state")
            ),
        };
        let mut view = View::new(format!("Check of {}", self.design), headline);
        view.figure("Verdict", self.verdict)
            .figure("Bounds", &self.bounds.words)
            .figure("States", count(self.states.into()));
        if let Some(sweep) = &self.sweep {
            let ends: Vec<String> =
                sweep.ends.iter().map(|(end, ways)| format!("{} {end}", count(*ways))).collect();
            view.figure(
                "Interleavings",
                format!("{} ({})", count(sweep.interleavings), ends.join(", ")),
            );
        }
        let rows = self.anomalies.iter().map(|anomaly| {
            let faults = if anomaly.faults.is_empty() { "none".into() } else { anomaly.faults.join(", ") };
            serde_json::json!({
                "kind": anomaly.kind, "lifetime": anomaly.lifetime, "bound": anomaly.bound, "faults": faults,
                "steps": anomaly.steps.len(), "fix": anomaly.fix.as_ref().map(SyncFix::words),
            })
        });
        let columns = [
            ("kind", "Anomaly", Unit::Text),
            ("lifetime", "Lifetime", Unit::Text),
            ("bound", "At most", Unit::Seconds),
            ("faults", "Faults needed", Unit::Text),
            ("steps", "Steps", Unit::Count),
            ("fix", "Nearest preset free of it", Unit::Text),
        ];
        view.table(Table::of("Anomalies", rows, &columns).without_empty_columns());
        for anomaly in &self.anomalies {
            let name = format!("{} ({})", anomaly.kind, anomaly.lifetime);
            let words = anomaly.steps.iter().map(|frame| frame.words.clone());
            view.add(lanes::sentences(format!("{name}: {}", anomaly.words), words));
            view.add(Block::Table(lanes::diagram(
                format!("Lanes for {name}"),
                &anomaly.initial,
                &anomaly.steps,
            )));
        }
        view.notes(&self.warnings, &self.assumptions);
        view.failed = self.verdict >= SyncVerdict::Permanent;
        view
    }
}

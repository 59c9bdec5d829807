//! For each anomaly, the nearest preset that the check finds free of it under the same faults.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::sync::check::{Overrides, Search, Setup, SyncLifetime};
use crate::sync::design::{Design, Faults, Loaded};
use crate::sync::presets;
use crate::sync::script::{SyncDivergence, SyncOp};

/// A preset that needs more states than this is not offered.
const MAX_STATES: u32 = 300_000;

/// A preset in which an anomaly does not last or, if it was passing, does not happen.
#[derive(Clone, Serialize, JsonSchema)]
pub(super) struct SyncFix {
    /// The preset's name.
    pub preset: String,
    /// What it does, in a line.
    pub summary: String,
    /// Whether the anomaly still shows there while programs are under way.
    pub still_passes: bool,
    /// The other anomalies that last there, under the same faults.
    pub leaves: Vec<SyncDivergence>,
}

pub(super) struct Nearest {
    /// By kind.
    pub fixes: [Option<SyncFix>; 4],
    /// By kind, the lifetime that rules a preset out, while a fix is still wanted.
    wanted: [Option<SyncLifetime>; 4],
    /// By kind, how long it lasts in the design that was checked.
    own: [Option<SyncLifetime>; 4],
    faults: Faults,
    /// The farthest first.
    candidates: Vec<Loaded>,
    trial: Option<(Loaded, Search)>,
}

impl Nearest {
    pub(super) fn new(checked: &Loaded, search: &Search) -> Self {
        let own = search.findings.map(|found| found.map(|found| found.lifetime));
        let wanted = own.map(|lifetime| lifetime.min(Some(SyncLifetime::Bounded)));
        let traits = features(&checked.design);
        let mut candidates: Vec<Loaded> = Vec::new();
        if wanted.iter().any(Option::is_some) {
            candidates.extend(
                presets::ALL
                    .iter()
                    .filter(|preset| preset.name != checked.name)
                    .map(|preset| preset.load()),
            );
        }
        candidates.sort_by_cached_key(|preset| {
            traits.symmetric_difference(&features(&preset.design)).count()
        });
        candidates.reverse();
        Self {
            fixes: Default::default(),
            wanted,
            own,
            faults: search.setup.faults.clone(),
            candidates,
            trial: None,
        }
    }

    /// Expands up to `states` states, and says whether every fix is settled.
    pub(super) fn advance(&mut self, states: u64) -> bool {
        let Some((preset, search)) = &mut self.trial else {
            let next = self.candidates.pop().filter(|_| self.wanted.iter().any(Option::is_some));
            self.trial = next.map(|preset| {
                let search =
                    Search::new(setup(&preset.design, &self.faults), MAX_STATES, self.wanted);
                (preset, search)
            });
            return self.trial.is_none();
        };
        if !search.advance(states) {
            return false;
        }
        let lasts = |kind: &SyncDivergence| search.lifetime(*kind) > Some(SyncLifetime::Passing);
        let leaves: Vec<SyncDivergence> =
            SyncDivergence::ALL.iter().copied().filter(lasts).collect();
        let no_worse = leaves.iter().all(|&kind| search.lifetime(kind) <= self.own[kind as usize]);
        for &kind in SyncDivergence::ALL {
            let (wanted, fix) = (&mut self.wanted[kind as usize], &mut self.fixes[kind as usize]);
            if search.saw_every_state()
                && search.lifetime(kind) < *wanted
                && (no_worse || fix.is_none())
            {
                // One that trades it for another anomaly stands only until a better is found.
                wanted.take_if(|_| no_worse);
                *fix = Some(SyncFix {
                    preset: preset.name.clone(),
                    summary: preset.design.summary.clone(),
                    still_passes: search.lifetime(kind).is_some(),
                    leaves: leaves.clone(),
                });
            }
        }
        self.trial = None;
        false
    }
}

fn setup(design: &Design, faults: &Faults) -> Setup {
    let overrides = Overrides { faults: Some(design.adopt(faults)), ..Overrides::default() };
    Setup::new(design, overrides).expect("presets take any faults that another design took")
}

/// What a design does, whatever it calls its parts.
fn features(design: &Design) -> BTreeSet<String> {
    let mut features = BTreeSet::new();
    for (index, family) in design.keys.values().enumerate() {
        features.insert(format!("keys {index} {}", family.on_miss));
        features.extend(family.ttl.map(|_| format!("keys {index} expire")));
    }
    features.insert(format!("{} caches", design.cache.names.len()));
    for program in design.programs.values() {
        let writes = program.steps.iter().any(|step| step.op.writes_row());
        let role = format!("{} {:?} {writes}", program.on, program.feed);
        features.extend(program.fires.map(|fires| fires.to_string()));
        let mut committed = false;
        for step in &program.steps {
            committed |= step.op == SyncOp::Commit;
            features.insert(format!("{role} {} {committed}", step.op));
            let options = [
                ("lock", step.lock),
                ("replica", step.replica),
                ("abort", step.on_error.map(|_| true)),
            ];
            features.extend(
                options
                    .iter()
                    .filter(|(_, set)| *set == Some(true))
                    .map(|(name, _)| format!("{role} {name}")),
            );
        }
    }
    features
}

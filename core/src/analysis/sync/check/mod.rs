//! `sync check`: whether a design can go wrong, and the shortest way.

mod view;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::nearest::{Nearest, SyncFix};
use crate::choice::choice;
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::report::plural;
use crate::sync::check::{Finding, Overrides, Search, Setup, SyncLifetime, SyncSweep, sweep};
use crate::sync::design::{Loaded, SyncDesign, SyncFault, read_faults};
use crate::sync::replay::{SyncFrame, replay};
use crate::sync::script::{SyncDivergence, SyncState, SyncStep};
use crate::units::Duration;
use crate::{Error, Host, Result};

pub(super) const DEFAULT_MAX_STATES: u32 = 5_000_000;
const MAX_STATES: u32 = 50_000_000;
/// The units of a job's budget that expanding one state is worth.
pub(super) const STATE_COST: u64 = 32;

/// Explores every interleaving of a design's programs and faults within bounds, and gives the
/// shortest schedule to each way in which the cache can disagree with the database. The command
/// exits with 1 if one is permanent, or if the search is incomplete.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncCheckRequest {
    /// A preset's name, a TOML file, or a design.
    design: SyncDesign,
    /// Faults in place of the design's own, such as {rollback = {max = 1}}; {} for none. They are
    /// rollback, failed_commit, lost_write, late_write, crash, evict, expire, restart, bypass,
    /// replica_lag and db_outage.
    faults: Option<BTreeMap<String, SyncFault>>,
    /// The rows and cache to start from, in place of the design's.
    initial: Option<SyncState>,
    /// Steps by actor, in place of every program but the triggers.
    #[schemars(with = "Option<BTreeMap<String, Vec<SyncStep>>>")]
    programs: Option<IndexMap<String, Vec<SyncStep>>>,
    /// The number of rows, in place of the design's.
    rows: Option<u32>,
    /// The runs of each program, such as {write = 3}, over the design's.
    #[serde(default)]
    instances: BTreeMap<String, u32>,
    /// The most states to explore before giving up; 5,000,000 unless told.
    max_states: Option<u32>,
    /// False skips the search for presets that are free of each anomaly.
    fixes: Option<bool>,
}

choice! {
    /// The answer of a check.
    pub(super) enum SyncVerdict {
        /// The cache never disagrees with the database, within the bounds.
        Safe = "safe",
        /// It disagrees only while programs are under way.
        Passing = "passing",
        /// It can disagree until a TTL or a repair job ends that.
        Bounded = "bounded",
        /// It can disagree for good.
        Permanent = "permanent",
        /// The search hit its limit, so there may be worse than was found.
        Incomplete = "incomplete",
    }
}

impl SyncVerdict {
    pub(super) fn of(search: &Search) -> Self {
        match search.findings.iter().flatten().map(|finding| finding.lifetime).max() {
            _ if !search.saw_every_state() && !search.found_enough() => Self::Incomplete,
            None => Self::Safe,
            Some(SyncLifetime::Passing) => Self::Passing,
            Some(SyncLifetime::Bounded) => Self::Bounded,
            Some(SyncLifetime::Permanent) => Self::Permanent,
        }
    }
}

/// What a check found.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SyncCheckReport {
    /// The design's name.
    design: String,
    /// The worst that can happen.
    verdict: SyncVerdict,
    /// One for each kind that can happen, the longest-lasting first.
    anomalies: Vec<SyncAnomaly>,
    /// What was explored. The verdict holds within these.
    bounds: SyncBounds,
    /// The distinct states that were found.
    states: u32,
    /// With `programs`, how their interleavings end, unless there are too many to count.
    sweep: Option<SyncSweep>,
    /// What to act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// One way in which the cache can disagree with the database.
#[derive(Serialize, JsonSchema)]
struct SyncAnomaly {
    /// How it disagrees.
    kind: SyncDivergence,
    /// Whether nothing ends it but another change to the row.
    permanent: bool,
    /// How long it can last.
    lifetime: SyncLifetime,
    /// If it is bounded, the TTL or the repair job's period, in seconds.
    bound: Option<Duration>,
    /// The key that disagrees.
    key: String,
    /// What readers see, and for how long.
    words: String,
    /// The faults that its schedule needs.
    faults: Vec<String>,
    /// The state that its schedule starts from.
    initial: SyncState,
    /// The shortest schedule, with the state after each step. `sync_replay` runs it as it is.
    steps: Vec<SyncFrame>,
    /// The nearest preset that is free of it under the same faults, if any is.
    fix: Option<SyncFix>,
}

/// The limits of a search.
#[derive(Serialize, JsonSchema)]
pub(super) struct SyncBounds {
    /// The number of rows.
    rows: u32,
    /// The most runs of each program that changes anything.
    instances: BTreeMap<String, u32>,
    /// The most times that each fault happens.
    faults: BTreeMap<String, u32>,
    /// The same, in words.
    pub words: String,
}

impl Request for SyncCheckRequest {
    const NAME: &'static str = "sync_check";
    const SUMMARY: &'static str = "Find the shortest way for a cache to disagree with its database";
    const POSITIONAL: &'static [&'static str] = &["design"];
    const ARGUMENT: Option<&'static str> = Some("design");
    const EXAMPLES: &'static [&'static str] =
        &["memtwin sync check cache-aside", "memtwin sync check profile-trigger --faults '{}'"];

    type Report = SyncCheckReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = SyncCheckReport>> {
        let Self { design, faults, initial, programs, rows, instances, max_states, fixes } = self;
        let loaded = design.load(host, "design")?;
        let max_states = max_states.unwrap_or(DEFAULT_MAX_STATES);
        if max_states > MAX_STATES {
            return Err(Error::limit(format!("at most {}", plural(MAX_STATES.into(), "state")))
                .in_field("max_states"));
        }
        let faults = faults.map(read_faults).transpose()?;
        let setup =
            Setup::new(&loaded.design, Overrides { faults, initial, programs, rows, instances })?;
        let search = Search::new(setup, max_states, [Some(SyncLifetime::Permanent); 4]);
        Ok(CheckJob { loaded, search, wants_fixes: fixes != Some(false), nearest: None })
    }
}

struct CheckJob {
    loaded: Loaded,
    search: Search,
    wants_fixes: bool,
    nearest: Option<Nearest>,
}

impl Job for CheckJob {
    type Report = SyncCheckReport;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        let states = budget.div_ceil(STATE_COST);
        let finished = self.search.advance(states)
            && (!self.wants_fixes
                || self
                    .nearest
                    .get_or_insert_with(|| Nearest::new(&self.loaded, &self.search))
                    .advance(states));
        Ok(Progress {
            done: self.search.states().into(),
            unit: "states",
            fraction: finished.then_some(1.0),
            finished,
        })
    }

    fn finish(mut self) -> Result<SyncCheckReport> {
        let mut findings: Vec<Finding> = self.search.findings.into_iter().flatten().collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.lifetime));
        let anomalies =
            findings.iter().map(|finding| self.anomaly(finding)).collect::<Result<_>>()?;
        let (search, setup) = (&self.search, &self.search.setup);
        let verdict = SyncVerdict::of(search);
        let mut warnings = setup.model.warnings.clone();
        let doubts = [
            (
                verdict == SyncVerdict::Incomplete,
                "the search hit its limit; raise max_states, or lower the rows, instances or fault budgets",
            ),
            (
                search.deadlocks,
                "programs can wait for each other's locks; PostgreSQL would cancel one, and what follows was not explored",
            ),
            (
                search.abandons_lease,
                "an entry can stay marked stale with its lease taken, and is then served until it expires; give mark_stale a ttl",
            ),
        ];
        warnings
            .extend(doubts.iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_string()));
        let programs = if setup.has_given_programs() {
            "The given programs run as far as they can. A `commit` is one step; write commit_start and commit_finish to look inside it."
        } else {
            "An update edits, withdraws or reactivates its row. NULLs and changes of id are left to replays."
        };
        let assumptions =
            ["A placeholder, or an entry marked stale, is not counted as wrong.", programs];
        Ok(SyncCheckReport {
            design: self.loaded.name,
            verdict,
            anomalies,
            bounds: bounds(setup),
            states: search.states(),
            sweep: sweep(search),
            warnings,
            assumptions: assumptions.map(Into::into).into(),
        })
    }
}

impl CheckJob {
    fn anomaly(&mut self, finding: &Finding) -> Result<SyncAnomaly> {
        let schedule = self.search.schedule(finding);
        let model = &self.search.setup.model;
        let (mut steps, _) = replay(model, &schedule.initial, &schedule.steps)?;
        for (frame, lane) in steps
            .iter_mut()
            .zip(schedule.lanes)
            .filter(|(frame, _)| !frame.step.op.is_environment())
        {
            frame.lane = lane;
        }
        let (owner, holder) =
            (&model.family(finding.families.0).name, &model.family(finding.families.1).name);
        let seen = match finding.kind {
            SyncDivergence::Dirty if owner != holder => {
                &format!("A {holder} result is served as the {owner}")
            }
            SyncDivergence::Dirty => "Readers get a value that was never committed",
            SyncDivergence::Stale => "Readers get an old value",
            SyncDivergence::Ghost => "Readers find a row that is withdrawn or does not exist",
            SyncDivergence::Lost => "Readers are told that an active row does not exist",
        };
        let until = match (finding.lifetime, finding.bound) {
            (_, Some((ttl, None))) => &format!("until the entry expires, up to {ttl} later"),
            (_, Some((every, Some(timer)))) => &format!(
                "until the next run of {}, which starts every {every}",
                model.programs[timer].name
            ),
            (SyncLifetime::Passing, _) => "until the programs under way finish",
            _ => "and nothing in the design will correct that",
        };
        Ok(SyncAnomaly {
            kind: finding.kind,
            permanent: finding.lifetime == SyncLifetime::Permanent,
            lifetime: finding.lifetime,
            bound: finding.bound.map(|(time, _)| time),
            key: schedule.key,
            words: format!("{seen}, {until}."),
            faults: schedule.faults.iter().map(ToString::to_string).collect(),
            initial: schedule.initial,
            steps,
            fix: self
                .nearest
                .as_ref()
                .and_then(|nearest| nearest.fixes[finding.kind as usize].clone()),
        })
    }
}

pub(super) fn bounds(setup: &Setup) -> SyncBounds {
    let faults = setup
        .faults
        .iter()
        .filter(|(_, spec)| spec.max > 0)
        .map(|(fault, spec)| (fault.to_string(), spec.max));
    let faults: Vec<(String, u32)> = faults.collect();
    let listed = |items: &[(String, u32)], none: &str| {
        let items: Vec<String> =
            items.iter().map(|(name, times)| format!("{times} × {name}")).collect();
        if items.is_empty() { none.into() } else { items.join(", ") }
    };
    let words = format!(
        "{}; {}; {}",
        plural(setup.rows.into(), "row"),
        listed(&setup.instances, "no programs"),
        listed(&faults, "no faults")
    );
    SyncBounds {
        rows: setup.rows,
        instances: setup.instances.iter().cloned().collect(),
        faults: faults.into_iter().collect(),
        words,
    }
}

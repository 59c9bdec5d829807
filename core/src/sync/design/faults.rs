//! What may go wrong: a budget for the check, and a frequency for the simulation.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Design, Starter};
use crate::choice::choice;
use crate::units::{Duration, Rate};
use crate::{Error, Result};

/// The largest budget of one fault.
const MAX_BUDGET: u32 = 8;

pub(crate) type Faults = BTreeMap<Fault, SyncFault>;

choice! {
    /// Something that goes wrong.
    pub(crate) enum Fault {
        /// A transaction rolls back instead of committing.
        Rollback = "rollback",
        /// A commit fails after its deferred triggers have run.
        FailedCommit = "failed_commit",
        /// A cache write never arrives.
        LostWrite = "lost_write",
        /// A cache write times out and arrives later.
        LateWrite = "late_write",
        /// A program dies between two steps.
        Crash = "crash",
        /// The cache evicts an entry.
        Evict = "evict",
        /// An entry expires early.
        Expire = "expire",
        /// A cache stops and comes back empty.
        Restart = "restart",
        /// A row changes without the design's triggers or programs.
        Bypass = "bypass",
        /// The database replica falls behind.
        ReplicaLag = "replica_lag",
        /// The database stops and comes back.
        DbOutage = "db_outage",
    }
}

/// How often one fault happens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncFault {
    /// The most times that it happens in one schedule of a check.
    #[serde(default = "once")]
    pub max: u32,
    /// In a simulation, its chance at each step that it can strike.
    pub probability: Option<f64>,
    /// In a simulation, how often it strikes, at random times.
    pub rate: Option<Rate>,
    /// In a simulation, a time at which it strikes.
    pub at: Option<Duration>,
    /// How long an outage, a lag, a dead relay or the delay of a late write lasts; 10s unless told.
    pub lasts: Option<Duration>,
    /// The only program that it strikes.
    pub program: Option<String>,
    /// The only cache that it strikes.
    pub cache: Option<String>,
}

fn once() -> u32 {
    1
}

impl Fault {
    /// Whether it strikes one step of a program, rather than a server or a row.
    pub(crate) fn strikes_steps(self) -> bool {
        use Fault::{Crash, FailedCommit, LateWrite, LostWrite, Rollback};
        matches!(self, Rollback | FailedCommit | LostWrite | LateWrite | Crash)
    }
}

impl SyncFault {
    /// `programs` are the names that it may strike.
    pub(crate) fn validate(&self, fault: Fault, design: &Design, programs: &[&str]) -> Result<()> {
        if self.max > MAX_BUDGET {
            return Err(Error::limit(format!("a budget is at most {MAX_BUDGET}")).in_field("max"));
        }
        if self.probability.is_some_and(|chance| !(0.0..=1.0).contains(&chance)) {
            return Err(Error::value("a probability is from 0 to 1").in_field("probability"));
        }
        let step_only =
            [("probability", self.probability.is_some()), ("program", self.program.is_some())];
        if let Some((field, _)) =
            step_only.iter().find(|(_, given)| *given && !fault.strikes_steps())
        {
            let reason = format!("{fault} does not strike a program's step; give `rate` or `at`");
            return Err(Error::request(reason).in_field(field));
        }
        if let Some(name) = self.program.as_deref().filter(|name| !programs.contains(name)) {
            let error = match design.programs.get(name) {
                Some(program) if program.on == Starter::RowChange => {
                    Error::request("a trigger runs inside its writer; name that program instead")
                }
                _ => Error::unknown("program", name, programs),
            };
            return Err(error.in_field("program"));
        }
        let caches = &design.cache.names;
        match self.cache.as_ref().filter(|name| !caches.contains(name)) {
            Some(name) => Err(Error::unknown("cache", name, caches).in_field("cache")),
            None => Ok(()),
        }
    }
}

impl Design {
    /// Another design's faults. One aimed at a program or a cache that is not here strikes any.
    pub(crate) fn adopt(&self, faults: &Faults) -> Faults {
        let mut faults = faults.clone();
        for fault in faults.values_mut() {
            let runs = |name: &str| {
                self.programs.get(name).is_some_and(|program| program.on != Starter::RowChange)
            };
            fault.program.take_if(|name| !runs(name));
            fault.cache.take_if(|name| !self.cache.names.contains(name));
        }
        faults
    }
}

/// A request's faults, by name.
pub(crate) fn read_faults(named: BTreeMap<String, SyncFault>) -> Result<Faults> {
    let read = |(name, fault): (String, SyncFault)| {
        Ok((name.parse().map_err(|error: Error| error.in_field(format!("faults.{name}")))?, fault))
    };
    named.into_iter().map(read).collect()
}

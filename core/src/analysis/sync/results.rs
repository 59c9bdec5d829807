//! The runs of one plan, and the figures that come of them.

use schemars::JsonSchema;
use serde::Serialize;

use super::estimate::SyncEstimate;
use crate::host::Task;
use crate::report::ratio;
use crate::sync::model::Program;
use crate::sync::script::SyncDivergence;
use crate::sync::simulate::{Counter, Counts, Plan, Run, Spells, Tally};
use crate::units::Duration;
use crate::{Error, Host, Result};

const DEFAULT_RUNS: u32 = 5;
const MAX_RUNS: u32 = 1000;
/// Each run under way holds a whole database and its caches.
const MAX_THREADS: usize = 8;
/// The most events in one turn of a run: a few milliseconds, so that the runs end together.
const TURN: u64 = 1 << 17;

/// Independent runs, in waves so that memory holds about one for each thread.
pub(super) struct Runs {
    pub plan: Plan,
    pub count: u32,
    seed: u64,
    host: Host,
    /// The runs under way, and whether each is over.
    wave: Vec<(Run, Result<bool>)>,
    done: Vec<Tally>,
    /// Summed over the runs.
    timeline: Vec<Counts>,
}

/// What one run of a design gives, on average.
#[derive(Clone, Serialize, JsonSchema)]
pub(super) struct SyncTotals {
    /// Requests of every kind.
    pub requests: SyncEstimate,
    /// Requests that only read, and asked the cache.
    pub reads: SyncEstimate,
    /// The share of those whose first try found a value.
    pub hit_ratio: Option<SyncEstimate>,
    /// Reads whose answer disagreed with the database.
    pub wrong_reads: SyncEstimate,
    /// The same, as a share of reads.
    pub wrong_ratio: Option<SyncEstimate>,
    /// Reads that got a value marked out of date, while another recomputed it.
    pub marked_reads: SyncEstimate,
    /// Active rows, such as members, that were at least once reported absent or unavailable.
    pub locked_out: SyncEstimate,
    /// Withdrawn or never committed rows that were at least once served.
    pub let_in: SyncEstimate,
    /// Values that readers stored.
    pub fills: SyncEstimate,
    /// The share of those that were already wrong.
    pub stale_fill_ratio: Option<SyncEstimate>,
    /// Database queries per second, commits included.
    pub db_rate: SyncEstimate,
    /// Requests turned away because the database's queue was full: 503s.
    pub shed: SyncEstimate,
    /// Requests that gave up on the database.
    pub timed_out: SyncEstimate,
    /// Requests that ended without an answer for any other reason, such as an outage.
    pub failed: SyncEstimate,
}

/// One kind of divergence.
#[derive(Clone, Serialize, JsonSchema)]
pub(super) struct SyncWrong {
    /// The kind.
    pub kind: SyncDivergence,
    /// The reads that saw it, per run.
    pub reads: SyncEstimate,
    /// The times that an entry went wrong in this way, per run.
    pub spells: SyncEstimate,
    /// How many of those had not ended with the run. They count at their length by then.
    pub unended: f64,
    /// The median length of a spell, in seconds.
    pub median: Option<Duration>,
    /// The length that 99% do not pass.
    pub p99: Option<Duration>,
    /// The longest in any run.
    pub longest: Option<Duration>,
}

/// What one program costs the database, per run.
#[derive(Clone, Serialize, JsonSchema)]
pub(super) struct SyncCost {
    /// The program.
    pub program: String,
    /// The times that it started.
    pub starts: f64,
    /// Its queries, commits included.
    pub queries: f64,
    /// The mean number of database slots that they fill.
    pub slots: f64,
}

/// One interval, averaged over the runs.
#[derive(Clone, Serialize, JsonSchema)]
pub(super) struct SyncInterval {
    /// When it starts, in seconds.
    pub start: Duration,
    /// Requests per second.
    pub request_rate: f64,
    /// The share of reads whose first try found a value.
    pub hit_ratio: Option<f64>,
    /// Wrong reads per second.
    pub wrong_rate: f64,
    /// Database queries per second.
    pub db_rate: f64,
    /// The database slots that those queries need, which in an overload is more than there are.
    pub db_slots: f64,
    /// 503s per second.
    pub shed_rate: f64,
    /// Timeouts per second.
    pub timeout_rate: f64,
    /// Other failures per second.
    pub failure_rate: f64,
}

impl Runs {
    pub(super) fn new(plan: Plan, count: Option<u32>, seed: u64, host: &Host) -> Result<Self> {
        let count = count.unwrap_or(DEFAULT_RUNS);
        if !(1..=MAX_RUNS).contains(&count) {
            let error = if count == 0 { Error::value } else { Error::limit };
            return Err(error("there are from 1 to 1,000 runs").in_field("runs"));
        }
        if seed > 1 << 53 {
            return Err(Error::value("a seed is at most 2^53").in_field("seed"));
        }
        let (wave, done, timeline) = Default::default();
        Ok(Self { plan, count, seed, host: host.clone(), wave, done, timeline })
    }

    /// Handles about `events` events on each thread, and says whether every run is over.
    pub(super) fn advance(&mut self, events: u64) -> Result<bool> {
        for _ in 0..events.div_ceil(TURN) {
            if self.take_turns(events.min(TURN))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take_turns(&mut self, events: u64) -> Result<bool> {
        let Self { plan, wave, .. } = self;
        let threads = self.host.platform().threads().min(MAX_THREADS);
        if wave.is_empty() {
            // The last wave takes in the remainder, and its runs take turns.
            let left = self.count as usize - self.done.len();
            let numbers =
                (self.done.len() as u32..).take(if left < 2 * threads { left } else { threads });
            wave.extend(numbers.map(|number| (Run::new(plan, self.seed, number), Ok(false))));
        }
        let mut behind: Vec<_> = wave.iter_mut().filter(|(_, over)| *over == Ok(false)).collect();
        behind.sort_by(|a, b| a.0.progress(plan).total_cmp(&b.0.progress(plan)));
        let tasks = behind
            .into_iter()
            .take(threads)
            .map(|(run, over)| Box::new(|| *over = run.advance(plan, events)) as Task<'_>);
        self.host.platform().run_all(tasks.collect());
        if wave.iter().try_fold(true, |all, (_, over)| over.clone().map(|over| all && over))? {
            for (tally, timeline) in wave.drain(..).map(|(run, _)| run.finish(plan)) {
                self.timeline.resize(timeline.len(), Counts::default());
                self.timeline.iter_mut().zip(timeline).for_each(|(sum, counts)| *sum += counts);
                self.done.push(tally);
            }
        }
        Ok(self.done.len() as u32 == self.count)
    }

    /// The runs that are done, with a fraction for each one under way.
    pub(super) fn progress(&self) -> f64 {
        let under_way = self.wave.iter().map(|(run, _)| run.progress(&self.plan));
        self.done.len() as f64 + under_way.sum::<f64>()
    }

    fn seconds(&self) -> f64 {
        Duration(self.plan.duration).as_seconds()
    }

    fn scaled(&self, grain: f64, count: impl Fn(&Tally) -> u64) -> SyncEstimate {
        let samples: Vec<f64> = self.done.iter().map(|tally| count(tally) as f64 * grain).collect();
        SyncEstimate::of(&samples, grain, f64::MAX)
    }

    fn share(&self, part: impl Fn(&Counts) -> u64, whole: Counter) -> Option<SyncEstimate> {
        let samples: Vec<f64> = self
            .done
            .iter()
            .filter_map(|tally| ratio(part(&tally.total), tally.total[whole]))
            .collect();
        let all: u64 = self.done.iter().map(|tally| tally.total[whole]).sum();
        ratio(samples.len() as u64, all).map(|grain| SyncEstimate::of(&samples, grain, 1.0))
    }

    pub(super) fn totals(&self) -> SyncTotals {
        let count = |counter| self.scaled(1.0, |tally| tally.total[counter]);
        SyncTotals {
            requests: count(Counter::Requests),
            reads: count(Counter::Reads),
            hit_ratio: self.share(|counts| counts[Counter::Hits], Counter::Reads),
            wrong_reads: self.scaled(1.0, |tally| tally.total.wrong_reads()),
            wrong_ratio: self.share(Counts::wrong_reads, Counter::Reads),
            marked_reads: count(Counter::MarkedReads),
            locked_out: self.scaled(1.0, |tally| tally.locked_out),
            let_in: self.scaled(1.0, |tally| tally.let_in),
            fills: count(Counter::Fills),
            stale_fill_ratio: self.share(|counts| counts[Counter::StaleFills], Counter::Fills),
            db_rate: self.scaled(1.0 / self.seconds(), |tally| tally.total[Counter::Queries]),
            shed: count(Counter::Shed),
            timed_out: count(Counter::TimedOut),
            failed: count(Counter::Failed),
        }
    }

    pub(super) fn wrong(&self) -> Vec<SyncWrong> {
        let of_kind = |&kind: &SyncDivergence| {
            let mut all = Spells::default();
            self.done.iter().for_each(|tally| all.merge(&tally.spells[kind as usize]));
            SyncWrong {
                kind,
                reads: self.scaled(1.0, |tally| tally.total.wrong(kind)),
                spells: self.scaled(1.0, |tally| tally.spells[kind as usize].count),
                unended: all.open as f64 / f64::from(self.count),
                median: all.quantile(0.5).map(Duration),
                p99: all.quantile(0.99).map(Duration),
                longest: (all.count > 0).then_some(Duration(all.longest)),
            }
        };
        SyncDivergence::ALL.iter().map(of_kind).collect()
    }

    pub(super) fn costs(&self) -> Vec<SyncCost> {
        let cost = |(index, program): (usize, &Program)| {
            let [starts, queries, busy] =
                [0, 1, 2].map(|part| self.scaled(1.0, |tally| tally.programs[index][part]).mean);
            SyncCost {
                program: program.name.clone(),
                starts,
                queries,
                slots: busy / self.plan.duration as f64,
            }
        };
        self.plan.model.programs.iter().enumerate().map(cost).collect()
    }

    pub(super) fn timeline(&self) -> Vec<SyncInterval> {
        let Plan { interval, duration, .. } = self.plan;
        let describe = |(index, counts): (u64, &Counts)| {
            let start = index * interval;
            let seconds =
                Duration(interval.min(duration - start)).as_seconds() * f64::from(self.count);
            let rate = |counter| counts[counter] as f64 / seconds;
            SyncInterval {
                start: Duration(start),
                request_rate: rate(Counter::Requests),
                hit_ratio: ratio(counts[Counter::Hits], counts[Counter::Reads]),
                wrong_rate: counts.wrong_reads() as f64 / seconds,
                db_rate: rate(Counter::Queries),
                db_slots: rate(Counter::BusyMicros) / Duration::SECOND as f64,
                shed_rate: rate(Counter::Shed),
                timeout_rate: rate(Counter::TimedOut),
                failure_rate: rate(Counter::Failed),
            }
        };
        (0..).zip(&self.timeline).map(describe).collect()
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = self.plan.warnings.clone();
        if self.done.iter().any(|tally| tally.overran) {
            warnings.push("a timer came due before its last run had finished, and was skipped; give it more workers or a longer period".into());
        }
        warnings
    }

    pub(super) fn assumptions(&self) -> Vec<String> {
        let mut assumptions = vec![
            "Requests arrive at random. Entries that are cached at the start have evenly spread ages.".into(),
            "A query that times out still uses its slot. Waiting for a row lock uses none.".into(),
        ];
        for hazard in &self.plan.hazards {
            let expected = hazard.rate * self.seconds() * f64::from(self.count);
            if expected > 0.0 && expected < 1.0 {
                assumptions.push(format!("{} is too rare to show in runs this short; give it a time with `at` to see its effect.", hazard.fault));
            }
        }
        assumptions
    }
}

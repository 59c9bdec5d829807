//! What every run of one simulation shares: the model, its load and its faults, ready to sample.

use crate::sync::design::{Design, Fault, Faults, Latency, Load, Starter};
use crate::sync::model::{Model, Program};
use crate::sync::script::SyncOp;
use crate::traffic::random::{Random, Weighted, Zipf, normal_quantiles};
use crate::units::{Duration, Size};
use crate::{Error, Result};

const MAX_DURATION: Duration = Duration::seconds(10 * 365 * 86_400);
const MAX_INTERVALS: u64 = 10_000;
const MAX_EVENTS: f64 = 1e10;
const MAX_WRITES: f64 = 1e8;
const DEFAULT_LASTS: Duration = Duration::seconds(10);

/// The first id of those that never have a row, above any that inserts reach.
pub(super) const FIRST_STRANGER: u32 = 400_000_000;
pub(super) const STRANGERS: u64 = 1_000_000;

pub(crate) struct Plan {
    pub model: Model,
    pub load: Load,
    pub duration: u64,
    pub interval: u64,
    /// The memory that every entry together takes, where sizes are given.
    pub working_set: u64,
    pub warnings: Vec<String>,
    pub(crate) hazards: Vec<Hazard>,
    pub(super) roles: Vec<Role>,
    pub(super) requests: Weighted<u16>,
    /// Each span of steady traffic: when it ends, and the mean microseconds between requests.
    pub(super) spans: Vec<(f64, f64)>,
    pub(super) zipf: Option<Zipf>,
    /// Whether jobs visit rows in order, so that popular rows must not come first.
    pub(super) scatters: bool,
    pub(super) db: Times,
    pub(super) cache: Times,
    pub(super) feed: Times,
}

/// What the simulation needs to know of a program at every step.
#[derive(Clone)]
pub(super) struct Role {
    pub request: bool,
    pub reader: bool,
    pub inserts: bool,
    /// The hazards that can strike its steps.
    pub hazards: Vec<usize>,
}

/// A fault that has a frequency.
#[derive(Clone, Copy)]
pub(crate) struct Hazard {
    pub fault: Fault,
    pub probability: f64,
    /// Per second.
    pub rate: f64,
    pub at: Option<u64>,
    pub lasts: u64,
    pub program: Option<u16>,
    pub cache: Option<u8>,
}

/// A latency as equally likely microseconds, which is quicker to draw than its formula.
pub(super) struct Times(Box<[u32; Self::LEN]>);

impl Times {
    const LEN: usize = 4096;

    fn new(Latency { p50, p99 }: Latency, quantiles: &[f64]) -> Self {
        const Z99: f64 = 2.326_347_874;
        let sigma = if p50 == p99 { 0.0 } else { libm::log(p99.0 as f64 / p50.0 as f64) / Z99 };
        Self(Box::new(std::array::from_fn(|index| {
            (p50.0 as f64 * libm::exp(sigma * quantiles[index])).round() as u32
        })))
    }

    #[inline]
    pub(super) fn sample(&self, random: &mut Random) -> u64 {
        self.0[(random.bits() >> 32) as usize % Self::LEN].into()
    }
}

impl Program {
    pub(crate) fn writes_rows(&self) -> bool {
        self.has(SyncOp::writes_row)
    }
}

impl Plan {
    /// `load` is the design's own, or has been validated against it.
    pub(crate) fn new(
        design: &Design,
        load: Load,
        faults: &Faults,
        duration: Duration,
        interval: Option<Duration>,
    ) -> Result<Self> {
        let model = Model::compile(design)?;
        model.validate_faults(design, faults)?;
        let interval = read_interval(duration, interval)?;
        let rate = |program: &Program| load.rates.get(&program.name).map_or(0.0, |rate| rate.0);
        let total_rate: f64 = model.programs.iter().map(rate).sum();
        if total_rate == 0.0 {
            let reason = "there is no traffic; give a request program a rate, as in rates = { read = \"500/s\" }";
            return Err(Error::request(reason).in_field("load.rates"));
        }
        let working_set =
            model.spaces.iter().map(|&family| model.family(family).size as f64).sum::<f64>()
                * f64::from(load.rows);
        if let Some(memory) = design.cache.memory.filter(|memory| working_set > memory.0 as f64) {
            let reason = format!(
                "the entries take {} but the cache has {memory}; raise cache.memory, or drop it and give the eviction rate as faults.evict",
                Size(working_set as u64)
            );
            return Err(Error::value(reason).in_field("load.rows"));
        }

        let mut warnings = model.warnings.clone();
        let mut hazards = Vec::new();
        for (&fault, spec) in faults {
            if spec.probability.is_none() && spec.rate.is_none() && spec.at.is_none() {
                warnings.push(format!(
                    "{fault} has no probability, rate or time, so it never happens here"
                ));
            } else if spec.at.is_some_and(|at| at >= duration) {
                warnings.push(format!("{fault} is due after the simulation has ended"));
            }
            let named =
                |name: &String| model.programs.iter().position(|program| program.name == *name);
            hazards.push(Hazard {
                fault,
                probability: spec.probability.unwrap_or(0.0),
                rate: spec.rate.map_or(0.0, |rate| rate.0),
                at: spec.at.map(|at| at.0),
                lasts: spec.lasts.unwrap_or(DEFAULT_LASTS).0,
                program: spec.program.as_ref().and_then(named).map(|index| index as u16),
                cache: spec.cache.as_ref().and_then(|name| model.cache_named(name).ok()),
            });
        }
        let role = |(index, program): (u16, &Program)| {
            let sends = program.has(|op| op.writes_row() || op.writes_cache() || op.uploads());
            let strikes = |hazard: &Hazard| match hazard.fault {
                _ if hazard.program.is_some_and(|aimed| aimed != index) => false,
                Fault::Crash => hazard.probability > 0.0,
                Fault::ReplicaLag => program.code.iter().any(|step| step.action.replica),
                fault => fault.strikes_steps() && sends,
            };
            let request = program.on == Starter::Request;
            let hazards = (0..hazards.len()).filter(|&hazard| strikes(&hazards[hazard])).collect();
            Role {
                request,
                reader: request && !program.writes_rows(),
                inserts: program.has(|op| op == SyncOp::Insert),
                hazards,
            }
        };

        let spans = spans(&load, total_rate, duration);
        let starts = [0.0].into_iter().chain(spans.iter().map(|span| span.0));
        let requests: f64 = starts.zip(&spans).map(|(start, (end, gap))| (end - start) / gap).sum();
        let writes =
            model.programs.iter().filter(|program| program.writes_rows()).map(rate).sum::<f64>()
                / total_rate
                * requests;
        let strikes = hazards.iter().map(|hazard| hazard.rate).sum::<f64>() * duration.as_seconds();
        let ticks: u64 =
            model.programs.iter().filter_map(|program| duration.0.checked_div(program.every)).sum();
        if requests + ticks as f64 > MAX_EVENTS || writes.max(strikes) > MAX_WRITES {
            let reason = "a run has at most 10 billion requests, and 100 million writes or faults; shorten it";
            return Err(Error::limit(reason).in_field("duration"));
        }
        let quantiles = normal_quantiles(Times::LEN);
        Ok(Self {
            duration: duration.0,
            interval,
            working_set: working_set.min((1u64 << 53) as f64) as u64,
            warnings,
            roles: (0..).zip(&model.programs).map(role).collect(),
            hazards,
            requests: Weighted::new(
                (0..).zip(model.programs.iter().map(rate)).filter(|(_, rate)| *rate > 0.0),
            )?,
            spans,
            zipf: (load.zipf > 0.0).then(|| Zipf::new(load.rows.into(), load.zipf)).transpose()?,
            scatters: model
                .programs
                .iter()
                .any(|program| matches!(program.on, Starter::Timer | Starter::CacheStart)),
            db: Times::new(load.latency.db, &quantiles),
            cache: Times::new(load.latency.cache, &quantiles),
            feed: Times::new(load.latency.feed, &quantiles),
            model,
            load,
        })
    }
}

fn read_interval(duration: Duration, interval: Option<Duration>) -> Result<u64> {
    const USUAL_INTERVALS: u64 = 60;
    if duration.0 == 0 || duration > MAX_DURATION {
        let error = if duration.0 == 0 { Error::value } else { Error::limit };
        return Err(
            error("a run lasts more than 0 seconds and at most 10 years").in_field("duration")
        );
    }
    let interval = interval.map_or(duration.0.div_ceil(USUAL_INTERVALS), |interval| interval.0);
    if interval == 0 || duration.0.div_ceil(interval) > MAX_INTERVALS {
        return Err(Error::limit("a timeline has at most 10,000 intervals").in_field("interval"));
    }
    Ok(interval)
}

fn spans(load: &Load, rate: f64, duration: Duration) -> Vec<(f64, f64)> {
    let edges = load.bursts.iter().flat_map(|burst| [burst.at.0, burst.at.0 + burst.lasts.0]);
    let mut ends: Vec<u64> =
        edges.filter(|&edge| edge > 0 && edge < duration.0).chain([duration.0]).collect();
    ends.sort_unstable();
    ends.dedup();
    let gap = |end: u64| {
        let under_way = load
            .bursts
            .iter()
            .filter(|burst| burst.at.0 < end && end <= burst.at.0 + burst.lasts.0);
        Duration::SECOND as f64
            / under_way.fold(rate, |rate, burst| (rate * burst.factor).min(f64::MAX))
    };
    ends.into_iter().map(|end| (end as f64, gap(end))).collect()
}

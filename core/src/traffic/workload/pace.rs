//! When a workload's requests arrive.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::traffic::Access;
use crate::units::{Duration, Rate};
use crate::{Error, Result};

/// A period of faster traffic.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Burst {
    /// When it starts.
    pub at: Duration,
    /// How long it lasts.
    pub duration: Duration,
    /// What it multiplies the rate by.
    pub factor: f64,
    /// The time from one start to the next, if it repeats.
    pub every: Option<Duration>,
}

impl Burst {
    pub(crate) fn check(&self) -> Result<()> {
        if !(0.001..=1000.0).contains(&self.factor) {
            return Err(Error::value("this must be from 0.001 to 1000").in_field("factor"));
        }
        if self.every.is_some_and(|every| every <= self.duration) {
            return Err(Error::value("this must be longer than the burst").in_field("every"));
        }
        Ok(())
    }

    /// Squeezes into this burst the requests of a period `factor` times as long.
    pub(in crate::traffic) fn compress(&self, requests: &mut [Access]) {
        let squeezed = (self.duration.0 as f64 * self.factor) as u64;
        for request in requests.iter_mut().filter(|request| request.time > self.at.0) {
            let since = request.time - self.at.0;
            let within = ((since.min(squeezed) as f64 / self.factor) as u64).min(self.duration.0);
            request.time = self.at.0 + within + since.saturating_sub(squeezed);
        }
    }

    /// The factor at `time`, and when it next changes.
    fn state(&self, time: u64) -> (f64, u64) {
        let Some(since) = time.checked_sub(self.at.0) else { return (1.0, self.at.0) };
        let start = time - self.every.map_or(since, |every| since % every.0);
        match start + self.duration.0 {
            end if time < end => (self.factor, end),
            _ => (1.0, self.every.map_or(u64::MAX, |every| start + every.0)),
        }
    }
}

/// A sine wave in the request rate.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DailyCycle {
    /// How far the rate swings from its mean: 0.5 is from half to one and a half times.
    pub amplitude: f64,
    /// The time of the first peak. Half a period by default.
    pub peak: Option<Duration>,
    /// The length of the cycle. A day by default.
    pub period: Option<Duration>,
}

impl DailyCycle {
    /// The rate changes this many times in each cycle.
    const STEPS: u64 = 1440;

    pub(super) fn check(&self) -> Result<()> {
        if !(0.0..1.0).contains(&self.amplitude) {
            return Err(Error::value("this must be at least 0 and below 1").in_field("amplitude"));
        }
        if self.period.is_some_and(|period| period < Duration::seconds(1)) {
            return Err(Error::value("this must be at least a second").in_field("period"));
        }
        Ok(())
    }

    fn state(&self, time: u64) -> (f64, u64) {
        let period = self.period.unwrap_or(Duration::seconds(86_400)).0;
        let step = period / Self::STEPS;
        let start = time - time % step;
        let since_peak = (start + step / 2) as f64 - self.peak.map_or(period / 2, |at| at.0) as f64;
        let wave = libm::cos(std::f64::consts::TAU * since_peak / period as f64);
        (1.0 + self.amplitude * wave, start + step)
    }
}

/// Evenly spaced arrivals, at a rate that changes in steps.
pub(super) struct Pace {
    rate: Rate,
    daily: Option<DailyCycle>,
    bursts: Vec<Burst>,
    /// The current step: the time of its first request, its rate, its requests so far and its end.
    start: f64,
    step_rate: f64,
    sent: f64,
    end: u64,
}

impl Pace {
    pub(super) fn new(rate: Rate, daily: Option<DailyCycle>, bursts: Vec<Burst>) -> Self {
        Self { rate, daily, bursts, start: 0.0, step_rate: rate.0, sent: 0.0, end: 0 }
    }

    /// The time of the next request.
    #[inline]
    pub(super) fn tick(&mut self) -> u64 {
        let time = self.start + self.sent * Duration::SECOND as f64 / self.step_rate;
        if time as u64 >= self.end {
            self.begin_step(time);
        }
        self.sent += 1.0;
        (time as u64).min(LAST_TIME)
    }

    #[cold]
    fn begin_step(&mut self, time: f64) {
        let now = (time as u64).min(LAST_TIME);
        (self.start, self.step_rate, self.sent, self.end) = (time, self.rate.0, 0.0, u64::MAX);
        let bursts = self.bursts.iter().map(|burst| burst.state(now));
        for (factor, end) in bursts.chain(self.daily.map(|daily| daily.state(now))) {
            self.step_rate *= factor;
            self.end = self.end.min(end);
        }
    }
}

/// The clock stops here, after more than a century, so that sums of times cannot overflow.
const LAST_TIME: u64 = 1 << 52;

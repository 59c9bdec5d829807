//! One stream of requests played into several worlds, interval by interval.

use super::copying::KeyNames;
use super::world::World;
use crate::host::Task;
use crate::job::Progress;
use crate::placement::Fleet;
use crate::replay::{CachePlan, CacheSettings, KeySample};
use crate::report::{count, percent};
use crate::traffic::{Batch, Burst, Op, Reading, Requests, Slice, Thinning, Traffic};
use crate::units::Duration;
use crate::{Error, Host, Result};

/// The most intervals in a timeline, and the most intervals times servers.
const MAX_INTERVALS: u64 = 100_000;
const MAX_CELLS: u64 = 10_000_000;
/// Warming compares windows of requests that double from the first size up to the last.
const WARMING_WINDOWS: std::ops::Range<u64> = 1 << 18..1 << 24;

/// It ends when the hit ratio gains less than this from one window to the next.
const STEADY: f64 = 0.01;

/// What `migrate` and `plan` both start from.
pub(super) struct Setup<'a> {
    pub(super) fleet: &'a Fleet,
    pub(super) traffic: &'a Traffic,
    pub(super) cache: &'a CacheSettings,
    pub(super) interval: Duration,
    pub(super) warmup: Option<Duration>,
    /// A workload with more keys than this is sampled, unless the request says otherwise.
    pub(super) most_keys: u64,
    pub(super) copies: bool,
}

/// Why [`Study::advance`] returned.
#[derive(PartialEq)]
pub(super) enum Stop {
    Paused,
    /// The clock has reached an interval's end, an action or the appointment.
    Instant,
    Ended,
}

struct Warming {
    stream: Requests,
    /// The time to warm for, where that was given.
    until: Option<u64>,
    window_end: u64,
    gets: u64,
    last_miss_ratio: f64,
}

pub(super) struct Study {
    pub(super) host: Host,
    pub(super) stream: Requests,
    warming: Option<Warming>,
    pub(super) plan: CachePlan,
    /// The keys to keep. A thinned workload has no others.
    filter: KeySample,
    scratch: Batch,
    names: Option<KeyNames>,
    /// The first is the fleet left alone.
    pub(super) worlds: Vec<World>,
    pub(super) interval: u64,
    /// The last instant reached.
    pub(super) now: u64,
    end: Option<u64>,
    /// A further instant to stop at.
    pub(super) appointment: Option<u64>,
    /// The reads of all keys in each interval, the last of which is still open.
    gets: Vec<u64>,
    /// A copy of the simulated requests, while someone wants one.
    pub(super) recording: Option<Batch>,
    still_warming: bool,
}

impl Study {
    pub(super) fn new(setup: &Setup<'_>, host: &Host) -> Result<Self> {
        let Setup { fleet, traffic, cache, interval, warmup, .. } = *setup;
        if interval.0 < 1000 {
            return Err(Error::value("an interval is at least 1 ms").in_field("interval"));
        }
        if warmup.is_some() && !traffic.is_synthetic() {
            return Err(Error::request(
                "a trace warms the fleet itself; put the first event later instead",
            )
            .in_field("warmup"));
        }
        let sample = cache
            .model
            .sample
            .map(KeySample::new)
            .transpose()
            .map_err(|error| error.in_field("sample"))?;
        let thinning = sample
            .map_or(Thinning::ToKeys(setup.most_keys), |sample| Thinning::ToShare(sample.share()));
        let reading = Reading { keys: true, endless: true, thinning, ..Reading::default() };
        let stream = traffic.open(host, reading)?;
        let mut plan = cache.plan(stream.origin())?;
        let (mut filter, mut warming) = (plan.sample, None);
        if let Some(thinned) = stream.origin().thinned {
            (plan.sample, filter) = (
                KeySample::new(thinned).map_err(|error| error.in_field("workload"))?,
                KeySample::ALL,
            );
        }
        if traffic.is_synthetic() && warmup != Some(Duration(0)) {
            let stream = traffic.open(host, Reading { warming: true, ..reading })?;
            let until = warmup.map(|warmup| warmup.0);
            warming = Some(Warming {
                stream,
                until,
                window_end: WARMING_WINDOWS.start,
                gets: 0,
                last_miss_ratio: 1.0,
            });
        }
        Ok(Self {
            host: host.clone(),
            worlds: vec![World::new(fleet, &plan)?],
            names: setup.copies.then(KeyNames::default),
            stream,
            warming,
            plan,
            filter,
            scratch: Batch::default(),
            interval: interval.0,
            now: 0,
            end: None,
            appointment: None,
            gets: vec![0],
            recording: None,
            still_warming: false,
        })
    }

    /// Ends the study at `end`, unless the traffic ends sooner.
    pub(super) fn end_at(&mut self, end: Option<u64>) -> Result<()> {
        self.end = end;
        // A workload is sure to get there, so a timeline too long is refused before it is run.
        let sure = end.filter(|_| self.stream.origin().is_synthetic());
        sure.map_or(Ok(()), |end| check_timeline(end.div_ceil(self.interval), &self.worlds[0]))
    }

    pub(super) fn add_bursts(&mut self, bursts: &[Burst]) -> Result<()> {
        bursts.iter().try_for_each(|&burst| self.stream.add_burst(burst))
    }

    /// Plays requests until `budget` is spent or an instant is reached. At an instant the caller may
    /// fork worlds and schedule actions; the next call carries out those that are due.
    pub(super) fn advance(&mut self, budget: &mut u64) -> Result<Stop> {
        while self.warming.is_some() && *budget > 0 {
            self.warm(budget)?;
        }
        let interval_end = self.gets.len() as u64 * self.interval;
        let no_names = KeyNames::default();
        for world in &mut self.worlds {
            world.act(self.now, self.names.as_ref().unwrap_or(&no_names))?;
        }
        let actions = self.worlds.iter().filter_map(World::next_action);
        let until = actions.chain(self.end).chain(self.appointment).fold(interval_end, u64::min);
        let live = self.worlds.iter().filter(|world| !world.is_retired()).count() as u64;
        while *budget > 0 {
            let Some(slice) = self.stream.pull_before(until, budget.div_ceil(live))? else {
                self.close_interval()?;
                return Ok(Stop::Ended);
            };
            *budget = budget.saturating_sub(live * slice.requests.len().max(1) as u64);
            *self.gets.last_mut().expect("an interval is open") += gets_in(slice);
            let slice = self.filter.filter(slice, &mut self.scratch);
            if let Some(recording) = &mut self.recording {
                slice
                    .requests
                    .iter()
                    .zip(slice.keys.iter())
                    .for_each(|(request, key)| recording.push(*request, Some(key)));
            }
            play(&self.host, &mut self.worlds, self.names.as_mut(), slice)?;
            if self.stream.reached(until) {
                self.now = until;
                self.appointment.take_if(|at| *at == until);
                if until == interval_end || Some(until) == self.end {
                    self.close_interval()?;
                }
                return Ok(if Some(until) == self.end { Stop::Ended } else { Stop::Instant });
            }
        }
        Ok(Stop::Paused)
    }

    fn warm(&mut self, budget: &mut u64) -> Result<()> {
        let Some(warming) = &mut self.warming else { return Ok(()) };
        let wanted = (warming.window_end - warming.stream.count()).min(*budget);
        if let Some(slice) =
            warming.stream.pull_before(warming.until.unwrap_or(u64::MAX), wanted)?
        {
            *budget = budget.saturating_sub(slice.requests.len().max(1) as u64);
            warming.gets += gets_in(slice);
            play(&self.host, &mut self.worlds, self.names.as_mut(), slice)?;
        }
        let mut done = warming.until.is_some_and(|until| warming.stream.reached(until));
        if warming.stream.count() == warming.window_end {
            let miss_ratio = self.worlds[0].take_counts().misses() as f64
                / std::mem::take(&mut warming.gets).max(1) as f64;
            let steady = warming.last_miss_ratio - miss_ratio < STEADY || miss_ratio < STEADY;
            (warming.last_miss_ratio, self.still_warming) = (miss_ratio, !steady);
            done |=
                warming.until.is_none() && (steady || warming.window_end >= WARMING_WINDOWS.end);
            warming.window_end *= 2;
        }
        if done {
            self.worlds[0].take_counts();
            self.worlds[0].epoch = warming
                .until
                .unwrap_or((warming.stream.now() + 1).next_multiple_of(Duration::SECOND));
            self.warming = None;
        }
        Ok(())
    }

    fn close_interval(&mut self) -> Result<()> {
        for world in self.worlds.iter_mut().filter(|world| !world.is_retired()) {
            check_timeline(world.timeline.len() as u64 + 1, world)?;
            let counts = world.take_counts();
            world.timeline.push(counts);
        }
        self.gets.push(0);
        Ok(())
    }

    /// The reads of all keys in a closed interval.
    pub(super) fn gets(&self, interval: usize) -> u64 {
        let share = self.stream.origin().thinned.unwrap_or(1.0);
        (self.gets[interval] as f64 / share).round() as u64
    }

    /// When the traffic ends. A trace that counts whole seconds lasts to the end of its last one.
    pub(super) fn traffic_end(&self) -> u64 {
        let last = self.stream.now();
        let in_seconds = last.is_multiple_of(Duration::SECOND);
        let of_trace = || last + if in_seconds { Duration::SECOND } else { 1 };
        if self.stream.is_finished() { of_trace() } else { self.end.unwrap_or(u64::MAX) }
    }

    /// The length of a closed interval, which for the last may be short.
    pub(super) fn seconds(&self, interval: usize) -> f64 {
        Duration(self.interval.min(self.traffic_end() - interval as u64 * self.interval))
            .as_seconds()
    }

    pub(super) fn progress(&self, finished: bool) -> Progress {
        let by_time = self
            .end
            .filter(|_| self.stream.origin().is_synthetic())
            .map(|end| self.stream.now() as f64 / end as f64);
        let done =
            self.warming.as_ref().map_or(self.stream.count(), |warming| warming.stream.count());
        let unit = if self.warming.is_some() { "warm-up requests" } else { "requests" };
        Progress { done, unit, fraction: by_time.or(self.stream.progress().fraction), finished }
    }

    /// The warnings and assumptions of a study whose fleet first changes at `first_change`.
    pub(super) fn notes(&self, first_change: Option<u64>) -> Result<(Vec<String>, Vec<String>)> {
        self.stream.require_real_keys()?;
        let (mut warnings, mut assumptions) =
            (self.stream.warnings(), self.plan.assumptions(&self.stream));
        assumptions.push("Each miss is one database read, and its fill lands at once.".into());
        let warmed = Duration(self.worlds[0].epoch);
        if warmed.0 > 0 {
            assumptions.push(format!("The fleet was first warmed by {warmed} of the workload; times count from the end of that."));
            if self.still_warming {
                warnings.push(format!("The hit ratio was still rising after {warmed} of warm-up; set a longer `warmup`."));
            }
        } else if let Some(at) = first_change {
            let before = (at / self.interval) as usize;
            let miss_ratio = |intervals: std::ops::Range<usize>| {
                let misses: u64 = self.worlds[0].timeline[intervals.clone()]
                    .iter()
                    .map(|counts| counts.misses())
                    .sum();
                self.plan.sample.scale(misses) as f64
                    / intervals.map(|interval| self.gets(interval)).sum::<u64>().max(1) as f64
            };
            let total = self.worlds[0].timeline.len();
            let then = miss_ratio(before - before.div_ceil(4)..before);
            if before == 0 {
                warnings.push(
                    "The first change comes within the first interval, so the fleet is still cold."
                        .into(),
                );
            } else if then - miss_ratio(before.min(total - 1)..total) > 0.02
                && miss_ratio(0..before.div_ceil(4)) - then > 0.02
            {
                warnings.push(format!(
                    "The traffic is too short to have warmed the fleet: at {} its hit ratio was {} and still rising. A warm fleet has more to lose.",
                    Duration(at), percent(1.0 - then)
                ));
            }
        }
        Ok((warnings, assumptions))
    }
}

fn check_timeline(intervals: u64, world: &World) -> Result<()> {
    let most = MAX_INTERVALS.min(MAX_CELLS / world.servers() as u64);
    if intervals > most {
        let most = count(most);
        let reason = format!("the timeline would have over {most} intervals; choose a longer one");
        return Err(Error::limit(reason).in_field("interval"));
    }
    Ok(())
}

fn gets_in(slice: Slice<'_>) -> u64 {
    slice.requests.iter().filter(|request| request.op == Op::Get).count() as u64
}

fn play(
    host: &Host,
    worlds: &mut [World],
    names: Option<&mut KeyNames>,
    slice: Slice<'_>,
) -> Result<()> {
    let (keys, mut learned) = (&slice.keys.into(), Ok(()));
    let live = worlds.iter_mut().filter(|world| !world.is_retired());
    let mut tasks: Vec<Task<'_>> =
        live.map(|world| Box::new(move || world.play(slice.requests, keys)) as Task<'_>).collect();
    tasks.extend(names.map(|names| Box::new(|| learned = names.learn(slice)) as Task<'_>));
    // Waking another thread takes longer than a few hundred requests do.
    if slice.requests.len() < 512 {
        tasks.into_iter().for_each(|task| task());
    } else {
        host.platform().run_all(tasks);
    }
    learned
}

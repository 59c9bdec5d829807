//! Dealing a stream out to servers that do not affect each other, so that they run in parallel.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KeySample, Tally, Warmup, check_fleet_size};
use crate::host::Task;
use crate::placement::Fleet;
use crate::traffic::{Access, Batch, Op, Requests, Slice};
use crate::units::Duration;
use crate::{Error, Host, Result};

/// Requests wait until there are this many, so that each server works on a long run of its own.
const QUEUED_REQUESTS: usize = 1 << 16;

/// One worker's share of a fleet's servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shard {
    /// Which share this is, from 0.
    pub index: u32,
    /// How many shares there are.
    pub count: u32,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 0, count: 1 };

    fn holds(self, number: u64) -> bool {
        number % u64::from(self.count) == u64::from(self.index)
    }
}

/// What stands at one server's place.
pub(crate) trait Station: Send {
    /// Whether it gains from long runs of requests more than it loses by their being copied.
    const LIKES_LONG_RUNS: bool;

    fn serve(&mut self, requests: &[Access], host: &Host);

    /// From here on, what it counts is for the report.
    fn end_warmup(&mut self);
}

/// Where a fleet's entry sends its requests.
#[derive(Clone, Copy)]
enum Route {
    Station(usize),
    OtherShard,
}

/// A stream, and the stations that it feeds.
pub(crate) struct Feed<S> {
    pub(crate) requests: Requests,
    pub(crate) stations: Vec<S>,
    dealer: Dealer,
    host: Host,
    warmup: Warmup,
    /// When the warm-up ended, and after how many requests.
    warmed: Option<(Duration, u64)>,
    undealt_at_warmup: Tally,
}

struct Dealer {
    fleet: Option<Fleet>,
    routes: Vec<Route>,
    /// The position in the fleet of each station's server.
    positions: Vec<usize>,
    sample: KeySample,
    shard: Shard,
    queues: Vec<Vec<Access>>,
    queued: usize,
    /// Requests outside the sample, and those with no server. Only the latter count as misses.
    undealt: Tally,
    sampled: Batch,
    owners: Vec<i32>,
}

impl Dealer {
    fn new(fleet: Option<Fleet>, sample: KeySample, shard: Shard) -> Self {
        let identities = match &fleet {
            Some(fleet) => fleet.servers().iter().map(|server| server.identity()).collect(),
            None => vec![String::new()],
        };
        // A server that is listed twice is still one server.
        let (mut known, mut positions) = (HashMap::new(), Vec::new());
        let route = |(position, identity)| {
            let number = known.len() as u64;
            *known.entry(identity).or_insert_with(|| {
                if !shard.holds(number) {
                    return Route::OtherShard;
                }
                positions.push(position);
                Route::Station(positions.len() - 1)
            })
        };
        let routes = identities.into_iter().enumerate().map(route).collect();
        let queues = vec![Vec::new(); positions.len()];
        let (undealt, sampled, owners) = Default::default();
        Self {
            fleet,
            routes,
            positions,
            sample,
            shard,
            queues,
            queued: 0,
            undealt,
            sampled,
            owners,
        }
    }

    fn deal(&mut self, slice: Slice<'_>) {
        let Self { sample, shard, .. } = *self;
        if !sample.is_all() {
            let ours = |id| shard == Shard::WHOLE || shard.holds(id);
            let passed = slice.requests.iter().filter(|it| !sample.keeps(it.id) && ours(it.id));
            self.undealt.count_all(passed);
        }
        let Slice { requests, keys } = sample.filter(slice, &mut self.sampled);
        self.queued += requests.len();
        let Some(fleet) = &self.fleet else { return self.queues[0].extend_from_slice(requests) };
        self.owners.resize(requests.len(), 0);
        fleet.locate_batch(keys, &mut self.owners);
        for (request, &owner) in requests.iter().zip(&self.owners) {
            match self.routes.get(owner as usize) {
                Some(&Route::Station(station)) => self.queues[station].push(*request),
                None if shard.index == 0 => {
                    self.undealt.count_all([request]);
                    if request.op == Op::Get {
                        self.undealt.count_miss(request);
                    }
                }
                _ => {}
            }
        }
    }
}

impl<S: Station> Feed<S> {
    /// Feeds one station from `make` for each server of `fleet` in `shard`, or a single one.
    pub(crate) fn new(
        requests: Requests,
        fleet: Option<Fleet>,
        (sample, shard, warmup): (KeySample, Shard, Warmup),
        host: &Host,
        make: impl Fn() -> Result<S>,
    ) -> Result<Self> {
        if shard.index >= shard.count {
            return Err(Error::value("index must be below count").in_field("shard"));
        }
        if shard.count > 1 && fleet.is_none() {
            return Err(Error::request("only a fleet can be split into shards").in_field("shard"));
        }
        let dealer = Dealer::new(fleet, sample, shard);
        check_fleet_size(dealer.positions.len()).map_err(|error| error.in_field("fleet"))?;
        let stations = dealer.positions.iter().map(|_| make()).collect::<Result<_>>()?;
        let warmed = (warmup == Warmup::None).then_some((Duration(0), 0));
        let undealt_at_warmup = Tally::default();
        Ok(Self {
            requests,
            stations,
            dealer,
            host: host.clone(),
            warmup,
            warmed,
            undealt_at_warmup,
        })
    }

    /// Plays about `budget` requests, all earlier than `cut`. Returns true, with every request so
    /// far served, on reaching `cut` or the end of the warm-up.
    pub(crate) fn advance(&mut self, cut: u64, mut budget: u64) -> Result<bool> {
        loop {
            let (time, count) = match (self.warmed, self.warmup) {
                (None, Warmup::Time(time)) => (time.0, u64::MAX),
                (None, Warmup::Requests(count)) => (u64::MAX, count),
                _ => (u64::MAX, u64::MAX),
            };
            let next = self.requests.next_time();
            if self.requests.reached(cut) && cut <= time {
                self.flush();
                return Ok(true);
            }
            if let Some(next) = next.filter(|&next| next >= time || self.requests.count() == count)
            {
                self.end_warmup(Duration(time.min(next)));
                return Ok(true);
            }
            if budget == 0 {
                return Ok(false);
            }
            let most = budget.min(count - self.requests.count());
            let Some(slice) = self.requests.pull_before(cut.min(time), most)? else { break };
            // An empty slice was work too: a window of blank lines, say.
            budget = budget.saturating_sub(match slice.requests.len() {
                0 => 1 << 12,
                len => len as u64,
            });
            if !S::LIKES_LONG_RUNS && self.dealer.fleet.is_none() && self.dealer.sample.is_all() {
                self.stations[0].serve(slice.requests, &self.host);
            } else {
                self.dealer.deal(slice);
            }
            if self.dealer.queued >= QUEUED_REQUESTS {
                self.flush();
            }
        }
        Ok(false)
    }

    /// Serves what still waits once the stream has ended, and returns when the warm-up ended and
    /// after how many requests.
    pub(crate) fn finish(&mut self) -> Result<(Duration, u64)> {
        self.flush();
        self.warmed.ok_or_else(|| {
            let (count, time) = (Warmup::Requests(self.requests.count()), self.requests.duration());
            let reason =
                format!("the warm-up leaves nothing to count: there are {count} in {time}");
            Error::value(reason).in_field("warmup")
        })
    }

    fn flush(&mut self) {
        let host = &self.host;
        let busy = self.stations.iter_mut().zip(&self.dealer.queues).filter(|it| !it.1.is_empty());
        let serve =
            busy.map(|(station, queue)| Box::new(|| station.serve(queue, host)) as Task<'_>);
        host.platform().run_all(serve.collect());
        self.dealer.queues.iter_mut().for_each(Vec::clear);
        self.dealer.queued = 0;
    }

    fn end_warmup(&mut self, time: Duration) {
        self.flush();
        self.stations.iter_mut().for_each(Station::end_warmup);
        self.warmed = Some((time, self.requests.count()));
        self.undealt_at_warmup = self.dealer.undealt;
    }

    /// When the warm-up ended, if it has.
    pub(crate) fn warmed_at(&self) -> Option<Duration> {
        self.warmed.map(|(time, _)| time)
    }

    /// The requests that reached no station since the start, and since the warm-up.
    pub(crate) fn undealt(&self) -> (Tally, Tally) {
        (self.dealer.undealt, self.dealer.undealt.since(&self.undealt_at_warmup))
    }

    pub(crate) fn fleet(&self) -> Option<&Fleet> {
        self.dealer.fleet.as_ref()
    }

    /// The position in the fleet of each station's server.
    pub(crate) fn positions(&self) -> &[usize] {
        &self.dealer.positions
    }

    /// What the reader should know about the input and the warm-up: warnings, then assumptions.
    pub(crate) fn notes(&self) -> (Vec<String>, Vec<String>) {
        let mut warnings = self.requests.warnings();
        if self.requests.has_hashed_keys() && self.dealer.fleet.is_some() {
            warnings.push(
                "The capture replaced keys with hashes, so each lands on an arbitrary server."
                    .into(),
            );
        }
        let mut assumptions = vec![match self.warmup {
            Warmup::None => "Servers start empty, and every request counts (no `warmup`).".into(),
            warmup => format!("Servers start empty, and the first {warmup} only warm them."),
        }];
        let placed = |fleet: &Fleet| format!("Keys are placed by {}.", fleet.client_summary());
        assumptions.extend(self.fleet().map(placed));
        (warnings, assumptions)
    }
}

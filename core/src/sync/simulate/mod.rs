//! A design under load: each step gets a sampled finish time, and the earliest goes next.

mod arrivals;
mod environment;
mod plan;
mod requests;
mod slots;
mod tally;
mod watch;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use foldhash::fast::FixedState;
use hashbrown::HashMap;

pub(crate) use plan::Plan;
pub(crate) use tally::{Counter, Counts, Spells, Tally};

use super::design::{Feed, Start, Starter};
use super::values::Values;
use super::world::World;
use crate::traffic::random::{Random, mix};
use crate::{Error, Result};
use arrivals::Arrivals;
use slots::Slots;
use tally::RowSet;
use watch::Watch;

/// More requests than this under way at once mean a queue that only grows.
const MAX_IN_FLIGHT: usize = 1_000_000;

/// The actor that causes faults.
const OUTSIDER: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
enum What {
    /// An actor's next step finishes.
    Step,
    /// An actor stops waiting for the database.
    Timeout,
    /// A hazard strikes by its rate.
    Strike,
    /// A hazard strikes at its time.
    StrikeOnce,
    StartCache,
    StartDatabase,
    Deliver,
    Timer,
}

/// An actor, unless it has moved on since its `turn` had this number.
#[derive(Clone, Copy)]
struct Ticket {
    who: u32,
    turn: u32,
}

/// What the simulation keeps beside each actor.
#[derive(Clone, Copy, Default)]
struct Flight {
    turn: u32,
    /// When its statement times out.
    deadline: u64,
    /// Whether its first cache read has been counted.
    counted: bool,
    /// Whether it has been woken from a lock's queue, at whose head it then stays.
    woken: bool,
}

/// One run of a plan.
pub(crate) struct Run {
    world: World,
    arrivals: Arrivals,
    /// For the times of faults, which designs that are compared also share.
    fate: Random,
    random: Random,
    /// Each is one number, so that it compares quickly: time, `What`, whom it concerns, and turn.
    events: BinaryHeap<Reverse<u128>>,
    /// One event outside the heap, or `u128::MAX`. Most steps are due before anything else is planned.
    spare: u128,
    flights: Vec<Flight>,
    free: Vec<u32>,
    slots: Slots,
    /// Who waits for each row's lock.
    waiting: HashMap<u32, VecDeque<Ticket>, FixedState>,
    /// Relays with nothing to do.
    parked: Vec<Ticket>,
    /// By hazard, until when it strikes every step that it can.
    windows: Vec<u64>,
    watch: Watch,
    locked_out: RowSet,
    let_in: RowSet,
    counts: Counts,
    interval_end: u64,
    timeline: Vec<Counts>,
    tally: Tally,
}

impl Run {
    pub(crate) fn new(plan: &Plan, seed: u64, number: u32) -> Self {
        let model = &plan.model;
        let seed = mix(mix(seed) ^ u64::from(number));
        let mut run = Self {
            world: World::new(model, Values::new(None), plan.load.rows, plan.load.rows),
            arrivals: Arrivals::new(plan, seed),
            fate: Random::new(mix(seed)),
            random: Random::new(!seed),
            events: BinaryHeap::new(),
            spare: u128::MAX,
            flights: vec![Flight::default()],
            free: Vec::new(),
            slots: Slots::new(&plan.load.db),
            waiting: HashMap::default(),
            parked: Vec::new(),
            windows: vec![0; plan.hazards.len()],
            watch: Watch::new(model),
            locked_out: RowSet::default(),
            let_in: RowSet::default(),
            counts: Counts::default(),
            interval_end: plan.interval,
            timeline: Vec::new(),
            tally: Tally { programs: vec![[0; 3]; model.programs.len()], ..Tally::default() },
        };
        run.world.add_actor(0, false);
        for (index, program) in model.programs.iter().enumerate() {
            if program.on == Starter::Timer {
                run.post(program.every, What::Timer, index);
            }
            for _ in (0..program.workers).filter(|_| program.on == Starter::Feed) {
                let who = run.world.add_actor(index, program.feed == Some(Feed::Notify));
                run.flights.push(Flight::default());
                run.launch(plan, who, 0);
            }
        }
        match plan.load.start {
            Start::Warm => run.world.warm_up(model),
            Start::Cold => {
                run.world.caches_of(None).for_each(|cache| run.restart_cache(plan, cache, 0))
            }
        }
        run.plan_hazards(plan);
        run
    }

    /// The share of the run that is done.
    pub(crate) fn progress(&self, plan: &Plan) -> f64 {
        self.world.now as f64 / plan.duration as f64
    }

    /// Handles up to `events` events, and says whether the run is over.
    pub(crate) fn advance(&mut self, plan: &Plan, events: u64) -> Result<bool> {
        for _ in 0..events {
            let key = self.events.peek().map_or(self.spare, |first| first.0.min(self.spare));
            let (due, arrival) = ((key >> 64) as u64, self.arrivals.next_at());
            let now = due.min(arrival);
            if now >= plan.duration {
                return Ok(true);
            }
            while now >= self.interval_end {
                self.timeline.push(std::mem::take(&mut self.counts));
                self.interval_end += plan.interval;
            }
            self.world.now = now;
            if due > arrival {
                self.arrive(plan);
            } else {
                if key == self.spare {
                    self.spare = u128::MAX
                } else {
                    self.events.pop();
                }
                self.handle(plan, (key >> 32) as u32, key as u32);
            }
            if self.events.len().max(self.flights.len()) > MAX_IN_FLIGHT {
                let reason = "over a million requests are under way at once; give the database a timeout or shed_above_queue";
                return Err(Error::limit(reason).in_field("load"));
            }
        }
        Ok(false)
    }

    /// The totals, and the counts of each interval.
    pub(crate) fn finish(mut self, plan: &Plan) -> (Tally, Vec<Counts>) {
        self.world.now = plan.duration;
        self.watch.close(&plan.model, &mut self.world, None);
        self.timeline.push(self.counts);
        self.timeline.resize(plan.duration.div_ceil(plan.interval) as usize, Counts::default());
        self.timeline.iter().for_each(|&counts| self.tally.total += counts);
        let (locked_out, let_in) = (self.locked_out.len(), self.let_in.len());
        (Tally { spells: self.watch.spells, locked_out, let_in, ..self.tally }, self.timeline)
    }

    #[inline]
    fn handle(&mut self, plan: &Plan, subject: u32, turn: u32) {
        use What::*;
        let what = [Step, Timeout, Strike, StrikeOnce, StartCache, StartDatabase, Deliver, Timer]
            [subject as usize >> 24];
        let index = subject as usize & 0xff_ffff;
        match what {
            Step | Timeout if self.flights[index].turn != turn => {}
            Step => self.step(plan, index),
            Timeout => self.give_up(plan, index, Counter::TimedOut),
            _ => self.happen(plan, what, index),
        }
    }

    /// Plans an event that no actor can call off.
    fn post(&mut self, at: u64, what: What, index: usize) {
        self.push(at, what, index, 0);
    }

    /// Plans an actor's next event, in place of any that it had.
    #[inline]
    fn await_at(&mut self, at: u64, what: What, who: usize) {
        let turn = self.ticket(who).turn;
        self.push(at, what, who, turn);
    }

    /// Calls off whatever an actor was waiting for.
    #[inline]
    fn ticket(&mut self, who: usize) -> Ticket {
        let turn = &mut self.flights[who].turn;
        *turn = turn.wrapping_add(1);
        Ticket { who: who as u32, turn: *turn }
    }

    #[inline]
    fn push(&mut self, at: u64, what: What, index: usize, turn: u32) {
        let subject = (what as u32) << 24 | index as u32;
        let key = u128::from(at) << 64 | u128::from(subject) << 32 | u128::from(turn);
        if what == What::Step && self.spare == u128::MAX {
            self.spare = key
        } else {
            self.events.push(Reverse(key))
        }
    }
}

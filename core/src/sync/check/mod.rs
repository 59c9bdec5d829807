//! Every interleaving within bounds, breadth first, so that the first schedule found is a shortest.

mod pack;
mod seen;
mod setup;
mod state;
mod sweep;

pub(crate) use setup::{Overrides, Setup};
pub(crate) use sweep::{SyncSweep, sweep};

use super::design::{Fault, Feed, Starter};
use super::replay::SyncLane;
use super::script::{SyncDivergence, SyncOp, SyncState, SyncStep};
use super::world::{Item, Journal, Phase, Reply};
use crate::choice::choice;
use crate::store::rules::NEVER;
use crate::units::Duration;
use pack::{Layout, Packer, unpack};
use seen::Seen;
use setup::OUTSIDER;
use state::{Move, State};

/// The search is incomplete once its states take this much memory.
const MAX_STATE_BYTES: usize = 1 << 30;

choice! {
    /// How long a divergence can last.
    pub(crate) enum SyncLifetime {
        /// It ends when the programs under way have finished.
        Passing = "passing",
        /// It outlasts them, until a TTL or a repair job ends it.
        Bounded = "bounded",
        /// Nothing ends it but another change to the row.
        Permanent = "permanent",
    }
}

/// The worst that was found of one kind of divergence.
#[derive(Clone, Copy)]
pub(crate) struct Finding {
    pub kind: SyncDivergence,
    pub lifetime: SyncLifetime,
    /// When a bounded one ends, and the timer program that ends it unless its TTL does.
    pub bound: Option<(Duration, Option<usize>)>,
    /// The family that owns the key, and the one whose value it holds.
    pub families: (u8, u8),
    pub row: u32,
    state: u32,
}

/// The way to a finding.
pub(crate) struct Schedule {
    pub initial: SyncState,
    pub steps: Vec<SyncStep>,
    /// The lane of each step's actor.
    pub lanes: Vec<SyncLane>,
    pub faults: Vec<Fault>,
    pub key: String,
}

pub(crate) struct Search {
    pub setup: Setup,
    /// By kind.
    pub findings: [Option<Finding>; 4],
    /// Whether programs can wait for each other for ever.
    pub deadlocks: bool,
    /// Whether an entry can be left marked stale with nobody to refill it.
    pub abandons_lease: bool,
    layout: Layout,
    max_states: u32,
    /// The search stops once each kind is found to last this long.
    enough: [Option<SyncLifetime>; 4],
    seen: Seen,
    expanded: u32,
    state: State,
    packer: Packer,
    moves: Vec<Move>,
    wrong: Vec<Wrong>,
}

#[derive(Clone, Copy)]
struct Wrong {
    cache: u8,
    slot: u32,
    item: Option<Item>,
    kind: SyncDivergence,
}

impl Search {
    pub(crate) fn new(setup: Setup, max_states: u32, enough: [Option<SyncLifetime>; 4]) -> Self {
        let mut search = Self {
            findings: [None; 4],
            deadlocks: false,
            abandons_lease: false,
            layout: Layout::of(&setup),
            max_states,
            enough,
            seen: Seen::new(),
            expanded: 0,
            state: start(&setup, 0),
            packer: Packer::default(),
            moves: Vec::new(),
            wrong: Vec::new(),
            setup,
        };
        for index in 0..search.setup.starts.len() {
            let packed =
                search.packer.pack(&search.setup, search.layout, &mut start(&search.setup, index));
            search.seen.offer(packed, index as u32);
        }
        search.seen.flush();
        search
    }

    pub(crate) fn states(&self) -> u32 {
        self.seen.len()
    }

    pub(crate) fn lifetime(&self, kind: SyncDivergence) -> Option<SyncLifetime> {
        self.findings[kind as usize].map(|finding| finding.lifetime)
    }

    pub(crate) fn saw_every_state(&self) -> bool {
        self.expanded == self.seen.len()
    }

    pub(crate) fn found_enough(&self) -> bool {
        SyncDivergence::ALL.iter().all(|&kind| self.lifetime(kind) >= self.enough[kind as usize])
    }

    /// Expands up to `states` states, and says whether the search is over.
    pub(crate) fn advance(&mut self, states: u64) -> bool {
        for _ in 0..states {
            let full =
                self.seen.len() > self.max_states || self.seen.bytes_held() > MAX_STATE_BYTES;
            if self.saw_every_state() || self.found_enough() || full {
                return true;
            }
            self.expand(self.expanded);
            self.expanded += 1;
            if self.expanded == self.seen.len() {
                self.seen.flush();
            }
        }
        false
    }

    fn load(&mut self, index: u32) {
        unpack(&self.setup, self.layout, self.seen.state(index), &mut self.state);
    }

    fn expand(&mut self, index: u32) {
        self.load(index);
        let (model, state) = (&self.setup.model, &mut self.state);
        self.wrong.clear();
        state.world.each_divergence(model, |cache, slot, item, kind| {
            self.wrong.push(Wrong { cache, slot, item, kind })
        });
        let given = self.setup.has_given_programs();
        let (calm, programs_rest) = (state.is_calm(), !given && state.programs_rest(model));
        if calm && programs_rest {
            let mut entries =
                state.world.caches.iter().flat_map(|cache| &cache.items.dense).flatten();
            self.abandons_lease |= entries.any(|item| item.entry.stale && item.entry.leased);
        }
        state.moves(&self.setup, &mut self.moves);
        let mut stuck = true;
        for position in 0..self.moves.len() {
            let next = self.moves[position];
            if position > 0 {
                self.load(index);
            }
            if self.state.make(&self.setup.model, next) {
                stuck &= !next.is_program_step();
                self.seen.offer(self.packer.pack(&self.setup, self.layout, &mut self.state), index);
            }
        }
        self.deadlocks |= calm && stuck && !given && !programs_rest;
        for position in 0..self.wrong.len() {
            self.judge(
                index,
                self.wrong[position],
                calm && if given { stuck } else { programs_rest },
            );
        }
    }

    fn judge(&mut self, index: u32, wrong: Wrong, at_rest: bool) {
        let known = self.lifetime(wrong.kind);
        if known >= Some(if at_rest { SyncLifetime::Permanent } else { SyncLifetime::Passing }) {
            return;
        }
        let bound = if at_rest { self.bound(index, wrong) } else { None };
        let lifetime = match bound {
            _ if !at_rest => SyncLifetime::Passing,
            Some(_) => SyncLifetime::Bounded,
            None => SyncLifetime::Permanent,
        };
        let time = |bound: Option<(Duration, _)>| bound.map(|(time, _)| time);
        let so_far = self.findings[wrong.kind as usize].and_then(|finding| time(finding.bound));
        if (Some(lifetime), time(bound)) > (known, so_far) {
            let (row, owner) = self.setup.model.owner(wrong.slot);
            let families = (owner, wrong.item.map_or(owner, |item| item.family));
            self.findings[wrong.kind as usize] =
                Some(Finding { kind: wrong.kind, lifetime, bound, families, row, state: index });
        }
    }

    /// The soonest that a TTL, or an undisturbed run of a timer program, ends a divergence.
    fn bound(&mut self, index: u32, wrong: Wrong) -> Option<(Duration, Option<usize>)> {
        let mut bounds = Vec::new();
        for timer in 0..self.setup.model.programs.len() {
            if self.setup.model.programs[timer].on != Starter::Timer {
                continue;
            }
            self.load(index);
            let (model, world) = (&self.setup.model, &mut self.state.world);
            world.actors[OUTSIDER].program = timer as u16;
            world.start(model, OUTSIDER, 0);
            while world.actors[OUTSIDER].phase == Phase::Running {
                if matches!(world.advance(model, OUTSIDER, Default::default()), Reply::Blocked) {
                    world.abort(model, OUTSIDER, None);
                }
            }
            let (row, family) = model.owner(wrong.slot);
            if world.judge(model, world.item(model, wrong.cache, wrong.slot), row, family).is_none()
            {
                bounds.push((Duration(model.programs[timer].every), Some(timer)));
            }
        }
        if let Some(item) = wrong.item.filter(|item| item.entry.expires != NEVER) {
            self.load(index);
            bounds.push((
                Duration::seconds((item.entry.expires - self.state.world.seconds()).into()),
                None,
            ));
        }
        bounds.into_iter().min()
    }

    /// The steps that lead to a finding, as a replay takes them.
    pub(crate) fn schedule(&mut self, finding: &Finding) -> Schedule {
        let path = self.seen.path(finding.state);
        self.load(path[0]);
        (0..).zip(&mut self.state.world.actors).for_each(|(name, actor)| actor.name = name);
        let (setup, model) = (&self.setup, &self.setup.model);
        let (initial, mut told) = setup.starts[path[0] as usize].clone();
        told.world.journal = Some(Journal::default());
        let mut faults = Vec::new();
        // `state` finds each move again among the packed states; `told` makes it, with text.
        let mut state = self.state.clone();
        for &index in &path[1..] {
            state.moves(setup, &mut self.moves);
            let leads_there = |&candidate: &Move| {
                let mut next = state.clone();
                let made = next.make(model, candidate);
                (made
                    && self.seen.state(index).starts_with(self.packer.pack(
                        setup,
                        self.layout,
                        &mut next,
                    )))
                .then_some((candidate, next))
            };
            let (mut made, next) =
                self.moves.iter().find_map(leads_there).expect("the search made this move");
            if let state::Kind::Run { who, .. } = &mut made.kind {
                *who = state.world.actors[usize::from(*who)].name as u8;
            }
            told.make(model, made);
            faults.extend(made.budget.map(|budget| setup.budgets[usize::from(budget)].fault));
            state = next;
        }

        let world = &told.world;
        let program = |who: usize| {
            model.programs.get(usize::from(world.actors[who].program)).filter(|_| who != OUTSIDER)
        };
        let listeners = (0..world.actors.len())
            .filter(|&who| program(who).is_some_and(|p| p.feed == Some(Feed::Notify)));
        let listens = listeners.map(|who| (who, SyncStep::new(&setup.names[who], SyncOp::Listen)));
        let taken = world.journal.iter().flat_map(|journal| &journal.steps).flat_map(|taken| {
            let who = usize::from(taken.actor);
            world
                .write_out(model, &setup.names[who], taken)
                .into_iter()
                .map(move |step| (who, step))
        });
        let lane = |who| match program(who) {
            None => SyncLane::Writer,
            Some(program) if program.on != Starter::Request => SyncLane::Job,
            Some(program) => program
                .code
                .iter()
                .map(|step| SyncLane::of_doer(step.action.op))
                .min()
                .unwrap_or(SyncLane::Reader),
        };
        let (lanes, steps) = listens.chain(taken).map(|(who, step)| (lane(who), step)).unzip();
        Schedule {
            initial,
            steps,
            lanes,
            faults,
            key: world.key(model, finding.row, finding.families.0),
        }
    }
}

fn start(setup: &Setup, index: usize) -> State {
    let state = setup.starts[index].1.clone();
    if setup.literal { state } else { state.without_text() }
}

//! One server at many sizes at once.
//!
//! A cache without a limit sees every request. A smaller one is not simulated for as long as its
//! results follow from that one's: while it has not filled, or, for a plain LRU under plain reads and
//! writes, from stack distances. Then it branches off as a copy.

use std::sync::Mutex;

use super::cache::{Model, scaled};
use super::lru::Stack;
use super::{Cache, CacheModel, CachePlan, CacheUsage, Capacity, OnMiss, Station, Tally, drive};
use crate::host::Task;
use crate::store::PAGE_SIZE;
use crate::traffic::{Access, Note, Op};
use crate::{Host, Result};

/// What one size has done.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rung {
    /// The counts since the start, and since the warm-up.
    pub(crate) whole: Tally,
    pub(crate) counted: Tally,
    /// Whether it has lost a live item for want of memory.
    pub(crate) evicts: bool,
}

struct Step {
    plan: CachePlan,
    /// Its capacity in the unit of [`held`].
    limit: u64,
    /// Its own cache, once it has branched off.
    cache: Option<Cache>,
    /// Its counts, once it has branched off.
    tally: Tally,
    at_warmup: Tally,
}

struct Unlimited {
    cache: Cache,
    tally: Tally,
    at_warmup: Tally,
    /// The most that it has held.
    peak: u64,
    stack: Option<Stack>,
    /// For each step, the misses of reads that the next step up would have hit.
    deeper: Vec<Tally>,
}

pub(crate) struct Ladder {
    steps: Vec<Step>,
    /// The steps before this one are no longer wanted.
    first: usize,
    unlimited: Option<Unlimited>,
}

impl Ladder {
    /// Servers that differ only in their capacities, which rise, and one without a limit.
    pub(crate) fn rising(plans: &[CachePlan]) -> Result<Self> {
        let plan = plans[0].with_capacity(plans[0].capacity.with_amount(Capacity::MAX))?;
        let is_stack = plan.model == CacheModel::Lru && plan.on_miss == OnMiss::Fill;
        let unlimited = Unlimited {
            cache: plan.new_cache()?,
            tally: Tally::default(),
            at_warmup: Tally::default(),
            peak: 0,
            stack: is_stack.then(|| Stack::new(plan.capacity.items().is_some())),
            deeper: vec![Tally::default(); plans.len()],
        };
        let steps = plans.iter().map(|plan| Step::new(plan, None)).collect();
        Ok(Self { steps, first: 0, unlimited: Some(unlimited) })
    }

    /// Servers with any settings.
    pub(crate) fn of(plans: &[CachePlan]) -> Result<Self> {
        let steps = plans.iter().map(|plan| Ok(Step::new(plan, Some(plan.new_cache()?))));
        Ok(Self { steps: steps.collect::<Result<_>>()?, first: 0, unlimited: None })
    }

    /// Stops simulating the steps before `first`.
    pub(crate) fn drop_below(&mut self, first: usize) {
        self.first = self.first.max(first);
        self.steps[..self.first].iter_mut().for_each(|step| step.cache = None);
    }

    /// How many caches each request goes through.
    pub(crate) fn width(&self) -> u64 {
        2 + self.steps.iter().filter(|step| step.cache.is_some()).count() as u64
    }

    /// The results of the step at `index`.
    pub(crate) fn rung(&self, index: usize) -> Rung {
        let step = &self.steps[index];
        let CacheUsage { items, evictions, .. } = self.usage(index);
        let (whole, evicts, items) = match (&step.cache, &self.unlimited) {
            // The stack knows what a step holds only as a share of what the unlimited cache does.
            (None, Some(top)) => {
                let share = step.limit as f64 / top.peak.max(1) as f64;
                (top.tally_at(index), top.peak > step.limit, (items as f64 * share).round() as u64)
            }
            _ => (step.tally, evictions > 0, items),
        };
        let counted = whole.since(&step.at_warmup).crowded_with(if evicts { items } else { 0 });
        Rung { whole, counted, evicts }
    }

    /// What the step at `index` holds; without a cache of its own, the most that it may.
    pub(crate) fn usage(&self, index: usize) -> CacheUsage {
        let top = self.unlimited.as_ref().map(|top| &top.cache);
        self.steps[index].cache.as_ref().or(top).map(Cache::usage).unwrap_or_default()
    }

    /// The results without a limit, and the capacity that would have sufficed for them.
    pub(crate) fn ceiling(&self) -> Option<(Rung, u64)> {
        let (top, plan) = (self.unlimited.as_ref()?, &self.steps[0].plan);
        let rung =
            Rung { whole: top.tally, counted: top.tally.since(&top.at_warmup), evicts: false };
        Some((
            rung,
            if plan.model == CacheModel::Lru { plan.sample.scale(top.peak) } else { top.peak },
        ))
    }

    /// Gives a cache of its own to each step whose limit is below `limit`.
    fn branch_below(&mut self, limit: u64) {
        let Some(top) = &self.unlimited else { return };
        for (index, step) in self.steps.iter_mut().enumerate().skip(self.first) {
            if step.cache.is_none() && step.limit < limit {
                step.cache = Some(top.cache.resized(&step.plan));
                step.tally = top.tally_at(index);
            }
        }
    }

    /// Plays the first of `requests` that stack distances can account for, and returns how many.
    fn play_by_stack(&mut self, requests: &[Access]) -> usize {
        let Some(top) = self.unlimited.as_mut().filter(|top| top.stack.is_some()) else { return 0 };
        let limits: Vec<u64> = self.steps.iter().map(|step| step.limit).collect();
        let counts_items = self.steps[0].plan.capacity.items().is_some();
        let Unlimited { cache, tally, stack: Some(stack), deeper, .. } = top else { return 0 };
        let mut played = 0;
        let serve = |caches: &mut [Cache], index: usize| {
            let request @ &Access { id, size, op, .. } = &requests[index];
            let Model::Lru(lru) = &mut caches[0].model else { return };
            let is_plain = matches!(op, Op::Get | Op::Set) && request.note == Note::None;
            if played < index || !is_plain || request.ttl != 0 || !stack.allows(lru, id, size) {
                return;
            }
            played += 1;
            match stack.use_item(lru, id, size) {
                _ if op == Op::Set => {}
                None => tally.count_miss(request),
                Some(depth) => {
                    if let Some(step) = limits.partition_point(|&it| it < depth).checked_sub(1) {
                        deeper[step].count_miss(request);
                    }
                }
            }
        };
        drive(std::slice::from_mut(cache), requests, |_| 0, serve);
        tally.count_all(&requests[..played]);
        top.peak = held(&top.cache, counts_items);
        played
    }

    /// Plays `requests` into the steps from their own caches, and into the unlimited one if asked.
    fn play(&mut self, requests: &[Access], with_unlimited: bool, host: &Host) {
        let counts_items = self.steps[0].plan.capacity.items().is_some();
        // Half of one task goes first and half last, which evens out what two threads get.
        let top = self.unlimited.as_mut().filter(|_| with_unlimited);
        let halves = top.map(|top| Mutex::new((top, requests.chunks(requests.len().div_ceil(2)))));
        let half = || {
            let halves = halves.as_ref()?;
            Some(Box::new(move || {
                let (top, rest) = &mut *halves.lock().expect("a panic ends the job");
                top.play(rest.next().unwrap_or_default(), counts_items);
            }) as Task<'_>)
        };
        let steps = self.steps.iter_mut().filter_map(|Step { cache, tally, .. }| {
            let cache = cache.as_mut()?;
            Some(Box::new(|| play(tally, cache, requests)) as Task<'_>)
        });
        let tasks = half().into_iter().chain(steps).chain(half()).collect();
        host.platform().run_all(tasks);
    }
}

#[inline(never)]
fn play(tally: &mut Tally, cache: &mut Cache, requests: &[Access]) {
    tally.play(cache, requests, |_, _, _| {});
}

impl Step {
    fn new(plan: &CachePlan, cache: Option<Cache>) -> Self {
        let limit = match plan.model {
            CacheModel::Lru => scaled(plan).amount(),
            CacheModel::Memcached => plan.capacity.amount(),
        };
        let (tally, at_warmup) = Default::default();
        Self { plan: plan.clone(), limit, cache, tally, at_warmup }
    }
}

impl Unlimited {
    /// The counts of the step at `index`, while it has not branched off.
    fn tally_at(&self, index: usize) -> Tally {
        self.deeper[index..].iter().fold(self.tally, Tally::plus)
    }

    fn play(&mut self, requests: &[Access], counts_items: bool) {
        if let Model::Memcached(_) = self.cache.model {
            // Pages are never given back, so the last count is the highest.
            play(&mut self.tally, &mut self.cache, requests);
            self.peak = held(&self.cache, counts_items);
            return;
        }
        self.tally.play(&mut self.cache, requests, |cache, _, _| {
            self.peak = self.peak.max(held(cache, counts_items));
        });
    }
}

/// What counts against a cache's limit.
#[inline]
fn held(cache: &Cache, counts_items: bool) -> u64 {
    match &cache.model {
        Model::Lru(lru) if counts_items => lru.len(),
        Model::Lru(lru) => lru.bytes(),
        Model::Memcached(cache) => cache.figures().pages * PAGE_SIZE,
    }
}

/// The most that `requests` can add to [`held`].
fn most_growth(cache: &Cache, plan: &CachePlan, requests: &[Access]) -> u64 {
    let Model::Memcached(cache) = &cache.model else {
        let bytes = || requests.iter().map(|request| u64::from(request.size)).sum();
        return plan.capacity.items().map_or_else(bytes, |_| requests.len() as u64);
    };
    let (layout, largest) = (cache.layout(), plan.store.max_item_size.0);
    let chunks = |request: &Access| {
        let size = layout.item_size(request.key_len.into(), request.size.into(), false);
        match layout.class_of(size).map(|class| u64::from(layout.chunk_sizes()[class - 1])) {
            _ if request.op == Op::Append => 2 * (largest + PAGE_SIZE),
            Some(chunk) if size > chunk => size + PAGE_SIZE,
            chunk => chunk.unwrap_or(0),
        }
    };
    // Chunks fill over half of each page, and every class may start a page for a single one.
    let filled = 2.0 * requests.iter().map(chunks).sum::<u64>() as f64 / plan.sample.share();
    let started = layout.chunk_sizes().len() as f64 * (1.0 + 1.0 / plan.sample.share());
    (filled + started * PAGE_SIZE as f64) as u64
}

impl Station for Ladder {
    const LIKES_LONG_RUNS: bool = true;

    fn serve(&mut self, requests: &[Access], host: &Host) {
        if self.steps[0].plan.model == CacheModel::Lru
            && self.steps[0].plan.capacity.items().is_none()
        {
            // A cache that cannot take an item at all no longer holds the top of the stack.
            self.branch_below(requests.iter().map(|it| it.size.into()).max().unwrap_or(0));
        }
        let (plain, rest) = requests.split_at(self.play_by_stack(requests));
        if !plain.is_empty() {
            self.play(plain, false, host);
        }
        if rest.is_empty() {
            return;
        }
        self.unlimited.iter_mut().for_each(|top| top.stack = None);
        let follows = |step: &Step| step.cache.is_none();
        if let Some(top) = &self.unlimited
            && self.steps[self.first..].iter().any(follows)
        {
            let growth = most_growth(&top.cache, &self.steps[0].plan, rest);
            let limit = top.peak.saturating_add(growth);
            self.branch_below(limit);
        }
        self.play(rest, true, host);
    }

    fn end_warmup(&mut self) {
        for index in 0..self.steps.len() {
            self.steps[index].at_warmup = self.rung(index).whole;
        }
        self.unlimited.iter_mut().for_each(|top| top.at_warmup = top.tally);
    }
}

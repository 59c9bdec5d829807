//! One simulated server, of either model, and the loop over many.

use super::lru::Lru;
use super::{CacheModel, CachePlan, Capacity, OnMiss};
use crate::Result;
use crate::store::rules::Mode;
use crate::store::{ClassFigures, PAGE_SIZE, ShadowCache, ShadowItem, WriteOutcome};
use crate::traffic::{Access, Note, Op};
use crate::units::Duration;

/// [`drive`] loads for this many requests at a time. A processor overlaps only the loads that lie
/// close together in the program, and a request's own work would hold them apart.
const GROUP: usize = 32;

/// Runs `serve(caches, index)` for each of `requests` in order, having first started to load what
/// it will touch in the cache `owner(index)`. An owner that is no index, such as -1, is harmless.
#[inline(always)]
pub fn drive(
    caches: &mut [Cache],
    requests: &[Access],
    owner: impl Fn(usize) -> i32,
    mut serve: impl FnMut(&mut [Cache], usize),
) {
    let group = |start: usize| start.min(requests.len())..(start + GROUP).min(requests.len());
    let load = |caches: &[Cache], start: usize, load: fn(&Cache, u64)| {
        for index in group(start) {
            if let Some(cache) = caches.get(owner(index) as usize) {
                load(cache, requests[index].id);
            }
        }
    };
    load(caches, 0, Cache::prefetch);
    for start in (0..requests.len()).step_by(GROUP) {
        load(caches, start, Cache::prefetch_item);
        load(caches, start + GROUP, Cache::prefetch);
        for index in group(start) {
            serve(caches, index);
        }
    }
}

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A read found an item, last written with this stamp.
    Hit(u32),
    /// A read found nothing. This is what became of its fill, if it had one.
    Miss(Option<WriteOutcome>),
    /// A write, counter change, touch or delete. `Stored` means that it took effect.
    Change(WriteOutcome),
}

/// What a server holds and has lost. Under sampling, these are estimates for all keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUsage {
    /// The items held, expired ones included until they are found.
    pub items: u64,
    /// Their sizes, summed.
    pub bytes: u64,
    /// The memory taken: whole pages for memcached, and `bytes` for a plain LRU.
    pub memory: u64,
    /// Live items lost for want of memory: evicted, dropped with a moved page, or refused.
    pub evictions: u64,
    /// Pages moved between slab classes.
    pub pages_moved: u64,
    /// Whether memory has ever run short.
    pub filled: bool,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would cost a load in every request")]
pub(super) enum Model {
    Lru(Lru),
    Memcached(Box<ShadowCache>),
}

/// Both models have the same methods.
macro_rules! either {
    ($model:expr, $cache:ident => $action:expr) => {
        match $model {
            Model::Lru($cache) => $action,
            Model::Memcached($cache) => $action,
        }
    };
}

/// One simulated server.
#[derive(Clone, Debug)]
pub struct Cache {
    pub(super) model: Model,
    fills: bool,
    sample: super::KeySample,
    /// The time at which its clock next ticks.
    next_tick: u64,
}

fn second(time: u64) -> u32 {
    u32::try_from(time / Duration::SECOND).unwrap_or(u32::MAX)
}

impl Cache {
    /// An empty server that starts at `time`, in microseconds.
    pub fn new(plan: &CachePlan, time: u64) -> Result<Self> {
        let model = match plan.model {
            CacheModel::Lru => Model::Lru(Lru::new(scaled(plan))),
            CacheModel::Memcached => {
                let cache = ShadowCache::sampled(&plan.store, plan.sample.share())?;
                Model::Memcached(Box::new(cache.started_at(second(time))))
            }
        };
        Ok(Self { model, fills: plan.on_miss == OnMiss::Fill, sample: plan.sample, next_tick: 0 })
    }

    /// Moves the clock to `time`, in microseconds. [`Cache::apply`] does so by itself.
    #[inline(always)]
    pub fn advance_to(&mut self, time: u64) {
        if time >= self.next_tick {
            self.tick(time);
        }
    }

    #[cold]
    fn tick(&mut self, time: u64) {
        self.next_tick = (time - time % Duration::SECOND).saturating_add(Duration::SECOND);
        either!(&mut self.model, cache => cache.advance_to(second(time)));
    }

    /// Carries out a request, with its fill if the plan has fills. Whatever it writes gets `stamp`.
    #[inline(always)]
    pub fn apply(&mut self, request: &Access, stamp: u32) -> Outcome {
        if request.note != Note::None {
            return self.apply_logged(request, stamp);
        }
        if request.op != Op::Get {
            return Outcome::Change(self.change(request, stamp));
        }
        match self.read(request) {
            Some(item) => Outcome::Hit(item.stamp),
            None if self.fills => Outcome::Miss(Some(self.fill_missed(request, stamp))),
            None => Outcome::Miss(None),
        }
    }

    /// Reads the request's key at the request's time, and fills nothing.
    #[inline(always)]
    pub fn read(&mut self, request: &Access) -> Option<ShadowItem> {
        self.advance_to(request.time);
        either!(&mut self.model, cache => cache.get(request.id))
    }

    /// Stores the request's value as a fill would.
    pub fn fill(&mut self, request: &Access, stamp: u32) -> WriteOutcome {
        self.advance_to(request.time);
        self.write(Mode::Set, request, stamp)
    }

    /// Stores an item read from another server, unless its key is already here.
    pub fn add(&mut self, item: ShadowItem) -> WriteOutcome {
        either!(&mut self.model, cache => cache.write(Mode::Add, item))
    }

    /// Looks at an item and changes nothing.
    pub fn peek(&self, id: u64) -> Option<ShadowItem> {
        either!(&self.model, cache => cache.peek(id))
    }

    /// Deletes an item, and says whether there was one.
    pub fn delete(&mut self, id: u64) -> bool {
        either!(&mut self.model, cache => cache.delete(id))
    }

    /// Removes every item, as `flush_all` does.
    pub fn flush(&mut self) {
        either!(&mut self.model, cache => cache.flush());
    }

    /// Whether a miss is followed by a fill.
    pub fn fills(&self) -> bool {
        self.fills
    }

    /// Starts to load a key's place in the index.
    #[inline(always)]
    pub fn prefetch(&self, id: u64) {
        either!(&self.model, cache => cache.prefetch(id));
    }

    #[inline(always)]
    fn prefetch_item(&self, id: u64) {
        either!(&self.model, cache => cache.prefetch_item(id));
    }

    /// The live items, those most worth keeping first.
    pub fn hottest_first(&self) -> Vec<ShadowItem> {
        either!(&self.model, cache => cache.hottest_first().collect())
    }

    /// Whether memory has ever run short.
    pub fn has_filled(&self) -> bool {
        either!(&self.model, cache => cache.has_filled())
    }

    /// What it holds and has lost.
    pub fn usage(&self) -> CacheUsage {
        let scale = |count| self.sample.scale(count);
        let (items, bytes, evictions, pages, pages_moved) = match &self.model {
            Model::Lru(cache) => (cache.len(), cache.bytes(), cache.evictions(), None, 0),
            Model::Memcached(cache) => {
                let all = cache.figures();
                let lost = all.evictions + all.mover.evictions_nomem + all.out_of_memory;
                (all.items, all.bytes, lost, Some(all.pages), all.mover.slabs_moved)
            }
        };
        CacheUsage {
            items: scale(items),
            bytes: scale(bytes),
            memory: pages.map_or(scale(bytes), |pages| pages * PAGE_SIZE),
            evictions: scale(evictions),
            pages_moved,
            filled: self.has_filled(),
        }
    }

    /// The slab classes that have a page, unscaled. A plain LRU has none.
    pub fn classes(&self) -> Vec<ClassFigures> {
        match &self.model {
            Model::Lru(_) => Vec::new(),
            Model::Memcached(cache) => cache.classes(),
        }
    }

    /// A copy under a plan that differs only in its capacity. A plain LRU keeps its most recent
    /// items; memcached must not yet have taken more pages than the new plan allows.
    pub(super) fn resized(&self, plan: &CachePlan) -> Self {
        let model = match &self.model {
            Model::Lru(cache) => Model::Lru(cache.resized(scaled(plan))),
            Model::Memcached(cache) => {
                Model::Memcached(Box::new(cache.with_memory(plan.store.memory)))
            }
        };
        Self { model, ..*self }
    }

    #[inline(always)]
    fn fill_missed(&mut self, request: &Access, stamp: u32) -> WriteOutcome {
        match &mut self.model {
            Model::Lru(cache) if request.ttl >= 0 => cache.fill(item_of(request, stamp)),
            _ => self.write(Mode::Set, request, stamp),
        }
    }

    #[inline(always)]
    fn write(&mut self, mode: Mode, request: &Access, stamp: u32) -> WriteOutcome {
        let &Access { id, ttl, .. } = request;
        let outcome = either!(&mut self.model, cache => cache.write(mode, item_of(request, stamp)));
        if ttl < 0 && outcome == WriteOutcome::Stored && mode != Mode::Append {
            self.delete(id);
        }
        outcome
    }

    fn change(&mut self, request: &Access, stamp: u32) -> WriteOutcome {
        self.advance_to(request.time);
        let id = request.id;
        let found = match request.op {
            Op::Get | Op::Set => return self.write(Mode::Set, request, stamp),
            Op::Add => return self.write(Mode::Add, request, stamp),
            Op::Replace => return self.write(Mode::Replace, request, stamp),
            Op::Append => return self.write(Mode::Append, request, stamp),
            Op::Incr => either!(&mut self.model, cache => cache.count(id, stamp)).is_some(),
            Op::Touch if request.ttl >= 0 => {
                either!(&mut self.model, cache => cache.touch(id, request.ttl as u32)).is_some()
            }
            Op::Touch | Op::Delete => self.delete(id),
        };
        if found { WriteOutcome::Stored } else { WriteOutcome::NotStored }
    }

    /// A request from a server's log, which tells what the application really did next.
    #[inline(never)]
    fn apply_logged(&mut self, request: &Access, stamp: u32) -> Outcome {
        self.advance_to(request.time);
        match request.note {
            Note::Refused => return Outcome::Change(WriteOutcome::NotStored),
            // Where the read before it hit in this cache, the application would not have written.
            Note::Refill if self.fills && self.peek(request.id).is_some() => {
                return Outcome::Change(WriteOutcome::NotStored);
            }
            Note::Refill => return Outcome::Change(self.change(request, stamp)),
            Note::Lapsed => drop(self.delete(request.id)),
            _ => {}
        }
        match (self.read(request), request.note) {
            (Some(item), _) => Outcome::Hit(item.stamp),
            (None, Note::Held) => {
                // It is older than all that the log has shown, so a cache that has evicted would
                // have lost it. Without fills, though, the log is taken at its word.
                let is_here = !(self.fills && self.has_filled());
                match self.fill(request, stamp) {
                    WriteOutcome::Stored if is_here && self.read(request).is_some() => {
                        Outcome::Hit(stamp)
                    }
                    fill => Outcome::Miss(Some(fill)),
                }
            }
            (None, Note::StillHeld) => Outcome::Miss(Some(self.fill(request, stamp))),
            (None, Note::Hit) => Outcome::Miss(self.fills.then(|| self.fill(request, stamp))),
            (None, _) => Outcome::Miss(None),
        }
    }
}

#[inline(always)]
fn item_of(&Access { id, size, ttl, key_len, .. }: &Access, stamp: u32) -> ShadowItem {
    let (key_len, ttl) = (key_len.into(), ttl.max(0) as u32);
    ShadowItem { fingerprint: id, key_len, value_size: size, ttl, stamp }
}

/// The capacity of a plain LRU that sees only the plan's sample.
pub(super) fn scaled(plan: &CachePlan) -> Capacity {
    let amount = plan.capacity.amount() as f64 * plan.sample.share();
    plan.capacity.with_amount((amount.round() as u64).max(1))
}

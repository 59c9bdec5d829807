//! Automove, which decides each second whether a page changes class, and the move itself.

use std::cmp::Reverse;

use super::chunk::{COLD, FREE, Slot};
use super::class::Class;
use super::{Engine, Payload, RemovalCause};
use crate::store::ServerVersion;

/// A class with more free chunks than fit in this many pages gives one back.
const SPARE_PAGES: f64 = 2.5;

/// A class this small is never made to donate.
const KEPT_PAGES: u64 = 2;

/// Shares of the evictions are kept in fixed point, so that a running sum stays exact.
const WHOLE_SHARE: u64 = 1 << 20;

/// One second of one class, or the sum of a window of them.
#[derive(Clone, Copy, Debug, Default)]
struct Sample {
    age: u64,
    eviction_share: u64,
    evicting: u32,
    needy: u32,
}

/// What automove remembers of one class.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    window: Vec<Sample>,
    sum: Sample,
    evicting: bool,
    evicted: u64,
    failures: u64,
    pages: u64,
    last_eviction: Option<u32>,
}

impl History {
    fn record(&mut self, position: usize, length: usize, new: Sample) {
        self.window.resize(length, Sample::default());
        let old = std::mem::replace(&mut self.window[position], new);
        self.sum = Sample {
            age: self.sum.age + new.age - old.age,
            eviction_share: self.sum.eviction_share + new.eviction_share - old.eviction_share,
            evicting: self.sum.evicting + new.evicting - old.evicting,
            needy: self.sum.needy + new.needy - old.needy,
        };
    }
}

impl Class {
    fn new_evictions(&self) -> u64 {
        self.counters.evicted.saturating_sub(self.history.evicted)
    }

    fn has_spare_page(&self, scale: f64) -> bool {
        let per_page = (f64::from(self.per_page) * scale).max(1.0);
        self.history.sum.needy == 0 && self.free_chunks() as f64 > per_page * SPARE_PAGES
    }
}

impl<P: Payload> Engine<P> {
    pub(super) fn automove(&mut self) {
        self.sample_classes();
        // After returning a page to the pool, the server decides again at once.
        while let Some(class) =
            self.paged_classes().find(|&class| self.classes[class].has_spare_page(self.scale))
        {
            self.move_page(class, None);
            self.sample_classes();
        }
        if let Some((donor, receiver)) = self.choose_move() {
            self.move_page(donor, Some(receiver));
        }
    }

    fn sample_classes(&mut self) {
        let length = u64::from(self.settings.automove_window());
        self.automove_samples += 1;
        let position = (self.automove_samples % length) as usize;
        let all_evictions: u64 =
            self.paged_classes().map(|it| self.classes[it].new_evictions()).sum();
        for class in self.paged_classes() {
            let class = &mut self.classes[class];
            let (evictions, is_full) = (class.new_evictions(), class.free_chunks() == 0);
            let age = class.age(COLD, &self.arena, self.now).into();
            let history = &mut class.history;
            if evictions > 0 {
                history.last_eviction = Some(self.now);
            }
            // One eviction in a key sample stands for many, spread over the seconds around it.
            let lately = |time: u32| f64::from(self.now - time + 1) * self.scale <= 1.0;
            history.evicting = evictions > 0
                || self.scale < 1.0 && is_full && history.last_eviction.is_some_and(lately);
            let needy = history.evicting
                || class.counters.outofmemory > history.failures
                || class.pages > history.pages;
            let sample = Sample {
                age,
                eviction_share: (evictions * WHOLE_SHARE).checked_div(all_evictions).unwrap_or(0),
                evicting: history.evicting.into(),
                needy: needy.into(),
            };
            history.record(position, length as usize, sample);
            history.evicted = class.counters.evicted;
            history.failures = class.counters.outofmemory;
            history.pages = class.pages;
        }
    }

    /// The class with the oldest items and the evicting class with the youngest, if far enough apart.
    fn choose_move(&self) -> Option<(usize, usize)> {
        let length = u64::from(self.settings.automove_window());
        if self.automove_samples <= length {
            return None;
        }
        let age = |class: &Class| class.history.sum.age / length;
        let is_pressed = |class: &Class| {
            let sum = class.history.sum;
            u64::from(sum.evicting) > length / 2 || sum.eviction_share > length * WHOLE_SHARE / 4
        };
        let classes = || self.paged_classes().map(|index| (index, &self.classes[index]));
        let (receiver, young) = classes().filter(|c| is_pressed(c.1)).min_by_key(|c| age(c.1))?;
        let (donor, old) =
            classes().filter(|c| c.1.pages > KEPT_PAGES).min_by_key(|c| Reverse(age(c.1)))?;
        let is_younger = (age(young) as f64) < age(old) as f64 * self.settings.slab_automove_ratio;
        (is_younger && young.history.evicting).then_some((donor, receiver))
    }

    /// Gives a class one of the pool's pages.
    pub(crate) fn move_pooled_page(&mut self, receiver: usize) {
        self.pooled_pages -= 1;
        self.mover.slabs_moved += 1;
        self.add_page(receiver);
    }

    /// Gives the oldest of a class's two or more pages to another class, or else to the pool.
    pub(crate) fn move_page(&mut self, donor: usize, receiver: Option<usize>) {
        let class = &self.classes[donor];
        let lost =
            class.capacity(class.pages, self.scale) - class.capacity(class.pages - 1, self.scale);
        let page: Vec<Slot> = (0..lost.min(class.issued)).map(|nth| class.slot(nth)).collect();
        self.free_up(donor, &page, lost);

        let (free, used): (Vec<Slot>, Vec<Slot>) =
            page.iter().partition(|&&slot| self.owner(slot).is_none());
        for slot in free {
            self.classes[donor].queues[FREE].remove(&mut self.arena, slot, 0);
        }
        used.into_iter().for_each(|slot| self.rescue(slot, donor));
        self.classes[donor].drop_page(page.len() as u64, &mut self.arena, self.scale);

        self.mover.slabs_moved += 1;
        match receiver {
            Some(receiver) => self.add_page(receiver),
            None if self.pages > self.page_limit() => self.pages -= 1,
            None => self.pooled_pages += 1,
        }
    }

    /// Removes items until the class has `needed` free chunks, counting those on `page`.
    fn free_up(&mut self, class: usize, page: &[Slot], needed: u64) {
        for &slot in page {
            if let Some(item) = self.owner(slot)
                && let Some(cause) = self.cause_of_death(&self.arena[item])
            {
                self.discard(item, cause);
            }
        }
        if self.settings.version >= ServerVersion::NEW_MOVER && self.settings.evictions {
            while self.classes[class].free_chunks() < needed && self.classes[class].items() > 0 {
                self.make_room(class);
            }
        }
        for &slot in page.iter().rev() {
            if self.classes[class].free_chunks() < needed
                && let Some(item) = self.owner(slot)
            {
                self.mover.evictions_nomem += 1;
                self.discard(item, RemovalCause::Evicted);
            }
        }
    }

    /// The item that uses a chunk.
    fn owner(&self, slot: Slot) -> Option<Slot> {
        let chunk = &self.arena[slot];
        if chunk.is_piece() { Some(chunk.newer) } else { chunk.is_item().then_some(slot) }
    }

    /// Moves what a chunk holds to a free one. An item goes to the head of its queue, as if new.
    fn rescue(&mut self, from: Slot, class: usize) {
        let to = self.classes[class].take_free(class, &mut self.arena).expect("room was made");
        if self.arena[from].is_piece() {
            self.arena[to] = std::mem::take(&mut self.arena[from]);
            self.repoint_piece(from, to);
            self.mover.chunk_rescues += 1;
        } else {
            let ((listed_in, size), place) = (self.listing(from), self.arena[from].place());
            let queue = &mut self.classes[listed_in].queues[place];
            queue.remove(&mut self.arena, from, size);
            self.arena[to] = std::mem::take(&mut self.arena[from]);
            self.arena[to].time = self.now;
            queue.push(&mut self.arena, to, place, size);
            let hash = self.arena[to].payload.hash();
            self.index.remove(hash, from);
            self.index.insert(hash, to);
            if let Some(split) = self.splits.remove(&from) {
                self.splits.insert(to, split);
                for piece in self.pieces(to).collect::<Vec<_>>() {
                    self.arena[piece].newer = to;
                }
            }
            self.mover.rescues += 1;
        }
        self.arena[from].hold_nothing();
    }

    fn repoint_piece(&mut self, from: Slot, to: Slot) {
        let head = self.arena[to].newer;
        match self.pieces(head).take_while(|&piece| piece != from).last() {
            Some(previous) => self.arena[previous].older = to,
            None => _ = self.splits.entry(head).and_modify(|split| split.first_piece = to),
        }
    }
}

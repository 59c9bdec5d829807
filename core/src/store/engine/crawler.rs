//! The crawler, which frees expired items and comes back sooner where it expects more of them.

use super::chunk::{FETCHED, Slot};
use super::{Engine, Payload, RemovalCause};
use crate::store::rules::{BOOT_TIME, NEVER};

const MINUTE: u32 = 60;
const MAX_WAIT: u32 = 60 * MINUTE;
const PAUSE: u32 = 5;

/// When one queue is next crawled.
#[derive(Clone, Copy, Debug)]
pub(super) struct CrawlSchedule {
    wait: u32,
    not_before: u32,
}

/// The TTLs that one crawl saw in one queue.
#[derive(Clone, Copy)]
struct Census {
    mortal: u64,
    by_minute: [u64; 60],
}

impl CrawlSchedule {
    /// After the crawl of an empty queue with which a server starts.
    pub(super) const AT_START: Self =
        Self { wait: MINUTE, not_before: BOOT_TIME + MINUTE + PAUSE + 1 };

    fn follow(&mut self, census: &Census, now: u32) {
        let mut expired = 0;
        let worthwhile = census.by_minute.iter().position(|count| {
            expired += count;
            expired > census.mortal / 100 + 1
        });
        self.wait = match worthwhile {
            Some(minute) if self.wait >= minute as u32 * MINUTE => self.wait.saturating_sub(MINUTE),
            None if expired > 0 => self.wait,
            _ => (self.wait + MINUTE).min(MAX_WAIT),
        };
        self.not_before = now.saturating_add(self.wait + PAUSE + 1);
    }
}

impl<P: Payload> Engine<P> {
    pub(super) fn crawl_due_queues(&mut self) {
        if self.now < self.next_crawl {
            return;
        }
        self.next_crawl = u32::MAX;
        for class in 0..self.classes.len() {
            let due = self.classes[class].crawls.map(|crawl| crawl.not_before <= self.now);
            if due.contains(&true) {
                let censuses = self.crawl(class, due);
                for queue in (0..due.len()).filter(|&queue| due[queue]) {
                    self.classes[class].crawls[queue].follow(&censuses[queue], self.now);
                }
            }
            for crawl in &self.classes[class].crawls {
                self.next_crawl = self.next_crawl.min(crawl.not_before);
            }
        }
    }

    /// Frees the dead items of a class now, whatever its schedule.
    pub(crate) fn crawl_class(&mut self, class: usize) {
        self.crawl(class, [true; 3]);
    }

    /// Goes through a class in the order of its memory, which is far quicker than following links.
    fn crawl(&mut self, class: usize, due: [bool; 3]) -> [Census; 3] {
        let mut censuses = [Census { mortal: 0, by_minute: [0; 60] }; 3];
        let owner = &mut self.classes[class];
        let checked = owner.queues.iter().zip(due).filter(|(_, due)| *due).map(|(q, _)| q.len);
        owner.counters.crawler_items_checked += checked.sum::<u64>();
        if !owner.mortal && self.flush.time == 0 {
            return censuses;
        }
        for nth in 0..owner.issued {
            let slot = self.classes[class].slot(nth);
            if self.arena[slot].is_item() && !self.arena[slot].is_split() {
                self.visit(slot, class, due, &mut censuses);
            }
        }
        if class == self.classes.len() - 1 {
            let mut heads: Vec<Slot> = self.splits.keys().copied().collect();
            heads.sort_unstable();
            heads.into_iter().for_each(|slot| self.visit(slot, class, due, &mut censuses));
        }
        self.classes[class].mortal = censuses.iter().any(|census| census.mortal > 0);
        censuses
    }

    #[inline(always)]
    fn visit(&mut self, slot: Slot, class: usize, due: [bool; 3], censuses: &mut [Census; 3]) {
        let item = &self.arena[slot];
        match self.cause_of_death(item) {
            Some(cause) if due[item.place()] => {
                let counters = &mut self.classes[class].counters;
                counters.crawler_reclaimed += 1;
                counters.expired_unfetched +=
                    u64::from(cause == RemovalCause::Expired && !item.has(FETCHED));
                self.discard(slot, cause);
            }
            _ if item.expires == NEVER => {}
            _ => {
                let census = &mut censuses[item.place()];
                census.mortal += 1;
                let minute = item.expires.saturating_sub(self.now) / MINUTE;
                if let Some(count) = census.by_minute.get_mut(minute as usize) {
                    *count += 1;
                }
            }
        }
    }
}

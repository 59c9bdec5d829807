//! Copying the hottest keys to their next servers.

use hashbrown::HashTable;

use crate::Result;
use crate::keys::KeyBuffer;
use crate::replay::Cache;
use crate::store::ShadowItem;
use crate::traffic::Slice;
use crate::units::Duration;

/// The bytes of every key seen. A cache knows only fingerprints, and placement needs the bytes.
#[derive(Default)]
pub(super) struct KeyNames {
    positions: HashTable<(u64, u32)>,
    keys: KeyBuffer,
}

impl KeyNames {
    pub(super) fn learn(&mut self, slice: Slice<'_>) -> Result<()> {
        for (request, key) in slice.requests.iter().zip(slice.keys.iter()) {
            if self.get(request.id).is_none() {
                self.positions.insert_unique(
                    request.id,
                    (request.id, self.keys.len() as u32),
                    |&(id, _)| id,
                );
                self.keys.try_push(key)?;
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, id: u64) -> Option<&[u8]> {
        let &(_, position) = self.positions.find(id, |&(other, _)| other == id)?;
        Some(self.keys.keys().get(position as usize))
    }
}

/// One item to copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    /// Its place in its server's order of heat.
    pub(super) rank: u32,
    pub(super) source: (u32, u64),
    pub(super) target: (u32, u64),
}

/// A copy in progress.
#[derive(Clone, Debug)]
pub(super) struct Copying {
    transfers: Vec<Transfer>,
    done: usize,
    start: u64,
    /// The microseconds between items.
    gap: f64,
}

impl Copying {
    /// Copies `per_second` items a second from `start`, for no longer than `limit`.
    pub(super) fn new(
        mut transfers: Vec<Transfer>,
        start: u64,
        per_second: f64,
        limit: Option<Duration>,
    ) -> Self {
        let gap = Duration::SECOND as f64 / per_second;
        transfers.sort_by_key(|transfer| transfer.rank);
        transfers.truncate(limit.map_or(usize::MAX, |limit| (limit.0 as f64 / gap) as usize));
        Self { transfers, done: 0, start, gap }
    }

    pub(super) fn end(&self) -> u64 {
        self.start + (self.transfers.len() as f64 * self.gap).ceil() as u64
    }

    /// Makes the copies due by `time`, and says whether any are left.
    pub(super) fn advance(
        &mut self,
        time: u64,
        clock: u64,
        caches: &mut [Cache],
        reachable: impl Fn(u32) -> bool,
    ) -> bool {
        let due = if time >= self.end() {
            self.transfers.len()
        } else {
            ((time - self.start) as f64 / self.gap) as usize
        };
        for &Transfer { source: (from, old_id), target: (to, new_id), .. } in
            &self.transfers[self.done..due]
        {
            if reachable(from) && reachable(to) {
                [from, to].into_iter().for_each(|server| caches[server as usize].advance_to(clock));
                if let Some(item) = caches[from as usize].peek(old_id) {
                    caches[to as usize].add(ShadowItem { fingerprint: new_id, ..item });
                }
            }
        }
        self.done = due;
        due < self.transfers.len()
    }
}

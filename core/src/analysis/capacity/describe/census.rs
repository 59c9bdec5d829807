//! Counting keys in bounded memory: the hottest of them, and a sample of them all.

use hashbrown::HashTable;

use crate::keys::KeyBuffer;
use crate::traffic::Access;

/// The most keys in each table. Up to this many, every figure is exact.
const MAX_KEYS: usize = 400_000;

/// The most key bytes that the hot table keeps.
const MAX_KEY_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
struct Hot {
    id: u64,
    requests: u64,
    key: u32,
    family: u32,
}

/// The most requested keys. When it is full the colder half goes, so a count can be a little low.
#[derive(Default)]
pub(super) struct HotKeys {
    table: HashTable<Hot>,
    keys: KeyBuffer,
    key_bytes: usize,
}

impl HotKeys {
    /// Counts a request and returns its key's family, which `family` gives for a new key.
    #[inline]
    pub(super) fn count(&mut self, id: u64, key: &[u8], family: impl FnOnce() -> u32) -> u32 {
        if let Some(hot) = self.table.find_mut(id, |hot| hot.id == id) {
            hot.requests += 1;
            return hot.family;
        }
        if self.table.len() == MAX_KEYS || self.key_bytes > MAX_KEY_BYTES {
            self.drop_colder_half();
        }
        let family = family();
        self.insert(Hot { id, requests: 1, key: 0, family }, key);
        family
    }

    fn insert(&mut self, hot: Hot, key: &[u8]) {
        let hot = Hot { key: self.keys.len() as u32, ..hot };
        self.table.insert_unique(hot.id, hot, |hot| hot.id);
        self.keys.push(key);
        self.key_bytes += key.len();
    }

    fn drop_colder_half(&mut self) {
        let mut counts: Vec<u64> = self.table.iter().map(|hot| hot.requests).collect();
        let (_, &mut median, _) = counts.select_nth_unstable(self.table.len() / 2);
        let kept: Vec<Hot> = self.table.drain().filter(|hot| hot.requests > median).collect();
        let keys = std::mem::take(&mut self.keys);
        self.key_bytes = 0;
        kept.into_iter().for_each(|hot| self.insert(hot, keys.keys().get(hot.key as usize)));
    }

    /// Each key with its requests, the hottest first.
    pub(super) fn ranked(&self) -> Vec<(&[u8], u64)> {
        let keys = self.keys.keys();
        let mut all: Vec<_> =
            self.table.iter().map(|it| (keys.get(it.key as usize), it.requests)).collect();
        all.sort_unstable_by_key(|&(key, requests)| (std::cmp::Reverse(requests), key));
        all
    }
}

/// What is known of one sampled key.
#[derive(Clone, Copy)]
pub(super) struct Sampled {
    id: u64,
    /// Its latest value size other than 0.
    pub(super) size: u32,
    pub(super) family: u32,
    pub(super) key_len: u16,
    pub(super) repeated: bool,
}

/// Every key until there are too many; then a half of them, a quarter, and so on.
#[derive(Default)]
pub(super) struct SampledKeys {
    table: HashTable<Sampled>,
    halvings: u32,
}

impl SampledKeys {
    #[inline]
    pub(super) fn count(&mut self, request: &Access, family: u32) {
        let &Access { id, size, key_len, .. } = request;
        if id.leading_zeros() < self.halvings {
            return;
        }
        // The top bits of a sampled fingerprint are zero, and the table wants them mixed.
        let hash = |id: u64| id ^ id << 32;
        if let Some(known) = self.table.find_mut(hash(id), |key| key.id == id) {
            known.repeated = true;
            known.size = if size == 0 { known.size } else { size };
            return;
        }
        let new = Sampled { id, size, family, key_len, repeated: false };
        self.table.insert_unique(hash(id), new, |key| hash(key.id));
        while self.table.len() > MAX_KEYS {
            self.halvings += 1;
            self.table.retain(|key| key.id.leading_zeros() >= self.halvings);
        }
    }

    /// How many keys each sampled one stands for.
    pub(super) fn weight(&self) -> u64 {
        1 << self.halvings
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Sampled> {
        self.table.iter()
    }
}

/// The slope of log requests against log rank, over the ranks with enough requests to tell.
pub(super) fn zipf_alpha(ranked: &[(&[u8], u64)]) -> Option<f64> {
    const MOST_RANKS: usize = 1000;
    const FEWEST_REQUESTS: u64 = 20;
    let ranks = ranked.iter().take(MOST_RANKS).take_while(|it| it.1 >= FEWEST_REQUESTS).count();
    // Ranks in even steps of the logarithm, so that the many cold ones do not outvote the hot.
    let steps = std::iter::successors(Some(1), |rank| Some(rank + (rank / 4_usize).max(1)));
    let point = |rank: usize| (libm::log(rank as f64), libm::log(ranked[rank - 1].1 as f64));
    let points: Vec<_> = steps.take_while(|&rank| rank <= ranks).map(point).collect();
    let mean = points.iter().map(|(x, _)| x).sum::<f64>() / points.len() as f64;
    let spread: f64 = points.iter().map(|(x, _)| (x - mean) * (x - mean)).sum();
    let slope = points.iter().map(|(x, y)| (x - mean) * y).sum::<f64>() / spread;
    (points.len() >= 5).then(|| ((-slope).max(0.0) * 1000.0).round() / 1000.0)
}

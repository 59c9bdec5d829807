//! The slab engine's books, against a naive list of the items that it should hold.

use std::collections::BTreeMap;

use memtwin_core::store::rules::Mode;
use memtwin_core::store::{
    Removal, RemovalCause, ServerVersion, ShadowCache, ShadowItem, StoreSettings, WriteOutcome,
};
use memtwin_core::units::{Duration, Size};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{ask, stat, store, store_with};
use crate::traffic::Traffic;

const LARGEST_CHUNK: u64 = 16 << 10;

fn item(fingerprint: u64, value_size: u32, ttl: u32) -> ShadowItem {
    ShadowItem { fingerprint, key_len: 20, value_size, ttl, stamp: 0 }
}

/// The chunks that an item takes: one, or a head and pieces that each lose 48 bytes to a header.
fn chunks_of(item: &ShadowItem) -> u64 {
    let value = u64::from(item.value_size);
    if value + 79 <= LARGEST_CHUNK { 1 } else { 1 + (value + 2).div_ceil(LARGEST_CHUNK - 48) }
}

/// A cache, and what its own answers say that it holds. A stamp is the time of expiry, or 0.
struct Audit {
    cache: ShadowCache,
    held: BTreeMap<u64, ShadowItem>,
    now: u32,
    lost: u64,
}

impl Audit {
    fn take_removals(&mut self) {
        for Removal { fingerprint, cause } in self.cache.drain_removals() {
            let removed = self.held.remove(&fingerprint);
            if cause == RemovalCause::Expired {
                assert!((1..=self.now).contains(&removed.unwrap().stamp));
            }
            self.lost += u64::from(cause == RemovalCause::Evicted);
        }
    }

    fn step(&mut self, random: &mut Traffic, typical_size: usize) {
        let key = random.below(4_000) as u64;
        match random.below(20) {
            0 => {
                let deleted = self.cache.delete(key);
                self.take_removals();
                assert_eq!(deleted, self.held.remove(&key).is_some());
            }
            1..10 => {
                let found = self.cache.get(key).map(|hit| (hit.value_size, hit.stamp));
                self.take_removals();
                assert_eq!(found, self.held.get(&key).map(|it| (it.value_size, it.stamp)));
                assert!(found.is_none_or(|(_, expires)| expires == 0 || expires > self.now));
            }
            kind => {
                let size = typical_size + random.below(typical_size) * random.below(3);
                let ttl = random.below(2) as u32 * random.below(100) as u32;
                let stamp = if ttl == 0 { 0 } else { self.now + ttl };
                let new = ShadowItem { stamp, ..item(key, size as u32, ttl) };
                let outcome = self.cache.write(if kind == 10 { Mode::Add } else { Mode::Set }, new);
                self.take_removals();
                if outcome == WriteOutcome::Stored {
                    assert!(self.held.insert(key, new).is_none() || kind != 10);
                }
            }
        }
    }

    fn check(&self, scale: f64) {
        let (figures, classes, held) = (self.cache.figures(), self.cache.classes(), &self.held);
        assert_eq!((figures.items, self.cache.len()), (held.len() as u64, held.len()));
        assert_eq!(
            figures.bytes,
            held.values().map(|it| u64::from(it.value_size) + 79).sum::<u64>()
        );
        let used = classes.iter().map(|class| class.used_chunks).sum::<u64>();
        assert_eq!(used, held.values().map(chunks_of).sum::<u64>());
        let pages = classes.iter().map(|class| class.pages).sum::<u64>();
        assert_eq!(pages + figures.pooled_pages, figures.pages);
        assert!(figures.pages <= 12 + classes.len() as u64);
        for class in classes {
            let chunks = (class.pages * u64::from(class.chunks_per_page)) as f64 * scale;
            assert!(((class.used_chunks + class.free_chunks) as f64 - chunks).abs() < 1.0);
        }
        let counted = figures.evictions + figures.mover.evictions_nomem;
        assert!((counted..=counted + figures.out_of_memory).contains(&self.lost));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(48) })]

    #[test]
    fn every_byte_chunk_and_page_is_accounted_for(
        seed: u64, new_mover: bool, evictions in prop::bool::weighted(0.8),
        scale in prop::sample::select(&[1.0, 1.0, 0.3, 0.004]),
        sizes in prop::collection::vec(prop::sample::select(&[40, 900, 5_000, 14_000, 40_000usize]), 4),
    ) {
        let settings = StoreSettings {
            slab_chunk_max: Size(LARGEST_CHUNK),
            max_item_size: Size(96 << 10),
            growth_factor: 2.0,
            slab_automove_window: Some(3),
            version: if new_mover { ServerVersion::NEW_MOVER } else { ServerVersion::REFERENCE },
            evictions,
            ..StoreSettings::with_memory(Size::mib(12))
        };
        let cache = ShadowCache::sampled(&settings, scale).unwrap();
        let (mut audit, mut random) = (Audit { cache, held: BTreeMap::new(), now: 0, lost: 0 }, Traffic::new(seed));
        audit.cache.record_removals();
        for size in sizes {
            for _ in 0..30 {
                (0..300).for_each(|_| audit.step(&mut random, size));
                audit.now += 1 + random.below(20) as u32 / 19 * 70;
                audit.cache.advance_to(audit.now);
                audit.take_removals();
                audit.check(scale);
            }
        }
        audit.cache.flush();
        audit.take_removals();
        prop_assert!(audit.held.is_empty());
        audit.check(scale);
    }
}

#[test]
fn values_survive_the_move_of_their_page() {
    let settings =
        StoreSettings { slab_chunk_max: Size(LARGEST_CHUNK), ..StoreSettings::default() };
    let mut store = store_with(settings);
    let entry =
        |index: usize| (format!("k{index}"), index.to_string().repeat(40_000)[..40_000].to_owned());
    (0..200)
        .map(entry)
        .for_each(|(key, value)| _ = store.set(key.as_bytes(), value.as_bytes(), 0, 0));
    (100..200).map(entry).for_each(|(key, _)| _ = store.delete(key.as_bytes()));
    assert_eq!(ask(&mut store, "slabs reassign 23 0\r\nslabs reassign 23 1\r\n"), "OK\r\nOK\r\n");
    assert_eq!(stat(&mut store, "", "slab_reassign_chunk_rescues"), 128);
    for (key, value) in (0..100).map(entry) {
        assert_eq!(store.get(key.as_bytes()).unwrap().unwrap().value, value.as_bytes());
    }
}

#[test]
fn an_item_read_twice_outlives_a_scan_and_one_read_once_does_not() {
    let mut cache = ShadowCache::new(&StoreSettings::with_memory(Size::mib(2))).unwrap();
    for (key, reads) in [(0, 0), (1, 1), (2, 2)] {
        cache.set(item(key, 1_000, 0));
        (0..reads).for_each(|_| _ = cache.get(key));
    }
    assert_eq!(cache.hottest_first().map(|it| it.fingerprint).collect::<Vec<_>>(), [2, 1, 0]);
    (10..10_000).for_each(|key| _ = cache.set(item(key, 1_000, 0)));
    let survives = [0, 1, 2].map(|key| cache.peek(key).is_some());
    assert_eq!(survives, [false, false, true]);
}

#[test]
fn the_crawler_frees_an_expired_item_that_no_queue_ends_with() {
    let mut store = store();
    for (key, ttl) in [(b"a", 0), (b"b", 10), (b"c", 0)] {
        store.set(key, b"v", ttl, 0).unwrap();
    }
    store.advance(Duration::seconds(60)).unwrap();
    assert_eq!(stat(&mut store, "", "curr_items"), 3);
    store.advance(Duration::seconds(10)).unwrap();
    assert_eq!(
        (stat(&mut store, "", "curr_items"), stat(&mut store, "", "crawler_reclaimed")),
        (2, 1)
    );
}

#[test]
fn appends_grow_an_item_and_keep_its_ttl() {
    let mut cache = ShadowCache::new(&StoreSettings::default()).unwrap();
    assert_eq!(cache.write(Mode::Append, item(1, 5, 0)), WriteOutcome::NotStored);
    cache.set(item(1, 600_000, 30));
    assert_eq!(cache.write(Mode::Append, item(1, 5, 0)), WriteOutcome::Stored);
    assert_eq!(cache.write(Mode::Prepend, item(1, 600_000, 0)), WriteOutcome::NotStored);
    assert_eq!(cache.get(1), Some(item(1, 600_005, 30)));
    assert_eq!(cache.set(item(1, 1 << 20, 0)), WriteOutcome::TooLarge);
    assert!(cache.is_empty());
}

//! Problems that operators have reported, with the answers observed on the real server.

use memtwin_core::Code;
use memtwin_core::store::StoreSettings;
use memtwin_core::units::Duration;

use crate::support::{START, ask, stat, store, store_with};

fn fill_delete_and_store_larger(settings: StoreSettings, pause: u64) -> (u64, u64) {
    let mut store = store_with(settings);
    let key = |index: u32| format!("{index:08}").into_bytes();
    (0..400_000).for_each(|index| _ = store.set(&key(index), &[0; 100], 0, 0).unwrap());
    (0..400_000).for_each(|index| _ = store.delete(&key(index)).unwrap());
    store.advance(Duration::seconds(pause)).unwrap();
    store.stats("reset").unwrap();
    (0..2_000).for_each(|index| _ = store.set(&key(index), &[0; 10_000], 0, 0).unwrap());
    (stat(&mut store, "", "curr_items"), stat(&mut store, "", "evictions"))
}

#[test]
fn items_are_evicted_while_most_memory_is_free() {
    let without_automove = StoreSettings { slab_automove: false, ..StoreSettings::default() };
    assert_eq!(fill_delete_and_store_larger(without_automove, 60), (94, 1_906));
}

#[test]
fn automove_frees_that_memory_once_its_window_has_passed() {
    assert_eq!(fill_delete_and_store_larger(StoreSettings::default(), 20), (94, 1_906));
    assert_eq!(fill_delete_and_store_larger(StoreSettings::default(), 32), (2_000, 0));
}

#[test]
fn the_largest_value_depends_on_the_flags() {
    let (mut store, key) = (store(), [b'k'; 250]);
    for (flags, largest) in [(0, 1_048_267), (1, 1_048_263), (u32::MAX, 1_048_263)] {
        assert!(store.set(&key, &vec![0; largest], 0, flags).unwrap());
        let error = store.set(&key, &vec![0; largest + 1], 0, flags).unwrap_err();
        assert_eq!(error.code(), Code::LimitExceeded);
        assert!(error.reason().contains(&format!("{largest} fit")), "{error}");
        assert_eq!(store.get(&key).unwrap(), None);
    }
}

#[test]
fn a_ttl_over_30_days_is_a_date() {
    let mut store = store();
    assert_eq!(ask(&mut store, "set k 0 2592001 1\r\nx\r\nget k\r\n"), "STORED\r\nEND\r\n");
    for (ttl, lifetime) in [(2_592_000, 2_592_000), (START + 100 + 2_592_000, 100)] {
        ask(&mut store, format!("set k 0 {ttl} 1\r\nx\r\n"));
        store.advance(Duration::seconds(lifetime - 1)).unwrap();
        assert_eq!(ask(&mut store, "get k\r\n"), "VALUE k 0 1\r\nx\r\nEND\r\n");
        store.advance(Duration::seconds(1)).unwrap();
        assert_eq!(ask(&mut store, "get k\r\n"), "END\r\n");
    }
}

#[test]
fn a_key_with_a_space_derails_the_connection() {
    let reply = ask(&mut store(), "set a b 0 0 1\r\nx\r\n");
    assert_eq!(reply, "CLIENT_ERROR bad command line format\r\nERROR\r\n");
}

#[test]
fn the_key_limit_is_in_bytes() {
    let (mut store, fits, long) = (store(), "é".repeat(125), "é".repeat(126));
    assert_eq!(ask(&mut store, format!("get {fits}\r\n")), "END\r\n");
    assert_eq!(
        ask(&mut store, format!("get {long}\r\n")),
        "CLIENT_ERROR bad command line format\r\n"
    );
    let error = store.set(long.as_bytes(), b"", 0, 0).unwrap_err();
    assert_eq!(error.to_string(), "key: a key must have 1 to 250 bytes, and this has 252");
}

//! How much a server holds, against figures recorded from memcached 1.6.18.

use std::collections::BTreeMap;

use memtwin_core::store::{PAGE_SIZE, ShadowCache, ShadowItem, SlabLayout, StoreSettings};
use serde_json::{Value, json};

use crate::support::{stat, store_with};

fn recorded(list: &str) -> Vec<Value> {
    let recording = memtwin_tests::read_json("tests/store/recorded/capacity.json");
    recording[list].as_array().unwrap().clone()
}

fn settings(case: &Value) -> StoreSettings {
    let (mut settings, mut words) = (json!({}), case["args"].as_str().unwrap().split(' '));
    while let Some(flag) = words.next() {
        let mut value = || words.next().unwrap();
        match flag {
            "-m" => settings["memory"] = format!("{}m", value()).into(),
            "-f" => settings["growth_factor"] = value().parse().unwrap(),
            "-n" => settings["min_space"] = value().parse().unwrap(),
            "-I" => settings["max_item_size"] = value().into(),
            "-C" => settings["cas"] = false.into(),
            _ => settings["slab_chunk_max"] = value().strip_prefix("slab_chunk_max=").into(),
        }
    }
    serde_json::from_value(settings).unwrap()
}

#[test]
fn slab_classes() {
    for table in recorded("slab_tables") {
        let layout = SlabLayout::new(&settings(&table)).unwrap();
        let per_page = layout.chunk_sizes().iter().map(|&size| PAGE_SIZE / u64::from(size));
        assert_eq!(json!(layout.chunk_sizes()), table["chunk_sizes"]);
        assert_eq!(json!(per_page.collect::<Vec<_>>()), table["per_page"]);
    }
}

#[test]
fn the_store_fills_as_the_real_server_does() {
    for case in recorded("cases") {
        let number = |name: &str| case[name].as_u64().unwrap();
        let (mut store, value) =
            (store_with(settings(&case)), vec![0; number("value_size") as usize]);
        let key = |index: u64| format!("{index:0width$}", width = number("key_size") as usize);
        for index in 0..number("items_held") {
            store.set(key(index).as_bytes(), &value, 0, number("flags") as u32).unwrap();
        }
        let class = number("class");
        assert_eq!(stat(&mut store, "", "evictions"), 0, "{case}");
        assert_eq!(stat(&mut store, "", "bytes"), number("bytes"), "{case}");
        assert_eq!(
            stat(&mut store, "items", &format!("items:{class}:number")),
            number("items_held")
        );
        assert_eq!(stat(&mut store, "slabs", &format!("{class}:chunk_size")), number("chunk_size"));
        assert_eq!(stat(&mut store, "slabs", "total_malloced"), number("total_malloced"), "{case}");
        if !case["pages"].is_null() {
            let pages = store.classes().into_iter().map(|class| (class.id, class.pages));
            assert_eq!(json!(pages.collect::<BTreeMap<_, _>>()), case["pages"]);
        }
        store.set(key(number("items_held")).as_bytes(), &value, 0, number("flags") as u32).unwrap();
        assert!(stat(&mut store, "", "evictions") > 0, "{case}");
    }
}

#[test]
fn so_does_a_shadow_cache() {
    for case in recorded("cases") {
        let number = |name: &str| case[name].as_u64().unwrap();
        let mut cache = ShadowCache::new(&settings(&case)).unwrap();
        let value_size = number("value_size") as u32 + if number("flags") == 0 { 0 } else { 4 };
        let item =
            ShadowItem { key_len: number("key_size") as u32, value_size, ..Default::default() };
        for fingerprint in 0..number("items_held") {
            cache.set(ShadowItem { fingerprint, ..item });
        }
        assert_eq!(
            (cache.figures().bytes, cache.figures().evictions),
            (number("bytes"), 0),
            "{case}"
        );
        cache.set(ShadowItem { fingerprint: u64::MAX, ..item });
        assert!(cache.figures().evictions > 0, "{case}");
    }
}

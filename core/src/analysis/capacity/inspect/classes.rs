//! Where a server's memory is, class by class, and what other classes would do with it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::saved::{Held, Saved};
use crate::analysis::capacity::{GROWTH_FACTORS, WORTHWHILE_SHARE};
use crate::store::{PAGE_SIZE, SlabLayout, StoreSettings};
use crate::units::Size;

/// A class that evicts is starved if another keeps its items this many times as long.
const STARVING_AGE_RATIO: u64 = 4;

/// memcached's page mover leaves every class this many pages.
const KEPT_PAGES: u64 = 2;

/// One slab class of a real server.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct InspectedClass {
    /// Its number.
    pub(super) id: u32,
    /// The bytes in each chunk.
    pub(super) chunk_size: Option<u64>,
    /// Its pages of 1 MiB.
    pub(super) pages: Option<u64>,
    /// The items in it.
    pub(super) items: Option<u64>,
    /// Their sizes, summed.
    pub(super) bytes: Option<u64>,
    /// Bytes lost to rounding items up to the chunk size, and at the ends of pages.
    pub(super) wasted_bytes: Option<u64>,
    /// Bytes in chunks that hold nothing.
    pub(super) free_bytes: Option<u64>,
    /// Live items evicted from it, and writes refused for want of memory.
    pub(super) evictions: Option<u64>,
    /// The seconds for which its oldest item has been idle.
    pub(super) age: Option<u64>,
    /// Whether it evicts while another class has pages to spare or far older items.
    pub(super) starved: bool,
}

/// The settings that decide the classes, with memcached's defaults for those not saved.
pub(super) fn settings(saved: &Saved) -> StoreSettings {
    let defaults = StoreSettings::default();
    StoreSettings {
        growth_factor: saved.get("growth_factor").unwrap_or(defaults.growth_factor),
        min_space: saved.get("chunk_size").unwrap_or(defaults.min_space),
        slab_chunk_max: saved.get("slab_chunk_max").map_or(defaults.slab_chunk_max, Size),
        max_item_size: saved.get("item_size_max").map_or(defaults.max_item_size, Size),
        ..defaults
    }
}

/// The items of each size: from a metadump, or else from the middles of `stats sizes`' steps.
pub(super) fn item_sizes(saved: &Saved) -> BTreeMap<u64, u64> {
    if saved.dump.all.items > 0 {
        return saved.dump.by_size.clone();
    }
    saved.sizes.iter().map(|(&top, &items)| (top.saturating_sub(15), items)).collect()
}

fn by_class(sizes: &BTreeMap<u64, u64>, layout: &SlabLayout) -> BTreeMap<u32, Held> {
    let mut classes = BTreeMap::<u32, Held>::new();
    for (&size, &items) in sizes {
        let class = layout.class_of(size).unwrap_or(layout.chunk_sizes().len());
        classes
            .entry(class as u32)
            .or_default()
            .add(Held { items, bytes: items.saturating_mul(size) });
    }
    classes
}

pub(super) fn classes(saved: &Saved, layout: &SlabLayout) -> Vec<InspectedClass> {
    let listed = match saved.dump.all.items {
        0 => by_class(&item_sizes(saved), layout),
        _ => saved.dump.by_class.clone(),
    };
    let mut ids: BTreeSet<u32> = saved.classes.keys().copied().collect();
    if ids.is_empty() {
        ids.extend(listed.keys());
    }
    let stat_of = |id: u32, name: &str| saved.classes.get(&id)?.get(name).copied();
    // `stats items` leaves out the classes that list no item.
    let unlisted = ids.iter().find_map(|&id| stat_of(id, "number")).map(|_| 0);
    // An item above the largest chunk is listed in the largest class, with pieces in others.
    let pieces = |id| {
        let chunks =
            stat_of(id, "used_chunks")?.saturating_sub(stat_of(id, "number").or(unlisted)?);
        Some(chunks.saturating_mul(stat_of(id, "chunk_size")?))
    };
    let all_pieces = ids.iter().copied().filter_map(pieces).fold(0, u64::saturating_add);
    let class = |id: u32| {
        let stat = |name| stat_of(id, name);
        let by_layout = || layout.chunk_sizes().get((id as usize).checked_sub(1)?).copied();
        let chunk_size = stat("chunk_size").or_else(|| by_layout().map(u64::from));
        let chunk_size = chunk_size.filter(|size| (1..=PAGE_SIZE).contains(size));
        let listed = listed.get(&id);
        let items =
            stat("number").or(unlisted).or(stat("used_chunks")).or(listed.map(|it| it.items));
        let bytes =
            stat("mem_requested").or(items.filter(|&it| it == 0)).or(listed.map(|it| it.bytes));
        let pages = stat("total_pages");
        let wasted = || {
            let own = items?.saturating_mul(chunk_size?);
            let is_largest = id as usize == layout.chunk_sizes().len();
            let taken = own.saturating_add(if is_largest { all_pieces } else { 0 });
            let page_ends = pages.unwrap_or(0).saturating_mul(PAGE_SIZE % chunk_size?);
            Some(taken.saturating_sub(bytes?).saturating_add(page_ends))
        };
        InspectedClass {
            id,
            chunk_size,
            pages,
            items,
            bytes,
            wasted_bytes: wasted(),
            free_bytes: stat("free_chunks")
                .zip(chunk_size)
                .map(|(free, size)| free.saturating_mul(size)),
            evictions: stat("evicted").map(|evicted| evicted + stat("outofmemory").unwrap_or(0)),
            age: stat("age"),
            starved: false,
        }
    };
    let mut classes: Vec<_> = ids.iter().copied().map(class).collect();
    for index in 0..classes.len() {
        classes[index].starved = donor(&classes[index], &classes).is_some();
    }
    classes
}

/// A class whose memory would do more good in `needy`, if that one is evicting.
pub(super) fn donor<'a>(
    needy: &InspectedClass,
    classes: &'a [InspectedClass],
) -> Option<&'a InspectedClass> {
    let spare = |class: &InspectedClass| class.free_bytes.unwrap_or(0) / PAGE_SIZE;
    if needy.evictions.unwrap_or(0) == 0 || spare(needy) > 0 {
        return None;
    }
    let others = || {
        let can_give = |class: &&InspectedClass| class.pages.is_none_or(|pages| pages > KEPT_PAGES);
        classes.iter().filter(|class| class.id != needy.id).filter(can_give)
    };
    let idle = others().filter(|class| spare(class) >= KEPT_PAGES).max_by_key(|class| spare(class));
    let far_older = |class: &&InspectedClass| {
        class.age.zip(needy.age).is_some_and(|(old, young)| old > (young + 1) * STARVING_AGE_RATIO)
    };
    idle.or_else(|| others().filter(far_older).max_by_key(|class| class.age))
}

/// The pages that items of these sizes take under `settings`.
pub(super) fn pages_needed(sizes: &BTreeMap<u64, u64>, settings: &StoreSettings) -> Option<u64> {
    let layout = SlabLayout::new(settings).ok()?;
    let pages = by_class(sizes, &layout).into_iter().map(|(id, held)| {
        let chunk_size = u64::from(layout.chunk_sizes()[id as usize - 1]);
        // An item above the largest chunk takes several.
        held.items.max(held.bytes.div_ceil(chunk_size)).div_ceil(PAGE_SIZE / chunk_size)
    });
    Some(pages.fold(0, u64::saturating_add))
}

/// The `-f` under which those items take the fewest pages, if that saves enough of `pages`.
pub(super) fn better_factor(
    sizes: &BTreeMap<u64, u64>,
    settings: &StoreSettings,
    pages: u64,
) -> Option<(f64, u64)> {
    let with = |growth_factor| {
        Some((
            growth_factor,
            pages_needed(sizes, &StoreSettings { growth_factor, ..settings.clone() })?,
        ))
    };
    let best = GROWTH_FACTORS.into_iter().filter_map(with).min_by_key(|(_, pages)| *pages);
    best.filter(|(_, fewer)| *fewer < pages && *fewer as f64 <= pages as f64 * WORTHWHILE_SHARE)
}

//! The `stats` listings, with memcached's names in memcached's order.
//!
//! Figures about threads, buffers and locks that the store does not have are 0.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value};

use super::Store;
use super::counters::ClassHits;
use crate::store::rules::BOOT_TIME;
use crate::store::{ClassCounters, ClassFigures, PAGE_SIZE};
use crate::{Error, Result};

/// The names and values of one listing.
#[derive(Debug, Default)]
pub(crate) struct Stats {
    pub(crate) lines: Vec<(String, String)>,
    prefix: String,
}

/// Adds `name = value` pairs to a listing.
macro_rules! list {
    ($stats:expr, $($name:ident = $value:expr),+ $(,)?) => {{
        $($stats.add(stringify!($name), $value);)+
    }};
}

impl Stats {
    fn add(&mut self, name: &str, value: impl ToString) {
        self.lines.push((format!("{}{name}", self.prefix), value.to_string()));
    }

    fn zeros(&mut self, names: &str) {
        names.split_whitespace().for_each(|name| self.add(name, 0));
    }
}

fn yes(setting: bool) -> &'static str {
    if setting { "yes" } else { "no" }
}

impl Store {
    /// One listing of `stats`, with numbers as numbers: `""` for the general one, or `items`,
    /// `slabs`, `sizes` or `settings`. `reset` sets the counters to 0.
    pub fn stats(&mut self, group: &str) -> Result<Map<String, Value>> {
        let groups = ["items", "slabs", "sizes", "settings", "reset"];
        let unknown = || Error::unknown("stats group", group, groups).in_field("group");
        let stats = self.listing(group.as_bytes()).ok_or_else(unknown)?;
        let typed = |text: String| text.parse().map_or(Value::String(text), Value::Number);
        Ok(stats.lines.into_iter().map(|(name, value)| (name, typed(value))).collect())
    }

    pub(crate) fn listing(&mut self, group: &[u8]) -> Option<Stats> {
        let mut stats = Stats::default();
        match group {
            b"" => {
                self.list_process(&mut stats);
                self.list_commands(&mut stats);
                self.list_memory(&mut stats);
            }
            b"items" => self.list_items(&mut stats),
            b"slabs" => self.list_slabs(&mut stats),
            b"sizes" => self.list_sizes(&mut stats),
            b"settings" => self.list_settings(&mut stats),
            b"sizes_enable" if !self.settings().cas => {
                list!(stats, sizes_status = "error", sizes_error = "cas_support_disabled");
            }
            b"sizes_enable" => {
                self.track_sizes();
                list!(stats, sizes_status = "enabled");
            }
            b"sizes_disable" => {
                self.tuning.sizes_from = None;
                list!(stats, sizes_status = "disabled");
            }
            b"reset" => {
                self.counters.reset();
                self.engine.reset_counters();
            }
            _ => return None,
        }
        Some(stats)
    }

    fn list_process(&self, stats: &mut Stats) {
        let connections = self.gauges.connections.load(Relaxed);
        list!(
            stats,
            pid = self.identity.pid,
            uptime = self.engine.now(),
            time = self.epoch + u64::from(self.engine.now()),
            version = self.settings().version,
            libevent = "2.1.12-stable",
            pointer_size = 64,
            rusage_user = "0.000000",
            rusage_system = "0.000000",
            max_connections = self.identity.max_connections,
            curr_connections = connections,
            total_connections = self.counters.total_connections,
            rejected_connections = self.counters.rejected_connections,
            connection_structures = connections,
        );
        stats.zeros("response_obj_oom response_obj_count response_obj_bytes read_buf_count");
        list!(
            stats,
            read_buf_bytes = self.gauges.buffered_bytes.load(Relaxed),
            read_buf_bytes_free = 0,
            read_buf_oom = self.counters.read_buf_oom,
            reserved_fds = 0,
        );
    }

    fn list_commands(&self, stats: &mut Stats) {
        let counters = &self.counters;
        let sum = |of: fn(&ClassHits) -> u64| counters.classes.iter().map(of).sum::<u64>();
        let (get_hits, touch_hits) = (sum(|c| c.get_hits.iter().sum()), sum(|c| c.touch_hits));
        list!(
            stats,
            cmd_get = get_hits + counters.get_misses,
            cmd_set = sum(|class| class.cmd_set),
            cmd_flush = counters.cmd_flush,
            cmd_touch = touch_hits + counters.touch_misses,
            cmd_meta = counters.cmd_meta,
            get_hits = get_hits,
            get_misses = counters.get_misses,
            get_expired = counters.get_expired,
            get_flushed = counters.get_flushed,
            delete_misses = counters.delete_misses,
            delete_hits = sum(|class| class.delete_hits),
            incr_misses = counters.count_misses[0],
            incr_hits = sum(|class| class.count_hits[0]),
            decr_misses = counters.count_misses[1],
            decr_hits = sum(|class| class.count_hits[1]),
            cas_misses = counters.cas_misses,
            cas_hits = sum(|class| class.cas_hits),
            cas_badval = sum(|class| class.cas_badval),
            touch_hits = touch_hits,
            touch_misses = counters.touch_misses,
            store_too_large = counters.store_too_large,
            store_no_memory = counters.store_no_memory,
            auth_cmds = 0,
            auth_errors = 0,
            bytes_read = counters.bytes_read,
            bytes_written = counters.bytes_written,
        );
    }

    fn list_memory(&self, stats: &mut Stats) {
        let (settings, figures, classes) = (self.settings(), self.figures(), self.classes());
        let sum = |of: fn(&ClassCounters) -> u64| {
            classes.iter().map(|class| of(&class.counters)).sum::<u64>()
        };
        let hash_power = (16..).find(|power| figures.items <= 3 << (power - 1)).unwrap_or(16);
        list!(
            stats,
            limit_maxbytes = settings.memory.0,
            accepting_conns = 1,
            listen_disabled_num = 0,
            time_in_listen_disabled_us = 0,
            threads = 1,
            conn_yields = 0,
            hash_power_level = hash_power,
            hash_bytes = 8u64 << hash_power,
            hash_is_expanding = 0,
            slab_reassign_rescues = figures.mover.rescues,
            slab_reassign_chunk_rescues = figures.mover.chunk_rescues,
            slab_reassign_evictions_nomem = figures.mover.evictions_nomem,
        );
        stats.zeros(
            "slab_reassign_inline_reclaim slab_reassign_busy_items slab_reassign_busy_deletes \
             slab_reassign_running",
        );
        list!(stats, slabs_moved = figures.mover.slabs_moved);
        if settings.lru_crawler {
            stats.zeros("lru_crawler_running lru_crawler_starts");
        }
        if settings.lru_maintainer {
            list!(stats, lru_maintainer_juggles = self.engine.now() - BOOT_TIME);
        }
        stats.zeros(
            "malloc_fails log_worker_dropped log_worker_written log_watcher_skipped \
             log_watcher_sent log_watchers unexpected_napi_ids round_robin_fallback",
        );
        list!(
            stats,
            bytes = figures.bytes,
            curr_items = figures.items,
            total_items = figures.total_items,
            slab_global_page_pool = figures.pooled_pages,
            expired_unfetched = sum(|class| class.expired_unfetched),
            evicted_unfetched = sum(|class| class.evicted_unfetched),
        );
        if settings.lru_maintainer {
            list!(stats, evicted_active = 0);
        }
        list!(stats, evictions = figures.evictions, reclaimed = sum(|class| class.reclaimed));
        self.list_background_work(stats, sum);
        if settings.lru_maintainer {
            list!(stats, lru_bumps_dropped = 0);
        }
    }

    fn list_background_work(
        &self,
        stats: &mut Stats,
        get: impl Fn(fn(&ClassCounters) -> u64) -> u64,
    ) {
        list!(
            stats,
            crawler_reclaimed = get(|class| class.crawler_reclaimed),
            crawler_items_checked = get(|class| class.crawler_items_checked),
            lrutail_reflocked = 0,
        );
        if self.settings().lru_maintainer {
            list!(
                stats,
                moves_to_cold = get(|class| class.moves_to_cold),
                moves_to_warm = get(|class| class.moves_to_warm),
                moves_within_lru = get(|class| class.moves_within_lru),
                direct_reclaims = get(|class| class.direct_reclaims),
            );
        }
    }

    fn list_items(&self, stats: &mut Stats) {
        let maintained = self.settings().lru_maintainer;
        for class in self.classes().into_iter().filter(|class| class.items > 0) {
            let ClassFigures { id, queue_items, queue_ages, counters, .. } = class;
            stats.prefix = format!("items:{id}:");
            list!(stats, number = class.items);
            if maintained {
                let [hot, warm, cold] = queue_items;
                list!(stats, number_hot = hot, number_warm = warm, number_cold = cold);
                list!(stats, age_hot = queue_ages[0], age_warm = queue_ages[1]);
            }
            list!(
                stats,
                age = queue_ages[2],
                mem_requested = class.bytes,
                evicted = counters.evicted,
                evicted_nonzero = counters.evicted_nonzero,
                evicted_time = counters.evicted_time,
                outofmemory = counters.outofmemory,
                tailrepairs = 0,
                reclaimed = counters.reclaimed,
                expired_unfetched = counters.expired_unfetched,
                evicted_unfetched = counters.evicted_unfetched,
            );
            if maintained {
                list!(stats, evicted_active = 0);
            }
            self.list_background_work(stats, |of| of(&counters));
            if maintained {
                let [hot, warm, cold] = self.counters.classes[id - 1].get_hits;
                list!(stats, hits_to_hot = hot, hits_to_warm = warm, hits_to_cold = cold);
                list!(stats, hits_to_temp = 0);
            }
        }
    }

    fn list_slabs(&self, stats: &mut Stats) {
        let classes = self.classes();
        for class in &classes {
            let hits = self.counters.classes[class.id - 1];
            stats.prefix = format!("{}:", class.id);
            list!(
                stats,
                chunk_size = class.chunk_size,
                chunks_per_page = class.chunks_per_page,
                total_pages = class.pages,
                total_chunks = class.used_chunks + class.free_chunks,
                used_chunks = class.used_chunks,
                free_chunks = class.free_chunks,
                free_chunks_end = 0,
                get_hits = hits.get_hits.iter().sum::<u64>(),
                cmd_set = hits.cmd_set,
                delete_hits = hits.delete_hits,
                incr_hits = hits.count_hits[0],
                decr_hits = hits.count_hits[1],
                cas_hits = hits.cas_hits,
                cas_badval = hits.cas_badval,
                touch_hits = hits.touch_hits,
            );
        }
        stats.prefix.clear();
        list!(
            stats,
            active_slabs = classes.len(),
            total_malloced = self.figures().pages * PAGE_SIZE
        );
    }

    fn list_sizes(&self, stats: &mut Stats) {
        let Some(first_cas) = self.tuning.sizes_from else {
            return list!(stats, sizes_status = "disabled");
        };
        let mut counts = BTreeMap::<u32, u64>::new();
        let is_counted = |&slot: &u32| self.engine.item(slot).payload.cas >= first_cas;
        for slot in self.engine.slots(0).filter(is_counted) {
            *counts.entry(self.engine.size(slot).next_multiple_of(32)).or_default() += 1;
        }
        counts.into_iter().for_each(|(size, count)| stats.add(&size.to_string(), count));
    }

    fn list_settings(&self, stats: &mut Stats) {
        let (settings, identity, tuning) = (self.settings(), &self.identity, &self.tuning);
        list!(
            stats,
            maxbytes = settings.memory.0,
            maxconns = identity.max_connections,
            tcpport = identity.port,
            udpport = 0,
            inter = identity.interface.as_deref().unwrap_or("NULL"),
            verbosity = tuning.verbosity,
            oldest = self.engine.flush.time,
            evictions = if settings.evictions { "on" } else { "off" },
            domain_socket = identity.socket.as_deref().unwrap_or("NULL"),
            umask = 700,
            shutdown_command = "no",
            growth_factor = format!("{:.2}", settings.growth_factor),
            chunk_size = settings.min_space,
            num_threads = 1,
            num_threads_per_udp = 1,
            stat_key_prefix = ":",
            detail_enabled = yes(self.counters.detail_enabled),
            reqs_per_event = 20,
            cas_enabled = yes(settings.cas),
            tcp_backlog = 1024,
            binding_protocol = "auto-negotiate",
            auth_enabled_sasl = "no",
            auth_enabled_ascii = "no",
            item_size_max = settings.max_item_size.0,
            maxconns_fast = "yes",
            hashpower_init = 0,
            slab_reassign = "yes",
            slab_automove = tuning.last_donor.map_or(settings.slab_automove.into(), |_| 2u8),
            slab_automove_ratio = format!("{:.2}", settings.slab_automove_ratio),
            slab_automove_window = settings.automove_window(),
            slab_chunk_max = settings.slab_chunk_max.0,
            lru_crawler = yes(settings.lru_crawler),
            lru_crawler_sleep = tuning.crawler_sleep.unwrap_or(100),
            lru_crawler_tocrawl = tuning.crawler_limit,
            tail_repair_time = 0,
            flush_enabled = "yes",
            dump_enabled = "yes",
            hash_algorithm = "murmur3",
            lru_maintainer_thread = yes(settings.lru_maintainer),
            lru_segmented = yes(self.engine.segmented),
            hot_lru_pct = settings.hot_lru_pct,
            warm_lru_pct = settings.warm_lru_pct,
            hot_max_factor = format!("{:.2}", settings.hot_max_factor),
            warm_max_factor = format!("{:.2}", settings.warm_max_factor),
            temp_lru = "no",
            temporary_ttl = 61,
            idle_timeout = 0,
            watcher_logbuf_size = 262_144,
            worker_logbuf_size = 65_536,
            read_buf_mem_limit = 0,
            track_sizes = yes(tuning.sizes_from.is_some()),
            inline_ascii_response = "no",
            num_napi_ids = "(null)",
            memory_file = "(null)",
        );
    }
}

//! Answers to `stats` and to the commands that inspect or tune the server.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::{Backlog, Exchange, OUTPUT_BATCH};
use crate::protocol::words::{put_line, put_number, signed32, unsigned32};
use crate::protocol::{BAD_FORMAT, ERROR, Reply, Words};
use crate::store::engine::Slot;
use crate::store::rules::NEVER;
use crate::units::{Duration, Size};

const OK: &str = "OK";

/// Class numbers are below this, whether or not the class exists.
const CLASS_LIMIT: u32 = 64;

/// The most that `stats cachedump` sends.
const MAX_CACHEDUMP: usize = 2 << 20;

/// What `watch` can ask for. The store keeps no log, and answers as a server started with `-W`.
const LOGS: &[u8] = b"fetchers mutations evictions connevents sysevents rawcmds";

/// The bytes of a key that a metadump writes with a percent sign.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An error line, or the line of a success.
type Answer = Result<&'static str, &'static str>;

fn real(word: &[u8]) -> Option<f64> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// The classes that a list names, as one bit for each, class 1 lowest.
fn class_set(list: &[u8]) -> Result<u64, &'static str> {
    if list == b"all" {
        return Ok(u64::MAX);
    }
    list.split(|&byte| byte == b',').filter(|id| !id.is_empty()).try_fold(0, |set, id| {
        let id = unsigned32(id).filter(|id| (1..CLASS_LIMIT).contains(id));
        Ok(set | 1 << (id.ok_or("BADCLASS invalid class id")? - 1))
    })
}

impl Exchange<'_> {
    pub(super) fn stats(&mut self, mut arguments: Words<'_>) {
        let group = arguments.next().unwrap_or_default();
        let last_line = match (group, arguments.next(), arguments.next()) {
            (b"detail", Some(b"dump"), _) => {
                let dump = self.prefix_dump();
                return self.out.extend_from_slice(&dump);
            }
            (b"detail", Some(word), _) if self.switch_detail(word) => OK,
            (b"detail", ..) => "CLIENT_ERROR usage: stats detail on|off|dump",
            (b"cachedump", Some(id), Some(limit)) => self.cachedump(id, limit),
            (b"cachedump", ..) => "CLIENT_ERROR bad command line",
            _ => {
                let Some(stats) = self.store.listing(group) else {
                    return put_line(self.out, ERROR);
                };
                for (name, value) in &stats.lines {
                    Reply::Stat { name: name.as_bytes(), value: value.as_bytes() }.encode(self.out);
                }
                match group {
                    b"reset" => "RESET",
                    // The real server forgets to end these two listings.
                    b"sizes_enable" | b"sizes_disable" => return,
                    _ => "END",
                }
            }
        };
        put_line(self.out, last_line);
    }

    /// Acts on `stats detail on` or `off`, and says whether it was either.
    pub(super) fn switch_detail(&mut self, word: &[u8]) -> bool {
        let is_switch = word == b"on" || word == b"off";
        if is_switch {
            self.store.counters.detail_enabled = word == b"on";
        }
        is_switch
    }

    pub(super) fn prefix_dump(&self) -> Vec<u8> {
        let mut dump = Vec::new();
        for (prefix, counts) in &self.store.counters.prefixes {
            dump.extend_from_slice(b"PREFIX ");
            dump.extend_from_slice(prefix);
            put_number(&mut dump, b" get ", counts.gets);
            put_number(&mut dump, b" hit ", counts.hits);
            put_number(&mut dump, b" set ", counts.sets);
            put_number(&mut dump, b" del ", counts.deletes);
            put_line(&mut dump, "");
        }
        put_line(&mut dump, "END");
        dump
    }

    fn cachedump(&mut self, id: &[u8], limit: &[u8]) -> &'static str {
        let Some((id, limit)) = unsigned32(id).zip(unsigned32(limit)) else { return BAD_FORMAT };
        if id >= CLASS_LIMIT {
            return "CLIENT_ERROR Illegal slab id";
        }
        let (engine, end) = (&mut self.store.engine, self.out.len() + MAX_CACHEDUMP);
        let Some(class) = (id as usize).checked_sub(1).filter(|&at| at < engine.class_count())
        else {
            return "END";
        };
        // Only the cold queue is listed, and the real maintainer would have filled it by now.
        engine.settle(class);
        let items = engine.cold_items(class).map(|slot| engine.item(slot));
        let limit = if limit == 0 { usize::MAX } else { limit as usize };
        for item in items.filter(|item| !item.payload.base64).take(limit) {
            if self.out.len() > end {
                break;
            }
            let epoch = if item.expires() == NEVER { 0 } else { self.store.epoch };
            self.out.extend_from_slice(b"ITEM ");
            self.out.extend_from_slice(item.key());
            put_number(self.out, b" [", item.value().len());
            put_number(self.out, b" b; ", epoch + u64::from(item.expires()));
            put_line(self.out, " s]");
        }
        "END"
    }

    pub(super) fn admin(&mut self, name: &[u8], arguments: Words<'_>) {
        let words: Vec<&[u8]> = arguments.collect();
        let (answer, heeds_noreply) = match (name, &words[..]) {
            (b"lru_crawler", [b"metadump" | b"crawl", _]) if !self.store.settings().lru_crawler => {
                (Err("CLIENT_ERROR lru crawler disabled"), false)
            }
            (b"lru_crawler", [b"metadump", _]) if self.is_pipelined => {
                (Err("ERROR cannot pipeline other commands before metadump"), false)
            }
            (b"lru_crawler", [b"metadump", list]) => {
                match class_set(if *list == b"hash" { b"all" } else { list }) {
                    Ok(classes) => return self.dump_items(0, classes),
                    Err(line) => (Err(line), false),
                }
            }
            (b"lru_crawler", words) => (self.crawler(words), false),
            (b"slabs", [b"reassign", from, to]) => (self.reassign(from, to), false),
            (b"slabs", [b"automove", words @ ..]) => (self.automove(words), !words.is_empty()),
            (b"lru", words) => (self.lru(words), true),
            (b"cache_memlimit", [limit] | [limit, _]) => (self.memory_limit(limit), true),
            (b"debugtime", [seconds]) if self.store.identity.debugtime => {
                let by = unsigned32(seconds).map(|seconds| Duration::seconds(seconds.into()));
                (by.and_then(|by| self.store.advance(by).ok()).map(|()| OK).ok_or(ERROR), false)
            }
            (b"shutdown", _) => (Err("ERROR: shutdown not enabled"), false),
            (b"watch", logs) if logs.iter().all(|log| Words(LOGS).any(|known| known == *log)) => {
                (Err("CLIENT_ERROR watch commands not allowed"), true)
            }
            _ => (Err(ERROR), false),
        };
        if !(heeds_noreply && words.last().is_some_and(|word| word == b"noreply")) {
            put_line(self.out, answer.unwrap_or_else(|line| line));
        }
    }

    /// Lists the live items of `classes` from slot `next` on, pausing when the output is full.
    pub(super) fn dump_items(&mut self, mut next: Slot, classes: u64) {
        while self.out.len() < OUTPUT_BATCH {
            let (engine, epoch) = (&self.store.engine, self.store.epoch);
            let is_wanted = |&slot: &Slot| {
                classes >> engine.listing(slot).0 & 1 == 1
                    && engine.cause_of_death(engine.item(slot)).is_none()
            };
            let Some(slot) = engine.slots(next).find(is_wanted) else {
                return put_line(self.out, "END");
            };
            let item = engine.item(slot);
            self.out.extend_from_slice(b"key=");
            self.out.extend(percent_encode(item.key(), ESCAPED).flat_map(str::bytes));
            let date = |time: u32| epoch + u64::from(time);
            let expiry = if item.expires() == NEVER { -1 } else { date(item.expires()) as i64 };
            self.put_item_details(slot, expiry, date(item.time));
            self.out.push(b'\n');
            next = slot + 1;
        }
        self.backlog.push_back(Backlog::Dump { next, classes });
    }

    fn crawler(&mut self, words: &[&[u8]]) -> Answer {
        let (engine, tuning) = (&mut self.store.engine, &mut self.store.tuning);
        match words {
            [b"crawl", b"hash"] => return Err("ERROR an unknown error happened"),
            [b"crawl", list] => {
                let classes = class_set(list)?;
                let wanted = (0..engine.class_count()).filter(|class| classes >> class & 1 == 1);
                wanted.for_each(|class| engine.crawl_class(class));
            }
            [b"tocrawl", count] => tuning.crawler_limit = unsigned32(count).ok_or(BAD_FORMAT)?,
            [b"sleep", micros] => match unsigned32(micros).ok_or(BAD_FORMAT)? {
                1_000_001.. => return Err("CLIENT_ERROR sleep must be one second or less"),
                micros => tuning.crawler_sleep = Some(micros),
            },
            [b"enable"] if engine.settings.lru_crawler => {
                return Err("ERROR failed to start lru crawler thread");
            }
            [b"enable"] => engine.settings.lru_crawler = true,
            [b"disable"] => engine.settings.lru_crawler = false,
            _ => return Err(ERROR),
        }
        Ok(OK)
    }

    /// `slabs reassign`. Class 0 is the pool, and -1 any class that can spare a page.
    fn reassign(&mut self, from: &[u8], to: &[u8]) -> Answer {
        let (from, to) = signed32(from).zip(signed32(to)).ok_or(BAD_FORMAT)?;
        if from == to {
            return Err("SAME src and dst class are identical");
        }
        let engine = &mut self.store.engine;
        let pages = |id: i32| match id {
            0 => engine.figures().pooled_pages,
            _ => engine.pages_and_evictions(id as usize - 1).0,
        };
        let last = engine.class_count() as i32;
        let any = || (1..=last).find(|&id| id != to && pages(id) > 1).unwrap_or(-1);
        let from = if from == -1 { any() } else { from };
        if !(0..=last).contains(&from) || !(0..=last).contains(&to) {
            return Err("BADCLASS invalid src or dst class id");
        }
        if pages(from) < 2 {
            return Err("NOSPARE source class has no spare pages");
        }
        match from {
            0 => engine.move_pooled_page(to as usize - 1),
            _ => engine.move_page(from as usize - 1, (to as usize).checked_sub(1)),
        }
        Ok(OK)
    }

    fn automove(&mut self, words: &[&[u8]]) -> Answer {
        let last_class = self.store.engine.class_count() - 1;
        let settings = &mut self.store.engine.settings;
        match words {
            [b"ratio", ratio, ..] => settings.slab_automove_ratio = real(ratio).ok_or(ERROR)?,
            [] | [b"ratio"] => return Err(ERROR),
            [level, ..] => match unsigned32(level).ok_or(BAD_FORMAT)? {
                level @ 0..=2 => {
                    settings.slab_automove = level == 1;
                    self.store.tuning.last_donor = (level == 2).then_some(last_class);
                }
                _ => return Err(ERROR),
            },
        }
        Ok(OK)
    }

    fn lru(&mut self, words: &[&[u8]]) -> Answer {
        let engine = &mut self.store.engine;
        let settings = &mut engine.settings;
        match words {
            [b"tune", hot, warm, hot_factor, warm_factor, ..] => {
                let (hot, warm) = unsigned32(hot).zip(unsigned32(warm)).ok_or(ERROR)?;
                let factors = real(hot_factor).zip(real(warm_factor)).ok_or(ERROR)?;
                if hot.saturating_add(warm) > 80 {
                    return Err("ERROR hot and warm pcts must not exceed 80");
                }
                if factors.0 <= 0.0 || factors.1 <= 0.0 {
                    return Err("ERROR hot/warm age factors must be greater than 0");
                }
                (settings.hot_lru_pct, settings.warm_lru_pct) = (hot, warm);
                (settings.hot_max_factor, settings.warm_max_factor) = factors;
            }
            _ if !settings.lru_maintainer => return Err(ERROR),
            [b"mode", b"flat", ..] => engine.segmented = false,
            [b"mode", b"segmented", ..] => engine.segmented = true,
            [b"temp_ttl", ttl, ..] if signed32(ttl).is_some() => {}
            _ => return Err(ERROR),
        }
        Ok(OK)
    }

    fn memory_limit(&mut self, mebibytes: &[u8]) -> Answer {
        match unsigned32(mebibytes).ok_or(ERROR)? {
            ..8 => Err("MEMLIMIT_TOO_SMALL cannot set maxbytes to less than 8m"),
            1_000_000_001.. => Err("MEMLIMIT_ADJUST_FAILED input value is megabytes not bytes"),
            mebibytes => {
                self.store.engine.set_memory(Size::mib(mebibytes.into()));
                Ok(OK)
            }
        }
    }
}

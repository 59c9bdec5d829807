//! What a server said about itself, read from saved `stats` and metadump output.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::analysis::capacity::families::Families;
use crate::keys::key_text;
use crate::traffic::LogLine;
use crate::{Error, Result};

/// memcached has at most 63 classes, and a few hundred statistics.
const MAX_CLASS: u32 = 255;
const MAX_STATISTICS: usize = 100_000;

/// Sizes and dates are counted exactly until there are this many, and then ever more coarsely.
const EXACT_VALUES: usize = 1 << 17;

/// Items, and the sum of their sizes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Held {
    pub(super) items: u64,
    pub(super) bytes: u64,
}

impl Held {
    pub(super) fn add(&mut self, more: Self) {
        self.items = self.items.saturating_add(more.items);
        self.bytes = self.bytes.saturating_add(more.bytes);
    }
}

/// The items of a metadump.
#[derive(Default)]
pub(super) struct Dump {
    pub(super) all: Held,
    pub(super) unread: Held,
    pub(super) by_class: BTreeMap<u32, Held>,
    /// The items of each size, rounded up to memcached's alignment.
    pub(super) by_size: BTreeMap<u64, u64>,
    /// By Unix time of expiry; 0 for never.
    pub(super) by_expiry: BTreeMap<u64, Held>,
    pub(super) families: Families<Held>,
    pub(super) latest_access: u64,
}

#[derive(Default)]
pub(super) struct Saved {
    /// `stats` and `stats settings`.
    general: BTreeMap<String, String>,
    /// `stats slabs` and `stats items`.
    pub(super) classes: BTreeMap<u32, BTreeMap<String, u64>>,
    /// `stats sizes`: the items in each step of 32 bytes, by its upper end.
    pub(super) sizes: BTreeMap<u64, u64>,
    pub(super) dump: Dump,
    /// Whether a statistic came twice with different values.
    pub(super) repeated: bool,
    /// The servers of a capture, the one to inspect, and whether the current lines are another's.
    pub(super) servers: IndexSet<String>,
    wanted: Option<String>,
    skipping: bool,
    /// How many different statistics there have been.
    statistics: usize,
    /// Whether the current file has had a line that a server wrote.
    recognised: bool,
}

impl Saved {
    pub(super) fn new(wanted: Option<String>) -> Self {
        Self { wanted, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.general.is_empty()
            && self.classes.is_empty()
            && self.sizes.is_empty()
            && self.dump.all.items == 0
    }

    /// A statistic or setting of the whole server.
    pub(super) fn get<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.general.get(name)?.parse().ok()
    }

    /// The server of a capture that is inspected.
    pub(super) fn server(&self) -> Option<&String> {
        self.wanted.as_ref()
    }

    /// Takes in a line. Others than statistics and items, such as a terminal's, are passed over.
    pub(super) fn read(&mut self, line: &[u8]) -> Result<()> {
        let line = line.trim_ascii();
        let start = line[..line.len().min(4)].to_ascii_uppercase();
        self.recognised |= [&b"STAT"[..], b"KEY=", b"END"].contains(&&*start);
        if line.starts_with(b"# memtwin") {
            self.enter_section(LogLine(line));
        } else if line.starts_with(b"key=") && !self.skipping {
            self.read_item(LogLine(line))?;
        } else if start == b"STAT" && !self.skipping {
            let line = key_text(line);
            let mut words = line.split_ascii_whitespace();
            if let (Some(4), Some(name)) = (words.next().map(str::len), words.next()) {
                self.read_statistic(&name.to_lowercase(), words.next().unwrap_or(""))?;
            }
        }
        Ok(())
    }

    pub(super) fn end_file(&mut self) -> Result<()> {
        self.skipping = false;
        if std::mem::take(&mut self.recognised) {
            return Ok(());
        }
        Err(Error::malformed("no line starts with STAT or key=, as memcached's output does"))
    }

    fn enter_section(&mut self, line: LogLine<'_>) {
        let [address, section] = line.fields(["address", "section"]);
        let Some(address) = address.value.map(key_text) else { return };
        let wanted = self.wanted.get_or_insert_with(|| address.clone());
        self.skipping = *wanted != address || section.value == Some(b"before");
        if self.servers.len() < MAX_STATISTICS {
            self.servers.insert(address);
        }
    }

    fn read_statistic(&mut self, name: &str, value: &str) -> Result<()> {
        let number = || {
            let not_whole =
                |_| Error::malformed(format!("{name} is {value:?}, not a whole number"));
            // Beyond this a figure is no server's, and sums of figures could overflow.
            value.parse::<u64>().map(|number| number.min(1 << 48)).map_err(not_whole)
        };
        let class_field = name.strip_prefix("items:").unwrap_or(name).split_once(':');
        let class_field = class_field.and_then(|(id, field)| Some((id.parse().ok()?, field)));
        let changed = if let Some((id @ 1..=MAX_CLASS, field)) = class_field {
            replace(self.classes.entry(id).or_default(), field.into(), number()?)
        } else if let Ok(size) = name.parse::<u32>() {
            replace(&mut self.sizes, size.into(), number()?)
        } else {
            // `stats` counts evictions, and `stats settings` says under that name if they are on.
            let name = if name == "evictions" && number().is_err() { "evicting" } else { name };
            replace(&mut self.general, name.into(), value.into())
        };
        if changed == Some(true) && name == "pid" {
            return Err(Error::malformed("this is a second server; inspect one at a time"));
        }
        self.repeated |= changed == Some(true);
        self.statistics += usize::from(changed.is_none());
        if self.statistics > MAX_STATISTICS {
            return Err(Error::limit("there are over 100,000 different statistics"));
        }
        Ok(())
    }

    fn read_item(&mut self, line: LogLine<'_>) -> Result<()> {
        let [key, exp, la, fetch, cls, size] =
            line.fields(["key", "exp", "la", "fetch", "cls", "size"]);
        let item = Held { items: 1, bytes: size.number::<u32>()?.into() };
        let dump = &mut self.dump;
        dump.all.add(item);
        if fetch.bytes()? == b"no" {
            dump.unread.add(item);
        }
        dump.by_class.entry(cls.number::<u8>()?.into()).or_default().add(item);
        let step = |values: usize| 1 << (6 * (values / EXACT_VALUES));
        let size = item.bytes.next_multiple_of(8 * step(dump.by_size.len()));
        *dump.by_size.entry(size).or_default() += 1;
        let expiry = exp.number::<i64>()?.clamp(0, u32::MAX.into()) as u64;
        let expiry = expiry.next_multiple_of(step(dump.by_expiry.len()));
        dump.by_expiry.entry(expiry).or_default().add(item);
        dump.latest_access = dump.latest_access.max(la.number::<u32>()?.into());
        let family = dump.families.index_of(&key.key()?);
        dump.families.at(family).add(item);
        Ok(())
    }
}

/// Sets a statistic and, if it was already there, says whether it has changed.
fn replace<K: Ord, V: Clone + PartialEq>(
    all: &mut BTreeMap<K, V>,
    name: K,
    new: V,
) -> Option<bool> {
    all.insert(name, new.clone()).map(|old| old != new)
}

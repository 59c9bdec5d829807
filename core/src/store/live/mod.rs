//! The store: a memcached with real keys and values, and a clock that its owner moves.

mod client;
mod commands;
mod counters;
mod stats;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

pub use client::{CasOutcome, Found};
pub(super) use commands::{CountError, Item, Stored, Update, WriteError};
use counters::Counters;

use super::engine::Engine;
use super::rules::{self, BOOT_TIME};
use super::{ClassFigures, MemoryFigures, StoreSettings};
use crate::units::Duration;
use crate::{Error, Result};

/// The last second that the clock can show: in 2106, where unsigned 32-bit Unix time ends.
const END_OF_TIME: Duration = Duration::seconds(u32::MAX as u64);

/// What a store reports about the process around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerIdentity {
    /// The process's id.
    pub pid: u32,
    /// The TCP port, or 0.
    pub port: u16,
    /// The addresses listened on, if they were named.
    pub interface: Option<String>,
    /// The path of the Unix socket, if there is one.
    pub socket: Option<String>,
    /// The most connections at once (`-c`).
    pub max_connections: u32,
    /// Whether clients may move the clock with `debugtime SECONDS`, as in a debug build.
    pub debugtime: bool,
}

impl Default for ServerIdentity {
    fn default() -> Self {
        let (interface, socket) = (None, None);
        Self { pid: 0, port: 0, interface, socket, max_connections: 1024, debugtime: false }
    }
}

/// What connections hold. Each gives its share back when it is dropped, with no need of the store.
#[derive(Debug, Default)]
pub(super) struct Gauges {
    pub(super) connections: AtomicUsize,
    pub(super) buffered_bytes: AtomicU64,
}

/// Settings that commands change and `stats settings` shows, beyond the engine's.
#[derive(Debug, Default)]
pub(super) struct Tuning {
    pub(super) verbosity: u32,
    pub(super) crawler_sleep: Option<u32>,
    pub(super) crawler_limit: u32,
    /// `slabs automove 2`: every eviction takes a page, from the class after this one.
    pub(super) last_donor: Option<usize>,
    /// The first CAS token that `stats sizes` counts, if it is on.
    pub(super) sizes_from: Option<u64>,
}

/// A memcached in memory. Its clock moves only with [`Store::advance`].
///
/// ```
/// use memtwin_core::store::{Store, StoreSettings};
/// use memtwin_core::units::Duration;
///
/// let mut store = Store::new(&StoreSettings::default(), Duration::seconds(1_800_000_000))?;
/// store.set(b"k", b"v", 60, 0)?;
/// assert_eq!(store.connect().exchange(&mut store, b"get k\r\n")?, b"VALUE k 0 1\r\nv\r\nEND\r\n");
/// store.advance(Duration::seconds(60))?;
/// assert_eq!(store.get(b"k")?, None);
/// # Ok::<(), memtwin_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Store {
    pub(super) engine: Engine<Stored>,
    pub(super) counters: Counters,
    pub(super) gauges: Arc<Gauges>,
    pub(super) tuning: Tuning,
    /// What it reports about the process around it.
    pub identity: ServerIdentity,
    /// The Unix time at which the engine's clock read 0.
    pub(super) epoch: u64,
    time: Duration,
    last_cas: u64,
    started_with: StoreSettings,
}

impl Store {
    /// An empty store whose clock shows the Unix time `time`.
    pub fn new(settings: &StoreSettings, time: Duration) -> Result<Self> {
        let engine = Engine::new(settings, 1.0)?;
        if settings.max_item_size.0 > settings.memory.0 / 2 {
            let (memory, item) = (settings.memory, settings.max_item_size);
            let reason = format!("{memory} is less than twice the item size limit of {item}");
            return Err(Error::value(reason).in_field("memory"));
        }
        if !(Duration::seconds(BOOT_TIME.into())..=END_OF_TIME).contains(&time) {
            return Err(Error::value("the time must be between 1970 and 2106").in_field("time"));
        }
        let mut store = Self {
            counters: Counters::new(engine.class_count()),
            engine,
            gauges: Arc::default(),
            tuning: Tuning::default(),
            identity: ServerIdentity::default(),
            epoch: time.0 / Duration::SECOND - u64::from(BOOT_TIME),
            time,
            last_cas: 0,
            started_with: settings.clone(),
        };
        if settings.track_sizes {
            store.track_sizes();
        }
        Ok(store)
    }

    /// Starts again with nothing stored and nothing counted. The clock goes on.
    pub fn restart(&mut self) -> Result<()> {
        let (identity, gauges) = (self.identity.clone(), Arc::clone(&self.gauges));
        *self = Self { identity, gauges, ..Self::new(&self.started_with, self.time)? };
        Ok(())
    }

    /// Moves the clock forward, with the background work of the seconds between.
    #[inline]
    pub fn advance(&mut self, by: Duration) -> Result<()> {
        let time = Duration(self.time.0.saturating_add(by.0));
        if time > END_OF_TIME {
            return Err(Error::limit("memcached's clock ends in the year 2106"));
        }
        self.time = time;
        let second = (time.0 / Duration::SECOND - self.epoch) as u32;
        if second > self.engine.now() {
            self.engine.advance_to(second);
        }
        Ok(())
    }

    /// Moves the clock by what a user wrote, such as `90` or `2 days`.
    pub fn advance_by_text(&mut self, seconds: &str) -> Result<()> {
        seconds.parse().and_then(|by| self.advance(by)).map_err(|error| error.in_field("seconds"))
    }

    /// The Unix time on its clock.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// Its settings, as commands have left them.
    pub fn settings(&self) -> &StoreSettings {
        &self.engine.settings
    }

    /// The slab classes that have a page.
    pub fn classes(&self) -> Vec<ClassFigures> {
        self.engine.class_figures().into_iter().filter(|class| class.pages > 0).collect()
    }

    /// The totals over all classes.
    pub fn figures(&self) -> MemoryFigures {
        self.engine.figures()
    }

    #[inline]
    pub(super) fn deadline(&self, ttl: impl Into<i64>) -> u32 {
        rules::wide_deadline(ttl.into(), self.engine.now(), self.epoch)
    }

    /// A new CAS token, or 0 on a server without them.
    #[inline]
    pub(super) fn next_cas(&mut self) -> u64 {
        self.last_cas += u64::from(self.engine.settings.cas);
        self.last_cas
    }

    pub(super) fn track_sizes(&mut self) {
        if self.tuning.sizes_from.is_none() {
            self.tuning.sizes_from = Some(self.next_cas());
        }
    }
}

//! A store that a server's thread and its owner both use, on a frozen or a real clock.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use memtwin_core::store::{Store, StoreSettings};
use memtwin_core::units::Duration;
use memtwin_core::{Result, request};
use serde::Deserialize;

/// What moves a store's clock, besides [`Store::advance`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// Time passes as it does outside.
    #[default]
    Real,
    /// Time stands still.
    Frozen,
}

#[derive(Debug)]
struct Clocked {
    store: Store,
    /// For a real clock: when it started, and how much of the time since the store has been given.
    real: Option<(Instant, Duration)>,
}

/// A handle on a store. Clones share it.
#[derive(Clone, Debug)]
pub struct SharedStore(Arc<Mutex<Clocked>>);

struct Guard<'a>(MutexGuard<'a, Clocked>);

impl SharedStore {
    /// An empty store whose clock starts at the Unix time `time`, or else now.
    pub fn new(settings: &StoreSettings, clock: Clock, time: Option<Duration>) -> Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (now, real) = match clock {
            Clock::Real => (Duration(now.as_micros() as u64), Some((Instant::now(), Duration(0)))),
            Clock::Frozen => (Duration::seconds(now.as_secs()), None),
        };
        let mut store = Store::new(settings, time.unwrap_or(now))?;
        store.identity.pid = std::process::id();
        Ok(Self(Arc::new(Mutex::new(Clocked { store, real }))))
    }

    /// The same from a binding, which passes the settings, and `clock` and `time`, as JSON objects.
    pub fn from_json(settings: &str, timing: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Timing {
            clock: Clock,
            time: Option<Duration>,
        }
        let Timing { clock, time } = request::parse(request::json(timing)?)?;
        Self::new(&request::parse(request::json(settings)?)?, clock, time)
    }

    /// The store, with its clock brought up to date. The server waits while it is held.
    #[inline]
    pub fn lock(&self) -> impl DerefMut<Target = Store> {
        let mut guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Clocked { store, real: Some((started, given)) } = &mut *guard {
            let elapsed = Duration(started.elapsed().as_micros() as u64);
            // A clock that has been advanced to the end of time stays there.
            store.advance(Duration(elapsed.0 - given.0)).ok();
            *given = elapsed;
        }
        Guard(guard)
    }
}

impl Deref for Guard<'_> {
    type Target = Store;

    #[inline]
    fn deref(&self) -> &Store {
        &self.0.store
    }
}

impl DerefMut for Guard<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Store {
        &mut self.0.store
    }
}

//! `Store`, its connections and server, and `Parser`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use memtwin::serve::{self, SharedStore};
use memtwin_core::protocol::{self, Direction, Mode};
use memtwin_core::store::{self, CasOutcome};
use memtwin_core::{Error, Result, request};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyString};
use serde_json::json;

use crate::{keys, raise};

type Object<'py> = Bound<'py, PyAny>;

/// Any Python integer, so that one out of range is our error and not an `OverflowError`.
type Integer = i128;

fn in_range<T: TryFrom<Integer>>(field: &str, number: Integer) -> Result<T> {
    number.try_into().map_err(|_| Error::value(format!("{number} is out of range")).in_field(field))
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
fn with_value<T>(value: &Object<'_>, action: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let wrong =
        |_| Error::value("a value is bytes, int, or str that has a UTF-8 form").in_field("value");
    keys::with_bytes(value, action).map_err(wrong)?
}

#[pyclass(frozen, subclass, module = "memtwin._native")]
pub(crate) struct Store(SharedStore);

impl Store {
    /// Any error is raised once the store is unlocked, since raising runs Python code.
    #[inline]
    fn with_key<T>(
        &self,
        key: &Object<'_>,
        action: impl FnOnce(&mut store::Store, &[u8]) -> Result<T>,
    ) -> PyResult<T> {
        let outcome = keys::with_bytes(key, |key| action(&mut self.0.lock(), key));
        outcome.map_err(|error| error.in_field("key")).flatten().map_err(raise)
    }

    #[inline]
    fn write(
        &self,
        mode: Mode,
        key: &Object,
        value: &Object,
        ttl: Integer,
        flags: Integer,
    ) -> PyResult<bool> {
        self.with_key(key, |store, key| {
            let (ttl, flags) = (in_range("ttl", ttl)?, in_range("flags", flags)?);
            with_value(value, |value| store.write(mode, key, value, ttl, flags))
        })
    }

    fn count(
        &self,
        key: &Object<'_>,
        direction: Direction,
        delta: Integer,
    ) -> PyResult<Option<u64>> {
        self.with_key(key, |store, key| store.counter(key, direction, in_range("delta", delta)?))
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(settings: &str, timing: &str) -> PyResult<Self> {
        SharedStore::from_json(settings, timing).map(Self).map_err(raise)
    }

    /// The value, or None on a miss.
    fn get<'py>(&self, key: &Object<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let py = key.py();
        self.with_key(key, |store, key| Ok(store.get(key)?.map(|hit| PyBytes::new(py, hit.value))))
    }

    /// The value of each key that hits.
    fn get_many<'py>(&self, keys: &Object<'py>) -> PyResult<Bound<'py, PyDict>> {
        if keys.is_instance_of::<PyString>() || keys.is_instance_of::<PyBytes>() {
            return Err(raise(Error::request("expected a list of keys, not one").in_field("keys")));
        }
        let hits = PyDict::new(keys.py());
        for key in keys.try_iter()? {
            let key = key?;
            self.get(&key)?.map(|value| hits.set_item(key, value)).transpose()?;
        }
        Ok(hits)
    }

    fn _item<'py>(&self, key: &Object<'py>) -> PyResult<Option<(Bound<'py, PyBytes>, u32, u64)>> {
        let py = key.py();
        self.with_key(key, |store, key| {
            Ok(store.get(key)?.map(|hit| (PyBytes::new(py, hit.value), hit.flags, hit.cas)))
        })
    }

    /// The value, or None on a miss. A hit gets the new TTL.
    fn gat<'py>(&self, key: &Object<'py>, ttl: Integer) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let py = key.py();
        self.with_key(key, |store, key| {
            Ok(store
                .fetch(key, Some(in_range("ttl", ttl)?))?
                .map(|hit| PyBytes::new(py, hit.value)))
        })
    }

    /// Gives an item a new TTL, and says whether there was one.
    fn touch(&self, key: &Object<'_>, ttl: Integer) -> PyResult<bool> {
        self.with_key(key, |store, key| {
            Ok(store.fetch(key, Some(in_range("ttl", ttl)?))?.is_some())
        })
    }

    /// Stores a value. A TTL of 0 is none, and one over 30 days is a Unix time.
    #[pyo3(signature = (key, value, ttl = 0, flags = 0))]
    fn set(
        &self,
        key: &Object<'_>,
        value: &Object<'_>,
        ttl: Integer,
        flags: Integer,
    ) -> PyResult<bool> {
        self.write(Mode::Set, key, value, ttl, flags)
    }

    /// Stores a value if the key is absent, and says whether it did.
    #[pyo3(signature = (key, value, ttl = 0, flags = 0))]
    fn add(
        &self,
        key: &Object<'_>,
        value: &Object<'_>,
        ttl: Integer,
        flags: Integer,
    ) -> PyResult<bool> {
        self.write(Mode::Add, key, value, ttl, flags)
    }

    /// Stores a value if the key is present, and says whether it did.
    #[pyo3(signature = (key, value, ttl = 0, flags = 0))]
    fn replace(
        &self,
        key: &Object<'_>,
        value: &Object<'_>,
        ttl: Integer,
        flags: Integer,
    ) -> PyResult<bool> {
        self.write(Mode::Replace, key, value, ttl, flags)
    }

    /// Adds bytes after a present value, and says whether it did.
    fn append(&self, key: &Object<'_>, value: &Object<'_>) -> PyResult<bool> {
        self.write(Mode::Append, key, value, 0, 0)
    }

    /// Adds bytes before a present value, and says whether it did.
    fn prepend(&self, key: &Object<'_>, value: &Object<'_>) -> PyResult<bool> {
        self.write(Mode::Prepend, key, value, 0, 0)
    }

    /// Stores a value if the item still has the token from `gets`. None means that it is gone.
    #[pyo3(signature = (key, value, cas, ttl = 0, flags = 0))]
    fn cas(
        &self,
        key: &Object<'_>,
        value: &Object<'_>,
        cas: Integer,
        ttl: Integer,
        flags: Integer,
    ) -> PyResult<Option<bool>> {
        let outcome = self.with_key(key, |store, key| {
            let (cas, ttl, flags) =
                (in_range("cas", cas)?, in_range("ttl", ttl)?, in_range("flags", flags)?);
            with_value(value, |value| store.cas(key, value, cas, ttl, flags))
        })?;
        Ok((outcome != CasOutcome::NotFound).then_some(outcome == CasOutcome::Stored))
    }

    /// Deletes an item, and says whether there was one.
    fn delete(&self, key: &Object<'_>) -> PyResult<bool> {
        self.with_key(key, store::Store::delete)
    }

    /// Adds to a counter, wrapping at 2^64. Returns its new value, or None on a miss.
    #[pyo3(signature = (key, delta = 1))]
    fn incr(&self, key: &Object<'_>, delta: Integer) -> PyResult<Option<u64>> {
        self.count(key, Direction::Up, delta)
    }

    /// Takes from a counter, stopping at 0. Returns its new value, or None on a miss.
    #[pyo3(signature = (key, delta = 1))]
    fn decr(&self, key: &Object<'_>, delta: Integer) -> PyResult<Option<u64>> {
        self.count(key, Direction::Down, delta)
    }

    /// Drops every item, now or after `delay` seconds.
    #[pyo3(signature = (delay = 0))]
    fn flush_all(&self, delay: Integer) -> PyResult<()> {
        in_range("delay", delay).map(|delay| self.0.lock().flush_all(delay)).map_err(raise)
    }

    /// The Unix time on the store's clock.
    #[getter]
    fn time(&self) -> f64 {
        self.0.lock().time().as_seconds()
    }

    /// Opens a connection, to speak any of the protocols in raw bytes.
    fn connect(&self) -> Connection {
        Connection { connection: Mutex::new(self.0.lock().connect()), store: self.0.clone() }
    }

    fn _advance(&self, py: Python<'_>, duration: &str) -> PyResult<()> {
        py.detach(|| self.0.lock().advance_by_text(duration)).map_err(raise)
    }

    fn _stats(&self, group: &str) -> PyResult<String> {
        let stats = self.0.lock().stats(group);
        stats.map(|stats| json!(stats).to_string()).map_err(raise)
    }
}

/// One client's connection to a store.
#[pyclass(frozen, module = "memtwin")]
pub(crate) struct Connection {
    connection: Mutex<store::Connection>,
    store: SharedStore,
}

#[pymethods]
impl Connection {
    /// Takes bytes from the client, in pieces of any size, and returns the server's.
    fn feed(&self, data: PyBackedBytes) -> PyResult<Vec<u8>> {
        let reply = locked(&self.connection).exchange(&mut self.store.lock(), &data);
        reply.map_err(raise)
    }

    /// Whether the server has hung up. Later bytes are ignored.
    #[getter]
    fn closed(&self) -> bool {
        locked(&self.connection).is_closed()
    }
}

#[pyclass(frozen, module = "memtwin._native")]
pub(crate) struct Listener(Mutex<serve::Server>);

#[pymethods]
impl Listener {
    #[new]
    fn new(store: &Store, options: &str) -> PyResult<Self> {
        let options = request::json(options).and_then(request::parse);
        let server = options.and_then(|options| serve::Server::start(store.0.clone(), options));
        Ok(Self(Mutex::new(server.map_err(raise)?)))
    }

    fn place(&self) -> (String, Option<(String, u16)>) {
        let server = locked(&self.0);
        (server.address(), server.tcp_address().map(|tcp| (tcp.ip().to_string(), tcp.port())))
    }

    fn is_running(&self) -> bool {
        locked(&self.0).is_running()
    }

    fn stop(&self) {
        locked(&self.0).stop();
    }

    fn restart(&self, keep: bool) -> PyResult<()> {
        let restarted = locked(&self.0).restart(keep);
        restarted.map_err(raise)
    }
}

#[pyclass(frozen, module = "memtwin._native")]
pub(crate) struct Parser(Mutex<protocol::Parser>);

#[pymethods]
impl Parser {
    #[new]
    fn new(side: Option<&str>) -> PyResult<Self> {
        protocol::Parser::for_side(side).map(|parser| Self(Mutex::new(parser))).map_err(raise)
    }

    fn feed(&self, data: PyBackedBytes) -> String {
        json!(locked(&self.0).feed(&data)).to_string()
    }

    fn finish(&self) -> PyResult<()> {
        let finished = locked(&self.0).finish();
        finished.map_err(raise)
    }
}

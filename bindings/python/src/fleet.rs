//! `Fleet` and `Server`.

use std::hash::{DefaultHasher, Hash, Hasher};

use memtwin_core::analysis::placement::fleet_view;
use memtwin_core::{placement, request};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyType};
use serde_json::json;

use crate::{keys, raise};

/// One entry of a fleet's server list.
#[pyclass(frozen, eq, module = "memtwin")]
#[derive(PartialEq)]
pub(crate) struct Server(placement::Server);

#[pymethods]
impl Server {
    #[new]
    #[pyo3(signature = (host, port = 11211, weight = 1, name = None, down = false))]
    fn new(host: &str, port: i64, weight: i64, name: Option<&str>, down: bool) -> PyResult<Self> {
        let fields =
            json!({ "host": host, "port": port, "weight": weight, "name": name, "down": down });
        request::parse(fields).map(Self).map_err(raise)
    }

    #[getter]
    fn host(&self) -> &str {
        &self.0.host
    }

    #[getter]
    fn port(&self) -> u16 {
        self.0.port
    }

    #[getter]
    fn weight(&self) -> u32 {
        self.0.weight
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    #[getter]
    fn down(&self) -> bool {
        self.0.down
    }

    /// `host:port`, with brackets around an IPv6 host.
    #[getter]
    fn address(&self) -> String {
        self.0.address()
    }

    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("json")?.call_method1("loads", (json!(self.0).to_string(),))
    }

    fn __str__(&self) -> String {
        self.0.address()
    }

    fn __repr__(&self) -> String {
        let placement::Server { name, down, .. } = &self.0;
        let name = name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        format!("<Server {}{name}{}>", self.0.entry(), if *down { " (down)" } else { "" })
    }

    fn __hash__(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.0.host, self.0.port).hash(&mut hasher);
        hasher.finish()
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyAny>)> {
        let fields = (self.host(), self.port(), self.weight(), self.name(), self.down());
        Ok((py.get_type::<Self>(), fields.into_pyobject(py)?.into_any()))
    }
}

#[pyclass(frozen, subclass, module = "memtwin._native")]
pub(crate) struct Fleet {
    fleet: placement::Fleet,
    servers: PyOnceLock<Vec<Py<Server>>>,
}

impl Fleet {
    fn server_objects(&self, py: Python<'_>) -> PyResult<&Vec<Py<Server>>> {
        let make = || {
            self.fleet.servers().iter().map(|server| Py::new(py, Server(server.clone()))).collect()
        };
        self.servers.get_or_try_init(py, make)
    }
}

#[pymethods]
impl Fleet {
    #[new]
    fn new(py: Python<'_>, description: &str) -> PyResult<Self> {
        let fleet = py.detach(|| {
            placement::Fleet::from_description(request::json(description)?, &memtwin::native_host())
        });
        Ok(Self { fleet: fleet.map_err(raise)?, servers: PyOnceLock::new() })
    }

    /// The servers, in the order configured.
    #[getter]
    fn servers(&self, py: Python<'_>) -> PyResult<Vec<Py<Server>>> {
        Ok(self.server_objects(py)?.iter().map(|server| server.clone_ref(py)).collect())
    }

    /// The name of the client's profile.
    #[getter]
    fn client(&self) -> &'static str {
        self.fleet.client().name
    }

    /// The server that gets a key, or None where the client would store it nowhere.
    fn locate(&self, key: &Bound<'_, PyAny>) -> PyResult<Option<Py<Server>>> {
        let owner = keys::with_bytes(key, |key| self.fleet.locate(key))
            .map_err(|error| raise(error.in_field("key")))?;
        let servers = self.server_objects(key.py())?;
        Ok(owner.map(|owner| servers[owner].clone_ref(key.py())))
    }

    fn _locate_many<'py>(
        &self,
        keys: &Bound<'py, PyAny>,
        count: usize,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let py = keys.py();
        let mut owners = [0; keys::BATCH];
        PyByteArray::new_with(py, 4 * count, |bytes| {
            let mut slots = bytes.as_chunks_mut().0.iter_mut();
            let mut batches = 0u32;
            keys::visit(keys, &mut |batch| {
                let owners = &mut owners[..batch.len()];
                self.fleet.locate_batch(batch, owners);
                owners
                    .iter()
                    .zip(slots.by_ref())
                    .for_each(|(owner, slot)| *slot = owner.to_ne_bytes());
                // Giving up the GIL for every batch would cost more than the batch takes.
                batches += 1;
                if batches.is_multiple_of(512) {
                    py.detach(|| ());
                    py.check_signals()?;
                }
                Ok(())
            })
        })
    }

    fn _description(&self) -> String {
        json!(self.fleet).to_string()
    }

    fn _options(&self) -> String {
        json!(self.fleet.effective_options()).to_string()
    }

    fn _view(&self) -> String {
        json!(fleet_view(&self.fleet)).to_string()
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.fleet == other.fleet
    }

    fn __repr__(&self) -> String {
        format!("<Fleet: {}>", self.fleet)
    }
}

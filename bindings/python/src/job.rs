//! A job that Python steps, with the GIL released.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};

use memtwin::PacedRun;
use memtwin_core::host::{Attachment, Stream};
use memtwin_core::keys::KeyBuffer;
use memtwin_core::{Error, operations, request};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::{keys, raise};

#[pyclass(frozen, module = "memtwin._native")]
pub(crate) struct Job(Mutex<Option<PacedRun>>);

#[pymethods]
impl Job {
    /// `keys` and `files` are (name, value) pairs. A file is `bytes` or has `read`.
    #[new]
    fn new(
        py: Python<'_>,
        operation: &str,
        request: &str,
        keys: Vec<(String, Bound<'_, PyAny>)>,
        files: Vec<(String, Bound<'_, PyAny>)>,
    ) -> PyResult<Self> {
        let host = memtwin::native_host();
        for (name, given) in keys {
            let mut all = KeyBuffer::default();
            keys::visit(&given, &mut |keys| {
                keys.iter().try_for_each(|key| all.try_push(key)).map_err(raise)
            })?;
            host.attach(name, Attachment::Keys(Arc::new(all)));
        }
        for (name, file) in files {
            let attachment = match file.extract::<PyBackedBytes>() {
                Ok(bytes) => Attachment::Bytes(Arc::from(&*bytes)),
                Err(_) => Attachment::Stream(Some(Stream {
                    name: name.clone(),
                    reader: Box::new(File(file.unbind())),
                    len: None,
                })),
            };
            host.attach(name, attachment);
        }
        let run = py.detach(|| operations::find(operation)?.start(request::json(request)?, &host));
        Ok(Self(Mutex::new(Some(PacedRun::new(run.map_err(raise)?)))))
    }

    /// Works for about 50 ms, and returns the progress as JSON, or None when finished.
    fn step(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let progress = py.detach(|| self.with_run(|run| run.as_mut().map(PacedRun::step)))?;
        Ok((!progress.finished).then(|| serde_json::json!(progress).to_string()))
    }

    /// The report and its view, as JSON.
    fn finish(&self, py: Python<'_>) -> PyResult<(String, String)> {
        py.detach(|| Ok(self.with_run(|run| run.take().map(PacedRun::finish))?.into_json()))
    }
}

impl Job {
    fn with_run<T>(
        &self,
        action: impl FnOnce(&mut Option<PacedRun>) -> Option<memtwin_core::Result<T>>,
    ) -> PyResult<T> {
        let result = action(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
        result.unwrap_or_else(|| Err(Error::request("the job has finished"))).map_err(raise)
    }
}

/// A Python binary file.
struct File(Py<PyAny>);

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = Python::try_attach(|py| {
            self.0
                .bind(py)
                .call_method1("read", (buffer.len(),))?
                .extract::<PyBackedBytes>()
                .map_err(PyErr::from)
        });
        let bytes = read
            .ok_or_else(|| io::Error::other("Python is shutting down"))?
            .map_err(|error| io::Error::other(error.to_string()))?;
        buffer
            .get_mut(..bytes.len())
            .ok_or_else(|| io::Error::other("read() gave too much"))?
            .copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

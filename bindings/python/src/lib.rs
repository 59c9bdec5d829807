//! `memtwin._native`: jobs by name, and thin handles for the hot paths.

mod arrow;
mod fleet;
mod job;
mod keys;
mod store;

use std::ffi::OsString;

use memtwin_core::report::View;
use memtwin_core::request;
use pyo3::prelude::*;

/// Raises the core's error as `memtwin.Error`.
fn raise(error: memtwin_core::Error) -> PyErr {
    Python::attach(|py| {
        let raised = py.import("memtwin._errors")?.call_method1("from_json", (error.to_json(),))?;
        Ok(PyErr::from_value(raised))
    })
    .unwrap_or_else(|failure| failure)
}

fn view(json: &str) -> PyResult<View> {
    request::json(json).and_then(request::parse).map_err(raise)
}

#[pyfunction]
fn view_text(json: &str) -> PyResult<String> {
    Ok(memtwin::render::plain_text(&view(json)?))
}

#[pyfunction]
fn view_fragment(json: &str) -> PyResult<String> {
    Ok(memtwin::render::html_fragment(&view(json)?))
}

#[pyfunction]
fn views_page(views: Vec<String>) -> PyResult<String> {
    Ok(memtwin::render::html_page(
        &views.iter().map(|json| view(json)).collect::<PyResult<Vec<_>>>()?,
    ))
}

#[pyfunction]
fn write_file(path: &str, text: &str) -> PyResult<()> {
    memtwin::native_host().write(path, text.as_bytes()).map_err(raise)
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| memtwin::cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::fleet::{Fleet, Server};
    #[pymodule_export]
    use super::job::Job;
    #[pymodule_export]
    use super::store::{Connection, Listener, Parser, Store};
    #[pymodule_export]
    use super::{main, view_fragment, view_text, views_page, write_file};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

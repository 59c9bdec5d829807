//! A job that JavaScript steps between turns of its event loop.

use std::sync::Arc;

use memtwin_core::analysis::placement;
use memtwin_core::host::Attachment;
use memtwin_core::keys::KeyBuffer;
use memtwin_core::operations::{self, Operation, Run};
use memtwin_core::{Error, Host, request};
use wasm_bindgen::prelude::*;

use crate::files::{Files, host};
use crate::throw;

#[wasm_bindgen]
pub struct Job {
    host: Host,
    run: Option<Run>,
}

#[wasm_bindgen]
impl Job {
    #[wasm_bindgen(constructor)]
    pub fn new(files: Files) -> Self {
        Self { host: host(files), run: None }
    }

    #[wasm_bindgen(js_name = attachBytes)]
    pub fn attach_bytes(&self, name: &str, bytes: Vec<u8>) {
        self.host.attach(name, Attachment::Bytes(bytes.into()));
    }

    #[wasm_bindgen(js_name = attachKeys)]
    pub fn attach_keys(&self, name: &str, data: &[u8], offsets: &[u32]) -> Result<(), JsError> {
        let keys = KeyBuffer::from_offsets(data, offsets).map_err(throw)?;
        self.host.attach(name, Attachment::Keys(Arc::new(keys)));
        Ok(())
    }

    /// Attaches the file of this name, which the job may read more than once.
    #[wasm_bindgen(js_name = attachFile)]
    pub fn attach_file(&self, name: &str) {
        self.host.attach(name, Attachment::File);
    }

    pub fn start(&mut self, operation: &str, request: &str) -> Result<(), JsError> {
        let start = || find(operation)?.start(request::json(request)?, &self.host);
        self.run = Some(start().map_err(throw)?);
        Ok(())
    }

    /// Does about `budget` units of work, and gives the progress.
    pub fn advance(&mut self, budget: u32) -> Result<JsValue, JsError> {
        let progress =
            self.run.as_mut().ok_or_else(not_running).and_then(|run| run.advance(budget.into()));
        let serializer = serde_wasm_bindgen::Serializer::json_compatible();
        Ok(serde::Serialize::serialize(&progress.map_err(throw)?, &serializer)?)
    }

    /// The report and its view, as JSON.
    pub fn finish(&mut self) -> Result<Vec<String>, JsError> {
        let (report, view) = self
            .run
            .take()
            .ok_or_else(not_running)
            .and_then(Run::finish)
            .map_err(throw)?
            .into_json();
        Ok(vec![report, view])
    }
}

/// The linker leaves out whatever this cannot reach.
fn find(name: &str) -> memtwin_core::Result<&'static Operation> {
    if cfg!(feature = "placement-only") {
        let found = placement::OPERATIONS.iter().find(|operation| operation.name == name);
        found.ok_or_else(|| Error::request(format!("{name} needs the whole of memtwin-wasm")))
    } else {
        operations::find(name)
    }
}

fn not_running() -> Error {
    Error::request("the job is not running")
}

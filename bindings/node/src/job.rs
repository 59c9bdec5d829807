//! A job whose steps run off the event loop.

use std::io::{PipeWriter, Write};
use std::sync::{Arc, Mutex, PoisonError};

use memtwin::PacedRun;
use memtwin_core::host::{Attachment, Stream};
use memtwin_core::keys::KeyBuffer;
use memtwin_core::{Error, Host, operations, request};
use napi::bindgen_prelude::{Object, Uint8ArraySlice, Uint32ArraySlice};
use napi::{Env, Result};
use napi_derive::napi;

use crate::{in_background, throw};

#[napi]
pub struct Job {
    host: Host,
    run: Arc<Mutex<Option<PacedRun>>>,
}

#[napi]
impl Job {
    #[napi(factory)]
    pub fn create() -> Self {
        Self { host: memtwin::native_host(), run: Arc::default() }
    }

    #[napi]
    pub fn attach_bytes(&self, name: String, bytes: Uint8ArraySlice<'_>) {
        self.host.attach(name, Attachment::Bytes(Arc::from(&*bytes)));
    }

    #[napi]
    pub fn attach_keys(
        &self,
        name: String,
        data: Uint8ArraySlice<'_>,
        offsets: Uint32ArraySlice<'_>,
    ) -> Result<()> {
        let keys = KeyBuffer::from_offsets(&data, &offsets).map_err(throw)?;
        self.host.attach(name, Attachment::Keys(Arc::new(keys)));
        Ok(())
    }

    #[napi]
    pub fn attach_stream(&self, name: String) -> Result<Pipe> {
        let (reader, writer) = std::io::pipe()?;
        let stream = Stream { name: name.clone(), reader: Box::new(reader), len: None };
        self.host.attach(name, Attachment::Stream(Some(stream)));
        Ok(Pipe(Some(Arc::new(writer))))
    }

    #[napi]
    pub fn start<'env>(
        &mut self,
        env: &'env Env,
        operation: String,
        request: String,
    ) -> Result<Object<'env>> {
        let host = std::mem::take(&mut self.host);
        self.with_run(env, move |run| {
            *run = Some(PacedRun::new(
                operations::find(&operation)?.start(request::json(&request)?, &host)?,
            ));
            Ok(())
        })
    }

    /// Works for about 50 ms, and gives the progress as JSON.
    #[napi]
    pub fn step<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        self.with_run(env, |run| {
            Ok(serde_json::json!(run.as_mut().ok_or_else(not_running)?.step()?).to_string())
        })
    }

    /// The report and its view, as JSON.
    #[napi]
    pub fn finish<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        self.with_run(env, |run| {
            Ok(Vec::from(<[String; 2]>::from(
                run.take().ok_or_else(not_running)?.finish()?.into_json(),
            )))
        })
    }

    /// Drops the job's memory without waiting for the garbage collector.
    #[napi]
    pub fn free(&mut self) {
        (self.host, self.run) = Default::default();
    }
}

impl Job {
    fn with_run<'env, T: napi::bindgen_prelude::ToNapiValue + Send + 'static>(
        &self,
        env: &'env Env,
        action: impl FnOnce(&mut Option<PacedRun>) -> memtwin_core::Result<T> + Send + 'static,
    ) -> Result<Object<'env>> {
        let run = Arc::clone(&self.run);
        in_background(env, move || {
            action(&mut run.lock().unwrap_or_else(PoisonError::into_inner)).map_err(throw)
        })
    }
}

fn not_running() -> Error {
    Error::request("the job is not running")
}

/// The writing end of a stream that a job reads.
#[napi]
pub struct Pipe(Option<Arc<PipeWriter>>);

#[napi]
impl Pipe {
    /// Resolves when the job has room for more: to false if it has stopped reading.
    #[napi]
    pub fn write<'env>(&self, env: &'env Env, bytes: Uint8ArraySlice<'_>) -> Result<Object<'env>> {
        let (writer, bytes) = (self.0.clone(), bytes.to_vec());
        in_background(env, move || {
            Ok(writer.is_some_and(|writer| (&*writer).write_all(&bytes).is_ok()))
        })
    }

    #[napi]
    pub fn close(&mut self) {
        self.0 = None;
    }
}

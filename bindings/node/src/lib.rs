//! The addon behind the npm package: jobs by name, and thin handles for the hot paths.

// napi's macros write public items of their own.
#![allow(missing_docs)]

pub mod fleet;
pub mod job;
pub mod store;

use memtwin_core::request;
use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::{Env, Result};
use napi_derive::napi;

/// Throws the core's error as JSON, which the JavaScript layer turns into a `MemtwinError`.
fn throw(error: memtwin_core::Error) -> napi::Error {
    napi::Error::from_reason(error.to_json())
}

/// A promise of work done on a thread of its own. libuv's four would all be taken by jobs that wait
/// for a stream, leaving none to read it.
fn in_background<'env, T: ToNapiValue + Send + 'static>(
    env: &'env Env,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<Object<'env>> {
    let (deferred, promise) = env.create_deferred()?;
    std::thread::spawn(move || {
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        deferred.resolve(move |_| {
            result.unwrap_or_else(|_| Err(napi::Error::from_reason("memtwin panicked")))
        });
    });
    Ok(promise)
}

#[napi]
pub fn render(view: String, as_html: bool) -> Result<String> {
    let view = request::json(&view).and_then(request::parse).map_err(throw)?;
    Ok(if as_html {
        memtwin::render::html_page(&[view])
    } else {
        memtwin::render::plain_text(&view)
    })
}

#[napi(js_name = "main")]
pub fn command_line(arguments: Vec<String>) -> u8 {
    memtwin::cli::main(arguments.into_iter().map(Into::into).collect())
}

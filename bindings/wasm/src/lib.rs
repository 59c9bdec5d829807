//! The WebAssembly module: jobs by name, and thin handles for the hot paths.

// Every item is private to the TypeScript layer, which documents what users see.
#![allow(missing_docs)]

pub mod files;
pub mod fleet;
pub mod job;
#[cfg(not(feature = "placement-only"))]
pub mod store;

use wasm_bindgen::JsError;

/// Throws the core's error as JSON, which the JavaScript layer turns into a `MemtwinError`.
fn throw(error: memtwin_core::Error) -> JsError {
    JsError::new(&error.to_json())
}

//! The handle behind `Fleet`.

use memtwin_core::keys::{Keys, Span};
use memtwin_core::{placement, request};
use napi::Result;
use napi::bindgen_prelude::{Int32ArraySlice, Uint8ArraySlice, Uint32ArraySlice};
use napi_derive::napi;
use serde_json::json;

use crate::throw;

#[napi]
pub struct Fleet(placement::Fleet);

#[napi]
impl Fleet {
    #[napi(constructor)]
    pub fn new(description: String) -> Result<Self> {
        let description = request::json(&description).map_err(throw)?;
        placement::Fleet::from_description(description, &memtwin::native_host())
            .map(Self)
            .map_err(throw)
    }

    #[napi]
    pub fn description(&self) -> String {
        json!(self.0).to_string()
    }

    #[napi]
    pub fn layout(&self, most_arcs: u32) -> String {
        json!(self.0.layout().sampled(most_arcs as usize)).to_string()
    }

    #[napi]
    pub fn locate(&self, key: String) -> i32 {
        self.0.owner(key.as_bytes())
    }

    /// Places keys joined by line feeds, unless there are more than `owners` has room for.
    #[napi]
    pub fn locate_joined(&self, data: Uint8ArraySlice<'_>, owners: Int32ArraySlice<'_>) -> bool {
        Span::of_joined(&data, owners.len())
            .map(|spans| self.locate_spans(&data, &spans, owners))
            .is_some()
    }

    #[napi]
    pub fn locate_packed(
        &self,
        data: Uint8ArraySlice<'_>,
        offsets: Uint32ArraySlice<'_>,
        owners: Int32ArraySlice<'_>,
    ) -> Result<()> {
        self.locate_spans(&data, &Span::of_offsets(&data, &offsets).map_err(throw)?, owners);
        Ok(())
    }
}

impl Fleet {
    fn locate_spans(&self, data: &[u8], spans: &[Span], mut owners: Int32ArraySlice<'_>) {
        // SAFETY: the JavaScript layer made this array for the call, and nothing else sees it yet.
        self.0.locate_batch(Keys { data, spans }, unsafe { owners.as_mut() });
    }
}

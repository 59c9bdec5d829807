//! The handle behind `Fleet`.

use memtwin_core::keys::{Keys, Span};
use memtwin_core::{placement, request};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::files::{Files, host};
use crate::throw;

#[wasm_bindgen]
pub struct Fleet(placement::Fleet);

#[wasm_bindgen]
impl Fleet {
    #[wasm_bindgen(constructor)]
    pub fn new(description: &str, files: Files) -> Result<Self, JsError> {
        let description = request::json(description).map_err(throw)?;
        placement::Fleet::from_description(description, &host(files)).map(Self).map_err(throw)
    }

    pub fn description(&self) -> String {
        json!(self.0).to_string()
    }

    pub fn layout(&self, most_arcs: usize) -> String {
        json!(self.0.layout().sampled(most_arcs)).to_string()
    }

    pub fn locate(&self, key: &str) -> i32 {
        self.0.owner(key.as_bytes())
    }

    /// Places keys joined by line feeds, unless there are more than `owners` has room for.
    #[wasm_bindgen(js_name = locateJoined)]
    pub fn locate_joined(&self, data: &[u8], owners: &mut [i32]) -> bool {
        Span::of_joined(data, owners.len())
            .map(|spans| self.0.locate_batch(Keys { data, spans: &spans }, owners))
            .is_some()
    }

    #[wasm_bindgen(js_name = locatePacked)]
    pub fn locate_packed(
        &self,
        data: &[u8],
        offsets: &[u32],
        owners: &mut [i32],
    ) -> Result<(), JsError> {
        self.0.locate_batch(
            Keys { data, spans: &Span::of_offsets(data, offsets).map_err(throw)? },
            owners,
        );
        Ok(())
    }
}

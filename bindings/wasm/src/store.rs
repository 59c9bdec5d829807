//! The handles behind `Store`, its connections, and `Parser`.

use memtwin_core::protocol::{self, Direction, Mode};
use memtwin_core::units::Duration;
use memtwin_core::{Error, request, store};
use serde::Deserialize;
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::throw;

#[wasm_bindgen]
pub struct Store {
    store: store::Store,
    /// The flags and token of the last hit, which most callers never ask for.
    last_hit: (u32, u64),
}

#[derive(Deserialize)]
struct Timing {
    clock: String,
    time: Option<Duration>,
}

#[wasm_bindgen]
impl Store {
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &str, timing: &str) -> Result<Self, JsError> {
        let Timing { clock, time } =
            request::json(timing).and_then(request::parse).map_err(throw)?;
        if clock != "frozen" {
            return Err(throw(
                Error::value("WebAssembly has only the frozen clock").in_field("clock"),
            ));
        }
        let time = time.unwrap_or(Duration::seconds(js_sys::Date::now() as u64 / 1000));
        let settings = request::json(settings).and_then(request::parse).map_err(throw)?;
        Ok(Self { store: store::Store::new(&settings, time).map_err(throw)?, last_hit: (0, 0) })
    }

    pub fn read(&mut self, key: &[u8], ttl: Option<f64>) -> Result<Option<Vec<u8>>, JsError> {
        let hit = self.store.fetch(key, ttl.map(|ttl| ttl as i64)).map_err(throw)?;
        self.last_hit = hit.map_or((0, 0), |hit| (hit.flags, hit.cas));
        Ok(hit.map(|hit| hit.value.to_vec()))
    }

    #[wasm_bindgen(js_name = lastFlags)]
    pub fn last_flags(&self) -> u32 {
        self.last_hit.0
    }

    #[wasm_bindgen(js_name = lastCas)]
    pub fn last_cas(&self) -> u64 {
        self.last_hit.1
    }

    pub fn write(
        &mut self,
        mode: usize,
        key: &[u8],
        value: &[u8],
        ttl: f64,
        flags: u32,
    ) -> Result<bool, JsError> {
        self.store.write(Mode::ALL[mode], key, value, ttl as i64, flags).map_err(throw)
    }

    pub fn cas(
        &mut self,
        key: &[u8],
        value: &[u8],
        cas: u64,
        ttl: f64,
        flags: u32,
    ) -> Result<String, JsError> {
        Ok(self.store.cas(key, value, cas, ttl as i64, flags).map_err(throw)?.to_string())
    }

    pub fn remove(&mut self, key: &[u8]) -> Result<bool, JsError> {
        self.store.delete(key).map_err(throw)
    }

    pub fn count(&mut self, key: &[u8], up: bool, delta: u64) -> Result<Option<u64>, JsError> {
        self.store
            .counter(key, if up { Direction::Up } else { Direction::Down }, delta)
            .map_err(throw)
    }

    #[wasm_bindgen(js_name = flushAll)]
    pub fn flush_all(&mut self, delay: f64) {
        self.store.flush_all(delay as i64);
    }

    pub fn advance(&mut self, duration: &str) -> Result<(), JsError> {
        self.store.advance_by_text(duration).map_err(throw)
    }

    pub fn time(&self) -> f64 {
        self.store.time().as_seconds()
    }

    pub fn stats(&mut self, group: &str) -> Result<String, JsError> {
        Ok(json!(self.store.stats(group).map_err(throw)?).to_string())
    }

    pub fn connect(&mut self) -> Connection {
        Connection(self.store.connect())
    }

    pub fn feed(&mut self, connection: &mut Connection, data: &[u8]) -> Result<Vec<u8>, JsError> {
        connection.0.exchange(&mut self.store, data).map_err(throw)
    }
}

#[wasm_bindgen]
pub struct Connection(store::Connection);

#[wasm_bindgen]
impl Connection {
    #[wasm_bindgen(js_name = isClosed)]
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

#[wasm_bindgen]
pub struct Parser(protocol::Parser);

#[wasm_bindgen]
impl Parser {
    #[wasm_bindgen(constructor)]
    pub fn new(side: Option<String>) -> Result<Self, JsError> {
        protocol::Parser::for_side(side.as_deref()).map(Self).map_err(throw)
    }

    pub fn feed(&mut self, data: &[u8]) -> String {
        json!(self.0.feed(data)).to_string()
    }

    pub fn finish(&self) -> Result<(), JsError> {
        self.0.finish().map_err(throw)
    }
}

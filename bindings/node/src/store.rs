//! The handles behind `Store`, its connections and server, and `Parser`.

use memtwin::serve::{self, SharedStore};
use memtwin_core::protocol::{self, Direction};
use memtwin_core::{request, store};
use napi::Result;
use napi::bindgen_prelude::{BigInt, Buffer, Uint8ArraySlice};
use napi_derive::napi;
use serde_json::json;

use crate::throw;

#[napi]
pub struct Store {
    store: SharedStore,
    /// The flags and token of the last hit, which most callers never ask for.
    last_hit: (u32, u64),
}

#[napi]
impl Store {
    #[napi(constructor)]
    pub fn new(settings: String, timing: String) -> Result<Self> {
        Ok(Self {
            store: SharedStore::from_json(&settings, &timing).map_err(throw)?,
            last_hit: (0, 0),
        })
    }

    /// Copies a value into `room` and gives its length, or else gives a value too long for it.
    #[napi]
    pub fn read(
        &mut self,
        key: Uint8ArraySlice<'_>,
        ttl: Option<i64>,
        mut room: Uint8ArraySlice<'_>,
    ) -> Result<Option<napi::Either<u32, Buffer>>> {
        let mut store = self.store.lock();
        let Some(hit) = store.fetch(&key, ttl).map_err(throw)? else { return Ok(None) };
        self.last_hit = (hit.flags, hit.cas);
        // SAFETY: `room` is private to the JavaScript layer, which never passes it as the key.
        Ok(Some(match unsafe { room.as_mut() }.get_mut(..hit.value.len()) {
            Some(place) => {
                place.copy_from_slice(hit.value);
                napi::Either::A(place.len() as u32)
            }
            None => napi::Either::B(hit.value.into()),
        }))
    }

    #[napi]
    pub fn last_flags(&self) -> u32 {
        self.last_hit.0
    }

    #[napi]
    pub fn last_cas(&self) -> u64 {
        self.last_hit.1
    }

    #[napi]
    pub fn write(
        &self,
        mode: u8,
        key: Uint8ArraySlice<'_>,
        value: Uint8ArraySlice<'_>,
        ttl: i64,
        flags: u32,
    ) -> Result<bool> {
        self.store
            .lock()
            .write(protocol::Mode::ALL[usize::from(mode)], &key, &value, ttl, flags)
            .map_err(throw)
    }

    #[napi]
    pub fn cas(
        &self,
        key: Uint8ArraySlice<'_>,
        value: Uint8ArraySlice<'_>,
        cas: BigInt,
        ttl: i64,
        flags: u32,
    ) -> Result<&'static str> {
        Ok(self.store.lock().cas(&key, &value, cas.get_u64().1, ttl, flags).map_err(throw)?.name())
    }

    #[napi]
    pub fn remove(&self, key: Uint8ArraySlice<'_>) -> Result<bool> {
        self.store.lock().delete(&key).map_err(throw)
    }

    #[napi]
    pub fn count(&self, key: Uint8ArraySlice<'_>, up: bool, delta: BigInt) -> Result<Option<u64>> {
        let direction = if up { Direction::Up } else { Direction::Down };
        self.store.lock().counter(&key, direction, delta.get_u64().1).map_err(throw)
    }

    #[napi]
    pub fn flush_all(&self, delay: i64) {
        self.store.lock().flush_all(delay);
    }

    #[napi]
    pub fn advance(&self, duration: String) -> Result<()> {
        self.store.lock().advance_by_text(&duration).map_err(throw)
    }

    #[napi]
    pub fn time(&self) -> f64 {
        self.store.lock().time().as_seconds()
    }

    #[napi]
    pub fn stats(&self, group: String) -> Result<String> {
        Ok(json!(self.store.lock().stats(&group).map_err(throw)?).to_string())
    }

    #[napi]
    pub fn connect(&self) -> Connection {
        Connection(self.store.lock().connect())
    }

    #[napi]
    pub fn feed(&self, connection: &mut Connection, data: Uint8ArraySlice<'_>) -> Result<Buffer> {
        connection.0.exchange(&mut self.store.lock(), &data).map(Buffer::from).map_err(throw)
    }

    #[napi]
    pub fn listen(&self, options: String) -> Result<Listener> {
        let options = request::json(&options).and_then(request::parse).map_err(throw)?;
        serve::Server::start(self.store.clone(), options).map(Listener).map_err(throw)
    }
}

#[napi]
pub struct Connection(store::Connection);

#[napi]
impl Connection {
    #[napi]
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

#[napi]
pub struct Listener(serve::Server);

#[napi]
impl Listener {
    #[napi]
    pub fn place(&self) -> String {
        let (address, tcp) = (self.0.address(), self.0.tcp_address());
        let host = tcp.map_or(address.clone(), |tcp| tcp.ip().to_string());
        json!({ "address": address, "host": host, "port": tcp.map_or(0, |tcp| tcp.port()) })
            .to_string()
    }

    #[napi]
    pub fn is_running(&self) -> bool {
        self.0.is_running()
    }

    #[napi]
    pub fn stop(&mut self) {
        self.0.stop();
    }

    #[napi]
    pub fn restart(&mut self, keep: bool) -> Result<()> {
        self.0.restart(keep).map_err(throw)
    }
}

#[napi]
pub struct Parser(protocol::Parser);

#[napi]
impl Parser {
    #[napi(constructor)]
    pub fn new(side: Option<String>) -> Result<Self> {
        protocol::Parser::for_side(side.as_deref()).map(Self).map_err(throw)
    }

    #[napi]
    pub fn feed(&mut self, data: Uint8ArraySlice<'_>) -> String {
        json!(self.0.feed(&data)).to_string()
    }

    #[napi]
    pub fn finish(&self) -> Result<()> {
        self.0.finish().map_err(throw)
    }
}

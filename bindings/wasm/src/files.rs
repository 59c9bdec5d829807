//! Files that JavaScript reads for the core, a slice at a time.

use std::io::{self, Read};

use js_sys::Uint8Array;
use memtwin_core::host::{Platform, Stream};
use memtwin_core::{Code, Error, Host, Result};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// An object with the two methods below, which throw where there is no such file.
    #[derive(Clone)]
    pub type Files;

    #[wasm_bindgen(method, catch)]
    fn size(this: &Files, path: &str) -> Result<f64, js_sys::Error>;

    #[wasm_bindgen(method, catch)]
    fn read(this: &Files, path: &str, start: f64, length: u32)
    -> Result<Uint8Array, js_sys::Error>;
}

pub(crate) fn host(files: Files) -> Host {
    Host::new(files)
}

impl Platform for Files {
    fn open(&self, path: &str) -> Result<Stream> {
        let size =
            self.size(path).map_err(|error| Error::new(Code::Io, error.message()).in_file(path))?;
        let file = File { files: self.clone(), path: path.into(), position: 0.0 };
        // Each read of a browser's file costs about a millisecond, whatever its length.
        let reader = Box::new(io::BufReader::with_capacity(4 << 20, file));
        Ok(Stream { name: path.into(), reader, len: Some(size as u64) })
    }

    fn can_reopen(&self, _path: &str) -> bool {
        true
    }
}

struct File {
    files: Files,
    path: String,
    position: f64,
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.files.read(&self.path, self.position, buffer.len() as u32);
        let bytes = bytes.map_err(|error| io::Error::other(String::from(error.message())))?;
        let length = bytes.length() as usize;
        bytes.copy_to(&mut buffer[..length]);
        self.position += length as f64;
        Ok(length)
    }
}

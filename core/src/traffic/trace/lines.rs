//! Plain keys, from a list or one to a line, and other files that are read line by line.

use std::sync::Arc;

use super::input::Input;
use super::{Decoder, Fields, Sink};
use crate::keys::KeyBuffer;
use crate::request::Source;
use crate::traffic::Access;
use crate::{Host, Result};

pub(super) struct KeyLines(pub(super) Input);

impl Decoder for KeyLines {
    fn decode(&mut self, sink: &mut Sink) -> Result<bool> {
        self.0.refill()?;
        self.0.visit_lines(|key| {
            if sink.check_key(key) && sink.room() > 0 {
                sink.push(Access::get(key), key);
            }
            Ok(sink.room() > 0)
        })?;
        Ok(self.0.is_finished())
    }

    fn fields(&self) -> Fields {
        Fields::default()
    }

    fn fraction(&self) -> Option<f64> {
        self.0.fraction()
    }
}

pub(super) struct KeyList {
    keys: Arc<KeyBuffer>,
    next: usize,
}

impl KeyList {
    pub(super) fn new(keys: Arc<KeyBuffer>) -> Self {
        Self { keys, next: 0 }
    }
}

impl Decoder for KeyList {
    fn decode(&mut self, sink: &mut Sink) -> Result<bool> {
        let end = self.keys.len().min(self.next + sink.room());
        for key in (self.next..end).map(|index| self.keys.keys().get(index)) {
            sink.push(Access::get(key), key);
        }
        self.next = end;
        Ok(end == self.keys.len())
    }

    fn fields(&self) -> Fields {
        Fields::default()
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.next as f64 / self.keys.len().max(1) as f64)
    }
}

/// A text file of any length, plain or compressed.
pub struct TextFile(Input);

impl TextFile {
    /// Opens `source`.
    pub fn open(source: &Source, host: &Host) -> Result<Self> {
        let mut input = Input::open(host.open(source)?)?;
        input.expect_text()?;
        Ok(Self(input))
    }

    /// Passes some more lines to `visit`, and says whether the file has ended. An error from
    /// `visit` gets the file and line.
    pub fn read_some(&mut self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        self.0.refill()?;
        self.0.visit_lines(|line| visit(line).map(|()| true))?;
        Ok(self.0.is_finished())
    }

    /// What to call it in messages.
    pub fn name(&self) -> &str {
        &self.0.name
    }
}

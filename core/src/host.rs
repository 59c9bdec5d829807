//! What the core borrows from whoever runs it: inputs and threads.

use std::collections::HashMap;
use std::io::{Cursor, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use crate::keys::KeyBuffer;
use crate::request::Source;
use crate::{Code, Error, Result};

/// The largest file that is read whole, such as a design or a configuration.
pub const MAX_TEXT_BYTES: u64 = 64 << 20;

/// A piece of work that may run on another thread.
pub type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Files and threads. The defaults describe a host with neither.
pub trait Platform: Send + Sync {
    /// Opens a file, or standard input for `-`.
    fn open(&self, path: &str) -> Result<Stream> {
        let reason = "this host has no file system; pass the contents instead of a path";
        Err(Error::new(Code::Io, reason).in_file(path))
    }

    /// Starts a file that appears at `path` only once it is committed, or standard output for `-`.
    fn create(&self, path: &str) -> Result<Box<dyn Output>> {
        Err(Error::new(Code::Io, "this host has no file system").in_file(path))
    }

    /// Whether `path` gives the same bytes when opened again, which a pipe does not.
    fn can_reopen(&self, _path: &str) -> bool {
        false
    }

    /// How many threads can run at once. [`Platform::spawn`] may be used only when this is over 1.
    fn threads(&self) -> usize {
        1
    }

    /// Starts a task beside the caller, such as decoding a trace ahead of its replay.
    fn spawn(&self, task: Task<'static>) {
        task();
    }

    /// Runs independent tasks, on several threads if there are any, and returns when all are done.
    fn run_all(&self, tasks: Vec<Task<'_>>) {
        tasks.into_iter().for_each(|task| task());
    }
}

/// A file being written. Dropped uncommitted, it leaves whatever was there before.
pub trait Output: Write + Send {
    /// Puts the complete file in place.
    fn commit(self: Box<Self>) -> Result<()>;
}

struct Bare;

impl Platform for Bare {}

/// An opened input.
pub struct Stream {
    /// What to call it in messages.
    pub name: String,
    /// Its bytes, still compressed if the input is.
    pub reader: Box<dyn Read + Send>,
    /// Its length in bytes, where that is known.
    pub len: Option<u64>,
}

/// Bulk data that a binding hands over beside the JSON request.
pub enum Attachment {
    /// Bytes in memory, which can be read any number of times.
    Bytes(Arc<[u8]>),
    /// A list of keys. Opened as a stream, it reads as one key per line.
    Keys(Arc<KeyBuffer>),
    /// The platform's file of the same name.
    File,
    /// Bytes that can be read once.
    Stream(Option<Stream>),
}

/// One job's view of the outside: a platform and the inputs attached to the request.
#[derive(Clone)]
pub struct Host {
    platform: Arc<dyn Platform>,
    attachments: Arc<Mutex<HashMap<String, Attachment>>>,
}

impl Default for Host {
    fn default() -> Self {
        Self::new(Bare)
    }
}

impl Host {
    /// A host on `platform`, with nothing attached.
    pub fn new(platform: impl Platform + 'static) -> Self {
        Self { platform: Arc::new(platform), attachments: Arc::default() }
    }

    /// The files and threads of this host.
    pub fn platform(&self) -> &dyn Platform {
        &*self.platform
    }

    /// Makes `attachment` available to a request as `{"attached": name}`.
    pub fn attach(&self, name: impl Into<String>, attachment: Attachment) {
        self.with_attachments(|all| all.insert(name.into(), attachment));
    }

    /// The keys behind `source`, if they were attached as a list.
    pub fn attached_keys(&self, source: &Source) -> Option<Arc<KeyBuffer>> {
        let Source::Attached { attached } = source else { return None };
        self.with_attachments(|all| match all.get(attached) {
            Some(Attachment::Keys(keys)) => Some(Arc::clone(keys)),
            _ => None,
        })
    }

    /// Whether `source` can be opened a second time, which standard input and streams cannot.
    pub fn can_reopen(&self, source: &Source) -> bool {
        match source {
            Source::Path(path) => self.platform.can_reopen(path),
            Source::Text { .. } => true,
            Source::Attached { attached } => self
                .with_attachments(|all| !matches!(all.get(attached), Some(Attachment::Stream(_)))),
        }
    }

    /// Opens `source` for reading.
    pub fn open(&self, source: &Source) -> Result<Stream> {
        let name = source.name();
        match source {
            Source::Path(path) => self.platform.open(path),
            Source::Text { text } => Ok(in_memory(name, text.clone())),
            Source::Attached { attached } => {
                self.with_attachments(|all| match all.get_mut(attached) {
                    Some(Attachment::Bytes(bytes)) => Ok(in_memory(name, Arc::clone(bytes))),
                    Some(Attachment::Keys(keys)) => Ok(in_memory(name, keys.to_lines()?)),
                    Some(Attachment::File) => self.platform.open(attached),
                    Some(Attachment::Stream(stream)) => stream.take().ok_or_else(|| {
                        Error::new(Code::Io, "a stream can be read only once").in_file(name)
                    }),
                    None => Err(Error::request(format!("nothing is attached as {attached:?}"))),
                })
            }
        }
    }

    /// Reads all of `source`, up to [`MAX_TEXT_BYTES`].
    pub fn read_bytes(&self, source: &Source) -> Result<Vec<u8>> {
        let Stream { name, reader, .. } = self.open(source)?;
        let mut bytes = Vec::new();
        let read = reader.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes);
        read.map_err(|error| Error::from(error).in_file(&name))?;
        if bytes.len() as u64 > MAX_TEXT_BYTES {
            let reason = format!("the file is larger than {} MiB", MAX_TEXT_BYTES >> 20);
            return Err(Error::limit(reason).in_file(name));
        }
        Ok(bytes)
    }

    /// Reads all of `source` as UTF-8 text, without its byte-order mark.
    pub fn read_text(&self, source: &Source) -> Result<String> {
        let text = String::from_utf8(self.read_bytes(source)?).map_err(|error| {
            Error::malformed("the file is not UTF-8 text; save it as UTF-8")
                .in_file(source.name())
                .at_offset(error.utf8_error().valid_up_to() as u64)
        })?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// Writes a whole file, or leaves what was at `path`.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let mut file = self.platform.create(path)?;
        let written = file.write_all(bytes).map_err(Error::from).and_then(|()| file.commit());
        written.map_err(|error| error.in_file(if path == "-" { "standard output" } else { path }))
    }

    fn with_attachments<T>(&self, action: impl FnOnce(&mut HashMap<String, Attachment>) -> T) -> T {
        action(&mut self.attachments.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn in_memory(name: &str, bytes: impl AsRef<[u8]> + Send + 'static) -> Stream {
    let len = Some(bytes.as_ref().len() as u64);
    Stream { name: name.to_owned(), reader: Box::new(Cursor::new(bytes)), len }
}

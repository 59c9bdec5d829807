//! Files and threads, as the core asks for them.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use atomic_write_file::AtomicWriteFile;
use memtwin_core::host::{Output, Platform, Stream, Task};
use memtwin_core::{Code, Error, Host, Result};

/// A host with this machine's files and cores. `RAYON_NUM_THREADS` limits the cores.
pub fn native_host() -> Host {
    Host::new(Native)
}

static STDOUT_TAKEN: AtomicBool = AtomicBool::new(false);

/// Whether a job has written its own data to standard output.
pub(crate) fn stdout_is_taken() -> bool {
    STDOUT_TAKEN.load(Ordering::Relaxed)
}

struct Native;

impl Platform for Native {
    fn open(&self, path: &str) -> Result<Stream> {
        if path == "-" {
            let name = "standard input".into();
            return Ok(Stream { name, reader: Box::new(io::stdin()), len: None });
        }
        let open = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            let len = metadata.is_file().then_some(metadata.len());
            Ok(Stream { name: path.into(), reader: Box::new(file), len })
        };
        open().map_err(|error: io::Error| Error::from(error).in_file(path))
    }

    fn create(&self, path: &str) -> Result<Box<dyn Output>> {
        let create = || -> io::Result<Box<dyn Output>> {
            Ok(match fs::metadata(path) {
                _ if path == "-" => {
                    STDOUT_TAKEN.store(true, Ordering::Relaxed);
                    Box::new(Direct(io::stdout()))
                }
                // A pipe or device must be written to, never replaced.
                Ok(existing) if !existing.is_file() => Box::new(Direct(File::create(path)?)),
                // Replace what a link points to, and keep the link.
                Ok(_) => Box::new(Replacement::of(fs::canonicalize(path)?)?),
                Err(_) => Box::new(Replacement::of(path)?),
            })
        };
        create().map_err(|error| Error::from(error).in_file(path))
    }

    fn can_reopen(&self, path: &str) -> bool {
        path != "-" && fs::metadata(path).is_ok_and(|metadata| metadata.is_file())
    }

    fn threads(&self) -> usize {
        rayon::current_num_threads()
    }

    fn spawn(&self, task: Task<'static>) {
        std::thread::spawn(task);
    }

    /// The caller works too, and so starts without waiting for a thread to wake.
    fn run_all(&self, tasks: Vec<Task<'_>>) {
        let workers = tasks.len().min(self.threads());
        let waiting = Mutex::new(tasks.into_iter());
        let work = || std::iter::from_fn(|| waiting.lock().ok()?.next()).for_each(|task| task());
        rayon::in_place_scope(|scope| {
            (1..workers).for_each(|_| scope.spawn(|_| work()));
            work();
        });
    }
}

struct Direct<W>(W);

impl<W: Write> Write for Direct<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(name_closed_pipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(name_closed_pipe)
    }
}

fn name_closed_pipe(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => {
            io::Error::other(Error::new(Code::OutputClosed, error.to_string()))
        }
        _ => error,
    }
}

impl<W: Write + Send> Output for Direct<W> {
    fn commit(mut self: Box<Self>) -> Result<()> {
        Ok(self.flush()?)
    }
}

struct Replacement(BufWriter<AtomicWriteFile>);

impl Replacement {
    fn of(path: impl AsRef<std::path::Path>) -> io::Result<Self> {
        Ok(Self(BufWriter::new(AtomicWriteFile::open(path)?)))
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Output for Replacement {
    fn commit(self: Box<Self>) -> Result<()> {
        Ok(self.0.into_inner().map_err(io::IntoInnerError::into_error)?.commit()?)
    }
}

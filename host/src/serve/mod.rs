//! A memcached server over TCP or a Unix socket, around the core's store.

mod flags;
mod listener;
mod server;
mod shared;

use std::ffi::OsString;
use std::io::Write;

use memtwin_core::Result;
use memtwin_core::store::{PAGE_SIZE, SlabLayout};
pub use server::{ServeOptions, Server};
pub use shared::{Clock, SharedStore};

use crate::cli::NativeCommand;

const SUMMARY: &str = "Run a memcached twin that real clients can connect to";

pub(crate) const COMMANDS: &[NativeCommand] =
    &[NativeCommand { name: "serve", summary: SUMMARY, run }];

/// Open files beyond the connections, such as listeners and the standard streams.
const SPARE_FILES: u64 = 64;

fn run(arguments: Vec<OsString>) -> Result<u8> {
    let flags = match flags::Flags::read(arguments)? {
        Ok(flags) => flags,
        Err(usage) => return Ok(usage.print().map_or(2, |()| usage.exit_code() as u8)),
    };
    let (settings, options) = (flags.settings()?, flags.options());
    rlimit::increase_nofile_limit(u64::from(options.max_connections) + SPARE_FILES)?;
    let signals = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let interrupted = signals.block_on(async { interruption() })?;
    let store = SharedStore::new(&settings, flags.clock, None);
    let server =
        store.and_then(|store| Server::start(store, options)).map_err(flags::name_the_flag)?;
    if flags.verbose > 1 {
        let layout = SlabLayout::new(&settings)?;
        for (id, &size) in (1..).zip(layout.chunk_sizes()) {
            let per_page = PAGE_SIZE / u64::from(size);
            eprintln!("slab class {id:3}: chunk size {size:9} perslab {per_page:7}");
        }
    }
    // A script that has closed our output still wants its server.
    writeln!(std::io::stdout(), "listening on {}", server.addresses().join(", ")).ok();
    signals.block_on(interrupted);
    Ok(0)
}

/// Starts to catch the signals that stop the server, and gives a future that waits for one.
#[cfg(unix)]
fn interruption() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(windows)]
fn interruption() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

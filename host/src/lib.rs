//! The parts of memtwin that need an operating system: files, threads, the TCP server, terminal
//! and HTML output, and the command line.

pub mod capture;
pub mod cli;
mod platform;
pub mod serve;

pub use platform::native_host;

//! The parts of memtwin that need an operating system: files, threads, the TCP server, terminal
//! and HTML output, and the command line.

pub mod capture;
pub mod cli;
mod pacing;
mod platform;
pub mod render;
pub mod serve;
pub mod shape;

pub use pacing::PacedRun;
pub use platform::native_host;

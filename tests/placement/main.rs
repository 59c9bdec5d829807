//! Key placement, against answers recorded from the real clients.

mod analyses;
mod limits;
mod vectors;

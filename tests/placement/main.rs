//! Key placement, against answers recorded from the real clients.

mod vectors;

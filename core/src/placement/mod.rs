//! Which server a client picks for a key.

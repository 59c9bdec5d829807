//! The text, meta and binary protocols.

//! Item rules, slabs, eviction and expiry.

pub mod rules;

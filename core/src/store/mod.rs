//! Item rules, slabs, eviction and expiry.

//! Key hashes, one at a time and in batches.

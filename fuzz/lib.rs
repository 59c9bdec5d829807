//! What the fuzz targets share. The first byte of an input picks the size of the pieces that the
//! rest is fed in.

#[path = "../tests/store/invariants.rs"]
mod invariants;

/// Checks `input` as what a client sends after `start`.
pub fn requests(start: &[u8], input: &[u8]) {
    if let [piece, bytes @ ..] = input {
        invariants::check_requests(&[start, bytes].concat(), usize::from(*piece) + 1);
    }
}

/// Checks `input` as what a server sends, in any protocol.
pub fn replies(input: &[u8]) {
    if let [piece, bytes @ ..] = input {
        invariants::check_replies(bytes, usize::from(*piece) + 1);
    }
}

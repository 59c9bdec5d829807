//! What the fuzz targets share. For the protocol, the first byte of an input picks the size of the
//! pieces that the rest is fed in.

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

/// Every server that a configuration yields is one that a fleet accepts.
pub fn configurations(input: &[u8]) {
    let config = memtwin_core::placement::import::Config::parse(&String::from_utf8_lossy(input));
    for listed in config.into_iter().flat_map(|config| config.pools).flat_map(|pool| pool.servers) {
        assert_eq!(listed.server.clone().checked(), Ok(listed.server));
    }
}

/// Four bytes of flags, then a value. A client that could have written it can read it.
pub fn values(input: &[u8]) {
    use memtwin_core::values::{Datum, Stored, ValueClient, explain, read};

    let Some((flags, bytes)) = input.split_first_chunk() else { return };
    let Ok(stored) = Stored::new(u32::from_le_bytes(*flags), bytes.into()) else { return };
    for &client in ValueClient::ALL {
        let written = explain(client, &stored, None).map(|written| written.value);
        let reading = read(client, &stored, written.as_ref().unwrap_or(&Datum::Bool(true)));
        assert!(written.is_none() || reading.got.is_some(), "{client} cannot read its own value");
    }
}

//! Sessions recorded from memcached 1.6.18, byte for byte.

use memtwin_core::units::Duration;
use serde_json::Value;

use crate::support::store;

const CAS: &[u8] = b"<CASVAL>";

fn latin1(text: &Value) -> Vec<u8> {
    text.as_str().unwrap_or_default().chars().map(|character| character as u8).collect()
}

fn between_tokens(bytes: &[u8]) -> Vec<&[u8]> {
    match bytes.windows(CAS.len()).position(|window| window == CAS) {
        Some(at) => [vec![&bytes[..at]], between_tokens(&bytes[at + CAS.len()..])].concat(),
        None => vec![bytes],
    }
}

/// Whether `reply` is `expected` with some token for each placeholder. The last is kept in `token`.
fn matches(mut reply: &[u8], expected: &[u8], is_binary: bool, token: &mut Vec<u8>) -> bool {
    for (index, part) in between_tokens(expected).into_iter().enumerate() {
        if index > 0 {
            let digits = reply.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let Some(found) = reply.split_off(..if is_binary { 8 } else { digits }) else {
                return false;
            };
            if found.iter().all(|&byte| byte == if is_binary { 0 } else { b'0' }) {
                return false;
            }
            *token = found.to_vec();
        }
        let Some(rest) = reply.strip_prefix(part) else { return false };
        reply = rest;
    }
    reply.is_empty()
}

/// Replays every case, feeding the store at most `piece` bytes at a time.
fn replay_in_pieces_of(piece: usize) {
    let recording = memtwin_tests::read_json("tests/store/recorded/transcripts.json");
    let cases = recording["cases"].as_array().unwrap();
    let mut failures = Vec::new();
    for case in cases {
        let (mut store, mut token) = (store(), Vec::new());
        let mut connection = store.connect();
        for step in case["steps"].as_array().unwrap() {
            let wait = step["wait_s"].as_f64().unwrap_or(0.0);
            store.advance(Duration((wait * 1e6) as u64)).unwrap();
            let request = match step["send_repeat"][1].as_u64() {
                Some(times) => latin1(&step["send_repeat"][0]).repeat(times as usize),
                None => between_tokens(&latin1(&step["send"])).join(&token[..]),
            };
            let pieces = request.chunks(piece);
            let reply: Vec<u8> =
                pieces.flat_map(|bytes| connection.exchange(&mut store, bytes).unwrap()).collect();
            if !matches(&reply, &latin1(&step["expect"]), case["protocol"] == "binary", &mut token)
            {
                failures.push(format!("{}: {step} gave {}", case["id"], reply.escape_ascii()));
            }
        }
        if connection.is_closed() != case["closes"] {
            failures.push(format!("{}: closes should be {}", case["id"], case["closes"]));
        }
    }
    assert_eq!(cases.len(), 121);
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_case_as_it_was_sent() {
    replay_in_pieces_of(usize::MAX);
}

#[test]
fn every_case_in_small_pieces() {
    [1, 7].into_iter().for_each(replay_in_pieces_of);
}

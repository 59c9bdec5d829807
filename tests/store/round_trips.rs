//! Properties of the parsers and encoders.

use memtwin_core::protocol::{
    Data, Mode, Packet, Parser, Reply, ReplyParser, Request, RequestParser, Status, Step,
    StreamSide, TextRequest,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::invariants::{check_replies, check_requests};
use crate::support::store;
use crate::traffic::Traffic;

fn session(seed: u64, is_binary: bool) -> Vec<u8> {
    let mut traffic = Traffic::new(seed);
    let request = |_| match traffic.below(2) {
        _ if is_binary => traffic.binary(),
        0 => traffic.text(),
        _ => traffic.meta(),
    };
    (0..60).flat_map(request).collect()
}

fn damaged(mut bytes: Vec<u8>, changes: &[(Index, u8)]) -> Vec<u8> {
    if !bytes.is_empty() {
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    }
    bytes
}

fn key() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>().prop_filter("a key's byte", |byte| !b"\0\n ".contains(byte)), 1..=250)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_write_survives_encoding(
        mode in select(&Mode::ALL),
        key in key(), flags: u32, ttl: i32, token: u64, value: Vec<u8>, noreply: bool,
    ) {
        let (cas, data) = (if mode == Mode::Cas { token } else { 0 }, Data::Bytes(&value));
        let request = Request::Text(TextRequest::Store { mode, key: &key, flags, ttl, cas, data, noreply });
        let mut bytes = Vec::new();
        request.encode(&mut bytes);
        let expected = Step { message: Some(request), consumed: bytes.len() };
        prop_assert_eq!(RequestParser::default().parse(&bytes), expected);
        prop_assert_eq!(RequestParser::default().parse(&bytes[..bytes.len() - 1]).message, None);
    }

    #[test]
    fn a_reply_survives_encoding(
        key in key(), flags: u32, cas: Option<u64>, data: Vec<u8>, opcode: u8, status: u16,
    ) {
        let (key, extras, value) = (&key[..], &flags.to_be_bytes()[..], Data::Bytes(&data));
        let (status, opaque, token) = (Status(status), !flags, cas.unwrap_or(0));
        let packet = Packet { opcode, status, opaque, cas: token, extras, key, value };
        for reply in [Reply::Value { key, flags, cas, data: &data }, Reply::Binary(packet), Reply::Number(token)] {
            let mut bytes = Vec::new();
            reply.encode(&mut bytes);
            let expected = Step { message: Some(reply), consumed: bytes.len() };
            prop_assert_eq!(ReplyParser::default().parse(&bytes), expected);
        }
    }

    #[test]
    fn requests_round_trip_in_any_split(
        seed: u64, is_binary: bool, piece in 1..100usize, changes in vec(any::<(Index, u8)>(), 0..6),
    ) {
        check_requests(&damaged(session(seed, is_binary), &changes), piece);
    }

    #[test]
    fn the_stores_replies_round_trip_in_any_split(
        seed: u64, is_binary: bool, piece in 1..100usize, changes in vec(any::<(Index, u8)>(), 0..3),
    ) {
        let mut store = store();
        let replies = store.connect().exchange(&mut store, &session(seed, is_binary)).unwrap();
        let lengths = Parser::new(Some(StreamSide::Replies)).feed(&replies).into_iter().map(|it| it.length);
        prop_assert_eq!(lengths.sum::<u64>(), replies.len() as u64);
        check_replies(&damaged(replies, &changes), piece);
    }
}

#[test]
fn the_line_limit_does_not_depend_on_the_split() {
    for start in ["set ", "get ", "gat 0 ", "  mg "] {
        for length in 2040..2056 {
            let line =
                format!("{start}{}\r\nversion\r\n", &"k ".repeat(length)[..length - start.len()]);
            [1, 1000, 2048].into_iter().for_each(|piece| check_requests(line.as_bytes(), piece));
        }
    }
}

#[test]
fn a_dump_line_keeps_a_carriage_return_of_its_own() {
    check_replies(b"key=a size=1\r\r\n", 1);
}

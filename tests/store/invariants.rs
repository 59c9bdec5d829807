//! What must hold for any bytes at all. The property tests and the fuzz targets both check it.

use memtwin_core::protocol::{
    MAX_LINE, Parser, Reply, ReplyParser, Request, RequestParser, StreamSide,
};
use memtwin_core::store::{Store, StoreSettings};
use memtwin_core::units::{Duration, Size};

/// Checks a client's stream, whole and in pieces of `piece` bytes.
pub(crate) fn check_requests(bytes: &[u8], piece: usize) {
    let commands = check_any_split_parses_alike(StreamSide::Requests, bytes, piece);
    check_requests_round_trip(bytes);
    let (whole, split) = (serve(bytes, usize::MAX), serve(bytes, piece));
    // The statistics count bytes as they arrive.
    if !commands.iter().any(|command| command.starts_with("stat")) {
        assert_eq!(whole, split);
    }
}

/// Checks a server's stream, whole and in pieces of `piece` bytes.
pub(crate) fn check_replies(mut bytes: &[u8], piece: usize) {
    check_any_split_parses_alike(StreamSide::Replies, bytes, piece);
    let mut parser = ReplyParser::default();
    loop {
        let step = parser.parse(bytes);
        let Some(reply) = step.message.filter(|it| !matches!(it, Reply::Malformed(_))) else {
            return;
        };
        let mut encoded = Vec::new();
        reply.encode(&mut encoded);
        assert_eq!(parser.clone().parse(&encoded).message, Some(reply));
        bytes = &bytes[step.consumed..];
    }
}

fn check_any_split_parses_alike(side: StreamSide, bytes: &[u8], piece: usize) -> Vec<String> {
    let (mut whole, mut split) = (Parser::new(Some(side)), Parser::new(Some(side)));
    let messages = whole.feed(bytes);
    assert_eq!(messages, bytes.chunks(piece).flat_map(|it| split.feed(it)).collect::<Vec<_>>());
    assert_eq!((whole.finish(), whole.ignored()), (split.finish(), split.ignored()));
    messages.into_iter().map(|message| message.command).collect()
}

fn check_requests_round_trip(mut bytes: &[u8]) {
    let mut parser = RequestParser::default();
    loop {
        let mut again = parser.clone();
        let step = parser.parse(bytes);
        match step.message {
            Some(Request::HangUp(_)) => return,
            None if step.consumed == 0 => return,
            None | Some(Request::Faulty(..)) => {}
            Some(request) => {
                let mut encoded = Vec::new();
                request.encode(&mut encoded);
                // A line at the limit may pass it when it gains a CR or a minus sign.
                if encoded.iter().take(MAX_LINE).any(|&byte| byte == b'\n') || parser.is_binary() {
                    assert_eq!(again.parse(&encoded).message, Some(request));
                }
            }
        }
        bytes = &bytes[step.consumed..];
    }
}

/// What a store with small chunks answers, and whether it hangs up.
fn serve(bytes: &[u8], piece: usize) -> (Vec<u8>, bool) {
    let (max_item_size, slab_chunk_max) = (Size(4096), Size(1024));
    let settings = StoreSettings { max_item_size, slab_chunk_max, ..StoreSettings::default() };
    let mut store = Store::new(&settings, Duration::seconds(1_800_000_000)).unwrap();
    store.identity.debugtime = true;
    let mut connection = store.connect();
    let replies = bytes.chunks(piece).flat_map(|it| connection.exchange(&mut store, it).unwrap());
    let replies = replies.collect();
    for class in store.classes() {
        let chunks = class.pages * u64::from(class.chunks_per_page);
        assert_eq!(class.used_chunks + class.free_chunks, chunks);
    }
    (replies, connection.is_closed())
}

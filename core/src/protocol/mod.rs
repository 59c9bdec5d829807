//! The text, meta and binary protocols, as memcached 1.6.18 reads and writes them.
//!
//! The parsers hold no bytes. Each call takes all the input not yet consumed, and says how much of
//! it the message used, so any split of a stream gives the same messages.
//!
//! ```
//! use memtwin_core::protocol::{Request, RequestParser, TextRequest};
//!
//! let mut parser = RequestParser::default();
//! assert_eq!(parser.parse(b"delete us").message, None);
//! let step = parser.parse(b"delete user:1\r\nget");
//! let expected = TextRequest::Delete { key: b"user:1", noreply: false };
//! assert_eq!((step.message, step.consumed), (Some(Request::Text(expected)), 15));
//! ```

mod binary;
mod explain;
mod meta;
mod parser;
mod reply;
mod request;
mod stream;
mod text;
pub(crate) mod words;

pub use binary::{BinaryCommand, BinaryFault, Packet, Status};
pub use explain::{ParsedMessage, WireProtocol};
pub(crate) use meta::{KeyBuffer, MAX_OPAQUE_FLAG, OPAQUE_TOO_LONG, decode_key};
pub use meta::{MetaFlags, MetaRequest, MetaVerb};
pub use parser::{MAX_GET_LINE, MAX_LINE, MAX_VALUE, RequestParser, Step};
pub use reply::{Reply, ReplyParser};
pub(crate) use request::BAD_FORMAT;
pub use request::{
    Data, Direction, HangUp, MAX_KEY_LEN, MAX_RELATIVE_TTL, Mode, Rejection, Request,
};
pub use stream::{Parser, StreamSide};
pub use text::TextRequest;
pub(crate) use text::{BAD_EXPTIME, ERROR};
pub use words::Words;

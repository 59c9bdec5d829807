//! A parser that keeps its own input and explains each message, for hosts and for `parse`.

use super::reply::starts_with_a_reply;
use super::{
    BinaryFault, MAX_LINE, Packet, ParsedMessage, Reply, ReplyParser, Request, RequestParser,
};
use crate::choice::choice;
use crate::{Code, Error, Result};

choice! {
    /// Who sent a stream of bytes.
    pub enum StreamSide {
        /// The client.
        Requests = "requests",
        /// The server.
        Replies = "replies",
    }
}

/// Turns the bytes of one side of a connection, in pieces of any size, into explained messages.
#[derive(Clone, Debug)]
pub struct Parser {
    side: Option<StreamSide>,
    render: fn(&[u8]) -> String,
    requests: RequestParser,
    replies: ReplyParser,
    input: Vec<u8>,
    /// Where `input` starts in the stream.
    offset: u64,
    /// How many bytes came after the message that ended the stream.
    ignored: Option<u64>,
}

impl Parser {
    /// A parser for `side`, or for whichever side the first line comes from. Each byte of a key or
    /// value becomes the character with its number, so that a host can get the bytes back.
    pub fn new(side: Option<StreamSide>) -> Self {
        Self::rendering(side, |bytes| bytes.iter().copied().map(char::from).collect())
    }

    /// The same, for a side that a user has named.
    pub fn for_side(name: Option<&str>) -> Result<Self> {
        let side = name.map(str::parse).transpose().map_err(|error: Error| error.in_field("side"));
        side.map(Self::new)
    }

    /// A parser that turns keys and values into text with `render`.
    pub fn rendering(side: Option<StreamSide>, render: fn(&[u8]) -> String) -> Self {
        let (requests, replies) = Default::default();
        Self { side, render, requests, replies, input: Vec::new(), offset: 0, ignored: None }
    }

    /// The side being read, once it is known.
    pub fn side(&self) -> Option<StreamSide> {
        self.side
    }

    /// The bytes after a message that no other can follow.
    pub fn ignored(&self) -> u64 {
        self.ignored.unwrap_or(0)
    }

    /// Takes more bytes, and gives the messages that they complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<ParsedMessage> {
        if let Some(ignored) = &mut self.ignored {
            *ignored += bytes.len() as u64;
            return Vec::new();
        }
        let mut input = std::mem::take(&mut self.input);
        input.extend_from_slice(bytes);
        self.side = self.side.or_else(|| guess_side(&input));
        let (mut messages, mut used) = (Vec::new(), 0);
        while let Some(side) = self.side {
            let (message, consumed, is_last) = self.next_message(side, &input[used..]);
            if message.is_none() && consumed == 0 {
                break;
            }
            let length = consumed as u64 + self.requests.bytes_to_skip();
            messages.extend(message.map(|rest| ParsedMessage {
                offset: self.offset,
                length,
                ..rest
            }));
            used += consumed;
            self.offset += consumed as u64;
            if is_last {
                self.ignored = Some((input.len() - used) as u64);
                return messages;
            }
        }
        input.drain(..used);
        self.input = input;
        messages
    }

    /// Fails if the stream has stopped in the middle of a message.
    pub fn finish(&self) -> Result<()> {
        if self.input.is_empty() && self.requests.bytes_to_skip() == 0 {
            return Ok(());
        }
        let reason = "the stream ends in the middle of a message";
        Err(Error::new(Code::TruncatedInput, reason).at_offset(self.offset))
    }

    /// The next message, the bytes consumed, and whether the rest of the stream is meaningless.
    fn next_message(
        &mut self,
        side: StreamSide,
        input: &[u8],
    ) -> (Option<ParsedMessage>, usize, bool) {
        if side == StreamSide::Replies {
            let step = self.replies.parse(input);
            let message = step.message.map(|reply| ParsedMessage::of_reply(reply, self.render));
            return (message, step.consumed, matches!(step.message, Some(Reply::Malformed(_))));
        }
        let step = self.requests.parse(input);
        let is_last = matches!(
            step.message,
            Some(
                Request::HangUp(_)
                    | Request::Faulty(_, BinaryFault::BadLengths | BinaryFault::BadShape)
            )
        );
        let message = step.message.map(|request| ParsedMessage::of_request(request, self.render));
        (message, step.consumed, is_last)
    }
}

fn guess_side(input: &[u8]) -> Option<StreamSide> {
    let start = &input[..input.len().min(MAX_LINE)];
    let is_binary = matches!(*start.first()?, Packet::REQUEST | Packet::REPLY);
    (is_binary || start.len() == MAX_LINE || start.contains(&b'\n')).then(|| {
        if starts_with_a_reply(start) { StreamSide::Replies } else { StreamSide::Requests }
    })
}

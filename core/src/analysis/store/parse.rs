//! `parse`: what a captured byte stream says.

use std::collections::BTreeMap;
use std::io::Read;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::host::Stream;
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::protocol::{ParsedMessage, Parser, StreamSide, WireProtocol};
use crate::report::{Describe, Table, Unit, View, abridged, count, plural};
use crate::request::Source;
use crate::{Error, Host, Result};

/// The most messages that a report lists.
const MAX_LISTED: u32 = 1_000_000;

/// The bytes of a key or value that a report shows.
const SHOWN_BYTES: usize = 256;

const READ_BYTES: usize = 64 << 10;

/// The first bytes of files that hold something other than a bare stream, and what to do instead.
const CONTAINERS: [(&[u8], &str); 5] = [
    (b"\xd4\xc3\xb2\xa1", PACKET_CAPTURE),
    (b"\x4d\x3c\xb2\xa1", PACKET_CAPTURE),
    (b"\x0a\x0d\x0d\x0a", PACKET_CAPTURE),
    (b"\x1f\x8b", "this file is compressed; decompress it first"),
    (b"\xff\xfe", "this file is UTF-16 text; save the bytes as they were sent"),
];
const PACKET_CAPTURE: &str =
    "this is a packet capture; extract one direction of one connection first, as tcpflow does";

/// Explains the bytes that one side of a memcached connection sent, in any of the three protocols.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ParseRequest {
    /// The bytes, exactly as they were sent.
    pub data: Source,
    /// Who sent them. By default the first message tells.
    pub side: Option<StreamSide>,
    /// The most messages to list. All of them are counted.
    #[serde(default = "default_limit")]
    pub limit: u32,
}

fn default_limit() -> u32 {
    1000
}

/// How often one command came.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CommandCount {
    /// Its name, or `(refused)` for all the requests that earn an error.
    pub command: String,
    /// How many messages.
    pub messages: u64,
    /// Their bytes.
    pub bytes: u64,
}

/// The messages in a stream.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ParseReport {
    /// Who sent the stream.
    pub side: StreamSide,
    /// Its length.
    pub bytes: u64,
    /// How many messages it holds.
    pub message_count: u64,
    /// How many of them earn or carry an error.
    pub error_count: u64,
    /// Whether every byte belongs to a whole message.
    pub complete: bool,
    /// The first messages. Keys and values have unprintable bytes escaped, and stop after 256 bytes.
    pub messages: Vec<ParsedMessage>,
    /// The commands, most frequent first.
    pub commands: Vec<CommandCount>,
    /// What the reader should act on.
    pub warnings: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
}

impl Request for ParseRequest {
    const NAME: &'static str = "parse";
    const SUMMARY: &'static str = "Explain the requests or replies in a captured byte stream";
    const POSITIONAL: &'static [&'static str] = &["data"];
    const ARGUMENT: Option<&'static str> = Some("data");
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin parse examples/session.bin",
        "memtwin parse examples/session.bin --side requests --limit 3 --json",
    ];
    type Report = ParseReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = ParseReport>> {
        if self.limit > MAX_LISTED {
            let reason = format!("a report lists at most {}", plural(MAX_LISTED.into(), "message"));
            return Err(Error::limit(reason).in_field("limit"));
        }
        Ok(ParseJob {
            stream: host.open(&self.data)?,
            parser: Parser::rendering(self.side, shown),
            request: self,
            bytes: 0,
            has_mark: false,
            has_carriage_return: false,
            error_count: 0,
            messages: Vec::new(),
            commands: BTreeMap::new(),
        })
    }
}

/// Bytes as text that is safe to print: UTF-8 stays, and controls and other bytes are escaped.
fn shown(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes[..bytes.len().min(SHOWN_BYTES)].utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\'' => text.push(character),
                '\0'..='\x7f' => text.extend((character as u8).escape_ascii().map(char::from)),
                _ => text.extend(character.escape_debug()),
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text + if bytes.len() > SHOWN_BYTES { "…" } else { "" }
}

struct ParseJob {
    request: ParseRequest,
    stream: Stream,
    parser: Parser,
    bytes: u64,
    has_mark: bool,
    has_carriage_return: bool,
    error_count: u64,
    messages: Vec<ParsedMessage>,
    /// The messages and bytes of each command.
    commands: BTreeMap<String, (u64, u64)>,
}

impl ParseJob {
    fn record(&mut self, message: ParsedMessage) {
        self.error_count += u64::from(message.error.is_some());
        let is_refused = message.error.is_some()
            && (message.command.is_empty() || self.parser.side() == Some(StreamSide::Requests));
        let name = if is_refused { "(refused)" } else { &message.command };
        let (messages, bytes) = self.commands.entry(name.into()).or_default();
        *messages += 1;
        *bytes += message.length;
        if self.messages.len() < self.request.limit as usize {
            self.messages.push(message);
        }
    }
}

impl Job for ParseJob {
    type Report = ParseReport;

    fn advance(&mut self, _budget: u64) -> Result<Progress> {
        let mut piece = Vec::with_capacity(READ_BYTES);
        let read = self.stream.reader.by_ref().take(READ_BYTES as u64).read_to_end(&mut piece);
        read.map_err(|error| Error::from(error).in_file(&self.stream.name))?;
        let finished = piece.len() < READ_BYTES;
        let mut piece = &piece[..];
        if self.bytes == 0 {
            if let Some((_, advice)) = CONTAINERS.iter().find(|(start, _)| piece.starts_with(start))
            {
                return Err(Error::malformed(*advice).in_file(&self.stream.name));
            }
            if let Some(rest) = piece.strip_prefix("\u{feff}".as_bytes()) {
                (piece, self.has_mark) = (rest, true);
            }
        }
        self.bytes += piece.len() as u64;
        self.has_carriage_return |= piece.contains(&b'\r');
        self.parser.feed(piece).into_iter().for_each(|message| self.record(message));
        let fraction = self.stream.len.map(|len| (self.bytes as f64 / len.max(1) as f64).min(1.0));
        Ok(Progress { done: self.bytes, unit: "bytes", fraction, finished })
    }

    fn finish(self) -> Result<ParseReport> {
        let side = self.parser.side().unwrap_or(StreamSide::Requests);
        let mut commands: Vec<CommandCount> = (self.commands.into_iter())
            .map(|(command, (messages, bytes))| CommandCount { command, messages, bytes })
            .collect();
        commands.sort_by_key(|command| std::cmp::Reverse(command.messages));
        let message_count = commands.iter().map(|command| command.messages).sum();

        let (mut warnings, mut assumptions) = (Vec::new(), Vec::new());
        if let Err(error) = self.parser.finish() {
            warnings.push(format!(
                "The stream ends in the middle of a message, at byte {}: a line has no end, or a \
                 value is shorter than declared.",
                count(error.offset().unwrap_or(0))
            ));
        }
        if self.parser.ignored() > 0 {
            let ignored = plural(self.parser.ignored(), "byte");
            warnings.push(format!("Reading stopped at the last message, with {ignored} left."));
        }
        let complete = warnings.is_empty();
        let is_text = |message: &ParsedMessage| message.protocol != WireProtocol::Binary;
        if self.error_count > 0 && !self.has_carriage_return && self.messages.iter().any(is_text) {
            let cause = "No line ends in CR LF, as a value must. Were the line ends converted?";
            warnings.push(cause.into());
        }
        if message_count > self.messages.len() as u64 {
            let listed = count(self.messages.len() as u64);
            warnings.push(format!("Only the first {listed} are listed; raise limit to see more."));
        }
        if self.has_mark {
            assumptions
                .push("The byte-order mark was not sent; offsets count from after it.".into());
        }
        if self.request.side.is_none() {
            assumptions.push(format!("These are {side}, going by the first message."));
        }
        if side == StreamSide::Requests {
            assumptions
                .push("Errors are those of memcached 1.6.18, apart from its -I limit.".into());
        }
        let Self { bytes, error_count, messages, .. } = self;
        Ok(ParseReport {
            side,
            bytes,
            message_count,
            error_count,
            complete,
            messages,
            commands,
            warnings,
            assumptions,
        })
    }
}

impl Describe for ParseReport {
    fn describe(&self) -> View {
        let what = match (self.side, self.message_count) {
            (StreamSide::Requests, number) => plural(number, "request"),
            (StreamSide::Replies, 1) => "1 reply".into(),
            (StreamSide::Replies, number) => format!("{} replies", count(number)),
        };
        let errors = match self.error_count {
            0 => "no errors".into(),
            number => plural(number, "error"),
        };
        let headline = format!("{what} in {}, with {errors}.", plural(self.bytes, "byte"));
        let mut view = View::new("Parsed stream", headline);
        let abridged = |text: &str| abridged(text, 32);
        let rows = self.messages.iter().map(|message| {
            let ParsedMessage { offset, protocol, command, keys, value, error, meaning, .. } = message;
            json!({
                "offset": offset,
                "protocol": protocol,
                "command": abridged(command),
                "keys": (!keys.is_empty()).then(|| abridged(&keys.join(" "))),
                "value": value.as_deref().map(abridged),
                "meaning": error.as_ref().map_or(meaning.clone(), |line| format!("{line}: {meaning}")),
            })
        });
        let columns = [
            ("offset", "Byte", Unit::Count),
            ("protocol", "Protocol", Unit::Text),
            ("command", "Command", Unit::Text),
            ("keys", "Keys", Unit::Text),
            ("value", "Value", Unit::Text),
            ("meaning", "Meaning", Unit::Text),
        ];
        view.table(Table::of("Messages", rows, &columns).in_full().without_empty_columns());
        let columns = [
            ("command", "Command", Unit::Text),
            ("messages", "Messages", Unit::Count),
            ("bytes", "Bytes", Unit::Bytes),
        ];
        view.table(Table::of("By command", &self.commands, &columns));
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

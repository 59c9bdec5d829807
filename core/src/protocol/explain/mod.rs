//! Each message as plain fields and a sentence.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    BAD_FORMAT, BinaryCommand, Data, HangUp, MAX_KEY_LEN, MAX_OPAQUE_FLAG, MetaRequest, MetaVerb,
    Mode, OPAQUE_TOO_LONG, Packet, Rejection, Request, TextRequest, Words, decode_key,
};
use crate::choice::choice;
use crate::report::plural;

mod phrases;
mod replies;

choice! {
    /// One of memcached's protocols.
    #[derive(Default)]
    pub enum WireProtocol {
        /// The classic commands, such as `get` and `set`.
        #[default]
        Text = "text",
        /// The two-letter commands, such as `mg` and `ms`.
        Meta = "meta",
        /// Packets with a 24-byte header.
        Binary = "binary",
    }
}

/// One request, or one part of a reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct ParsedMessage {
    /// Where it starts in the stream, counted from 0.
    pub offset: u64,
    /// The bytes that it takes.
    pub length: u64,
    /// Its protocol.
    pub protocol: WireProtocol,
    /// The command's name, or the first word of a text reply.
    pub command: String,
    /// The keys that it names, decoded if they were in base64.
    pub keys: Vec<String>,
    /// Its value, a counter's new number, or a statistic's figure.
    pub value: Option<String>,
    /// The declared length of its value.
    pub value_length: Option<u64>,
    /// The client flags.
    pub flags: Option<u32>,
    /// The TTL or delay, as written.
    pub ttl: Option<i64>,
    /// The CAS token, in decimal.
    pub cas: Option<String>,
    /// A counter's step, in decimal.
    pub delta: Option<String>,
    /// What the client gave for the reply to echo.
    pub opaque: Option<String>,
    /// A binary reply's status.
    pub status: Option<u16>,
    /// The meta flags, or the words after a command that takes no key.
    pub arguments: Vec<String>,
    /// Whether it asks for `noreply`, or is a quiet form.
    pub quiet: bool,
    /// The error that a request earns, or that a reply carries.
    pub error: Option<String>,
    /// What it means.
    pub meaning: String,
}

type Render = fn(&[u8]) -> String;

fn printable(bytes: &[u8]) -> String {
    bytes[..bytes.len().min(MAX_KEY_LEN)].escape_ascii().to_string()
}

impl ParsedMessage {
    pub(super) fn of_request(request: Request<'_>, render: Render) -> Self {
        match request {
            Request::Text(request) => Self::of_text(request, render),
            Request::Meta(request) => Self::of_meta(request, render),
            Request::Binary(packet) => Self::of_binary(packet, render),
            Request::Rejected(rejection) => Self::of_rejection(rejection, render),
            Request::Faulty(packet, fault) => Self {
                error: Some(fault.status().message().into()),
                meaning: phrases::fault(fault).into(),
                ..Self::of_packet(packet, render)
            },
            Request::HangUp(reason) => Self {
                protocol: match reason {
                    HangUp::BadMagic => WireProtocol::Binary,
                    _ => WireProtocol::Text,
                },
                error: Some("the server hangs up".into()),
                meaning: phrases::hang_up(reason).into(),
                ..Self::default()
            },
        }
    }

    fn of_rejection(Rejection { line, reply, noreply }: Rejection<'_>, render: Render) -> Self {
        let mut words = Words(line);
        let name = words.next().unwrap_or_default();
        Self {
            protocol: MetaVerb::named(name).map_or(WireProtocol::Text, |_| WireProtocol::Meta),
            command: printable(name),
            arguments: words.map(render).collect(),
            quiet: noreply,
            error: Some(reply.into()),
            meaning: phrases::rejection(name, words, reply),
            ..Self::default()
        }
    }

    fn of_text(request: TextRequest<'_>, render: Render) -> Self {
        let command = printable(request.name());
        let mut message = Self { command, quiet: request.noreply(), ..Self::default() };
        message.meaning = match request {
            TextRequest::Get { keys, with_cas, touch } => {
                message.keys = keys.map(render).collect();
                message.ttl = touch.map(i64::from);
                if keys.into_iter().any(|key| key.len() > MAX_KEY_LEN) {
                    message.error = Some(BAD_FORMAT.into());
                    phrases::rejection(b"get", keys, BAD_FORMAT)
                } else {
                    phrases::read(message.keys.len(), with_cas, message.ttl)
                }
            }
            TextRequest::Store { mode, key, flags, ttl, cas, data, .. } => {
                message.keys = vec![render(key)];
                (message.flags, message.ttl) = (Some(flags), Some(ttl.into()));
                message.cas = (mode == Mode::Cas).then(|| cas.to_string());
                message.take_write(mode, data, render)
            }
            TextRequest::Delete { key, .. } => {
                message.keys = vec![render(key)];
                phrases::DELETE.into()
            }
            TextRequest::Count { direction, key, delta, .. } => {
                (message.keys, message.delta) = (vec![render(key)], Some(delta.to_string()));
                phrases::count(direction, delta)
            }
            TextRequest::Touch { key, ttl, .. } => {
                (message.keys, message.ttl) = (vec![render(key)], Some(ttl.into()));
                phrases::touch(ttl.into())
            }
            TextRequest::Flush { delay, .. } => {
                message.ttl = Some(delay.into());
                phrases::flush(delay.into())
            }
            TextRequest::Verbosity { level, .. } => {
                message.arguments = vec![level.to_string()];
                format!("set the log level to {level}")
            }
            TextRequest::Version | TextRequest::Quit => phrases::plain(request.name()).into(),
            TextRequest::Stats { arguments } | TextRequest::Admin { arguments, .. } => {
                message.arguments = arguments.map(render).collect();
                phrases::plain(request.name()).into()
            }
        };
        if message.quiet {
            message.meaning += "; no reply, even to an error";
        }
        message
    }

    fn of_meta(request: MetaRequest<'_>, render: Render) -> Self {
        let MetaRequest { verb, key, words, flags, data } = request;
        let mut buffer = [0; _];
        let decoded = flags.base64.then(|| decode_key(key, &mut buffer)).flatten();
        let opaque = words.into_iter().find_map(|word| word.strip_prefix(b"O"));
        let mut message = Self {
            protocol: WireProtocol::Meta,
            command: verb.name().into(),
            keys: Vec::from_iter((verb != MetaVerb::Noop).then(|| render(decoded.unwrap_or(key)))),
            flags: flags.client_flags,
            ttl: flags.ttl.map(i64::from),
            cas: flags.cas.map(|cas| cas.to_string()),
            opaque: opaque.map(printable),
            arguments: words.map(render).collect(),
            quiet: flags.quiet,
            ..Self::default()
        };
        if verb != MetaVerb::Debug && opaque.is_some_and(|token| token.len() >= MAX_OPAQUE_FLAG) {
            message.error = Some(OPAQUE_TOO_LONG.into());
        }
        let action = match (verb, flags.write_mode(), flags.direction()) {
            (MetaVerb::Set, Some(mode), _) => message.take_write(mode, data, render),
            (MetaVerb::Arithmetic, _, Some(direction)) => {
                message.delta = Some(flags.delta.unwrap_or(1).to_string());
                phrases::count(direction, flags.delta.unwrap_or(1))
            }
            (MetaVerb::Delete, ..) if flags.invalidate => "mark the item stale".into(),
            _ => phrases::plain(verb.name().as_bytes()).into(),
        };
        message.meaning = phrases::with_request_flags(action, verb, words);
        message
    }

    fn of_packet(packet: Packet<'_>, render: Render) -> Self {
        Self {
            protocol: WireProtocol::Binary,
            command: packet.name().map_or_else(|| format!("{:#04x}", packet.opcode), Into::into),
            keys: Vec::from_iter((!packet.key.is_empty()).then(|| render(packet.key))),
            cas: (packet.cas != 0).then(|| packet.cas.to_string()),
            opaque: Some(packet.opaque.to_string()),
            quiet: packet.is_quiet(),
            ..Self::default()
        }
    }

    fn of_binary(packet: Packet<'_>, render: Render) -> Self {
        let ttl = packet.ttl().map(i64::from);
        let mut message = Self { ttl, ..Self::of_packet(packet, render) };
        let mut hidden = "success";
        message.meaning = match packet.command() {
            Some(BinaryCommand::Get { .. }) => {
                hidden = "a miss";
                phrases::read(1, false, ttl)
            }
            Some(BinaryCommand::Store(mode)) => {
                message.flags = packet.client_flags();
                let compares = packet.cas != 0 && ttl.is_some();
                message.take_write(if compares { Mode::Cas } else { mode }, packet.value, render)
            }
            Some(BinaryCommand::Count(direction)) => {
                let (delta, initial) = packet.delta_and_initial().unwrap_or_default();
                message.delta = Some(delta.to_string());
                let on_miss = (packet.ttl() != Some(u32::MAX))
                    .then(|| format!("; create it as {initial} on a miss"));
                phrases::count(direction, delta) + &on_miss.unwrap_or_default()
            }
            Some(BinaryCommand::Delete) => phrases::DELETE.into(),
            Some(BinaryCommand::Touch) => phrases::touch(ttl.unwrap_or(0)),
            Some(BinaryCommand::Flush) => phrases::flush(ttl.unwrap_or(0)),
            _ => phrases::plain(message.command.as_bytes()).into(),
        };
        if message.quiet {
            message.meaning += &format!("; no reply to {hidden}");
        }
        message
    }

    /// Fills in a write's value, and gives its meaning.
    fn take_write(&mut self, mode: Mode, data: Data<'_>, render: Render) -> String {
        let length = data.declared_len();
        (self.value, self.value_length) = (data.bytes().map(render), Some(length));
        let (error, meaning) = match data {
            Data::Bytes(_) => return phrases::write(mode, length, self.ttl),
            Data::Unterminated(_) => (
                "CLIENT_ERROR bad data chunk",
                format!("CR LF does not follow the {} declared", plural(length, "byte")),
            ),
            Data::Oversized(_) => {
                ("SERVER_ERROR object too large for cache", "no server stores over 1 GiB".into())
            }
        };
        self.error = Some(error.into());
        meaning
    }
}

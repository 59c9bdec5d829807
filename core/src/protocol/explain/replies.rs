//! What a server's replies mean.

use super::{ParsedMessage, Render, WireProtocol, phrases, printable};
use crate::protocol::words::{signed32, unsigned, unsigned32};
use crate::protocol::{BinaryCommand, ERROR, Packet, Reply, Status, Words, decode_key};
use crate::report::plural;

impl ParsedMessage {
    fn take_value(&mut self, data: &[u8], render: Render) {
        (self.value, self.value_length) = (Some(render(data)), Some(data.len() as u64));
        self.meaning = format!("a hit of {}", plural(data.len() as u64, "byte"));
    }

    pub(in crate::protocol) fn of_reply(reply: Reply<'_>, render: Render) -> Self {
        let mut message = Self::default();
        match reply {
            Reply::Value { key, flags, cas, data } => {
                (message.command, message.keys) = ("VALUE".into(), vec![render(key)]);
                (message.flags, message.cas) = (Some(flags), cas.map(|cas| cas.to_string()));
                message.take_value(data, render);
            }
            Reply::Number(number) => {
                message.command = "number".into();
                message.take_counter(number);
            }
            Reply::Stat { name, value } => {
                message.command = "STAT".into();
                message.take_stat(name, value, render);
            }
            Reply::Status { word, text } => {
                message.command = printable(word);
                message.arguments = Words(text).map(render).collect();
                message.meaning = phrases::status(word).into();
                if message.command.contains(ERROR) {
                    let line = format!("{} {}", message.command, printable(text));
                    message.error = Some(line.trim_end().into());
                } else if word == b"ME" {
                    message.protocol = WireProtocol::Meta;
                }
            }
            Reply::Meta { code, flags, data } => message.take_meta_reply(code, flags, data, render),
            Reply::Fields(fields) => {
                let is_log = fields.0.starts_with(b"ts=");
                message.command = if is_log { "log" } else { "metadump" }.into();
                message.meaning = if is_log { "a watched event" } else { "one item held" }.into();
                message.arguments = fields.map(render).collect();
            }
            Reply::Binary(packet) => message = Self::of_binary_reply(packet, render),
            Reply::Malformed(reason) => {
                (message.error, message.meaning) = (Some("malformed reply".into()), reason.into());
            }
        }
        message
    }

    fn take_counter(&mut self, number: u64) {
        self.value = Some(number.to_string());
        self.meaning = format!("the counter is now {number}");
    }

    fn take_stat(&mut self, name: &[u8], value: &[u8], render: Render) {
        (self.arguments, self.value) = (vec![render(name)], Some(render(value)));
        self.meaning = format!("{} is {}", printable(name), printable(value));
    }

    fn take_meta_reply(&mut self, code: &[u8], flags: Words, data: Option<&[u8]>, render: Render) {
        let token = |letter: u8| flags.into_iter().find_map(|flag| flag.strip_prefix(&[letter]));
        (self.protocol, self.command) = (WireProtocol::Meta, printable(code));
        let (key, mut buffer) = (token(b'k'), [0; _]);
        let decoded = token(b'b').and(key).and_then(|key| decode_key(key, &mut buffer));
        self.keys.extend(decoded.or(key).map(render));
        self.flags = token(b'f').and_then(unsigned32);
        self.ttl = token(b't').and_then(signed32).map(i64::from);
        self.cas = token(b'c').and_then(unsigned).map(|cas| cas.to_string());
        self.opaque = token(b'O').map(printable);
        self.arguments = flags.map(render).collect();
        self.meaning = phrases::status(code).into();
        data.inspect(|data| self.take_value(data, render));
        self.meaning = phrases::with_reply_flags(std::mem::take(&mut self.meaning), flags);
    }

    fn of_binary_reply(packet: Packet<'_>, render: Render) -> Self {
        let mut message = Self { status: Some(packet.status.0), ..Self::of_packet(packet, render) };
        let value = packet.value.bytes().unwrap_or_default();
        message.meaning = "done".into();
        match (packet.command(), value.try_into()) {
            _ if packet.status != Status::OK => {
                message.meaning = packet.status.message().trim_end_matches('.').to_lowercase();
                if ![Status::NOT_FOUND, Status::EXISTS, Status::NOT_STORED].contains(&packet.status)
                {
                    message.error = Some(printable(value));
                }
            }
            (Some(BinaryCommand::Get { .. }), _) => {
                message.flags = packet.client_flags();
                message.take_value(value, render);
            }
            (Some(BinaryCommand::Count(_)), Ok(number)) => {
                message.take_counter(u64::from_be_bytes(number));
            }
            (Some(BinaryCommand::Stat), _) if !packet.key.is_empty() => {
                message.keys.clear();
                message.take_stat(packet.key, value, render);
            }
            (Some(BinaryCommand::Version), _) => {
                message.value = Some(render(value));
                message.meaning = phrases::status(b"VERSION").into();
            }
            _ => {}
        }
        message
    }
}

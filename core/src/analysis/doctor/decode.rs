//! `decode`: who wrote a value, what it is, and what each client would get on reading it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::job::{Job, Ready};
use crate::operations::Request;
use crate::report::{Describe, Table, Unit, View, abridged};
use crate::request::{OneOrMany, Source};
use crate::values::{
    self, Datum, ReadOutcome, Reading, Stored, ValueClient, ValueCompression, ValueEncoding,
    ValueKind, Written,
};
use crate::{Error, Host, Result};

/// From an item's flags and bytes, names the clients that could have written it, decodes it, and
/// tells what each client would get on reading it. Given writers and readers instead, lists the
/// kinds of value that are safe between them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DecodeRequest {
    /// The item's flags, as `get` shows them.
    flags: Option<u32>,
    /// The item's bytes.
    data: Option<Source>,
    /// The bytes in hexadecimal, in place of data.
    hex: Option<String>,
    /// The bytes in base64, in place of data.
    base64: Option<String>,
    /// The client that wrote the item, if it is known.
    writer: Option<ValueClient>,
    /// What the application stored, if it is known.
    value_kind: Option<ValueKind>,
    /// Clients that write to a shared cache, to list the kinds of value that are safe.
    #[serde(default)]
    writers: OneOrMany<ValueClient>,
    /// The clients that read. By default, all of them.
    #[serde(default)]
    readers: OneOrMany<ValueClient>,
}

/// A stored value, and how it travels between clients.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct DecodeReport {
    /// The clients that could have written the item.
    writers: Vec<ValueClient>,
    /// The one that the readings take it to be from.
    writer: Option<ValueClient>,
    /// The kind of value that they take it to be.
    value_kind: Option<ValueKind>,
    /// How it is compressed.
    compression: Option<ValueCompression>,
    /// How it is laid out under that.
    encoding: Option<ValueEncoding>,
    /// The value. It is null for a stream that is only named, and bytes outside UTF-8 are `\xNN`.
    value: Value,
    /// Where the value is a string that the application itself serialized, how it did.
    inner_encoding: Option<ValueEncoding>,
    /// What that string holds.
    inner_value: Value,
    /// What each client gets on reading the item.
    readers: BTreeMap<String, ClientReading>,
    /// The kinds of value that every reader gets back the same from every writer.
    safe_kinds: Vec<ValueKind>,
    /// What becomes of each kind of value between each writer and reader.
    exchanges: Vec<ValueExchange>,
    /// Reads that go wrong without a sign.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// What one client gets.
#[derive(Serialize, JsonSchema)]
struct ClientReading {
    /// How it compares with what was stored.
    outcome: ReadOutcome,
    /// The number or boolean that it gets, where that is not the value.
    got: Value,
    /// Whether bytes are lost by forcing them through UTF-8.
    lossy: bool,
    /// The same in words.
    detail: String,
}

/// One kind of value, from one writer to one reader.
#[derive(Serialize, JsonSchema)]
struct ValueExchange {
    /// The client that writes.
    writer: ValueClient,
    /// The client that reads.
    reader: ValueClient,
    /// The kind of value.
    value_kind: ValueKind,
    /// What the reader gets. There is none where the writer refuses the value.
    outcome: Option<ReadOutcome>,
}

impl Request for DecodeRequest {
    const NAME: &'static str = "decode";
    const SUMMARY: &'static str = "Decode a stored value, and see what each client would read";
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin decode --flags 768 --hex 3432",
        "memtwin decode --flags 80 --data value.bin",
        "memtwin decode --writers php-memcached --readers pylibmc",
    ];
    type Report = DecodeReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = DecodeReport>> {
        let distinct = |given: &OneOrMany<ValueClient>| -> Vec<ValueClient> {
            ValueClient::ALL.iter().copied().filter(|client| given.0.contains(client)).collect()
        };
        let (mut writers, mut readers) = (distinct(&self.writers), distinct(&self.readers));
        if readers.is_empty() {
            readers.extend(ValueClient::distinct_readers());
        }
        let mut report = DecodeReport::default();
        match (self.flags, self.bytes(host)?) {
            (Some(flags), Some(bytes)) => {
                let stored = Stored::new(flags, bytes).map_err(|error| error.in_field("data"))?;
                report.decode(&stored, self.writer, self.value_kind, &readers)?;
            }
            (None, Some(_)) => {
                return Err(Error::request(
                    "give the item's flags, the number after the key in a VALUE line",
                )
                .in_field("flags"));
            }
            (None, None) if !writers.is_empty() || self.writer.is_some() => {
                writers.extend(self.writer.filter(|writer| !writers.contains(writer)));
            }
            (_, None) => {
                let reason = "give an item's flags and its bytes as data, hex or base64; or else writers and readers";
                return Err(Error::request(reason).in_field("data"));
            }
        }
        if !writers.is_empty() {
            report.exchange(&writers, &readers);
        }
        Ok(Ready(report))
    }
}

impl DecodeRequest {
    fn bytes(&self, host: &Host) -> Result<Option<Vec<u8>>> {
        let packed = |text: &str| text.split_whitespace().collect::<String>();
        let bad = |field: &str, error: &dyn std::fmt::Display| {
            Error::value(format!("not valid {field}: {}", error.to_string().to_lowercase()))
                .in_field(field)
        };
        match (&self.data, &self.hex, &self.base64) {
            (None, None, None) => return Ok(None),
            (Some(data), None, None) => {
                host.read_bytes(data).map_err(|error| error.in_field("data"))
            }
            (None, Some(text), None) => hex::decode(packed(text).trim_start_matches("0x"))
                .map_err(|error| bad("hex", &error)),
            (None, None, Some(text)) => STANDARD_NO_PAD
                .decode(packed(text).trim_end_matches('='))
                .map_err(|error| bad("base64", &error)),
            _ => Err(Error::request("give only one of data, hex and base64").in_field("data")),
        }
        .map(Some)
    }
}

impl DecodeReport {
    fn decode(
        &mut self,
        stored: &Stored,
        writer: Option<ValueClient>,
        kind: Option<ValueKind>,
        readers: &[ValueClient],
    ) -> Result<()> {
        let explained =
            |&client: &ValueClient| Some((client, values::explain(client, stored, kind)?));
        let mut accounts: Vec<(ValueClient, Written)> =
            ValueClient::ALL.iter().filter_map(explained).collect();
        self.writers = accounts.iter().map(|(client, _)| *client).collect();
        accounts.retain(|(client, _)| writer.is_none_or(|writer| writer == *client));
        // An account that had to parse the bytes is likelier than one that takes any bytes.
        accounts.sort_by_key(|(_, written)| {
            (
                written.encoding == ValueEncoding::Binary,
                matches!(written.value, Datum::Bytes(_)),
                written.kind,
            )
        });
        if accounts.is_empty() {
            values::check_nesting(stored.plain()).map_err(|error| error.in_field("data"))?;
        }
        let written = match accounts.first() {
            Some((client, written)) => {
                self.writer = Some(*client);
                self.note_choice(&accounts, stored, kind);
                written.clone()
            }
            None if writer.is_some() || kind.is_some() => {
                return Err(self.contradiction(stored, writer, kind));
            }
            None => self.unexplained(stored),
        };
        (self.value_kind, self.encoding) = (Some(written.kind), Some(written.encoding));
        (self.compression, self.value) = (written.compression, written.value.to_json());
        if let Datum::Bytes(text) = &written.value
            && let Some((encoding, inner)) = ValueEncoding::recognise(text)
            && (encoding != ValueEncoding::Json || matches!(inner, Datum::Structure(_)))
        {
            (self.inner_encoding, self.inner_value) = (Some(encoding), inner.to_json());
        }
        for &reader in readers {
            let reading = ClientReading::new(values::read(reader, stored, &written.value));
            if reading.outcome == ReadOutcome::Wrong {
                self.warnings
                    .push(format!("{reader} reads this as {}, with no error.", reading.got));
            }
            self.readers.insert(reader.name().into(), reading);
        }
        Ok(())
    }

    fn note_choice(
        &mut self,
        accounts: &[(ValueClient, Written)],
        stored: &Stored,
        kind: Option<ValueKind>,
    ) {
        let (client, chosen) = &accounts[0];
        if let Some((other, written)) =
            accounts.iter().find(|(_, written)| written.value != chosen.value)
        {
            self.assumptions.push(format!(
                "{client} wrote it, though it could also be a value of the kind {} from {other}; give writer to settle that.",
                written.kind
            ));
        }
        let others =
            [ValueKind::Int, ValueKind::Float, ValueKind::Bool].into_iter().filter(|&other| {
                other != chosen.kind
                    && accounts
                        .iter()
                        .any(|(client, _)| values::explain(*client, stored, Some(other)).is_some())
            });
        let others: Vec<&str> = others.map(ValueKind::name).collect();
        if kind.is_none() && !others.is_empty() {
            self.assumptions.push(format!(
                "The value's kind is {}, though it could be {}; give value_kind to settle that.",
                chosen.kind,
                others.join(" or ")
            ));
        }
        if matches!(chosen.value, Datum::Sealed(encoding) if encoding != ValueEncoding::Text) {
            self.assumptions.push(format!("The {} stream is whole, and its reader has the classes that it names. It was not opened.", chosen.encoding));
        }
    }

    fn contradiction(
        &self,
        stored: &Stored,
        writer: Option<ValueClient>,
        kind: Option<ValueKind>,
    ) -> Error {
        let who = writer
            .map_or("no known client stores".into(), |writer| format!("{writer} does not store"));
        let what = kind.map_or("anything".into(), |kind| format!("the kind {kind}"));
        let mut reason = format!("{who} {what} as these bytes with flags {}", stored.flags);
        if !self.writers.is_empty() {
            reason += &format!("; it could be from {}", names(&self.writers));
        }
        Error::value(reason).in_field(if writer.is_some() { "writer" } else { "value_kind" })
    }

    /// The best guess from the bytes alone.
    fn unexplained(&mut self, stored: &Stored) -> Written {
        self.warnings.push(format!("No known client writes these bytes with flags {}. They may be cut short, or another client's.", stored.flags));
        self.assumptions
            .push("The value is what its bytes look like, whatever the flags say.".into());
        let (compression, bytes) = (stored.expanded.as_ref().map(|(how, _)| *how), stored.plain());
        match ValueEncoding::recognise(bytes)
            .filter(|(_, value)| matches!(value, Datum::Structure(_) | Datum::Sealed(_)))
        {
            Some((encoding, value)) => {
                Written { kind: ValueKind::Struct, encoding, compression, value }
            }
            None => Written {
                kind: ValueKind::String,
                encoding: ValueEncoding::Text,
                compression,
                value: Datum::Bytes(bytes.into()),
            },
        }
    }

    fn exchange(&mut self, writers: &[ValueClient], readers: &[ValueClient]) {
        for &writer in writers {
            for &reader in readers {
                for &value_kind in ValueKind::ALL {
                    let outcome = values::exchange(writer, reader, value_kind);
                    self.exchanges.push(ValueExchange { writer, reader, value_kind, outcome });
                }
            }
        }
        let is_safe = |kind: &ValueKind| {
            self.exchanges
                .iter()
                .all(|one| one.value_kind != *kind || one.outcome == Some(ReadOutcome::Same))
        };
        self.safe_kinds = ValueKind::ALL.iter().copied().filter(is_safe).collect();
        if writers.contains(&ValueClient::Pymemcache) {
            self.warnings.push("pymemcache with no serde refuses text that is not ASCII. Encode it first: every client reads those bytes.".into());
        }
        self.assumptions.push(
            "Strings are text (str in Python), and structures are too small to be compressed."
                .into(),
        );
    }
}

impl ClientReading {
    fn new(Reading { outcome, got, lossy, reason }: Reading) -> Self {
        let differs = matches!(outcome, ReadOutcome::Wrong | ReadOutcome::OtherType);
        let got = got.filter(|_| differs).map_or(Value::Null, |got| got.to_json());
        let detail = reason.unwrap_or_else(|| match outcome {
            ReadOutcome::Same => "the value".into(),
            ReadOutcome::AsText => "the value as text".into(),
            ReadOutcome::Undecoded if lossy => {
                "the stored bytes, damaged by decoding them as UTF-8".into()
            }
            ReadOutcome::Undecoded => "the stored bytes".into(),
            _ => format!("{}, with no error", shortened(&got)),
        });
        Self { outcome, got, lossy, detail }
    }
}

fn names(clients: &[ValueClient]) -> String {
    // A library's settings are not worth listing when its defaults fit too.
    let library = |client: &ValueClient| client.name().split('+').next().unwrap_or_default();
    let covered = |client: &ValueClient| {
        clients.iter().any(|other| other != client && other.name() == library(client))
    };
    clients
        .iter()
        .filter(|client| !covered(client))
        .map(|client| client.name())
        .collect::<Vec<_>>()
        .join(", ")
}

fn shortened(value: &Value) -> String {
    abridged(&value.to_string(), 200)
}

impl Describe for DecodeReport {
    fn describe(&self) -> View {
        let safe: Vec<&str> = self.safe_kinds.iter().map(|kind| kind.name()).collect();
        let safe = if safe.is_empty() { "none".into() } else { safe.join(", ") };
        let mut view =
            View::new("Decode", format!("The kinds of value that come back the same: {safe}."));
        if let (Some(kind), Some(encoding)) = (self.value_kind, self.encoding) {
            let same = self
                .readers
                .values()
                .filter(|reading| reading.outcome == ReadOutcome::Same)
                .count();
            view.headline = format!(
                "{same} of {} clients read this value back as it was stored.",
                self.readers.len()
            );
            view.figure(
                "Written by",
                if self.writers.is_empty() {
                    "no known client".into()
                } else {
                    names(&self.writers)
                },
            );
            view.figure(
                "Stored as",
                self.compression
                    .map_or(encoding.to_string(), |how| format!("{encoding}, under {how}")),
            );
            let opened = !self.value.is_null()
                || matches!(encoding, ValueEncoding::Json | ValueEncoding::Php);
            view.figure(
                "Value",
                if opened {
                    format!("{} ({kind})", shortened(&self.value))
                } else {
                    "not opened".into()
                },
            );
            if let Some(inner) = self.inner_encoding {
                view.figure(
                    format!("Which as {inner} is"),
                    if self.inner_value.is_null() {
                        "not opened".into()
                    } else {
                        shortened(&self.inner_value)
                    },
                );
            }
            let rows = self.readers.iter().map(|(reader, reading)| json!({ "reader": reader, "outcome": reading.outcome, "detail": reading.detail }));
            let columns = [
                ("reader", "Reader", Unit::Text),
                ("outcome", "Outcome", Unit::Text),
                ("detail", "What it gets", Unit::Text),
            ];
            view.table(Table::of("Readers", rows, &columns));
        }
        let rows = self.exchanges.chunks(ValueKind::ALL.len()).map(|pair| {
            let mut row = json!({ "writer": pair[0].writer, "reader": pair[0].reader });
            pair.iter().for_each(|one| {
                row[one.value_kind.name()] = one.outcome.map_or("refused", ReadOutcome::name).into()
            });
            row
        });
        let kinds = ValueKind::ALL.iter().map(|kind| (kind.name(), kind.name(), Unit::Text));
        let columns: Vec<_> = [("writer", "Writer", Unit::Text), ("reader", "Reader", Unit::Text)]
            .into_iter()
            .chain(kinds)
            .collect();
        view.table(Table::of("Kinds of value", rows, &columns).in_full());
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

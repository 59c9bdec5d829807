//! Reading traces as a stream.

mod binary;
mod cells;
mod columns;
mod detect;
mod header;
mod input;
mod lines;
mod log_line;
mod sink;
mod table;
mod watch;

use std::sync::Arc;

pub use cells::TimeUnit;
pub use columns::{ColumnRef, TraceColumns};
use input::Input;
pub use lines::TextFile;
pub use log_line::{LogField, LogLine};
use sink::Sink;

use super::stream::{Producer, Status};
use super::{Aspect, Batch, DEFAULT_RATE, DEFAULT_VALUE_SIZE, Origin, Reading, Traffic};
use crate::choice::choice;
use crate::request::{KeySource, OneOrMany, Source};
use crate::{Error, Host, Result};

choice! {
    /// The layout of a trace.
    pub enum TraceFormat {
        /// Twitter's CSV: time, key, key size, value size, client, operation and TTL.
        Twitter = "twitter",
        /// Meta's key-value CSV, whose rows may each stand for several requests.
        Meta = "meta",
        /// libCacheSim's binary records of time, id and size.
        OracleGeneral = "oracle-general",
        /// cache2k's binary list of 32-bit keys.
        Cache2k = "cache2k",
        /// memcached's own `watch` log, as `memtwin capture` records it.
        Watch = "watch",
        /// Any CSV with a key column.
        Csv = "csv",
        /// One key per line, each a read.
        Keys = "keys",
    }
}

const MAX_LOGS: usize = 256;

/// Which fields a file records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Fields {
    times: bool,
    sizes: bool,
    ttls: bool,
    operations: bool,
}

impl Fields {
    const ALL: Self = Self { times: true, sizes: true, ttls: true, operations: true };
}

/// The reader of one file.
trait Decoder: Send {
    /// Decodes until the sink is full or the window is used up, and says whether the file has ended.
    fn decode(&mut self, sink: &mut Sink) -> Result<bool>;

    fn fields(&self) -> Fields;

    fn fraction(&self) -> Option<f64>;

    /// Adds what this format takes for granted.
    fn assume(&self, _origin: &mut Origin) {}
}

/// The files of a trace, read in turn.
pub(super) struct Trace {
    traffic: Traffic,
    host: Host,
    /// The index of the file being read.
    file: usize,
    decoder: Box<dyn Decoder>,
    sink: Sink,
    may_be_empty: bool,
}

pub(super) fn open(traffic: &Traffic, host: &Host, reading: Reading) -> Result<(Trace, Origin)> {
    let (decoder, format) = open_file(&traffic.trace.0[0], traffic, host)?;
    let origin = describe(traffic, format, &*decoder)?;
    let mut traffic = traffic.clone();
    if format == TraceFormat::Watch {
        // One decoder has taken all the files.
        traffic.trace.0.truncate(1);
    }
    Ok((Trace::new(traffic, host, decoder, reading)?, origin))
}

pub(super) fn open_keys(keys: &KeySource, host: &Host) -> Result<(Trace, Origin)> {
    let mut traffic = Traffic { format: Some(TraceFormat::Keys), ..Traffic::default() };
    let (decoder, name): (Box<dyn Decoder>, _) = match keys {
        KeySource::List(list) => {
            (Box::new(lines::KeyList::new(Arc::new(list.iter().collect()))), "the given keys")
        }
        KeySource::Source(source) => {
            traffic.trace = OneOrMany(vec![source.clone()]);
            (open_file(source, &traffic, host)?.0, source.name())
        }
    };
    let origin = Origin { name: name.into(), format: traffic.format, ..Origin::default() };
    let trace = Trace::new(traffic, host, decoder, Reading::KEYS)?;
    Ok((Trace { may_be_empty: true, ..trace }, origin))
}

fn open_file(
    source: &Source,
    traffic: &Traffic,
    host: &Host,
) -> Result<(Box<dyn Decoder>, TraceFormat)> {
    use TraceFormat::{Cache2k, Csv, Keys, Meta, OracleGeneral, Twitter, Watch};
    let given = traffic.format.or(traffic.columns.as_ref().map(|_| Csv));
    if let (Some(keys), None | Some(Keys)) = (host.attached_keys(source), given) {
        return Ok((Box::new(lines::KeyList::new(keys)), Keys));
    }
    let mut input = Input::open(host.open(source)?)?;
    let format = given.map_or_else(|| detect::format(&mut input), Ok)?;
    if traffic.columns.is_some() && format != Csv {
        let reason = format!("the {format} format fixes its own columns; use the csv format");
        return Err(Error::request(reason).in_field("columns"));
    }
    if !matches!(format, Cache2k | OracleGeneral) {
        input.expect_text()?;
    }
    let decoder: Box<dyn Decoder> = match format {
        Cache2k | OracleGeneral => Box::new(binary::Records::new(input, format)?),
        Twitter | Meta | Csv => Box::new(table::Table::new(input, format, traffic)?),
        Watch => Box::new(watch::WatchLog::new(with_other_logs(input, traffic, host)?)),
        Keys => Box::new(lines::KeyLines(input)),
    };
    Ok((decoder, format))
}

/// Logs carry the time of day and usually overlap, so all are opened at once and merged.
fn with_other_logs(first: Input, traffic: &Traffic, host: &Host) -> Result<Vec<Input>> {
    if traffic.trace.0.len() > MAX_LOGS {
        return Err(Error::limit("at most 256 watch logs can be merged").in_field("trace"));
    }
    let open = |source| {
        let mut input = Input::open(host.open(source)?)?;
        input.expect_text().map(|()| input)
    };
    std::iter::once(Ok(first)).chain(traffic.trace.0.iter().skip(1).map(open)).collect()
}

fn describe(traffic: &Traffic, format: TraceFormat, decoder: &dyn Decoder) -> Result<Origin> {
    let fields = decoder.fields();
    let name = match &traffic.trace.0[..] {
        [only] => only.name().rsplit(['/', '\\']).next().unwrap_or_default().into(),
        files => format!("{} files", files.len()),
    };
    let mut origin = Origin {
        name,
        format: Some(format),
        has_times: fields.times && traffic.rate.is_none(),
        has_sizes: fields.sizes,
        records_fills: fields.operations,
        ..Origin::default()
    };
    if !fields.operations {
        origin.assume(Aspect::Sizes, "The trace has no operations, so every request is a read.");
    }
    let rate = traffic.rate.unwrap_or(DEFAULT_RATE);
    if !origin.has_times {
        let cause = if fields.times { "`rate` replaces the trace's" } else { "The trace has no" };
        origin.assume(Aspect::Times, format!("{cause} times: requests arrive evenly at {rate}."));
    }
    match (fields.sizes, traffic.value_size) {
        (true, None) => {}
        (true, Some(_)) => {
            return Err(Error::request("the trace has sizes of its own").in_field("value_size"));
        }
        (false, size) => {
            let size = size.unwrap_or(DEFAULT_VALUE_SIZE);
            let sentence = format!("The trace has no sizes: every value is {size} (`value_size`).");
            origin.assume(Aspect::Sizes, sentence);
        }
    }
    match traffic.ttl {
        Some(ttl) => {
            origin.assume(Aspect::Ttls, format!("Where the trace gives no TTL, it is {ttl}."));
        }
        None if fields.ttls => {}
        None => origin.assume(Aspect::Ttls, "The trace has no TTLs: nothing expires (`ttl`)."),
    }
    decoder.assume(&mut origin);
    Ok(origin)
}

impl Trace {
    fn new(
        traffic: Traffic,
        host: &Host,
        decoder: Box<dyn Decoder>,
        reading: Reading,
    ) -> Result<Self> {
        let sink = Sink::new(&traffic, decoder.fields(), reading)?;
        Ok(Self { traffic, host: host.clone(), file: 0, decoder, sink, may_be_empty: false })
    }

    /// Moves on to the next file, and says whether there was one.
    fn open_next(&mut self) -> Result<bool> {
        let Some(source) = self.traffic.trace.0.get(self.file + 1) else { return Ok(false) };
        let (decoder, format) = open_file(source, &self.traffic, &self.host)?;
        if decoder.fields() != self.decoder.fields() || format == TraceFormat::Watch {
            let reason = "this file does not record the same fields as the one before it";
            return Err(Error::malformed(reason).in_file(source.name()));
        }
        (self.decoder, self.file) = (decoder, self.file + 1);
        self.sink.begin_file();
        Ok(true)
    }

    fn no_requests(&self) -> Error {
        let error = match &self.sink.remarks.first_skipped {
            Some(first) => Error::malformed(format!("every row is bad; the first: {first}")),
            None => Error::malformed("the trace holds no requests"),
        };
        error.in_file(self.traffic.trace.0[self.file].name())
    }
}

impl Producer for Trace {
    fn produce(&mut self, batch: &mut Batch) -> Result<Status> {
        std::mem::swap(batch, &mut self.sink.batch);
        let file_ended = self.decoder.decode(&mut self.sink)?;
        self.sink.complete_batch();
        std::mem::swap(batch, &mut self.sink.batch);

        let ended = self.sink.has_enough() || (file_ended && !self.open_next()?);
        if ended && self.sink.count() == 0 && !self.may_be_empty {
            return Err(self.no_requests());
        }
        let files = self.traffic.trace.0.len().max(1) as f64;
        let fraction = self.decoder.fraction().map(|part| (self.file as f64 + part) / files);
        Ok(Status { ended, fraction, remarks: self.sink.remarks.clone() })
    }
}

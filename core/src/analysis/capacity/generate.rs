//! `generate`: a workload, written as a trace.

use std::io::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::host::Output;
use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::report::{Describe, View, count, plural};
use crate::traffic::{Access, Op, Reading, Requests, TraceFormat, Traffic, WorkloadSource};
use crate::units::{Duration, Rate, Size};
use crate::{Error, Host, Result};

/// Each pull takes a whole batch, so that the pieces, and so the file, do not depend on the steps.
const MOST_PULLED: u64 = u64::MAX;

/// Output is written, and compressed, in pieces of about this size.
const PIECE_BYTES: usize = 1 << 20;

/// Writes a seeded workload as a trace. Each read carries the size and TTL to fill with.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GenerateRequest {
    /// A preset's name, a TOML file, or the description itself. By default, a million Zipf reads.
    workload: Option<WorkloadSource>,
    /// The file to write, compressed if it ends in .gz or .zst. Standard output by default.
    output: Option<String>,
    /// The layout: twitter (the default), csv, meta, oracle-general or keys. The last two record
    /// only reads, and only csv keeps fractions of a second.
    format: Option<TraceFormat>,
    /// How many requests to write, in place of the workload's own number.
    requests: Option<u64>,
    /// Requests per second, in place of the workload's own.
    rate: Option<Rate>,
    /// The size of every value, in place of the workload's own.
    value_size: Option<Size>,
    /// The TTL of every item, in place of the workload's own.
    ttl: Option<Duration>,
    /// The seed, in place of the workload's own.
    seed: Option<u64>,
}

/// What was written.
#[derive(Serialize, JsonSchema)]
pub(super) struct GenerateReport {
    /// The file, or `-` for standard output.
    output: String,
    /// Its layout.
    format: TraceFormat,
    /// The requests in it.
    requests: u64,
    /// The time of the last.
    duration: Duration,
    /// Its size.
    bytes: u64,
    /// What the reader should act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

impl Request for GenerateRequest {
    const NAME: &'static str = "generate";
    const SUMMARY: &'static str = "Write a seeded workload as a trace";
    const POSITIONAL: &'static [&'static str] = &["workload"];
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin generate --workload twitter-4 --requests 1000000 --output trace.csv.gz",
        "memtwin generate --workload keys=50000,alpha=0.8 --format keys | head",
    ];

    type Report = GenerateReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = GenerateReport>> {
        let Self { workload, output, format, requests, rate, value_size, ttl, seed } = self;
        let path = output.unwrap_or_else(|| "-".into());
        let format = format.unwrap_or_else(|| format_for(&path));
        let header = match format {
            TraceFormat::Csv => "time,key,op,size,ttl\n",
            TraceFormat::Meta => "op_time,key,key_size,op,op_count,size,ttl\n",
            TraceFormat::Twitter | TraceFormat::OracleGeneral | TraceFormat::Keys => "",
            TraceFormat::Cache2k | TraceFormat::Watch => {
                let reason =
                    "this format is only read; write twitter, csv, meta, oracle-general or keys";
                return Err(Error::value(reason).in_field("format"));
            }
        };
        let compress = compressor(&path)?;
        let traffic =
            Traffic { workload, requests, rate, value_size, ttl, seed, ..Traffic::default() };
        let requests = traffic.open(host, Reading::KEYS)?;
        let file = host.platform().create(&path)?;
        Ok(Generating { requests, format, path, file, compress, piece: header.into(), bytes: 0 })
    }
}

fn format_for(path: &str) -> TraceFormat {
    if TraceFormat::is_named_oracle_general(path) {
        TraceFormat::OracleGeneral
    } else {
        TraceFormat::Twitter
    }
}

type Compressor = fn(&[u8]) -> std::io::Result<Vec<u8>>;

/// gzip members and zstd frames may follow each other, so each piece is compressed alone.
fn compressor(path: &str) -> Result<Option<Compressor>> {
    Ok(match path.to_lowercase().rsplit('.').next() {
        Some("gz") => Some(|piece| {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(piece)?;
            encoder.finish()
        }),
        Some("zst" | "zstd") => Some(|piece| {
            Ok(ruzstd::encoding::compress_to_vec(
                piece,
                ruzstd::encoding::CompressionLevel::Fastest,
            ))
        }),
        Some("xz") => {
            return Err(Error::value("xz is only read; write .gz or .zst").in_field("output"));
        }
        _ => None,
    })
}

struct Generating {
    requests: Requests,
    format: TraceFormat,
    path: String,
    file: Box<dyn Output>,
    compress: Option<Compressor>,
    piece: Vec<u8>,
    bytes: u64,
}

/// Appends each value and a comma.
fn cells<const N: usize>(row: &mut Vec<u8>, values: [u64; N]) {
    for value in values {
        row.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
        row.push(b',');
    }
}

fn text_cell(row: &mut Vec<u8>, text: &[u8]) {
    if text.iter().any(|byte| b",\"".contains(byte)) {
        row.push(b'"');
        text.iter()
            .for_each(|&byte| row.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
        row.push(b'"');
    } else {
        row.extend_from_slice(text);
    }
    row.push(b',');
}

fn write_row(row: &mut Vec<u8>, format: TraceFormat, request: &Access, key: &[u8]) -> Result<()> {
    let (seconds, op) = (request.time / Duration::SECOND, request.op.name().as_bytes());
    let (key_len, size, ttl) = (request.key_len.into(), request.size.into(), request.ttl as u64);
    match format {
        TraceFormat::Keys | TraceFormat::OracleGeneral if request.op != Op::Get => {
            let reason =
                format!("{format} records only reads, and this workload has other requests");
            return Err(Error::value(reason).in_field("format"));
        }
        TraceFormat::OracleGeneral => {
            row.extend((seconds as u32).to_le_bytes());
            row.extend(request.id.to_le_bytes());
            row.extend(request.size.to_le_bytes());
            // The position of the next request for this object is not known in a stream.
            row.extend((-1_i64).to_le_bytes());
            return Ok(());
        }
        TraceFormat::Keys => row.extend(key.iter().chain(b",")),
        TraceFormat::Csv => {
            write!(row, "{seconds}.{:06},", request.time % Duration::SECOND)?;
            text_cell(row, key);
            text_cell(row, op);
            cells(row, [size, ttl]);
        }
        TraceFormat::Meta => {
            cells(row, [seconds]);
            text_cell(row, key);
            cells(row, [key_len]);
            row.extend(op.iter().chain(b",").map(u8::to_ascii_uppercase));
            cells(row, [1, size, ttl]);
        }
        _ => {
            cells(row, [seconds]);
            text_cell(row, key);
            cells(row, [key_len, size, 0]);
            text_cell(row, op);
            cells(row, [ttl]);
        }
    }
    row.pop();
    row.push(b'\n');
    Ok(())
}

impl Generating {
    fn write_piece(&mut self) -> Result<()> {
        let mut write = || {
            let compressed = self.compress.map(|compress| compress(&self.piece)).transpose()?;
            let bytes = compressed.as_ref().unwrap_or(&self.piece);
            self.bytes += bytes.len() as u64;
            self.file.write_all(bytes)
        };
        write().map_err(|error| Error::from(error).in_file(&self.path))?;
        self.piece.clear();
        Ok(())
    }
}

impl Job for Generating {
    type Report = GenerateReport;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        let stop = self.requests.count().saturating_add(budget.div_ceil(4));
        while self.requests.count() < stop
            && let Some(slice) = self.requests.pull(MOST_PULLED)?
        {
            for (request, key) in slice.requests.iter().zip(slice.keys.iter()) {
                write_row(&mut self.piece, self.format, request, key)?;
            }
            if self.piece.len() >= PIECE_BYTES {
                self.write_piece()?;
            }
        }
        Ok(self.requests.progress())
    }

    fn finish(mut self) -> Result<GenerateReport> {
        self.write_piece()?;
        let Self { requests, format, path, file, bytes, .. } = self;
        file.commit().map_err(|error| error.in_file(&path))?;
        let mut assumptions = requests.assumptions();
        if !matches!(format, TraceFormat::Keys | TraceFormat::OracleGeneral) {
            assumptions
                .push("The trace holds no fills: replay it with `on_miss` set to fill.".into());
        }
        let (duration, warnings) = (Duration(requests.now()), Vec::new());
        let requests = requests.count();
        Ok(GenerateReport {
            output: path,
            format,
            requests,
            duration,
            bytes,
            warnings,
            assumptions,
        })
    }
}

impl Describe for GenerateReport {
    fn describe(&self) -> View {
        let place = if self.output == "-" { "standard output" } else { &self.output };
        let headline = format!("Wrote {} to {place}.", plural(self.requests, "request"));
        let mut view = View::new("Generated trace", headline);
        view.figure("Format", self.format)
            .figure("Requests", count(self.requests))
            .figure("Duration", self.duration)
            .figure("Size", Size(self.bytes))
            .notes(&self.warnings, &self.assumptions);
        view
    }
}

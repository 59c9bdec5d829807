//! Requests from traces and from synthetic workloads, as one kind of stream.
//!
//! A request struct flattens [`Traffic`], opens it with [`Traffic::open`], and pulls slices of
//! [`Access`] records from the resulting [`Requests`].

mod origin;
pub mod random;
mod record;
mod stream;
mod trace;
mod workload;

use std::io::Read;

use schemars::JsonSchema;
use serde::Deserialize;

pub use origin::{Aspect, Origin};
pub use record::{Access, Batch, Note, Op, Slice, fingerprint};
pub use stream::Requests;
pub use trace::{ColumnRef, LogField, LogLine, TextFile, TimeUnit, TraceColumns, TraceFormat};
pub use workload::{
    Burst, DailyCycle, KeyFamily, Scan, Thinning, TtlShare, ValueSizes, Workload, WorkloadPreset,
    WorkloadSource,
};

use crate::host::{Attachment, Stream};
use crate::request::{KeySource, OneOrMany, Source};
use crate::units::{Duration, Rate, Size};
use crate::{Error, Host, Result};

/// The requests per second of a trace without times, and of a workload that names no rate.
pub const DEFAULT_RATE: Rate = Rate(10_000.0);

/// The value size of a trace without sizes, and of a workload that names none.
pub const DEFAULT_VALUE_SIZE: Size = Size(300);

/// The most bytes of a pipe or stream that are held in order to read them again.
const MAX_HELD_BYTES: u64 = 1 << 30;

/// The longest traffic: a century, which a server's 32-bit clock can still count.
const MAX_SPAN: Duration = Duration::seconds(100 * 365 * 86_400);

/// The slowest and fastest request rates, per second.
const RATES: std::ops::RangeInclusive<f64> = 0.001..=1e9;

/// Where requests come from: a trace, or else a seeded workload.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Traffic {
    /// A trace, or several to read in turn: plain, gzip, zstd or xz. `-` is standard input.
    pub trace: OneOrMany<Source>,
    /// The trace's layout. Needed only where its name and content leave that open.
    pub format: Option<TraceFormat>,
    /// Which columns of a CSV trace to use, where their names do not say.
    pub columns: Option<TraceColumns>,
    /// The unit of a CSV trace's numeric times. Seconds, unless the column's name or the size of a
    /// Unix time says otherwise.
    pub time_unit: Option<TimeUnit>,
    /// Count and skip the rows that cannot be read, instead of stopping at the first.
    pub skip_bad_rows: bool,
    /// Synthetic traffic: a preset's name, a TOML file, or the description itself. With no trace
    /// and no workload, the traffic is a million Zipf reads.
    pub workload: Option<WorkloadSource>,
    /// Requests per second. It replaces a trace's own times; without either, 10,000/s.
    pub rate: Option<Rate>,
    /// The size of every value, for a workload or a trace without sizes. 300 bytes by default.
    pub value_size: Option<Size>,
    /// The TTL of every item, for a workload or wherever a trace gives none.
    pub ttl: Option<Duration>,
    /// Stop after this many requests.
    pub requests: Option<u64>,
    /// The seed of a workload.
    pub seed: Option<u64>,
}

/// What a caller needs from a stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// Keep each key's bytes, as placement needs. Otherwise [`Slice::keys`] is empty.
    pub keys: bool,
    /// Let a workload run on past its own length, for as long as the caller pulls. A trace still
    /// ends where it ends.
    pub endless: bool,
    /// Give other requests for a workload's keys, at its mean rate, with no scans and staggered TTLs.
    pub warming: bool,
    /// Generate the requests for only some of a workload's keys.
    pub thinning: Thinning,
}

impl Reading {
    /// With the bytes of each key.
    pub const KEYS: Self =
        Self { keys: true, endless: false, warming: false, thinning: Thinning::ToShare(1.0) };
}

impl Traffic {
    /// Whether the user named a trace or a workload.
    pub fn is_given(&self) -> bool {
        !self.is_synthetic() || self.workload.is_some()
    }

    /// Whether the requests will come from a workload.
    pub fn is_synthetic(&self) -> bool {
        self.trace.0.is_empty()
    }

    /// Whether [`Traffic::open`] can be called again, to give the same requests.
    pub fn can_reopen(&self, host: &Host) -> bool {
        let file = self.workload.as_ref().and_then(WorkloadSource::file);
        self.trace.0.iter().chain(&file).all(|source| host.can_reopen(source))
    }

    /// The same traffic, with whatever can be read only once copied into memory.
    pub fn rereadable(mut self, host: &Host) -> Result<Self> {
        for (index, source) in self.trace.0.iter_mut().enumerate() {
            if host.can_reopen(source) {
                continue;
            }
            let Stream { name, reader, .. } = host.open(source)?;
            let mut bytes = Vec::new();
            let read = reader.take(MAX_HELD_BYTES + 1).read_to_end(&mut bytes);
            read.map_err(|error| Error::from(error).in_file(&name))?;
            if bytes.len() as u64 > MAX_HELD_BYTES {
                let reason = "this is read several times, so beyond 1 GiB it must be a file";
                return Err(Error::limit(reason).in_file(name));
            }
            let attached = if index == 0 { name } else { format!("{name} ({})", index + 1) };
            host.attach(&attached, Attachment::Bytes(bytes.into()));
            *source = Source::Attached { attached };
        }
        if let Some(workload) = self.workload.as_ref().filter(|_| !self.can_reopen(host)) {
            self.workload = Some(WorkloadSource::Table(Box::new(workload.load(host)?)));
        }
        Ok(self)
    }

    /// Checks the fields and starts reading or generating.
    pub fn open(&self, host: &Host, reading: Reading) -> Result<Requests> {
        self.check()?;
        if self.is_synthetic() {
            let (generator, origin) = workload::open(self, host, reading)?;
            Ok(Requests::new(generator, origin, host))
        } else {
            let (trace, origin) = trace::open(self, host, reading)?;
            Ok(Requests::new(trace, origin, host))
        }
    }

    fn check(&self) -> Result<()> {
        if let Some(rate) = self.rate {
            check_rate(rate).map_err(|error| error.in_field("rate"))?;
        }
        if self.requests == Some(0) {
            return Err(Error::value("this must be at least 1").in_field("requests"));
        }
        let for_traces = [
            ("format", self.format.is_some()),
            ("columns", self.columns.is_some()),
            ("time_unit", self.time_unit.is_some()),
        ];
        match for_traces.iter().find(|(_, given)| *given) {
            Some((field, _)) if self.is_synthetic() => {
                Err(Error::request("this describes a trace, and none was given").in_field(field))
            }
            _ if !self.is_synthetic() && self.workload.is_some() => {
                Err(Error::request("give a trace or a workload, not both").in_field("workload"))
            }
            _ => Ok(()),
        }
    }
}

/// Opens a list or file of keys as a stream with one read per key, key bytes included.
pub fn open_keys(keys: &KeySource, host: &Host) -> Result<Requests> {
    let (trace, origin) = trace::open_keys(keys, host)?;
    Ok(Requests::new(trace, origin, host))
}

fn check_rate(rate: Rate) -> Result<Rate> {
    if RATES.contains(&rate.0) {
        return Ok(rate);
    }
    Err(Error::value("a request rate must be from 0.001 to 1,000,000,000 a second"))
}

/// A size as a record holds it.
fn value_bytes(size: Size) -> Result<u32> {
    u32::try_from(size.0).map_err(|_| Error::value("a value must be smaller than 4 GiB"))
}

/// A TTL as a record holds it. Part of a second counts as one, since 0 means no expiry.
fn ttl_seconds(ttl: Duration) -> i32 {
    ttl.0.div_ceil(Duration::SECOND).min(i32::MAX as u64) as i32
}

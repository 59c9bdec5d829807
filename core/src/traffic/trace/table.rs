//! The rows of Twitter, Meta and other CSV traces.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::cells::{Cell, TimeUnit, as_a_date};
use super::columns::Positions;
use super::header::{self, Header, Unquoter};
use super::input::{Input, MAX_LINE_BYTES, line_too_long, without_return};
use super::{Decoder, Fields, Sink, TraceFormat};
use crate::traffic::{Access, Aspect, Origin, Traffic};
use crate::units::Duration;
use crate::{Error, Result};

/// The most requests that one row may stand for.
const MAX_ROW_COUNT: u64 = 1_000_000;

/// From here up, a TTL in a row with a Unix time is itself a Unix time.
const FIRST_DATE: i32 = 1_000_000_000;

pub(super) struct Table {
    input: Input,
    layout: Layout,
    unquoter: Unquoter,
    /// The offsets of the delimiters in the current row, then that of its end.
    ends: Vec<usize>,
    assumptions: Vec<(Aspect, String)>,
}

struct Layout {
    delimiter: u8,
    names: Vec<String>,
    at: Positions,
    time_unit: TimeUnit,
    /// Whether extra delimiters belong to the key, which is then the second column.
    open_key: bool,
    /// Whether the file pads its fields with spaces, which are then no part of a key.
    padded: bool,
}

impl Table {
    pub(super) fn new(mut input: Input, format: TraceFormat, traffic: &Traffic) -> Result<Self> {
        let found = columns(input.data(), format, traffic);
        let (header, at) = found.map_err(|error| error.in_file(&input.name))?;
        input.consume(header.bytes);
        input.line = header.lines;

        let mut unquoter = Unquoter::new(header.delimiter);
        let first_row = header::first_lines(input.data()).next().map(|it| unquoter.split(it.text));
        let first_row = first_row.unwrap_or_default();
        let mut assumptions = Vec::new();
        let stated = traffic.time_unit.or(at.time.and_then(|position| header.time_unit(position)));
        let unclear = at.time.and_then(|at| first_row.get(at)).filter(|_| stated.is_none());
        if let Some((time, date)) = unclear.and_then(|time| Some((time, as_a_date(time)?))) {
            let reason = format!(
                "the time {time} may be {date}; write times like 2024-03-01T10:00:00, or set \
                 `time_unit` if they are plain numbers"
            );
            return Err(Error::malformed(reason).in_file(input.name).at_line(input.line + 1));
        }
        let by_size = unclear.and_then(|time| TimeUnit::of_unix_time(time.as_bytes()));
        if let Some(unit) = by_size {
            let sentence = format!("Times are too large for seconds, and are read as {unit}.");
            assumptions.push((Aspect::Times, sentence));
        }
        let unused = header.names.iter().enumerate().filter_map(|(position, name)| {
            let name = name.trim();
            (!name.is_empty() && at.all().all(|used| used != position)).then_some(name)
        });
        let unused = unused.collect::<Vec<_>>().join(", ");
        if format == TraceFormat::Csv && !unused.is_empty() {
            let key = header.names[at.key].trim();
            let sentence = format!("Keys come from {key:?}. Not used (`columns`): {unused}.");
            assumptions.push((Aspect::Requests, sentence));
        }

        let open_key = format == TraceFormat::Twitter && at.key == 1;
        let shows_padding = if header.lines > 0 && !open_key { &header.names } else { &first_row };
        let layout = Layout {
            padded: shows_padding.iter().any(|cell| cell.trim() != cell),
            delimiter: header.delimiter,
            open_key,
            names: header.names,
            at,
            time_unit: stated.or(by_size).unwrap_or(TimeUnit::Seconds),
        };
        Ok(Self { input, layout, unquoter, ends: vec![0; MAX_LINE_BYTES + 128], assumptions })
    }

    #[inline(always)]
    fn decode_with<S: Simd>(&mut self, simd: S, sink: &mut Sink) -> Result<()> {
        let Self { input, layout, unquoter, ends, .. } = self;
        let (data, whole_lines) = (input.padded(), input.whole_lines());
        let (mut start, mut line) = (0, input.line);
        while start < whole_lines && sink.room() > 0 {
            let row = &data[start..];
            line += 1;
            let place = |error: Error| error.in_file(&input.name).at_line(line);
            let Some((fields, quoted)) = split(simd, row, layout.delimiter, ends) else {
                return Err(place(line_too_long()));
            };
            let (mut len, mut lines) = (ends[fields - 1] + 1, 0);
            ends[fields - 1] = without_return(&row[..len - 1]).len();
            let read = if fields == layout.names.len() && !quoted {
                layout.read(Row { bytes: row, ends: &ends[..fields], gap: 1 }, sink)
            } else {
                let read;
                (read, len) = layout.read_unusual(row, len, &ends[..fields], unquoter, sink);
                lines = memchr::memchr_iter(b'\n', &row[..len - 1]).count() as u64;
                read
            };
            if let Err(error) = read
                && !header::is_blank(&row[..len - 1])
            {
                sink.bad_row(place(error))?;
            }
            (start, line) = (start + len, line + lines);
        }
        input.consume(start);
        input.line = line;
        Ok(())
    }
}

fn columns(data: &[u8], format: TraceFormat, traffic: &Traffic) -> Result<(Header, Positions)> {
    if format == TraceFormat::Twitter {
        let is_named = || header::find(data, None).is_some_and(|it| it.names.len() == 7);
        if let Some(header) =
            header::twitter(data).or_else(|| (!is_named()).then(Header::of_twitter))
        {
            return Ok((header, Positions::TWITTER));
        }
    }
    let (header, at) = header::require(data, &traffic.columns.clone().unwrap_or_default())?;
    match [("op", at.op), ("size", at.size)].iter().find(|(_, position)| position.is_none()) {
        Some((name, _)) if format != TraceFormat::Csv => {
            let reason = format!("a {format} trace needs a column named {name}");
            Err(Error::malformed(reason).at_line(header.lines))
        }
        _ => Ok((header, at)),
    }
}

/// Notes in `ends` where each field of the first line of `row` ends. Returns how many there are
/// and whether the line holds a quote, or nothing if it is too long.
#[inline(always)]
fn split<S: Simd>(simd: S, row: &[u8], delimiter: u8, ends: &mut [usize]) -> Option<(usize, bool)> {
    let (mut fields, mut quotes) = (0, 0);
    for base in (0..MAX_LINE_BYTES).step_by(64) {
        let bytes = u8x64::from_slice(simd, &row[base..base + 64]);
        let feeds = bytes.simd_eq(b'\n').to_bitmask();
        // Every bit up to and including the first line feed.
        let within = feeds ^ feeds.wrapping_sub(1);
        quotes |= bytes.simd_eq(b'"').to_bitmask() & within;
        let mut marks = (bytes.simd_eq(delimiter).to_bitmask() | feeds) & within;
        while marks != 0 {
            ends[fields] = base + marks.trailing_zeros() as usize;
            fields += 1;
            marks &= marks - 1;
        }
        if feeds != 0 {
            return Some((fields, quotes != 0));
        }
    }
    None
}

/// Fields that end at `ends`, with `gap` bytes between them.
#[derive(Clone, Copy)]
struct Row<'a> {
    bytes: &'a [u8],
    ends: &'a [usize],
    gap: usize,
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn cell(self, position: usize) -> Cell<'a> {
        let start = if position == 0 { 0 } else { self.ends[position - 1] + self.gap };
        Cell { rest: &self.bytes[start..], len: self.ends[position] - start }
    }
}

impl Layout {
    #[inline(always)]
    fn read(&self, row: Row<'_>, sink: &mut Sink) -> Result<()> {
        // The parsed cell at a position, or `default` for a column that the trace lacks.
        macro_rules! column {
            ($position:expr, $default:expr, $parse:ident($($argument:expr)?)) => {
                match $position {
                    None => $default,
                    Some(position) => match row.cell(position).$parse($($argument)?) {
                        Ok(value) => value,
                        Err(error) => return Err(self.in_column(position, &error)),
                    },
                }
            };
        }
        let key = row.cell(self.at.key).bytes();
        let key = if self.padded { key.trim_ascii() } else { key };
        if !sink.check_key(key) {
            return Err(Error::malformed("the key is empty"));
        }
        let mut request = Access::get(key);
        let stamp = column!(self.at.time, 0, time(self.time_unit));
        request.op = column!(self.at.op, request.op, op());
        request.size = column!(self.at.size, 0, size());
        request.ttl = column!(self.at.ttl, 0, ttl());
        match column!(self.at.key_size, 0, size()) {
            0 => {}
            key_size => request.key_len = key_size.min(u16::MAX.into()) as u16,
        }
        if request.ttl >= FIRST_DATE {
            request.ttl = until_date(request.ttl, stamp);
        }
        let count = column!(self.at.count, 1, count());
        if count > MAX_ROW_COUNT {
            return Err(Error::limit("a row may stand for at most 1,000,000 requests"));
        }
        if count > 0 {
            request.time = sink.time(stamp)?;
            sink.push(request, key);
        }
        if count > 1 {
            sink.repeat(count);
        }
        Ok(())
    }

    /// Reads a row with quotes, or with another number of fields than expected. Returns its
    /// length as well, since a quoted field may run past the `line_len` of its first line.
    #[inline(never)]
    fn read_unusual(
        &self,
        bytes: &[u8],
        line_len: usize,
        ends: &[usize],
        unquoter: &mut Unquoter,
        sink: &mut Sink,
    ) -> (Result<()>, usize) {
        let raw = Row { bytes, ends, gap: 1 };
        let quoted = (0..ends.len()).any(|position| raw.cell(position).bytes().starts_with(b"\""));
        // A Twitter key is anonymised text, in which a quote means nothing unless it is closed.
        let scope = if self.open_key { &bytes[..line_len] } else { bytes };
        let (row, len) = match quoted.then(|| unquoter.read(scope)) {
            Some(Some(len)) => (Row { bytes: &unquoter.bytes, ends: &unquoter.ends, gap: 0 }, len),
            Some(None) if !self.open_key => {
                return (Err(Error::malformed("a quoted field is never closed")), line_len);
            }
            _ => (raw, line_len),
        };
        let (wanted, found) = (self.names.len(), row.ends.len());
        let is_empty = |position| row.cell(position).bytes().trim_ascii().is_empty();
        let is_unnamed = |position: usize| self.names[position].trim().is_empty();
        let read = if (wanted..found).all(is_empty) && (found..wanted).all(is_unnamed) {
            match self.at.all().all(|position| position < found) {
                true => self.read(row, sink),
                false => Err(self.wrong_width(found)),
            }
        } else if self.open_key && found > wanted && row.gap == 1 {
            let ends = [&row.ends[..1], &row.ends[1 + found - wanted..]].concat();
            self.read(Row { ends: &ends, ..row }, sink)
        } else {
            Err(self.wrong_width(found))
        };
        (read, len)
    }

    #[cold]
    fn wrong_width(&self, found: usize) -> Error {
        Error::malformed(format!("expected {} fields, found {found}", self.names.len()))
    }

    #[cold]
    fn in_column(&self, position: usize, error: &Error) -> Error {
        Error::new(error.code(), format!("{}: {}", self.names[position].trim(), error.reason()))
    }
}

#[cold]
fn until_date(date: i32, stamp: u64) -> i32 {
    match i32::try_from(stamp / Duration::SECOND) {
        Ok(now @ FIRST_DATE..) if now < date => date - now,
        Ok(FIRST_DATE..) => -1,
        _ => date,
    }
}

impl Decoder for Table {
    fn decode(&mut self, sink: &mut Sink) -> Result<bool> {
        self.input.refill()?;
        dispatch!(Level::new(), simd => self.decode_with(simd, sink))?;
        Ok(self.input.is_finished())
    }

    fn fields(&self) -> Fields {
        let Positions { time, size, ttl, op, .. } = self.layout.at;
        let [times, sizes, ttls, operations] = [time, size, ttl, op].map(|at| at.is_some());
        Fields { times, sizes, ttls, operations }
    }

    fn fraction(&self) -> Option<f64> {
        self.input.fraction()
    }

    fn assume(&self, origin: &mut Origin) {
        origin.assumptions.extend_from_slice(&self.assumptions);
    }
}

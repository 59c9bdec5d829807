//! Finding a CSV trace's delimiter, header and columns.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::cells::{TimeUnit, named_op};
use super::input::{MAX_LINE_BYTES, without_return};
use crate::keys::key_text;
use crate::request::{parse, via_json};
use crate::{Error, Result};

pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";

/// A header is looked for among this many lines that are not blank.
const HEAD_LINES: usize = 20;

/// Which column of a CSV trace holds what. Those left out are found by their usual names.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TraceColumns {
    /// The key.
    pub key: Option<ColumnRef>,
    /// The time, as a number or in ISO 8601.
    pub time: Option<ColumnRef>,
    /// The operation, such as `get`, `set` or `delete`.
    pub op: Option<ColumnRef>,
    /// The bytes of the value.
    pub size: Option<ColumnRef>,
    /// The bytes of the real key.
    pub key_size: Option<ColumnRef>,
    /// The TTL in seconds.
    pub ttl: Option<ColumnRef>,
    /// How many requests the row stands for.
    pub count: Option<ColumnRef>,
    /// Whether the first row is a header to pass over, when every column is given by number.
    pub header: bool,
}

/// A column's name, or its position counted from 1.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum ColumnRef {
    /// Its name in the header.
    Name(String),
    /// Its position.
    Number(u16),
}

impl<'de> Deserialize<'de> for ColumnRef {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::String(name) => Ok(Self::Name(name)),
            _ => parse(value).map(Self::Number),
        })
    }
}

/// Each field, in the order of [`Positions`], with its usual names from the most telling down.
const FIELDS: [(&str, &[&str]); 7] = [
    ("key", &["key", "cachekey", "keys", "objid", "objectid", "id"]),
    ("time", &["time", "timestamp", "optime", "ts", "datetime", "clocktime", "date"]),
    ("op", &["op", "operation", "command", "cmd"]),
    ("size", &["valuesize", "size", "objsize", "objectsize", "valuelen", "valuelength", "bytes"]),
    ("key_size", &["keysize", "keylen", "keylength"]),
    ("ttl", &["ttl", "exptime"]),
    ("count", &["opcount", "count"]),
];

/// What may follow a column's usual name.
const TIME_UNITS: [(&str, TimeUnit); 8] = [
    ("s", TimeUnit::Seconds),
    ("sec", TimeUnit::Seconds),
    ("seconds", TimeUnit::Seconds),
    ("ms", TimeUnit::Milliseconds),
    ("millis", TimeUnit::Milliseconds),
    ("us", TimeUnit::Microseconds),
    ("micros", TimeUnit::Microseconds),
    ("ns", TimeUnit::Nanoseconds),
];

/// Where each field is in a row, counted from 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Positions {
    pub(super) key: usize,
    pub(super) time: Option<usize>,
    pub(super) op: Option<usize>,
    pub(super) size: Option<usize>,
    pub(super) key_size: Option<usize>,
    pub(super) ttl: Option<usize>,
    pub(super) count: Option<usize>,
}

impl Positions {
    pub(super) const TWITTER: Self = Self {
        time: Some(0),
        key: 1,
        key_size: Some(2),
        size: Some(3),
        op: Some(5),
        ttl: Some(6),
        count: None,
    };

    pub(super) fn all(&self) -> impl Iterator<Item = usize> {
        let Self { key, time, op, size, key_size, ttl, count } = *self;
        [Some(key), time, op, size, key_size, ttl, count].into_iter().flatten()
    }
}

/// A line near the start of a file.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) text: &'a [u8],
    /// Its number, from 1, and the offset of the line after it.
    pub(super) number: u64,
    pub(super) end: usize,
}

pub(super) fn first_lines(data: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let lines = data.split(|&byte| byte == b'\n').zip(1..).scan(0, |end, (text, number)| {
        *end += text.len() + 1;
        Some(Line { text: without_return(text), number, end: *end })
    });
    let short = lines.take_while(|line| line.end <= 2 * MAX_LINE_BYTES);
    short.filter(|line| !is_blank(line.text)).take(HEAD_LINES)
}

/// Whether a row holds nothing, as a spreadsheet saves an empty one.
pub(super) fn is_blank(row: &[u8]) -> bool {
    row.iter().all(|byte| b" \r\",;\t".contains(byte))
}

/// Splits rows that have quoted fields.
pub(super) struct Unquoter {
    reader: csv_core::Reader,
    /// The last row's fields, end to end, and where each ends.
    pub(super) bytes: Vec<u8>,
    pub(super) ends: Vec<usize>,
}

impl Unquoter {
    pub(super) fn new(delimiter: u8) -> Self {
        let reader = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { reader, bytes: vec![0; MAX_LINE_BYTES + 16], ends: Vec::new() }
    }

    /// Reads the row at the start of `data` and returns its length, if it ends in time.
    pub(super) fn read(&mut self, data: &[u8]) -> Option<usize> {
        let data = &data[..data.len().min(MAX_LINE_BYTES)];
        let (mut read, mut written) = (0, 0);
        self.reader.reset();
        self.ends.clear();
        while read < data.len() {
            let (result, used, made) =
                self.reader.read_field(&data[read..], &mut self.bytes[written..]);
            (read, written) = (read + used, written + made);
            let csv_core::ReadFieldResult::Field { record_end } = result else { break };
            self.ends.push(written);
            if record_end {
                return Some(read + usize::from(data[read - 1..].starts_with(b"\r\n")));
            }
        }
        None
    }

    pub(super) fn split(&mut self, line: &[u8]) -> Vec<String> {
        self.read(&[line, b"\n"].concat());
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| key_text(&self.bytes[start..end])).collect()
    }
}

/// The first row of a table, which usually names its columns.
pub(super) struct Header {
    pub(super) delimiter: u8,
    pub(super) names: Vec<String>,
    /// The lines and bytes before the first row of data.
    pub(super) lines: u64,
    pub(super) bytes: usize,
}

/// `Value Size (bytes)` as `valuesizebytes`.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether `name` is `usual`, perhaps with a unit that suits `field`.
fn is_named(name: &str, field: &str, usual: &str) -> bool {
    plain(name).strip_prefix(usual).is_some_and(|unit| match field {
        _ if unit.is_empty() => true,
        "time" => TIME_UNITS.iter().any(|(known, _)| *known == unit),
        "ttl" => TIME_UNITS[..3].iter().any(|(known, _)| *known == unit),
        "size" | "key_size" => unit == "bytes",
        _ => false,
    })
}

/// Each of the first lines, split at the delimiter that gives it the most fields.
fn candidates(data: &[u8]) -> impl Iterator<Item = Header> {
    let mut unquoters = DELIMITERS.map(|delimiter| (delimiter, Unquoter::new(delimiter)));
    first_lines(data).filter_map(move |Line { text, number, end }| {
        let splits = unquoters.iter_mut().map(|(delimiter, it)| (*delimiter, it.split(text)));
        let (delimiter, names) = splits.rev().max_by_key(|(_, names)| names.len())?;
        Some(Header { delimiter, names, lines: number, bytes: end })
    })
}

/// The line that names the most known columns, a key among them.
pub(super) fn find(data: &[u8], columns: Option<&TraceColumns>) -> Option<Header> {
    let default = TraceColumns::default();
    let columns = columns.unwrap_or(&default);
    let scored = candidates(data).filter_map(|header| {
        let found = header.positions(columns).ok()?.all().count();
        Some((std::cmp::Reverse(found), header))
    });
    // In a table of one column, only the first line can be told from a key.
    let first = first_lines(data).next()?.number;
    let plausible = scored.filter(|(_, header)| header.names.len() > 1 || header.lines == first);
    plausible.min_by_key(|(found, _)| *found).map(|(_, header)| header)
}

/// The header of a CSV trace, or its first row if `columns` has only numbers and no header.
pub(super) fn require(data: &[u8], columns: &TraceColumns) -> Result<(Header, Positions)> {
    let given: Vec<_> = columns.refs().into_iter().flatten().collect();
    let by_number =
        columns.key.is_some() && given.iter().all(|it| matches!(it, ColumnRef::Number(_)));
    let header = if by_number { None } else { find(data, Some(columns)) };
    // With no header found, the widest line gives the most helpful message.
    let widest = || candidates(data).min_by_key(|header| std::cmp::Reverse(header.names.len()));
    let first = || if by_number { candidates(data).next() } else { widest() };
    let mut header =
        header.or_else(first).ok_or_else(|| Error::malformed("the trace holds no requests"))?;
    let names_a_key = header.positions(&TraceColumns::default()).is_ok();
    if by_number && !columns.header && !names_a_key {
        header.names = (1..=header.names.len()).map(|number| format!("column {number}")).collect();
        (header.lines, header.bytes) = (0, 0);
    }
    let positions =
        header.positions(columns).map_err(|error| error.at_line(header.lines.max(1)))?;
    Ok((header, positions))
}

/// The delimiter with which one of the first lines reads as a row of a Twitter trace, unless a
/// header comes first.
pub(super) fn twitter_delimiter(data: &[u8]) -> Option<u8> {
    let width =
        |row: &Header| row.names.iter().rposition(|it| !it.is_empty()).map_or(0, |at| at + 1);
    let is_row = |row: &Header| match &row.names[..width(row)] {
        [time, _, .., key_size, size, _, op, ttl] => {
            let numbers = [time, key_size, size, ttl].map(|cell| cell.trim().parse::<f64>());
            named_op(op.as_bytes()).is_some() && numbers.iter().all(Result::is_ok)
        }
        _ => false,
    };
    let row = candidates(data).find(is_row)?;
    find(data, None).is_none_or(|header| header.lines >= row.lines).then_some(row.delimiter)
}

impl TraceColumns {
    fn refs(&self) -> [Option<&ColumnRef>; 7] {
        [&self.key, &self.time, &self.op, &self.size, &self.key_size, &self.ttl, &self.count]
            .map(Option::as_ref)
    }
}

impl Header {
    pub(super) fn is_meta(&self) -> bool {
        ["opcount", "op", "size"].iter().all(|it| self.names.iter().any(|name| plain(name) == *it))
    }

    /// The unit that the name of the column at `position` ends in.
    pub(super) fn time_unit(&self, position: usize) -> Option<TimeUnit> {
        let name = self.names[position].to_lowercase();
        let last_word =
            name.split(|c: char| !c.is_alphanumeric()).rfind(|word| !word.is_empty())?;
        let joined =
            |unit: &str| FIELDS[1].1.iter().any(|usual| [usual, unit].concat() == last_word);
        TIME_UNITS.iter().find(|(unit, _)| *unit == last_word || joined(unit)).map(|it| it.1)
    }

    fn positions(&self, columns: &TraceColumns) -> Result<Positions> {
        let mut found = [None; 7];
        for (index, given) in columns.refs().into_iter().enumerate() {
            let in_field = |error: Error| error.in_field(FIELDS[index].0).in_field("columns");
            found[index] = given.map(|it| self.position_of(it)).transpose().map_err(in_field)?;
        }
        for (index, (field, usual_names)) in FIELDS.iter().enumerate() {
            for usual in *usual_names {
                if found[index].is_none() {
                    let free = |at: usize| !found.contains(&Some(at));
                    found[index] =
                        self.only(|at, name| free(at) && is_named(name, field, usual))?;
                }
            }
        }
        let [key, time, op, size, key_size, ttl, count] = found;
        let key = key.ok_or_else(|| {
            Error::malformed(
                "no column is named key; say which one holds it with `columns`, as in \
                 {key = \"url\"} or {key = 2}",
            )
        })?;
        Ok(Positions { key, time, op, size, key_size, ttl, count })
    }

    fn position_of(&self, column: &ColumnRef) -> Result<usize> {
        let width = self.names.len();
        match column {
            ColumnRef::Name(wanted) => self
                .only(|_, name| plain(name) == plain(wanted))?
                .ok_or_else(|| Error::unknown("column", wanted, &self.names)),
            &ColumnRef::Number(number) if (1..=width).contains(&number.into()) => {
                Ok(usize::from(number) - 1)
            }
            ColumnRef::Number(_) => Err(Error::value(format!("the columns are 1 to {width}"))),
        }
    }

    /// The position of the one column that `matches`, if there is any.
    fn only(&self, matches: impl Fn(usize, &str) -> bool) -> Result<Option<usize>> {
        let mut found = self.names.iter().enumerate().filter(|(at, name)| matches(*at, name));
        match (found.next(), found.next()) {
            (Some((_, name)), Some(_)) => Err(Error::malformed(format!(
                "two columns are named {name:?}; say which to use with `columns`, by number"
            ))),
            (first, _) => Ok(first.map(|(at, _)| at)),
        }
    }
}

//! Finding a CSV trace's delimiter and header.

use super::cells::named_op;
use super::columns::{ColumnRef, Positions, TraceColumns};
use super::input::{MAX_LINE_BYTES, without_return};
use crate::keys::key_text;
use crate::{Error, Result};

pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";

/// A header is looked for among this many lines that are not blank.
const HEAD_LINES: usize = 20;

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
    let positions = header.positions(columns).and_then(|at| header.check_units(&at).map(|()| at));
    let positions = positions.map_err(|error| error.at_line(header.lines.max(1)))?;
    Ok((header, positions))
}

/// What stands above the rows of a Twitter trace, if one of the first lines reads as such a row and
/// no header that names a key comes before it. Lines without any number there are titles.
pub(super) fn twitter(data: &[u8]) -> Option<Header> {
    let is_number = |cell: &String| cell.trim().parse::<f64>().is_ok();
    let width =
        |row: &Header| row.names.iter().rposition(|it| !it.is_empty()).map_or(0, |at| at + 1);
    let is_row = |row: &Header| match &row.names[..width(row)] {
        [time, _, .., key_size, size, _, op, ttl] => {
            named_op(op.as_bytes()).is_some()
                && [time, key_size, size, ttl].into_iter().all(is_number)
        }
        _ => false,
    };
    let row = candidates(data).find(is_row)?;
    let title = candidates(data).take_while(|line| !line.names.iter().any(is_number)).last();
    let (lines, bytes) = title.map_or((0, 0), |title| (title.lines, title.bytes));
    let header = Header { delimiter: row.delimiter, lines, bytes, ..Header::of_twitter() };
    find(data, None).is_none_or(|named| named.lines >= row.lines).then_some(header)
}

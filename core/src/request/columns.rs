//! The columns of a small table, as a spreadsheet saves it or a command prints it.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

/// A longer line is no header.
const MAX_HEADER_BYTES: usize = 4096;

/// The names in a header, and the way to split the rows under it.
pub(crate) struct Columns {
    delimiter: u8,
    reader: Reader,
    pub(crate) names: Vec<String>,
}

impl Columns {
    /// The usual names of a column of servers.
    pub(crate) const SERVER: [&str; 8] =
        ["host", "hostname", "server", "servers", "address", "endpoint", "ip", "ipaddress"];

    /// Reads `line` as a header.
    pub(crate) fn of(line: &[u8]) -> Self {
        let line = if line.len() > MAX_HEADER_BYTES { &[] } else { line };
        let found = b"\t;,| ".iter().find(|byte| line.trim_ascii().contains(byte));
        let delimiter = found.copied().unwrap_or(b',');
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        let mut columns = Self { delimiter, reader, names: vec![] };
        columns.names =
            columns.cells(line).iter().map(|name| String::from_utf8_lossy(name).into()).collect();
        columns
    }

    /// Whether only spaces separate the columns, as they do the words of a title.
    pub(crate) fn is_spaced(&self) -> bool {
        self.delimiter == b' '
    }

    /// The column with the first of the `usual` names that any has. `Host name` is `hostname`.
    pub(crate) fn position(&self, usual: &[&str]) -> Option<usize> {
        let plain = |name: &String| name.to_lowercase().replace([' ', '_', '-', '"'], "");
        usual.iter().find_map(|usual| self.names.iter().position(|name| plain(name) == *usual))
    }

    /// The cells of one row, without their quotes or padding. An unclosed quote gives none.
    pub(crate) fn cells(&mut self, line: &[u8]) -> Vec<Vec<u8>> {
        let line = [line, b"\n"].concat();
        let (mut bytes, mut ends) = (vec![0; line.len()], vec![0; line.len()]);
        self.reader.reset();
        let (ReadRecordResult::Record, .., count) =
            self.reader.read_record(&line, &mut bytes, &mut ends)
        else {
            return vec![];
        };
        let starts = std::iter::once(&0).chain(&ends);
        let cells = starts.zip(&ends[..count]).map(|(&start, &end)| bytes[start..end].trim_ascii());
        cells.filter(|cell| !(self.is_spaced() && cell.is_empty())).map(Vec::from).collect()
    }
}

//! A table of servers under a header, as a spreadsheet saves it.

use super::lists::content;
use super::pool::{ListedServer, Pool};
use crate::request::Columns;
use crate::{Error, Result};

/// A header is looked for among this many lines.
const HEAD_LINES: usize = 20;

pub(super) struct Header {
    line: u64,
    columns: Columns,
    host: usize,
    port: Option<usize>,
    weight: Option<usize>,
}

impl Header {
    pub(super) fn find(text: &str) -> Option<Self> {
        content(text).take(HEAD_LINES).enumerate().find_map(|(index, (text, line))| {
            let columns = Columns::of(text.as_bytes());
            let host = columns.position(&Columns::SERVER)?;
            let (port, weight) = (columns.position(&["port"]), columns.position(&["weight"]));
            // "cache servers" is a title, and a lone "server" further down is a host.
            let is_header = port.or(weight).is_some()
                || !columns.is_spaced() && (columns.names.len() > 1 || index == 0);
            (is_header && !text.contains([':', '.', '='])).then_some(Self {
                line,
                columns,
                host,
                port,
                weight,
            })
        })
    }

    pub(super) fn add_rows(mut self, pool: &mut Pool, text: &str) -> Result<()> {
        for (row, line) in content(text).filter(|&(_, line)| line > self.line) {
            let cells = self.columns.cells(row.as_bytes());
            let cell = |column: Option<usize>| {
                let cell = str::from_utf8(cells.get(column?)?).ok()?.trim_matches('"');
                (!cell.is_empty()).then_some(cell)
            };
            let host = cell(Some(self.host))
                .filter(|host| !host.eq_ignore_ascii_case("total"))
                .ok_or_else(|| Error::malformed("this row names no server"));
            let server = |host| ListedServer::from_parts(host, cell(self.port), cell(self.weight));
            pool.add(host.and_then(server), line);
            pool.failure.take().map_or(Ok(()), Err)?;
        }
        let used = [Some(self.host), self.port, self.weight];
        let unused: Vec<&str> = (self.columns.names.iter().enumerate())
            .filter(|(column, name)| !name.is_empty() && !used.contains(&Some(*column)))
            .map(|(_, name)| name.as_str())
            .collect();
        if !unused.is_empty() {
            pool.assume(format!("These columns do not affect placement: {}.", unused.join(", ")));
        }
        Ok(())
    }
}

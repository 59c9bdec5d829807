//! Telling a trace's format from its name and first bytes, where they leave no doubt.

use super::TraceFormat;
use super::header::{self, DELIMITERS};
use super::input::Input;
use crate::{Error, Result};

pub(super) fn is_text(data: &[u8]) -> bool {
    data.iter().take(4096).all(|&byte| byte >= b' ' || byte.is_ascii_whitespace())
}

impl TraceFormat {
    /// Whether a file's name says that it is an oracle-general trace, as libCacheSim's do.
    pub fn is_named_oracle_general(path: &str) -> bool {
        let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
        name.to_lowercase().replace(['-', '_'], "").contains("oraclegeneral")
    }
}

pub(super) fn format(input: &mut Input) -> Result<TraceFormat> {
    let name = input.name.to_lowercase();
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = [".gz", ".zst", ".zstd", ".xz"].iter().find_map(|end| name.strip_suffix(end));
    let (found, reason) = if is_text(input.data()) {
        input.expect_text()?;
        let reason = "the first lines have no header that names a key column, and fit no other \
                      format; give `columns`, or one of twitter, meta, watch, csv, keys";
        (of_text(input.data()), reason)
    } else {
        let oracle =
            TraceFormat::is_named_oracle_general(name).then_some(TraceFormat::OracleGeneral);
        let cache2k = stem.unwrap_or(name).ends_with(".trace").then_some(TraceFormat::Cache2k);
        let reason = "the file is binary, and its name does not show its format; give one of \
                      oracle-general, cache2k, or if it is meant as text, save it as plain UTF-8";
        (oracle.or(cache2k), reason)
    };
    found.ok_or_else(|| Error::request(reason).in_field("format").in_file(&input.name))
}

fn of_text(data: &[u8]) -> Option<TraceFormat> {
    let mut lines = header::first_lines(data).map(|line| line.text);
    if data.starts_with(b"# memtwin capture") || lines.any(is_log_line) {
        Some(TraceFormat::Watch)
    } else if header::twitter(data).is_some() {
        Some(TraceFormat::Twitter)
    } else if let Some(header) = header::find(data, None) {
        Some(if header.is_meta() { TraceFormat::Meta } else { TraceFormat::Csv })
    } else {
        let separates = |byte: &u8| *byte == b' ' || DELIMITERS.contains(byte);
        let plain =
            header::first_lines(data).all(|line| !line.text.trim_ascii().iter().any(separates));
        plain.then_some(TraceFormat::Keys)
    }
}

fn is_log_line(line: &[u8]) -> bool {
    line.starts_with(b"ts=") && memchr::memmem::find(line, b" gid=").is_some()
}

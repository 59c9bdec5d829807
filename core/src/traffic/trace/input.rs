//! A file's bytes, decompressed, through a window that always holds a whole line.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::host::Stream;
use crate::{Code, Error, Result};

/// The longest line of a text file.
pub(super) const MAX_LINE_BYTES: usize = 32 << 10;

/// A compressed file may expand this many times, once it is past [`FREELY_EXPANDED_BYTES`].
const MAX_EXPANSION: u64 = 1000;
const FREELY_EXPANDED_BYTES: u64 = 256 << 20;

/// The most memory that an xz file may ask for.
const MAX_XZ_KIB: u32 = 256 << 10;

const WINDOW_BYTES: usize = 256 << 10;

/// Line feeds follow the data, so that a parser may load this many bytes from anywhere in it.
const PADDING: usize = 128;

pub(super) struct Input {
    pub(super) name: String,
    reader: Box<dyn Read + Send>,
    compression: Option<&'static str>,
    stored: Arc<Counts>,
    stored_len: Option<u64>,
    window: Vec<u8>,
    start: usize,
    end: usize,
    /// How many bytes came before the window.
    passed: u64,
    at_end: bool,
    /// How many lines have been consumed.
    pub(super) line: u64,
}

impl Input {
    pub(super) fn open(stream: Stream) -> Result<Self> {
        let Stream { name, reader, len } = stream;
        let stored = Arc::<Counts>::default();
        let (reader, compression) = decompress(Counted { reader, counts: Arc::clone(&stored) })
            .map_err(|error| Error::from(error).in_file(&name))?;
        let mut input = Self {
            name,
            reader,
            compression,
            stored,
            stored_len: len,
            window: vec![0; WINDOW_BYTES + PADDING],
            start: 0,
            end: 0,
            passed: 0,
            at_end: false,
            line: 0,
        };
        input.refill()?;
        Ok(input)
    }

    /// Reads on if the window is running low.
    pub(super) fn refill(&mut self) -> Result<()> {
        if self.at_end || self.end - self.start > MAX_LINE_BYTES {
            return Ok(());
        }
        self.window.copy_within(self.start..self.end, 0);
        self.passed += self.start as u64;
        (self.start, self.end) = (0, self.end - self.start);
        while !self.at_end && self.end <= 2 * MAX_LINE_BYTES {
            match self.reader.read(&mut self.window[self.end..WINDOW_BYTES]) {
                Ok(count) => (self.end, self.at_end) = (self.end + count, count == 0),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(self.read_failure(error)),
            }
        }
        self.window[self.end..][..PADDING].fill(b'\n');
        let allowed = self.stored.bytes.load(Relaxed).saturating_mul(MAX_EXPANSION);
        if self.passed > allowed.max(FREELY_EXPANDED_BYTES) {
            let reason = format!(
                "the file expands more than {MAX_EXPANSION} times; if it is really a trace, \
                 decompress it into a pipe"
            );
            return Err(Error::limit(reason).in_file(&self.name));
        }
        Ok(())
    }

    fn read_failure(&self, error: io::Error) -> Error {
        let ran_dry = self.stored.ran_dry.load(Relaxed) > 0;
        let error = match self.compression {
            Some(kind) if ran_dry => {
                Error::new(Code::TruncatedInput, format!("the {kind} data is cut short"))
            }
            Some(kind) => Error::malformed(format!("the {kind} data cannot be read: {error}")),
            None => error.into(),
        };
        error.in_file(&self.name).at_offset(self.passed + self.end as u64)
    }

    /// The unread bytes in the window.
    pub(super) fn data(&self) -> &[u8] {
        &self.window[self.start..self.end]
    }

    /// [`Input::data`], followed by line feeds.
    pub(super) fn padded(&self) -> &[u8] {
        &self.window[self.start..self.end + PADDING]
    }

    /// A line that starts within this many bytes of [`Input::data`] is whole, or else too long.
    pub(super) fn whole_lines(&self) -> usize {
        self.data().len().saturating_sub(if self.at_end { 0 } else { MAX_LINE_BYTES })
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.start = (self.start + bytes).min(self.end);
    }

    /// Passes each line in the window, without its ending, to `visit` while that returns true.
    /// An error gets the file and line.
    #[inline(always)]
    pub(super) fn visit_lines(
        &mut self,
        mut visit: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<()> {
        let (data, whole_lines) = (self.padded(), self.whole_lines());
        let (mut start, mut line, mut outcome) = (0, self.line, Ok(true));
        // Lines are short, so one look at a block finds the ends of several.
        let (mut block, mut ends) = (0, line_feeds(data));
        while start < whole_lines && matches!(outcome, Ok(true)) {
            while ends == 0 {
                block += 64;
                ends = line_feeds(&data[block..]);
            }
            let end = block + ends.trailing_zeros() as usize;
            outcome = match end - start {
                MAX_LINE_BYTES.. => Err(line_too_long()),
                _ => visit(without_mark(without_return(&data[start..end]))),
            };
            (start, line, ends) = (end + 1, line + 1, ends & (ends - 1));
        }
        self.consume(start);
        self.line = line;
        outcome.map(drop).map_err(|error| error.in_file(&self.name).at_line(line))
    }

    /// Whether the file has no more than what is in the window.
    pub(super) fn is_last_window(&self) -> bool {
        self.at_end
    }

    pub(super) fn is_finished(&self) -> bool {
        self.at_end && self.start == self.end
    }

    /// The offset of the next unread byte.
    pub(super) fn offset(&self) -> u64 {
        self.passed + self.start as u64
    }

    pub(super) fn fraction(&self) -> Option<f64> {
        let read = self.stored.bytes.load(Relaxed);
        self.stored_len.map(|len| (read as f64 / len.max(1) as f64).min(1.0))
    }

    /// Steps over a byte-order mark, and refuses what is plainly not lines of text.
    pub(super) fn expect_text(&mut self) -> Result<()> {
        self.consume(self.data().len() - without_mark(self.data()).len());
        let data = self.data();
        let reason = match data {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "the file is UTF-16 or UTF-32; save it as UTF-8",
            [b'P', b'K', 3, 4, ..] => "this is a zip archive or a spreadsheet; save it as text",
            _ if data.iter().take(1024).any(|&byte| byte == 0) => {
                "the file holds zero bytes, so it is not UTF-8 text"
            }
            _ if !data.contains(&b'\n') && data.trim_ascii_end().contains(&b'\r') => {
                "lines end in a carriage return alone; save the file with LF or CRLF line ends"
            }
            _ => return Ok(()),
        };
        Err(Error::malformed(reason).in_file(&self.name))
    }
}

/// One bit for each line feed in the first 64 of `bytes`.
#[inline(always)]
fn line_feeds(bytes: &[u8]) -> u64 {
    dispatch!(Level::baseline(), simd => {
        u8x64::from_slice(simd, &bytes[..64]).simd_eq(b'\n').to_bitmask()
    })
}

pub(super) fn line_too_long() -> Error {
    Error::limit(format!("the line is longer than {} KiB", MAX_LINE_BYTES >> 10))
}

/// Files that were joined have a byte-order mark at the start of each one's first line.
#[inline]
fn without_mark(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

#[inline]
pub(super) fn without_return(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r'] = line {
        line = rest;
    }
    line
}

#[derive(Default)]
struct Counts {
    bytes: AtomicU64,
    /// Reads past the end, which tell a file that was cut short from a damaged one.
    ran_dry: AtomicU64,
}

struct Counted {
    reader: Box<dyn Read + Send>,
    counts: Arc<Counts>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.counts.bytes.fetch_add(count as u64, Relaxed);
        self.counts.ran_dry.fetch_add(u64::from(count == 0), Relaxed);
        Ok(count)
    }
}

fn decompress(mut stored: Counted) -> io::Result<(Box<dyn Read + Send>, Option<&'static str>)> {
    let mut magic = Vec::new();
    stored.by_ref().take(6).read_to_end(&mut magic)?;
    let all = Cursor::new(magic.clone()).chain(stored);
    let buffered = |all| BufReader::with_capacity(64 << 10, all);
    Ok(match magic[..] {
        [0x1f, 0x8b, 8, ..] => {
            (Box::new(flate2::bufread::MultiGzDecoder::new(buffered(all))), Some("gzip"))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            (Box::new(Zstd { source: buffered(all), frame: FrameDecoder::new() }), Some("zstd"))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0] => {
            let reader = lzma_rust2::XzReader::new_mem_limit(buffered(all), true, MAX_XZ_KIB);
            (Box::new(reader), Some("xz"))
        }
        _ => (Box::new(all), None),
    })
}

/// `ruzstd` reads one frame and leaves its checksum to the caller; files may have many.
struct Zstd<R> {
    source: R,
    frame: FrameDecoder,
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { source, frame } = self;
        while frame.can_collect() == 0 {
            if !frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                frame.decode_blocks(&mut *source, one_block).map_err(io::Error::other)?;
                continue;
            }
            let stated = frame.get_checksum_from_data();
            if stated.is_some() && stated != frame.get_calculated_checksum() {
                return Err(io::Error::other("its checksum is wrong"));
            }
            if source.fill_buf()?.is_empty() {
                return Ok(0);
            }
            match frame.reset(&mut *source) {
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => drop(io::copy(&mut source.take(length.into()), &mut io::sink())?),
                other => other.map_err(io::Error::other)?,
            }
        }
        frame.read(buffer)
    }
}

//! The stream that analyses pull from, decoded ahead on a second thread where there is one.

use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};

use super::{Aspect, Batch, Burst, Origin, Slice};
use crate::job::Progress;
use crate::report::{count, plural};
use crate::units::{Duration, Rate};
use crate::{Code, Error, Host, Result};

/// The requests that a producer puts in one batch: few enough to stay in the processor's cache.
pub(super) const BATCH: usize = 8192;

/// How many batches a second thread may decode ahead: more than a feed queues up at a time.
const BATCHES_AHEAD: usize = 12;

/// A trace reader or a workload generator.
pub(super) trait Producer: Send + 'static {
    /// Adds a bounded amount of work's worth of requests, which may be none, to an empty batch.
    fn produce(&mut self, batch: &mut Batch) -> Result<Status>;
}

/// How a producer stands after a batch.
#[derive(Clone, Debug, Default)]
pub(super) struct Status {
    pub(super) ended: bool,
    pub(super) fraction: Option<f64>,
    pub(super) remarks: Remarks,
}

/// What a producer has come across so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Remarks {
    pub(super) skipped_rows: u64,
    pub(super) first_skipped: Option<Error>,
    /// Rows that came after a later one, and the furthest that one did.
    pub(super) late_rows: u64,
    pub(super) latest: Duration,
    /// Keys with white space at either end.
    pub(super) padded_keys: u64,
    /// Files that began before the one ahead of them ended.
    pub(super) shifted_files: u64,
    /// Reads of items that a server held before its log began.
    pub(super) held_reads: u64,
    /// Log lines that a capture says it lost.
    pub(super) lost_lines: u64,
    pub(super) hashed_keys: bool,
}

enum Supply {
    Here(Box<dyn Producer>),
    Ahead { filled: Receiver<Result<(Batch, Status)>>, emptied: Sender<Batch> },
}

impl Supply {
    fn ahead(mut producer: impl Producer, host: &Host) -> Self {
        let (fill, filled) = sync_channel(BATCHES_AHEAD);
        let (emptied, spare) = channel::<Batch>();
        host.platform().spawn(Box::new(move || {
            loop {
                let mut batch = spare.try_recv().unwrap_or_default();
                let status = producer.produce(&mut batch);
                let last = !matches!(status, Ok(Status { ended: false, .. }));
                // Sending fails once the stream is dropped, which is how this thread is stopped.
                if fill.send(status.map(|status| (batch, status))).is_err() || last {
                    return;
                }
            }
        }));
        Self::Ahead { filled, emptied }
    }

    fn refill(&mut self, batch: &mut Batch) -> Result<Status> {
        batch.clear();
        match self {
            Self::Here(producer) => producer.produce(batch),
            Self::Ahead { filled, emptied } => {
                emptied.send(std::mem::take(batch)).ok();
                let stopped = |_| Error::new(Code::Io, "reading stopped before the end");
                let status;
                (*batch, status) = filled.recv().map_err(stopped)??;
                Ok(status)
            }
        }
    }
}

/// An open stream of requests.
///
/// How it is cut into slices depends on the host and the input; results must not.
pub struct Requests {
    supply: Supply,
    origin: Origin,
    status: Status,
    batch: Batch,
    /// How many requests of `batch` have been handed out.
    taken: usize,
    bursts: Vec<Burst>,
    count: u64,
    now: u64,
}

impl Requests {
    pub(super) fn new(producer: impl Producer, origin: Origin, host: &Host) -> Self {
        let supply = match host.platform().threads() {
            1 => Supply::Here(Box::new(producer)),
            _ => Supply::ahead(producer, host),
        };
        let (status, batch, bursts) = Default::default();
        Self { supply, origin, status, batch, taken: 0, bursts, count: 0, now: 0 }
    }

    /// Up to `most` more requests, or `None` at the end. The slice may be empty before the end.
    pub fn pull(&mut self, most: u64) -> Result<Option<Slice<'_>>> {
        self.pull_before(u64::MAX, most)
    }

    /// As [`Requests::pull`], but only requests earlier than `time`. [`Requests::reached`] says
    /// when there are no more of those.
    pub fn pull_before(&mut self, time: u64, most: u64) -> Result<Option<Slice<'_>>> {
        if self.taken == self.batch.len() {
            if self.status.ended {
                return Ok(None);
            }
            self.taken = 0;
            let status = self.supply.refill(&mut self.batch);
            self.status = status.inspect_err(|_| self.batch.clear())?;
            self.bursts.iter().for_each(|burst| burst.compress(&mut self.batch.requests));
        }
        let rest = &self.batch.requests[self.taken..];
        let rest = &rest[..(rest.len() as u64).min(most) as usize];
        let len = match rest.last() {
            Some(last) if last.time < time => rest.len(),
            _ => rest.partition_point(|request| request.time < time),
        };
        self.now = rest[..len].last().map_or(self.now, |last| last.time);
        self.count += len as u64;
        self.taken += len;
        Ok(Some(self.batch.slice(self.taken - len..self.taken)))
    }

    /// The time of the next request, if it has been decoded.
    pub fn next_time(&self) -> Option<u64> {
        self.batch.requests.get(self.taken).map(|request| request.time)
    }

    /// Whether the next request is known to come at `time` or later.
    pub fn reached(&self, time: u64) -> bool {
        self.next_time().is_some_and(|next| next >= time)
    }

    /// Whether every request has been handed out.
    pub fn is_finished(&self) -> bool {
        self.status.ended && self.taken == self.batch.len()
    }

    /// Makes the requests of a coming period arrive faster, and all later ones earlier to match.
    /// Add bursts in order of time, none before [`Requests::now`]. `burst.every` is not used.
    pub fn add_burst(&mut self, burst: Burst) -> Result<()> {
        burst.check()?;
        burst.compress(&mut self.batch.requests[self.taken..]);
        self.bursts.push(burst);
        Ok(())
    }

    /// Where the requests come from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// How many requests have been handed out.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The time of the last request handed out.
    pub fn now(&self) -> u64 {
        self.now
    }

    /// How long the traffic has lasted: up to where the next request would fall, since the last
    /// one starts a gap as the others do.
    pub fn duration(&self) -> Duration {
        let gap = self.now / self.count.saturating_sub(1).max(1);
        // Times in whole seconds stand for all of that second.
        let in_seconds = self.origin.has_times && self.now.is_multiple_of(Duration::SECOND);
        let is_recorded = in_seconds && !self.origin.is_synthetic();
        Duration(
            self.now + gap.max(if is_recorded || self.now == 0 { Duration::SECOND } else { 1 }),
        )
    }

    /// The mean requests per second so far.
    pub fn rate(&self) -> Rate {
        Rate(self.count as f64 / self.duration().as_seconds())
    }

    /// How many bad rows were skipped.
    pub fn skipped_rows(&self) -> u64 {
        self.status.remarks.skipped_rows
    }

    /// Whether a capture replaced its keys with hashes, so that placing them means nothing.
    pub fn has_hashed_keys(&self) -> bool {
        self.status.remarks.hashed_keys
    }

    /// Refuses such a capture, for an analysis that is about where keys go.
    pub fn require_real_keys(&self) -> Result<()> {
        if self.has_hashed_keys() {
            let reason =
                "this capture's keys were replaced with hashes, so their placement is lost";
            return Err(Error::value(reason).in_field("trace"));
        }
        Ok(())
    }

    /// The progress of a job that ends with this stream.
    pub fn progress(&self) -> Progress {
        let finished = self.is_finished();
        let fraction = if finished { Some(1.0) } else { self.status.fraction };
        Progress { done: self.count, unit: "requests", fraction, finished }
    }

    /// Everything that was assumed, for a report.
    pub fn assumptions(&self) -> Vec<String> {
        self.assumptions_about(&[Aspect::Times, Aspect::Sizes, Aspect::Ttls])
    }

    /// What was assumed about `aspects`, and about the requests themselves.
    pub fn assumptions_about(&self, aspects: &[Aspect]) -> Vec<String> {
        let wanted = |aspect| aspect == Aspect::Requests || aspects.contains(&aspect);
        let assumed = self.origin.assumptions.iter().filter(|(aspect, _)| wanted(*aspect));
        let mut sentences: Vec<String> = assumed.map(|(_, sentence)| sentence.clone()).collect();
        if self.status.remarks.held_reads > 0 && wanted(Aspect::Sizes) {
            sentences.push(format!(
                "The log began on a warm server: {} found an item stored earlier. Each counts \
                 as a hit, unless `on_miss` is fill and the cache has already had to evict.",
                plural(self.status.remarks.held_reads, "read")
            ));
        }
        sentences
    }

    /// What was wrong with the input so far, for a report.
    pub fn warnings(&self) -> Vec<String> {
        let remarks = &self.status.remarks;
        let mut warnings = Vec::new();
        if let Some(first) = &remarks.first_skipped {
            let rows = plural(remarks.skipped_rows, "bad row");
            warnings.push(format!("Skipped {rows}. The first: {first}."));
        }
        if remarks.latest > Duration::seconds(1) {
            warnings.push(format!(
                "{} came after a later one, by up to {}, and took that one's time.",
                plural(remarks.late_rows, "row"),
                remarks.latest
            ));
        }
        if remarks.padded_keys > 0 {
            warnings.push(format!(
                "{} had white space at one end, which was kept as part of the key.",
                plural(remarks.padded_keys, "key")
            ));
        }
        if remarks.shifted_files > 0 {
            warnings.push(format!(
                "{} began before the previous one ended, and had its times moved to follow it.",
                plural(remarks.shifted_files, "file")
            ));
        }
        if remarks.lost_lines > 0 {
            warnings.push(format!(
                "The capture lost {} under load, so requests are missing from this trace.",
                plural(remarks.lost_lines, "log line")
            ));
        }
        if self.is_finished() && self.origin.has_times && self.now == 0 && self.count > 100_000 {
            warnings.push(format!(
                "All {} requests have the same time, so no clock ever ticked. Give `rate`.",
                count(self.count)
            ));
        }
        warnings
    }
}

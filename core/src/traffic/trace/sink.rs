//! Where decoders put requests. It keeps the clock, and supplies what a trace lacks.

use super::Fields;
use crate::traffic::stream::{BATCH, Remarks};
use crate::traffic::{
    Access, Batch, DEFAULT_RATE, DEFAULT_VALUE_SIZE, MAX_SPAN, Reading, Traffic, ttl_seconds,
    value_bytes,
};
use crate::units::{Duration, Rate};
use crate::{Code, Error, Result};

/// A row may come this long after a later one. More means that the trace is not sorted.
const MAX_LATENESS: Duration = Duration::seconds(300);

pub(super) struct Sink {
    pub(super) batch: Batch,
    pub(super) remarks: Remarks,
    pub(super) keeps_keys: bool,
    skips_bad_rows: bool,
    /// The rate that sets the times, unless they are the trace's own.
    rate: Option<Rate>,
    size: Option<u32>,
    ttl: Option<i32>,
    /// The requests in earlier batches, and the most there may be in all.
    count: u64,
    most: u64,
    room: usize,
    /// The latest time read, as the file gives it, and as requests give it.
    stamp: u64,
    now: u64,
    new_file: bool,
}

impl Sink {
    pub(super) fn new(traffic: &Traffic, fields: Fields, reading: Reading) -> Result<Self> {
        let size = value_bytes(traffic.value_size.unwrap_or(DEFAULT_VALUE_SIZE));
        let most = traffic.requests.unwrap_or(u64::MAX);
        Ok(Self {
            batch: Batch::default(),
            remarks: Remarks::default(),
            keeps_keys: reading.keys,
            skips_bad_rows: traffic.skip_bad_rows,
            rate: traffic.rate.or((!fields.times).then_some(DEFAULT_RATE)),
            size: Some(size.map_err(|error| error.in_field("value_size"))?)
                .filter(|_| !fields.sizes),
            ttl: traffic.ttl.map(ttl_seconds),
            count: 0,
            most,
            room: most.min(BATCH as u64) as usize,
            stamp: 0,
            now: 0,
            new_file: true,
        })
    }

    /// How many more requests this batch should take.
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.room.saturating_sub(self.batch.len())
    }

    #[inline]
    pub(super) fn push(&mut self, request: Access, key: &[u8]) {
        self.batch.push(request, self.keeps_keys.then_some(key));
    }

    /// Whether a key from a text file is more than white space. Any around it is kept, and noted.
    #[inline(always)]
    pub(super) fn check_key(&mut self, key: &[u8]) -> bool {
        if key.first().zip(key.last()).is_some_and(|(&first, &last)| first > b' ' && last > b' ') {
            return true;
        }
        let inner = key.trim_ascii().len();
        self.remarks.padded_keys += u64::from((1..key.len()).contains(&inner));
        inner > 0
    }

    /// Makes the last request stand for `count` of them.
    pub(super) fn repeat(&mut self, count: u64) {
        let allowed = self.most - self.count - self.batch.len() as u64;
        self.batch.repeat_last((count - 1).min(allowed) as usize);
    }

    /// A request's time, from the microseconds that its row gives.
    #[inline]
    pub(super) fn time(&mut self, stamp: u64) -> Result<u64> {
        if stamp == self.stamp && !self.new_file { Ok(self.now) } else { self.move_clock(stamp) }
    }

    fn move_clock(&mut self, stamp: u64) -> Result<u64> {
        let first_of_file = std::mem::take(&mut self.new_file);
        if self.rate.is_some() || (first_of_file && self.count == 0) {
            self.stamp = stamp;
        } else if let Some(step) = stamp.checked_sub(self.stamp) {
            if step > MAX_SPAN.0 - self.now {
                let reason = "the trace would last over a century; check this time and `time_unit`";
                return Err(Error::malformed(reason));
            }
            (self.stamp, self.now) = (stamp, self.now + step);
        } else {
            let lateness = Duration(self.stamp - stamp);
            if first_of_file && lateness > Duration::seconds(1) {
                self.stamp = stamp;
                self.remarks.shifted_files += 1;
            } else if lateness > MAX_LATENESS {
                return Err(Error::malformed(format!(
                    "time goes back by {lateness}; sort the trace by time, or give `rate` to \
                     replay it in this order"
                )));
            } else {
                self.remarks.late_rows += 1;
                self.remarks.latest = self.remarks.latest.max(lateness);
            }
        }
        Ok(self.now)
    }

    /// Stops at a bad row, or counts it if the user asked to skip them.
    #[cold]
    pub(super) fn bad_row(&mut self, error: Error) -> Result<()> {
        if !self.skips_bad_rows || error.code() == Code::Io {
            return Err(error);
        }
        self.remarks.skipped_rows += 1;
        self.remarks.first_skipped.get_or_insert(error);
        Ok(())
    }

    pub(super) fn begin_file(&mut self) {
        self.new_file = true;
    }

    /// Gives the batch's requests the times, sizes and TTLs that the trace lacks.
    pub(super) fn complete_batch(&mut self) {
        let requests = &mut self.batch.requests;
        if let Some(Rate(rate)) = self.rate {
            for (index, request) in (self.count as i64..).zip(requests.iter_mut()) {
                request.time = (index as f64 * Duration::SECOND as f64 / rate) as i64 as u64;
            }
        }
        if let Some(size) = self.size {
            requests.iter_mut().for_each(|request| request.size = size);
        }
        if let Some(ttl) = self.ttl {
            requests.iter_mut().filter(|it| it.ttl == 0).for_each(|request| request.ttl = ttl);
        }
        self.count += requests.len() as u64;
        self.room = (self.most - self.count).min(BATCH as u64) as usize;
    }

    pub(super) fn count(&self) -> u64 {
        self.count
    }

    pub(super) fn has_enough(&self) -> bool {
        self.count == self.most
    }
}

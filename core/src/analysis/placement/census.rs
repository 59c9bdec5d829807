//! The distinct keys of some traffic, with the requests and bytes of each.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::job::{Job, Progress};
use crate::keys::{KeyBuffer, Keys};
use crate::report::count;
use crate::request::KeySource;
use crate::traffic::{self, Aspect, Reading, Requests, Slice, Traffic};
use crate::{Error, Host, Result};

/// How many keys stand in when none are given.
const SYNTHETIC_KEYS: u32 = 100_000;

/// The distinct keys of some traffic, in order of first use.
#[derive(Default)]
pub struct Census {
    keys: KeyBuffer,
    /// The number of requests for each key.
    pub requests: Vec<u64>,
    /// The last value size seen for each key, if the traffic has sizes.
    pub sizes: Option<Vec<u32>>,
    /// Whether the keys are stand-ins, since none were given.
    pub synthetic: bool,
    /// What was wrong with the input.
    pub warnings: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
}

/// Keys, requests and bytes, added up.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) keys: u64,
    pub(super) requests: u64,
    pub(super) bytes: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.keys += other.keys;
        self.requests += other.requests;
        self.bytes += other.bytes;
    }
}

impl Census {
    /// The distinct keys.
    pub fn keys(&self) -> Keys<'_> {
        self.keys.keys()
    }

    pub(super) fn tally(&self, key: usize) -> Tally {
        let bytes = self.sizes.as_ref().map_or(0, |sizes| sizes[key].into());
        Tally { keys: 1, requests: self.requests[key], bytes }
    }

    pub(super) fn total(&self) -> Tally {
        let mut total = Tally::default();
        (0..self.keys.len()).for_each(|key| total += self.tally(key));
        total
    }

    fn synthetic() -> Self {
        let mut keys = KeyBuffer::default();
        for number in 0..SYNTHETIC_KEYS {
            keys.push_with(|key| {
                key.extend(b"key-".iter().chain(itoa::Buffer::new().format(number).as_bytes()))
            });
        }
        let (total, last) = (count(SYNTHETIC_KEYS.into()), SYNTHETIC_KEYS - 1);
        Self {
            requests: vec![1; keys.len()],
            keys,
            synthetic: true,
            assumptions: vec![format!(
                "No keys were given, so these are the {total} keys key-0 to key-{last}."
            )],
            ..Self::default()
        }
    }
}

/// Takes a census, and then makes a report of it.
pub struct CensusJob<F> {
    stream: Option<Requests>,
    census: Census,
    /// Each key's fingerprint and position.
    seen: HashTable<(u64, u32)>,
    key_bytes: usize,
    report: F,
}

impl<R, F: FnOnce(Census) -> Result<R>> CensusJob<F> {
    /// Reads `keys`, or else `traffic`, or else uses a synthetic set.
    pub fn start(
        keys: Option<&KeySource>,
        traffic: &Traffic,
        host: &Host,
        report: F,
    ) -> Result<Self> {
        let stream = match keys {
            Some(_) if traffic.is_given() => {
                return Err(Error::request("give keys, a trace or a workload, not several")
                    .in_field("keys"));
            }
            Some(keys) => {
                Some(traffic::open_keys(keys, host).map_err(|error| error.in_field("keys"))?)
            }
            None if traffic.is_given() => Some(traffic.open(host, Reading::KEYS)?),
            None => None,
        };
        let census = match &stream {
            Some(stream) => {
                Census { sizes: stream.origin().has_sizes.then(Vec::new), ..Census::default() }
            }
            None => Census::synthetic(),
        };
        Ok(Self { stream, census, seen: HashTable::new(), key_bytes: 0, report })
    }
}

fn record(
    slice: Slice<'_>,
    census: &mut Census,
    seen: &mut HashTable<(u64, u32)>,
    key_bytes: &mut usize,
) -> Result<()> {
    for (request, key) in slice.requests.iter().zip(slice.keys.iter()) {
        let position = match seen.entry(request.id, |&(id, _)| id == request.id, |&(id, _)| id) {
            Entry::Occupied(known) => known.get().1 as usize,
            Entry::Vacant(new) => {
                *key_bytes += key.len();
                if *key_bytes > MAX_KEY_BYTES {
                    let reason =
                        "the distinct keys add up to more than 2 GiB; stop earlier with `requests`";
                    return Err(Error::limit(reason));
                }
                new.insert((request.id, census.keys.len() as u32));
                census.keys.push(key);
                census.requests.push(0);
                census.sizes.iter_mut().for_each(|sizes| sizes.push(0));
                census.keys.len() - 1
            }
        };
        census.requests[position] += 1;
        if let Some(sizes) = census.sizes.as_mut().filter(|_| request.size > 0) {
            sizes[position] = request.size;
        }
    }
    Ok(())
}

const MAX_KEY_BYTES: usize = i32::MAX as usize;

impl<R, F: FnOnce(Census) -> Result<R> + Send + 'static> Job for CensusJob<F> {
    type Report = R;

    fn advance(&mut self, budget: u64) -> Result<Progress> {
        let Some(stream) = &mut self.stream else { return Ok(Progress::FINISHED) };
        let until = stream.count() + budget;
        while stream.count() < until {
            let Some(slice) = stream.pull(until - stream.count())? else {
                return Ok(Progress::FINISHED);
            };
            record(slice, &mut self.census, &mut self.seen, &mut self.key_bytes)?;
        }
        Ok(Progress { finished: false, ..stream.progress() })
    }

    fn finish(mut self) -> Result<R> {
        if self.census.keys.is_empty() {
            return Err(Error::value("there are no keys").in_field("keys"));
        }
        if let Some(stream) = self.stream {
            stream.require_real_keys()?;
            self.census.warnings = stream.warnings();
            self.census.assumptions = stream.assumptions_about(if self.census.sizes.is_some() {
                &[Aspect::Sizes]
            } else {
                &[]
            });
        }
        drop(self.seen);
        (self.report)(self.census)
    }
}

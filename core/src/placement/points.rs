//! The ways that clients turn their servers into ring points.

use fearless_simd::Level;
use sha1::{Digest, Sha1};

use super::ring::Point;
use super::{MAX_RING_POINTS, Server};
use crate::hash::{Hash, md5};
use crate::keys::KeyBuffer;
use crate::report::count;
use crate::{Error, Result};

/// One server's claim on a ring.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub(super) owner: u32,
    pub(super) label: String,
    /// How many times the label is hashed.
    pub(super) repeats: u64,
}

/// How a label and a counter become points.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// The hash of `<label>-<i>`.
    Hashed(Hash),
    /// This many words of the MD5 of `<label>-<i>`.
    Md5Words(usize),
    /// The first word of the SHA-1 of `<label>:<i>`.
    Sha1,
    /// The CRC-32 of the label and the point before.
    Chained,
}

/// The servers that a ring is built from, each with its index in the fleet.
pub(super) struct Members<'a> {
    pub(super) servers: Vec<(u32, &'a Server)>,
    pub(super) total_weight: u64,
}

impl<'a> Members<'a> {
    pub(super) fn all(servers: &'a [Server]) -> Self {
        Self::new(servers, false)
    }

    /// With `eject`, only the live servers, unless there are none.
    pub(super) fn new(servers: &'a [Server], eject: bool) -> Self {
        let eject = eject && servers.iter().any(|server| !server.down);
        let servers: Vec<_> =
            (0..).zip(servers).filter(|(_, server)| !(eject && server.down)).collect();
        let total_weight = servers.iter().map(|(_, server)| u64::from(server.weight)).sum();
        Self { servers, total_weight }
    }

    pub(super) fn len(&self) -> u64 {
        self.servers.len() as u64
    }

    /// For clients in which the later server wins a shared point.
    pub(super) fn reversed(mut self) -> Self {
        self.servers.reverse();
        self
    }

    /// libketama's count of MD5 digests for a weight, with its single-precision rounding.
    pub(super) fn ketama_repeats(&self, weight: u64) -> u64 {
        (weight as f32 / self.total_weight as f32 * 160.0 / 4.0 * self.len() as f32) as u64
    }

    pub(super) fn claims(
        &self,
        label: impl Fn(&Server) -> String,
        repeats_for_weight: impl Fn(u64) -> u64,
    ) -> Vec<Claim> {
        let claim = |&(owner, server): &(u32, &Server)| Claim {
            owner,
            label: label(server),
            repeats: repeats_for_weight(server.weight.into()),
        };
        self.servers.iter().map(claim).collect()
    }
}

impl Source {
    /// The points of `claims`, in order.
    pub(super) fn points(self, claims: &[Claim]) -> Result<Vec<Point>> {
        let each = if let Self::Md5Words(words) = self { words as u64 } else { 1 };
        let total = claims
            .iter()
            .fold(0, |total: u64, claim| total.saturating_add(claim.repeats.saturating_mul(each)));
        if total > MAX_RING_POINTS {
            let (total, limit) = (count(total), count(MAX_RING_POINTS));
            let reason = format!(
                "the ring would have {total} points, and the limit is {limit}; use smaller weights"
            );
            return Err(Error::limit(reason).in_field("servers"));
        }
        let mut points = Vec::with_capacity(total as usize);
        let (mut labels, mut hashes) = (KeyBuffer::default(), Vec::new());
        for claim in claims {
            let mut previous = 0;
            for first in (0..claim.repeats).step_by(1024) {
                let numbers = first..claim.repeats.min(first + 1024);
                hashes.clear();
                match self {
                    Self::Hashed(hash) => {
                        number_labels(&claim.label, b'-', numbers, &mut labels);
                        hashes.resize(labels.len(), 0);
                        hash.of_each(labels.keys(), &mut hashes);
                    }
                    Self::Md5Words(words) => {
                        number_labels(&claim.label, b'-', numbers, &mut labels);
                        hashes.resize(4 * labels.len(), 0);
                        md5::words_of_each::<4>(Level::new(), labels.keys(), &mut hashes);
                        if words < 4 {
                            hashes = hashes
                                .chunks(4)
                                .flat_map(|digest| &digest[..words])
                                .copied()
                                .collect();
                        }
                    }
                    Self::Sha1 => {
                        number_labels(&claim.label, b':', numbers, &mut labels);
                        hashes.extend(labels.keys().iter().map(|label| {
                            let [a, b, c, d, ..]: [u8; 20] = Sha1::digest(label).into();
                            u32::from_be_bytes([a, b, c, d])
                        }));
                    }
                    Self::Chained => {
                        let mut after_label = crc32fast::Hasher::new();
                        after_label.update(claim.label.as_bytes());
                        hashes.extend(numbers.map(|_| {
                            let mut hasher = after_label.clone();
                            hasher.update(&u32::to_le_bytes(previous));
                            previous = hasher.finalize();
                            previous
                        }));
                    }
                }
                points.extend(hashes.iter().map(|&at| Point { at, owner: claim.owner }));
            }
        }
        Ok(points)
    }
}

fn number_labels(
    label: &str,
    separator: u8,
    numbers: std::ops::Range<u64>,
    labels: &mut KeyBuffer,
) {
    labels.clear();
    for number in numbers {
        labels.push_with(|text| {
            text.extend_from_slice(label.as_bytes());
            text.push(separator);
            text.extend(itoa::Buffer::new().format(number).bytes());
        });
    }
}

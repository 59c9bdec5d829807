//! The memory of Redis 7.0 on 64 bits, from its encodings and jemalloc's size classes.

use super::RedisType;

/// The default sizes past which a collection leaves its compact encoding.
const SET_INTEGERS: u64 = 512;
const HASH_FIELDS: u64 = 512;
const SORTED_SET_MEMBERS: u64 = 128;
const PACKED_BYTES: u64 = 64;

const OBJECT: u64 = 16;
const TABLE_ENTRY: u64 = 24;
const TABLE: u64 = 56;
const POINTER: u64 = 8;
/// A listpack's header and end mark.
const LISTPACK: u64 = 7;
/// A list, and each of its nodes.
const LIST_NODE: u64 = 40;
const LIST_NODE_BYTES: u64 = 8_192;
/// The longest string that shares an allocation with its object.
const EMBEDDED: u64 = 44;
/// Scores are taken to be Unix times.
pub(super) const SCORE: Element = Element { size: 10, integer: true };

/// A string of `size` bytes, or an integer of that many digits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    pub(super) size: u64,
    pub(super) integer: bool,
}

/// What one key holds: runs of like members, each with its field name if this is a hash.
#[derive(Clone, Debug)]
pub(super) struct Contents {
    pub(super) kind: RedisType,
    pub(super) runs: Vec<Run>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) count: u64,
    pub(super) field: Element,
    pub(super) value: Element,
}

/// jemalloc's classes: 8, multiples of 16 up to 128, and then four to each doubling.
fn allocation(bytes: u64) -> u64 {
    match bytes {
        ..=8 => 8,
        9..=128 => bytes.next_multiple_of(16),
        _ => bytes.next_multiple_of(bytes.next_power_of_two() / 8),
    }
}

/// A string with its length header and closing zero.
fn string(length: u64) -> u64 {
    let header = match length {
        1..32 => 1,
        0 | 32..256 => 3,
        256..65_536 => 5,
        _ => 9,
    };
    allocation(header + length + 1)
}

impl Element {
    fn digits(self) -> Option<u64> {
        (self.integer && self.size <= 19).then_some(self.size)
    }

    /// Its bytes in a listpack. An integer is taken to be among the lower ones of its length.
    fn packed(self) -> u64 {
        let body = match (self.digits(), self.size) {
            (Some(..=2), _) => 1,
            (Some(3 | 4), _) => 2,
            (Some(5), _) => 3,
            (Some(6 | 7), _) => 4,
            (Some(8..=10), _) => 5,
            (Some(_), _) => 9,
            (None, ..64) => 1 + self.size,
            (None, 64..4_096) => 2 + self.size,
            (None, _) => 5 + self.size,
        };
        body + u64::from(body.ilog2() / 7) + 1
    }
}

/// The buckets of a hash table with `entries`.
pub(super) fn buckets(entries: u64) -> u64 {
    if entries == 0 { 0 } else { entries.max(4).next_power_of_two() * POINTER }
}

/// A collection's hash table. It was made with room for `reserved` entries, and each write since it
/// last doubled has moved `steps` occupied buckets out of the old table, which stays until all are.
fn table(entries: u64, reserved: u64, steps: u64) -> u64 {
    let old = buckets(entries) / POINTER / 2;
    let occupied = old * 632 / 1000;
    let moving =
        entries > buckets(reserved.max(1)) / POINTER && (entries - old - 1) * steps < occupied;
    allocation(TABLE)
        + entries * allocation(TABLE_ENTRY)
        + buckets(entries)
        + if moving { old * POINTER } else { 0 }
}

/// The bytes of one key, apart from its buckets in the main tables.
pub(super) fn key_bytes(key_length: u64, contents: &Contents, expires: bool) -> u64 {
    allocation(TABLE_ENTRY) * (1 + u64::from(expires)) + string(key_length) + contents.encode().1
}

impl Contents {
    pub(super) fn members(&self) -> u64 {
        self.runs.iter().map(|run| run.count).sum()
    }

    /// The longest field or member.
    pub(super) fn longest(&self) -> u64 {
        self.runs.iter().map(|run| run.value.size.max(run.field.size)).max().unwrap_or(0)
    }

    /// The compact encoding's most members and longest member, each with its setting.
    pub(super) fn limits(&self) -> [Option<(u64, &'static str)>; 2] {
        match self.kind {
            RedisType::Set if self.runs[0].value.digits().is_some() => {
                [Some((SET_INTEGERS, "set-max-intset-entries")), None]
            }
            RedisType::Hash => [
                Some((HASH_FIELDS, "hash-max-listpack-entries")),
                Some((PACKED_BYTES, "hash-max-listpack-value")),
            ],
            RedisType::SortedSet => [
                Some((SORTED_SET_MEMBERS, "zset-max-listpack-entries")),
                Some((PACKED_BYTES, "zset-max-listpack-value")),
            ],
            _ => [None; 2],
        }
    }

    /// Whether the members are too many, and whether one is too long, for the compact encoding.
    pub(super) fn excess(&self) -> [bool; 2] {
        let [members, longest] = self.limits();
        [
            members.is_none_or(|(most, _)| self.members() > most),
            longest.is_some_and(|(most, _)| self.longest() > most),
        ]
    }

    /// What `OBJECT ENCODING` says, and the value's bytes.
    pub(super) fn encode(&self) -> (&'static str, u64) {
        self.encode_as(self.excess() == [false; 2])
    }

    pub(super) fn encode_as(&self, compact: bool) -> (&'static str, u64) {
        let (members, value) = (self.members(), self.runs[0].value);
        let sum = |each: &dyn Fn(&Run) -> u64| {
            self.runs.iter().map(|run| run.count * each(run)).sum::<u64>()
        };
        // A collection that outgrows its compact form gets a table of the size that it then has.
        let reserved =
            self.limits()[0].filter(|_| !self.excess()[1]).map_or(0, |(most, _)| most + 1);
        let (encoding, bytes) = match (self.kind, compact) {
            (RedisType::String, _) => match value.digits() {
                // The integers below 10,000 are shared objects.
                Some(..=4) => return ("int", 0),
                Some(_) => ("int", 0),
                None if value.size <= EMBEDDED => {
                    return ("embstr", allocation(OBJECT + 3 + value.size + 1));
                }
                None => ("raw", string(value.size)),
            },
            (RedisType::List, _) => ("quicklist", list(members, value)),
            (RedisType::Set, true) => {
                let width = match value.size {
                    ..=4 => 2,
                    5..=10 => 4,
                    _ => 8,
                };
                ("intset", allocation(8 + members * width))
            }
            (RedisType::Set, false) => {
                ("hashtable", table(members, reserved, 1) + members * string(value.size))
            }
            (RedisType::Hash, true) => (
                "listpack",
                allocation(LISTPACK + sum(&|run| run.field.packed() + run.value.packed())),
            ),
            (RedisType::Hash, false) => (
                "hashtable",
                table(members, reserved, 2)
                    + sum(&|run| string(run.field.size) + string(run.value.size)),
            ),
            (RedisType::SortedSet, true) => {
                ("listpack", allocation(LISTPACK + members * (value.packed() + SCORE.packed())))
            }
            (RedisType::SortedSet, false) => {
                // A node is 48 bytes, and 16 more for each level after the first, of which there is a third on average.
                const HEADS: u64 = 16 + 32 + 640;
                (
                    "skiplist",
                    HEADS
                        + table(members, 0, 2)
                        + members * (48 + string(value.size))
                        + members * 16 / 3,
                )
            }
        };
        (encoding, OBJECT + bytes)
    }
}

fn list(members: u64, value: Element) -> u64 {
    // Redis lets a member in while its text and 8 bytes would still fit.
    let per_node = (LIST_NODE_BYTES - LISTPACK)
        .checked_sub(value.size + 8)
        .map_or(1, |room| room / value.packed() + 1);
    let node = |members: u64| {
        if members == 0 {
            0
        } else {
            allocation(LIST_NODE) + allocation(LISTPACK + members * value.packed())
        }
    };
    allocation(LIST_NODE) + members / per_node * node(per_node) + node(members % per_node)
}

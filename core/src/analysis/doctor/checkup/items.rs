//! TTLs and value sizes that memcached treats otherwise than people expect.

use std::collections::BTreeMap;

use crate::analysis::doctor::finding::Severity::{self, Error, Info, Warning};
use crate::analysis::doctor::finding::{Finding, FindingCode as Code};
use crate::analysis::placement::Census;
use crate::placement::Client;
use crate::report::{count, percent, plural};
use crate::store::SlabLayout;
use crate::store::rules::{MAX_KEY_LEN, MAX_RELATIVE_TTL};
use crate::units::{Duration, Size};

/// An item is just past a slab class if it is over by at most this many bytes, or by 2%.
const NEAR_BYTES: u64 = 8;
/// A trace's items past one boundary are worth a finding from this share on.
const COMMON: f64 = 0.1;
/// A TTL this large is a Unix time on purpose: it lies after 2001.
const LIKE_A_DATE: u64 = 1_000_000_000;

pub(in crate::analysis::doctor) fn long_ttl(
    ttls: &[Duration],
    client: Option<&Client>,
) -> Option<Finding> {
    let too_long = ttls
        .iter()
        .map(|ttl| ttl.0 / Duration::SECOND)
        .filter(|&seconds| seconds > MAX_RELATIVE_TTL as u64);
    let seconds = too_long.min()?;
    let name = client.map_or("", |client| client.name);
    let (severity, effect) = match name {
        _ if seconds >= LIKE_A_DATE => (
            Warning,
            "memcached reads it as a Unix time, so the item is gone at once if that date has passed",
        ),
        "dalli" => (
            Info,
            "memcached would read it as a date in the past, but Dalli adds the current time first",
        ),
        _ => (
            Error,
            "memcached reads it as a date long past: it answers STORED, and the item is gone at once",
        ),
    };
    let date = match name {
        "php-memcache" => format!("\n$m->set($key, $value, 0, time() + {seconds});"),
        "php-memcached" => format!("\n$m->set($key, $value, time() + {seconds});"),
        "pylibmc" | "pymemcache" | "python-memcached" => {
            format!("\nclient.set(key, value, int(time.time()) + {seconds})")
        }
        "pgmemcache" => {
            format!("\nSELECT memcache_set(key, value, now() + interval '{seconds} seconds');")
        }
        "perl-cache-memcached" | "perl-cache-memcached-fast" => {
            format!("\n$cache->set($key, $value, time + {seconds});")
        }
        "node-memcached" => {
            format!("\nclient.set(key, value, Math.floor(Date.now() / 1000) + {seconds}, done);")
        }
        "memjs" => format!(
            "\nclient.set(key, value, {{ expires: Math.floor(Date.now() / 1000) + {seconds} }});"
        ),
        "spymemcached" => {
            format!("\nclient.set(key, (int) Instant.now().getEpochSecond() + {seconds}, value);")
        }
        "gomemcache" => format!("\nitem.Expiration = int32(time.Now().Unix() + {seconds})"),
        "libmemcached" => format!(
            "\nmemcached_set(memc, key, key_length, value, length, time(NULL) + {seconds}, 0);"
        ),
        _ => String::new(),
    };
    let message = format!("A TTL of {} seconds is over 30 days. {effect}.", count(seconds));
    let fix = format!(
        "Keep to {MAX_RELATIVE_TTL} seconds, give 0 for no expiry, or give the time at which it ends.{}",
        if seconds < LIKE_A_DATE { &date } else { "" }
    );
    Some(
        Code::TtlTooLong
            .found(severity, message, fix)
            .with("seconds", seconds)
            .with("limit", MAX_RELATIVE_TTL),
    )
}

pub(in crate::analysis::doctor) fn too_large(
    layout: &SlabLayout,
    key: u64,
    value: u64,
) -> Option<Finding> {
    let size = layout.item_size(key, value, false);
    let most = layout.max_item_size().saturating_sub(layout.item_size(key, 0, false));
    let message = format!(
        "A value of {} is over the item limit, which leaves {} beside a key of {}. The write fails, and a set removes the old value too.",
        plural(value, "byte"),
        count(most),
        plural(key, "byte")
    );
    let fix = match size.div_ceil(1 << 20) {
        mib @ ..=1024 => format!(
            "Compress or split the value, or raise the limit on every server.\nmemcached -I {mib}m"
        ),
        _ => "Split the value: no memcached takes an item over 1 GiB.".into(),
    };
    (value > most).then(|| {
        Code::ValueTooLarge
            .found(Error, message, fix)
            .with("value_bytes", value)
            .with("largest_value", most)
    })
}

/// The chunk sizes below and above an item that only just misses the smaller.
fn boundary(layout: &SlabLayout, size: u64) -> Option<(u64, u64)> {
    let class = layout.class_of(size)?;
    let chunk = |class: usize| Some(u64::from(layout.chunk_sizes()[class.checked_sub(1)?]));
    let (below, own) = (chunk(class - 1)?, chunk(class)?);
    (size <= own && size - below <= NEAR_BYTES.max(below / 50)).then_some((below, own))
}

pub(in crate::analysis::doctor) fn past_boundary(
    layout: &SlabLayout,
    key: u64,
    value: u64,
    severity: Severity,
) -> Option<Finding> {
    let size = layout.item_size(key, value, false);
    let (below, own) = boundary(layout, size)?;
    let (over, saved) = (size - below, 1.0 - below as f64 / own as f64);
    let message = format!(
        "A value of {} with a key of {} makes an item of {}, just past the slab class of {}. It takes a chunk of {}.",
        plural(value, "byte"),
        count(key),
        count(size),
        count(below),
        count(own)
    );
    let fix = format!(
        "Take {} off the key or the value, which saves {} of these items' memory.",
        plural(over, "byte"),
        percent(saved)
    );
    let finding = Code::SlabBoundary
        .found(severity, message, fix)
        .with("item_bytes", size)
        .with("chunk_bytes", own);
    Some(finding.with("bytes_over", over))
}

/// Checks the given `sizes`, and those in the traffic. Each key is sent after `prefix` more bytes.
pub(super) fn check(
    census: &Census,
    prefix: usize,
    sizes: &[Size],
    layout: &SlabLayout,
) -> Vec<Finding> {
    let lengths: Vec<u64> =
        census.keys().iter().map(|key| (prefix + key.len()).min(MAX_KEY_LEN) as u64).collect();
    let mut sorted = lengths.clone();
    sorted.sort_unstable();
    let (median, longest) = (sorted[sorted.len() / 2], sorted[sorted.len() - 1]);
    let mut sizes: Vec<u64> = sizes.iter().map(|size| size.0).collect();
    sizes.sort_unstable();
    sizes.dedup();

    let traced = census
        .sizes
        .iter()
        .flatten()
        .zip(&lengths)
        .filter(|(size, _)| **size > 0)
        .map(|(&size, &key)| (key, u64::from(size)));
    let all = sizes.iter().map(|&size| (longest, size)).chain(traced.clone());
    let oversized =
        all.filter(|&(key, value)| layout.class_of(layout.item_size(key, value, false)).is_none());
    let largest = oversized
        .clone()
        .max_by_key(|&(_, value)| value)
        .and_then(|(key, value)| too_large(layout, key, value));
    let mut findings =
        Vec::from_iter(largest.map(|finding| finding.with("values", oversized.count())));

    // Which side of a boundary an item falls on depends on its key, which is a guess if none was given.
    let severity = if census.synthetic { Info } else { Warning };
    let mut crowded: BTreeMap<u64, (usize, u64, u64)> = BTreeMap::new();
    let items = sizes
        .iter()
        .map(|&size| (median, size, lengths.len()))
        .chain(traced.map(|(key, value)| (key, value, 1)));
    for (key, value, keys) in items {
        if let Some((below, _)) = boundary(layout, layout.item_size(key, value, false)) {
            crowded.entry(below).or_insert((0, key, value)).0 += keys;
        }
    }
    let common =
        crowded.into_values().filter(|&(keys, ..)| keys as f64 >= COMMON * lengths.len() as f64);
    findings
        .extend(common.filter_map(|(_, key, value)| past_boundary(layout, key, value, severity)));
    findings
}

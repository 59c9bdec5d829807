//! Searches of a client's options for the smallest change that fixes something.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Identities;
use crate::keys::Keys;
use crate::placement::{Fleet, LayoutKind, Options};

/// A server's share is grossly skewed at this multiple of its fair share, or at half of it.
/// A sound ring of 1,000 servers stays within about 30%.
pub const GROSS_SKEW: f64 = 1.5;

/// Options to set, by name.
pub type OptionChanges = BTreeMap<String, Value>;

/// A way to make two fleets place every key alike.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Agreement {
    /// The options to set on the first fleet.
    pub a: OptionChanges,
    /// The options to set on the second.
    pub b: OptionChanges,
}

/// `fleet` with `changes` made, unless its client cannot take them.
pub(crate) fn changed(fleet: &Fleet, changes: &OptionChanges) -> Option<Fleet> {
    fleet.with_options(changes.iter().map(|(name, value)| (name.as_str(), value))).ok()
}

/// Whether some servers have more weight than others.
pub(crate) fn weights_differ(fleet: &Fleet) -> bool {
    fleet.servers().iter().any(|server| server.weight != fleet.servers()[0].weight)
}

/// Each live server's share of the hash space over its share of the weight.
pub fn skews(fleet: &Fleet) -> Vec<Option<f64>> {
    let shares = fleet.layout().shares(fleet.servers().len());
    let of_live = shares.iter().zip(fleet.servers()).filter(|(_, server)| !server.down);
    let live: f64 = of_live.map(|(share, _)| share).sum();
    let skew = |(share, fair): (&f64, f64)| (fair > 0.0 && live > 0.0).then(|| share / live / fair);
    shares.iter().zip(fleet.fair_shares()).map(skew).collect()
}

/// Whether a server with `skew` times its fair share has far too much or too little.
pub fn is_gross(skew: f64) -> bool {
    !(0.5..GROSS_SKEW).contains(&skew)
}

/// The smallest change of options after which no server's share is grossly skewed.
pub fn rebalancing(fleet: &Fleet) -> Option<OptionChanges> {
    let sound = |other: &Fleet| !skews(other).into_iter().flatten().any(is_gross);
    let mut fixes = variants(fleet).filter(|(_, other)| sound(other)).take(12).peekable();
    let first = fixes.peek()?.0.clone();
    // Giving up a ring for modulo would trade one fault for another.
    Some(
        fixes.find(|(_, other)| other.kind() == fleet.kind()).map_or(first, |(changes, _)| changes),
    )
}

/// The smallest changes that make `a` and `b` agree on `keys`: for each side alone where that is
/// enough, and otherwise for both.
pub fn agreements(a: &Fleet, b: &Fleet, keys: Keys<'_>) -> Vec<Agreement> {
    let identities = Identities::of([a, b]);
    let sample = Keys { spans: &keys.spans[..keys.len().min(512)], ..keys };
    let placings = |side: usize, fleet: &Fleet| -> Vec<(OptionChanges, Vec<u32>)> {
        variants(fleet)
            .map(|(changes, other)| (changes, identities.owners(side, &other, sample)))
            .collect()
    };
    let (for_a, for_b) = (placings(0, a), placings(1, b));
    let mut by_placing: HashMap<&[u32], Vec<&OptionChanges>> = HashMap::new();
    for_b.iter().for_each(|(changes, owners)| by_placing.entry(owners).or_default().push(changes));
    let mut pairs: Vec<_> = (for_a.iter())
        .flat_map(|(a, owners)| {
            by_placing.get(owners.as_slice()).into_iter().flatten().map(move |&b| (a, b))
        })
        .collect();
    pairs.sort_by_key(|(a, b)| a.len() + b.len());

    let owners = |side: usize, fleet: &Fleet, changes: &OptionChanges| {
        let changed = changed(fleet, changes)?;
        // Two hashes that each send every key to one server agree, and fix nothing.
        let sound = changes.is_empty()
            || changed.kind() != LayoutKind::Ring
            || changed.hash_values() > Some(1 << 16);
        sound.then(|| identities.owners(side, &changed, keys))
    };
    let first = |wanted: fn(&OptionChanges, &OptionChanges) -> bool| {
        let mut candidates = pairs.iter().filter(|(a, b)| wanted(a, b)).take(16);
        let found = candidates.find(|(for_a, for_b)| {
            owners(0, a, for_a).is_some_and(|ours| Some(ours) == owners(1, b, for_b))
        });
        found.map(|&(a, b)| Agreement { a: a.clone(), b: b.clone() })
    };
    let one_sided: Vec<_> =
        [first(|_, b| b.is_empty()), first(|a, _| a.is_empty())].into_iter().flatten().collect();
    if one_sided.is_empty() {
        Vec::from_iter(first(|a, b| !a.is_empty() && !b.is_empty()))
    } else {
        one_sided
    }
}

/// The fleet under each combination of its client's options, the nearest first.
fn variants(fleet: &Fleet) -> impl Iterator<Item = (OptionChanges, Fleet)> {
    let current = fleet.effective_options();
    let changes = |options: &Options| -> OptionChanges {
        let changed =
            options.iter().filter(|&(name, value)| fleet.options().get(name) != Some(value));
        changed.map(|(name, value)| (name.to_owned(), value.clone())).collect()
    };
    // `crc32a` is nearer to `crc32` than `md5` is, and more likely what was meant.
    let distance = |(name, value): (&String, &Value)| {
        strsim::levenshtein(
            &current.get(name).map(Value::to_string).unwrap_or_default(),
            &value.to_string(),
        )
        .min(2)
    };
    let mut all: Vec<_> =
        fleet.client().variants(fleet.options(), fleet.servers()).iter().map(changes).collect();
    all.sort_by_cached_key(|changes| (changes.len(), changes.iter().map(distance).sum::<usize>()));
    all.into_iter().filter_map(|changes| changed(fleet, &changes).map(|other| (changes, other)))
}

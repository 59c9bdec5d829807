//! Whether two clients find each other's keys.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::remedy::{Agreement, agreements};
use super::{Census, CensusJob, Identities, add_notes, sent_names, stand_in_keys};
use crate::job::Job;
use crate::keys::{KeyBuffer, key_text};
use crate::operations::Request;
use crate::placement::{Fleet, spell_options};
use crate::report::{Describe, Table, Unit, View, count, percent, plural};
use crate::request::{KeySource, flattened};
use crate::traffic::Traffic;
use crate::{Host, Result};

const EXAMPLES: usize = 5;

/// Counts the keys that two clients, or two configurations, place on different servers, and looks
/// for the change of options that makes them agree.
#[derive(Deserialize, JsonSchema)]
pub struct CompareRequest {
    /// One fleet.
    pub a: Fleet,
    /// The other.
    pub b: Fleet,
    /// The keys. With no keys, trace or workload, a synthetic set.
    pub keys: Option<KeySource>,
    #[allow(missing_docs)]
    #[serde(flatten, deserialize_with = "flattened")]
    pub traffic: Traffic,
}

/// How two fleets' placements differ.
#[derive(Serialize, JsonSchema)]
pub struct CompareReport {
    /// The first client, with any options that were set.
    pub a: String,
    /// The second.
    pub b: String,
    /// The number of distinct keys.
    pub keys: u64,
    /// How many of them are placed differently.
    pub differing: u64,
    /// Their share of the keys.
    pub differing_share: f64,
    /// Their share of the requests.
    pub differing_request_share: f64,
    /// A few of them.
    pub examples: Vec<DifferingKey>,
    /// The smallest changes of options that make the two agree. Empty if they do, or none can.
    pub fixes: Vec<Agreement>,
    /// What to act on.
    pub warnings: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
}

/// A key with two homes.
#[derive(Serialize, JsonSchema)]
pub struct DifferingKey {
    /// The key.
    pub key: String,
    /// Its server in the first fleet.
    pub a: String,
    /// Its server in the second.
    pub b: String,
}

impl Request for CompareRequest {
    const NAME: &'static str = "compare";
    const SUMMARY: &'static str = "Check whether two clients find each other's keys";
    const POSITIONAL: &'static [&'static str] = &["a", "b"];
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin compare --servers cache-a,cache-b,cache-c --a-client node-memcached --b-client php-memcached",
        "memtwin compare --a settings.py --b nutcracker.yml --keys keys.txt",
    ];

    type Report = CompareReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = CompareReport>> {
        let Self { a, b, keys, traffic } = self;
        CensusJob::start(keys.as_ref(), &traffic, host, move |census| Ok(compare(&a, &b, census)))
    }
}

fn compare(a: &Fleet, b: &Fleet, mut census: Census) -> CompareReport {
    let (mut warnings, mut assumptions) =
        (std::mem::take(&mut census.warnings), std::mem::take(&mut census.assumptions));
    add_notes(&[a, b], &mut warnings, &mut assumptions);
    let (keys, identities) = (census.keys(), Identities::of([a, b]));
    let (in_a, in_b) = (identities.owners(0, a, keys), identities.owners(1, b, keys));
    let differing = || (0..keys.len()).filter(|&key| in_a[key] != in_b[key]);
    let name = |number: u32| identities.names[number as usize].clone();
    let example = |key: usize| DifferingKey {
        key: key_text(keys.get(key)),
        a: name(in_a[key]),
        b: name(in_b[key]),
    };

    let distinct = |side: usize| identities.numbers[side].iter().collect::<HashSet<_>>();
    let unshared = distinct(0).symmetric_difference(&distinct(1)).count() as u64;
    if unshared > 0 {
        warnings.push(format!(
            "The lists differ by {}. A host name and its address count as two.",
            plural(unshared, "server")
        ));
    }
    if let Some([by_a, by_b]) = sent_names([a, b], keys.get(0)) {
        warnings.push(format!("The two send a key under different names, {by_a} and {by_b}, so neither finds the other's items even on the same server."));
    }
    let (total, count) = (census.total(), differing().count() as u64);
    // A few keys can agree by chance, so a fix must hold for the synthetic set too.
    let mut tried: KeyBuffer = keys.iter().take(100_000).collect();
    stand_in_keys(4096).for_each(|key| tried.push(key.as_bytes()));
    CompareReport {
        a: a.client_summary(),
        b: b.client_summary(),
        keys: total.keys,
        differing: count,
        differing_share: count as f64 / total.keys as f64,
        differing_request_share: differing().map(|key| census.requests[key]).sum::<u64>() as f64
            / total.requests as f64,
        examples: differing().take(EXAMPLES).map(example).collect(),
        fixes: if count > 0 { agreements(a, b, tried.keys()) } else { vec![] },
        warnings,
        assumptions,
    }
}

impl Describe for CompareReport {
    fn describe(&self) -> View {
        let Self { a, b, .. } = self;
        let both = if a == b { format!("The two {a} fleets") } else { format!("{a} and {b}") };
        let headline = match self.differing {
            0 => format!("{both} agree on all {}.", plural(self.keys, "key")),
            _ => format!(
                "{both} put {} of keys on different servers.",
                percent(self.differing_share)
            ),
        };
        let mut view = View::new("Compare", headline);
        view.figure(
            "Keys that differ",
            format!("{} of {}", count(self.differing), count(self.keys)),
        );
        if self.differing_request_share != self.differing_share {
            view.figure("Requests that differ", percent(self.differing_request_share));
        }
        for (fix, number) in self.fixes.iter().zip(0..) {
            let sides = [(&fix.a, "a", a), (&fix.b, "b", b)]
                .into_iter()
                .filter(|(changes, ..)| !changes.is_empty());
            let steps: Vec<_> = sides
                .map(|(changes, side, client)| {
                    format!("set {} on {side}, {client}", spell_options(changes, " and "))
                })
                .collect();
            view.figure(if number == 0 { "To agree" } else { "Or" }, steps.join("; "));
        }
        if self.fixes.is_empty() && self.differing > 0 {
            view.figure("To agree", "no change of options on either side is enough");
        }
        let columns = [
            ("key", "Key", Unit::Text),
            ("a", "Server in a", Unit::Text),
            ("b", "Server in b", Unit::Text),
        ];
        view.table(Table::of("Examples", &self.examples, &columns))
            .notes(&self.warnings, &self.assumptions);
        view
    }
}

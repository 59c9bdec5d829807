//! How evenly a fleet's keys, requests and bytes are spread.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::census::Tally;
use super::pictures::ring_chart;
use super::remedy::{GROSS_SKEW, OptionChanges, is_gross, rebalancing, skews, weights_differ};
use super::{Census, CensusJob, add_notes};
use crate::job::Job;
use crate::keys::key_text;
use crate::operations::Request;
use crate::placement::{Fleet, LayoutKind, spell_options};
use crate::report::{
    Axis, BarChart, BarSeries, Block, Describe, RingChart, Table, Unit, View, count, percent,
    plural, ratio,
};
use crate::request::{KeySource, flattened};
use crate::traffic::Traffic;
use crate::{Host, Result};

const HOT_KEYS: usize = 10;

/// Shows each server's exact share of the hash space, and its share of your keys, requests and
/// bytes, against what its weight promises.
#[derive(Deserialize, JsonSchema)]
pub struct SpreadRequest {
    /// The fleet.
    pub fleet: Fleet,
    /// The keys. With no keys, trace or workload, a synthetic set.
    pub keys: Option<KeySource>,
    #[allow(missing_docs)]
    #[serde(flatten, deserialize_with = "flattened")]
    pub traffic: Traffic,
}

/// How a fleet's load is spread.
#[derive(Serialize, JsonSchema)]
pub struct SpreadReport {
    /// The client, with any options that were set.
    pub client: String,
    /// How the client divides keys.
    pub kind: LayoutKind,
    /// The number of distinct keys.
    pub keys: u64,
    /// The number of requests.
    pub requests: u64,
    /// The bytes of the keys' values, if the traffic has sizes.
    pub bytes: Option<u64>,
    /// How many keys the client stores nowhere.
    pub unplaced: u64,
    /// The servers, in the order configured.
    pub servers: Vec<ServerShare>,
    /// The live servers that own none of the hash space.
    pub idle: Vec<String>,
    /// The most requested keys, if any is requested twice.
    pub hottest: Vec<HottestKey>,
    /// The smallest change of options that cures a gross skew, if there is one to cure.
    pub fix: Option<OptionChanges>,
    /// What to act on.
    pub warnings: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
    #[serde(skip)]
    ring: RingChart,
    #[serde(skip)]
    synthetic: bool,
}

/// One server's part of the load.
#[derive(Serialize, JsonSchema)]
pub struct ServerShare {
    /// The server.
    pub server: String,
    /// Its weight.
    pub weight: u32,
    /// Its share of the live servers' weight.
    pub fair_share: f64,
    /// The exact share of hashes that pick it first.
    pub hash_share: f64,
    /// That share over its fair share, among the live servers.
    pub skew: Option<f64>,
    /// The distinct keys that it gets.
    pub keys: u64,
    /// Their share of all keys.
    pub key_share: f64,
    /// The requests that it gets.
    pub requests: u64,
    /// Their share of all requests.
    pub request_share: f64,
    /// The bytes of its keys' values, if the traffic has sizes.
    pub bytes: Option<u64>,
    /// Their share of all bytes.
    pub byte_share: Option<f64>,
}

/// A much requested key.
#[derive(Serialize, JsonSchema)]
pub struct HottestKey {
    /// The key.
    pub key: String,
    /// Its requests.
    pub requests: u64,
    /// Their share of all requests.
    pub request_share: f64,
    /// The server that bears them.
    pub server: Option<String>,
}

impl Request for SpreadRequest {
    const NAME: &'static str = "spread";
    const SUMMARY: &'static str = "Show how evenly keys, requests and bytes are spread";
    const POSITIONAL: &'static [&'static str] = &["fleet"];
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin spread --servers cache-a,cache-b,cache-c:11211:2 --client dalli",
        "memtwin spread --fleet nutcracker.yml --pool alpha --trace requests.csv",
    ];

    type Report = SpreadReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = SpreadReport>> {
        let Self { fleet, keys, traffic } = self;
        CensusJob::start(keys.as_ref(), &traffic, host, move |census| Ok(spread(&fleet, census)))
    }
}

fn spread(fleet: &Fleet, census: Census) -> SpreadReport {
    let (keys, total, layout) = (census.keys(), census.total(), fleet.layout());
    let owners = fleet.locate_all(keys);
    let mut tallies = vec![Tally::default(); fleet.servers().len()];
    for (key, &owner) in owners.iter().enumerate().filter(|(_, owner)| **owner >= 0) {
        tallies[owner as usize] += census.tally(key);
    }
    let (fair_shares, hash_shares, skews) =
        (fleet.fair_shares(), layout.shares(tallies.len()), skews(fleet));
    let servers: Vec<_> = (fleet.servers().iter().zip(&tallies).enumerate())
        .map(|(index, (server, tally))| ServerShare {
            server: server.to_string(),
            weight: server.weight,
            fair_share: fair_shares[index],
            hash_share: hash_shares[index],
            skew: skews[index],
            keys: tally.keys,
            key_share: tally.keys as f64 / total.keys as f64,
            requests: tally.requests,
            request_share: tally.requests as f64 / total.requests as f64,
            bytes: census.sizes.as_ref().map(|_| tally.bytes),
            byte_share: ratio(tally.bytes, total.bytes),
        })
        .collect();

    let mut hottest: Vec<_> = (0..keys.len())
        .filter(|&key| census.requests[key] > 1)
        .map(|key| (Reverse(census.requests[key]), key))
        .collect();
    if hottest.len() > HOT_KEYS {
        hottest.select_nth_unstable(HOT_KEYS);
        hottest.truncate(HOT_KEYS);
    }
    hottest.sort_unstable();
    let hottest = hottest.into_iter().map(|(Reverse(requests), key)| HottestKey {
        key: key_text(keys.get(key)),
        requests,
        request_share: requests as f64 / total.requests as f64,
        server: servers.get(owners[key] as usize).map(|share| share.server.clone()),
    });
    let mut report = SpreadReport {
        client: fleet.client_summary(),
        kind: layout.kind,
        keys: total.keys,
        requests: total.requests,
        bytes: census.sizes.as_ref().map(|_| total.bytes),
        unplaced: total.keys - tallies.iter().map(|tally| tally.keys).sum::<u64>(),
        idle: servers
            .iter()
            .filter(|share| share.skew == Some(0.0))
            .map(|share| share.server.clone())
            .collect(),
        hottest: hottest.collect(),
        servers,
        fix: skews.into_iter().flatten().any(is_gross).then(|| rebalancing(fleet)).flatten(),
        warnings: census.warnings,
        assumptions: census.assumptions,
        ring: ring_chart(fleet, &layout),
        synthetic: census.synthetic,
    };
    report.warn(fleet);
    report
}

impl SpreadReport {
    fn heaviest(&self, share: fn(&ServerShare) -> f64) -> Option<(&ServerShare, f64)> {
        let live = self.servers.iter().rev().filter(|server| server.fair_share > 0.0);
        live.map(|server| (server, share(server) / server.fair_share))
            .max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn warn(&mut self, fleet: &Fleet) {
        let mut warnings = Vec::new();
        let gross = self.servers.iter().filter(|share| share.skew.is_some_and(is_gross));
        let from_fair = |share: &&ServerShare| (share.hash_share - share.fair_share).abs();
        if let Some(worst) = gross.max_by(|a, b| from_fair(a).total_cmp(&from_fair(b))) {
            let (has, fair) = (percent(worst.hash_share), percent(worst.fair_share));
            let cause = match fleet.hash_values() {
                Some(values) if self.kind == LayoutKind::Ring && values < 1 << 32 => {
                    format!(
                        " The key hash has only {} values, which cover a sliver of the ring.",
                        count(values)
                    )
                }
                _ if weights_differ(fleet) && !fleet.uses_weights() => {
                    " The client ignores weights.".into()
                }
                _ => String::new(),
            };
            let fix = self
                .fix
                .as_ref()
                .map(|fix| {
                    format!(" Set {}, which also moves most keys.", spell_options(fix, " and "))
                })
                .unwrap_or_default();
            warnings.push(format!(
                "{} owns {has} of the hash space, where its weight calls for {fair}.{cause}{fix}",
                worst.server
            ));
        } else {
            let key_share: fn(&ServerShare) -> f64 = |server| server.key_share;
            let loads = [
                ("keys", self.keys, key_share),
                ("requests", self.requests, |server| server.request_share),
            ];
            // With few keys for each server, chance alone makes a skew.
            let skewed = loads.into_iter().find_map(|(what, total, share)| {
                let (server, skew) = self.heaviest(share)?;
                (skew >= GROSS_SKEW && total as f64 * server.fair_share >= 100.0)
                    .then_some((what, server, skew))
            });
            warnings.extend(skewed.map(|(what, server, skew)| {
                format!("{} gets {skew:.1} times its fair share of these {what}.", server.server)
            }));
        }
        if let Some(first) = self.idle.first() {
            warnings.push(match self.idle.len() as u64 - 1 {
                0 => format!("{first} owns nothing."),
                others => format!("{first} and {} own nothing.", plural(others, "other server")),
            });
        }
        if self.unplaced > 0 {
            warnings.push(format!(
                "The client stores {} nowhere: it refuses the key, or the server is down.",
                plural(self.unplaced, "key")
            ));
        }
        self.warnings.extend(warnings);
        add_notes(&[fleet], &mut self.warnings, &mut self.assumptions);
    }
}

impl Describe for SpreadReport {
    fn describe(&self) -> View {
        // On many servers, a count of stand-in keys would show mostly chance.
        let share: fn(&ServerShare) -> f64 = match self.synthetic {
            true => |server| server.skew.unwrap_or(0.0) * server.fair_share,
            false => |server| server.key_share,
        };
        let headline = match self.heaviest(share) {
            Some((server, skew)) => format!(
                "With {}, the fullest server is {}: {} of the keys, {skew:.2} times its fair share.",
                self.client,
                server.server,
                percent(share(server))
            ),
            None => "Every server is down.".into(),
        };
        let mut view = View::new("Spread", headline);
        view.figure("Servers", count(self.servers.len() as u64))
            .figure("Distinct keys", count(self.keys));
        let mut columns = vec![
            ("server", "Server", Unit::Text),
            ("weight", "Weight", Unit::Count),
            ("fair_share", "Fair share", Unit::Ratio),
            ("hash_share", "Hash space", Unit::Ratio),
            ("skew", "Skew", Unit::Number),
            ("keys", "Keys", Unit::Count),
            ("key_share", "Of keys", Unit::Ratio),
        ];
        let series = |name: &str, share: fn(&ServerShare) -> f64| BarSeries {
            name: name.into(),
            values: self.servers.iter().map(share).collect(),
        };
        let mut bars = vec![
            series("Keys", |server| server.key_share),
            series("Fair share", |server| server.fair_share),
        ];
        if self.requests > self.keys {
            view.figure("Requests", count(self.requests));
            columns.extend([
                ("requests", "Requests", Unit::Count),
                ("request_share", "Of requests", Unit::Ratio),
            ]);
            bars.insert(1, series("Requests", |server| server.request_share));
        }
        columns.extend([("bytes", "Bytes", Unit::Bytes), ("byte_share", "Of bytes", Unit::Ratio)]);
        view.table(Table::of("Servers", &self.servers, &columns).without_empty_columns());
        let columns = [
            ("key", "Key", Unit::Text),
            ("requests", "Requests", Unit::Count),
            ("request_share", "Of requests", Unit::Ratio),
            ("server", "Server", Unit::Text),
        ];
        view.table(Table::of("Hottest keys", &self.hottest, &columns))
            .add(Block::Ring(self.ring.clone()));
        view.add(Block::Bars(BarChart {
            title: "Load by server".into(),
            categories: self.servers.iter().map(|server| server.server.clone()).collect(),
            y: Axis::new("Share", Unit::Ratio),
            series: bars,
            limits: vec![],
        }));
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

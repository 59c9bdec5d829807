//! The server of each key, and how it got there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NOWHERE, add_notes};
use crate::job::{Job, Ready};
use crate::keys::key_text;
use crate::operations::Request;
use crate::placement::{Fleet, LayoutKind};
use crate::report::{Describe, Table, Unit, View, count, plural};
use crate::request::KeySource;
use crate::{Error, Host, Result, traffic};

/// The most keys in one report. `Fleet.locate_many` and `spread` take any number.
const MAX_KEYS: usize = 1_000_000;

/// Finds the server that the client picks for each key.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LocateRequest {
    /// The fleet.
    pub fleet: Fleet,
    /// The keys.
    pub keys: KeySource,
    /// Show each step: the rewritten key, its hash, and its bucket or ring point.
    #[serde(default)]
    pub explain: bool,
}

/// Where each key goes.
#[derive(Serialize, JsonSchema)]
pub struct LocateReport {
    /// The client, with any options that were set.
    pub client: String,
    /// How the client divides keys.
    pub kind: LayoutKind,
    /// The keys, in the order given.
    pub keys: Vec<LocatedKey>,
    /// What to act on.
    pub warnings: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
}

/// Where one key goes. The steps are filled in only with `explain`.
#[derive(Default, Serialize, JsonSchema)]
pub struct LocatedKey {
    /// The key as given.
    pub key: String,
    /// The key on the wire, unless the client refuses it.
    pub sent: Option<String>,
    /// The text that is hashed.
    pub hashed: Option<String>,
    /// Its hash.
    pub hash: Option<u32>,
    /// The bucket or slot that the hash picks.
    pub bucket: Option<u32>,
    /// The ring point that the hash picks.
    pub point: Option<u32>,
    /// Where the key lies in the hash space, from 0 to 1.
    pub position: Option<f64>,
    /// The server picked first, where that one is down.
    pub down: Option<String>,
    /// The server that gets the key, if any does.
    pub server: Option<String>,
    /// That server's index in the list, or -1.
    pub index: i32,
}

impl Request for LocateRequest {
    const NAME: &'static str = "locate";
    const SUMMARY: &'static str = "Find the server that holds each key";
    const POSITIONAL: &'static [&'static str] = &["fleet", "keys"];
    const ARGUMENT: Option<&'static str> = Some("keys");
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin locate user:1 user:2 --servers cache-a,cache-b,cache-c --client pylibmc",
        "memtwin locate user:1 --servers cache-a,cache-b --client php-memcache --explain",
        "memtwin locate --keys keys.txt --fleet nutcracker.yml --pool alpha",
    ];

    type Report = LocateReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = LocateReport>> {
        let Self { fleet, keys, explain } = self;
        let names: Vec<String> = fleet.servers().iter().map(ToString::to_string).collect();
        let mut stream = traffic::open_keys(&keys, host).map_err(|error| error.in_field("keys"))?;
        let mut located = Vec::new();
        while let Some(slice) = stream.pull(4096)? {
            if located.len() + slice.keys.len() > MAX_KEYS {
                let limit = count(MAX_KEYS as u64);
                let reason = format!(
                    "a report lists at most {limit} keys; `spread` and `Fleet.locate_many` take any number"
                );
                return Err(Error::limit(reason).in_field("keys"));
            }
            located.extend(slice.keys.iter().zip(fleet.locate_all(slice.keys)).map(
                |(key, index)| {
                    let steps =
                        if explain { steps(&fleet, key, &names) } else { LocatedKey::default() };
                    LocatedKey {
                        key: key_text(key),
                        server: names.get(index as usize).cloned(),
                        index,
                        ..steps
                    }
                },
            ));
        }
        let (mut warnings, mut assumptions) = (stream.warnings(), vec![]);
        add_notes(&[&fleet], &mut warnings, &mut assumptions);
        Ok(Ready(LocateReport {
            client: fleet.client_summary(),
            kind: fleet.kind(),
            keys: located,
            warnings,
            assumptions,
        }))
    }
}

fn steps(fleet: &Fleet, key: &[u8], names: &[String]) -> LocatedKey {
    let route = fleet.route(key);
    LocatedKey {
        sent: route.sent.as_deref().map(key_text),
        hashed: route.sent.as_ref().map(|_| key_text(&route.hashed)),
        hash: route.hash,
        bucket: route.bucket,
        point: route.point,
        position: fleet.position(&route),
        down: route
            .first_choice
            .filter(|&first| route.owner != Some(first))
            .map(|first| names[first].clone()),
        ..LocatedKey::default()
    }
}

impl Describe for LocateReport {
    fn describe(&self) -> View {
        let headline = match self.keys.as_slice() {
            [LocatedKey { key, server: Some(server), .. }] => {
                format!("{} puts {key} on {server}.", self.client)
            }
            [LocatedKey { key, .. }] => format!("{} stores {key} {NOWHERE}.", self.client),
            keys => format!("Where {} puts {}.", self.client, plural(keys.len() as u64, "key")),
        };
        let mut view = View::new("Locate", headline);
        let lost = self.keys.iter().filter(|key| key.server.is_none()).count() as u64;
        if lost > 0 {
            view.warnings.push(format!(
                "The client stores {} {NOWHERE}: it refuses the key, or the server is down.",
                plural(lost, "key")
            ));
        }
        let rewritten = |step: fn(&LocatedKey) -> &Option<String>| {
            self.keys.iter().any(|key| step(key).as_ref().is_some_and(|text| *text != key.key))
        };
        let any = |has: fn(&LocatedKey) -> bool| self.keys.iter().any(has);
        let columns = [
            (true, "key", "Key"),
            (rewritten(|key| &key.sent), "sent", "Sent as"),
            (rewritten(|key| &key.hashed), "hashed", "Hashed as"),
            (any(|key| key.hash.is_some()), "hash", "Hash"),
            (
                any(|key| key.bucket.is_some()),
                "bucket",
                if self.kind == LayoutKind::Slots { "Slot" } else { "Bucket" },
            ),
            (any(|key| key.point.is_some()), "point", "Ring point"),
            (any(|key| key.down.is_some()), "down", "First choice (down)"),
            (any(|key| key.server.is_some()), "server", "Server"),
            (true, "index", "Index"),
        ];
        let columns: Vec<_> = columns
            .iter()
            .filter(|column| column.0)
            .map(|&(_, name, label)| (name, label, Unit::Text))
            .collect();
        view.table(Table::of("", &self.keys, &columns).in_full());
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

//! `identify`: the client and options that explain where keys really are.

mod observed;
mod search;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::analysis::placement::OptionChanges;
use crate::choice::choice;
use crate::job::Job;
use crate::keys::key_text;
use crate::operations::Request;
use crate::placement::{Client, Fleet, Options, Server, ServerList};
use crate::report::{Describe, Table, Unit, View, count, percent, plural};
use crate::request::{OneOrMany, Source};
use crate::{Error, Host, Result};
use observed::{MOST_KEYS, Observed, ObservedServer};
use search::{Search, Trial};

/// A client fits if it explains this share of keys. A live cache holds a few strays.
const FITS: f64 = 0.99;
/// The most matches that share first place in a report, and the most after them.
const MOST_BEST: usize = 60;
const MOST_RUNNERS_UP: usize = 5;
/// Above this chance that some candidate fits by luck, a fit proves little.
const LUCK: f64 = 0.01;

/// From a server list and where keys really are, ranks the clients and options that explain it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct IdentifyRequest {
    /// The servers, spelled and weighted as the client has them.
    servers: ServerList,
    /// The server that holds each key.
    observed: Option<BTreeMap<String, ObservedServer>>,
    /// A file with a key and its server on each line, or a table with key and server columns.
    pairs: Option<Source>,
    /// Each server's `lru_crawler metadump all`, or list of keys, in the order of the servers.
    #[serde(default)]
    dumps: OneOrMany<Source>,
}

choice! {
    /// How well the evidence settles the client.
    pub(crate) enum IdentifyVerdict {
        /// One client and set of options fits best.
        Identified = "identified",
        /// Several fit equally.
        Several = "several",
        /// The best explains far more keys than chance would, but not all.
        Partial = "partial",
        /// None does much better than chance.
        None = "none",
    }
}

/// The clients that explain where keys are.
#[derive(Serialize, JsonSchema)]
pub(super) struct IdentifyReport {
    /// How well the evidence settles the client.
    verdict: IdentifyVerdict,
    /// The number of distinct keys observed.
    keys: u64,
    /// The share that a wrong guess can explain: that of the fullest server.
    chance: f64,
    /// How many matches share first place.
    tied: u64,
    /// A key on which they differ. Store it, and see where it lands. There is none if they place keys alike.
    telling_key: Option<String>,
    /// The best matches, and the next few. The simplest options come first among equals.
    matches: Vec<ClientMatch>,
    /// What to act on.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// A client and its options, and how much they explain.
#[derive(Serialize, JsonSchema)]
struct ClientMatch {
    /// The client.
    client: String,
    /// The options that differ from its defaults.
    options: OptionChanges,
    /// The number of keys that are where it would put them.
    explained: u64,
    /// Their share of the keys.
    share: f64,
    /// The order in which the client must have the servers, if not the one given.
    order: Option<Vec<String>>,
}

impl Request for IdentifyRequest {
    const NAME: &'static str = "identify";
    const SUMMARY: &'static str = "Work out the client from where keys really are";
    const POSITIONAL: &'static [&'static str] = &["servers"];
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin identify --servers cache-a,cache-b --dumps a.txt --dumps b.txt",
        "memtwin identify --servers cache-a,cache-b --pairs keys.csv",
    ];
    type Report = IdentifyReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = IdentifyReport>> {
        let (servers, dumps) = (self.servers.0, self.dumps.0);
        // Any client will do to check the list against the limits.
        Fleet::new(servers.clone(), Client::named("jump")?, Options::default())?;
        let mut observed = Observed::new(&servers);
        for (key, ObservedServer(server)) in self.observed.iter().flatten() {
            observed
                .add_pair(key.as_bytes(), server)
                .map_err(|error| error.in_field("observed"))?;
        }
        if let Some(pairs) = &self.pairs {
            observed.read_pairs(pairs, host).map_err(|error| error.in_field("pairs"))?;
        }
        if !dumps.is_empty() && dumps.len() != servers.len() {
            let reason = format!(
                "give one dump for each server, in their order: {}, not {}",
                servers.len(),
                dumps.len()
            );
            return Err(Error::request(reason).in_field("dumps"));
        }
        for (server, dump) in dumps.iter().enumerate() {
            observed
                .read_dump(dump, server, MOST_KEYS / dumps.len(), host)
                .map_err(|error| error.in_field("dumps"))?;
        }
        if observed.keys.is_empty() {
            let reason =
                "there are no keys; give some with their servers as observed, pairs or dumps";
            return Err(Error::request(reason).in_field("observed"));
        }
        Ok(Search::new(servers, observed))
    }
}

impl IdentifyReport {
    fn new(mut search: Search) -> Result<Self> {
        let (keys, mut trials) = (search.observed.keys.len(), std::mem::take(&mut search.trials));
        trials.sort_by_key(|trial| {
            (Reverse(trial.explained), trial.order.is_some(), trial.options.iter().count())
        });
        // An option that changes nothing on these servers makes no new candidate.
        let mut seen = HashSet::new();
        trials.retain(|trial| seen.insert((trial.client.name, trial.signature, trial.explained)));
        let placements = trials.iter().map(|trial| trial.signature).collect::<HashSet<_>>().len();
        let most = trials.first().map_or(0, |best| best.explained);
        let tied = trials.partition_point(|trial| trial.explained == most);

        let mut held = vec![0; search.servers.len()];
        search.observed.holders.iter().flatten().for_each(|&server| held[server as usize] += 1);
        let (share, chance) = (
            most as f64 / keys as f64,
            f64::from(held.into_iter().max().unwrap_or(0)) / keys as f64,
        );
        let verdict = match tied {
            1 if share >= FITS => IdentifyVerdict::Identified,
            _ if share >= FITS => IdentifyVerdict::Several,
            _ if share - chance > 3.0 * (chance * (1.0 - chance) / keys as f64).sqrt()
                && share > chance + 0.1 =>
            {
                IdentifyVerdict::Partial
            }
            _ => IdentifyVerdict::None,
        };
        let matched = |trial: &Trial| ClientMatch {
            client: trial.client.name.into(),
            options: trial
                .options
                .iter()
                .map(|(name, value)| (name.into(), value.clone()))
                .collect(),
            explained: trial.explained as u64,
            share: trial.explained as f64 / keys as f64,
            order: trial.order.as_ref().map(|order| order.iter().map(Server::to_string).collect()),
        };
        let shown =
            trials[..tied.min(MOST_BEST)].iter().chain(trials[tied..].iter().take(MOST_RUNNERS_UP));
        let mut report = Self {
            verdict,
            keys: keys as u64,
            chance,
            tied: tied as u64,
            telling_key: if verdict == IdentifyVerdict::Several { telling_key(&search, &trials[..tied])? } else { None },
            matches: shown.map(matched).collect(),
            warnings: vec![],
            assumptions: vec!["The servers are spelled and weighted as in the client's configuration, and one client wrote all the keys.".into()],
        };
        report.qualify(&search, placements);
        Ok(report)
    }

    fn qualify(&mut self, search: &Search, placements: usize) {
        let servers = search.observed.first_entry.iter().collect::<HashSet<_>>().len() as f64;
        let needed = (libm::log(placements as f64 / LUCK) / libm::log(servers)).ceil();
        if servers == 1.0 {
            self.warnings
                .push("With one server, every client puts every key in the same place.".into());
        } else if (self.keys as f64) < needed {
            self.warnings.push(format!("With so few keys a client can fit by luck. Give at least {needed}, and some hundreds to tell similar rings apart."));
        }
        match self.verdict {
            IdentifyVerdict::Partial => self.warnings.push("The other keys may date from before a change of servers or a failure, or come from a second client.".into()),
            IdentifyVerdict::None => self.warnings.push("Rings hash the servers' names as text: try the IP addresses in place of the names or the reverse, and check the weights and twemproxy's node names.".into()),
            _ => {}
        }
        let copied =
            search.observed.holders.iter().filter(|holders| holders.len() > 1).count() as u64;
        if copied > 0 {
            self.warnings.push(format!(
                "More than one server holds {}. Either place counts, but a stale copy may be read.",
                plural(copied, "key")
            ));
        }
        if search.observed.cut_short {
            self.assumptions
                .push(format!("The first {} keys stand for the rest.", count(self.keys)));
        }
    }
}

fn telling_key(search: &Search, tied: &[Trial]) -> Result<Option<String>> {
    let Some(other) = tied.iter().find(|trial| trial.signature != tied[0].signature) else {
        return Ok(None);
    };
    let fleet = |trial: &Trial| {
        Fleet::new(
            trial.order.as_ref().unwrap_or(&search.servers).clone(),
            trial.client,
            trial.options.clone(),
        )
    };
    let (first, second) = (fleet(&tied[0])?, fleet(other)?);
    let home =
        |fleet: &Fleet, key| fleet.locate(key).map(|owner| fleet.servers()[owner].identity());
    Ok(search
        .probes
        .keys()
        .iter()
        .find(|key| home(&first, key) != home(&second, key))
        .map(key_text))
}

impl Describe for IdentifyReport {
    fn describe(&self) -> View {
        let (name, share) =
            self.matches.first().map_or(("", 0.0), |best| (&best.client, best.share));
        let of_keys = format!("{} of {}", percent(share), plural(self.keys, "key"));
        let headline = match (self.verdict, &self.telling_key) {
            (IdentifyVerdict::Identified, _) => {
                format!("{name} explains {of_keys}, and no other client does as well.")
            }
            (IdentifyVerdict::Several, None) => format!(
                "{} clients explain {of_keys} equally. They place keys alike, so any of them will do.",
                self.tied
            ),
            (IdentifyVerdict::Several, Some(key)) => format!(
                "{} clients and options explain {of_keys} equally. More keys would tell them apart, such as {key}.",
                self.tied
            ),
            (IdentifyVerdict::Partial, _) => {
                format!("No client explains every key. {name} comes nearest, with {of_keys}.")
            }
            (IdentifyVerdict::None, _) => format!(
                "No client explains where these keys are. The best has {of_keys}, and chance gives {}.",
                percent(self.chance)
            ),
        };
        let mut view = View::new("Identify", headline);
        let rows = self.matches.iter().map(|found| {
            let options = Some(&found.options).filter(|options| !options.is_empty());
            json!({ "client": found.client, "options": options, "explained": found.explained, "share": found.share, "order": found.order })
        });
        let columns = [
            ("client", "Client", Unit::Text),
            ("options", "Options", Unit::Text),
            ("explained", "Keys explained", Unit::Count),
            ("share", "Share", Unit::Ratio),
            ("order", "With the servers in this order", Unit::Text),
        ];
        view.table(Table::of("Matches", rows, &columns).without_empty_columns())
            .notes(&self.warnings, &self.assumptions);
        view.failed = self.verdict == IdentifyVerdict::None;
        view
    }
}

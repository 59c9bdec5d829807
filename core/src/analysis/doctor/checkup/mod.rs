//! `doctor`: what will hurt in one or several fleets, and in the keys and values sent to them.

mod fleets;
pub(super) mod items;
mod keys;
mod pairs;
mod syntax;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::finding::{self, Finding, Severity};
use crate::analysis::placement::{Census, CensusJob, add_notes, stand_in_keys};
use crate::job::Job;
use crate::keys::KeyBuffer;
use crate::operations::Request;
use crate::placement::Fleet;
use crate::placement::import::Config;
use crate::report::{Describe, Table, Unit, View, plural};
use crate::request::{KeySource, OneOrMany, flattened, parse, via_json};
use crate::store::{SlabLayout, StoreSettings};
use crate::traffic::Traffic;
use crate::units::{Duration, Size};
use crate::{Error, Host, Result};

/// The most fleets in one check, which compares every pair.
const MAX_FLEETS: usize = 64;
/// Placements are compared on this many keys. A few could agree by chance, so a short list is filled up.
const SAMPLE: std::ops::RangeInclusive<usize> = 10_000..=100_000;

/// Finds what will hurt in one or several fleets, and in the keys, TTLs and values sent to them.
/// The command exits with 1 if it finds an error.
#[derive(Deserialize, JsonSchema)]
pub(super) struct DoctorRequest {
    /// The fleet of each service. A file with no pool named stands for all its pools.
    #[serde(deserialize_with = "services")]
    #[schemars(with = "OneOrMany<Fleet>")]
    fleet: Vec<Service>,
    /// Keys, each repeated as often as it is requested.
    keys: Option<KeySource>,
    /// The TTLs that the application gives.
    #[serde(default)]
    ttls: OneOrMany<Duration>,
    /// The sizes of the values that it stores.
    #[serde(default)]
    value_sizes: OneOrMany<Size>,
    /// How the servers are started, where that is not memcached's default.
    #[serde(default)]
    store: StoreSettings,
    #[serde(flatten, deserialize_with = "flattened")]
    traffic: Traffic,
}

/// One program's view of the cache.
struct Service {
    name: String,
    /// Its position in the request, which the pools of one file share.
    entry: usize,
    fleet: Fleet,
}

/// What will hurt.
#[derive(Serialize, JsonSchema)]
pub(super) struct DoctorReport {
    /// Whether there is no error and no warning.
    sound: bool,
    /// The findings, the gravest first.
    findings: Vec<Finding>,
    /// The fleets that were checked.
    fleets: Vec<CheckedFleet>,
    /// What was wrong with the input.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// A fleet that was checked.
#[derive(Serialize, JsonSchema)]
struct CheckedFleet {
    /// What the findings call it.
    name: String,
    /// Its client, with any options that were set.
    client: String,
    /// How many servers it lists.
    servers: u64,
}

impl Request for DoctorRequest {
    const NAME: &'static str = "doctor";
    const SUMMARY: &'static str = "Find what will hurt in fleets, keys, TTLs and value sizes";
    const POSITIONAL: &'static [&'static str] = &["fleet"];
    const ARGUMENT: Option<&'static str> = Some("fleet");
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin doctor postgresql.conf application.ini",
        "memtwin doctor cache-a,cache-b --client dalli --keys keys.txt --ttls 60d --value-sizes 2MiB",
    ];
    type Report = DoctorReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = DoctorReport>> {
        let Self { fleet: services, keys, mut ttls, mut value_sizes, store, traffic } = self;
        let layout = SlabLayout::new(&store).map_err(|error| error.in_field("store"))?;
        ttls.0.extend(traffic.ttl);
        value_sizes.0.extend(traffic.value_size.filter(|_| !traffic.is_given()));
        CensusJob::start(keys.as_ref(), &traffic, host, move |census| {
            Ok(examine(&services, census, &ttls.0, &value_sizes.0, &layout))
        })
    }
}

fn services<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Service>, D::Error> {
    via_json(from, |value| {
        let (descriptions, several) = match value {
            Value::Array(descriptions) => (descriptions, true),
            one => (vec![one], false),
        };
        let mut services = Vec::new();
        for (entry, description) in descriptions.into_iter().enumerate() {
            add_services(description, entry, &mut services).map_err(|error| {
                if several { error.in_field(format_args!("[{entry}]")) } else { error }
            })?;
        }
        if services.is_empty() {
            return Err(Error::request("give at least one fleet"));
        }
        let names: Vec<String> = services.iter().map(|service| service.name.clone()).collect();
        for (service, number) in services.iter_mut().zip(1..) {
            if names.iter().filter(|name| **name == service.name).count() > 1 {
                service.name += &format!(" #{number}");
            }
        }
        Ok(services)
    })
}

fn add_services(description: Value, entry: usize, services: &mut Vec<Service>) -> Result<()> {
    // A file that cannot be read fails below, where the error gets its place.
    let config =
        description["config"].as_str().filter(|_| description["pool"].is_null()).map(Config::parse);
    let pools: Vec<Value> = match config {
        Some(Ok(config)) if config.pools.len() > 1 => {
            config.pools.into_iter().map(|pool| pool.name.into()).collect()
        }
        _ => vec![description["pool"].clone()],
    };
    if services.len() + pools.len() > MAX_FLEETS {
        return Err(Error::limit(format!(
            "one check takes at most {MAX_FLEETS} fleets; name a pool"
        )));
    }
    for pool in pools {
        let mut description = description.clone();
        let source = description["file"].as_str().map(str::to_owned);
        description.as_object_mut().map(|fields| fields.insert("pool".into(), pool.clone()));
        let fleet: Fleet = parse(description)?;
        let source = source.unwrap_or_else(|| fleet.client().name.into());
        let name = pool.as_str().map_or(source.clone(), |pool| format!("{source} ({pool})"));
        services.push(Service { name, entry, fleet });
    }
    Ok(())
}

fn examine(
    services: &[Service],
    census: Census,
    ttls: &[Duration],
    sizes: &[Size],
    layout: &SlabLayout,
) -> DoctorReport {
    let mut sample: KeyBuffer = census.keys().iter().take(*SAMPLE.end()).collect();
    let filling = SAMPLE.start().saturating_sub(sample.len());
    stand_in_keys(filling).for_each(|key| sample.push(key.as_bytes()));

    let (mut findings, mut assumptions) = (Vec::new(), census.assumptions.clone());
    for (index, a) in services.iter().enumerate() {
        for b in &services[index + 1..] {
            let found = pairs::check(a, b, sample.keys(), &mut assumptions);
            findings.extend(found.into_iter().map(|finding| finding.about(&[&a.name, &b.name])));
        }
        let mut own = fleets::check(&a.fleet, sample.keys());
        own.extend(keys::check(&a.fleet, &census));
        if speaks_memcached(&a.fleet) {
            own.extend(items::long_ttl(ttls, Some(a.fleet.client())));
        }
        findings.extend(own.into_iter().map(|finding| finding.about(&[&a.name])));
    }
    // Traps are findings here, and not warnings.
    let fleets: Vec<&Fleet> = services.iter().map(|service| &service.fleet).collect();
    add_notes(&fleets, &mut vec![], &mut assumptions);
    let prefixes = services
        .iter()
        .filter(|service| speaks_memcached(&service.fleet))
        .map(|service| keys::prefix(&service.fleet).len());
    if let Some(prefix) = prefixes.max().filter(|_| !sizes.is_empty() || census.sizes.is_some()) {
        findings.extend(items::check(&census, prefix, sizes, layout));
        assumptions.push("Value sizes are those sent, after any compression, with flags 0. Other flags take 4 bytes more.".into());
    }
    if filling > 0 && services.len() > 1 {
        assumptions.push(format!(
            "Placements are compared on the given keys and {}, from key-0 on.",
            plural(filling as u64, "synthetic key")
        ));
    }
    finding::rank(&mut findings);
    let checked = |Service { name, fleet, .. }: &Service| CheckedFleet {
        name: name.clone(),
        client: fleet.client_summary(),
        servers: fleet.servers().len() as u64,
    };
    DoctorReport {
        sound: findings.iter().all(|finding| finding.severity == Severity::Info),
        findings,
        fleets: services.iter().map(checked).collect(),
        warnings: census.warnings,
        assumptions,
    }
}

/// Redis has none of memcached's limits on keys, TTLs and values.
fn speaks_memcached(fleet: &Fleet) -> bool {
    fleet.client().name != "redis-cluster"
}

impl Describe for DoctorReport {
    fn describe(&self) -> View {
        let found = finding::tally(&self.findings).unwrap_or("nothing wrong".into());
        let mut view = View::new(
            "Doctor",
            format!("Found {found} in {}.", plural(self.fleets.len() as u64, "fleet")),
        );
        let rows = self.findings.iter();
        let columns = [
            ("severity", "Severity", Unit::Text),
            ("code", "Finding", Unit::Text),
            ("about", "In", Unit::Text),
        ];
        view.table(Table::of("Findings", rows, &columns).in_full());
        for fleet in &self.fleets {
            view.figure(
                &fleet.name,
                format!("{} on {}", fleet.client, plural(fleet.servers, "server")),
            );
        }
        finding::show(&self.findings, &mut view);
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

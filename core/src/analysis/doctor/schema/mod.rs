//! `schema`: checks and sizes a key design before any traffic exists.

mod checks;
mod family;
mod memory;
mod overlap;
mod redis;
mod template;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{self, Finding};
use crate::job::{Job, Ready};
use crate::operations::Request;
use crate::placement::Fleet;
use crate::report::{Describe, Table, Unit, View, count, plural};
use crate::store::{SlabLayout, StoreSettings};
use crate::units::Size;
use crate::{Error, Host, Result};
use family::{Family, RedisType, SchemaFamily};
use memory::MemoryNeed;
use template::{Alphabet, Placeholder};

const MAX_FAMILIES: usize = 200;
/// The largest design, which keeps every sum exact in any host.
const MAX_DESIGN_BYTES: f64 = (1_u64 << 50) as f64;
/// The often-quoted 160 MB for a million Redis keys.
const RULE_OF_THUMB: u64 = 160;

/// Checks a key design for collisions, illegal keys and keys that land apart, and works out its
/// memory on memcached and on Redis. The command exits with 1 if it finds an error.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SchemaRequest {
    /// The families of keys.
    families: Vec<SchemaFamily>,
    /// What can stand for each `{name}`. Otherwise `id`, `uid` and `*_id` are digits, and the rest any text.
    #[serde(default)]
    placeholders: BTreeMap<String, Placeholder>,
    /// Groups of families, by name, whose keys are used together.
    #[serde(default)]
    together: Vec<Vec<String>>,
    /// The memory that each server has for data.
    #[serde(default = "default_memory")]
    memory: Size,
    /// The fleet, to see whether keys used together share a server.
    fleet: Option<Fleet>,
    /// How memcached is started, where that is not its default.
    #[serde(default)]
    store: StoreSettings,
}

fn default_memory() -> Size {
    Size::mib(16 << 10)
}

/// What a key design costs, and what will hurt in it.
#[derive(Serialize, JsonSchema)]
pub(super) struct SchemaReport {
    /// The number of keys.
    keys: u64,
    /// The memory that each server has for data.
    memory: Size,
    /// What it needs on memcached, leaving out any family that memcached cannot store.
    memcached: MemoryNeed,
    /// What it needs on Redis 7.0.
    redis: MemoryNeed,
    /// What the rule of thumb of 160 MB for a million keys gives.
    rule_of_thumb_bytes: u64,
    /// Each family's part.
    families: Vec<FamilyCost>,
    /// The findings, the gravest first.
    findings: Vec<Finding>,
    /// What to act on, apart from the findings.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// What one family of keys costs.
#[derive(Serialize, JsonSchema)]
struct FamilyCost {
    /// The family's name.
    name: String,
    /// A usual key.
    example: String,
    /// The number of keys.
    keys: u64,
    /// The bytes of the chunks that one key takes on memcached, unless it cannot be stored.
    memcached_bytes_per_key: Option<u64>,
    /// The bytes of one key on Redis.
    redis_bytes_per_key: f64,
    /// The bytes of all of them.
    redis_bytes: u64,
    /// What Redis's `OBJECT ENCODING` says of them.
    redis_encoding: String,
}

impl Request for SchemaRequest {
    const NAME: &'static str = "schema";
    const SUMMARY: &'static str = "Check and size a key design, on memcached and Redis";
    const EXAMPLES: &'static [&'static str] = &[
        "memtwin schema examples/keys/social.toml",
        "memtwin schema examples/keys/members.toml --memory 1GiB",
    ];
    type Report = SchemaReport;

    fn start(self, _host: &Host) -> Result<impl Job<Report = SchemaReport>> {
        let layout = SlabLayout::new(&self.store).map_err(|error| error.in_field("store"))?;
        let families = self.settled().map_err(|error| error.in_field("families"))?;
        let mut findings = checks::collisions(&families)?;
        findings.extend(families.iter().flat_map(|family| {
            checks::family(family, &layout, self.fleet.as_ref().map(Fleet::client))
        }));
        if self.together.iter().map(Vec::len).sum::<usize>() > 2 * MAX_FAMILIES {
            return Err(Error::limit(format!(
                "the groups name at most {} families in all",
                2 * MAX_FAMILIES
            ))
            .in_field("together"));
        }
        for (index, names) in self.together.iter().enumerate() {
            let group = group(names, &families)
                .map_err(|error| error.in_field(format_args!("together[{index}]")))?;
            findings.extend(checks::together(&group, self.fleet.as_ref())?);
        }
        finding::rank(&mut findings);
        let used = |name: &&String| {
            families
                .iter()
                .flat_map(|family| family.template.blanks())
                .any(|blank| blank.name == **name)
        };
        let unused = self.placeholders.keys().filter(|name| !used(name));
        let keys = families.iter().map(|family| family.count).sum();
        Ok(Ready(SchemaReport {
            keys,
            memory: self.memory,
            memcached: memory::memcached(&families, &layout, self.memory.0),
            redis: memory::redis(&families, self.memory.0),
            rule_of_thumb_bytes: keys * RULE_OF_THUMB,
            families: families
                .iter()
                .map(|family| FamilyCost::new(family, &families, &layout))
                .collect(),
            findings,
            warnings: unused
                .map(|name| format!("No template has the placeholder {{{name}}}."))
                .collect(),
            assumptions: assumptions(&families),
        }))
    }
}

impl SchemaRequest {
    fn settled(&self) -> Result<Vec<Family>> {
        match self.families.len() {
            0 => return Err(Error::request("give at least one family")),
            1..=MAX_FAMILIES => {}
            _ => return Err(Error::limit(format!("a design has at most {MAX_FAMILIES} families"))),
        }
        let settle = |(index, family): (usize, &SchemaFamily)| {
            family
                .settle(&self.placeholders)
                .map_err(|error| error.in_field(format_args!("[{index}]")))
        };
        let families: Vec<Family> =
            self.families.iter().enumerate().map(settle).collect::<Result<_>>()?;
        let bytes = |family: &Family| {
            family.count as f64
                * (family.redis_bytes() + family.serialized_size() + RULE_OF_THUMB) as f64
        };
        if families.iter().map(bytes).sum::<f64>() > MAX_DESIGN_BYTES {
            return Err(Error::limit("the design holds more than 1 PiB"));
        }
        Ok(families)
    }
}

fn group<'a>(names: &[String], families: &'a [Family]) -> Result<Vec<&'a Family>> {
    if names.len() < 2 {
        return Err(Error::request("a group has at least two families"));
    }
    let named = |name: &String| {
        let found = families.iter().find(|family| family.name == *name || family.text == *name);
        found.ok_or_else(|| {
            Error::unknown("family", name, families.iter().map(|family| &family.name))
        })
    };
    names.iter().map(named).collect()
}

fn assumptions(families: &[Family]) -> Vec<String> {
    let mut all = Vec::new();
    for blank in
        families.iter().flat_map(|family| family.template.blanks()).filter(|blank| blank.assumed)
    {
        let sentence = match blank.alphabet {
            Alphabet::Digits => {
                format!("{{{}}} is a number with as many digits as its family's count.", blank.name)
            }
            _ => format!(
                "{{{}}} is any text, usually of {}.",
                blank.name,
                plural(blank.usual.into(), "byte")
            ),
        };
        if !all.contains(&sentence) {
            all.push(sentence);
        }
    }
    if families.iter().any(|family| family.contents.kind != RedisType::String) {
        all.push("On memcached a collection is one value, with one byte between its members. Every key of a family has the same size.".into());
    }
    all.push("Redis is 7.0 with its default settings and a system jemalloc, as on Debian. Its resident size is 3 to 12% more, before any fork or replica.".into());
    all.push("Keys spread evenly and servers fill to the brim, so leave room. memcached's items have flags 0.".into());
    all
}

impl FamilyCost {
    fn new(family: &Family, families: &[Family], layout: &SlabLayout) -> Self {
        let bytes = |(class, chunks): (usize, u64)| u64::from(layout.chunk_sizes()[class]) * chunks;
        let redis_bytes_per_key = memory::redis_bytes_per_key(family, families);
        Self {
            name: family.name.clone(),
            example: family.template.fill(|blank| checks::made_up(blank, 0)),
            keys: family.count,
            memcached_bytes_per_key: memory::chunks(family, layout)
                .map(|chunks| chunks.into_iter().map(bytes).sum()),
            redis_bytes_per_key,
            redis_bytes: (redis_bytes_per_key * family.count as f64) as u64,
            redis_encoding: family.contents.encode().0.into(),
        }
    }
}

impl Describe for SchemaReport {
    fn describe(&self) -> View {
        let found = finding::tally(&self.findings).unwrap_or("nothing wrong".into());
        let (on_memcached, on_redis) = (Size(self.memcached.bytes), Size(self.redis.bytes));
        let headline = format!(
            "The design takes {on_memcached} on memcached and {on_redis} on Redis. Found {found}."
        );
        let mut view = View::new("Key design", headline);
        view.figure("Keys", count(self.keys));
        for (name, need) in [("memcached", &self.memcached), ("Redis", &self.redis)] {
            let servers =
                need.servers.map_or("no number of servers holds it all".into(), |servers| {
                    format!("{} of {}", plural(servers, "server"), self.memory)
                });
            view.figure(
                name,
                format!(
                    "{}, {} bytes a key; {servers}",
                    Size(need.bytes),
                    count(need.bytes_per_key.round() as u64)
                ),
            );
        }
        view.figure("At 160 MB a million", Size(self.rule_of_thumb_bytes));
        view.figure(
            "memcached's hash table",
            format!("{} more", Size(self.memcached.index_bytes.unwrap_or(0))),
        );
        let columns = [
            ("name", "Family", Unit::Text),
            ("keys", "Keys", Unit::Count),
            ("memcached_bytes_per_key", "memcached B/key", Unit::Count),
            ("redis_bytes_per_key", "Redis B/key", Unit::Count),
            ("redis_bytes", "Redis", Unit::Bytes),
            ("redis_encoding", "Encoding", Unit::Text),
        ];
        view.table(Table::of("Families", &self.families, &columns).in_full());
        finding::show(&self.findings, &mut view);
        view.notes(&self.warnings, &self.assumptions);
        view
    }
}

//! `import`: what a configuration file holds.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::job::{Job, Progress};
use crate::operations::Request;
use crate::placement::import::{Config, ConfigForm, ImportNote, ListedServer, Pool};
use crate::placement::{Client, Fleet};
use crate::report::{Describe, Table, Unit, View, abridged, plural, ratio};
use crate::request::Source;
use crate::{Host, Result};

/// Shows the pools, servers, client and options in a configuration file. Source code is read as
/// text and never run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ImportRequest {
    /// The file: a server list, PHP, Django, ini, YAML, JSON, .env, postgresql.conf or nginx.conf.
    file: Source,
    /// The client, for the pools whose client the file does not reveal.
    client: Option<String>,
}

/// What a configuration file holds.
#[derive(Serialize, JsonSchema)]
pub(super) struct ImportReport {
    /// What kind of file it is.
    form: ConfigForm,
    /// Its pools, in order.
    pools: Vec<ImportedPool>,
    /// Traps in the file, and what could not be read from it.
    warnings: Vec<String>,
    /// What was taken for granted.
    assumptions: Vec<String>,
}

/// One pool of a configuration.
#[derive(Serialize, JsonSchema)]
struct ImportedPool {
    /// Its name, to give as `pool`.
    name: String,
    /// The client, where it is known.
    client: Option<String>,
    /// The client's options that the file reveals.
    options: Map<String, Value>,
    /// The servers that could be read, in the file's order.
    servers: Vec<ListedServer>,
    /// What was assumed or noticed.
    notes: Vec<ImportNote>,
    /// Why the pool is not known in full, if it is not.
    problem: Option<String>,
    /// The pool as other operations take it, once it and its client are known.
    #[schemars(with = "Option<Fleet>")]
    fleet: Option<Value>,
    #[serde(skip)]
    summary: Option<String>,
}

impl Request for ImportRequest {
    const NAME: &'static str = "import";
    const SUMMARY: &'static str = "Show the pools, servers and client in a configuration file";
    const POSITIONAL: &'static [&'static str] = &["file"];
    const ARGUMENT: Option<&'static str> = Some("file");
    const EXAMPLES: &'static [&'static str] =
        &["memtwin import nutcracker.yml", "memtwin import .env --client dalli --json"];
    type Report = ImportReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = ImportReport>> {
        let client = Client::requested(self.client.as_deref())?;
        let Config { form, pools } = Config::parse(&host.read_text(&self.file)?)
            .map_err(|error| error.in_file(self.file.name()))?;
        Ok(ImportJob { form, client, waiting: pools.into_iter(), pools: vec![] })
    }
}

/// Checks one pool in each step, since that builds its ring.
struct ImportJob {
    form: ConfigForm,
    client: Option<&'static Client>,
    waiting: std::vec::IntoIter<Pool>,
    pools: Vec<ImportedPool>,
}

impl Job for ImportJob {
    type Report = ImportReport;

    fn advance(&mut self, _budget: u64) -> Result<Progress> {
        self.pools.extend(self.waiting.next().map(|pool| ImportedPool::new(pool, self.client)));
        let (done, left) = (self.pools.len() as u64, self.waiting.len() as u64);
        Ok(Progress {
            done,
            unit: "pools",
            fraction: ratio(done, done + left),
            finished: left == 0,
        })
    }

    fn finish(self) -> Result<ImportReport> {
        let Self { form, pools, .. } = self;
        let (mut warnings, mut assumptions) = (Vec::new(), IndexSet::new());
        for pool in &pools {
            let about = |text: &str| match pools.len() {
                1 => text.into(),
                _ => format!("Pool {}: {text}", abridged(&pool.name, 80)),
            };
            warnings.extend(pool.problem.as_deref().map(about));
            for note in &pool.notes {
                match note.code {
                    Some(_) => warnings.push(about(&note.message)),
                    None => drop(assumptions.insert(note.message.clone())),
                }
            }
        }
        Ok(ImportReport { form, pools, warnings, assumptions: Vec::from_iter(assumptions) })
    }
}

impl ImportedPool {
    fn new(pool: Pool, fallback: Option<&'static Client>) -> Self {
        let client = pool.client.or(fallback);
        let (fleet, problem) = match pool.fleet(client, &Map::new()) {
            Ok(fleet) => (Some(fleet), None),
            Err(_) if client.is_none() && pool.failure.is_none() => (None, None),
            Err(error) => (None, Some(error.to_string())),
        };
        let Pool { name, servers, options, notes, .. } = pool;
        Self {
            name,
            client: client.map(|client| client.name.into()),
            options,
            servers,
            notes,
            problem,
            summary: fleet.as_ref().map(Fleet::client_summary),
            fleet: fleet.map(|fleet| json!(fleet)),
        }
    }
}

impl Describe for ImportReport {
    fn describe(&self) -> View {
        let servers = self.pools.iter().map(|pool| pool.servers.len() as u64).sum();
        let (pools, servers) = (plural(self.pools.len() as u64, "pool"), plural(servers, "server"));
        let mut view = View::new("Import", format!("The file has {servers} in {pools}."));
        view.figure("Form", self.form);
        for pool in &self.pools {
            let client = pool.summary.as_deref().or(pool.client.as_deref());
            let label = format!("Pool {}", abridged(&pool.name, 80));
            view.figure(label, client.unwrap_or("the file does not tell the client"));
        }
        let rows = self.pools.iter().flat_map(|pool| {
            pool.servers.iter().map(|ListedServer { server, ip, .. }| {
                json!({
                    "pool": abridged(&pool.name, 80), "server": server.address(), "weight": server.weight,
                    "name": server.name, "ip": ip, "down": server.down.then_some(true),
                })
            })
        });
        let columns = [
            ("pool", "Pool", Unit::Text),
            ("server", "Server", Unit::Text),
            ("weight", "Weight", Unit::Count),
            ("name", "Name", Unit::Text),
            ("ip", "IP", Unit::Text),
            ("down", "Down", Unit::Text),
        ];
        view.table(Table::of("Servers", rows, &columns).without_empty_columns());
        view.notes(&self.warnings, &self.assumptions);
        view.failed = self.pools.iter().any(|pool| pool.problem.is_some());
        view
    }
}

//! Joining the reports of a fleet's shards.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::record::Record;
use super::report::ReplayReport;
use crate::job::{Job, Ready};
use crate::operations::Request;
use crate::request::{json, parse};
use crate::{Error, Host, Result, request::Source};

/// Joins the reports of a `replay` that was split with `shard` into the report of the whole fleet,
/// exactly as one process would have given it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::analysis::capacity) struct MergeReplaysRequest {
    /// One report for each shard, in any order: the report itself, or the path of its JSON.
    reports: Vec<Value>,
}

#[derive(Deserialize)]
struct Part {
    index: usize,
    count: usize,
    record: Record,
}

fn read_part(report: Value, host: &Host) -> Result<Part> {
    let mut report = match report {
        Value::String(path) => {
            let text = host.read_text(&Source::Path(path.clone()))?;
            json(&text).map_err(|error| error.in_file(path))?
        }
        report => report,
    };
    match report.get_mut("shard").map(Value::take) {
        Some(part @ Value::Object(_)) => parse(part).map_err(|error| error.in_field("shard")),
        _ => Err(Error::value("this is not the report of a replay with `shard`")),
    }
}

fn join(mut parts: Vec<Part>) -> Result<Record> {
    parts.sort_by_key(|part| part.index);
    let given = parts.len();
    if let Some((_, part)) =
        parts.iter().enumerate().find(|(n, it)| (it.index, it.count) != (*n, given))
    {
        let indexes: Vec<_> = parts.iter().map(|part| part.index.to_string()).collect();
        let (count, indexes) = (part.count, indexes.join(", "));
        return Err(Error::value(format!("each of {count} shards is needed once; got {indexes}")));
    }
    let mut records = parts.into_iter().map(|part| part.record);
    let mut whole = records.next().ok_or_else(|| Error::value("there are no reports"))?;
    for Record { setting, notes, undealt, timeline, servers } in records {
        if setting != whole.setting
            || notes != whole.notes
            || timeline.len() != whole.timeline.len()
        {
            return Err(Error::value("the shards did not replay the same traffic and settings"));
        }
        whole.undealt = whole.undealt.plus(&undealt);
        whole.timeline.iter_mut().zip(&timeline).for_each(|(sum, more)| *sum = sum.plus(more));
        whole.servers.extend(servers);
    }
    whole.servers.sort_by_key(|server| server.position);
    Ok(whole)
}

impl Request for MergeReplaysRequest {
    const NAME: &'static str = "merge_replays";
    const SUMMARY: &'static str = "Join the reports of a replay that was split into shards";
    const POSITIONAL: &'static [&'static str] = &["reports"];
    const ARGUMENT: Option<&'static str> = Some("reports");
    const EXAMPLES: &'static [&'static str] = &["memtwin merge-replays shard0.json shard1.json"];

    type Report = ReplayReport;

    fn start(self, host: &Host) -> Result<impl Job<Report = ReplayReport>> {
        let read = |(index, report)| {
            read_part(report, host).map_err(|error| error.in_field(format!("reports[{index}]")))
        };
        let parts = self.reports.into_iter().enumerate().map(read).collect::<Result<_>>()?;
        let whole = join(parts).map_err(|error| error.in_field("reports"))?;
        ReplayReport::new(whole, None).map(Ready)
    }
}

//! The one table of operations. The command line, the Python and TypeScript functions and the
//! reference pages are all made from it, so a new analysis touches no binding.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::job::{Job, Progress};
use crate::placement::read_fleet_files;
use crate::report::{Describe, View};
use crate::{Error, Host, Result, analysis, request};

/// The operations, by the question they answer.
pub static TOPICS: &[(&str, &[Operation])] = &[
    ("Where keys go", analysis::placement::OPERATIONS),
    ("Memory and hit ratio", analysis::capacity::OPERATIONS),
    ("Changing a fleet", analysis::migration::OPERATIONS),
    ("Cache and database", analysis::sync::OPERATIONS),
    ("Checking a set-up", analysis::doctor::OPERATIONS),
    ("The store", analysis::store::OPERATIONS),
];

/// Every operation, in the order of the manual.
pub fn all() -> impl Iterator<Item = &'static Operation> {
    TOPICS.iter().flat_map(|(_, operations)| operations.iter())
}

/// The operation called `name`.
pub fn find(name: &str) -> Result<&'static Operation> {
    all()
        .find(|operation| operation.name == name)
        .ok_or_else(|| Error::unknown("operation", name, all().map(|operation| operation.name)))
}

/// The request of one operation. Its doc comments, and those of its fields, are the users' help.
pub trait Request: DeserializeOwned + JsonSchema {
    /// The snake_case name. `sync_check` is `memtwin sync check` and `syncCheck`.
    const NAME: &'static str;
    /// One line for lists of operations.
    const SUMMARY: &'static str;
    /// The fields that Python takes by position, in order.
    const POSITIONAL: &'static [&'static str] = &[];
    /// The field that bare words on the command line fill. Without one, they name a request file.
    const ARGUMENT: Option<&'static str> = None;
    /// Command lines for `--help`.
    const EXAMPLES: &'static [&'static str];

    /// What the operation produces.
    type Report: Describe + Serialize + JsonSchema;

    /// Checks the request and opens its inputs.
    fn start(self, host: &Host) -> Result<impl Job<Report = Self::Report>>;
}

/// A [`Request`] with its types erased.
pub struct Operation {
    /// See [`Request::NAME`].
    pub name: &'static str,
    /// See [`Request::SUMMARY`].
    pub summary: &'static str,
    /// See [`Request::POSITIONAL`].
    pub positional: &'static [&'static str],
    /// See [`Request::ARGUMENT`].
    pub argument: Option<&'static str>,
    /// See [`Request::EXAMPLES`].
    pub examples: &'static [&'static str],
    /// Adds the request's types to a generator and returns a reference to them.
    pub request_schema: fn(&mut SchemaGenerator) -> Schema,
    /// Adds the report's types to a generator and returns a reference to them.
    pub report_schema: fn(&mut SchemaGenerator) -> Schema,
    start: fn(Value, &Host) -> Result<Run>,
}

impl Operation {
    /// The table entry for `R`.
    pub const fn of<R: Request + 'static>() -> Self {
        Self {
            name: R::NAME,
            summary: R::SUMMARY,
            positional: R::POSITIONAL,
            argument: R::ARGUMENT,
            examples: R::EXAMPLES,
            request_schema: SchemaGenerator::subschema_for::<R>,
            report_schema: SchemaGenerator::subschema_for::<R::Report>,
            start: |json, host| Ok(Run(Box::new(request::parse::<R>(json)?.start(host)?))),
        }
    }

    /// Checks a request and starts its job.
    pub fn start(&self, mut request: Value, host: &Host) -> Result<Run> {
        let given =
            request.as_object_mut().ok_or_else(|| Error::request("a request must be an object"))?;
        let known = self.fields();
        for (name, value) in given {
            // serde cannot list the valid names of a struct that flattens another.
            let unknown = || Error::unknown("field", name, known.keys()).in_field(name);
            if *known.get(name).ok_or_else(unknown)? == Field::Fleets {
                read_fleet_files(value, host).map_err(|error| error.in_field(name))?;
            }
        }
        (self.start)(request, host)
    }

    /// Runs a request to its end without stopping.
    pub fn run(&self, request: Value, host: &Host) -> Result<Outcome> {
        let mut run = self.start(request, host)?;
        while !run.advance(1 << 20)?.finished {}
        run.finish()
    }

    /// The request's JSON Schema, with its definitions.
    pub fn schema(&self) -> Value {
        let mut generator = SchemaSettings::draft2020_12().for_deserialize().into_generator();
        let reference = (self.request_schema)(&mut generator);
        let name = reference.get("$ref").and_then(Value::as_str).and_then(|r| r.rsplit('/').next());
        let definitions = generator.take_definitions(true);
        let mut schema = name.and_then(|name| definitions.get(name)).cloned().unwrap_or_default();
        schema["$defs"] = definitions.into();
        schema
    }

    /// The request's fields. Making a schema takes longer than a small job, so it is done once.
    fn fields(&self) -> Arc<BTreeMap<String, Field>> {
        type Fields = Arc<BTreeMap<String, Field>>;
        static KNOWN: Mutex<BTreeMap<&str, Fields>> = Mutex::new(BTreeMap::new());
        let find = || {
            let schema = self.schema();
            let kind = |(name, field): (&String, &Value)| {
                let holds_fleets = field.to_string().contains(r##""#/$defs/Fleet""##);
                (name.clone(), if holds_fleets { Field::Fleets } else { Field::Other })
            };
            Arc::new(schema["properties"].as_object().into_iter().flatten().map(kind).collect())
        };
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(self.name).or_insert_with(find))
    }
}

#[derive(PartialEq)]
enum Field {
    Fleets,
    Other,
}

/// A finished job.
pub struct Outcome {
    /// The report as JSON text, which takes a tenth of the memory that a tree of values would.
    pub json: String,
    /// The same report as people read it.
    pub view: View,
}

impl Outcome {
    /// Both forms of `report`.
    pub fn of(report: &(impl Describe + Serialize)) -> Self {
        let json = serde_json::to_string(report).expect("a report has only text keys");
        Self { json, view: report.describe() }
    }

    /// The report's fields.
    pub fn report(&self) -> Value {
        Value::deserialize(&mut self.reader()).expect("a report is JSON")
    }

    /// A reader of the report, which nests a little deeper than any input that it quotes.
    pub fn reader(&self) -> serde_json::Deserializer<serde_json::de::StrRead<'_>> {
        let mut reader = serde_json::Deserializer::from_str(&self.json);
        reader.disable_recursion_limit();
        reader
    }

    /// The report and the view as JSON text, which is how they cross into a binding.
    pub fn into_json(self) -> (String, String) {
        (self.json, serde_json::to_string(&self.view).expect("a view has only text keys"))
    }
}

/// A [`Job`] with its types erased.
pub struct Run(Box<dyn ErasedJob>);

impl Run {
    /// See [`Job::advance`].
    pub fn advance(&mut self, budget: u64) -> Result<Progress> {
        self.0.advance_erased(budget.max(1))
    }

    /// See [`Job::finish`].
    pub fn finish(self) -> Result<Outcome> {
        self.0.finish_erased()
    }
}

trait ErasedJob: Send {
    fn advance_erased(&mut self, budget: u64) -> Result<Progress>;
    fn finish_erased(self: Box<Self>) -> Result<Outcome>;
}

impl<J: Job<Report: Describe + Serialize>> ErasedJob for J {
    fn advance_erased(&mut self, budget: u64) -> Result<Progress> {
        self.advance(budget)
    }

    fn finish_erased(self: Box<Self>) -> Result<Outcome> {
        Ok(Outcome::of(&self.finish()?))
    }
}

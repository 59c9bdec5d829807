//! From a design to a model, refusing what cannot run and warning of what will not work.

mod steps;

use super::design::{
    Bounds, Design, Event, Family, Faults, Feed, Fires, MissMeaning, ProgramSpec, RowField,
    Serving, Starter,
};
use super::model::{Action, Instruction, KeyFamily, Model, Program, Trigger};
use super::script::SyncOp;
use crate::store::rules::{MAX_KEY_LEN, MAX_RELATIVE_TTL};
use crate::units::Duration;
use crate::{Error, Result};

const MAX_FAMILIES: usize = 8;
const MAX_CACHES: usize = 8;
/// Reports repeat names at every step.
const MAX_NAME_BYTES: usize = 100;
const MAX_WORKERS: u32 = 1000;
pub(crate) const MAX_PROGRAMS: usize = 32;
pub(crate) const MAX_PROGRAM_STEPS: usize = 64;

/// Refuses a list that is empty or longer than `most`.
pub(crate) fn counted(count: usize, most: usize, what: &str) -> Result<()> {
    match count {
        0 => Err(Error::request(format!("give at least one of the {what}"))),
        _ if count > most => Err(Error::limit(format!("there can be at most {most} {what}"))),
        _ => Ok(()),
    }
}

/// Refuses the first option that is given although it does not apply to `subject`.
pub(crate) fn refuse_stray(subject: &str, options: &[(&str, bool, bool)]) -> Result<()> {
    match options.iter().find(|(_, given, applies)| *given && !applies) {
        Some((name, ..)) => {
            Err(Error::request(format!("{subject} takes no `{name}`")).in_field(name))
        }
        None => Ok(()),
    }
}

impl Model {
    pub(crate) fn compile(design: &Design) -> Result<Self> {
        let caches = &design.cache.names;
        counted(design.keys.len(), MAX_FAMILIES, "key families").map_err(|e| e.in_field("keys"))?;
        counted(caches.len(), MAX_CACHES, "caches").map_err(|e| e.in_field("cache.names"))?;
        counted(design.programs.len().max(1), MAX_PROGRAMS, "programs")
            .map_err(|e| e.in_field("programs"))?;
        let mut names = (caches.iter().map(|name| ("cache.names", name)))
            .chain(design.keys.keys().map(|name| ("keys", name)))
            .chain(design.programs.keys().map(|name| ("programs", name)));
        if let Some((field, _)) = names.find(|(_, name)| name.len() > MAX_NAME_BYTES) {
            let reason = format!("a name has at most {MAX_NAME_BYTES} bytes");
            return Err(Error::limit(reason).in_field(field));
        }
        if (1..caches.len()).any(|index| caches[..index].contains(&caches[index])) {
            return Err(Error::value("two caches have the same name").in_field("cache.names"));
        }
        let Design { encode, .. } = design;
        if !encode.fields.contains(&RowField::Num)
            || encode.fields.len() > 3
            || encode.separator.len() > 16
        {
            let reason = "a value has up to three fields and a separator of up to 16 bytes; \
                          one field must be \"num\", which tells versions apart";
            return Err(Error::value(reason).in_field("encode"));
        }
        let mut model = Self {
            families: Vec::new(),
            spaces: Vec::new(),
            caches: caches.clone(),
            serves_at_once: design.cache.serves == Serving::AtOnce,
            encode: encode.clone(),
            triggers: Vec::new(),
            programs: Vec::new(),
            wal: false,
            warnings: Vec::new(),
        };
        for (name, family) in &design.keys {
            model.add_family(name, family).map_err(|e| e.in_field(format!("keys.{name}")))?;
        }
        // Triggers come first, since they decide where other programs can be interrupted.
        for triggers in [true, false] {
            for (name, spec) in &design.programs {
                if triggers == (spec.on == Starter::RowChange) {
                    model
                        .add_program(name, spec)
                        .map_err(|e| e.in_field(format!("programs.{name}")))?;
                }
            }
        }
        if !model.serves_at_once && model.programs.iter().all(|p| p.on != Starter::CacheStart) {
            let reason = "this needs a program with on = \"cache_start\"";
            return Err(Error::request(reason).in_field("cache.serves"));
        }
        model.validate_faults(design, &design.faults)?;
        model
            .validate_instances(design.check.instances.keys())
            .and(Bounds::allow_rows(design.check.rows))
            .and(Bounds::allow_actors(design.check.instances.values()))
            .map_err(|e| e.in_field("check"))?;
        design.load.validate(design).map_err(|error| error.in_field("load"))?;
        Ok(model)
    }

    fn program_names(&self) -> Vec<&str> {
        self.programs.iter().map(|program| program.name.as_str()).collect()
    }

    pub(crate) fn validate_faults(&self, design: &Design, faults: &Faults) -> Result<()> {
        let names = self.program_names();
        faults.iter().try_for_each(|(&fault, spec)| {
            spec.validate(fault, design, &names).map_err(|e| e.in_field(format!("faults.{fault}")))
        })
    }

    pub(crate) fn validate_instances<'a>(
        &self,
        mut named: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        let names = self.program_names();
        match named.find(|name| !names.contains(&name.as_str())) {
            Some(name) => {
                Err(Error::unknown("program", name, names).in_field(format!("instances.{name}")))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn cache_named(&self, name: &str) -> Result<u8> {
        let index = self.caches.iter().position(|cache| cache == name);
        index.map(|index| index as u8).ok_or_else(|| Error::unknown("cache", name, &self.caches))
    }

    pub(crate) fn family_named(&self, name: &str) -> Result<u8> {
        let names = || self.families.iter().map(|family| &family.name);
        let index = names().position(|family| family == name);
        index.map(|index| index as u8).ok_or_else(|| Error::unknown("key family", name, names()))
    }

    fn add_family(&mut self, name: &str, spec: &Family) -> Result<()> {
        let template = &spec.template;
        let refuse = |reason: &str| Err(Error::value(reason).in_field("template"));
        let Some((prefix, suffix)) =
            template.split_once("{id}").filter(|(_, rest)| !rest.contains("{id}"))
        else {
            return refuse("a template holds {id} once, as in \"user:{id}\"");
        };
        if template.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return refuse("a text `get` reads a key with a space as two keys, and always misses");
        }
        if prefix.len() + suffix.len() >= MAX_KEY_LEN {
            return refuse("memcached refuses keys over 250 bytes");
        }
        let mut family = KeyFamily {
            name: name.into(),
            prefix: prefix.into(),
            suffix: suffix.into(),
            space: self.spaces.len() as u8,
            miss_is_absent: spec.on_miss == MissMeaning::Absent,
            ttl: spec.ttl.map_or(0, |ttl| self.seconds(ttl, &format!("{name} keys"))),
            size: spec.size.map_or(0, |size| size.0),
        };
        let clashes =
            |other: &&KeyFamily| other.id(&family.key(1)).or(family.id(&other.key(1))).is_some();
        if let Some(other) = self.families.iter().find(clashes) {
            if (&other.prefix, &other.suffix) != (&family.prefix, &family.suffix) {
                let other = &other.name;
                return refuse(&format!(
                    "this can make a key that {other} makes for another id; give each a prefix"
                ));
            }
            family.space = other.space;
            self.warnings.push(format!(
                "{0} and {name} share the key {template:?}, so a {name} can be served as a {0}; give each its own prefix",
                other.name
            ));
        } else {
            self.spaces.push(self.families.len() as u8);
        }
        self.families.push(family);
        Ok(())
    }

    /// A TTL as it goes over the wire.
    fn seconds(&mut self, ttl: Duration, of: &str) -> i32 {
        let seconds = i32::try_from(ttl.0 / Duration::SECOND).unwrap_or(i32::MAX);
        if seconds > MAX_RELATIVE_TTL {
            self.warnings.push(format!(
                "the TTL of {of} is over 30 days, so memcached reads it as a date in the past and keeps nothing"
            ));
            return MAX_RELATIVE_TTL + 1;
        }
        if seconds == 0 && ttl.0 > 0 {
            self.warnings.push(format!(
                "the TTL of {of} is under a second, which goes out as 0: never expire"
            ));
        }
        seconds
    }

    fn add_program(&mut self, name: &str, spec: &ProgramSpec) -> Result<()> {
        let on = spec.on;
        let is_job = matches!(on, Starter::Timer | Starter::CacheStart);
        let has_workers = on == Starter::Feed || (on == Starter::Timer && spec.scan.is_some());
        refuse_stray(
            &format!("this {on} program"),
            &[
                ("events", spec.events.is_some(), on == Starter::RowChange),
                ("fires", spec.fires.is_some(), on == Starter::RowChange),
                ("feed", spec.feed.is_some(), on == Starter::Feed),
                ("workers", spec.workers.is_some(), has_workers),
                ("every", spec.every.is_some(), on == Starter::Timer),
                ("scan", spec.scan.is_some(), is_job),
            ],
        )?;
        let workers = spec.workers.unwrap_or(1);
        counted(workers as usize, MAX_WORKERS as usize, "workers")
            .map_err(|e| e.in_field("workers"))?;
        counted(spec.steps.len(), MAX_PROGRAM_STEPS, "steps").map_err(|e| e.in_field("steps"))?;
        let every = spec.every.map_or(0, |every| every.0);
        let uploads_only = spec.steps.iter().all(|step| step.op == SyncOp::Upload);
        for (missing, reason) in [
            (on == Starter::Timer && every == 0, "a timer needs a period, such as every = \"1h\""),
            (
                on == Starter::Feed && spec.feed.is_none(),
                "a relay needs feed = \"wal\" or \"notify\"",
            ),
            (
                is_job && spec.scan.is_some() == uploads_only,
                "a job has either a `scan` or the step \"upload\"",
            ),
            (self.wal && spec.feed == Some(Feed::Wal), "only one program can read the commit log"),
        ] {
            if missing {
                return Err(Error::request(reason));
            }
        }

        let mut code = Vec::new();
        let mut in_transaction = false;
        for (index, step) in spec.steps.iter().enumerate() {
            let compiled = self.instruction(name, spec, step).and_then(|instruction| {
                let (opens, closes) = (
                    step.op == SyncOp::Begin,
                    matches!(step.op, SyncOp::Commit | SyncOp::Rollback),
                );
                if (opens && in_transaction) || (closes && !in_transaction) {
                    return Err(Error::request(
                        "each `begin` needs one `commit` or `rollback` after it",
                    ));
                }
                if step.op.needs_token() && !spec.steps[..index].iter().any(|s| s.op.reads_cache())
                {
                    return Err(Error::request(format!(
                        "{} needs the token of an earlier cache read",
                        step.op
                    )));
                }
                in_transaction = (in_transaction || opens) && !closes;
                Ok(instruction)
            });
            code.push(compiled.map_err(|error| error.in_field(format!("steps[{index}]")))?);
        }
        if in_transaction {
            return Err(
                Error::request("the transaction never ends; add `commit`").in_field("steps")
            );
        }
        if on == Starter::RowChange {
            let events = spec.events.clone().unwrap_or(vec![Event::Insert, Event::Update]);
            self.triggers.push(Trigger {
                events,
                deferred: spec.fires == Some(Fires::BeforeCommit),
                code,
            });
            return Ok(());
        }
        if let Some(feed) = spec.feed {
            let until_ack =
                feed == Feed::Wal && spec.steps.iter().any(|step| step.op == SyncOp::Ack);
            code.insert(
                0,
                Instruction::new(Action { until_ack, ..Action::new(SyncOp::RelayTake) }),
            );
            if feed == Feed::Notify {
                code.insert(0, Instruction::new(Action::new(SyncOp::Listen)));
            }
            self.wal |= feed == Feed::Wal;
        }
        let program = Program {
            on,
            feed: spec.feed,
            scan: spec.scan,
            workers,
            every,
            ..self.program(name, &code, false)
        };
        self.programs.push(program);
        Ok(())
    }
}

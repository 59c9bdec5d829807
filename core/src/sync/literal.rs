//! Between steps as users write them, with ids, keys and text, and the numbers that a world runs on.

use std::collections::BTreeSet;

use serde_json::{Map, json};

use super::compile::refuse_stray;
use super::model::{Action, Change, Link, Model};
use super::script::{Isolation, SyncOp, SyncState, SyncStep};
use super::values::{Patch, Row, Texts, Values};
use super::world::{Taken, World};
use crate::units::Duration;
use crate::{Error, Result};

const MAX_IDS: usize = 1000;

/// The name of the actor that stands for the environment.
pub(crate) const ENV: &str = "env";

fn read_id(text: &str) -> Result<i64> {
    let id = text.parse().ok().filter(|id: &i64| id.to_string() == text);
    id.ok_or_else(|| Error::value(format!("an id is a whole number, which {text:?} is not")))
}

impl Model {
    /// The id and the first family behind a key.
    fn read_key(&self, key: &str) -> Result<(i64, u8)> {
        let found = self
            .families
            .iter()
            .zip(0..)
            .find_map(|(family, index)| Some((family.id(key)?, index)));
        found.ok_or_else(|| {
            let examples: Vec<String> =
                self.families.iter().map(|family| format!("{:?}", family.key(1))).collect();
            Error::value(format!(
                "the design makes no key {key:?}; its keys are like {}",
                examples.join(" or ")
            ))
        })
    }

    /// One active row with id 1, cached where a miss would mean that it is absent.
    pub(crate) fn usual_start(&self) -> SyncState {
        let warm = self.families[0].miss_is_absent;
        self.state_of(&[(true, warm)])
    }

    /// Rows with ids from 1, each (present, cached) or not.
    pub(crate) fn state_of(&self, rows: &[(bool, bool)]) -> SyncState {
        let mut values = Values::new(Some(Texts::new(vec![1], &self.encode)));
        let value = values.encode(0, Row::FIRST).expect("the first row has no NULL");
        let texts = values.texts.expect("made above");
        let mut state = SyncState::default();
        for (id, &(present, cached)) in (1..).zip(rows) {
            state.rows.extend(
                texts.columns(Row::FIRST).filter(|_| present).map(|row| (id.to_string(), row)),
            );
            let keys = self.families.iter().filter(|_| cached).map(|family| family.key(id));
            state.cache.extend(keys.map(|key| (key, texts.text(value).to_owned())));
        }
        state
    }
}

/// A world in the state `initial`, with a row for each id there, in `steps` and in `more_ids`.
pub(crate) fn world<'a>(
    model: &Model,
    initial: &SyncState,
    steps: impl Iterator<Item = &'a SyncStep>,
    more_ids: impl Iterator<Item = i64>,
) -> Result<World> {
    let in_rows = |id: &str, error: Error| error.in_field(format!("initial.rows.{id}"));
    let mut ids: BTreeSet<i64> = more_ids.collect();
    for id in initial.rows.keys() {
        ids.insert(read_id(id).map_err(|error| in_rows(id, error))?);
    }
    for key in initial.cache.keys() {
        ids.insert(model.read_key(key).map_err(|error| error.in_field("initial.cache"))?.0);
    }
    // What cannot be read here is refused, with its place, when its step is translated.
    for step in steps {
        ids.extend(step.id);
        ids.extend(step.key.as_ref().and_then(|key| model.read_key(key).ok()).map(|(id, _)| id));
        ids.extend(step.set.as_ref().and_then(|set| set.get("id")?.as_i64()));
        ids.extend(step.num.iter().flatten().filter_map(|(id, _)| read_id(id).ok()));
    }
    if ids.len() > MAX_IDS {
        return Err(Error::limit(format!("a schedule can name at most {MAX_IDS} ids")));
    }
    if ids.is_empty() {
        ids.insert(1);
    }
    let rows = ids.len() as u32;
    let texts = Texts::new(ids.into_iter().collect(), &model.encode);
    let mut world = World::new(model, Values::new(Some(texts)), rows, 0);
    for (id, columns) in &initial.rows {
        let row = world.texts().row_of(read_id(id)?);
        let patch = world.texts_mut().add_patch(Patch::whole(columns));
        let (_, version) = world.values.changed(row, Row::ABSENT, Change::Patch(patch));
        if world.values.breaks_check(version) || world.values.breaks_foreign_key(version) {
            return Err(in_rows(id, Error::value("the table holds only 0 to 99").in_field("num")));
        }
        world.set_committed(row, version);
    }
    for (key, text) in &initial.cache {
        let (id, family) = model.read_key(key)?;
        let row = world.texts().row_of(id);
        let value = world.texts_mut().value(row, text);
        world.preload(model, row, family, value);
    }
    world.replica.iter_mut().for_each(Vec::clear);
    Ok(world)
}

fn refuse_stray_options(step: &SyncStep) -> Result<()> {
    use SyncOp::*;
    let op = step.op;
    let required = [
        ("id", step.id.is_some(), op.takes_id()),
        ("row", step.row.is_some(), op == Insert),
        ("set", step.set.is_some(), op == Update),
        ("num", step.num.is_some(), op == UpdateMany),
        ("seconds", step.seconds.is_some(), op == Wait),
        ("key", step.key.is_some() && op != UploadNext, op.takes_key()),
    ];
    if let Some((name, ..)) = required.iter().find(|(_, given, needed)| *needed && !given) {
        return Err(Error::request(format!("{op} needs this")).in_field(name));
    }
    let on_cache = op.takes_key()
        || op.uploads()
        || (op.is_environment() && op <= LinkUp && !matches!(op, ReplicaCatchUp | Wait));
    refuse_stray(op.name(), &required)?;
    refuse_stray(
        op.name(),
        &[
            ("family", step.family.is_some(), op.takes_key() || op.uploads()),
            ("value", step.value.is_some(), op.stores()),
            ("ttl_s", step.ttl_s.is_some(), op.stores() || op == MarkStale),
            ("lease_s", step.lease_s.is_some(), op == LeaseGet),
            ("isolation", step.isolation.is_some(), op == Begin),
            ("lock", step.lock.is_some(), op == Select && step.replica != Some(true)),
            ("replica", step.replica.is_some(), op == Select),
            ("triggers", step.triggers.is_some(), op.writes_row()),
            ("fail", step.fail.is_some(), matches!(op, Commit | CommitFinish)),
            ("accept_old", step.accept_old.is_some(), op == LeaseSet),
            ("until_ack", step.until_ack.is_some(), op == RelayTake),
            ("server", step.server.is_some(), on_cache),
            ("lost_to", step.lost_to.is_some(), op.writes_cache()),
            ("late_to", step.late_to.is_some(), op.writes_cache() && step.lost_to.is_none()),
            ("stop_on", step.stop_on.is_some(), op.reads_cache()),
        ],
    )
}

impl World {
    pub(crate) fn texts(&self) -> &Texts {
        self.values.texts.as_ref().expect("literal steps run on literal values")
    }

    fn texts_mut(&mut self) -> &mut Texts {
        self.values.texts.as_mut().expect("literal steps run on literal values")
    }

    pub(crate) fn id(&self, row: u32) -> i64 {
        self.texts().ids[row as usize]
    }

    pub(crate) fn key(&self, model: &Model, row: u32, family: u8) -> String {
        model.family(family).key(self.id(row))
    }

    /// What `step` asks for, in a world that [`world`] made for it.
    pub(crate) fn translate(&mut self, model: &Model, step: &SyncStep) -> Result<Action> {
        refuse_stray_options(step)?;
        if step.op == SyncOp::Notify {
            return Err(Error::request("only a design's trigger can notify").in_field("op"));
        }
        let cache = |field: &str, name: &Option<String>| {
            name.as_deref()
                .map(|name| model.cache_named(name).map_err(|e| e.in_field(field)))
                .transpose()
        };
        let key = step
            .key
            .as_deref()
            .map(|key| model.read_key(key).map_err(|e| e.in_field("key")))
            .transpose()?;
        let mut family = key.map_or(0, |(_, family)| family);
        if let Some(name) = &step.family {
            let named = model.family_named(name).map_err(|error| error.in_field("family"))?;
            if key.is_some() && model.family(named).space != model.family(family).space {
                return Err(
                    Error::value(format!("{name} does not make this key")).in_field("family")
                );
            }
            family = named;
        }
        let seconds = step.seconds.unwrap_or(0.0);
        if seconds < 0.0 {
            return Err(Error::value("time does not run backwards").in_field("seconds"));
        }
        if step.replica == Some(true) {
            // Steps are translated before any runs, so the replica starts up to date.
            self.replica.get_or_insert_default();
        }
        let texts = self.texts_mut();
        let patch = match (&step.row, &step.set, &step.num) {
            (Some(row), ..) => Some(Patch::whole(row)),
            (_, Some(columns), _) => {
                Some(Patch::read(columns).map_err(|error| error.in_field("set"))?)
            }
            (.., Some(nums)) => {
                let mut many = Vec::new();
                for (id, &num) in nums {
                    let row = texts.row_of(read_id(id).map_err(|error| error.in_field("num"))?);
                    many.push((row, texts.add_patch(Patch::of_num(num))));
                }
                many.sort_unstable();
                Some(Patch::of_many(many))
            }
            _ => None,
        };
        let row = step.id.or(key.map(|(id, _)| id)).map(|id| texts.row_of(id));
        let lost = cache("lost_to", &step.lost_to)?.map(|cache| (cache, Link::Down));
        let late = cache("late_to", &step.late_to)?.map(|cache| (cache, Link::Stalled));
        Ok(Action {
            row,
            family,
            cache: cache("server", &step.server)?,
            change: patch.map_or(Change::Open, |patch| Change::Patch(texts.add_patch(patch))),
            value: step.value.as_ref().zip(row).map(|(text, row)| texts.value(row, text)),
            ttl: step.ttl_s.or(step.lease_s),
            micros: (seconds * Duration::SECOND as f64).round() as u64,
            hindered: lost.or(late),
            snapshot: step.isolation == Some(Isolation::RepeatableRead),
            lock: step.lock == Some(true),
            replica: step.replica == Some(true),
            triggers: step.triggers != Some(false),
            fail: step.fail == Some(true),
            accept_old: step.accept_old == Some(true),
            until_ack: step.until_ack == Some(true),
            ..Action::new(step.op)
        })
    }

    /// The steps that make a replay do what `actor` did.
    pub(crate) fn write_out(&self, model: &Model, actor: &str, taken: &Taken) -> Vec<SyncStep> {
        let Taken { action, versions: [before, after], .. } = *taken;
        let (op, row, texts) = (action.op, action.row.unwrap_or(0), self.texts());
        let named = |cache: u8| model.caches[usize::from(cache)].clone();
        let server = |cache: Option<u8>| cache.filter(|_| model.caches.len() > 1).map(named);
        let flag = |set: bool| set.then_some(true);
        let family = model.family(action.family);
        let implied = if op.uploads() { 0 } else { model.spaces[usize::from(family.space)] };
        let mut step = SyncStep {
            id: op.takes_id().then(|| self.id(row)),
            key: (op.takes_key() || (op == SyncOp::UploadNext && row < self.row_count))
                .then(|| self.key(model, row, action.family)),
            family: (action.family != implied && (op.takes_key() || op.uploads()))
                .then(|| family.name.clone()),
            value: action.value.map(|value| texts.text(value).into()),
            ttl_s: action.ttl.filter(|_| op != SyncOp::LeaseGet),
            lease_s: action.ttl.filter(|_| op == SyncOp::LeaseGet),
            seconds: (op == SyncOp::Wait).then(|| Duration(action.micros).as_seconds()),
            isolation: action.snapshot.then_some(Isolation::RepeatableRead),
            lock: flag(action.lock),
            replica: flag(action.replica),
            triggers: (!action.triggers).then_some(false),
            fail: flag(action.fail),
            accept_old: flag(action.accept_old),
            until_ack: flag(action.until_ack),
            server: server(
                action.cache.filter(|_| op.takes_key() || op.uploads() || op.is_environment()),
            ),
            ..SyncStep::new(if op.is_environment() { ENV } else { actor }, op)
        };
        let columns = match action.change {
            Change::Patch(index) => texts.patch(index).columns(),
            _ => changed_columns(texts, before, after),
        };
        match (op, action.change) {
            (SyncOp::Insert, _) => step.row = texts.columns(after),
            (SyncOp::Update, _) => step.set = Some(columns),
            (SyncOp::UpdateMany, Change::Patch(index)) => {
                let num = |patch| {
                    texts
                        .patch(patch)
                        .columns()
                        .get("num")
                        .and_then(|num| num.as_i64())
                        .unwrap_or(0)
                };
                step.num = Some(
                    texts
                        .patch(index)
                        .many
                        .iter()
                        .map(|&(row, patch)| (self.id(row).to_string(), num(patch)))
                        .collect(),
                );
            }
            _ => {}
        }
        match action.hindered {
            None => vec![step],
            Some((cache, Link::Down)) if op.writes_cache() => {
                vec![SyncStep { lost_to: Some(named(cache)), ..step }]
            }
            Some((cache, _)) if op.writes_cache() => {
                vec![SyncStep { late_to: Some(named(cache)), ..step }]
            }
            Some((cache, link)) => {
                let on_link =
                    |op| SyncStep { server: server(Some(cache)), ..SyncStep::new(ENV, op) };
                let cut = if link == Link::Down { SyncOp::LinkDown } else { SyncOp::LinkStall };
                vec![on_link(cut), step, on_link(SyncOp::LinkUp)]
            }
        }
    }
}

fn changed_columns(texts: &Texts, before: Row, after: Row) -> Map<String, serde_json::Value> {
    let mut columns = Map::new();
    if before.data != after.data {
        columns.extend(texts.columns(after).map(|row| ("num".into(), json!(row.num))));
    }
    if before.active != after.active || columns.is_empty() {
        columns.insert("active".into(), after.active.into());
    }
    columns
}

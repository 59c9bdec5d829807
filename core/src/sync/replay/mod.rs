//! Running a schedule step by step, and showing the state after each.

mod frame;
mod words;

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde_json::{Value, json};

pub(crate) use frame::{SyncEnd, SyncFrame, SyncLane};

use super::literal::{self, ENV};
use super::model::{Action, Model};
use super::script::{SyncDivergence, SyncOp, SyncState, SyncStep};
use super::world::{Answer, Call, Failure, Item, Journal, Reply, Status, WAL, World};
use crate::store::rules::{NEVER, Refusal};
use crate::{Error, Result};
use frame::{SyncFailure, SyncWoken};
use words::Scene;

const MAX_STEPS: usize = 10_000;
/// About the most that a report may take, since every step shows every row.
const MAX_REPORT_BYTES: u64 = 128 << 20;

pub(crate) fn replay(
    model: &Model,
    initial: &SyncState,
    steps: &[SyncStep],
) -> Result<(Vec<SyncFrame>, SyncEnd)> {
    if steps.len() > MAX_STEPS {
        return Err(
            Error::limit(format!("a schedule has at most {MAX_STEPS} steps")).in_field("steps")
        );
    }
    let mut world = literal::world(model, initial, steps.iter(), [].into_iter())?;
    refuse_huge_report(model, initial, steps, world.row_count)?;
    let in_step = |index: usize| move |error: Error| error.in_field(format!("steps[{index}]"));
    let mut actions = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        if step.actor.is_empty() && !step.op.is_environment() {
            return Err(in_step(index)(
                Error::request("name who takes this step").in_field("actor"),
            ));
        }
        actions.push(world.translate(model, step).map_err(in_step(index))?);
    }
    let names: IndexSet<&str> = steps.iter().map(actor_of).collect();
    let mut lanes = vec![SyncLane::Reader; names.len()];
    let mut listens = vec![false; names.len()];
    let actors: Vec<usize> =
        steps.iter().filter_map(|step| names.get_index_of(actor_of(step))).collect();
    for (step, &who) in steps.iter().zip(&actors) {
        listens[who] |= step.op == SyncOp::Listen;
        lanes[who] = lanes[who].min(SyncLane::of_doer(step.op));
    }
    listens.iter().for_each(|&listens| _ = world.add_actor(0, listens));
    let mut player = Player { model, world, names, waiting: Vec::new() };
    let mut frames = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let who = actors[index];
        frames.push(player.play(who, step, actions[index], lanes[who]).map_err(in_step(index))?);
    }
    let expiring = player.keys_where(|item| item.entry.expires != NEVER);
    Ok((frames, SyncEnd { diverged: player.diverged(), expiring }))
}

fn actor_of(step: &SyncStep) -> &str {
    if step.actor.is_empty() { ENV } else { &step.actor }
}

fn refuse_huge_report(
    model: &Model,
    initial: &SyncState,
    steps: &[SyncStep],
    rows: u32,
) -> Result<()> {
    const OVERHEAD: usize = 200;
    let sizes = steps.iter().map(|step| json!([step.row, step.set, step.value]).to_string().len());
    let first = initial.rows.values().map(|row| json!(row).to_string().len());
    let widest =
        sizes.chain(first).chain(initial.cache.values().map(String::len)).max().unwrap_or(0);
    let copies = 1 + model.caches.len() * model.spaces.len();
    let bytes = (steps.len() * copies) as u64 * u64::from(rows) * (OVERHEAD + widest) as u64;
    if bytes > MAX_REPORT_BYTES {
        let reason = format!(
            "every row at every step would pass {} MiB; use fewer of either",
            MAX_REPORT_BYTES >> 20
        );
        return Err(Error::limit(reason).in_field("steps"));
    }
    Ok(())
}

struct Player<'a> {
    model: &'a Model,
    world: World,
    names: IndexSet<&'a str>,
    /// Statements that wait for a lock, oldest first.
    waiting: Vec<(usize, Action)>,
}

impl Player<'_> {
    fn play(
        &mut self,
        who: usize,
        step: &SyncStep,
        action: Action,
        lane: SyncLane,
    ) -> Result<SyncFrame> {
        self.refuse_out_of_turn(who, &action)?;
        if step.op == SyncOp::Disconnect {
            self.waiting.retain(|&(waiter, _)| waiter != who);
        }
        self.world.journal = Some(Journal::default());
        let mut reply = self.world.step(self.model, who, &action);
        if matches!(reply, Reply::Blocked) && self.would_deadlock(who, &action) {
            reply = self.world.fail(who, Failure::Deadlock);
        }
        let journal = self.world.journal.replace(Journal::default()).unwrap_or_default();
        let scene = Scene {
            model: self.model,
            world: &self.world,
            step,
            taken: journal.steps[0],
            reply,
            calls: &journal.calls,
        };
        let (label, mut words) = (scene.label(), scene.sentence());
        let warnings = warnings(&journal.calls, step.op);
        let (result, error) = self.told(who, step.op, reply);
        if matches!(reply, Reply::Blocked) {
            self.waiting.push((who, action));
        }
        let woke = self.wake();
        for woken in &woke {
            words += &format!(
                " {}'s waiting statement then {}.",
                woken.actor,
                if woken.error.is_some() { "fails" } else { "runs" }
            );
        }
        let named = self
            .model
            .caches
            .iter()
            .zip(0..)
            .map(|(name, cache)| (name.clone(), self.contents(cache)));
        let rows = (0..self.world.row_count).filter_map(|row| {
            Some((
                self.world.id(row).to_string(),
                self.world.texts().columns(self.world.stored(row).committed)?,
            ))
        });
        Ok(SyncFrame {
            step: SyncStep { actor: actor_of(step).into(), ..step.clone() },
            lane: match step.op {
                SyncOp::DbStop | SyncOp::DbStart | SyncOp::ReplicaCatchUp => SyncLane::Database,
                op if op.is_environment() => SyncLane::Cache,
                _ => lane,
            },
            label,
            words,
            result,
            error,
            warnings,
            woke: Some(woke).filter(|woke| !woke.is_empty()),
            rows: rows.collect(),
            cache: self.contents(0),
            caches: (self.model.caches.len() > 1).then(|| named.collect()),
            marked_stale: Some(self.keys_where(|item| item.entry.stale))
                .filter(|keys| !keys.is_empty()),
            diverged: self.diverged(),
        })
    }

    fn refuse_out_of_turn(&self, who: usize, action: &Action) -> Result<()> {
        let (actor, op) = (&self.world.actors[who], action.op);
        let committing = actor.transaction.status == Status::Committing;
        let uploading = actor.transaction.snapshot.is_some();
        let uses_connection = op <= SyncOp::Select || op.uploads();
        let reason = match op {
            SyncOp::Disconnect => return Ok(()),
            _ if uses_connection && self.waiting.iter().any(|&(waiter, _)| waiter == who) => {
                "is still waiting for a lock"
            }
            SyncOp::CommitFinish if actor.transaction.status == Status::Open => {
                "has not started to commit"
            }
            _ if committing && uses_connection && op != SyncOp::CommitFinish => {
                "has to finish its commit first"
            }
            SyncOp::UploadNext if !uploading && self.world.db_up && action.row.is_none() => {
                "has no upload under way"
            }
            SyncOp::UploadNext if uploading && action.row.is_some_and(|row| row != actor.row) => {
                "uploads another key next"
            }
            _ => return Ok(()),
        };
        Err(Error::request(format!("{} {reason}", self.names[who])))
    }

    /// Whether waiting would close a cycle. PostgreSQL then cancels the last to arrive.
    fn would_deadlock(&self, who: usize, action: &Action) -> bool {
        let mut wanted = vec![(who, action.row)];
        let mut next = 0;
        while let Some(&(waiter, row)) = wanted.get(next) {
            next += 1;
            let holds = |other: usize| {
                other != waiter && row.is_some_and(|row| self.world.holds_lock(other, row))
            };
            if holds(who) {
                return true;
            }
            for (other, action) in self.waiting.iter().filter(|(other, _)| holds(*other)) {
                if !wanted.contains(&(*other, action.row)) {
                    wanted.push((*other, action.row));
                }
            }
        }
        false
    }

    fn wake(&mut self) -> Vec<SyncWoken> {
        let mut woke = Vec::new();
        let mut index = 0;
        while let Some(&(who, action)) = self.waiting.get(index) {
            index += 1;
            let reply = self.world.step(self.model, who, &action);
            if !matches!(reply, Reply::Blocked) {
                let (result, error) = self.told(who, action.op, reply);
                woke.push(SyncWoken { actor: self.names[who].into(), result, error });
                self.waiting.remove(index - 1);
                index = 0;
            }
        }
        woke
    }

    fn told(&self, who: usize, op: SyncOp, reply: Reply) -> (Value, Option<SyncFailure>) {
        let texts = self.world.texts();
        let result = match reply {
            Reply::Ok => json!("ok"),
            Reply::Blocked | Reply::Paused => json!("blocked"),
            Reply::Count(count) => json!(count),
            Reply::Committed => json!("committed"),
            Reply::RolledBack => json!("rolled_back"),
            Reply::Row(row) => json!(texts.columns(row)),
            Reply::Read(item, _) if op == SyncOp::Get => {
                json!(item.map(|item| texts.text(item.value)))
            }
            Reply::Read(item, lease) => {
                let flags = [(lease.won, 'W'), (lease.stale, 'X'), (lease.taken, 'Z')];
                let flags: String =
                    flags.iter().filter(|(set, _)| *set).map(|(_, flag)| flag).collect();
                json!({ "value": item.map_or("", |item| texts.text(item.value)), "flags": flags })
            }
            Reply::Wrote(Answer::Done) if op == SyncOp::CacheDelete => json!("deleted"),
            Reply::Wrote(Answer::Done) if op == SyncOp::MarkStale => json!("marked"),
            Reply::Wrote(Answer::Done) => json!("stored"),
            Reply::Wrote(Answer::Refused(Refusal::NotStored)) => json!("not_stored"),
            Reply::Wrote(Answer::Refused(Refusal::Exists)) => json!("exists"),
            Reply::Wrote(Answer::Refused(Refusal::NotFound)) => json!("not_found"),
            Reply::Wrote(Answer::Skipped) | Reply::Took(None) => Value::Null,
            Reply::Wrote(Answer::Unreachable | Answer::TimedOut) => {
                return self.told(who, op, Reply::Failed(Failure::CacheDown));
            }
            Reply::Took(Some(message)) => {
                let mut taken = json!({ "key": self.world.key(self.model, message.row, 0) });
                if self.world.actors[who].feed == WAL {
                    taken["row"] = json!(texts.columns(message.version));
                }
                taken
            }
            Reply::Failed(failure) => {
                let (sqlstate, message) = words::failure(failure);
                return (
                    Value::Null,
                    Some(SyncFailure {
                        sqlstate: sqlstate.map(Into::into),
                        message: message.into(),
                    }),
                );
            }
        };
        (result, None)
    }

    fn items(&self, cache: u8) -> impl Iterator<Item = (String, Item)> {
        (0..self.world.row_count * self.model.spaces.len() as u32).filter_map(move |slot| {
            let (row, family) = self.model.owner(slot);
            let item = self.world.item(self.model, cache, slot)?;
            Some((self.world.key(self.model, row, family), item))
        })
    }

    fn contents(&self, cache: u8) -> Option<BTreeMap<String, String>> {
        let texts =
            self.items(cache).map(|(key, item)| (key, self.world.texts().text(item.value).into()));
        self.world.caches[usize::from(cache)].up.then(|| texts.collect())
    }

    fn keys_where(&self, wanted: impl Fn(&Item) -> bool) -> Vec<String> {
        let items = self.world.caches_of(None).flat_map(|cache| self.items(cache));
        let keys: IndexSet<String> =
            items.filter(|(_, item)| wanted(item)).map(|(key, _)| key).collect();
        keys.into_iter().collect()
    }

    fn diverged(&mut self) -> BTreeMap<String, SyncDivergence> {
        let mut found = Vec::new();
        self.world.each_divergence(self.model, |_, slot, _, kind| {
            found.push((self.model.owner(slot), kind))
        });
        found
            .into_iter()
            .rev()
            .map(|((row, family), kind)| (self.world.key(self.model, row, family), kind))
            .collect()
    }
}

/// What pgmemcache says of the calls that one statement made.
fn warnings(calls: &[Call], op: SyncOp) -> Vec<String> {
    let mut refused_before = Vec::new();
    let warning = |&Call { sent, answer }: &Call| {
        let why = match (answer, sent.op) {
            (Answer::Unreachable, _) if refused_before.contains(&sent.cache) => {
                "SERVER HAS FAILED AND IS DISABLED UNTIL TIMED RETRY"
            }
            (Answer::Unreachable, _) => {
                refused_before.push(sent.cache);
                "CONNECTION FAILURE"
            }
            (Answer::TimedOut, _) => "A TIMEOUT OCCURRED",
            (Answer::Refused(_), SyncOp::Add) => "CONNECTION DATA EXISTS",
            (Answer::Refused(_), SyncOp::Replace) => "NOT FOUND",
            _ => return None,
        };
        Some(format!(
            "pgmemcache: memcached_{}: {why}",
            sent.op.name().trim_start_matches("cache_")
        ))
    };
    calls.iter().filter(|_| op != SyncOp::LinkDeliver).filter_map(warning).collect()
}

//! What one check explores: its programs, actors, starting states and fault budgets.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::state::State;
use crate::sync::compile::{MAX_PROGRAM_STEPS, MAX_PROGRAMS, counted};
use crate::sync::design::{Bounds, Condition, Design, Fault, Faults, Feed, Starter};
use crate::sync::literal;
use crate::sync::model::{Instruction, Model, Program};
use crate::sync::script::{SyncOp, SyncState, SyncStep, SyncStop};
use crate::sync::world::{Phase, World};
use crate::{Error, Result};

const MAX_GIVEN_ROWS: u32 = 16;

/// The actor that causes faults. Its writes are the ones that bypass the design.
pub(super) const OUTSIDER: usize = 0;

/// What a request changes about a design's own check.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    pub faults: Option<Faults>,
    pub initial: Option<SyncState>,
    pub programs: Option<IndexMap<String, Vec<SyncStep>>>,
    pub rows: Option<u32>,
    pub instances: BTreeMap<String, u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub fault: Fault,
    pub max: u8,
    pub program: Option<u16>,
    pub cache: Option<u8>,
}

#[derive(Clone)]
pub(crate) struct Setup {
    pub model: Model,
    pub faults: Faults,
    pub rows: u32,
    /// The runs of each program that can change anything.
    pub instances: Vec<(String, u32)>,
    /// Given programs exactly as written, with no statement split.
    pub(super) as_written: Option<Vec<Program>>,
    pub(super) budgets: Vec<Budget>,
    pub(super) names: Vec<String>,
    /// Each state to start from, with its text.
    pub(super) starts: Vec<(SyncState, State)>,
    /// Whether the search has to keep that text.
    pub(super) literal: bool,
}

impl Setup {
    pub(crate) fn new(design: &Design, overrides: Overrides) -> Result<Self> {
        let Overrides { faults, initial, programs, rows, instances } = overrides;
        let mut model = Model::compile(design)?;
        let literal = initial.is_some() || programs.is_some();
        if literal && rows.is_some() {
            return Err(
                Error::request("`initial` and `programs` already name the rows").in_field("rows")
            );
        }
        let rows = rows.unwrap_or(design.check.rows);
        Bounds::allow_rows(rows)?;
        let states = match initial {
            Some(initial) => vec![initial],
            None if literal => vec![model.usual_start()],
            None => starting_states(&model, rows),
        };
        let ids = if literal { 0 } else { rows.into() };
        let steps = || programs.iter().flat_map(IndexMap::values).flatten();
        let worlds = states.iter().map(|state| literal::world(&model, state, steps(), 1..=ids));
        let mut worlds: Vec<World> = worlds.collect::<Result<_>>()?;
        let rows = worlds[0].row_count;
        counted(rows as usize, MAX_GIVEN_ROWS as usize, "rows of a check")
            .map_err(|error| error.in_field("initial"))?;

        let as_written = programs.map(|given| replace_programs(&mut model, &mut worlds[0], &given));
        let as_written = as_written.transpose().map_err(|error| error.in_field("programs"))?;
        model.validate_instances(instances.keys())?;
        if let Some(faults) = &faults {
            model.validate_faults(design, faults)?;
        }
        let faults = faults.unwrap_or_else(|| design.faults.clone());
        let budgets = faults.iter().filter(|(_, spec)| spec.max > 0).map(|(&fault, spec)| {
            let named =
                |name: &String| model.programs.iter().position(|program| program.name == *name);
            let cache = spec.cache.as_ref().and_then(|name| model.cache_named(name).ok());
            let program = spec.program.as_ref().and_then(named).map(|index| index as u16);
            Budget { fault, max: spec.max as u8, program, cache }
        });
        let budgets = budgets.collect();

        let caches = model.caches.len() as u32;
        let count = |program: &Program| {
            let own = design.check.instances.get(&program.name).filter(|_| !program.given);
            let usual = if program.on == Starter::Feed { program.workers } else { 1 };
            match program.on {
                _ if !program.given && !changes_anything(program) => 0,
                Starter::CacheStart => caches,
                _ => instances.get(&program.name).or(own).copied().unwrap_or(usual),
            }
        };
        let counts: Vec<u32> = model.programs.iter().map(count).collect();
        Bounds::allow_actors(&counts)?;
        model.programs.iter_mut().for_each(simplify);
        let mut names = vec!["admin".to_owned()];
        let mut instances = Vec::new();
        for (program, &count) in model.programs.iter().zip(&counts).filter(|(_, count)| **count > 0)
        {
            let name = &program.name;
            names.extend(
                (1..=count).map(|n| if count == 1 { name.clone() } else { format!("{name}#{n}") }),
            );
            instances.extend((program.on != Starter::CacheStart).then(|| (name.clone(), count)));
        }
        while names[1..].contains(&names[OUTSIDER]) {
            names[OUTSIDER].push('\'');
        }
        let starts = worlds.into_iter().map(|world| State::new(populate(&model, world, &counts)));
        let starts = states.into_iter().zip(starts).collect();
        Ok(Self { model, faults, rows, instances, as_written, budgets, names, starts, literal })
    }

    pub(crate) fn has_given_programs(&self) -> bool {
        self.as_written.is_some()
    }

    pub(super) fn has(&self, fault: Fault) -> bool {
        self.budgets.iter().any(|budget| budget.fault == fault)
    }
}

/// Every mix of rows that are cached, not cached where that is normal, and yet to be inserted.
fn starting_states(model: &Model, rows: u32) -> Vec<SyncState> {
    let fills = model.families.iter().all(|family| !family.miss_is_absent);
    let inserts = model.any_action(|action| action.op == SyncOp::Insert);
    let kinds =
        [fills.then_some((true, false)), Some((true, true)), inserts.then_some((false, false))];
    let mut mixes = vec![Vec::new()];
    for _ in 0..rows {
        let longer = |mix: &Vec<_>| {
            kinds
                .iter()
                .flatten()
                .map(|&kind| [mix.as_slice(), &[kind]].concat())
                .collect::<Vec<_>>()
        };
        mixes = mixes.iter().flat_map(longer).collect();
    }
    mixes.iter().map(|mix| model.state_of(mix)).collect()
}

fn replace_programs(
    model: &mut Model,
    world: &mut World,
    given: &IndexMap<String, Vec<SyncStep>>,
) -> Result<Vec<Program>> {
    counted(given.len(), MAX_PROGRAMS, "programs")?;
    model.programs.clear();
    let mut as_written = Vec::new();
    for (name, steps) in given {
        counted(steps.len(), MAX_PROGRAM_STEPS, "steps").map_err(|error| error.in_field(name))?;
        let mut code = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let action = world
                .translate(model, step)
                .map_err(|error| error.in_field(format!("{name}[{index}]")))?;
            let stop_on = step.stop_on.map_or(0, |stop| match stop {
                SyncStop::Hit => Condition::Hit.bit(),
                SyncStop::Miss => Condition::Miss.bit(),
                SyncStop::NoLease => Condition::NoLease.bit(),
            });
            code.push(Instruction { stop_on, ..Instruction::new(action) });
        }
        let program = model.program(name, &code, true);
        as_written.push(Program { code, ..program.clone() });
        model.programs.push(program);
    }
    Ok(as_written)
}

/// A program that only looks adds no state: every state is judged as if someone looked.
fn changes_anything(program: &Program) -> bool {
    program.has(|op| op.writes_row() || op.writes_cache() || op.uploads() || op == SyncOp::LeaseGet)
}

/// Drops what matters only when time is counted.
fn simplify(program: &mut Program) {
    program.workers = 1;
    for (pc, step) in (0..).zip(&mut program.code) {
        // Asking again and again is the same as asking once more, later.
        if step.retry_from == pc && step.action.op.reads_cache() {
            let gives_up_anyway = pc == 0 && step.stop_on & Condition::NoLease.bit() != 0;
            let only_waits = step.retry_on == Condition::Busy.bit();
            step.retries = step.retries.min(u8::from(!(gives_up_anyway && only_waits)));
        }
    }
}

fn populate(model: &Model, mut world: World, counts: &[u32]) -> World {
    world.add_actor(0, false);
    for (index, (program, &count)) in model.programs.iter().zip(counts).enumerate() {
        for instance in 0..count {
            let who = world.add_actor(index, program.has(|op| op == SyncOp::Listen));
            if program.on == Starter::CacheStart {
                world.actors[who].cache = instance as u8;
            }
            if program.given || program.on == Starter::Feed {
                world.actors[who].phase = Phase::Running;
            }
            if program.feed == Some(Feed::Notify) {
                world.advance(model, who, Default::default());
            }
        }
    }
    world
}

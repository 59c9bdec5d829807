//! What happens by the clock: faults, recoveries and timers.

use super::plan::Hazard;
use super::{OUTSIDER, Plan, Run, What};
use crate::sync::design::{Fault, Starter};
use crate::sync::model::{Action, Change};
use crate::sync::script::SyncOp;
use crate::sync::world::{Phase, World};
use crate::units::Duration;

impl Run {
    pub(super) fn plan_hazards(&mut self, plan: &Plan) {
        for (index, hazard) in plan.hazards.iter().enumerate() {
            self.plan_strike(hazard, index);
            if let Some(at) = hazard.at {
                self.post(at, What::StrikeOnce, index);
            }
        }
    }

    fn plan_strike(&mut self, hazard: &Hazard, index: usize) {
        if hazard.rate > 0.0 {
            let gap = self.fate.exponential(Duration::SECOND as f64 / hazard.rate);
            self.post(self.world.now.saturating_add(gap.ceil() as u64), What::Strike, index);
        }
    }

    pub(super) fn happen(&mut self, plan: &Plan, what: What, index: usize) {
        let model = &plan.model;
        match what {
            What::Strike => {
                self.plan_strike(&plan.hazards[index], index);
                self.strike(plan, index);
            }
            What::StrikeOnce => self.strike(plan, index),
            What::StartCache => self.start_cache(plan, index as u8),
            What::StartDatabase => {
                self.world.step(model, OUTSIDER, &Action::new(SyncOp::DbStart));
                self.wake_relays(plan);
            }
            What::Deliver => {
                if let Some(row) = self.world.late.front().map(|sent| sent.row) {
                    self.watched(plan, row, |world| world.deliver(model));
                }
            }
            _ => self.tick(plan, index),
        }
    }

    fn watched<T>(&mut self, plan: &Plan, row: u32, change: impl FnOnce(&mut World) -> T) {
        self.watch.before(&plan.model, &mut self.world, row);
        change(&mut self.world);
        self.watch.after(&plan.model, &mut self.world, row);
    }

    fn running(&self, program: Option<u16>) -> Vec<usize> {
        let runs = |&who: &usize| {
            let actor = &self.world.actors[who];
            actor.phase == Phase::Running && program.is_none_or(|program| program == actor.program)
        };
        (0..self.world.actors.len()).filter(runs).collect()
    }

    fn strike(&mut self, plan: &Plan, index: usize) {
        let (model, now) = (&plan.model, self.world.now);
        let Hazard { fault, lasts, program, cache, .. } = plan.hazards[index];
        let cache = cache.unwrap_or_else(|| self.random.below(model.caches.len() as u64) as u8);
        match fault {
            Fault::Evict | Fault::Expire => {
                let row = self.random.below(self.world.row_count.into()) as u32;
                let family = model.spaces[self.random.below(model.spaces.len() as u64) as usize];
                let evict =
                    Action { row: Some(row), family, ..Action::on_cache(SyncOp::Evict, cache) };
                self.watched(plan, row, |world| world.step(model, OUTSIDER, &evict));
            }
            Fault::Bypass => {
                let row = plan.draw_row(&mut self.random, self.world.row_count);
                let change = if self.random.chance(plan.load.withdrawals) {
                    Change::Flip
                } else {
                    Change::Open
                };
                let update = Action {
                    row: Some(row),
                    change,
                    triggers: false,
                    ..Action::new(SyncOp::Update)
                };
                self.watched(plan, row, |world| world.step(model, OUTSIDER, &update));
                self.wake_relays(plan);
            }
            Fault::Restart if self.world.caches[usize::from(cache)].up => {
                self.restart_cache(plan, cache, lasts)
            }
            Fault::DbOutage if self.world.db_up => {
                self.world.stop_database(model, OUTSIDER);
                self.slots.clear();
                let mut rows: Vec<u32> = self.waiting.keys().copied().collect();
                rows.sort_unstable();
                rows.into_iter().for_each(|row| self.wake_next(row));
                self.post(now + lasts, What::StartDatabase, 0);
            }
            Fault::Restart | Fault::DbOutage => {}
            Fault::Crash => {
                let running = self.running(program);
                if !running.is_empty() {
                    let victim = running[self.random.below(running.len() as u64) as usize];
                    self.cut_short(plan, victim, Some(Fault::Crash), lasts);
                }
            }
            _ => {
                if fault == Fault::ReplicaLag && now >= self.windows[index] {
                    self.world.step(model, OUTSIDER, &Action::new(SyncOp::ReplicaCatchUp));
                }
                self.windows[index] = now + lasts;
            }
        }
    }

    pub(super) fn restart_cache(&mut self, plan: &Plan, cache: u8, down_for: u64) {
        if self.world.now > 0 {
            self.watch.close(&plan.model, &mut self.world, Some(cache));
        }
        self.world.stop_cache(&plan.model, OUTSIDER, cache);
        self.post(self.world.now + down_for, What::StartCache, cache.into());
    }

    fn start_cache(&mut self, plan: &Plan, cache: u8) {
        self.world.step(&plan.model, OUTSIDER, &Action::on_cache(SyncOp::CacheStart, cache));
        self.watch.reopened(cache, self.world.now);
        for (index, program) in plan.model.programs.iter().enumerate() {
            if program.on == Starter::CacheStart {
                let who = self.recruit(index);
                self.world.actors[who].cache = cache;
                self.launch(plan, who, 0);
            }
        }
    }

    fn tick(&mut self, plan: &Plan, index: usize) {
        let program = &plan.model.programs[index];
        self.post(self.world.now + program.every, What::Timer, index);
        if !self.running(Some(index as u16)).is_empty() {
            return self.tally.overran = true;
        }
        for worker in 0..program.workers {
            let who = self.recruit(index);
            self.launch(plan, who, worker);
        }
        // Its workers share one run.
        self.tally.programs[index][0] -= u64::from(program.workers - 1);
    }
}

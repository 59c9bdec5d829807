//! Programs in time: arrivals, how long each step takes, waiting, and what readers see.

use super::arrivals::Arrival;
use super::{Counter, Flight, Plan, Run, Ticket, What};
use crate::sync::design::{Fault, Starter};
use crate::sync::model::Instruction;
use crate::sync::script::{SyncDivergence, SyncOp};
use crate::sync::values::EMPTY;
use crate::sync::world::{Answer, Failure, Reply, Twist};
use crate::units::Duration;

/// How long a relay waits after an error, before it connects again.
const RECONNECT: u64 = Duration::SECOND;

impl Run {
    #[inline]
    pub(super) fn arrive(&mut self, plan: &Plan) {
        let Arrival { program, row, .. } = self.arrivals.take(plan);
        self.world.prefetch(&plan.model, self.arrivals.coming_row());
        self.world.row_count += u32::from(plan.roles[usize::from(program)].inserts);
        self.counts[Counter::Requests] += 1;
        let who = self.recruit(program.into());
        self.launch(plan, who, row);
    }

    /// An idle actor for `program`.
    #[inline(always)]
    pub(super) fn recruit(&mut self, program: usize) -> usize {
        let who = self.free.pop().map_or_else(
            || {
                self.flights.push(Flight::default());
                self.world.add_actor(program, false)
            },
            |who| who as usize,
        );
        (self.world.actors[who].program, self.flights[who].counted) = (program as u16, false);
        who
    }

    #[inline(always)]
    pub(super) fn launch(&mut self, plan: &Plan, who: usize, row: u32) {
        self.tally.programs[usize::from(self.world.actors[who].program)][0] += 1;
        self.world.start(&plan.model, who, row);
        self.plan_step(plan, who, 0);
    }

    /// Decides when an actor's next step finishes, if it starts after `pause`.
    #[inline(always)]
    pub(super) fn plan_step(&mut self, plan: &Plan, who: usize, pause: u64) {
        use SyncOp::*;
        let Some(next) = self.world.next_of(&plan.model, who) else {
            self.ticket(who);
            return self.free.push(who as u32);
        };
        let start = self.world.now + pause;
        let times = match next.action.op {
            op if op.takes_key() || op == UploadNext => &plan.cache,
            Select if next.action.replica => &plan.db,
            Insert | Update | Delete | Select | Commit | CommitFinish | UploadStart
                if self.world.db_up =>
            {
                return self.query(plan, who, next, start);
            }
            _ => return self.await_at(start + next.takes.unwrap_or(0), What::Step, who),
        };
        let takes = next.takes.unwrap_or_else(|| times.sample(&mut self.random));
        self.await_at(start + takes, What::Step, who);
    }

    /// A query that times out still takes its slot: the database does not know that nobody waits.
    #[inline(never)]
    fn query(&mut self, plan: &Plan, who: usize, step: &Instruction, start: u64) {
        let program = usize::from(self.world.actors[who].program);
        let request = plan.roles[program].request;
        let service = step.takes.unwrap_or_else(|| plan.db.sample(&mut self.random));
        let commits = matches!(step.action.op, SyncOp::Commit | SyncOp::CommitFinish);
        let Some(finish) = self.slots.admit(start, service, request && !commits) else {
            return self.give_up(plan, who, Counter::Shed);
        };
        self.counts[Counter::Queries] += 1;
        self.counts[Counter::BusyMicros] = self.counts[Counter::BusyMicros].saturating_add(service);
        let [_, queries, busy] = &mut self.tally.programs[program];
        (*queries, *busy) = (*queries + 1, busy.saturating_add(service));
        let deadline = plan
            .load
            .db
            .timeout
            .filter(|_| request && !commits)
            .map_or(u64::MAX, |timeout| start + timeout.0);
        (self.flights[who].deadline, self.flights[who].woken) = (deadline, false);
        self.await_at(
            finish.min(deadline),
            if finish > deadline { What::Timeout } else { What::Step },
            who,
        );
    }

    pub(super) fn give_up(&mut self, plan: &Plan, who: usize, why: Counter) {
        self.counts[why] += 1;
        self.cut_short(plan, who, None, 0);
    }

    /// Ends an actor's program from outside. A relay comes back after `pause`.
    pub(super) fn cut_short(&mut self, plan: &Plan, who: usize, fault: Option<Fault>, pause: u64) {
        let row = self.world.actors[who].row;
        self.world.abort(&plan.model, who, fault);
        self.plan_step(plan, who, pause);
        self.wake_next(row);
        self.wake_relays(plan);
    }

    #[inline]
    pub(super) fn step(&mut self, plan: &Plan, who: usize) {
        let model = &plan.model;
        let Some(next) = self.world.next_of(model, who) else {
            return self.plan_step(plan, who, 0);
        };
        let actor = &self.world.actors[who];
        let (row, tries, op) = (actor.row, actor.tries, next.action.op);
        let role = &plan.roles[usize::from(actor.program)];
        let (twist, lasts) = if role.hazards.is_empty() && !next.can_flip() {
            Default::default()
        } else {
            self.draw_twist(plan, who, next)
        };
        if !op.reads_cache() || twist.fault.is_some() {
            return self.change(plan, who, next, twist, lasts);
        }
        let reply = self.world.advance(model, who, twist);
        let actor = &self.world.actors[who];
        let pause = if actor.tries > tries { next.backoff } else { 0 };
        if role.reader {
            self.see(plan, who, row, next, reply);
        }
        // Ending here may have closed a transaction.
        self.wake_next(row);
        self.plan_step(plan, who, pause);
    }

    /// A step that may change a row, a lock or an entry.
    #[inline(never)]
    fn change(&mut self, plan: &Plan, who: usize, next: &Instruction, twist: Twist, lasts: u64) {
        use SyncOp::*;
        let model = &plan.model;
        let actor = &self.world.actors[who];
        let (row, tries, cache, op) = (actor.row, actor.tries, actor.cache, next.action.op);
        let (role, program) =
            (&plan.roles[usize::from(actor.program)], self.world.program_of(model, who));
        let watched = op.writes_row()
            || op.writes_cache()
            || matches!(op, Commit | CommitStart | CommitFinish | UploadNext);
        let (late, was_serving) =
            (self.world.late.len(), self.world.caches[usize::from(cache)].serving);
        if watched {
            self.watch.before(model, &mut self.world, row);
        }
        let reply = self.world.advance(model, who, twist);
        if matches!(reply, Reply::Blocked) {
            return self.wait(who, row, op);
        }
        if !was_serving && self.world.caches[usize::from(cache)].serving {
            self.watch.reopened(cache, self.world.now);
        }
        if watched {
            self.watch.after(model, &mut self.world, row);
        }
        for _ in late..self.world.late.len() {
            self.post(self.world.now + lasts, What::Deliver, 0);
        }
        let broke = matches!(reply, Reply::Failed(_) | Reply::RolledBack);
        let unanswered = next.abort_on_error
            && matches!(reply, Reply::Wrote(Answer::Unreachable | Answer::TimedOut));
        let meant =
            matches!(twist.fault, Some(Fault::Rollback | Fault::FailedCommit | Fault::Crash));
        self.counts[Counter::Failed] += u64::from(role.request && (broke || unanswered) && !meant);
        if role.reader && op.stores() && matches!(reply, Reply::Wrote(Answer::Done)) {
            let family = next.action.family;
            let item =
                self.world.item(model, next.action.cache.unwrap_or(cache), model.slot(row, family));
            self.counts[Counter::Fills] += 1;
            self.counts[Counter::StaleFills] +=
                u64::from(self.world.judge(model, item, row, family).is_some());
        }
        let pause = match program.on {
            Starter::Feed if twist.fault == Some(Fault::Crash) => lasts.max(1),
            Starter::Feed if broke || unanswered => RECONNECT,
            _ if self.world.actors[who].tries > tries => next.backoff,
            _ => 0,
        };
        self.plan_step(plan, who, pause);
        self.wake_next(row);
        self.wake_relays(plan);
    }

    /// What chance does to a step, and for how long.
    #[inline(never)]
    fn draw_twist(&mut self, plan: &Plan, who: usize, next: &Instruction) -> (Twist, u64) {
        let actor = &self.world.actors[who];
        let flip = next.can_flip()
            && (!self.world.visible(who, actor.row).active
                || self.random.chance(plan.load.withdrawals));
        for &index in &plan.roles[usize::from(actor.program)].hazards {
            let hazard = &plan.hazards[index];
            let in_window = self.world.now < self.windows[index];
            if (in_window || self.random.chance(hazard.probability))
                && self.world.can_strike(&plan.model, who, hazard.fault)
            {
                let cache = hazard
                    .cache
                    .unwrap_or_else(|| self.random.below(self.world.caches.len() as u64) as u8);
                return (Twist { flip, fault: Some(hazard.fault), cache }, hazard.lasts);
            }
        }
        (Twist { flip, ..Twist::default() }, 0)
    }

    /// Counts what a reader got from the cache.
    #[inline(always)]
    fn see(&mut self, plan: &Plan, who: usize, row: u32, step: &Instruction, reply: Reply) {
        let family = step.action.family;
        let absent = plan.model.family(family).miss_is_absent;
        let (item, won) = match reply {
            Reply::Read(item, lease) => (item, lease.won),
            _ => (None, false),
        };
        let served = item.filter(|item| item.value != EMPTY && !won);
        if !std::mem::replace(&mut self.flights[who].counted, true) {
            self.counts[Counter::Reads] += 1;
            self.counts[Counter::Hits] += u64::from(served.is_some());
        }
        let answered = served.is_some()
            || (absent && item.is_none() && !matches!(reply, Reply::Failed(Failure::CacheDown)));
        if answered {
            self.counts[Counter::MarkedReads] +=
                u64::from(served.is_some_and(|item| item.entry.stale));
            let Some(kind) = self.world.judge(&plan.model, served, row, family) else { return };
            self.counts.add_wrong(kind);
            match kind {
                SyncDivergence::Lost => self.locked_out.insert(row),
                SyncDivergence::Ghost => self.let_in.insert(row),
                _ => {}
            }
        } else if self.world.next_of(&plan.model, who).is_none()
            && self.world.stored(row).committed.active
        {
            // It ends with nothing to show for a row that exists.
            self.counts[Counter::Failed] += 1;
            if absent {
                self.locked_out.insert(row);
            }
        }
    }

    fn wait(&mut self, who: usize, row: u32, op: SyncOp) {
        let ticket = self.ticket(who);
        if op == SyncOp::RelayTake {
            return self.parked.push(ticket);
        }
        let Flight { deadline, woken, .. } = self.flights[who];
        let queue = self.waiting.entry(row).or_default();
        if woken {
            queue.push_front(ticket)
        } else {
            queue.push_back(ticket)
        }
        if deadline != u64::MAX {
            self.push(deadline, What::Timeout, who, ticket.turn);
        }
    }

    /// Lets the first who waits for a row try again. If it gets through, it wakes the next.
    #[inline(always)]
    pub(super) fn wake_next(&mut self, row: u32) {
        if !self.waiting.is_empty() {
            self.wake_first_waiter(row);
        }
    }

    fn wake_first_waiter(&mut self, row: u32) {
        let Some(mut queue) = self.waiting.remove(&row) else { return };
        while let Some(Ticket { who, turn }) = queue.pop_front() {
            if self.flights[who as usize].turn == turn {
                self.flights[who as usize].woken = true;
                self.await_at(self.world.now, What::Step, who as usize);
                break;
            }
        }
        if !queue.is_empty() {
            self.waiting.insert(row, queue);
        }
    }

    /// Wakes the relays that have something to do.
    pub(super) fn wake_relays(&mut self, plan: &Plan) {
        for index in (0..self.parked.len()).rev() {
            let Ticket { who, turn } = self.parked[index];
            let (who, world) = (who as usize, &self.world);
            let idle = world.actors[who].pc == world.program_of(&plan.model, who).idle_at();
            if !world.db_up
                || (idle && world.feeds[usize::from(world.actors[who].feed)].messages.is_empty())
            {
                continue;
            }
            self.parked.swap_remove(index);
            if self.flights[who].turn == turn {
                let lag = if idle { plan.feed.sample(&mut self.random) } else { 0 };
                self.await_at(self.world.now + lag, What::Step, who);
            }
        }
    }
}

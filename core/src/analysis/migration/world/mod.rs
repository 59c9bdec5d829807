//! One possible future of a fleet: its servers, and the lists that its application hosts hold.

mod serve;

use std::collections::{BTreeSet, VecDeque};

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::copying::{Copying, KeyNames, Transfer};
use super::script::{Action, Change, Handover};
use crate::Result;
use crate::placement::{Fleet, Server};
use crate::replay::{Cache, CachePlan, GROUPS, check_fleet_size};
use crate::traffic::fingerprint;
use crate::units::Duration;

/// What happened to the simulated keys in one interval.
#[derive(Clone, Debug, Default)]
pub(super) struct Counts {
    pub(super) misses_by_group: [u64; GROUPS],
    pub(super) stale_reads: u64,
    pub(super) old_server_hits: u64,
    /// The requests to each machine.
    pub(super) requests: Vec<u64>,
    /// The memory of each machine at the end, already scaled up.
    pub(super) memory: Vec<u64>,
}

impl Counts {
    pub(super) fn misses(&self) -> u64 {
        self.misses_by_group.iter().sum()
    }
}

/// A server that is, or once was, in some list or spare pool.
#[derive(Clone, Debug)]
struct Machine {
    name: String,
    in_use: bool,
    reachable: bool,
    noticed_down: bool,
    /// The spares that take its requests, and the longest TTL that they give.
    stand_ins: Option<(Vec<u32>, i32)>,
}

/// A server list and client, on its way to the application hosts or already there.
#[derive(Clone, Debug)]
struct Deployment {
    fleet: Fleet,
    machines: Vec<u32>,
    /// Keeps apart the items of clients that send one key under different names.
    salt: u64,
    start: u64,
    rollout: u64,
    hosts: f64,
    reads_old_until: u64,
    /// Whether hosts that do not have it yet already write to its servers.
    mirrored: bool,
    /// The machine for each request of the slice being played.
    owners: Vec<i32>,
}

#[derive(Clone, Debug)]
pub(super) struct World {
    plan: CachePlan,
    caches: Vec<Cache>,
    machines: Vec<Machine>,
    by_identity: HashMap<String, usize, FixedState>,
    /// The oldest first.
    deployments: Vec<Deployment>,
    /// Whether the lists may not yet know which servers are down. Telling them builds new rings.
    lists_lag: bool,
    /// How often each key has been written since the fleet first changed. Before that no copy can
    /// be stale, so nothing is counted.
    versions: Option<HashMap<u64, u32, FixedState>>,
    copying: Option<Copying>,
    actions: VecDeque<(u64, Action)>,
    /// The servers' clock at time 0, which is how long they were warmed.
    pub(super) epoch: u64,
    requests_seen: u64,
    counts: Counts,
    pub(super) timeline: Vec<Counts>,
    /// When the last list reaches every host that it will.
    pub(super) deployed_at: u64,
    /// Whether any server has left the list.
    pub(super) has_departures: bool,
}

impl World {
    pub(super) fn new(fleet: &Fleet, plan: &CachePlan) -> Result<Self> {
        let mut world = Self {
            plan: plan.clone(),
            caches: vec![],
            machines: vec![],
            by_identity: HashMap::default(),
            deployments: vec![],
            lists_lag: false,
            versions: None,
            copying: None,
            actions: VecDeque::new(),
            epoch: 0,
            requests_seen: 0,
            counts: Counts::default(),
            timeline: vec![],
            deployed_at: 0,
            has_departures: false,
        };
        let change = Change {
            fleet: fleet.clone(),
            stage: None,
            rollout: Duration(0),
            hosts: 1.0,
            handover: Handover::Nothing,
        };
        world.deploy(change, 0, &KeyNames::default()).map_err(|error| error.in_field("fleet"))?;
        Ok(world)
    }

    /// A copy in which things can happen.
    pub(super) fn fork(&self) -> Self {
        Self { versions: Some(HashMap::default()), ..self.clone() }
    }

    /// Adds actions, none earlier than those already waiting.
    pub(super) fn schedule(&mut self, actions: impl IntoIterator<Item = (u64, Action)>) {
        self.actions.extend(actions);
    }

    pub(super) fn next_action(&self) -> Option<u64> {
        self.actions.front().map(|&(at, _)| at)
    }

    /// How many servers have taken part so far.
    pub(super) fn servers(&self) -> usize {
        self.machines.len()
    }

    pub(super) fn server_names(&self) -> Vec<String> {
        self.machines.iter().map(|machine| machine.name.clone()).collect()
    }

    pub(super) fn stop_reading_old(&mut self, now: u64) {
        self.deployments
            .iter_mut()
            .for_each(|list| list.reads_old_until = list.reads_old_until.min(now));
    }

    /// The counts since they were last taken.
    pub(super) fn take_counts(&mut self) -> Counts {
        let fresh = Counts { requests: vec![0; self.machines.len()], ..Counts::default() };
        let memory = self.caches.iter().map(|cache| cache.usage().memory).collect();
        Counts { memory, ..std::mem::replace(&mut self.counts, fresh) }
    }

    /// Frees the servers, and keeps the timeline.
    pub(super) fn retire(&mut self) {
        (self.caches, self.versions, self.deployments) = Default::default();
        self.actions.clear();
    }

    pub(super) fn is_retired(&self) -> bool {
        self.caches.is_empty()
    }

    /// Carries out the actions due at `now`.
    pub(super) fn act(&mut self, now: u64, names: &KeyNames) -> Result<()> {
        self.drop_old_lists(now)?;
        while self.next_action().is_some_and(|at| at <= now) {
            match self.actions.pop_front().expect("an action is due").1 {
                Action::Deploy(change) => self.deploy(*change, now, names)?,
                Action::Reachable(server, reachable) => {
                    let index = self.machine(&server, &server, now)?;
                    self.machines[index].reachable = reachable;
                }
                Action::NoticedDown(server, down) => {
                    let index = self.machine(&server, &server, now)?;
                    (self.machines[index].noticed_down, self.machines[index].stand_ins) =
                        (down, None);
                    self.lists_lag = true;
                }
                Action::StandIn { server, spares, ttl } => {
                    let spare = |number| {
                        self.machine(&format!("spare {number}"), &format!("spare {number}"), now)
                            .map(|index| index as u32)
                    };
                    let spares = (1..=spares).map(spare).collect::<Result<_>>()?;
                    let index = self.machine(&server, &server, now)?;
                    self.machines[index].stand_ins =
                        Some((spares, (ttl.0 / Duration::SECOND).min(i32::MAX as u64) as i32));
                }
                Action::Empty(server) => {
                    let index = self.machine(&server, &server, now)?;
                    self.caches[index] = Cache::new(&self.plan, self.epoch + now)?;
                }
            }
            self.drop_old_lists(now)?;
        }
        self.refresh_lists()
    }

    /// The index of a machine, which starts now if it is new.
    fn machine(&mut self, identity: &str, name: &str, now: u64) -> Result<usize> {
        if let Some(&index) = self.by_identity.get(identity) {
            return Ok(index);
        }
        check_fleet_size(self.machines.len() + 1)?;
        self.by_identity.insert(identity.into(), self.machines.len());
        self.machines.push(Machine {
            name: name.into(),
            in_use: false,
            reachable: true,
            noticed_down: false,
            stand_ins: None,
        });
        self.caches.push(Cache::new(&self.plan, self.epoch + now)?);
        self.counts.requests.push(0);
        Ok(self.machines.len() - 1)
    }

    fn deploy(
        &mut self,
        Change { fleet, stage, rollout, hosts, handover }: Change,
        now: u64,
        names: &KeyNames,
    ) -> Result<()> {
        self.refresh_lists()?;
        let fleet = stage.map_or_else(|| Ok(fleet.clone()), |list| fleet.with_servers(list))?;
        let mut machines = Vec::new();
        for server in fleet.servers() {
            let index = self.machine(&server.identity(), &server.to_string(), now)?;
            let machine = &mut self.machines[index];
            if !machine.in_use {
                (machine.in_use, machine.reachable, machine.noticed_down) =
                    (true, !server.down, server.down);
            }
            machines.push(index as u32);
        }
        let previous = self.deployments.last();
        let listed: BTreeSet<_> = machines.iter().collect();
        self.has_departures |=
            previous.is_some_and(|list| list.machines.iter().any(|old| !listed.contains(old)));
        let sent_as = |fleet: &Fleet| fingerprint(&fleet.route(b"k").sent.unwrap_or_default());
        let salt = previous.map_or(0, |list| list.salt ^ sent_as(&list.fleet) ^ sent_as(&fleet));
        let mut list = Deployment {
            fleet,
            machines,
            salt,
            start: now,
            rollout: rollout.0,
            hosts,
            reads_old_until: 0,
            mirrored: false,
            owners: vec![],
        };
        match handover {
            Handover::Nothing => {}
            Handover::ReadOld(duration) => {
                list.reads_old_until =
                    duration.map_or(u64::MAX, |duration| now.saturating_add(duration.0))
            }
            Handover::Copy(rate, duration) => {
                let copying = Copying::new(
                    self.transfers(&list, names),
                    now,
                    rate.0 * self.plan.sample.share(),
                    duration,
                );
                list.start =
                    duration.map_or(copying.end(), |duration| now.saturating_add(duration.0));
                (list.mirrored, self.copying) = (true, Some(copying));
            }
        }
        self.deployed_at = list.start.saturating_add(list.rollout);
        self.deployments.push(list);
        self.lists_lag = true;
        Ok(())
    }

    /// The items that `next` gives to another server, or another name.
    fn transfers(&self, next: &Deployment, names: &KeyNames) -> Vec<Transfer> {
        let Some(last) = self.deployments.last() else { return vec![] };
        let mut transfers = Vec::new();
        for (cache, from) in self.caches.iter().zip(0..) {
            for (item, rank) in cache.hottest_first().iter().zip(0..) {
                let id = item.fingerprint ^ last.salt;
                let owner =
                    |list: &Deployment| Some(list.machines[list.fleet.locate(names.get(id)?)?]);
                let (source, target) =
                    ((from, item.fingerprint), owner(next).map(|to| (to, id ^ next.salt)));
                // A copy that its server no longer owns may be stale.
                if let Some(target) =
                    target.filter(|&target| target != source && owner(last) == Some(from))
                {
                    transfers.push(Transfer { rank, source, target });
                }
            }
        }
        transfers
    }

    /// Tells every list's client which servers are known to be down.
    fn refresh_lists(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.lists_lag) {
            return Ok(());
        }
        for list in &mut self.deployments {
            let as_known = |(server, &index): (&Server, &u32)| Server {
                down: self.machines[index as usize].noticed_down,
                ..server.clone()
            };
            let servers: Vec<_> =
                list.fleet.servers().iter().zip(&list.machines).map(as_known).collect();
            if servers != list.fleet.servers() {
                list.fleet = list.fleet.with_servers(servers)?;
            }
        }
        Ok(())
    }

    /// Forgets the lists that no host uses any more, and turns off the servers that only they had.
    fn drop_old_lists(&mut self, now: u64) -> Result<()> {
        let everywhere =
            |list: &Deployment| list.hosts >= 1.0 && now >= list.start.saturating_add(list.rollout);
        let Some(newest) = self.deployments.iter().rposition(everywhere) else { return Ok(()) };
        let unused =
            newest.saturating_sub(usize::from(now < self.deployments[newest].reads_old_until));
        let dropped = self.deployments.drain(..unused).flat_map(|list| list.machines);
        let mut idle: BTreeSet<u32> = dropped.collect();
        for index in self.deployments.iter().flat_map(|list| &list.machines) {
            if idle.is_empty() {
                break;
            }
            idle.remove(index);
        }
        for index in idle.into_iter().map(|index| index as usize) {
            (self.machines[index].in_use, self.machines[index].stand_ins) = (false, None);
            self.caches[index] = Cache::new(&self.plan, self.epoch + now)?;
        }
        Ok(())
    }
}

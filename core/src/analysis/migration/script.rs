//! Events checked against the fleet as it will then be, and turned into actions.

use std::collections::{BTreeMap, BTreeSet};

use super::event::{EventKind, FleetEvent, Strategy};
use super::stages;
use crate::placement::{Client, Fleet, Server, ServerList};
use crate::report::{count, plural};
use crate::traffic::Burst;
use crate::units::{Duration, Rate};
use crate::{Error, Result};

pub(super) const DEFAULT_COPY_RATE: Rate = Rate(10_000.0);
/// The most steps in one event, and the most spares in one pool.
const MAX_PARTS: u32 = 1000;
const MAX_ACTIONS: usize = 10_000;
/// The most servers in all of a scenario's lists together.
const MAX_LISTED: usize = 2_000_000;

/// Something done to a world. Servers are named by their identities.
#[derive(Clone, Debug)]
pub(super) enum Action {
    Deploy(Box<Change>),
    Reachable(String, bool),
    /// Clients find out that a server is down, or up again.
    NoticedDown(String, bool),
    StandIn {
        server: String,
        spares: u32,
        ttl: Duration,
    },
    Empty(String),
}

#[derive(Clone, Debug)]
pub(super) struct Change {
    pub(super) fleet: Fleet,
    /// The servers to use in place of the fleet's own, at a step on the way to them. Their ring is
    /// built only when it is needed.
    pub(super) stage: Option<Vec<Server>>,
    pub(super) rollout: Duration,
    pub(super) hosts: f64,
    pub(super) handover: Handover,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Handover {
    Nothing,
    ReadOld(Option<Duration>),
    Copy(Rate, Option<Duration>),
}

/// A scenario so far. Add events in order of time.
#[derive(Clone)]
pub(super) struct Script {
    /// The fleet after the last event.
    fleet: Fleet,
    failed: BTreeSet<String>,
    /// When the list stops changing.
    settled: u64,
    /// The servers in all lists so far.
    listed: usize,
    pub(super) actions: Vec<(u64, Action)>,
    pub(super) bursts: Vec<Burst>,
    /// A few words for each event or step, with its time.
    pub(super) labels: Vec<(u64, String)>,
}

impl Script {
    pub(super) fn new(fleet: &Fleet) -> Self {
        let failed =
            fleet.servers().iter().filter(|server| server.down).map(Server::identity).collect();
        Self {
            fleet: fleet.clone(),
            failed,
            settled: 0,
            listed: 0,
            actions: vec![],
            bursts: vec![],
            labels: vec![],
        }
    }

    /// The script of `events`, which may be in any order. An error names the event.
    pub(super) fn of(fleet: &Fleet, events: &[FleetEvent]) -> Result<Self> {
        let mut in_order: Vec<_> = events.iter().enumerate().collect();
        in_order.sort_by_key(|(_, event)| event.at);
        let mut script = Self::new(fleet);
        for (index, event) in in_order {
            script.add(event).map_err(|error| error.in_field(format_args!("events[{index}]")))?;
        }
        script.actions.sort_by_key(|&(at, _)| at);
        script.labels.sort_by_key(|&(at, _)| at);
        Ok(script)
    }

    pub(super) fn add(&mut self, event: &FleetEvent) -> Result<()> {
        event.check_fields()?;
        let at = event.at.0;
        let required =
            |field: &str| Error::request(format!("{} needs this", event.kind)).in_field(field);
        let named = match (&event.servers, event.kind) {
            (_, EventKind::SwitchClient | EventKind::Burst) => &[][..],
            (Some(ServerList(servers)), _) if !servers.is_empty() => servers,
            _ => return Err(required("servers")),
        };
        let mut label = match named {
            [] => event.kind.to_string(),
            [server] => format!("{} {}", event.kind, server.short_label()),
            several => format!("{} {}", event.kind, plural(several.len() as u64, "server")),
        };
        match event.kind {
            EventKind::Burst => {
                let (duration, factor) = (
                    event.duration.ok_or(required("duration"))?,
                    event.factor.ok_or(required("factor"))?,
                );
                let burst = Burst { at: event.at, duration, factor, every: None };
                burst.check()?;
                self.bursts.push(burst);
                label = format!("traffic × {factor}");
            }
            EventKind::Fail | EventKind::Recover | EventKind::Restart => {
                for position in self.positions(named)? {
                    self.change_health(event, self.fleet.servers()[position].identity())?;
                }
            }
            _ => return self.change_list(event, named, &label),
        }
        self.labels.push((at, label));
        Ok(())
    }

    /// Where each of `named` stands in the list.
    fn positions(&self, named: &[Server]) -> Result<Vec<usize>> {
        let servers = self.fleet.servers();
        let first_by = |label: fn(&Server) -> Option<String>| -> BTreeMap<String, usize> {
            (0..servers.len()).rev().filter_map(|at| Some((label(&servers[at])?, at))).collect()
        };
        let (addresses, names) =
            (first_by(|it| Some(it.identity())), first_by(|it| it.name.clone()));
        let position = |(index, wanted): (usize, &Server)| {
            let unknown =
                || Error::unknown("server", &wanted.address(), servers.iter().map(Server::address));
            (addresses.get(&wanted.identity()).or(names.get(&wanted.host)).copied())
                .ok_or_else(|| unknown().in_field(format_args!("servers[{index}]")))
        };
        named.iter().enumerate().map(position).collect()
    }

    fn change_health(&mut self, event: &FleetEvent, server: String) -> Result<()> {
        let (at, fails) = (event.at.0, event.kind == EventKind::Fail);
        let was_down =
            if fails { !self.failed.insert(server.clone()) } else { self.failed.remove(&server) };
        if (fails && was_down) || (event.kind == EventKind::Recover && !was_down) {
            let state = if fails { "has failed already" } else { "has not failed" };
            return Err(Error::value(format!("{server} {state}")).in_field("servers"));
        }
        // A failure that ends before clients notice it is never noticed.
        self.actions.retain(|(time, action)| match action {
            Action::NoticedDown(other, _) | Action::StandIn { server: other, .. } => {
                *time <= at || *other != server
            }
            _ => true,
        });
        if event.flush == Some(true)
            || matches!(event.kind, EventKind::Restart | EventKind::Replace)
        {
            self.actions.push((at, Action::Empty(server.clone())));
        }
        self.actions.push((at, Action::Reachable(server.clone(), !fails)));
        let notice = if event.strategy() == Strategy::SparePool {
            let ttl = event.spare_ttl.unwrap_or(Duration::seconds(10));
            if ttl.0 < Duration::SECOND {
                return Err(Error::value("a TTL is at least a second").in_field("spare_ttl"));
            }
            Action::StandIn { server, spares: parts(event.spares.unwrap_or(1), "spares")?, ttl }
        } else {
            Action::NoticedDown(server, fails)
        };
        self.actions.push((at.saturating_add(event.detection.unwrap_or_default().0), notice));
        Ok(())
    }

    fn new_list(&mut self, event: &FleetEvent, named: &[Server]) -> Result<Vec<Server>> {
        let mut servers = self.fleet.servers().to_vec();
        let weighted = |server: &Server| {
            Server { weight: event.weight.unwrap_or(server.weight), ..server.clone() }.checked()
        };
        match event.kind {
            EventKind::Add => {
                servers.extend(named.iter().map(weighted).collect::<Result<Vec<_>>>()?)
            }
            EventKind::Deploy => servers = named.to_vec(),
            EventKind::Remove => {
                let leaving: BTreeSet<_> = self
                    .positions(named)?
                    .into_iter()
                    .map(|position| servers[position].identity())
                    .collect();
                servers.retain(|server| !leaving.contains(&server.identity()));
                if servers.is_empty() {
                    return Err(
                        Error::value("this would leave the fleet empty").in_field("servers")
                    );
                }
            }
            EventKind::Reweight => {
                for (position, server) in self.positions(named)?.into_iter().zip(named) {
                    servers[position].weight = weighted(server)?.weight;
                }
            }
            EventKind::Replace => {
                let by = event.by.as_ref().map(|by| &by.0);
                if by.is_some_and(|by| by.len() != named.len()) {
                    return Err(Error::value("give one new address for each server replaced")
                        .in_field("by"));
                }
                for (index, position) in self.positions(named)?.into_iter().enumerate() {
                    let old = servers[position].clone();
                    match by.map(|by| &by[index]).filter(|new| new.identity() != old.identity()) {
                        Some(new) => {
                            servers[position] = Server {
                                host: new.host.clone(),
                                port: new.port,
                                down: false,
                                ..old
                            }
                        }
                        None => self.change_health(event, old.identity())?,
                    }
                }
            }
            _ => {}
        }
        let joining = if event.kind == EventKind::Add {
            Some(named)
        } else {
            event.by.as_ref().map(|by| by.0.as_slice())
        };
        let mut seen = BTreeSet::new();
        let twice = servers.iter().map(Server::identity).filter(|it| !seen.insert(it.clone()));
        let twice: BTreeSet<_> = twice.collect();
        let is_repeated = |new: &&Server| twice.contains(&new.identity());
        match joining.into_iter().flatten().find(is_repeated) {
            Some(repeated) => {
                Err(Error::value(format!("{repeated} is in the fleet already")).in_field("servers"))
            }
            None => Ok(servers),
        }
    }

    fn change_list(&mut self, event: &FleetEvent, named: &[Server], label: &str) -> Result<()> {
        if event.at.0 < self.settled {
            let reason = format!(
                "an earlier event is still changing the list, until {}",
                Duration(self.settled)
            );
            return Err(Error::value(reason).in_field("at"));
        }
        let hosts = event.hosts.unwrap_or(1.0);
        if !(0.0..=1.0).contains(&hosts) {
            return Err(Error::value("a share is from 0 to 1").in_field("hosts"));
        }
        let servers = self.new_list(event, named)?;
        let options = event
            .options
            .iter()
            .flatten()
            .chain(&event.others)
            .map(|(name, value)| (name.as_str(), value));
        let target = match &event.client {
            Some(name) => {
                let client = Client::named(name).map_err(|error| error.in_field("client"))?;
                let framework =
                    self.fleet.options().iter().filter(|(name, _)| *name == "key_prefix");
                Fleet::new(
                    servers,
                    client,
                    client.options_from(
                        framework.map(|(name, value)| (name as &str, value)).chain(options),
                    )?,
                )?
            }
            None if event.kind == EventKind::SwitchClient && options.clone().next().is_none() => {
                return Err(
                    Error::request("switch-client needs a client or options").in_field("client")
                );
            }
            None => self.fleet.with_servers(servers)?.with_options(options)?,
        };

        let (before, after) = (self.fleet.servers(), target.servers());
        let steps = event.steps.map(|steps| parts(steps, "steps")).transpose()?;
        let lists: Box<dyn Iterator<Item = Vec<Server>>> = match event.strategy() {
            Strategy::WeightSteps if !target.uses_weights() => {
                return Err(Error::value(format!("{} ignores weights", target.client_summary()))
                    .in_field("strategy"));
            }
            Strategy::WeightSteps => {
                Box::new(stages::by_weight(before, after, steps.unwrap_or(4).into()))
            }
            Strategy::OneByOne => {
                Box::new(stages::by_server(before, after, steps.unwrap_or(MAX_PARTS) as usize))
            }
            _ => Box::new(std::iter::once(after.to_vec())),
        };
        let within_limits = |(step, servers): (usize, Vec<Server>)| {
            self.listed += servers.len();
            if self.actions.len() + step >= MAX_ACTIONS || self.listed > MAX_LISTED {
                let (steps, listed) = (count(MAX_ACTIONS as u64), count(MAX_LISTED as u64));
                return Err(Error::limit(format!(
                    "a scenario has at most {steps} steps, whose lists name {listed} servers in \
                     all; set fewer `steps`"
                )));
            }
            Ok(servers)
        };
        let lists = lists.enumerate().map(within_limits).collect::<Result<Vec<_>>>()?;
        let handover = match (event.strategy(), event.copy_rate.unwrap_or(DEFAULT_COPY_RATE)) {
            (Strategy::ReadOld, _) => Handover::ReadOld(event.duration),
            (Strategy::CopyHot, Rate(..1.0)) => {
                return Err(Error::value("this must be at least 1 a second").in_field("copy_rate"));
            }
            (Strategy::CopyHot, rate) => Handover::Copy(rate, event.duration),
            _ => Handover::Nothing,
        };
        let (total, every) = (lists.len(), event.every.unwrap_or(Duration::seconds(60)));
        for (servers, step) in lists.into_iter().zip(0u64..) {
            self.settled = event.at.0.saturating_add(every.0.saturating_mul(step));
            let change = Change {
                fleet: target.clone(),
                stage: (servers != after).then_some(servers),
                rollout: event.rollout.unwrap_or_default(),
                hosts,
                handover,
            };
            self.actions.push((self.settled, Action::Deploy(Box::new(change))));
            self.labels.push((
                self.settled,
                if total > 1 { format!("step {}", step + 1) } else { label.into() },
            ));
        }
        self.failed = &self.failed & &after.iter().map(Server::identity).collect();
        self.fleet = target;
        Ok(())
    }

    /// Whether any action copies keys, which needs their bytes.
    pub(super) fn copies(&self) -> bool {
        self.actions.iter().any(|(_, action)| matches!(action, Action::Deploy(change) if matches!(change.handover, Handover::Copy(..))))
    }
}

fn parts(number: u32, field: &str) -> Result<u32> {
    match number {
        1..=MAX_PARTS => Ok(number),
        _ => Err(Error::value(format!("this must be from 1 to {}", count(MAX_PARTS.into())))
            .in_field(field)),
    }
}
